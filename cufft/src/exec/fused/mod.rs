//! The fused route of a transform: each axis, or small pair of axes, is one pass of our own kernel,
//! which also runs the stages before and after it.
//!
//! A [`Plan`] splits a [`Request`] into kernels, and `choice` weighs it against cuFFT.

mod chirp;
mod choice;
mod paired;
mod pass;
mod plan;
mod request;
mod source;
mod stage_text;

pub(super) use choice::{choose, gathers_slowly, takes};
pub(super) use plan::{Kernel, Plan};
pub(super) use request::{Filter, Request, Sink};
