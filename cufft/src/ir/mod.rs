//! Expressions: what a job computes, with no word of passes, kernels or scratch memory.
//!
//! An [`Node`] is a node of a graph that has a shape and a type. Arithmetic broadcasts as in NumPy.
//! Padding, shifting and framing are all a [`gather`](Node::gather) by computed indices. The planner
//! gives each transform passes of its own, and turns what lies between them into a [`Stage`].

mod constant;
mod function;
mod stage;
mod storage;
mod transform;

use std::sync::Arc;

pub(crate) use constant::{Constant, Key, Source};
pub(crate) use function::Function;
pub(crate) use stage::{Access, Code, Stage};
pub(crate) use storage::{ArrayRef, Buffer, Type, with_type};
pub use transform::Route;
pub(crate) use transform::{Axis, Kind, Transform, Wave};

use crate::axes::PerAxis;
use crate::kernel::KernelCall;

/// An array that is yet to be computed. Its clones are the same node.
#[derive(Clone)]
pub(crate) struct Node(Arc<Inner>);

struct Inner {
    op: Op,
    operands: Vec<Node>,
    shape: PerAxis<usize>,
    /// Never a 16-bit type: those are computed in `f32`.
    element: Type,
    is_pointwise: bool,
}

#[derive(Clone)]
pub(crate) enum Op {
    Array(ArrayRef),
    /// The same real number or index everywhere. It becomes an argument of the kernel, never source.
    Literal(f64),
    /// One of the real numbers that are given at each run.
    Scalar(usize),
    /// The index along the node's first axis.
    Index,
    Function(Function),
    /// For each axis of the first operand, the axis of the result that it follows. Where there is
    /// none, the next of the other operands gives the index.
    Gather(PerAxis<Option<usize>>),
    /// Along this axis of the first operand. A second operand gives the number of terms.
    Sum(usize),
    Transform(Transform),
    /// Its operands are packed and aligned, and its result is operand number `operands.len()`.
    Kernel(Arc<KernelCall>),
}

/// An index along one axis of an array, for each element of another.
#[derive(Clone)]
pub(crate) enum Coordinate {
    /// The element's own index along this axis, which must be in range or be broadcast.
    Axis(usize),
    /// Any index. Outside the array, a read gives zero and a write does nothing.
    At(Node),
}

/// `target[coordinates] = value`. Without coordinates, the two have the same shape.
#[derive(Clone)]
pub(crate) struct Assignment {
    pub target: ArrayRef,
    /// No two elements of one chunk of the value may go to the same element of the target.
    pub coordinates: Option<Vec<Coordinate>>,
    pub value: Node,
    /// The extents of the leading axes that are computed at a time, unless the planner chooses. Each
    /// chunk sees what those before it have written.
    pub chunk: Option<PerAxis<usize>>,
}

impl Node {
    pub(crate) fn new(op: Op, operands: Vec<Self>, shape: &[usize], element: Type) -> Self {
        let is_pointwise = !matches!(op, Op::Sum(_) | Op::Transform(_) | Op::Kernel(_))
            && operands.iter().all(Self::is_pointwise);
        Self(Arc::new(Inner {
            op,
            operands,
            shape: shape.into(),
            element: element.computed(),
            is_pointwise,
        }))
    }

    pub(crate) fn literal(value: f64, element: Type) -> Self {
        Self::new(Op::Literal(value), Vec::new(), &[], element.real()).cast(element)
    }

    pub(crate) fn zeros(shape: &[usize], element: Type) -> Self {
        Self::new(Op::Literal(0.0), Vec::new(), shape, element.real()).cast(element)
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

    /// An array of `shape`, whose elements come from `coordinates` of this one.
    pub(crate) fn gather(
        &self,
        shape: &[usize],
        coordinates: impl IntoIterator<Item = Coordinate>,
    ) -> Self {
        if self.shape().contains(&0) {
            return Self::zeros(shape, self.element());
        }
        let mut operands = vec![self.clone()];
        let followed = |coordinate| match coordinate {
            Coordinate::Axis(axis) => Some(axis),
            Coordinate::At(index) => {
                operands.push(index);
                None
            }
        };
        let axes = PerAxis::from_iter(coordinates.into_iter().map(followed));
        assert_eq!(axes.len(), self.shape().len());
        Self::new(Op::Gather(axes), operands, shape, self.element())
    }

    /// NumPy's `take`: entry `i` along `axis` is entry `index[i]`, or zero if there is none.
    pub(crate) fn take(&self, axis: usize, index: Self) -> Self {
        let mut shape = PerAxis::from_slice(self.shape());
        shape[axis] = index.shape()[0];
        let coordinate = |other| match other == axis {
            true => Coordinate::At(index.clone()),
            false => Coordinate::Axis(other),
        };
        self.gather(&shape, (0..shape.len()).map(coordinate))
    }

    /// Crops each axis to `shape`, or pads it with zeros.
    pub(crate) fn resize(&self, shape: &[usize]) -> Self {
        let grows = |axis: usize| shape[axis] > self.shape()[axis];
        let coordinate = |axis| match grows(axis) {
            true => Coordinate::At(Self::index(shape, axis)),
            false => Coordinate::Axis(axis),
        };
        match self.as_array() {
            _ if shape == self.shape() => self.clone(),
            Some(array) if !(0..shape.len()).any(grows) => array.cropped(shape).read(),
            _ => self.gather(shape, (0..shape.len()).map(coordinate)),
        }
    }

    /// The sum along `axis`, which keeps one entry. With a `count`, only that many terms are added.
    pub(crate) fn sum(&self, axis: usize, count: Option<Self>) -> Self {
        let mut shape = PerAxis::from_slice(self.shape());
        shape[axis] = 1;
        let operands = [self.clone()].into_iter().chain(count).collect();
        Self::new(Op::Sum(axis), operands, &shape, self.element())
    }

    pub(crate) fn transform(&self, transform: Transform) -> Self {
        let shape = transform.output_shape(self.shape());
        let element = transform.kind.output_type(self.element());
        Self::new(
            Op::Transform(transform),
            vec![self.clone()],
            &shape,
            element,
        )
    }

    /// The same node on other operands, which have the shapes and types of its own.
    pub(crate) fn with_operands(&self, operands: Vec<Self>) -> Self {
        Self::new(self.op().clone(), operands, self.shape(), self.element())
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

    pub(crate) fn element(&self) -> Type {
        self.0.element
    }

    /// Whether each element can be computed by itself, with no sum, transform or kernel.
    pub(crate) fn is_pointwise(&self) -> bool {
        self.0.is_pointwise
    }

    /// The array in memory, if the expression does nothing but read it.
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
