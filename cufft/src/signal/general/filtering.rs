//! Convolution: cut, transform, multiply, transform back, keep.

use super::blocks::{Blocks, Consumer, Transform};
use crate::fft::Norm;
use crate::ops::lines::{CutSegments, KeepResults, MultiplyByFilter, Segments};
use crate::signal::blocking::awkwardness;
use crate::{Device, DeviceBuffer, DeviceRead, DeviceWrite, Float, Result, Stream};

/// The predicted time of `plan`, in copies of a complex point.
pub(in crate::signal) fn filtering_cost(plan: &Segments, parts: usize) -> f64 {
    /// What starting on a line costs, in points.
    const LINE: f64 = 32.0;
    let (points, width) = (plan.points() as f64, plan.cuts[2].block as f64);
    let pass = |block: usize| (block as f64).log2() * awkwardness(block) / 4.0;
    let copies = if plan.is_exact() { 1.0 } else { 3.0 };
    let passes = copies + plan.cuts.iter().map(|cut| pass(cut.block)).sum::<f64>();
    plan.total() as f64 * points * (1.0 + LINE / width) * passes * parts as f64 / 2.0
}

fn blocks(stream: &Stream, plan: &Segments, parts: usize) -> Blocks {
    let lengths = plan
        .cuts
        .iter()
        .map(|cut| cut.block)
        .filter(|&block| block > 1);
    Blocks::new(stream, plan.total(), &lengths.collect::<Vec<_>>(), parts)
}

/// The spectra of the blocks of `plan`, over their size. If it `widens`, those of real taps have
/// all their bins.
pub(in crate::signal) fn filter_spectra<R: Float>(
    stream: &Stream,
    plan: &Segments,
    taps: &dyn DeviceRead<R>,
    parts: usize,
    widens: bool,
) -> Result<DeviceBuffer<R>> {
    /// The host transforms this many points sooner than a GPU's kernels are compiled and planned.
    const HOST_POINTS: usize = 1 << 18;
    if stream.device().is_cuda() && plan.total().saturating_mul(plan.points()) <= HOST_POINTS {
        let cpu = Device::cpu().stream()?;
        let taps = cpu.upload(&stream.download(taps)?)?;
        return stream.upload(&cpu.download(&filter_spectra(&cpu, plan, &taps, parts, widens)?)?);
    }
    let blocks = blocks(stream, plan, if widens { 2 } else { parts });
    let mut spectra = stream.zeros(plan.total().saturating_mul(2 * blocks.bins()))?;
    let (mut samples, mut forward) = (blocks.samples()?, blocks.forward(Norm::Forward)?);
    let cut = CutSegments::new(stream, plan, parts, widens)?;
    for run in blocks.whole_runs(plan.total()) {
        cut.run((plan, run), [taps, taps], &mut samples)?;
        forward.run((&samples, 0), (&mut spectra, run.first))?;
    }
    Ok(spectra)
}

/// The copies on either side of the transforms.
struct Copies<R> {
    cut: CutSegments<R>,
    samples: DeviceBuffer<R>,
    keep: KeepResults<R>,
}

pub(in crate::signal) struct Filtering<R: Float> {
    blocks: Blocks,
    /// Signals that are their own blocks need none.
    copies: Option<Copies<R>>,
    spectra: DeviceBuffer<R>,
    forward: Transform<R>,
    multiply: MultiplyByFilter<R>,
    inverse: Consumer<R>,
}

impl<R: Float> Filtering<R> {
    pub fn new(stream: &Stream, plan: &Segments, parts: usize, conjugates: bool) -> Result<Self> {
        let blocks = blocks(stream, plan, parts);
        let copies = || -> Result<_> {
            Ok(Copies {
                samples: blocks.samples()?,
                cut: CutSegments::new(stream, plan, parts, false)?,
                keep: KeepResults::new(stream, plan, parts)?,
            })
        };
        // These are prepared in turn: side by side, they hang under compute-sanitizer.
        Ok(Self {
            copies: (!plan.is_exact()).then(copies).transpose()?,
            spectra: blocks.spectra()?,
            forward: blocks.forward(Norm::Backward)?,
            multiply: MultiplyByFilter::new(stream, plan, blocks.bins(), conjugates)?,
            inverse: blocks.consumer()?,
            blocks,
        })
    }

    pub fn device_bytes(&self) -> usize {
        let reals = self.spectra.len()
            + self
                .copies
                .as_ref()
                .map_or(0, |copies| copies.samples.len());
        reals * size_of::<R>() + self.forward.device_bytes() + self.inverse.device_bytes()
    }

    /// `plan` is the prepared one, or one of other lengths if it streams.
    pub fn run(
        &mut self,
        plan: &Segments,
        inputs: [&dyn DeviceRead<R>; 2],
        filters: &DeviceBuffer<R>,
        output: &mut dyn DeviceWrite<R>,
    ) -> Result<()> {
        let spectra = &mut self.spectra;
        let Some(Copies { cut, samples, keep }) = &mut self.copies else {
            return self.blocks.whole_runs(plan.total()).try_for_each(|run| {
                self.forward.run((inputs[0], run.first), (spectra, 0))?;
                self.multiply.run((plan, run), filters, spectra)?;
                self.inverse.run(spectra, (output, run.first))
            });
        };
        self.blocks.runs(plan.total()).try_for_each(|run| {
            cut.run((plan, run), inputs, samples)?;
            self.forward.run((samples, 0), (spectra, 0))?;
            self.multiply.run((plan, run), filters, spectra)?;
            self.inverse.run(spectra, (samples, 0))?;
            keep.run((plan, run), samples, output)
        })
    }
}
