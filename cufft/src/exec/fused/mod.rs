//! The fused route of a transform: each axis, or small pair of axes, is one pass of our own kernel,
//! which also runs the stages before and after it. A long axis is first split into `digits`.
//!
//! A [`Plan`] splits a [`Request`] into kernels, and `choice` weighs it against cuFFT.

mod chirp;
mod choice;
mod digits;
mod paired;
mod pass;
mod plan;
mod request;
mod runs;
mod source;
mod splits;
mod stage_text;

pub(super) use choice::{choose, gathers_slowly, has_digits, is_long, takes};
pub(super) use plan::{Kernel, Plan};
pub(super) use request::{Filter, Request, Sink};
