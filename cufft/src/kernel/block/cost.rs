//! Predicts the speed of a recipe, so that one can be chosen without running any.
//!
//! Four things can limit a multiprocessor: device memory, instruction issue, the data path that
//! shared memory and the L1 cache share, and latency, when too few blocks are resident to hide it.
//! The model counts the cycles of each, and predicts a smooth maximum of the four. Its weights are
//! in [`tuning`].

use super::butterfly::{MAX_RADIX, instruction_count};
use super::recipe::{Adjacent, Algorithm, Job, Recipe, Resources};
use super::tables::tabulated_count;
use crate::kernel::tuning::{self, Weights};

const WARP: usize = 32;
const CACHE_LINE_BYTES: usize = 128;
const SECTOR_BYTES: usize = 32;
const REGISTERS_PER_MULTIPROCESSOR: usize = 1 << 16;
const MAX_REGISTERS: usize = 255;
const MAX_RESIDENT_BLOCKS: usize = 16;
/// What the driver sets aside in shared memory for each block.
const RESERVED_SHARED_BYTES: usize = 1024;

/// The registers that a thread needs to run `recipe` without spilling.
pub(super) fn registers(recipe: &Recipe) -> usize {
    let words = recipe.problem.precision.complex_bytes() / 4;
    let held =
        (0..recipe.radices.len()).map(|pass| recipe.radices[pass] * recipe.groups(pass).size);
    // An inverse real transform loads two bins and a factor for each point.
    let loaded = match recipe.problem.job {
        Job::RealInverse if recipe.problem.is_packed() => recipe.radices[0] * 7 / 4,
        _ => 0,
    };
    let held = held.fold(loaded, usize::max);
    // Registers for addresses. A large cluster needs more, for the other blocks' tiles.
    let addresses = match recipe.cluster {
        3.. => 24,
        // This spectrogram fits in 96 registers, so each quarter of a multiprocessor holds 5 warps.
        _ if recipe.problem.is_windowed && recipe.radices == [16, 32] && words == 2 => 8,
        _ => 16,
    };
    ((held + held / 4 + 4) * words + addresses)
        .max(recipe.problem.stage_registers)
        .next_multiple_of(8)
        .min(MAX_REGISTERS + 1)
}

/// How many blocks share a multiprocessor; zero if the recipe does not fit.
pub(super) fn resident_blocks(recipe: &Recipe, slots: usize, resources: &Resources) -> usize {
    let shared = recipe.shared_bytes(slots);
    if shared > resources.shared_per_block {
        return 0;
    }
    // Each quarter of a multiprocessor has its own registers, and holds whole warps.
    let warps = REGISTERS_PER_MULTIPROCESSOR / 4 / (WARP * registers(recipe)) * 4;
    let fitting = (resources.shared_per_multiprocessor / (shared + RESERVED_SHARED_BYTES))
        .max(1)
        .min((warps * WARP).min(resources.threads_per_multiprocessor) / recipe.threads)
        .min(MAX_RESIDENT_BLOCKS);
    match recipe.problem.block {
        Some(block) if fitting < block.resident => 0,
        Some(block) => block.resident,
        None => fitting,
    }
}

/// The instructions of one butterfly, with its twiddle factors, loads and stores. Each arithmetic
/// instruction counts `slowdown` times.
pub(super) fn butterfly_instructions(
    radix: usize,
    twiddled: bool,
    slowdown: f64,
    weights: &Weights,
) -> f64 {
    let loads = if twiddled { tabulated_count(radix) } else { 0 };
    let products = if twiddled { 2 * (radix - 1) - loads } else { 0 };
    let arithmetic = (instruction_count(radix) + 4 * products) as f64;
    arithmetic * slowdown + (2 * radix + loads) as f64 + weights.index_instructions
}

/// How badly a warp's global access in `pass` coalesces: the extra cache lines or sectors of `unit`
/// bytes that it touches, as a fraction of the fewest possible.
fn uncoalesced_fraction(recipe: &Recipe, pass: usize, unit: usize) -> f64 {
    let bytes = recipe.problem.precision.complex_bytes();
    let run = match recipe.adjacent(pass) {
        Adjacent::Rows => recipe.rows,
        Adjacent::Points if recipe.radices[pass] == 1 => WARP,
        Adjacent::Points if recipe.cluster > 1 && pass > 0 && recipe.problem.height == 1 => {
            recipe.digit_size(0)
        }
        Adjacent::Points => recipe.points() / recipe.radices[pass],
    };
    let run = run.min(WARP) * bytes;
    if run.is_multiple_of(unit) {
        0.0
    } else {
        (unit - bytes) as f64 / run as f64
    }
}

/// The predicted time of `recipe`, in multiples of one copy of its rows.
///
/// `conflicts` has the bank conflicts of each pass, or is empty if they are not yet simulated.
pub(super) fn predicted_time(
    recipe: &Recipe,
    conflicts: &[f64],
    resident_blocks: usize,
    resources: &Resources,
    weights: &Weights,
) -> f64 {
    BlockCost::new(recipe, conflicts, resources, weights).time(resident_blocks, weights)
}

/// What one block costs its multiprocessor.
#[derive(Default)]
struct BlockCost {
    /// Cycles to move its input and output at the bandwidth of a plain copy.
    copy: f64,
    /// Cycles to issue its instructions.
    issue: f64,
    /// Cycles of the data path, for shared memory, tables and global accesses.
    data_path: f64,
    /// Cycles that one thread spends from start to end, with no other block in its way.
    latency: f64,
    /// The fraction by which its access pattern slows device memory.
    access_penalty: f64,
    /// The factor on compute time for the multiprocessors that clusters leave idle.
    cluster_factor: f64,
    /// Copies to add if it is the only block on its multiprocessor.
    single_block_penalty: f64,
    tile_bytes: f64,
    warps: f64,
}

impl BlockCost {
    fn new(recipe: &Recipe, conflicts: &[f64], resources: &Resources, weights: &Weights) -> Self {
        let problem = &recipe.problem;
        let bytes = problem.precision.complex_bytes();
        let points = recipe.rows * problem.complex_length() * problem.height / recipe.cluster;
        let is_odd_real = problem.is_real() && !problem.is_packed();
        let traffic =
            2 * points * bytes * problem.traffic_percent / if is_odd_real { 200 } else { 100 };
        let mut cost = Self {
            copy: 1e3 * traffic.max(1) as f64
                / (tuning::COPY_EFFICIENCY * resources.memory_bytes_per_kilocycle as f64),
            latency: weights.start_latency,
            cluster_factor: 1.0 + weights.cluster_penalty * (recipe.cluster as f64).log2(),
            tile_bytes: (points * bytes) as f64,
            warps: (recipe.threads / WARP) as f64,
            ..Self::default()
        };
        let slowdown = resources.slowdown(problem.precision);
        for pass in 0..recipe.radices.len() {
            let conflict = conflicts.get(pass).copied();
            cost.add_pass(recipe, pass, conflict, slowdown, weights);
        }
        if problem.job == Job::Complex && !problem.has_columns() {
            cost.single_block_penalty = match (problem.height, recipe.groups(0).size) {
                (1, _) => weights.single_block_row_time,
                (_, 1) => 0.0,
                _ => weights.single_block_matrix_time,
            };
        }
        if problem.is_packed() {
            // A convolution unpacks and packs again, with a trip through the tile for each.
            let (points, trips) = if problem.is_convolution() {
                (2 * points, 2)
            } else {
                (points, 1)
            };
            let instructions = points as f64 * weights.packing_instructions * slowdown;
            cost.issue += instructions / (4 * WARP) as f64;
            cost.data_path += ((1 + trips) * points * bytes / CACHE_LINE_BYTES) as f64;
            // An inverse transform packs while it loads, so only the first pass's threads take part.
            let threads = match problem.job {
                Job::RealInverse => recipe.threads.min(recipe.groups(0).count),
                _ => recipe.threads,
            };
            cost.latency += instructions / threads as f64 * weights.instruction_latency;
        }
        if problem.is_windowed {
            cost.data_path *= weights.windowed_factor;
        }
        if problem.has_columns() && problem.max_rows > recipe.rows {
            // Columns of real numbers are half as wide.
            let narrowness = match (problem.is_real(), problem.is_transposing) {
                (true, false) => 1.5,
                (false, true) => 0.5,
                _ => 1.0,
            };
            let blocks_per_line =
                narrowness * CACHE_LINE_BYTES as f64 / (recipe.rows * bytes) as f64;
            let extra = if problem.is_scattered {
                weights.large_matrix_penalty * blocks_per_line.min(1.5)
            } else {
                0.0
            };
            cost.access_penalty += weights.narrow_columns_penalty * blocks_per_line + extra;
        }
        cost
    }

    fn add_pass(
        &mut self,
        recipe: &Recipe,
        pass: usize,
        conflict: Option<f64>,
        slowdown: f64,
        weights: &Weights,
    ) {
        let count = |condition: bool| f64::from(u8::from(condition));
        let radix = recipe.radices[pass];
        let last = recipe.radices.len() - 1;
        let convolution = recipe.convolution_passes();
        let is_permuted =
            matches!(recipe.algorithm, Algorithm::Rader { .. }) && !convolution.contains(&pass);
        // The innermost pass of a convolution goes forward, multiplies and goes back, in registers.
        let multiplies = pass + 1 == convolution.end;
        let writes_output = pass == if convolution.contains(&0) { 0 } else { last };
        let loads = count(pass == 0);
        let stores = count(
            writes_output && (recipe.problem.is_convolution() || !recipe.problem.keeps_spectrum()),
        );
        // A convolution runs each of its passes forward and back.
        let runs = 1.0 + count(convolution.contains(&pass));
        let tile_round_trips = runs - count(multiplies);
        let twiddled = radix > 1
            && !multiplies
            && (is_permuted || recipe.radices[pass + 1..].iter().any(|&r| r > 1));

        let warps = recipe.butterflies(pass).div_ceil(WARP) as f64;
        let relative_radix = radix as f64 / MAX_RADIX as f64;
        let instructions = runs
            * butterfly_instructions(radix, twiddled, slowdown, weights)
            * (1.0 + weights.large_radix_penalty * relative_radix * relative_radix);
        self.issue += warps * instructions / 4.0;

        let conflict = conflict.unwrap_or(if is_permuted {
            tuning::ASSUMED_PERMUTED_CONFLICTS
        } else {
            tuning::ASSUMED_CONFLICTS
        });
        let remote = 1.0 + weights.remote_tile_accesses * count(pass == 0 && recipe.cluster > 1);
        let shared = (2.0 * tile_round_trips - loads - stores) * conflict * remote;
        let extra_lines = uncoalesced_fraction(recipe, pass, CACHE_LINE_BYTES);
        let extra_sectors = uncoalesced_fraction(recipe, pass, SECTOR_BYTES);
        let reads_per_point = 1.0 + count(recipe.problem.job == Job::RealInverse);
        let global = (loads * reads_per_point + stores)
            * (1.0 + weights.extra_line_accesses * extra_lines)
            + stores * weights.extra_sector_accesses * extra_sectors;
        let groups = recipe.groups(pass);
        let mut tables = count(twiddled) * runs * tabulated_count(radix) as f64
            + count(multiplies) * radix as f64;
        if pass == 0 && recipe.problem.is_windowed {
            let sharing = if groups.row_step > 0 { groups.size } else { 1 };
            tables = (tables + radix as f64) / sharing as f64;
        }
        let cycles_per_access =
            (recipe.problem.precision.complex_bytes() * WARP / CACHE_LINE_BYTES) as f64;
        self.data_path += warps * cycles_per_access * (radix as f64 * (shared + global) + tables);

        let iterations = groups.count.div_ceil(recipe.threads) as f64;
        // The tiles take most of the L1 cache's memory, so the tables of long rows miss it.
        let misses = (recipe.points() * recipe.problem.precision.complex_bytes()).min(1 << 16)
            as f64
            / 65536.0;
        let misses = misses
            * count(multiplies || is_permuted)
            * radix as f64
            * relative_radix
            * weights.table_miss_latency;
        let waits = tile_round_trips
            * (weights.tile_latency + weights.table_latency * count(tables > 0.0 || is_permuted))
            + misses;
        self.latency +=
            iterations * (groups.size as f64 * instructions * weights.instruction_latency + waits);
        self.latency += iterations
            * (loads * weights.memory_latency
                + count(twiddled)
                    * tile_round_trips
                    * (groups.size - 1) as f64
                    * weights.group_latency)
            + count(pass == 0 && recipe.cluster > 1) * tile_round_trips * weights.cluster_latency;
        self.access_penalty += loads
            * (weights.uncoalesced_load_penalty * extra_lines
                + weights.split_load_penalty * (1.0 - 1.0 / iterations))
            + stores
                * (weights.uncoalesced_store_penalty * extra_lines
                    + weights.split_store_penalty * (1.0 - 1.0 / iterations));
    }

    fn time(&self, resident_blocks: usize, weights: &Weights) -> f64 {
        let blocks = resident_blocks as f64;
        let stalls = 1.0 + weights.half_issue_warps / (blocks * self.warps);
        let issue = weights.issue_factor * self.issue;
        let data_path = weights.data_path_factor * self.data_path;
        let block_latency = self.latency
            + weights.exposed_transfer * self.copy
            + weights.exposed_compute * (issue + data_path);
        let resident = blocks * self.tile_bytes / f64::from(128 << 10);
        let memory = self.copy
            * (1.0 + self.access_penalty + weights.resident_tiles_penalty * resident * resident);
        let limits = [issue * stalls, data_path, block_latency / blocks]
            .map(|limit| limit * self.cluster_factor);
        // The 8-norm is the smooth maximum.
        let powers = limits
            .iter()
            .chain([&memory])
            .map(|limit| (limit / self.copy).powi(8));
        let penalty = if resident_blocks == 1 {
            self.single_block_penalty
        } else {
            0.0
        };
        powers.sum::<f64>().sqrt().sqrt().sqrt() + penalty
    }
}
