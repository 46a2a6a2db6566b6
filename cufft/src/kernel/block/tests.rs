//! Runs the generated source on the host, against transforms in f64.

use num_complex::Complex64;
use rustfft::{FftDirection, FftPlanner};

use super::recipe::Algorithm;
use super::*;
use crate::kernel::host::{self, HOPPER, TURING};
use crate::runtime::Argument;

/// Stages that read and write rows of `LENGTH * HEIGHT` complex doubles.
const STAGES: &str = "
KERNEL test(const Complex* tables, const double2* input, double2* output, long long rows) {
  const long long first = (long long)(blockIdx.x / CLUSTER) * ROWS;
  const Tile tile(tables, rows - first);
  auto at = [&](int row, int index) { return (first + row) * LENGTH * HEIGHT + index; };
  auto load = [&](int row, int i) { return Complex{Real(input[at(row, i)].x), Real(input[at(row, i)].y)}; };
  // Adding shows an output that is stored twice.
  auto store = [&](int row, int i, Complex v) { output[at(row, i)].x += v.re, output[at(row, i)].y += v.im; };
  auto load_real = [&](int row, int i) { return load(row, i).re; };
  auto store_real = [&](int row, int i, Real v) { store(row, i, Complex{v, 0}); };
  auto gain = [](int, int bin, Complex v) { return v * Real(1 + bin % 7); };
  CALL;
}";

fn dft(row: &mut [Complex64], width: usize, direction: FftDirection) {
    let mut planner = FftPlanner::new();
    planner.plan_fft(width, direction).process(row);
    for x in 0..width {
        let mut column: Vec<_> = row[x..].iter().step_by(width).copied().collect();
        planner
            .plan_fft(column.len(), direction)
            .process(&mut column);
        row[x..]
            .iter_mut()
            .step_by(width)
            .zip(column)
            .for_each(|(slot, value)| *slot = value);
    }
}

fn expected(problem: &Problem, row: &mut [Complex64]) {
    let n = problem.length;
    match problem.job {
        Job::Complex => dft(row, n, FftDirection::Inverse),
        Job::RealForward => {
            row.iter_mut().for_each(|sample| sample.im = 0.0);
            dft(row, n, FftDirection::Forward);
            row[n / 2 + 1..].fill(Complex64::ZERO);
        }
        Job::RealInverse => {
            (n / 2 + 1..n).for_each(|bin| row[bin] = row[n - bin].conj());
            dft(row, n, FftDirection::Inverse);
            row.iter_mut().for_each(|sample| sample.im = 0.0);
        }
        Job::Convolution => {
            dft(row, n, FftDirection::Forward);
            (0..row.len()).for_each(|bin| row[bin] *= (1 + bin % 7) as f64);
            dft(row, n, FftDirection::Inverse);
        }
        Job::RealConvolution => {
            row.iter_mut().for_each(|sample| sample.im = 0.0);
            dft(row, n, FftDirection::Forward);
            (0..n).for_each(|bin| row[bin] *= (1 + bin.min(n - bin) % 7) as f64);
            dft(row, n, FftDirection::Inverse);
        }
    }
}

fn check(fft: &BlockFft) {
    let recipe = &fft.choice.recipe;
    let call = match recipe.problem.job {
        Job::Complex => "transform<true>(tile, load, store)",
        Job::RealForward => "real_forward(tile, load_real, store)",
        Job::RealInverse => "real_inverse(tile, load, store_real)",
        Job::Convolution => "convolve(tile, load, gain, store)",
        Job::RealConvolution => {
            "real_convolve(tile, [&](int row, int m) { return Complex{load_real(row, 2 * m), load_real(row, 2 * m + 1)}; }, gain,
                [&](int row, int m, Complex pair) { store_real(row, 2 * m, pair.re), store_real(row, 2 * m + 1, pair.im); })"
        }
    };
    let points = recipe.problem.length * recipe.problem.height;
    let rows = 2 * fft.rows() + 1;
    let noise = |i: usize| ((i * i % 10007) as f64).sin();
    let mut values: Vec<_> = (0..rows * points)
        .map(|i| Complex64::new(noise(2 * i + 1), noise(2 * i)))
        .collect();
    let mut output = vec![Complex64::ZERO; values.len()];
    let source = values.as_ptr();
    let target = output.as_mut_ptr();
    let count = rows as i64;
    let arguments = [
        Argument::new(&source),
        Argument::new(&target),
        Argument::new(&count),
    ];
    // SAFETY: both buffers hold `rows` rows, and the arguments are those of STAGES.
    unsafe { host::run_stages(fft, &STAGES.replace("CALL", call), rows, &arguments) };

    values
        .chunks_mut(points)
        .for_each(|row| expected(&recipe.problem, row));
    let error: f64 = output
        .iter()
        .zip(&values)
        .map(|(a, b)| (a - b).norm_sqr())
        .sum();
    let error = (error / values.iter().map(Complex64::norm_sqr).sum::<f64>()).sqrt();
    let epsilon = match recipe.problem.precision {
        Precision::Single => f64::from(f32::EPSILON),
        Precision::Double => f64::EPSILON,
    };
    let bound = epsilon * (2.0 + (points as f64).log2() / 2.0);
    assert!(error < bound, "{recipe:?}: error {error:e}");
}

fn check_best(problem: Problem) {
    check(&BlockFft::new(&problem, &HOPPER).unwrap());
}

fn check_algorithm(problem: Problem, algorithm: Algorithm) {
    let mut recipes = search::candidates(&problem, &HOPPER).into_iter();
    let recipe = recipes
        .find(|recipe| recipe.algorithm == algorithm)
        .unwrap();
    check(&BlockFft::from_choice(
        Choice::new(recipe, &HOPPER).unwrap(),
    ));
}

fn single(job: Job, length: usize) -> Problem {
    Problem::new(job, Precision::Single, length)
}

#[test]
#[ignore = "needs a C++ compiler"]
fn mixed_radix_lengths_match_the_dft() {
    for length in [1, 17, 60, 1024, 17 * 19 * 23] {
        check_best(single(Job::Complex, length));
    }
    check_best(Problem::new(Job::Complex, Precision::Double, 6000));
}

#[test]
#[ignore = "needs a C++ compiler"]
fn a_large_prime_factor_matches_the_dft_by_both_algorithms() {
    for (length, prime) in [(127, 127), (37 * 2, 37), (101 * 35, 101), (8191, 8191)] {
        check_algorithm(single(Job::Complex, length), Algorithm::Rader { prime });
    }
    check_algorithm(single(Job::Complex, 83), Algorithm::Bluestein);
    check_algorithm(
        Problem::new(Job::Complex, Precision::Double, 4099),
        Algorithm::Bluestein,
    );
}

#[test]
#[ignore = "needs a C++ compiler"]
fn real_transforms_match_the_dft_over_every_algorithm() {
    for job in [Job::RealForward, Job::RealInverse] {
        for length in [2, 30, 255, 400] {
            check_best(single(job, length));
        }
        check_algorithm(single(job, 2 * 127), Algorithm::Rader { prime: 127 });
        check_algorithm(single(job, 12 * 167), Algorithm::Bluestein);
    }
}

#[test]
#[ignore = "needs a C++ compiler"]
fn columns_match_the_dft() {
    let columns = |job, length| Problem {
        adjacent: Adjacent::Rows,
        ..single(job, length)
    };
    check_best(columns(Job::Complex, 512));
    check_algorithm(
        columns(Job::RealForward, 12 * 73),
        Algorithm::Rader { prime: 73 },
    );
}

#[test]
#[ignore = "needs a C++ compiler"]
fn two_dimensions_match_the_dft() {
    for (job, height, length) in [
        (Job::Complex, 64, 64),
        (Job::Complex, 5, 12),
        (Job::Convolution, 96, 80),
    ] {
        check_best(Problem {
            height,
            ..single(job, length)
        });
    }
}

#[test]
#[ignore = "needs a C++ compiler"]
fn convolution_matches_the_dft() {
    check_best(single(Job::Convolution, 8));
    check_best(single(Job::Convolution, 3000));
}

#[test]
#[ignore = "needs a C++ compiler"]
fn rows_split_over_a_cluster_match_the_dft() {
    for (job, height, length) in [
        (Job::Complex, 1, 32768),
        (Job::Complex, 1, 16007),
        (Job::Complex, 1, 30000),
        (Job::Convolution, 256, 128),
    ] {
        let problem = Problem {
            height,
            allows_clusters: true,
            ..single(job, length)
        };
        let fft = BlockFft::new(&problem, &HOPPER).unwrap();
        assert!(fft.choice.recipe.cluster > 1);
        check(&fft);
        assert!(
            BlockFft::new(
                &problem,
                &Resources {
                    max_cluster: 1,
                    ..HOPPER
                }
            )
            .is_none()
        );
    }
}

#[test]
fn recipes_stay_within_the_device() {
    for (resources, longest) in [(TURING, 4000), (HOPPER, 14000)] {
        for length in (1..longest).step_by(397) {
            let fft = BlockFft::new(&single(Job::Complex, length), &resources).unwrap();
            let grid = fft.grid(1);
            assert!(grid.shared_bytes <= resources.shared_per_block && grid.threads <= 1024);
        }
    }
}

#[test]
fn a_problem_that_fits_no_block_has_no_recipe() {
    for length in [0, 1 << 20, usize::MAX] {
        assert!(BlockFft::new(&single(Job::Complex, length), &HOPPER).is_none());
    }
    assert!(BlockFft::new(&single(Job::Convolution, 127), &HOPPER).is_none());
}
