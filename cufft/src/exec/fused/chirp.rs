//! Any one-dimensional transform as a convolution, by Bluestein's chirp z-transform.
//!
//! Its length shows only in the tables, so one kernel for each power of two serves every length and
//! kind. That spares a small job a compile for each new awkward length.
//!
//! Each kind is `Σ weightⱼ·xⱼ·exp(∓2πi·(j + a/2)(k + b/2)/period)`, or the real part of that. Since
//! `2jk = j² + k² − (k − j)²`, it is a factor in `j`, a convolution, and a factor in `k`.

use std::sync::Arc;

use num_complex::Complex64;
use rustfft::FftPlanner;

use super::Request;
use super::pass::{Leg, problem};
use crate::ir::{Kind, Node, Type, Wave};
use crate::kernel::block::{Adjacent, BlockFft, Job, Problem, unit_root};
use crate::layout::rough_part;

/// Shorter convolutions would only add kernels.
const SHORTEST: usize = 64;

/// Whether a pass should be such a convolution. An even real length has a kernel of its own, for speed.
pub(super) fn is_wanted(request: &Request<'_>, leg: &Leg<'_>) -> bool {
    let n = leg.axes[0].length;
    request.avoids_compiles()
        && !leg.filters
        && !(leg.kind.is_real() && n.is_multiple_of(2))
        && problem(leg, request.precision, n, 1).is_some_and(|own| rough_part(own.length, 7) > 1)
}

/// The convolution for a transform of length `n`, if it fits one block.
pub(super) fn block_fft(
    kind: Kind,
    n: usize,
    adjacent: Adjacent,
    request: &Request<'_>,
) -> Option<Arc<BlockFft>> {
    let length = (kind.input_len(n) + kind.output_len(n) - 1)
        .next_power_of_two()
        .max(SHORTEST);
    let problem = Problem {
        adjacent,
        traffic_percent: 25,
        ..Problem::new(Job::Convolution, request.precision, length)
    };
    BlockFft::new(&problem, request.resources)
}

/// Three rows of `length`: the spectrum of the chirp, the input's factors, and the output's.
pub(super) fn factors(kind: Kind, n: usize, length: usize, element: Type) -> Node {
    Node::table("chirp", (kind, n), element, &[3, length], move || {
        Ok(bytemuck::cast_slice(&compute(kind, n, length)).to_vec())
    })
}

fn compute(kind: Kind, n: usize, length: usize) -> Vec<Complex64> {
    // `single` lists the inputs that count once, where the others count twice.
    let (period, a, b, single) = match kind {
        Kind::Forward | Kind::Inverse | Kind::RealForward => (n, 0, 0, None),
        Kind::RealInverse => (n, 0, 0, Some(vec![0])),
        Kind::Trigonometric { wave, variant, .. } => match (wave, variant) {
            (Wave::Cosine, 1) => (2 * (n - 1), 0, 0, Some(vec![0, n - 1])),
            (Wave::Cosine, 2) => (2 * n, 1, 0, Some(vec![])),
            (Wave::Cosine, 3) => (2 * n, 0, 1, Some(vec![0])),
            (Wave::Sine, 1) => (2 * (n + 1), 2, 2, Some(vec![])),
            (Wave::Sine, 2) => (2 * n, 1, 2, Some(vec![])),
            (Wave::Sine, 3) => (2 * n, 2, 1, Some(vec![n - 1])),
            _ => (2 * n, 1, 1, Some(vec![])),
        },
    };
    let root = |quarters: usize| match kind {
        Kind::Inverse | Kind::RealInverse => unit_root(quarters, 4 * period).conj(),
        _ => unit_root(quarters, 4 * period),
    };
    let (inputs, outputs) = (kind.input_len(n), kind.output_len(n));
    let mut table = vec![Complex64::ZERO; 3 * length];
    let (chirp, ends) = table.split_at_mut(length);
    let (before, after) = ends.split_at_mut(length);
    for (j, factor) in before[..inputs].iter_mut().enumerate() {
        let is_doubled = single.as_ref().is_some_and(|single| !single.contains(&j));
        *factor = root(2 * j * (j + b)) * if is_doubled { 2.0 } else { 1.0 };
        chirp[(length - j) % length] = root(2 * j * j).conj();
    }
    // A sine is the real part of i·exp(−iθ).
    let is_sine = matches!(
        kind,
        Kind::Trigonometric {
            wave: Wave::Sine,
            ..
        }
    );
    let gain = if is_sine {
        Complex64::I
    } else {
        Complex64::ONE
    };
    for (k, factor) in after[..outputs].iter_mut().enumerate() {
        *factor = root(2 * k * (k + a) + a * b) * gain;
        chirp[k] = root(2 * k * k).conj();
    }
    let weights = kind.end_weights();
    for (factors, [first, last]) in [
        (&mut before[..inputs], weights.input),
        (&mut after[..outputs], weights.output),
    ] {
        factors[0] *= first;
        factors[factors.len() - 1] *= last;
    }
    FftPlanner::new().plan_fft_forward(length).process(chirp);
    chirp.iter_mut().for_each(|bin| *bin /= length as f64);
    table
}
