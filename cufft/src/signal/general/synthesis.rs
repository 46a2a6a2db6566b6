//! The inverse STFT: transform back, and add the frames up.

use super::blocks::{Blocks, Transform};
use crate::fft::Route;
use crate::ops::lines::OverlapAdd;
use crate::signal::job::Frames;
use crate::signal::prepared::Engine;
use crate::{DeviceBuffer, DeviceRead, DeviceWrite, Float, Result, Stream};

pub(in crate::signal) struct Synthesis<R: Float> {
    frames: Frames,
    blocks: Blocks,
    inverse: Transform<R>,
    samples: DeviceBuffer<R>,
    weights: DeviceBuffer<R>,
    add: OverlapAdd<R>,
}

impl<R: Float> Synthesis<R> {
    /// If it `fuses`, which the frames must allow, a real transform is fused at any size. That saves
    /// the copy that keeps the input from cuFFT.
    pub fn new(
        stream: &Stream,
        frames: Frames,
        weights: DeviceBuffer<R>,
        fuses: bool,
    ) -> Result<Self> {
        let Frames { framing, parts, .. } = frames;
        let blocks = Blocks::new(stream, frames.total(), &[framing.length], parts);
        Ok(Self {
            frames,
            samples: blocks.samples()?,
            inverse: blocks.inverse(fuses)?,
            blocks,
            weights,
            add: OverlapAdd::new(stream, framing, parts)?,
        })
    }
}

impl<R: Float> Engine<R> for Synthesis<R> {
    fn route(&self) -> Route {
        Route::General
    }

    fn device_bytes(&self) -> usize {
        self.inverse.device_bytes() + (self.samples.len() + self.weights.len()) * size_of::<R>()
    }

    fn run(&mut self, input: &dyn DeviceRead<R>, output: &mut dyn DeviceWrite<R>) -> Result<()> {
        let (total, width) = (
            self.frames.total(),
            self.frames.framing.length * self.frames.parts,
        );
        for (run, whole) in self.blocks.runs(total).zip(self.blocks.whole_runs(total)) {
            (self.inverse).run((input, whole.first), (&mut self.samples, 0))?;
            let new = self.samples.slice((run.first - whole.first) * width..)?;
            self.add.run(run, &new, &self.weights, output)?;
        }
        Ok(())
    }
}
