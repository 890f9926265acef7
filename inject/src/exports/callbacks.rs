//! A runtime may call exported functions again under one of our hooks, and may call the program back there.

use std::cell::Cell;

thread_local! {
    static INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is under a preloaded hook, so that the call is the runtime's own.
#[inline(always)]
pub fn is_inside() -> bool {
    INSIDE.get()
}

#[inline(always)]
fn with<T>(inside: bool, call: impl FnOnce() -> T) -> T {
    let before = INSIDE.replace(inside);
    let result = call();
    INSIDE.set(before);
    result
}

#[inline(always)]
pub fn inside<T>(hook: impl FnOnce() -> T) -> T {
    with(true, hook)
}

/// Lets the program's own code pass through the hooks again.
pub fn outside(callback: impl FnOnce()) {
    with(false, callback);
}
