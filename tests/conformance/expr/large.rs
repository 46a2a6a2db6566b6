//! The kernels that only large arrays get: clusters, passes paired through L2, and reductions in a
//! transform. Each is held to the same expression on the general route.

use cufft::expr::{self, Expr};
use cufft::fft::{Fft, Irfft, Rfft, Route, Transform, kind::Spectral};
use cufft::{Complex32, Stream};
use cufft_tests::{Group, Outcome, Suite, is_sanitized, tests};

pub fn register(suite: &mut Suite) {
    suite.gpu(
        Group::Sanitizer,
        tests![
            reductions_follow_a_transform_in_its_kernel,
            filters_take_one_pass_over_their_last_axis
        ],
    );
    suite.gpu(
        Group::Default,
        tests![stages_go_into_paired_passes_and_clusters],
    );
}

/// Puts a description on the general route, or leaves it open.
#[derive(Clone, Copy)]
pub struct On(bool);

impl On {
    pub fn route<K: Spectral>(self, transform: Transform<K>) -> Transform<K> {
        if self.0 {
            transform.route(Route::General)
        } else {
            transform
        }
    }
}

/// Noise that is made on the device.
pub fn noise(shape: &[usize]) -> Expr<Complex32> {
    let index = Expr::<f64>::arange(shape.iter().product()).reshape(shape);
    let part = |step: f64| {
        let scrambled = (&index * step).sin() * 43758.5453;
        &scrambled - scrambled.floor() - 0.5
    };
    part(12.9898).with_im(part(78.233)).cast()
}

/// Compares `formula` of noise on both routes, and gives the passes of the open one.
pub fn compare(
    stream: &Stream,
    shape: &[usize],
    formula: impl Fn(&Expr<Complex32>, On) -> Expr<Complex32>,
) -> cufft::Result<String> {
    let (z, input) = (
        Expr::input(shape),
        expr::build(stream, (), &noise(shape))?.apply(())?,
    );
    let mut fused = expr::build(stream, &z, &formula(&z, On(false)))?;
    let (actual, expected) = (
        fused.apply(&input)?,
        expr::build(stream, &z, &formula(&z, On(true)))?.apply(&input)?,
    );
    let [a, b] = [(); 2].map(|()| Expr::<Complex32>::input(actual.shape()));
    let error = expr::build(
        stream,
        (&a, &b),
        &((&a - &b).abs().max(..) / b.abs().max(..)),
    )?
    .apply((&actual, &expected))?;
    let error = stream.download(&error)?[0];
    assert!(error < 3e-6, "{shape:?} is out by {error:e}:\n{fused}");
    Ok(fused.to_string())
}

fn reductions_follow_a_transform_in_its_kernel(stream: &Stream) -> Outcome {
    type Reduce = fn(Expr<f32>) -> Expr<f32>;
    let cases: [(&[usize], Reduce); 5] = [
        (&[3001, 512], |power| power.mean(0)),
        (&[3001, 400], |power| power.max(1)),
        (&[37, 1000], |power| power.argmax(1).cast()),
        (&[3, 1001, 96], |power| power.roll(2, 48).sum(1)),
        (&[700, 5, 64], |power| power.sum(..)),
    ];
    for (shape, reduce) in cases {
        let passes = compare(stream, shape, |z, on| {
            reduce(z.transform(&on.route(Fft::new())).norm_sqr()).cast()
        })?;
        assert!(passes.contains("with a reduction"), "{passes}");
    }
    let root_sum_of_squares = |z: &Expr<Complex32>, on: On| {
        z.transform(&on.route(Fft::inverse().axes([2, 3])))
            .norm_sqr()
            .sum(1)
            .sqrt()
            .cast()
    };
    compare(stream, &[3, 8, 160, 320], root_sum_of_squares)?;
    Ok(())
}

fn filters_take_one_pass_over_their_last_axis(stream: &Stream) -> Outcome {
    let rows = if is_sanitized() { 3 } else { 301 };
    for (shape, axes, most) in [
        (&[rows, 1000][..], &[1][..], 1),
        (&[rows, 48, 60], &[1], 1),
        (&[rows, 40, 96], &[1, 2], 3),
    ] {
        let complex = compare(stream, shape, |z, on| {
            let spectrum = z.transform(&on.route(Fft::new().axes(axes)));
            (&spectrum * z.re() / (spectrum.abs() + 1.0))
                .transform(&on.route(Fft::inverse().axes(axes)))
                + z
        })?;
        let real = compare(stream, shape, |z, on| {
            let spectrum = z.re().transform(&on.route(Rfft::new().axes(axes)));
            (&spectrum * spectrum.norm_sqr())
                .transform(&on.route(Irfft::new().axes(axes)))
                .slice(-1, 2..)
                .cast()
        })?;
        for passes in [complex, real] {
            assert!(
                passes.contains("and back") && passes.matches("fused").count() <= most,
                "{passes}"
            );
        }
    }
    Ok(())
}

fn stages_go_into_paired_passes_and_clusters(stream: &Stream) -> Outcome {
    let planes = [-2, -1];
    compare(stream, &[101, 320, 320], |z, on| {
        z.transform(&on.route(Fft::inverse().axes(planes).centered()))
    })?;
    for side in [256, 600] {
        compare(stream, &[67, side, side], |z, on| {
            let far = (z * z.index(0, 1)).transform(&on.route(Fft::new().axes(planes)));
            (&far * (z.im() / (far.abs() + 1.0))).transform(&on.route(Fft::inverse().axes(planes)))
        })?;
    }
    compare(stream, &[90, 500, 512], |z, on| {
        let spectrum = z.re().transform(&on.route(Rfft::new().lengths([512, 540])));
        (spectrum * Expr::<f32>::rfftfreq(540, 1.0))
            .transform(&on.route(Irfft::new().axes(planes)))
            .slice(1, 5..505)
            .slice(2, 3..)
            .cast()
    })?;
    compare(stream, &[90, 32768], |z, on| {
        (z.roll(1, 77).transform(&on.route(Fft::new())) * z.re())
            .transform(&on.route(Fft::inverse()))
            .conj()
    })?;
    Ok(())
}
