//! Random expressions through the planner's chunks, and through a GPU's kernels built for the host.

#[path = "../../../tests/random_expressions/mod.rs"]
mod random;

use std::ops::Range;

use super::*;
use crate::ir::Route;
use crate::runtime::kernel::cache;

/// `CUFFT_TEST_SEEDS=100..200` takes other seeds.
pub(super) fn seeds(usual: Range<u64>) -> Range<u64> {
    let parse = |text: String| {
        let (start, end) = text.split_once("..")?;
        Some(start.parse().ok()?..end.parse().ok()?)
    };
    std::env::var("CUFFT_TEST_SEEDS")
        .ok()
        .and_then(parse)
        .unwrap_or(usual)
}

/// The passes of the expression of `seed`, whose results have been checked.
fn check(target: Target, seed: u64, route: Option<Route>) -> String {
    let stream = Device::cpu().stream().unwrap();
    let outcome = planned_for(Some(target), || match seed % 3 {
        0 => random::check::<f64>(&stream, seed, route),
        _ => random::check::<f32>(&stream, seed, route),
    });
    outcome.unwrap_or_else(|problem| panic!("{problem}"))
}

#[test]
fn random_expressions_are_right_in_chunks() {
    let cpu = Target::new(&Device::cpu(), Specialization::Exact).unwrap();
    let chunked = seeds(0..600).filter(|&seed| {
        let target = Target {
            library: if seed % 2 == 0 {
                cpu.library
            } else {
                FftLibrary::CUFFT
            },
            scratch_bytes: 16 << (seed % 7),
            ..cpu
        };
        check(target, seed, None).contains("chunks")
    });
    assert!(chunked.count() > 10);
}

#[test]
#[ignore = "needs NVRTC and a C++ compiler"]
fn random_expressions_are_right_in_a_gpus_kernels() {
    let mut passes = String::new();
    for seed in seeds(0..24) {
        let resources = Resources {
            multiprocessors: 1,
            ..host::TARGETS[seed as usize % 3].1
        };
        let scratch_bytes = if seed % 5 == 0 { 2000 } else { 1 << 20 };
        let target = Target {
            scratch_bytes,
            ..gpu(resources, Specialization::Exact)
        };
        passes += &check(target, seed, None);
        for source in SOURCES.take().iter().take(1) {
            cache::compile(source, host::TARGETS[seed as usize % 3].0).unwrap();
        }
    }
    assert!(
        passes.contains("and back") && passes.contains("reduction"),
        "{passes}"
    );
}
