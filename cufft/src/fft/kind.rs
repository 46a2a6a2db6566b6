//! The kinds of [`Transform`](super::Transform), as types, and the elements that each takes.

use num_complex::Complex;

use crate::number::Real;
use crate::{Sample, Scalar};

/// A kind of transform that takes arrays of `T`. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "this transform does not take arrays of `{T}`",
    note = "`rfft` takes real numbers, and only a transform that keeps the type can run in place"
)]
pub trait Accepts<T: Sample>: Sealed {
    /// The elements of the result. Integers give the type that they are computed in.
    type Output: Scalar;
}

/// A kind that has lengths, a norm and a route: every one but [`Shift`]. This trait is sealed.
pub trait Spectral: Sealed {}

mod sealed {
    pub trait Sealed: Clone + PartialEq + Send + Sync + 'static {}
}
pub(super) use sealed::Sealed;

macro_rules! kinds {
    ($($(#[$doc:meta])* $name:ident: [$($bound:tt)*] => $output:ty;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name {}

        impl Sealed for $name {}

        impl<T: Sample<Promoted = S>, S: Scalar $($bound)*> Accepts<T> for $name {
            type Output = $output;
        }
    )*};
}

kinds! {
    /// Real or complex to complex: [`Fft`](super::Fft).
    Fourier: [] => Complex<S::Real>;
    /// Real to half a spectrum: [`Rfft`](super::Rfft).
    FromReal: [<Real = S> + Real] => Complex<S>;
    /// Half a spectrum to real: [`Irfft`](super::Irfft).
    ToReal: [] => S::Real;
    /// Half a Hermitian signal to its real spectrum: [`Hfft`](super::Hfft).
    FromHermitian: [] => S::Real;
    /// A real spectrum to half its signal: [`Ihfft`](super::Ihfft).
    ToHermitian: [<Real = S> + Real] => Complex<S>;
    /// [`Dct`](super::Dct).
    Cosine: [] => S;
    /// [`Dst`](super::Dst).
    Sine: [] => S;
    /// [`FftShift`](super::FftShift).
    Shift: [] => S;
}

impl Spectral for Fourier {}
impl Spectral for FromReal {}
impl Spectral for ToReal {}
impl Spectral for FromHermitian {}
impl Spectral for ToHermitian {}
impl Spectral for Cosine {}
impl Spectral for Sine {}
