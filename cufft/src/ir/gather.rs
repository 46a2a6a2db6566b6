//! Nodes whose elements come from other positions of their operand.
//!
//! A [`Move`] is a gather that reads each element at most once. It becomes strides where its operand
//! is an array. After a transform, the planner applies its inverse to the output instead.

use smallvec::{SmallVec, smallvec};

use super::{ArrayRef, Node, Op, Type, nodes, rewrite};
use crate::axes::PerAxis;

/// `start + Σ step·index[axis]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Linear {
    pub start: isize,
    /// Each axis, with its step.
    pub terms: SmallVec<[(usize, isize); 2]>,
}

impl Linear {
    pub(crate) fn axis(axis: usize) -> Self {
        Self {
            start: 0,
            terms: smallvec![(axis, 1)],
        }
    }
}

/// An index along one axis of an array, for each element of another.
#[derive(Clone)]
pub(crate) enum Coordinate {
    /// The element's own index along this axis, which must be in range or be broadcast.
    Axis(usize),
    /// A function of the element's own indices, which must be in range.
    Linear(Linear),
    /// Any index. Outside the array, a read gives zero and a write does nothing.
    At(Node),
}

/// A [`Coordinate`] within a node, whose computed indices are its operands.
#[derive(Clone, PartialEq)]
pub(crate) enum Follow {
    Axis(usize),
    Linear(Linear),
    Computed,
}

#[derive(Clone)]
pub(crate) struct Gather {
    /// For each axis of the source.
    pub axes: PerAxis<Follow>,
    pub origin: Option<Move>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Move {
    /// Axis `i` of the result is this axis of the source.
    Permute(PerAxis<usize>),
    /// The same elements in row-major order.
    Reshape,
    /// Entry `i` goes to `i + shift`, cyclically. The shift is below the extent.
    Roll { axis: usize, shift: usize },
    /// Entry `i` comes from `start + i·step`.
    Slice {
        axis: usize,
        start: usize,
        step: isize,
    },
    /// Entry `i` goes to `start + i·step`, and the others are zero.
    Pad {
        axis: usize,
        start: usize,
        step: isize,
    },
}

impl Move {
    /// What takes the result back to the source's positions. One of the two has `shape`.
    pub(crate) fn inverse(&self, shape: &[usize]) -> Self {
        match *self {
            Self::Permute(ref axes) => {
                let mut back = PerAxis::from_iter(0..axes.len());
                back.sort_by_key(|&position| axes[position]);
                Self::Permute(back)
            }
            Self::Reshape => Self::Reshape,
            Self::Roll { axis, shift } => Self::Roll {
                axis,
                shift: (shape[axis] - shift) % shape[axis],
            },
            Self::Slice { axis, start, step } => Self::Pad { axis, start, step },
            Self::Pad { axis, start, step } => Self::Slice { axis, start, step },
        }
    }

    /// Whether it neither drops nor adds elements.
    pub(crate) fn is_bijective(&self) -> bool {
        !matches!(self, Self::Slice { .. } | Self::Pad { .. })
    }

    fn changes_nothing(&self, from: &[usize], to: &[usize]) -> bool {
        from == to
            && match self {
                Self::Permute(axes) => axes.iter().copied().eq(0..axes.len()),
                Self::Reshape => true,
                Self::Roll { shift, .. } => *shift == 0,
                Self::Slice { start, .. } | Self::Pad { start, .. } => *start == 0,
            }
    }

    fn strided(&self, array: &ArrayRef, to: &[usize]) -> Option<ArrayRef> {
        let mut array = array.clone();
        let layout = &mut array.layout;
        match *self {
            Self::Permute(ref axes) => *layout = layout.select(axes),
            Self::Reshape => *layout = layout.reshaped(to).ok()?,
            Self::Slice { axis, start, step } => {
                layout.offset = layout.offset_along(axis, start);
                layout.strides[axis] *= step;
                layout.shape = to.into();
            }
            Self::Roll { .. } | Self::Pad { .. } => return None,
        }
        Some(array)
    }

    fn coordinates(&self, from: &[usize], to: &[usize]) -> Vec<Coordinate> {
        let along = |axis: usize, coordinate| {
            let mut coordinates = Vec::from_iter((0..to.len()).map(Coordinate::Axis));
            coordinates[axis] = coordinate;
            coordinates
        };
        match *self {
            Self::Permute(_) => match self.inverse(to) {
                Self::Permute(back) => back.into_iter().map(Coordinate::Axis).collect(),
                _ => unreachable!("it is a permutation too"),
            },
            Self::Reshape => reshaping(from, to),
            Self::Roll { axis, shift } => {
                let source = Node::index(to, axis) - shift;
                along(
                    axis,
                    Coordinate::At(source.less(0).select(&source + to[axis], &source)),
                )
            }
            Self::Slice { axis, start, step } => {
                let (start, terms) = (start as isize, smallvec![(axis, step)]);
                along(axis, Coordinate::Linear(Linear { start, terms }))
            }
            Self::Pad { axis, start, step } => {
                let offset = Node::index(to, axis) - start;
                let source = match step {
                    1 => offset,
                    -1 => -offset,
                    _ => {
                        let step = Node::literal(step as f64, Type::Index);
                        (&offset % &step).select(Node::literal(-1.0, Type::Index), offset / step)
                    }
                };
                along(axis, Coordinate::At(source))
            }
        }
    }
}

/// The coordinates of a reshape. Runs of axes with equal products are matched up, and only one that
/// joins several axes of the source needs divisions.
fn reshaping(from: &[usize], to: &[usize]) -> Vec<Coordinate> {
    let same = from.iter().zip(to).take_while(|(a, b)| a == b).count();
    let mut coordinates = Vec::from_iter((0..same).map(Coordinate::Axis));
    coordinates.resize(from.len(), Coordinate::Linear(Linear::default()));
    let longer_than_one =
        |shape: &[usize]| Vec::from_iter((same..shape.len()).filter(|&axis| shape[axis] > 1));
    let (mut sources, mut results) = (longer_than_one(from), longer_than_one(to));
    while !sources.is_empty() {
        // The axes of this run on each side, with their steps, and the elements that they cover.
        let (mut joined, mut terms) = (Vec::new(), SmallVec::new());
        let (mut read, mut written) = (1, 1);
        while joined.is_empty() || read != written {
            if read <= written {
                let axis = sources.pop().expect("the two have as many elements");
                joined.push((axis, read));
                read *= from[axis];
            } else {
                let axis = results.pop().expect("the two have as many elements");
                terms.push((axis, written as isize));
                written *= to[axis];
            }
        }
        if let [(axis, _)] = joined[..] {
            coordinates[axis] = Coordinate::Linear(Linear { start: 0, terms });
            continue;
        }
        let parts = terms.iter().map(|&(axis, step)| match step {
            1 => Node::index(to, axis),
            _ => Node::index(to, axis) * step as usize,
        });
        let mut rest = parts
            .reduce(|sum, part| sum + part)
            .expect("a run has an axis");
        for (position, &(axis, _)) in joined.iter().enumerate() {
            if position + 1 == joined.len() {
                coordinates[axis] = Coordinate::At(rest.clone());
            } else {
                let quotient = &rest / from[axis];
                coordinates[axis] = Coordinate::At(rest - &quotient * from[axis]);
                rest = quotient;
            }
        }
    }
    coordinates
}

impl Node {
    /// An array of `shape`, whose elements come from `coordinates` of this one.
    pub(crate) fn gather(
        &self,
        shape: &[usize],
        coordinates: impl IntoIterator<Item = Coordinate>,
    ) -> Self {
        self.gather_as(None, shape, coordinates)
    }

    fn gather_as(
        &self,
        origin: Option<Move>,
        shape: &[usize],
        coordinates: impl IntoIterator<Item = Coordinate>,
    ) -> Self {
        if self.shape().contains(&0) {
            return Self::zeros(shape, self.element());
        }
        let mut operands = vec![self.clone()];
        let follow = |coordinate| match coordinate {
            Coordinate::Axis(axis) => Follow::Axis(axis),
            Coordinate::Linear(linear) => Follow::Linear(linear),
            Coordinate::At(index) => {
                operands.push(index);
                Follow::Computed
            }
        };
        let axes = PerAxis::from_iter(coordinates.into_iter().map(follow));
        assert_eq!(axes.len(), self.shape().len());
        Self::new(
            Op::Gather(Gather { axes, origin }.into()),
            operands,
            shape,
            self.element(),
        )
    }

    /// The result of a move, which has `shape`.
    pub(crate) fn moved(&self, how: Move, shape: &[usize]) -> Self {
        if how.changes_nothing(self.shape(), shape) {
            return self.clone();
        }
        if shape.contains(&0) || self.shape().contains(&0) {
            return Self::zeros(shape, self.element());
        }
        let undoes = |earlier: &Move| {
            let source = &self.operands()[0];
            source.shape() == shape
                && !matches!(how, Move::Pad { .. })
                && earlier.inverse(shape) == how
        };
        if self.origin().is_some_and(undoes) {
            return self.operands()[0].clone();
        }
        if let Some(array) = self.as_array().and_then(|array| how.strided(array, shape)) {
            return array.read();
        }
        let coordinates = how.coordinates(self.shape(), shape);
        let divides = how == Move::Reshape
            && coordinates
                .iter()
                .any(|own| matches!(own, Coordinate::At(_)));
        let reshaped = divides.then(|| self.of_reshaped_arrays(shape)).flatten();
        reshaped.unwrap_or_else(|| self.gather_as(Some(how), shape, coordinates))
    }

    /// The same formula on its arrays reshaped, if strides can do that for all of them.
    fn of_reshaped_arrays(&self, shape: &[usize]) -> Option<Self> {
        let can_follow = |node: &Self| match node.op() {
            Op::Literal(_) | Op::Scalar(_) | Op::Function(_) if node.shape().is_empty() => true,
            Op::Function(_) => node.shape() == self.shape(),
            Op::Array(array) => {
                node.shape() == self.shape() && array.layout.reshaped(shape).is_ok()
            }
            _ => false,
        };
        (self.is_pointwise() && nodes([self]).all(can_follow)).then(|| {
            let follow = |old: &Self, operands| match old.as_array() {
                Some(_) => old.reshape(shape),
                None if old.shape().is_empty() => old.clone(),
                None => old.rebuilt(operands, shape),
            };
            rewrite(std::slice::from_ref(self), follow).remove(0)
        })
    }

    /// The move that this node is, if any.
    pub(crate) fn origin(&self) -> Option<&Move> {
        match self.op() {
            Op::Gather(gather) => gather.origin.as_ref(),
            _ => None,
        }
    }

    pub(crate) fn reshape(&self, shape: &[usize]) -> Self {
        self.moved(Move::Reshape, shape)
    }

    pub(crate) fn permute(&self, axes: &[usize]) -> Self {
        let shape = PerAxis::from_iter(axes.iter().map(|&axis| self.shape()[axis]));
        self.moved(Move::Permute(axes.into()), &shape)
    }

    /// NumPy's `roll`.
    pub(crate) fn roll(&self, axis: usize, shift: isize) -> Self {
        let shift = shift.rem_euclid(self.shape()[axis].max(1) as isize) as usize;
        self.moved(Move::Roll { axis, shift }, self.shape())
    }

    /// `len` entries along `axis`, from `start`.
    pub(crate) fn slice(&self, axis: usize, start: usize, len: usize) -> Self {
        self.moved(
            Move::Slice {
                axis,
                start,
                step: 1,
            },
            &self.shape_with(axis, len),
        )
    }

    /// `len` entries along `axis`, of which this node's begin at `start`.
    pub(crate) fn pad(&self, axis: usize, start: usize, len: usize) -> Self {
        self.moved(
            Move::Pad {
                axis,
                start,
                step: 1,
            },
            &self.shape_with(axis, len),
        )
    }

    /// Repeats it to fill `shape`, which it must broadcast to.
    pub(crate) fn broadcast(&self, shape: &[usize]) -> Self {
        if shape == self.shape() {
            return self.clone();
        }
        self.gather(
            shape,
            (shape.len() - self.shape().len()..shape.len()).map(Coordinate::Axis),
        )
    }

    /// NumPy's `take`: entry `i` along `axis` is entry `index[i]`, or zero if there is none.
    pub(crate) fn take(&self, axis: usize, index: Self) -> Self {
        let shape = self.shape_with(axis, index.shape()[0]);
        let coordinate = |other| match other == axis {
            true => Coordinate::At(index.clone()),
            false => Coordinate::Axis(other),
        };
        self.gather(&shape, (0..shape.len()).map(coordinate))
    }

    /// Crops each axis to `shape`, or pads it with zeros.
    pub(crate) fn resize(&self, shape: &[usize]) -> Self {
        let grows = |axis: usize| shape[axis] > self.shape()[axis];
        let coordinate = |axis| match grows(axis) {
            true => Coordinate::At(Self::index(shape, axis)),
            false => Coordinate::Axis(axis),
        };
        match self.as_array() {
            _ if shape == self.shape() => self.clone(),
            Some(array) if !(0..shape.len()).any(grows) => array.cropped(shape).read(),
            _ => self.gather(shape, (0..shape.len()).map(coordinate)),
        }
    }
}
