//! Lines a signal's axes up with a filter's: which are convolved, which repeat, and what comes out.

use crate::array::{ArrayLayout, Dim};
use crate::axes::{PerAxis, axis_indices, count};
use crate::{Error, Result};

/// Which results a convolution gives along each axis, for `n` samples and `m` taps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mode {
    /// All `n + m − 1`.
    #[default]
    Full,
    /// The `n` in the middle of the full result.
    Same,
    /// The first `n` of the full result, so that none depends on a later sample: `scipy.signal.lfilter`.
    Causal,
    /// The `|n − m| + 1` for which one array lies wholly inside the other.
    Valid,
    /// The `n` of a signal that repeats, with the first tap at a delay of zero. The filter may not
    /// be longer than the signal.
    Circular,
}

/// A convolved axis. Result `i` is `Σ filter[k]·signal[i + offset − k]`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Axis {
    pub len: usize,
    pub taps: usize,
    pub out: usize,
    pub offset: usize,
}

/// A convolution as plain data, after its arguments have been checked.
#[derive(Clone, Debug)]
pub(super) struct Pairing {
    /// One to three, outermost first.
    pub axes: Vec<Axis>,
    /// Their positions in the shape.
    pub convolved: Vec<usize>,
    pub is_circular: bool,
    /// Whether the filter is reversed and conjugated.
    pub correlates: bool,
    pub input_shape: PerAxis<usize>,
    /// With as many axes as the input.
    pub filter_shape: PerAxis<usize>,
    pub output_shape: PerAxis<usize>,
    /// How many leading axes have nothing to do with the filter.
    pub batch_rank: usize,
}

impl Pairing {
    /// The filter's axes match the last of the signal's. `axes` count among the signal's.
    pub(super) fn new(
        shape: &[usize],
        filter: &[usize],
        axes: Option<&[isize]>,
        mode: Mode,
        correlates: bool,
    ) -> Result<Self> {
        count("shape", shape)?;
        let refuse = |problem: &str| {
            let problem = format!("{problem}: the signal is {shape:?} and the filter {filter:?}");
            Err(Error::invalid("shape", problem))
        };
        let Some(extra) = shape.len().checked_sub(filter.len()) else {
            return refuse("the filter has more axes than the signal");
        };
        let mut convolved = convolved_axes(shape.len(), extra, axes)?;
        let taps = [&vec![1; extra], filter].concat();
        if convolved.iter().any(|&axis| shape[axis] == 0) {
            return refuse("a convolved axis is empty");
        }
        let batch_rank = (0..convolved[0])
            .take_while(|&axis| taps[axis] == 1)
            .count();
        // One tap only scales, so such an axis needs no transform.
        let last = convolved[convolved.len() - 1];
        convolved.retain(|&axis| taps[axis] > 1);
        if convolved.is_empty() {
            convolved.push(last);
        } else if convolved.len() > 3 {
            return refuse("at most 3 axes can be convolved");
        }

        let mut output_shape = PerAxis::new();
        for (axis, (&n, &m)) in shape.iter().zip(&taps).enumerate() {
            output_shape.push(match mode {
                _ if m == 1 => n,
                _ if !convolved.contains(&axis) && (n == m || n == 1) => m,
                _ if !convolved.contains(&axis) => {
                    return refuse(
                        "along an axis that is not convolved, the two must match or one be 1",
                    );
                }
                Mode::Circular if m > n => {
                    return refuse("a circular filter is longer than the signal");
                }
                Mode::Full => n + m - 1,
                Mode::Same | Mode::Causal | Mode::Circular => n,
                Mode::Valid => n.abs_diff(m) + 1,
            });
        }
        count("result", &output_shape)?;
        let exceeds =
            |a: &[usize], b: &[usize]| (convolved.iter()).any(|&i| a[i] > b[i] && b[i] > 1);
        if mode == Mode::Valid && exceeds(shape, &taps) && exceeds(&taps, shape) {
            return refuse(
                "in valid mode, one must be at least as large as the other on every axis",
            );
        }

        let axis = |&axis: &usize| {
            let (len, taps) = (shape[axis], taps[axis]);
            let offset = match mode {
                Mode::Circular if correlates => taps - 1,
                Mode::Full | Mode::Causal | Mode::Circular => 0,
                Mode::Same => (taps - 1) / 2,
                Mode::Valid => len.min(taps) - 1,
            };
            Axis {
                len,
                taps,
                out: output_shape[axis],
                offset,
            }
        };
        Ok(Self {
            axes: convolved.iter().map(axis).collect(),
            convolved,
            is_circular: mode == Mode::Circular,
            correlates,
            input_shape: shape.into(),
            filter_shape: taps.into(),
            output_shape,
            batch_rank,
        })
    }

    /// The axes that are not convolved.
    pub(super) fn batch_axes(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.input_shape.len()).filter(|axis| !self.convolved.contains(axis))
    }

    /// Those, and then the convolved ones.
    pub(super) fn convolved_last(&self) -> PerAxis<usize> {
        self.batch_axes()
            .chain(self.convolved.iter().copied())
            .collect()
    }

    /// The number of results, each of which is one signal through one filter.
    pub(super) fn signals(&self) -> usize {
        self.batch_axes()
            .map(|axis| self.output_shape[axis])
            .product()
    }

    /// Gives convolved axis `number` this many samples, and this many results.
    pub(super) fn resize(&mut self, number: usize, len: usize, out: usize) {
        let axis = self.convolved[number];
        (self.axes[number].len, self.input_shape[axis]) = (len, len);
        (self.axes[number].out, self.output_shape[axis]) = (out, out);
    }

    /// The packed layouts of the input and the output, and the batch axes, innermost first. Their
    /// strides are those of the input, of the filters counted whole, and of the output.
    pub(super) fn packed(&self) -> (ArrayLayout, ArrayLayout, Vec<Dim>) {
        let mut filters = self.filter_shape.clone();
        self.convolved.iter().for_each(|&axis| filters[axis] = 1);
        let [input, filters, output] =
            [&self.input_shape, &filters, &self.output_shape].map(|shape| {
                let mut layout = ArrayLayout::nested(shape, 0..shape.len());
                self.batch_axes()
                    .filter(|&axis| shape[axis] == 1)
                    .for_each(|axis| layout.strides[axis] = 0);
                layout
            });
        let mut batch = Dim::merged(&[&input, &filters, &output], self.batch_axes().rev());
        batch.resize(batch.len().max(1), Dim::single(3));
        (input, output, batch)
    }
}

/// The sorted axes, which by default are all those after the first `extra`.
fn convolved_axes(rank: usize, extra: usize, axes: Option<&[isize]>) -> Result<Vec<usize>> {
    let mut sorted = match axes {
        Some(axes) => axis_indices(axes, rank)?.to_vec(),
        None => (extra..rank).collect(),
    };
    sorted.sort_unstable();
    let problem = match sorted.first() {
        Some(&first) if first >= extra => return Ok(sorted),
        Some(_) => format!(
            "{sorted:?} must be among the filter's, which are the last {} of the signal's {rank}",
            rank - extra
        ),
        None => "at least one must be convolved".into(),
    };
    Err(Error::invalid("axes", problem))
}
