//! The arrays of a pass, as operands: what one chunk touches, and how that moves from chunk to chunk.

use super::{Planner, bytes_of};
use crate::array::ArrayLayout;
use crate::axes::PerAxis;
use crate::exec::pass::{Operand, Role};
use crate::ir::{Access, ArrayRef, Buffer, Stage, Type};

/// The leading axis whose chunks `axis` of the stage follows, if that is cut.
pub(in crate::exec) fn chunk_axis(stage: &Stage, axis: usize) -> Option<usize> {
    let reduced = stage.reduction.as_ref().map(|reduction| reduction.axis);
    match axis + 1 == stage.shape.len() {
        true => reduced,
        false => Some(axis).filter(|_| stage.shape[axis] > 1 || reduced == Some(axis)),
    }
}

impl Planner<'_> {
    /// The extents of one chunk of `stage`, and an operand for each of its accesses.
    pub(in crate::exec) fn stage_operands(&self, stage: &Stage) -> (PerAxis<usize>, Vec<Operand>) {
        let extent = |axis: usize| match chunk_axis(stage, axis) {
            Some(chunk_axis) => self.chunk_extent(chunk_axis, stage.shape[axis]),
            None => stage.shape[axis],
        };
        let extents = PerAxis::from_iter((0..stage.shape.len()).map(extent));
        let is_written = |input: &Access| {
            stage
                .outputs
                .iter()
                .any(|output| output.array.buffer == input.array.buffer)
        };
        let operands = stage.accesses().enumerate().map(|(number, access)| {
            let role = match stage.reduction {
                _ if number >= stage.inputs.len() => Role::Output,
                Some(_) if is_written(access) => Role::Reread,
                _ => Role::Input,
            };
            self.accessed(stage, access, &extents, role)
        });
        let operands = operands.collect();
        (extents, operands)
    }

    /// All that an access may touch: an axis for each of the stage's, and then the computed ones.
    fn accessed(&self, stage: &Stage, access: &Access, extents: &[usize], role: Role) -> Operand {
        let own = &access.array.layout;
        let plain = extents.iter().zip(&access.strides);
        let plain = plain.map(|(&extent, &stride)| (if stride == 0 { 1 } else { extent }, stride));
        let computed = access
            .computed
            .iter()
            .map(|&axis| (own.shape[axis], own.strides[axis]));
        let (shape, strides) = plain.chain(computed).unzip();
        let layout = ArrayLayout {
            shape,
            strides,
            offset: own.offset,
        };
        let chunk_stride = |cut: usize| {
            let follows =
                |&axis: &usize| stage.shape[axis] > 1 && chunk_axis(stage, axis) == Some(cut);
            (0..extents.len())
                .filter(follows)
                .map(|axis| access.strides[axis])
                .sum()
        };
        let array = ArrayRef {
            layout,
            ..access.array.clone()
        };
        let mut operand = self.moving(array, chunk_stride, role);
        operand.needs_alignment = self.target.resources.is_some()
            && operand.array.element.is_complex()
            && self.is_aligned(&operand);
        operand
    }

    /// One chunk of `array`, for a kernel that moves complex numbers whole.
    pub(in crate::exec) fn kernel_operand(&self, array: &ArrayRef, role: Role) -> Operand {
        Operand {
            needs_alignment: array.element.is_complex(),
            ..self.operand(array, role)
        }
    }

    /// Room for all of an array, which outlasts the chunks.
    pub(super) fn new_whole_scratch(&mut self, shape: &[usize], element: Type) -> ArrayRef {
        self.whole_scratch.push(self.scratch.len());
        self.scratch.push(bytes_of(shape, element));
        ArrayRef::packed(Buffer::Scratch(self.scratch.len() - 1), element, shape)
    }

    /// Room for one chunk of an array, with its axes nested as in `order`. It takes memory only if
    /// a pass uses it.
    pub(in crate::exec) fn new_scratch(
        &mut self,
        shape: &[usize],
        order: impl DoubleEndedIterator<Item = usize>,
        element: Type,
    ) -> ArrayRef {
        let mut layout = ArrayLayout::nested(&self.chunk_shape(shape), order);
        self.scratch.push(bytes_of(layout.shape(), element));
        layout.shape = shape.into();
        ArrayRef {
            buffer: Buffer::Scratch(self.scratch.len() - 1),
            element,
            layout,
        }
    }

    /// Whether the buffer holds only the current chunk.
    pub(super) fn is_local(&self, buffer: &Buffer) -> bool {
        matches!(buffer, Buffer::Scratch(scratch) if !self.whole_scratch.contains(scratch))
    }

    /// Whether nothing needs the array's values after the transform that reads it.
    pub(super) fn may_overwrite(&self, array: &ArrayRef) -> bool {
        self.is_local(&array.buffer) && !self.shared.contains(&array.buffer)
    }

    /// The part of an `extent` along `axis` that one chunk has.
    pub(super) fn chunk_extent(&self, axis: usize, extent: usize) -> usize {
        self.chunk
            .get(axis)
            .map_or(extent, |&most| extent.min(most))
    }

    pub(in crate::exec) fn chunk_shape(&self, shape: &[usize]) -> PerAxis<usize> {
        (shape
            .iter()
            .enumerate()
            .map(|(axis, &extent)| self.chunk_extent(axis, extent)))
        .collect()
    }

    /// One chunk of the whole of `array`.
    pub(super) fn operand(&self, array: &ArrayRef, role: Role) -> Operand {
        let layout = &array.layout;
        let stride = |axis: usize| {
            if layout.shape[axis] > 1 {
                layout.strides[axis]
            } else {
                0
            }
        };
        self.moving(
            array.cropped(&self.chunk_shape(array.shape())),
            stride,
            role,
        )
    }

    /// `array`, which is one chunk, and moves by `stride(axis)` for each entry along a leading axis.
    pub(in crate::exec) fn moving(
        &self,
        array: ArrayRef,
        stride: impl Fn(usize) -> isize,
        role: Role,
    ) -> Operand {
        let moves = !self.is_local(&array.buffer);
        Operand {
            chunk_strides: (0..self.chunk.len())
                .map(|axis| if moves { stride(axis) } else { 0 })
                .collect(),
            array,
            role,
            needs_alignment: false,
        }
    }

    pub(super) fn is_aligned(&self, operand: &Operand) -> bool {
        operand.is_aligned(match operand.array.buffer {
            Buffer::Argument(argument) => self.parameters[argument].is_aligned,
            _ => true,
        })
    }
}
