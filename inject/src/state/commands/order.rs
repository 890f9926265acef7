//! Which commands are sure to have ended before another starts. That follows from the program's queues, events and waits
//! alone, and never from when anything ran.
//!
//! Commands lie on chains, in each of which one follows the other. A clock has the last that it follows of each chain. A chain
//! is forgotten once the host has waited for all of it, as whatever the host enqueues from then on follows it.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use crate::abi::objects::Id;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    chain: u64,
    step: u64,
}

#[derive(Clone, Default)]
pub struct Clock(BTreeMap<u64, u64>);

impl Clock {
    pub fn add(&mut self, Stamp { chain, step }: Stamp) {
        let last = self.0.entry(chain).or_default();
        *last = step.max(*last);
    }

    pub fn stamps(&self) -> impl Iterator<Item = Stamp> {
        self.0.iter().map(|(&chain, &step)| Stamp { chain, step })
    }

    fn has(&self, stamp: Stamp) -> bool {
        self.0.get(&stamp.chain).is_some_and(|&step| step >= stamp.step)
    }
}

/// The end of a command, or of a user event. It has its clock once it waits for no user event.
#[derive(Clone, Default)]
pub struct End(Arc<OnceLock<Clock>>);

impl End {
    pub fn is_held(&self) -> bool {
        self.0.get().is_none()
    }
}

/// Several ends together.
#[derive(Clone, Default)]
struct Ends {
    clock: Clock,
    held: Vec<End>,
}

impl Ends {
    fn add(&mut self, end: &End) {
        match end.0.get() {
            Some(clock) => clock.stamps().for_each(|stamp| self.clock.add(stamp)),
            None => self.held.push(end.clone()),
        }
    }

    /// Takes in those that are no longer held.
    fn settle(&mut self) {
        std::mem::take(&mut self.held).iter().for_each(|end| self.add(end));
    }
}

#[derive(Default)]
struct Queue {
    /// What each new command follows.
    barrier: Ends,
    all: Ends,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Work,
    /// Without a wait list, it follows all that is in its queue.
    Marker,
    /// A marker that all later commands follow.
    Barrier,
}

/// What orders a command.
#[derive(Clone, Debug)]
pub struct Place {
    pub queue: Id,
    pub is_in_order: bool,
    pub kind: Kind,
    pub waits: Vec<Id>,
    pub event: Option<Id>,
}

/// A command that waits for no user event, so that all that it follows is known.
pub struct Released<T> {
    pub stamp: Stamp,
    pub clock: Clock,
    pub command: T,
}

struct Chain {
    last: u64,
    /// The last step that the host has waited for.
    ended: u64,
}

pub struct Order<T> {
    steps: u64,
    chains: BTreeMap<u64, Chain>,
    queues: BTreeMap<Id, Queue>,
    /// With the program's references.
    events: BTreeMap<Id, (End, usize)>,
    held: Vec<(Ends, End, T)>,
    /// Whether the program may have commands that we do not see, and that order others.
    pub is_partial: bool,
}

impl<T> Default for Order<T> {
    fn default() -> Self {
        let (chains, queues, events, held) = Default::default();
        Self { steps: 0, chains, queues, events, held, is_partial: false }
    }
}

impl<T> Order<T> {
    /// Whether the host has waited for this command.
    pub fn has_ended(&self, stamp: Stamp) -> bool {
        self.chains.get(&stamp.chain).is_none_or(|chain| chain.ended >= stamp.step)
    }

    pub fn is_over(&self, end: &End) -> bool {
        end.0.get().is_some_and(|clock| clock.stamps().all(|stamp| self.has_ended(stamp)))
    }

    /// Whether a command that is released now, with this clock, follows that of `stamp`.
    pub fn follows(&self, clock: &Clock, stamp: Stamp) -> bool {
        clock.has(stamp) || self.has_ended(stamp)
    }

    pub fn enqueue(&mut self, place: &Place, command: T) -> (End, Option<Released<T>>) {
        let (mut queue, end) = (self.queues.remove(&place.queue).unwrap_or_default(), End::default());
        let takes_all = place.kind != Kind::Work && place.waits.is_empty();
        let mut before = if takes_all { queue.all.clone() } else { queue.barrier.clone() };
        place.waits.iter().filter_map(|&event| self.end_of(event)).for_each(|end| before.add(&end));
        let released = self.release(before, end.clone(), command);
        if place.is_in_order || place.kind == Kind::Barrier {
            queue.barrier = Ends::default();
            queue.barrier.add(&end);
        }
        if place.is_in_order || takes_all {
            queue.all = Ends::default();
        }
        queue.all.add(&end);
        if queue.all.clock.0.len() > 2 * self.chains.len() {
            queue.all.clock.0.retain(|chain, _| self.chains.contains_key(chain));
        }
        self.queues.insert(place.queue, queue);
        self.events.extend(place.event.map(|event| (event, (end.clone(), 1))));
        (end, released)
    }

    /// Holds the command instead, if it still waits for a user event.
    fn release(&mut self, mut before: Ends, end: End, command: T) -> Option<Released<T>> {
        before.settle();
        if !before.held.is_empty() {
            self.held.push((before, end, command));
            return None;
        }
        let mut clock = before.clock;
        clock.0.retain(|&chain, &mut step| !self.has_ended(Stamp { chain, step }));
        self.steps += 1;
        let continued = clock.stamps().find(|stamp| self.chains[&stamp.chain].last == stamp.step);
        let stamp = Stamp { chain: continued.map_or(self.steps, |stamp| stamp.chain), step: self.steps };
        self.chains.entry(stamp.chain).or_insert(Chain { last: 0, ended: 0 }).last = stamp.step;
        clock.add(stamp);
        _ = end.0.set(clock.clone());
        Some(Released { stamp, clock, command })
    }

    /// That of an event which the program holds.
    pub fn end_of(&mut self, event: Id) -> Option<End> {
        let end = self.events.get(&event).map(|(end, _)| end.clone());
        self.is_partial |= end.is_none();
        end
    }

    pub fn add_user_event(&mut self, event: Id) {
        self.events.insert(event, (End::default(), 1));
    }

    /// What the host has waited for by now comes before all that this releases.
    pub fn set_user_event(&mut self, event: Id) -> Vec<Released<T>> {
        _ = self.events.get(&event).map(|(end, _)| end.0.set(Clock::default()));
        let held = std::mem::take(&mut self.held).into_iter();
        let released = held.filter_map(|(before, end, command)| self.release(before, end, command)).collect();
        self.queues.values_mut().for_each(|queue| queue.all.settle());
        released
    }

    /// Adds to the program's references. An event is forgotten with the last of them.
    pub fn hold_event(&mut self, event: Id, change: isize) {
        let Some((_, references)) = self.events.get_mut(&event) else { return };
        *references = references.saturating_add_signed(change);
        if *references == 0 {
            self.events.remove(&event);
        }
    }

    /// The host knows that this has come.
    pub fn waited(&mut self, end: &End) {
        end.0.get().into_iter().for_each(|clock| self.learn(clock));
    }

    pub fn finished(&mut self, queue: Id) {
        let Some(Queue { all, .. }) = self.queues.get(&queue) else { return };
        // Another thread may have enqueued a command that is held.
        let (clock, is_empty) = (all.clock.clone(), all.held.is_empty());
        self.learn(&clock);
        if is_empty {
            self.queues.remove(&queue);
        }
    }

    /// A new queue may have the address of an old one.
    pub fn add_queue(&mut self, queue: Id) {
        self.queues.remove(&queue);
    }

    fn learn(&mut self, clock: &Clock) {
        for stamp in clock.stamps() {
            let Some(chain) = self.chains.get_mut(&stamp.chain) else { continue };
            chain.ended = chain.ended.max(stamp.step);
            if chain.ended == chain.last {
                self.chains.remove(&stamp.chain);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_exchange_between_two_queues_needs_few_chains_and_a_wait_leaves_none() {
        let mut order = Order::default();
        for turn in 1..10_000 {
            let waits = Vec::from_iter((turn % 3 == 0).then_some(Id(turn - 1)));
            let place =
                Place { queue: Id(turn % 2), is_in_order: true, kind: Kind::Work, waits, event: Some(Id(turn)) };
            order.enqueue(&place, ());
            order.hold_event(Id(turn - 1), -1);
        }
        assert!(order.chains.len() <= 3 && order.events.len() == 1 && !order.is_partial, "{}", order.chains.len());
        [Id(0), Id(1)].into_iter().for_each(|queue| order.finished(queue));
        assert!(order.chains.is_empty() && order.queues.is_empty());
    }
}
