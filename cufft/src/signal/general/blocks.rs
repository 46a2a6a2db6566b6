//! Scratch for a run of blocks and for their spectra, and the transforms between the two.

use crate::fft::{ConsumingIrfft, Fft, Irfft, Norm, PreparedFft, Rfft, Route};
use crate::ops::lines::Run;
use crate::runtime::Interleaved;
use crate::signal::job::bins;
use crate::signal::reals::Reals;
use crate::{Complex, DeviceBuffer, DeviceRead, DeviceWrite, Float, Result, Stream};

/// The reals that a run aims at, on a GPU and on the CPU.
const GPU_RUN: usize = 1 << 23;
const CPU_RUN: usize = 1 << 19;

enum Kind<R: Float> {
    RealForward(PreparedFft<R, Complex<R>>),
    RealInverse(PreparedFft<Complex<R>, R>),
    Complex(PreparedFft<Complex<R>, Complex<R>>),
}

/// The transform of a whole run.
pub(super) struct Transform<R: Float> {
    kind: Kind<R>,
    count: usize,
    /// The reals of one block, in the input and in the output.
    widths: [usize; 2],
}

impl<R: Float> Transform<R> {
    /// Each buffer comes with the block of it at which the run starts.
    pub(super) fn run(
        &mut self,
        (input, from): (&dyn DeviceRead<R>, usize),
        (output, to): (&mut dyn DeviceWrite<R>, usize),
    ) -> Result<()> {
        let range = |first: usize, width: usize| first * width..(first + self.count) * width;
        let input = Reals::part(input, range(from, self.widths[0]));
        let mut output = Reals::part(output, range(to, self.widths[1]));
        match &mut self.kind {
            Kind::RealForward(fft) => fft.execute(&input, &mut Interleaved(&mut output)),
            Kind::RealInverse(fft) => fft.execute(&Interleaved(&input), &mut output),
            Kind::Complex(fft) => fft.execute(&Interleaved(&input), &mut Interleaved(&mut output)),
        }
    }

    pub(super) fn device_bytes(&self) -> usize {
        match &self.kind {
            Kind::RealForward(fft) => fft.device_bytes(),
            Kind::RealInverse(fft) => fft.device_bytes(),
            Kind::Complex(fft) => fft.device_bytes(),
        }
    }
}

/// The inverse transform of a run whose spectra are not needed again.
pub(super) enum Consumer<R: Float> {
    /// With the reals of a block, and of the run.
    Real(ConsumingIrfft<R>, [usize; 2]),
    Complex(Transform<R>),
}

impl<R: Float> Consumer<R> {
    pub(super) fn run(
        &mut self,
        spectra: &mut DeviceBuffer<R>,
        (output, to): (&mut dyn DeviceWrite<R>, usize),
    ) -> Result<()> {
        match self {
            Self::Real(fft, [block, run]) => {
                let mut output = Reals::part(output, to * *block..to * *block + *run);
                fft.execute(&mut Interleaved(spectra), &mut output)
            }
            Self::Complex(transform) => transform.run((spectra, 0), (output, to)),
        }
    }

    pub(super) fn device_bytes(&self) -> usize {
        match self {
            Self::Real(fft, _) => fft.device_bytes(),
            Self::Complex(transform) => transform.device_bytes(),
        }
    }
}

/// The shape of a run of blocks.
pub(super) struct Blocks {
    stream: Stream,
    /// The blocks of a run, and then the lengths of one.
    shape: Vec<usize>,
    parts: usize,
}

impl Blocks {
    /// An even share of `total` blocks of `lengths`.
    pub(super) fn new(stream: &Stream, total: usize, lengths: &[usize], parts: usize) -> Self {
        let reals = lengths.iter().product::<usize>() * parts;
        let aim = if stream.device().is_cuda() {
            GPU_RUN
        } else {
            CPU_RUN
        };
        let count = total.div_ceil(total.div_ceil(aim.div_ceil(reals)));
        Self {
            stream: stream.clone(),
            shape: [&[count], lengths].concat(),
            parts,
        }
    }

    /// The blocks of a run.
    pub(super) fn count(&self) -> usize {
        self.shape[0]
    }

    /// The bins of a block.
    pub(super) fn bins(&self) -> usize {
        self.spectra_shape()[1..].iter().product()
    }

    fn spectra_shape(&self) -> Vec<usize> {
        let (others, last) = self.shape.split_at(self.shape.len() - 1);
        [others, &[bins(last[0], self.parts)]].concat()
    }

    /// The reals of a block.
    fn reals(&self) -> usize {
        self.shape[1..].iter().product::<usize>() * self.parts
    }

    /// Scratch for the samples of a run.
    pub(super) fn samples<R: Float>(&self) -> Result<DeviceBuffer<R>> {
        self.stream.zeros(self.count() * self.reals())
    }

    /// Scratch for its spectra.
    pub(super) fn spectra<R: Float>(&self) -> Result<DeviceBuffer<R>> {
        self.stream.zeros(self.count() * 2 * self.bins())
    }

    /// The runs of `total` blocks, of which the last may be short.
    pub(super) fn runs(&self, total: usize) -> impl Iterator<Item = Run> + use<> {
        Run::over(total, self.count())
    }

    /// The same, but the last starts early enough to be whole, so that a transform can read or
    /// write the caller's array itself. Some blocks are then in two runs.
    pub(super) fn whole_runs(&self, total: usize) -> impl Iterator<Item = Run> + use<> {
        let count = self.count();
        self.runs(total).map(move |run| Run {
            first: run.first.min(total - count),
            count,
        })
    }

    fn axes(&self) -> Vec<isize> {
        (1..self.shape.len() as isize).collect()
    }

    pub(super) fn forward<R: Float>(&self, norm: Norm) -> Result<Transform<R>> {
        let (stream, shape, axes) = (&self.stream, &self.shape[..], self.axes());
        Ok(Transform {
            kind: match self.parts {
                1 => Kind::RealForward(Rfft::new().axes(axes).norm(norm).build(stream, shape)?),
                _ => Kind::Complex(Fft::new().axes(axes).norm(norm).build(stream, shape)?),
            },
            count: self.count(),
            widths: [self.reals(), 2 * self.bins()],
        })
    }

    pub(super) fn consumer<R: Float>(&self) -> Result<Consumer<R>> {
        if self.parts == 2 {
            return self.inverse(false).map(Consumer::Complex);
        }
        let fft = ConsumingIrfft::new(&self.stream, [&self.spectra_shape(), &self.shape])?;
        let reals = [self.reals(), self.count() * self.reals()];
        Ok(Consumer::Real(fft, reals))
    }

    /// The inverse is not scaled. If it `fuses`, a real one is forced to.
    pub(super) fn inverse<R: Float>(&self, fuses: bool) -> Result<Transform<R>> {
        let (stream, shape, axes) = (&self.stream, &self.spectra_shape()[..], self.axes());
        let kind = if self.parts == 1 {
            let inverse = Irfft::new().axes(axes).lengths(&self.shape[1..]);
            let inverse = if fuses {
                inverse.route(Route::Fused)
            } else {
                inverse
            };
            Kind::RealInverse(inverse.norm(Norm::Forward).build(stream, shape)?)
        } else {
            Kind::Complex(
                Fft::inverse()
                    .axes(axes)
                    .norm(Norm::Forward)
                    .build(stream, shape)?,
            )
        };
        Ok(Transform {
            kind,
            count: self.count(),
            widths: [2 * self.bins(), self.reals()],
        })
    }
}
