//! `dlsym`, through which a program that opens its loader itself meets our functions.

use std::ffi::{CStr, c_char, c_void};

use libc::RTLD_NEXT;

use super::loader::{Lookup, real_dlsym};
use super::opencl;

/// What `RTLD_NEXT` and `RTLD_DEFAULT` mean depends on who calls, so the lookup is jumped to, and not called.
#[cfg_attr(shared_library, unsafe(no_mangle))]
#[unsafe(naked)]
pub unsafe extern "C" fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "push rdi; .cfi_adjust_cfa_offset 8",
        "push rsi; .cfi_adjust_cfa_offset 8",
        "push rsi; .cfi_adjust_cfa_offset 8",
        "call {choose}",
        "pop rsi; .cfi_adjust_cfa_offset -8",
        "pop rsi; .cfi_adjust_cfa_offset -8",
        "pop rdi; .cfi_adjust_cfa_offset -8",
        "jmp rax",
        ".cfi_endproc",
        choose = sym choose,
    )
}

/// Sanitisers look symbols up before they can allocate, so this does not either.
unsafe extern "C" fn choose(library: *mut c_void, name: *const c_char) -> Lookup {
    // SAFETY: the name is the caller's C string.
    let is_ours = !name.is_null() && opencl::export(unsafe { CStr::from_ptr(name) }).is_some();
    if is_ours && library != RTLD_NEXT { look_up_ours } else { real_dlsym() }
}

unsafe extern "C" fn look_up_ours(library: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: the caller's arguments, as they came, or its name after RTLD_NEXT.
    unsafe {
        let (slot, ours) = opencl::export(CStr::from_ptr(name)).unwrap_or_default();
        let loaders = opencl::loader().0[slot];
        // Made last, so that `dlerror` is about this lookup.
        match real_dlsym()(library, name) as usize {
            // Without a loader, our export must not make the process look as if it had OpenCL.
            found if found == ours && loaders == 0 => real_dlsym()(RTLD_NEXT, name),
            // A loader asks its runtimes for the same names, and must get theirs.
            found if found == loaders && found != 0 => ours as *mut c_void,
            found => found as *mut c_void,
        }
    }
}
