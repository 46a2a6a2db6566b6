//! Compiles CUDA C++ with NVRTC. It needs no GPU.

use std::ffi::{CStr, CString, c_char};
use std::ptr;

use cufft_sys::nvrtc::{Nvrtc, nvrtcProgram, nvrtcResult};
use cufft_sys::{Toolkit, Unavailable};

use crate::backend::{ForeignCall, Library, gpu_count};
use crate::error::log;
use crate::{Error, Result};

/// Calls an NVRTC function, and maps its status. The caller supplies the `unsafe` block.
macro_rules! nvrtc {
    ($compiler:expr, $function:ident($($argument:expr),*)) => {{
        let _call = ForeignCall::begin();
        $compiler.check(stringify!($function), $compiler.0.$function($($argument),*))
    }};
}

#[derive(Clone, Copy)]
pub(crate) struct Compiler(&'static Nvrtc);

/// Source that has compiled.
pub(crate) struct Program {
    compiler: Compiler,
    raw: nvrtcProgram,
}

impl Compiler {
    pub(crate) fn load() -> Result<Self> {
        Library::Nvrtc.load(|| Ok(Self(Toolkit::load()?.nvrtc()?)))
    }

    /// The CUDA release, such as `(13, 0)`.
    #[cfg(feature = "kernel")]
    pub(crate) fn version(self) -> Result<(i32, i32)> {
        let (mut major, mut minor) = (0, 0);
        // SAFETY: both places are valid.
        unsafe { nvrtc!(self, nvrtcVersion(&mut major, &mut minor)) }?;
        Ok((major, minor))
    }

    /// The architectures that it can compile for, in rising order: 90 stands for `sm_90`.
    pub(crate) fn architectures(self) -> Result<Vec<i32>> {
        let architectures = Library::Nvrtc.load(|| Toolkit::load()?.architectures())?;
        Ok(architectures.iter().map(|&known| known as i32).collect())
    }

    /// A mistake in the source or the options is an [`Error::Compile`], with the compiler's log.
    pub(crate) fn compile(self, source: &str, options: &[impl AsRef<str>]) -> Result<Program> {
        let source = c_string(source)?;
        let options = options.iter().map(|option| c_string(option.as_ref()));
        let options = options.collect::<Result<Vec<_>>>()?;
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let (mut raw, name, none) = (ptr::null_mut(), c"source.cu".as_ptr(), ptr::null());
        // SAFETY: the strings are terminated, and there are no headers.
        unsafe {
            nvrtc!(
                self,
                nvrtcCreateProgram(&mut raw, source.as_ptr(), name, 0, none, none)
            )
        }?;
        let program = Program {
            compiler: self,
            raw,
        };
        let count = options.len() as i32;
        // SAFETY: the program is live, and so are `count` terminated options.
        let status = unsafe { nvrtc!(self, nvrtcCompileProgram(raw, count, options.as_ptr())) };
        Library::Nvrtc.renew_exit_handler();
        match status {
            // `NVRTC_ERROR_INVALID_OPTION` and `NVRTC_ERROR_COMPILATION`.
            Err(Error::Cuda { code, .. }) if code == 5 || code == 6 => {
                // An invalid option is how NVRTC refuses a GPU that its version has dropped.
                if code == 5 {
                    let toolkit = Toolkit::load()?;
                    (0..gpu_count()?).try_for_each(|gpu| toolkit.check_gpu(gpu))?;
                }
                let log = program.log()?;
                Err(Error::Compile { log })
            }
            status => status.map(|()| program),
        }
    }

    fn check(self, call: &'static str, status: Result<nvrtcResult, Unavailable>) -> Result<()> {
        let status = status?;
        if status == nvrtcResult::NVRTC_SUCCESS {
            return Ok(());
        }
        // SAFETY: NVRTC returns a static string for any code.
        let description = unsafe { CStr::from_ptr(self.0.nvrtcGetErrorString(status)?) };
        Err(Error::Cuda {
            call,
            code: status.0,
            description: description.to_string_lossy().into(),
        })
    }
}

/// Defines a method that fetches one of a program's products, by its pair of C functions.
macro_rules! product {
    ($(#[$attribute:meta])* $name:ident, $size:ident, $get:ident) => {
        $(#[$attribute])*
        pub(crate) fn $name(&self) -> Result<Vec<u8>> {
            let mut size = 0;
            // SAFETY: the program is live, and `size` is a valid place.
            unsafe { nvrtc!(self.compiler, $size(self.raw, &mut size)) }?;
            let mut bytes = vec![0; size];
            // SAFETY: the vector has the size that NVRTC just gave.
            unsafe { nvrtc!(self.compiler, $get(self.raw, bytes.as_mut_ptr().cast::<c_char>())) }?;
            Ok(bytes)
        }
    };
}

impl Program {
    product!(
        /// Machine code, after `-arch=sm_XY`.
        #[cfg(feature = "kernel")]
        cubin, nvrtcGetCUBINSize, nvrtcGetCUBIN
    );
    product!(
        /// Terminated text, after `-arch=compute_XY`.
        #[cfg(feature = "kernel")]
        ptx, nvrtcGetPTXSize, nvrtcGetPTX
    );
    product!(
        /// Input for the linker, after `-dlto`.
        lto_ir, nvrtcGetLTOIRSize, nvrtcGetLTOIR
    );
    product!(log_bytes, nvrtcGetProgramLogSize, nvrtcGetProgramLog);

    /// Errors and warnings, and what `--ptxas-options=-v` reports.
    pub(crate) fn log(&self) -> Result<String> {
        let text = String::from_utf8_lossy(&self.log_bytes()?).into_owned();
        Ok(text.trim_end_matches(['\0', '\n']).into())
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the program is ours.
        log(unsafe { nvrtc!(self.compiler, nvrtcDestroyProgram(&mut self.raw)) });
    }
}

fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|error| Error::invalid("device code", error.to_string()))
}
