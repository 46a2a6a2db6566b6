//! The kernel that is timed for a recipe, and the arrays that it runs on.

use crate::kernel::block::search::Choice;
use crate::kernel::block::{Adjacent, BlockFft, Job, Problem};

/// The size of a matrix of columns that stays in the L2 cache, and of one that doesn't.
const CACHED_MATRIX_BYTES: usize = 2 << 20;
const SCATTERED_MATRIX_BYTES: usize = 32 << 20;

/// Where a problem's rows lie in the input and in the output.
pub struct Layout {
    pub rows: usize,
    /// The rows are the columns of matrices this wide, or contiguous if it is 1. Every block shape
    /// for columns divides it.
    columns: usize,
    /// The real numbers in a row of the input.
    input_reals: usize,
    output_reals: usize,
    real_bytes: usize,
}

impl Layout {
    /// As many rows as fit in `array_bytes`.
    pub fn new(problem: &Problem, array_bytes: usize) -> Self {
        let points = problem.length * problem.height;
        let spectrum_reals = 2 * (points / 2 + 1);
        let (input_reals, output_reals) = match problem.job {
            Job::Complex | Job::Convolution => (2 * points, 2 * points),
            Job::RealConvolution => (points, points),
            Job::RealForward => (points, spectrum_reals),
            Job::RealInverse => (spectrum_reals, points),
        };
        let real_bytes = problem.precision.complex_bytes() / 2;
        let row_bytes = input_reals.max(output_reals) * real_bytes;
        let columns = match problem.adjacent {
            Adjacent::Points => 1,
            Adjacent::Rows if problem.is_scattered => SCATTERED_MATRIX_BYTES / row_bytes,
            Adjacent::Rows => CACHED_MATRIX_BYTES / row_bytes,
        };
        let columns = 1 << columns.ilog2();
        Self {
            rows: array_bytes / row_bytes / columns * columns,
            columns,
            input_reals,
            output_reals,
            real_bytes,
        }
    }

    /// The size of the copy that times are multiples of. For a real job it is that of the samples.
    pub fn copy_bytes(&self) -> usize {
        self.rows * self.input_reals.min(self.output_reals) * self.real_bytes
    }
}

/// A kernel whose parameters are its tables, the input, the output, and the number of rows.
pub struct TimedKernel {
    pub fft: BlockFft,
    pub stages: String,
}

impl TimedKernel {
    pub fn new(choice: Choice, layout: &Layout) -> Self {
        let fft = BlockFft::from_choice(choice);
        let problem = *fft.problem();
        let columns = layout.columns;
        assert!(columns == 1 || columns.is_multiple_of(fft.rows()));
        let element = |is_real, reals: usize| match is_real {
            true => ("Real", reals),
            false => ("Complex", reals / 2),
        };
        let (input, input_points) = element(problem.job == Job::RealForward, layout.input_reals);
        let (output, output_points) = element(problem.job == Job::RealInverse, layout.output_reals);
        let stages = format!(
            "#define JOB_{:?}
             using Input = {input};
             using Output = {output};
             constexpr int INPUT_POINTS = {input_points}, OUTPUT_POINTS = {output_points};
             constexpr int COLUMNS = {columns};
             constexpr bool PREFETCHES = {};
             {}",
            problem.job,
            !problem.is_scattered,
            include_str!("stages.cu")
        );
        Self { fft, stages }
    }
}

#[cfg(unix)]
mod tests {
    use super::super::problems::{FAMILIES, choices, draw};
    use super::*;
    use crate::kernel::block::Precision;
    use crate::kernel::host::{self, HOPPER};
    use crate::runtime::Argument;

    /// A load outside the input would bring a NaN into the output.
    #[test]
    #[ignore = "needs a C++ compiler"]
    fn each_family_fills_its_output_and_stays_inside_its_arrays() {
        const MARGIN: usize = 1 << 16;
        let mut random = fastrand::Rng::with_seed(1);
        for family in 0..FAMILIES {
            let problem = draw(family, Precision::Single, &mut random);
            let choice = choices(&problem, &HOPPER, &mut random).pop().unwrap();
            let mut layout = Layout::new(&problem, 1 << 30);
            layout.rows = 2 * choice.recipe.rows + 1;
            if layout.columns > 1 {
                layout.columns = 2 * choice.recipe.rows;
                layout.rows = 2 * layout.columns;
            }
            let kernel = TimedKernel::new(choice, &layout);

            let inside = |reals| MARGIN..MARGIN + layout.rows * reals;
            let poisoned = |reals| vec![f32::NAN; inside(reals).end + MARGIN];
            let mut input = poisoned(layout.input_reals);
            input[inside(layout.input_reals)].fill_with(|| random.f32());
            let mut output = poisoned(layout.output_reals);
            let source = input[MARGIN..].as_ptr();
            let target = output[MARGIN..].as_mut_ptr();
            let rows = layout.rows as i64;
            let arguments = [
                Argument::new(&source),
                Argument::new(&target),
                Argument::new(&rows),
            ];
            // SAFETY: these are the kernel's parameters, and both arrays hold the layout's rows.
            unsafe { host::run_stages(&kernel.fft, &kernel.stages, layout.rows, &arguments) };

            let written = (0..output.len()).filter(|&index| !output[index].is_nan());
            assert!(written.eq(inside(layout.output_reals)), "{problem:?}");
        }
    }
}
