//! Results that NumPy and SciPy gave, from `scripts/expression_fixtures.py`.

use cufft::expr::Expr;
use cufft::fft::{self, Array, Fft, Hfft, Ihfft, Norm};
use cufft::signal::{self, Czt, Hilbert};
use cufft::{Complex, Complex64, Float, Stream};
use cufft_tests::{Group, Outcome, Sample, Suite, relative_error, tests, widen};

use super::evaluate;
use crate::array::scipy::samples;
use crate::signal::routes;

pub fn register(suite: &mut Suite) {
    suite.each_device(
        Group::Default,
        tests![
            special_values_in_f32,
            special_values_in_f64,
            transforms_in_f32,
            transforms_in_f64
        ],
    );
}

const SPECIAL: [f64; 6] = [0.0, 0.5, -2.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];

fn expected(name: &str) -> Vec<Complex64> {
    let mut cases = include_str!("fixtures.jsonl")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap());
    let (_, values): (String, Vec<[String; 2]>) =
        cases.find(|case: &(String, _)| case.0 == name).unwrap();
    values
        .iter()
        .map(|[re, im]| Complex64::new(re.parse().unwrap(), im.parse().unwrap()))
        .collect()
}

fn special_values_in_f32(stream: &Stream) -> Outcome {
    special_values::<f32>(stream)
}

fn special_values_in_f64(stream: &Stream) -> Outcome {
    special_values::<f64>(stream)
}

/// Beside a NaN, C leaves the sign of an infinity open.
#[track_caller]
fn assert_as_numpy<T: Sample>(name: &str, actual: &[T]) {
    let (actual, expected) = (widen(actual), expected(name));
    assert_eq!(actual.len(), expected.len());
    for (index, (actual, expected)) in actual.into_iter().zip(expected).enumerate() {
        let agrees = |a: f64, b: f64| {
            a == b
                || (a.is_nan() && b.is_nan())
                || (expected.is_nan() && a == -b)
                || (b.is_finite() && (a - b).abs() <= 8.0 * T::EPSILON * b.abs().max(1.0))
        };
        assert!(
            agrees(actual.re, expected.re) && agrees(actual.im, expected.im),
            "{name}, number {index}: {actual} is not {expected}"
        );
    }
}

fn special_values<R: Float + Sample>(stream: &Stream) -> Outcome {
    let narrow = <R as Float>::narrow;
    let x = SPECIAL.map(narrow);
    let z = Vec::from_iter(x.iter().flat_map(|&re| x.map(|im| Complex::new(re, im))));
    macro_rules! unary {
        ($($name:literal: $method:ident),*) => {$(
            assert_as_numpy(concat!("real ", $name), &evaluate(stream, &x, &[6], Expr::$method)?);
            assert_as_numpy(concat!("complex ", $name), &evaluate(stream, &z, &[36], Expr::$method)?);
        )*};
    }
    unary!("exp": exp, "log": ln, "log10": log10, "sqrt": sqrt, "sin": sin, "cos": cos, "abs": abs, "angle": arg);
    macro_rules! binary {
        ($($name:literal: $formula:expr),*) => {$(
            let formula: fn(Expr<R>, &Expr<R>) -> Expr<R> = $formula;
            assert_as_numpy($name, &evaluate(stream, &x, &[6], |x| formula(x.insert_axis(1), x))?);
        )*};
    }
    binary!(
        "minimum": |a, b| a.minimum(b),
        "maximum": |a, b| a.maximum(b),
        "power": |a, b| a.powf(b),
        "divide": |a, b| a / b,
        "less": |a, b| a.less(b).cast(),
        "greater_equal": |a, b| a.greater_equal(b).cast(),
        "not_equal": |a, b| a.not_equal(b).cast(),
        "clip": |_, b| b.clamp(-R::one(), R::one())
    );
    let finite = Vec::from_iter(z.into_iter().filter(|z| z.widen().is_finite()));
    let exponents = Expr::constant(&[0.0, 1.5, -0.5].map(narrow), [3]);
    assert_as_numpy(
        "complex power",
        &evaluate(stream, &finite, &[9, 1], |z| z.powf(&exponents))?,
    );
    Ok(())
}

fn transforms_in_f32(stream: &Stream) -> Outcome {
    transforms::<f32>(stream)
}

fn transforms_in_f64(stream: &Stream) -> Outcome {
    transforms::<f64>(stream)
}

fn transforms<R: Float + Sample>(stream: &Stream) -> Outcome {
    let values = samples(&[3, 6]).into_iter();
    let x = Array::new(
        stream.upload(&Vec::from_iter(values.clone().map(<R as Sample>::narrow)))?,
        [3, 6],
    )?;
    let z = Array::new(
        stream.upload(&Vec::from_iter(values.map(<Complex<R> as Sample>::narrow)))?,
        [3, 6],
    )?;
    macro_rules! check {
        ($($name:literal: $result:expr,)*) => {$(
            let error = relative_error(&stream.download(&$result?)?, &expected($name));
            assert!(error <= 8.0 * R::EPSILON, "{}: {error:e}", $name);
        )*};
    }
    let (ratio, start) = (
        Complex64::from_polar(0.99, -0.3),
        Complex64::from_polar(1.02, 0.4),
    );
    check! {
        "hfft": fft::hfft(stream, &z),
        "ihfft": fft::ihfft(stream, &x),
        "hilbert": signal::hilbert(stream, &x),
        "czt spiral": signal::czt(stream, &z, 9, ratio, start),
        "zoom": signal::zoom_fft(stream, &x, 10.0..30.0, 8, 100.0),
    }
    let circle = Czt::new(Complex64::ONE, None);
    for &route in routes(stream) {
        check! {
            "hfft ortho": Hfft::new().length(7).axis(0).norm(Norm::Ortho).route(route).apply(stream, &z),
            "hfftn": Hfft::new().lengths([4, 9]).norm(Norm::Forward).route(route).apply(stream, &z),
            "ihfftn": Ihfft::new().lengths([2, 7]).norm(Norm::Ortho).route(route).apply(stream, &x),
            "centred": Fft::new().all_axes().centered().route(route).apply(stream, &z),
            "centred resized": Fft::inverse().lengths([6, 5]).centered().route(route).apply(stream, &z),
            "hilbert odd": Hilbert::new().length(5).axis(0).route(route).apply(stream, &x),
            "czt": circle.clone().route(route).apply(stream, &z),
            "czt of reals": circle.clone().points(2).axis(0).route(route).apply(stream, &x),
            "zoom inclusive": Czt::zoom_inclusive(-0.5, 0.25, 2.0).points(4).route(route).apply(stream, &z),
        }
    }
    Ok(())
}
