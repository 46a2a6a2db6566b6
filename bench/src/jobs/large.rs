//! Transforms and filters that outgrow one block.

use anyhow::Result;
use cufft::expr::{self, Expr};
use cufft::fft::{Fft, Irfft, Norm, Rfft};
use cufft::signal::{Convolution, Mode};
use cufft::{Complex, Float};
use cufft_tests::Sample;

use super::Job;
use super::expressions::operation;
use crate::measure::Bench;
use crate::plain::Plain;
use crate::race::Size::Large;
use crate::report::Row;

pub const JOBS: &[Job] = &[
    ("long-256k", |bench| {
        fft::<f32>(bench, &[256, 1 << 18], false)
    }),
    ("long-1m", |bench| fft::<f32>(bench, &[64, 1 << 20], false)),
    ("long-inverse", |bench| {
        fft::<f32>(bench, &[64, 1 << 20], true)
    }),
    ("long-16m", |bench| fft::<f32>(bench, &[4, 1 << 24], false)),
    ("long-64m", |bench| fft::<f32>(bench, &[1, 1 << 26], false)),
    ("long-1e6", |bench| {
        fft::<f32>(bench, &[64, 1_000_000], false)
    }),
    ("long-prime", |bench| {
        fft::<f32>(bench, &[64, 1_000_003], false)
    }),
    ("pulsar-8m", |bench| rfft::<f32>(bench, &[16, 1 << 23])),
    ("audio-10s", |bench| rfft::<f32>(bench, &[256, 441_000])),
    ("audio-inverse", |bench| {
        irfft::<f32>(bench, &[256, 441_000])
    }),
    ("audio-odd", |bench| rfft::<f32>(bench, &[256, 480_001])),
    ("image-4096", |bench| {
        fft::<f32>(bench, &[4, 4096, 4096], false)
    }),
    ("real-4096-inverse", |bench| {
        irfft::<f32>(bench, &[8, 4096, 4096])
    }),
    ("plane-f64", |bench| rfft::<f64>(bench, &[4, 4096, 4096])),
    ("single-2048", |bench| {
        fft::<f32>(bench, &[1, 2048, 2048], false)
    }),
    ("pme-96", |bench| rfft::<f32>(bench, &[1, 96, 96, 96])),
    ("cube-128", |bench| {
        fft::<f32>(bench, &[32, 128, 128, 128], false)
    }),
    ("dns-512-f64", |bench| {
        rfft::<f64>(bench, &[1, 512, 512, 512])
    }),
    ("poisson-512", |bench| {
        real_filter(bench, &[1, 512, 512, 512])
    }),
    ("optics-2048", |bench| {
        filter::<f32>(bench, &[16, 2048, 2048])
    }),
    ("optics-256", |bench| {
        filter::<f32>(bench, &[1024, 256, 256])
    }),
    ("dedisperse-1m", |bench| {
        filter::<f32>(bench, &[64, 1 << 20])
    }),
    ("hyena-8k", |bench| {
        convolve::<f32>(bench, [8, 768], &[8192], &[8192], Mode::Full)
    }),
    ("hyena-32k", |bench| {
        convolve::<f32>(bench, [2, 768], &[32768], &[32768], Mode::Full)
    }),
    ("hyena-256k", |bench| {
        convolve::<f32>(bench, [1, 256], &[1 << 18], &[1 << 18], Mode::Full)
    }),
    ("reverb", |bench| {
        convolve::<f32>(bench, [64, 1], &[1 << 20], &[96000], Mode::Full)
    }),
    ("psf-2d", |bench| {
        convolve::<f32>(bench, [16, 1], &[2048, 2048], &[511, 511], Mode::Same)
    }),
    ("psf-3d", |bench| {
        convolve::<f32>(bench, [1, 1], &[256, 512, 512], &[63, 63, 63], Mode::Same)
    }),
];

// In all of these, the first axis of `shape` is the batch, and the others are transformed.

pub fn fft<R: Float + Sample>(
    bench: &Bench,
    shape: &[usize],
    is_inverse: bool,
) -> Result<Vec<Row>> {
    let transform = if is_inverse {
        Fft::inverse()
    } else {
        Fft::new()
    };
    let baseline = Plain::new::<R>(&bench.stream).fft(shape, is_inverse)?;
    operation::<Complex<R>>(bench, &transform.lengths(&shape[1..]), shape, &baseline)
}

pub fn rfft<R: Float + Sample>(bench: &Bench, shape: &[usize]) -> Result<Vec<Row>> {
    let baseline = Plain::new::<R>(&bench.stream).rfft(shape)?;
    operation::<R>(bench, &Rfft::new().lengths(&shape[1..]), shape, &baseline)
}

pub fn irfft<R: Float + Sample>(bench: &Bench, shape: &[usize]) -> Result<Vec<Row>> {
    let (stream, samples) = (&bench.stream, bench.random::<R>(shape.iter().product())?);
    let bins = Rfft::new()
        .lengths(&shape[1..])
        .apply(stream, samples.shaped(shape)?)?;
    let mut job = Irfft::new()
        .lengths(&shape[1..])
        .build::<Complex<R>>(stream, bins.shape())?;
    let baseline = Plain::new::<R>(stream).irfft(shape, bins.len())?;
    Ok(vec![Large.compare(
        bench,
        (&bins, samples.len()),
        |output| job.execute(&bins, output),
        &baseline,
    )?])
}

/// Forward, times one stored spectrum, and back.
pub fn filter<R: Float + Sample>(bench: &Bench, shape: &[usize]) -> Result<Vec<Row>> {
    let (x, gain) = (
        Expr::<Complex<R>>::input(shape),
        Expr::<Complex<R>>::input(&shape[1..]),
    );
    let spectrum = x.transform(&Fft::new().lengths(&shape[1..])) * &gain;
    let result = spectrum.transform(&Fft::inverse().lengths(&shape[1..]).norm(Norm::Forward));
    let mut job = expr::build(&bench.stream, (&x, &gain), &result)?;
    let count = shape.iter().product();
    let (input, gains) = (bench.random(count)?, bench.random(count / shape[0])?);
    let baseline = Plain::new::<R>(&bench.stream).filter(shape, true, &gains)?;
    Ok(vec![Large.compare(
        bench,
        (&input, count),
        |output| job.execute((&input, &gains), output),
        &baseline,
    )?])
}

/// The same for real arrays, with real gains that are the same for opposite frequencies.
fn real_filter(bench: &Bench, shape: &[usize]) -> Result<Vec<Row>> {
    let (stream, lengths, count) = (&bench.stream, &shape[1..], shape.iter().product());
    let (x, input) = (Expr::<f32>::input(shape), bench.random(count)?);
    let spectrum = x.transform(&Rfft::new().lengths(lengths));
    let gains = expr::build(stream, &x, &spectrum.index(0, 0).re())?.apply(&input)?;
    let gain = Expr::<f32>::input(gains.shape());
    let result = (spectrum * &gain).transform(&Irfft::new().lengths(lengths).norm(Norm::Forward));
    let mut job = expr::build(stream, (&x, &gain), &result)?;
    let baseline = Plain::new::<f32>(stream).filter(shape, false, &gains)?;
    Ok(vec![Large.compare(
        bench,
        (&input, count),
        |output| job.execute((&input, &gains), output),
        &baseline,
    )?])
}

/// A batch of real signals of `lengths`, in several channels that each have a filter of `taps`.
pub fn convolve<R: Float + Sample>(
    bench: &Bench,
    [batch, channels]: [usize; 2],
    lengths: &[usize],
    taps: &[usize],
    mode: Mode,
) -> Result<Vec<Row>> {
    let (stream, filter) = (
        &bench.stream,
        bench.random::<R>(channels * taps.iter().product::<usize>())?,
    );
    let axes = Vec::from_iter(2..2 + taps.len() as isize);
    let job = Convolution::from_device(stream, &filter)?
        .filter_shape([&[channels], taps].concat())
        .axes(axes)
        .mode(mode);
    let baseline = Plain::new::<R>(stream).convolution(
        &[&[batch * channels], lengths].concat(),
        (&filter, taps),
        mode,
    )?;
    operation(
        bench,
        &job,
        &[&[batch, channels], lengths].concat(),
        &baseline,
    )
}
