//! From the paths on the command line to one set of results: files, standard input, folders and captures.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use comgr_capture::{Build, Capture};
use dwarf_check::{Object, Rule};
use rayon::prelude::*;
use walkdir::WalkDir;

use super::disk::{self, Disk};
use super::policy::Policy;
use crate::findings::{Checked, Results};

/// One thing to check.
enum Item {
    Stdin,
    File(PathBuf),
    Capture(PathBuf),
    /// Something in a folder that is not a file to read, such as a socket or a link to another folder.
    Skipped,
    Unreadable(String),
}

/// What came of checking an item.
#[derive(Default)]
struct Partial {
    results: Results,
    /// Whether a filter left something out, so that finding nothing is what the user asked for.
    filtered: bool,
}

pub fn check_all(paths: &[PathBuf], policy: &Policy) -> Result<Results> {
    let listed =
        paths.iter().enumerate().flat_map(|(index, path)| list(path).into_iter().map(move |item| (index, item)));
    let items: Vec<_> = listed.collect();
    let captures = items.iter().filter(|(_, item)| matches!(item, Item::Capture(_))).count();
    if captures == 0 && (policy.program.is_some() || policy.device.is_some()) {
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
    for (index, Partial { results: mut part, filtered }) in partials {
        fruitful[index] |= filtered || !part.checked.is_empty() || !part.troubles.is_empty();
        results.checked.append(&mut part.checked);
        results.troubles.append(&mut part.troubles);
        results.skipped += part.skipped;
    }
    let barren = paths.iter().zip(fruitful).filter(|(_, fruitful)| !fruitful);
    results.troubles.extend(barren.map(|(path, _)| nothing_in(path)));
    if results.troubles.is_empty() {
        results.troubles = idle_filters(&results, policy);
    }
    add_missing_targets(&mut results, paths, policy);
    Ok(results)
}

fn nothing_in(path: &Path) -> String {
    let reason = match path.extension().and_then(|extension| extension.to_str()) {
        _ if path.is_dir() => "no file in it holds kernels",
        _ if disk::starts_like_elf(path) => {
            "it holds no kernels. If it builds them as it runs, capture them with `ocldbg run -- PROGRAM`; \
             --host judges the host code's own line tables"
        }
        Some("cl") => "it is source, not a binary; `ocldbg prepare` builds and checks it",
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
    let file = name_of(&paths[0]);
    let path = if paths.len() == 1 { file.clone() } else { format!("{file} and the other inputs") };
    for target in policy.missing_targets(&objects) {
        let finding = rule("target-missing").error(format!("no kernels for {target} (targets found: {present})"));
        results.checked.push(Checked { file: file.clone(), object: Object::unchecked(&path, target, finding) });
    }
}

fn rule(code: &str) -> &'static Rule {
    Rule::find(code).expect("codes never change")
}

fn name_of(path: &Path) -> String {
    if path == Path::new("-") { "<stdin>".into() } else { path.to_string_lossy().into_owned() }
}

/// What is to be checked at `path`, in name order.
fn list(path: &Path) -> Vec<Item> {
    if path == Path::new("-") {
        return vec![Item::Stdin];
    }
    if !path.is_dir() {
        return vec![Item::File(path.into())];
    }
    let mut items = Vec::new();
    // libfoo.so, libfoo.so.1 and libfoo.so.1.0 are one file.
    let mut seen = HashSet::new();
    let mut walk = WalkDir::new(path).sort_by_file_name().into_iter();
    while let Some(entry) = walk.next() {
        match entry {
            Err(error) => {
                let cause = error.io_error().map_or_else(|| error.to_string(), io::Error::to_string);
                items
                    .push(Item::Unreadable(format!("cannot read {}: {cause}", error.path().unwrap_or(path).display())));
            }
            Ok(entry) if entry.file_type().is_dir() || entry.depth() == 0 => {
                if Capture::is_capture(entry.path()) {
                    walk.skip_current_dir();
                    items.push(Item::Capture(entry.into_path()));
                }
            }
            Ok(entry) => match entry.path().metadata() {
                Ok(file) if file.is_file() => {
                    items.extend(seen.insert((file.dev(), file.ino())).then(|| Item::File(entry.into_path())));
                }
                Err(_) if !entry.path_is_symlink() => items.push(Item::File(entry.into_path())),
                _ => items.push(Item::Skipped),
            },
        }
    }
    items
}

fn check(item: &Item, policy: &Policy, only_capture: bool) -> Partial {
    let mut partial = Partial::default();
    let result = match item {
        Item::Stdin if io::stdin().is_terminal() => Err("standard input is a terminal; pipe a binary into it".into()),
        Item::Stdin => {
            partial.add_file(Path::new("-"), io::stdin().as_fd().try_clone_to_owned().map(File::from), policy)
        }
        Item::File(path) => partial.add_file(path, File::open(path), policy),
        Item::Capture(path) => partial.add_capture(path, policy, only_capture),
        Item::Skipped => Ok(()),
        Item::Unreadable(trouble) => Err(trouble.clone()),
    };
    match result {
        Err(trouble) => partial.results.troubles.push(trouble),
        Ok(()) => partial.results.skipped += usize::from(partial.results.checked.is_empty() && !partial.filtered),
    }
    partial
}

impl Partial {
    fn add_file(&mut self, path: &Path, file: io::Result<File>, policy: &Policy) -> Result<(), String> {
        let name = name_of(path);
        let bytes = file.and_then(disk::load).map_err(|error| format!("cannot read {name}: {error}"))?;
        let checked = policy.check(&name, &bytes, &Disk { binary: path, source_map: &policy.source_map });
        self.add(&name, checked);
        Ok(())
    }

    fn add_capture(&mut self, dir: &Path, policy: &Policy, only_capture: bool) -> Result<(), String> {
        let capture = Capture::open(dir).map_err(|error| error.to_string())?;
        let builds = match capture.select(policy.program.as_deref(), policy.device.as_deref()) {
            Ok(builds) => builds,
            Err(error) if only_capture => return Err(error.to_string()),
            // Another capture may have what was asked for.
            Err(_) => Vec::new(),
        };
        self.filtered |= builds.len() < capture.builds().len();
        for build in builds {
            self.add_build(&capture, build, policy);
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
                    let (mut objects, filtered) = policy.check(&name, &bytes, &capture.sources(build));
                    let is_empty = objects.iter().all(|object| object.kernels.is_empty() && !object.failed());
                    // The manifest says that there are kernels, so finding none is no reason to skip the build.
                    if is_empty && !filtered && !build.kernels.is_empty() && !policy.ignores("unsupported-container") {
                        let finding =
                            rule("unsupported-container").error("no kernel can be read from this program binary");
                        objects = vec![Object::unchecked(&name, &build.device.id, finding)];
                    }
                    self.add(&name, (objects, filtered));
                }
                return;
            }
        };
        if !policy.wants_target(&build.device.id) {
            self.filtered = true;
            return;
        }
        let finding = rule("build-failed").error(format!("{} for {}: {problem}", build.program, build.device.id));
        let name = name_of(capture.dir());
        self.add(
            &name,
            (vec![Object::unchecked(format!("{name}({})", build.program), &build.device.id, finding)], false),
        );
    }

    fn add(&mut self, file: &str, (objects, filtered): (Vec<Object>, bool)) {
        self.filtered |= filtered;
        if objects.iter().any(|object| !object.kernels.is_empty() || object.failed()) {
            self.results.checked.extend(objects.into_iter().map(|object| Checked { file: file.into(), object }));
        }
    }
}
