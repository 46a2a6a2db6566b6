//! Results that SciPy gave, from `scripts/array_fixtures.py`.

use cufft::fft::Norm;
use cufft::{Complex64, Stream};
use cufft_tests::{Group, Outcome, Suite, relative_error, tests};
use serde_json::{Value, from_value};

use super::model::{Family, Real, Request, Stored, Way};

pub fn register(suite: &mut Suite) {
    let all = tests![
        fourier_f32,
        fourier_f64,
        trigonometric_f32,
        trigonometric_f64
    ];
    suite.each_device(Group::Default, all);
}

fn fourier_f32(stream: &Stream) -> Outcome {
    check::<f32>(stream, true)
}

fn fourier_f64(stream: &Stream) -> Outcome {
    check::<f64>(stream, true)
}

fn trigonometric_f32(stream: &Stream) -> Outcome {
    check::<f32>(stream, false)
}

fn trigonometric_f64(stream: &Stream) -> Outcome {
    check::<f64>(stream, false)
}

/// A real input drops the imaginary parts.
pub fn samples(shape: &[usize]) -> Vec<Complex64> {
    let sample = |i: usize| {
        Complex64::new(
            ((7 * i * i + 3 * i + 5) % 17) as f64 - 8.0,
            ((5 * i + 2) % 11) as f64 - 5.0,
        )
    };
    (0..shape.iter().product()).map(sample).collect()
}

fn check<R: Real>(stream: &Stream, is_fourier: bool) -> Outcome {
    let lines = include_str!("scipy.jsonl").lines();
    for line in lines.filter(|line| line.contains("fft") == is_fourier) {
        let mut fields: Value = serde_json::from_str(line)?;
        let mut field = |name: &str| fields[name].take();
        let (name, variant): (String, Option<u8>) =
            (from_value(field("op"))?, from_value(field("type"))?);
        let request = Request {
            family: match (name.trim_start_matches('i'), variant) {
                ("fftn", _) => Family::Complex,
                ("rfftn", _) => Family::Real,
                ("dctn", Some(variant)) => Family::Cosine(variant),
                ("dstn", Some(variant)) => Family::Sine(variant),
                _ => Family::Shift,
            },
            is_inverse: name.starts_with('i'),
            is_complex: from_value(field("complex"))?,
            axes: from_value(field("axes"))?,
            lengths: from_value(field("s"))?,
            norm: match field("norm").as_str() {
                Some("ortho") => Norm::Ortho,
                Some("forward") => Norm::Forward,
                _ => Norm::Backward,
            },
            route: None,
        };
        let [shape, out]: [Vec<usize>; 2] =
            [from_value(field("shape"))?, from_value(field("out"))?];
        let (re, im): (Vec<f64>, Option<Vec<f64>>) =
            (from_value(field("re"))?, from_value(field("im"))?);
        let value = |(i, &re)| Complex64::new(re, im.as_ref().map_or(0.0, |im| im[i]));
        let expected = Vec::from_iter(re.iter().enumerate().map(value));

        assert_eq!(request.output_shape(&shape)?, out, "{request:?}");
        let mut output = Stored::packed(vec![Complex64::new(f64::NAN, f64::NAN); re.len()], &out);
        request.run::<R>(
            stream,
            Way::Cached,
            &Stored::packed(samples(&shape), &shape),
            &mut output,
        )?;
        let error = relative_error(&output.values, &expected);
        assert!(
            error <= 4.0 * R::EPSILON,
            "{request:?} of {shape:?}: {error:e}"
        );
    }
    Ok(())
}
