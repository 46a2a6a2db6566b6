//! Pads the tile and orders the inner passes so that shared-memory accesses avoid bank conflicts.
//!
//! The accesses of the first few warps of each pass are simulated, and the padding of one dimension
//! at a time is improved until none helps.

use super::recipe::{Adjacent, Recipe};
use super::schedule::{Coordinate, Dimension, Schedule, Strides};
use crate::kernel::tuning;

/// Shared memory serves this many bytes a cycle, if they lie in different banks.
const BANK_BYTES: usize = 128;
const SIMULATED_THREADS: usize = 96;

/// A schedule with the strides of its padded tile.
#[derive(Clone, Debug)]
pub(super) struct Arrangement {
    pub schedule: Schedule,
    pub strides: Strides,
    /// For each pass, its cycles in shared memory over the fewest possible: 1 means no conflicts.
    pub conflicts: Vec<f64>,
}

struct Simulation<'a> {
    recipe: &'a Recipe,
    schedule: &'a Schedule,
    /// The threads that shared memory serves in one cycle, if they don't conflict.
    lanes: usize,
}

impl Simulation<'_> {
    /// The mean cycles of an access, when threads are numbered by `coordinates`.
    fn conflicts(&self, strides: &Strides, coordinates: &[Coordinate]) -> f64 {
        let threads = coordinates
            .iter()
            .map(|c| c.size)
            .product::<usize>()
            .min(SIMULATED_THREADS);
        let mut slots = [0; SIMULATED_THREADS];
        let mut filled = 1;
        for coordinate in coordinates {
            let period = filled;
            filled = threads.min(period * coordinate.size);
            // Backwards, because every run of `period` threads is built from the first.
            for value in (0..filled.div_ceil(period)).rev() {
                let offset = self.schedule.offset(strides, coordinate.dimension, value);
                for thread in value * period..filled.min((value + 1) * period) {
                    slots[thread] = slots[thread - value * period] + offset;
                }
            }
        }
        let cycles = slots[..threads].chunks(self.lanes).map(|together| {
            let mut hits = [0_u8; BANK_BYTES / 8];
            together
                .iter()
                .for_each(|slot| hits[slot & (self.lanes - 1)] += 1);
            f64::from(hits.into_iter().max().unwrap_or(1))
        });
        cycles.sum::<f64>() / threads.div_ceil(self.lanes) as f64
    }

    /// The order of the pass's coordinates with the fewest conflicts, and those conflicts. Each
    /// coordinate is tried as the fastest one.
    fn best_order(&self, strides: &Strides, pass: usize) -> (Vec<Coordinate>, f64) {
        let pass = &self.schedule.passes[pass];
        let mut best_order = pass.coordinates.clone();
        let mut fewest = self.conflicts(strides, &best_order);
        for fastest in 1..pass.coordinates.len() {
            if !pass.is_inner || fewest == 1.0 {
                break;
            }
            let mut order = pass.coordinates.clone();
            order[..=fastest].rotate_right(1);
            let conflicts = self.conflicts(strides, &order);
            if conflicts < fewest {
                best_order = order;
                fewest = conflicts;
            }
        }
        (best_order, fewest)
    }

    /// The shared-memory cycles of all passes with this `padding`, plus a cost for its size.
    fn cost(&self, padding: &[usize], capacity: usize) -> f64 {
        let recipe = self.recipe;
        let strides = self.schedule.strides(recipe, padding);
        if recipe.shared_bytes(strides.slots) > capacity {
            return f64::INFINITY;
        }
        let last = recipe.radices.len() - 1;
        let convolution = recipe.convolution_passes();
        let mut cycles = 0.0;
        for pass in 0..=last {
            // The first pass only writes the tile, and the last one only reads it.
            let accesses = if pass == 0 || (pass == last && convolution.end <= last) {
                1.0
            } else {
                2.0
            };
            let runs = if convolution.contains(&(pass + 1)) && convolution.contains(&pass) {
                2.0
            } else {
                1.0
            };
            cycles += accesses * runs * self.best_order(&strides, pass).1;
        }
        if recipe.problem.keeps_spectrum() && recipe.problem.output_adjacent() == Adjacent::Points {
            cycles += self.conflicts(&strides, &self.schedule.output);
        } else if recipe.problem.keeps_spectrum() && recipe.problem.is_transposing {
            let rows = Coordinate {
                dimension: Dimension::Row,
                size: recipe.rows,
                index: 0,
                twiddle: 0,
            };
            cycles += self.conflicts(&strides, &[&[rows], &self.schedule.output[..]].concat());
        }
        cycles + tuning::PADDING_COST * strides.slots as f64 / recipe.tile_points() as f64
    }
}

/// Arranges `recipe` within `capacity` bytes of shared memory, which its unpadded tile must fit.
pub(super) fn arrange(recipe: &Recipe, capacity: usize) -> Arrangement {
    let mut schedule = Schedule::new(recipe);
    let lanes = BANK_BYTES / recipe.problem.precision.complex_bytes();
    let simulation = Simulation {
        recipe,
        schedule: &schedule,
        lanes,
    };
    let size = |dimension| match dimension {
        Dimension::Digit(pass) => recipe.digit_size(pass),
        _ => recipe.rows,
    };
    let paddable: Vec<_> = (0..schedule.memory_order.len())
        .filter(|&position| size(schedule.memory_order[position]) > 1)
        .skip(1)
        .collect();

    let mut padding = vec![0; schedule.memory_order.len()];
    let mut best = simulation.cost(&padding, capacity);
    for _ in 0..3 {
        let before = best;
        for &position in paddable.iter().rev() {
            let mut trial = padding.clone();
            for amount in 0..lanes {
                trial[position] = amount;
                let cost = simulation.cost(&trial, capacity);
                if cost < best {
                    best = cost;
                    padding[position] = amount;
                }
            }
        }
        if best == before {
            break;
        }
    }

    let strides = schedule.strides(recipe, &padding);
    let (orders, conflicts): (Vec<_>, _) = (0..recipe.radices.len())
        .map(|pass| simulation.best_order(&strides, pass))
        .unzip();
    for (pass, order) in schedule.passes.iter_mut().zip(orders) {
        pass.coordinates = order;
    }
    Arrangement {
        schedule,
        strides,
        conflicts,
    }
}
