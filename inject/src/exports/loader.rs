//! Finds the functions that our exports hide.

use std::ffi::{CStr, CString, c_char, c_void};

use crate::abi::dispatch::{LOADER, Table};
use crate::abi::system::guard;

pub type Lookup = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;

/// The C library's own.
#[cfg(target_arch = "x86_64")]
pub fn real_dlsym() -> Lookup {
    use std::sync::atomic::{AtomicUsize, Ordering};

    static ADDRESS: AtomicUsize = AtomicUsize::new(0);
    if ADDRESS.load(Ordering::Relaxed) == 0 {
        // SAFETY: both names are C strings.
        let found = unsafe { libc::dlvsym(libc::RTLD_NEXT, c"dlsym".as_ptr(), c"GLIBC_2.2.5".as_ptr()) };
        ADDRESS.store(found as usize, Ordering::Relaxed);
    }
    // SAFETY: every glibc for this processor has that version of `dlsym`, with this signature.
    unsafe { std::mem::transmute(ADDRESS.load(Ordering::Relaxed)) }
}

#[cfg(not(target_arch = "x86_64"))]
pub fn real_dlsym() -> Lookup {
    libc::dlsym
}

/// The function that one of our exports hides, or 0. It allocates nothing itself, so allocators may cause a call.
pub fn next(name: &CStr) -> usize {
    // SAFETY: the name is a C string.
    unsafe { real_dlsym()(libc::RTLD_NEXT, name.as_ptr()) as usize }
}

/// The loader's functions of these slots and names. There are none until the process has a loader.
pub fn functions(names: &[(usize, &CStr)]) -> &'static Table {
    LOADER.get().unwrap_or_else(|| {
        // A loader that came in with a plug-in, as with Python's extensions, is not in the scope of RTLD_NEXT.
        let (private, mut table) = (guard(private_loader).flatten(), Table::EMPTY);
        for &(slot, name) in names {
            table.0[slot] = match (next(name), private) {
                // SAFETY: the handle came from dlopen, and the name is a C string.
                (0, Some(library)) => unsafe { real_dlsym()(library, name.as_ptr()) as usize },
                (address, _) => address,
            };
        }
        if table.0[slot!(clGetPlatformIDs)] == 0 { &Table::EMPTY } else { LOADER.get_or_init(|| table) }
    })
}

fn private_loader() -> Option<*mut c_void> {
    let maps = std::fs::read("/proc/self/maps").ok()?;
    let line = maps.split(|&byte| byte == b'\n').find(|line| line.windows(10).any(|part| part == b"/libOpenCL"))?;
    let path = CString::new(&line[line.iter().position(|&byte| byte == b'/')?..]).ok()?;
    // SAFETY: the path is a C string, and NOLOAD runs no code.
    Some(unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) })
        .filter(|library| !library.is_null())
}
