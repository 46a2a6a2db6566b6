//! The block FFT: a generated transform that one thread block computes in registers and shared
//! memory. The code that loads, multiplies or stores its values is called a stage.
//!
//! ```text
//! load stage → FFT → [ multiply → inverse FFT ] → store stage
//! ```
//!
//! [`BlockFft::new`] finds a recipe for a [`Problem`], and [`BlockFft::source`] goes before a
//! kernel whose stages are lambdas. That kernel takes a block for every [`BlockFft::rows`] rows:
//!
//! ```text
//! KERNEL powers(const Complex* tables, const Real* input, Real* output, long long rows) {
//!   const long long first = (long long)blockIdx.x * ROWS;
//!   prefetch(input + first * LENGTH, ROWS * LENGTH, {input, input + rows * LENGTH});
//!   real_forward(
//!       Tile(tables, rows - first),
//!       [&](int row, int i) { return input[(first + row) * LENGTH + i]; },
//!       [&](int row, int k, Complex x) {
//!         write_once(output + (first + row) * (LENGTH / 2 + 1) + k, x.re * x.re + x.im * x.im);
//!       });
//! }
//! ```
//!
//! `device/transforms.cuh` holds the functions that stages call, and `device/tile.cuh` the types.
//! Stages may also use the constants `LENGTH`, `HEIGHT`, `ROWS` and `THREADS`. They see indices in
//! natural order, with neighbouring threads on neighbouring indices, whatever the algorithm.
//!
//! | Word | Meaning here |
//! |---|---|
//! | recipe | An algorithm, its radices, and the shape of the block |
//! | tile | The rows that a block holds in shared memory |
//! | slot | The position of one complex value in the tile |
//! | pass | All the butterflies of one radix, between two barriers |
//! | group | The butterflies that a thread loads together, before it computes any |

mod banks;
mod butterfly;
mod cost;
mod factors;
mod recipe;
mod schedule;
mod search;
mod source;
mod tables;
#[cfg(all(test, unix))]
mod tests;
#[cfg(test)]
#[path = "../../../tests/tuning/mod.rs"]
mod tune;

use std::num::NonZeroUsize;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use lru::LruCache;

pub(crate) use factors::{prime_factors, unit_root};
pub(crate) use recipe::{Adjacent, Block, Job, Precision, Problem, Resources};
use search::Choice;
use source::Source;
use tables::Tables;

use crate::backend::lock;
use crate::runtime::Grid;

/// How many results of the search are remembered.
const REMEMBERED: NonZeroUsize = NonZeroUsize::new(128).unwrap();

type Searches = LruCache<(Problem, Resources), Option<Arc<BlockFft>>>;

static SEARCHES: LazyLock<Mutex<Searches>> =
    LazyLock::new(|| Mutex::new(LruCache::new(REMEMBERED)));

/// Forgets the searches, and frees their tables.
pub(crate) fn clear() {
    lock(&SEARCHES).clear();
}

/// A transform that fits one thread block, ready to be compiled with its stages.
#[derive(Debug)]
pub(crate) struct BlockFft {
    choice: Choice,
    /// The source and the tables. A transform that is only weighed against others never needs them.
    generated: OnceLock<(String, Vec<u8>)>,
}

impl PartialEq for BlockFft {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other) || self.generate() == other.generate()
    }
}

impl BlockFft {
    /// Returns `None` if no recipe for `problem` fits a block.
    pub(crate) fn new(problem: &Problem, resources: &Resources) -> Option<Arc<Self>> {
        let key = (*problem, *resources);
        if let Some(found) = lock(&SEARCHES).get(&key) {
            return found.clone();
        }
        let fft = search::choose(problem, resources).map(|choice| Self::from_choice(choice).into());
        lock(&SEARCHES).get_or_insert(key, || fft).clone()
    }

    fn from_choice(choice: Choice) -> Self {
        let generated = OnceLock::new();
        Self { choice, generated }
    }

    pub(crate) fn problem(&self) -> &Problem {
        &self.choice.recipe.problem
    }

    /// The rows that each block transforms.
    pub(crate) fn rows(&self) -> usize {
        self.choice.recipe.rows
    }

    /// The launch that transforms `rows` rows.
    pub(crate) fn grid(&self, rows: usize) -> Grid {
        let (recipe, strides) = (&self.choice.recipe, &self.choice.arrangement.strides);
        Grid {
            blocks: rows.div_ceil(recipe.rows) * recipe.cluster,
            threads: recipe.threads,
            shared_bytes: recipe.shared_bytes(strides.slots),
        }
    }

    /// Its passes over the tile.
    pub(crate) fn passes(&self) -> usize {
        self.choice.recipe.radices.len()
    }

    /// How many blocks share a multiprocessor.
    pub(crate) fn resident_blocks(&self) -> usize {
        self.choice.resident_blocks
    }

    /// The predicted time, over that of copying the rows.
    pub(crate) fn relative_time(&self) -> f64 {
        self.choice.relative_time
    }

    /// The C++17 source that a kernel's stages follow.
    pub(crate) fn source(&self) -> &str {
        &self.generate().0
    }

    /// What a `Tile`'s tables must hold.
    pub(crate) fn tables(&self) -> &[u8] {
        &self.generate().1
    }

    fn generate(&self) -> &(String, Vec<u8>) {
        self.generated.get_or_init(|| {
            let choice = &self.choice;
            let tables = Tables::new(&choice.recipe, &choice.arrangement);
            let source = Source {
                recipe: &choice.recipe,
                arrangement: &choice.arrangement,
                tables: &tables,
                resident_blocks: choice.resident_blocks,
                prefetch_distance: choice.prefetch_distance,
            };
            (source.to_string(), tables.bytes)
        })
    }
}
