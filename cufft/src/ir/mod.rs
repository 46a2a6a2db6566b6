//! The engine's intermediate representation: what a job computes, with no word of passes, kernels or
//! scratch memory.
//!
//! A [`Node`] of the graph has a shape and a type. Arithmetic broadcasts as in NumPy. Padding,
//! shifting and framing are all a [`gather`](Node::gather). The planner gives each transform passes of
//! its own, and turns what lies between them into a [`Stage`].

mod arithmetic;
mod builder;
mod constant;
mod element;
mod elementary;
mod function;
mod gather;
mod stage;
mod storage;
mod transform;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

pub(crate) use constant::{Constant, Key, Source};
pub(crate) use element::{WithConversions, with_type};
pub(crate) use function::Function;
pub(crate) use gather::{Coordinate, Follow, Gather, Linear, Move};
pub(crate) use stage::{Access, Code, Reduction, SMALL_INDEX, Stage};
pub(crate) use storage::{ArrayRef, Assignment, Buffer};
pub use transform::Route;
pub(crate) use transform::{Axis, Kind, Transform, Wave};

use crate::axes::PerAxis;
use crate::kernel::KernelCall;
pub(crate) use crate::sample::Type;

/// An array that is yet to be computed. Its clones are the same node.
#[derive(Clone)]
pub(crate) struct Node(Arc<Inner>);

struct Inner {
    op: Op,
    operands: Vec<Node>,
    shape: PerAxis<usize>,
    /// Always a type that is computed in.
    element: Type,
    is_pointwise: bool,
    /// The nodes on the longest way down from this one.
    depth: usize,
}

#[derive(Clone)]
pub(crate) enum Op {
    Array(ArrayRef),
    /// A value that comes from elsewhere: an input of a user's expression before it is built, or the
    /// result of a transform in the stage that follows it.
    Placeholder,
    /// The same real number or index everywhere.
    Literal(f64),
    /// One of the real numbers that are given at each run.
    Scalar(usize),
    /// The index along the node's first axis.
    Index,
    Function(Function),
    /// From the first operand. The others are its computed indices.
    Gather(Box<Gather>),
    /// Combines the entries of the first operand along an axis, in the node's own type. A second
    /// operand gives their number. If the node has several entries there, each combines a share.
    Reduce(Function, usize),
    Transform(Transform),
    /// Its operands are packed and aligned, and its result is operand number `operands.len()`.
    Kernel(Arc<KernelCall>),
    /// Its operand, which is computed into scratch by passes of its own.
    Stored,
}

impl Op {
    /// Whether its result can't be computed one element at a time, within its reader's stage.
    pub(crate) fn ends_stage(&self) -> bool {
        matches!(
            self,
            Self::Reduce(..) | Self::Transform(_) | Self::Kernel(_) | Self::Stored
        )
    }
}

impl Node {
    pub(crate) fn new(op: Op, operands: Vec<Self>, shape: &[usize], element: Type) -> Self {
        Self(Arc::new(Inner {
            is_pointwise: !op.ends_stage() && operands.iter().all(Self::is_pointwise),
            depth: 1 + operands.iter().map(Self::depth).max().unwrap_or(0),
            op,
            operands,
            shape: shape.into(),
            element: element.computed(),
        }))
    }

    pub(crate) fn placeholder(shape: &[usize], element: Type) -> Self {
        Self::new(Op::Placeholder, Vec::new(), shape, element)
    }

    pub(crate) fn literal(value: f64, element: Type) -> Self {
        Self::full(&[], value, element)
    }

    pub(crate) fn zeros(shape: &[usize], element: Type) -> Self {
        Self::full(shape, 0.0, element)
    }

    pub(crate) fn full(shape: &[usize], value: f64, element: Type) -> Self {
        Self::new(Op::Literal(value), Vec::new(), shape, element.real()).cast(element)
    }

    /// Real number `index` of those that are given at each run.
    pub(crate) fn scalar(index: usize, element: Type) -> Self {
        Self::new(Op::Scalar(index), Vec::new(), &[], element.real())
    }

    /// The index along `axis` of `shape`. It broadcasts along the other axes.
    pub(crate) fn index(shape: &[usize], axis: usize) -> Self {
        let mut own = PerAxis::from_elem(1, shape.len() - axis);
        own[0] = shape[axis];
        Self::new(Op::Index, Vec::new(), &own, Type::Index)
    }

    /// The result of a kernel, whose [`Value::Operand`](crate::kernel::Value)s count `inputs` first.
    pub(crate) fn kernel(
        call: KernelCall,
        inputs: Vec<Self>,
        shape: &[usize],
        element: Type,
    ) -> Self {
        Self::new(Op::Kernel(call.into()), inputs, shape, element)
    }

    /// The sum along `axis`, which keeps one entry. With a `count`, only that many terms are added.
    pub(crate) fn sum(&self, axis: usize, count: Option<Self>) -> Self {
        let operands = [self.clone()].into_iter().chain(count).collect();
        Self::new(
            Op::Reduce(Function::Add, axis),
            operands,
            &self.shape_with(axis, 1),
            self.element(),
        )
    }

    /// Combines the entries along `axis` into `parts` of them, in the type `element`.
    pub(crate) fn reduce(
        &self,
        function: Function,
        axis: usize,
        parts: usize,
        element: Type,
    ) -> Self {
        let shape = self.shape_with(axis, parts);
        match self.shape().contains(&0) {
            true => Self::zeros(&shape, element),
            false => Self::new(
                Op::Reduce(function, axis),
                vec![self.clone()],
                &shape,
                element,
            ),
        }
    }

    pub(crate) fn transform(&self, transform: Transform) -> Self {
        let shape = transform.output_shape(self.shape());
        let element = transform.kind.output_type(self.element());
        match self.shape().contains(&0) {
            true => Self::zeros(&shape, element),
            false => Self::new(
                Op::Transform(transform),
                vec![self.clone()],
                &shape,
                element,
            ),
        }
    }

    pub(crate) fn stored(&self) -> Self {
        Self::new(Op::Stored, vec![self.clone()], self.shape(), self.element())
    }

    /// The same node on other operands, which have the shapes and types of its own.
    pub(crate) fn with_operands(&self, operands: Vec<Self>) -> Self {
        match operands
            .iter()
            .map(Self::id)
            .eq(self.operands().iter().map(Self::id))
        {
            true => self.clone(),
            false => self.rebuilt(operands, self.shape()),
        }
    }

    /// The same operation on other operands, from which it gives `shape`.
    pub(crate) fn rebuilt(&self, operands: Vec<Self>, shape: &[usize]) -> Self {
        match self.origin() {
            Some(how) => operands[0].moved(how.clone(), shape),
            None => Self::new(self.op().clone(), operands, shape, self.element()),
        }
    }

    pub(crate) fn op(&self) -> &Op {
        &self.0.op
    }

    pub(crate) fn operands(&self) -> &[Self] {
        &self.0.operands
    }

    pub(crate) fn shape(&self) -> &[usize] {
        &self.0.shape
    }

    /// Its shape, with another `extent` along `axis`.
    pub(crate) fn shape_with(&self, axis: usize, extent: usize) -> PerAxis<usize> {
        let mut shape = self.0.shape.clone();
        shape[axis] = extent;
        shape
    }

    /// The number of elements.
    pub(crate) fn count(&self) -> usize {
        self.shape()
            .iter()
            .fold(1, |count, &extent| count.saturating_mul(extent))
    }

    pub(crate) fn element(&self) -> Type {
        self.0.element
    }

    pub(crate) fn depth(&self) -> usize {
        self.0.depth
    }

    /// Whether each element can be computed by itself, with no reduction, transform or kernel.
    pub(crate) fn is_pointwise(&self) -> bool {
        self.0.is_pointwise
    }

    /// The array in memory, if the node does nothing but read it.
    pub(crate) fn as_array(&self) -> Option<&ArrayRef> {
        match self.op() {
            Op::Array(array) => Some(array),
            _ => None,
        }
    }

    /// What tells this node from others, for as long as it lives.
    pub(crate) fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}

/// Each node of the graph under `roots`, once, and after its operands.
pub(crate) fn nodes<'a>(
    roots: impl IntoIterator<Item = &'a Node>,
) -> impl Iterator<Item = &'a Node> {
    let mut seen = HashSet::new();
    let mut pending = Vec::from_iter(roots.into_iter().map(|root| (root, false)));
    pending.reverse();
    std::iter::from_fn(move || {
        loop {
            let (node, has_operands) = pending.pop()?;
            if has_operands {
                return Some(node);
            }
            if seen.insert(node.id()) {
                pending.push((node, true));
                pending.extend(node.operands().iter().rev().map(|operand| (operand, false)));
            }
        }
    })
}

/// The graph under `roots`, with each node replaced by what `change` makes of it and of its new operands.
pub(crate) fn rewrite(
    roots: &[Node],
    mut change: impl FnMut(&Node, Vec<Node>) -> Node,
) -> Vec<Node> {
    let mut new = HashMap::<usize, Node>::new();
    for node in nodes(roots) {
        let operands = node
            .operands()
            .iter()
            .map(|operand| new[&operand.id()].clone());
        let changed = change(node, operands.collect());
        new.insert(node.id(), changed);
    }
    roots.iter().map(|root| new[&root.id()].clone()).collect()
}
