//! The public elementwise functions.

use num_complex::Complex;

use super::broadcast::{Layouts, Size};
use crate::array::ArrayLayout;
use crate::exec::{Binding, Job, Lower, Target, cache};
use crate::ir::{ArrayRef, Node};
use crate::{DeviceRead, DeviceWrite, Float, Result, Scalar, Stream};

/// What a `T` can be combined with: another `T`, or, if `T` is complex, its real type.
pub trait Operand<T: Scalar>: Scalar<Real = T::Real> + sealed::Sealed<T> {}

mod sealed {
    pub trait Sealed<T> {}
}

impl<T: Scalar> sealed::Sealed<T> for T {}
impl<T: Scalar> Operand<T> for T {}
impl<R: Float> sealed::Sealed<Complex<R>> for R {}
impl<R: Float> Operand<Complex<R>> for R {}

macro_rules! binary {
    ($($arithmetic:ident, $name:ident, $in_place:ident: $formula:literal;)*) => {$(
        #[doc = concat!("Writes ", $formula, " to `output`. The operands [broadcast or repeat](super).")]
        pub fn $name<T: Scalar<Real: Float>, U: Operand<T>>(
            stream: &Stream,
            a: &(impl DeviceRead<T> + ?Sized),
            b: &(impl DeviceRead<U> + ?Sized),
            output: &mut (impl DeviceWrite<T> + ?Sized),
        ) -> Result<()> {
            let layouts = Layouts::new(Size::of(a), Size::of(b), Size::of(output))?;
            let arguments = [
                Binding::input("first operand", stream, a, &layouts.a)?,
                Binding::input("second operand", stream, b, &layouts.b)?,
                Binding::output("output", stream, output, &layouts.output)?,
            ];
            Formula::$arithmetic.run(stream, &arguments, &[])
        }

        #[doc = concat!("Replaces `a` with ", $formula, ". `b` [broadcasts or repeats](super).")]
        pub fn $in_place<T: Scalar<Real: Float>, U: Operand<T>>(
            stream: &Stream,
            a: &mut (impl DeviceWrite<T> + ?Sized),
            b: &(impl DeviceRead<U> + ?Sized),
        ) -> Result<()> {
            let layouts = Layouts::new(Size::of(a), Size::of(b), Size::of(a))?;
            let arguments = [
                Binding::output("output", stream, a, &layouts.output)?,
                Binding::input("second operand", stream, b, &layouts.b)?,
            ];
            Formula::$arithmetic.run(stream, &arguments, &[])
        }
    )*};
}

binary! {
    Add, add, add_in_place: "`a + b`";
    Subtract, subtract, subtract_in_place: "`a − b`";
    Multiply, multiply, multiply_in_place: "`a · b`";
    MultiplyConjugate, multiply_conjugate, multiply_conjugate_in_place: "`a · conj(b)`";
    Divide, divide, divide_in_place: "`a / b`";
}

macro_rules! unary {
    ($($(#[$doc:meta])* $arithmetic:ident, $name:ident -> $output:ty;)*) => {$(
        $(#[$doc])*
        pub fn $name<T: Scalar<Real: Float>>(
            stream: &Stream,
            a: &(impl DeviceRead<T> + ?Sized),
            output: &mut (impl DeviceWrite<$output> + ?Sized),
        ) -> Result<()> {
            Formula::$arithmetic.apply(stream, a, &[], output)
        }
    )*};
}

unary! {
    /// Writes `conj(a)` to `output`.
    Conjugate, conjugate -> T;
    /// Writes `|a|` to `output`. It overflows only if the result does.
    #[doc(alias = "abs")]
    Magnitude, magnitude -> T::Real;
    /// Writes `|a|²` to `output`.
    Power, power -> T::Real;
    /// Writes the angle of `a`, from −π to π, to `output`.
    #[doc(alias = "angle")]
    Phase, phase -> T::Real;
}

/// Replaces `a` with `conj(a)`.
pub fn conjugate_in_place<T: Scalar<Real: Float>>(
    stream: &Stream,
    a: &mut (impl DeviceWrite<T> + ?Sized),
) -> Result<()> {
    Formula::Conjugate.apply_in_place(stream, a, &[])
}

/// Writes `a · factor` to `output`.
pub fn scale<T: Scalar<Real: Float>, U: Operand<T>>(
    stream: &Stream,
    a: &(impl DeviceRead<T> + ?Sized),
    factor: U,
    output: &mut (impl DeviceWrite<T> + ?Sized),
) -> Result<()> {
    let is_complex = U::IS_COMPLEX;
    Formula::Scale { is_complex }.apply(stream, a, &parts(factor), output)
}

/// Replaces `a` with `a · factor`.
pub fn scale_in_place<T: Scalar<Real: Float>, U: Operand<T>>(
    stream: &Stream,
    a: &mut (impl DeviceWrite<T> + ?Sized),
    factor: U,
) -> Result<()> {
    let is_complex = U::IS_COMPLEX;
    Formula::Scale { is_complex }.apply_in_place(stream, a, &parts(factor))
}

fn parts(number: impl Scalar<Real: Float>) -> [f64; 2] {
    let Complex { re, im } = number.to_complex();
    [re.into(), im.into()]
}

/// What a function computes. Its arrays are `a`, any `b`, and the output unless that is `a`.
#[derive(Clone, Copy, PartialEq)]
enum Formula {
    Add,
    Subtract,
    Multiply,
    MultiplyConjugate,
    Divide,
    Conjugate,
    Magnitude,
    Power,
    Phase,
    /// The parts of the factor are given at each run.
    Scale {
        is_complex: bool,
    },
}

impl Formula {
    fn apply<I: Scalar, O: Scalar>(
        self,
        stream: &Stream,
        a: &(impl DeviceRead<I> + ?Sized),
        scalars: &[f64],
        output: &mut (impl DeviceWrite<O> + ?Sized),
    ) -> Result<()> {
        let layout = ArrayLayout::row(a.len());
        let arguments = [
            Binding::input("first operand", stream, a, &layout)?,
            Binding::output("output", stream, output, &layout)?,
        ];
        self.run(stream, &arguments, scalars)
    }

    fn apply_in_place<T: Scalar>(
        self,
        stream: &Stream,
        a: &mut (impl DeviceWrite<T> + ?Sized),
        scalars: &[f64],
    ) -> Result<()> {
        let layout = ArrayLayout::row(a.len());
        self.run(
            stream,
            &[Binding::output("output", stream, a, &layout)?],
            scalars,
        )
    }

    fn run(self, stream: &Stream, arguments: &[Binding<'_>], scalars: &[f64]) -> Result<()> {
        arguments.iter().try_for_each(Binding::check_exact)?;
        cache::run(stream, &self, arguments, scalars)
    }

    fn operands(self) -> usize {
        match self {
            Self::Add
            | Self::Subtract
            | Self::Multiply
            | Self::MultiplyConjugate
            | Self::Divide => 2,
            _ => 1,
        }
    }
}

impl Lower for Formula {
    fn lower(&self, arrays: &[ArrayRef], _: &Target) -> Result<Job> {
        let (a, b) = (arrays[0].read(), arrays[self.operands() - 1].read());
        let factor = |part| Node::scalar(part, a.element());
        let value = match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::MultiplyConjugate => a * b.conjugate(),
            Self::Divide => a / b,
            Self::Conjugate => a.conjugate(),
            Self::Magnitude => a.magnitude(),
            Self::Power => a.squared_magnitude(),
            Self::Phase => a.phase(),
            Self::Scale { is_complex: false } => &a * factor(0),
            Self::Scale { is_complex: true } => &a * factor(0).with_imaginary(factor(1)),
        };
        Ok(arrays
            .get(self.operands())
            .unwrap_or(&arrays[0])
            .assign(value)
            .into())
    }
}
