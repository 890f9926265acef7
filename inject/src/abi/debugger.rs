//! What a debugger reads of the launches that are under way.
#![allow(non_upper_case_globals)]

use std::sync::atomic::AtomicU64;

/// The number of dimensions, and for three the global size, the local size or 0, and the offset.
pub type Shape = [u64; 10];

/// One kernel.
#[derive(Default)]
#[repr(C)]
pub struct Entry {
    pub next: u64,
    pub name: u64,
    pub name_length: u64,
    /// The launches from the one to the other may be under way.
    pub oldest: AtomicU64,
    pub newest: AtomicU64,
    /// Their [`Shape`], or zeros if theirs differ.
    pub shape: [AtomicU64; 10],
}

/// The address of the first [`Entry`].
#[cfg_attr(shared_library, unsafe(no_mangle))]
pub static ocldbg_launches: AtomicU64 = AtomicU64::new(0);

/// A debugger breaks here, to hear of the start and the end of the chosen launch.
#[cfg_attr(shared_library, unsafe(no_mangle))]
#[inline(never)]
pub extern "C" fn ocldbg_launch_changed() {
    std::hint::black_box(&ocldbg_launches);
}
