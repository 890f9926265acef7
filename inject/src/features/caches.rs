//! Sees through a warm cache of kernel binaries, which would hide the program's source.
//!
//! When a process that uses OpenCL, or a shell script, asks whether such a file is there, it is told no. It then builds
//! as it did the first time, and stores its own normal build. Nothing that reads, lists, moves or deletes the file is
//! touched. ocldbg says which files are meant.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};

use crate::client::ask;
use crate::protocol::{CacheLookup, Request};
use crate::state::process;

const SHELLS: [&[u8]; 5] = [b"sh", b"dash", b"bash", b"ksh", b"zsh"];

static CACHE: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")))
});

/// The folders there that this process has listed. It must find in them whatever it saw. The lock is only tried, as a
/// child that was forked while another thread held it would wait for ever.
static LISTED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Whether a program of this name is one that we answer, and `path` is in the user's cache folder.
pub fn is_cached(program: &[u8], path: &Path) -> bool {
    path.is_absolute()
        && (process::uses_opencl() || SHELLS.contains(&program))
        && CACHE.as_ref().is_some_and(|cache| path.starts_with(cache))
}

/// Whether such a file is to look absent.
pub fn is_hidden(path: &Path, opens: bool) -> Option<bool> {
    LISTED.try_lock().ok()?.iter().all(|dir| path.parent() != Some(dir)).then_some(())?;
    let inside = path.strip_prefix(CACHE.as_ref()?).ok()?.into();
    ask(Request::CacheLookup(CacheLookup { path: path.into(), inside, opens }))
}

/// Notes the listing of such a folder, which is never refused.
pub fn listed(path: &Path) {
    if let Some(mut listed) = LISTED.try_lock().ok().filter(|listed| !listed.iter().any(|dir| dir == path)) {
        listed.push(path.into());
    }
}
