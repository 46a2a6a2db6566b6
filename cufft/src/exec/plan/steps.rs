//! Orders assignments that happen at once, so that each reads the arrays as they were before.

use super::{Planner, sites};
use crate::Result;
use crate::axes::PerAxis;
use crate::exec::pass::Pass;
use crate::ir::{Assignment, Buffer, nodes};

/// The most outputs of one pass. A transposing map keeps a tile of each in shared memory.
const MAX_OUTPUTS: usize = 3;

impl Planner<'_> {
    /// The passes that compute one chunk of `step`.
    pub(super) fn passes(
        &mut self,
        step: &[Assignment],
        chunk: PerAxis<usize>,
    ) -> Result<Vec<Pass>> {
        self.chunk = chunk;
        self.resolved.clear();
        let mut groups: Vec<Vec<Assignment>> = Vec::new();
        for assignment in step {
            let has_room = |group: &&mut Vec<Assignment>| {
                group.len() < MAX_OUTPUTS && group[0].value.shape() == assignment.value.shape()
            };
            match groups.iter_mut().find(has_room) {
                Some(group) => group.push(assignment.clone()),
                None => groups.push(vec![assignment.clone()]),
            }
        }
        let mut deferred = Vec::new();
        if groups.len() > 1 {
            // Those that work in place go last. If a later one still reads the array, it is written at the end.
            groups.sort_by_cached_key(|group| {
                group.iter().any(|each| reads(step, &each.target().buffer))
            });
            for number in 0..groups.len() {
                let (earlier, later) = groups.split_at_mut(number + 1);
                for assignment in &mut earlier[number] {
                    if later
                        .iter()
                        .any(|group| reads(group, &assignment.target().buffer))
                    {
                        let (copy, finish) = self.through_scratch(assignment);
                        self.shared.push(copy.target().buffer.clone());
                        *assignment = copy;
                        deferred.push(finish);
                    }
                }
            }
        }
        self.exclusive = sites::exclusive(&groups);
        groups.iter().try_for_each(|group| self.assign(group))?;
        deferred.into_iter().for_each(|finish| self.map(&[finish]));
        Ok(std::mem::take(&mut self.passes))
    }
}

/// Whether any of their values reads `buffer`.
pub(super) fn reads(assignments: &[Assignment], buffer: &Buffer) -> bool {
    let mut all = nodes(assignments.iter().map(|each| &each.value));
    all.any(|node| node.as_array().is_some_and(|array| array.buffer == *buffer))
}
