//! What the user asked for, with no types in it, and SciPy's rules for what that means.

use crate::axes::{PerAxis, axis_indices, count};
use crate::exec::{Job, check_output_shape};
use crate::ir::{ArrayRef, Axis, Coordinate, Kind, Node, Route, Transform, Wave};
use crate::{Error, Result};

/// How a transform and its inverse share the factor `1/N`, where `N` is the number of points.
///
/// For a DCT or DST of length `n`, `N` is `2n`, except for `2(n − 1)` in DCT-I and `2(n + 1)` in
/// DST-I.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Norm {
    /// The inverse is scaled by `1/N`.
    #[default]
    Backward,
    /// Both are scaled by `1/√N`, and a DCT or DST is made orthogonal, so lengths are preserved.
    Ortho,
    /// The forward transform is scaled by `1/N`, and the inverse not at all.
    Forward,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Family {
    Complex,
    Real,
    /// The type is as the user gave it.
    Trigonometric(Wave, u8),
    Shift,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Axes {
    /// One for each length, and one if there are no lengths, at the end of the shape.
    Last,
    /// The same, except that with no lengths it means every axis.
    All,
    Listed(PerAxis<isize>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Options {
    pub family: Family,
    pub is_inverse: bool,
    pub axes: Axes,
    pub lengths: Option<PerAxis<usize>>,
    pub norm: Norm,
    pub route: Option<Route>,
}

impl Options {
    #[inline]
    pub(super) fn new(family: Family, is_inverse: bool) -> Self {
        Self {
            family,
            is_inverse,
            axes: if family == Family::Shift {
                Axes::All
            } else {
                Axes::Last
            },
            lengths: None,
            norm: Norm::Backward,
            route: None,
        }
    }

    pub(super) fn axis_indices(&self, rank: usize) -> Result<PerAxis<usize>> {
        let count = match (&self.axes, &self.lengths) {
            (Axes::Listed(axes), _) => return axis_indices(axes, rank),
            (_, Some(lengths)) => lengths.len(),
            (Axes::Last, None) => 1,
            (Axes::All, None) => rank,
        };
        let first = rank.checked_sub(count).ok_or_else(|| {
            let problem = format!("the transform needs {count} axes, but the array has {rank}");
            Error::invalid("axes", problem)
        })?;
        Ok((first..rank).collect())
    }

    /// The transformed axes of an input of `shape`, and the shape of the result.
    pub(super) fn resolve(&self, shape: &[usize]) -> Result<(PerAxis<Axis>, PerAxis<usize>)> {
        count("shape", shape)?;
        let indices = self.axis_indices(shape.len())?;
        let lengths = self.lengths.as_deref();
        if let Some(lengths) = lengths.filter(|lengths| lengths.len() != indices.len()) {
            let problem = format!("{} for {} axes", lengths.len(), indices.len());
            return Err(Error::invalid("lengths", problem));
        }
        let shortest = match self.family {
            Family::Real if indices.is_empty() => {
                return Err(Error::invalid("axes", "a real transform needs one or more"));
            }
            Family::Trigonometric(_, variant @ (0 | 5..)) => {
                return Err(Error::invalid(
                    "type",
                    format!("{variant} is not 1, 2, 3 or 4"),
                ));
            }
            Family::Trigonometric(Wave::Cosine, 1) => 2,
            Family::Shift => 0,
            _ => 1,
        };

        let (mut axes, mut output) = (PerAxis::new(), PerAxis::from_slice(shape));
        for (position, &index) in indices.iter().enumerate() {
            let is_halved = self.family == Family::Real && position + 1 == indices.len();
            let length = match lengths {
                Some(lengths) => lengths[position],
                None if is_halved && self.is_inverse => 2 * shape[index].saturating_sub(1),
                None => shape[index],
            };
            if length < shortest {
                let problem =
                    format!("{length} along axis {index}; give one of {shortest} or more");
                return Err(Error::invalid("transform length", problem));
            }
            axes.push(Axis { index, length });
            output[index] = length;
        }
        count("result", &output)?;
        if let (Family::Real, false, Some(last)) = (self.family, self.is_inverse, axes.last()) {
            output[last.index] = last.length / 2 + 1;
        }
        Ok((axes, output))
    }

    /// What is computed along the axes, or `None` for a shift.
    fn kind(&self) -> Option<Kind> {
        Some(match (self.family, self.is_inverse) {
            (Family::Shift, _) => return None,
            (Family::Complex, false) => Kind::Forward,
            (Family::Complex, true) => Kind::Inverse,
            (Family::Real, false) => Kind::RealForward,
            (Family::Real, true) => Kind::RealInverse,
            (Family::Trigonometric(wave, variant), is_inverse) => Kind::Trigonometric {
                wave,
                variant: match variant {
                    2 | 3 if is_inverse => 5 - variant,
                    _ => variant,
                },
                orthogonalize: self.norm == Norm::Ortho,
            },
        })
    }

    fn scale(&self, axes: &[Axis]) -> f64 {
        let points = |&Axis { length, .. }: &Axis| match self.family {
            Family::Trigonometric(Wave::Cosine, 1) => 2 * (length - 1),
            Family::Trigonometric(Wave::Sine, 1) => 2 * (length + 1),
            Family::Trigonometric(..) => 2 * length,
            Family::Shift => 1,
            _ => length,
        };
        let points: f64 = axes.iter().map(|axis| points(axis) as f64).product();
        match (self.norm, self.is_inverse) {
            (Norm::Ortho, _) => points.sqrt().recip(),
            (Norm::Backward, true) | (Norm::Forward, false) => points.recip(),
            _ => 1.0,
        }
    }

    /// `arrays` are the input and the output, or in place just one.
    pub(super) fn lower(&self, arrays: &[ArrayRef]) -> Result<Job> {
        let (input, output) = (&arrays[0], &arrays[arrays.len() - 1]);
        let (axes, shape) = self.resolve(input.shape())?;
        check_output_shape(arrays, &shape)?;
        let transform = |kind| Transform {
            kind,
            axes: axes.clone(),
            scale: self.scale(&axes),
            route: self.route,
            is_hermitian: false,
        };
        let assignment = match self.kind() {
            _ if axes.is_empty() => output.assign(input.read()),
            None => output.assign(self.shifted(&input.read(), &axes)),
            Some(kind) if kind.is_trigonometric() => output
                .parts()
                .assign(input.parts().read().transform(transform(kind))),
            Some(kind) => output.assign(input.read().transform(transform(kind))),
        };
        Ok(assignment.into())
    }

    fn shifted(&self, input: &Node, axes: &[Axis]) -> Node {
        let shape = input.shape();
        let coordinate = |axis: usize| {
            if axes.iter().all(|shifted| shifted.index != axis) {
                return Coordinate::Axis(axis);
            }
            let length = shape[axis];
            let source = Node::index(shape, axis) + (length + usize::from(!self.is_inverse)) / 2;
            Coordinate::At(source.less(length).select(source.clone(), source - length))
        };
        input.gather(shape, (0..shape.len()).map(coordinate))
    }
}
