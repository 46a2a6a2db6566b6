//! Cuts a step along its leading axes into chunks, so that its scratch does not grow with the batch.

use std::collections::{HashMap, HashSet};

use super::Planner;
use super::steps::reads;
use crate::Result;
use crate::axes::PerAxis;
use crate::exec::pass::{Chunks, Phase};
use crate::ir::{ArrayRef, Assignment, Follow, Node, Op, nodes, rewrite};

impl Planner<'_> {
    /// The phases of assignments that happen at once.
    pub(super) fn phases(&mut self, step: &[Assignment]) -> Result<Vec<Phase>> {
        if let Some(chunk) = &step[0].chunk {
            return self.chunked(step, &step[0].value.shape()[..chunk.len()], chunk);
        }
        let had_fused_transform = self.has_fused_transform;
        let whole = vec![Phase {
            chunks: PerAxis::new(),
            passes: self.passes(step, PerAxis::new())?,
        }];
        let is_local = |(scratch, _): &(usize, _)| !self.whole_scratch.contains(scratch);
        let ranges = self
            .allocate(&whole)
            .into_iter()
            .enumerate()
            .filter(is_local);
        let bytes = ranges.map(|(_, range)| range.end).fold(0, usize::max);
        if bytes <= self.target.scratch_bytes {
            return Ok(whole);
        }
        let has_fused_transform =
            std::mem::replace(&mut self.has_fused_transform, had_fused_transform);
        if let Some((first, rest)) = self.hoist(step) {
            let mut phases = self.phases(&[first])?;
            phases.extend(self.phases(&rest)?);
            return Ok(phases);
        }
        let (step, batch) = with_batch(step);
        let chunk = self.choose_chunk(&batch, bytes);
        if chunk.is_empty() {
            self.has_fused_transform = has_fused_transform;
            return Ok(whole);
        }
        self.chunked(&step, &batch, &chunk)
    }

    /// Takes out the first node that keeps `step` from being cut: a value that the whole batch shares,
    /// or a reduction over the batch. It gives the assignment that computes it, and the new step.
    fn hoist(&mut self, step: &[Assignment]) -> Option<(Assignment, Vec<Assignment>)> {
        let values = Vec::from_iter(step.iter().map(|each| each.value.clone()));
        let mut analysis = Analysis::new(|_| None);
        let obstacle = nodes(&values).find_map(|node| match node.op() {
            Op::Function(_) => node.operands().iter().find(|operand| {
                let (own, whole) = (operand.shape(), node.shape());
                !operand.is_pointwise()
                    && operand.count() < node.count()
                    && (own.len() < whole.len() || own[0] < whole[0])
            }),
            Op::Reduce(_, axis)
                if continued(step).is_none_or(|(root, _)| root.id() != node.id()) =>
            {
                let rank = analysis.batch_rank(&node.operands()[0]);
                Some(node).filter(|_| {
                    rank.is_some_and(|rank| rank > *axis) && shares_no_pass(node, &values)
                })
            }
            _ => None,
        })?;
        let array = self.new_whole_scratch(obstacle.shape(), obstacle.element());
        let values = rewrite(&values, |old, operands| match old.id() == obstacle.id() {
            true => array.read(),
            false => old.with_operands(operands),
        });
        let rest = step
            .iter()
            .zip(values)
            .map(|(each, value)| each.with_value(value));
        Some((array.assign(obstacle.clone()), rest.collect()))
    }

    /// A phase for the whole chunks, and further ones for those that are short.
    fn chunked(
        &mut self,
        step: &[Assignment],
        batch: &[usize],
        chunk: &[usize],
    ) -> Result<Vec<Phase>> {
        let mut cuts = vec![PerAxis::new()];
        for (&extent, &total) in chunk.iter().zip(batch) {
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
            let passes = self.passes(step, chunks.iter().map(|part| part.extent).collect())?;
            Ok(Phase { chunks, passes })
        };
        cuts.into_iter().map(phase).collect()
    }

    /// The extents of a chunk, up to the last axis that is cut. The whole batch needs `bytes`.
    fn choose_chunk(&self, batch: &[usize], bytes: usize) -> PerAxis<usize> {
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

/// Whether no transform or reduction under `node` is read from elsewhere in the graph of `roots`.
fn shares_no_pass(node: &Node, roots: &[Node]) -> bool {
    let inside = HashSet::<usize>::from_iter(nodes([node]).map(Node::id));
    let outside = nodes(roots).filter(|other| !inside.contains(&other.id()));
    let mut read = outside.flat_map(Node::operands).chain(roots);
    read.all(|read| read.id() == node.id() || read.is_pointwise() || !inside.contains(&read.id()))
}

/// The value of a step that is just one reduction, and its axis. Its target can hold running totals.
fn continued(step: &[Assignment]) -> Option<(&Node, usize)> {
    let [Assignment { place, value, .. }] = step else {
        return None;
    };
    let holds_totals = place
        .as_array()
        .is_some_and(|target| target.element == value.element());
    match (value.op(), value.operands()) {
        (Op::Reduce(_, axis), [_]) if holds_totals && !reads(step, &step[0].target().buffer) => {
            Some((value, *axis))
        }
        _ => None,
    }
}

/// The extents of the leading axes whose entries can be computed apart.
///
/// If the value is a reduction, its axis can be one of them. The step that is returned then combines
/// each chunk's terms with those of the chunks before.
fn with_batch(step: &[Assignment]) -> (Vec<Assignment>, PerAxis<usize>) {
    // A chunk may read a target only where it writes it.
    let limit = |array: &ArrayRef| {
        let mut targets = step.iter().map(Assignment::target);
        let target = targets.find(|target| target.buffer == array.buffer)?;
        Some(if target == array {
            array.shape().len()
        } else {
            target.shared_rows(array).unwrap_or(0)
        })
    };
    let mut analysis = Analysis::new(|node: &Node| node.as_array().and_then(limit));
    if let Some((value, axis)) = continued(step)
        && let (&Op::Reduce(function, _), [term]) = (value.op(), value.operands())
        && analysis.batch_rank(term).is_some_and(|rank| rank > axis)
    {
        // The axis has one entry here, so its index is where the chunk starts.
        let is_later = Node::index(value.shape(), axis);
        let total = is_later.select(value.binary(function, &step[0].place), value);
        return (
            vec![step[0].with_value(total)],
            term.shape()[..=axis].into(),
        );
    }
    let mut batch = PerAxis::from_slice(step[0].value.shape());
    for Assignment { value, .. } in step {
        let common = batch
            .iter()
            .zip(value.shape())
            .take_while(|(a, b)| a == b)
            .count();
        batch.truncate(common.min(analysis.batch_rank(value).unwrap_or(common)));
    }
    (step.to_vec(), batch)
}

/// How many leading axes of `value` only repeat a computation on the same axes of `input`, so that
/// it would be the same with other extents there.
pub(crate) fn batch_rank(value: &Node, input: &Node) -> usize {
    let mut analysis =
        Analysis::new(|node: &Node| (node.id() == input.id()).then(|| input.shape().len()));
    analysis.counts_passes = false;
    let mut rank = analysis.batch_rank(value).unwrap_or(0);
    for node in nodes([value]) {
        let Some(_) = analysis.batch_rank(node) else {
            continue;
        };
        rank = rank.min(
            node.shape()
                .iter()
                .zip(input.shape())
                .take_while(|(a, b)| a == b)
                .count(),
        );
        // What does not come from the input must be the same for all of the batch.
        for other in node
            .operands()
            .iter()
            .filter(|other| analysis.batch_rank(other).is_none())
        {
            let added = node.shape().len().saturating_sub(other.shape().len());
            rank = rank.min(
                added
                    + other
                        .shape()
                        .iter()
                        .take_while(|&&extent| extent == 1)
                        .count(),
            );
        }
    }
    rank
}

struct Analysis<F> {
    /// The most leading axes along which a leaf may be cut, if that is limited.
    limit: F,
    /// Whether every node with passes of its own is cut too, and not only those over such leaves.
    counts_passes: bool,
    known: HashMap<usize, Option<usize>>,
}

impl<F: Fn(&Node) -> Option<usize>> Analysis<F> {
    fn new(limit: F) -> Self {
        Self {
            limit,
            counts_passes: true,
            known: HashMap::new(),
        }
    }

    /// How many leading axes of `node` only repeat it. It is `None` if any part can be computed from
    /// any chunk, since the node needs no scratch and reads no limited leaf.
    fn batch_rank(&mut self, node: &Node) -> Option<usize> {
        if let Some(&known) = self.known.get(&node.id()) {
            return known;
        }
        let rank = node.shape().len();
        let limit = |(number, operand): (usize, &Node)| {
            let own = self.batch_rank(operand)?;
            Some(match node.op() {
                Op::Gather(gather) if number == 0 => {
                    let follows = |&axis: &usize| gather.axes[axis] == Follow::Axis(axis);
                    (0..own).take_while(follows).count()
                }
                _ if operand.shape().len() == rank => own,
                _ => 0,
            })
        };
        let of_operands = node.operands().iter().enumerate().filter_map(limit).min();
        let own = match node.op() {
            op if op.ends_stage() && !self.counts_passes && of_operands.is_none() => None,
            Op::Reduce(_, axis) => Some(*axis),
            Op::Transform(transform) => transform.axes.iter().map(|axis| axis.index).min(),
            Op::Kernel(_) => Some(0),
            Op::Stored => Some(rank),
            _ => (self.limit)(node),
        };
        let batch_rank = own.into_iter().chain(of_operands).min();
        self.known.insert(node.id(), batch_rank);
        batch_rank
    }
}
