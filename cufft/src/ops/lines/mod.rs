//! Primitives that move a [`Run`] of lines between signals and a scratch buffer, or work on them
//! there: the steps around the FFT in the signal level's general routes.
//!
//! Every buffer is seen as reals. A sample has `parts` of them: 1 if real, 2 if complex. Each
//! primitive checks the lengths of its buffers, and is safe to call.

mod bands;
mod frames;
mod measure;
mod segments;

use std::ffi::CStr;
use std::marker::PhantomData;
use std::sync::Arc;

use rayon::prelude::*;

pub(crate) use bands::{BandSums, Bands};
pub(crate) use frames::{CutFrames, Detrend, Framing, OverlapAdd};
pub(crate) use measure::{Level, Measure, MeasureBins, SumLines, Summing};
pub(crate) use segments::{
    Cut, CutSegments, KeepResults, MAX_REPEATS, MultiplyByFilter, Repeat, Segments,
};

use crate::backend::with_cores;
use crate::error::check_min_len;
use crate::kernel::block::Precision;
use crate::kernel::cache;
use crate::runtime::{Argument, Grid, Kernel};
use crate::{DeviceRead, DeviceWrite, Float, Result, Stream};

/// Device code that the fused kernels share with these primitives.
pub(crate) const SHARED_SOURCE: &str =
    concat!(include_str!("guarded.cuh"), include_str!("shared.cuh"));

const THREADS: usize = 256;
/// About as many threads as a large GPU runs at once.
const BUSY_THREADS: usize = 1 << 17;
/// The fewest reals that repay waking a CPU thread.
const TASK: usize = 1 << 14;

/// Some consecutive frames or segments, out of those of all signals.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Run {
    pub first: usize,
    pub count: usize,
}

impl Run {
    pub(crate) fn all(count: usize) -> Self {
        Self { first: 0, count }
    }

    /// Cuts `total` items into runs of at most `most`.
    pub(crate) fn over(total: usize, most: usize) -> impl Iterator<Item = Self> {
        (0..total).step_by(most).map(move |first| Self {
            first,
            count: most.min(total - first),
        })
    }

    fn end(self) -> usize {
        self.first + self.count
    }
}

/// A buffer, and how many reals of it a primitive uses.
type Input<'a, R> = (&'a dyn DeviceRead<R>, usize);
type Output<'a, R> = (&'a mut dyn DeviceWrite<R>, usize);

/// A kernel `(Parameters, Run, Share, const Real*, const Real*, Result*)`, or nothing on the CPU device.
struct Primitive<R, O = R> {
    stream: Stream,
    kernel: Option<Arc<Kernel>>,
    types: PhantomData<fn(R) -> O>,
}

impl<R: Float, O: Float> Primitive<R, O> {
    fn source(body: &str, parts: usize) -> String {
        let [real, result] = [R::TYPE, O::TYPE].map(|t| Precision::of(t.precision).type_name());
        format!(
            "using Real = {real};\nusing Result = {result};
             constexpr int PARTS = {parts}, THREADS = {THREADS};
             #define DEVICE __device__ __forceinline__\n{SHARED_SOURCE}{}{body}",
            include_str!("lines.cuh")
        )
    }

    fn new(stream: &Stream, body: &str, name: &CStr, parts: usize) -> Result<Self> {
        let device = stream.device();
        let load = || cache::load(device, &Self::source(body, parts), name, 0);
        Ok(Self {
            stream: stream.clone(),
            kernel: device.is_cuda().then(load).transpose()?,
            types: PhantomData,
        })
    }

    /// Launches the kernel, or calls `on_cpu`.
    ///
    /// # Safety
    ///
    /// The kernel takes `parameters`, and stays within the lengths given with the buffers.
    unsafe fn run<P: Copy>(
        &self,
        (parameters, run): (&P, Run),
        share: Share,
        inputs: &[Input<'_, R>],
        (output, output_len): Output<'_, O>,
        on_cpu: impl FnOnce([&[R]; 2], &mut [O]),
    ) -> Result<()> {
        let lengths = inputs.iter().map(|(buffer, len)| (*len, buffer.len()));
        for (expected, actual) in lengths.chain([(output_len, output.len())]) {
            check_min_len("buffer of a primitive", expected, actual)?;
        }
        let stream = &self.stream;
        let guard = |index: usize| inputs.get(index).map(|input| input.0.raw_on(stream));
        let guards = [guard(0).transpose()?, guard(1).transpose()?];
        let mut output = output.raw_mut_on(stream)?;
        let Some(kernel) = &self.kernel else {
            // SAFETY: only the CPU device has no kernel.
            let (inputs, output) = unsafe {
                let inputs = guards.each_ref();
                let inputs = inputs.map(|raw| raw.as_ref().map_or(&[][..], |raw| raw.on_cpu()));
                (inputs, output.on_cpu_mut())
            };
            on_cpu(inputs, &mut output[..output_len]);
            return Ok(());
        };
        let [first, second] = (guards.each_ref())
            .map(|raw| raw.as_ref().map_or(std::ptr::null(), |raw| raw.as_ptr()));
        let result = output.as_mut_ptr();
        let arguments = [
            Argument::new(parameters),
            Argument::new(&run),
            Argument::new(&share),
            Argument::new(&first),
            Argument::new(&second),
            Argument::new(&result),
        ];
        let grid = Grid {
            blocks: share.blocks,
            threads: THREADS,
            shared_bytes: 0,
        };
        // SAFETY: the caller's promise, with the lengths checked and the guards held.
        unsafe { kernel.launch(stream, grid, &arguments) }
    }
}

/// How the work of a kernel is shared out. It is `Share` in `lines.cuh`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Share {
    blocks: usize,
    /// For `for_each_line`: the logarithm of the lanes that take a piece of a line, and its columns.
    shift: usize,
    piece: usize,
}

impl Share {
    fn blocks(blocks: usize) -> Self {
        Self {
            blocks,
            shift: 0,
            piece: 0,
        }
    }

    fn lines(lines: usize, width: usize) -> Self {
        // Finding a line costs as much as moving a hundred reals, so a warp takes several short ones.
        let shift = match width {
            ..=4 => 2,
            5..=64 => 3,
            65..=128 => 4,
            _ => 5,
        };
        // Short pieces of long lines let a small job fill a GPU.
        let per_lane = (lines * width / BUSY_THREADS)
            .clamp(2, 16)
            .next_power_of_two();
        let piece = if shift < 5 { 128 } else { per_lane << shift };
        let blocks = (lines * width.div_ceil(piece)).div_ceil(THREADS >> shift);
        Self {
            blocks,
            shift,
            piece,
        }
    }
}

/// Calls `work(number, line)` for the lines of `values`, on all cores if there are enough.
fn for_each_line<R: Send>(values: &mut [R], width: usize, work: impl Fn(usize, &mut [R]) + Sync) {
    let work = |(number, line)| work(number, line);
    with_cores(values.len() >= 2 * TASK, |is_parallel| {
        if !is_parallel {
            return values.chunks_mut(width.max(1)).enumerate().for_each(work);
        }
        let lines = values.par_chunks_mut(width).enumerate();
        lines.with_min_len(TASK.div_ceil(width)).for_each(work);
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs NVRTC"]
    fn each_primitive_compiles() {
        let line = Cut {
            block: 8,
            period: 8,
            len: 8,
            input_stride: 2,
            ..Cut::NONE
        };
        let [plain, other] = [([Cut::NONE; 3], 0), ([line; 3], 1)].map(|(cuts, history)| {
            let repeats = [Repeat::NONE; MAX_REPEATS];
            segments::Variant::of(&Segments {
                cuts,
                repeats,
                history,
            })
            .source(history > 0)
        });
        let [few, many] = [256, 3].map(|hop| frames::overlap_source(1024, hop));
        for body in [frames::SOURCE, measure::SOURCE, &plain, &other, &few, &many] {
            cache::compile(&Primitive::<f32>::source(body, 1), 75).unwrap();
            cache::compile(&Primitive::<f64>::source(body, 2), 90).unwrap();
        }
    }
}
