//! The ways to cut a convolution into segments, among which each route picks its cheapest.

use super::pairing::{Axis, Pairing};
use crate::fft::next_fast_len;
use crate::ir::Node;
use crate::layout::rough_part;

/// Up to this size, a segment may repay being many times its filter.
const SMALL_BLOCK: usize = 1024;

/// How one convolved axis is cut. Segment `s` reads `block` samples from `s·step + start`, and its
/// first `step` points, no more than `block`, are the results from `s·step`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Segments {
    pub block: usize,
    pub step: usize,
    pub start: isize,
    pub count: usize,
    /// An index outside this period moves by one period. Zero moves none. What is then outside the
    /// input is zero.
    pub period: usize,
}

impl Segments {
    /// Whether the one segment is the signal, padded with zeros.
    pub(super) fn is_whole(&self, axis: &Axis) -> bool {
        (self.step, self.start, self.period) == (axis.out, 0, 0) && self.block >= axis.len
    }

    /// Whether the signal and its result are each the one segment.
    pub(super) fn fills(&self, axis: &Axis) -> bool {
        (axis.len, axis.out, self.start, self.period) == (self.block, self.block, 0, 0)
    }
}

/// `index + start`, moved into `period` unless that is zero.
pub(super) fn wrapped(index: Node, start: isize, period: usize) -> Node {
    let index = &index + Node::literal(start as f64, index.element());
    match period {
        0 => index,
        _ => index.less(0).select(
            &index + period,
            index.less(period).select(index.clone(), &index - period),
        ),
    }
}

impl Axis {
    /// The whole axis in one segment, whose cyclic convolution has the results first.
    fn whole(&self, block: usize) -> Segments {
        Segments {
            block,
            step: self.out,
            start: 0,
            count: 1,
            period: 0,
        }
    }

    pub(super) fn overlap_save(&self, block: usize, is_circular: bool) -> Segments {
        let most = block - (self.taps - 1);
        // Giving up a few results in each segment keeps the stores of all of them aligned.
        let is_cheap = |unit: &usize| most < self.out && most % unit * 32 <= most;
        let step = most
            - [32, 8]
                .into_iter()
                .find(is_cheap)
                .map_or(0, |unit| most % unit);
        Segments {
            block,
            step,
            start: self.offset as isize - (self.taps - 1) as isize,
            count: self.out.div_ceil(step),
            period: if is_circular { self.len } else { 0 },
        }
    }

    /// Every segment has at least two points.
    fn options(&self, is_circular: bool, streams: bool) -> Vec<Segments> {
        let (len, taps, offset) = (self.len, self.taps, self.offset);
        let reach = self.out + taps - 1;
        let powers = (3..60).flat_map(|exponent| [2_usize << exponent, 3 << exponent]);
        let powers =
            powers.take_while(|&block| block < reach && block <= SMALL_BLOCK.max(32 * taps));
        let blocks = powers
            .filter(|&block| block >= taps + taps / 8)
            .chain(fast_sizes(reach));
        let mut options = Vec::from_iter(blocks.map(|block| self.overlap_save(block, is_circular)));
        if is_circular && len > 1 && !streams {
            options.insert(0, self.whole(len));
        } else if !streams {
            // What wraps round may land only on results that are not kept.
            let shortest = (self.out + offset).max(len + taps - 1 - offset).max(taps);
            options.splice(..0, fast_sizes(shortest).map(|block| self.whole(block)));
        }
        options
    }
}

/// The first fast even size from `least`, and the first power of two.
fn fast_sizes(least: usize) -> [usize; 2] {
    let power = least.next_power_of_two().max(2);
    // A long transform is split, and each part should have several factors of two.
    let unit = if least > 64 { (power / 256).max(8) } else { 2 };
    [
        next_fast_len(least.div_ceil(unit)).map_or(power, |fast| unit * fast),
        power,
    ]
}

/// How much slower than a power of two a transform of `length` is, roughly.
pub(super) fn radix_penalty(length: usize) -> f64 {
    match rough_part(length, 13) {
        1 if length.is_power_of_two() => 1.0,
        1 => 1.1,
        _ => 2.5,
    }
}

/// The points of one segment, given how each axis is cut.
pub(super) fn points(segments: &[Segments]) -> usize {
    segments.iter().map(|axis| axis.block).product()
}

/// The segments of one signal.
pub(super) fn per_signal(segments: &[Segments]) -> usize {
    segments.iter().map(|axis| axis.count).product()
}

impl Pairing {
    /// The ways to cut the axes that have a `cost`, cheapest first. If it `streams`, they work for
    /// any length.
    pub(super) fn segmentations(
        &self,
        streams: bool,
        cost: impl Fn(&[Segments]) -> Option<f64>,
    ) -> Vec<(f64, Vec<Segments>)> {
        /// A route falls back on this many, if its cheapest does not fit the device.
        const KEPT: usize = 12;
        let options = Vec::from_iter(
            self.axes
                .iter()
                .map(|axis| axis.options(self.is_circular, streams)),
        );
        let mut best: Vec<(f64, Vec<Segments>)> = Vec::new();
        let mut segments = Vec::from_iter(options.iter().map(|options| options[0]));
        for mut number in 0..options.iter().map(Vec::len).product() {
            for (own, options) in segments.iter_mut().zip(&options).rev() {
                *own = options[number % options.len()];
                number /= options.len();
            }
            let points: f64 = segments.iter().map(|axis| axis.block as f64).product();
            let Some(cost) = (points < 2e15).then(|| cost(&segments)).flatten() else {
                continue;
            };
            let rank = best.partition_point(|(other, _)| *other <= cost);
            if rank < KEPT {
                best.insert(rank, (cost, segments.clone()));
                best.truncate(KEPT);
            }
        }
        best
    }
}
