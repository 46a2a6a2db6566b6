//! A stage: straight-line code that computes elements of some nodes from their indices.
//!
//! The same instructions become CUDA text and are interpreted on the CPU. They hold no sizes,
//! strides or numbers, which can all be arguments, so a new shape needs no new kernel.

use std::ops::Range;

use smallvec::SmallVec;

use super::{ArrayRef, Function, Type};
use crate::axes::PerAxis;

/// An instruction's operation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Code {
    Zero,
    /// The value that a transform hands to the stage.
    Given,
    /// One of the stage's literals.
    Literal(usize),
    Scalar(usize),
    /// The index along an axis of the stage.
    Index(usize),
    /// From one of the stage's inputs. The operands are its computed indices.
    Load(usize),
    Function(Function),
    /// Combines its operand over the stage's last axis.
    Reduce,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Instruction {
    pub code: Code,
    pub element: Type,
    /// The numbers of earlier instructions.
    pub operands: SmallVec<[usize; 3]>,
}

/// How a stage reaches into an array.
#[derive(Clone, PartialEq)]
pub(crate) struct Access {
    /// Its offset is that of the stage's first element, where the computed indices are zero.
    pub array: ArrayRef,
    /// The step for each axis of the stage.
    pub strides: PerAxis<isize>,
    /// The axes of the array whose indices are computed. Every such index is checked.
    pub computed: PerAxis<usize>,
    /// The instructions that give those indices.
    pub indices: SmallVec<[usize; 3]>,
}

/// The loop of a stage that has a reduction.
#[derive(Clone)]
pub(crate) struct Reduction {
    pub function: Function,
    /// The instructions that run for each term. They use no others, and the next is the result.
    pub body: Range<usize>,
    /// The instruction that gives the number of terms, if that varies.
    pub count: Option<usize>,
    /// The axis of the node that is reduced.
    pub axis: usize,
    /// How many results along that axis share the terms.
    pub parts: usize,
}

#[derive(Clone, Default)]
pub(crate) struct Stage {
    /// The extents of the values' axes, and then the most terms of a reduction.
    pub shape: PerAxis<usize>,
    pub instructions: Vec<Instruction>,
    pub literals: Vec<f64>,
    pub reduction: Option<Reduction>,
    pub inputs: Vec<Access>,
    /// Where the results go. There are none if a transform takes the result.
    pub outputs: Vec<Access>,
    /// The instructions that give the values.
    pub results: Vec<usize>,
    /// No index that it computes is much larger than this, or than its literals.
    pub largest_index: usize,
}

impl Stage {
    /// The inputs, and then the outputs.
    pub(crate) fn accesses(&self) -> impl Iterator<Item = &Access> {
        self.inputs.iter().chain(&self.outputs)
    }

    pub(crate) fn access(&self, number: usize) -> &Access {
        self.inputs
            .get(number)
            .unwrap_or_else(|| &self.outputs[number - self.inputs.len()])
    }

    /// For each instruction, whether one of those in `wanted` needs it.
    pub(crate) fn needed(&self, wanted: impl IntoIterator<Item = usize>) -> Vec<bool> {
        let mut is_needed = vec![false; self.instructions.len()];
        wanted
            .into_iter()
            .for_each(|number| is_needed[number] = true);
        for (number, instruction) in self.instructions.iter().enumerate().rev() {
            for &operand in &instruction.operands {
                is_needed[operand] |= is_needed[number];
            }
        }
        is_needed
    }

    /// For each instruction, a bit for each axis along which its value changes.
    pub(crate) fn dependencies(&self) -> Vec<u64> {
        let mut masks: Vec<u64> = Vec::new();
        for instruction in &self.instructions {
            let own = match instruction.code {
                Code::Given => u64::MAX,
                Code::Index(axis) => 1 << axis,
                Code::Reduce => 1 << (self.shape.len() - 1),
                Code::Load(input) => {
                    let strides = self.inputs[input].strides.iter().rev();
                    strides.fold(0, |mask, &stride| mask << 1 | u64::from(stride != 0))
                }
                _ => 0,
            };
            let operands = instruction.operands.iter();
            masks.push(operands.fold(own, |mask, &operand| mask | masks[operand]));
        }
        masks
    }

    /// How far an access usually moves for a step along each axis, its computed indices included.
    pub(crate) fn usual_strides(&self, access: &Access) -> PerAxis<isize> {
        let stride = |axis: usize| {
            let slopes = self.slopes(axis);
            let computed = access.computed.iter().zip(&access.indices);
            let moves = computed
                .map(|(&own, &index)| slopes[index] * access.array.layout.strides[own] as f64);
            access.strides[axis].saturating_add(moves.sum::<f64>() as isize)
        };
        match access.computed.is_empty() {
            true => access.strides.clone(),
            false => (0..self.shape.len()).map(stride).collect(),
        }
    }

    /// How much each index usually grows for a step along `axis`. Of two branches it takes the steeper.
    fn slopes(&self, axis: usize) -> Vec<f64> {
        let mut slopes: Vec<f64> = Vec::new();
        for Instruction { code, operands, .. } in &self.instructions {
            let slope = |position: usize| slopes[operands[position]];
            let literal = |position: usize| match self.instructions[operands[position]].code {
                Code::Literal(literal) => self.literals[literal],
                _ => 1.0,
            };
            let steeper = |a: f64, b: f64| if a.abs() >= b.abs() { a } else { b };
            slopes.push(match code {
                Code::Index(own) => f64::from(*own == axis),
                Code::Function(Function::Add) => slope(0) + slope(1),
                Code::Function(Function::Subtract) => slope(0) - slope(1),
                Code::Function(Function::Negate) => -slope(0),
                Code::Function(Function::Multiply) => slope(0) * literal(1) + slope(1) * literal(0),
                Code::Function(Function::Divide) => (slope(0) / literal(1)).trunc(),
                Code::Function(Function::ShiftRight) => slope(0),
                Code::Function(Function::Min | Function::Max) => steeper(slope(0), slope(1)),
                Code::Function(Function::Select) => steeper(slope(2), slope(1)),
                _ => 0.0,
            });
        }
        slopes
    }

    /// Whether its index arithmetic fits 32 bits, with room to spare.
    pub(crate) fn has_small_indices(&self) -> bool {
        let is_small = |instruction: &Instruction| match (instruction.code, instruction.element) {
            (Code::Literal(literal), Type::Index) => {
                self.literals[literal].abs() < SMALL_INDEX as f64
            }
            (Code::Index(axis), _) => self.shape[axis] < SMALL_INDEX,
            _ => true,
        };
        self.largest_index < SMALL_INDEX && self.instructions.iter().all(is_small)
    }
}

/// Sums of two indices below this fit 32 bits.
pub(crate) const SMALL_INDEX: usize = 1 << 30;
