//! How operations reach memory, whichever crate owns it.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::slice;

use crate::backend::{Use, refuse_during_capture};
use crate::error::check_alignment;
use crate::{Device, Element, Result, Stream};

/// Memory that operations can read. Implement it to pass another crate's buffers without a copy.
///
/// # Safety
///
/// [`raw_on`](Self::raw_on) must return a guard that was made for that `stream`: either by another
/// implementation, or by [`Raw::foreign`] under its rules. Bounds are checked against the guard's
/// length, so a [`len`](Self::len) that differs from it can cause an error, but no stray access.
pub unsafe trait DeviceRead<T: Element> {
    /// The number of elements.
    fn len(&self) -> usize;

    /// Whether there are no elements.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The row-major shape of the elements, if they have one. The module `ops` broadcasts by it.
    fn array_shape(&self) -> Option<&[usize]> {
        None
    }

    /// Gives the address, for work that reads it on `stream`.
    ///
    /// That work comes after earlier writes on any stream, and later writes and the final free
    /// come after it, if it is enqueued while the guard lives.
    fn raw_on<'a>(&'a self, stream: &'a Stream) -> Result<Raw<'a, T>>;
}

/// Memory that operations can write.
///
/// # Safety
///
/// As for [`DeviceRead`], with [`RawMut::foreign`].
pub unsafe trait DeviceWrite<T: Element>: DeviceRead<T> {
    /// Gives the address, for work that reads or writes it on `stream`.
    ///
    /// That work comes after all earlier uses on any stream, and all later ones come after it, if
    /// it is enqueued while the guard lives.
    fn raw_mut_on<'a>(&'a mut self, stream: &'a Stream) -> Result<RawMut<'a, T>>;
}

/// The address of memory that one stream may read. Hold it until the work is enqueued.
///
/// On the CPU device the address is an ordinary host pointer.
pub struct Raw<'a, T> {
    start: *mut T,
    len: usize,
    _use: Use<'a>,
    _foreign: Option<Box<dyn Guard + 'a>>,
}

/// The address of memory that one stream may write. Hold it until the work is enqueued.
#[derive(Debug)]
pub struct RawMut<'a, T> {
    raw: Raw<'a, T>,
    _unique: PhantomData<&'a mut [T]>,
}

/// Anything, kept for its `Drop`.
trait Guard {}

impl<T> Guard for T {}

impl<'a, T> Raw<'a, T> {
    #[inline]
    pub(super) fn new(start: *mut T, len: usize, tracked: Use<'a>) -> Self {
        Self {
            start,
            len,
            _use: tracked,
            _foreign: None,
        }
    }

    /// Wraps another crate's memory, which belongs to `device`, for use on `stream`. `guard` is
    /// dropped once the work is enqueued, so that the owner can record the use.
    ///
    /// It refuses a stream of another device, a misaligned address, and graph capture, since a
    /// graph could not keep the memory alive.
    ///
    /// # Safety
    ///
    /// `start` points to `len` initialised elements on `device`. Work enqueued on `stream` while
    /// the result lives must come after earlier writes, and before later writes and the free.
    pub unsafe fn foreign(
        device: &Device,
        start: *const T,
        len: usize,
        stream: &Stream,
        guard: impl Sized + 'a,
    ) -> Result<Self> {
        stream.device().check_same("buffer", device)?;
        refuse_during_capture("using memory that a graph can't keep alive")?;
        let start = start.cast_mut();
        let raw = Self {
            _foreign: Some(Box::new(guard)),
            ..Self::new(start, len, Use::none())
        };
        raw.check_alignment("buffer", align_of::<T>())?;
        Ok(raw)
    }

    /// The address of the first element.
    #[inline]
    pub fn as_ptr(&self) -> *const T {
        self.start
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    pub(crate) fn check_alignment(&self, what: &'static str, required: usize) -> Result<()> {
        check_alignment(what, self.start.addr(), required)
    }

    /// The same memory, as complex numbers instead of their parts, or the other way round.
    #[inline]
    pub(crate) fn into_cast<U: Element>(self) -> Raw<'a, U>
    where
        T: Element,
    {
        assert!(align_of::<U>() <= align_of::<T>());
        Raw {
            start: self.start.cast(),
            len: self.len * size_of::<T>() / size_of::<U>(),
            _use: self._use,
            _foreign: self._foreign,
        }
    }

    /// # Safety
    ///
    /// The guard was made for a stream of the CPU device.
    pub(crate) unsafe fn on_cpu(&self) -> &[T] {
        if self.is_empty() {
            return &[];
        }
        // SAFETY: CPU memory is host memory, initialised, and borrowed for as long as the guard.
        unsafe { slice::from_raw_parts(self.start, self.len) }
    }
}

impl<'a, T> RawMut<'a, T> {
    #[inline]
    pub(crate) fn new(raw: Raw<'a, T>) -> Self {
        let _unique = PhantomData;
        Self { raw, _unique }
    }

    /// As [`Raw::foreign`], for writing.
    ///
    /// # Safety
    ///
    /// As for [`Raw::foreign`]. Also, nothing else uses the elements while the result lives, and
    /// the work must be ordered against earlier and later reads too.
    pub unsafe fn foreign(
        device: &Device,
        start: *mut T,
        len: usize,
        stream: &Stream,
        guard: impl Sized + 'a,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Raw::foreign(device, start, len, stream, guard) }.map(Self::new)
    }

    /// The address of the first element.
    #[inline]
    pub fn as_mut_ptr(&self) -> *mut T {
        self.raw.start
    }

    #[inline]
    pub(crate) fn into_cast<U: Element>(self) -> RawMut<'a, U>
    where
        T: Element,
    {
        RawMut::new(self.raw.into_cast())
    }

    /// The same guard, which still orders the use as a write.
    #[cfg(feature = "kernel")]
    #[inline]
    pub(crate) fn into_raw(self) -> Raw<'a, T> {
        self.raw
    }

    /// # Safety
    ///
    /// The guard was made for a stream of the CPU device.
    pub(crate) unsafe fn on_cpu_mut(&mut self) -> &mut [T] {
        if self.is_empty() {
            return &mut [];
        }
        // SAFETY: as in `on_cpu`, and the borrow is exclusive.
        unsafe { slice::from_raw_parts_mut(self.raw.start, self.raw.len) }
    }
}

impl<'a, T> Deref for RawMut<'a, T> {
    type Target = Raw<'a, T>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.raw
    }
}

impl<T> fmt::Debug for Raw<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Raw({} elements at {:p})", self.len, self.start)
    }
}
