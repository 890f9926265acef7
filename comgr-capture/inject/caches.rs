//! Sees through a warm cache of kernel binaries, which would hide the program's source.
//!
//! When a process that uses OpenCL, or a shell script, asks whether such a file is there, it is told no. It then builds
//! as it did the first time, and stores its own normal build. Nothing that reads, lists, moves or deletes the file is
//! touched. ocldbg says which files are meant.

use std::ffi::{CStr, OsStr, c_char, c_int, c_uint, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex};
use std::{env, ptr};

use crate::client::{ask, guard};
use crate::protocol::{Probe, Request};
use crate::query::c_bytes;
use crate::{loader, process};

unsafe extern "C" {
    static program_invocation_short_name: *const c_char;
    safe fn __errno_location() -> *mut c_int;
}

const ENOENT: c_int = 2;
const ENOSYS: c_int = 38;
const AT_SYMLINK_NOFOLLOW: c_int = 0x100;
const SHELLS: [&[u8]; 5] = [b"sh", b"dash", b"bash", b"ksh", b"zsh"];

static CACHE: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")))
});

/// The folders there that this process has listed. It must find in them whatever it saw.
static LISTED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// `path`, if it is in the user's cache folder and this process is one that we answer.
unsafe fn cached<'a>(path: *const c_char) -> Option<&'a Path> {
    // SAFETY: glibc sets the name before any code runs, and the path is the caller's C string or null.
    let (name, path) = unsafe { (c_bytes(program_invocation_short_name), c_bytes(path)) };
    (path.starts_with(b"/") && (process::uses_opencl() || SHELLS.contains(&name))).then_some(())?;
    Some(Path::new(OsStr::from_bytes(path))).filter(|path| CACHE.as_ref().is_some_and(|cache| path.starts_with(cache)))
}

/// Runs our own work, and leaves `errno` as it was.
fn unnoticed<T>(work: impl FnOnce() -> Option<T>) -> Option<T> {
    // SAFETY: the place is this thread's own.
    unsafe {
        let before = *__errno_location();
        let result = guard(work);
        *__errno_location() = before;
        result
    }
}

unsafe fn is_hidden(path: *const c_char, opens: bool) -> bool {
    // SAFETY: the caller's path.
    let Some(path) = (unsafe { cached(path) }) else { return false };
    let answer = unnoticed(|| {
        // A child that was forked while another thread held the lock would wait for ever.
        LISTED.try_lock().ok()?.iter().all(|dir| path.parent() != Some(dir)).then_some(())?;
        let [path, inside] =
            [path, path.strip_prefix(CACHE.as_ref()?).ok()?].map(|path| path.as_os_str().as_bytes().into());
        ask(Request::Probe(Probe { path, inside, opens }))
    });
    answer == Some(true)
}

/// Notes a listing, which is never refused.
unsafe fn note_listing(path: *const c_char) -> bool {
    // SAFETY: the caller's path.
    if let Some(path) = unsafe { cached(path) } {
        unnoticed(|| {
            LISTED
                .try_lock()
                .ok()
                .filter(|listed| !listed.iter().any(|dir| dir == path))
                .map(|mut listed| listed.push(path.into()))
        });
    }
    false
}

/// Exports functions of the C library that fail with `ENOENT` if the condition holds, and are otherwise the real ones.
macro_rules! interpose {
    ($([$($name:ident)+] $parameters:tt -> $result:ty, $failure:expr, if $hidden:expr;)*) => {
        $($(interpose!(@one $name $parameters -> $result, $failure, $hidden);)+)*
    };
    (@one $name:ident ($($argument:ident: $type:ty),*) -> $result:ty, $failure:expr, $hidden:expr) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> $result {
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
