//! The mean power of frames, by `welch.cu`.

use super::{Builder, Gpu, MAX_COUNT, rounds_per_block, traffic};
use crate::ir::{ArrayRef, Node};
use crate::kernel::block::{BlockFft, Job, Precision, Problem};
use crate::kernel::{Integer, Value};
use crate::signal::Detrend;
use crate::signal::frames::Frames;

/// `scale` times the sum of the power spectra of each signal's frames, as `[..., 1, bins]`.
pub(in crate::signal) fn welch(
    gpu: &Gpu,
    frames: &Frames,
    signals: &ArrayRef,
    window: Node,
    detrend: Detrend,
    scale: f64,
) -> Option<Node> {
    let (sample, length, lanes) = (frames.sample, frames.length, 2 / frames.parts());
    let problem = Problem {
        // A row has two trends of reals, or one of complex numbers, and its sums.
        stage_bytes_per_row: (8 + length) * sample.real().bytes(),
        stage_bytes: frames.bins() * size_of::<f64>(),
        traffic_percent: traffic(frames, frames.hop * frames.parts()),
        ..gpu.problem(Job::Complex, sample, length, frames.count.div_ceil(lanes))
    };
    let fft = BlockFft::new(&problem, &gpu.resources).filter(|_| frames.signals() <= MAX_COUNT)?;
    let (round, slots) = (fft.rows() * lanes, gpu.slots(&fft));
    let run = round * rounds_per_block(slots, frames.signals(), frames.count.div_ceil(round), 1);
    let parts = frames.count.div_ceil(run);
    let builder = Builder::new(&fft, signals.element)
        .constant("int HOP", frames.hop)
        .constant("int SPAN", frames.span)
        .constant("int TREND_TERMS", detrend as usize)
        .input("input", signals.read())
        .input("window", window)
        .argument("scale", Value::Real(Precision::Double, scale))
        .integer("len", Integer::I64, frames.len)
        .integer("frames", Integer::I64, frames.count)
        .integer("run", Integer::I64, run)
        .integer("parts", Integer::U32, parts);
    let (blocks, shape) = (
        frames.signals() * parts,
        frames.shape(&[parts, frames.bins()]),
    );
    let sums = builder.finish(
        c"welch",
        include_str!("welch.cu"),
        blocks,
        &shape,
        sample.real(),
    );
    // A signal has several blocks if there are too few signals to fill the GPU. One call adds them up
    // even if there is just one, so that a longer signal needs no further kernel.
    match parts > 1 || (!gpu.is_exact && frames.signals() < slots) {
        true => Some(
            sums.cast(sample.real().double())
                .sum(frames.batch.len(), None),
        ),
        false => Some(sums),
    }
}
