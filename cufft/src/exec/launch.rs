//! A kernel of a pass, with its arguments ready but for what changes from run to run.

use std::sync::Arc;

use smallvec::SmallVec;

use super::pass::Operand;
use super::program::Frame;
use crate::ir::Type;
use crate::kernel::cache::Code;
use crate::kernel::{KernelCall, Value};
use crate::number::Precision;
use crate::runtime::{Argument, Grid, Kernel};
use crate::{Result, Stream};

/// The name in device code of a number of this type.
pub(super) fn type_name(element: Type, is_aligned: bool) -> String {
    let Type::Number(number) = element else {
        return "long long".into();
    };
    let real = match number.precision {
        #[cfg(feature = "half")]
        Precision::F16 => "Half",
        #[cfg(feature = "half")]
        Precision::Bf16 => "Bfloat",
        Precision::F32 => "float",
        Precision::F64 => "double",
    };
    match (number.complex, is_aligned) {
        (false, _) => real.into(),
        (true, true) => format!("ComplexOf<{real}>"),
        (true, false) => format!("UnalignedComplexOf<{real}>"),
    }
}

/// What is compiled for `call`. Each pointer has the type of its operand, and only an output's can
/// be written through.
pub(super) fn code(call: &KernelCall, operands: &[Operand]) -> Code {
    let pointer_type = |number: usize| {
        let operand = &operands[number];
        let qualifier = if operand.is_written() { "" } else { "const " };
        format!(
            "{qualifier}{}*",
            type_name(operand.array.element, operand.needs_alignment)
        )
    };
    Code {
        source: call.full_source(pointer_type),
        entry: call.entry,
        shared_bytes: call.grid.shared_bytes,
    }
}

pub(super) struct Launch {
    grid: Grid,
    /// The values of the arguments, and where each starts.
    words: Vec<u64>,
    starts: Vec<usize>,
    /// The words that are filled in at each run.
    varying: Vec<(usize, Value)>,
}

impl Launch {
    pub(super) fn new(call: &KernelCall) -> Self {
        let mut launch = Self {
            grid: call.grid,
            words: Vec::new(),
            starts: Vec::new(),
            varying: Vec::new(),
        };
        for (_, value) in &call.arguments {
            let start = launch.words.len();
            launch.starts.push(start);
            value.encode(&mut launch.words);
            if let Value::Operand(_) | Value::Scalar(..) | Value::ChunkStart(..) = value {
                launch.varying.push((start, value.clone()));
            }
        }
        launch
    }

    #[inline]
    pub(super) fn arguments(&mut self, frame: &Frame<'_>) -> (Grid, SmallVec<[Argument<'_>; 32]>) {
        for (word, value) in &self.varying {
            self.words[*word] = match *value {
                Value::Operand(operand) => frame.addresses[operand].expose_provenance() as u64,
                Value::Scalar(precision, index) => precision.bits(frame.scalars[index]),
                Value::ChunkStart(_, axis) => frame.chunk_start(axis) as u64,
                _ => unreachable!("the others do not vary"),
            };
        }
        let words = &self.words;
        let arguments = self
            .starts
            .iter()
            .map(|&start| Argument::words(&words[start..]));
        (self.grid, arguments.collect())
    }

    /// # Safety
    ///
    /// `kernel` was compiled from the [`code`] of the same call, for the device of `stream`, and the
    /// frame is that of its pass.
    #[inline]
    pub(super) unsafe fn enqueue(
        &mut self,
        kernel: &Arc<Kernel>,
        stream: &Stream,
        frame: &Frame<'_>,
    ) -> Result<()> {
        let (grid, arguments) = self.arguments(frame);
        // SAFETY: the caller's promise. The parameters were generated from these arguments.
        unsafe { kernel.launch(stream, grid, &arguments) }
    }
}
