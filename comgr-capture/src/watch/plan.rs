//! What a run is asked to do.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use kernel_trace::finding::Code;
use ocldbg_inject::protocol::{LIST, SAMPLE};
use regex_lite::Regex;

use super::record_spec::RecordSpec;
use super::replacement::Replacement;
use super::searches::Search;
use crate::capture::ownership::Inputs;
use crate::differences::Against;

/// What to run, and what to capture of it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RunPlan {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// Where the user's kernel files are looked for. By default, the working directory.
    pub source_dirs: Vec<PathBuf>,
    /// Whether the twins keep their optimisation.
    pub keep_opt: bool,
    /// Whether the twins are the code that ships, as for [`Plan::release`](crate::Plan::release).
    pub release: bool,
    /// Kernel names, in which `*` stands for anything. If there are any, other programs get no twin, and other
    /// kernels are not searched.
    pub only: Vec<String>,
    /// The launches to record.
    pub record: Vec<RecordSpec>,
    /// OpenCL C that goes before every twin's source, and does not move its line numbers.
    pub prelude: String,
    /// Whether the program runs the twins' kernels in place of its own. One that a debugger traces always does.
    pub debuggable: bool,
    /// Whether each launch of a debuggable program waits for that kernel's last, so that a debugger knows its number.
    pub in_turn: bool,
    /// The kernel and the number of the launch that the debugger is then told of.
    pub stop_launch: Option<(String, u64)>,
    /// Whether the program's own builds are changed through the runtimes' variables, with no library and no twins.
    pub variables_only: bool,
    /// What to look for.
    pub searches: Vec<Search>,
    /// Whether the capture is to [list every launch](crate::Launches), and commands and builds are to be timed.
    pub lists_launches: bool,
    /// Text that the program is to run in place of its own.
    pub replacements: Vec<Replacement>,
    /// The files that the caller goes on to read, which have to outlast the earlier capture.
    pub inputs: Inputs,
    /// The time that a launch may take, under a search that [limits](Search::limits_time) it.
    pub time_limit: Duration,
    /// What the user does not want to hear of.
    pub ignored: Vec<Ignored>,
    /// Whether only the first launches of each kernel and shape are searched, and then ever fewer.
    pub samples: bool,
    /// A race is accepted if it lies within so many neighbouring work-items.
    pub lockstep: Option<u64>,
    /// For a search that [compares](Search::compares).
    pub against: Against,
}

/// A code that is left out of a search.
#[derive(Clone, Debug)]
pub struct Ignored {
    /// That of a search, or of what was not checked.
    pub code: &'static Code,
    /// The name of the kernels that it is left out for, in which `*` stands for anything. Without one, it is all.
    pub kernel: Option<String>,
}

impl RunPlan {
    /// The library's words for what it is to do with launches. `None` if it need not see them.
    pub(super) fn launch_words(&self) -> Option<String> {
        let words: Vec<_> = self
            .searches
            .iter()
            .map(|search| search.module)
            .chain(self.lists_launches.then_some(LIST))
            .chain(self.samples.then_some(SAMPLE))
            .collect();
        (!words.is_empty() || !self.record.is_empty()).then(|| words.join(","))
    }

    pub(super) fn needs_checks(&self) -> bool {
        self.searches.iter().any(|search| search.needs_checks())
    }

    /// Matches any of these kernel names as a word.
    pub(super) fn pattern<'a>(names: impl Iterator<Item = &'a String>) -> Option<Regex> {
        let patterns: Vec<_> = names.map(|name| regex_lite::escape(name).replace(r"\*", r"\w*")).collect();
        Regex::new(&format!(r"\b(?:{})\b", patterns.join("|"))).ok()
    }

    /// Whether the user wants to hear of this code, in this kernel or outside any.
    pub(super) fn wants(&self, code: &'static Code, kernel: Option<&str>) -> bool {
        let is_among =
            |names: &[String]| kernel.zip(Self::pattern(names.iter())).is_some_and(|(it, names)| names.is_match(it));
        let stand_in = Search::all().find(|search| search.method.stands_for() == Some(code));
        let is_meant = |ignored| ignored == code || stand_in.is_some_and(|search| search.codes.contains(&ignored));
        let leaves_out = |it: &Ignored| is_meant(it.code) && (it.kernel.is_none() || is_among(it.kernel.as_slice()));
        (self.only.is_empty() || kernel.is_none() || is_among(&self.only)) && !self.ignored.iter().any(leaves_out)
    }

    /// The searches that are to look at a kernel's launches, with one for those that share their work.
    pub(super) fn searches_of(&self, kernel: &str) -> Vec<Search> {
        let is_asked = |search: &Search| self.searches.iter().any(|asked| asked.name == search.name);
        let is_wanted = |search: &Search| search.codes.iter().any(|code| self.wants(code, Some(kernel)));
        let mut searches: Vec<_> = Search::all().filter(is_asked).filter(is_wanted).collect();
        searches.dedup_by_key(|search| search.module);
        searches
    }

    /// The tracer's checks that a kernel's launches are to pass, but for those that another search makes.
    pub(super) fn checks_of(&self, kernel: &str) -> Vec<&'static Code> {
        let is_asked = |code: &&'static Code| {
            self.searches.iter().any(|search| search.codes.contains(code))
                && self.searches.iter().all(|search| search.method.stands_for() != Some(code))
        };
        kernel_trace::codes::of_tracer().filter(is_asked).filter(|code| self.wants(code, Some(kernel))).collect()
    }
}
