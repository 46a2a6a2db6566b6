//! A kernel's source together with its arguments.
//!
//! The kernel declares its parameters as `PARAMETERS`, and that list is generated from the arguments.
//! So they always agree in order and type, and a name or a pointer type that the kernel doesn't
//! expect is an error when it is compiled. `ARGUMENTS` passes them all on to a function.

use std::borrow::Cow;
use std::ffi::CStr;
use std::fmt::Write;

use super::block::Precision;
use crate::runtime::Grid;

/// The device code that comes before every kernel.
pub(crate) const PRELUDE: &str = include_str!("device/numbers.cuh");

/// The device code that the text of a stage needs.
pub(crate) const FUNCTIONS: &str = include_str!("device/functions.cuh");

/// All that it takes to compile a kernel and to launch it, except the addresses of its operands.
#[derive(Debug)]
pub(crate) struct KernelCall {
    /// What it does, for people.
    pub label: Cow<'static, str>,
    pub entry: &'static CStr,
    pub source: String,
    pub grid: Grid,
    pub arguments: Arguments,
}

/// The arguments of a kernel, each with its name there.
#[derive(Debug, Default)]
pub(crate) struct Arguments(pub Vec<(Cow<'static, str>, Value)>);

impl Arguments {
    /// Adds an argument, unless one has that name already, and gives the name.
    pub(crate) fn add(&mut self, name: impl Into<Cow<'static, str>>, value: Value) -> String {
        let name = name.into();
        if self.0.iter().all(|(known, _)| *known != name) {
            self.0.push((name.clone(), value));
        }
        name.into()
    }
}

/// The integer types of device code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Integer {
    I32,
    U32,
    I64,
    U64,
}

/// One argument of a kernel.
#[derive(Clone, Debug)]
pub(crate) enum Value {
    /// The address of an operand of the pass, whose inputs are numbered before its outputs.
    Operand(usize),
    Integer(Integer, i64),
    Real(Precision, f64),
    /// A `Vector` of at least one integer.
    Vector(Integer, Vec<i64>),
    /// A struct of this name, whose fields are `long long`.
    Struct(&'static str, Vec<(Cow<'static, str>, i64)>),
    /// One of the numbers that are given at each run.
    Scalar(Precision, usize),
    /// Where the current chunk starts along an axis.
    ChunkStart(Integer, usize),
}

impl Integer {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::I32 => "int",
            Self::U32 => "unsigned",
            Self::I64 => "long long",
            Self::U64 => "unsigned long long",
        }
    }
}

impl Value {
    /// Appends the value in whole words. Every GPU's host is little-endian, so a narrow value is the
    /// low half of its word. What is known only at a run is zero.
    pub(crate) fn encode(&self, words: &mut Vec<u64>) {
        match self {
            Self::Operand(_) | Self::Scalar(..) | Self::ChunkStart(..) => words.push(0),
            Self::Integer(_, value) => words.push(*value as u64),
            Self::Real(precision, value) => words.push(precision.bits(*value)),
            Self::Vector(Integer::I32 | Integer::U32, values) => {
                let pack = |word: u64, &value: &i64| word << 32 | u64::from(value as u32);
                words.extend(values.chunks(2).map(|pair| pair.iter().rev().fold(0, pack)));
            }
            Self::Vector(_, values) => words.extend(values.iter().map(|&value| value as u64)),
            Self::Struct(_, fields) if fields.is_empty() => words.push(0),
            Self::Struct(_, fields) => words.extend(fields.iter().map(|field| field.1 as u64)),
        }
    }
}

impl KernelCall {
    /// The whole source, given the C++ type of each operand's address.
    pub(crate) fn full_source(&self, pointer_type: impl Fn(usize) -> String) -> String {
        let mut source = String::with_capacity(self.source.len() + 2 * PRELUDE.len());
        source.push_str(PRELUDE);
        let mut structs = Vec::new();
        let mut declare = |(name, value): &(Cow<'static, str>, Value)| {
            let type_name = match value {
                Value::Operand(operand) => pointer_type(*operand),
                Value::Integer(integer, _) | Value::ChunkStart(integer, _) => integer.name().into(),
                Value::Real(precision, _) | Value::Scalar(precision, _) => {
                    precision.type_name().into()
                }
                Value::Vector(integer, values) => {
                    format!("const Vector<{}, {}>", integer.name(), values.len())
                }
                Value::Struct(type_name, fields) => {
                    let fields = fields
                        .iter()
                        .flat_map(|(name, _)| ["long long ", name, "; "]);
                    let definition =
                        format!("struct {type_name} {{ {}}};\n", String::from_iter(fields));
                    if !structs.contains(&definition) {
                        structs.push(definition);
                    }
                    format!("const {type_name}")
                }
            };
            type_name + " " + name
        };
        let parameters = Vec::from_iter(self.arguments.0.iter().map(&mut declare)).join(", ");
        source.extend(structs);
        let names = self
            .arguments
            .0
            .iter()
            .map(|(name, _)| name.trim_start_matches("__restrict__ "));
        let names = Vec::from_iter(names).join(", ");
        writeln!(
            source,
            "#define PARAMETERS {parameters}\n#define ARGUMENTS {names}"
        )
        .expect("a string takes any text");
        source + &self.source
    }
}
