//! The plan under every public one: its kind is a value, and its buffers are addresses.
//!
//! All checks on a transform and its buffers are here, shared by the CUDA and CPU plans.

use std::fmt;

#[cfg(feature = "cpu")]
use super::cpu;
use super::{Direction, ElementType, Kind, WorkArea, cuda};
use crate::backend::refuse_during_capture;
use crate::error::check_alignment;
use crate::layout::{Domain, Geometry, Shape};
use crate::{Error, Raw, Result, Stream};

pub(crate) struct RawPlan {
    kind: Kind,
    geometry: Geometry,
    device_plan: DevicePlan,
}

enum DevicePlan {
    Cuda(cuda::CudaPlan),
    #[cfg(feature = "cpu")]
    Cpu(Box<dyn cpu::CpuPlan>),
}

/// The memory under a pointer guard, with its type forgotten.
#[derive(Clone, Copy)]
pub(crate) struct Region {
    pub(crate) start: *mut u8,
    pub(crate) bytes: usize,
}

impl Region {
    #[inline]
    pub(crate) fn of<T>(raw: &Raw<'_, T>) -> Self {
        Self {
            start: raw.as_ptr().cast_mut().cast(),
            bytes: raw.len() * size_of::<T>(),
        }
    }

    /// cuFFT wants even real data aligned as the complex type is on the device.
    #[inline]
    fn check(self, what: &'static str, element: ElementType, expected: usize) -> Result<()> {
        if self.bytes < expected * element.bytes() {
            let actual = self.bytes / element.bytes();
            return Err(Error::Length {
                what,
                expected,
                actual,
            });
        }
        check_alignment(what, self.start.addr(), 2 * element.precision.bytes())
    }
}

/// Checks `shape` for a transform of this kind, on any device.
pub(super) fn check_shape(kind: Kind, shape: &Shape) -> Result<Geometry> {
    let geometry = Geometry::new(shape, kind.domain)?;
    if kind.precision.is_half() {
        let what = "this 16-bit transform";
        if let Some(length) = geometry.lengths().iter().find(|n| !n.is_power_of_two()) {
            let reason = format!("at length {length}; use a power of two, or f32");
            return Err(Error::Unsupported { what, reason });
        }
        let real = &geometry.apart()[usize::from(kind.domain == Domain::ComplexToReal)];
        if kind.domain != Domain::ComplexToComplex && real.stride() != 1 {
            let reason = "with a stride on its real side; pack that side, or use f32".into();
            return Err(Error::Unsupported { what, reason });
        }
    }
    Ok(geometry)
}

impl RawPlan {
    /// Plans for the stream's device, with a work area of its own.
    pub(crate) fn new(stream: &Stream, kind: Kind, shape: &Shape) -> Result<Self> {
        Self::assemble(stream, kind, shape, |geometry| {
            cuda::CudaPlan::in_one_call(stream, kind, geometry)
        })
    }

    /// A plan that can't run until it is given [`work_size`](Self::work_size) bytes.
    #[cfg(feature = "fft")]
    pub(crate) fn without_work_area(stream: &Stream, kind: Kind, shape: &Shape) -> Result<Self> {
        Self::assemble(stream, kind, shape, |geometry| {
            cuda::CudaPlan::in_steps(
                stream,
                kind,
                geometry,
                None,
                super::settings::Settings::manual(),
            )
        })
    }

    /// Checks the shape, and makes the plan for the stream's device.
    pub(super) fn assemble(
        stream: &Stream,
        kind: Kind,
        shape: &Shape,
        on_cuda: impl FnOnce(&Geometry) -> Result<cuda::CudaPlan>,
    ) -> Result<Self> {
        refuse_during_capture("planning")?;
        let geometry = check_shape(kind, shape)?;
        let device_plan = match stream.queue() {
            #[cfg(feature = "cpu")]
            None => DevicePlan::Cpu(cpu::plan(kind, &geometry)?),
            _ => DevicePlan::Cuda(on_cuda(&geometry)?),
        };
        Ok(Self {
            kind,
            geometry,
            device_plan,
        })
    }

    pub(crate) fn kind(&self) -> Kind {
        self.kind
    }

    pub(crate) fn geometry(&self) -> &Geometry {
        &self.geometry
    }

    /// `None` on the CPU.
    pub(super) fn cuda_mut(&mut self) -> Option<&mut cuda::CudaPlan> {
        match &mut self.device_plan {
            DevicePlan::Cuda(plan) => Some(plan),
            #[cfg(feature = "cpu")]
            DevicePlan::Cpu(_) => None,
        }
    }

    /// Multiplies every later result by `scale`, which only the CPU device can do.
    #[cfg(feature = "fft")]
    pub(crate) fn set_scale(&mut self, scale: f64) {
        match &mut self.device_plan {
            DevicePlan::Cpu(plan) => plan.set_scale(scale, self.geometry.lengths()),
            DevicePlan::Cuda(_) => assert_eq!(scale, 1.0),
        }
    }

    /// The bytes of work area that it needs: none on the CPU.
    pub(crate) fn work_size(&self) -> usize {
        match &self.device_plan {
            DevicePlan::Cuda(plan) => plan.work_size(),
            #[cfg(feature = "cpu")]
            DevicePlan::Cpu(_) => 0,
        }
    }

    /// `stream` is of the plan's device. After an error, the old area is still in use.
    pub(crate) fn set_work_area(&mut self, stream: &Stream, area: &WorkArea) -> Result<()> {
        area.lend(stream, self.work_size(), |_| Ok(()))?;
        match &mut self.device_plan {
            DevicePlan::Cuda(plan) => plan.set_work_area(stream, self.kind, &self.geometry, area),
            #[cfg(feature = "cpu")]
            DevicePlan::Cpu(_) => Ok(()),
        }
    }

    /// Checks both buffers and the direction, and enqueues the transform on `stream`, which may
    /// be any stream of the plan's device. `work` serves a plan that has no work area.
    ///
    /// # Safety
    ///
    /// The regions are disjoint, and lie in live guards made for `stream`. `output`'s guard is for
    /// writing, and so is `input`'s if the transform is complex to real.
    #[inline]
    pub(crate) unsafe fn run(
        &mut self,
        stream: &Stream,
        input: Region,
        output: Region,
        direction: Direction,
        work: Option<&WorkArea>,
    ) -> Result<()> {
        input.check("input", self.kind.input(), self.geometry.input_len())?;
        output.check("output", self.kind.output(), self.geometry.output_len())?;
        // SAFETY: the caller's promise, and the checks above.
        unsafe { self.launch(stream, input.start, output.start, direction, work) }
    }

    /// As [`run`](Self::run), in one buffer.
    ///
    /// # Safety
    ///
    /// The region lies in a live guard for writing, made for `stream`.
    #[inline]
    pub(crate) unsafe fn run_in_place(
        &mut self,
        stream: &Stream,
        buffer: Region,
        direction: Direction,
        work: Option<&WorkArea>,
    ) -> Result<()> {
        buffer.check(
            "buffer",
            self.kind.in_place(),
            self.geometry.in_place_len()?,
        )?;
        // SAFETY: the caller's promise, and the check above.
        unsafe { self.launch(stream, buffer.start, buffer.start, direction, work) }
    }

    /// # Safety
    ///
    /// Both addresses have passed [`Region::check`], and are guarded as [`run`](Self::run) says.
    unsafe fn launch(
        &mut self,
        stream: &Stream,
        input: *mut u8,
        output: *mut u8,
        direction: Direction,
        work: Option<&WorkArea>,
    ) -> Result<()> {
        self.kind.check_direction(direction)?;
        match &mut self.device_plan {
            // SAFETY: the caller's promise.
            DevicePlan::Cuda(plan) => unsafe {
                plan.run(stream, self.kind, [input, output], direction, work)
            },
            #[cfg(feature = "cpu")]
            DevicePlan::Cpu(plan) => {
                crate::Device::cpu().check_same("stream", stream.device())?;
                let sides = match input == output {
                    true => self.geometry.in_place()?,
                    false => self.geometry.apart(),
                };
                // SAFETY: the caller's promise, for a stream of the CPU device.
                unsafe { plan.run(sides, input, output, direction) };
                Ok(())
            }
        }
    }
}

impl fmt::Debug for RawPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (batch, lengths) = (self.geometry.batch(), self.geometry.lengths());
        write!(f, "Plan({batch} of {lengths:?}, {})", self.kind)
    }
}
