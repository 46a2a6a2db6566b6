//! Sums, means and extremes over any axes.

use std::ops::RangeFull;

use super::Expr;
use crate::axes::{PerAxis, axis_indices};
use crate::ir::{Function, Node, Type};
use crate::{Error, Float, Result, Scalar};

/// The axes of a reduction: one such as `-1`, several such as `[0, 2]`, or `..` for all. The result
/// lacks them, unless they are inside [`KeepDims`]. This trait is sealed.
pub trait Axes: Sealed {}

/// Leaves the reduced axes in the result with one entry each, so that it broadcasts against its operand.
#[derive(Clone, Copy, Debug)]
pub struct KeepDims<A>(pub A);

mod sealed {
    pub trait Sealed {
        const ARE_KEPT: bool = false;

        /// `None` for all.
        fn listed(&self) -> Option<&[isize]>;
    }
}
use sealed::Sealed;

macro_rules! axes {
    ($([$($generics:tt)*] $type:ty => $listed:expr;)*) => {$(
        impl<$($generics)*> Axes for $type {}

        impl<$($generics)*> Sealed for $type {
            fn listed(&self) -> Option<&[isize]> {
                let listed: fn(&Self) -> Option<&[isize]> = $listed;
                listed(self)
            }
        }
    )*};
}
axes! {
    [] isize => |axis| Some(std::slice::from_ref(axis));
    [const N: usize] [isize; N] => |axes| Some(axes);
    [] &[isize] => |axes| Some(axes);
    [] RangeFull => |_| None;
}

impl<A: Axes> Axes for KeepDims<A> {}

impl<A: Axes> Sealed for KeepDims<A> {
    const ARE_KEPT: bool = true;

    fn listed(&self) -> Option<&[isize]> {
        self.0.listed()
    }
}

/// A node with the axes to reduce, which are in rising order.
struct Terms {
    node: Node,
    axes: PerAxis<usize>,
}

impl Terms {
    /// Short neighbouring axes are joined, since each level of a reduction is a pass.
    fn new(node: &Node, mut axes: PerAxis<usize>) -> Self {
        const LONG: usize = 1024;
        let mut shape = PerAxis::from_slice(node.shape());
        if node.is_pointwise() && node.count() > 0 && axes.iter().all(|&axis| shape[axis] < LONG) {
            for axis in axes.clone().into_iter().rev() {
                if axis > 0 && axes.contains(&(axis - 1)) {
                    shape[axis - 1] *= std::mem::replace(&mut shape[axis], 1);
                    axes.retain(|other| *other != axis);
                }
            }
        }
        Self {
            node: node.reshape(&shape),
            axes,
        }
    }

    fn count(&self) -> usize {
        self.axes
            .iter()
            .map(|&axis| self.node.shape()[axis])
            .product()
    }

    /// The longest axis goes first, which leaves the least for the others.
    fn reduce(mut self, function: Function, element: Type) -> Node {
        self.axes.sort_by_key(|&axis| self.node.shape()[axis]);
        let levels = self.axes.into_iter().rev();
        levels.fold(self.node, |node, axis| {
            node.reduce(function, axis, 1, element)
        })
    }

    fn sum(self) -> Node {
        let wide = self.node.element().double();
        self.reduce(Function::Add, wide)
    }

    fn extreme(self, function: Function) -> Result<Node> {
        if self.count() == 0 {
            let problem = format!(
                "{:?} has no entries to choose from along {:?}",
                self.node.shape(),
                self.axes
            );
            return Err(Error::invalid("reduction", problem));
        }
        let element = self.node.element();
        Ok(self.reduce(function, element))
    }

    /// Each value rides with its position, as the two parts of a complex number.
    fn argmax(self) -> Result<Node> {
        let is_exact = self.count() <= 1 << f32::MANTISSA_DIGITS;
        let element = if is_exact {
            self.node.element()
        } else {
            self.node.element().double()
        };
        let (shape, mut position) = (self.node.shape(), None);
        for &axis in &self.axes {
            let index = Node::index(shape, axis).cast(element);
            position =
                Some(position.map_or(index.clone(), |outer: Node| outer * shape[axis] + index));
        }
        let node = self
            .node
            .cast(element)
            .with_imaginary(position.unwrap_or(Node::zeros(&[], element)));
        let largest = Self { node, ..self }.extreme(Function::Larger)?;
        Ok(largest.imaginary().cast(element.double()))
    }
}

impl<T> Expr<T> {
    fn reduce<U, A: Axes>(
        &self,
        axes: A,
        operation: impl FnOnce(Terms) -> Result<Node>,
    ) -> Expr<U> {
        self.try_map(|node| {
            let rank = node.shape().len();
            let mut axes = axes
                .listed()
                .map_or(Ok((0..rank).collect()), |axes| axis_indices(axes, rank))?;
            axes.sort_unstable();
            let left = (0..rank).filter(|axis| A::ARE_KEPT || !axes.contains(axis));
            let shape = PerAxis::from_iter(left.map(|axis| {
                if axes.contains(&axis) {
                    1
                } else {
                    node.shape()[axis]
                }
            }));
            Ok(operation(Terms::new(node, axes))?.reshape(&shape))
        })
    }
}

/// The order of the terms depends only on the expression and the device, so results repeat bit for bit.
impl<T: Scalar<Real: Float>> Expr<T> {
    /// The sum over `axes`. Its totals are kept in `f64`, so it stays accurate at any size.
    ///
    /// ```
    /// # use cufft::expr::{self, Expr, KeepDims};
    /// # let stream = cufft::Device::best()?.stream()?;
    /// let x = Expr::<f32>::input([2, 2]);
    /// let shares = &x / x.sum(KeepDims(-1));
    /// let result = expr::build(&stream, &x, &shares)?.apply(&stream.upload(&[1.0, 3.0, 2.0, 2.0])?)?;
    /// assert_eq!(stream.download(&result)?, [0.25, 0.75, 0.5, 0.5]);
    /// # Ok::<(), cufft::Error>(())
    /// ```
    pub fn sum(&self, axes: impl Axes) -> Self {
        self.reduce(axes, |terms| Ok(terms.sum().cast(T::STORED)))
    }

    /// The mean over `axes`, which is NaN if they are empty.
    pub fn mean(&self, axes: impl Axes) -> Self {
        self.reduce(axes, |terms| {
            let count = terms.count();
            Ok((terms.sum() / count).cast(T::STORED))
        })
    }
}

/// As in NumPy, a NaN wins, and empty axes are an error.
impl<R: Float> Expr<R> {
    /// The smallest over `axes`. For two operands, see [`minimum`](Self::minimum).
    pub fn min(&self, axes: impl Axes) -> Self {
        self.reduce(axes, |terms| terms.extreme(Function::Min))
    }

    /// The largest over `axes`. For two operands, see [`maximum`](Self::maximum).
    pub fn max(&self, axes: impl Axes) -> Self {
        self.reduce(axes, |terms| terms.extreme(Function::Max))
    }

    /// The position of the first largest over `axes`. Several axes are counted as one, in row-major order.
    pub fn argmax(&self, axes: impl Axes) -> Expr<i64> {
        self.reduce(axes, Terms::argmax)
    }

    /// The same for the smallest.
    pub fn argmin(&self, axes: impl Axes) -> Expr<i64> {
        (-self).argmax(axes)
    }
}
