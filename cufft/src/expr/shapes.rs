//! The operations that only move an expression's elements. They have the names of a view's.

use std::ops::RangeBounds;

use super::Expr;
use crate::Error;
use crate::array::ArrayLayout;
use crate::axes::{PerAxis, axis_index, axis_indices, count};
use crate::ir::{Move, Node};

/// These take no pass of their own, except that padding after a transform does. A negative axis counts
/// from the end.
impl<T> Expr<T> {
    /// The same elements in row-major order, with another shape.
    pub fn reshape(&self, shape: impl AsRef<[usize]>) -> Self {
        let shape = shape.as_ref();
        self.try_map(|node| {
            if count("shape", shape)? != node.count() {
                let problem = format!(
                    "{:?} and {shape:?} have different numbers of elements",
                    node.shape()
                );
                return Err(Error::invalid("shape", problem));
            }
            Ok(node.reshape(shape))
        })
    }

    /// Adds an axis of one entry, which is `axis` of the result: NumPy's `expand_dims`.
    #[doc(alias = "expand_dims", alias = "unsqueeze")]
    pub fn insert_axis(&self, axis: isize) -> Self {
        self.try_map(|node| {
            let mut shape = PerAxis::from_slice(node.shape());
            shape.insert(axis_index(axis, shape.len() + 1)?, 1);
            Ok(node.reshape(&shape))
        })
    }

    /// Makes axis `axes[i]` the new axis `i`.
    pub fn permuted(&self, axes: impl AsRef<[isize]>) -> Self {
        let axes = axes.as_ref();
        self.try_map(|node| {
            let rank = ArrayLayout::packed(node.shape())?
                .permuted(axes)?
                .shape()
                .len();
            Ok(node.permute(&axis_indices(axes, rank)?))
        })
    }

    /// Reverses the order of the axes.
    pub fn transposed(&self) -> Self {
        self.map(|node| node.permute(&PerAxis::from_iter((0..node.shape().len()).rev())))
    }

    /// Keeps the entries of `axis` that are in `range`.
    #[doc(alias = "crop")]
    pub fn slice(&self, axis: isize, range: impl RangeBounds<usize>) -> Self {
        self.try_map(|node| {
            let part = ArrayLayout::packed(node.shape())?.sliced(axis, range)?;
            let axis = axis_index(axis, node.shape().len())?;
            let start = part.offset() / part.strides()[axis].unsigned_abs();
            Ok(node.slice(axis, start, part.shape()[axis]))
        })
    }

    /// Keeps entry `index` of `axis`, and drops that axis.
    pub fn index(&self, axis: isize, index: usize) -> Self {
        self.slice(axis, index..=index).try_map(|node| {
            let mut shape = PerAxis::from_slice(node.shape());
            shape.remove(axis_index(axis, shape.len())?);
            Ok(node.reshape(&shape))
        })
    }

    /// Keeps every `step`th entry of `axis`. A negative step starts from the last, so −1 reverses it.
    #[doc(alias = "flip")]
    pub fn step_by(&self, axis: isize, step: isize) -> Self {
        self.try_map(|node| {
            let part = ArrayLayout::packed(node.shape())?.stepped(axis, step)?;
            let axis = axis_index(axis, node.shape().len())?;
            let start = if step < 0 {
                node.shape()[axis].saturating_sub(1)
            } else {
                0
            };
            let step = if part.shape()[axis] > 1 { step } else { 1 };
            Ok(node.moved(Move::Slice { axis, start, step }, part.shape()))
        })
    }

    /// Moves entry `i` of `axis` to `i + shift`, and those that leave one end to the other.
    #[doc(alias = "shift")]
    pub fn roll(&self, axis: isize, shift: isize) -> Self {
        self.try_map(|node| Ok(node.roll(axis_index(axis, node.shape().len())?, shift)))
    }

    /// Adds this many zeros before and after the entries of `axis`.
    pub fn pad(&self, axis: isize, before: usize, after: usize) -> Self {
        self.try_map(|node: &Node| {
            let axis = axis_index(axis, node.shape().len())?;
            let len = node.shape()[axis]
                .saturating_add(before)
                .saturating_add(after);
            count("shape", &node.shape_with(axis, len))?;
            Ok(node.pad(axis, before, len))
        })
    }

    /// Repeats it to fill `shape`, as NumPy's `broadcast_to` does.
    pub fn broadcast(&self, shape: impl AsRef<[usize]>) -> Self {
        self.try_map(|node| {
            let layout = ArrayLayout::packed(node.shape())?.broadcast(shape.as_ref())?;
            Ok(node.broadcast(layout.shape()))
        })
    }
}
