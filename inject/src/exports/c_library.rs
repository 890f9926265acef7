//! The functions of the C library that we stand in front of: those that ask for files, and those that end the process.

use std::ffi::{CStr, OsStr, c_char, c_int, c_uint, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering};

use libc::{__errno_location, AT_SYMLINK_NOFOLLOW, ENOENT, ENOSYS};

use super::loader;
use crate::abi::dispatch::c_bytes;
use crate::abi::system::guard;
use crate::features::{self, caches};

unsafe extern "C" {
    static program_invocation_short_name: *const c_char;
}

/// Runs `work` if the path is in the user's cache, and leaves `errno` as it was.
unsafe fn if_cached<T>(path: *const c_char, work: impl FnOnce(&Path) -> T) -> Option<T> {
    // SAFETY: glibc sets the name before any code runs, the path is the caller's, and `errno` is this thread's own.
    unsafe {
        let path = Path::new(OsStr::from_bytes(c_bytes(path)));
        caches::is_cached(c_bytes(program_invocation_short_name), path).then_some(())?;
        let (before, result) = (*__errno_location(), guard(|| work(path)));
        *__errno_location() = before;
        result
    }
}

unsafe fn is_hidden(path: *const c_char, opens: bool) -> bool {
    // SAFETY: the caller's path.
    unsafe { if_cached(path, |path| caches::is_hidden(path, opens)) == Some(Some(true)) }
}

unsafe fn note_listing(path: *const c_char) -> bool {
    // SAFETY: the caller's path.
    unsafe { if_cached(path, caches::listed) };
    false
}

/// Exports functions of the C library that fail with `ENOENT` if the condition holds, and are otherwise the real ones.
macro_rules! interpose {
    ($([$($name:ident)+] $parameters:tt -> $result:ty, $failure:expr, if $hidden:expr;)*) => {
        $($(interpose!(@one $name $parameters -> $result, $failure, $hidden);)+)*
    };
    (@one $name:ident ($($argument:ident: $type:ty),*) -> $result:ty, $failure:expr, $hidden:expr) => {
        #[cfg_attr(shared_library, unsafe(no_mangle))]
        pub unsafe extern "C" fn $name($($argument: $type),*) -> $result {
            static REAL: AtomicUsize = AtomicUsize::new(0);
            if REAL.load(Ordering::Relaxed) == 0 {
                let name = CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes());
                REAL.store(name.map_or(0, loader::next), Ordering::Relaxed);
            }
            // SAFETY: the arguments are the caller's, and the function that this one hides has the same signature.
            unsafe {
                *__errno_location() = match REAL.load(Ordering::Relaxed) {
                    0 => ENOSYS,
                    _ if $hidden => ENOENT,
                    real => return std::mem::transmute::<usize, unsafe extern "C" fn($($type),*) -> $result>(real)($($argument),*),
                };
            }
            $failure
        }
    };
}

interpose! {
    [stat stat64] (path: *const c_char, facts: *mut c_void) -> c_int, -1, if is_hidden(path, false);
    [__xstat __xstat64] (version: c_int, path: *const c_char, facts: *mut c_void) -> c_int, -1, if is_hidden(path, false);
    [access eaccess euidaccess] (path: *const c_char, mode: c_int) -> c_int, -1, if is_hidden(path, false);
    [faccessat] (dir: c_int, path: *const c_char, mode: c_int, flags: c_int) -> c_int, -1,
        if flags & AT_SYMLINK_NOFOLLOW == 0 && is_hidden(path, false);
    [statx] (dir: c_int, path: *const c_char, flags: c_int, mask: c_uint, facts: *mut c_void) -> c_int, -1,
        if flags & AT_SYMLINK_NOFOLLOW == 0 && is_hidden(path, false);
    [fopen fopen64] (path: *const c_char, mode: *const c_char) -> *mut c_void, ptr::null_mut(),
        if matches!(c_bytes(mode), b"r" | b"rb") && is_hidden(path, true);
    [opendir] (path: *const c_char) -> *mut c_void, ptr::null_mut(), if note_listing(path);
}

/// Unlike `exit`, it runs no handlers. It may be called in a signal's handler or after `vfork`, where nothing may be looked
/// up, so it makes the system call as the C library's does.
#[cfg_attr(shared_library, unsafe(no_mangle))]
pub extern "C" fn _exit(status: c_int) -> ! {
    features::exiting();
    loop {
        // SAFETY: it takes only a number.
        unsafe { libc::syscall(libc::SYS_exit_group, status) };
    }
}

#[cfg_attr(shared_library, unsafe(no_mangle))]
pub extern "C" fn _Exit(status: c_int) -> ! {
    _exit(status)
}
