//! The fused route of a transform: each axis, or small pair of axes, is one pass of our own kernel,
//! which also pads, crops and scales.
//!
//! A [`Plan`] splits a [`Request`] into kernels, and `choice` weighs it against cuFFT.

mod chirp;
mod choice;
mod paired;
mod pass;
mod source;

pub(super) use choice::{choose, choose_after_copy, gathers_slowly};
use paired::Paired;
use pass::FftPass;

use crate::array::ArrayLayout;
use crate::axes::PerAxis;
use crate::ir::{Axis, Kind, Transform};
use crate::kernel::KernelCall;
use crate::kernel::block::{Adjacent, Precision, Resources};
use crate::kernel::tuning::{FASTEST_PAIR_TIME, SMALL_JOB_ELEMENTS, WORTH_JOINING};

/// A transform between two arrays, of which neither is empty.
#[derive(Clone)]
pub(super) struct Request<'a> {
    pub transform: &'a Transform,
    pub precision: Precision,
    /// It has been cropped, but not padded. Its strides may be zero or negative.
    pub input: ArrayLayout,
    pub output: ArrayLayout,
    pub has_complex_input: bool,
    /// Whether kernels may be compiled for these shapes and strides.
    pub is_exact: bool,
    pub resources: &'a Resources,
}

impl Request<'_> {
    /// Whether its kernels must come from a small family, even if others would be a little faster.
    fn avoids_compiles(&self) -> bool {
        !self.is_exact && self.output.count() < SMALL_JOB_ELEMENTS
    }

    /// Whether the strides follow from the transform's lengths, as those of packed planes do.
    fn has_implied_strides(&self) -> bool {
        let (transform, rank) = (self.transform, self.input.shape().len());
        (rank - transform.axes.len()..rank).all(|axis| transform.has_axis(axis))
            && transform.input_shape(self.input.shape()) == self.input.shape
            && self.input.is_packed()
            && self.output.is_packed()
    }
}

/// An array that a pass reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Slot {
    Input,
    /// The complex passes of an inverse real transform, which fit neither of the others. It has the
    /// output's shape but the input's bins, and no gaps.
    Between,
    Output,
}

#[derive(Clone)]
pub(super) enum Kernel {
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

    /// The 32-bit counters that must be zero before it is launched.
    pub(super) fn counters(&self) -> usize {
        match self {
            Self::Single(_) => 0,
            Self::Paired(paired) => paired.counters(),
        }
    }

    /// Its operands are the input, each pass's output, each pass's tables, and any counters.
    pub(super) fn call(&self) -> KernelCall {
        match self {
            Self::Single(pass) => pass.call(),
            Self::Paired(paired) => paired.call(),
        }
    }

    /// The predicted time, over that of copying the array once.
    fn time(&self) -> f64 {
        match self {
            Self::Single(pass) => pass.fft.relative_time(),
            Self::Paired(paired) => paired.time(),
        }
    }
}

/// How the fused route computes a request.
#[derive(Clone)]
pub(super) struct Plan {
    pub kernels: Vec<Kernel>,
    /// All the axes, innermost in the output first.
    pub order: PerAxis<usize>,
    /// Where the kernels so far leave the data.
    slot: Slot,
    layout: ArrayLayout,
}

impl Plan {
    /// Returns `None` if an axis is too long for a block.
    pub(super) fn new(request: &Request<'_>) -> Option<Self> {
        let (kind, output) = (request.transform.kind, &request.output);
        let mut order = PerAxis::from_iter((0..output.shape.len()).rev());
        order.sort_by_key(|&axis| (output.shape[axis] > 1, output.strides[axis].unsigned_abs()));
        let mut axes = request.transform.axes.to_vec();
        let real = axes.pop_if(|_| kind.is_real());
        axes.sort_by_key(|axis| order.iter().position(|&index| index == axis.index));
        if !kind.is_trigonometric() {
            axes.retain(|axis| axis.length > 1);
        }
        let first = real.or_else(|| (!axes.is_empty()).then(|| axes.remove(0)));
        let first = first.unwrap_or(request.transform.axes[0]);

        let empty = Self {
            kernels: Vec::new(),
            order,
            slot: Slot::Input,
            layout: request.input.clone(),
        };
        let mut plan = empty.clone();
        if kind == Kind::RealInverse {
            for axis in axes.iter().rev() {
                plan.push(request, Kind::Inverse, &[*axis], Slot::Between)?;
            }
            plan.push(request, kind, &[first], Slot::Output)?;
            if let [second] = axes[..] {
                plan.join_if_faster(request, empty, [first, second]);
            }
        } else {
            plan.push(request, kind, &[first], Slot::Output)?;
            let later_kind = if kind.is_real() { Kind::Forward } else { kind };
            for (position, &axis) in axes.iter().enumerate() {
                plan.push(request, later_kind, &[axis], Slot::Output)?;
                if position == 0 && !kind.is_trigonometric() {
                    plan.join_if_faster(request, empty.clone(), [first, axis]);
                }
            }
        }
        // The two innermost axes come last in an inverse real transform.
        let inner = if kind == Kind::RealInverse {
            plan.kernels.len().saturating_sub(2)
        } else {
            0
        };
        if let Some(paired) = plan.paired(request, inner) {
            plan.kernels.splice(inner..inner + 2, [paired]);
        }
        Some(plan)
    }

    /// The predicted time, over that of copying the array once.
    fn time(&self) -> f64 {
        self.kernels.iter().map(Kernel::time).sum()
    }

    fn push(
        &mut self,
        request: &Request<'_>,
        kind: Kind,
        axes: &[Axis],
        target: Slot,
    ) -> Option<()> {
        let mut layout = request.output.clone();
        if target == Slot::Between {
            let real = request.transform.last_axis().index;
            layout.shape[real] = request.input.shape[real];
            layout = ArrayLayout::nested(&layout.shape, self.order.iter().rev().copied());
        }
        layout.shape = self.layout.shape.clone();
        for axis in axes {
            layout.shape[axis.index] = request.output.shape[axis.index];
        }
        let mut pass = FftPass::new(request, kind, axes, [&self.layout, &layout], &self.order)?;
        (pass.source, pass.target) = (self.slot, target);
        // Scaling first keeps later passes from overflowing where the result does not.
        if self.kernels.is_empty() {
            pass.scale = request.transform.scale;
            pass.has_complex_input = request.has_complex_input;
        }
        self.kernels.push(Kernel::Single(Box::new(pass)));
        (self.slot, self.layout) = (target, layout);
        Some(())
    }

    /// Replaces its two passes by one in two dimensions, if that is faster.
    fn join_if_faster(&mut self, request: &Request<'_>, mut joined: Self, axes: [Axis; 2]) {
        let is_faster = axes[0].length > 1
            && !request.avoids_compiles()
            && joined
                .push(request, request.transform.kind, &axes, Slot::Output)
                .is_some()
            && joined.kernels[0].passes()[0].fft.problem().adjacent == Adjacent::Points
            && joined.time() < WORTH_JOINING * self.time()
            && (joined.time() < FASTEST_PAIR_TIME
                || self
                    .paired(request, 0)
                    .is_none_or(|paired| joined.time() < paired.time()));
        if is_faster {
            *self = joined;
        }
    }

    /// Kernels `first` and `first + 1` paired through the L2 cache, if that is faster.
    fn paired(&self, request: &Request<'_>, first: usize) -> Option<Kernel> {
        let [a, b] = self.kernels.get(first..first + 2)? else {
            return None;
        };
        let may_compile =
            request.is_exact || (request.has_implied_strides() && !request.avoids_compiles());
        let passes = may_compile.then(|| [&a.passes()[0], &b.passes()[0]])?;
        let paired = Paired::new(passes, request.resources)?;
        (paired.time() < WORTH_JOINING * (a.time() + b.time()))
            .then(|| Kernel::Paired(Box::new(paired)))
    }
}
