//! Applications' own caches of kernel binaries. A warm one would hide the build, and a cold one would keep our
//! unoptimised binaries for later normal runs.
//!
//! The program gets a stand-in for the user's cache folder, made of links to everything in it but kernel binaries.
//! What it adds there is moved to the real folder afterwards, unless that is kernel binaries too.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use memchr::memmem;
use tempfile::TempDir;
use walkdir::{DirEntry, WalkDir};

use super::merge;
use crate::data::error::{IoContext, Result};
use crate::data::scratch::{Scratch, TICK, children};

/// The switches of applications that cache somewhere else, or in a form that we cannot tell by content.
const SWITCHES: &[(&str, &str)] = &[("PYOPENCL_NO_CACHE", "1"), ("OPENCV_OPENCL_CACHE_ENABLE", "0")];

/// How deep, and at how many entries, each application's folder is looked at.
const MAX_DEPTH: usize = 5;
const MAX_ENTRIES: usize = 4000;
/// Beside kernel binaries, a file up to this size is taken for their index, and a larger one for unrelated data.
const MAX_INDEX_SIZE: u64 = 1 << 20;
/// Package managers keep installed software here, which may come with kernel binaries of its own.
const INSTALLATIONS: &[&str] = &["pip", "uv", "pypoetry", "rattler", "bazel", "huggingface"];
const PREFIX: &str = ".ocldbg-cache-";

pub(super) struct Caches {
    real: PathBuf,
    stand_in: TempDir,
    /// The folders that held kernel binaries, relative to both.
    kernel_dirs: BTreeSet<PathBuf>,
    started: SystemTime,
}

/// Whether a file is a kernel binary, perhaps behind a short header of the application's.
fn holds_kernels(path: &Path) -> bool {
    let mut head = Vec::new();
    _ = File::open(path).and_then(|file| file.take(8192).read_to_end(&mut head));
    let starts = [&b"\x7fELF"[..], b"poclbin"].into_iter().flat_map(|magic| memmem::find_iter(&head, magic));
    // An ELF file inside another is not a cache entry but a program that has kernels.
    let nested = if head.starts_with(b"\x7fELF") { 0 } else { 4 };
    [0].into_iter().chain(starts.take(nested)).any(|start| dwarf_check::is_kernel_binary(&head[start..]))
}

/// The kernel binaries under `root` that pass `filter`. Links are not followed, but for an application's own folder.
fn kernel_files(root: &Path, follow: bool, filter: impl Fn(&DirEntry) -> bool) -> Vec<PathBuf> {
    let skipped = |dir: &PathBuf| {
        let name = dir.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with(PREFIX) || INSTALLATIONS.contains(&&*name)
    };
    let walk =
        |dir: PathBuf| WalkDir::new(dir).follow_root_links(follow).max_depth(MAX_DEPTH).into_iter().take(MAX_ENTRIES);
    let entries = children(root).into_iter().filter(|dir| !skipped(dir)).flat_map(walk).flatten();
    let files = entries.filter(|entry| entry.file_type().is_file() && filter(entry));
    files.map(DirEntry::into_path).filter(|path| holds_kernels(path)).collect()
}

fn parents(root: &Path, files: &[PathBuf]) -> BTreeSet<PathBuf> {
    let dirs = files.iter().filter_map(|file| file.parent()?.strip_prefix(root).ok());
    dirs.filter(|dir| *dir != Path::new("")).map(Into::into).collect()
}

fn is_index(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| !metadata.is_dir() && metadata.len() <= MAX_INDEX_SIZE)
}

impl Caches {
    pub fn shadow(scratch: &Scratch) -> Result<Self> {
        let absolute = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let real = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
        let real = real.unwrap_or_else(|| scratch.path().join("no-home"));
        let started = SystemTime::now() - TICK;
        let hidden = kernel_files(&real, true, |_| true);
        // On the same file system, a large download does not fill the temp folder, and is moved at no cost.
        let make = |home: &Path| tempfile::Builder::new().prefix(PREFIX).tempdir_in(home);
        let stand_in = make(&real).or_else(|_| make(scratch.path())).context("write in", scratch.path())?;
        let caches = Self { kernel_dirs: parents(&real, &hidden), real, stand_in, started };
        caches.mirror(Path::new(""), &hidden.into_iter().collect()).context("mirror", &caches.real)?;
        Ok(caches)
    }

    fn mirror(&self, dir: &Path, hidden: &BTreeSet<PathBuf>) -> io::Result<()> {
        for entry in children(&self.real.join(dir)) {
            let relative = dir.join(entry.file_name().unwrap_or_default());
            let copy = self.stand_in.path().join(&relative);
            if hidden.contains(&entry) || relative.to_string_lossy().starts_with(PREFIX) {
                continue;
            } else if self.kernel_dirs.iter().any(|kernels| kernels.starts_with(&relative)) {
                fs::create_dir(copy)?;
                self.mirror(&relative, hidden)?;
            } else if self.kernel_dirs.contains(dir) && is_index(&entry) && entry.is_file() {
                // A copy, so that the real index never describes our binaries. A link to a binary is left out with it.
                if !holds_kernels(&entry) {
                    fs::copy(entry, copy)?;
                }
            } else {
                symlink(entry, copy)?;
            }
        }
        Ok(())
    }

    pub fn variables(&self) -> impl Iterator<Item = (String, String)> {
        let switches = SWITCHES.iter().map(|&(name, value)| (name.into(), value.into()));
        switches.chain([("XDG_CACHE_HOME".into(), self.stand_in.path().display().to_string())])
    }

    /// Gives the real folder what the program cached, but for kernel binaries. Says whether it had cached any.
    ///
    /// With `read_back`, the program has had our binaries, and may have put them in the real folder through a link or
    /// by its usual path.
    pub fn restore(mut self, read_back: bool) -> Result<bool> {
        let stand_in = self.stand_in.path();
        let mut ours = kernel_files(stand_in, false, |_| true);
        self.kernel_dirs.extend(parents(stand_in, &ours));
        let indexes =
            self.kernel_dirs.iter().flat_map(|dir| children(&stand_in.join(dir))).filter(|path| is_index(path));
        for path in indexes.chain(ours.iter().cloned()) {
            _ = fs::remove_file(path);
        }
        let is_new = |time: io::Result<SystemTime>| time.is_ok_and(|time| time >= self.started);
        if read_back {
            for path in kernel_files(&self.real, true, |entry| {
                entry.metadata().is_ok_and(|metadata| is_new(metadata.modified()))
            }) {
                fs::remove_file(&path).context("remove our binary", &path)?;
                let made_now = |path: &Path| path.symlink_metadata().is_ok_and(|metadata| is_new(metadata.created()));
                let beside = path.parent().filter(|dir| *dir != self.real).map(children).unwrap_or_default();
                for index in beside.iter().filter(|file| is_index(file) && made_now(file) && !holds_kernels(file)) {
                    _ = fs::remove_file(index);
                }
                path.ancestors().skip(1).take_while(|dir| made_now(dir)).for_each(|dir| _ = fs::remove_dir(dir));
                ours.push(path);
            }
        }
        let is_link_of_ours = |path: &Path| {
            fs::read_link(path).is_ok_and(|target| {
                Some(&*target) == path.strip_prefix(stand_in).ok().map(|rest| self.real.join(rest)).as_deref()
            })
        };
        merge::move_into(stand_in, &self.real, &is_link_of_ours).context("move new files into", &self.real)?;
        Ok(!ours.is_empty())
    }
}
