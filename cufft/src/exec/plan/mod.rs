//! The planner: from a job's graph to a list of passes. It is pure, and needs no device.
//!
//! It has a few rules, and is no general optimiser:
//!
//! - A transform or a kernel gets passes of its own. It works on the caller's arrays where it can.
//! - All that lies between two of them is one stage. Our FFT kernels run the stages on either side of
//!   them, and any other stage is a pass of its own.
//! - A forward transform, a stage and the inverse transform share the pass in their middle.
//! - A transform that is too long for a block is made of shorter ones.
//! - A batch that would need much scratch goes through its passes a chunk at a time.

mod chunks;
mod cufft;
mod fourier;
mod fusing;
mod limits;
mod long;
mod operands;
mod reduction;
mod scratch;
mod sites;
mod steps;
mod trigonometric;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::{panic, slice, thread};

pub(super) use self::cufft::CufftCalls;
pub(crate) use chunks::batch_rank;
pub(super) use operands::chunk_axis;

use super::fused::Sink;
use super::map::Map;
use super::pass::{Core, Pass, PassList, Role};
use super::{Job, Lower, Parameter, Specialization, Target};
use crate::axes::PerAxis;
use crate::ir::{ArrayRef, Assignment, Buffer, Move, Node, Op, Route, Stage, Transform, Type};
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

pub(crate) fn plan(mut job: Job, parameters: Vec<Parameter>, target: &Target) -> Result<PassList> {
    /// The planner recurses, and takes up to this much stack for each level of the graph.
    const STACK_BYTES: usize = 64 << 10;
    long::with_short_transforms(&mut job.assignments, target);
    let depths = job.assignments.iter().map(|each| each.value.depth());
    let depth = depths.fold(0, usize::max);
    if depth <= 24 {
        return plan_here(job, parameters, target);
    }
    thread::scope(|scope| {
        let builder = thread::Builder::new().stack_size(depth * STACK_BYTES);
        let planning = builder.spawn_scoped(scope, || plan_here(job, parameters, target));
        let planned = planning.map_err(|_| Error::out_of_host_memory())?.join();
        planned.unwrap_or_else(|cause| panic::resume_unwind(cause))
    })
}

fn plan_here(job: Job, parameters: Vec<Parameter>, target: &Target) -> Result<PassList> {
    let mut outputs = parameters.iter().filter(|parameter| parameter.is_writable);
    outputs.try_for_each(|output| output.layout.check_writable())?;
    let size = |each: &Assignment| bytes_of(each.place.shape(), each.place.element());
    let mut planner = Planner {
        target,
        parameters: &parameters,
        scratch: job.assignments.iter().map(size).collect(),
        whole_scratch: (0..job.assignments.len()).collect(),
        has_fused_transform: false,
        chunk: PerAxis::new(),
        passes: Vec::new(),
        exclusive: HashSet::new(),
        resolved: HashMap::new(),
        shared: Vec::new(),
    };
    let mut assignments = job.assignments;
    assignments.retain(|each| each.value.count() > 0);
    let mut phases = Vec::new();
    if job.is_simultaneous && !assignments.is_empty() {
        phases = planner.phases(&limits::with_small_stages(&assignments))?;
    } else {
        for assignment in &assignments {
            phases.extend(planner.phases(slice::from_ref(assignment))?);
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
    /// The scratch buffers that hold a whole array. The others hold one chunk.
    whole_scratch: Vec<usize>,
    has_fused_transform: bool,

    // The rest is for the phase that is being planned.
    /// The extents of its leading axes. Nodes and their arrays keep the whole shape.
    chunk: PerAxis<usize>,
    passes: Vec<Pass>,
    /// The nodes that only one stage reads.
    exclusive: HashSet<usize>,
    /// Each node whose passes are planned, and what is left of it for its readers to compute.
    resolved: HashMap<usize, (Node, Node)>,
    /// The scratch that more than one stage reads.
    shared: Vec<Buffer>,
}

impl Planner<'_> {
    /// Adds the passes for assignments of one shape, the last of which writes them all.
    fn assign(&mut self, group: &[Assignment]) -> Result<()> {
        if let [only] = group
            && let (Some(Move::Reshape), Some(_)) = (only.value.origin(), only.place.as_array())
            && let flat = only.moved(&Move::Reshape, only.value.operands()[0].shape())
            && flat.place.as_array().is_some()
        {
            return self.assign(&[flat]);
        }
        let values = Vec::from_iter(group.iter().map(|each| each.value.clone()));
        let output = match group {
            [only] if only.value.op().ends_stage() => only.place.as_array(),
            _ => None,
        };
        let is_bare = output.is_some_and(|output| output.element == values[0].element());
        let site = self.direct(&values).into_iter().next();
        let mut replaced = None;
        match site.as_ref().map(|site| (site, site.node.op())) {
            Some((site, Op::Transform(_)))
                if !is_bare && self.fuse(site, Sink::Store(group.to_vec()))?.is_some() =>
            {
                return Ok(());
            }
            Some((site, Op::Reduce(..))) => {
                replaced = Some((site.node.clone(), self.reduction(&site.node)?))
            }
            _ => {}
        }
        let values = match (output, &replaced) {
            (Some(output), None) => vec![self.resolve(&values[0], Some(output))?],
            _ => self.resolve_all(&values, replaced)?,
        };
        self.map(&Vec::from_iter(
            group
                .iter()
                .zip(values)
                .map(|(each, value)| each.with_value(value)),
        ));
        // What was left to compute may have read the output, which now holds the value itself.
        if let Some(output) = output.filter(|_| is_bare) {
            let node = &group[0].value;
            self.resolved
                .insert(node.id(), (node.clone(), output.read()));
        }
        Ok(())
    }

    /// Plans the passes inside `values`, and gives what is left for a stage to compute. The first node
    /// of `replaced` gets no passes, and the second takes its place.
    fn resolve_all(
        &mut self,
        values: &[Node],
        replaced: Option<(Node, Node)>,
    ) -> Result<Vec<Node>> {
        fn visit(
            planner: &mut Planner<'_>,
            node: &Node,
            known: &mut HashMap<usize, Node>,
        ) -> Result<Node> {
            if node.is_pointwise() {
                return Ok(node.clone());
            } else if let Some(known) = known.get(&node.id()) {
                return Ok(known.clone());
            } else if node.op().ends_stage() {
                return planner.resolve(node, None);
            }
            let operands = node
                .operands()
                .iter()
                .map(|operand| visit(planner, operand, known));
            let resolved = node.with_operands(operands.collect::<Result<_>>()?);
            known.insert(node.id(), resolved.clone());
            Ok(resolved)
        }
        let mut known = HashMap::from_iter(replaced.map(|(old, new)| (old.id(), new)));
        values
            .iter()
            .map(|value| visit(self, value, &mut known))
            .collect()
    }

    /// Plans the passes of a node that ends a stage, once. They may write its value to `output`.
    fn resolve(&mut self, node: &Node, output: Option<&ArrayRef>) -> Result<Node> {
        if let Some((_, resolved)) = self.resolved.get(&node.id()) {
            return Ok(resolved.clone());
        }
        let output = output.filter(|output| output.element == node.element());
        let resolved = match node.op() {
            Op::Transform(transform) => self.transform(node, transform, output)?,
            Op::Kernel(call) => {
                let inputs = self.resolve_all(node.operands(), None)?;
                self.kernel(call, &inputs, node, output)
            }
            Op::Reduce(..) => {
                let reduction = self.reduction(node)?;
                self.store(&reduction).read()
            }
            _ => {
                let array = self.scratch_like(node);
                self.assign(&[array.assign(node.operands()[0].clone())])?;
                array.read()
            }
        };
        if let (false, Some(array)) = (self.exclusive.contains(&node.id()), resolved.as_array()) {
            self.shared.push(array.buffer.clone());
        }
        self.resolved
            .insert(node.id(), (node.clone(), resolved.clone()));
        Ok(resolved)
    }

    fn transform(
        &mut self,
        node: &Node,
        transform: &Transform,
        output: Option<&ArrayRef>,
    ) -> Result<Node> {
        let shape = transform.input_shape(node.operands()[0].shape());
        if bytes_of(&shape, Type::Index) / size_of::<i64>() > MAX_ELEMENTS << 8 {
            return Err(too_large(&shape));
        }
        if let Some(result) = self.fuse_alone(node, output)? {
            return Ok(result);
        }
        if transform.route == Some(Route::Fused) {
            let what = "the fused route";
            let reason = "for this transform on this device; leave the route open".into();
            return Err(Error::Unsupported { what, reason });
        }
        let source = self.source(node, transform)?;
        // cuFFT works in place only on the very same array.
        let output = output.filter(|output| {
            source
                .as_array()
                .is_none_or(|array| array.buffer != output.buffer || array == *output)
        });
        match transform.kind.is_trigonometric() {
            true => self.trigonometric(transform, source),
            false => self.fourier(transform, &source, output),
        }
    }

    /// What the transform `node` reads, cropped but not padded.
    fn source(&mut self, node: &Node, transform: &Transform) -> Result<Node> {
        let mut source = self.resolve_all(node.operands(), None)?.remove(0);
        let wanted = transform.input_shape(source.shape());
        while let Some(&Move::Pad {
            axis,
            start: 0,
            step: 1,
        }) = source.origin()
            && transform.has_axis(axis)
        {
            source = source.operands()[0].clone();
        }
        let kept = wanted
            .iter()
            .zip(source.shape())
            .map(|(wanted, given)| *wanted.min(given));
        Ok(source.resize(&PerAxis::from_iter(kept)))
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
            let array = match input.as_array() {
                Some(array) if self.suits_kernel(array) => array.clone(),
                given => {
                    let element = given.map_or(input.element(), |array| array.element);
                    let copy = self.new_scratch(input.shape(), 0..input.shape().len(), element);
                    self.map(&[copy.assign(input.clone())]);
                    copy
                }
            };
            operands.push(self.kernel_operand(&array, Role::Input));
        }
        let suits = |output: &&ArrayRef| {
            self.suits_kernel(output)
                && operands
                    .iter()
                    .all(|input| input.array.buffer != output.buffer)
        };
        let output = match output.filter(suits) {
            Some(output) => output.clone(),
            None => self.scratch_like(result),
        };
        operands.push(self.kernel_operand(&output, Role::Output));
        let core = Core::Kernel(Arc::clone(call));
        self.passes.push(Pass { core, operands });
        output.read()
    }

    /// Whether a job's own kernel can use `array`. It moves complex numbers whole.
    fn suits_kernel(&self, array: &ArrayRef) -> bool {
        array.layout.is_packed()
            && (!array.element.is_complex() || self.is_aligned(&self.operand(array, Role::Input)))
    }

    /// Adds the pass for assignments of one shape that need no other, if there is anything to do.
    pub(super) fn map(&mut self, group: &[Assignment]) {
        let is_done = |each: &&Assignment| {
            each.value
                .as_array()
                .is_some_and(|array| Some(array) == each.place.as_array())
        };
        let group = Vec::from_iter(group.iter().filter(|each| !is_done(each)).cloned());
        if group.is_empty() {
            return;
        }
        let pass = Map::pass(Stage::assigning(&group, &[]), self);
        let (inputs, outputs) = pass.operands.split_at(pass.operands.len() - group.len());
        let rank = group[0].value.shape().len();
        if !outputs
            .iter()
            .any(|output| inputs.iter().any(|input| output.clobbers(input, rank)))
        {
            return self.passes.push(pass);
        }
        let (copies, moves): (Vec<_>, Vec<_>) =
            group.iter().map(|each| self.through_scratch(each)).unzip();
        self.map(&copies);
        self.map(&moves);
    }

    /// The same in two steps, of which only the second writes the target.
    fn through_scratch(&mut self, assignment: &Assignment) -> (Assignment, Assignment) {
        let (shape, element) = (assignment.value.shape(), assignment.target().element);
        let copy = self.new_scratch(shape, 0..shape.len(), element);
        (
            copy.assign(assignment.value.clone()),
            assignment.with_value(copy.read()),
        )
    }

    /// Computes `value`, which needs no other pass, into new scratch.
    fn store(&mut self, value: &Node) -> ArrayRef {
        let array = self.scratch_like(value);
        self.map(&[array.assign(value.clone())]);
        array
    }

    /// Row-major scratch for `value`.
    fn scratch_like(&mut self, value: &Node) -> ArrayRef {
        self.new_scratch(value.shape(), 0..value.shape().len(), value.element())
    }
}

/// The order of the axes in `output`, outermost first, or else row-major.
fn memory_order(output: Option<&ArrayRef>, rank: usize) -> PerAxis<usize> {
    output.map_or_else(|| (0..rank).collect(), |output| output.layout.order())
}

fn too_large(shape: &[usize]) -> Error {
    Error::invalid("shape", format!("{shape:?} is too large to transform"))
}
