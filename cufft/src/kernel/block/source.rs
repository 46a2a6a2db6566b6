//! Writes the CUDA C++ of a recipe: its constants, butterflies and index maps, around the fixed
//! device code.

use std::collections::BTreeSet;
use std::fmt::{Result, Write};

use super::banks::Arrangement;
use super::butterfly;
use super::recipe::{Adjacent, Algorithm, Job, Recipe};
use super::schedule::{Coordinate, Dimension};
use super::tables::{Tables, twiddle_step};

pub(super) struct Source<'a> {
    pub recipe: &'a Recipe,
    pub arrangement: &'a Arrangement,
    pub tables: &'a Tables,
    pub resident_blocks: usize,
    pub prefetch_distance: usize,
}

impl std::fmt::Display for Source<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> Result {
        let mut out = String::new();
        self.write_constants(&mut out)?;
        out.push_str(include_str!("../device/tile.cuh"));
        for radix in self.recipe.radices.iter().collect::<BTreeSet<_>>() {
            butterfly::write_source(&mut out, *radix)?;
        }
        for pass in 0..self.recipe.radices.len() {
            self.write_pass(&mut out, pass)?;
        }
        let output = &self.arrangement.schedule.output;
        writeln!(
            out,
            "DEVICE int output_slot(const Tile& tile, unsigned number) {{"
        )?;
        write_quotients(&mut out, output)?;
        writeln!(out, "    return {};\n}}", self.slot(output))?;
        out.push_str(include_str!("../device/passes.cuh"));
        out.push_str(include_str!("../device/transforms.cuh"));
        formatter.write_str(&out)
    }
}

impl Source<'_> {
    fn write_constants(&self, out: &mut String) -> Result {
        let recipe = self.recipe;
        let problem = &recipe.problem;
        let strides = &self.arrangement.strides;
        let real = problem.precision.type_name();
        writeln!(out, "using Real = {real};\nusing Pair = {real}2;")?;
        writeln!(out, "#define CLUSTERED {}", u8::from(recipe.cluster > 1))?;
        for (name, value) in [
            ("LENGTH", problem.length),
            ("HEIGHT", problem.height),
            ("COMPLEX_LENGTH", problem.complex_length()),
            ("ROWS", recipe.rows),
            ("THREADS", recipe.threads),
            ("CLUSTER", recipe.cluster),
            ("RESIDENT_BLOCKS", self.resident_blocks),
            ("PREFETCH_DISTANCE", self.prefetch_distance),
            ("PASSES", recipe.radices.len()),
            ("TILE_SLOTS", strides.slots),
            ("ROW_SLOTS", strides.row),
            ("PRIME_ZERO_SLOT", strides.prime_zero),
            ("FILTER_TABLE", self.tables.filter),
            ("CHIRP_TABLE", self.tables.chirp),
            ("UNPACKING_TABLE", self.tables.unpacking),
        ] {
            writeln!(out, "constexpr int {name} = {value};")?;
        }
        for (name, value) in [
            ("ROWS_ADJACENT", problem.output_adjacent() == Adjacent::Rows),
            ("RADER", matches!(recipe.algorithm, Algorithm::Rader { .. })),
            ("BLUESTEIN", recipe.algorithm == Algorithm::Bluestein),
        ] {
            writeln!(out, "constexpr bool {name} = {value};")?;
        }
        Ok(())
    }

    /// Writes `Pass<number>`, whose members `device/passes.cuh` explains.
    fn write_pass(&self, out: &mut String, number: usize) -> Result {
        let pass = &self.arrangement.schedule.passes[number];
        let groups = self.recipe.groups(number);
        let index_per_block = pass.cluster_coordinate().map_or(0, |c| c.size * c.index);
        let entries = pass.table_order(self.recipe.cluster).len();
        let calls_filter =
            self.recipe.problem.job == Job::Convolution && number + 1 == self.recipe.radices.len();
        let has_table_per_block = pass.cluster_coordinate().is_some_and(|c| c.twiddle > 0);
        let last_index: usize = pass
            .coordinates
            .iter()
            .map(|c| (c.size - 1) * c.index)
            .sum();
        writeln!(out, "template <> struct Pass<{number}> {{")?;
        for (name, value) in [
            ("RADIX", pass.radix),
            ("BUTTERFLIES", self.recipe.butterflies(number)),
            ("GROUP_COUNT", groups.count),
            ("GROUP_SIZE", groups.size),
            ("ROW_STEP", groups.row_step),
            ("SLOT_STEP", self.arrangement.strides.digits[number]),
            ("INDEX_STEP", pass.index_step),
            ("INDEX_PER_BLOCK", index_per_block),
            (
                "LAST_INDEX",
                last_index + (self.recipe.cluster - 1) * index_per_block,
            ),
            ("BLOCKS", pass.radix / self.recipe.digit_size(number)),
            ("TWIDDLES", pass.twiddles),
            ("CALLS_FILTER", usize::from(calls_filter)),
            ("ENTRIES", entries),
            (
                "ENTRIES_PER_BLOCK",
                usize::from(has_table_per_block) * entries / self.recipe.cluster,
            ),
            ("TWIDDLE_STEP", twiddle_step(pass.radix)),
            ("TWIDDLE_TABLE", self.tables.twiddles[number]),
        ] {
            writeln!(out, "  static constexpr int {name} = {value};")?;
        }
        let coordinates = &pass.coordinates;
        writeln!(
            out,
            "  static DEVICE Place place(const Tile& tile, unsigned number) {{"
        )?;
        write_quotients(out, coordinates)?;
        let row = weighted_sum(coordinates, |c| {
            usize::from(c.dimension == Dimension::Row && c.size > 1)
        });
        let index = weighted_sum(coordinates, |c| c.index);
        let mut stride = 1;
        let entry = weighted_sum(coordinates, |c| match c.twiddle {
            0 => 0,
            _ => {
                stride *= c.size;
                stride / c.size
            }
        });
        writeln!(
            out,
            "    return {{{row}, {}, {index}, {entry}}};\n  }}\n}};",
            self.slot(coordinates)
        )
    }

    /// The expression for the slot at `coordinates`.
    fn slot(&self, coordinates: &[Coordinate]) -> String {
        let strides = &self.arrangement.strides;
        let mut slot = weighted_sum(coordinates, |coordinate| match coordinate.dimension {
            Dimension::Row => strides.row,
            Dimension::Digit(pass) => strides.digits[pass],
            Dimension::PrimeInput | Dimension::PrimeOutput => 0,
        });
        for (prime, table) in [
            (Dimension::PrimeInput, self.tables.prime_input_slots),
            (Dimension::PrimeOutput, self.tables.prime_output_slots),
        ] {
            if coordinates
                .iter()
                .any(|coordinate| coordinate.dimension == prime)
            {
                let value = weighted_sum(coordinates, |c| usize::from(c.dimension == prime));
                slot += &format!(" + tile.tabulated_slot({table}, {value})");
            }
        }
        slot
    }
}

/// Defines `q{i}`: `number` without its `i` fastest coordinates.
fn write_quotients(out: &mut String, coordinates: &[Coordinate]) -> Result {
    let total: usize = coordinates.iter().map(|c| c.size).product();
    let mut stride = 1;
    for (position, coordinate) in coordinates.iter().enumerate() {
        let quotient = if stride < total {
            format!("number / {stride}u")
        } else {
            "0".into()
        };
        writeln!(out, "    const int q{position} = {quotient};")?;
        stride *= coordinate.size;
    }
    Ok(())
}

/// The C++ expression for Σ weightᵢ·coordinateᵢ. Coordinate i is `q{i} - sizeᵢ·q{i+1}`, so the sum
/// needs no remainders. Where a weight is the previous weight times its size, the term cancels, and
/// its division goes too.
fn weighted_sum(
    coordinates: &[Coordinate],
    mut weight: impl FnMut(&Coordinate) -> usize,
) -> String {
    let mut terms = Vec::new();
    let mut carried = 0;
    for (position, coordinate) in coordinates.iter().enumerate() {
        let weight = weight(coordinate);
        let factor = weight as isize - carried;
        if factor != 0 {
            terms.push(format!("{factor} * q{position}"));
        }
        carried = (weight * coordinate.size) as isize;
    }
    if terms.is_empty() {
        "0".into()
    } else {
        terms.join(" + ")
    }
}
