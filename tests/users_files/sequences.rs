//! Seeded sequences of commands on one folder, with edits between them.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use comgr_capture::{Capture, Launch};
use serde_json::Value;

use super::{KERNEL, ON, Precious, files, launch_files, project};
use crate::support::Sandbox;

struct Sequence {
    sandbox: Sandbox,
    out: PathBuf,
    random: fastrand::Rng,
    edits: Precious,
    /// A launch need not be run again while its files are the same.
    replayed: HashSet<Vec<Vec<u8>>>,
    story: Vec<String>,
}

/// The launch file, and all in `dir` that it names.
fn contents(file: &Path, dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let own = Launch::open(file).unwrap().files().into_iter().filter(|path| path.starts_with(dir));
    own.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

impl Sequence {
    fn any_file(&mut self, is_fit: impl Fn(&str) -> bool) -> Option<String> {
        let all = files(&self.out).into_keys();
        let names = all.map(|path| path.strip_prefix(&self.out).unwrap().to_str().unwrap().to_owned());
        self.random.choice(names.filter(|name| !name.starts_with('.') && is_fit(name)).collect::<Vec<_>>())
    }

    /// Each kind of edit leaves a launch fit to replay.
    fn edit(&mut self) -> Option<()> {
        let (is_launch, serial) = (|name: &str| name.ends_with(".launch.json"), self.story.len());
        let (path, more) = match self.random.u8(..5) {
            0 => (self.any_file(is_launch)?, "\n".into()),
            1 => (self.any_file(|name| name.ends_with(".cl") || name.ends_with(".h"))?, format!("// {serial}\n")),
            2 => (self.any_file(|name| name.ends_with(".s"))?, format!("# {serial}\n")),
            3 => {
                let beside = PathBuf::from(self.any_file(|_| true)?);
                (beside.with_file_name(format!("notes-{serial}.txt")).display().to_string(), "mine".into())
            }
            _ => {
                let original = PathBuf::from(self.any_file(is_launch)?);
                let copy = original.with_file_name(format!("mine-{serial}.launch.json"));
                (copy.display().to_string(), self.sandbox.read(self.out.join(original)))
            }
        };
        self.story.push(format!("edit {path}"));
        self.edits.edit(&self.sandbox, &path, &more);
        if is_launch(&path) {
            // The data that it names has to stay with it.
            self.edits.0.extend(contents(&self.out.join(path), &self.out));
        }
        Some(())
    }

    /// A command, its exit status, and the launches of `./scale` that it records.
    fn command(&mut self) -> Option<(String, i32, Option<RangeInclusive<u64>>)> {
        let (first, count) = (self.random.u64(1..=3), self.random.u64(2..=4));
        let reached = |last: u64| (if last <= count { 0 } else { 2 }, Some(first..=last.min(count)));
        let (command, (status, launches)) = match self.random.u8(..9) {
            0 => {
                self.sandbox.write("k.cl", format!("{KERNEL}// {first}\n"));
                ("prepare k.cl".into(), (0, None))
            }
            1 => (format!("run --record scale:{first} -- ./scale {count}"), reached(first)),
            2 => (format!("run --record scale:{first}-4 -- ./scale {count}"), reached(4)),
            3 => (format!("run --find nan -- ./scale 3 {first}"), (1, Some(first..=first))),
            4 => {
                let new = self.any_file(|name| name.starts_with("generated/") && name.ends_with(".cl"))?;
                self.edits.edit(&self.sandbox, &new, &format!("// {}\n", self.story.len()));
                let old = "kernel void scale(global float *a, float f) { a[get_global_id(0)] *= f; }\n";
                self.sandbox.write(self.sandbox.home().join("old.cl"), old);
                (format!("run --replace ../home/old.cl=ocldbg-out/{new} -- ./scale 1"), (0, None))
            }
            5 => (format!("replay k.cl --arg a=fill:{first} --save ocldbg-out/saved"), (0, None)),
            6 => (format!("trace k.cl --arg a=fill:{first} -o ocldbg-out"), (0, None)),
            7 => (format!("trace --launch scale:{first} -- ./scale 3"), (0, Some(first..=first))),
            _ => (format!("trace ocldbg-out/{}", self.any_file(|name| name.ends_with(".launch.json"))?), (0, None)),
        };
        Some((command, status, launches))
    }

    /// Each recording, with the factor that tells which launch it is of, unless that is NaN.
    fn recordings(&self) -> Vec<(Value, Precious)> {
        let at_top = launch_files(&self.out).into_iter().filter(|file| file.parent() == Some(&self.out));
        let read = |file: PathBuf| {
            (self.sandbox.json(&file)["arguments"][1]["value"].clone(), Precious(contents(&file, &self.out)))
        };
        at_top.map(read).collect()
    }

    fn step(&mut self) {
        let (command, status, launches) = std::iter::repeat_with(|| self.command()).flatten().next().unwrap();
        let before = self.recordings();
        let finished = self.sandbox.run(ON, &command);
        self.story.push(command);
        let context = format!("\n{}\n{}", self.story.join("\n"), finished.all());
        assert_eq!(finished.code, status, "{context}");
        self.edits.assert_whole(&context);
        for (factor, recording) in before {
            let is_again = |launches: &RangeInclusive<u64>| {
                factor.as_f64().is_none_or(|factor| launches.contains(&(factor as u64 - 1)))
            };
            if !launches.as_ref().is_some_and(is_again) {
                recording.assert_whole(&context);
            }
        }
        let capture = Capture::open(&self.out).expect(&context);
        assert!(capture.builds().iter().flat_map(|it| it.paths()).all(|path| capture.read(&path).is_ok()), "{context}");
        for file in launch_files(&self.out) {
            Launch::open(&file).expect(&context);
            if self.replayed.insert(contents(&file, &self.out).into_values().collect()) {
                let replayed = self.sandbox.run(ON, &format!("replay {}", file.display()));
                assert_eq!(replayed.code, 0, "{context}\n{}", replayed.all());
            }
        }
    }
}

fn run(seed: u64, steps: usize) {
    let sandbox = project();
    let (out, random) = (sandbox.dir().canonicalize().unwrap().join("ocldbg-out"), fastrand::Rng::with_seed(seed));
    let story = vec![format!("seed {seed}")];
    let mut sequence = Sequence { sandbox, out, random, edits: Precious::default(), replayed: HashSet::new(), story };
    for _ in 0..steps {
        sequence.step();
        for _ in 0..sequence.random.u8(..3) {
            sequence.edit();
        }
    }
    assert!(!sequence.edits.0.is_empty() && !sequence.replayed.is_empty());
}

#[test]
fn every_edit_stays_and_every_launch_replays() {
    need!(ON, "cc", "clang-16");
    run(1, 16);
}

#[test]
fn they_do_in_many_more_sequences() {
    need!(ON, "cc", "clang-16");
    (2..10).for_each(|seed| run(seed, 24));
}
