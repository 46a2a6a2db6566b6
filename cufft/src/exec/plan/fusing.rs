//! Offers a transform to the fused route, with the stages around it, and adds the kernels.

use std::slice;

use super::sites::Site;
use super::{Planner, memory_order};
use crate::Result;
use crate::axes::PerAxis;
use crate::exec::fused::{self, Filter, Kernel, Plan, Request, Sink};
use crate::exec::pass::{Core, Pass, Role};
use crate::ir::{ArrayRef, Kind, Move, Node, Op, Route, Transform, Type};

impl Planner<'_> {
    /// The result of the transform `node` on the fused route, in `output` or else in scratch.
    pub(super) fn fuse_alone(
        &mut self,
        node: &Node,
        output: Option<&ArrayRef>,
    ) -> Result<Option<Node>> {
        let order = memory_order(output, node.shape().len());
        let scratch = self.new_scratch(node.shape(), order.into_iter(), node.element());
        // Going through scratch takes a further pass, so it is only for a route that is forced.
        let is_forced = matches!(node.op(), Op::Transform(transform) if transform.route.is_some());
        let scratch = Some(&scratch).filter(|_| output.is_none() || is_forced);
        let site = Site {
            node: node.clone(),
            path: Vec::new(),
        };
        for array in output.into_iter().chain(scratch) {
            if self
                .fuse(&site, Sink::Store(vec![array.assign(node.clone())]))?
                .is_some()
            {
                return Ok(Some(array.read()));
            }
        }
        Ok(None)
    }

    /// Takes the fused route for the transform at `site` and the `sink` that reads it, if that can be
    /// done and is either forced or faster.
    pub(super) fn fuse(&mut self, site: &Site, mut sink: Sink) -> Result<Option<Plan>> {
        let (Some(resources), Op::Transform(last)) = (self.target.resources, site.node.op()) else {
            return Ok(None);
        };
        if last.route == Some(Route::General) || !fused::takes(last) {
            return Ok(None);
        }
        let values = self.resolve_all(&sink.values(), Some(with_placeholder(&site.node)))?;
        sink.set_values(values);
        // The kernel skips what is cropped straight away, and stores the rest where the other moves put it.
        let mut kept = PerAxis::from_iter(site.node.shape().iter().map(|&extent| (0, extent)));
        let mut path = &site.path[..];
        while let [outer @ .., step] = path
            && let Move::Slice {
                axis,
                start,
                step: 1,
            } = step.how
            && last.has_axis(axis)
        {
            (kept[axis], path) = ((kept[axis].0 + start, step.to[axis]), outer);
        }
        for step in path {
            sink.change(|node| node.moved(step.how.inverse(&step.from), &step.from));
        }

        let operand = &site.node.operands()[0];
        let inner = self
            .direct(slice::from_ref(operand))
            .into_iter()
            .find(|inner| {
                inner.path.is_empty()
                    && matches!(inner.node.op(), Op::Transform(first) if is_undone_by(first, last))
            });
        for inner in inner.iter().map(Some).chain([None]) {
            let node = inner.map_or(&site.node, |inner| &inner.node);
            let Op::Transform(transform) = node.op() else {
                unreachable!("both are transforms");
            };
            let filter = match inner {
                Some(_) => Some(Filter {
                    value: self
                        .resolve_all(slice::from_ref(operand), Some(with_placeholder(node)))?
                        .remove(0),
                    inverse: last,
                }),
                None => None,
            };
            let source = self.source(node, transform)?;
            let request = Request::new(
                self,
                &resources,
                source,
                transform,
                filter,
                sink.clone(),
                &kept,
            );
            if let Some(plan) = fused::choose(self, &request) {
                (plan.copies.iter()).for_each(|copy| self.map(slice::from_ref(copy)));
                plan.kernels
                    .iter()
                    .for_each(|kernel| self.push_kernel(kernel));
                self.has_fused_transform = true;
                return Ok(Some(plan));
            }
        }
        Ok(None)
    }

    fn push_kernel(&mut self, kernel: &Kernel) {
        let (call, mut operands) = kernel.call(self);
        if kernel.counters() > 0 {
            // Two counters fit in each index.
            let words = kernel.counters().div_ceil(2);
            let counters = self.new_scratch(&[], 0..0, Type::Index);
            *self.scratch.last_mut().expect("it was just added") *= words;
            let counters = ArrayRef::packed(counters.buffer, Type::Index, &[words]);
            let operands_to_clear = vec![self.moving(counters.clone(), |_| 0, Role::Output)];
            self.passes.push(Pass {
                core: Core::Clear,
                operands: operands_to_clear,
            });
            operands.push(self.moving(counters, |_| 0, Role::Overwritten));
        }
        let core = Core::Kernel(call.into());
        self.passes.push(Pass { core, operands });
    }
}

fn with_placeholder(node: &Node) -> (Node, Node) {
    (
        node.clone(),
        Node::placeholder(node.shape(), node.element()),
    )
}

/// Whether `second` goes back over the very axes and lengths of `first`.
fn is_undone_by(first: &Transform, second: &Transform) -> bool {
    let are_opposite = match (first.kind, second.kind) {
        (Kind::Forward, Kind::Inverse) | (Kind::Inverse, Kind::Forward) => true,
        (Kind::RealForward, Kind::RealInverse) => first.last_axis() == second.last_axis(),
        _ => false,
    };
    are_opposite
        && first.route != Some(Route::General)
        && first.axes.len() == second.axes.len()
        && first.axes.iter().all(|axis| second.axes.contains(axis))
}
