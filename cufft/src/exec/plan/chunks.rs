//! Cuts an assignment into chunks along its leading axes, so that its scratch does not grow with
//! the batch.

use std::collections::HashMap;

use super::Planner;
use crate::Result;
use crate::axes::PerAxis;
use crate::exec::pass::{Chunks, Phase};
use crate::ir::{Assignment, Buffer, Node, Op};

impl Planner<'_> {
    /// A phase for the whole chunks, and further ones for those that are short.
    pub(super) fn phases(&mut self, assignment: &Assignment) -> Result<Vec<Phase>> {
        let (assignment, batch) = match &assignment.chunk {
            Some(chunk) => (
                assignment.clone(),
                assignment.value.shape()[..chunk.len()].into(),
            ),
            None => with_batch(assignment),
        };
        let chunk = match &assignment.chunk {
            Some(chunk) => chunk.clone(),
            None => {
                let had_fused_transform = self.has_fused_transform;
                let passes = self.passes(&assignment, PerAxis::new())?;
                let whole = [Phase {
                    chunks: PerAxis::new(),
                    passes,
                }];
                let chunk = self.choose_chunk(
                    &batch,
                    self.allocate(&whole).iter().map(|range| range.end).max(),
                );
                if chunk.is_empty() {
                    return Ok(whole.into());
                }
                self.has_fused_transform = had_fused_transform;
                chunk
            }
        };
        let mut cuts = vec![PerAxis::new()];
        for (&extent, &total) in chunk.iter().zip(&batch) {
            let (count, rest) = (total / extent, total % extent);
            let whole = Chunks {
                start: 0,
                extent,
                count,
            };
            let short = Chunks {
                start: total - rest,
                extent: rest,
                count: 1,
            };
            let parts = [whole, short]
                .into_iter()
                .filter(|part| part.extent * part.count > 0);
            let longer = |outer: PerAxis<Chunks>| {
                parts
                    .clone()
                    .map(move |part| outer.iter().copied().chain([part]).collect())
            };
            cuts = cuts.into_iter().flat_map(longer).collect();
        }
        let phase = |chunks: PerAxis<Chunks>| {
            let passes =
                self.passes(&assignment, chunks.iter().map(|part| part.extent).collect())?;
            Ok(Phase { chunks, passes })
        };
        cuts.into_iter().map(phase).collect()
    }

    /// The extents of a chunk, up to the last axis that is cut. The whole batch needs `bytes`.
    fn choose_chunk(&self, batch: &[usize], bytes: Option<usize>) -> PerAxis<usize> {
        let bytes = bytes.unwrap_or(0);
        if bytes <= self.target.scratch_bytes {
            return PerAxis::new();
        }
        let workers = self.target.workers();
        let entry_bytes = bytes.div_ceil(batch.iter().product());
        let mut most = (self.target.scratch_bytes * workers / entry_bytes).max(workers);
        for (axis, &total) in batch.iter().enumerate().rev() {
            if total > most {
                let mut chunk = PerAxis::from_elem(1, axis);
                chunk.push(total.div_ceil(total.div_ceil(most)));
                return chunk;
            }
            most /= total;
        }
        PerAxis::new()
    }
}

/// The extents of the leading axes whose entries can be computed apart.
///
/// If the value is a sum, its axis can be one of them. The assignment that is returned then adds each
/// chunk's terms to those of the chunks before.
fn with_batch(assignment: &Assignment) -> (Assignment, PerAxis<usize>) {
    let Assignment { target, value, .. } = assignment;
    let mut analysis = Analysis {
        target: &target.buffer,
        known: HashMap::new(),
    };
    if let (Op::Sum(axis), [term], None) = (value.op(), value.operands(), &assignment.coordinates)
        && value.element() == target.element
        && analysis.batch_rank(term).is_some_and(|rank| rank > *axis)
    {
        // The axis has one entry here, so its index is where the chunk starts.
        let earlier = Node::index(value.shape(), *axis).select(target.read(), 0.0);
        let continued = Assignment {
            value: value + earlier,
            ..assignment.clone()
        };
        return (continued, term.shape()[..=*axis].into());
    }
    let rank = analysis.batch_rank(value).unwrap_or(value.shape().len());
    (assignment.clone(), value.shape()[..rank].into())
}

struct Analysis<'a> {
    target: &'a Buffer,
    known: HashMap<usize, Option<usize>>,
}

impl Analysis<'_> {
    /// How many leading axes of `node` only repeat it. It is `None` if any part can be computed from
    /// any chunk, since the expression needs no scratch and does not read the target.
    fn batch_rank(&mut self, node: &Node) -> Option<usize> {
        if let Some(&known) = self.known.get(&node.id()) {
            return known;
        }
        let rank = node.shape().len();
        let limit = |(number, operand): (usize, &Node)| {
            let own = self.batch_rank(operand)?;
            Some(match node.op() {
                Op::Gather(axes) if number == 0 => {
                    let follows = |&axis: &usize| axes[axis] == Some(axis);
                    (0..own).take_while(follows).count()
                }
                _ if operand.shape().len() == rank => own,
                _ => 0,
            })
        };
        let of_operands = node.operands().iter().enumerate().filter_map(limit).min();
        let own = match node.op() {
            Op::Array(array) if array.buffer == *self.target => Some(rank),
            Op::Sum(axis) => Some(*axis),
            Op::Transform(transform) => transform.axes.iter().map(|axis| axis.index).min(),
            Op::Kernel(_) => Some(0),
            _ => None,
        };
        let batch_rank = own.into_iter().chain(of_operands).min();
        self.known.insert(node.id(), batch_rank);
        batch_rank
    }
}
