//! Chooses between the fused route and cuFFT, from the request and the device alone.
//!
//! Times are multiples of one copy of the array. Ours is the recipes' prediction. The general
//! route's is the least that cuFFT 12 was measured to take on such lengths, on Hopper, with the copies
//! around it. So a doubt goes to cuFFT.

use super::pass::{FftPass, Leg, MAX_POINTS, problem};
use super::splits::Splits;
use super::{Plan, Request};
use crate::array::ArrayLayout;
use crate::exec::plan::Planner;
use crate::ir::{Assignment, Axis, Kind, Transform, Wave};
use crate::kernel::block::{BlockFft, Precision, Resources};
use crate::kernel::tuning::{
    CROWDED_COLUMN_BYTES, CUFFT_CALL_BYTES, CUFFT_JOINED_AXIS_SAVING, CUFFT_ONE_KERNEL_POINTS,
    LONG_COLUMN_BYTES, SHORT_COLUMN, SMALL_JOB_ELEMENTS, SMALLEST_FUSED_DCT_ELEMENTS,
    SPLIT_COLUMN_BYTES, TRANSPOSE_TIME, UNCERTAIN_ELEMENTS, cufft_complex_time, cufft_real_time,
};

/// Whether the fused route might take `transform`.
pub(in crate::exec) fn takes(transform: &Transform) -> bool {
    transform.axes.len() == 1 || transform.axes.iter().all(|axis| axis.length <= MAX_POINTS)
}

/// Whether no block can transform `axis`, or if it `is_column`, none can hold enough of them.
pub(in crate::exec) fn is_long(
    kind: Kind,
    axis: &Axis,
    is_column: bool,
    precision: Precision,
    resources: &Resources,
) -> bool {
    let leg = Leg::new(kind, std::slice::from_ref(axis));
    let bytes = axis.length.saturating_mul(precision.complex_bytes());
    let fits =
        || problem(&leg, precision, axis.length, 1).and_then(|own| BlockFft::new(&own, resources));
    bytes > CROWDED_COLUMN_BYTES
        && (axis.length > MAX_POINTS
            || (is_column && !kind.is_trigonometric() && bytes > SPLIT_COLUMN_BYTES)
            || fits().is_none())
}

/// Whether the one axis of `transform` can be split into digits.
pub(in crate::exec) fn has_digits(
    transform: &Transform,
    precision: Precision,
    is_exact: bool,
) -> bool {
    let splits = Splits {
        kind: transform.kind,
        filters: false,
        precision,
        cache_bytes: 0,
        is_exact,
    };
    !splits.of(transform.last_axis().length).is_empty()
}

/// The plan for `request`, if it is forced or is predicted to be faster than the general route.
pub(in crate::exec) fn choose(planner: &mut Planner<'_>, request: &Request<'_>) -> Option<Plan> {
    if request.is_forced() {
        return Plan::new(planner, request);
    }
    if request.size() >= SMALL_JOB_ELEMENTS {
        let time = general_time(request);
        return plan_faster_than(planner, time, request)
            .or_else(|| after_copy(planner, time, request));
    }
    // A small job is bound by its launches.
    let has_stages =
        request.has_load_stage() || request.filter.is_some() || request.plain_output().is_none();
    let gains = has_odd_real_rows(request)
        || is_quick_dct(request)
        || (request.is_exact && has_stages && is_quick(request));
    match gains {
        true => Plan::new(planner, request),
        false => with_fewer_launches(planner, request),
    }
}

/// The plan for a small array of several axes, if it has fewer kernels than cuFFT and keeps the device busy.
fn with_fewer_launches(planner: &mut Planner<'_>, request: &Request<'_>) -> Option<Plan> {
    let transform = request.transform;
    let points: usize = transform.axes.iter().map(|axis| axis.length).product();
    let launches = transform.axes.iter().filter(|axis| axis.length > 1).count();
    if !request.is_exact || launches < 2 || points <= CUFFT_ONE_KERNEL_POINTS || !is_quick(request)
    {
        return None;
    }
    let is_busy = |pass: &FftPass| {
        4 * pass.grid(pass.rows(), None).blocks >= request.resources.multiprocessors
    };
    Plan::new(planner, request).filter(|plan| {
        plan.kernels.len() < launches + usize::from(needs_copy(transform))
            && plan.is_coalesced()
            && plan.passes().all(is_busy)
    })
}

/// An inverse real transform needs a copy that cuFFT can overwrite. Any copy can also scale.
fn needs_copy(transform: &Transform) -> bool {
    transform.kind == Kind::RealInverse || transform.scale != 1.0
}

/// For input that runs across the output, where no kernel can transpose it: a transposing copy into the
/// output, and a transform in place, if those take less than the general route's `time`.
fn after_copy(planner: &mut Planner<'_>, time: f64, request: &Request<'_>) -> Option<Plan> {
    let Request {
        source,
        input,
        output,
        ..
    } = request;
    let place = request.plain_output()?;
    if (place.element(), place.shape()) != (source.element(), source.shape())
        || input.order() == output.order()
    {
        return None;
    }
    let in_place = Request {
        source: place.clone(),
        input: output.clone(),
        ..request.clone()
    };
    let mut plan = plan_faster_than(planner, time - TRANSPOSE_TIME, &in_place)?;
    plan.copies
        .insert(0, Assignment::new(place.clone(), source.clone()));
    Some(plan)
}

fn plan_faster_than(planner: &mut Planner<'_>, time: f64, request: &Request<'_>) -> Option<Plan> {
    let limit = time - UNCERTAIN_ELEMENTS / request.size() as f64;
    if limit <= 1.0 {
        return None;
    }
    Plan::new(planner, request).filter(|plan| plan.is_faster_than(limit))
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

/// Whether it is a DCT or DST that gains.
fn is_quick_dct(request: &Request<'_>) -> bool {
    request.transform.kind.is_trigonometric()
        && request.size() >= SMALLEST_FUSED_DCT_ELEMENTS
        && is_quick(request)
}

/// Whether our kernels are quick on a small array. A few long columns keep too few blocks busy.
fn is_quick(request: &Request<'_>) -> bool {
    request.transform.axes.iter().all(|axis| {
        let layouts = [&request.input, &request.output];
        axis.length <= SHORT_COLUMN / 2
            || layouts
                .iter()
                .all(|layout| layout.strides[axis.index].unsigned_abs() == 1)
    })
}

/// The time of cuFFT and of the passes around it.
fn general_time(request: &Request<'_>) -> f64 {
    let Request {
        transform, input, ..
    } = request;
    let is_padded = |axis: &Axis| input.shape[axis.index] < axis.length;
    let before = request.has_load_stage()
        || transform.axes.iter().any(is_padded)
        || has_padded_real_rows(request);
    let copies = usize::from(before)
        + usize::from(request.filter.is_some())
        + usize::from(request.plain_output().is_none());
    let times = request
        .transforms()
        .map(|transform| transform_time(request, transform));
    let is_strided =
        |layout: &ArrayLayout, axis: &Axis| layout.strides[axis.index].unsigned_abs() > 1;
    let gathering = match &transform.axes[..] {
        [axis] if is_strided(input, axis) && !is_strided(&request.output, axis) => {
            gathering_time(request, axis)
        }
        _ => 0.0,
    };
    gathering + times.sum::<f64>() + copies.max(needs_copy(transform).into()) as f64
}

fn transform_time(request: &Request<'_>, transform: &Transform) -> f64 {
    let (axes, last) = (&transform.axes, transform.last_axis());
    let complex_time = |n| cufft_complex_time(n, request.precision, request.resources);
    let real_time = |n| cufft_real_time(n, request.precision, request.resources);
    let mut time = 0.0;
    for axis in axes.iter().filter(|axis| axis.length > 1) {
        let (n, is_last) = (axis.length, axis.index == last.index);
        time += match transform.kind {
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
    if !transform.kind.is_trigonometric() {
        let joined = axes
            .iter()
            .filter(|axis| axis.length > 1)
            .filter(innermost)
            .count();
        time -= CUFFT_JOINED_AXIS_SAVING * joined.saturating_sub(1) as f64;
    }
    time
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
        return match n {
            // The odd number of bins misaligns the rows.
            ..2048 if request.transform.kind.is_real() => scatter,
            ..2048 => scatter / 2.0,
            2048..SHORT_COLUMN => 0.35,
            _ => 0.5,
        };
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
