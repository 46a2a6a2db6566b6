//! Choosing the fused route, and putting its kernels together.

use std::ffi::CStr;
use std::fmt::Write;

#[cfg(all(test, unix))]
use super::emulation::{Launcher, resources};
use crate::fft::Route;
use crate::kernel::block::{BlockFft, Job, Precision, Problem, Resources};
#[cfg(not(all(test, unix)))]
use crate::kernel::{Launcher, resources};
use crate::ops::lines::SHARED_SOURCE;
use crate::runtime::Argument;
use crate::{Error, Float, Result, Stream};

/// Kernels count frames, hops and segments in 32 bits.
pub(super) const MAX_COUNT: usize = 1 << 30;

/// The outline of the fused route, if that is the one to take. Even a small job gains by it,
/// since the general route takes several launches, and has kernels to compile too.
pub(in crate::signal) fn choose<T>(
    stream: &Stream,
    route: Option<Route>,
    outline: impl FnOnce(&Resources) -> Option<T>,
) -> Result<Option<T>> {
    const WHAT: &str = "the fused route";
    match (route, resources(stream.device())?) {
        (Some(Route::Fused), None) => Err(Error::needs_cuda(WHAT)),
        (Some(Route::Fused), Some(resources)) => {
            let reason = "for this size or these axes on this GPU; leave the route unforced".into();
            let outline = outline(&resources).ok_or(Error::Unsupported { what: WHAT, reason });
            outline.map(Some)
        }
        (None, Some(resources)) => Ok(outline(&resources)),
        _ => Ok(None),
    }
}

/// A transform of `length`, of which at most `rows` can be used together.
pub(super) fn problem<R: Float>(job: Job, length: usize, rows: usize) -> Problem {
    Problem {
        // Rounding lets jobs of similar sizes share a kernel.
        max_rows: 1 << rows.max(1).ilog2(),
        ..Problem::new(job, Precision::of(R::TYPE.precision), length)
    }
}

/// A kernel's transform and stages.
pub(in crate::signal) struct Program {
    pub(super) fft: BlockFft,
    stages: String,
    entry: &'static CStr,
    /// The blocks that the device runs at once.
    pub(super) slots: usize,
}

impl Program {
    /// `constants` are C++ declarations for `body`, whose samples have `parts` reals.
    pub(super) fn new(
        fft: BlockFft,
        resources: &Resources,
        parts: usize,
        constants: &[(&str, &dyn std::fmt::Display)],
        (entry, body): (&'static CStr, &str),
    ) -> Self {
        let mut stages = format!(
            "using Sample = {};\n",
            if parts == 1 { "Real" } else { "Complex" }
        );
        for (name, value) in constants {
            writeln!(stages, "constexpr {name} = {value};").expect("a string takes any text");
        }
        stages.extend([SHARED_SOURCE, include_str!("samples.cuh"), body]);
        Self {
            slots: fft.resident_blocks() * resources.multiprocessors,
            fft,
            stages,
            entry,
        }
    }

    pub(super) fn load(self, stream: &Stream) -> Result<Loaded> {
        Ok(Loaded {
            launcher: Launcher::new(stream, self.fft.code(&self.stages, self.entry))?,
            stream: stream.clone(),
            fft: self.fft,
        })
    }
}

/// A program on a stream.
pub(super) struct Loaded {
    pub stream: Stream,
    pub fft: BlockFft,
    launcher: Launcher,
}

impl Loaded {
    pub fn device_bytes(&self) -> usize {
        self.launcher.device_bytes()
    }

    /// # Safety
    ///
    /// As for `Launcher::launch`, on this program's stream.
    pub unsafe fn launch(&self, blocks: usize, arguments: &[Argument<'_>]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.launcher.launch(&self.stream, blocks, arguments) }
    }
}

/// Borrows each value as a kernel argument.
macro_rules! arguments {
    ($($value:expr),* $(,)?) => {
        &[$($crate::runtime::Argument::new(&$value)),*]
    };
}
pub(super) use arguments;
