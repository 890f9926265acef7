//! Takes a build from the earlier capture, if nothing that went into it has changed and none of it is damaged.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::digest::Hasher;
use crate::capture::Capture;
use crate::capture::manifest::{Build, Seal, Status};
use crate::capture::stage::Origin;
use crate::error::Result;
use crate::files::folder;
use crate::files::folder::children;
use crate::job::Job;
use crate::job::level::PlainBuild;
use crate::source::headers;
use crate::worker::client::Worker;

/// Parts of the names of the files that a runtime opens only once it builds. They lie beside those that it starts with.
const LATE_FILES: [&str; 6] = ["clang", "LLVM", "comgr", "ocl", "builtin", ".cfg"];
/// The starts of the names of the variables that loaders and compilers read, whatever the runtime.
const VARIABLES: [&str; 7] = ["LD_", "OCL_", "OPENCL_", "LLVM_", "CLANG_", "CCC_", "SOURCE_DATE_EPOCH"];
/// The variables that add include folders.
const SEARCH_PATHS: [&str; 3] = ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"];
/// The variables that a shell changes by itself.
const RESTLESS: [&str; 4] = ["_", "OLDPWD", "PWD", "SHLVL"];

/// The digest of ocldbg, the runtimes and their compilers, by the names, sizes and times of their files. A version will not
/// do, as a rebuilt or patched compiler keeps it.
#[derive(Clone)]
pub(crate) struct Toolchain(String);

impl Toolchain {
    /// That of a worker which has started.
    pub fn of(worker: &Worker) -> Option<Self> {
        let mut files = worker.code_files()?;
        let folders: BTreeSet<PathBuf> = files.iter().filter_map(|file| file.parent().map(Into::into)).collect();
        let is_late = |file: &PathBuf| {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            (name.contains(".so") || name.ends_with(".cfg")) && LATE_FILES.iter().any(|part| name.contains(part))
        };
        files.extend(folders.iter().flat_map(|dir| children(dir)).filter(is_late));
        let mut hasher = Hasher::default();
        for file in files {
            let stamp = file.metadata().ok().map(|data| (data.len(), data.mtime(), data.mtime_nsec()));
            hasher.add(format!("{file:?} {stamp:?}"));
        }
        Some(Self(hasher.finish()))
    }

    /// The digest of all that goes into a job, unless a variable makes it read unknown files.
    pub fn inputs(&self, job: &Job) -> Option<String> {
        let mut hasher = Hasher::default();
        hasher.add(&self.0);
        hasher.add(job.digest());
        let prefixes = || job.device.facts().variables.prefixes.iter().chain(&VARIABLES);
        for (name, value) in job.environment.inherited.clone().unwrap_or_else(|| std::env::vars_os().collect()) {
            let text = name.to_string_lossy();
            let matters = prefixes().any(|start| text.starts_with(start)) && !RESTLESS.contains(&&*text);
            if SEARCH_PATHS.contains(&&*text) && !value.is_empty()
                || matters && headers::reads_files(&value.to_string_lossy())
            {
                return None;
            } else if matters {
                hasher.add(format!("{name:?} {value:?}"));
            }
        }
        Some(hasher.finish())
    }
}

/// Marks a build in `dir` as fit to be used again, unless a second try might give more.
pub(crate) fn seal(dir: &Path, build: &mut Build, inputs: String) -> Result<()> {
    // A libLLVM that is installed later changes the toolchain.
    let has_mishap = build.stages.iter().any(|file| {
        matches!(&file.origin, Origin::Unavailable { why } if why != build.device.facts().gap(file.stage) && !why.contains("libLLVM"))
    });
    if build.status == Status::Built
        && !has_mishap
        && !matches!(build.plain_build, Some(PlainBuild::NotCompared { .. }))
    {
        build.seal = Some(Seal { inputs, crc32: build.checksum(dir)? });
    }
    Ok(())
}

/// Brings the files of a sealed build of `earlier` into `dir`, unless it turns out to be damaged.
pub(crate) fn take(earlier: &Capture, build: &Build, dir: &Path) -> Option<Build> {
    // The sources that the scan found are there already, fresh.
    let mut missing = build.paths();
    missing.retain(|path| folder::locate(dir, path).is_err());
    let link = |path| folder::link(&earlier.locate(path)?, dir, path).map(drop);
    if missing.iter().all(|path| path.as_path().starts_with(&build.program))
        && missing.iter().try_for_each(link).is_ok()
        && build.is_intact(dir)
    {
        return Some(Build { reused: true, ..build.clone() });
    }
    let linked = missing.iter().filter(|path| path.as_path().starts_with(&build.program));
    linked.for_each(|path| _ = folder::locate(dir, path).map(std::fs::remove_file));
    None
}
