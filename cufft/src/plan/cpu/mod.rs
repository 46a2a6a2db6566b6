//! A plan's implementation on the CPU device: rustfft and realfft, one axis after another.

mod lines;
mod memory;
mod passes;
mod stored;

use num_complex::Complex;
use rustfft::num_traits::One;
use rustfft::{FftNum, FftPlanner};

use self::lines::Array;
use self::passes::{ComplexPass, ForwardPass, InversePass};
use self::stored::Stored;
use super::{Direction, Kind, Precision};
use crate::layout::{Domain, Geometry, MAX_RANK, Strides};
use crate::{Error, Result};

/// The longest axis that the CPU device transforms. The batch has no such limit.
pub const MAX_CPU_LENGTH: usize = 1 << 27;

/// A planned transform. It owns all the memory that it needs to run.
pub(super) trait CpuPlan: Send + Sync {
    /// Multiplies every later result by `scale`.
    #[cfg(feature = "fft")]
    fn set_scale(&mut self, scale: f64, lengths: &[usize]);

    /// Transforms `input` into `output`.
    ///
    /// # Safety
    ///
    /// `sides` is the planned geometry's `in_place` if the pointers are equal, and its `apart`
    /// for disjoint buffers. Both are aligned and valid over their spans, with no other writer.
    /// `output`, and the input of a complex-to-real transform, have no other reader either.
    unsafe fn run(
        &mut self,
        sides: &[Strides; 2],
        input: *mut u8,
        output: *mut u8,
        direction: Direction,
    );
}

pub(super) fn plan(kind: Kind, geometry: &Geometry) -> Result<Box<dyn CpuPlan>> {
    if let Some(length) = geometry.lengths().iter().find(|&&n| n > MAX_CPU_LENGTH) {
        let problem = format!("the CPU device takes up to {MAX_CPU_LENGTH}, not {length}");
        return Err(Error::invalid("length", problem));
    }
    Ok(match kind.precision {
        #[cfg(feature = "half")]
        Precision::F16 => Box::new(Passes::<half::f16>::new(kind, geometry)?),
        #[cfg(feature = "half")]
        Precision::Bf16 => Box::new(Passes::<half::bf16>::new(kind, geometry)?),
        Precision::F32 => Box::new(Passes::<f32>::new(kind, geometry)?),
        Precision::F64 => Box::new(Passes::<f64>::new(kind, geometry)?),
    })
}

enum LastAxis<S: Stored> {
    Complex(ComplexPass<S>),
    Forward(ForwardPass<S>),
    Inverse(InversePass<S>),
}

/// The last axis moves the data between the buffers; the others work on the complex side.
struct Passes<S: Stored> {
    last: LastAxis<S>,
    /// Each with its part of the scale.
    others: Vec<(ComplexPass<S>, S::Wide)>,
    /// The part that the pass along the last axis applies.
    scale: S::Wide,
}

impl<S: Stored<Wide: FftNum>> Passes<S> {
    fn new(kind: Kind, geometry: &Geometry) -> Result<Self> {
        let planner = &mut FftPlanner::new();
        let [input, output] = geometry.apart();
        let (last, complex) = match kind.domain {
            Domain::ComplexToComplex => {
                let pass = ComplexPass::new(planner, [input, output], MAX_RANK, None)?;
                (LastAxis::Complex(pass), output)
            }
            Domain::RealToComplex => (LastAxis::Forward(ForwardPass::new(input, output)?), output),
            Domain::ComplexToReal => (LastAxis::Inverse(InversePass::new(output)?), input),
        };
        let others = (1..MAX_RANK)
            .filter(|&axis| complex.extents[axis] > 1)
            .map(|axis| {
                Ok((
                    ComplexPass::new(planner, [complex; 2], axis, kind.direction())?,
                    One::one(),
                ))
            })
            .collect::<Result<_>>()?;
        Ok(Self {
            last,
            others,
            scale: One::one(),
        })
    }
}

impl<S: Stored<Wide: FftNum>> CpuPlan for Passes<S> {
    #[cfg(feature = "fft")]
    fn set_scale(&mut self, mut scale: f64, lengths: &[usize]) {
        let narrow = |scale| {
            rustfft::num_traits::FromPrimitive::from_f64(scale).expect("any float converts")
        };
        let (whole, all) = (scale, lengths.iter().map(|&n| n as f64).product());
        let outer = lengths[..lengths.len() - 1].iter().filter(|&&n| n > 1);
        for ((_, own), &length) in self.others.iter_mut().zip(outer) {
            let part = crate::number::scale_of_step(whole, length as f64, all);
            (*own, scale) = (narrow(part), scale / part);
        }
        self.scale = narrow(scale);
    }

    unsafe fn run(
        &mut self,
        [from, to]: &[Strides; 2],
        input: *mut u8,
        output: *mut u8,
        direction: Direction,
    ) {
        let mut other_axes = |array: &Array<Complex<S>>| {
            for (pass, scale) in &mut self.others {
                // SAFETY: the caller lets us write this side, whose elements are all distinct.
                unsafe { pass.run(array, array, direction, *scale) };
            }
        };
        let (source, target) = (Array(input.cast(), from), Array(output.cast(), to));
        // SAFETY: the caller's promise. `Geometry` has checked that written elements are distinct,
        // and that in place each row covers only its own input.
        unsafe {
            match &mut self.last {
                LastAxis::Complex(pass) => {
                    pass.run(&source, &target, direction, self.scale);
                    other_axes(&target);
                }
                LastAxis::Forward(pass) => {
                    pass.run(&Array(input.cast(), from), &target, self.scale);
                    other_axes(&target);
                }
                LastAxis::Inverse(pass) => {
                    other_axes(&source);
                    pass.run(&source, &Array(output.cast(), to), self.scale);
                }
            }
        }
    }
}
