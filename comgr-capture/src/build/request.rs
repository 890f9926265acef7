//! Spells a job out for its runtime: the very text and options of one attempt.

use std::path::{Path, PathBuf};

use crate::error::{IoContext, Result};
use crate::job::level::DebugLevel;
use crate::job::scratch::Scratch;
use crate::job::{Job, ProgramUnit, Signatures, Source};
use crate::runtime::marker;
use crate::runtime::variables::expand;
use crate::source::options::{Item, is_plain, join};
use crate::source::wrapper;
use crate::worker::protocol::{Compile, CompileUnit};

/// The option that lets a kernel tell its parameters.
const SIGNATURE_OPTION: &str = "-cl-kernel-arg-info";

/// One way to try a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Attempt {
    pub level: DebugLevel,
    /// The level's options.
    pub options: &'static str,
    pub with_prelude: bool,
}

impl Attempt {
    /// The user's own build.
    pub const PLAIN: Self = Self { level: DebugLevel::Plain, options: "", with_prelude: false };

    /// The options that also go to a link, on runtimes that need them again.
    fn repeated_options(self, job: &Job) -> String {
        join([self.options, if job.signatures == Signatures::None { "" } else { SIGNATURE_OPTION }])
    }

    /// All that goes after the user's options. `stages` are those that keep the stages.
    pub fn added_options(self, job: &Job, stages: &str, digest: &str, scratch: &Scratch) -> String {
        let runtime = job.device.facts();
        let stages = expand(stages, Some(scratch)).filter(|_| job.environment.keeps_stages);
        // The options are part of the cache's key, so a program with other lines is not served this one's.
        let apart = runtime.options.cache_ignores_lines && self.level != DebugLevel::Plain;
        let digest = if apart { format!("-D__OCLDBG_INPUTS={digest}") } else { String::new() };
        join([self.repeated_options(job), stages.unwrap_or_default(), job.pass_options.clone(), digest])
    }

    pub fn request(self, job: &Job, added_options: &str, scratch: &Scratch, binary: Option<&Path>) -> Result<Compile> {
        let unit = |unit: &ProgramUnit| {
            let (defines, options) = spell_options(job, unit, scratch)?;
            let (prelude, epilogue) = match self.with_prelude {
                true => (marker::PROLOGUE.to_owned() + &job.prelude, marker::EPILOGUE),
                false => Default::default(),
            };
            let headers = unit.headers.iter().map(|(name, source)| Ok((name.clone(), text(source)?.into())));
            Ok(CompileUnit {
                text: [defines.as_bytes(), prelude.as_bytes(), &text(&unit.source)?, epilogue.as_bytes()]
                    .concat()
                    .into(),
                options: join([&options, added_options]),
                headers: headers.collect::<Result<_>>()?,
            })
        };
        let ours = if job.device.facts().options.repeated { self.repeated_options(job) } else { String::new() };
        let may_dump = job.environment.keeps_stages && job.directory.is_none();
        let stages = if may_dump { job.device.facts().stages.link_options } else { "" };
        Ok(Compile {
            device: job.device.clone(),
            units: job.program.units.iter().map(unit).collect::<Result<_>>()?,
            link_options: job.program.link_options.as_ref().map(|theirs| join([theirs, &ours, stages])),
            directory: job.directory.as_deref().unwrap_or(scratch.path()).into(),
            binary: binary.map(Into::into),
            signatures: job.signatures != Signatures::None,
            sub_group_sizes: false,
            keep_as: None,
        })
    }
}

pub(super) fn text(source: &Source) -> Result<Vec<u8>> {
    match source {
        Source::Files(files) => wrapper::wrap(files),
        Source::Text(text) => Ok(text.clone()),
    }
}

/// A unit's options in a form that the runtime takes, after the `#define` lines that stand in for the others.
fn spell_options(job: &Job, unit: &ProgramUnit, scratch: &Scratch) -> Result<(String, String)> {
    let mut options = unit.options.clone();
    options.retain_words(|word| !job.device.facts().options.dropped.contains(&word));
    let defines = options.hoist_defines();
    for item in &mut options.0 {
        let Item::Include(dir) = item else { continue };
        if let Some(link) = link_for(job, dir, scratch.path()) {
            if !link.is_symlink() {
                std::os::unix::fs::symlink(&*dir, &link).context("link to", dir)?;
            }
            *dir = link;
        }
    }
    Ok((defines, options.to_string()))
}

/// The link by which the compiler is to know an include folder, if the runtime cannot take the folder's own name.
fn link_for(job: &Job, dir: &Path, scratch: &Path) -> Option<PathBuf> {
    let takes_spaces = job.device.facts().options.takes_quoted_paths;
    let name = dir.to_str().map(|name| if takes_spaces { name.replace(' ', "") } else { name.into() });
    let hash = crc32fast::hash(dir.as_os_str().as_encoded_bytes());
    (!name.is_some_and(|name| is_plain(&name))).then(|| scratch.join(format!("include-{hash:08x}")))
}

/// Each such link of a job, with its folder.
pub(super) fn include_links(job: &Job, scratch: &Path) -> Vec<(PathBuf, PathBuf)> {
    let items = job.program.units.iter().flat_map(|unit| &unit.options.0);
    let dirs = items.filter_map(|item| if let Item::Include(dir) = item { Some(dir) } else { None });
    dirs.filter_map(|dir| Some((link_for(job, dir, scratch)?, dir.clone()))).collect()
}
