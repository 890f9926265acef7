//! Launches that are hard to record.

use super::variations::pyopencl;
use crate::run::applications::PYTHON;
use crate::support::{Finish, Finished, On, Sandbox, entries, fixture};

const FILE: &str = "ocldbg-out/k.launch.json";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::with(&[]);
    sandbox.compile_host("recording", &["-lOpenCL"]);
    sandbox
}

/// Records a scenario of `recording.c`, which prints what it does without ocldbg.
fn record(sandbox: &Sandbox, on: On, scenario: &str) -> Finished {
    let plain = sandbox.command(on, "./recording").arg(scenario).finish().success();
    let recorded = sandbox.run(on, &format!("run --record k -- ./recording {scenario}"));
    assert_eq!(recorded.stdout, plain.stdout, "{scenario}\n{}", recorded.all());
    recorded
}

fn head(sandbox: &Sandbox, on: On) -> String {
    let replayed = sandbox.run(on, &format!("replay {FILE} --format json")).success().json();
    assert_eq!(replayed["outputs"][0]["comparison"]["differing"], 0);
    replayed["outputs"][0]["head"][0].as_str().unwrap().into()
}

#[test]
fn shared_and_unified_memory_are_recorded_and_not_the_buffer_before_them() {
    need!(On::Cpus, "cc");
    let sandbox = sandbox();
    for (on, scenario, elsewhere) in
        [(On::Pocl, "svm", On::Intel), (On::Intel, "svm", On::Pocl), (On::Intel, "usm", On::Pocl)]
    {
        let recorded = record(&sandbox, on, scenario).success().says("Recorded k.").never_warns();
        assert_eq!(recorded.stderr.matches("holds your program's data and its kernels' source").count(), 1);
        assert_eq!(head(&sandbox, elsewhere), "108");
    }
}

#[test]
fn what_no_argument_holds_is_said_at_once_and_is_never_called_recorded() {
    need!(On::Cpus, "cc");
    let sandbox = sandbox();
    for (scenario, gap) in [("variables", "program-scope variables"), ("indirect", "through pointers")] {
        let recorded = record(&sandbox, On::Intel, scenario).success().says(gap).never("Recorded");
        assert!(recorded.stderr.starts_with("warning: launch 1 of k will not replay as it runs"), "{}", recorded.all());
        sandbox.run(On::Intel, &format!("replay {FILE}")).says(gap);
    }
    record(&sandbox, On::Intel, "constants").success().says("Recorded k.").never_warns();
    let without_clang = sandbox.ocldbg(On::Intel, "run --record k -- ./recording constants").env("PATH", "").finish();
    without_clang.success().says("may have program-scope variables").never("Recorded");
    let buffered = record(&sandbox, On::Pocl, "commands").exits(2).says("warning: k goes into a command buffer");
    buffered.never("Recorded").never("no kernel was launched");
}

#[test]
fn a_refused_or_empty_launch_has_no_number_and_every_runtime_records() {
    need!(On::Cpus, "cc");
    let sandbox = sandbox();
    for (on, scenario) in [(On::Pocl, "refused"), (On::Intel, "bad_list"), (On::Oclgrind, "refused")] {
        record(&sandbox, on, scenario).success().prints("11f0 4 5 6 7").never_warns();
        assert_eq!(head(&sandbox, On::Pocl), "4");
    }
    for on in [On::Pocl, On::Intel] {
        record(&sandbox, on, "unwaitable").success().prints("2 3 4 5");
        assert_eq!(head(&sandbox, On::Pocl), "1");
    }
}

#[test]
fn an_image_over_a_buffer_stays_there_and_srgb_stays_read_only() {
    need!(On::Intel, "cc");
    let sandbox = sandbox();
    for scenario in ["line", "flat"] {
        record(&sandbox, On::Intel, scenario).success().prints("37 1 2 3").never_warns();
        let arguments = sandbox.json(FILE)["arguments"].clone();
        assert_eq!([&arguments[1]["memory"], &arguments[2]["kind"]], ["v", "sampler"]);
        assert_eq!(head(&sandbox, On::Intel), "37");
    }
    record(&sandbox, On::Intel, "srgb").success().prints("21 1 2 3");
    assert_eq!(head(&sandbox, On::Intel), "21");
}

fn generated_signatures(seeds: std::ops::Range<usize>) {
    for seed in seeds {
        let (sandbox, host) = (Sandbox::with(&[]), fixture("hosts/signatures.py"));
        let (here, there) = if seed % 2 == 0 { (On::Pocl, On::Intel) } else { (On::Intel, On::Pocl) };
        let flags = "--record k0 --record k1 --record k2 --record k3";
        sandbox.run(here, &format!("run {flags} -- {PYTHON} {} {seed}", host.display())).success().never_warns();
        // The reference is what the program gives on its own.
        sandbox.command(here, PYTHON).arg(&host).arg(seed.to_string()).finish().success();
        for kernel in 0..4 {
            let line = format!("replay ocldbg-out/k{kernel}.launch.json --expect out=@k{kernel}.npy");
            sandbox.run(there, &line).success().prints("as expected");
        }
    }
}

#[test]
fn generated_signatures_record_on_one_runtime_and_replay_on_another() {
    need!(On::Cpus, pyopencl());
    generated_signatures(0..2);
}

#[test]
fn many_more_generated_signatures_do_too() {
    need!(On::Cpus, pyopencl());
    generated_signatures(2..12);
}

#[test]
fn buffers_that_are_read_in_pieces_are_recorded_whole() {
    need!(On::Cpus, "cc");
    let sandbox = Sandbox::with(&[]);
    sandbox.compile_host("stencil", &["-lOpenCL"]);
    for on in [On::Intel, On::Pocl] {
        sandbox.run(on, "run --record relax -- ./stencil 2304 1").success();
        let data = entries(&sandbox.path("ocldbg-out/relax.launch"));
        let files =
            data.iter().filter_map(|name| std::fs::read(sandbox.path("ocldbg-out/relax.launch").join(name)).ok());
        let is_filled = |bytes: &Vec<u8>| {
            bytes.len() == 4 * 2304 * 2304
                && bytes.chunks(4).all(|float| f32::from_le_bytes(float.try_into().unwrap()) >= 1.0)
        };
        assert!(files.filter(is_filled).count() >= 3, "{data:?}");
        sandbox.run(on, "replay ocldbg-out").success();
    }
}
