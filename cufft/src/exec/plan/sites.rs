//! Finds the transforms and reductions that can share a pass with the stage that reads them.

use std::collections::{HashMap, HashSet};

use super::Planner;
use crate::axes::PerAxis;
use crate::ir::{Assignment, Move, Node, Op, nodes};

/// A node that ends a stage, and each of whose elements goes into at most one element of its readers.
pub(super) struct Site {
    pub node: Node,
    /// The moves on the way down from those readers.
    pub path: Vec<Step>,
}

#[derive(Clone, PartialEq)]
pub(super) struct Step {
    pub how: Move,
    pub from: PerAxis<usize>,
    pub to: PerAxis<usize>,
}

/// The nodes that a single stage reads: that of one of the `groups`, or the one before a node that
/// ends a stage.
pub(super) fn exclusive(groups: &[Vec<Assignment>]) -> HashSet<usize> {
    // The one stage that reads each node, if there is just one.
    let mut readers = HashMap::<usize, Option<usize>>::new();
    let read = |readers: &mut HashMap<_, _>, node: &Node, stage: Option<usize>| {
        if !node.is_pointwise() {
            let known = readers.entry(node.id()).or_insert(stage);
            *known = stage.filter(|_| *known == stage);
        }
    };
    for (number, group) in groups.iter().enumerate() {
        group
            .iter()
            .for_each(|each| read(&mut readers, &each.value, Some(number)));
    }
    let all = nodes(groups.iter().flatten().map(|each| &each.value));
    for node in Vec::from_iter(all.filter(|node| !node.is_pointwise()))
        .into_iter()
        .rev()
    {
        let stage = if node.op().ends_stage() {
            Some(node.id())
        } else {
            readers[&node.id()]
        };
        node.operands()
            .iter()
            .for_each(|operand| read(&mut readers, operand, stage));
    }
    readers
        .into_iter()
        .filter_map(|(node, stage)| stage.map(|_| node))
        .collect()
}

#[derive(Default)]
struct Search {
    /// The way to each node, if all ways agree and can be inverted.
    paths: HashMap<usize, Option<Vec<Step>>>,
    found: Vec<Node>,
}

impl Search {
    fn visit(&mut self, node: &Node, mut path: Option<Vec<Step>>) {
        match self.paths.get(&node.id()) {
            _ if node.is_pointwise() => return,
            Some(known) if known.is_none() || *known == path => return,
            Some(_) => path = None,
            None if node.op().ends_stage() => self.found.push(node.clone()),
            None => {}
        }
        self.paths.insert(node.id(), path.clone());
        for (number, operand) in node.operands().iter().enumerate() {
            let deeper = match (node.op(), node.origin()) {
                (op, _) if op.ends_stage() => return,
                (Op::Function(_), _) if operand.shape() == node.shape() => path.clone(),
                (_, Some(Move::Pad { .. }) | None) => None,
                (_, Some(how)) => path.clone().filter(|_| number == 0).map(|path| {
                    let (from, to) = (operand.shape().into(), node.shape().into());
                    extended(
                        path,
                        Step {
                            how: how.clone(),
                            from,
                            to,
                        },
                    )
                }),
            };
            self.visit(operand, deeper);
        }
    }
}

fn extended(mut path: Vec<Step>, step: Step) -> Vec<Step> {
    let undoes = |outer: &mut Step| {
        step.how.is_bijective()
            && outer.to == step.from
            && outer.how == step.how.inverse(&step.from)
    };
    if path.pop_if(undoes).is_none() {
        path.push(step);
    }
    path
}

impl Planner<'_> {
    /// The transforms and then the reductions that only the stage of `values` reads, and that have no
    /// passes yet. The values have one shape.
    pub(super) fn direct(&self, values: &[Node]) -> Vec<Site> {
        let mut search = Search::default();
        values
            .iter()
            .for_each(|value| search.visit(value, Some(Vec::new())));
        search.found.retain(|node| {
            matches!(node.op(), Op::Transform(_) | Op::Reduce(..))
                && self.exclusive.contains(&node.id())
                && !self.resolved.contains_key(&node.id())
        });
        search
            .found
            .sort_by_key(|node| matches!(node.op(), Op::Reduce(..)));
        let site = |node: Node| {
            Some(Site {
                path: search.paths.remove(&node.id())??,
                node,
            })
        };
        search.found.into_iter().filter_map(site).collect()
    }
}
