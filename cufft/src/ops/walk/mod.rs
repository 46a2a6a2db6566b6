//! Visits each element of a strided output once: with a kernel on a GPU, and by rows on the CPU.
//!
//! A primitive is a [`Stage`] of CUDA C++ (see `walk.cuh`) beside a function that does the same for
//! one row on the CPU.

mod kernel;

use std::cmp::Reverse;
use std::sync::Arc;

use num_complex::Complex64;
use rayon::prelude::*;
use smallvec::SmallVec;

use self::kernel::Launch;
use crate::backend::with_cores;
use crate::number::ElementType;
use crate::runtime::Kernel;
use crate::{Device, Result, Stream};

/// The most dimensions that a walk may have.
pub(crate) const MAX_DIMS: usize = 33;

/// The side of the squares in which a transposing walk goes.
const TILE: usize = 32;

/// The elements that the CPU gives to one thread at a time.
const TASK: usize = 1 << 16;

/// One axis of the output, and how each operand follows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Dim {
    pub extent: usize,
    /// Of the output, the first input and the second input.
    pub strides: [isize; 3],
    /// The first input has this many entries; past them it counts as zero.
    pub limit: usize,
    /// Entry `i` of the output comes from entry `(i + shift) % extent`.
    pub shift: usize,
    /// If not zero, the mirror image of entry `i` is `(period - i) % period`.
    pub period: usize,
    /// The stage treats this axis specially, and knows it as `MARKED`. There is at most one.
    pub is_marked: bool,
}

impl Dim {
    pub(crate) fn new(extent: usize, strides: [isize; 3]) -> Self {
        Self {
            extent,
            strides,
            limit: extent,
            shift: 0,
            period: 0,
            is_marked: false,
        }
    }

    pub(crate) fn is_plain(&self) -> bool {
        *self == Self::new(self.extent, self.strides)
    }
}

/// The device's half of a primitive.
#[derive(Clone, Copy)]
pub(crate) struct Stage {
    pub source: &'static str,
    /// `source` sees this as the macro `MODE`. No two stages have the same.
    pub mode: &'static str,
    /// Of the output, the first input and the second input.
    pub types: [ElementType; 3],
}

/// The addresses of element `[0, 0, …]` of each array, and a number for the stage.
#[derive(Clone, Copy)]
pub(crate) struct Operands {
    pub output: *mut u8,
    pub first: *const u8,
    pub second: *const u8,
    pub constant: Complex64,
}

// SAFETY: these are only addresses. The threads that follow them write different elements.
unsafe impl Sync for Operands {}

/// Neighbours along the last dimension.
pub(crate) struct Row<'a> {
    pub dims: &'a [Dim],
    /// The coordinates of the first.
    pub point: &'a [usize],
    pub count: usize,
    pub operands: &'a Operands,
}

impl Row<'_> {
    /// Where the row starts in the output (0) or an input (1, 2), if every dimension is plain.
    pub(crate) fn offset(&self, side: usize) -> isize {
        let terms = self.dims.iter().zip(self.point);
        terms.map(|(dim, &i)| i as isize * dim.strides[side]).sum()
    }

    pub(crate) fn last(&self) -> &Dim {
        &self.dims[self.dims.len() - 1]
    }
}

/// The CPU's half of a primitive. It is unsafe as [`Walk::run`] is.
pub(crate) type RowFunction = unsafe fn(&Row<'_>);

pub(crate) struct Walk {
    order: Order,
    on_cpu: RowFunction,
    on_cuda: Option<(Arc<Kernel>, Launch)>,
}

/// The dimensions in the order of the output's memory, and as few as possible.
struct Order {
    dims: SmallVec<[Dim; 3]>,
    /// The first input runs along the last dimension but one.
    is_tiled: bool,
}

impl Order {
    fn new(given: impl IntoIterator<Item = Dim>) -> Self {
        let matters = |dim: &Dim| dim.extent != 1 || !dim.is_plain();
        let mut dims: SmallVec<[Dim; 3]> = given.into_iter().filter(matters).collect();
        dims.sort_unstable_by_key(|dim| (dim.extent > 1, Reverse(dim.strides[0].unsigned_abs())));
        dims.dedup_by(|inner, outer| {
            let ends = inner.strides.map(|s| s.wrapping_mul(inner.extent as isize));
            let continues = inner.is_plain() && outer.is_plain() && outer.strides == ends;
            if continues {
                *outer = Dim::new(outer.extent * inner.extent, inner.strides);
            }
            continues
        });
        if dims.is_empty() {
            dims.push(Dim::new(1, [1; 3]));
        }
        let last = dims.len() - 1;
        let is_long = |dim: &Dim| dim.extent >= TILE / 4 && dim.strides[1] != 0;
        let finest = (0..=last).rev().filter(|&d| is_long(&dims[d]));
        let finest = finest.min_by_key(|&d| dims[d].strides[1].unsigned_abs());
        // With short rows, neighbouring threads already share what they read.
        let is_wide = is_long(&dims[last]) && dims[last].extent >= TILE;
        let across = finest.filter(|&d| d != last && is_wide);
        if let Some(across) = across {
            dims[across..last].rotate_left(1);
        }
        let is_tiled = across.is_some();
        Self { dims, is_tiled }
    }

    /// How many pieces there are, if each is `piece[d]` long in the last two dimensions.
    fn pieces(&self, piece: [usize; 2]) -> usize {
        let sides = piece.into_iter().rev().chain(std::iter::repeat(1));
        let counts = self.dims.iter().rev().zip(sides);
        counts
            .map(|(dim, side)| dim.extent.div_ceil(side))
            .product()
    }
}

impl Walk {
    /// There are at most [`MAX_DIMS`] dimensions, and no two of their points share an output.
    pub(crate) fn new(
        device: &Device,
        stage: Stage,
        on_cpu: RowFunction,
        dims: impl IntoIterator<Item = Dim>,
    ) -> Result<Self> {
        let order = Order::new(dims);
        let on_cuda = device.is_cuda().then(|| {
            let launch = Launch::new(stage, &order);
            launch.compile(device).map(|kernel| (kernel, launch))
        });
        Ok(Self {
            order,
            on_cpu,
            on_cuda: on_cuda.transpose()?,
        })
    }

    /// # Safety
    ///
    /// `stream` is of the walk's device, and the caller holds guards, made for it, for all that
    /// the stage touches. An output element overlaps no input, except that of its own point.
    pub(crate) unsafe fn run(&self, stream: &Stream, operands: &Operands) -> Result<()> {
        match &self.on_cuda {
            // SAFETY: the caller's promise.
            Some((kernel, launch)) => unsafe { launch.enqueue(kernel, stream, operands) },
            None => {
                // SAFETY: the caller's promise, on the CPU device.
                unsafe { self.run_on_cpu(operands) };
                Ok(())
            }
        }
    }

    /// # Safety
    ///
    /// As for [`run`](Self::run), with host memory.
    unsafe fn run_on_cpu(&self, operands: &Operands) {
        let (dims, last) = (&self.order.dims[..], self.order.dims.len() - 1);
        let width = dims[last].extent.clamp(1, TASK);
        // Sharing out one short row would take as long as visiting it.
        if last == 0 && width == dims[0].extent {
            let (point, count) = (&[0], width);
            // SAFETY: the caller's promise.
            return unsafe {
                (self.on_cpu)(&Row {
                    dims,
                    point,
                    count,
                    operands,
                })
            };
        }
        let [height, width] = match self.order.is_tiled {
            true => [TILE; 2],
            false => [TASK / width, width],
        };
        let on_cpu = self.on_cpu;
        let visit = |mut piece: usize| {
            let mut point = [0; MAX_DIMS];
            let sides = [width, height].into_iter().chain(std::iter::repeat(1));
            for (d, side) in (0..=last).rev().zip(sides) {
                let count = dims[d].extent.div_ceil(side);
                (point[d], piece) = (piece % count * side, piece / count);
            }
            let count = width.min(dims[last].extent - point[last]);
            let above = last.checked_sub(1);
            for _ in 0..above.map_or(1, |d| height.min(dims[d].extent - point[d])) {
                let row = Row {
                    dims,
                    point: &point[..=last],
                    count,
                    operands,
                };
                // SAFETY: the caller's promise. Each point is in one row of one piece.
                unsafe { on_cpu(&row) };
                above.inspect(|&d| point[d] += 1);
            }
        };
        let pieces = 0..self.order.pieces([height, width]);
        let is_large = self.order.pieces([1, 1]) >= 2 * TASK;
        with_cores(is_large, |is_parallel| match is_parallel {
            true => pieces.into_par_iter().for_each(visit),
            false => pieces.for_each(visit),
        });
    }
}

#[cfg(all(test, unix))]
impl Walk {
    /// Compiles the stage's kernel with NVRTC, and runs it on the host.
    ///
    /// # Safety
    ///
    /// As for [`run`](Self::run), with host memory.
    pub(crate) unsafe fn emulate(&self, stage: Stage, is_wide: bool, operands: &Operands) {
        // SAFETY: the caller's promise.
        unsafe { Launch::with_width(stage, &self.order, is_wide).emulate(operands) }
    }
}
