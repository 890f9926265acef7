//! Stops at every line that a work-item executes, and compares each variable in each frame with what `trace` recorded.
//! The trace of a generated kernel must itself be what the generator worked out on the host.

mod compare;
mod history;

use std::collections::BTreeSet;
use std::io::Write;

use compare::{Tally, compare};
use history::{Moment, moments, pointers};
use serde_json::{Value, json};

use super::batch;
use crate::support::generator::{Generated, writes_in};
use crate::support::{Finished, On, Sandbox, entries, fixture};

/// A local size, and the work-items that one session goes through.
type Shape = (&'static str, &'static [&'static str]);

const EIGHT: Shape = ("8", &["37", "16"]);
/// For a kernel that takes any. PoCL makes other code for the smallest.
const ANY: [Shape; 5] = [("2", &["11"]), ("16", &["63"]), ("1", &["5"]), ("64", &["0"]), ("4", &["20"])];

/// Every kernel of these folders is launched, with no flags unless [`LAUNCHES`] has some.
const FOLDERS: [&str; 3] = ["kernels", "values", "trace"];

const MIXED: &str = "-k mixed --arg same=iota --arg again=iota --arg shared=local:32 --arg small=3 --arg vector=1,2,3,4 \
                     --arg by=2,1.5";
const PARAMETERS: &str = "--arg scratch=local:64 --arg gain=-3 --arg colour=1,2,3,4 --arg given=5,0.5";
const MATMUL: &str = "--global 32,32 --arg a=iota --arg b=fill:0.001 --arg c[1025]=0 --arg n=32";

/// A file, its flags, and its shapes if it needs its own.
const LAUNCHES: &[(&str, &str, &[Shape])] = &[
    ("builds/kernel-calls-kernel.cl", "-k k", &[]),
    ("builds/native-sqrt.cl", "--arg v=iota", &[]),
    ("builds/spin.cl", "--arg out[256]=fill:0 --arg in[256]=iota --arg w[68]=fill:0.5", &[("64", &["37"])]),
    ("kernels/arguments.cl", MIXED, &[EIGHT]),
    ("kernels/arguments.cl", "-k increment", &[]),
    ("kernels/barrier.cl", "--arg in=iota", &[EIGHT]),
    ("kernels/faults.cl", "-k race", &[]),
    ("kernels/grid.cl", "-k grid --global 8,6 --arg width=8", &[("4,2", &["5,3", "4,4"]), ("1,3", &["7,5"])]),
    ("kernels/grid.cl", "-k anonymous --global 1", &[("1", &["0"])]),
    ("kernels/local-48k.cl", "--arg out[65]=0", &[]),
    ("kernels/one-line.cl", "--arg v=iota", &[]),
    ("kernels/out-of-bounds.cl", "--arg in[65]=iota", &[]),
    ("kernels/overflow.cl", "--arg n=2", &[]),
    ("kernels/parameters.cl", PARAMETERS, &[]),
    ("kernels/reduce.cl", "--arg in=iota --arg sums=local:64", &[EIGHT, ("16", &["19"]), ("2", &["6"])]),
    ("kernels/simulation.cl", "-k diffuse --arg in=iota", &[]),
    ("kernels/simulation.cl", "-k react --arg in=iota --arg cooling=0.5 --arg shift=0 --arg stride=2", &[EIGHT]),
    ("kernels/struct-buffer.cl", "--arg o[128]=0", &[]),
    ("kernels/tick.cl", "--arg t=7", &[]),
    (
        "trace/language.cl",
        "-k language --global 16 --arg a=iota --arg out[48]=0 --arg spare=local:32",
        &[("8", &["5", "9"])],
    ),
    ("trace/matmul.cl", MATMUL, &[("16,16", &["21,18"])]),
    ("values/before-barrier.cl", "", &[EIGHT]),
    ("values/conditional-barrier.cl", "", &[("8", &["27", "16", "20"]), ("2", &["5"]), ("1", &["2"])]),
    ("values/dead-variable.cl", "", &[EIGHT, ("2", &["11"])]),
    ("values/helper-barrier.cl", "--arg t=local:32", &[EIGHT, ("2", &["11"])]),
    ("values/kinds.cl", "--arg t=local:32 --arg n=7 --arg p=1,2,1.5,2.5 '-DSCALE(a)=((a)*3)'", &[EIGHT, ("1", &["5"])]),
    ("values/padding.cl", "", &[EIGHT]),
    ("values/step.cl", "", &[EIGHT]),
    ("values/struct-parameter.cl", "--arg p=1,2,1.5,2.5", &[EIGHT, ("2", &["11"])]),
    ("values/struct-sizes.cl", "--arg word=4 --arg pair=8,1.5", &[EIGHT]),
    ("views/blur.cl", "-k fill --arg value=1.5", &[]),
    // Its behaviour is undefined.
    ("kernels/uninitialised.cl", LEFT_OUT, &[]),
    // C++ cannot be traced.
    ("values/marker-method.cl", LEFT_OUT, &[]),
];
const LEFT_OUT: &str = "left out";

fn at_once<T: Sync>(all: &[T], command: impl Fn(&T) -> Finished + Sync) -> Vec<Finished> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = all.iter().map(|one| scope.spawn(|| command(one))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// The totals for each runtime.
struct Comparison(Vec<(On, Tally)>);

impl Comparison {
    fn on(runtimes: &[On]) -> Self {
        Self(runtimes.iter().map(|&on| (on, Tally::default())).collect())
    }

    /// One session on each runtime. Its first work-item is given by the flag, and each other by `ocl item` and `run`.
    fn launch(&mut self, sandbox: &Sandbox, launch: &str, items: &[&str], check: impl Fn(&str, &[Value])) {
        let mut addresses = BTreeSet::new();
        let trace = |item: &&str| sandbox.run(On::Intel, &format!("trace {launch} --work-item {item} --format json"));
        let history = |(item, trace): (&&str, Finished)| {
            let trace = trace.json();
            let events = trace["events"].as_array().unwrap();
            assert!(!events.is_empty() && trace["truncated"] == false, "{launch}: {trace}");
            check(item, events);
            events.iter().for_each(|event| pointers(&event["value"], &mut addresses));
            moments(sandbox, events)
        };
        let histories: Vec<Vec<Moment>> = items.iter().zip(at_once(items, trace)).map(history).collect();
        sandbox.write("pointers.json", json!(addresses).to_string());
        sandbox.copy("debuggers/walk.py", "walk.py");
        let lines: BTreeSet<_> = histories.iter().flatten().map(|moment| (&moment.file, moment.line)).collect();
        let breakpoints: String = lines.iter().map(|(file, line)| format!(" -b {file}:{line}")).collect();
        let later: String = items[1..].iter().map(|item| format!("; ocl item {item}; run; python walk()")).collect();
        let commands = batch(&format!("source walk.py; python walk(){later}"));
        let line = format!("debug {launch}{breakpoints} --work-item {} {commands}", items[0]);
        let sessions = at_once(&self.0, |(on, _)| sandbox.run(*on, &format!("{line} -o {on:?}")));
        for ((on, total), session) in self.0.iter_mut().zip(sessions) {
            assert!(!session.stderr.contains("Traceback") && session.code < 2, "{launch}\n{}", session.stderr);
            let mut walks = session.stdout.split("\n@end\n");
            for (item, moments) in items.iter().zip(&histories) {
                let stops = walks.next().unwrap_or_default().lines().filter_map(|line| line.strip_prefix("@stop "));
                let stops: Vec<Value> = stops.map(|stop| serde_json::from_str(stop).unwrap()).collect();
                let (tally, label) = (compare(moments, &stops, item), format!("{on:?}, {launch} --work-item {item}: "));
                eprintln!("{label}{tally}");
                total.add(tally, &label);
            }
        }
    }

    /// The seed also chooses the local size and the work-items: one inside a group, and the first of another.
    fn generated(&mut self, seed: u64, count: usize) {
        const GLOBAL: usize = 24;
        let (kernel, sandbox, local) =
            (Generated::new(seed), Sandbox::with(&[]), [8, 3, 12, 2, 24, 1][seed as usize % 6]);
        let (name, outcome) = (format!("seed{seed}.cl"), kernel.run(GLOBAL, local));
        sandbox.write(&name, &kernel.source);
        let items = [(seed as usize * 7 + 4) % GLOBAL, GLOBAL - local].map(|item| item.to_string());
        let launch = format!("{name} --global {GLOBAL} --local {local} --arg in=iota");
        self.launch(&sandbox, &launch, &items.each_ref().map(String::as_str)[..count], |item, events| {
            assert_eq!(writes_in(events), outcome.writes[item.parse::<usize>().unwrap()], "{}", kernel.source);
        });
    }

    fn fixtures(&mut self) {
        let files =
            FOLDERS.iter().flat_map(|dir| entries(&fixture(dir)).into_iter().map(move |name| format!("{dir}/{name}")));
        let plain: Vec<_> =
            files.filter(|file| file.ends_with(".cl") && LAUNCHES.iter().all(|it| it.0 != file)).collect();
        let launches = LAUNCHES.iter().copied().chain(plain.iter().map(|file| (&**file, "", &[][..])));
        for ((file, flags, shapes), any) in launches.filter(|it| it.1 != LEFT_OUT).zip(ANY.iter().cycle()) {
            let (sandbox, (dir, name)) = (Sandbox::with(&[]), file.split_once('/').unwrap());
            sandbox.copy(&format!("{dir}/."), ".");
            for (local, items) in if shapes.is_empty() { std::slice::from_ref(any) } else { shapes } {
                self.launch(&sandbox, &format!("{name} {flags} --local {local}"), items, |_, _| {});
            }
        }
    }

    /// PoCL 7 optimises whatever it is told, so it is held only to showing nothing wrong.
    fn judge(self, least_share: f64) {
        for (on, tally) in &self.0 {
            // Written past the harness, as these are the manual's figures.
            _ = writeln!(std::io::stderr(), "{on:?}: {tally}");
        }
        let mut faults = Vec::new();
        for (on, tally) in self.0 {
            assert!(tally.variables() > 0);
            if !on.is_pocl_7() {
                faults.extend((tally.share() < least_share).then(|| format!("{on:?} shows too few variables")));
                faults.extend(tally.missed.iter().map(|text| format!("missed: {text}")));
                faults.extend(tally.stray.iter().map(|text| format!("stray: {text}")));
            }
            faults.extend(tally.wrong);
        }
        assert!(faults.is_empty(), "{}", faults.join("\n"));
    }
}

#[test]
fn one_generated_kernel() {
    need!(On::Intel, On::Pocl, "gdb", "clang-16");
    let mut comparison = Comparison::on(&[On::Intel, On::Pocl]);
    comparison.generated(1, 1);
    // Its `__local` array, which PoCL does not show, is one variable in 17.
    comparison.judge(94.0);
}

#[test]
fn every_fixture_and_many_generated_kernels() {
    need!(On::Intel, On::Pocl, "gdb", "clang-16");
    let mut comparison = Comparison::on(if On::Pocl.is_pocl_7() { &[On::Pocl] } else { &[On::Intel, On::Pocl] });
    (2..8).for_each(|seed| comparison.generated(seed, 2));
    comparison.fixtures();
    comparison.judge(95.0);
}
