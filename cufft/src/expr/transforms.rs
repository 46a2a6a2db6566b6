//! The transforms that an expression can go through.

use super::Expr;
use crate::fft::Transform;
use crate::fft::kind::Accepts;
use crate::number::Real;
use crate::signal::{Czt, Hilbert, Mode, convolution};
use crate::{Complex, Float, FloatOf, Sample, Scalar};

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

/// The filter is an expression too, so it can change at each run, as in training. Its spectrum is then
/// computed each time. For a fixed one, a [`Convolution`](crate::signal::Convolution) is faster.
impl<T: Scalar<Real: Float>> Expr<T> {
    /// `scipy.signal.fftconvolve(self, filter, mode, axes)`. The filter's axes match the last of the
    /// signal's, and the two broadcast along those that are not convolved.
    ///
    /// ```
    /// # use cufft::{expr::{self, Expr}, signal::Mode};
    /// # let stream = cufft::Device::best()?.stream()?;
    /// let (x, h) = (Expr::<f32>::input([3]), Expr::<f32>::input([2]));
    /// let mut layer = expr::build(&stream, (&x, &h), &x.convolve(&h, Mode::Causal, [-1]))?;
    /// let result = layer.apply((&stream.upload(&[1.0, 2.0, 3.0])?, &stream.upload(&[1.0, 10.0])?))?;
    /// assert!((stream.download(&result)?[2] - 23.0).abs() < 1e-4);
    /// # Ok::<(), cufft::Error>(())
    /// ```
    pub fn convolve(&self, filter: &Self, mode: Mode, axes: impl AsRef<[isize]>) -> Self {
        self.try_map(|signal| convolution(signal, filter.node()?, axes.as_ref(), mode, false))
    }

    /// The same with the filter reversed and conjugated: `scipy.signal.correlate`.
    pub fn correlate(&self, filter: &Self, mode: Mode, axes: impl AsRef<[isize]>) -> Self {
        self.try_map(|signal| convolution(signal, filter.node()?, axes.as_ref(), mode, true))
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
