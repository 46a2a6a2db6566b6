//! The elementwise functions that stages are made of: how expressions call them, their CUDA text,
//! and their values on the CPU.

use std::ops::{Add, Mul, Neg, Sub};

use bytemuck::{cast_slice, cast_slice_mut};
use num_complex::Complex;

use super::{Node, Op, Type, with_type};
use crate::axes::{PerAxis, broadcast_shape};
use crate::kernel::block::{Precision, unit_root};
use crate::{Float, Scalar};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Function {
    Add,
    Subtract,
    /// The second operand may be real when the first is complex. So may a divisor.
    Multiply,
    Divide,
    Negate,
    Conjugate,
    Magnitude,
    Power,
    Phase,
    Log2,
    /// Of real numbers, it keeps a NaN in the first.
    Max,
    /// From a real and an imaginary part.
    Complex,
    /// `exp(−2πi·a/b)`, of two indices.
    Root,
    /// A real type takes the real part.
    Cast,
    Select,
    // The rest are for indices alone.
    Min,
    Less,
    Equal,
    /// Whether `0 ≤ a < b`.
    Inside,
    And,
    ShiftRight,
}

impl Function {
    /// The C++ for it. `$a`, `$b` and `$c` are its operands, and `$T` is the type of its result.
    pub(crate) fn cuda(self) -> &'static str {
        match self {
            Self::Add => "$a + $b",
            Self::Subtract => "$a - $b",
            Self::Multiply => "$a * $b",
            Self::Divide => "divide($a, $b)",
            Self::Negate => "-$a",
            Self::Conjugate => "conj($a)",
            Self::Magnitude => "magnitude($a)",
            Self::Power => "power($a)",
            Self::Phase => "atan2($a.im, $a.re)",
            Self::Log2 => "log2($a)",
            Self::Max => "at_least($a, $b)",
            Self::Complex => "{$a, $b}",
            Self::Root => "root<$T>($a, $b)",
            Self::Cast => "Cast<$T>::from($a)",
            Self::Select => "$a ? $b : $c",
            Self::Min => "min($a, $b)",
            Self::Less => "$a < $b",
            Self::Equal => "$a == $b",
            Self::Inside => "Unsigned($a) < Unsigned($b)",
            Self::And => "$a & $b",
            Self::ShiftRight => "$a >> $b",
        }
    }

    /// Fills `output`, of type `result`, from `operands` of `types`, which have as many elements.
    #[inline(always)]
    pub(crate) fn evaluate(
        self,
        result: Type,
        types: [Type; 3],
        operands: [&[u8]; 3],
        output: &mut [u8],
    ) {
        match (result, result.precision()) {
            (Type::Index, _) => self.on_indices(operands, output),
            (_, Precision::Single) => self.on_numbers::<f32>(result, types, operands, output),
            (_, Precision::Double) => self.on_numbers::<f64>(result, types, operands, output),
        }
    }

    #[inline(always)]
    fn on_indices(self, operands: [&[u8]; 3], output: &mut [u8]) {
        lanes!(each, operands, output);
        match self {
            Self::Add => each!(|a: i64, b: i64| a + b),
            Self::Subtract => each!(|a: i64, b: i64| a - b),
            Self::Multiply => each!(|a: i64, b: i64| a * b),
            Self::Negate => each!(|a: i64| -a),
            Self::Max => each!(|a: i64, b: i64| a.max(b)),
            Self::Min => each!(|a: i64, b: i64| a.min(b)),
            Self::Less => each!(|a: i64, b: i64| i64::from(a < b)),
            Self::Equal => each!(|a: i64, b: i64| i64::from(a == b)),
            Self::Inside => each!(|a: i64, b: i64| i64::from((0..b).contains(&a))),
            Self::And => each!(|a: i64, b: i64| a & b),
            Self::ShiftRight => each!(|a: i64, b: i64| a >> b),
            Self::Select => each!(|a: i64, b: i64, c: i64| if a != 0 { b } else { c }),
            _ => unreachable!("{self:?} gives no index"),
        }
    }

    #[inline(always)]
    fn on_numbers<R: Float>(
        self,
        result: Type,
        types: [Type; 3],
        operands: [&[u8]; 3],
        output: &mut [u8],
    ) {
        lanes!(each, operands, output);
        let narrow = |value: Complex<f64>| Complex::new(R::narrow(value.re), R::narrow(value.im));
        match (self, result.is_complex(), types[1].is_complex()) {
            (Self::Add, ..) => each!(|a: R, b: R| a + b),
            (Self::Subtract, ..) => each!(|a: R, b: R| a - b),
            (Self::Negate, ..) => each!(|a: R| -a),
            (Self::Multiply, false, _) => each!(|a: R, b: R| a * b),
            (Self::Multiply, _, false) => each!(|a: Complex<R>, b: R| a * b),
            (Self::Multiply, ..) => each!(|a: Complex<R>, b: Complex<R>| a * b),
            (Self::Divide, false, _) => each!(|a: R, b: R| a / b),
            (Self::Divide, _, false) => each!(|a: Complex<R>, b: R| a / b),
            (Self::Divide, ..) => each!(|a: Complex<R>, b: Complex<R>| divide(a, b)),
            (Self::Conjugate, ..) => each!(|a: Complex<R>| a.conj()),
            (Self::Magnitude, ..) => each!(|a: Complex<R>| magnitude(a)),
            (Self::Power, ..) => each!(|a: Complex<R>| a.norm_sqr()),
            (Self::Phase, ..) => each!(|a: Complex<R>| a.arg()),
            (Self::Log2, ..) => each!(|a: R| a.log2()),
            (Self::Max, ..) => each!(|a: R, b: R| if a < b { b } else { a }),
            (Self::Complex, ..) => each!(|a: R, b: R| Complex::new(a, b)),
            (Self::Root, ..) => {
                each!(|a: i64, b: i64| narrow(unit_root(a.rem_euclid(b) as usize, b as usize)))
            }
            (Self::Cast, ..) if types[0] == Type::Index => each!(|a: i64| R::narrow(a as f64)),
            (Self::Cast, false, _) => with_type!(types[0], A => each!(|a: A| narrow(widen(a)).re)),
            (Self::Cast, ..) => with_type!(types[0], A => each!(|a: A| narrow(widen(a)))),
            (Self::Select, ..) => {
                with_type!(result, T => each!(|a: i64, b: T, c: T| if a != 0 { b } else { c }))
            }
            _ => unreachable!("{self:?} gives no number"),
        }
    }
}

/// Defines the macro `$each`, which applies a closure to each lane of the operands.
macro_rules! lanes {
    ($each:ident, $operands:ident, $output:ident) => {
        macro_rules! $each {
            (|$a:ident: $A:ty| $value:expr) => {
                map(
                    $output,
                    cast_slice($operands[0]).iter().map(|&$a: &$A| $value),
                )
            };
            (|$a:ident: $A:ty, $b:ident: $B:ty| $value:expr) => {{
                let pairs = cast_slice($operands[0])
                    .iter()
                    .zip(cast_slice($operands[1]));
                map($output, pairs.map(|(&$a, &$b): (&$A, &$B)| $value))
            }};
            (|$a:ident: $A:ty, $b:ident: $B:ty, $c:ident: $C:ty| $value:expr) => {{
                let pairs = cast_slice($operands[0])
                    .iter()
                    .zip(cast_slice($operands[1]));
                let triples = pairs.zip(cast_slice($operands[2]));
                map(
                    $output,
                    triples.map(|((&$a, &$b), &$c): ((&$A, &$B), &$C)| $value),
                )
            }};
        }
    };
}
use lanes;

#[inline(always)]
fn map<T: bytemuck::Pod>(output: &mut [u8], values: impl Iterator<Item = T>) {
    for (slot, value) in cast_slice_mut(output).iter_mut().zip(values) {
        *slot = value;
    }
}

fn widen<T: Scalar<Real: Float>>(value: T) -> Complex<f64> {
    let Complex { re, im } = value.to_complex();
    Complex::new(re.into(), im.into())
}

/// It overflows only if the result does.
fn magnitude<R: Float>(value: Complex<R>) -> R {
    let square = value.norm_sqr();
    match square > R::narrow(1e-30) && square < R::narrow(1e30) {
        true => square.sqrt(),
        false => value.norm(),
    }
}

/// Smith's algorithm, which forms no squares.
#[inline]
fn divide<R: Float>(a: Complex<R>, b: Complex<R>) -> Complex<R> {
    // A power of two that moves a number away from overflow and from the subnormal numbers.
    let headroom = |x: Complex<R>| {
        let (size, up) = (x.re.abs().max(x.im.abs()), R::narrow((1_u64 << 60) as f64));
        match size {
            _ if size >= R::min_positive_value().recip() => R::narrow(0.25),
            _ if size < R::min_positive_value() * up => up,
            _ => R::one(),
        }
    };
    let (a_scale, b_scale) = (headroom(a), headroom(b));
    let (mut a, mut b) = (a * a_scale, b * b_scale);
    if b.im.abs() > b.re.abs() {
        (a, b) = (Complex::new(a.im, -a.re), Complex::new(b.im, -b.re));
    }
    let ratio = if b.im.is_zero() {
        R::zero()
    } else {
        b.im / b.re
    };
    let turned = Complex::new(a.re + a.im * ratio, a.im - a.re * ratio);
    turned / (b.re + b.im * ratio) * (b_scale / a_scale)
}

/// What an expression can be combined with: another, or a plain number.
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
    fn call(function: Function, operands: Vec<Self>, element: Type) -> Self {
        let shape = operands.iter().fold(PerAxis::new(), |shape, operand| {
            broadcast_shape(&shape, operand.shape()).expect("the operands broadcast")
        });
        Self::new(Op::Function(function), operands, &shape, element)
    }

    /// The second operand takes this one's type. A real factor or divisor stays real, since an
    /// imaginary part of zero would turn an infinity into NaN.
    fn binary(&self, function: Function, other: impl Term) -> Self {
        let (element, other) = (self.element(), other.beside(self));
        let scales = matches!(function, Function::Multiply | Function::Divide);
        let other = match other.element().is_complex() {
            true if !element.is_complex() => {
                return self.cast(element.complex()).binary(function, other);
            }
            false if scales => other.cast(element.real()),
            _ => other.cast(element),
        };
        Self::call(function, vec![self.clone(), other], element)
    }

    /// A real function of a complex number.
    fn measure(&self, function: Function) -> Self {
        let operand = self.cast(self.element().complex());
        Self::call(function, vec![operand], self.element().real())
    }

    pub(crate) fn cast(&self, element: Type) -> Self {
        match element.computed() {
            same if same == self.element() => self.clone(),
            other => Self::call(Function::Cast, vec![self.clone()], other),
        }
    }

    pub(crate) fn real(&self) -> Self {
        self.cast(self.element().real())
    }

    pub(crate) fn conjugate(&self) -> Self {
        match self.element().is_complex() {
            true => Self::call(Function::Conjugate, vec![self.clone()], self.element()),
            false => self.clone(),
        }
    }

    pub(crate) fn with_imaginary(&self, imaginary: Self) -> Self {
        Self::call(
            Function::Complex,
            vec![self.clone(), imaginary],
            self.element().complex(),
        )
    }

    pub(crate) fn magnitude(&self) -> Self {
        self.measure(Function::Magnitude)
    }

    pub(crate) fn power(&self) -> Self {
        self.measure(Function::Power)
    }

    pub(crate) fn phase(&self) -> Self {
        self.measure(Function::Phase)
    }

    pub(crate) fn log2(&self) -> Self {
        Self::call(Function::Log2, vec![self.clone()], self.element())
    }

    /// `exp(−2πi·self/period)`.
    pub(crate) fn root(&self, period: usize, precision: Precision) -> Self {
        let operands = vec![self.clone(), period.beside(self)];
        Self::call(Function::Root, operands, Type::number(precision, true))
    }

    /// `chosen` where this condition is not zero, and `otherwise` elsewhere.
    pub(crate) fn select(&self, chosen: Self, otherwise: impl Term) -> Self {
        let element = chosen.element();
        let otherwise = otherwise.beside(&chosen).cast(element);
        Self::call(
            Function::Select,
            vec![self.clone(), chosen, otherwise],
            element,
        )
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
methods!(divide: Divide, min: Min, max: Max, less: Less, equals: Equal, and: And, shift_right: ShiftRight);

macro_rules! operators {
    ($($type:ty),*) => {$(
        operators!(@ $type, Add add Add, Sub sub Subtract, Mul mul Multiply);

        impl Neg for $type {
            type Output = Node;

            fn neg(self) -> Node {
                Node::call(Function::Negate, vec![self.clone()], self.element())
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
