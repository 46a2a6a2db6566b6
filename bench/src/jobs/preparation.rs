//! The time to prepare a job that has a kernel of ours: with a compile, and from the disk cache.
//!
//! The baseline is cuFFT's planning of a transform of the same length. The error is that between
//! the results of the two preparations.

use std::time::Instant;

use anyhow::Result;
use cufft::fft::{self, Dct, Fft, Irfft, Rfft, Route};
use cufft::signal::{Convolution, MelBank, Mode, Stft, Welch};
use cufft::{Complex32, Complex64, Operation, Prepared};
use cufft_tests::{Sample, random};

use super::Job;
use crate::measure::Bench;
use crate::plain::Plain;
use crate::report::Row;

pub const JOBS: &[Job] = &[("prepare", all)];

fn all(bench: &Bench) -> Result<Vec<Row>> {
    let rng = &mut fastrand::Rng::with_seed(bench.seed);
    let mut draw = |longest: f64| (16.0 * (longest / 16.0).powf(rng.f64())) as usize;
    let (fft, mut rows) = (Fft::new().route(Route::Fused), Vec::new());
    for _ in 0..4 {
        let n = draw(8192.0);
        rows.extend(time::<Complex32, _>(bench, "fft", &fft, &[64, n], n)?);
        let n = draw(4096.0);
        rows.extend(time::<Complex64, _>(bench, "f64 fft", &fft, &[64, n], n)?);
        let (n, rfft) = (draw(8192.0), Rfft::new().route(Route::Fused));
        rows.extend(time::<f32, _>(bench, "rfft", &rfft, &[64, n], n)?);
        let (n, irfft) = (draw(4096.0), Irfft::new().route(Route::Fused));
        rows.extend(time::<Complex32, _>(
            bench,
            "irfft",
            &irfft,
            &[64, n],
            2 * n - 2,
        )?);
        let (n, dct) = (draw(8192.0), Dct::new(2).route(Route::Fused));
        rows.extend(time::<f32, _>(bench, "dct", &dct, &[64, n], n)?);
        let (shape, fft2) = ([64, draw(1024.0), draw(1024.0)], fft.clone().axes([1, 2]));
        rows.extend(time::<Complex32, _>(
            bench, "fft2", &fft2, &shape, shape[2],
        )?);

        let (signals, bank) = ([4, 1 << 18], MelBank::new(16e3, 80));
        let n = draw(8192.0);
        let log_mel = Stft::new(n).power().mel(bank).decibels();
        rows.extend(time::<f32, _>(
            bench,
            &format!("log-mel {n}"),
            &log_mel,
            &signals,
            n,
        )?);
        let n = draw(8192.0);
        let (inverse, spectra) = (Stft::new(n).inverse::<f32>(), [4, 1000, n / 2 + 1]);
        rows.extend(time(bench, &format!("istft {n}"), &inverse, &spectra, n)?);
        let n = draw(8192.0);
        let welch = Welch::new().segment(n);
        rows.extend(time::<f32, _>(
            bench,
            &format!("welch {n}"),
            &welch,
            &signals,
            n,
        )?);
        let n = draw(4096.0);
        let fir = Convolution::<f32>::new(&random(1, n));
        rows.extend(time(bench, &format!("fir {n}"), &fir, &signals, n)?);
        let n = draw(100.0);
        let filter = Convolution::<f32>::new(&random(1, n * n)).filter_shape([n, n]);
        let (name, images) = (format!("conv2 {n}"), [4, 2048, 2048]);
        rows.extend(time(bench, &name, &filter.mode(Mode::Same), &images, n)?);
        let n = draw(32.0);
        let filter = Convolution::<f32>::new(&random(1, n * n * n)).filter_shape([n; 3]);
        let (name, volumes) = (format!("conv3 {n}"), [4, 128, 128, 128]);
        rows.extend(time(bench, &name, &filter.mode(Mode::Same), &volumes, n)?);
    }
    rows.sort_by(|a, b| b.ours_ms.total_cmp(&a.ours_ms));
    Ok(rows)
}

fn time<T: Sample, O: Operation<T, Output: Sample>>(
    bench: &Bench,
    name: &str,
    operation: &O,
    shape: &[usize],
    length: usize,
) -> Result<[Row; 2]> {
    let (stream, input) = (&bench.stream, bench.random::<T>(shape.iter().product())?);
    let milliseconds = |start: Instant| start.elapsed().as_secs_f64() * 1e3;
    let start = Instant::now();
    let _plan = Plain::new::<f32>(stream).fft(&[64, length], false)?;
    let baseline_ms = milliseconds(start);

    let prepare = || -> Result<_> {
        fft::cache::clear()?;
        let mut output = stream.zeros(operation.output_shape(shape)?.iter().product())?;
        let start = Instant::now();
        let mut prepared = operation.prepare(stream, shape)?;
        let time = milliseconds(start);
        prepared.execute(&input, &mut output)?;
        Ok((time, output))
    };
    bench.empty_kernel_cache()?;
    let ((cold, first), (warm, second)) = (prepare()?, prepare()?);
    let error = bench.error(&second, &first)?;
    Ok(
        [("compiling", cold), ("from the disk cache", warm)].map(|(how, ours_ms)| Row {
            case: format!("{name}, {shape:?}, {how}"),
            ours_ms,
            baseline_ms,
            floor_ms: baseline_ms,
            error,
        }),
    )
}
