//! The executor: a checked list of passes with its kernels, plans and constants, and the loop that
//! runs it.

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;

use super::Binding;
use super::check::Checked;
use super::constants::{Resident, resident};
use super::launch::{self, Launch};
use super::map::Interpreter;
use super::pass::{Core, Operand, Pass, PassList};
use super::plan::CufftCalls;
use super::workspace::{Needs, Workspace};
use crate::axes::PerAxis;
use crate::backend::ALIGNMENT;
use crate::ir::{Buffer, Route};
use crate::layout::rough_part;
use crate::plan::{RawPlan, Region};
use crate::runtime::Module;
use crate::runtime::kernel::cache;
use crate::{DeviceRead, DeviceWrite, Error, Raw, Result, Stream};

/// A pass has at most this many operands, so a run keeps their addresses on the stack.
const MAX_OPERANDS: usize = 128;

/// What a pass is given at one run, for one chunk.
pub(super) struct Frame<'a> {
    /// Element `[0, 0, …]` of each operand.
    pub addresses: &'a [*mut u8],
    pub scalars: &'a [f64],
    chunk_starts: &'a [usize],
}

// SAFETY: these are only addresses. The threads that follow them write different elements.
unsafe impl Sync for Frame<'_> {}

impl Frame<'_> {
    #[inline]
    pub(super) fn chunk_start(&self, axis: usize) -> usize {
        self.chunk_starts.get(axis).copied().unwrap_or(0)
    }
}

/// How a pass runs on the program's device.
enum Runner {
    Kernel(Arc<Module>, Launch),
    Interpreter(Interpreter),
    Plan(Box<RawPlan>),
    Clear,
    #[cfg(all(test, unix))]
    Emulated(cache::Code, Launch),
}

pub(crate) struct Program {
    checked: Checked,
    /// One for each pass.
    runners: Vec<Runner>,
    /// Each with the buffer that it stands for.
    constants: Vec<(Buffer, Arc<Resident>)>,
    /// For each argument, whether a pass relies on its being aligned as it was planned.
    relies_on_alignment: PerAxis<bool>,
    /// Where the interpreter's registers start in the scratch.
    registers: usize,
    device: crate::Device,
    needs: Needs,
}

impl Program {
    /// Checks and compiles `list`. It takes over those cuFFT plans of `previous` that it can use.
    pub(crate) fn new(
        stream: &Stream,
        list: PassList,
        previous: Option<&mut Self>,
    ) -> Result<Self> {
        let checked = Checked::new(list)?;
        let list = checked.list();
        // Plans come first: they refuse a hopeless length before time goes into its tables.
        let mut plans = make_plans(stream, list, previous)?.into_iter();
        let mut kernels = load_kernels(stream, list)?.into_iter();
        let registers = list.scratch_bytes().next_multiple_of(ALIGNMENT);
        let mut needs = Needs {
            scratch: list.scratch_bytes(),
            work_area: 0,
        };
        let mut runners = Vec::new();
        for pass in list.passes() {
            let runner = match &pass.core {
                Core::Clear => Some(Runner::Clear),
                Core::Cufft(_) => plans.next().map(Box::new).map(Runner::Plan),
                Core::Map(map) => kernels
                    .next()
                    .or_else(|| Some(Runner::Interpreter(Interpreter::new(map)))),
                Core::Kernel(_) => kernels.next(),
            };
            let runner = runner.ok_or_else(|| Error::needs_cuda("a kernel"))?;
            match &runner {
                Runner::Plan(plan) => needs.work_area = needs.work_area.max(plan.work_size()),
                Runner::Interpreter(interpreter) => {
                    needs.scratch = needs.scratch.max(registers + interpreter.register_bytes());
                }
                _ => {}
            }
            runners.push(runner);
        }

        let mut constants: Vec<(Buffer, _)> = Vec::new();
        let mut relies_on_alignment = PerAxis::from_elem(false, list.parameters.len());
        for operand in list.operands() {
            let buffer = &operand.array.buffer;
            match buffer {
                Buffer::Argument(argument) => {
                    relies_on_alignment[*argument] |= operand.needs_alignment
                }
                Buffer::Constant(constant) if constants.iter().all(|known| known.0 != *buffer) => {
                    constants.push((buffer.clone(), resident(stream, constant)?));
                }
                _ => {}
            }
        }
        Ok(Self {
            checked,
            runners,
            constants,
            relies_on_alignment,
            registers,
            device: stream.device().clone(),
            needs,
        })
    }

    pub(crate) fn list(&self) -> &PassList {
        self.checked.list()
    }

    pub(crate) fn route(&self) -> Route {
        self.list().route
    }

    pub(crate) fn needs(&self) -> Needs {
        self.needs
    }

    pub(super) fn constants(&self) -> impl Iterator<Item = &Arc<Resident>> {
        self.constants.iter().map(|(_, resident)| resident)
    }

    /// An estimate of the tables inside its plans, which neither cuFFT nor rustfft reports.
    pub(super) fn plan_bytes(&self) -> usize {
        // Bluestein's algorithm keeps a chirp, and a spectrum up to four times as long.
        let entries = |&length: &usize| {
            if rough_part(length, 7) == 1 {
                length
            } else {
                5 * length
            }
        };
        let bytes = |runner: &Runner| match runner {
            Runner::Plan(plan) => {
                let entries: usize = plan.geometry().lengths().iter().map(entries).sum();
                entries * 2 * plan.kind().precision.bytes()
            }
            _ => 0,
        };
        self.runners.iter().map(bytes).sum()
    }

    /// Whether it can run on these arrays.
    #[inline]
    pub(crate) fn accepts(&self, arguments: &[Binding<'_>]) -> bool {
        let parameters = &self.list().parameters;
        let accepts = |number: usize| {
            let (parameter, argument) = (&parameters[number], &arguments[number]);
            parameter.describes(argument)
                && (!self.relies_on_alignment[number]
                    || parameter.is_aligned == argument.is_aligned())
        };
        parameters.len() == arguments.len() && (0..arguments.len()).all(accepts)
    }

    /// Enqueues every pass. The guards of all that they use are held until the last is enqueued.
    pub(crate) fn run(
        &mut self,
        stream: &Stream,
        arguments: &[Binding<'_>],
        scalars: &[f64],
        workspace: &mut Workspace,
    ) -> Result<()> {
        assert!(self.accepts(arguments) && *stream.device() == self.device);
        assert!(
            arguments
                .iter()
                .all(|argument| std::ptr::eq(argument.stream, stream))
        );
        workspace.grow(stream, self.needs)?;
        let scratch = workspace
            .scratch
            .as_mut()
            .filter(|_| self.needs.scratch > 0);
        let scratch = scratch
            .map(|buffer| buffer.raw_mut_on(stream))
            .transpose()?;
        let scratch_start = scratch
            .as_ref()
            .map_or(std::ptr::null_mut(), |raw| raw.as_mut_ptr());
        let mut constants = SmallVec::<[(&Buffer, Raw<'_, u8>); 16]>::new();
        for (buffer, resident) in &self.constants {
            constants.push((buffer, resident.buffer.raw_on(stream)?));
        }

        let list = self.checked.list();
        let address = |operand: &Operand, chunk_starts: &[usize]| {
            let start = match &operand.array.buffer {
                Buffer::Argument(argument) => arguments[*argument].start,
                Buffer::Scratch(scratch) => {
                    scratch_start.wrapping_add(list.scratch[*scratch].start)
                }
                constant => {
                    let found = constants.iter().find(|(buffer, _)| *buffer == constant);
                    found.expect("it was made resident").1.as_ptr().cast_mut()
                }
            };
            let moves = chunk_starts.iter().zip(&operand.chunk_strides);
            let offset = moves.fold(
                operand.array.layout.offset as isize,
                |offset, (&start, stride)| offset + start as isize * stride,
            );
            start.wrapping_offset(offset * operand.array.element.bytes() as isize)
        };
        let memory = Borrowed {
            registers: scratch_start.wrapping_add(self.registers),
            work_area: workspace.work_area.as_ref(),
        };
        let mut runners = &mut self.runners[..];
        for phase in &list.phases {
            let own = runners
                .split_off_mut(..phase.passes.len())
                .expect("each pass has a runner");
            let mut chunk_starts = PerAxis::new();
            phase.chunks.iter().for_each(|_| chunk_starts.push(0));
            for mut number in 0..phase.repeats() {
                for (start, chunks) in chunk_starts.iter_mut().zip(&phase.chunks).rev() {
                    *start = chunks.start + number % chunks.count * chunks.extent;
                    number /= chunks.count;
                }
                for (pass, runner) in phase.passes.iter().zip(&mut *own) {
                    let mut addresses = SmallVec::<[*mut u8; MAX_OPERANDS]>::new();
                    for operand in &pass.operands {
                        addresses.push(address(operand, &chunk_starts));
                    }
                    let frame = Frame {
                        addresses: &addresses,
                        scalars,
                        chunk_starts: &chunk_starts,
                    };
                    // SAFETY: the list was checked against the parameters, which describe the
                    // arguments. They, the scratch and the constants are all guarded for `stream`.
                    unsafe { runner.run(stream, pass, &frame, &memory) }?;
                }
            }
        }
        Ok(())
    }
}

/// The parts of the workspace that are not operands.
struct Borrowed<'a> {
    registers: *mut u8,
    work_area: Option<&'a crate::plan::WorkArea>,
}

impl Runner {
    /// # Safety
    ///
    /// It was made for `pass`, which has been checked. The frame has the addresses of its operands,
    /// and `memory` what the program needs, all guarded for `stream`.
    #[inline]
    unsafe fn run(
        &mut self,
        stream: &Stream,
        pass: &Pass,
        frame: &Frame<'_>,
        memory: &Borrowed<'_>,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match (self, &pass.core) {
                (Self::Kernel(kernel, launch), _) => launch.enqueue(kernel, stream, frame),
                (Self::Plan(plan), Core::Cufft(calls)) => call(stream, plan, calls, frame, memory),
                (Self::Interpreter(interpreter), Core::Map(map)) => {
                    interpreter.run(map, frame, memory.registers);
                    Ok(())
                }
                (Self::Clear, _) => {
                    let array = &pass.operands[0].array;
                    stream.fill_zeros_raw(
                        frame.addresses[0],
                        array.layout.count() * array.element.bytes(),
                    )
                }
                #[cfg(all(test, unix))]
                (Self::Emulated(code, launch), _) => {
                    let (grid, arguments) = launch.arguments(frame);
                    super::tests::emulate(code, grid, arguments)
                }
                _ => unreachable!("a runner suits its pass"),
            }
        }
    }
}

/// # Safety
///
/// As for [`Runner::run`].
#[inline]
unsafe fn call(
    stream: &Stream,
    plan: &mut RawPlan,
    calls: &CufftCalls,
    frame: &Frame<'_>,
    memory: &Borrowed<'_>,
) -> Result<()> {
    let sizes = [calls.kind.input().bytes(), calls.kind.output().bytes()];
    let lengths = [plan.geometry().input_len(), plan.geometry().output_len()];
    for index in 0..calls.count() {
        let [input, output] = [0, 1].map(|operand| Region {
            start: frame.addresses[operand]
                .wrapping_offset(calls.offset(index, operand) * sizes[operand] as isize),
            bytes: lengths[operand] * sizes[operand],
        });
        // SAFETY: the check shows that the regions are inside the operands, and that those are the
        // same or apart. An input that the library may overwrite is writable.
        unsafe {
            match input.start == output.start {
                true => plan.run_in_place(stream, output, calls.direction, memory.work_area),
                false => plan.run(stream, input, output, calls.direction, memory.work_area),
            }
        }?;
    }
    Ok(())
}

/// A plan for each pass that calls cuFFT.
fn make_plans(
    stream: &Stream,
    list: &PassList,
    previous: Option<&mut Program>,
) -> Result<Vec<RawPlan>> {
    let runners = previous
        .into_iter()
        .flat_map(|program| program.runners.drain(..));
    let mut reusable = Vec::from_iter(runners.filter_map(|runner| match runner {
        Runner::Plan(plan) => Some(*plan),
        _ => None,
    }));
    let mut plans = Vec::new();
    for pass in list.passes() {
        let Core::Cufft(calls) = &pass.core else {
            continue;
        };
        let is_same =
            |plan: &RawPlan| (plan.kind(), plan.geometry()) == (calls.kind, &calls.geometry);
        let mut plan = match reusable.iter().position(is_same) {
            Some(index) => reusable.remove(index),
            None => RawPlan::without_work_area(stream, calls.kind, &calls.shape)?,
        };
        plan.set_scale(calls.scale);
        plans.push(plan);
    }
    Ok(plans)
}

/// A runner for each pass that is a kernel, or none on the CPU device.
fn load_kernels(stream: &Stream, list: &PassList) -> Result<Vec<Runner>> {
    let kernels = list.passes().filter_map(|pass| {
        let call = match &pass.core {
            Core::Map(map) => &map.kernel(&pass.operands),
            Core::Kernel(call) => &**call,
            Core::Cufft(_) | Core::Clear => return None,
        };
        Some((launch::code(call, &pass.operands), Launch::new(call)))
    });
    #[cfg(all(test, unix))]
    if super::tests::EMULATED
        .get()
        .is_some_and(|target| target.resources.is_some())
    {
        let record = |(code, launch)| Runner::Emulated(super::tests::record(code), launch);
        return Ok(kernels.map(record).collect());
    }
    if !stream.device().is_cuda() {
        return Ok(Vec::new());
    }
    let (codes, launches): (_, Vec<_>) = kernels.unzip();
    let kernels = cache::load(stream.device(), codes)?
        .into_iter()
        .zip(launches);
    Ok(kernels
        .map(|(kernel, launch)| Runner::Kernel(kernel, launch))
        .collect())
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.list().fmt(f)
    }
}
