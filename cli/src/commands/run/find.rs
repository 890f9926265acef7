//! The flags of a search, and the `[find]` table of `ocldbg.toml`. Each key is a flag, and a flag that is given overrides it.

use std::num::NonZeroU64;
use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use comgr_capture::{Ignored, Search};
use kernel_trace::codes::NOT_CHECKED;
use serde::Deserialize;
use toml::Spanned;

use crate::args::{CaptureArgs, wave_size};
use crate::findings::{Format, codes};
use crate::settings::{Settings, Words};

const ALL: &str = "all";

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Searching")]
pub struct FindArgs {
    /// Look for launches and calls that go wrong in this way, and record the first at each place; may be repeated
    #[arg(long, value_parser = names(), value_name = "WHAT", value_delimiter = ',', conflicts_with = "variables_only")]
    find: Vec<&'static str>,
    /// Leave out a code or a search, or with not-checked let launches pass unsearched, for all kernels or for KERNEL; may be repeated
    #[arg(long, value_name = "CODE[:KERNEL]", value_parser = ignored, value_delimiter = ',', requires = "find")]
    ignore: Vec<LeftOut>,
    /// Search only the first launches of each kernel and shape, and then ever fewer
    #[arg(long, requires = "find")]
    pub sample: bool,
    /// Accept a race that does no harm where N neighbouring work-items run in step, as in a wave of that size
    #[arg(long, value_name = "N", value_parser = wave_size, requires = "find")]
    pub lockstep: Option<u64>,
    /// Fail only on findings that are not in FILE, which an earlier run wrote with --findings in JSON
    #[arg(long, value_name = "FILE", requires = "find")]
    pub baseline: Option<PathBuf>,
    /// Do not use the baseline that the settings name
    #[arg(long, requires = "find", conflicts_with = "baseline")]
    no_baseline: bool,
    /// Also write the findings to FILE
    #[arg(long, value_name = "FILE", requires = "find")]
    pub findings: Option<PathBuf>,
    /// The format of that file, or without one of a report on stderr [default: by the file's ending, or else text]
    #[arg(long, value_enum, requires = "find")]
    pub format: Option<Format>,
    /// Take [find] from this file [default: ocldbg.toml, if there is one]
    #[arg(long, value_name = "FILE", requires = "find")]
    pub config: Option<PathBuf>,
}

/// What one word of `--ignore` stands for.
#[derive(Clone)]
struct LeftOut(Vec<Ignored>);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct FindKeys {
    ignore: Words,
    only: Words,
    sample: bool,
    lockstep: Option<Spanned<u64>>,
    timeout: Option<NonZeroU64>,
    baseline: Option<PathBuf>,
    findings: Option<PathBuf>,
    format: Option<Format>,
}

fn names() -> impl TypedValueParser<Value = &'static str> {
    let all = || {
        [(ALL, "Every fault that the others find, but for differs")]
            .into_iter()
            .chain(Search::all().map(|it| (it.name, it.summary)))
    };
    let parser = PossibleValuesParser::new(all().map(|(name, help)| PossibleValue::new(name).help(help)));
    parser.map(move |given| all().find(|(name, _)| *name == given).expect("it is one of the values").0)
}

fn ignored(text: &str) -> Result<LeftOut, String> {
    let (name, kernel) = text.split_once(':').map_or((text, None), |(name, kernel)| (name, Some(kernel.to_owned())));
    let codes = match Search::named(name) {
        Some(search) => search.codes.to_vec(),
        None => {
            vec![codes::find(name, Search::all().flat_map(|it| it.codes).copied().chain([&NOT_CHECKED]), |code| {
                code.name
            })?]
        }
    };
    Ok(LeftOut(codes.into_iter().map(|code| Ignored { code, kernel: kernel.clone() }).collect()))
}

impl FindArgs {
    pub fn is_given(&self) -> bool {
        !self.find.is_empty()
    }

    pub fn searches(&self) -> Vec<Search> {
        let is_asked = |search: &Search| {
            self.find.contains(&search.name)
                || self.find.contains(&ALL) && Search::together().any(|it| it.name == search.name)
        };
        Search::all().filter(is_asked).collect()
    }

    pub fn ignored(&self) -> Vec<Ignored> {
        self.ignore.iter().flat_map(|LeftOut(all)| all.clone()).collect()
    }

    /// Fills in what these flags, `--only` and `--timeout` leave open.
    pub fn fill(&mut self, only: &mut Vec<String>, capture: &mut CaptureArgs, settings: &Settings) -> Result<()> {
        let (keys, dir): (FindKeys, _) = (settings.search()?, settings.dir());
        settings.fill(&mut self.ignore, &keys.ignore, ignored)?;
        settings.fill(only, &keys.only, |word| Ok::<_, String>(word.to_owned()))?;
        let lockstep =
            |size: Spanned<u64>| wave_size(&size.to_string()).map_err(|why| settings.error(size.span(), why));
        self.lockstep = self.lockstep.or(keys.lockstep.map(lockstep).transpose()?);
        self.sample |= keys.sample;
        capture.timeout = capture.timeout.or(keys.timeout.map(NonZeroU64::get));
        self.baseline = self.baseline.take().or(keys.baseline.filter(|_| !self.no_baseline).map(|file| dir.join(file)));
        // The format is that of the settings' own file.
        if self.findings.is_none() && self.format.is_none() {
            (self.findings, self.format) = (keys.findings.map(|file| dir.join(file)), keys.format);
        }
        Ok(())
    }
}
