//! The names in a capture folder, and what each stands for.

use crate::files::folder::RelPath;

pub(crate) const MANIFEST: &str = "manifest.json";
/// At the top: sources that an application made in memory.
pub(crate) const GENERATED: &str = "generated";
/// The list of a run's launches.
pub(crate) const LIST_FILE: &str = "generated/launches.jsonl";
/// At the top: scripts and launches of debugging sessions.
pub(crate) const SESSION: &str = "debug";
/// At the top, perhaps with a number: files of the user's whose place a new capture had to have.
pub(crate) const SET_ASIDE: &str = "ocldbg-kept";

/// The ends of the names of a launch file, and of the folder with its data.
pub(crate) const LAUNCH_FILE: &str = ".launch.json";
pub(crate) const LAUNCH_DATA: &str = ".launch";
/// The same for a saved session.
pub(crate) const SCRIPT: &str = ".gdb";
pub(crate) const SCRIPT_DATA: &str = ".files";

pub(crate) fn top(path: &RelPath) -> &str {
    path.as_str().split('/').next().unwrap_or_default()
}

/// The start of `path` up to its name at the top or, in the sessions' folder, there.
pub(crate) fn unit(path: &RelPath) -> RelPath {
    let parts = path.as_path().iter().take(if top(path) == SESSION { 2 } else { 1 });
    RelPath::confine(parts.collect::<std::path::PathBuf>())
}

pub(crate) fn is_launch_file(path: &RelPath) -> bool {
    path.as_str().ends_with(LAUNCH_FILE) && unit(path) == *path
}

pub(crate) fn is_launch_data(folder: &RelPath) -> bool {
    folder.as_str().ends_with(LAUNCH_DATA)
}

pub(crate) fn is_script(path: &RelPath) -> bool {
    path.as_str().ends_with(SCRIPT) && top(path) == SESSION
}

/// The folder of a launch's or a script's data that `path` is, or is in.
pub(crate) fn data_folder(path: &RelPath) -> Option<RelPath> {
    Some(unit(path)).filter(|unit| is_launch_data(unit) || top(unit) == SESSION && unit.as_str().ends_with(SCRIPT_DATA))
}

/// Whether it is a recording's launch file, or some of its data.
pub(crate) fn is_recorded(path: &RelPath) -> bool {
    top(path).ends_with(LAUNCH_FILE) || top(path).ends_with(LAUNCH_DATA)
}
