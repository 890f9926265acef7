//! Where a debugger finds a running program's sources.

use std::path::{Path, PathBuf};

use ocldbg_inject::protocol::FOLDER_VARIABLE;

use crate::error::{IoContext, Result};

/// How a debugger finds sources while the program runs, and the capture is not yet in its place.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SourceMap {
    /// Folders as DWARF names them, each with the folder that holds its files for now.
    pub substitutions: Vec<(PathBuf, PathBuf)>,
    /// A folder that holds every other source under its full name.
    pub directory: PathBuf,
}

/// Links in a run's scratch folder, to the two sides of its substitution and to its directory.
const SOURCE_LINKS: [&str; 3] = ["sources-as-named", "sources-for-now", "sources-by-name"];

impl SourceMap {
    /// That of the run which a process is under, if it is debuggable.
    pub fn of_process(id: u32) -> Option<Self> {
        let variables = std::fs::read(format!("/proc/{id}/environ")).ok()?;
        let start = format!("{}=", FOLDER_VARIABLE);
        let folder = variables.split(|&byte| byte == 0).find_map(|variable| variable.strip_prefix(start.as_bytes()))?;
        let [named, now, directory] =
            SOURCE_LINKS.map(|link| Path::new(str::from_utf8(folder).ok()?).join(link).read_link().ok());
        Some(Self { substitutions: vec![(named?, now?)], directory: directory? })
    }

    pub(super) fn publish(&self, folder: &Path) -> Result<()> {
        let targets = self.substitutions.iter().flat_map(|(named, now)| [named, now]).chain([&self.directory]);
        targets.zip(SOURCE_LINKS).try_for_each(|(target, link)| {
            std::os::unix::fs::symlink(target, folder.join(link)).context("link to", target)
        })
    }
}
