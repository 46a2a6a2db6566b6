//! The general route of the DCT and DST: along each axis, an FFT between two stages.
//!
//! Types II to IV follow Makhoul, who puts the even samples first and the odd ones after them in
//! reverse. Type I extends the signal. A DST is a DCT with one side reversed and the other's signs
//! alternating.

use super::Planner;
use crate::Result;
use crate::axes::PerAxis;
use crate::ir::{Axis, Kind, Node, Route, Transform, Wave};
use crate::kernel::block::Precision;
use crate::kernel::tuning::SMALL_JOB_ELEMENTS;

/// The transform along one axis.
struct Formula {
    wave: Wave,
    variant: u8,
    /// What the first and the last result are multiplied by.
    end_weights: [f64; 2],
    axis: usize,
    n: usize,
    /// The input, which may be shorter than `n`.
    samples: Node,
    /// Whether roots of unity come from a table. Otherwise each is computed where it is used.
    tabulates: bool,
    /// Whether real data goes through a complex FFT.
    widens: bool,
}

impl Planner<'_> {
    pub(super) fn trigonometric(
        &mut self,
        transform: &Transform,
        mut current: Node,
    ) -> Result<Node> {
        let mut scale = transform.scale;
        for &axis in &transform.axes {
            let count: usize = self
                .chunk_shape(&transform.output_shape(current.shape()))
                .iter()
                .product();
            let is_double = current.element().precision() == Precision::Double;
            let formula = Formula {
                // Sines are slow on a CPU, and in f64 on most GPUs.
                tabulates: self.target.resources.is_none()
                    || (is_double && axis.length <= SMALL_JOB_ELEMENTS),
                // A real FFT may take two kernels, which costs a small array more than its bytes do.
                widens: ((32 * count) as f64) < self.target.library.call_cost,
                ..Formula::new(transform.kind, axis, current)
            };
            let (input, fft) = formula.before();
            let mut spectrum = self.fourier(&fft, &input, None)?;
            // An FFT of one point is no pass. Without one, each such axis would double the stage's loads.
            if fft.last_axis().length == 1 && axis != transform.last_axis() {
                spectrum = self.store(&spectrum).read();
            }
            current = formula.after(&spectrum, std::mem::replace(&mut scale, 1.0));
        }
        Ok(current)
    }
}

/// A `transform` of one axis of `input` as an expression, whose FFT is left to `fft`.
pub(super) fn as_fft(
    input: &Node,
    transform: &Transform,
    fft: impl Fn(&Node, Transform) -> Node,
) -> Node {
    let axis = transform.last_axis();
    let cropped = input.slice(axis.index, 0, axis.length.min(input.shape()[axis.index]));
    let formula = Formula::new(transform.kind, axis, cropped);
    let (input, inner) = formula.before();
    formula.after(&fft(&input, inner), transform.scale)
}

/// Multiplies the first and the last of `n` entries along `axis` by `weights`.
fn weighted(value: Node, axis: usize, n: usize, weights: [f64; 2]) -> Node {
    let index = Node::index(value.shape(), axis);
    let ends = [0, n - 1]
        .into_iter()
        .zip(weights)
        .filter(|&(_, weight)| weight != 1.0);
    ends.fold(value, |value, (end, weight)| {
        index.equals(end).select(&value * weight, value)
    })
}

/// `(−1)^index · value`.
fn alternating(value: Node, index: &Node) -> Node {
    index.and(1).select(-&value, value)
}

impl Formula {
    /// `input` has been cropped, but not padded.
    fn new(kind: Kind, Axis { index, length }: Axis, input: Node) -> Self {
        let Kind::Trigonometric { wave, variant, .. } = kind else {
            unreachable!("the others are Fourier transforms");
        };
        let weights = kind.end_weights();
        Self {
            wave,
            variant,
            end_weights: weights.output,
            axis: index,
            n: length,
            samples: weighted(input, index, length, weights.input),
            tabulates: false,
            widens: false,
        }
    }

    /// The indices below `len`, along the axis.
    fn indices(&self, len: usize) -> Node {
        let mut shape = PerAxis::from_slice(self.samples.shape());
        shape[self.axis] = len;
        Node::index(&shape, self.axis)
    }

    /// Sample `j` of the cosine transform's input, or zero if there is none.
    fn sample(&self, j: Node) -> Node {
        match (self.wave, self.variant) {
            (Wave::Sine, 2) => alternating(self.samples.take(self.axis, j.clone()), &j),
            (Wave::Sine, 3 | 4) => self.samples.take(self.axis, -j + (self.n - 1)),
            _ => self.samples.take(self.axis, j),
        }
    }

    /// The sample that Makhoul's order puts at `m`.
    fn folded(&self, m: &Node) -> Node {
        let twice = m + m;
        twice.min(-&twice + (2 * self.n - 1))
    }

    /// `exp(−2πi·k/period)`.
    fn roots(&self, name: &'static str, k: Node, period: usize) -> Node {
        let roots = k.root(period, self.samples.element().precision());
        match self.tabulates {
            true => roots.precomputed(name, (self.wave, self.variant, self.n)),
            false => roots,
        }
    }

    /// Type IV of an even length packs two samples into each complex number.
    fn is_halved(&self) -> bool {
        self.variant == 4 && self.n.is_multiple_of(2)
    }

    /// The FFT, and its input.
    fn before(&self) -> (Node, Transform) {
        let n = self.n;
        let length = match (self.variant, self.wave) {
            (1, Wave::Cosine) => 2 * (n - 1),
            (1, Wave::Sine) => 2 * (n + 1),
            _ if self.is_halved() => n / 2,
            _ => n,
        };
        let kind = match (self.variant, self.widens) {
            (1 | 2, false) => Kind::RealForward,
            (3, false) => Kind::RealInverse,
            (3, true) => Kind::Inverse,
            _ => Kind::Forward,
        };
        let m = self.indices(kind.input_len(length));
        let roots = |k, period| self.roots("input twiddles", k, period);
        let input = match (self.variant, self.wave) {
            (1, Wave::Cosine) => self.sample(m.min(-&m + length)),
            (1, Wave::Sine) => self.sample(&m - 1) - self.sample(-&m + (length - 1)),
            (2, _) => self.sample(self.folded(&m)),
            (3, _) => {
                self.sample(m.clone()).with_imaginary(-self.sample(-&m + n)) * roots(-&m, 4 * n)
            }
            _ if self.is_halved() => {
                let pair = self
                    .sample(&m * 2)
                    .with_imaginary(self.sample(-(&m * 2) + (n - 1)));
                pair * roots(&m * 4 + 1, 8 * n)
            }
            _ => {
                let j = self.folded(&m);
                roots(m, 2 * n) * alternating(self.sample(j.clone()), &j)
            }
        };
        let mut fft = Transform::new(kind, self.axis, &[length], Some(Route::General));
        fft.is_hermitian = true;
        (input, fft)
    }

    /// The result, from the FFT's.
    fn after(&self, spectrum: &Node, scale: f64) -> Node {
        let (n, index) = (self.n, self.indices(self.n));
        let k = match (self.wave, self.variant) {
            (Wave::Sine, 2) => -&index + (n - 1),
            _ => index.clone(),
        };
        let bin = |m| spectrum.take(self.axis, m);
        let turned = |m, k, period| {
            (bin(m) * self.roots("output twiddles", k, period)).real() * (2.0 * scale)
        };
        let is_odd = k.and(1);
        let value = match (self.variant, self.wave) {
            (1, Wave::Cosine) => bin(k).real().scaled(scale),
            (1, Wave::Sine) => {
                let i = Node::literal(0.0, spectrum.element().real())
                    .with_imaginary(Node::literal(scale, spectrum.element().real()));
                (bin(k + 1) * i).real()
            }
            (2, _) => {
                let mirror = -&k + n;
                turned(k.min(&mirror), mirror.less(&k).select(-&k, &k), 4 * n)
            }
            (3, _) => {
                let half = k.shift_right(1);
                bin(is_odd.select(-&half + (n - 1), half))
                    .real()
                    .scaled(scale)
            }
            // An odd entry is `i` times that of its mirror image, and `i` is a quarter turn back.
            _ if self.is_halved() => {
                let even = is_odd.select(-&k + (n - 1), &k);
                turned(even.shift_right(1), is_odd.select(&even - n, &even), 4 * n)
            }
            _ => turned(k.clone(), k * 2 + 1, 8 * n),
        };
        let value = match (self.wave, self.variant) {
            (Wave::Sine, 3 | 4) => alternating(value, &index),
            _ => value,
        };
        weighted(value, self.axis, n, self.end_weights)
    }
}
