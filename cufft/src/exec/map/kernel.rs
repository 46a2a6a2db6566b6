//! A map on a GPU: the stage as CUDA text, and the shape of its launch.

use std::borrow::Cow;

use super::{Map, TILE, chunk_axis};
use crate::exec::launch::type_name;
use crate::exec::pass::Operand;
use crate::ir::{Code, Type};
use crate::kernel::tuning::{BUSY_THREADS, MAP_BYTES_IN_FLIGHT};
use crate::kernel::{Integer, KernelCall, Value};
use crate::runtime::Grid;

const THREADS: usize = 256;

/// A narrower row would leave a warp's accesses scattered, if each thread stayed in one row.
const SHORTEST_ROW_THREADS: usize = 16;

/// Writes a map's kernel, and collects its arguments.
struct Writer<'a> {
    map: &'a Map,
    operands: &'a [Operand],
    index: Integer,
    unsigned: Integer,
    arguments: Vec<(Cow<'static, str>, Value)>,
    /// The argument `integers`.
    integers: Vec<i64>,
}

impl Map {
    pub(in crate::exec) fn kernel(&self, operands: &[Operand]) -> KernelCall {
        let (index, unsigned) = match self.fits_32_bits(operands) {
            true => (Integer::I32, Integer::U32),
            false => (Integer::I64, Integer::U64),
        };
        let mut writer = Writer {
            map: self,
            operands,
            index,
            unsigned,
            arguments: Vec::new(),
            integers: Vec::new(),
        };
        let widest = operands.iter().map(|operand| operand.array.element.bytes());
        let unroll = MAP_BYTES_IN_FLIGHT / widest.fold(4, usize::max);
        let (evaluate, store) = (writer.evaluate(), writer.store());
        let (visit, grid) = writer.visit(unroll);
        writer.name_operands();
        let source = format!(
            "using Index = {};\nusing Unsigned = {};
constexpr int RANK = {}, UNROLL = {unroll}, THREADS = {THREADS}, TILE = {TILE};
{}
extern \"C\" __global__ void __launch_bounds__(THREADS) map(PARAMETERS) {{
  auto evaluate = [&](const Point& point, Team team) __attribute__((always_inline)) {{\n{evaluate}  }};
  auto store = [&](const Point& point, {} value) __attribute__((always_inline)) {{\n{store}  }};
  const Grid grid = {{extents, multipliers, shifts, count}};
  {visit}, evaluate, store);
}}\n",
            index.name(),
            unsigned.name(),
            self.loops.len(),
            include_str!("map.cu"),
            value_type(self.stage.output.array.element),
        );
        KernelCall {
            label: self.label().into(),
            entry: c"map",
            source,
            grid,
            arguments: writer.arguments,
        }
    }

    /// Index arithmetic in a stage stays within twice its largest extent or literal.
    fn fits_32_bits(&self, operands: &[Operand]) -> bool {
        const LIMIT: usize = 1 << 30;
        let stage = &self.stage;
        let is_small = |operand: &Operand| {
            let (layout, bounds) = (&operand.array.layout, operand.array.layout.bounds());
            bounds.end - bounds.start < LIMIT as i128 && layout.shape.iter().all(|&n| n < LIMIT)
        };
        let mut codes = stage.instructions.iter().map(|own| (own.code, own.element));
        self.count() < LIMIT
            && self.terms.dim.extent < LIMIT
            && operands.iter().all(is_small)
            && codes.all(|code| match code {
                (Code::Literal(literal), Type::Index) => {
                    stage.literals[literal].abs() < LIMIT as f64
                }
                (Code::Index(axis), _) => stage.shape[axis] < LIMIT,
                _ => true,
            })
    }
}

/// The C++ type that values of `element` are computed in.
fn value_type(element: Type) -> String {
    match element {
        Type::Index => "Index".into(),
        _ => type_name(element.computed(), true),
    }
}

impl Writer<'_> {
    /// Adds an argument, unless it is there already, and gives its name.
    fn argument(&mut self, name: String, value: Value) -> String {
        if self.arguments.iter().all(|(known, _)| *known != name) {
            self.arguments.push((name.clone().into(), value));
        }
        name
    }

    /// The C++ for an integer that is passed to the kernel.
    fn integer(&mut self, value: i64) -> String {
        self.integers.push(value);
        format!("integers[{}]", self.integers.len() - 1)
    }

    fn name_operands(&mut self) {
        for operand in 0..self.operands.len() {
            let loops = self.map.loops.iter().chain([&self.map.terms]);
            let strides = loops.map(|own| own.dim.strides[operand] as i64).collect();
            self.argument(format!("array{operand}"), Value::Operand(operand));
            self.argument(
                format!("strides{operand}"),
                Value::Vector(self.index, strides),
            );
        }
        self.integers.push(0);
        let integers = Value::Vector(self.index, std::mem::take(&mut self.integers));
        self.argument("integers".into(), integers);
    }

    /// The C++ for the offset of an access, and for whether its computed indices are in range.
    fn locate(&mut self, operand: usize, indices: &[usize], is_term: bool) -> (String, String) {
        let access = self.map.access(operand);
        let mut offset = format!("offset_of(point, strides{operand})");
        if is_term {
            offset += &format!(" + Unsigned(term) * strides{operand}[RANK]");
        }
        let mut is_inside = String::from("true");
        for (&axis, index) in access.computed.iter().zip(indices) {
            let extent = self.integer(access.array.layout.shape[axis] as i64);
            let stride = self.integer(access.array.layout.strides[axis] as i64);
            offset += &format!(" + Unsigned(v{index}) * {stride}");
            is_inside += &format!(" & (Unsigned(v{index}) < Unsigned({extent}))");
        }
        (offset, is_inside)
    }

    /// The statement that defines the value of instruction `number`.
    fn statement(&mut self, number: usize, is_term: bool) -> String {
        let (map, stage) = (self.map, &self.map.stage);
        let instruction = &stage.instructions[number];
        let (element, operands) = (instruction.element, &instruction.operands);
        let name = value_type(element);
        let value = match instruction.code {
            Code::Zero => "{}".into(),
            Code::Literal(literal) if element == Type::Index => {
                self.integer(stage.literals[literal] as i64)
            }
            Code::Literal(literal) => {
                let value = Value::Real(element.precision(), stage.literals[literal]);
                self.argument(format!("literal{literal}"), value)
            }
            Code::Scalar(scalar) => self.argument(
                format!("scalar{scalar}"),
                Value::Scalar(element.precision(), scalar),
            ),
            Code::Index(axis) => {
                let start =
                    Value::ChunkStart(self.index, chunk_axis(stage, axis).unwrap_or(usize::MAX));
                let own = map.loop_of(axis);
                let start = self.argument(format!("start{own}"), start);
                match own == map.loops.len() {
                    true => format!("term + {start}"),
                    false => format!("point.at[{own}] + {start}"),
                }
            }
            Code::Load(input) => {
                let (offset, is_inside) = self.locate(input, operands, is_term);
                format!("load<{name}>(array{input}, {offset}, {is_inside})")
            }
            Code::Function(function) => {
                let names = ["$a", "$b", "$c"].into_iter().zip(operands);
                let text = function.cuda().replace("$T", &name);
                names.fold(text, |text, (name, operand)| {
                    text.replace(name, &format!("v{operand}"))
                })
            }
            Code::Sum => "team.total(sum)".into(),
        };
        format!("    const {name} v{number} = {value};\n")
    }

    fn evaluate(&mut self) -> String {
        let stage = &self.map.stage;
        let mut text = String::new();
        for number in 0..=stage.result {
            let summation = stage.summation.as_ref();
            if let Some(summation) = summation.filter(|summation| summation.body.start == number) {
                let most = self.integer(self.map.terms.dim.extent as i64);
                let count = summation
                    .count
                    .map_or(most.clone(), |count| format!("min(v{count}, {most})"));
                text += &format!(
                    "    {} sum = {{}};\n#pragma unroll 4
    for (Index round = 0, rounds = team.rounds({count}); round < rounds; round++) {{
    const Index term = team.member() + round * Index(team.size);\n",
                    value_type(stage.instructions[summation.body.end].element),
                );
            }
            if stage.instructions[number].code == Code::Sum {
                text += &format!(
                    "    sum = sum + v{};\n    }}\n",
                    stage.instructions[number].operands[0]
                );
            }
            let is_term = summation.is_some_and(|summation| summation.body.contains(&number));
            text += &self.statement(number, is_term);
        }
        text + &format!("    return v{};\n", stage.result)
    }

    /// The output's indices are worked out apart from the value, since a tile stores another thread's.
    fn store(&mut self) -> String {
        let stage = &self.map.stage;
        let mut is_needed = vec![false; stage.instructions.len()];
        stage
            .output_indices
            .iter()
            .for_each(|&index| is_needed[index] = true);
        for (number, instruction) in stage.instructions.iter().enumerate().rev() {
            for &operand in &instruction.operands {
                is_needed[operand] |= is_needed[number];
            }
        }
        let needed = (0..is_needed.len()).filter(|&number| is_needed[number]);
        let text = String::from_iter(needed.map(|number| self.statement(number, false)));
        let output = self.operands.len() - 1;
        let (offset, is_inside) = self.locate(output, &stage.output_indices, false);
        let stored = type_name(
            stage.output.array.element,
            self.operands[output].needs_alignment,
        );
        format!(
            "{text}    if ({is_inside}) array{output}[Index({offset})] = Cast<{stored}>::from(value);\n"
        )
    }

    /// The start of the call to a `visit` function of `map.cu`, and the launch that it needs.
    fn visit(&mut self, unroll: usize) -> (String, Grid) {
        let map = self.map;
        let mut extents = Vec::from_iter(map.loops.iter().map(|own| own.dim.extent));
        let last = extents.len() - 1;
        let (width, height) = (extents[last], extents[last - 1]);
        let (function, numbers, per_block, shared_bytes);
        if let Some(summation) = &map.stage.summation {
            let (size, shift) = self.team(summation.count.is_some());
            let (size_text, shift) = (self.integer(size as i64), self.integer(shift.into()));
            self.describe_grid(&extents);
            let grid = Grid {
                blocks: map.count().div_ceil(THREADS / size),
                threads: THREADS,
                shared_bytes: THREADS * map.stage.instructions[summation.body.end].element.bytes(),
            };
            return (
                format!("visit_sums(grid, Team{{unsigned({size_text}), unsigned({shift})}}"),
                grid,
            );
        } else if map.is_transposing {
            (extents[last], extents[last - 1]) = (width.div_ceil(TILE), height.div_ceil(TILE));
            (function, numbers, per_block) = ("visit_tiles", vec![width as i64, height as i64], 1);
            shared_bytes = TILE * (TILE + 1) * map.stage.output.array.element.computed().bytes();
        } else {
            let threads = width.div_ceil(unroll);
            let (step, piece_mask) = match threads {
                ..SHORTEST_ROW_THREADS => (0, 0),
                _ if threads <= 16 * THREADS => (threads, 0),
                _ => (THREADS, -(THREADS as i64)),
            };
            if step > 0 {
                extents[last] = threads.next_multiple_of(step);
            }
            (function, numbers) = ("visit", vec![width as i64, step as i64, piece_mask]);
            (per_block, shared_bytes) = (if step > 0 { THREADS } else { THREADS * unroll }, 0);
        }
        let numbers = Vec::from_iter(numbers.into_iter().map(|number| self.integer(number)));
        let grid = Grid {
            blocks: self.describe_grid(&extents).div_ceil(per_block),
            threads: THREADS,
            shared_bytes,
        };
        (format!("{function}(grid, {}", numbers.join(", ")), grid)
    }

    /// The size and the shift of the `Team` that shares a sum.
    fn team(&self, count_varies: bool) -> (usize, u32) {
        const TERMS_PER_THREAD: usize = 4;
        const SECTOR_THREADS: usize = 8;
        let map = self.map;
        let useful = (map.terms.dim.extent / TERMS_PER_THREAD).max(1);
        let to_fill_device = BUSY_THREADS.div_ceil(map.count());
        let size = |wanted: usize, most: usize| 1 << wanted.min(most).min(useful).ilog2();
        if count_varies {
            (1, 0)
        } else if map.has_adjacent_terms {
            (size(to_fill_device.max(32), THREADS), 0)
        } else {
            let size = size(to_fill_device, THREADS / SECTOR_THREADS);
            (size, (THREADS / size).ilog2())
        }
    }

    /// Adds the arguments of the kernel's `Grid`, and gives its count.
    fn describe_grid(&mut self, extents: &[usize]) -> usize {
        let bits = if self.unsigned == Integer::U32 {
            32
        } else {
            64
        };
        // Granlund and Montgomery's division by an invariant integer.
        let multiplier =
            |extent: u128| ((extent.next_power_of_two() - extent) << bits) / extent + 1;
        let shift = |extent: u128| extent.next_power_of_two().ilog2().into();
        let columns: [(_, &dyn Fn(u128) -> u128); 3] = [
            ("extents", &|extent| extent),
            ("multipliers", &multiplier),
            ("shifts", &shift),
        ];
        for (name, column) in columns {
            let values = extents
                .iter()
                .map(|&extent| column(extent as u128) as i64)
                .collect();
            self.argument(name.into(), Value::Vector(self.unsigned, values));
        }
        let count = extents.iter().product();
        self.argument("count".into(), Value::Integer(self.unsigned, count as i64));
        count
    }
}
