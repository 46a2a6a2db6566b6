//! Expressions on a GPU: formulas, reductions, and transforms with stages around them.

use anyhow::Result;
use cufft::expr::{self, Expr};
use cufft::fft::{Fft, Irfft, Norm, Rfft};
use cufft::signal::Hilbert;
use cufft::{Complex, Float};
use cufft_tests::Sample;
use fastrand::Rng;

use super::transforms::Race;
use super::{Size, length};
use crate::measure::Bench;
use crate::plain::Plain;
use crate::report::Row;

pub fn measure<R: Float + Sample>(bench: &Bench, rng: &mut Rng, size: Size) -> Result<Vec<Row>> {
    let (stream, total) = (&bench.stream, size.elements());
    let (plain, mut race) = (Plain::new::<R>(stream), Race::new(bench, size));
    let name = |what: &str, shape: &[usize]| format!("{what}, {shape:?} in {}", R::TYPE);
    let rows = |rng: &mut Rng, longest: usize| {
        length(rng, longest.min(total / 4)).map(|n| [total.div_ceil(n), n])
    };

    let [many, n] = rows(rng, total)?;
    for (shape @ [outer, n, inner], is_sum) in [
        ([1, total, 1], true),
        ([1, total, 1], false),
        ([many, n, 1], rng.bool()),
        ([1, many, n], rng.bool()),
        ([4, n, many.div_ceil(4)], true),
    ] {
        let (x, input) = (
            Expr::<R>::input(shape),
            bench.random::<R>(outer * n * inner)?,
        );
        // Squares keep the sum from cancelling, which would magnify the baseline's own rounding.
        let input = expr::build(stream, &x, &x.norm_sqr())?
            .apply(&input)?
            .into_buffer();
        let (what, value, combine) = if is_sum {
            ("sum", x.sum(1), "a + b")
        } else {
            ("max", x.max(1), "max(a, b)")
        };
        let mut job = expr::build(stream, &x, &value)?;
        race.add(
            name(&format!("{what} of axis 1"), &shape),
            (&input, outer * inner),
            |output| job.execute(&input, output),
            &plain.reduce(shape, combine, 1.0)?,
        )?;
    }

    for axis in [0, 1] {
        let shape @ [many, n] = rows(rng, 8192)?;
        let (z, input) = (Expr::<Complex<R>>::input(shape), bench.random(many * n)?);
        let window = Vec::from_iter((0..n).map(|i| 1.0 + i as f64 / n as f64));
        let weights = Expr::constant(
            &Vec::from_iter(window.iter().map(|&w| <R as Float>::narrow(w))),
            [n],
        );
        let mut job = expr::build(
            stream,
            &z,
            &(&z * weights).transform(&Fft::new()).norm_sqr().max(axis),
        )?;
        let (outer, inner) = if axis == 0 { (1, n) } else { (many, 1) };
        let reduce = plain.reduce([outer, shape[axis as usize], inner], "max(a, b)", 1.0)?;
        let case = name(&format!("largest power along axis {axis}"), &shape);
        race.add(
            case,
            (&input, outer * inner),
            |output| job.execute(&input, output),
            &plain.powers(shape, "C", &window, reduce)?,
        )?;
    }

    for rank in [1, 2] {
        let side = |rng: &mut Rng| {
            length(
                rng,
                (total as f64).powf(1.0 / rank as f64).min(8192.0) as usize,
            )
        };
        let lengths = (0..rank).map(|_| side(rng)).collect::<Result<Vec<_>>>()?;
        let points: usize = lengths.iter().product();
        let shape = [&[total.div_ceil(points)], &lengths[..]].concat();
        let (z, gain) = (
            Expr::<Complex<R>>::input(&shape),
            Expr::<Complex<R>>::input(&lengths),
        );
        let filtered = (z.transform(&Fft::new().lengths(&lengths)) * &gain)
            .transform(&Fft::inverse().lengths(&lengths).norm(Norm::Forward));
        let mut job = expr::build(stream, (&z, &gain), &filtered)?;
        let (input, gains) = (bench.random(shape[0] * points)?, bench.random(points)?);
        race.add(
            name("filter", &shape),
            (&input, input.len()),
            |output| job.execute((&input, &gains), output),
            &plain.filter(&shape, true, &gains)?,
        )?;
    }

    let [many, half] = rows(rng, 4096)?;
    let shape @ [many, n] = [many.div_ceil(2), 2 * half];
    let (x, gain, input, gains) = (
        Expr::<R>::input(shape),
        Expr::<R>::input([half + 1]),
        bench.random(many * n)?,
        bench.random(half + 1)?,
    );
    let filtered = (x.transform(&Rfft::new()) * &gain).transform(&Irfft::new().norm(Norm::Forward));
    let mut job = expr::build(stream, (&x, &gain), &filtered)?;
    race.add(
        name("real filter", &shape),
        (&input, input.len()),
        |output| job.execute((&input, &gains), output),
        &plain.filter(&shape, false, &gains)?,
    )?;
    let mut job = Hilbert::new().build::<R>(stream, shape)?;
    race.add(
        name("hilbert", &shape),
        (&input, input.len()),
        |output| job.execute(&input, output),
        &plain.hilbert(shape)?,
    )?;
    Ok(race.rows)
}
