//! Writes the constants and types that describe a pass to `pass.cu`.
//!
//! Each size and stride is either a literal in the source, or a field of the kernel's argument
//! `numbers`. Unless the pass is exact, only those that follow from the transform's length are literals.

use std::borrow::Cow;

use super::pass::{FftPass, INPUT, OUTPUT, overflows_cache};
use crate::ir::{Kind, Wave};
use crate::kernel::Value;
use crate::kernel::block::Adjacent;

/// How a pass fits with another in the same kernel.
#[derive(Clone, Copy, Default)]
pub(super) struct Placement {
    /// Whether the output is about to be read again.
    pub stays_cached: bool,
    /// Whether the input must make room for it. That is a little slower where there is room for both.
    pub evicts_input: bool,
    /// Blocks start afresh at each multiple of this many rows. Zero if they never do.
    pub restart: usize,
}

struct Writer<'a> {
    pass: &'a FftPass,
    placement: Placement,
    fields: Vec<(Cow<'static, str>, i64)>,
}

impl FftPass {
    /// The source up to the kernel, and the value of `numbers`.
    pub(super) fn source(&self, placement: Placement) -> (String, Value) {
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
        let mut writer = Writer {
            pass: self,
            placement,
            fields: Vec::new(),
        };
        let source =
            format!(
            "{}enum Kind {{ FORWARD, INVERSE, REAL_FORWARD, REAL_INVERSE, TRIGONOMETRIC, CHIRP }};
constexpr Kind KIND = {kind};
constexpr int POINTS = {}, VARIANT = {variant};
constexpr bool IS_SINE = {is_sine}, IS_SCALED = {}, STAYS_CACHED = {}, EVICTS_INPUT = {};
constexpr bool PADS_ROWS = {}, PADS_COLUMNS = {};\n{}{}{}",
            self.fft.source(),
            if self.is_chirp() { 0 } else { self.across.length },
            self.scale != 1.0 || self.is_chirp(),
            placement.stays_cached,
            placement.evicts_input,
            self.is_padded() || self.is_chirp(),
            self.down.given < self.down.length,
            writer.array(INPUT),
            writer.array(OUTPUT),
            include_str!("pass.cu"),
        );
        (source, Value::Struct("Numbers", writer.fields))
    }

    fn is_padded(&self) -> bool {
        self.across.given < self.kind.input_len(self.across.length)
    }

    /// If the input is read from start to end: the elements that each row accounts for, and how far
    /// ahead of its share a block may read, which for columns is their matrix.
    fn prefetch_pattern(&self) -> Option<(usize, usize)> {
        let (points, inner) = (self.across.given * self.down.given, &self.batch[0]);
        if self.fft.problem().adjacent == Adjacent::Points {
            // Prefetching the gaps too is worth it while they are small.
            let distance = usize::try_from(inner.strides[INPUT]).ok()?;
            return (self.batch.len() == 1 && distance <= points * 9 / 8).then_some((distance, 0));
        }
        let matrix = inner.extent.checked_mul(points)?;
        let is_dense = matches!(&self.batch[..], [_, outer] if outer.strides[INPUT] == matrix as isize)
            && inner.strides[INPUT] == 1
            && self.across.strides[INPUT] == inner.extent as isize
            && inner.extent.is_multiple_of(self.fft.rows());
        (is_dense && !overflows_cache(matrix, self.precision())).then_some((points, matrix))
    }
}

impl Writer<'_> {
    /// The C++ for `value`.
    fn number(&mut self, value: isize, is_literal: bool) -> String {
        if is_literal || self.pass.is_exact {
            return value.to_string();
        }
        let name = format!("number{}", self.fields.len());
        self.fields.push((name.clone().into(), value as i64));
        format!("numbers.{name}")
    }

    /// The struct `In` or `Out`.
    fn array(&mut self, operand: usize) -> String {
        let pass = self.pass;
        let FftPass {
            across,
            down,
            batch,
            fft,
            kind,
            ..
        } = pass;
        let (name, is_complex, len, lines, weights) = match operand {
            INPUT => (
                "In",
                pass.has_complex_input,
                across.given,
                down.given,
                kind.end_weights().input,
            ),
            _ => (
                "Out",
                pass.has_complex_output(),
                kind.output_len(across.length),
                down.length,
                kind.end_weights().output,
            ),
        };
        let (step, pitch, distance) = (
            across.strides[operand],
            down.strides[operand],
            batch[0].strides[operand],
        );
        let is_flat = batch.len() == 1
            || [batch[0].extent, self.placement.restart]
                .iter()
                .all(|rows| rows.is_multiple_of(fft.rows()));
        let reach = |count: usize, stride: isize| count.saturating_mul(stride.unsigned_abs());
        let row_reach = reach(fft.problem().length.max(across.length), step)
            .saturating_add(reach(down.length, pitch));
        let is_near = row_reach.saturating_add(reach(fft.rows(), distance)) < 1 << 30;
        let has_even_rows = step == 1 && batch.iter().all(|dim| dim.strides[operand] % 2 == 0);
        let (row_share, matrix) = pass.prefetch_pattern().unwrap_or_default();

        let is_whole =
            !pass.is_chirp() && (operand == OUTPUT || !(pass.is_padded() || lines < down.length));
        let has_packed_lines = is_whole && step == 1 && (down.length == 1 || pitch == len as isize);
        let is_packed = has_packed_lines && batch.len() == 1 && distance == (len * lines) as isize;
        let are_columns = fft.problem().adjacent == Adjacent::Rows && distance == 1;
        let mut row_offset = String::new();
        for (position, dim) in batch.iter().enumerate() {
            let stride = self.number(
                dim.strides[operand],
                position == 0 && (is_packed || are_columns),
            );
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
        let [first_weight, last_weight] = if pass.is_chirp() { [1.0; 2] } else { weights };
        format!(
            "struct {name} {{
  using Value = {};
  using Offset = {};
  using Row = {};
  static constexpr bool IS_FLAT = {is_flat};
  static constexpr Real FIRST_WEIGHT = {first_weight:?}, LAST_WEIGHT = {last_weight:?};
  Numbers numbers;
  DEVICE int len() const {{ return {}; }}
  DEVICE int lines() const {{ return {}; }}
  DEVICE Offset step() const {{ return {}; }}
  DEVICE Offset pitch() const {{ return {}; }}
  DEVICE Offset distance() const {{ return {}; }}
  DEVICE bool has_even_rows() const {{ return {}; }}
  DEVICE int row_share() const {{ return {}; }}
  DEVICE int matrix() const {{ return {}; }}
  DEVICE long long row_offset(Row row) const {{
    long long offset = 0;
    {row_offset}
  }}\n}};\n",
            if is_complex { "Complex" } else { "Real" },
            if is_near { "int" } else { "long long" },
            if pass.rows() < 1 << 31 {
                "unsigned"
            } else {
                "unsigned long long"
            },
            self.number(len as isize, is_whole),
            self.number(lines as isize, is_whole || down.length == 1),
            self.number(step, step == 1),
            self.number(pitch, has_packed_lines || down.length == 1),
            self.number(distance, is_packed || are_columns),
            self.number(has_even_rows.into(), is_packed),
            self.number(
                if operand == INPUT {
                    row_share as isize
                } else {
                    0
                },
                is_packed || operand == OUTPUT
            ),
            self.number(
                if operand == INPUT { matrix as isize } else { 0 },
                is_packed || operand == OUTPUT
            ),
        )
    }
}
