//! Predicts the speed of a recipe, so that one can be chosen without running any.
//!
//! A multiprocessor has four things that can hold it up: device memory, instruction issue, the data
//! path that shared memory and the L1 cache share, and the latency of a block's passes when too few
//! blocks are resident to hide it. The prediction is a smooth maximum of the four, in cycles.

use super::butterfly::{MAX_RADIX, instruction_count};
use super::recipe::{Adjacent, Algorithm, Job, Precision, Recipe, Resources};
use super::tables::tabulated_count;

const WARP: usize = 32;
const REGISTERS_PER_MULTIPROCESSOR: usize = 1 << 16;
const MAX_REGISTERS: usize = 255;
const MAX_RESIDENT_BLOCKS: usize = 16;
/// What the driver sets aside in shared memory for each block.
const RESERVED_SHARED_BYTES: usize = 1024;
/// The share of memory's peak rate that a copy reaches.
const COPY_EFFICIENCY: f64 = 0.889;

// The weights below were fitted to the times of some thousands of recipes on an H100.

/// Instructions of a butterfly beside its arithmetic and its accesses.
const INDEX_INSTRUCTIONS: f64 = 17.2;
/// Instructions for each point of an even real transform's extra step.
const PACKING_INSTRUCTIONS: f64 = 49.3;
const ISSUE_WEIGHT: f64 = 1.25;
const DATA_PATH_WEIGHT: f64 = 1.03;
/// The data path counts for more in a spectrogram, whose stages keep it four fifths busy.
const WINDOWED_WEIGHT: f64 = 1.6;
/// What a global access costs the data path, for each cache line too many.
const LINE_WEIGHT: f64 = 0.432;
/// What an access to another block's tile costs the data path.
const REMOTE_WEIGHT: f64 = 2.58;
/// What a store costs the data path, for each sector too many.
const SECTOR_WEIGHT: f64 = 24.9;
/// Cycles: to start a block, to meet a cluster, and for a warp to issue an instruction.
const START_LATENCY: f64 = 103.0;
const CLUSTER_LATENCY: f64 = 3570.0;
const INSTRUCTION_LATENCY: f64 = 0.84;
/// Cycles that a thread waits: for the tile, for a table, and for its input.
const TILE_LATENCY: f64 = 40.1;
const TABLE_LATENCY: f64 = 239.0;
const MEMORY_LATENCY: f64 = 2500.0;
/// Cycles for each point of a butterfly, when tables must come from the L2 cache.
const MISS_LATENCY: f64 = 3.96;
/// The share of its own throughput limits, and of its loads, that a block alone would wait for.
const OWN_WORK: f64 = 0.498;
const OWN_LOADS: f64 = 0.0741;
/// Device memory slows down: with short runs of loads, and of stores; when blocks take several
/// turns at it; and with the shared memory of all resident blocks.
const LOAD_SCATTER: f64 = 0.00209;
const STORE_SCATTER: f64 = 0.0335;
const LOAD_TURNS: f64 = 0.0218;
const STORE_TURNS: f64 = 0.00231;
const CROWDING: f64 = 0.0437;
/// The same for columns that a block takes one cache line of.
const COLUMN_SCATTER: f64 = 0.04;
/// And further, if their matrix is large.
const PAGE_SCATTER: f64 = 0.06;
/// With this many resident warps, half of the issue slots stay empty.
const STALLED_WARPS: f64 = 1.53;
/// The share of multiprocessors that stay idle because clusters don't tile the device, for each
/// doubling of the cluster.
const CLUSTER_LOSS: f64 = 0.123;
/// Cycles that a thread waits for each further butterfly of a group that has twiddle factors.
const GROUP_LATENCY: f64 = 55.9;
/// What a butterfly of the largest radix loses to the instruction cache and to tight registers.
const LARGE_RADIX: f64 = 1.14;
/// What a block loses when it has a multiprocessor to itself: if its row is one long transform,
/// whose tables crowd the L1 cache, and if it starts on several butterflies at once.
const LONE_TABLES: f64 = 0.05;
const LONE_GROUPS: f64 = 0.02;

/// The registers that a thread needs to run `recipe` without spilling.
pub(super) fn registers(recipe: &Recipe) -> usize {
    let words = recipe.problem.precision.complex_bytes() / 4;
    let held = (0..recipe.radices.len()).map(|pass| recipe.radices[pass] * recipe.deal(pass).group);
    // An inverse real transform loads two bins and a factor for each point.
    let loaded = match recipe.problem.job {
        Job::RealInverse if recipe.problem.is_packed() => recipe.radices[0] * 7 / 4,
        _ => 0,
    };
    let held = held.fold(loaded, usize::max);
    // The addresses of a cluster's tiles take some too.
    let addresses = match recipe.cluster {
        3.. => 24,
        // A spectrogram's butterfly of 32 fits in 96 registers, which lets a fifth warp in.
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

/// The instructions of one butterfly with its twiddle factors and its traffic, if arithmetic
/// takes `slowdown` turns to issue.
pub(super) fn butterfly_instructions(radix: usize, twiddled: bool, slowdown: f64) -> f64 {
    let loads = if twiddled { tabulated_count(radix) } else { 0 };
    let products = if twiddled { 2 * (radix - 1) - loads } else { 0 };
    let arithmetic = (instruction_count(radix) + 4 * products) as f64;
    arithmetic * slowdown + (2 * radix + loads) as f64 + INDEX_INSTRUCTIONS
}

/// The pieces of `unit` bytes that a warp's global access in `pass` touches beyond the fewest, as
/// a share of the fewest.
fn excess(recipe: &Recipe, pass: usize, unit: usize) -> f64 {
    let bytes = recipe.problem.precision.complex_bytes();
    let run = match recipe.problem.adjacent {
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

/// What one block asks of its multiprocessor, in cycles.
#[derive(Default)]
pub(super) struct Demand {
    /// For its share of a plain copy's bandwidth.
    copy: f64,
    issue: f64,
    data_path: f64,
    latency: f64,
    /// The share by which its pattern of accesses slows device memory.
    disorder: f64,
    /// What its cluster multiplies the time of computing by.
    idleness: f64,
    /// The share that it loses with no other block beside it.
    loneliness: f64,
    tile_bytes: f64,
    warps: f64,
}

impl Demand {
    /// `conflicts` has an entry for each pass, or none before the tile is arranged.
    pub(super) fn new(recipe: &Recipe, conflicts: &[f64], resources: &Resources) -> Self {
        let problem = &recipe.problem;
        let bytes = problem.precision.complex_bytes();
        let points = recipe.rows * problem.complex_length() * problem.height / recipe.cluster;
        let is_odd_real = problem.is_real() && !problem.is_packed();
        let traffic =
            2 * points * bytes * problem.traffic_percent / if is_odd_real { 200 } else { 100 };
        let mut demand = Self {
            copy: 1e3 * traffic.max(1) as f64
                / (COPY_EFFICIENCY * resources.memory_bytes_per_kilocycle as f64),
            latency: START_LATENCY,
            idleness: 1.0 + CLUSTER_LOSS * (recipe.cluster as f64).log2(),
            tile_bytes: (points * bytes) as f64,
            warps: (recipe.threads / WARP) as f64,
            ..Self::default()
        };
        let slowdown = match problem.precision {
            Precision::Single => 1.0,
            Precision::Double => resources.double_slowdown as f64,
        };
        for pass in 0..recipe.radices.len() {
            demand.add_pass(recipe, pass, conflicts.get(pass).copied(), slowdown);
        }
        if problem.job == Job::Complex && problem.adjacent == Adjacent::Points {
            demand.loneliness = match (problem.height, recipe.deal(0).group) {
                (1, _) => LONE_TABLES,
                (_, 1) => 0.0,
                _ => LONE_GROUPS,
            };
        }
        if problem.is_packed() {
            let instructions = points as f64 * PACKING_INSTRUCTIONS * slowdown;
            demand.issue += instructions / (4 * WARP) as f64;
            demand.data_path += (2 * points * bytes / 128) as f64;
            // On the way in, only the threads of the first pass share this work.
            let threads = match problem.job {
                Job::RealInverse => recipe.threads.min(recipe.deal(0).leads),
                _ => recipe.threads,
            };
            demand.latency += instructions / threads as f64 * INSTRUCTION_LATENCY;
        }
        if problem.is_windowed {
            demand.data_path *= WINDOWED_WEIGHT;
        }
        if problem.adjacent == Adjacent::Rows && problem.max_rows > recipe.rows {
            let narrowness = 128.0 / (recipe.rows * bytes) as f64;
            let extra = if problem.is_scattered {
                PAGE_SCATTER * narrowness.min(1.5)
            } else {
                0.0
            };
            demand.disorder += COLUMN_SCATTER * narrowness + extra;
        }
        demand
    }

    fn add_pass(&mut self, recipe: &Recipe, pass: usize, conflict: Option<f64>, slowdown: f64) {
        let count = |condition: bool| f64::from(u8::from(condition));
        let (radix, last) = (recipe.radices[pass], recipe.radices.len() - 1);
        let convolution = recipe.convolution_passes();
        let is_permuted =
            matches!(recipe.algorithm, Algorithm::Rader { .. }) && !convolution.contains(&pass);
        let is_middle = pass + 1 == convolution.end;
        let is_exit = pass == if convolution.contains(&0) { 0 } else { last };
        let (loads, stores) = (
            count(pass == 0),
            count(is_exit && !recipe.problem.keeps_spectrum()),
        );
        let visits = 1.0 + count(convolution.contains(&pass));
        let sweeps = visits - count(is_middle);
        let twiddled = radix > 1
            && !is_middle
            && (is_permuted || recipe.radices[pass + 1..].iter().any(|&r| r > 1));

        let warps = recipe.butterflies(pass).div_ceil(WARP) as f64;
        let size = radix as f64 / MAX_RADIX as f64;
        let instructions = visits
            * butterfly_instructions(radix, twiddled, slowdown)
            * (1.0 + LARGE_RADIX * size * size);
        self.issue += warps * instructions / 4.0;

        let conflict = conflict.unwrap_or(if is_permuted { 2.5 } else { 1.1 });
        let remote = 1.0 + REMOTE_WEIGHT * count(pass == 0 && recipe.cluster > 1);
        let shared = (2.0 * sweeps - loads - stores) * conflict * remote;
        let (lines, sectors) = (excess(recipe, pass, 128), excess(recipe, pass, 32));
        let rereads = 1.0 + count(recipe.problem.job == Job::RealInverse);
        let global = (loads * rereads + stores) * (1.0 + LINE_WEIGHT * lines)
            + stores * SECTOR_WEIGHT * sectors;
        let deal = recipe.deal(pass);
        let mut tables = count(twiddled) * visits * tabulated_count(radix) as f64
            + count(is_middle) * radix as f64;
        if pass == 0 && recipe.problem.is_windowed {
            let sharing = if deal.row_step > 0 { deal.group } else { 1 };
            tables = (tables + radix as f64) / sharing as f64;
        }
        let cycles_per_access = (recipe.problem.precision.complex_bytes() * WARP / 128) as f64;
        self.data_path += warps * cycles_per_access * (radix as f64 * (shared + global) + tables);

        let turns = deal.leads.div_ceil(recipe.threads) as f64;
        // Long rows have tables too large for what the tiles leave of the L1 cache.
        let misses = (recipe.points() * recipe.problem.precision.complex_bytes()).min(1 << 16)
            as f64
            / 65536.0;
        let misses = misses * count(is_middle || is_permuted) * radix as f64 * size * MISS_LATENCY;
        let waits =
            sweeps * (TILE_LATENCY + TABLE_LATENCY * count(tables > 0.0 || is_permuted)) + misses;
        self.latency += turns * (deal.group as f64 * instructions * INSTRUCTION_LATENCY + waits);
        self.latency += turns
            * (loads * MEMORY_LATENCY
                + count(twiddled) * sweeps * (deal.group - 1) as f64 * GROUP_LATENCY)
            + count(pass == 0 && recipe.cluster > 1) * sweeps * CLUSTER_LATENCY;
        self.disorder += loads * (LOAD_SCATTER * lines + LOAD_TURNS * (1.0 - 1.0 / turns))
            + stores * (STORE_SCATTER * lines + STORE_TURNS * (1.0 - 1.0 / turns));
    }

    /// The predicted time, over that of copying the rows.
    pub(super) fn time(&self, resident_blocks: usize) -> f64 {
        let blocks = resident_blocks as f64;
        let stalls = 1.0 + STALLED_WARPS / (blocks * self.warps);
        let (issue, data_path) = (ISSUE_WEIGHT * self.issue, DATA_PATH_WEIGHT * self.data_path);
        let alone = self.latency + OWN_LOADS * self.copy + OWN_WORK * (issue + data_path);
        let resident = blocks * self.tile_bytes / f64::from(128 << 10);
        let memory = self.copy * (1.0 + self.disorder + CROWDING * resident * resident);
        let limits = [issue * stalls, data_path, alone / blocks].map(|limit| limit * self.idleness);
        let powers = limits
            .iter()
            .chain([&memory])
            .map(|limit| (limit / self.copy).powi(8));
        let loss = if resident_blocks == 1 {
            self.loneliness
        } else {
            0.0
        };
        powers.sum::<f64>().sqrt().sqrt().sqrt() + loss
    }
}
