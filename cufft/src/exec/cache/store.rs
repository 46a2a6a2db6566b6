//! What the cache holds, and the order in which it lets go.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry::Occupied;
use std::sync::{Arc, Mutex};

use super::Status;
use crate::exec::constants::Resident;
use crate::exec::{Binding, Parameter, Program, Workspace};
use crate::ir::Key;
use crate::{Device, Stream};

/// How many workspaces are kept, over all streams.
const MAX_WORKSPACES: usize = 64;

/// One description, on one device, for one list of arrays.
pub(super) struct Entry {
    pub program: Arc<Mutex<Program>>,
    device: Device,
    description: Box<dyn Key>,
    parameters: Vec<Parameter>,
    constants: Vec<Arc<Resident>>,
    plan_bytes: usize,
    last_use: u64,
}

impl Entry {
    pub(super) fn new(device: &Device, description: Box<dyn Key>, program: Program) -> Self {
        Self {
            device: device.clone(),
            description,
            parameters: program.list().parameters.clone(),
            constants: program.constants().cloned().collect(),
            plan_bytes: program.plan_bytes(),
            program: Arc::new(Mutex::new(program)),
            last_use: 0,
        }
    }
}

/// A workspace that no call is using.
pub(super) struct Idle {
    stream: Stream,
    workspace: Workspace,
    last_use: u64,
}

#[derive(Default)]
pub(super) struct Store {
    /// By a hash of the arrays and of the description's type.
    entries: BTreeMap<u64, Vec<Entry>>,
    /// The oldest is first.
    workspaces: Vec<Idle>,
    /// How many entries hold the constant at each address. Its bytes count once.
    constant_users: BTreeMap<usize, usize>,
    pub status: Status,
}

/// What has left the store. Dropping it waits for its work, so that happens outside the lock.
#[derive(Default)]
pub(super) struct Evicted {
    entries: Vec<Entry>,
    workspaces: Vec<Workspace>,
}

impl Evicted {
    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.workspaces.is_empty()
    }
}

impl Store {
    fn now(&self) -> u64 {
        self.status.hits + self.status.misses
    }

    #[inline]
    pub(super) fn find(
        &mut self,
        hash: u64,
        device: &Device,
        description: &impl Key,
        arguments: &[Binding<'_>],
    ) -> Option<Arc<Mutex<Program>>> {
        let now = self.now() + 1;
        let is_wanted = |entry: &&mut Entry| {
            let mut pairs = entry.parameters.iter().zip(arguments);
            // The CPU device holds a program for as long as it computes, so threads each get their own.
            (device.is_cuda() || Arc::strong_count(&entry.program) == 1)
                && entry.device == *device
                && entry.parameters.len() == arguments.len()
                && pairs.all(|(own, given)| {
                    own.describes(given) && own.is_aligned == given.is_aligned()
                })
                && description.equals(&*entry.description)
        };
        let bucket = self.entries.get_mut(&hash);
        let Some(entry) = bucket.and_then(|bucket| bucket.iter_mut().find(is_wanted)) else {
            self.status.misses += 1;
            return None;
        };
        self.status.hits += 1;
        entry.last_use = now;
        Some(Arc::clone(&entry.program))
    }

    pub(super) fn insert(&mut self, hash: u64, mut entry: Entry, evicted: &mut Evicted) {
        let constants = entry.constants.iter().map(|constant| constant.buffer.len());
        if entry.plan_bytes + constants.sum::<usize>() > self.status.limits.bytes {
            return evicted.entries.push(entry);
        }
        for constant in &entry.constants {
            let users = self
                .constant_users
                .entry(Arc::as_ptr(constant).addr())
                .or_default();
            self.status.bytes += if *users == 0 {
                constant.buffer.len()
            } else {
                0
            };
            *users += 1;
        }
        self.status.bytes += entry.plan_bytes;
        self.status.entries += 1;
        entry.last_use = self.now();
        self.entries.entry(hash).or_default().push(entry);
    }

    fn evict_entry(&mut self, hash: u64, index: usize, evicted: &mut Evicted) {
        let Occupied(mut bucket) = self.entries.entry(hash) else {
            return;
        };
        let entry = bucket.get_mut().remove(index);
        if bucket.get().is_empty() {
            bucket.remove();
        }
        for constant in &entry.constants {
            if let Occupied(mut users) = self.constant_users.entry(Arc::as_ptr(constant).addr()) {
                *users.get_mut() -= 1;
                if *users.get() == 0 {
                    users.remove();
                    self.status.bytes -= constant.buffer.len();
                }
            }
        }
        self.status.bytes -= entry.plan_bytes;
        self.status.entries -= 1;
        evicted.entries.push(entry);
    }

    /// The stream's workspace, or an empty one.
    pub(super) fn take_workspace(&mut self, stream: &Stream) -> Workspace {
        let found = self
            .workspaces
            .iter()
            .rposition(|idle| idle.stream == *stream);
        found.map_or_else(Workspace::default, |index| self.remove_workspace(index))
    }

    pub(super) fn return_workspace(
        &mut self,
        stream: &Stream,
        workspace: Workspace,
        evicted: &mut Evicted,
    ) {
        if !(1..=self.status.limits.bytes).contains(&workspace.bytes()) {
            return evicted.workspaces.push(workspace);
        }
        self.status.bytes += workspace.bytes();
        self.workspaces.push(Idle {
            stream: stream.clone(),
            workspace,
            last_use: self.now(),
        });
    }

    fn remove_workspace(&mut self, index: usize) -> Workspace {
        let idle = self.workspaces.remove(index);
        self.status.bytes -= idle.workspace.bytes();
        idle.workspace
    }

    /// Each entry, with its hash and its index among those of that hash.
    fn all_entries(&self) -> impl Iterator<Item = (u64, usize, &Entry)> {
        (self.entries.iter()).flat_map(|(&hash, bucket)| {
            bucket
                .iter()
                .enumerate()
                .map(move |(index, entry)| (hash, index, entry))
        })
    }

    /// Evicts what is oldest, until the rest is within the limits.
    #[inline]
    pub(super) fn shrink(&mut self, evicted: &mut Evicted) {
        loop {
            let Status {
                entries,
                bytes,
                limits,
                ..
            } = self.status;
            let has_many_workspaces = self.workspaces.len() > MAX_WORKSPACES;
            if bytes <= limits.bytes && entries <= limits.entries && !has_many_workspaces {
                return;
            }
            let oldest = self
                .all_entries()
                .map(|(hash, index, entry)| (entry.last_use, hash, index))
                .min();
            let is_older =
                |idle: &Idle| oldest.is_none_or(|(last_use, ..)| idle.last_use <= last_use);
            if has_many_workspaces
                || (bytes > limits.bytes && self.workspaces.first().is_some_and(is_older))
            {
                evicted.workspaces.push(self.remove_workspace(0));
            } else if let Some((_, hash, index)) = oldest {
                self.evict_entry(hash, index, evicted);
            }
        }
    }

    /// Evicts all that is on the chosen devices.
    pub(super) fn remove(
        &mut self,
        mut is_chosen: impl FnMut(&Device) -> bool,
        evicted: &mut Evicted,
    ) {
        let chosen = self
            .all_entries()
            .filter(|(.., entry)| is_chosen(&entry.device));
        for (hash, index) in Vec::from_iter(chosen.map(|(hash, index, _)| (hash, index)))
            .into_iter()
            .rev()
        {
            self.evict_entry(hash, index, evicted);
        }
        for index in (0..self.workspaces.len()).rev() {
            if is_chosen(self.workspaces[index].stream.device()) {
                evicted.workspaces.push(self.remove_workspace(index));
            }
        }
    }
}
