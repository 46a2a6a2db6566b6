//! The planner: from a job's expressions to a list of passes. It is pure, and needs no device.
//!
//! It has a few rules, and is no general optimiser:
//!
//! - A transform or a kernel gets passes of its own. It works on the caller's arrays where it can.
//! - All that lies between two of them is one stage, which one pass runs.
//! - A batch that would need much scratch goes through its passes a chunk at a time.

mod chunks;
mod cufft;
mod fourier;
mod fusing;
mod scratch;
mod trigonometric;

use std::collections::HashMap;
use std::sync::Arc;

pub(super) use self::cufft::CufftCalls;
use super::check::is_part_of;
use super::map::Map;
use super::pass::{Core, Operand, Pass, PassList, Role};
use super::{Job, Lower, Parameter, Specialization, Target};
use crate::array::ArrayLayout;
use crate::axes::PerAxis;
use crate::ir::{
    ArrayRef, Assignment, Buffer, Coordinate, Node, Op, Route, Stage, Transform, Type,
};
use crate::kernel::KernelCall;
use crate::layout::MAX_ELEMENTS;
use crate::{Error, Result, Stream};

/// Checks and lowers `description`, and plans it for the stream's device.
pub(super) fn describe(
    stream: &Stream,
    description: &dyn Lower,
    parameters: Vec<Parameter>,
    specialization: Specialization,
) -> Result<PassList> {
    let target = Target::new(stream.device(), specialization)?;
    let arrays = parameters.iter().enumerate();
    let arrays = Vec::from_iter(arrays.map(|(argument, parameter)| parameter.array(argument)));
    plan(description.lower(&arrays, &target)?, parameters, &target)
}

pub(crate) fn plan(job: Job, parameters: Vec<Parameter>, target: &Target) -> Result<PassList> {
    let mut outputs = parameters.iter().filter(|parameter| parameter.is_writable);
    outputs.try_for_each(|output| output.layout.check_writable())?;
    let size =
        |assignment: &Assignment| bytes_of(assignment.target.shape(), assignment.target.element);
    let mut planner = Planner {
        target,
        parameters: &parameters,
        scratch: job.assignments.iter().map(size).collect(),
        assignments: job.assignments.len(),
        has_fused_transform: false,
        chunk: PerAxis::new(),
        passes: Vec::new(),
        nodes: HashMap::new(),
        shared: Vec::new(),
        has_sum: false,
    };
    let mut phases = Vec::new();
    for assignment in &job.assignments {
        if !assignment.value.shape().contains(&0) {
            phases.extend(planner.phases(assignment)?);
        }
    }
    let route = if planner.has_fused_transform {
        Route::Fused
    } else {
        Route::General
    };
    Ok(PassList {
        scratch: planner.allocate(&phases),
        parameters,
        phases,
        route: job.route.unwrap_or(route),
    })
}

fn bytes_of(shape: &[usize], element: Type) -> usize {
    shape.iter().fold(element.bytes(), |bytes, &extent| {
        bytes.saturating_mul(extent)
    })
}

pub(super) struct Planner<'a> {
    pub target: &'a Target,
    parameters: &'a [Parameter],
    /// The bytes of each scratch buffer.
    scratch: Vec<usize>,
    /// This many scratch buffers are for the assignments' targets. The others hold one chunk.
    assignments: usize,
    has_fused_transform: bool,

    // The rest is for the phase that is being planned.
    /// The extents of its leading axes. Expressions and their arrays keep the whole shape.
    chunk: PerAxis<usize>,
    passes: Vec<Pass>,
    nodes: HashMap<usize, Visit>,
    /// The scratch that more than one node reads.
    shared: Vec<Buffer>,
    /// Whether the last pass has taken a sum into its stage.
    has_sum: bool,
}

/// What is known of a node that is not pointwise.
#[derive(Default)]
struct Visit {
    readers: usize,
    resolved: Option<Node>,
}

impl Planner<'_> {
    /// The passes that compute one chunk of `assignment`.
    fn passes(&mut self, assignment: &Assignment, chunk: PerAxis<usize>) -> Result<Vec<Pass>> {
        (self.chunk, self.has_sum) = (chunk, false);
        self.nodes.clear();
        self.count_readers(&assignment.value);
        let (target, coordinates) = (&assignment.target, assignment.coordinates.as_deref());
        let value = self.resolve(
            &assignment.value,
            coordinates.is_none().then_some(target),
            true,
        )?;
        self.map(target, coordinates, &value);
        Ok(std::mem::take(&mut self.passes))
    }

    fn count_readers(&mut self, node: &Node) {
        if !node.is_pointwise() {
            let visit = self.nodes.entry(node.id()).or_default();
            visit.readers += 1;
            if visit.readers == 1 {
                node.operands()
                    .iter()
                    .for_each(|operand| self.count_readers(operand));
            }
        }
    }

    /// Plans the passes inside `node`, and gives what is left for a stage to compute. Those passes
    /// may write to `output`, where that is the place of the whole value. A sum stays in the stage if
    /// the node `is_direct`: the stage reads each of its elements once.
    fn resolve(&mut self, node: &Node, output: Option<&ArrayRef>, is_direct: bool) -> Result<Node> {
        let has_one_reader = match self.nodes.get(&node.id()) {
            None => return Ok(node.clone()),
            Some(Visit {
                resolved: Some(resolved),
                ..
            }) => return Ok(resolved.clone()),
            Some(visit) => visit.readers == 1,
        };
        let is_direct = is_direct && has_one_reader;
        let is_function = matches!(node.op(), Op::Function(_));
        let mut operands = Vec::new();
        for operand in node.operands() {
            let stays_direct = is_direct && is_function && operand.shape() == node.shape();
            operands.push(self.resolve(operand, None, stays_direct)?);
        }
        let resolved = match node.op() {
            Op::Transform(transform) => self.transform(transform, &operands[0], output)?,
            Op::Kernel(call) => self.kernel(call, &operands, node, output),
            Op::Sum(_) if !is_direct || std::mem::replace(&mut self.has_sum, true) => {
                self.store(&node.with_operands(operands)).read()
            }
            _ => node.with_operands(operands),
        };
        if let (false, Some(array)) = (has_one_reader, resolved.as_array()) {
            self.shared.push(array.buffer.clone());
        }
        self.nodes.entry(node.id()).or_default().resolved = Some(resolved.clone());
        Ok(resolved)
    }

    fn transform(
        &mut self,
        transform: &Transform,
        source: &Node,
        output: Option<&ArrayRef>,
    ) -> Result<Node> {
        let shape = transform.input_shape(source.shape());
        if shape
            .iter()
            .try_fold(1, |count: usize, &n| count.checked_mul(n))
            .is_none_or(|count| count > MAX_ELEMENTS << 8)
        {
            return Err(too_large(&shape));
        }
        if source.shape().contains(&0) {
            let element = transform.kind.output_type(source.element());
            return Ok(Node::zeros(
                &transform.output_shape(source.shape()),
                element,
            ));
        }
        let kept = shape
            .iter()
            .zip(source.shape())
            .map(|(wanted, given)| *wanted.min(given));
        let source = source.resize(&PerAxis::from_iter(kept));
        if transform.route != Some(Route::General)
            && let Some(result) = self.fuse(transform, &source, output)
        {
            self.has_fused_transform = true;
            return Ok(result);
        }
        if transform.route == Some(Route::Fused) {
            let what = "the fused route";
            let reason = "for this transform on this device; leave the route open".into();
            return Err(Error::Unsupported { what, reason });
        }
        match transform.kind.is_trigonometric() {
            true => self.trigonometric(transform, source),
            false => self.fourier(transform, &source, output),
        }
    }

    fn kernel(
        &mut self,
        call: &Arc<KernelCall>,
        inputs: &[Node],
        result: &Node,
        output: Option<&ArrayRef>,
    ) -> Node {
        let mut operands = Vec::new();
        for input in inputs {
            let given = input
                .as_array()
                .filter(|array| self.suits_kernel(array, input.element()));
            let array = match given.filter(|array| array.layout.is_packed()) {
                Some(array) => array.clone(),
                None => self.store(input),
            };
            operands.push(self.kernel_operand(&array, Role::Input));
        }
        let suits = |output: &&ArrayRef| {
            self.suits_kernel(output, result.element())
                && output.layout.is_packed()
                && operands
                    .iter()
                    .all(|input| input.array.buffer != output.buffer)
        };
        let output = match output.filter(suits) {
            Some(output) => output.clone(),
            None => self.new_scratch(result.shape(), 0..result.shape().len(), result.element()),
        };
        operands.push(self.kernel_operand(&output, Role::Output));
        let core = Core::Kernel(Arc::clone(call));
        self.passes.push(Pass { core, operands });
        output.read()
    }

    /// Whether our FFT kernels can use `array` as one of `element`. They move complex numbers whole.
    fn suits_kernel(&self, array: &ArrayRef, element: Type) -> bool {
        array.element == element
            && (!element.is_complex() || self.is_aligned(&self.operand(array, Role::Input)))
    }

    fn kernel_operand(&self, array: &ArrayRef, role: Role) -> Operand {
        Operand {
            needs_alignment: array.element.is_complex(),
            ..self.operand(array, role)
        }
    }

    /// Adds the pass for `target[coordinates] = value`, if there is anything to do.
    fn map(&mut self, target: &ArrayRef, coordinates: Option<&[Coordinate]>, value: &Node) {
        if coordinates.is_none() && value.as_array() == Some(target) {
            return;
        }
        let stage = Stage::new(target, coordinates, value);
        let is_scattered = !stage.output.computed.is_empty();
        let pass = Map::pass(stage, self);
        let (output, inputs) = pass.operands.split_last().expect("a map has an output");
        let is_hazard = |input: &Operand| {
            input.array.buffer == target.buffer && (is_scattered || !is_part_of(input, output))
        };
        if inputs.iter().any(is_hazard) {
            let copy = self.new_scratch(value.shape(), 0..value.shape().len(), target.element);
            self.map(&copy, None, value);
            return self.map(target, coordinates, &copy.read());
        }
        self.passes.push(pass);
    }

    /// Computes `value` into new row-major scratch.
    fn store(&mut self, value: &Node) -> ArrayRef {
        let array = self.new_scratch(value.shape(), 0..value.shape().len(), value.element());
        self.map(&array, None, value);
        array
    }

    /// Room for one chunk of an array, with its axes nested as in `order`. It takes memory only if
    /// a pass uses it.
    fn new_scratch(
        &mut self,
        shape: &[usize],
        order: impl DoubleEndedIterator<Item = usize>,
        element: Type,
    ) -> ArrayRef {
        let mut layout = ArrayLayout::nested(&self.chunk_shape(shape), order);
        self.scratch.push(bytes_of(layout.shape(), element));
        layout.shape = shape.into();
        ArrayRef {
            buffer: Buffer::Scratch(self.scratch.len() - 1),
            element,
            layout,
        }
    }

    /// Whether the buffer holds only the current chunk.
    fn is_local(&self, buffer: &Buffer) -> bool {
        matches!(buffer, Buffer::Scratch(scratch) if *scratch >= self.assignments)
    }

    /// Whether nothing needs the array's values after the transform that reads it.
    fn may_overwrite(&self, array: &ArrayRef) -> bool {
        self.is_local(&array.buffer) && !self.shared.contains(&array.buffer)
    }

    /// The part of an `extent` along `axis` that one chunk has.
    pub(super) fn chunk_extent(&self, axis: usize, extent: usize) -> usize {
        self.chunk
            .get(axis)
            .map_or(extent, |&most| extent.min(most))
    }

    fn chunk_shape(&self, shape: &[usize]) -> PerAxis<usize> {
        (shape
            .iter()
            .enumerate()
            .map(|(axis, &extent)| self.chunk_extent(axis, extent)))
        .collect()
    }

    /// One chunk of the whole of `array`.
    fn operand(&self, array: &ArrayRef, role: Role) -> Operand {
        let layout = &array.layout;
        let stride = |axis: usize| {
            if layout.shape[axis] > 1 {
                layout.strides[axis]
            } else {
                0
            }
        };
        self.moving(
            array.cropped(&self.chunk_shape(array.shape())),
            stride,
            role,
        )
    }

    /// `array`, which is one chunk, and moves by `stride(axis)` for each entry along a leading axis.
    pub(super) fn moving(
        &self,
        array: ArrayRef,
        stride: impl Fn(usize) -> isize,
        role: Role,
    ) -> Operand {
        let moves = !self.is_local(&array.buffer);
        Operand {
            chunk_strides: (0..self.chunk.len())
                .map(|axis| if moves { stride(axis) } else { 0 })
                .collect(),
            array,
            role,
            needs_alignment: false,
        }
    }

    pub(super) fn is_aligned(&self, operand: &Operand) -> bool {
        operand.is_aligned(match operand.array.buffer {
            Buffer::Argument(argument) => self.parameters[argument].is_aligned,
            _ => true,
        })
    }
}

/// The order of the axes in `output`, outermost first, or else row-major.
fn memory_order(output: Option<&ArrayRef>, rank: usize) -> PerAxis<usize> {
    output.map_or_else(|| (0..rank).collect(), |output| output.layout.order())
}

fn too_large(shape: &[usize]) -> Error {
    Error::invalid("shape", format!("{shape:?} is too large to transform"))
}
