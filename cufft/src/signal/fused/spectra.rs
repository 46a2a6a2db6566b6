//! The STFT and its measures, by `spectra.cu`.

use super::{Builder, Gpu, MAX_COUNT, bands, traffic};
use crate::ir::{ArrayRef, Node};
use crate::kernel::block::{BlockFft, Job, Problem};
use crate::kernel::tuning::FRAME_GROUP_BYTES;
use crate::kernel::{Integer, Value};
use crate::signal::frames::Frames;
use crate::signal::spectrogram::Measure;
use crate::signal::{Spectrogram, Stft};

/// Offsets within a block's frames are 32-bit.
const MAX_HOP: usize = 1 << 18;

/// The spectra of the frames of `signals`, or their `spectrogram`.
pub(in crate::signal) fn spectra(
    gpu: &Gpu,
    stft: &Stft,
    spectrogram: Option<&Spectrogram>,
    frames: &Frames,
    signals: &ArrayRef,
) -> Option<Node> {
    let &Frames {
        sample,
        len,
        hop,
        length,
        pad,
        ..
    } = frames;
    if frames.total() > MAX_COUNT || hop > MAX_HOP {
        return None;
    }
    let (real, bank) = (
        sample.real(),
        spectrogram.and_then(|spectrogram| spectrogram.bank),
    );
    let (width, element) = match spectrogram {
        Some(spectrogram) => (spectrogram.width(frames), real),
        None => (frames.bins(), sample.complex()),
    };
    let job = if sample.is_complex() {
        Job::Complex
    } else {
        Job::RealForward
    };
    let problem = Problem {
        // Measures take the place of the tile, but those of a very short row need more.
        stage_bytes_per_row: usize::from(bank.is_some()) * 4 * real.bytes(),
        reads_tile: bank.is_some(),
        // Storing whole bins leaves a job bound by memory.
        is_windowed: spectrogram.is_some(),
        // As many as share a column of the stages, if that leaves room for several blocks.
        row_unit: 1
            << (FRAME_GROUP_BYTES / (length * sample.bytes()))
                .clamp(1, 16 / real.bytes())
                .ilog2(),
        traffic_percent: traffic(
            frames,
            hop.min(length) * frames.parts() + width * element.bytes() / real.bytes(),
        ),
        ..gpu.problem(job, sample, length, frames.total())
    };
    let fft =
        BlockFft::new(&problem, &gpu.resources).filter(|fft| fft.rows() <= fft.grid(0).threads)?;

    // A signal that starts at an odd sample has its frames read singly, but more slowly than by a
    // kernel that never reads pairs.
    let has_odd_starts = gpu.is_exact && len % 2 == 1 && frames.signals() > 1;
    let reads_pairs =
        !sample.is_complex() && !has_odd_starts && [hop, length, pad].iter().all(|n| n % 2 == 0);
    let (level, window) = (
        spectrogram.and_then(Spectrogram::level).unwrap_or_default(),
        stft.window_table(sample),
    );
    let builder = Builder::new(&fft, signals.element)
        .constant("int HOP", hop)
        .constant("int PAD", pad)
        .constant("bool REFLECTS", frames.reflects)
        .constant("bool READS_PAIRS", reads_pairs)
        .constant("bool MEASURES", spectrogram.is_some())
        .constant(
            "bool IS_POWER",
            spectrogram.is_some_and(|own| own.measure == Measure::Power),
        )
        .constant("int BANDS", bank.map_or(0, |bank| bank.bands))
        .constant("Real DECIBEL_FACTOR", level.factor)
        .input("input", signals.read())
        .input("window", window.clone())
        .input(
            "__restrict__ bands",
            bank.map_or(window, |bank| bands::table(bank, length, real)),
        )
        .argument("floor", Value::Real(sample.precision(), level.floor))
        .integer("len", Integer::I64, len)
        .integer("frames", Integer::U32, frames.count)
        .integer("signals", Integer::U32, frames.signals());
    let (blocks, shape) = (
        fft.grid(frames.total()).blocks,
        frames.shape(&[frames.count, width]),
    );
    Some(builder.finish(
        c"spectra",
        include_str!("spectra.cu"),
        blocks,
        &shape,
        element,
    ))
}
