//! The description of a spectrogram: a measure of an STFT's bins.

use std::f64::consts::LOG10_2;

use super::frames::Frames;
use super::{MelBank, Stft, fused};
use crate::axes::PerAxis;
use crate::exec::{Description, Job, Lower, Target, calls, check_output_shape};
use crate::ir::{ArrayRef, Assignment, Node, Type};
use crate::{Error, FloatOf, Result, Sample};

/// Within this many decibels of zero, a floor is an ordinary `f32`.
const MAX_FLOOR: f64 = 370.0;

/// The magnitudes or powers of an [`Stft`], from `[..., samples]` to real `[..., frames, bins]`.
///
/// Mel bands, and then decibels, are taken in the same pass.
///
/// ```
/// use cufft::Device;
/// use cufft::signal::{MelBank, Stft};
///
/// let stream = Device::best()?.stream()?;
/// let log_mel = Stft::new(400).hop(160).power().mel(MelBank::new(16000.0, 80)).decibels();
/// let bands = log_mel.apply(&stream, &stream.zeros::<f32>(16000)?)?;
/// assert_eq!(bands.shape(), [101, 80]);
/// assert!((stream.download(&bands)?[0] + 100.0).abs() < 1e-3);
/// # Ok::<(), cufft::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Spectrogram {
    stft: Stft,
    pub(super) measure: Measure,
    pub(super) bank: Option<MelBank>,
    /// In decibels.
    floor: Option<f64>,
}

/// What is kept of a bin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Measure {
    Magnitude,
    Power,
}

/// Decibels, as `factor·log₂ max(value, floor)`.
#[derive(Clone, Copy, Default)]
pub(super) struct Level {
    pub factor: f64,
    pub floor: f64,
}

impl Stft {
    /// The spectrogram of `|X|`.
    pub fn magnitude(self) -> Spectrogram {
        self.measured(Measure::Magnitude)
    }

    /// The spectrogram of `|X|²`.
    pub fn power(self) -> Spectrogram {
        self.measured(Measure::Power)
    }

    fn measured(self, measure: Measure) -> Spectrogram {
        Spectrogram {
            stft: self,
            measure,
            bank: None,
            floor: None,
        }
    }
}

impl Spectrogram {
    /// Weighs the bins of a real signal into the bands of `bank`, which take their place.
    pub fn mel(mut self, bank: MelBank) -> Self {
        self.bank = Some(bank);
        self
    }

    /// Gives `10·log₁₀` of powers, or `20·log₁₀` of magnitudes, and never less than −100 dB. This
    /// is librosa's `power_to_db` or `amplitude_to_db` with `top_db=None`.
    #[doc(alias = "power_to_db", alias = "amplitude_to_db")]
    pub fn decibels(self) -> Self {
        self.decibels_above(-100.0)
    }

    /// As [`decibels`](Self::decibels), with another floor from −370 to 370 dB.
    pub fn decibels_above(mut self, floor: f64) -> Self {
        self.floor = Some(floor);
        self
    }

    fn frames(&self, shape: &[usize], sample: Type) -> Result<Frames> {
        if let Some(bank) = &self.bank {
            bank.check()?;
            if sample.is_complex() {
                let problem = "it takes the spectra of real signals, not of complex ones";
                return Err(Error::invalid("mel bank", problem));
            }
        }
        if let Some(floor) = self
            .floor
            .filter(|db| !(-MAX_FLOOR..=MAX_FLOOR).contains(db))
        {
            let problem = format!("it must be from -{MAX_FLOOR} to {MAX_FLOOR} dB, not {floor}");
            return Err(Error::invalid("decibel floor", problem));
        }
        self.stft.frames(shape, sample)
    }

    /// The values that each frame gives.
    pub(super) fn width(&self, frames: &Frames) -> usize {
        self.bank.map_or(frames.bins(), |bank| bank.bands)
    }

    pub(super) fn level(&self) -> Option<Level> {
        let per_decade = if self.measure == Measure::Power {
            10.0
        } else {
            20.0
        };
        self.floor.map(|floor| Level {
            factor: per_decade * LOG10_2,
            floor: 10.0_f64.powf(floor / per_decade),
        })
    }

    fn general(&self, frames: &Frames, signals: &Node, output: &ArrayRef) -> Assignment {
        let spectra = self.stft.spectra(frames, signals);
        let mut value = match self.measure {
            Measure::Magnitude => spectra.magnitude(),
            Measure::Power => spectra.squared_magnitude(),
        };
        let mut output = output.clone();
        if let Some(bank) = self.bank {
            value = bank.weigh(&value, frames.length);
            output = output.with_axis(output.shape().len());
        }
        if let Some(Level { factor, floor }) = self.level() {
            value = value.max(floor).log2() * factor;
        }
        output.assign(value)
    }
}

calls!(impl[] Spectrogram, fn[T: Sample] T => FloatOf<T>, where[]);

impl Description for Spectrogram {
    fn result_shape(&self, shape: &[usize], sample: Type) -> Result<PerAxis<usize>> {
        let frames = self.frames(shape, sample)?;
        frames.result_shape(&[frames.count, self.width(&frames)])
    }

    fn batch_axes(&self, shape: &[usize]) -> usize {
        self.stft.batch_axes(shape)
    }
}

impl Lower for Spectrogram {
    fn lower(&self, arrays: &[ArrayRef], target: &Target) -> Result<Job> {
        let (input, output) = (&arrays[0], &arrays[1]);
        check_output_shape(arrays, &self.result_shape(input.shape(), input.element)?)?;
        let (frames, signals) = (self.frames(input.shape(), input.element)?, input.read());
        let fused = |gpu: &_| fused::spectra(gpu, &self.stft, Some(self), &frames, input);
        let general = || Ok(self.general(&frames, &signals, output).into());
        fused::choose(target, self.stft.route, output, fused, general)
    }
}
