//! Seeded random expressions, each held to a plain evaluator in `f64`.
//!
//! The conformance suite runs them on each device, and the crate's own tests on a GPU's kernels built
//! for the host.

mod draw;
mod model;

use cufft::expr::{self, Expr};
use cufft::fft::{ArrayLayout, Route, View, ViewMut};
use cufft::{Complex, Complex64, DeviceBuffer, Float, Scalar, Stream};
use fastrand::Rng;

use draw::{Draw, Item};
use model::Model;

/// The elements before and after each array. No run may change them, or the gaps in the array.
const BAND: usize = 34;

/// An array with random strides, and what its whole buffer should hold.
struct Banded<T> {
    buffer: DeviceBuffer<T>,
    layout: ArrayLayout,
    expected: Vec<Complex64>,
}

fn narrow<T: Scalar<Real: Float>>(value: Complex64) -> T {
    T::from_complex(Complex::new(
        T::Real::narrow(value.re),
        T::Real::narrow(value.im),
    ))
}

fn widen<T: Scalar<Real: Float>>(value: T) -> Complex64 {
    let Complex { re, im } = value.to_complex();
    Complex64::new(re.into(), im.into())
}

impl<T: Scalar<Real: Float>> Banded<T> {
    fn new(stream: &Stream, rng: &mut Rng, values: &Model) -> cufft::Result<Self> {
        let (shape, is_plain) = (values.shape(), rng.u8(..4) > 0);
        let mut order = Vec::from_iter((0..shape.len()).rev());
        if !is_plain && rng.bool() {
            rng.shuffle(&mut order);
        }
        let (mut strides, mut step, mut offset) = (
            vec![0; shape.len()],
            1,
            BAND + usize::from(!is_plain && rng.bool()),
        );
        for axis in order {
            step += usize::from(!is_plain && rng.u8(..3) == 0);
            let is_reversed = !is_plain && rng.u8(..5) == 0;
            strides[axis] = if is_reversed {
                -(step as isize)
            } else {
                step as isize
            };
            offset += usize::from(is_reversed) * (shape[axis] - 1) * step;
            step *= shape[axis];
        }
        let layout = ArrayLayout::strided(shape, strides, offset)?;
        let filler = |index: usize| {
            widen(narrow::<T>(
                Complex64::new(1.0, -1.0) * (1024 + index % 101) as f64,
            ))
        };
        let expected = Vec::from_iter((0..layout.buffer_len() + BAND).map(filler));
        let mut array = Self {
            buffer: stream.zeros(0)?,
            layout,
            expected,
        };
        array.expect(values);
        array.buffer = stream.upload(&Vec::from_iter(
            array.expected.iter().copied().map(narrow::<T>),
        ))?;
        Ok(array)
    }

    /// An output whose elements start far from `values`.
    fn output(stream: &Stream, rng: &mut Rng, values: &Model) -> cufft::Result<Self> {
        let mut array = Self::new(stream, rng, &values.mapv(|_| f64::NAN.into()))?;
        array.expect(values);
        Ok(array)
    }

    fn expect(&mut self, values: &Model) {
        for (index, &value) in values.indexed_iter() {
            let steps = self
                .layout
                .strides()
                .iter()
                .enumerate()
                .map(|(axis, stride)| index[axis] as isize * stride);
            self.expected[self.layout.offset().wrapping_add_signed(steps.sum())] = value;
        }
    }

    fn view(&self) -> View<'_, T> {
        View::new(&self.buffer, self.layout.clone()).unwrap()
    }

    fn view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut::new(&mut self.buffer, self.layout.clone()).unwrap()
    }

    fn place(&self) -> Expr<T> {
        Expr::strided(&self.layout)
    }

    /// The largest error in the buffer, in units of the type's precision.
    fn error(&self, stream: &Stream) -> cufft::Result<f64> {
        let values = stream.download(&self.buffer)?.into_iter().map(widen);
        let errors = values
            .zip(&self.expected)
            .map(|(actual, expected)| (actual - expected).norm());
        let epsilon = if size_of::<T::Real>() == 4 {
            f32::EPSILON.into()
        } else {
            f64::EPSILON
        };
        Ok(errors.max_by(f64::total_cmp).unwrap_or(0.0).abs() / epsilon)
    }
}

/// Builds and runs the expression of `seed`, with its transforms on `route`, and checks every buffer.
/// It gives the passes.
pub fn check<R: Float>(stream: &Stream, seed: u64, route: Option<Route>) -> Result<String, String> {
    let mut steps = String::new();
    let outcome = run::<R>(stream, seed, route, &mut steps);
    let case = format!(
        "seed {seed} in {} on {route:?}:{steps}",
        std::any::type_name::<R>()
    );
    match outcome {
        Ok((error, passes)) if error < 200.0 => Ok(passes),
        Ok((error, passes)) => Err(format!("{case}\n{passes}\nis out by {error:e} ε")),
        Err(error) => Err(format!("{case}\n{error}")),
    }
}

fn run<R: Float>(
    stream: &Stream,
    seed: u64,
    route: Option<Route>,
    steps: &mut String,
) -> cufft::Result<(f64, String)> {
    let mut draw = Draw::<R>::new(seed, route);
    let shape = draw.shape();
    let (complex_values, real_values) = (draw.values(&shape, true), draw.values(&shape, false));
    let tail = &shape[draw.rng.usize(..shape.len())..];
    let integers = draw
        .values(tail, false)
        .mapv(|x| Complex64::from((x.re * 100.0).round()));
    let mut complex = Banded::<Complex<R>>::new(stream, &mut draw.rng, &complex_values)?;
    let mut real = Banded::<R>::new(stream, &mut draw.rng, &real_values)?;
    let pcm = stream.upload(&Vec::from_iter(integers.iter().map(|x| x.re as i16)))?;

    let (z, x, samples, gain) = (
        complex.place(),
        real.place(),
        Expr::<i16>::input(tail),
        Expr::<R>::scalar(),
    );
    let gain_value = R::narrow(1.0 / 128.0);
    draw.pool = vec![
        Item::real(samples.cast::<R>() * &gain, integers.mapv(|x| x / 128.0)),
        Item::real(x.clone(), real_values),
        Item::complex(z.clone(), complex_values),
    ];
    (0..draw.rng.usize(1..9)).for_each(|_| draw.step());
    let (last, other) = (draw.pool[draw.pool.len() - 1].clone(), draw.any());
    let (other_expr, other_values) = other.real_part();
    *steps = std::mem::take(&mut draw.steps);

    let mut first = Banded::<Complex<R>>::output(stream, &mut draw.rng, &last.values)?;
    let mut second = Banded::<R>::output(stream, &mut draw.rng, &other_values)?;
    let (to_first, to_second) = (
        last.as_complex().store_in(&first.place()),
        other_expr.store_in(&second.place()),
    );
    let fits = |values: &Model| values.shape() == shape;
    let (inputs, given) = (
        (&z, &x, &samples, &gain),
        (complex.view(), real.view(), &pcm, gain_value),
    );
    let (passes, error) = match draw.rng.u8(..4) {
        0 if fits(&last.values) && fits(&other_values) => {
            let outputs = (&last.as_complex().store_in(&z), &other_expr.store_in(&x));
            let mut job = expr::build(stream, (&samples, &gain), outputs)?;
            job.execute((&pcm, gain_value), (complex.view_mut(), real.view_mut()))?;
            complex.expect(&last.values);
            real.expect(&other_values);
            (job.to_string(), 0.0)
        }
        0 | 1 if fits(&last.values) => {
            let mut job = expr::build(
                stream,
                (&x, &samples, &gain),
                (&last.as_complex().store_in(&z), &to_second),
            )?;
            job.execute(
                (real.view(), &pcm, gain_value),
                (complex.view_mut(), second.view_mut()),
            )?;
            complex.expect(&last.values);
            (job.to_string(), second.error(stream)?)
        }
        0 | 1 => {
            let mut job = expr::build(stream, inputs, (&to_first, &to_second))?;
            job.execute(given, (first.view_mut(), second.view_mut()))?;
            (
                job.to_string(),
                [first.error(stream)?, second.error(stream)?]
                    .into_iter()
                    .sum(),
            )
        }
        2 if fits(&last.values) => {
            let mut job = expr::build(
                stream,
                (&x, &samples, &gain),
                &last.as_complex().store_in(&z),
            )?;
            job.execute((real.view(), &pcm, gain_value), complex.view_mut())?;
            complex.expect(&last.values);
            (job.to_string(), 0.0)
        }
        _ if last.is_real() => {
            let (value, values) = last.real_part();
            let mut output = Banded::<R>::output(stream, &mut draw.rng, &values)?;
            let mut job = expr::build(stream, inputs, &value.store_in(&output.place()))?;
            job.execute(given, output.view_mut())?;
            (job.to_string(), output.error(stream)?)
        }
        _ => {
            let mut job = expr::build(stream, inputs, &to_first)?;
            job.execute(given, first.view_mut())?;
            (job.to_string(), first.error(stream)?)
        }
    };
    Ok((error + complex.error(stream)? + real.error(stream)?, passes))
}
