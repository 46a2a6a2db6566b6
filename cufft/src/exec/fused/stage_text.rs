//! The stages of a pass, as the lambdas that `run` in `pass.cu` calls.
//!
//! A stage on real numbers comes twice: for one element, and for a pair of neighbours that move together.

use std::collections::HashMap;

use super::pass::Bound;
use super::source::{Extents, Writer};
use crate::exec::pass::{Operand, Role};
use crate::ir::{Code, Function, Kind, Type};
use crate::kernel::{Integer, Value};

/// A stage whose arrays have been declared.
struct Text<'a> {
    bound: &'a Bound,
    /// For each access, the name of its `Rows`, and whether it can move pairs.
    arrays: Vec<(String, bool)>,
    /// The device function that reads each input.
    readers: Vec<&'static str>,
    /// The C++ for the instructions that are the same along a row.
    uniform: HashMap<usize, String>,
    /// For each access and each of its computed indices, the C++ for the extent and the stride.
    computed: Vec<Vec<(String, String)>>,
    /// The stage's axes that `x` and `y` run along.
    axes: [Option<usize>; 2],
    is_needed: Vec<bool>,
    /// Whether it is the load stage, which reads only where `is_given`.
    is_load: bool,
}

impl Writer<'_> {
    /// Defines `load`, `load_pair` and `loads_pairs`.
    pub(super) fn load(&mut self, extents: Extents) -> String {
        let (bound, has_pairs) = (&self.pass.load, self.pass.kind == Kind::RealForward);
        let text = self.declare(bound, extents, has_pairs);
        let result = bound.stage.results[0];
        let pair = match text.pairs_are_aligned() {
            Some(_) => {
                text.statements(2) + &format!("    return Complex{{v{result}_0, v{result}_1}};\n")
            }
            None => "    return Complex{};\n".into(),
        };
        format!(
            "  auto load = [&](int row, Point x, Point y, bool is_given) {{\n{}    return v{result}_0;\n  }};
  auto load_pair = [&](int row, Point x, Point y, bool is_given) {{\n{pair}  }};
  const bool loads_pairs = {};\n",
            text.statements(1),
            text.pairs_are_aligned().unwrap_or("false".into()),
        )
    }

    /// Defines `multiply`.
    pub(super) fn multiply(&mut self, extents: Extents) -> String {
        let Some(bound) = &self.pass.middle else {
            return "  auto multiply = nullptr;\n".into();
        };
        format!(
            "  auto multiply = [&](int row, Point x, Point y, Complex given0) {{\n{}    return v{}_0;\n  }};\n",
            self.declare(bound, extents, false).statements(1),
            bound.stage.results[0],
        )
    }

    /// Defines `store`, `store_pair` and `stores_pairs`.
    pub(super) fn store(&mut self, extents: Extents) -> String {
        let pass = self.pass;
        let has_pairs = pass.kind == Kind::RealInverse
            || (pass.kind == Kind::RealForward && pass.middle.is_some());
        let text = self.declare(&pass.store, extents, has_pairs && pass.reduction.is_none());
        let mut single = text.statements(1) + &text.writes(1);
        if pass.reduction.is_some() {
            single += &format!("    collect(row, x, v{}_0);\n", pass.store.stage.results[0]);
        }
        let pair = text
            .pairs_are_aligned()
            .map(|_| text.statements(2) + &text.writes(2));
        format!(
            "  auto store = [&](int row, Point x, Point y, Output given0) {{\n{single}  }};
  auto store_pair = [&](int row, Point x, Point y, Real given0, Real given1) {{\n{}  }};
  const bool stores_pairs = {};\n",
            pair.unwrap_or_default(),
            text.pairs_are_aligned().unwrap_or("false".into()),
        )
    }

    /// Adds the stage's operands and arguments to the kernel's.
    fn declare<'a>(&mut self, bound: &'a Bound, extents: Extents, has_pairs: bool) -> Text<'a> {
        let (pass, stage) = (self.pass, &bound.stage);
        let is_load = std::ptr::eq(bound, &pass.load);
        let indices = stage.outputs.iter().flat_map(|output| &output.indices);
        let mut text = Text {
            bound,
            arrays: Vec::new(),
            readers: Vec::new(),
            uniform: HashMap::new(),
            computed: Vec::new(),
            axes: [pass.across.axis, pass.down.axis],
            is_needed: stage.needed(stage.results.iter().chain(indices).copied()),
            is_load,
        };
        for (number, (access, operand)) in stage.accesses().zip(&bound.operands).enumerate() {
            let role = if is_load && self.placement.follows {
                Role::Reread
            } else {
                operand.role
            };
            let name = self.signature.operand(Operand {
                role,
                ..operand.clone()
            });
            let (array, layout) = (self.strided(&access.strides, extents), &access.array.layout);
            let reaches = access
                .computed
                .iter()
                .map(|&axis| layout.shape[axis] * layout.strides[axis].unsigned_abs());
            let description = self.describe(&array, reaches.sum());
            self.preamble += &format!(
                "  const auto {name}_rows = rows_of({description}{{numbers}}, {name}, first);\n"
            );
            let moves_pairs = has_pairs
                && !access.array.element.is_complex()
                && access.computed.is_empty()
                && array.step == 1
                && (array.has_even_rows() || !pass.is_exact);
            let computed = access.computed.iter().map(|&axis| {
                (
                    self.number(layout.shape[axis] as isize, false),
                    self.number(layout.strides[axis], layout.strides[axis] == 1),
                )
            });
            text.computed.push(computed.collect());
            if role != Role::Output {
                let is_large = self.prefetch(bound, number, &name, extents);
                let mut outputs = pass.store.stage.outputs.iter();
                text.readers.push(match is_load {
                    _ if is_large && self.placement.evicts_input && role != Role::Reread => {
                        "Streaming"
                    }
                    // The read-only path lets these loads move ahead of the stores before them.
                    false if outputs.all(|output| output.array.buffer != access.array.buffer) => {
                        "ReadOnly"
                    }
                    _ => "Plain",
                });
            }
            text.arrays.push((name + "_rows", moves_pairs));
        }
        for (number, instruction) in stage
            .instructions
            .iter()
            .enumerate()
            .filter(|own| text.is_needed[own.0])
        {
            let (precision, arguments) = (
                instruction.element.precision(),
                &mut self.signature.arguments,
            );
            let value = match instruction.code {
                Code::Literal(literal) if instruction.element == Type::Index => {
                    self.number(stage.literals[literal] as isize, false)
                }
                Code::Literal(literal) => arguments.add(
                    format!("literal{}", arguments.0.len()),
                    Value::Real(precision, stage.literals[literal]),
                ),
                Code::Scalar(scalar) => {
                    arguments.add(format!("scalar{scalar}"), Value::Scalar(precision, scalar))
                }
                Code::Index(axis) if !text.axes.contains(&Some(axis)) => {
                    let chunk_axis = if stage.shape[axis] > 1 {
                        axis
                    } else {
                        usize::MAX
                    };
                    let start = arguments.add(
                        format!("start{axis}"),
                        Value::ChunkStart(Integer::I64, chunk_axis),
                    );
                    // The index is the offset in an array that moves only along this axis.
                    let strides = Vec::from_iter(
                        (0..stage.shape.len()).map(|other| isize::from(other == axis)),
                    );
                    let description = self.describe(&self.strided(&strides, extents), 0);
                    format!("{start} + offset_of({description}{{numbers}}, first, row)")
                }
                _ => continue,
            };
            text.uniform.insert(number, value);
        }
        text
    }
}

impl Text<'_> {
    /// The C++ that tells whether pairs may be moved, if there are any to move.
    fn pairs_are_aligned(&self) -> Option<String> {
        let arrays = self.arrays.iter().filter(|array| array.1);
        arrays
            .map(|(name, _)| format!("{name}.has_pairs()"))
            .reduce(|all, own| all + " && " + &own)
    }

    /// The C++ for the address of an access in a `lane`, and for whether it may be followed.
    fn locate(&self, access: usize, lane: usize) -> (String, String) {
        let mut address = format!("{}.at(row, x.plus({lane}), y, 0", self.arrays[access].0);
        let mut is_inside = String::from(if self.is_load { "is_given" } else { "true" });
        for ((extent, stride), index) in self.computed[access]
            .iter()
            .zip(&self.bound.stage.access(access).indices)
        {
            address += &format!(
                " + {}.offset(v{index}_{lane}, {stride})",
                self.arrays[access].0
            );
            is_inside += &format!(" & (Unsigned(v{index}_{lane}) < Unsigned({extent}))");
        }
        (address + ")", is_inside)
    }

    /// Defines `v{instruction}_{lane}` for this many neighbouring elements.
    fn statements(&self, lanes: usize) -> String {
        let mut text = String::new();
        let instructions = self.bound.stage.instructions.iter().enumerate();
        for (number, instruction) in instructions.filter(|own| self.is_needed[own.0]) {
            let name = instruction.element.cuda_value_name();
            for lane in 0..lanes {
                let value = match instruction.code {
                    Code::Zero => "{}".into(),
                    Code::Given => format!("given{lane}"),
                    Code::Index(axis) if Some(axis) == self.axes[0] => format!("x + {lane}"),
                    Code::Index(axis) if Some(axis) == self.axes[1] => "y".into(),
                    Code::Load(input) => {
                        let (reader, (address, is_inside)) =
                            (self.readers[input], self.locate(input, lane));
                        if lanes == 1 || !self.arrays[input].1 {
                            format!("get<{reader}, {name}>({is_inside}, {address})")
                        } else if lane == 0 {
                            text += &format!(
                                "    const auto pair{number} = get<{reader}, ComplexOf<{name}>>({is_inside}, as_pair({address}));\n"
                            );
                            format!("pair{number}.re")
                        } else {
                            format!("pair{number}.im")
                        }
                    }
                    Code::Function(Function::Root)
                        if self.is_load && self.row_factor(number).is_some() =>
                    {
                        format!(
                            "root_at<{name}>(x.plus({lane}), v{}_{lane}, v{}_{lane})",
                            self.row_factor(number).expect("it has one"),
                            instruction.operands[1],
                        )
                    }
                    Code::Function(function) => {
                        let operands = instruction
                            .operands
                            .iter()
                            .map(|operand| format!("v{operand}_{lane}"));
                        function.cuda(instruction.element, operands)
                    }
                    _ => self.uniform[&number].clone(),
                };
                text += &format!("    const {name} v{number}_{lane} = {value};\n");
            }
        }
        text
    }

    /// If the root of unity with this `number` is that of `x` times another index: the other.
    fn row_factor(&self, number: usize) -> Option<usize> {
        let instructions = &self.bound.stage.instructions;
        let product = &instructions[instructions[number].operands[0]];
        let is_x =
            |operand: usize| Some(instructions[operand].code) == self.axes[0].map(Code::Index);
        (product.code == Code::Function(Function::Multiply) && is_x(product.operands[0]))
            .then(|| product.operands[1])
    }

    /// The statements that store the results of this many neighbouring elements.
    fn writes(&self, lanes: usize) -> String {
        let stage = &self.bound.stage;
        let mut text = String::new();
        for (output, result) in (stage.inputs.len()..self.arrays.len()).zip(&stage.results) {
            for lane in 0..lanes {
                let (address, is_inside) = self.locate(output, lane);
                if lanes == 2 && self.arrays[output].1 {
                    let name = stage.instructions[*result].element.cuda_value_name();
                    text += &format!(
                        "    put(as_pair({address}), ComplexOf<{name}>{{v{result}_0, v{result}_1}});\n"
                    );
                    break;
                }
                text += &format!("    if ({is_inside}) put({address}, v{result}_{lane});\n");
            }
        }
        text
    }
}
