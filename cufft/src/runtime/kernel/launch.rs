//! One launch of a user's kernel: its arguments, and its blocks and threads.

use std::fmt;

use super::{Argument, Kernel};
use crate::{DeviceRead, DeviceWrite, Element, Raw, Result, Stream};

/// The blocks of a launch and the threads of each, along x, y and z.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dimensions {
    /// CUDA's `gridDim`. If any is zero, nothing is launched.
    pub blocks: [usize; 3],
    /// CUDA's `blockDim`.
    pub threads: [usize; 3],
}

impl Dimensions {
    /// Blocks and threads along x alone.
    #[inline]
    pub fn new(blocks: usize, threads: usize) -> Self {
        Self {
            blocks: [blocks, 1, 1],
            threads: [threads, 1, 1],
        }
    }

    /// At least `len` threads, in blocks of 256.
    pub fn covering(len: usize) -> Self {
        Self::new(len.div_ceil(256), 256)
    }
}

/// The launch of one of this crate's kernels. One that needs clusters declares `__cluster_dims__`.
#[cfg(feature = "fft")]
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grid {
    pub blocks: usize,
    pub threads: usize,
    pub shared_bytes: usize,
}

/// A launch whose arguments are being collected. It borrows each buffer until it is enqueued, and orders
/// the kernel after that buffer's uses on other streams. A graph that captures it keeps them alive.
#[must_use]
pub struct Launch<'a> {
    kernel: &'a Kernel,
    stream: &'a Stream,
    /// The first failure is reported when the launch is enqueued.
    guards: Result<Vec<Raw<'a, u8>>>,
    /// The values of the arguments, and where each starts.
    bytes: Vec<u8>,
    starts: Vec<usize>,
}

impl<'a> Launch<'a> {
    pub(super) fn new(kernel: &'a Kernel, stream: &'a Stream) -> Self {
        let guards = stream
            .device()
            .check_same("kernel", &kernel.device)
            .map(|()| Vec::new());
        Self {
            kernel,
            stream,
            guards,
            bytes: Vec::new(),
            starts: Vec::new(),
        }
    }

    /// Adds a number, or a `#[repr(C)]` struct. A `usize` is an `unsigned long long`.
    pub fn value<T: Element>(mut self, value: T) -> Self {
        self.starts.push(self.bytes.len());
        self.bytes.extend(bytemuck::bytes_of(&value));
        self
    }

    /// Adds the address of a buffer that the kernel only reads.
    pub fn read<T: Element>(self, buffer: &'a (impl DeviceRead<T> + ?Sized)) -> Self {
        let guard = buffer.raw_on(self.stream);
        self.address(guard)
    }

    /// Adds the address of a buffer that the kernel may write.
    pub fn write<T: Element>(self, buffer: &'a mut (impl DeviceWrite<T> + ?Sized)) -> Self {
        let guard = buffer.raw_mut_on(self.stream).map(|guard| guard.into_raw());
        self.address(guard)
    }

    fn address<T: Element>(mut self, guard: Result<Raw<'a, T>>) -> Self {
        let address = guard
            .as_ref()
            .map_or(0, |guard| guard.as_ptr().expose_provenance());
        self.guards = self.guards.and_then(|mut guards| {
            guards.push(guard?.into_cast());
            Ok(guards)
        });
        self.value(address as u64)
    }

    /// Enqueues the kernel.
    ///
    /// # Errors
    ///
    /// If the kernel or a buffer is on another device, or if the GPU refuses the dimensions.
    ///
    /// # Safety
    ///
    /// The arguments match the kernel's parameters in number and type. The kernel touches no memory
    /// but the elements of the buffers that were added, writes only those that were added for writing,
    /// and assumes no alignment that they lack.
    #[doc(alias = "cuLaunchKernel")]
    pub unsafe fn enqueue(self, dimensions: Dimensions) -> Result<()> {
        let _guards = self.guards?;
        let argument = |&start: &usize| Argument::at(self.bytes[start..].as_ptr());
        let arguments = Vec::from_iter(self.starts.iter().map(argument));
        let Kernel {
            module,
            shared_bytes,
            ..
        } = self.kernel;
        // SAFETY: the caller's promise. The kernel is on the stream's device, and the guards are held.
        unsafe { module.launch(self.stream, dimensions, *shared_bytes, &arguments) }
    }
}

impl fmt::Debug for Launch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Launch({} arguments on {:?})",
            self.starts.len(),
            self.stream
        )
    }
}
