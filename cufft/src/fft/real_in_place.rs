//! Real transforms in place, for arrays that memory can't hold twice.

use super::description::Options;
use super::{ArrayLayout, InPlaceFft, Irfft, Rfft, ViewMut};
use crate::exec::{Binding, Job, Target, cache};
use crate::ir::ArrayRef;
use crate::{Complex, Error, Float, Result, Stream};

macro_rules! methods {
    ($($type:ty),*) => {$(
        impl $type {
            /// Transforms between real samples and their `bins` in the same memory, as cuFFT does.
            ///
            /// The real axis is the last, and is contiguous. Each row has `n/2 + 1` complex numbers, and
            /// its samples are the first `n` of their parts. `n` is even unless a length says otherwise.
            /// The parts after the samples are not read, and an inverse transform leaves them unspecified.
            ///
            /// # Errors
            ///
            /// As for [`apply`](Self::apply), and if the array or the lengths don't have that form.
            pub fn apply_real_in_place<'a, R: Float>(
                &self,
                stream: &Stream,
                bins: impl Into<ViewMut<'a, Complex<R>>>,
            ) -> Result<()> {
                let ViewMut { buffer, layout } = bins.into();
                cache::run(stream, self, &[Binding::output("buffer", stream, buffer, &layout)?], &[])
            }

            /// Prepares [that](Self::apply_real_in_place) for bins with this layout.
            pub fn build_real_in_place<R: Float>(
                &self,
                stream: &Stream,
                bins: &ArrayLayout,
            ) -> Result<InPlaceFft<Complex<R>>> {
                InPlaceFft::new(self, stream, bins)
            }
        }
    )*};
}
methods!(Rfft, Irfft);

pub(super) fn lower(options: &Options, bins: &ArrayRef, target: &Target) -> Result<Job> {
    let samples = samples(options, bins)?;
    let (input, output) = if options.is_inverse {
        (bins, &samples)
    } else {
        (&samples, bins)
    };
    let (axes, shape) = options.resolve(input.shape())?;
    if &shape[..] != output.shape() {
        let problem = format!(
            "in place it is {:?}, but the result is {shape:?}",
            output.shape()
        );
        return Err(Error::invalid("output shape", problem));
    }
    let outer = *axes
        .iter()
        .min_by_key(|axis| axis.index)
        .expect("a real transform has an axis");
    let bytes = bins.shape()[outer.index..]
        .iter()
        .fold(bins.element.bytes(), |all, &n| all.saturating_mul(n));
    if axes.len() == 1 || bytes <= target.scratch_bytes || options.is_centered {
        return Ok(output.assign(options.of(&input.read())?).into());
    }

    // The outermost axis is done by itself, so that the others can go through scratch a part at a time.
    let [first, second] = options.transform(&axes).expect("it has axes").apart(outer);
    let steps = vec![
        bins.assign(input.read().transform(first)),
        output.assign(bins.read().transform(second)),
    ];
    Ok(Job::in_order(steps, None))
}

/// The real array that shares the rows of `bins`.
fn samples(options: &Options, bins: &ArrayRef) -> Result<ArrayRef> {
    let (rank, layout) = (bins.shape().len(), &bins.layout);
    let real_axis = options.axis_indices(rank)?.last().copied();
    let is_row =
        |&axis: &usize| axis + 1 == rank && (layout.strides[axis] == 1 || layout.shape[axis] == 1);
    let Some(axis) = real_axis.filter(is_row) else {
        return Err(Error::invalid(
            "axes",
            "in place, the real axis must be the array's last, and be contiguous",
        ));
    };
    let count = layout.shape[axis];
    let given = options
        .lengths
        .as_ref()
        .and_then(|lengths| lengths.last().copied());
    let length = given.unwrap_or(2 * count.saturating_sub(1));
    if length / 2 + 1 != count {
        let problem = format!(
            "{length} samples have {} bins, but each row has {count}",
            length / 2 + 1
        );
        return Err(Error::invalid("transform length", problem));
    }
    let mut samples = bins.parts();
    samples.layout.shape.remove(axis);
    samples.layout.strides.remove(axis);
    samples.layout.shape[axis] = length;
    Ok(samples)
}
