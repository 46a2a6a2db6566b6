//! The elementwise functions of expressions. NaN and infinity behave as in NumPy.

use super::value::common_shape;
use super::{Expr, Promote, Term};
use crate::ir::{Function, Node, Op};
use crate::{Complex, Float, Scalar};

macro_rules! unary {
    ($($(#[$doc:meta])* $name:ident -> $output:ty = $operation:expr;)*) => {$(
        $(#[$doc])*
        pub fn $name(&self) -> Expr<$output> {
            self.map($operation)
        }
    )*};
}

macro_rules! binary {
    ($($(#[$doc:meta])* $name:ident -> $output:ty = $operation:expr;)*) => {$(
        $(#[$doc])*
        pub fn $name(&self, other: impl Term<Value = R>) -> Expr<$output> {
            self.zip(&other.into_expr(), $operation)
        }
    )*};
}

/// Functions of real and complex numbers. Those with several values give the principal one.
impl<T: Scalar<Real: Float>> Expr<T> {
    unary! {
        /// `eˣ`.
        exp -> T = Node::exp;
        /// The natural logarithm.
        #[doc(alias = "log")]
        ln -> T = Node::ln;
        /// The logarithm to base 2.
        log2 -> T = Node::log2;
        /// The logarithm to base 10.
        log10 -> T = Node::log10;
        /// The square root.
        sqrt -> T = Node::sqrt;
        /// The sine.
        sin -> T = Node::sin;
        /// The cosine.
        cos -> T = Node::cos;
        /// The magnitude. It overflows only if the result does.
        abs -> T::Real = Node::magnitude;
        /// The squared magnitude.
        #[doc(alias = "power")]
        norm_sqr -> T::Real = Node::squared_magnitude;
        /// The angle, from −π to π.
        #[doc(alias = "angle", alias = "phase")]
        arg -> T::Real = Node::phase;
        /// The complex conjugate.
        conj -> T = Node::conjugate;
        /// The real part.
        re -> T::Real = Node::real;
        /// The imaginary part.
        im -> T::Real = Node::imaginary;
        /// Whether either part is a NaN.
        is_nan -> bool = Node::is_nan;
        /// Whether neither part is a NaN or infinite.
        is_finite -> bool = Node::is_finite;
    }

    /// To a real power.
    pub fn powf(&self, exponent: impl Term<Value = T::Real>) -> Self {
        self.zip(&exponent.into_expr(), |base, exponent| {
            match exponent.op() {
                Op::Literal(2.0) if exponent.shape().is_empty() => base.powi(2),
                _ => base.powf(exponent),
            }
        })
    }

    /// To a whole power, by multiplication.
    pub fn powi(&self, exponent: i32) -> Self {
        self.map(|base| base.powi(exponent))
    }

    /// `self == other`, for each element.
    pub fn equal<B: Term>(&self, other: B) -> Expr<bool>
    where
        T: Promote<B::Value>,
    {
        self.zip(&other.into_expr(), |a, b| a.equals(b))
    }

    /// `self != other`, for each element.
    pub fn not_equal<B: Term>(&self, other: B) -> Expr<bool>
    where
        T: Promote<B::Value>,
    {
        !self.equal(other)
    }
}

/// Functions of real numbers. A comparison with a NaN is false.
impl<R: Float> Expr<R> {
    unary! {
        /// `exp(i·self)`.
        cis -> Complex<R> = Node::cis;
        /// The largest whole number that is not greater.
        floor -> R = |node| node.unary(Function::Floor);
    }

    binary! {
        /// `self + i·other`.
        with_im -> Complex<R> = |a, b| a.with_imaginary(b);
        /// The smaller of the two, or a NaN if either is one.
        minimum -> R = |a, b| a.min(b);
        /// The larger of the two, or a NaN if either is one.
        maximum -> R = |a, b| a.max(b);
        /// `self < other`.
        less -> bool = |a, b| a.less(b);
        /// `self <= other`.
        less_equal -> bool = |a, b| a.at_most(b);
        /// `self > other`.
        greater -> bool = |a, b| b.less(a);
        /// `self >= other`.
        greater_equal -> bool = |a, b| b.at_most(a);
    }

    /// `self.maximum(low).minimum(high)`: NumPy's `clip`.
    #[doc(alias = "clip")]
    pub fn clamp(&self, low: impl Term<Value = R>, high: impl Term<Value = R>) -> Self {
        self.maximum(low).minimum(high)
    }
}

impl Expr<bool> {
    /// `chosen` where this holds, and `otherwise` elsewhere: NumPy's `where`. A NaN in the one that is
    /// not taken does no harm.
    #[doc(alias = "where")]
    pub fn select<A: Term, B: Term>(
        &self,
        chosen: A,
        otherwise: B,
    ) -> Expr<<A::Value as Promote<B::Value>>::Output>
    where
        A::Value: Promote<B::Value>,
    {
        let (chosen, otherwise) = (chosen.into_expr(), otherwise.into_expr());
        self.try_map(|condition| {
            let (chosen, otherwise) = (chosen.node()?, otherwise.node()?);
            common_shape(
                condition.shape(),
                &common_shape(chosen.shape(), otherwise.shape())?,
            )?;
            let element = if otherwise.element().is_complex() {
                otherwise.element()
            } else {
                chosen.element()
            };
            Ok(condition.select(chosen.cast(element), otherwise))
        })
    }
}
