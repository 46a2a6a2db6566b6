//! The arrays that a program is planned for, and those that it is given at a run.

use crate::array::ArrayLayout;
use crate::error::{check_len, check_min_len};
use crate::ir::{ArrayRef, Buffer, Type};
use crate::{DeviceRead, DeviceWrite, Raw, Result, Sample, Stream};

/// All that a program knows of one of its arguments.
///
/// The argument's buffer starts at the array's lowest element, so that arrays which differ only in
/// their offset share a program.
#[derive(Clone)]
pub(crate) struct Parameter {
    pub element: Type,
    pub layout: ArrayLayout,
    pub is_writable: bool,
    /// Whether the buffer is aligned as a complex number is on the device.
    pub is_aligned: bool,
}

impl Parameter {
    /// For an array with `layout`, in memory that starts aligned.
    pub(crate) fn new(element: Type, layout: &ArrayLayout, is_writable: bool) -> Self {
        let lowest = layout.bounds().start as usize;
        let mut layout = layout.clone();
        layout.offset -= lowest;
        Self {
            element,
            layout,
            is_writable,
            is_aligned: element.is_complex() || lowest.is_multiple_of(2),
        }
    }

    pub(crate) fn array(&self, argument: usize) -> ArrayRef {
        ArrayRef {
            buffer: Buffer::Argument(argument),
            element: self.element,
            layout: self.layout.clone(),
        }
    }

    /// Whether `binding` is such an array, however it is aligned.
    #[inline]
    pub(super) fn describes(&self, binding: &Binding<'_>) -> bool {
        let (own, given) = (&self.layout, binding.layout);
        (self.element, self.is_writable) == (binding.element, binding.is_writable)
            && own.shape().iter().eq(given.shape())
            && own.strides().iter().eq(given.strides())
    }
}

/// An array for one run. Its memory covers its layout, and is guarded for work on its stream.
pub(crate) struct Binding<'a> {
    pub(super) stream: &'a Stream,
    pub(super) layout: &'a ArrayLayout,
    pub(super) element: Type,
    pub(super) is_writable: bool,
    /// The address of the lowest element.
    pub(super) start: *mut u8,
    what: &'static str,
    guard: Raw<'a, u8>,
}

impl<'a> Binding<'a> {
    #[inline]
    pub(crate) fn input<T: Sample>(
        what: &'static str,
        stream: &'a Stream,
        buffer: &'a (impl DeviceRead<T> + ?Sized),
        layout: &'a ArrayLayout,
    ) -> Result<Self> {
        Self::new(what, stream, buffer.raw_on(stream)?, layout, false)
    }

    #[inline]
    pub(crate) fn output<T: Sample>(
        what: &'static str,
        stream: &'a Stream,
        buffer: &'a mut (impl DeviceWrite<T> + ?Sized),
        layout: &'a ArrayLayout,
    ) -> Result<Self> {
        Self::new(
            what,
            stream,
            buffer.raw_mut_on(stream)?.into_raw(),
            layout,
            true,
        )
    }

    #[inline]
    fn new<T: Sample>(
        what: &'static str,
        stream: &'a Stream,
        guard: Raw<'a, T>,
        layout: &'a ArrayLayout,
        is_writable: bool,
    ) -> Result<Self> {
        let bounds = layout.bounds();
        check_min_len(what, bounds.end as usize, guard.len())?;
        Ok(Self {
            stream,
            layout,
            element: T::STORED,
            is_writable,
            start: guard
                .as_ptr()
                .wrapping_add(bounds.start as usize)
                .cast_mut()
                .cast(),
            what,
            guard: guard.into_cast(),
        })
    }

    /// Refuses memory that is longer than the layout.
    #[inline]
    pub(crate) fn check_exact(&self) -> Result<()> {
        let len = self.layout.buffer_len();
        if self.guard.len() == len * self.element.bytes() {
            return Ok(());
        }
        check_len(self.what, len, self.guard.len() / self.element.bytes())
    }

    #[inline]
    pub(super) fn is_aligned(&self) -> bool {
        self.start.addr() & (2 * self.element.real().bytes() - 1) == 0
    }

    pub(crate) fn parameter(&self) -> Parameter {
        Parameter {
            is_aligned: self.is_aligned(),
            ..Parameter::new(self.element, self.layout, self.is_writable)
        }
    }
}
