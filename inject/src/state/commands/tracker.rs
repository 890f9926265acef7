//! Takes in each of the program's commands and waits, and gives the conflicts among them.

use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

use super::history::{Certainty, Use};
use super::label::Label;
use super::memories::{Mapping, Memories, Storage, Version};
use super::order::{End, Order, Place, Released};
use super::transfers::{Changed, Transfers, hull, overlap};
use crate::abi::objects::Id;
use crate::abi::system::lock;

/// The lock is never held over an OpenCL call.
pub fn tracker() -> MutexGuard<'static, Tracker> {
    static TRACKER: LazyLock<Mutex<Tracker>> = LazyLock::new(Mutex::default);
    lock(&TRACKER)
}

/// A command's use of one memory object.
pub struct Access {
    pub object: Id,
    /// Of a launch.
    pub parameter: Option<u32>,
    /// Counted from the object's first byte. Without any, it is all.
    pub rows: Option<Vec<Range<usize>>>,
    pub writes: bool,
    pub certainty: Certainty,
}

/// What a command does on the host's side.
#[derive(Default)]
pub enum Host {
    #[default]
    Nothing,
    /// It has none, and copies each row of its first access to that of its second.
    Copies,
    Reads(Vec<Range<usize>>),
    Writes(Range<usize>),
    /// It lends the host its one access, at these addresses.
    Maps {
        addresses: Range<usize>,
        for_writing: bool,
    },
    Unmaps {
        object: Id,
        address: usize,
    },
}

pub struct Command {
    pub label: Arc<Label>,
    pub place: Place,
    pub is_blocking: bool,
    pub accesses: Vec<Access>,
    pub host: Host,
}

pub enum NewMemory {
    /// With the host's addresses that are this memory, and whether anything is in it.
    Whole { size: usize, host: Range<usize>, is_set: bool },
    /// A sub-buffer or, without a range, an image over another memory.
    Part { parent: Id, range: Option<Range<usize>> },
}

pub enum Conflict {
    /// Nothing orders these two, and the second was released later.
    Unordered([Use; 2]),
    /// There are too many commands to tell whether this one is ordered after all that it must be.
    TooMany(Use),
    /// A mapping, and a kernel's use of its bytes.
    Mapped([Use; 2]),
    /// The source of a transfer, and the call in which we saw what the host had done to it.
    Changed { transfer: Arc<Label>, is_freed: bool, seen_in: Arc<Label> },
    /// Why the source of a transfer cannot be watched.
    Unwatched(Arc<Label>, String),
}

/// Each with the number of its storage.
type Uses = Vec<(usize, Use)>;

#[derive(Default)]
pub struct Tracker {
    pub order: Order<Uses>,
    pub memories: Memories,
    transfers: Transfers,
    /// Otherwise it follows only which bytes are set, and by what.
    pub finds_conflicts: bool,
    /// Whether the program may write its buffers in ways that we do not see.
    pub has_unseen_writes: bool,
}

fn changed(all: Vec<Changed>, seen_in: impl Fn() -> Arc<Label>) -> Vec<Conflict> {
    let conflict =
        |Changed { command, is_freed }| Conflict::Changed { transfer: command, is_freed, seen_in: seen_in() };
    all.into_iter().map(conflict).collect()
}

impl Tracker {
    pub fn add_memory(&mut self, id: Id, memory: NewMemory, made_by: Option<Label>) {
        match memory {
            NewMemory::Whole { size, host, is_set } => {
                let mut storage = Storage::default();
                storage.unset.extend((!is_set && size > 0).then_some(0..size));
                (storage.host, storage.last_write) = (host, made_by.map(|label| (label.into(), true)));
                self.memories.add(id, size, storage);
            }
            NewMemory::Part { parent, range } => self.memories.add_part(id, parent, range),
        }
    }

    /// A call is about to be made that may rightly change these addresses of the host's.
    pub fn before_change(&mut self, addresses: &Range<usize>, function: &'static str) -> Vec<Conflict> {
        changed(self.transfers.look(addresses), || Label::of_call(function).into())
    }

    /// The addresses at which the host has a mapping.
    pub fn mapped(&self, object: Id, address: usize) -> Option<Range<usize>> {
        let mapping = self.memories.storage(object)?.mappings.iter().find(|it| it.addresses.start == address)?;
        Some(mapping.addresses.clone())
    }

    /// There is none for a memory that may change with no command that we see.
    pub fn version(&self, id: Id) -> Option<Version> {
        let (number, storage) = (self.memories.object(id)?.storage, self.memories.storage(id)?);
        let is_open =
            !storage.host.is_empty() || !storage.mappings.is_empty() || self.has_unseen_writes || self.order.is_partial;
        (!is_open).then_some([number, storage.writes])
    }

    /// The storage of an access, and its rows there.
    fn locate(&self, access: &Access) -> Option<(usize, Vec<Range<usize>>, Certainty)> {
        let object = self.memories.object(access.object)?;
        let at = |byte: usize| object.bytes.start.saturating_add(byte).min(object.bytes.end);
        Some(match access.rows.as_ref().filter(|_| !object.is_view) {
            Some(rows) => {
                (object.storage, rows.iter().map(|row| at(row.start)..at(row.end)).collect(), access.certainty)
            }
            None => (object.storage, vec![object.bytes.clone()], access.certainty.min(Certainty::Possible)),
        })
    }

    /// For a command that the runtime has taken. One that blocks has ended.
    pub fn enqueued(&mut self, Command { label, place, is_blocking, accesses, host }: Command) -> Vec<Conflict> {
        let copied = matches!(host, Host::Copies).then(|| self.copied_unset(&accesses)).flatten();
        let found = |access: &Access| {
            let (storage, rows, certainty) = self.locate(access)?;
            let bytes = rows.into_iter().filter(|row| !row.is_empty()).collect();
            Some((
                storage,
                Use { command: label.clone(), parameter: access.parameter, bytes, writes: access.writes, certainty },
            ))
        };
        let mut uses: Uses = accesses.iter().filter_map(found).filter(|(_, it)| !it.bytes.is_empty()).collect();
        if let Host::Unmaps { object, address } = host {
            uses.extend(
                self.unmap(object, address).map(|(storage, it)| (storage, Use { command: label.clone(), ..it })),
            );
        }
        uses.iter().filter(|(_, it)| it.writes).for_each(|(storage, it)| self.write(*storage, it));
        if let Some((storage, unset)) = copied {
            self.memories.storages.entry(storage).and_modify(|storage| storage.unset.extend(unset));
        }

        let first = uses.first().cloned();
        let (end, released) = self.order.enqueue(&place, if self.finds_conflicts { uses } else { Vec::new() });
        let mut conflicts =
            released.iter().filter(|_| label.launch.is_some()).flat_map(|it| self.in_mappings(&it.command)).collect();
        released.into_iter().for_each(|released| self.release(released, &mut conflicts));
        match host {
            Host::Reads(rows) if self.finds_conflicts && !is_blocking => {
                conflicts.extend(self.watch(&label, &end, rows))
            }
            Host::Writes(addresses) if self.finds_conflicts => {
                self.transfers.hand_over(&addresses);
                self.transfers.add_target(end.clone(), addresses);
            }
            Host::Maps { addresses, for_writing } => {
                self.transfers.add_target(end.clone(), addresses.clone());
                if let Some((storage, read)) = first {
                    let mapping =
                        Mapping { addresses, allowed: Use { writes: for_writing, ..read }, since: end.clone() };
                    // The host may write there from now on, and a kernel that runs before the unmapping is a fault of its own.
                    for_writing.then(|| self.write(storage, &mapping.allowed));
                    self.memories.storages.entry(storage).and_modify(|storage| storage.mappings.push(mapping));
                }
            }
            _ => {}
        }
        if is_blocking {
            self.order.waited(&end);
            conflicts.extend(self.after_wait(|| label.clone()));
        }
        conflicts
    }

    /// What a copy leaves unset in its target.
    fn copied_unset(&self, accesses: &[Access]) -> Option<(usize, Vec<Range<usize>>)> {
        let [(source, from, a), (target, to, b)] = [self.locate(accesses.first()?)?, self.locate(accesses.get(1)?)?];
        let source = self.memories.storages.get(&source).filter(|_| a.min(b) == Certainty::Sure)?;
        let rows = from
            .iter()
            .zip(&to)
            .flat_map(|(from, to)| source.unset_in(from).map(|it| to.start + it.start..to.start + it.end));
        Some((target, rows.filter(|row| !row.is_empty()).collect()))
    }

    fn write(&mut self, storage: usize, written: &Use) {
        let Some(storage) = self.memories.storages.get_mut(&storage) else { return };
        if !storage.unset.is_empty() {
            written.bytes.iter().for_each(|range| storage.unset.remove(range.clone()));
        }
        storage.writes += 1;
        let is_sure = written.certainty == Certainty::Sure || written.command.launch.is_none();
        storage.last_write = Some((written.command.clone(), is_sure));
    }

    /// Gives the write that the unmapping makes, if it makes one.
    fn unmap(&mut self, object: Id, address: usize) -> Option<(usize, Use)> {
        let storage = self.memories.object(object)?.storage;
        let mappings = &mut self.memories.storages.get_mut(&storage)?.mappings;
        let Mapping { allowed, addresses, .. } =
            mappings.remove(mappings.iter().position(|it| it.addresses.start == address)?);
        self.transfers.hand_over(&addresses);
        allowed.writes.then_some((storage, allowed))
    }

    fn in_mappings(&self, uses: &Uses) -> Vec<Conflict> {
        let mappings = |storage| self.memories.storages.get(storage).into_iter().flat_map(|it| &it.mappings);
        let pairs = uses.iter().flat_map(|(storage, used)| mappings(storage).map(move |mapping| (mapping, used)));
        let clashing =
            pairs.filter(|(mapping, used)| !mapping.since.is_held() && mapping.allowed.clash(used).is_some());
        clashing.map(|(mapping, used)| Conflict::Mapped([mapping.allowed.clone(), used.clone()])).collect()
    }

    fn release(&mut self, Released { stamp, clock, command }: Released<Uses>, conflicts: &mut Vec<Conflict>) {
        for (storage, new) in command {
            let Some(storage) = self.memories.storages.get_mut(&storage) else { continue };
            let (earlier, may_be_more) = storage.history.add(&self.order, (stamp, &clock), &new);
            conflicts.extend(earlier.into_iter().map(|old| Conflict::Unordered([old, new.clone()])));
            conflicts.extend(may_be_more.then_some(Conflict::TooMany(new)));
        }
    }

    /// Memory that is a device's too may rightly be changed by an earlier kernel.
    fn watch(&mut self, label: &Arc<Label>, end: &End, rows: Vec<Range<usize>>) -> Vec<Conflict> {
        let addresses = hull(&rows);
        let is_lent = |storage: &Storage| storage.mappings.iter().any(|it| overlap(&it.addresses, &addresses));
        if self.memories.storages.values().any(|storage| overlap(&storage.host, &addresses) && !is_lent(storage)) {
            return Vec::new();
        }
        match self.transfers.watch(label.clone(), end.clone(), rows) {
            Ok(all) => changed(all, || label.clone()),
            Err(error) => vec![Conflict::Unwatched(label.clone(), error.to_string())],
        }
    }

    pub fn set_user_event(&mut self, event: Id) -> Vec<Conflict> {
        let mut conflicts = Vec::new();
        self.order.set_user_event(event).into_iter().for_each(|released| self.release(released, &mut conflicts));
        conflicts
    }

    /// The host has learnt, in this call, that some commands have ended.
    pub fn after_wait(&mut self, call: impl Fn() -> Arc<Label>) -> Vec<Conflict> {
        changed(self.transfers.waited(|end| self.order.is_over(end)), call)
    }
}
