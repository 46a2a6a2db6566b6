//! Convolution and correlation, against their definition.

use cufft::expr::{self, Expr};
use cufft::fft::Route;
use cufft::signal::{Convolution, Mode};
use cufft::{Complex32, Complex64, Device, Operation, Stream};
use cufft_tests::{Group, Outcome, Suite, random, tests, widen};
use fastrand::Rng;

use super::{Signal, assert_close, for_each_type, routes, run};

pub fn register(suite: &mut Suite) {
    let generic = for_each_type![
        random_rows_match_the_definition,
        random_images_match_the_definition,
        any_axes_match_the_definition
    ];
    suite.each_device(Group::Default, generic);
    suite.each_device(Group::Sanitizer, tests![segments_stay_inside_their_arrays]);
    let others = tests![
        a_filter_bank_keeps_every_row,
        a_nan_or_a_loud_row_stays_in_its_row,
        a_filter_on_one_device_serves_any,
        many_runs_of_segments_are_all_right,
    ];
    suite.each_device(Group::Default, others);
    suite.gpu(
        Group::Default,
        tests![the_largest_blocks_match_the_general_route],
    );
}

/// The two shapes have one rank.
#[derive(Debug)]
struct Case {
    shape: Vec<usize>,
    taps: Vec<usize>,
    axes: Vec<usize>,
    mode: Mode,
    correlates: bool,
}

fn coordinates(mut index: usize, shape: &[usize]) -> Vec<usize> {
    let mut coordinates = vec![0; shape.len()];
    for (coordinate, &size) in coordinates.iter_mut().zip(shape).rev() {
        (*coordinate, index) = (index % size, index / size);
    }
    coordinates
}

impl Case {
    fn new(shape: &[usize], taps: &[usize], axes: &[usize], mode: Mode) -> Self {
        Self {
            shape: shape.into(),
            taps: taps.into(),
            axes: axes.into(),
            mode,
            correlates: false,
        }
    }

    /// Draws a mode, and for each convolved axis a filter of up to `longest` taps.
    fn draw(rng: &mut Rng, shape: &[usize], axes: &[usize], longest: usize) -> Self {
        let mode = [
            Mode::Full,
            Mode::Same,
            Mode::Valid,
            Mode::Circular,
            Mode::Causal,
        ][rng.usize(..5)];
        let mut case = Self::new(shape, shape, axes, mode);
        case.correlates = rng.bool();
        for (axis, &n) in shape.iter().enumerate() {
            let may_exceed = mode != Mode::Circular && (mode != Mode::Valid || axes.len() == 1);
            if axes.contains(&axis) {
                case.taps[axis] = rng.usize(2..=if may_exceed { longest } else { longest.min(n) });
            } else {
                (case.shape[axis], case.taps[axis]) = [(n, 1), (n, n), (1, n)][rng.usize(..3)];
            }
        }
        case
    }

    fn job<T: Signal>(&self, filter: &[T]) -> Convolution<T> {
        let axes: Vec<_> = self.axes.iter().map(|&axis| axis as isize).collect();
        let job = Convolution::new(filter)
            .filter_shape(&self.taps)
            .axes(axes)
            .mode(self.mode);
        if self.correlates {
            job.correlate()
        } else {
            job
        }
    }

    /// The sample that tap `k` meets in result `i` along `axis`.
    fn source(&self, axis: usize, i: usize, k: usize) -> Option<usize> {
        let (n, m) = (self.shape[axis], self.taps[axis]);
        if !self.axes.contains(&axis) {
            return (k == i % m).then_some(i % n);
        }
        let delay = if self.correlates { m - 1 - k } else { k };
        let offset = match self.mode {
            Mode::Circular => return Some(if self.correlates { i + k } else { i + n - k } % n),
            Mode::Same => (m - 1) / 2,
            Mode::Valid => n.min(m) - 1,
            _ => 0,
        };
        (i + offset).checked_sub(delay).filter(|&at| at < n)
    }

    fn by_definition(
        &self,
        x: &[Complex64],
        h: &[Complex64],
        out: &[usize],
        index: usize,
    ) -> Complex64 {
        let at = coordinates(index, out);
        let mut terms = vec![(0, 0)];
        for (axis, (&n, &m)) in self.shape.iter().zip(&self.taps).enumerate() {
            let pairs = (0..m).filter_map(|k| Some((self.source(axis, at[axis], k)?, k)));
            let pairs: Vec<_> = pairs.collect();
            let extend =
                |&(x, h): &(usize, usize)| pairs.iter().map(move |(i, k)| (x * n + i, h * m + k));
            terms = terms.iter().flat_map(extend).collect();
        }
        let tap = |k: usize| if self.correlates { h[k].conj() } else { h[k] };
        terms.into_iter().map(|(i, k)| x[i] * tap(k)).sum()
    }

    fn check<T: Signal>(&self, stream: &Stream, routes: &[Route]) -> Outcome {
        let x = random::<T>(1, self.shape.iter().product());
        let h = random::<T>(2, self.taps.iter().product());
        let out = self.job(&h).output_shape(&self.shape)?;
        // Both ends, and some thousands of results in between.
        let len: usize = out.iter().product();
        let is_checked =
            |i: &usize| i.is_multiple_of((len / 2000) | 1) || *i < 100 || len - i <= 100;
        let checked: Vec<_> = (0..len).filter(is_checked).collect();
        let (wide_x, wide_h) = (widen(&x), widen(&h));
        let expected = checked
            .iter()
            .map(|&i| self.by_definition(&wide_x, &wide_h, &out, i));
        let expected: Vec<_> = expected.collect();
        let mut first: Option<Vec<T>> = None;
        for &route in routes {
            let actual = run(stream, &self.job(&h).route(route), &self.shape, &x)?;
            let some: Vec<_> = checked.iter().map(|&i| actual[i]).collect();
            assert_close(&some, &expected, 1024, &(self, route));
            assert_close(
                &actual,
                first.get_or_insert(actual.clone()),
                1024,
                &(self, route),
            );
        }
        let (signal, filter) = (Expr::<T>::input(&self.shape), Expr::input(&self.taps));
        let convolve = if self.correlates {
            Expr::correlate
        } else {
            Expr::convolve
        };
        let axes = Vec::from_iter(self.axes.iter().map(|&axis| axis as isize));
        // On a GPU it would be compiled for each shape, so only complex doubles check it there.
        if !stream.device().is_cuda() || size_of::<T>() == 16 {
            let mut job = expr::build(
                stream,
                (&signal, &filter),
                &convolve(&signal, &filter, self.mode, axes),
            )?;
            let actual =
                stream.download(&job.apply((&stream.upload(&x)?, &stream.upload(&h)?))?)?;
            assert_close(
                &actual,
                &first.expect("there is a route"),
                1024,
                &(self, "as an expression"),
            );
        }
        Ok(())
    }
}

/// More cases are drawn where they need no compiling.
fn draws<T: Signal>(stream: &Stream) -> impl Iterator<Item = Rng> {
    let count = if stream.device().is_cuda() { 5 } else { 25 };
    let first = 100 * (size_of::<T>() + usize::from(T::IS_COMPLEX)) as u64;
    (first..first + count).map(Rng::with_seed)
}

fn random_rows_match_the_definition<T: Signal>(stream: &Stream) -> Outcome {
    draws::<T>(stream).try_for_each(|mut rng| {
        let most = [20, 600, 9000][rng.usize(..3)];
        let shape = [rng.usize(1..4), rng.usize(1..6), rng.usize(2..most)];
        Case::draw(&mut rng, &shape, &[2], 90).check::<T>(stream, routes(stream))
    })
}

fn random_images_match_the_definition<T: Signal>(stream: &Stream) -> Outcome {
    draws::<T>(stream).take(12).try_for_each(|mut rng| {
        let shape = [rng.usize(1..4), rng.usize(2..150), rng.usize(2..200)];
        Case::draw(&mut rng, &shape, &[1, 2], 9).check::<T>(stream, routes(stream))
    })
}

fn any_axes_match_the_definition<T: Signal>(stream: &Stream) -> Outcome {
    draws::<T>(stream).try_for_each(|mut rng| {
        let mut shape = [0; 4].map(|_| rng.usize(2..6));
        shape[rng.usize(..4)] = rng.usize(2..120);
        let axes: &[usize] =
            [&[0][..], &[2], &[0, 3], &[1, 2], &[1, 2, 3], &[0, 1, 3]][rng.usize(..6)];
        let fuses = matches!(axes, [_] | [_, 3]);
        let routes = if fuses {
            routes(stream)
        } else {
            &[Route::General]
        };
        Case::draw(&mut rng, &shape, axes, 4).check::<T>(stream, routes)
    })
}

fn segments_stay_inside_their_arrays(stream: &Stream) -> Outcome {
    let routes = routes(stream);
    Case::new(&[3, 2500], &[3, 40], &[1], Mode::Full).check::<f32>(stream, routes)?;
    Case::new(&[1, 1009], &[1, 30], &[1], Mode::Circular).check::<Complex32>(stream, routes)?;
    Case::new(&[150, 131], &[6, 5], &[0, 1], Mode::Same).check::<f32>(stream, routes)
}

fn many_runs_of_segments_are_all_right(stream: &Stream) -> Outcome {
    let len = if stream.device().is_cuda() {
        3_000_001
    } else {
        200_001
    };
    Case::new(&[3, len], &[3, 33], &[1], Mode::Same).check::<f32>(stream, routes(stream))
}

fn the_largest_blocks_match_the_general_route(stream: &Stream) -> Outcome {
    let routes = routes(stream);
    Case::new(&[3, 8192], &[1, 50], &[1], Mode::Circular).check::<Complex32>(stream, routes)?;
    Case::new(&[1, 200_000], &[1, 3000], &[1], Mode::Full).check::<f32>(stream, routes)?;
    Case::new(&[700, 600], &[41, 63], &[0, 1], Mode::Same).check::<f32>(stream, routes)
}

fn a_filter_bank_keeps_every_row(stream: &Stream) -> Outcome {
    let job = Convolution::new(&[1.0_f32; 6])
        .filter_shape([2, 3])
        .axes([1])
        .mode(Mode::Same);
    assert_eq!(job.output_shape(&[1, 4])?, [2, 4]);
    for &route in routes(stream) {
        let rows = run(stream, &job.clone().route(route), &[1, 4], &[1.0; 4])?;
        assert_close(&rows, &[2.0, 3.0, 3.0, 2.0].repeat(2), 8, &route);
    }
    Ok(())
}

fn a_nan_or_a_loud_row_stays_in_its_row(stream: &Stream) -> Outcome {
    for (&route, len) in routes(stream)
        .iter()
        .flat_map(|route| [(route, 255), (route, 3001)])
    {
        let job = Convolution::new(&random::<f32>(1, 9))
            .mode(Mode::Circular)
            .route(route);
        let mut rows = random::<f32>(2, 3 * len);
        let quiet = run(stream, &job, &[3, len], &rows)?;
        rows[len - 1] = f32::NAN;
        rows[2 * len..].iter_mut().for_each(|sample| *sample *= 1e6);
        let disturbed = run(stream, &job, &[3, len], &rows)?;
        assert!(disturbed[len - 1].is_nan());
        assert_eq!(disturbed[len..2 * len], quiet[len..2 * len]);
    }
    Ok(())
}

fn a_filter_on_one_device_serves_any(stream: &Stream) -> Outcome {
    let (taps, x) = (random::<f64>(1, 12), random(2, 100));
    let mut on_device = stream.upload(&taps)?;
    let job = Convolution::from_device(stream, &on_device)?;
    stream.fill_zeros(&mut on_device)?;
    let expected = run(stream, &Convolution::new(&taps), &[100], &x)?;
    for other in [stream.device().stream()?, Device::cpu().stream()?] {
        assert_close(&run(&other, &job, &[100], &x)?, &expected, 128, &other);
    }
    Ok(())
}
