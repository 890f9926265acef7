//! The injected library's file, and the variables that load it.
//!
//! A child of the program may start after we have ended, or been killed. So the file is not temporary: it is named by
//! its content, in a folder of ours, and every run shares it.

use std::ffi::OsString;
use std::fs::{self};
use std::io::Write;
use std::path::{Path, PathBuf};

use ocldbg_inject::SHARED_LIBRARY as LIBRARY;
use ocldbg_inject::protocol::{DEBUG_VARIABLE, FOLDER_VARIABLE, IN_TURN, LAUNCHES_VARIABLE};
use rustix::fs::StatVfsMountFlags;

use super::caches;
use super::plan::RunPlan;
use crate::error::{IoContext, Result};
use crate::files::folder;
use crate::job::Variables;
use crate::source::options::is_plain_path;

const NAME: &str = "libocldbg_inject-";
/// The lists that the library is added to. It goes last: ocl-icd cuts its list short after the first layer, for the
/// program's children too, and they must keep the layer that they would have had. They still get us by preloading.
const LISTS: [&str; 2] = ["LD_PRELOAD", "OPENCL_LAYERS"];

/// Puts the library in `dir`, unless it is there, and gives its path.
fn install_in(dir: &Path) -> std::io::Result<String> {
    let unfit = |why: &str| Err(std::io::Error::other(why));
    let path = dir.join(format!("{NAME}{:08x}{:08x}.so", crc32fast::hash(LIBRARY), LIBRARY.len()));
    let Some(name) = path.to_str().filter(|name| is_plain_path(name)) else {
        return unfit("its path cannot stand in a list of libraries");
    };
    folder::create_private(dir)?;
    if rustix::fs::statvfs(dir)?.f_flag.contains(StatVfsMountFlags::NOEXEC) {
        return unfit("no code may be loaded from there");
    }
    if !fs::read(&path).is_ok_and(|bytes| bytes == LIBRARY) {
        let mut file = tempfile::NamedTempFile::new_in(dir)?;
        file.write_all(LIBRARY)?;
        file.persist(&path)?;
    }
    Ok(name.into())
}

fn install() -> Result<String> {
    let own = format!("ocldbg-{}", rustix::process::geteuid().as_raw());
    let last = Path::new("/tmp").join(&own);
    let homes: [Option<PathBuf>; 2] =
        [folder::user_cache().map(|cache| cache.join("ocldbg")), Some(std::env::temp_dir().join(&own))];
    let installed = homes.iter().flatten().find_map(|dir| install_in(dir).ok());
    installed.map_or_else(|| install_in(&last).context("put our library in", &last), Ok)
}

/// All that the program's environment gains. `folder` holds our socket.
pub(super) fn variables(plan: &RunPlan, folder: &Path) -> Result<Variables> {
    let library = install()?;
    let mut variables: Variables = caches::SWITCHES.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    // AddressSanitizer refuses to start after a preloaded library unless it is told not to mind.
    let additions =
        LISTS.map(|list| (list, &*library)).into_iter().chain([("ASAN_OPTIONS", "verify_asan_link_order=0")]);
    for (name, ours) in additions {
        let theirs = std::env::var(name).ok().filter(|theirs| !theirs.is_empty());
        variables.insert(name.into(), theirs.map_or(ours.into(), |theirs| format!("{theirs}:{ours}")));
    }
    variables.insert(FOLDER_VARIABLE.into(), folder.display().to_string());
    if plan.debuggable {
        let chosen = plan.stop_launch.as_ref().map(|(kernel, number)| format!(" {kernel}:{number}"));
        let orders = if plan.in_turn { IN_TURN.to_owned() + &chosen.unwrap_or_default() } else { String::new() };
        variables.insert(DEBUG_VARIABLE.into(), orders);
    }
    variables.extend(plan.launch_words().map(|words| (LAUNCHES_VARIABLE.into(), words)));
    Ok(variables)
}

/// A variable of the program's, less our library. `None` if nothing is left of it.
pub(super) fn without_us(name: &OsString, value: OsString) -> Option<OsString> {
    if name == FOLDER_VARIABLE || name == LAUNCHES_VARIABLE || name == DEBUG_VARIABLE {
        return None;
    }
    let Some(list) = value.to_str().filter(|_| LISTS.iter().any(|list| name == list)) else { return Some(value) };
    let others: Vec<_> = list.split(':').filter(|entry| !entry.contains(NAME)).collect();
    (!others.is_empty()).then(|| others.join(":").into())
}
