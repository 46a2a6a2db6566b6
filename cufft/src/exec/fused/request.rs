//! What the fused route is asked to compute.

use super::digits::Digits;
use crate::array::ArrayLayout;
use crate::axes::PerAxis;
use crate::exec::plan::Planner;
use crate::ir::{Access, Assignment, Function, Kind, Node, Op, Stage, Transform};
use crate::kernel::block::{Precision, Resources};
use crate::kernel::tuning::SMALL_JOB_ELEMENTS;

/// A transform or a filter, between two stages. No array is empty.
#[derive(Clone)]
pub(in crate::exec) struct Request<'a> {
    /// It has been cropped, but not padded.
    pub source: Node,
    pub transform: &'a Transform,
    pub filter: Option<Filter<'a>>,
    pub sink: Sink,
    /// For each axis of the result, the first entry that the sink takes, and how many.
    pub kept: &'a [(usize, usize)],
    pub precision: Precision,
    /// One chunk of the source, with the usual strides of the largest array that it reads.
    pub input: ArrayLayout,
    /// The same for the sink and its first output.
    pub output: ArrayLayout,
    /// Whether kernels may be compiled for these shapes and strides.
    pub is_exact: bool,
    /// Whether passes may be paired, which always compiles them for their strides.
    pub(super) may_pair: bool,
    /// If the axes of the transform are the digits of a long one.
    pub(super) digits: Option<&'a Digits>,
    pub resources: &'a Resources,
}

/// What follows the transform in a filter.
#[derive(Clone)]
pub(in crate::exec) struct Filter<'a> {
    /// Its placeholder is the spectrum.
    pub value: Node,
    pub inverse: &'a Transform,
}

/// What becomes of the result. The placeholder in its values stands for that.
#[derive(Clone)]
pub(in crate::exec) enum Sink {
    Store(Vec<Assignment>),
    /// The first level of a reduction.
    Reduce {
        term: Node,
        function: Function,
        axis: usize,
    },
}

impl Sink {
    pub(in crate::exec) fn values(&self) -> Vec<Node> {
        match self {
            Self::Store(group) => group.iter().map(|each| each.value.clone()).collect(),
            Self::Reduce { term, .. } => vec![term.clone()],
        }
    }

    pub(in crate::exec) fn set_values(&mut self, mut values: Vec<Node>) {
        match self {
            Self::Store(group) => group
                .iter_mut()
                .zip(values)
                .for_each(|(each, value)| each.value = value),
            Self::Reduce { term, .. } => *term = values.remove(0),
        }
    }

    /// Makes the same change of positions to its values and to their places.
    pub(in crate::exec) fn change(&mut self, change: impl Fn(&Node) -> Node) {
        match self {
            Self::Store(group) => group
                .iter_mut()
                .for_each(|each| *each = Assignment::new(change(&each.place), change(&each.value))),
            Self::Reduce { term, .. } => *term = change(term),
        }
    }

    pub(super) fn stage(&self, given: &[Node]) -> Stage {
        match self {
            Self::Store(group) => Stage::assigning(group, given),
            Self::Reduce { term, .. } => Stage::computing(term, given),
        }
    }
}

impl<'a> Request<'a> {
    pub(in crate::exec) fn new(
        planner: &Planner<'_>,
        resources: &'a Resources,
        source: Node,
        transform: &'a Transform,
        filter: Option<Filter<'a>>,
        sink: Sink,
        kept: &'a [(usize, usize)],
    ) -> Self {
        let load = Stage::computing(&source, &[]);
        let input = usual_layout(planner, &load, largest_input(&load));
        let store = sink.stage(&[]);
        let output = match store.outputs.first() {
            Some(output) => usual_layout(planner, &store, Some(output)),
            None => {
                let shape = PerAxis::from_iter(kept.iter().map(|range| range.1));
                ArrayLayout::nested(&planner.chunk_shape(&shape), input.order().into_iter())
            }
        };
        let mut request = Self {
            precision: source.element().precision(),
            source,
            transform,
            filter,
            sink,
            kept,
            input,
            output,
            is_exact: planner.target.is_exact(),
            may_pair: true,
            digits: None,
            resources,
        };
        request.may_pair =
            request.is_exact || (request.has_implied_strides() && !request.avoids_compiles());
        request
    }

    /// The transform, and the inverse of a filter.
    pub(super) fn transforms(&self) -> impl Iterator<Item = &Transform> {
        [self.transform]
            .into_iter()
            .chain(self.filter.as_ref().map(|filter| filter.inverse))
    }

    pub(super) fn is_forced(&self) -> bool {
        self.transforms().any(|transform| transform.route.is_some())
    }

    /// The elements that decide whether the job is small.
    pub(super) fn size(&self) -> usize {
        let shape = self
            .transforms()
            .last()
            .unwrap_or(self.transform)
            .output_shape(self.input.shape());
        shape
            .iter()
            .fold(1, |count, &extent| count.saturating_mul(extent))
    }

    /// Whether its kernels must come from a small family, even if others would be a little faster.
    pub(super) fn avoids_compiles(&self) -> bool {
        !self.is_exact && self.size() < SMALL_JOB_ELEMENTS
    }

    /// Whether the source is more than an array that cuFFT could read.
    pub(super) fn has_load_stage(&self) -> bool {
        let needs_complex = !matches!(
            self.transform.kind,
            Kind::RealForward | Kind::Trigonometric { .. }
        );
        let element = self.source.element();
        self.source
            .as_array()
            .is_none_or(|array| array.element != element)
            || (needs_complex && !element.is_complex())
    }

    /// The one array that takes the result as it is, if the sink is no more than that.
    pub(super) fn plain_output(&self) -> Option<&Node> {
        let Sink::Store(group) = &self.sink else {
            return None;
        };
        let is_plain = |each: &&Assignment| {
            group.len() == 1
                && matches!(each.value.op(), Op::Placeholder)
                && each
                    .place
                    .as_array()
                    .is_some_and(|array| array.element == each.value.element())
        };
        group.first().filter(is_plain).map(|each| &each.place)
    }

    /// Whether the strides follow from the transform's lengths, as those of packed planes do.
    fn has_implied_strides(&self) -> bool {
        let (transform, rank) = (self.transform, self.input.shape().len());
        (rank - transform.axes.len()..rank).all(|axis| transform.has_axis(axis))
            && transform.input_shape(self.input.shape()) == self.input.shape
            && [&self.input, &self.output]
                .iter()
                .all(|layout| layout.is_packed())
    }
}

/// The input of which a stage reads the most.
pub(super) fn largest_input(stage: &Stage) -> Option<&Access> {
    let inputs = stage.inputs.iter().rev();
    inputs.max_by_key(|access| touched(stage, access).saturating_mul(access.array.element.bytes()))
}

/// About how many elements of an array a stage touches.
pub(super) fn touched(stage: &Stage, access: &Access) -> usize {
    let axes = stage.usual_strides(access).into_iter().zip(&stage.shape);
    let count = axes
        .filter(|axis| axis.0 != 0)
        .fold(1, |count: usize, axis| count.saturating_mul(*axis.1));
    count.min(access.array.layout.count())
}

/// One chunk of a stage, with the usual strides of `access`, or row-major if there is none.
pub(super) fn usual_layout(
    planner: &Planner<'_>,
    stage: &Stage,
    access: Option<&Access>,
) -> ArrayLayout {
    let rank = stage.shape.len() - 1;
    let mut layout = ArrayLayout::nested(&planner.chunk_shape(&stage.shape[..rank]), 0..rank);
    if let Some(access) = access {
        layout.strides = stage.usual_strides(access)[..rank].into();
    }
    layout
}
