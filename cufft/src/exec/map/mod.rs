//! A pass that runs a stage for each element of its output: as a kernel on a GPU, and through an
//! interpreter on the CPU.

mod interpreter;
mod kernel;
mod lanes;

use std::cmp::{Ordering, Reverse};

pub(super) use interpreter::Interpreter;

use super::pass::{Core, Operand, Pass, Role};
use super::plan::Planner;
use crate::array::{ArrayLayout, Dim};
use crate::axes::PerAxis;
use crate::ir::{Access, ArrayRef, Code, Stage};
use crate::kernel::tuning::SMALLEST_TILED_ELEMENTS;

/// The side of the squares in which a transposing pass goes.
const TILE: usize = 32;

/// A dimension of the loop over a stage's elements.
#[derive(Clone)]
struct Loop {
    /// Its strides are those of the inputs, and then of the output.
    dim: Dim,
    /// A bit for each axis of the stage that it runs over.
    axes: u64,
}

pub(super) struct Map {
    stage: Stage,
    /// As [`Stage::dependencies`] gives them.
    dependencies: Vec<u64>,
    /// In the order of the output's memory, outermost first.
    loops: Vec<Loop>,
    /// Over the terms of a sum.
    terms: Loop,
    /// Whether the largest input runs along the last loop but one.
    is_transposing: bool,
    /// Whether it runs along the terms.
    has_adjacent_terms: bool,
}

impl Map {
    /// The pass that runs `stage` on one of the planner's chunks.
    pub(super) fn pass(stage: Stage, planner: &Planner<'_>) -> Pass {
        let last = stage.shape.len() - 1;
        let extent = |axis: usize| match chunk_axis(&stage, axis) {
            Some(chunk_axis) => planner.chunk_extent(chunk_axis, stage.shape[axis]),
            None => stage.shape[axis],
        };
        let extents = PerAxis::from_iter((0..=last).map(extent));
        let accesses = Vec::from_iter(stage.inputs.iter().chain([&stage.output]));
        let output = accesses.len() - 1;
        let operands = accesses.iter().enumerate().map(|(number, access)| {
            let role = match access.array.buffer == stage.output.array.buffer {
                _ if number == output => Role::Output,
                true if stage.summation.is_some() => Role::Accumulator,
                _ => Role::Input,
            };
            operand(&stage, access, &extents, role, planner)
        });
        let operands = Vec::from_iter(operands);

        let dependencies = stage.dependencies();
        let indexed =
            stage
                .instructions
                .iter()
                .fold(0, |mask, instruction| match instruction.code {
                    Code::Index(axis) if axis != last => mask | 1_u64 << axis,
                    _ => mask,
                });
        let step = |operand: usize, axes: u64| least_step(&stage, &dependencies, operand, axes);
        let single = |axis: usize| Loop {
            dim: Dim {
                extent: extents[axis],
                strides: accesses.iter().map(|access| access.strides[axis]).collect(),
            },
            axes: 1 << axis,
        };
        let needed = (0..last).filter(|&axis| extents[axis] > 1 || indexed >> axis & 1 == 1);
        let mut loops = Vec::from_iter(needed.map(single));
        loops.sort_by_key(|own| Reverse(step(output, own.axes)));
        loops.reverse();
        loops.dedup_by(|outer, inner| {
            let is_joined =
                (outer.axes | inner.axes) & indexed == 0 && inner.dim.absorb(&outer.dim);
            inner.axes |= if is_joined { outer.axes } else { 0 };
            is_joined
        });
        // Extra loops cost little, and let a batch of one share its kernel with larger ones.
        let rank = loops.len().max(indexed.count_ones() as usize + 1).max(3);
        let dim = Dim::single(accesses.len());
        loops.resize(rank, Loop { dim, axes: 0 });
        loops.reverse();

        let largest = (0..output).max_by_key(|&input| operands[input].array.layout.count());
        let input_step = |own: &Loop| largest.and_then(|input| step(input, own.axes));
        let is_long = |own: &Loop| own.dim.extent >= TILE / 4 && input_step(own).is_some();
        let long = (0..rank).rev().filter(|&number| is_long(&loops[number]));
        let finest = long.min_by_key(|&number| input_step(&loops[number]));
        let terms = single(last);
        // Frames are cut by one computed index, whose step looks the same along both of its axes.
        let is_finer = |finest: usize| match input_step(&terms).cmp(&input_step(&loops[finest])) {
            Ordering::Equal => terms.dim.extent >= 2 * TILE,
            order => order.is_lt(),
        };
        let has_adjacent_terms = is_long(&terms) && finest.is_none_or(is_finer);
        // With short rows, neighbouring threads already share what they read.
        let needs_tiles = stage.summation.is_none()
            && is_long(&loops[rank - 1])
            && loops[rank - 1].dim.extent >= TILE
            && extents.iter().product::<usize>() >= SMALLEST_TILED_ELEMENTS;
        let across = finest.filter(|&finest| finest != rank - 1 && needs_tiles);
        if let Some(across) = across {
            loops[across..rank - 1].rotate_left(1);
        }
        let map = Self {
            stage,
            dependencies,
            loops,
            terms,
            is_transposing: across.is_some(),
            has_adjacent_terms,
        };
        let core = Core::Map(Box::new(map));
        Pass { core, operands }
    }

    pub(super) fn label(&self) -> &'static str {
        match (&self.stage.summation, self.is_transposing) {
            (Some(_), _) => "sum",
            (None, true) => "transposing map",
            (None, false) => "map",
        }
    }

    fn count(&self) -> usize {
        self.loops.iter().map(|own| own.dim.extent).product()
    }

    /// How the stage reaches into an operand, and the instructions that give its computed indices.
    fn access(&self, operand: usize) -> &Access {
        self.stage.inputs.get(operand).unwrap_or(&self.stage.output)
    }

    /// The loop over `axis` of the stage. That over the terms comes after the others.
    fn loop_of(&self, axis: usize) -> usize {
        let found = self.loops.iter().position(|own| own.axes >> axis & 1 == 1);
        found.unwrap_or(self.loops.len())
    }
}

/// The leading axis whose chunks `axis` of the stage follows, if that is cut.
fn chunk_axis(stage: &Stage, axis: usize) -> Option<usize> {
    let summed = stage.summation.as_ref().map(|summation| summation.axis);
    match axis + 1 == stage.shape.len() {
        true => summed,
        false => Some(axis).filter(|_| stage.shape[axis] > 1 || summed == Some(axis)),
    }
}

/// All that an access may touch: an axis for each of the stage's, and then the computed ones.
fn operand(
    stage: &Stage,
    access: &Access,
    extents: &[usize],
    role: Role,
    planner: &Planner<'_>,
) -> Operand {
    let own = &access.array.layout;
    let plain = extents.iter().zip(&access.strides);
    let plain = plain.map(|(&extent, &stride)| (if stride == 0 { 1 } else { extent }, stride));
    let computed = access
        .computed
        .iter()
        .map(|&axis| (own.shape[axis], own.strides[axis]));
    let (shape, strides) = plain.chain(computed).unzip();
    let layout = ArrayLayout {
        shape,
        strides,
        offset: own.offset,
    };
    let chunk_stride = |cut: usize| {
        let follows = |&axis: &usize| stage.shape[axis] > 1 && chunk_axis(stage, axis) == Some(cut);
        (0..extents.len())
            .filter(follows)
            .map(|axis| access.strides[axis])
            .sum()
    };
    let array = ArrayRef {
        layout,
        ..access.array.clone()
    };
    let mut operand = planner.moving(array, chunk_stride, role);
    operand.needs_alignment = planner.target.resources.is_some()
        && operand.array.element.is_complex()
        && planner.is_aligned(&operand);
    operand
}

/// How far an operand moves, at least, for a step along these axes. A computed index is taken to
/// move by one.
fn least_step(stage: &Stage, dependencies: &[u64], operand: usize, axes: u64) -> Option<usize> {
    let load = stage
        .instructions
        .iter()
        .find(|instruction| instruction.code == Code::Load(operand));
    let (access, indices) = match load {
        Some(load) => (&stage.inputs[operand], &load.operands),
        None => (&stage.output, &stage.output_indices),
    };
    let plain = (0..stage.shape.len()).filter(|axis| axes >> axis & 1 == 1);
    let computed = access.computed.iter().zip(indices);
    let computed = computed.filter(|(_, index)| dependencies[**index] & axes != 0);
    (plain.map(|axis| access.strides[axis]))
        .chain(computed.map(|(&axis, _)| access.array.layout.strides[axis]))
        .filter(|&stride| stride != 0)
        .map(isize::unsigned_abs)
        .min()
}
