//! Splits a request into passes, and those into kernels.

use super::paired::Paired;
use super::pass::{FftPass, Leg, Stages};
use super::{Request, Sink, chirp, digits};
use crate::axes::PerAxis;
use crate::exec::pass::Operand;
use crate::exec::plan::Planner;
use crate::ir::{ArrayRef, Assignment, Axis, Kind, Move, Node, Op, Stage, Type};
use crate::kernel::KernelCall;
use crate::kernel::tuning::{
    FASTEST_PAIR_TIME, FASTEST_SPLIT_TIME, SHORTEST_SPLIT, WORTH_JOINING, padded_pitch,
};

#[derive(Clone)]
pub(in crate::exec) enum Kernel {
    Single(Box<FftPass>),
    Paired(Box<Paired>),
}

impl Kernel {
    fn passes(&self) -> &[FftPass] {
        match self {
            Self::Single(pass) => std::slice::from_ref(pass),
            Self::Paired(paired) => &paired.passes,
        }
    }

    /// The 32-bit counters that must be zero before it is launched. They are its last operand.
    pub(in crate::exec) fn counters(&self) -> usize {
        match self {
            Self::Single(_) => 0,
            Self::Paired(paired) => paired.counters(),
        }
    }

    /// Also gives its operands, but for the counters.
    pub(in crate::exec) fn call(&self, planner: &Planner<'_>) -> (KernelCall, Vec<Operand>) {
        match self {
            Self::Single(pass) => pass.call(planner),
            Self::Paired(paired) => paired.call(planner),
        }
    }

    /// The predicted time, over that of copying the array once.
    fn time(&self) -> f64 {
        match self {
            Self::Single(pass) => pass.time(),
            Self::Paired(paired) => paired.time(),
        }
    }
}

/// How the fused route computes a request.
pub(in crate::exec) struct Plan {
    /// The copies that come before the kernels.
    pub copies: Vec<Assignment>,
    pub kernels: Vec<Kernel>,
    /// What the first level of a reduction gives.
    pub partials: Option<ArrayRef>,
}

impl Plan {
    /// Returns `None` if an axis neither fits a block nor can be split, or if the output would overwrite an input.
    pub(super) fn new(planner: &mut Planner<'_>, request: &Request<'_>) -> Option<Self> {
        let direct = Self::direct(planner, request);
        let fastest = FASTEST_SPLIT_TIME * if request.filter.is_some() { 1.5 } else { 1.0 };
        let is_fast = |direct: &Self| {
            direct.is_faster_than(fastest) || request.transform.last_axis().length < SHORTEST_SPLIT
        };
        let is_settled = match &direct {
            Some(direct) => request.avoids_compiles() || is_fast(direct),
            None => request.avoids_compiles() && !request.is_forced(),
        };
        let split = if is_settled {
            None
        } else {
            digits::plan(planner, request)
        };
        Self::fastest(direct.into_iter().chain(split))
    }

    /// A plan that splits no axis.
    pub(super) fn direct(planner: &mut Planner<'_>, request: &Request<'_>) -> Option<Self> {
        let (kind, output) = (request.transform.kind, &request.output);
        // All the axes, innermost in the output first.
        let mut order = PerAxis::from_iter((0..output.shape.len()).rev());
        order.sort_by_key(|&axis| (output.shape[axis] > 1, output.strides[axis].unsigned_abs()));
        let mut axes = request.transform.axes.to_vec();
        let real = axes.pop_if(|_| kind.is_real());
        axes.sort_by_key(|axis| match request.digits {
            Some(_) => Some(axis.index),
            None => order.iter().position(|&index| index == axis.index),
        });
        if !kind.is_trigonometric() {
            axes.retain(|axis| axis.length > 1);
        }
        axes.splice(..0, real);
        if axes.is_empty() {
            axes.push(request.transform.axes[0]);
        }

        let mut groups = Vec::from_iter(axes.chunks(1));
        let separate = passes(planner, request, &legs(request, &groups), &order)?;
        let (separate_time, separate) = (total_time(&separate), Self::paired(request, separate));
        if axes.len() == 1
            || axes[0].length == 1
            || kind.is_trigonometric()
            || request.digits.is_some()
            || request.avoids_compiles()
        {
            return Some(separate);
        }
        groups.splice(..2, [&axes[..2]]);
        let joined = passes(planner, request, &legs(request, &groups), &order).and_then(|passes| {
            let matrix = passes.iter().find(|pass| pass.down.length > 1)?;
            let is_fastest = matrix.time() < FASTEST_PAIR_TIME;
            let gains = !matrix.fft.problem().has_columns()
                && total_time(&passes) < WORTH_JOINING * separate_time;
            let joined = gains.then(|| Self::paired(request, passes))?;
            (is_fastest || joined.time() < separate.time()).then_some(joined)
        });
        Some(joined.unwrap_or(separate))
    }

    /// The predicted time, over that of copying the array once.
    pub(super) fn time(&self) -> f64 {
        self.kernels.iter().map(Kernel::time).sum()
    }

    pub(super) fn passes(&self) -> impl Iterator<Item = &FftPass> {
        self.kernels.iter().flat_map(Kernel::passes)
    }

    pub(super) fn is_coalesced(&self) -> bool {
        self.passes().all(FftPass::is_coalesced)
    }

    /// Whether its accesses coalesce, without which the prediction does not hold, and it beats `time`.
    pub(super) fn is_faster_than(&self, time: f64) -> bool {
        self.is_coalesced() && self.time() < time
    }

    /// The fastest of `plans`, among those whose accesses coalesce if there are any.
    pub(super) fn fastest(plans: impl Iterator<Item = Self>) -> Option<Self> {
        plans.min_by(|a, b| {
            let order = b.is_coalesced().cmp(&a.is_coalesced());
            order.then(a.time().total_cmp(&b.time()))
        })
    }

    /// A kernel for each of `passes`, except where neighbours are faster paired through the L2 cache.
    fn paired(request: &Request<'_>, passes: Vec<FftPass>) -> Self {
        let longest_run = if request.may_pair {
            Paired::MAX_PASSES
        } else {
            1
        };
        // The fastest kernels for the first passes, for each number of those.
        let mut best = vec![(0.0, Vec::new())];
        for end in 1..=passes.len() {
            let runs = (end.saturating_sub(longest_run)..end).filter_map(|start| {
                let kernel = match &passes[start..end] {
                    [pass] => Kernel::Single(pass.clone().into()),
                    run => {
                        let paired = Paired::new(run, request)?;
                        (paired.time() < WORTH_JOINING * total_time(run))
                            .then(|| Kernel::Paired(paired.into()))?
                    }
                };
                Some((best[start].0 + kernel.time(), start, kernel))
            });
            let (time, start, kernel) = runs
                .min_by(|a, b| f64::total_cmp(&a.0, &b.0))
                .expect("a pass can run alone");
            best.push((time, [&best[start].1[..], &[kernel]].concat()));
        }
        Self {
            copies: Vec::new(),
            partials: passes
                .last()
                .and_then(|pass| pass.reduction.as_ref())
                .map(|own| own.partials.clone()),
            kernels: best.swap_remove(passes.len()).1,
        }
    }
}

fn total_time(passes: &[FftPass]) -> f64 {
    passes.iter().map(FftPass::time).sum()
}

/// What each pass does. A forward transform takes `groups` of axes in their order, and the inverse of
/// a real one or of a filter takes them backwards.
fn legs<'a>(request: &Request<'_>, groups: &[&'a [Axis]]) -> Vec<Leg<'a>> {
    let forward = |kind: Kind| {
        let own = move |position| if position == 0 { kind } else { kind.complex() };
        (groups.iter().enumerate()).map(move |(position, axes)| Leg::new(own(position), axes))
    };
    let backward = |kind: Kind| {
        forward(kind).rev().map(|leg| Leg {
            is_backward: true,
            ..leg
        })
    };
    match (request.transform.kind, &request.filter) {
        (Kind::RealInverse, _) => backward(Kind::RealInverse).collect(),
        (kind, None) => forward(kind).collect(),
        (kind, Some(filter)) => {
            let legs = forward(kind).enumerate().map(|(position, leg)| {
                let filters = position + 1 == groups.len();
                Leg {
                    filters,
                    is_final: filters,
                    ..leg
                }
            });
            legs.chain(backward(filter.inverse.kind).skip(1)).collect()
        }
    }
}

/// The passes of `legs`. What lies between two of them is in the output if it can be, and else in scratch.
fn passes(
    planner: &mut Planner<'_>,
    request: &Request<'_>,
    legs: &[Leg<'_>],
    order: &[usize],
) -> Option<Vec<FftPass>> {
    let spectrum = request.transform.output_shape(request.source.shape());
    let mut shape = PerAxis::from_slice(request.source.shape());
    let mut shapes = Vec::new();
    for leg in legs {
        for &Axis { index, .. } in leg.axes {
            shape[index] = if leg.is_final {
                request.kept[index].1
            } else {
                spectrum[index]
            };
        }
        shapes.push(shape.clone());
    }
    let between = &shapes[..legs.len() - 1];
    let extent = |axis: usize| between.iter().fold(1, |most, shape| shape[axis].max(most));
    let largest = PerAxis::from_iter((0..shape.len()).map(extent));
    let element = Type::number(
        request.precision,
        !request.transform.kind.is_trigonometric(),
    );

    let places = match &request.sink {
        Sink::Store(group) if !between.is_empty() => &group[..],
        _ => &[],
    };
    let holds_them = |each: &&Assignment| {
        each.target().element == element
            && is_everywhere(&each.place)
            && largest
                .iter()
                .zip(each.place.shape())
                .all(|(needed, room)| needed <= room)
    };
    let output = places
        .iter()
        .find(holds_them)
        .map(|each| each.place.clone());
    let mut padded = largest.clone();
    let finest = order.iter().find(|&&axis| request.output.shape[axis] > 1);
    if let Some(&finest) = finest.filter(|_| request.is_exact) {
        padded[finest] = padded_pitch(largest[finest], element.bytes());
    }
    let scratch = planner.new_scratch(&padded, order.iter().rev().copied(), element);
    let scratch = scratch.cropped(&largest).read();
    let scales = scales(request, legs);
    for room in output.iter().chain([&scratch]) {
        let mut passes: Vec<FftPass> = Vec::new();
        for (number, (leg, shape)) in legs.iter().zip(&shapes).enumerate() {
            let source = match number.checked_sub(1) {
                Some(before) => room.resize(&shapes[before]),
                None => request.source.clone(),
            };
            let place = (number < between.len()).then(|| room.resize(shape));
            let stages = stages(
                request,
                leg,
                number == 0,
                scales[number],
                &source,
                shape,
                place,
            );
            passes.push(FftPass::new(planner, request, leg, stages, order)?);
        }
        let keeps_inputs = |(number, pass): (usize, &FftPass)| {
            !pass.clobbers(pass)
                && !passes[..number]
                    .iter()
                    .any(|earlier| earlier.writes_input_of(pass))
        };
        if passes.iter().enumerate().all(keeps_inputs) {
            return Some(passes);
        }
    }
    None
}

/// Each pass's part of the transform's scale. The inverse of a filter is scaled in its middle stage.
fn scales(request: &Request<'_>, legs: &[Leg<'_>]) -> Vec<f64> {
    let share = |leg: &Leg<'_>| match leg.is_backward && request.filter.is_some() {
        true => 1.0,
        false => request.transform.scale_along(leg.axes),
    };
    let mut scales = Vec::from_iter(legs.iter().map(share));
    scales[0] = request.transform.scale / scales[1..].iter().product::<f64>();
    scales
}

/// Whether each element of `place` is in memory.
fn is_everywhere(place: &Node) -> bool {
    match place.op() {
        Op::Array(_) => true,
        _ => place.origin().is_some_and(Move::is_bijective) && is_everywhere(&place.operands()[0]),
    }
}

/// The stages of a pass from `source` to `place`, or else to the sink. Either has `shape`.
fn stages(
    request: &Request<'_>,
    leg: &Leg<'_>,
    is_first: bool,
    scale: f64,
    source: &Node,
    shape: &[usize],
    place: Option<Node>,
) -> Stages {
    let source = match leg.kind {
        Kind::RealInverse => source.cast(source.element().complex()),
        _ => source.clone(),
    };
    let source = match request.digits {
        Some(digits) => digits.twiddled(leg, source),
        None => source,
    };
    let spectrum = leg.kind.output_type(source.element());
    let transformed = |shape: &[usize]| {
        let value = match Node::placeholder(shape, spectrum) {
            // Scaled and unscaled jobs then share the kernels of the chirp z-transform.
            value if chirp::is_wanted(request, leg) => value * scale,
            value => value.scaled(scale),
        };
        match request.digits {
            Some(digits) => digits.result(leg, value),
            None => value,
        }
    };
    let filter = request.filter.as_ref().filter(|_| leg.filters);
    let middle = filter.map(|filter| {
        let value = filter.value.cast(spectrum).scaled(filter.inverse.scale);
        Stage::computing(&value, &[transformed(value.shape())])
    });
    let result = match filter {
        Some(_) if leg.kind == Kind::RealForward => Node::placeholder(&[], spectrum.real()),
        Some(_) => Node::placeholder(&[], spectrum),
        None => transformed(if request.digits.is_some() { shape } else { &[] }),
    };
    let store = match place {
        Some(place) => {
            let value = Node::placeholder(place.shape(), result.element());
            Stage::assigning(&[Assignment::new(place, value)], &[result])
        }
        None => request.sink.stage(&[result]),
    };
    Stages {
        load: Stage::computing(&source, &[]),
        is_first,
        middle,
        store,
    }
}
