//! Passes in one kernel, paired through the L2 cache. Each follows a few planes behind the one before
//! and finds them in the cache, so together they read and write device memory once.
//!
//! A plane is an entry of the axes outside all the transformed ones. If that is too large, and the
//! passes run down columns, it is a slice of those.

use super::Request;
use super::pass::{BatchAxis, FftPass};
use super::source::{Placement, Signature};
use crate::exec::pass::Operand;
use crate::exec::plan::Planner;
use crate::kernel::block::{Adjacent, Block};
use crate::kernel::tuning::{
    CACHED_PASS_PERCENT, PAIR_CACHE_DIVISOR, PAIR_GROUP_BYTES, SLICE_BYTES,
};
use crate::kernel::{FUNCTIONS, Integer, KernelCall, Value};
use crate::runtime::Grid;

/// The most groups, each of which has a counter.
const MAX_GROUPS: usize = (1 << 16) - 1;
/// While one block waits, another computes.
const RESIDENT_BLOCKS: usize = 2;

#[derive(Clone)]
pub(in crate::exec) struct Paired {
    pub(super) passes: Vec<FftPass>,
    planes: usize,
    /// The planes that are handed over together.
    group: usize,
    /// How many groups each pass is behind the one before.
    lag: usize,
    /// Whether the planes in flight leave no room in the cache for their input.
    is_tight: bool,
}

impl Paired {
    pub(super) const MAX_PASSES: usize = 3;

    /// Returns `None` unless the whole array overflows the cache, and the planes in flight don't.
    pub(super) fn new(passes: &[FftPass], request: &Request<'_>) -> Option<Self> {
        let width = SLICE_BYTES / passes[0].precision().complex_bytes();
        let in_slices = |width| Self::of_planes(&sliced(passes, width)?, request);
        Self::of_planes(passes, request)
            .or_else(|| [width, width / 2].into_iter().find_map(in_slices))
    }

    fn of_planes(passes: &[FftPass], request: &Request<'_>) -> Option<Self> {
        let resources = request.resources;
        let planes: usize = outer_axes(passes).iter().map(|axis| axis.extent).product();
        let sizes = passes[..passes.len() - 1]
            .iter()
            .map(|pass| pass.rows().saturating_mul(pass.row_bytes()));
        let bytes = sizes.max()?;
        let plane_bytes = bytes / planes;
        let group = (PAIR_GROUP_BYTES / plane_bytes).max(1);
        let tile_bytes = resources.shared_per_multiprocessor * 3 / 10;
        // The passes share the resident blocks. By the time a block starts, those that it follows should be done.
        let leading = tile_bytes * resources.multiprocessors * RESIDENT_BLOCKS / passes.len();
        let lag = (leading / (group * plane_bytes)).max(1);
        let in_flight = (passes.len() - 1) * lag * group;
        let is_suited = bytes > resources.cache_bytes / 2
            && planes > 2 * in_flight
            && planes.div_ceil(group) <= MAX_GROUPS
            && lag * group * plane_bytes <= resources.cache_bytes / PAIR_CACHE_DIVISOR
            && passes.iter().all(|pass| {
                pass.reduction.is_none()
                    && !pass.clobbers(&passes[0])
                    && !passes[passes.len() - 1].clobbers(pass)
            });
        if !is_suited {
            return None;
        }

        let rows = |pass: &FftPass| {
            let most = tile_bytes / pass.row_bytes();
            let columns = pass
                .fft
                .problem()
                .has_columns()
                .then_some(pass.columns.extent);
            Some(1 << most.min(columns.unwrap_or(most)).checked_ilog2()?)
        };
        let in_blocks = |(threads, resident)| {
            let reshape = |pass: &FftPass| {
                let block = Block {
                    rows: rows(pass)?,
                    threads,
                    resident,
                };
                pass.in_blocks(block, CACHED_PASS_PERCENT, resources)
            };
            Some(Self {
                passes: passes.iter().map(reshape).collect::<Option<_>>()?,
                planes,
                group,
                lag,
                is_tight: (in_flight + group) * plane_bytes > resources.cache_bytes / 4,
            })
        };
        let usual = [(256, RESIDENT_BLOCKS), (512, RESIDENT_BLOCKS)];
        let mut options = Vec::from_iter(usual.into_iter().filter_map(in_blocks));
        options.sort_by(|a, b| a.time().total_cmp(&b.time()));
        if request.digits.is_some() {
            // With twiddle factors, fewer trips through the tile are worth more than the model knows. And
            // where narrow slices leave the tiles half empty, more blocks make up for it.
            options.sort_by_key(|own| {
                own.passes
                    .iter()
                    .map(|pass| pass.fft.passes())
                    .sum::<usize>()
            });
            let is_narrow = |pass| {
                rows(pass).is_some_and(|rows: usize| 2 * rows * pass.row_bytes() <= tile_bytes)
            };
            let crowded = passes
                .iter()
                .all(is_narrow)
                .then(|| in_blocks((256, 2 * RESIDENT_BLOCKS)));
            options.splice(..0, crowded.flatten());
        }
        options.into_iter().next()
    }

    /// The predicted time, over that of copying the array once.
    pub(super) fn time(&self) -> f64 {
        let times = self.passes.iter().map(FftPass::time);
        times.sum::<f64>() * CACHED_PASS_PERCENT as f64 / 100.0
    }

    /// One for tickets, and one for each group.
    pub(super) fn counters(&self) -> usize {
        1 + self.planes.div_ceil(self.group)
    }

    pub(super) fn call(&self, planner: &Planner<'_>) -> (KernelCall, Vec<Operand>) {
        let mut signature = Signature::default();
        let (mut source, mut branches, mut blocks) =
            (String::from(FUNCTIONS), String::new(), String::new());
        let mut grid = Grid {
            blocks: 0,
            threads: 0,
            shared_bytes: 0,
        };
        for (number, pass) in self.passes.iter().enumerate() {
            let rows = pass.rows() / self.planes;
            let placement = Placement {
                stays_cached: number + 1 < self.passes.len(),
                evicts_input: self.is_tight,
                restart: rows * self.group,
                runs: pass.matrix_runs(rows),
                follows: number > 0,
            };
            let own = pass.grid(rows * self.group, placement.runs);
            source += &format!(
                "namespace pass{number} {{\n{}}}\n",
                pass.source(planner, &mut signature, placement)
            );
            blocks += &format!("pass == {number} ? {} : ", own.blocks);
            branches += &format!(
                "  if (const auto span = pass{number}::span_of(block, first_plane * {rows}, end_plane * {rows}); pass == {number} && span.first < span.end) {{
    return pass{number}::transform_rows(ARGUMENTS, span.first, span.end);\n  }}\n"
            );
            grid = Grid {
                blocks: grid.blocks + own.blocks,
                threads: own.threads,
                shared_bytes: grid.shared_bytes.max(own.shared_bytes),
            };
        }
        // The ticket lies after every tile.
        let ticket = grid.shared_bytes.next_multiple_of(16);
        source += &format!(
            "constexpr int CLUSTER = 1, PASSES = {}, GROUP = {}, LAG = {}, TICKET_SLOT = {};
constexpr unsigned ROUND = {};
DEVICE unsigned blocks_of(int pass) {{ return {blocks}0; }}
DEVICE void run_pass(PARAMETERS, int pass, unsigned block, long long first_plane, long long end_plane) {{\n{branches}}}\n{}",
            self.passes.len(),
            self.group,
            self.lag,
            ticket / self.passes[0].precision().complex_bytes(),
            grid.blocks,
            include_str!("paired.cu"),
        );
        grid.blocks *= self.planes.div_ceil(self.group) + (self.passes.len() - 1) * self.lag;
        grid.shared_bytes = ticket + size_of::<u32>();
        signature
            .arguments
            .add("planes", Value::Integer(Integer::I64, self.planes as i64));
        signature
            .arguments
            .add("counter_pairs", Value::Operand(signature.operands.len()));
        let (arguments, operands) = signature.finish();
        let labels = Vec::from_iter(self.passes.iter().map(FftPass::label));
        let call = KernelCall {
            label: format!("{}, paired through L2", labels.join(", then ")).into(),
            entry: c"paired_passes",
            source,
            grid,
            arguments,
        };
        (call, operands)
    }
}

/// The last batch axes that all the passes have in common.
fn outer_axes(passes: &[FftPass]) -> &[BatchAxis] {
    let batch = &passes[0].batch;
    let mut tails = (0..batch.len()).map(|start| &batch[start..]);
    let common = tails.find(|tail| passes.iter().all(|pass| pass.batch.ends_with(tail)));
    common.unwrap_or(&[])
}

/// The same passes, whose rows are numbered one slice of the first one's columns after another.
fn sliced(passes: &[FftPass], width: usize) -> Option<Vec<FftPass>> {
    let (columns, outer) = (*passes[0].batch.first()?, outer_axes(passes).len());
    // A pass that transposes would scatter each slice, and is better left by itself.
    let problem = passes[0].fft.problem();
    if problem.adjacent != Adjacent::Rows
        || problem.is_transposing
        || !columns.extent.is_multiple_of(width)
    {
        return None;
    }
    let slice = |pass: &FftPass| {
        let (mut pass, inner) = (pass.clone(), pass.batch.len() - outer);
        let position = pass.batch[..inner].iter().position(|own| *own == columns)?;
        pass.batch[position].extent = width;
        let slices = BatchAxis {
            extent: columns.extent / width,
            step: width,
            ..columns
        };
        pass.batch.insert(inner, slices);
        if position == 0 {
            pass.columns.extent = width;
        }
        Some(pass)
    };
    passes.iter().map(slice).collect()
}
