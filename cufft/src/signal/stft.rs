//! The description of a short-time Fourier transform, and of its frames.

use super::frames::Frames;
use super::limits::{check_frame_len, split_shape};
use super::{Window, fused};
use crate::axes::PerAxis;
use crate::exec::{Description, Job, Lower, Target, calls, check_output_shape};
use crate::ir::{ArrayRef, Node, Route, Type};
use crate::runtime::zeroed_vec;
use crate::{Complex, Error, FloatOf, Result, Sample};

/// What a centred frame finds beyond the ends of the signal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Padding {
    /// The signal mirrored about its end sample, which is PyTorch's default. The signal must be
    /// longer than half the FFT.
    #[default]
    Reflect,
    /// Zeros, which is librosa's default.
    Zeros,
}

/// A short-time Fourier transform, from `[..., samples]` to `[..., frames, bins]`.
///
/// The conventions are those of `torch.stft` and `librosa.stft`, whose last two axes are the other
/// way round. Nothing is scaled. A real signal gives `n_fft/2 + 1` bins, and a complex one `n_fft`.
/// A NaN or a loud sample changes only the frames that contain it.
///
/// ```
/// use cufft::Device;
/// use cufft::signal::Stft;
///
/// let stream = Device::best()?.stream()?;
/// let samples = stream.upload(&[1.0_f32; 2 * 1000])?;
/// let spectra = Stft::new(400).hop(160).apply(&stream, samples.shaped([2, 1000])?)?;
/// assert_eq!(spectra.shape(), [2, 7, 201]);
/// assert!((stream.download(&spectra)?[0].re - 200.0).abs() < 1e-3);
/// # Ok::<(), cufft::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Stft {
    pub(super) length: usize,
    pub(super) hop: usize,
    window: Window,
    window_len: Option<usize>,
    is_centered: bool,
    padding: Padding,
    pub(super) route: Option<Route>,
}

impl Stft {
    /// Frames of `n_fft` samples, at most 2²⁴. By default they are a quarter of that apart, under
    /// a Hann window, and centred with [`Padding::Reflect`]. librosa's default hop is a quarter of
    /// the window instead, which differs if you set a shorter window.
    pub fn new(n_fft: usize) -> Self {
        Self {
            length: n_fft,
            hop: (n_fft / 4).max(1),
            window: Window::Hann,
            window_len: None,
            is_centered: true,
            padding: Padding::Reflect,
            route: None,
        }
    }

    /// Sets the samples from one frame to the next.
    #[doc(alias = "hop_length")]
    pub fn hop(mut self, hop: usize) -> Self {
        self.hop = hop;
        self
    }

    /// Sets the window.
    pub fn window(mut self, window: Window) -> Self {
        self.window = window;
        self
    }

    /// Makes the window shorter than the frame. It lies in the middle, between zeros.
    #[doc(alias = "win_length")]
    pub fn window_len(mut self, len: usize) -> Self {
        self.window_len = Some(len);
        self
    }

    /// Whether frame `f` is centred on sample `f·hop`, or starts there. Uncentred frames lie wholly
    /// inside the signal.
    pub fn center(mut self, is_centered: bool) -> Self {
        self.is_centered = is_centered;
        self
    }

    /// Sets what centred frames find beyond the ends of the signal.
    #[doc(alias = "pad_mode")]
    pub fn padding(mut self, padding: Padding) -> Self {
        self.padding = padding;
        self
    }

    /// Forces a route, for this and for the spectrograms and inverses made from it.
    pub fn route(mut self, route: Route) -> Self {
        self.route = Some(route);
        self
    }

    fn span(&self) -> usize {
        (self.window_len.or(self.window.own_len())).unwrap_or(self.length)
    }

    /// The samples that frame 0 starts before the signal.
    pub(super) fn pad(&self) -> usize {
        if self.is_centered { self.length / 2 } else { 0 }
    }

    pub(super) fn check(&self) -> Result<()> {
        let (length, span) = (self.length, self.span());
        check_frame_len("FFT length", length)?;
        if self.hop == 0 {
            return Err(Error::invalid("hop", "it must be at least 1, not 0"));
        }
        if span > length {
            let problem = format!("its {span} weights are longer than the FFT of {length}");
            return Err(Error::invalid("window", problem));
        }
        self.window.check(span)
    }

    /// The weights of a whole frame.
    pub(super) fn weights(&self) -> Result<Vec<f64>> {
        let (mut weights, span) = (zeroed_vec(self.length)?, self.span());
        weights[(self.length - span) / 2..][..span].copy_from_slice(&self.window.weights(span)?);
        Ok(weights)
    }

    /// What [`weights`](Self::weights) depend on.
    pub(super) fn window_key(&self) -> (Window, usize, usize) {
        (self.window.clone(), self.span(), self.length)
    }

    /// The weights of a whole frame, for samples of this type.
    pub(super) fn window_table(&self, sample: Type) -> Node {
        let stft = self.clone();
        Node::table(
            "window",
            self.window_key(),
            sample.real(),
            &[self.length],
            move || stft.weights(),
        )
    }

    /// The general route's spectra of `signals`.
    pub(super) fn spectra(&self, frames: &Frames, signals: &Node) -> Node {
        frames.transform(
            &(frames.cut(signals) * self.window_table(frames.sample)),
            self.route,
        )
    }

    /// Checks the arguments against signals of `shape`.
    pub(super) fn frames(&self, shape: &[usize], sample: Type) -> Result<Frames> {
        self.check()?;
        let (batch, [len]) = split_shape(shape, "samples")?;
        let (length, pad) = (self.length, self.pad());
        let reflects = pad > 0 && self.padding == Padding::Reflect;
        if reflects && len <= pad {
            let problem = format!(
                "reflecting {pad} samples takes more than the {len} that it has; use \
                 Padding::Zeros or a shorter FFT"
            );
            return Err(Error::invalid("signal", problem));
        }
        let Some(last_start) = (len + 2 * pad).checked_sub(length) else {
            let problem = format!(
                "its {len} samples are shorter than one frame of {length}; centre the frames, or \
                 use a shorter FFT"
            );
            return Err(Error::invalid("signal", problem));
        };
        Ok(Frames {
            batch: batch.into(),
            sample: sample.computed(),
            len,
            count: 1 + last_start / self.hop,
            // A single frame has no use for its hop, which may be huge.
            hop: if self.hop > last_start {
                self.hop.min(length)
            } else {
                self.hop
            },
            span: length,
            length,
            pad,
            reflects,
        })
    }
}

calls!(impl[] Stft, fn[T: Sample] T => Complex<FloatOf<T>>, where[]);

impl Description for Stft {
    fn result_shape(&self, shape: &[usize], sample: Type) -> Result<PerAxis<usize>> {
        let frames = self.frames(shape, sample)?;
        frames.result_shape(&[frames.count, frames.bins()])
    }

    fn batch_axes(&self, shape: &[usize]) -> usize {
        shape.len().saturating_sub(1)
    }
}

impl Lower for Stft {
    fn lower(&self, arrays: &[ArrayRef], target: &Target) -> Result<Job> {
        let (input, output) = (&arrays[0], &arrays[1]);
        check_output_shape(arrays, &self.result_shape(input.shape(), input.element)?)?;
        let (frames, signals) = (self.frames(input.shape(), input.element)?, input.read());
        let fused = |gpu: &_| fused::spectra(gpu, self, None, &frames, input);
        let general = || Ok(output.assign(self.spectra(&frames, &signals)).into());
        fused::choose(target, self.route, output, fused, general)
    }
}
