//! Turns nodes into the instructions of a stage.

use std::collections::HashMap;
use std::mem;

use smallvec::SmallVec;

use super::stage::{Instruction, Reduction};
use super::{
    Access, ArrayRef, Assignment, Code, Follow, Function, Gather, Linear, Move, Node, Op, Stage,
    Type,
};
use crate::axes::PerAxis;

/// An index into a node, in terms of the stage.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Position {
    Linear(Linear),
    /// The value of this instruction.
    Computed(usize),
}

#[derive(Default)]
struct Builder {
    stage: Stage,
    /// What each literal came from. Two that only happen to be equal stay apart, so that the code
    /// does not depend on their values.
    origins: Vec<(usize, usize)>,
    /// The instruction that placeholders stand for.
    given: Option<usize>,
    scope: Scope,
}

/// The instructions that new ones may use.
#[derive(Default)]
struct Scope {
    visible: Vec<usize>,
    values: HashMap<(usize, Vec<Position>), usize>,
}

impl Stage {
    /// The stage that gives `value`.
    ///
    /// It is pointwise, except for at most one reduction of a pointwise node. A placeholder, wherever
    /// it is read, is the last of `given` at the stage's own indices. In each of those a placeholder
    /// is the one before, and in the first it is the transform's value.
    pub(crate) fn computing(value: &Node, given: &[Node]) -> Self {
        let (mut builder, own) = Builder::new(value.shape(), given);
        let result = builder.value(value, &own);
        builder.stage.results.push(result);
        builder.stage
    }

    /// The same for assignments of one shape. All is read before anything is written.
    pub(crate) fn assigning(assignments: &[Assignment], given: &[Node]) -> Self {
        let (mut builder, own) = Builder::new(assignments[0].value.shape(), given);
        // The builder knows nodes by their addresses, so these must outlive it.
        let stored = |assignment: &Assignment| {
            let (value, element) = (&assignment.value, assignment.target().element);
            match value.op() {
                // Storing rounds in the same way.
                Op::Function(Function::Round(to)) if *to == element => value.operands()[0].clone(),
                _ => value.cast(element),
            }
        };
        let values = Vec::from_iter(assignments.iter().map(stored));
        builder.stage.results = values
            .iter()
            .map(|value| builder.value(value, &own))
            .collect();
        let places = assignments.iter();
        builder.stage.outputs = places
            .map(|each| builder.place(&each.place, own.clone()))
            .collect();
        builder.stage
    }
}

impl Builder {
    /// Also gives the stage's own positions.
    fn new(shape: &[usize], given: &[Node]) -> (Self, Vec<Position>) {
        let mut builder = Self::default();
        builder.stage.shape = shape.iter().copied().chain([1]).collect();
        let own = Vec::from_iter((0..shape.len()).map(Linear::axis).map(Position::Linear));
        for value in given {
            builder.given = Some(builder.operand(value, shape, &own));
            builder.scope.values.clear();
        }
        (builder, own)
    }

    /// The instruction that gives the element of `node` at these positions.
    fn value(&mut self, node: &Node, at: &[Position]) -> usize {
        let key = (node.id(), at.to_vec());
        if let Some(&known) = self.scope.values.get(&key) {
            return known;
        }
        let element = node.element();
        let value = match node.op() {
            Op::Array(array) => {
                let mut access = self.access(array, at);
                let axes = access.strides.iter_mut().zip(&self.stage.shape);
                axes.filter(|(_, extent)| **extent == 1)
                    .for_each(|(stride, _)| *stride = 0);
                self.stage.inputs.push(access.clone());
                self.push(
                    Code::Load(self.stage.inputs.len() - 1),
                    element,
                    &access.indices,
                )
            }
            Op::Placeholder => self
                .given
                .unwrap_or_else(|| self.push(Code::Given, element, &[])),
            Op::Literal(number) => self.literal((node.id(), 0), *number, element),
            Op::Scalar(index) => self.push(Code::Scalar(*index), element, &[]),
            Op::Index => self.index(node, &at[0]),
            Op::Function(function) => {
                let operands = node.operands().iter();
                let operands =
                    PerAxis::from_iter(operands.map(|x| self.operand(x, node.shape(), at)));
                self.push(Code::Function(*function), element, &operands)
            }
            Op::Gather(gather) => {
                let (source, from) = (&node.operands()[0], self.follow(node, gather, at));
                let value = self.value(source, &from);
                match self.is_inside(node, gather, &from) {
                    Some(is_inside) => {
                        let zero = self.push(Code::Zero, element, &[]);
                        self.call(Function::Select, element, &[is_inside, value, zero])
                    }
                    None => value,
                }
            }
            Op::Reduce(function, axis) => self.reduce(node, *function, *axis, at),
            Op::Transform(_) | Op::Kernel(_) | Op::Stored => {
                unreachable!("the planner gives these a pass")
            }
        };
        self.scope.values.insert(key, value);
        value
    }

    /// As [`value`](Self::value), for an operand that broadcasts to `shape`.
    fn operand(&mut self, operand: &Node, shape: &[usize], at: &[Position]) -> usize {
        let added = shape.len() - operand.shape().len();
        let extents = (added..).zip(operand.shape());
        let own = extents.map(|(axis, &extent)| broadcast(&at[axis], extent, shape[axis]));
        self.value(operand, &Vec::from_iter(own))
    }

    /// Where the element of `place` at these positions is.
    fn place(&mut self, mut place: &Node, mut at: Vec<Position>) -> Access {
        let mut conditions = Vec::new();
        while let Op::Gather(gather) = place.op() {
            at = self.follow(place, gather, &at);
            conditions.extend(self.is_inside(place, gather, &at));
            place = &place.operands()[0];
        }
        let mut array = place
            .as_array()
            .expect("a place is made of an array")
            .clone();
        // Each condition becomes an index along a further axis of one entry.
        for condition in conditions {
            let one = self.literal((0, 0), 1.0, Type::Index);
            at.push(Position::Computed(self.call(
                Function::Subtract,
                Type::Index,
                &[condition, one],
            )));
            array = array.with_axis(array.shape().len());
        }
        self.access(&array, &at)
    }

    /// The positions in the source of the gather `node`.
    fn follow(&mut self, node: &Node, gather: &Gather, at: &[Position]) -> Vec<Position> {
        let (source, shape) = (&node.operands()[0], node.shape());
        let mut indices = node.operands()[1..].iter();
        let mut from = Vec::new();
        for (follow, &extent) in gather.axes.iter().zip(source.shape()) {
            from.push(match follow {
                Follow::Axis(axis) => broadcast(&at[*axis], extent, shape[*axis]),
                Follow::Linear(linear) => self.compose(node, linear, at),
                Follow::Computed => {
                    let index = indices.next().expect("each computed index is an operand");
                    Position::Computed(self.operand(index, shape, at))
                }
            });
            if let (Some(Position::Computed(_)), Some(how)) = (from.last(), &gather.origin) {
                let reach = if *how == Move::Reshape {
                    node.count()
                } else {
                    extent
                };
                self.stage.largest_index = self.stage.largest_index.max(reach);
            }
        }
        from
    }

    /// The instruction that tells whether the positions `from` are inside the source of a gather,
    /// unless that is sure or is checked by the access itself.
    fn is_inside(&mut self, node: &Node, gather: &Gather, from: &[Position]) -> Option<usize> {
        let source = &node.operands()[0];
        if source.as_array().is_some() || gather.origin.as_ref().is_some_and(Move::is_bijective) {
            return None;
        }
        let mut all = None;
        for (axis, position) in from.iter().enumerate() {
            if let (Follow::Computed, &Position::Computed(index)) = (&gather.axes[axis], position) {
                let extent =
                    self.literal((node.id(), axis), source.shape()[axis] as f64, Type::Index);
                let own = self.call(Function::Inside, Type::Index, &[index, extent]);
                all = Some(all.map_or(own, |all| {
                    self.call(Function::And, Type::Index, &[all, own])
                }));
            }
        }
        all
    }

    /// The position that `linear` gives, where the axes of its `node` are `at`.
    fn compose(&mut self, node: &Node, linear: &Linear, at: &[Position]) -> Position {
        let mut plain = Linear {
            start: linear.start,
            terms: SmallVec::new(),
        };
        let mut computed = Vec::new();
        for &(axis, step) in &linear.terms {
            match &at[axis] {
                Position::Linear(own) => {
                    plain.start += step * own.start;
                    plain
                        .terms
                        .extend(own.terms.iter().map(|&(axis, own)| (axis, step * own)));
                }
                &Position::Computed(index) => computed.push((index, step)),
            }
        }
        match computed.is_empty() {
            true => Position::Linear(plain),
            false => Position::Computed(self.combination(node, &plain, computed)),
        }
    }

    /// The instruction that gives a position along the first axis of `node`.
    fn index(&mut self, node: &Node, position: &Position) -> usize {
        match position {
            Position::Computed(index) => *index,
            Position::Linear(linear) => {
                if linear.terms.iter().any(|term| term.1 != 1) {
                    self.stage.largest_index = self.stage.largest_index.max(node.shape()[0]);
                }
                self.combination(node, linear, Vec::new())
            }
        }
    }

    /// The instruction that adds to `linear` each of `terms`, which is an instruction and its factor.
    fn combination(
        &mut self,
        node: &Node,
        linear: &Linear,
        mut terms: Vec<(usize, isize)>,
    ) -> usize {
        for &(axis, step) in &linear.terms {
            terms.push((self.push(Code::Index(axis), Type::Index, &[]), step));
        }
        let origin = (node.id(), usize::MAX);
        let mut sum =
            (linear.start != 0).then(|| self.literal(origin, linear.start as f64, Type::Index));
        for (mut term, step) in terms {
            if step != 1 {
                let step = self.literal(origin, step as f64, Type::Index);
                term = self.call(Function::Multiply, Type::Index, &[term, step]);
            }
            sum = Some(sum.map_or(term, |sum| {
                self.call(Function::Add, Type::Index, &[sum, term])
            }));
        }
        sum.unwrap_or_else(|| self.push(Code::Zero, Type::Index, &[]))
    }

    fn reduce(&mut self, node: &Node, function: Function, axis: usize, at: &[Position]) -> usize {
        assert!(self.stage.reduction.is_none());
        let (term, last) = (&node.operands()[0], self.stage.shape.len() - 1);
        let count = node.operands().get(1);
        let count = count.map(|count| self.operand(count, node.shape(), at));
        self.stage.shape[last] = term.shape()[axis];
        let mut term_at = at.to_vec();
        term_at[axis] = Position::Linear(Linear::axis(last));
        let outer = mem::take(&mut self.scope);
        let start = self.stage.instructions.len();
        let mut value = self.value(term, &term_at);
        if term.element() != node.element() {
            value = self.call(Function::Cast, node.element(), &[value]);
        }
        self.scope = outer;
        self.stage.reduction = Some(Reduction {
            function,
            body: start..self.stage.instructions.len(),
            count,
            axis,
            parts: node.shape()[axis],
        });
        self.push(Code::Reduce, node.element(), &[value])
    }

    fn access(&self, array: &ArrayRef, at: &[Position]) -> Access {
        let mut access = Access {
            array: array.clone(),
            strides: PerAxis::from_elem(0, self.stage.shape.len()),
            computed: PerAxis::new(),
            indices: SmallVec::new(),
        };
        for (axis, (position, stride)) in at.iter().zip(&array.layout.strides).enumerate() {
            match position {
                Position::Linear(Linear { start, terms }) => {
                    let offset = &mut access.array.layout.offset;
                    *offset = offset.wrapping_add_signed(start * stride);
                    terms
                        .iter()
                        .for_each(|&(own, step)| access.strides[own] += step * stride);
                }
                &Position::Computed(index) => {
                    access.computed.push(axis);
                    access.indices.push(index);
                }
            }
        }
        access
    }

    fn literal(&mut self, origin: (usize, usize), number: f64, element: Type) -> usize {
        let mut known = self.origins.iter().zip(&self.stage.literals);
        let literal = known.position(|known| known == (&origin, &number));
        let literal = literal.unwrap_or_else(|| {
            self.origins.push(origin);
            self.stage.literals.push(number);
            self.origins.len() - 1
        });
        self.push(Code::Literal(literal), element, &[])
    }

    fn call(&mut self, function: Function, element: Type, operands: &[usize]) -> usize {
        self.push(Code::Function(function), element, operands)
    }

    /// Adds an instruction, unless the same one is in scope.
    fn push(&mut self, code: Code, element: Type, operands: &[usize]) -> usize {
        let (operands, instructions) = (operands.into(), &mut self.stage.instructions);
        let instruction = Instruction {
            code,
            element,
            operands,
        };
        let mut visible = self.scope.visible.iter().copied();
        let known = visible.find(|&known| instructions[known] == instruction);
        known.unwrap_or_else(|| {
            self.scope.visible.push(instructions.len());
            instructions.push(instruction);
            instructions.len() - 1
        })
    }
}

/// The position along an axis of `extent`, which broadcasts to one of `wider`.
fn broadcast(position: &Position, extent: usize, wider: usize) -> Position {
    if extent == 1 && wider != 1 {
        Position::Linear(Linear::default())
    } else {
        position.clone()
    }
}
