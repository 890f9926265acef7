//! Events: those that stand in for a kernel's, and those that make it unsafe for us to wait for a queue.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use crate::abi::objects::{Event, Id, Owned};
use crate::abi::system::lock;

/// Where our commands follow a kernel, the program is given the last one's event, so that nothing of its own overtakes
/// them. The kernel's event answers for it.
pub static STAND_INS: StandIns<Arc<Owned<Event>>> = StandIns::new();
pub static USER_EVENTS: UserEvents = UserEvents::new();

thread_local! {
    static IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

/// Runs a callback of the program's, in which OpenCL forbids blocking.
pub fn in_callback(callback: impl FnOnce()) {
    let before = IN_CALLBACK.replace(true);
    callback();
    IN_CALLBACK.set(before);
}

/// Whether waiting for a queue is sure to end, if its commands do.
pub fn may_wait() -> bool {
    !IN_CALLBACK.get() && USER_EVENTS.are_all_set()
}

/// Any command may be waiting for one of these, and the program may set it only after its launch has returned.
pub struct UserEvents {
    made: AtomicUsize,
    set: AtomicUsize,
}

impl UserEvents {
    const fn new() -> Self {
        Self { made: AtomicUsize::new(0), set: AtomicUsize::new(0) }
    }

    pub fn made(&self) {
        self.made.fetch_add(1, Ordering::SeqCst);
    }

    /// It succeeds once for each event.
    pub fn set(&self) {
        self.set.fetch_add(1, Ordering::SeqCst);
    }

    pub fn are_used(&self) -> bool {
        self.made.load(Ordering::SeqCst) > 0
    }

    fn are_all_set(&self) -> bool {
        self.set.load(Ordering::SeqCst) >= self.made.load(Ordering::SeqCst)
    }
}

/// For each event of ours that the program holds: what it stands in for, and the program's references.
pub struct StandIns<T> {
    all: Mutex<BTreeMap<Id, (T, usize)>>,
    /// Until there has been one, no call takes the lock.
    is_used: AtomicBool,
}

impl<T: Clone> StandIns<T> {
    const fn new() -> Self {
        Self { all: Mutex::new(BTreeMap::new()), is_used: AtomicBool::new(false) }
    }

    pub fn add(&self, ours: Id, original: T) {
        lock(&self.all).insert(ours, (original, 1));
        self.is_used.store(true, Ordering::Release);
    }

    /// Adds to the program's references, and gives the original. It is forgotten with the last of them.
    pub fn hold(&self, event: Id, change: isize) -> Option<T> {
        let mut all = self.is_used.load(Ordering::Acquire).then(|| lock(&self.all))?;
        let (original, references) = all.get_mut(&event)?;
        *references = references.saturating_add_signed(change);
        if *references > 0 { Some(original.clone()) } else { all.remove(&event).map(|(original, _)| original) }
    }

    pub fn original(&self, event: Id) -> Option<T> {
        self.hold(event, 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stand_in_is_known_for_as_long_as_the_program_holds_it() {
        let all = StandIns::new();
        assert_eq!(all.original(Id(1)), None);
        all.add(Id(1), "kernel");
        all.hold(Id(1), 1);
        all.hold(Id(1), -1);
        assert_eq!([all.original(Id(1)), all.original(Id(2))], [Some("kernel"), None]);
        assert_eq!(all.hold(Id(1), -1), Some("kernel"));
        assert_eq!(all.original(Id(1)), None, "a later event may have the same address");
    }

    #[test]
    fn waiting_is_unsafe_until_the_last_user_event_is_set() {
        let events = UserEvents::new();
        assert!(events.are_all_set() && !events.are_used());
        events.made();
        events.made();
        events.set();
        assert!(!events.are_all_set());
        events.set();
        assert!(events.are_all_set() && events.are_used());
    }

    #[test]
    fn waiting_is_unsafe_in_a_callback_and_only_on_its_thread() {
        in_callback(|| {
            in_callback(|| {});
            assert!(!may_wait());
            assert!(std::thread::spawn(may_wait).join().unwrap());
        });
        assert!(may_wait());
    }
}
