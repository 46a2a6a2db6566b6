//! Splits a request into passes, and those into kernels.

use super::paired::Paired;
use super::pass::{FftPass, Leg, Stages};
use super::{Request, Sink, chirp};
use crate::axes::PerAxis;
use crate::exec::pass::Operand;
use crate::exec::plan::Planner;
use crate::ir::{ArrayRef, Assignment, Axis, Kind, Move, Node, Op, Stage, Type};
use crate::kernel::KernelCall;
use crate::kernel::block::Adjacent;
use crate::kernel::tuning::{FASTEST_PAIR_TIME, WORTH_JOINING};

#[derive(Clone)]
pub(in crate::exec) enum Kernel {
    Single(Box<FftPass>),
    Paired(Box<Paired>),
}

impl Kernel {
    pub(super) fn passes(&self) -> &[FftPass] {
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
    /// A copy that comes before the kernels.
    pub copy: Option<Assignment>,
    pub kernels: Vec<Kernel>,
    /// What the first level of a reduction gives.
    pub partials: Option<ArrayRef>,
}

impl Plan {
    /// Returns `None` if an axis is too long for a block, or if the output would overwrite an input.
    pub(super) fn new(planner: &mut Planner<'_>, request: &Request<'_>) -> Option<Self> {
        let (kind, output) = (request.transform.kind, &request.output);
        // All the axes, innermost in the output first.
        let mut order = PerAxis::from_iter((0..output.shape.len()).rev());
        order.sort_by_key(|&axis| (output.shape[axis] > 1, output.strides[axis].unsigned_abs()));
        let mut axes = request.transform.axes.to_vec();
        let real = axes.pop_if(|_| kind.is_real());
        axes.sort_by_key(|axis| order.iter().position(|&index| index == axis.index));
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
            || request.avoids_compiles()
        {
            return Some(separate);
        }
        groups.splice(..2, [&axes[..2]]);
        let joined = passes(planner, request, &legs(request, &groups), &order).and_then(|passes| {
            let matrix = passes.iter().find(|pass| pass.down.length > 1)?;
            let is_fastest = matrix.time() < FASTEST_PAIR_TIME;
            let gains = matrix.fft.problem().adjacent == Adjacent::Points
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

    /// A kernel for each of `passes`, except where neighbours are faster paired through the L2 cache.
    fn paired(request: &Request<'_>, passes: Vec<FftPass>) -> Self {
        let may_compile =
            request.is_exact || (request.has_implied_strides() && !request.avoids_compiles());
        let longest_run = if may_compile { Paired::MAX_PASSES } else { 1 };
        // The fastest kernels for the first passes, for each number of those.
        let mut best = vec![(0.0, Vec::new())];
        for end in 1..=passes.len() {
            let runs = (end.saturating_sub(longest_run)..end).filter_map(|start| {
                let kernel = match &passes[start..end] {
                    [pass] => Kernel::Single(pass.clone().into()),
                    run => {
                        let paired = Paired::new(run, request.resources)?;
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
            copy: None,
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
        let later = match kind {
            Kind::RealForward => Kind::Forward,
            Kind::RealInverse => Kind::Inverse,
            kind => kind,
        };
        groups.iter().enumerate().map(move |(position, &axes)| Leg {
            kind: if position == 0 { kind } else { later },
            axes,
            filters: false,
            is_final: true,
        })
    };
    match (request.transform.kind, &request.filter) {
        (Kind::RealInverse, _) => forward(Kind::RealInverse).rev().collect(),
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
            legs.chain(forward(filter.inverse.kind).rev().skip(1))
                .collect()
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
    let scratch = planner
        .new_scratch(&largest, order.iter().rev().copied(), element)
        .read();
    for room in output.iter().chain([&scratch]) {
        let mut passes: Vec<FftPass> = Vec::new();
        for (number, (leg, shape)) in legs.iter().zip(&shapes).enumerate() {
            let source = match number.checked_sub(1) {
                Some(before) => room.resize(&shapes[before]),
                None => request.source.clone(),
            };
            let place = (number < between.len()).then(|| room.resize(shape));
            let stages = stages(request, leg, number == 0, &source, place);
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

/// Whether each element of `place` is in memory.
fn is_everywhere(place: &Node) -> bool {
    match place.op() {
        Op::Array(_) => true,
        _ => place.origin().is_some_and(Move::is_bijective) && is_everywhere(&place.operands()[0]),
    }
}

/// The stages of a pass from `source` to `place`, or else to the sink.
fn stages(
    request: &Request<'_>,
    leg: &Leg<'_>,
    is_first: bool,
    source: &Node,
    place: Option<Node>,
) -> Stages {
    let source = match leg.kind {
        Kind::RealInverse => source.cast(source.element().complex()),
        _ => source.clone(),
    };
    // Scaling first keeps later passes from overflowing where the result does not.
    let scale = if is_first {
        request.transform.scale
    } else {
        1.0
    };
    let scaled = |element: Type, scale: f64| match Node::placeholder(&[], element) {
        // Scaled and unscaled jobs then share the kernels of the chirp z-transform.
        value if chirp::is_wanted(request, leg) => value * scale,
        value => value.scaled(scale),
    };
    let spectrum = leg.kind.output_type(source.element());
    let filter = request.filter.as_ref().filter(|_| leg.filters);
    let middle = filter.map(|filter| {
        let value = filter.value.cast(spectrum).scaled(filter.inverse.scale);
        Stage::computing(&value, &[scaled(spectrum, scale)])
    });
    let result = match filter {
        Some(_) if leg.kind == Kind::RealForward => Node::placeholder(&[], spectrum.real()),
        Some(_) => Node::placeholder(&[], spectrum),
        None => scaled(spectrum, scale),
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
