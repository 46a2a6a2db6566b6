//! Where an expression's arrays are kept, and the types of their elements.

use std::fmt;
use std::sync::Arc;

use super::{Assignment, Constant, Node, Op};
use crate::array::ArrayLayout;
use crate::kernel::block;
use crate::number::{ElementType, Precision};

/// The type of an expression's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Type {
    /// A signed integer, of 64 bits in memory. A condition is one or zero.
    Index,
    Number(ElementType),
}

impl Type {
    pub(crate) fn bytes(self) -> usize {
        match self {
            Self::Index => size_of::<i64>(),
            Self::Number(number) => number.bytes(),
        }
    }

    pub(crate) fn is_complex(self) -> bool {
        matches!(self, Self::Number(number) if number.complex)
    }

    /// The precision that arithmetic on it is done in.
    pub(crate) fn precision(self) -> block::Precision {
        match self {
            Self::Index => block::Precision::Double,
            Self::Number(number) => block::Precision::of(number.precision),
        }
    }

    /// The type that it is computed in.
    pub(crate) fn computed(self) -> Self {
        match self {
            Self::Index => self,
            Self::Number(_) => Self::number(self.precision(), self.is_complex()),
        }
    }

    pub(crate) fn number(precision: block::Precision, complex: bool) -> Self {
        let precision = match precision {
            block::Precision::Single => Precision::F32,
            block::Precision::Double => Precision::F64,
        };
        Self::Number(ElementType { precision, complex })
    }

    /// The type of each part.
    pub(crate) fn real(self) -> Self {
        match self {
            Self::Index => self,
            Self::Number(number) => Self::Number(ElementType {
                complex: false,
                ..number
            }),
        }
    }

    /// The complex type that it is computed in.
    pub(crate) fn complex(self) -> Self {
        Self::number(self.precision(), true)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Index => f.write_str("i64"),
            Self::Number(number) => number.fmt(f),
        }
    }
}

/// Evaluates `$body` with `$name` standing for the Rust type that numbers of `$type` are computed in.
macro_rules! with_type {
    ($type:expr, $name:ident => $body:expr) => {{
        use $crate::kernel::block::Precision::{Double, Single};
        match ($type.precision(), $type.is_complex()) {
            (Single, false) => with_type!(@ f32, $name => $body),
            (Double, false) => with_type!(@ f64, $name => $body),
            (Single, true) => with_type!(@ $crate::Complex32, $name => $body),
            (Double, true) => with_type!(@ $crate::Complex64, $name => $body),
        }
    }};
    (@ $rust:ty, $name:ident => $body:expr) => {{
        type $name = $rust;
        $body
    }};
}
pub(crate) use with_type;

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
        Assignment {
            target: self.clone(),
            coordinates: None,
            value,
            chunk: None,
        }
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
