//! From the paths on the command line to one set of results: files, standard input, folders and captures.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use comgr_capture::{Build, Capture};
use dwarf_check::{Object, Report, SkipReason, Sources};
use rayon::prelude::*;

use super::compiler_log;
use super::policy::Policy;
use super::rules::rule;
use super::walk::{self, Item, name_of};
use crate::disk::{self, Disk, Nowhere};
use crate::findings::binaries::{Checked, Results, Skip};
use crate::listing::facts;

const SOURCE: &str = "it is source, not a binary; `ocldbg prepare` builds and checks it";

/// What came of checking an item.
#[derive(Default)]
struct Partial {
    results: Results,
    /// Whether a filter left something out, so that finding nothing is what the user asked for.
    filtered: bool,
}

pub fn check_all(paths: &[PathBuf], policy: &Policy) -> Result<Results> {
    let listed = paths
        .iter()
        .enumerate()
        .flat_map(|(index, path)| walk::list(path, paths, policy).into_iter().map(move |item| (index, item)));
    let items: Vec<_> = listed.collect();
    let captures = items.iter().filter(|(_, item)| matches!(item, Item::Capture(_))).count();
    let is_read = !items.iter().any(|(_, item)| matches!(item, Item::Unreadable(_)));
    if captures == 0 && is_read && (policy.program.is_some() || policy.device.is_some()) {
        bail!("--program and --device choose within a capture folder, and none was given; for binaries, use --target");
    }
    let check = |(index, item): &(usize, Item)| (*index, check(item, policy, captures == 1));
    // Starting the thread pool takes longer than checking one small file.
    let partials: Vec<_> = match &items[..] {
        [only] => vec![check(only)],
        _ => items.par_iter().with_max_len(1).map(check).collect(),
    };

    let mut results = Results::default();
    let mut fruitful = vec![false; paths.len()];
    let mut has_source = vec![false; paths.len()];
    for (index, Partial { results: mut part, filtered }) in partials {
        has_source[index] |= part.skipped.iter().any(|skip| is_source(&skip.path));
        fruitful[index] |= part.skipped.iter().any(|skip| skip.is_excluded);
        fruitful[index] |= filtered || !part.checked.is_empty() || !part.troubles.is_empty();
        results.checked.append(&mut part.checked);
        results.troubles.append(&mut part.troubles);
        results.skipped.append(&mut part.skipped);
    }
    let barren = (0..paths.len()).filter(|&index| !fruitful[index]);
    results.troubles.extend(barren.map(|index| nothing_in(&paths[index], has_source[index])));
    if results.troubles.is_empty() {
        results.troubles = idle_filters(&results, policy);
    }
    add_missing_targets(&mut results, paths, policy);
    Ok(results)
}

fn is_source(path: &str) -> bool {
    path.trim_end_matches(')').ends_with(".cl")
}

fn nothing_in(path: &Path, has_source: bool) -> String {
    let reason = match path.extension().and_then(|extension| extension.to_str()) {
        Some("cl") if !path.is_dir() => SOURCE,
        _ if has_source => {
            "it holds OpenCL source, but no compiled kernels. Build the .cl files with `ocldbg prepare`, and check the \
             capture that it makes"
        }
        _ if path.is_dir() => "no file in it holds kernels",
        _ if disk::starts_like_elf(path) => {
            "it holds no kernels. If it builds them as it runs, capture them with `ocldbg run -- PROGRAM`; \
             --host judges the host code's own line tables"
        }
        _ => "it holds no compiled kernels; `ocldbg check --help` lists what can be checked",
    };
    format!("nothing to check in {}: {reason}", name_of(path))
}

fn idle_filters(results: &Results, policy: &Policy) -> Vec<String> {
    let objects: Vec<_> = results.objects().collect();
    let mut idle = policy.idle_filters(&objects);
    if objects.is_empty() && idle.is_empty() {
        idle.push("the selection".into());
    }
    idle.iter()
        .map(|filter| format!("{filter} matches no kernel; check without it and with --verbose to list them"))
        .collect()
}

fn add_missing_targets(results: &mut Results, paths: &[PathBuf], policy: &Policy) {
    let objects: Vec<_> = results.objects().collect();
    let present: BTreeSet<_> =
        objects.iter().filter(|object| !object.kernels.is_empty()).map(|object| &*object.target).collect();
    let present = if present.is_empty() { "none".into() } else { Vec::from_iter(present).join(", ") };
    let first = name_of(&paths[0]);
    let path = if paths.len() == 1 { first.clone() } else { format!("{first} and the other inputs") };
    // A CI system attaches findings to files, not to folders.
    let file = results.checked.first().map_or(first, |checked| checked.file.clone());
    for target in policy.missing_targets(&objects) {
        let finding = rule("target-missing").error(format!("no kernels for {target} (targets found: {present})"));
        results.checked.push(Checked::new(&file, Object::unchecked(&path, target, finding)));
    }
}

fn check(item: &Item, policy: &Policy, only_capture: bool) -> Partial {
    let mut partial = Partial::default();
    let disk = |binary| Disk { binary, source_map: &policy.source_map };
    let stdin = Path::new("-");
    let result = match item {
        Item::Stdin if io::stdin().is_terminal() => Err("standard input is a terminal; pipe a binary into it".into()),
        Item::Stdin => {
            partial.add_file(stdin, io::stdin().as_fd().try_clone_to_owned().map(File::from), &disk(stdin), policy)
        }
        Item::File(path) => partial.add_file(path, File::open(path), &disk(path), policy),
        Item::Stray(path) => partial.add_file(path, File::open(path), &Nowhere, policy),
        Item::Capture(capture) => partial.add_capture(capture, policy, only_capture),
        Item::Skipped(skip) => {
            partial.results.skipped.push(skip.clone());
            Ok(())
        }
        Item::Unreadable(trouble) => Err(trouble.clone()),
    };
    partial.results.troubles.extend(result.err());
    partial
}

impl Partial {
    fn add_file(
        &mut self,
        path: &Path,
        file: io::Result<File>,
        sources: &dyn Sources,
        policy: &Policy,
    ) -> Result<(), String> {
        let name = name_of(path);
        let bytes = file.and_then(disk::load).map_err(|error| format!("cannot read {name}: {error}"))?;
        self.add(&name, policy.check(&name, &bytes, sources));
        Ok(())
    }

    fn add_capture(&mut self, capture: &Capture, policy: &Policy, only_capture: bool) -> Result<(), String> {
        let builds = match capture.select(policy.program.as_deref(), policy.device.as_deref()) {
            Ok(builds) => builds,
            Err(error) if only_capture => return Err(crate::advice::describe(&error)),
            // Another capture may have what was asked for.
            Err(_) => Vec::new(),
        };
        self.filtered |= builds.len() < capture.builds().len();
        for build in builds {
            let start = self.results.checked.len();
            self.add_build(capture, build, policy);
            let added = &mut self.results.checked[start..];
            added.iter_mut().for_each(|checked| checked.is_unoptimised = facts::is_unoptimised(build));
        }
        Ok(())
    }

    fn add_build(&mut self, capture: &Capture, build: &Build, policy: &Policy) {
        let files = build.code_files().into_iter().map(|path| Ok((path, capture.read(path)?)));
        let problem = match files.collect::<comgr_capture::Result<Vec<_>>>() {
            _ if !build.status.is_success() => build.status.to_string(),
            Err(error) => error.to_string(),
            Ok(files) if files.is_empty() => "the runtime gave no program binary".into(),
            Ok(files) => {
                for (path, bytes) in files {
                    let name = name_of(&capture.dir().join(path.as_path()));
                    let (mut report, filtered) = policy.check(&name, &bytes, &capture.sources(build));
                    let is_empty = report.objects.iter().all(|object| object.kernels.is_empty() && !object.failed());
                    let is_excused = filtered || policy.excludes(&name) || policy.ignores("unsupported-container");
                    // The manifest says that there are kernels, so finding none is no reason to skip the build.
                    if is_empty && !is_excused && !build.kernels.is_empty() {
                        let finding =
                            rule("unsupported-container").error("no kernel can be read from this program binary");
                        report.objects = vec![Object::unchecked(&name, &build.device.id, finding)];
                        report.skipped.clear();
                    }
                    self.add(&name, (report, filtered));
                }
                return;
            }
        };
        let path = format!("{}({})", name_of(capture.dir()), build.program);
        if !policy.wants_target(&build.device.id) {
            self.filtered = true;
        } else if policy.excludes(&path) {
            self.results.skipped.push(Skip::excluded(path));
        } else {
            let finding = rule("build-failed").error(format!("{} for {}: {problem}", build.program, build.device.id));
            let manifest = name_of(&capture.dir().join("manifest.json"));
            let mut checked = Checked::new(&manifest, Object::unchecked(path, &build.device.id, finding));
            checked.compiler_errors = compiler_log::errors(&build.diagnostics());
            self.results.checked.push(checked);
        }
    }

    fn add(&mut self, file: &str, (report, filtered): (Report, bool)) {
        self.filtered |= filtered;
        if report.objects.iter().any(|object| !object.kernels.is_empty() || object.failed()) {
            self.results.checked.extend(report.objects.into_iter().map(|object| Checked::new(file, object)));
        }
        for skipped in report.skipped {
            let reason = match skipped.reason {
                SkipReason::Excluded => {
                    self.results.skipped.push(Skip::excluded(skipped.path));
                    continue;
                }
                SkipReason::Ignored => "it cannot be opened, and --ignore accepts that",
                SkipReason::NotAFile => "it is not a regular file",
                SkipReason::UnknownFormat if is_source(&skipped.path) => SOURCE,
                SkipReason::UnknownFormat => "it is in no format that holds kernels",
                _ if filtered && skipped.path == file => continue,
                _ if filtered => "it holds no kernels that were chosen",
                _ => "it holds no kernels",
            };
            self.results.skipped.push(Skip::new(skipped.path, reason));
        }
    }
}
