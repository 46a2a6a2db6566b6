//! The operators on expressions, with plain numbers on either side.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use super::Expr;
use crate::ir::{Function, Node};
use crate::{Complex, Complex32, Complex64, Float, Scalar};

/// What can be an operand: an [`Expr`], a reference to one, or a plain number.
pub trait Term {
    /// The type of its elements.
    type Value;

    /// The same as an expression.
    fn into_expr(self) -> Expr<Self::Value>;
}

impl<T> Term for Expr<T> {
    type Value = T;

    fn into_expr(self) -> Self {
        self
    }
}

impl<T> Term for &Expr<T> {
    type Value = T;

    fn into_expr(self) -> Expr<T> {
        self.clone()
    }
}

impl<R: Float> Term for R {
    type Value = Self;

    fn into_expr(self) -> Expr<Self> {
        Expr::from(self)
    }
}

impl<R: Float> Term for Complex<R> {
    type Value = Self;

    fn into_expr(self) -> Expr<Self> {
        Expr::from(self)
    }
}

/// A type that arithmetic can combine with `U`: real or complex, of the same precision. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "an expression of `{Self}` can't be combined with one of `{U}`",
    note = "arithmetic takes `f32` and `Complex32`, or `f64` and `Complex64`; use `cast` for any other"
)]
pub trait Promote<U>: sealed::Sealed<U> {
    /// It is complex if either is.
    type Output: Scalar<Real: Float>;
}

mod sealed {
    pub trait Sealed<U> {}
}

macro_rules! promotions {
    ($($a:ty, $b:ty => $output:ty;)*) => {$(
        impl<R: Float> sealed::Sealed<$b> for $a {}

        impl<R: Float> Promote<$b> for $a {
            type Output = $output;
        }
    )*};
}
promotions! {
    R, R => R;
    R, Complex<R> => Complex<R>;
    Complex<R>, R => Complex<R>;
    Complex<R>, Complex<R> => Complex<R>;
}

macro_rules! arithmetic {
    ($($trait:ident $method:ident $function:ident),*) => {$(
        arithmetic!(@ $trait $method $function, Expr<T>);
        arithmetic!(@ $trait $method $function, &Expr<T>);
        arithmetic!(@left $trait $method, f32: f32, Complex32);
        arithmetic!(@left $trait $method, Complex32: f32, Complex32);
        arithmetic!(@left $trait $method, f64: f64, Complex64);
        arithmetic!(@left $trait $method, Complex64: f64, Complex64);
    )*};
    (@ $trait:ident $method:ident $function:ident, $type:ty) => {
        impl<T: Promote<B::Value>, B: Term> $trait<B> for $type {
            type Output = Expr<T::Output>;

            fn $method(self, other: B) -> Self::Output {
                self.zip(&other.into_expr(), |a, b| a.binary(Function::$function, b))
            }
        }
    };
    (@left $trait:ident $method:ident, $number:ty: $($element:ty),*) => {$(
        arithmetic!(@number $trait $method, $number, $element, Expr<$element>);
        arithmetic!(@number $trait $method, $number, $element, &Expr<$element>);
    )*};
    (@number $trait:ident $method:ident, $number:ty, $element:ty, $type:ty) => {
        impl $trait<$type> for $number {
            type Output = Expr<<$number as Promote<$element>>::Output>;

            fn $method(self, other: $type) -> Self::Output {
                Expr::<$number>::from(self).$method(other)
            }
        }
    };
}
arithmetic!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide);

macro_rules! others {
    ($($number:ty, $condition:ty;)*) => {$(
        impl<T: Scalar<Real: Float>> Neg for $number {
            type Output = Expr<T>;

            fn neg(self) -> Expr<T> {
                self.map(|node| -node)
            }
        }

        impl Not for $condition {
            type Output = Expr<bool>;

            fn not(self) -> Expr<bool> {
                self.map(Node::not)
            }
        }

        impl<B: Term<Value = bool>> BitAnd<B> for $condition {
            type Output = Expr<bool>;

            fn bitand(self, other: B) -> Expr<bool> {
                self.zip(&other.into_expr(), |a, b| a.and(b))
            }
        }

        impl<B: Term<Value = bool>> BitOr<B> for $condition {
            type Output = Expr<bool>;

            fn bitor(self, other: B) -> Expr<bool> {
                self.zip(&other.into_expr(), |a, b| a.max(b))
            }
        }
    )*};
}
others! {
    Expr<T>, Expr<bool>;
    &Expr<T>, &Expr<bool>;
}
