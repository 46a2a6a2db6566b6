//! Predicts cuFFT's time on contiguous rows, in multiples of one copy of the array.
//!
//! The figures are the least that cuFFT 12 was measured to take on each class of lengths on an H100,
//! so a close call goes to cuFFT. A time that comes from passes over memory is the same number of
//! copies on every card. One that comes from computing is scaled to the card, as our own is.

use super::COPY_EFFICIENCY;
use crate::kernel::block::{Precision, Resources, prime_factors};

/// The H100's [`Resources::memory_bytes_per_kilocycle`].
const H100_BYTES_PER_KILOCYCLE: f64 = 12825.0;
/// The H100's [`Resources::double_slowdown`].
const H100_DOUBLE_SLOWDOWN: f64 = 2.0;
/// Bluestein's algorithm in one kernel, which is bound by computing.
const BLUESTEIN_TIME: f64 = 2.4;
/// About the fewest arithmetic instructions of any FFT, for each point and each factor of two.
const RADIX_2_INSTRUCTIONS: f64 = 3.0;
/// The f32 instructions that a multiprocessor runs in a cycle.
const INSTRUCTIONS_PER_CYCLE: f64 = 128.0;

/// The time of a complex transform of `length` points.
pub(crate) fn cufft_complex_time(
    length: usize,
    precision: Precision,
    resources: &Resources,
) -> f64 {
    let compute_bound = |h100_time| scaled_compute_time(h100_time, precision, resources);
    // Kernels that only just keep up with an H100's memory fall behind a faster one. On an H200 they
    // lose about the square root of its gain.
    let marginal = |h100_time: f64| h100_time * memory_speed(resources).max(1.0).sqrt();
    let largest_prime = prime_factors(length).pop().unwrap_or(1);
    let by_factors = match largest_prime {
        _ if length == 2 || length == 4 => 1.1,
        ..=2 => 1.0,
        3..=23 if length <= 128 && precision == Precision::Double => 1.0,
        3..=23 if length <= 128 => marginal(1.0),
        3..=37 => marginal(1.04),
        38..=127 => compute_bound(2.0),
        _ if length <= 4096 => compute_bound(BLUESTEIN_TIME),
        // Several passes over padded rows, with no less computing than in one kernel.
        _ => compute_bound(BLUESTEIN_TIME).max(7.0),
    };
    let row_kib = (length * precision.complex_bytes()) >> 10;
    let by_size = match row_kib {
        ..=64 => 1.0,
        65..=128 => marginal(1.1),
        129..256 => marginal(1.2),
        // One slow kernel, which cuFFT could replace by two passes.
        256 => compute_bound(1.65).min(2.0),
        // Two kernels, and for the longest rows three.
        257..=4096 => 2.05,
        _ if !length.is_power_of_two() => 3.0,
        _ if length < 1 << 24 => 2.15,
        _ if length == 1 << 24 => 2.65,
        _ => 3.0,
    };
    f64::max(by_factors, by_size).max(arithmetic_time(length, precision, resources))
}

/// The time of a transform to or from `length` real samples.
pub(crate) fn cufft_real_time(length: usize, precision: Precision, resources: &Resources) -> f64 {
    if length % 2 == 1 {
        // cuFFT would mix odd rows, so they go through a complex transform, between two copies.
        return 2.0 + 2.0 * cufft_complex_time(length, precision, resources);
    }
    let unpacking = match length {
        // These take a second kernel.
        8192.. if precision == Precision::Double => 0.9,
        65_537.. => 0.9,
        33.. if length.is_power_of_two() => 0.0,
        _ => 0.1,
    };
    cufft_complex_time(length / 2, precision, resources) + unpacking
}

/// The card's memory bandwidth for each multiprocessor cycle, over an H100's.
fn memory_speed(resources: &Resources) -> f64 {
    resources.memory_bytes_per_kilocycle as f64 / H100_BYTES_PER_KILOCYCLE
}

/// The time of a kernel that is bound by computing, and takes `h100_time` copies on an H100.
fn scaled_compute_time(h100_time: f64, precision: Precision, resources: &Resources) -> f64 {
    let mut scale = memory_speed(resources);
    if precision == Precision::Double {
        scale *= resources.slowdown(precision) / H100_DOUBLE_SLOWDOWN;
    }
    if scale >= 1.0 {
        h100_time * scale
    } else {
        // With slower memory the time approaches one copy, so only the excess shrinks.
        1.0 + (h100_time - 1.0) * scale
    }
}

/// The time of the arithmetic alone. It exceeds a copy on cards with slow f64.
fn arithmetic_time(length: usize, precision: Precision, resources: &Resources) -> f64 {
    let instructions = RADIX_2_INSTRUCTIONS * (length as f64).log2();
    let cycles = instructions * resources.slowdown(precision) / INSTRUCTIONS_PER_CYCLE;
    let bytes_per_cycle = COPY_EFFICIENCY * resources.memory_bytes_per_kilocycle as f64 / 1e3;
    cycles * bytes_per_cycle / (2 * precision.complex_bytes()) as f64
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::kernel::block::{BlockFft, Job, Problem};
    use crate::kernel::host::{HOPPER as H100, TURING as T4};

    const H200: Resources = Resources {
        cache_bytes: 60 << 20,
        memory_bytes_per_kilocycle: 18420,
        ..H100
    };
    const B200: Resources = Resources {
        multiprocessors: 148,
        cache_bytes: 126 << 20,
        memory_bytes_per_kilocycle: 27440,
        ..H100
    };
    const RTX_4090: Resources = Resources {
        shared_per_block: 99 << 10,
        shared_per_multiprocessor: 100 << 10,
        threads_per_multiprocessor: 1536,
        multiprocessors: 128,
        cache_bytes: 72 << 20,
        memory_bytes_per_kilocycle: 3125,
        double_slowdown: 64,
        max_cluster: 1,
    };

    const PRECISIONS: [Precision; 2] = [Precision::Single, Precision::Double];
    /// Lengths with a prime factor of 41 or more, which fit a block on every card.
    const SHORT_LENGTHS: [usize; 8] = [83, 127, 251, 509, 41 * 24, 1009, 167 * 6, 1019];
    const LONG_LENGTHS: [usize; 6] = [2039, 3001, 4093, 4099, 101 * 60, 8191];

    /// Those of `lengths` on which cuFFT is predicted to be faster than our kernel.
    fn left_to_cufft(lengths: &[usize], precision: Precision, card: &Resources) -> Vec<usize> {
        let cufft_wins = |&length: &usize| {
            let ours = BlockFft::new(&Problem::new(Job::Complex, precision, length), card);
            let theirs = cufft_complex_time(length, precision, card);
            ours.is_none_or(|fft| fft.relative_time() >= theirs)
        };
        lengths.iter().copied().filter(cufft_wins).collect()
    }

    #[test]
    fn faster_memory_does_not_change_the_route_of_a_large_prime_factor() {
        let lengths = [&SHORT_LENGTHS[..], &LONG_LENGTHS].concat();
        for precision in PRECISIONS {
            let on_h100 = left_to_cufft(&lengths, precision, &H100);
            assert!(on_h100.len() <= 1, "{precision:?}: {on_h100:?}");
            for card in [H200, B200] {
                assert_eq!(left_to_cufft(&lengths, precision, &card), on_h100);
            }
        }
    }

    #[test]
    fn faster_memory_does_not_send_smooth_lengths_to_cufft() {
        for card in [H100, H200, B200] {
            let lengths = left_to_cufft(&[399, 3000, 3575, 20_000], Precision::Single, &card);
            assert!(lengths.is_empty(), "{lengths:?}");
        }
    }

    #[test]
    fn cards_with_slow_f64_take_our_kernel_for_a_large_prime_factor() {
        for card in [T4, RTX_4090] {
            for precision in PRECISIONS {
                let lengths = left_to_cufft(&SHORT_LENGTHS, precision, &card);
                assert!(lengths.is_empty(), "{precision:?}: {lengths:?}");
            }
        }
    }

    #[test]
    fn powers_of_two_go_to_cufft_on_every_card() {
        let lengths = [64, 256, 1024, 4096];
        for card in [T4, RTX_4090, H100, H200, B200] {
            for precision in PRECISIONS {
                assert_eq!(left_to_cufft(&lengths, precision, &card), lengths);
            }
        }
    }

    #[test]
    fn an_h100_gets_the_measured_times() {
        for precision in PRECISIONS {
            let times = [1024, 3000, 127, 1009, 4099, 1 << 20]
                .map(|length| cufft_complex_time(length, precision, &H100));
            assert_eq!(times, [1.0, 1.04, 2.0, 2.4, 7.0, 2.15]);
        }
    }
}
