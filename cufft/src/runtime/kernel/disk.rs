//! The folder of compiled kernels, which any number of processes share without locks.
//!
//! An entry is an image followed by a checksum of its key and image. It is written under another
//! name and then renamed, and one whose checksum is wrong counts as missing.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::time::SystemTime;
use std::{env, ffi::OsStr};

use super::cache::{Digest, digest};

/// Ends the name of every file that is ours to delete, the half-written ones included.
const SUFFIX: &str = ".cufft-kernel";

const MAX_BYTES: u64 = 256 << 20;

pub(super) struct Folder {
    path: PathBuf,
    max_bytes: u64,
}

impl Folder {
    /// `CUFFT_CACHE_DIR`, or else a folder in the user's cache. An empty value turns the cache off.
    pub(super) fn of_user() -> Option<Self> {
        let path = match env::var_os("CUFFT_CACHE_DIR") {
            Some(path) if path.is_empty() => return None,
            Some(path) => path.into(),
            None => dirs::cache_dir()?.join("cufft-rs"),
        };
        let max_bytes = MAX_BYTES;
        Some(Self { path, max_bytes })
    }

    fn entry(&self, key: &Digest) -> PathBuf {
        let name: String = key.iter().map(|byte| format!("{byte:02x}")).collect();
        self.path.join(name + SUFFIX)
    }

    pub(super) fn read(&self, key: &Digest) -> Option<Vec<u8>> {
        let path = self.entry(key);
        // Opening a pipe would block.
        fs::metadata(&path).ok().filter(fs::Metadata::is_file)?;
        let (file, mut bytes) = (File::open(path).ok()?, Vec::new());
        (&file).take(self.max_bytes).read_to_end(&mut bytes).ok()?;
        let checksum = bytes.split_off(bytes.len().checked_sub(size_of::<Digest>())?);
        // The time only decides what is evicted first.
        let _ = file.set_modified(SystemTime::now());
        (checksum == digest(&(key, &bytes[..]))).then_some(bytes)
    }

    pub(super) fn write(&self, key: &Digest, image: &[u8]) -> io::Result<()> {
        let mut builder = DirBuilder::new();
        // What is in the folder runs on the GPU, so other users must not write there.
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&self.path)?;
        let mut file = tempfile::Builder::new()
            .suffix(SUFFIX)
            .tempfile_in(&self.path)?;
        file.write_all(image)?;
        file.write_all(&digest(&(key, image)))?;
        file.persist(self.entry(key))?;
        self.evict()
    }

    /// Deletes the files that were used longest ago, until the rest fit.
    fn evict(&self) -> io::Result<()> {
        let is_ours = |name: &OsStr| name.as_encoded_bytes().ends_with(SUFFIX.as_bytes());
        let describe = |entry: io::Result<fs::DirEntry>| {
            let entry = entry.ok().filter(|entry| is_ours(&entry.file_name()))?;
            let metadata = entry.metadata().ok()?;
            Some((metadata.modified().ok()?, metadata.len(), entry.path()))
        };
        let mut files: Vec<_> = fs::read_dir(&self.path)?.filter_map(describe).collect();
        files.sort_unstable();
        let mut kept = 0_u64;
        for (_, bytes, path) in files.into_iter().rev() {
            kept = kept.saturating_add(bytes);
            if kept > self.max_bytes {
                // Another process may have been quicker.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;
    use std::process::{Command, Stdio};
    use std::time::Duration;

    use super::*;

    fn folder(path: &Path, max_bytes: u64) -> Folder {
        let path = path.into();
        Folder { path, max_bytes }
    }

    #[test]
    fn a_damaged_or_misplaced_entry_counts_as_missing() {
        let root = tempfile::tempdir().unwrap();
        let (folder, key) = (folder(&root.path().join("new"), MAX_BYTES), [1; 32]);
        folder.write(&key, b"machine code").unwrap();
        assert_eq!(folder.read(&key).unwrap(), b"machine code");
        let whole = fs::read(folder.entry(&key)).unwrap();
        fs::write(folder.entry(&[2; 32]), &whole).unwrap();
        assert_eq!(folder.read(&[2; 32]), None);
        for position in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[position] ^= 1;
            for damaged in [&flipped[..], &whole[..position]] {
                fs::write(folder.entry(&key), damaged).unwrap();
                assert_eq!(folder.read(&key), None);
            }
        }
        folder.write(&key, b"machine code").unwrap();
        assert!(folder.read(&key).is_some());
    }

    #[test]
    fn the_oldest_entries_go_and_other_files_stay() {
        let root = tempfile::tempdir().unwrap();
        let folder = folder(root.path(), 3 * 132);
        fs::write(root.path().join("notes.txt"), [0; 1000]).unwrap();
        for key in 0..3 {
            folder.write(&[key; 32], &[key; 100]).unwrap();
            let file = File::options().write(true).open(folder.entry(&[key; 32]));
            let time = SystemTime::UNIX_EPOCH + Duration::from_secs(key.into());
            file.unwrap().set_modified(time).unwrap();
        }
        folder.read(&[0; 32]).unwrap();
        folder.write(&[3; 32], &[3; 100]).unwrap();
        let present = [0, 1, 2, 3].map(|key| folder.read(&[key; 32]).is_some());
        assert_eq!(present, [true, false, true, true]);
        assert!(root.path().join("notes.txt").exists());
    }

    #[test]
    fn writers_that_race_and_are_killed_leave_only_whole_entries() {
        const WRITE_TO: &str = "CUFFT_TEST_WRITE_TO";
        let image = |key: u8| vec![key; 1 << 14];
        if let Some(path) = env::var_os(WRITE_TO) {
            for key in (0..4).cycle().take(100_000) {
                let folder = folder(path.as_ref(), MAX_BYTES);
                folder.write(&[key; 32], &image(key)).unwrap();
            }
            return;
        }
        let root = tempfile::tempdir().unwrap();
        let folder = folder(root.path(), MAX_BYTES);
        (0..4).for_each(|key| folder.write(&[key; 32], &image(key)).unwrap());
        let check = || (0..4).for_each(|key| assert_eq!(folder.read(&[key; 32]), Some(image(key))));
        let writer = || {
            Command::new(env::current_exe().unwrap())
                .arg("writers_that_race_and_are_killed")
                .env(WRITE_TO, root.path())
                .stdout(Stdio::null())
                .spawn()
                .unwrap()
        };
        for _ in 0..5 {
            let writers = [writer(), writer()];
            // An entry comes back only once a writer is at work.
            fs::remove_file(folder.entry(&[0; 32])).unwrap();
            let has_started = (0..60_000).any(|_| {
                std::thread::sleep(Duration::from_millis(1));
                folder.entry(&[0; 32]).exists()
            });
            assert!(has_started);
            for mut writer in writers {
                check();
                writer.kill().unwrap();
                writer.wait().unwrap();
            }
            check();
        }
    }
}
