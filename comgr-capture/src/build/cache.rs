//! The builds that a trace needs, kept in the user's cache folder for the next trace of the same program.
//!
//! An entry is a folder that is named for all that went into its build. It holds a program binary, or else the runtime's own
//! cache, if the runtime can be told where to keep that. Any entry may be deleted at any time.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::digest::Hasher;
use super::reuse::Toolchain;
use crate::device::Device;
use crate::files::folder::{self, children};
use crate::job::{Job, Program, ProgramUnit, Source, Variables};
use crate::types::signature::Signature;

/// The entries that were used longest ago make room.
const MAX_ENTRIES: usize = 1024;
/// An entry that many builds share is emptied once it has this many bytes.
const MAX_SHARED: u64 = 2 << 30;
const BINARY: &str = "binary";
const CONTENTS: &str = "contents.json";

#[derive(Clone, Debug)]
pub(crate) struct Entry(PathBuf);

/// What is known of an entry's binary.
#[derive(Serialize, Deserialize)]
pub(crate) struct Contents {
    pub kernels: Vec<String>,
    pub signatures: Vec<Signature>,
    crc32: u32,
}

impl Entry {
    /// That of a job whose units are preprocessed text, unless there can be none.
    pub fn of(toolchain: &Toolchain, job: &Job) -> Option<Self> {
        // The names of files may be those of temp copies, and no code depends on them.
        let nameless = |unit: &ProgramUnit| {
            let Source::Text(text) = &unit.source else { return None };
            let lines = text.split_inclusive(|&byte| byte == b'\n').filter(|line| !line.starts_with(b"#line "));
            Some(ProgramUnit { source: Source::Text(lines.flatten().copied().collect()), ..unit.clone() })
        };
        let units = job.program.units.iter().map(nameless).collect::<Option<_>>()?;
        let program = Program { units, link_options: job.program.link_options.clone(), ..Program::default() };
        let inputs = toolchain.inputs(&Job { program, directory: None, ..job.clone() })?;
        Self::open(folder::user_cache()?.join("ocldbg/builds").join(inputs))
    }

    /// That of another job of the same program, such as the one without probes. This entry stands for the headers that only
    /// a preprocessor finds.
    pub fn beside(&self, job: &Job) -> Option<Self> {
        let (mut hasher, program) = (Hasher::default(), &job.program);
        let temp_root = program.tree.as_ref().map(|tree| tree.root().to_string_lossy().into_owned());
        hasher.add(self.0.as_os_str().as_encoded_bytes());
        program.files.iter().for_each(|file| hasher.add(&file.text));
        for ProgramUnit { source, options, .. } in &program.units {
            hasher.add(options.to_string().replace(temp_root.as_deref().unwrap_or_default(), ""));
            hasher.add(if let Source::Text(text) = source { &text[..] } else { &[] });
        }
        Self::open(self.0.with_file_name(hasher.finish()))
    }

    /// One in which a runtime keeps its own cache for all the builds of a program that is run from this folder.
    pub fn shared(program: &OsStr) -> Option<Self> {
        let mut hasher = Hasher::default();
        hasher.add(std::env::current_dir().ok()?.as_os_str().as_encoded_bytes());
        hasher.add(program.as_encoded_bytes());
        let dir = folder::user_cache()?.join("ocldbg/builds").join(hasher.finish());
        let files = walkdir::WalkDir::new(&dir).into_iter().flatten().filter_map(|file| file.metadata().ok());
        if files.map(|file| file.len()).sum::<u64>() > MAX_SHARED {
            _ = fs::remove_dir_all(&dir);
        }
        Self::open(dir)
    }

    fn open(dir: PathBuf) -> Option<Self> {
        let all = dir.parent()?;
        folder::create_private(all).and_then(|()| folder::create_private(&dir)).ok()?;
        File::open(&dir).and_then(|dir| dir.set_modified(SystemTime::now())).ok()?;
        let is_digest = |name: &str| name.len() == 64 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        let mut entries = children(all);
        entries.retain(|entry| entry.file_name().and_then(|name| name.to_str()).is_some_and(is_digest));
        entries.sort_by_cached_key(|entry| entry.symlink_metadata().and_then(|it| it.modified()).ok());
        entries.iter().rev().skip(MAX_ENTRIES).for_each(|old| _ = fs::remove_dir_all(old));
        Some(Self(dir))
    }

    /// The variables that have a device's runtime keep its own cache here. Such a runtime may generate code only for a launch,
    /// so that a binary would save little.
    pub fn variables(&self, device: &Device) -> Variables {
        let folders = device.facts().variables.cache.iter().filter(|(_, value)| *value == "{cache}");
        folders.map(|&(name, _)| (name.into(), self.0.to_string_lossy().into())).collect()
    }

    /// Its binary, if it has a sound one.
    pub fn read(&self) -> Option<(Vec<u8>, Contents)> {
        let contents: Contents = serde_json::from_slice(&fs::read(self.0.join(CONTENTS)).ok()?).ok()?;
        let binary = fs::read(self.0.join(BINARY)).ok()?;
        (crc32fast::hash(&binary) == contents.crc32).then_some((binary, contents))
    }

    pub fn write(&self, binary: &[u8], kernels: Vec<String>, signatures: Vec<Signature>) -> std::io::Result<()> {
        let contents = serde_json::to_vec(&Contents { kernels, signatures, crc32: crc32fast::hash(binary) })?;
        for (name, bytes) in [(BINARY, binary), (CONTENTS, &contents)] {
            let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
            file.write_all(bytes)?;
            file.persist(self.0.join(name))?;
        }
        Ok(())
    }
}
