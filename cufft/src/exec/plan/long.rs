//! Rewrites the transforms that our kernels can't take as they are, in terms of those that they can.
//!
//! - An axis that is too long for a block gets a transform of its own, which `fused` splits into digits.
//! - A long DCT or DST is an FFT between two stages.
//! - A length that has no such digits is a filter, by Bluestein's algorithm.

use super::trigonometric;
use crate::exec::{Target, fused};
use crate::ir::{Assignment, Axis, Kind, Node, Op, Route, SMALL_INDEX, Transform, rewrite};
use crate::kernel::block::Precision;
use crate::kernel::tuning::{LARGEST_CUFFT_RADIX, SMALL_JOB_ELEMENTS};
use crate::layout::rough_part;

/// Squares of indices must fit 63 bits.
const LONGEST_CHIRP: usize = 1 << 31;

pub(super) fn with_short_transforms(assignments: &mut [Assignment], target: &Target) {
    let values = Vec::from_iter(assignments.iter().map(|each| each.value.clone()));
    let values = rewrite(&values, |old, operands| {
        let shortened = match old.op() {
            Op::Transform(transform) => shortened(&operands[0], transform, target),
            _ => None,
        };
        shortened.unwrap_or_else(|| old.with_operands(operands))
    });
    for (each, value) in assignments.iter_mut().zip(values) {
        each.value = value;
    }
}

fn transformed(input: &Node, transform: Transform, target: &Target) -> Node {
    shortened(input, &transform, target).unwrap_or_else(|| input.transform(transform))
}

fn shortened(input: &Node, transform: &Transform, target: &Target) -> Option<Node> {
    let (resources, precision) = (target.resources?, input.element().precision());
    let shape = transform.output_shape(input.shape());
    let size = shape.iter().copied().fold(1, usize::saturating_mul);
    let is_forced = transform.route == Some(Route::Fused);
    let is_open = transform.route.is_none() && size >= SMALL_JOB_ELEMENTS;
    if size == 0 || !(is_forced || is_open) {
        return None;
    }
    let is_long = |axis: &&Axis| {
        let is_column = transform.axes.len() > 1 && shape[axis.index + 1..].iter().any(|&n| n > 1);
        fused::is_long(
            transform.kind_along(axis.index),
            axis,
            is_column,
            precision,
            &resources,
        )
    };
    let long = *transform.axes.iter().find(is_long)?;
    if transform.axes.len() > 1 {
        let [first, second] = transform.apart(long);
        return Some(transformed(
            &transformed(input, first, target),
            second,
            target,
        ));
    } else if transform.kind.is_trigonometric() {
        let fft = |input: &Node, fft| {
            transformed(
                input,
                Transform {
                    route: transform.route,
                    ..fft
                },
                target,
            )
        };
        return Some(trigonometric::as_fft(input, transform, fft));
    }
    let has_digits = fused::has_digits(transform, precision, target.is_exact() || is_forced);
    // cuFFT needs no padding for small primes, and so less time and memory. It would mix odd real rows.
    let suits_cufft = rough_part(long.length, LARGEST_CUFFT_RADIX) == 1
        && !(transform.kind.is_real() && long.length % 2 == 1);
    let gains = !has_digits && (is_forced || !suits_cufft);
    (gains && long.length < LONGEST_CHIRP).then(|| bluestein(input, transform, target))
}

/// Since `2jk = j² + k² − (k − j)²`, a transform is a factor in `j`, a convolution, and a factor in `k`.
fn bluestein(input: &Node, transform: &Transform, target: &Target) -> Node {
    let (
        kind,
        Axis {
            index: axis,
            length: n,
        },
    ) = (transform.kind, transform.last_axis());
    let (inputs, outputs) = (kind.input_len(n), kind.output_len(n));
    // A few lengths for each doubling waste little, and in one call share their kernels with other transforms.
    let least = inputs + outputs - 1;
    let length =
        least.next_multiple_of(least.next_power_of_two() / if target.is_exact() { 16 } else { 8 });
    let (rank, element) = (input.shape().len(), input.element().complex());
    let index = |len: usize| Node::index(&[&[len], &vec![1; rank - axis - 1][..]].concat(), 0);
    let chirp = |j: Node| {
        // Whole turns change nothing, but so large a number makes the kernel count in 64 bits.
        let turns = (&j * &j + SMALL_INDEX.next_multiple_of(2 * n)) % (2 * n);
        let roots = turns.root(2 * n, Precision::Double).cast(element);
        match kind {
            Kind::Forward | Kind::RealForward => roots,
            _ => roots.conjugate(),
        }
    };
    let factors = chirp(index(n)).precomputed("long chirp", (kind, n));
    let lag = index(length);
    let kernel = chirp(lag.less(outputs).select(lag.clone(), -&lag + length)).conjugate();
    let spectrum = kernel.transform(Transform {
        scale: 1.0 / length as f64,
        ..Transform::new(Kind::Forward, 0, &[length], None)
    });
    let spectrum = spectrum.precomputed("long chirp's spectrum", (kind, n));

    // The zero and Nyquist bins of a real signal are real. Each other bin counts for its image too.
    let halved = |bins: Node, gain: f64| {
        let bin = index(bins.shape()[axis]);
        let is_real = bin.equals(0) + (&bin * 2).equals(n);
        is_real.select(bins.real().cast(element), bins.scaled(gain))
    };
    let given = inputs.min(input.shape()[axis]);
    let mut samples = input.slice(axis, 0, given);
    if kind == Kind::RealInverse {
        samples = halved(samples, 2.0);
    }
    let fft = |kind| Transform::new(kind, axis, &[length], transform.route);
    let bins = (samples * factors.slice(0, 0, given)).transform(Transform {
        scale: transform.scale,
        ..fft(Kind::Forward)
    });
    let result = (bins * spectrum).transform(fft(Kind::Inverse));
    let result = result.slice(axis, 0, outputs) * factors.slice(0, 0, outputs);
    match kind {
        Kind::RealForward => halved(result, 1.0),
        Kind::RealInverse => result.real(),
        _ => result,
    }
}
