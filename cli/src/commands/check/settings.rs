//! The `[check]` table of `ocldbg.toml`. Each key is a flag, and a flag that is given overrides it.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;
use serde::Deserialize;
use toml::Spanned;

use super::budgets::{self, Limit};
use super::exclude::Exclude;
use super::policy::{self, Pattern, Policy, Requirement};
use crate::settings::{Settings, Words};

type Figures<T> = BTreeMap<Spanned<String>, T>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct CheckKeys {
    paths: Words,
    require: Words,
    require_target: Words,
    min_coverage: Option<Spanned<u8>>,
    ignore: Words,
    kernel: Words,
    exclude_kernel: Words,
    target: Words,
    host: bool,
    exclude: Words,
    source_map: Words,
    max_unpacked: Option<u64>,
    max: Figures<u64>,
    min: Figures<u64>,
    max_growth: Figures<f64>,
    baseline: Option<PathBuf>,
}

/// Fills in what the flags leave open, and gives the paths to check if the command line has none.
pub fn fill(policy: &mut Policy, settings: &Settings) -> Result<Vec<PathBuf>> {
    let (keys, dir): (CheckKeys, _) = (settings.check()?, settings.dir());
    let text = |word: &str| Ok::<_, String>(word.to_owned());
    let requirement = |word: &str| Requirement::from_str(word, false).map_err(|_| "give lines, variables or source");
    let mapping = |word: &str| policy::mapping(word).map(|(from, to)| (from, dir.join(to)));
    let exclude = |word: &str| match word.strip_prefix("./") {
        Some(rest) => Exclude::below(dir, rest),
        None => Exclude::new(word),
    };
    settings.fill(&mut policy.require, &keys.require, requirement)?;
    settings.fill(&mut policy.require_target, &keys.require_target, text)?;
    settings.fill(&mut policy.ignore, &keys.ignore, policy::ignorable)?;
    settings.fill(&mut policy.kernel, &keys.kernel, Pattern::new)?;
    settings.fill(&mut policy.exclude_kernel, &keys.exclude_kernel, Pattern::new)?;
    settings.fill(&mut policy.target, &keys.target, text)?;
    settings.fill(&mut policy.source_map, &keys.source_map, mapping)?;
    settings.fill(&mut policy.gate.exclude, &keys.exclude, exclude)?;
    let percent =
        |value: &Spanned<u8>| policy::percent(&value.to_string()).map_err(|why| settings.error(value.span(), why));
    policy.min_coverage = policy.min_coverage.or(keys.min_coverage.as_ref().map(percent).transpose()?);
    policy.max_unpacked = policy.max_unpacked.or(keys.max_unpacked);
    policy.host |= keys.host;

    let gate = &mut policy.gate;
    limits(&mut gate.max, &keys.max, budgets::amount, settings)?;
    limits(&mut gate.min, &keys.min, budgets::amount, settings)?;
    if !gate.no_baseline {
        limits(&mut gate.max_growth, &keys.max_growth, budgets::percentage, settings)?;
        gate.baseline = gate.baseline.take().or(keys.baseline.map(|file| dir.join(file)));
    }
    let paths: Vec<_> = keys.paths.iter().map(|path| dir.join(path)).collect();
    Ok(if paths.is_empty() { settings.output().into_iter().collect() } else { paths })
}

/// The file's limits go first, so that a flag overrides only the one for its own figure.
fn limits<T: Display>(
    flags: &mut Vec<Limit<T>>,
    figures: &Figures<T>,
    parse: fn(&str) -> Result<Limit<T>, String>,
    settings: &Settings,
) -> Result<()> {
    for (figure, value) in figures {
        flags.insert(0, parse(&format!("{figure}={value}")).map_err(|why| settings.error(figure.span(), why))?);
    }
    Ok(())
}
