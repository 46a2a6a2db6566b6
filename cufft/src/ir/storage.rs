//! Where a job's arrays are kept, and what it writes to them.

use std::sync::Arc;

use super::{Constant, Move, Node, Op, Type};
use crate::array::ArrayLayout;
use crate::axes::PerAxis;

/// Memory that a job uses.
#[derive(Clone)]
pub(crate) enum Buffer {
    /// One of the arrays that are given at each run.
    Argument(usize),
    /// Memory that lasts for one run. The first few are for the targets of the job's assignments.
    Scratch(usize),
    Constant(Arc<Constant>),
}

impl PartialEq for Buffer {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Argument(a), Self::Argument(b)) | (Self::Scratch(a), Self::Scratch(b)) => a == b,
            (Self::Constant(a), Self::Constant(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }
}

/// A strided array in a buffer.
#[derive(Clone, PartialEq)]
pub(crate) struct ArrayRef {
    pub buffer: Buffer,
    pub element: Type,
    pub layout: ArrayLayout,
}

impl ArrayRef {
    pub(crate) fn packed(buffer: Buffer, element: Type, shape: &[usize]) -> Self {
        let layout = ArrayLayout::nested(shape, 0..shape.len());
        Self {
            buffer,
            element,
            layout,
        }
    }

    pub(crate) fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    pub(crate) fn read(&self) -> Node {
        Node::new(
            Op::Array(self.clone()),
            Vec::new(),
            self.shape(),
            self.element,
        )
    }

    pub(crate) fn assign(&self, value: Node) -> Assignment {
        Assignment::new(self.read(), value)
    }

    /// The first entries along each axis.
    pub(crate) fn cropped(&self, shape: &[usize]) -> Self {
        let mut array = self.clone();
        array.layout.shape = shape.into();
        array
    }

    /// The same elements, with the axes in this order.
    pub(crate) fn permuted(&self, axes: &[usize]) -> Self {
        let layout = self.layout.select(axes);
        Self {
            layout,
            ..self.clone()
        }
    }

    /// The same elements, with an axis of one entry at `axis`.
    pub(crate) fn with_axis(&self, axis: usize) -> Self {
        let mut array = self.clone();
        array.layout.insert_axis(axis);
        array
    }

    /// If one of the two is complex, and the other has the first of the parts in each of its rows: the
    /// axis of those rows. No two rows overlap.
    pub(crate) fn shared_rows(&self, other: &Self) -> Option<usize> {
        let (bins, reals) = if self.element.is_complex() {
            (self, other)
        } else {
            (other, self)
        };
        let (wide, narrow) = (&bins.layout, &reals.layout);
        let is_alike = bins.buffer == reals.buffer
            && bins.element.is_complex()
            && reals.element == bins.element.real()
            && (wide.shape.len(), 2 * wide.offset) == (narrow.shape.len(), narrow.offset)
            && wide.check_writable().is_ok();
        let differs = |&axis: &usize| {
            wide.shape[axis] != narrow.shape[axis]
                || (wide.shape[axis] > 1 && 2 * wide.strides[axis] != narrow.strides[axis])
        };
        let mut axes = is_alike.then(|| (0..wide.shape.len()).filter(differs))?;
        let (axis, is_alone) = (axes.next()?, axes.next().is_none());
        let fits = narrow.shape[axis] <= 2 * wide.shape[axis];
        (is_alone && fits && (wide.strides[axis], narrow.strides[axis]) == (1, 1)).then_some(axis)
    }

    /// Real numbers: those of a complex array have a further axis, for the two parts.
    pub(crate) fn parts(&self) -> Self {
        let mut array = self.clone();
        if self.element.is_complex() {
            let layout = &mut array.layout;
            layout.strides.iter_mut().for_each(|stride| *stride *= 2);
            layout.offset *= 2;
            layout.shape.push(2);
            layout.strides.push(1);
            array.element = self.element.real();
        }
        array
    }
}

/// `place = value`, for two nodes of the same shape.
#[derive(Clone)]
pub(crate) struct Assignment {
    /// An array, or gathers of one. Where a gather falls outside, nothing is written. No two elements
    /// of one chunk may be the same element of the array.
    pub place: Node,
    pub value: Node,
    /// The extents of the leading axes that are computed at a time, unless the planner chooses. Each
    /// chunk sees what those before it have written.
    pub chunk: Option<PerAxis<usize>>,
}

impl Assignment {
    pub(crate) fn new(place: Node, value: Node) -> Self {
        Self {
            place,
            value,
            chunk: None,
        }
    }

    /// The array that it writes. A place with no elements has none.
    pub(crate) fn target(&self) -> &ArrayRef {
        let mut place = &self.place;
        while let Op::Gather(_) = place.op() {
            place = &place.operands()[0];
        }
        place.as_array().expect("a place is made of an array")
    }

    pub(crate) fn with_value(&self, value: Node) -> Self {
        Self {
            value,
            ..self.clone()
        }
    }

    /// The same assignment, with both sides moved to `shape`.
    pub(crate) fn moved(&self, how: &Move, shape: &[usize]) -> Self {
        let [place, value] = [&self.place, &self.value].map(|node| node.moved(how.clone(), shape));
        Self::new(place, value)
    }
}
