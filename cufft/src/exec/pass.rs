//! A planned job: a list of passes over memory, as plain data.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::Parameter;
use super::check::is_part_of;
use super::map::Map;
use super::plan::CufftCalls;
use crate::axes::PerAxis;
use crate::ir::{ArrayRef, Buffer, Route, SMALL_INDEX};
use crate::kernel::KernelCall;

pub(crate) struct PassList {
    pub(super) parameters: Vec<Parameter>,
    /// The bytes of the workspace that each scratch buffer takes. Those that are never needed at the
    /// same time may overlap.
    pub(super) scratch: Vec<Range<usize>>,
    pub(super) phases: Vec<Phase>,
    pub(super) route: Route,
}

/// Passes that run once for each chunk of a batch, so that they need little scratch.
pub(super) struct Phase {
    /// For each leading axis. With none, the passes run once.
    pub chunks: PerAxis<Chunks>,
    pub passes: Vec<Pass>,
}

/// Equal parts of an axis.
#[derive(Clone, Copy, Debug)]
pub(super) struct Chunks {
    pub start: usize,
    pub extent: usize,
    pub count: usize,
}

pub(super) struct Pass {
    pub core: Core,
    pub operands: Vec<Operand>,
}

/// What a pass does.
pub(super) enum Core {
    /// A stage, for each element of its outputs, which come after the inputs.
    Map(Box<Map>),
    /// Calls to cuFFT or rustfft, from the first operand to the second.
    Cufft(Box<CufftCalls>),
    /// One of our FFT kernels.
    Kernel(Arc<KernelCall>),
    /// Clears its one operand, which has no gaps.
    Clear,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Input,
    Output,
    /// It is read, and written too.
    Overwritten,
    /// It is read where the pass itself has written it: for an earlier chunk of a reduction, or in an
    /// earlier part of the same kernel.
    Reread,
}

#[derive(Clone)]
pub(super) struct Operand {
    /// The elements that the pass may touch, for a chunk that starts at zero.
    pub array: ArrayRef,
    /// How far they move for each entry along the axes that are cut into chunks.
    pub chunk_strides: PerAxis<isize>,
    pub role: Role,
    /// Whether the pass needs element `[0, 0, …]` to be aligned as a complex number is on the device.
    pub needs_alignment: bool,
}

impl Operand {
    pub(super) fn is_written(&self) -> bool {
        matches!(self.role, Role::Output | Role::Overwritten)
    }

    /// Whether writing it could change an element of `input` other than the one that it is computed
    /// from. Both are accesses of stages over `rank` axes.
    pub(super) fn clobbers(&self, input: &Self, rank: usize) -> bool {
        let is_scattered = self.array.shape().len() > rank + 1;
        let is_alike = is_part_of(input, self) || is_part_of(self, input);
        // A read of the first entry for a whole axis has the extent 1 there, and no stride.
        let mut axes = input.array.layout.strides.iter().zip(self.array.shape());
        let is_broadcast = axes.any(|(&stride, &extent)| stride == 0 && extent > 1);
        input.array.buffer == self.array.buffer && (is_scattered || !is_alike || is_broadcast)
    }

    /// As [`ArrayRef::shared_rows`], in every chunk.
    pub(super) fn shared_rows(&self, other: &Self) -> Option<usize> {
        let moves = |own: &Self| {
            let bytes = own.array.element.bytes() as isize;
            PerAxis::from_iter(own.chunk_strides.iter().map(|stride| stride * bytes))
        };
        self.array
            .shared_rows(&other.array)
            .filter(|_| moves(self) == moves(other))
    }

    /// Whether 32 bits hold the offsets of its elements, with room to spare.
    pub(super) fn has_small_offsets(&self) -> bool {
        let (layout, bounds) = (&self.array.layout, self.array.layout.bounds());
        bounds.end - bounds.start < SMALL_INDEX as i128
            && layout.shape.iter().all(|&n| n < SMALL_INDEX)
    }

    /// Whether it is aligned in every chunk, in a buffer that is or is not aligned itself.
    pub(super) fn is_aligned(&self, is_buffer_aligned: bool) -> bool {
        if self.array.element.is_complex() {
            return is_buffer_aligned;
        }
        is_buffer_aligned == self.array.layout.offset.is_multiple_of(2)
            && self.chunk_strides.iter().all(|stride| stride % 2 == 0)
    }
}

impl Phase {
    pub(super) fn repeats(&self) -> usize {
        self.chunks.iter().map(|chunks| chunks.count).product()
    }
}

impl PassList {
    pub(super) fn passes(&self) -> impl Iterator<Item = &Pass> {
        self.phases.iter().flat_map(|phase| &phase.passes)
    }

    pub(super) fn operands(&self) -> impl Iterator<Item = &Operand> {
        self.passes().flat_map(|pass| &pass.operands)
    }

    pub(super) fn scratch_bytes(&self) -> usize {
        self.scratch
            .iter()
            .map(|range| range.end)
            .max()
            .unwrap_or(0)
    }

    /// The extents of the leading axes that the first assignment computes at a time.
    pub(crate) fn first_chunk(&self) -> PerAxis<usize> {
        let chunks = self.phases.iter().take(1).flat_map(|phase| &phase.chunks);
        chunks.map(|chunks| chunks.extent).collect()
    }

    fn describe(&self, operand: &Operand) -> String {
        let array = &operand.array;
        let name = match &array.buffer {
            Buffer::Constant(constant) => return constant.name.into(),
            Buffer::Scratch(_) => "scratch",
            Buffer::Argument(argument) => match self.parameters.get(*argument) {
                Some(parameter) if !parameter.is_writable => "input",
                _ => "output",
            },
        };
        let shape = Vec::from_iter(array.shape().iter().filter(|&&extent| extent != 1));
        format!("{name} {shape:?} of {}", array.element)
    }
}

/// A line for each pass: what it does, what it reads, and what it writes.
impl fmt::Display for PassList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let passes = self.phases.iter();
        let passes = passes.flat_map(|phase| phase.passes.iter().map(move |pass| (phase, pass)));
        for (number, (phase, pass)) in (1..).zip(passes) {
            let list = |is_written: bool| {
                let operands = pass.operands.iter().filter(|operand| match operand.role {
                    Role::Reread => false,
                    role => (role == Role::Output) == is_written,
                });
                Vec::from_iter(operands.map(|operand| self.describe(operand))).join(", ")
            };
            write!(f, "{}{number}. ", if number > 1 { "\n" } else { "" })?;
            match &pass.core {
                Core::Map(map) => f.write_str(map.label()),
                Core::Cufft(calls) => calls.fmt(f),
                Core::Kernel(call) => f.write_str(&call.label),
                Core::Clear => f.write_str("clear"),
            }?;
            write!(f, ": {} → {}", list(false), list(true))?;
            if phase.repeats() > 1 {
                write!(f, ", for each of {} chunks", phase.repeats())?;
            }
        }
        Ok(())
    }
}
