//! Long rows, planes, volumes and large filters on a GPU.

use anyhow::Result;
use cufft::Float;
use cufft::fft::next_fast_len;
use cufft::signal::Mode;
use cufft_tests::Sample;
use fastrand::Rng;

use super::Size;
use crate::jobs::large::{convolve, fft, filter, irfft, rfft};
use crate::measure::Bench;
use crate::report::Row;

pub fn measure<R: Float + Sample>(bench: &Bench, rng: &mut Rng, size: Size) -> Result<Vec<Row>> {
    let (total, mut rows) = (size.elements(), Vec::new());
    if size != Size::Large {
        return Ok(rows);
    }
    let mut add = |what: &str, shape: &[usize], measured: Vec<Row>| {
        let case = format!("{what}, {shape:?} in {}", R::TYPE);
        rows.extend(measured.into_iter().map(|row| row.named(case.clone())));
    };
    for (rank, shortest, longest) in [
        (1, 1 << 15, 1 << 24),
        (1, 1 << 16, 1 << 21),
        (2, 400, 6000),
        (3, 60, 400),
    ] {
        // A batch, and lengths that are powers of two, fast, or for rows any at all.
        let mut draw = || -> Result<Vec<usize>> {
            let mut shape = vec![1];
            for _ in 0..rank {
                let any =
                    (shortest as f64 * (longest as f64 / shortest as f64).powf(rng.f64())) as usize;
                let choices = [1 << any.ilog2(), 2 * next_fast_len(any / 2)?, any];
                shape.push(choices[rng.usize(..if rank == 1 { 3 } else { 2 })]);
            }
            shape[0] = total.div_ceil(shape.iter().product());
            Ok(shape)
        };
        let shape = draw()?;
        add("fft", &shape, fft::<R>(bench, &shape, false)?);
        let shape = draw()?;
        add("rfft", &shape, rfft::<R>(bench, &shape)?);
        let shape = draw()?;
        add("irfft", &shape, irfft::<R>(bench, &shape)?);
        let shape = draw()?;
        add("filter", &shape, filter::<R>(bench, &shape)?);
        let shape = draw()?;
        let taps = Vec::from_iter(shape[1..].iter().map(|n| n / rng.usize(1..12)));
        let mode = [Mode::Full, Mode::Same, Mode::Causal][rng.usize(..3)];
        let measured = convolve::<R>(bench, [shape[0], 1], &shape[1..], &taps, mode)?;
        add(
            &format!("{mode:?} convolution with {taps:?}"),
            &shape,
            measured,
        );
    }
    Ok(rows)
}
