//! Launches as values, and executables that run many of them, on this machine's best device.

use std::fs;
use std::process::ExitCode;

use comgr_capture::{Device, Executable, Launch, LaunchFailure, LaunchRequest, Replayer, Text, Variation, WaitLimit};
use libtest_mimic::{Arguments, Trial};
use tempfile::TempDir;

const SCALE: &str = "kernel void k(global int *out, int by) { out[get_global_id(0)] *= by * FACTOR; }";

/// A launch of the kernel `k(out, by)` on the numbers 1 to 4, in a folder of its own.
struct Setup {
    dir: TempDir,
    launch: Launch,
    replayer: Replayer,
    device: Device,
}

impl Setup {
    fn new(source: &str) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let description = serde_json::json!({
            "format": 1, "kernel": "k", "global": [4],
            "arguments": [
                {"name": "out", "kind": "buffer", "memory": "out"},
                {"name": "by", "kind": "scalar", "type": "int", "value": 1},
            ],
            "memory": {"out": {"size": 16, "before": {"file": "out.bin"}}},
            "program": {"units": [{"sources": ["k.cl"], "options": "-DFACTOR=1"}], "root": "."},
        });
        fs::write(dir.path().join("k.launch.json"), description.to_string()).unwrap();
        fs::write(dir.path().join("out.bin"), [1, 2, 3, 4].map(i32::to_le_bytes).concat()).unwrap();
        fs::write(dir.path().join("k.cl"), source).unwrap();
        let replayer = Replayer::start(&WaitLimit::default()).unwrap();
        let device = Device::preferred(replayer.devices(), |device| !device.offline).unwrap().clone();
        Self { launch: Launch::open(dir.path().join("k.launch.json")).unwrap(), dir, replayer, device }
    }

    fn build(&mut self, launch: &Launch) -> Executable {
        self.replayer.build(launch, &self.device, Text::Copies).unwrap().unwrap()
    }

    fn with_factor(&mut self, factor: i32) -> Launch {
        let mut variation = Variation::default();
        variation.defines.push(format!("FACTOR={factor}"));
        self.replayer.builder().vary(&self.launch, &variation, &self.device).unwrap().0
    }

    /// What `out` holds afterwards.
    fn out(&mut self, executable: &Executable, launch: &Launch) -> Result<String, LaunchFailure> {
        let replay = self.replayer.launch(executable, launch).unwrap();
        replay.failure.map_or_else(|| Ok(replay.outputs[0].head(8).unwrap().join(" ")), Err)
    }
}

fn changed(launch: &Launch, executable: &Executable, global: Option<usize>, arguments: &[&str]) -> Launch {
    let mut request = LaunchRequest::default();
    request.global = global.map(|size| vec![size]);
    request.arguments = arguments.iter().map(|text| text.parse().unwrap()).collect();
    launch.with(&request, executable.signature("k").unwrap().unwrap()).unwrap()
}

fn one_build_runs_many_launches_and_each_starts_from_its_own_inputs() {
    let mut setup = Setup::new(SCALE);
    let (first, other) = (setup.launch.clone(), setup.with_factor(10));
    let (plain, tenfold) = (setup.build(&first), setup.build(&other));
    // Nothing can be built again now.
    fs::write(setup.dir.path().join("k.cl"), "#error").unwrap();
    for by in 1..=20 {
        let launch = changed(&first, &plain, Some(2), &[&format!("by={by}")]);
        assert_eq!(setup.out(&plain, &launch).unwrap(), format!("{by} {} 3 4", 2 * by));
        assert_eq!(setup.out(&tenfold, &launch).unwrap(), format!("{by}0 {}0 3 4", 2 * by));
    }
    assert_eq!(setup.out(&plain, &first).unwrap(), "1 2 3 4");
    setup.replayer.restart();
    assert!(matches!(setup.out(&plain, &first), Err(LaunchFailure::DoesNotBuild(_))));
}

fn a_launch_that_crashes_leaves_the_executable_usable() {
    let mut setup = Setup::new("kernel void k(global int *out, int by) { out[(long)by << 40] = 7; }");
    let wild = setup.launch.clone();
    let executable = setup.build(&wild);
    let tame = changed(&wild, &executable, None, &["by=0"]);
    for _ in 0..2 {
        assert_eq!(setup.out(&executable, &tame).unwrap(), "7 2 3 4");
        assert!(matches!(setup.out(&executable, &wild), Err(LaunchFailure::Crashed(_) | LaunchFailure::Faulted(_))));
    }
}

fn a_changed_launch_is_saved_whole_and_the_first_stays_as_it_is() {
    let mut setup = Setup::new(SCALE);
    let (first, doubling) = (setup.launch.clone(), setup.with_factor(2));
    let executable = setup.build(&first);
    let filled = changed(&doubling, &executable, None, &["out=5,6,7"]);
    let refilled = changed(&filled, &executable, Some(2), &["out=8,9,1", "by=3"]);
    assert_eq!(setup.out(&executable, &changed(&filled, &executable, Some(3), &[])).unwrap(), "5 6 7");
    assert_eq!(setup.out(&executable, &first).unwrap(), "1 2 3 4");
    assert_eq!(fs::read_dir(&setup.dir).unwrap().count(), 3);

    let home = tempfile::tempdir().unwrap();
    let file = refilled.save(&home.path().join("saved")).unwrap().path().to_owned();
    let refusal = first.save(&home.path().join("saved")).unwrap_err().to_string();
    assert!(refusal.ends_with("saved exists, so it was left alone"), "{refusal}");
    assert_eq!(fs::read_dir(&home).unwrap().count(), 1);
    drop((doubling, filled, refilled));
    fs::remove_dir_all(&setup.dir).unwrap();
    let saved = Launch::open(file).unwrap();
    let executable = setup.build(&saved);
    assert_eq!(setup.out(&executable, &saved).unwrap(), "48 54 1");
}

fn main() -> ExitCode {
    if let Some(status) = comgr_capture::serve_if_worker() {
        return status;
    }
    macro_rules! trials {
        ($($test:ident,)*) => {
            vec![$(Trial::test(stringify!($test), || {
                $test();
                Ok(())
            })),*]
        };
    }
    let trials = trials![
        one_build_runs_many_launches_and_each_starts_from_its_own_inputs,
        a_launch_that_crashes_leaves_the_executable_usable,
        a_changed_launch_is_saved_whole_and_the_first_stays_as_it_is,
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
