//! The transforms that an expression can go through.

use super::Expr;
use crate::fft::Transform;
use crate::fft::kind::Accepts;
use crate::number::Real;
use crate::signal::{Czt, Hilbert};
use crate::{Complex, FloatOf, Sample};

/// What [`Expr::transform`] takes: any [`Transform`], [`Hilbert`] or [`Czt`].
pub trait Transformation<T> {
    /// The elements of the result.
    type Output;

    /// The result for `input`.
    fn apply_to(&self, input: &Expr<T>) -> Expr<Self::Output>;
}

impl<T: Sample> Expr<T> {
    /// The same result as the description's `apply` gives, as an expression.
    pub fn transform<D: Transformation<T>>(&self, description: &D) -> Expr<D::Output> {
        description.apply_to(self)
    }
}

impl<T: Sample, K: Accepts<T>> Transformation<T> for Transform<K> {
    type Output = K::Output;

    fn apply_to(&self, input: &Expr<T>) -> Expr<K::Output> {
        input.try_map::<()>(|node| self.of(node)).cast()
    }
}

impl<T: Sample<Promoted: Real>> Transformation<T> for Hilbert {
    type Output = Complex<FloatOf<T>>;

    fn apply_to(&self, input: &Expr<T>) -> Expr<Self::Output> {
        input.try_map(|node| self.of(node))
    }
}

impl<T: Sample> Transformation<T> for Czt {
    type Output = Complex<FloatOf<T>>;

    fn apply_to(&self, input: &Expr<T>) -> Expr<Self::Output> {
        input.try_map(|node| self.of(node))
    }
}
