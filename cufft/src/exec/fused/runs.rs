//! The order in which blocks take the rows of a pass, where it is not simply one after another.

use super::pass::FftPass;
use super::request::touched;
use crate::kernel::tuning::{FEWEST_BLOCKS_IN_A_RUN, SHARED_TABLE_BYTES};
use crate::runtime::Grid;

/// Rows that no block straddles. `span_of` in `pass.cu` follows it.
#[derive(Clone, Copy)]
pub(super) struct Runs {
    /// The rows of each.
    pub rows: usize,
    /// The blocks that follow one another in a run.
    pub turn: usize,
    /// If not one, the number of runs, and blocks take a turn in each before they go on in the first.
    pub repeats: usize,
}

impl FftPass {
    /// A run for each matrix of columns among `rows`, if blocks would otherwise straddle them. That keeps
    /// their accesses aligned and their addresses simple, and costs a ragged block for each.
    pub(super) fn matrix_runs(&self, rows: usize) -> Option<Runs> {
        let (columns, width) = (self.columns.extent, self.fft.rows());
        let runs = Runs {
            rows: columns,
            turn: columns.div_ceil(width),
            repeats: 1,
        };
        let gains = self.is_exact
            && self.reduction.is_none()
            && self.fft.problem().has_columns()
            && !columns.is_multiple_of(width)
            && runs.turn >= FEWEST_BLOCKS_IN_A_RUN;
        (gains && columns < rows && rows.is_multiple_of(columns)).then_some(runs)
    }

    /// If a filter's spectrum is too large for the L2 cache and the batch repeats it: runs that all use
    /// one part of it before they go on to the next, so that it is read from memory once.
    pub(super) fn table_runs(&self) -> Option<Runs> {
        let stage = &self
            .middle
            .as_ref()
            .filter(|_| self.is_exact && self.reduction.is_none())?
            .stage;
        let sizes = stage
            .inputs
            .iter()
            .map(|input| (touched(stage, input) * input.array.element.bytes(), input));
        let (bytes, table) = sizes.max_by_key(|size| size.0)?;
        let strides = stage.usual_strides(table);
        let repeating = self
            .batch
            .iter()
            .rev()
            .take_while(|own| strides[own.axis] == 0);
        let repeats: usize = repeating.map(|own| own.extent).product();
        let (rows, parts) = (self.rows() / repeats, bytes / SHARED_TABLE_BYTES);
        let turn = rows.div_ceil(self.fft.rows()).div_ceil(parts.max(1));
        (repeats > 1 && parts > 2 && turn >= FEWEST_BLOCKS_IN_A_RUN).then_some(Runs {
            rows,
            turn,
            repeats,
        })
    }

    /// The launch for `rows`.
    pub(super) fn grid(&self, rows: usize, runs: Option<Runs>) -> Grid {
        let padded =
            |runs: Runs| rows / runs.rows * runs.rows.next_multiple_of(runs.turn * self.fft.rows());
        self.fft.grid(runs.map_or(rows, padded))
    }
}
