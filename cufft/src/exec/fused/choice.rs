//! Chooses between the fused route and cuFFT, from the request and the device alone.
//!
//! Times are multiples of one copy of the array. Ours is the recipes' prediction. The general
//! route's is the least that cuFFT 12 was measured to take on such lengths, on Hopper, with the copies
//! around it. So a doubt goes to cuFFT.

use super::pass::MAX_POINTS;
use super::{Kernel, Plan, Request};
use crate::ir::{Axis, Kind, Wave};
use crate::kernel::block::Precision;
use crate::kernel::tuning::{
    CUFFT_CALL_BYTES, CUFFT_JOINED_AXIS_SAVING, CUFFT_ONE_KERNEL_POINTS, LONG_COLUMN_BYTES,
    SHORT_COLUMN, SMALL_JOB_ELEMENTS, SMALLEST_FUSED_DCT_ELEMENTS, TRANSPOSE_TIME,
    UNCERTAIN_ELEMENTS, cufft_complex_time, cufft_real_time,
};

/// The plan for `request`, if it is predicted to be faster than the general route.
pub(in crate::exec) fn choose(request: &Request<'_>) -> Option<Plan> {
    match request.output.count() < SMALL_JOB_ELEMENTS {
        true if has_odd_real_rows(request) || is_quick_dct(request) => Plan::new(request),
        true => None,
        false => plan_faster_than(general_time(request)?, request),
    }
}

/// For input that runs across the output: the plan of a transform in place, if a transposing copy
/// into the output and then that are predicted to be faster than the general route.
pub(in crate::exec) fn choose_after_copy(request: &Request<'_>) -> Option<Plan> {
    let Request { input, output, .. } = request;
    if output.count() < SMALL_JOB_ELEMENTS {
        return None;
    }
    let gathering = match &request.transform.axes[..] {
        [axis] if input.strides[axis.index].unsigned_abs() > 1 => gathering_time(request, axis),
        _ => 0.0,
    };
    let in_place = Request {
        input: output.clone(),
        ..request.clone()
    };
    plan_faster_than(
        general_time(request)? + gathering - TRANSPOSE_TIME,
        &in_place,
    )
}

fn plan_faster_than(time: f64, request: &Request<'_>) -> Option<Plan> {
    let limit = time - UNCERTAIN_ELEMENTS / request.output.count() as f64;
    if limit <= 1.0 {
        return None;
    }
    Plan::new(request).filter(|plan| {
        let mut passes = plan.kernels.iter().flat_map(Kernel::passes);
        plan.time() < limit && passes.all(|pass| pass.is_coalesced())
    })
}

/// Whether cuFFT would mix the rows, so that the general route takes two launches more than it.
fn has_odd_real_rows(request: &Request<'_>) -> bool {
    let length = request.transform.last_axis().length;
    let is_batch =
        |(index, &extent): (usize, &usize)| extent > 1 && !request.transform.has_axis(index);
    request.transform.kind.is_real()
        && length > 1
        && length % 2 == 1
        && request.output.shape.iter().enumerate().any(is_batch)
}

/// Whether it is a DCT or DST that gains. A few long columns keep too few blocks busy.
fn is_quick_dct(request: &Request<'_>) -> bool {
    let is_quick = |axis: &Axis| {
        let layouts = [&request.input, &request.output];
        axis.length <= SHORT_COLUMN / 2
            || layouts
                .iter()
                .all(|layout| layout.strides[axis.index].unsigned_abs() == 1)
    };
    request.transform.kind.is_trigonometric()
        && request.output.count() >= SMALLEST_FUSED_DCT_ELEMENTS
        && request.transform.axes.iter().all(is_quick)
}

/// `None` if an axis is too long for any fused kernel.
fn general_time(request: &Request<'_>) -> Option<f64> {
    if request
        .transform
        .axes
        .iter()
        .any(|axis| axis.length > MAX_POINTS)
    {
        return None;
    }
    let (axes, last) = (&request.transform.axes, request.transform.last_axis());
    let complex_time = |n| cufft_complex_time(n, request.precision, request.resources);
    let real_time = |n| cufft_real_time(n, request.precision, request.resources);
    let mut time = 0.0;
    for axis in axes.iter().filter(|axis| axis.length > 1) {
        let (n, is_last) = (axis.length, axis.index == last.index);
        time += match request.transform.kind {
            Kind::Trigonometric {
                wave, variant: 1, ..
            } => 2.0 + 2.0 * complex_time(if wave == Wave::Sine { n + 1 } else { n - 1 }),
            Kind::Trigonometric { .. } => 2.0 + real_time(n),
            Kind::RealForward | Kind::RealInverse if is_last => real_time(n),
            _ => complex_time(n),
        };
        if request.output.strides[axis.index].unsigned_abs() > 1 {
            time += column_time(request, axis);
        }
    }
    let innermost = |axis: &&Axis| {
        request.output.strides[axis.index]
            .unsigned_abs()
            .saturating_mul(axis.length)
            <= CUFFT_ONE_KERNEL_POINTS
    };
    if !request.transform.kind.is_trigonometric() {
        let joined = axes
            .iter()
            .filter(|axis| axis.length > 1)
            .filter(innermost)
            .count();
        time -= CUFFT_JOINED_AXIS_SAVING * joined.saturating_sub(1) as f64;
    }

    let is_padded = |axis: &Axis| request.input.shape[axis.index] < axis.length;
    let needs_copy = request.transform.kind == Kind::RealInverse
        || (matches!(request.transform.kind, Kind::Forward | Kind::Inverse)
            && !request.has_complex_input)
        || request.transform.scale != 1.0
        || axes.iter().any(is_padded)
        || has_padded_real_rows(request);
    Some(time + f64::from(u8::from(needs_copy)))
}

/// Whether cuFFT would read past the last row of the input, and so is given a copy.
fn has_padded_real_rows(request: &Request<'_>) -> bool {
    let pitch = 2 * (request.transform.last_axis().length as isize / 2 + 1);
    request.transform.kind == Kind::RealForward && request.input.strides.contains(&pitch)
}

/// Whether cuFFT is slow to read strided rows of `length`, which is over [`SHORT_COLUMN`].
pub(in crate::exec) fn gathers_slowly(length: usize, element_bytes: usize) -> bool {
    !length.is_power_of_two() && length * element_bytes <= 128 << 10
}

/// What it adds if only the input is strided along `axis`.
fn gathering_time(request: &Request<'_>, axis: &Axis) -> f64 {
    match axis.length {
        ..=SHORT_COLUMN => 0.1,
        n if gathers_slowly(n, request.precision.complex_bytes()) => 1.5,
        _ => 0.4,
    }
}

/// What a strided axis adds.
fn column_time(request: &Request<'_>, axis: &Axis) -> f64 {
    let (output, n, bytes) = (
        &request.output,
        axis.length,
        request.precision.complex_bytes(),
    );
    let is_slow = n > SHORT_COLUMN || (n > SHORT_COLUMN / 2 && !n.is_power_of_two());
    if is_slow && n * bytes <= LONG_COLUMN_BYTES {
        return 0.9;
    }
    let mut scatter: f64 = match n {
        ..512 => 0.0,
        512..2048 => 0.2,
        _ => 0.4,
    };
    if request.transform.axes.len() > 1 {
        return scatter / 2.0;
    }
    // Rows that start inside a sector slow cuFFT more than us in f32, and less in f64.
    if !(output.strides[axis.index].unsigned_abs() * bytes).is_multiple_of(32) {
        scatter += match (request.precision, n) {
            (Precision::Single, 96..=SHORT_COLUMN) => 0.4,
            (Precision::Double, 1024 | 2048) => -0.2,
            _ => 0.0,
        };
    }
    // cuFFT has one batch axis, so each matrix takes a call.
    let matrix = output.strides[axis.index].unsigned_abs() as f64 * output.shape[axis.index] as f64;
    let is_alone = matrix >= output.shape.iter().product::<usize>() as f64;
    let calls = CUFFT_CALL_BYTES / 2.0 / (matrix * request.precision.complex_bytes() as f64);
    scatter + if is_alone { 0.0 } else { calls.min(1.0) }
}
