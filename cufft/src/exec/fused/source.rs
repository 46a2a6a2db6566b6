//! Writes the source of a pass around `pass.cu`: its constants, its arrays, and the function
//! `transform_rows`, which has its stages as lambdas.
//!
//! Each size and stride is either a literal in the source, or a field of the kernel's argument
//! `numbers`. Unless the pass is exact, only those that follow from the transform's length are literals.

use std::borrow::Cow;

use super::pass::{Bound, FftPass, Line, overflows_cache};
use super::request::touched;
use super::runs::Runs;
use crate::array::Dim;
use crate::exec::pass::{Operand, Role};
use crate::exec::plan::Planner;
use crate::ir::{Kind, SMALL_INDEX, Type, Wave};
use crate::kernel::block::Adjacent;
use crate::kernel::{Arguments, FUNCTIONS, Integer, KernelCall, Value};

/// How a pass fits with others in the same kernel.
#[derive(Clone, Copy, Default)]
pub(super) struct Placement {
    /// Whether the output is about to be read again.
    pub stays_cached: bool,
    /// Whether the input must make room for it. That is a little slower where there is room for both.
    pub evicts_input: bool,
    /// Blocks start afresh at each multiple of this many rows. Zero if they never do.
    pub restart: usize,
    pub runs: Option<Runs>,
    /// Whether the input has been written by this kernel.
    pub follows: bool,
}

/// What the passes of one kernel have in common.
#[derive(Default)]
pub(super) struct Signature {
    pub operands: Vec<Operand>,
    pub arguments: Arguments,
    numbers: Vec<(Cow<'static, str>, i64)>,
}

impl Signature {
    /// Adds an operand, and gives the name of its address.
    pub(super) fn operand(&mut self, operand: Operand) -> String {
        let number = self.operands.len();
        self.operands.push(operand);
        self.arguments
            .add(format!("array{number}"), Value::Operand(number))
    }

    pub(super) fn finish(mut self) -> (Arguments, Vec<Operand>) {
        self.arguments
            .add("numbers", Value::Struct("Numbers", self.numbers));
        (self.arguments, self.operands)
    }
}

/// Writes one pass.
pub(super) struct Writer<'a> {
    pub pass: &'a FftPass,
    pub placement: Placement,
    pub signature: &'a mut Signature,
    /// The definitions that come before `transform_rows`.
    types: String,
    /// The statements of `transform_rows` before its lambdas.
    pub preamble: String,
    /// The statements of `prefetch_rows`.
    prefetches: String,
}

/// How many entries a stage has along the first and the second transformed axis, and whether those
/// numbers follow from the transform's lengths.
#[derive(Clone, Copy)]
pub(super) struct Extents {
    len: usize,
    lines: usize,
    is_whole: bool,
}

impl FftPass {
    /// The kernel of the pass by itself, and its operands.
    pub(super) fn call(&self, planner: &Planner<'_>) -> (KernelCall, Vec<Operand>) {
        let mut signature = Signature::default();
        let rows = self.rows();
        let placement = Placement {
            runs: self.table_runs().or_else(|| self.matrix_runs(rows)),
            ..Placement::default()
        };
        let mut source = self.source(planner, &mut signature, placement);
        signature
            .arguments
            .add("rows", Value::Integer(Integer::I64, rows as i64));
        let row_step = self
            .reduction
            .as_ref()
            .and_then(|reduction| reduction.row_step);
        source += match self.reduction {
            Some(_) => include_str!("reducing.cu"),
            None => include_str!("single.cu"),
        };
        let (arguments, operands) = signature.finish();
        let call = KernelCall {
            label: self.label().into(),
            entry: c"fft_pass",
            source: [FUNCTIONS, &source].concat(),
            grid: self.grid(row_step.unwrap_or(rows), placement.runs),
            arguments,
        };
        (call, operands)
    }

    /// The source up to the kernel.
    pub(super) fn source(
        &self,
        planner: &Planner<'_>,
        signature: &mut Signature,
        placement: Placement,
    ) -> String {
        let tables = Vec::from_iter(self.tables().iter().map(|table| {
            let array = table.as_array().expect("a table is a constant").clone();
            let operand = planner.moving(array, |_| 0, Role::Input);
            signature.operand(Operand {
                needs_alignment: true,
                ..operand
            })
        }));
        let mut writer = Writer {
            pass: self,
            placement,
            signature,
            types: String::new(),
            preamble: String::new(),
            prefetches: String::new(),
        };
        let [input, spectrum, output] = self.extents();
        let lambdas = [
            writer.load(input),
            writer.multiply(spectrum),
            writer.store(output),
        ]
        .concat();
        let bounds = [
            (input, [0; 2]),
            (output, [self.across.first, self.down.first]),
        ]
        .map(|(extents, first)| {
            let is_flat = self.down.length == 1;
            let numbers = [
                writer.number(extents.len as isize, extents.is_whole),
                writer.number(extents.lines as isize, extents.is_whole || is_flat),
                writer.number(first[0] as isize, first[0] == 0),
                writer.number(first[1] as isize, first[1] == 0),
            ];
            format!(
                "Bounds{{{}}}",
                numbers.map(|number| format!("int({number})")).join(", ")
            )
        });
        let reduction = writer.reduction(planner, output);
        let Writer {
            types,
            preamble,
            prefetches,
            ..
        } = writer;
        format!(
            "{}{}{types}{}{reduction}
DEVICE void prefetch_rows(PARAMETERS, long long first) {{\n{prefetches}}}

// Transforms up to ROWS rows from `first`, and none from `end` on.
DEVICE void transform_rows(PARAMETERS, long long first, long long end) {{
{preamble}{lambdas}  Tile tile(REDUCES ? afresh({tables}) : {tables}, end - first);
  tile.knows_indices = PADS_ROWS || CROPS_ROWS;
  run<KIND, Input, Output>(tile, {factors}, {}, {}, load, load_pair, loads_pairs, multiply, store, store_pair, stores_pairs);
}}\n",
            self.fft.source(),
            self.constants(placement),
            include_str!("pass.cu"),
            bounds[0],
            bounds[1],
            tables = tables[0],
            factors = tables[tables.len() - 1],
        )
    }

    /// Those of the load stage, of the middle stage, and of the store stage.
    fn extents(&self) -> [Extents; 3] {
        let (across, down, spectrum) = (
            self.across,
            self.down,
            self.kind.output_len(self.across.length),
        );
        let results = if self.middle.is_some() {
            across.length
        } else {
            spectrum
        };
        let extents = |len, lines, whole| Extents {
            len,
            lines,
            is_whole: !self.is_chirp() && (len, lines) == (whole, down.length),
        };
        [
            extents(across.given, down.given, self.kind.input_len(across.length)),
            extents(spectrum, down.length, spectrum),
            extents(across.kept, down.kept, results),
        ]
    }

    fn constants(&self, placement: Placement) -> String {
        let (kind, variant, is_sine) = match self.kind {
            _ if self.is_chirp() => ("CHIRP", 0, false),
            Kind::Forward => ("FORWARD", 0, false),
            Kind::Inverse => ("INVERSE", 0, false),
            Kind::RealForward => ("REAL_FORWARD", 0, false),
            Kind::RealInverse => ("REAL_INVERSE", 0, false),
            Kind::Trigonometric { wave, variant, .. } => {
                ("TRIGONOMETRIC", variant, wave == Wave::Sine)
            }
        };
        let weights = if self.is_chirp() {
            Kind::Forward
        } else {
            self.kind
        }
        .end_weights();
        let [input, _, output] = self.extents();
        let is_small = |bound: &Bound| bound.stage.has_small_indices();
        let (index, unsigned) = match self
            .middle
            .iter()
            .chain([&self.load, &self.store])
            .all(is_small)
        {
            true => (Integer::I32, Integer::U32),
            false => (Integer::I64, Integer::U64),
        };
        let load = &self.load.stage;
        let is_real = match self.kind {
            Kind::RealForward => self.middle.is_some(),
            kind => kind == Kind::RealInverse || kind.is_trigonometric(),
        };
        format!(
            "enum Kind {{ FORWARD, INVERSE, REAL_FORWARD, REAL_INVERSE, TRIGONOMETRIC, CHIRP }};
using Index = {};\nusing Unsigned = {};\nusing Input = {};\nusing Output = {};
constexpr Kind KIND = {kind};
constexpr long long RUN = {};
constexpr unsigned TURN = {}, REPEATS = {};
constexpr int POINTS = {}, VARIANT = {variant};
constexpr Real FIRST_WEIGHTS[] = {{{:?}, {:?}}}, LAST_WEIGHTS[] = {{{:?}, {:?}}};
constexpr bool IS_SINE = {is_sine}, FILTERS = {}, REDUCES = {}, STAYS_CACHED = {};
constexpr bool PADS_ROWS = {}, PADS_COLUMNS = {}, CROPS_ROWS = {}, CROPS_COLUMNS = {};\n",
            index.name(),
            unsigned.name(),
            load.instructions[load.results[0]].element.cuda_value_name(),
            Type::number(self.precision(), !is_real).cuda_value_name(),
            placement.runs.map_or(0, |runs| runs.rows),
            placement.runs.map_or(1, |runs| runs.turn),
            placement.runs.map_or(1, |runs| runs.repeats),
            if self.is_chirp() {
                0
            } else {
                self.across.length
            },
            weights.input[0],
            weights.output[0],
            weights.input[1],
            weights.output[1],
            self.middle.is_some(),
            self.reduction.is_some(),
            placement.stays_cached,
            !input.is_whole,
            self.down.given < self.down.length,
            !output.is_whole,
            self.down.kept < self.down.length,
        )
    }
}

/// An array as the rows of a pass see it.
pub(super) struct Strided {
    /// Along the first transformed axis.
    pub step: isize,
    pitch: isize,
    /// How its rows are numbered, fastest first. There is at least one.
    batch: Vec<Dim>,
    extents: Extents,
}

impl Strided {
    /// Whether entries 2m and 2m + 1 of each row are neighbours, at an even offset.
    pub(super) fn has_even_rows(&self) -> bool {
        self.step == 1 && self.batch.iter().all(|dim| dim.strides[0] % 2 == 0)
    }
}

impl Writer<'_> {
    /// The C++ for `value`.
    pub(super) fn number(&mut self, value: isize, is_literal: bool) -> String {
        if is_literal || self.pass.is_exact {
            return value.to_string();
        }
        let numbers = &mut self.signature.numbers;
        let name = format!("number{}", numbers.len());
        numbers.push((name.clone().into(), value as i64));
        format!("numbers.{name}")
    }

    /// An array that has these `strides` along the axes of a stage.
    pub(super) fn strided(&self, strides: &[isize], extents: Extents) -> Strided {
        let along = |line: Line, extent: usize, arbitrary: isize| {
            line.axis
                .filter(|_| extent > 1)
                .map_or(arbitrary, |axis| strides[axis])
        };
        let mut batch = Vec::from_iter(self.pass.batch.iter().map(|own| Dim {
            extent: own.extent,
            strides: [strides[own.axis] * own.step as isize][..].into(),
        }));
        batch.dedup_by(|outer, inner| inner.absorb(outer));
        if batch.is_empty() {
            // One row takes the kernel of many packed ones.
            batch.push(Dim {
                extent: 1,
                strides: [(extents.len * extents.lines) as isize][..].into(),
            });
        }
        Strided {
            step: along(self.pass.across, extents.len, 1),
            pitch: along(self.pass.down, extents.lines, 0),
            batch,
            extents,
        }
    }

    /// Defines a struct for `Rows` that describes an array, and gives its name. Computed indices add
    /// up to `reach` to its offsets.
    pub(super) fn describe(&mut self, array: &Strided, reach: usize) -> String {
        let FftPass {
            across, down, fft, ..
        } = self.pass;
        let Strided {
            step,
            pitch,
            ref batch,
            extents,
        } = *array;
        let distance = batch[0].strides[0];
        let (inner, starts) = (batch[0].extent, self.placement.runs.map(|runs| runs.rows));
        let is_flat = batch.len() == 1
            || starts.is_some_and(|rows| inner.is_multiple_of(rows))
            || [inner, starts.unwrap_or(self.placement.restart)]
                .iter()
                .all(|rows| rows.is_multiple_of(fft.rows()));
        let reaches = [
            (fft.problem().length.max(across.length), step),
            (down.length, pitch),
            (fft.rows(), distance),
        ];
        let add = |sum: usize, (count, stride): (usize, isize)| {
            sum.saturating_add(count.saturating_mul(stride.unsigned_abs()))
        };
        let is_near = reaches.into_iter().fold(reach, add) < SMALL_INDEX;

        let has_packed_lines =
            extents.is_whole && step == 1 && (down.length == 1 || pitch == extents.len as isize);
        let is_packed = self.is_packed(array);
        let is_known = is_packed || distance == 0 || (fft.problem().has_columns() && distance == 1);
        let mut row_offset = String::new();
        for (position, dim) in batch.iter().enumerate() {
            let stride = self.number(dim.strides[0], position == 0 && is_known);
            row_offset += &match position + 1 == batch.len() {
                true => format!("return offset + (long long)row * {stride};"),
                false => {
                    let extent = self.number(dim.extent as isize, false);
                    format!(
                        "offset += (long long)(row % Row({extent})) * {stride}, row /= Row({extent});\n    "
                    )
                }
            };
        }
        let name = format!("Array{}", self.types.matches("struct").count());
        let definition = format!(
            "struct {name} {{
  using Offset = {};
  using Row = {};
  static constexpr bool IS_FLAT = {is_flat};
  Numbers numbers;
  DEVICE Offset step() const {{ return {}; }}
  DEVICE Offset pitch() const {{ return {}; }}
  DEVICE Offset distance() const {{ return {}; }}
  DEVICE bool has_even_rows() const {{ return {}; }}
  DEVICE long long row_offset(Row row) const {{
    long long offset = 0;
    {row_offset}
  }}\n}};\n",
            if is_near { "int" } else { "long long" },
            if self.pass.rows() < 1 << 31 {
                "unsigned"
            } else {
                "unsigned long long"
            },
            self.number(step, step == 0 || step == 1),
            self.number(pitch, has_packed_lines || down.length == 1),
            self.number(distance, is_known),
            self.number(
                array.has_even_rows().into(),
                is_packed || distance == 0 && batch.len() == 1
            ),
        );
        self.types += &definition;
        name
    }

    /// Whether all its strides follow from the transform's lengths.
    fn is_packed(&self, array: &Strided) -> bool {
        let Extents {
            len,
            lines,
            is_whole,
        } = array.extents;
        is_whole
            && array.step == 1
            && (lines == 1 || array.pitch == len as isize)
            && matches!(&array.batch[..], [rows] if rows.strides[0] == (len * lines) as isize)
    }

    /// Adds the prefetch of an input at the address `name`, if that is read from start to end. It returns
    /// whether the input is large.
    pub(super) fn prefetch(
        &mut self,
        bound: &Bound,
        input: usize,
        name: &str,
        extents: Extents,
    ) -> bool {
        let (stage, layout) = (&bound.stage, &bound.operands[input].array.layout);
        let access = &stage.inputs[input];
        if touched(stage, access) <= stage.shape.iter().product::<usize>() / 4 {
            return false;
        }
        let array = self.strided(&stage.usual_strides(access), extents);
        let (share, matrix) = self.prefetch_pattern(&array).unwrap_or_default();
        let end = (layout.bounds().end - layout.offset as i128) as isize;
        let is_packed = self.is_packed(&array);
        let (share, matrix) = (
            self.number(share as isize, is_packed),
            self.number(matrix as isize, is_packed),
        );
        let end = self.number(end, false);
        self.prefetches += &format!(
            "  if ({share} > 0) prefetch({name} + first * {share} + {matrix}, ROWS * {share}, {{{name}, {name} + {end}}});\n"
        );
        true
    }

    /// The elements that each row accounts for, and how far ahead of its share a block may read, which
    /// for columns is their matrix.
    fn prefetch_pattern(&self, array: &Strided) -> Option<(usize, usize)> {
        let (points, inner, fft) = (
            array.extents.len * array.extents.lines,
            &array.batch[0],
            &self.pass.fft,
        );
        if fft.problem().adjacent == Adjacent::Points {
            // Prefetching the gaps too is worth it while they are small.
            let distance = usize::try_from(inner.strides[0]).ok()?;
            return (array.batch.len() == 1 && distance <= points * 9 / 8).then_some((distance, 0));
        }
        let matrix = inner.extent.checked_mul(points)?;
        let is_dense = matches!(&array.batch[..], [_, outer] if outer.strides[0] == matrix as isize)
            && inner.strides[0] == 1
            && array.step == inner.extent as isize
            && inner.extent.is_multiple_of(fft.rows());
        (is_dense && !overflows_cache(matrix, self.pass.precision())).then_some((points, matrix))
    }

    /// What `reducing.cu` needs, if the pass has a reduction.
    fn reduction(&mut self, planner: &Planner<'_>, extents: Extents) -> String {
        let Some(reduction) = &self.pass.reduction else {
            return String::new();
        };
        let partials = &reduction.partials;
        let array = self.strided(partials.layout.strides(), extents);
        let description = self.describe(&array, 0);
        let name = self
            .signature
            .operand(planner.kernel_operand(partials, Role::Output));
        format!(
            "{}using Partials = {description};\n#define PARTIALS {name}
constexpr int TERMS = {};\nconstexpr long long ROW_STEP = {};\n{}",
            reduction.function.cuda_reducer(partials.element),
            extents.len,
            reduction.row_step.unwrap_or(0),
            include_str!("terms.cu"),
        )
    }
}
