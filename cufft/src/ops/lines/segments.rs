//! The steps of overlap-save: cutting signals into segments, filtering their spectra, and keeping
//! the part of each that is right.

use num_complex::Complex;

use super::{Primitive, Run, Share, for_each_line};
use crate::{DeviceRead, DeviceWrite, Float, Result, Stream};

pub(crate) const MAX_REPEATS: usize = 6;

/// How one convolved axis is cut. Segment `s` reads `block` samples from `s·step + start`, and its
/// first `step` points, no more than `block`, are the results from `s·step`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub(crate) struct Cut {
    /// The samples of the input along this axis.
    pub len: usize,
    /// Those of the output.
    pub out: usize,
    /// An index outside this period moves by one period. Zero moves none. What is then outside
    /// the input is zero.
    pub period: usize,
    pub block: usize,
    pub step: usize,
    pub segments: usize,
    pub start: isize,
    pub input_stride: usize,
    pub output_stride: usize,
}

impl Cut {
    /// An axis that is not there.
    pub(crate) const NONE: Self = Self {
        len: 1,
        out: 1,
        period: 0,
        block: 1,
        step: 1,
        segments: 1,
        start: 0,
        input_stride: 0,
        output_stride: 0,
    };

    fn source_index(&self, segment: usize, point: usize) -> isize {
        let index = (segment * self.step + point) as isize + self.start;
        match index {
            ..0 => index + self.period as isize,
            _ if index >= self.period as isize => index - self.period as isize,
            _ => index,
        }
    }
}

/// An axis that is not convolved. A stride of zero broadcasts; the filter's counts whole filters.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub(crate) struct Repeat {
    pub count: usize,
    pub input_stride: usize,
    pub output_stride: usize,
    pub filter_stride: usize,
}

impl Repeat {
    /// An axis that is not there.
    pub(crate) const NONE: Self = Self {
        count: 1,
        input_stride: 0,
        output_stride: 0,
        filter_stride: 0,
    };
}

/// All the segments of all the signals, numbered by signal and then row-major.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Segments {
    /// Outermost first, after any that are not there.
    pub cuts: [Cut; 3],
    /// Innermost first, before any that are not there.
    pub repeats: [Repeat; MAX_REPEATS],
    /// How many samples before each one-dimensional signal are kept in a buffer of their own.
    pub history: usize,
}

/// A line along the last axis of a segment.
struct Line {
    signal: usize,
    segment: [usize; 3],
    point: [usize; 2],
}

fn take_digit(number: &mut usize, base: usize) -> usize {
    let digit = *number % base;
    *number /= base;
    digit
}

impl Segments {
    pub(crate) fn signals(&self) -> usize {
        self.repeats.iter().map(|repeat| repeat.count).product()
    }

    /// How many of the repeats a kernel has to look at.
    pub(crate) fn repeat_axes(&self) -> usize {
        let repeats = self.repeats.iter().filter(|repeat| repeat.count > 1);
        repeats.count().max(1)
    }

    pub(crate) fn per_signal(&self) -> usize {
        self.cuts.iter().map(|cut| cut.segments).product()
    }

    pub(crate) fn total(&self) -> usize {
        self.signals() * self.per_signal()
    }

    /// The samples of a segment.
    pub(crate) fn points(&self) -> usize {
        self.cuts.iter().map(|cut| cut.block).product()
    }

    /// The samples up to the last that is read.
    pub(crate) fn input_len(&self) -> usize {
        let cuts = self.cuts.iter().map(|cut| (cut.len, cut.input_stride));
        span(cuts.chain(self.repeats.iter().map(|r| (r.count, r.input_stride))))
    }

    /// The samples up to the last that is written.
    pub(crate) fn output_len(&self) -> usize {
        let cuts = self.cuts.iter().map(|cut| (cut.out, cut.output_stride));
        span(cuts.chain(self.repeats.iter().map(|r| (r.count, r.output_stride))))
    }

    pub(crate) fn filters(&self) -> usize {
        span(self.repeats.iter().map(|r| (r.count, r.filter_stride)))
    }

    /// Whether each signal and each result is one block, and lies where that block would.
    pub(crate) fn is_exact(&self) -> bool {
        let cuts = self.cuts.iter().rev().filter(|&cut| *cut != Cut::NONE);
        let fills = |cut: &Cut| (cut.len, cut.out, cut.start) == (cut.block, cut.block, 0);
        let axes = cuts
            .clone()
            .map(|cut| (cut.block, cut.input_stride, cut.output_stride));
        let repeats = self.repeats.iter().filter(|repeat| repeat.count > 1);
        let mut axes = axes.chain(repeats.map(|r| (r.count, r.input_stride, r.output_stride)));
        let follows = |inner, (size, input, output)| {
            (input == inner && output == inner).then_some(inner * size)
        };
        self.history == 0
            && cuts.clone().all(|cut| fills(cut) && cut.period == 0)
            && axes.try_fold(1, follows).is_some()
    }

    fn lines(&self, run: Run) -> usize {
        run.count * self.cuts[0].block * self.cuts[1].block
    }

    fn offset(&self, mut signal: usize, stride: fn(&Repeat) -> usize) -> usize {
        let repeats = self.repeats.iter().take_while(|repeat| repeat.count > 1);
        (repeats.map(|repeat| take_digit(&mut signal, repeat.count) * stride(repeat))).sum()
    }

    fn line(&self, run: Run, mut number: usize) -> Line {
        let [y, z] = [1, 0].map(|axis| take_digit(&mut number, self.cuts[axis].block));
        number += run.first;
        let mut segment = [2, 1, 0].map(|axis| take_digit(&mut number, self.cuts[axis].segments));
        segment.reverse();
        Line {
            signal: number,
            segment,
            point: [z, y],
        }
    }
}

/// The elements up to the last of an array with these sizes and strides.
fn span(mut axes: impl Iterator<Item = (usize, usize)>) -> usize {
    let add = |span, (size, stride): (usize, _)| Some(span + size.checked_sub(1)? * stride);
    axes.try_fold(1, add).unwrap_or(0)
}

/// What the kernels are compiled for. It has no lengths, so most plans share theirs with many others.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Variant {
    rank: usize,
    repeats: usize,
    is_strided: bool,
    wraps: bool,
    streams: bool,
    shares_filter: bool,
}

impl Variant {
    pub(super) fn of(plan: &Segments) -> Self {
        let [planes, rows, last] = &plan.cuts;
        Self {
            rank: 3 - [planes, rows]
                .iter()
                .take_while(|&&cut| *cut == Cut::NONE)
                .count(),
            repeats: plan.repeat_axes(),
            is_strided: (last.len > 1 && last.input_stride != 1)
                || (last.out > 1 && last.output_stride != 1),
            wraps: plan.cuts.iter().any(|cut| cut.period > 0),
            streams: plan.history > 0,
            shares_filter: plan.filters() == 1,
        }
    }

    pub(super) fn source(self, widens: bool) -> String {
        let Self {
            rank,
            repeats,
            is_strided,
            wraps,
            streams,
            shares_filter,
        } = self;
        format!(
            "constexpr int RANK = {rank}, REPEATS = {repeats};
             constexpr bool IS_STRIDED = {is_strided}, WRAPS = {wraps}, STREAMS = {streams};
             constexpr bool SHARES_FILTER = {shares_filter}, WIDENS = {widens};\n{}",
            include_str!("segments.cu")
        )
    }
}

/// Copies segments into a scratch buffer. If it `widens`, real samples become complex ones.
pub(crate) struct CutSegments<R> {
    primitive: Primitive<R>,
    variant: Variant,
    parts: usize,
    widens: bool,
}

impl<R: Float> CutSegments<R> {
    pub(crate) fn new(
        stream: &Stream,
        plan: &Segments,
        parts: usize,
        widens: bool,
    ) -> Result<Self> {
        let (variant, widens) = (Variant::of(plan), widens && parts == 1);
        Ok(Self {
            primitive: Primitive::new(stream, &variant.source(widens), c"cut_segments", parts)?,
            variant,
            parts,
            widens,
        })
    }

    pub(crate) fn run(
        &self,
        (plan, run): (&Segments, Run),
        [signals, history]: [&dyn DeviceRead<R>; 2],
        lines: &mut dyn DeviceWrite<R>,
    ) -> Result<()> {
        let (parts, last) = (self.parts, &plan.cuts[2]);
        let slot = if self.widens { 2 } else { parts };
        let on_cpu = |[signals, history]: [&[R]; 2], lines: &mut [R]| {
            for_each_line(lines, last.block * slot, |number, values| {
                values.fill(R::zero());
                let line = plan.line(run, number);
                let mut offset = plan.offset(line.signal, |repeat| repeat.input_stride);
                for (axis, cut) in plan.cuts[..2].iter().enumerate() {
                    match usize::try_from(cut.source_index(line.segment[axis], line.point[axis])) {
                        Ok(at) if at < cut.len => offset += at * cut.input_stride,
                        _ => return,
                    }
                }
                let mut point = 0;
                while point < last.block {
                    let at = last.source_index(line.segment[2], point);
                    let mut count = 1;
                    let source = match at.unsigned_abs() {
                        back if at < 0 && back <= plan.history => {
                            &history[((line.signal + 1) * plan.history - back) * parts..][..parts]
                        }
                        index if at >= 0 && index < last.len => {
                            if last.input_stride == 1 && !self.widens {
                                count = (last.len - index).min(last.block - point);
                            }
                            &signals[(offset + index * last.input_stride) * parts..]
                                [..count * parts]
                        }
                        _ => &[],
                    };
                    values[point * slot..][..source.len()].copy_from_slice(source);
                    point += count;
                }
            });
        };
        let inputs = [
            (signals, plan.input_len() * parts),
            (history, plan.signals() * plan.history * parts),
        ];
        let share = Share::lines(plan.lines(run), last.block * parts);
        let lines = (lines, run.count * plan.points() * slot);
        assert!(run.end() <= plan.total() && Variant::of(plan) == self.variant);
        // SAFETY: the run's signals exist, and the kernel checks each index against its axis.
        unsafe { (self.primitive).run((plan, run), share, &inputs, lines, on_cpu) }
    }
}

/// Multiplies the spectrum of each segment by that of its filter, or by its conjugate.
pub(crate) struct MultiplyByFilter<R> {
    primitive: Primitive<R>,
    variant: Variant,
    bins: usize,
    conjugates: bool,
}

impl<R: Float> MultiplyByFilter<R> {
    pub(crate) fn new(
        stream: &Stream,
        plan: &Segments,
        bins: usize,
        conjugates: bool,
    ) -> Result<Self> {
        let variant = Variant::of(plan);
        Ok(Self {
            primitive: Primitive::new(stream, &variant.source(false), c"multiply_by_filter", 1)?,
            variant,
            bins,
            conjugates,
        })
    }

    pub(crate) fn run(
        &self,
        (plan, run): (&Segments, Run),
        filters: &dyn DeviceRead<R>,
        spectra: &mut dyn DeviceWrite<R>,
    ) -> Result<()> {
        #[derive(Clone, Copy)]
        #[repr(C)]
        struct Multiplying(Segments, usize, usize);

        let bins = self.bins;
        let on_cpu = |[filters, _]: [&[R]; 2], spectra: &mut [R]| {
            let filters: &[Complex<R>] = bytemuck::cast_slice(filters);
            let spectra: &mut [Complex<R>] = bytemuck::cast_slice_mut(spectra);
            for_each_line(spectra, bins, |number, spectrum| {
                let signal = (run.first + number) / plan.per_signal();
                let filter = plan.offset(signal, |repeat| repeat.filter_stride);
                for (bin, gain) in spectrum.iter_mut().zip(&filters[filter * bins..]) {
                    *bin *= if self.conjugates { gain.conj() } else { *gain };
                }
            });
        };
        let multiplying = Multiplying(*plan, bins, self.conjugates.into());
        let inputs = [(filters, plan.filters() * 2 * bins)];
        let (share, spectra) = (
            Share::lines(run.count, bins),
            (spectra, run.count * 2 * bins),
        );
        assert!(run.end() <= plan.total() && Variant::of(plan) == self.variant);
        // SAFETY: the run's signals exist, and so their filters do.
        unsafe { (self.primitive).run((&multiplying, run), share, &inputs, spectra, on_cpu) }
    }
}

/// Copies the results that start each segment to their place in the output.
pub(crate) struct KeepResults<R> {
    primitive: Primitive<R>,
    variant: Variant,
    parts: usize,
}

impl<R: Float> KeepResults<R> {
    pub(crate) fn new(stream: &Stream, plan: &Segments, parts: usize) -> Result<Self> {
        let variant = Variant::of(plan);
        Ok(Self {
            primitive: Primitive::new(stream, &variant.source(false), c"keep_results", parts)?,
            variant,
            parts,
        })
    }

    pub(crate) fn run(
        &self,
        (plan, run): (&Segments, Run),
        lines: &dyn DeviceRead<R>,
        results: &mut dyn DeviceWrite<R>,
    ) -> Result<()> {
        let (parts, last) = (self.parts, &plan.cuts[2]);
        let keep = |number: usize, values: &[R], results: &mut [R]| {
            let line = plan.line(run, number);
            let start = line.segment[2] * last.step;
            let mut offset = plan.offset(line.signal, |repeat| repeat.output_stride);
            for (axis, cut) in plan.cuts[..2].iter().enumerate() {
                let at = line.segment[axis] * cut.step + line.point[axis];
                if line.point[axis] >= cut.step || at >= cut.out {
                    return;
                }
                offset += at * cut.output_stride;
            }
            let kept = last.step.min(last.out - start) * parts;
            let together = if last.output_stride == 1 { kept } else { parts };
            for (at, samples) in (start..).zip(values[..kept].chunks(together)) {
                let at = (offset + at * last.output_stride) * parts;
                results[at..][..together].copy_from_slice(samples);
            }
        };
        let on_cpu = |[lines, _]: [&[R]; 2], results: &mut [R]| {
            let lines = lines.chunks(last.block * parts).take(plan.lines(run));
            (lines.enumerate()).for_each(|(number, values)| keep(number, values, results));
        };
        let inputs = [(lines, run.count * plan.points() * parts)];
        let share = Share::lines(plan.lines(run), last.step * parts);
        let results = (results, plan.output_len() * parts);
        assert!(run.end() <= plan.total() && Variant::of(plan) == self.variant);
        // SAFETY: the run's signals exist, and the kernel checks each index against its axis.
        unsafe { (self.primitive).run((plan, run), share, &inputs, results, on_cpu) }
    }
}
