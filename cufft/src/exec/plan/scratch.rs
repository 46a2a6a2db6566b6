//! Places the scratch buffers in one workspace. Those that are never needed at once share memory.

use std::ops::Range;

use super::Planner;
use crate::backend::ALIGNMENT;
use crate::exec::pass::Phase;
use crate::ir::Buffer;

impl Planner<'_> {
    /// The bytes that each scratch buffer takes, for these phases.
    pub(super) fn allocate(&self, phases: &[Phase]) -> Vec<Range<usize>> {
        // Each buffer that is used, with the numbers of the passes that it must outlast.
        let mut lifetimes: Vec<(usize, Range<usize>)> = Vec::new();
        let mut first = 0;
        for phase in phases {
            let whole = first..first + phase.passes.len();
            for (number, pass) in whole.clone().zip(&phase.passes) {
                for buffer in pass.operands.iter().map(|operand| &operand.array.buffer) {
                    let Buffer::Scratch(scratch) = *buffer else {
                        continue;
                    };
                    let needed = if self.is_local(buffer) {
                        number..number + 1
                    } else {
                        whole.clone()
                    };
                    match lifetimes.iter_mut().find(|(known, _)| *known == scratch) {
                        Some((_, lifetime)) => lifetime.end = needed.end,
                        None => lifetimes.push((scratch, needed)),
                    }
                }
            }
            first = whole.end;
        }
        lifetimes.sort_by_key(|(scratch, _)| std::cmp::Reverse(self.scratch[*scratch]));

        let mut places = vec![0..0; self.scratch.len()];
        for (placed, (scratch, lifetime)) in lifetimes.iter().enumerate() {
            let rivals = lifetimes[..placed].iter();
            let rivals = rivals
                .filter(|(_, other)| other.start < lifetime.end && lifetime.start < other.end);
            let mut taken = Vec::from_iter(rivals.map(|(rival, _)| places[*rival].clone()));
            taken.sort_by_key(|range| range.start);
            let bytes = self.scratch[*scratch];
            let start = taken
                .iter()
                .fold(0, |start, range| match start + bytes <= range.start {
                    true => start,
                    false => start.max(range.end.next_multiple_of(ALIGNMENT)),
                });
            places[*scratch] = start..start + bytes;
        }
        places
    }
}
