//! Kernels from CUDA C++: compiling them with NVRTC, keeping them in memory and on disk, and launching them.

pub(crate) mod cache;
mod disk;
mod launch;
mod module;

use std::ffi::CString;
use std::fmt;
use std::sync::Arc;

#[cfg(feature = "fft")]
pub(crate) use launch::Grid;
pub use launch::{Dimensions, Launch};
pub(crate) use module::{Argument, Module};

use crate::backend::refuse_during_capture;
use crate::{Device, Error, Result, Stream};

/// A kernel of your own, compiled for one GPU. Clones are the same kernel.
///
/// ```no_run
/// use cufft::Device;
/// use cufft::runtime::{Dimensions, Kernel};
///
/// const SOURCE: &str = r#"
///     extern "C" __global__ void add(float* x, float amount, unsigned len) {
///         const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
///         if (i < len) x[i] += amount;
///     }"#;
///
/// let stream = Device::cuda(0)?.stream()?;
/// let mut x = stream.zeros::<f32>(1000)?;
/// let add = Kernel::compile(stream.device(), SOURCE, "add")?;
/// let launch = add.on(&stream).write(&mut x).value(0.5_f32).value(1000_u32);
/// // SAFETY: these are the kernel's parameters, and it stays inside `x`.
/// unsafe { launch.enqueue(Dimensions::covering(1000)) }?;
/// # Ok::<(), cufft::Error>(())
/// ```
#[derive(Clone)]
pub struct Kernel {
    module: Arc<Module>,
    device: Device,
    shared_bytes: usize,
}

impl Kernel {
    /// Compiles the `extern "C" __global__` function `name` of `source`, which is C++17 with no headers.
    ///
    /// The result is kept in memory and on disk, as this crate's own kernels are, so the same source
    /// compiles only once.
    ///
    /// # Errors
    ///
    /// [`Error::Compile`] has the compiler's messages. It also fails if there is no such function, on
    /// the CPU device, and for a new kernel during graph capture.
    #[doc(alias = "nvrtcCompileProgram")]
    pub fn compile(device: &Device, source: &str, name: &str) -> Result<Self> {
        Self::compile_with_shared_memory(device, source, name, 0)
    }

    /// As [`compile`](Self::compile), for launches that give each block `bytes` of `extern __shared__` memory.
    pub fn compile_with_shared_memory(
        device: &Device,
        source: &str,
        name: &str,
        bytes: usize,
    ) -> Result<Self> {
        device.cuda_context("a kernel")?;
        let entry =
            CString::new(name).map_err(|error| Error::invalid("kernel name", error.to_string()))?;
        let code = cache::Code {
            source: source.into(),
            entry: entry.into(),
            shared_bytes: bytes,
        };
        let module = cache::load(device, vec![code]).map_err(|error| match error {
            Error::Cuda {
                call: "cuModuleGetFunction",
                ..
            } => Error::invalid(
                "kernel name",
                format!("the source has no `extern \"C\" __global__` function {name:?}"),
            ),
            error => error,
        })?;
        Ok(Self {
            module: Arc::clone(&module[0]),
            device: device.clone(),
            shared_bytes: bytes,
        })
    }

    /// Starts a launch on `stream`. Give it the arguments in the order of the kernel's parameters.
    pub fn on<'a>(&'a self, stream: &'a Stream) -> Launch<'a> {
        Launch::new(self, stream)
    }

    /// Unloads every kernel that nothing holds. The cache on disk stays.
    pub fn clear_cache() -> Result<()> {
        refuse_during_capture("clearing the cache")?;
        cache::clear();
        Ok(())
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel(on {})", self.device)
    }
}
