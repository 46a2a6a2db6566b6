//! A kernel of a pass, with its arguments ready but for what changes from run to run.

use std::sync::Arc;

use super::pass::Operand;
use super::program::Frame;
use crate::kernel::{KernelCall, Value};
use crate::runtime::kernel::cache::Code;
use crate::runtime::{Argument, Dimensions, Grid, Module};
use crate::{Result, Stream};

/// What is compiled for `call`. Each pointer has the type of its operand, and only an output's can
/// be written through.
pub(super) fn code(call: &KernelCall, operands: &[Operand]) -> Code {
    let pointer_type = |number: usize| {
        let operand = &operands[number];
        let qualifier = if operand.is_written() { "" } else { "const " };
        format!(
            "{qualifier}{}*",
            operand.array.element.cuda_name(operand.needs_alignment)
        )
    };
    Code {
        source: call.full_source(pointer_type),
        entry: call.entry.into(),
        shared_bytes: call.grid.shared_bytes,
    }
}

pub(super) struct Launch {
    grid: Grid,
    /// The values of the arguments, and where each starts.
    words: Vec<u64>,
    starts: Vec<usize>,
    /// The address of each argument, as of the last run. It is kept so that a run allocates nothing.
    addresses: Vec<Argument<'static>>,
    /// The words that are filled in at each run.
    varying: Vec<(usize, Value)>,
}

impl Launch {
    pub(super) fn new(call: &KernelCall) -> Self {
        let mut launch = Self {
            grid: call.grid,
            words: Vec::new(),
            starts: Vec::new(),
            addresses: Vec::with_capacity(call.arguments.0.len()),
            varying: Vec::new(),
        };
        for (_, value) in &call.arguments.0 {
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
    pub(super) fn arguments(&mut self, frame: &Frame<'_>) -> (Grid, &[Argument<'_>]) {
        for (word, value) in &self.varying {
            self.words[*word] = match *value {
                Value::Operand(operand) => frame.addresses[operand].expose_provenance() as u64,
                Value::Scalar(precision, index) => precision.bits(frame.scalars[index]),
                Value::ChunkStart(_, axis) => frame.chunk_start(axis) as u64,
                _ => unreachable!("the others do not vary"),
            };
        }
        let words = self.words.as_ptr();
        self.addresses.clear();
        (self.addresses).extend(
            self.starts
                .iter()
                .map(|&start| Argument::at(words.wrapping_add(start))),
        );
        (self.grid, &self.addresses)
    }

    /// # Safety
    ///
    /// `kernel` was compiled from the [`code`] of the same call, for the device of `stream`, and the
    /// frame is that of its pass.
    #[inline]
    pub(super) unsafe fn enqueue(
        &mut self,
        kernel: &Arc<Module>,
        stream: &Stream,
        frame: &Frame<'_>,
    ) -> Result<()> {
        let (grid, arguments) = self.arguments(frame);
        // SAFETY: the caller's promise. The parameters were generated from these arguments.
        unsafe {
            kernel.launch(
                stream,
                Dimensions::new(grid.blocks, grid.threads),
                grid.shared_bytes,
                arguments,
            )
        }
    }
}
