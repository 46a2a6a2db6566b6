//! Loads a compiled kernel into a context, and launches it.

use std::ffi::CStr;
use std::marker::PhantomData;
use std::ptr;
use std::sync::Arc;

use cufft_sys::driver::{CUfunc_st, CUfunction_attribute, CUmod_st};

use super::Dimensions;
use crate::backend::{Access, Context, Handle, Resource, Tracker, cu, refuse_during_capture};
use crate::error::log;
use crate::{Device, Error, Result, Stream};

/// One `extern "C" __global__` function, in a module of its own.
pub(crate) struct Module {
    context: Arc<Context>,
    module: Handle<CUmod_st>,
    function: Handle<CUfunc_st>,
    tracker: Tracker,
}

/// A borrowed value for one of a kernel's parameters.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Argument<'a>(usize, PhantomData<&'a ()>);

impl<'a> Argument<'a> {
    #[cfg(all(test, feature = "fft"))]
    pub(crate) fn new<T: Copy>(value: &'a T) -> Self {
        Self::at(value)
    }

    /// The value that starts at `address`.
    pub(crate) fn at<T>(address: *const T) -> Self {
        Self(address.expose_provenance(), PhantomData)
    }
}

impl Module {
    /// Loads the function `name`, for launches with up to `shared_bytes` of dynamic shared memory.
    ///
    /// # Safety
    ///
    /// `image` is a whole cubin, or terminated PTX.
    pub(crate) unsafe fn load(
        device: &Device,
        image: &[u8],
        name: &CStr,
        shared_bytes: usize,
    ) -> Result<Arc<Self>> {
        refuse_during_capture("loading a kernel")?;
        let context = device.cuda_context("a kernel")?;
        context.toolkit()?;
        let (_current, driver) = (context.enter()?, context.driver);
        let mut module = ptr::null_mut();
        // SAFETY: the caller vouches for the image, and `module` is a valid place.
        let load = || unsafe { cu!(driver, cuModuleLoadData(&mut module, image.as_ptr().cast())) };
        device.retrying(load)?;
        let mut kernel = Self {
            context: Arc::clone(context),
            module: Handle(module),
            function: Handle(ptr::null_mut()),
            tracker: Tracker::default(),
        };
        let limit = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        let function = &mut kernel.function.0;
        // SAFETY: the module is live, the name is terminated, and `function` is a valid place.
        unsafe {
            cu!(driver, cuModuleGetFunction(function, module, name.as_ptr()))?;
            cu!(
                driver,
                cuFuncSetAttribute(
                    *function,
                    limit,
                    shared_bytes.try_into().unwrap_or(i32::MAX)
                )
            )?;
        }
        Ok(Arc::new(kernel))
    }

    /// The most blocks that a cluster can have in such a launch.
    #[cfg(feature = "fft")]
    pub(crate) fn max_cluster(&self, grid: super::Grid) -> Result<usize> {
        let (_current, driver) = (self.context.enter()?, self.context.driver);
        let config = cufft_sys::driver::CUlaunchConfig {
            gridDimX: grid.blocks as u32,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: grid.threads as u32,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: grid.shared_bytes as u32,
            hStream: ptr::null_mut(),
            attrs: ptr::null_mut(),
            numAttrs: 0,
        };
        let (mut size, function) = (0, self.function.0);
        // SAFETY: the function is live, and both pointers are valid.
        unsafe {
            cu!(
                driver,
                cuOccupancyMaxPotentialClusterSize(&mut size, function, &config)
            )
        }?;
        Ok(size as usize)
    }

    /// Enqueues the kernel, and keeps it alive until it has run. No blocks means no launch.
    ///
    /// # Safety
    ///
    /// `stream` is of the kernel's device. `arguments` match its parameters, and the caller holds
    /// guards for all the memory that it touches.
    #[inline]
    pub(crate) unsafe fn launch(
        self: &Arc<Self>,
        stream: &Stream,
        dimensions: Dimensions,
        shared_bytes: usize,
        arguments: &[Argument<'_>],
    ) -> Result<()> {
        let Dimensions { blocks, threads } = dimensions;
        if blocks.contains(&0) {
            return Ok(());
        }
        if blocks
            .iter()
            .chain(&threads)
            .any(|&count| count > i32::MAX as usize)
        {
            let problem =
                format!("{blocks:?} blocks of {threads:?} threads exceed one launch's 2^31");
            return Err(Error::invalid("launch", problem));
        }
        let queue = stream.cuda_queue("a kernel")?;
        let _use = queue.track(self, Access::Read)?;
        let launch = queue.enter()?;
        // SAFETY: the caller's promise. The driver only reads the arguments, during the call.
        unsafe {
            cu!(
                self.context.driver,
                cuLaunchKernel(
                    self.function.0,
                    blocks[0] as u32,
                    blocks[1] as u32,
                    blocks[2] as u32,
                    threads[0] as u32,
                    threads[1] as u32,
                    threads[2] as u32,
                    shared_bytes as u32,
                    launch.stream,
                    arguments.as_ptr().cast_mut().cast(),
                    ptr::null_mut(),
                )
            )
        }
    }
}

impl Resource for Module {
    #[inline]
    fn tracker(&self) -> &Tracker {
        &self.tracker
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        let (context, module) = (Arc::clone(&self.context), Handle(self.module.0));
        self.tracker.release_after_uses(move || {
            let (_current, module) = (context.enter(), module);
            // SAFETY: the module is ours, and its launches have finished.
            log(unsafe { cu!(context.driver, cuModuleUnload(module.0)) });
        });
    }
}
