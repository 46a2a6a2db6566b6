//! Users' formulas around transforms, and the jobs that are built on them.

use std::f64::consts::TAU;

use anyhow::Result;
use cufft::expr::{self, Expr};
use cufft::fft::{Fft, Norm, Rfft};
use cufft::signal::{Czt, Hilbert};
use cufft::{Complex, Complex32, Element, Operation, Plan, Prepared, ops};
use cufft_tests::Sample;
use half::{bf16, f16};

use super::Job;
use crate::clock::Clock;
use crate::measure::Bench;
use crate::plain::{Baseline, Plain};
use crate::race::Size::Large;
use crate::report::Row;

pub const JOBS: &[Job] = &[
    ("iq8-spectrum", |bench| spectrometer(bench, [32768, 4096])),
    ("mri-centred", |bench| {
        let inverse = Fft::inverse().axes([-2, -1]).norm(Norm::Ortho).centered();
        let baseline = Plain::new::<f32>(&bench.stream).centred(32 * 16, 320)?;
        operation::<Complex32>(bench, &inverse, &[32, 16, 320, 320], &baseline)
    }),
    ("ptycho-step", |bench| ptychography(bench, [1024, 256, 256])),
    ("split-step", |bench| split_step(bench, [16384, 4096])),
    ("rfft-f16", |bench| half_rfft(bench, [131_072, 1024])),
    ("rfft-bf16-1000", |bench| {
        let shape = [131_072, 1000];
        operation::<bf16>(
            bench,
            &Rfft::new(),
            &shape,
            &Plain::new::<f32>(&bench.stream).bfloat_rfft(shape)?,
        )
    }),
    ("hilbert-4096", |bench| {
        let shape = [16384, 4096];
        operation::<f32>(
            bench,
            &Hilbert::new(),
            &shape,
            &Plain::new::<f32>(&bench.stream).hilbert(shape)?,
        )
    }),
    ("zoom-1000", |bench| {
        let shape = [65536, 1000];
        let baseline = Plain::new::<f32>(&bench.stream).zoom(shape, 0.05, 0.1)?;
        operation::<Complex32>(bench, &Czt::zoom(0.1, 0.2, 2.0), &shape, &baseline)
    }),
];

/// Races a prepared operation on random input of `shape`.
pub fn operation<T: Sample + Element>(
    bench: &Bench,
    job: &impl Operation<T, Output: Sample>,
    shape: &[usize],
    baseline: &Baseline,
) -> Result<Vec<Row>> {
    let (mut prepared, input) = (
        job.prepare(&bench.stream, shape)?,
        bench.random::<T>(shape.iter().product())?,
    );
    let buffers = (&input, job.output_shape(shape)?.iter().product());
    Ok(vec![Large.compare(
        bench,
        buffers,
        |output| prepared.execute(&input, output),
        baseline,
    )?])
}

fn spectrometer(bench: &Bench, [rows, n]: [usize; 2]) -> Result<Vec<Row>> {
    let stream = &bench.stream;
    let hann = Vec::from_iter((0..n).map(|i| 0.5 - 0.5 * (TAU * i as f64 / n as f64).cos()));
    let window = Expr::constant(&Vec::from_iter(hann.iter().map(|&w| w as f32)), [n]);
    let iq = Expr::<Complex<i8>>::input([rows, n]);
    let spectrum = (iq.cast::<Complex32>() * window)
        .transform(&Fft::new())
        .norm_sqr()
        .mean(0);
    let mut job = expr::build(stream, &iq, &spectrum)?;

    let noise = Expr::<Complex32>::input([rows, n]);
    let mut digitise = expr::build(stream, &noise, &(&noise * 100.0).cast::<Complex<i8>>())?;
    let input = digitise
        .apply(&bench.random::<Complex32>(rows * n)?)?
        .into_buffer();
    let plain = Plain::new::<f32>(stream);
    let baseline = plain.powers(
        [rows, n],
        "char2",
        &hann,
        plain.reduce([1, rows, n], "a + b", 1.0 / rows as f64)?,
    )?;
    Ok(vec![Large.compare(
        bench,
        (&input, n),
        |output| job.execute(&input, output),
        &baseline,
    )?])
}

fn ptychography(bench: &Bench, shape: [usize; 3]) -> Result<Vec<Row>> {
    let (wave, probe, measured) = (
        Expr::<Complex32>::input(shape),
        Expr::<Complex32>::input(&shape[1..]),
        Expr::<f32>::input(shape),
    );
    let far = (&wave * &probe).transform(&Fft::new().axes([-2, -1]));
    let projected = &far * (&measured / (far.abs() + 1e-6));
    let near = projected.transform(&Fft::inverse().axes([-2, -1]).norm(Norm::Forward));
    let mut job = expr::build(&bench.stream, (&wave, &probe, &measured), &near)?;

    let count = shape.iter().product();
    let (waves, probes, amplitudes) = (
        bench.random(count)?,
        bench.random(count / shape[0])?,
        bench.random(count)?,
    );
    let baseline = Plain::new::<f32>(&bench.stream).ptychography(&shape, &probes, &amplitudes)?;
    let mut row = Large.compare(
        bench,
        (&waves, count),
        |output| job.execute((&waves, &probes, &amplitudes), output),
        &baseline,
    )?;
    row.floor_ms += bench.floor(count * size_of::<f32>());
    Ok(vec![row])
}

fn split_step(bench: &Bench, [rows, n]: [usize; 2]) -> Result<Vec<Row>> {
    let (field, phase) = (
        Expr::<Complex32>::input([rows, n]),
        Expr::<Complex32>::input([n]),
    );
    let v = (field.transform(&Fft::new()) * &phase).transform(&Fft::inverse().norm(Norm::Forward));
    let mut job = expr::build(
        &bench.stream,
        (&field, &phase),
        &(&v * (0.1 * v.norm_sqr()).cis()),
    )?;

    // Small phases keep the field near one, as in a real step. A large angle would magnify any rounding.
    let (input, mut phases) = (bench.random(rows * n)?, bench.random::<Complex32>(n)?);
    ops::scale_in_place(&bench.stream, &mut phases, 1.0 / n as f32)?;
    let baseline = Plain::new::<f32>(&bench.stream).split_step(&[rows, n], &phases)?;
    Ok(vec![Large.compare(
        bench,
        (&input, rows * n),
        |output| job.execute((&input, &phases), output),
        &baseline,
    )?])
}

/// The baseline is cuFFT's own transform in `f16`, which a `Plan` calls.
fn half_rfft(bench: &Bench, [rows, n]: [usize; 2]) -> Result<Vec<Row>> {
    let (stream, input) = (&bench.stream, bench.random::<f16>(rows * n)?);
    let mut job = Rfft::new().build::<f16>(stream, [rows, n])?;
    let mut plan = Plan::<f16, Complex<f16>>::builder([n])
        .batch(rows)
        .build(stream)?;
    let (mut ours, mut theirs) = (
        stream.zeros(job.output_len())?,
        stream.zeros(job.output_len())?,
    );
    Ok(vec![Row {
        case: String::new(),
        ours_ms: stream.time_device(|| Ok(job.execute(&input, &mut ours)?))?,
        baseline_ms: stream.time_device(|| Ok(plan.execute(&input, &mut theirs)?))?,
        floor_ms: bench.floor(2 * input.len() + 4 * ours.len()),
        error: bench.error(&ours, &theirs)?,
    }])
}
