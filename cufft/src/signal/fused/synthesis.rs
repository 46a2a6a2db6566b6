//! The inverse STFT, by `synthesis.cu`.

use super::frames::{rounds_per_block, traffic};
use super::program::{Loaded, MAX_COUNT, Program, arguments, problem};
use crate::error::check_len;
use crate::fft::Route;
use crate::kernel::block::{BlockFft, Job, Problem, Resources};
use crate::ops::lines::Framing;
use crate::signal::job::Frames;
use crate::signal::prepared::Engine;
use crate::{DeviceBuffer, DeviceRead, DeviceWrite, Float, Result, Stream};

pub(in crate::signal) struct Synthesis<R> {
    program: Loaded,
    frames: Frames,
    /// The hops of a block, and the blocks of a signal.
    run: usize,
    blocks: usize,
    weights: DeviceBuffer<R>,
}

/// The hops that a signal's samples lie in.
fn hops(frames: &Frames) -> usize {
    let Framing { len, hop, pad, .. } = frames.framing;
    (pad + len).div_ceil(hop) - pad / hop
}

/// The run of a block of one round, if the device has room for them all. Those finish first.
fn one_round(program: &Program, frames: &Frames) -> Option<usize> {
    let run = program
        .fft
        .rows()
        .saturating_sub(frames.framing.overlap() - 1);
    (run > 0 && frames.signals * hops(frames).div_ceil(run) <= program.slots).then_some(run)
}

impl<R: Float> Synthesis<R> {
    pub fn outline(frames: &Frames, resources: &Resources) -> Option<Program> {
        let Framing {
            len,
            hop,
            length,
            pad,
            ..
        } = frames.framing;
        let counts = [frames.signals, frames.framing.frames, (len + pad) / hop];
        if counts.iter().any(|&count| count > MAX_COUNT / 2) {
            return None;
        }
        let is_paired = frames.parts == 1 && length.is_multiple_of(2) && hop.is_multiple_of(2);
        let carried = (frames.framing.overlap() - 1) * hop / if is_paired { 2 } else { 1 };
        let job = if frames.parts == 1 {
            Job::RealInverse
        } else {
            Job::Complex
        };
        let problem = Problem {
            reads_tile: true,
            stage_registers: 64,
            stage_bytes: 2 * carried * 2 * size_of::<R>(),
            traffic_percent: traffic(frames, 2 * frames.bins() + hop * frames.parts),
            ..problem::<R>(job, length, frames.framing.frames)
        };
        Some(Program::new(
            BlockFft::new(&problem, resources)?,
            resources,
            frames.parts,
            &[("int HOP", &hop), ("int PAD", &pad)],
            (c"synthesis", include_str!("synthesis.cu")),
        ))
    }

    /// Each block first transforms the frames that reach into its run. That loses to two kernels
    /// unless one round does it all, or the runs are longer, and the more so for a dear transform.
    pub fn repays(program: &Program, frames: &Frames) -> bool {
        /// Where the two tie on an H100.
        const EVEN: f64 = 0.8;
        let early = frames.framing.overlap().min(frames.framing.frames) - 1;
        let repeated = (early * program.slots) as f64 * program.fft.relative_time();
        one_round(program, frames).is_some() || frames.total() as f64 >= EVEN * repeated
    }

    pub fn new(
        stream: &Stream,
        program: Program,
        frames: Frames,
        weights: DeviceBuffer<R>,
    ) -> Result<Self> {
        let (rows, early, hops) = (
            program.fft.rows(),
            frames.framing.overlap() - 1,
            hops(&frames),
        );
        let rounds = hops.div_ceil(rows);
        let share = rounds_per_block(&program, frames.signals, rounds, early.div_ceil(rows));
        let run = one_round(&program, &frames)
            .unwrap_or((share * rows + early).next_multiple_of(rows) - early);
        Ok(Self {
            program: program.load(stream)?,
            frames,
            run,
            blocks: hops.div_ceil(run),
            weights,
        })
    }
}

impl<R: Float> Engine<R> for Synthesis<R> {
    fn route(&self) -> Route {
        Route::Fused
    }

    fn device_bytes(&self) -> usize {
        self.program.device_bytes() + self.weights.len() * size_of::<R>()
    }

    fn run(&mut self, input: &dyn DeviceRead<R>, output: &mut dyn DeviceWrite<R>) -> Result<()> {
        let Self {
            program, frames, ..
        } = self;
        check_len("input", frames.total() * frames.bins() * 2, input.len())?;
        check_len("output", frames.reals(), output.len())?;
        let stream = &program.stream;
        let (input, output) = (input.raw_on(stream)?, output.raw_mut_on(stream)?);
        let weights = self.weights.raw_on(stream)?;
        // SAFETY: these are the parameters of `synthesis`, and the lengths are those of its frames.
        unsafe {
            program.launch(
                frames.signals * self.blocks,
                arguments![
                    input.as_ptr(),
                    output.as_mut_ptr(),
                    weights.as_ptr(),
                    frames.framing.len,
                    frames.framing.frames as i32,
                    self.run as i32,
                    self.blocks as u32,
                ],
            )
        }
    }
}
