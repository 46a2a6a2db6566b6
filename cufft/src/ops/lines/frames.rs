//! Cutting signals into frames, and adding frames back together.

use std::ops::Range;

use super::{Primitive, Run, Share, THREADS, for_each_line};
use crate::{DeviceRead, DeviceWrite, Float, Result, Stream};

pub(super) const SOURCE: &str = include_str!("frames.cu");

/// How each signal is cut. Frame `f` starts at sample `f·hop − pad`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Framing {
    /// The samples of a signal.
    pub len: usize,
    /// The frames of a signal.
    pub frames: usize,
    pub hop: usize,
    /// The samples of a frame, and the weights of its window.
    pub span: usize,
    /// The length of the FFT. Zeros follow the samples.
    pub length: usize,
    pub pad: usize,
    /// Whether the `pad` samples beyond each end mirror the signal, which is longer than that.
    /// Otherwise they are zeros.
    pub reflects: bool,
}

impl Framing {
    /// The most frames that share a sample.
    pub(crate) fn overlap(&self) -> usize {
        self.length.div_ceil(self.hop)
    }

    /// The length of a table with an entry for each sample that the frames reach, in which one hop
    /// stands for all those that [`overlap`](Self::overlap) frames reach.
    pub(crate) fn table_len(&self) -> usize {
        (self.frames.min(self.overlap()) + self.overlap() - 1) * self.hop
    }

    /// How many hops before `hop` that table leaves out.
    pub(crate) fn steady_hops(&self, hop: usize) -> usize {
        let most = self.frames.saturating_sub(self.overlap());
        hop.saturating_sub(self.overlap() - 1).min(most)
    }

    /// The points of `frame` that lie in the signal.
    fn inside(&self, frame: usize) -> Range<usize> {
        let up_to = |sample: usize| sample.saturating_sub(frame * self.hop).min(self.span);
        up_to(self.pad)..up_to(self.pad + self.len)
    }

    /// Where frame `number`, counted over all signals, starts among their samples, and how many of
    /// those the frames before it reach. A signal's last frame reaches all that are left.
    fn start_and_reach(&self, number: usize) -> [usize; 2] {
        let (signal, frame) = (number / self.frames, number % self.frames);
        let reach = frame
            .checked_sub(1)
            .map_or(0, |last| last * self.hop + self.length);
        let sample = |position: usize| position.saturating_sub(self.pad).min(self.len);
        [frame * self.hop, reach].map(|position| signal * self.len + sample(position))
    }

    /// The samples of the signals that `run` reaches into.
    fn samples(&self, run: Run) -> usize {
        run.end().div_ceil(self.frames) * self.len
    }
}

/// Copies frames into lines, under a window if there is one.
pub(crate) struct CutFrames<R> {
    primitive: Primitive<R>,
    framing: Framing,
    parts: usize,
}

impl<R: Float> CutFrames<R> {
    pub(crate) fn new(stream: &Stream, framing: Framing, parts: usize) -> Result<Self> {
        Ok(Self {
            primitive: Primitive::new(stream, SOURCE, c"cut_frames", parts)?,
            framing,
            parts,
        })
    }

    pub(crate) fn run(
        &self,
        run: Run,
        signals: &dyn DeviceRead<R>,
        window: Option<&dyn DeviceRead<R>>,
        lines: &mut dyn DeviceWrite<R>,
    ) -> Result<()> {
        let Self { framing, parts, .. } = *self;
        let (width, len) = (framing.length * parts, framing.len);
        let on_cpu = |[signals, window]: [&[R]; 2], lines: &mut [R]| {
            for_each_line(lines, width, |number, line| {
                let (signal, frame) = (
                    (run.first + number) / framing.frames,
                    (run.first + number) % framing.frames,
                );
                let samples = &signals[signal * len * parts..][..len * parts];
                let inside = framing.inside(frame);
                let mut copy = |i: usize, count: usize| {
                    let at = (frame * framing.hop + i).abs_diff(framing.pad);
                    let at = if at < len { at } else { 2 * (len - 1) - at };
                    let source = &samples[at * parts..][..count * parts];
                    line[i * parts..][..count * parts].copy_from_slice(source);
                };
                if !inside.is_empty() {
                    copy(inside.start, inside.len());
                }
                let filled = if framing.reflects {
                    let outside = (0..inside.start).chain(inside.end..framing.span);
                    outside.for_each(|i| copy(i, 1));
                    0..framing.span
                } else {
                    inside
                };
                line[..filled.start * parts].fill(R::zero());
                line[filled.end * parts..].fill(R::zero());
                weigh(line, window, parts);
            });
        };
        let signals = (signals, framing.samples(run) * parts);
        let inputs = match window {
            Some(window) => &[signals, (window, framing.span)][..],
            None => &[signals],
        };
        let (share, lines) = (Share::lines(run.count, width), (lines, run.count * width));
        // SAFETY: the kernel reads only samples within the run's signals, and `span` weights.
        unsafe { (self.primitive).run((&framing, run), share, inputs, lines, on_cpu) }
    }
}

/// Multiplies each sample that has a weight by it.
fn weigh<R: Float>(line: &mut [R], window: &[R], parts: usize) {
    if parts == 1 {
        (line.iter_mut().zip(window)).for_each(|(value, &weight)| *value *= weight);
    } else {
        for (sample, &weight) in line.chunks_exact_mut(2).zip(window) {
            sample.iter_mut().for_each(|value| *value *= weight);
        }
    }
}

/// Takes the mean (one term) or the best line (two) from each frame, and then applies the window.
pub(crate) struct Detrend<R> {
    primitive: Primitive<R>,
    /// The span, the length and the terms.
    parameters: [usize; 3],
    parts: usize,
}

impl<R: Float> Detrend<R> {
    pub(crate) fn new(
        stream: &Stream,
        framing: Framing,
        terms: usize,
        parts: usize,
    ) -> Result<Self> {
        Ok(Self {
            primitive: Primitive::new(stream, SOURCE, c"detrend", parts)?,
            parameters: [framing.span, framing.length, terms],
            parts,
        })
    }

    pub(crate) fn run(
        &self,
        run: Run,
        window: &dyn DeviceRead<R>,
        lines: &mut dyn DeviceWrite<R>,
    ) -> Result<()> {
        let ([span, length, terms], parts) = (self.parameters, self.parts);
        let (count, centre) = (span as f64, (span - 1) as f64 / 2.0);
        let spread = count * (count * count - 1.0) / 12.0;
        let on_cpu = |[window, _]: [&[R]; 2], lines: &mut [R]| {
            for_each_line(lines, length * parts, |_, line| {
                for part in 0..parts {
                    let (mut sum, mut moment) = (0.0, 0.0);
                    for i in 0..span {
                        let value: f64 = line[i * parts + part].into();
                        sum += value;
                        moment += value * (i as f64 - centre);
                    }
                    let has_slope = terms > 1 && span > 1;
                    let slope = if has_slope { moment / spread } else { 0.0 };
                    let mean = sum / count;
                    for i in 0..span {
                        let value = &mut line[i * parts + part];
                        let trend = mean + slope * (i as f64 - centre);
                        *value = R::narrow((*value).into() - trend) * window[i];
                    }
                }
            });
        };
        let (inputs, lines) = ([(window, span)], (lines, run.count * length * parts));
        // SAFETY: a block for each line touches `span` samples of it, and as many weights.
        unsafe {
            (self.primitive).run(
                (&self.parameters, run),
                Share::blocks(run.count),
                &inputs,
                lines,
                on_cpu,
            )
        }
    }
}

/// Divisions by a length that is not a constant would take most of this kernel's time.
pub(super) fn overlap_source(length: usize, hop: usize) -> String {
    format!(
        "constexpr int LENGTH = {length}, HOP = {hop};\n{}",
        include_str!("overlap.cu")
    )
}

/// Adds lines into their signals, under a window, and times a gain for each sample.
pub(crate) struct OverlapAdd<R> {
    primitive: Primitive<R>,
    framing: Framing,
    parts: usize,
}

impl<R: Float> OverlapAdd<R> {
    /// The frames fill the FFT and leave no gaps.
    pub(crate) fn new(stream: &Stream, framing: Framing, parts: usize) -> Result<Self> {
        debug_assert!(framing.span == framing.length && framing.hop <= framing.length);
        let source = overlap_source(framing.length, framing.hop);
        Ok(Self {
            primitive: Primitive::new(stream, &source, c"overlap_add", parts)?,
            framing,
            parts,
        })
    }

    /// `weights` holds the window, and then the gains as [`Framing::table_len`] describes.
    /// Runs come in order, and the first to reach a sample overwrites it.
    pub(crate) fn run(
        &self,
        run: Run,
        lines: &dyn DeviceRead<R>,
        weights: &dyn DeviceRead<R>,
        signals: &mut dyn DeviceWrite<R>,
    ) -> Result<()> {
        let Self { framing, parts, .. } = *self;
        let Framing { hop, length, .. } = framing;
        let [[start, reached], [_, end]] =
            [run.first, run.end()].map(|n| framing.start_and_reach(n));
        if start == end {
            return Ok(());
        }
        let on_cpu = |[lines, weights]: [&[R]; 2], signals: &mut [R]| {
            let (window, gains) = weights.split_at(length);
            signals[reached * parts..end * parts].fill(R::zero());
            for (number, line) in (run.first..run.end()).zip(lines.chunks(length * parts)) {
                let (signal, frame) = (number / framing.frames, number % framing.frames);
                let inside = framing.inside(frame);
                for step in 0..framing.overlap() {
                    let points = (step * hop).max(inside.start)..((step + 1) * hop).min(inside.end);
                    let gains = &gains[(frame - framing.steady_hops(frame + step)) * hop..];
                    for i in points {
                        let at = signal * framing.len + frame * hop + i - framing.pad;
                        let weight = window[i] * gains[i];
                        for part in 0..parts {
                            signals[at * parts + part] += line[i * parts + part] * weight;
                        }
                    }
                }
            }
        };
        let inputs = [
            (lines, run.count * length * parts),
            (weights, length + framing.table_len()),
        ];
        let adding = [
            framing.len,
            framing.frames,
            framing.pad,
            start,
            reached,
            end,
        ];
        let share = Share::blocks(((end - start) * parts).div_ceil(THREADS));
        let signals = (signals, end * parts);
        // SAFETY: the kernel reads only lines of the run, and writes only before `end`.
        unsafe { (self.primitive).run((&adding, run), share, &inputs, signals, on_cpu) }
    }
}
