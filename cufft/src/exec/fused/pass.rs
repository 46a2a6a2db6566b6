//! One pass of our FFT kernel: which rows it transforms, where they lie, and the block FFT that does it.

use std::sync::Arc;

use super::source::Placement;
use super::{Request, Slot, chirp};
use crate::array::{ArrayLayout, Dim};
use crate::axes::PerAxis;
use crate::ir::{Axis, Kind, Node, Type, Wave};
use crate::kernel::block::{
    Adjacent, Block, BlockFft, Job, Precision, Problem, Resources, unit_root,
};
use crate::kernel::tuning::{CACHED_MATRIX_BYTES, FEW_COLUMNS, SCATTERED_COLUMN};
use crate::kernel::{Integer, KernelCall, Value};
use crate::layout::rough_part;

/// No block or cluster holds a longer row. Refusing one early keeps all other arithmetic small.
pub(super) const MAX_POINTS: usize = 1 << 20;

/// Where a pair of values is for the input and the output, it is in this order.
pub(super) const INPUT: usize = 0;
pub(super) const OUTPUT: usize = 1;

/// An axis that is transformed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Line {
    pub length: usize,
    /// The elements that the input has. The rest are zero.
    pub given: usize,
    pub strides: [isize; 2],
}

#[derive(Clone)]
pub(in crate::exec) struct FftPass {
    pub source: Slot,
    pub target: Slot,
    pub input_shape: PerAxis<usize>,
    pub output_shape: PerAxis<usize>,
    pub(super) kind: Kind,
    pub(super) across: Line,
    /// The second axis of a two-dimensional transform; otherwise of length 1.
    pub(super) down: Line,
    /// How rows are numbered, fastest first. There is at least one.
    pub(super) batch: Vec<Dim>,
    /// The entries of all the axes that lie outside the transformed ones.
    pub(super) planes: usize,
    pub(super) has_complex_input: bool,
    /// Multiplies the result.
    pub(super) scale: f64,
    /// Whether the kernel is compiled for these strides.
    pub(super) is_exact: bool,
    pub(super) fft: Arc<BlockFft>,
}

impl FftPass {
    /// The transform along one or two `axes`, the real one first, from the first of `layouts` to the
    /// second. The other axes number the rows, in the `order` given, fastest first.
    pub(super) fn new(
        request: &Request<'_>,
        kind: Kind,
        axes: &[Axis],
        layouts: [&ArrayLayout; 2],
        order: &[usize],
    ) -> Option<Self> {
        let line = |axis: &Axis| Line {
            length: axis.length,
            given: layouts[INPUT].shape[axis.index],
            // The stride of an axis with one element is arbitrary.
            strides: layouts.map(|layout| {
                if layout.shape[axis.index] > 1 {
                    layout.strides[axis.index]
                } else {
                    1
                }
            }),
        };
        let single = Line {
            length: 1,
            given: 1,
            strides: [0; 2],
        };
        let (across, down) = (line(&axes[0]), axes.get(1).map_or(single, line));
        if across.length.checked_mul(down.length)? > MAX_POINTS {
            return None;
        }
        let is_other = |&index: &usize| axes.iter().all(|axis| axis.index != index);
        let mut batch = Dim::merged(&layouts, order.iter().copied().filter(is_other));
        if batch.is_empty() {
            // One row takes the kernel of many packed ones.
            let strides = layouts
                .iter()
                .map(|layout| layout.count() as isize)
                .collect();
            batch.push(Dim { extent: 1, strides });
        }
        let outside = order.iter().rev().take_while(|index| is_other(index));

        let mut problem = problem(kind, request.precision, across.length, down.length);
        let columns = batch[0].extent;
        if columns > 1
            && batch[0].strides[OUTPUT].unsigned_abs() < across.strides[OUTPUT].unsigned_abs()
        {
            let matrix = columns.saturating_mul(across.length);
            problem.adjacent = Adjacent::Rows;
            problem.is_scattered = match request.is_exact {
                true => overflows_cache(matrix, request.precision),
                false => across.length >= SCATTERED_COLUMN,
            };
            if columns < FEW_COLUMNS && matrix >= 256 && !request.avoids_compiles() {
                problem.max_rows = columns;
            }
        }
        let is_awkward = rough_part(problem.length, 7) > 1
            && !(kind.is_real() && across.length.is_multiple_of(2));
        let own = || BlockFft::new(&problem, request.resources);
        let fft = match request.avoids_compiles() && is_awkward {
            true => chirp::block_fft(kind, across.length, problem.adjacent, request)
                .or_else(|| request.transform.route.and_then(|_| own())),
            false => own(),
        }?;
        Some(Self {
            source: Slot::Input,
            target: Slot::Output,
            input_shape: layouts[INPUT].shape.clone(),
            output_shape: layouts[OUTPUT].shape.clone(),
            kind,
            across,
            down,
            batch,
            planes: outside.map(|&index| layouts[OUTPUT].shape[index]).product(),
            has_complex_input: !kind.is_trigonometric(),
            scale: 1.0,
            is_exact: request.is_exact,
            fft,
        })
    }

    /// The same pass, compiled for its strides, in blocks of a given shape, and with `percent` of its
    /// usual memory traffic.
    pub(super) fn in_blocks(
        &self,
        block: Block,
        percent: usize,
        resources: &Resources,
    ) -> Option<Self> {
        let problem = Problem {
            block: Some(block),
            traffic_percent: self.fft.problem().traffic_percent * percent / 100,
            allows_clusters: false,
            is_scattered: false,
            ..*self.fft.problem()
        };
        Some(Self {
            fft: BlockFft::new(&problem, resources)?,
            is_exact: true,
            ..self.clone()
        })
    }

    pub(super) fn precision(&self) -> Precision {
        self.fft.problem().precision
    }

    pub(super) fn has_complex_output(&self) -> bool {
        self.kind != Kind::RealInverse && !self.kind.is_trigonometric()
    }

    /// Whether it is a chirp z-transform, whose kernel takes the length as an argument.
    pub(super) fn is_chirp(&self) -> bool {
        self.fft.problem().job == Job::Convolution
    }

    /// The bytes of a row, on the real side of a real transform.
    pub(super) fn row_bytes(&self) -> usize {
        let is_complex = matches!(self.kind, Kind::Forward | Kind::Inverse);
        self.across.length * self.down.length * Type::number(self.precision(), is_complex).bytes()
    }

    pub(super) fn rows(&self) -> usize {
        self.batch.iter().map(|dim| dim.extent).product()
    }

    /// Whether neighbouring threads touch neighbouring elements, in both arrays.
    pub(super) fn is_coalesced(&self) -> bool {
        let strides = match self.fft.problem().adjacent {
            Adjacent::Points => &self.across.strides[..],
            Adjacent::Rows => &self.batch[0].strides,
        };
        strides.iter().all(|stride| stride.unsigned_abs() <= 1)
    }

    /// The block FFT's tables, and then any factors that the stages need.
    pub(in crate::exec) fn tables(&self) -> Vec<Node> {
        let (kind, n) = (self.kind, self.across.length);
        let element = Type::number(self.precision(), true);
        let factors = match kind {
            _ if self.is_chirp() => {
                Some(chirp::factors(kind, n, self.fft.problem().length, element))
            }
            Kind::Trigonometric {
                variant: variant @ 2..,
                ..
            } => Some(phases(variant, n, element)),
            _ => None,
        };
        [Node::twiddles(&self.fft)]
            .into_iter()
            .chain(factors)
            .collect()
    }

    /// For people.
    pub(super) fn label(&self) -> String {
        let lengths = [self.down.length, self.across.length];
        let how = if self.is_chirp() {
            "as a chirp z-transform"
        } else {
            "fused"
        };
        format!(
            "{} {:?} {how}",
            self.kind,
            &lengths[usize::from(lengths[0] == 1)..]
        )
    }

    /// The kernel of the pass by itself.
    pub(super) fn call(&self) -> KernelCall {
        let (source, numbers) = self.source(Placement::default());
        KernelCall {
            label: self.label().into(),
            entry: c"fft_pass",
            source: source + include_str!("single.cu"),
            grid: self.fft.grid(self.rows()),
            arguments: vec![
                ("tables".into(), Value::Operand(2)),
                ("factors".into(), Value::Operand(1 + self.tables().len())),
                ("input".into(), Value::Operand(0)),
                ("output".into(), Value::Operand(1)),
                (
                    "rows".into(),
                    Value::Integer(Integer::I64, self.rows() as i64),
                ),
                ("scale".into(), Value::Real(self.precision(), self.scale)),
                ("numbers".into(), numbers),
            ],
        }
    }
}

/// Whether a matrix of this many elements leaves the L2 cache before all its columns are read.
pub(super) fn overflows_cache(matrix: usize, precision: Precision) -> bool {
    matrix > CACHED_MATRIX_BYTES / precision.complex_bytes()
}

/// What the block FFT computes underneath a transform of `height` × `n` points.
fn problem(kind: Kind, precision: Precision, n: usize, height: usize) -> Problem {
    let (job, length, traffic_percent) = match kind {
        Kind::Forward | Kind::Inverse => (Job::Complex, n, 100),
        Kind::RealForward | Kind::RealInverse if height > 1 => (Job::Complex, n, 50),
        Kind::RealForward => (Job::RealForward, n, 100),
        Kind::RealInverse => (Job::RealInverse, n, 100),
        Kind::Trigonometric { wave, variant, .. } => match variant {
            1 if wave == Wave::Cosine => (Job::RealForward, 2 * (n - 1), 50),
            1 => (Job::RealForward, 2 * (n + 1), 50),
            2 => (Job::RealForward, n, 100),
            3 => (Job::RealInverse, n, 100),
            _ if n.is_multiple_of(2) => (Job::Complex, n / 2, 100),
            _ => (Job::Complex, n, 50),
        },
    };
    let is_staged = matches!(kind, Kind::Trigonometric { variant: 3.., .. });
    Problem {
        height,
        traffic_percent,
        stage_bytes_per_row: usize::from(is_staged) * (n | 1) * precision.complex_bytes() / 2,
        allows_clusters: !is_staged,
        ..Problem::new(job, precision, length)
    }
}

/// The factors that `trigonometric` in `pass.cu` reads. They include SciPy's factor of 2.
fn phases(variant: u8, n: usize, element: Type) -> Node {
    // Each run has a count, a first root and a step in units of 1/8n of a turn, and a gain.
    let runs = match variant {
        2 => vec![(n / 2 + 1, 0, 2, 2.0)],
        3 => vec![(n / 2 + 1, 0, 2, 1.0)],
        _ if n.is_multiple_of(2) => vec![(n / 2, 1, 4, 1.0), (n / 2, 0, 4, 2.0)],
        _ => vec![(n, 0, 4, 1.0), (n, 1, 2, 2.0)],
    };
    let len = runs.iter().map(|run| run.0).sum();
    Node::table("phases", (variant, n), element, &[len], move || {
        let roots = runs.iter().flat_map(|&(count, first, step, gain)| {
            (0..count).map(move |k| unit_root(first + step * k, 8 * n) * gain)
        });
        Ok(roots.flat_map(|root| [root.re, root.im]).collect())
    })
}
