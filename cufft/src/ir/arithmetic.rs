//! Elementwise arithmetic on nodes, which broadcast against each other as in NumPy.

use std::ops::{Add, Div, Mul, Neg, Rem, Sub};

use super::{Function, Node, Op, Type};
use crate::axes::{PerAxis, broadcast_shape};
use crate::kernel::block::Precision;
use crate::sample::Format;

/// What a node can be combined with: another, or a plain number.
pub(crate) trait Term {
    /// A plain number takes the precision of `other`.
    fn beside(self, other: &Node) -> Node;
}

impl Term for Node {
    fn beside(self, _: &Node) -> Node {
        self
    }
}

impl Term for &Node {
    fn beside(self, _: &Node) -> Node {
        self.clone()
    }
}

impl Term for f64 {
    fn beside(self, other: &Node) -> Node {
        Node::literal(self, Type::number(other.element().precision(), false))
    }
}

impl Term for usize {
    fn beside(self, other: &Node) -> Node {
        Node::literal(self as f64, other.element().real())
    }
}

impl Node {
    /// Calls `function` on operands that broadcast against each other.
    pub(super) fn call(function: Function, operands: Vec<Self>, element: Type) -> Self {
        let shape = operands.iter().fold(PerAxis::new(), |shape, operand| {
            broadcast_shape(&shape, operand.shape()).expect("the operands broadcast")
        });
        Self::new(Op::Function(function), operands, &shape, element)
    }

    /// A function whose result has the type of its operand.
    pub(crate) fn unary(&self, function: Function) -> Self {
        Self::call(function, vec![self.clone()], self.element())
    }

    /// The second operand takes this one's type. A real factor or divisor stays real, since an
    /// imaginary part of zero would turn an infinity into NaN.
    pub(crate) fn binary(&self, function: Function, other: impl Term) -> Self {
        let (element, other) = (self.element(), other.beside(self));
        let scales = matches!(function, Function::Multiply | Function::Divide);
        let other = match other.element().is_complex() {
            true if !element.is_complex() && function == Function::Multiply => {
                return other.cast(element.complex()) * self;
            }
            true if !element.is_complex() => {
                return self.cast(element.complex()).binary(function, other);
            }
            false if scales => other.cast(element.real()),
            _ => other.cast(element),
        };
        let result = match function {
            Function::Less | Function::LessOrEqual | Function::Equal => Type::Index,
            _ => element,
        };
        Self::call(function, vec![self.clone(), other], result)
    }

    /// A real function of a complex number.
    fn measure(&self, function: Function) -> Self {
        let operand = self.cast(self.element().complex());
        Self::call(function, vec![operand], self.element().real())
    }

    /// The same values, in the type that `element` is computed in.
    pub(crate) fn cast(&self, element: Type) -> Self {
        match element.computed() {
            same if same == self.element() => self.clone(),
            complex if complex.is_complex() && self.element() == Type::Index => {
                self.cast(complex.real()).cast(complex)
            }
            other => Self::call(Function::Cast, vec![self.clone()], other),
        }
    }

    /// The values that an array of `element` would hold.
    pub(crate) fn rounded(&self, element: Type) -> Self {
        if element == element.computed() {
            return self.cast(element);
        }
        let mut value = self.clone();
        // Narrowing to `f32` first would round twice, and could move a number onto a tie.
        if matches!(element, Type::Integer { .. })
            && self.element().precision() != element.precision()
        {
            let wide = Type::Integer {
                format: Format::I64,
                complex: element.is_complex(),
            };
            value = self.cast(wide).unary(Function::Round(wide));
        }
        value.cast(element).unary(Function::Round(element))
    }

    pub(crate) fn real(&self) -> Self {
        self.cast(self.element().real())
    }

    pub(crate) fn imaginary(&self) -> Self {
        self.measure(Function::Imaginary)
    }

    pub(crate) fn conjugate(&self) -> Self {
        match self.element().is_complex() {
            true => self.unary(Function::Conjugate),
            false => self.clone(),
        }
    }

    pub(crate) fn with_imaginary(&self, imaginary: impl Term) -> Self {
        let operands = vec![self.clone(), imaginary.beside(self)];
        Self::call(Function::Complex, operands, self.element().complex())
    }

    pub(crate) fn magnitude(&self) -> Self {
        match self.element().is_complex() {
            true => self.measure(Function::Magnitude),
            false => self.unary(Function::Abs),
        }
    }

    pub(crate) fn squared_magnitude(&self) -> Self {
        match self.element().is_complex() {
            true => self.measure(Function::SquaredMagnitude),
            false => self * self,
        }
    }

    pub(crate) fn phase(&self) -> Self {
        self.measure(Function::Phase)
    }

    /// `exp(i·self)`.
    pub(crate) fn cis(&self) -> Self {
        Self::call(Function::Cis, vec![self.clone()], self.element().complex())
    }

    /// `exp(−2πi·self/period)`.
    pub(crate) fn root(&self, period: usize, precision: Precision) -> Self {
        let operands = vec![self.clone(), period.beside(self)];
        Self::call(Function::Root, operands, Type::number(precision, true))
    }

    /// The condition that the two are equal, in both parts if they are complex.
    pub(crate) fn equals(&self, other: impl Term) -> Self {
        let other = other.beside(self);
        if !self.element().is_complex() && !other.element().is_complex() {
            return self.binary(Function::Equal, other);
        }
        let imaginary = self.imaginary().equals(other.imaginary());
        self.real().equals(other.real()).and(imaginary)
    }

    /// The opposite condition.
    pub(crate) fn not(&self) -> Self {
        self.equals(0)
    }

    /// `chosen` where this condition is not zero, and `otherwise` elsewhere.
    pub(crate) fn select(&self, chosen: Self, otherwise: impl Term) -> Self {
        let element = chosen.element();
        let otherwise = otherwise.beside(&chosen).cast(element);
        let operands = vec![self.clone(), chosen, otherwise];
        Self::call(Function::Select, operands, element)
    }

    /// `self · factor`, with no multiplication if the factor is one.
    pub(crate) fn scaled(&self, factor: f64) -> Self {
        if factor == 1.0 {
            self.clone()
        } else {
            self * factor
        }
    }
}

macro_rules! methods {
    ($($name:ident: $function:ident),*) => {
        impl Node {$(
            pub(crate) fn $name(&self, other: impl Term) -> Self {
                self.binary(Function::$function, other)
            }
        )*}
    };
}
methods!(min: Min, max: Max, less: Less, at_most: LessOrEqual, and: And, shift_right: ShiftRight);

macro_rules! operators {
    ($($type:ty),*) => {$(
        operators!(@ $type, Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide, Rem rem Remainder);

        impl Neg for $type {
            type Output = Node;

            fn neg(self) -> Node {
                self.unary(Function::Negate)
            }
        }
    )*};
    (@ $type:ty, $($trait:ident $name:ident $function:ident),*) => {$(
        impl<T: Term> $trait<T> for $type {
            type Output = Node;

            fn $name(self, other: T) -> Node {
                self.binary(Function::$function, other)
            }
        }
    )*};
}
operators!(Node, &Node);
