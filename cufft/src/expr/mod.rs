//! Your own formulas on arrays, fused into the transforms around them.
//!
//! An [`Expr`] reads like NumPy, and computes nothing until it is built. [`build`] plans it in as few
//! passes over memory as it can, and gives a [`PreparedExpr`] to run on any arrays of those shapes:
//!
//! ```
//! use cufft::expr::{self, Expr};
//! use cufft::fft::{Irfft, Rfft};
//!
//! let stream = cufft::Device::best()?.stream()?;
//!
//! // irfft(rfft(x) * exp(-(rfftfreq(256) / width) ** 2))
//! let x = Expr::<f32>::input([16, 256]);
//! let width = Expr::<f32>::scalar();
//! let gain = (-(Expr::<f32>::rfftfreq(256, 1.0) / &width).powi(2)).exp();
//! let smooth = (x.transform(&Rfft::new()) * gain).transform(&Irfft::new());
//!
//! let mut blur = expr::build(&stream, (&x, &width), &smooth)?;
//! let rows = stream.upload(&[3.0; 16 * 256])?;
//! let result = blur.apply((&rows, 0.05))?;
//! assert!((stream.download(&result)?[0] - 3.0).abs() < 1e-5);
//! # Ok::<(), cufft::Error>(())
//! ```
//!
//! Types are checked when your program is compiled. A mistake in a shape or an axis is carried along
//! by the expression, and [`build`] returns it. No text of yours reaches the GPU's compiler.

mod arguments;
mod formula;
mod functions;
mod operators;
mod prepared;
mod reductions;
mod shapes;
mod transforms;
mod value;

pub use arguments::{Arguments, Exprs, Samples, Targets};
pub use operators::{Promote, Term};
pub use prepared::{PreparedExpr, build};
pub use reductions::{Axes, KeepDims};
pub use transforms::Transformation;
pub use value::{Expr, MAX_DEPTH, MAX_OPERATIONS};
