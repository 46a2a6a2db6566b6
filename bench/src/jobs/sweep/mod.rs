//! Fresh shapes for every public operation, with the worst ratio to the baseline first.
//!
//! To cover another operation, add a file whose `measure::<R>` is a [`Part`], and list it below.

mod cpu;
mod elementwise;
mod expressions;
mod foreign;
mod large;
mod signals;
mod transforms;
mod views;

use anyhow::Result;
use fastrand::Rng;

use super::Job;
use crate::measure::Bench;
use crate::race::Size;
use crate::report::Row;

/// Draws shapes of one size, and measures them.
type Part = fn(&Bench, &mut Rng, Size) -> Result<Vec<Row>>;

/// Makes a job of each module, and one of them all. The flag says whether it needs a GPU.
macro_rules! parts {
    ($($module:ident: $needs_gpu:literal),* $(,)?) => {
        pub const JOBS: &[Job] = &[
            ("sweep", |bench| sweep(bench, &[$(parts!(@one $module $needs_gpu)),*])),
            $((concat!("sweep-", stringify!($module)), |bench| {
                sweep(bench, &[parts!(@one $module $needs_gpu)])
            })),*
        ];
    };
    (@one $module:ident $needs_gpu:literal) => {
        ([$module::measure::<f32>, $module::measure::<f64>], $needs_gpu)
    };
}

parts! {
    transforms: true,
    views: true,
    elementwise: true,
    expressions: true,
    signals: true,
    large: true,
    foreign: true,
    cpu: false,
}

/// A log-uniform length from 4 to about `longest`: a power of two, a fast length or any, equally often.
fn length(rng: &mut Rng, longest: usize) -> Result<usize> {
    let any = (4.0 * (longest as f64 / 4.0).powf(rng.f64())) as usize;
    Ok([1 << any.ilog2(), cufft::fft::next_fast_len(any)?, any][rng.usize(..3)])
}

fn sweep(bench: &Bench, modules: &[([Part; 2], bool)]) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for &(parts, needs_gpu) in modules {
        let rng = &mut Rng::with_seed(bench.seed);
        for part in parts
            .iter()
            .filter(|_| bench.stream.device().is_cuda() || !needs_gpu)
        {
            for size in [Size::Small, Size::Medium, Size::Large] {
                rows.extend(part(bench, rng, size)?);
            }
        }
    }
    let ratio = |row: &Row| row.ours_ms / row.baseline_ms;
    rows.sort_by(|a, b| ratio(b).total_cmp(&ratio(a)));
    Ok(rows)
}
