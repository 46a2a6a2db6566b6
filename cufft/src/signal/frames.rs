//! A batch of signals and their frames, as plain data after the arguments have been checked.

use crate::Result;
use crate::axes::{PerAxis, count};
use crate::ir::{Coordinate, Kind, Node, Route, Transform, Type};

/// Frame `f` of each signal starts at sample `f·hop − pad`.
#[derive(Clone, Debug)]
pub(super) struct Frames {
    /// The axes that repeat the signal.
    pub batch: PerAxis<usize>,
    pub sample: Type,
    /// The samples of a signal.
    pub len: usize,
    /// The frames of a signal.
    pub count: usize,
    pub hop: usize,
    /// The samples of a frame, and the weights of its window.
    pub span: usize,
    /// The length of the FFT. Zeros follow the samples.
    pub length: usize,
    pub pad: usize,
    /// Whether the `pad` samples beyond each end mirror the signal, which is longer than that.
    /// Otherwise they are zeros.
    pub reflects: bool,
}

impl Frames {
    pub(super) fn signals(&self) -> usize {
        self.batch.iter().product()
    }

    /// The frames of all signals.
    pub(super) fn total(&self) -> usize {
        self.signals() * self.count
    }

    pub(super) fn bins(&self) -> usize {
        Kind::forward(self.sample).output_len(self.length)
    }

    /// The reals in a sample: 1 or 2.
    pub(super) fn parts(&self) -> usize {
        1 + usize::from(self.sample.is_complex())
    }

    /// The most frames that share a sample.
    pub(super) fn overlap(&self) -> usize {
        self.length.div_ceil(self.hop)
    }

    /// The batch axes, and then these.
    pub(super) fn shape(&self, last: &[usize]) -> PerAxis<usize> {
        self.batch.iter().chain(last).copied().collect()
    }

    /// The same, if a result may be that large.
    pub(super) fn result_shape(&self, last: &[usize]) -> Result<PerAxis<usize>> {
        let shape = self.shape(last);
        count("result", &shape).map(|_| shape)
    }

    /// The element's own indices along the batch axes, and then these.
    pub(super) fn coordinates(
        &self,
        last: impl IntoIterator<Item = Coordinate>,
    ) -> Vec<Coordinate> {
        (0..self.batch.len())
            .map(Coordinate::Axis)
            .chain(last)
            .collect()
    }

    /// The frames of `signals`, as `[..., frames, span]`.
    pub(super) fn cut(&self, signals: &Node) -> Node {
        let (shape, rank) = (self.shape(&[self.count, self.span]), self.batch.len());
        let mut sample =
            Node::index(&shape, rank) * self.hop + Node::index(&shape, rank + 1) - self.pad;
        if self.reflects {
            sample = sample.max(-&sample).min(-&sample + 2 * (self.len - 1));
        }
        signals.gather(&shape, self.coordinates([Coordinate::At(sample)]))
    }

    /// The spectra of what [`cut`](Self::cut) gives.
    pub(super) fn transform(&self, frames: &Node, route: Option<Route>) -> Node {
        let kind = Kind::forward(self.sample);
        frames.transform(Transform::new(
            kind,
            self.batch.len() + 1,
            &[self.length],
            route,
        ))
    }
}
