//! Transforms and filters that are too long for a block, and transposed input.

use cufft::expr::{self, Expr};
use cufft::fft::{ArrayLayout, Dct, Fft, Irfft, Norm, Rfft, Route};
use cufft::signal::{Convolution, Mode};
use cufft::{Complex32, Complex64, Device, Operation, Stream};
use cufft_tests::{Group, Outcome, Sample, Suite, random, relative_error, tests, widen};

use crate::expr::large::compare;

pub fn register(suite: &mut Suite) {
    suite.gpu(Group::Sanitizer, tests![each_kind_of_split_is_right]);
    suite.gpu(
        Group::Default,
        tests![
            real_and_prime_lengths_are_right,
            long_axes_among_others_are_right,
            batches_of_long_rows_take_stages,
            long_filters_match_the_general_route,
            a_nan_stays_in_its_long_row,
            transposed_input_takes_one_pass,
        ],
    );
    suite.gpu(Group::Alone, tests![a_billion_twiddles_are_accurate]);
}

/// Holds `job` on the GPU to the same on the CPU device in `f64`, within the rounding of a long FFT.
fn check<T: Sample, W: Sample>(
    stream: &Stream,
    shape: &[usize],
    fused: impl Operation<T, Output: Sample> + std::fmt::Debug,
    exact: impl Operation<W, Output: Sample>,
) -> Outcome {
    let (cpu, input) = (
        Device::cpu().stream()?,
        random::<T>(7, shape.iter().product()),
    );
    let wide = Vec::from_iter(widen(&input).into_iter().map(W::narrow));
    let len = fused.output_shape(shape)?.iter().product();
    let (mut actual, mut expected) = (stream.zeros(len)?, cpu.zeros(len)?);
    cufft::Prepared::execute(
        &mut fused.prepare(stream, shape)?,
        &stream.upload(&input)?,
        &mut actual,
    )?;
    exact.run(&cpu, shape, &cpu.upload(&wide)?, &mut expected)?;
    let error = relative_error(
        &stream.download(&actual)?,
        &widen(&cpu.download(&expected)?),
    );
    let limit = if size_of::<T>() < size_of::<W>() {
        6e-7
    } else {
        3e-15
    };
    assert!(error < limit, "{fused:?} on {shape:?} is out by {error:e}");
    Ok(())
}

/// `check` for a description that takes either precision.
macro_rules! check {
    ($stream:expr, $narrow:ty => $wide:ty, $shape:expr, $job:expr) => {
        check::<$narrow, $wide>($stream, &$shape, $job.route(Route::Fused), $job)?
    };
}

fn each_kind_of_split_is_right(stream: &Stream) -> Outcome {
    check!(stream, Complex32 => Complex64, [1, 290_000], Fft::inverse().length(294_912));
    check!(stream, f64 => f64, [1, 294_000], Rfft::new());
    check!(stream, Complex64 => Complex64, [1, 131_073], Irfft::new());
    check!(stream, Complex64 => Complex64, [1, 65_539], Fft::new());
    Ok(())
}

fn real_and_prime_lengths_are_right(stream: &Stream) -> Outcome {
    for n in [441_000, 480_001, 759_375, 2 * 250_007, 1021 * 320] {
        check!(stream, f32 => f64, [3, n], Rfft::new().norm(Norm::Ortho));
        check!(stream, Complex32 => Complex64, [3, n / 2 + 1], Irfft::new().length(n));
    }
    Ok(())
}

fn long_axes_among_others_are_right(stream: &Stream) -> Outcome {
    check!(stream, Complex32 => Complex64, [1 << 24], Fft::new());
    check!(stream, f32 => f64, [3 << 22], Rfft::new());
    check!(stream, f32 => f64, [20_000, 200], Rfft::new().all_axes());
    check!(stream, Complex64 => Complex64, [6, 200_001], Irfft::new().all_axes());
    for variant in 1..=4 {
        check!(stream, f32 => f64, [2, 600_000], Dct::new(variant));
    }
    Ok(())
}

fn batches_of_long_rows_take_stages(stream: &Stream) -> Outcome {
    compare(stream, &[41, 1 << 18], |z, on| {
        (z * z.index(0, 1))
            .transform(&on.route(Fft::inverse().centered()))
            .slice(1, 1000..200_001)
            + 1e-3
    })?;
    compare(stream, &[33, 360_000], |z, on| {
        let spectrum = z.transform(&on.route(Fft::new())) * z.index(0, 2);
        (spectrum * Expr::<f32>::fftfreq(360_000, 1.0)).transform(&on.route(Fft::inverse()))
    })?;
    compare(stream, &[5, 300_000], |z, on| {
        let lags = z.transform(&on.route(Fft::inverse())).roll(1, 9);
        (lags * z).roll(1, -9).transform(&on.route(Fft::new()))
    })?;
    compare(stream, &[37, 500_000], |z, on| {
        let spectrum = z.re().transform(&on.route(Rfft::new().length(1 << 19)));
        (spectrum * z.slice(1, ..(1 << 18) + 1))
            .transform(&on.route(Irfft::new()))
            .slice(1, 77..)
            .cast()
    })?;
    Ok(())
}

fn long_filters_match_the_general_route(stream: &Stream) -> Outcome {
    let cases: [(&[usize], &[usize], Mode); 7] = [
        (&[3, 1001, 2000], &[1001, 2000], Mode::Full),
        (&[2, 1, 1500, 1900], &[1, 600, 300], Mode::Same),
        (&[5, 40, 8192], &[40, 8192], Mode::Causal),
        (&[2, 9, 150_001], &[9, 100_000], Mode::Full),
        (&[1, 1, 9_000_000], &[1, 70_000], Mode::Valid),
        (&[3, 1, 700, 900], &[1, 301, 255], Mode::Same),
        (&[1, 1, 100, 120, 130], &[1, 31, 33, 35], Mode::Same),
    ];
    for (shape, taps, mode) in cases {
        let input = stream.upload(&random::<f32>(1, shape.iter().product()))?;
        let job = Convolution::new(&random::<f32>(2, taps.iter().product())).filter_shape(taps);
        let job = job.axes(Vec::from_iter(2..shape.len() as isize)).mode(mode);
        let expected = job
            .clone()
            .route(Route::General)
            .apply(stream, input.shaped(shape)?)?;
        let (mut fused, mut actual) = (
            job.route(Route::Fused).build(stream, shape)?,
            stream.zeros(expected.len())?,
        );
        fused.execute(&input, &mut actual)?;
        let error = relative_error(
            &stream.download(&actual)?,
            &widen(&stream.download(&expected)?),
        );
        assert!(
            error < 1e-6 && fused.to_string().contains("and back"),
            "{error:e}\n{fused}"
        );
    }
    Ok(())
}

fn a_nan_stays_in_its_long_row(stream: &Stream) -> Outcome {
    for n in [480_001, 759_375] {
        let mut samples = random::<f32>(3, 3 * n);
        samples[n + 5] = f32::NAN;
        let bins = Rfft::new()
            .route(Route::Fused)
            .apply(stream, stream.upload(&samples)?.shaped([3, n])?)?;
        let bins = stream.download(&bins)?;
        let is_clean =
            |row: &[Complex32]| row.iter().all(|bin| bin.is_finite()) && row[0].im == 0.0;
        assert_eq!(
            Vec::from_iter(bins.chunks(n / 2 + 1).map(is_clean)),
            [true, false, true]
        );
    }
    Ok(())
}

fn transposed_input_takes_one_pass(stream: &Stream) -> Outcome {
    let (shape, job) = ([5, 700, 360], Fft::inverse());
    let transposed = ArrayLayout::strided(shape, [700 * 360, 1, 700], 0)?;
    let passes = job
        .build_strided::<Complex32>(stream, &transposed, &ArrayLayout::packed(shape)?)?
        .to_string();
    assert!(
        passes.contains("fused") && !passes.contains("cuFFT") && !passes.contains("map"),
        "{passes}"
    );
    compare(stream, &shape, |z, on| {
        z.permuted([0, 2, 1]).transform(&on.route(Fft::inverse()))
    })?;
    compare(stream, &shape, |z, on| {
        z.re()
            .permuted([0, 2, 1])
            .transform(&on.route(Rfft::new().axes([1, 2])))
    })?;
    Ok(())
}

/// An impulse has a spectrum that is known exactly, and that every twiddle factor goes into.
fn a_billion_twiddles_are_accurate(stream: &Stream) -> Outcome {
    let (n, delay) = (1_usize << 30, 5_592_405.0);
    let index = Expr::<f64>::arange(n);
    let impulse = index.equal(delay).cast::<Complex32>();
    let turns = &index * (delay / n as f64);
    let exact = ((turns.floor() - turns) * std::f64::consts::TAU).cis();
    let spectrum = expr::build(
        stream,
        (),
        &impulse.transform(&Fft::new().route(Route::Fused)),
    )?
    .apply(())?;
    let actual = Expr::<Complex32>::input([n]);
    let error = (actual.cast::<Complex64>() - exact)
        .norm_sqr()
        .mean(..)
        .sqrt();
    let error = stream.download(&expr::build(stream, &actual, &error)?.apply(&spectrum)?)?[0];
    assert!(error < 4e-7, "{error:e}");
    Ok(())
}
