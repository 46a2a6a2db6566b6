//! A stage: straight-line code that computes one element of an assignment from its indices.
//!
//! The same instructions become CUDA text and are interpreted on the CPU. They hold no sizes,
//! strides or numbers, which are all arguments, so a new shape needs no new kernel.

use std::collections::HashMap;
use std::mem;
use std::ops::Range;

use smallvec::SmallVec;

use super::{ArrayRef, Coordinate, Function, Node, Op, Type};
use crate::axes::PerAxis;

/// An instruction's operation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Code {
    Zero,
    /// One of the stage's literals.
    Literal(usize),
    Scalar(usize),
    /// The index along an axis of the stage.
    Index(usize),
    /// From one of the stage's inputs. The operands are its computed indices.
    Load(usize),
    Function(Function),
    /// The sum of its operand over the stage's last axis.
    Sum,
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
    pub array: ArrayRef,
    /// The step for each axis of the stage.
    pub strides: PerAxis<isize>,
    /// The axes of the array whose indices are computed. Every such index is checked.
    pub computed: PerAxis<usize>,
}

/// The loop of a stage that has a sum.
#[derive(Clone)]
pub(crate) struct Summation {
    /// The instructions that run for each term. They use no others, and the next is the sum.
    pub body: Range<usize>,
    /// The instruction that gives the number of terms, if that varies.
    pub count: Option<usize>,
    /// The axis of the expression that is summed.
    pub axis: usize,
}

#[derive(Clone)]
pub(crate) struct Stage {
    /// The extents of the value's axes, and then the most terms of a sum.
    pub shape: PerAxis<usize>,
    pub instructions: Vec<Instruction>,
    pub literals: Vec<f64>,
    pub summation: Option<Summation>,
    pub inputs: Vec<Access>,
    pub output: Access,
    /// The instructions that give the output's computed indices.
    pub output_indices: SmallVec<[usize; 3]>,
    /// The instruction that gives the value.
    pub result: usize,
}

/// An index into an expression, in terms of the stage.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Position {
    Axis(usize),
    First,
    /// The value of this instruction.
    Computed(usize),
}

#[derive(Default)]
struct Builder {
    shape: PerAxis<usize>,
    instructions: Vec<Instruction>,
    /// Each with what it came from. Two that only happen to be equal stay apart, so that the code
    /// does not depend on their values.
    literals: Vec<((usize, usize), f64)>,
    inputs: Vec<(usize, Access)>,
    summation: Option<Summation>,
    scope: Scope,
}

/// The instructions that new ones may use.
#[derive(Default)]
struct Scope {
    visible: Vec<usize>,
    values: HashMap<(usize, PerAxis<Position>), usize>,
}

impl Stage {
    /// `value` is pointwise, except for at most one sum of a pointwise expression.
    pub(crate) fn new(target: &ArrayRef, coordinates: Option<&[Coordinate]>, value: &Node) -> Self {
        let value = value.cast(target.element);
        let shape = value.shape();
        let mut builder = Builder {
            shape: shape.iter().copied().chain([1]).collect(),
            ..Builder::default()
        };
        let own = PerAxis::from_iter((0..shape.len()).map(Position::Axis));
        let result = builder.value(&value, &own);
        let position = |coordinate: &Coordinate| match coordinate {
            Coordinate::Axis(axis) => Position::Axis(*axis),
            Coordinate::At(index) => Position::Computed(builder.operand(index, shape, &own)),
        };
        let at = coordinates.map_or(own.clone(), |all| all.iter().map(position).collect());
        let (output, output_indices) = builder.access(target, &at);
        Self {
            shape: builder.shape,
            instructions: builder.instructions,
            literals: builder.literals.into_iter().map(|entry| entry.1).collect(),
            summation: builder.summation,
            inputs: builder.inputs.into_iter().map(|entry| entry.1).collect(),
            output,
            output_indices,
            result,
        }
    }

    /// For each instruction, a bit for each axis along which its value changes.
    pub(crate) fn dependencies(&self) -> Vec<u64> {
        let mut masks: Vec<u64> = Vec::new();
        for instruction in &self.instructions {
            let own = match instruction.code {
                Code::Index(axis) => 1 << axis,
                Code::Sum => 1 << (self.shape.len() - 1),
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
}

impl Builder {
    /// The instruction that gives the element of `node` at these positions.
    fn value(&mut self, node: &Node, at: &[Position]) -> usize {
        let key = (node.id(), PerAxis::from_slice(at));
        if let Some(&known) = self.scope.values.get(&key) {
            return known;
        }
        let element = node.element();
        let value = match node.op() {
            Op::Array(array) => {
                let (mut access, indices) = self.access(array, at);
                let axes = access.strides.iter_mut().zip(&self.shape);
                axes.filter(|(_, extent)| **extent == 1)
                    .for_each(|(stride, _)| *stride = 0);
                let input = position_or_push(&mut self.inputs, (node.id(), access));
                self.push(Code::Load(input), element, &indices)
            }
            Op::Literal(number) => self.literal((node.id(), 0), *number, element),
            Op::Scalar(index) => self.push(Code::Scalar(*index), element, &[]),
            Op::Index => match at[0] {
                Position::Axis(axis) => self.push(Code::Index(axis), element, &[]),
                Position::First => self.push(Code::Zero, element, &[]),
                Position::Computed(index) => index,
            },
            Op::Function(function) => {
                let operands = node.operands().iter();
                let operands =
                    PerAxis::from_iter(operands.map(|x| self.operand(x, node.shape(), at)));
                self.push(Code::Function(*function), element, &operands)
            }
            Op::Gather(axes) => self.gather(node, axes, at),
            Op::Sum(axis) => self.sum(node, *axis, at),
            Op::Transform(_) | Op::Kernel(_) => unreachable!("the planner gives these a pass"),
        };
        self.scope.values.insert(key, value);
        value
    }

    /// As [`value`](Self::value), for an operand that broadcasts to `shape`.
    fn operand(&mut self, operand: &Node, shape: &[usize], at: &[Position]) -> usize {
        let added = shape.len() - operand.shape().len();
        let extents = (added..).zip(operand.shape());
        let own = extents.map(|(axis, &extent)| broadcast(at[axis], extent, shape[axis]));
        self.value(operand, &PerAxis::from_iter(own))
    }

    fn gather(&mut self, node: &Node, axes: &[Option<usize>], at: &[Position]) -> usize {
        let (source, shape) = (&node.operands()[0], node.shape());
        let mut indices = node.operands()[1..].iter();
        let mut from = PerAxis::new();
        for (axis, &extent) in axes.iter().zip(source.shape()) {
            from.push(match *axis {
                Some(axis) => broadcast(at[axis], extent, shape[axis]),
                None => {
                    let index = indices.next().expect("each computed index is an operand");
                    Position::Computed(self.operand(index, shape, at))
                }
            });
        }
        let mut value = self.value(source, &from);
        // A load checks its own indices.
        for axis in (0..axes.len()).filter(|_| source.as_array().is_none()) {
            if let (None, Position::Computed(index)) = (axes[axis], from[axis]) {
                let extent =
                    self.literal((node.id(), axis), source.shape()[axis] as f64, Type::Index);
                let inside = self.push(
                    Code::Function(Function::Inside),
                    Type::Index,
                    &[index, extent],
                );
                let zero = self.push(Code::Zero, node.element(), &[]);
                value = self.push(
                    Code::Function(Function::Select),
                    node.element(),
                    &[inside, value, zero],
                );
            }
        }
        value
    }

    fn sum(&mut self, node: &Node, axis: usize, at: &[Position]) -> usize {
        assert!(self.summation.is_none());
        let (term, last) = (&node.operands()[0], self.shape.len() - 1);
        let count = node.operands().get(1);
        let count = count.map(|count| self.operand(count, node.shape(), at));
        self.shape[last] = term.shape()[axis];
        let mut term_at = PerAxis::from_slice(at);
        term_at[axis] = Position::Axis(last);
        let outer = mem::take(&mut self.scope);
        let start = self.instructions.len();
        let term = self.value(term, &term_at);
        self.scope = outer;
        let body = start..self.instructions.len();
        self.summation = Some(Summation { body, count, axis });
        self.push(Code::Sum, node.element(), &[term])
    }

    /// Also gives the instructions of the computed indices.
    fn access(&self, array: &ArrayRef, at: &[Position]) -> (Access, SmallVec<[usize; 3]>) {
        let mut strides = PerAxis::from_elem(0, self.shape.len());
        let mut computed = PerAxis::new();
        let mut indices = SmallVec::new();
        for (axis, &position) in at.iter().enumerate() {
            match position {
                Position::Axis(own) => strides[own] += array.layout.strides[axis],
                Position::First => {}
                Position::Computed(index) => {
                    computed.push(axis);
                    indices.push(index);
                }
            }
        }
        let array = array.clone();
        (
            Access {
                array,
                strides,
                computed,
            },
            indices,
        )
    }

    fn literal(&mut self, origin: (usize, usize), number: f64, element: Type) -> usize {
        let literal = position_or_push(&mut self.literals, (origin, number));
        self.push(Code::Literal(literal), element, &[])
    }

    /// Adds an instruction, unless the same one is in scope.
    fn push(&mut self, code: Code, element: Type, operands: &[usize]) -> usize {
        let operands = operands.into();
        let instruction = Instruction {
            code,
            element,
            operands,
        };
        let mut visible = self.scope.visible.iter().copied();
        visible
            .find(|&known| self.instructions[known] == instruction)
            .unwrap_or_else(|| {
                self.scope.visible.push(self.instructions.len());
                self.instructions.push(instruction);
                self.instructions.len() - 1
            })
    }
}

/// The position along an axis of `extent`, which broadcasts to one of `wider`.
fn broadcast(position: Position, extent: usize, wider: usize) -> Position {
    if extent == 1 && wider != 1 {
        Position::First
    } else {
        position
    }
}

fn position_or_push<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter()
        .position(|known| *known == item)
        .unwrap_or_else(|| {
            list.push(item);
            list.len() - 1
        })
}
