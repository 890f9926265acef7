//! No launch passes unsearched, and as few as can be are left so.

use crate::support::{Finish, Finished, On, Sandbox};

const SEARCHES: [&str; 5] = ["nan", "bounds", "crash", "hang", "error"];

fn host() -> Sandbox {
    let sandbox = Sandbox::with(&[]);
    sandbox.compile_host("coverage", &["-lOpenCL"]);
    sandbox
}

fn search(sandbox: &Sandbox, on: On, flags: &str, scenario: &str) -> Finished {
    // Two kernels run at once on any machine.
    let mut command = sandbox.ocldbg(on, &format!("run --find {flags} -- ./coverage {scenario}"));
    command.env("POCL_PTHREAD_MIN_THREADS", "4").finish()
}

#[test]
fn a_program_that_comes_as_a_binary_has_not_passed_unless_the_user_says_so() {
    need!(On::Pocl, "cc");
    let sandbox = host();
    for flags in ["nan", "bounds"] {
        (search(&sandbox, On::Pocl, flags, "binary").exits(2).never("Found nothing"))
            .says("not checked: 3 launches of root: their program came as a binary")
            .says("help: have the program build from source")
            .says("missed all or part of 3 of 4 launches. To accept that, add --ignore not-checked:root");
    }
    for flags in ["--ignore not-checked:root", "--ignore nan:r*", "--only shift"] {
        (search(&sandbox, On::Pocl, &format!("nan {flags}"), "binary").success().never("not checked"))
            .says("Found nothing in 1 launch. That covers nan in shift, and leaves out 3 launches as you asked.");
    }
    search(&sandbox, On::Pocl, "nan --ignore not-checked:shift", "binary").exits(2);
    (search(&sandbox, On::Pocl, "hang,crash", "binary").success())
        .says("Found nothing in 4 launches. That covers crash and hang in root and shift.");
}

#[test]
fn a_program_that_launches_nothing_has_been_searched_only_for_failed_calls() {
    need!(On::Pocl, "cc");
    let sandbox = host();
    search(&sandbox, On::Pocl, "nan", "idle").exits(2).says("launched no kernel, so nothing was searched");
    search(&sandbox, On::Pocl, "error", "idle").success().says("Found nothing in 0 launches. That covers error.");
}

#[test]
fn a_kernel_that_cannot_have_checks_takes_them_from_no_other() {
    need!(On::Intel, "cc");
    let sandbox = host();
    (search(&sandbox, On::Intel, "bounds", "large small").exits(1).never("not checked"))
        .says("found[bounds]: launch 1 of small: o[get_global_id(0) + 1] writes o[1024]");
    (search(&sandbox, On::Intel, "bounds", "large large").exits(2))
        .says("1 launch of large: their bounds are not checked, as the build with checks will not do");
}

#[test]
fn code_that_the_checks_do_not_follow_counts_against_the_kernels_that_reach_it() {
    need!(On::Intel, "cc");
    let sandbox = host();
    search(&sandbox, On::Intel, "bounds", "unfollowed plain").success().says("Found nothing in 1 launch.");
    search(&sandbox, On::Intel, "bounds", "unfollowed unusual").exits(2).says("1 launch of unusual: not every access");
}

#[test]
fn each_launch_that_is_running_at_a_crash_is_named_and_recorded() {
    need!(On::Pocl, "cc");
    let sandbox = host();
    (search(&sandbox, On::Pocl, "crash,nan", "threads").exits(139).never("not checked"))
        .says("found[crash]: launch 2 of shift was running when its process died")
        .says("found[crash]: launch 1 of spin was running when its process died");
    assert_eq!(sandbox.json("ocldbg-out/shift-2.launch.json")["arguments"][1]["value"], 1u64 << 44);
    sandbox.run(On::Pocl, "trace ocldbg-out/spin-1.launch.json --max-steps 10").exits(1).prints("error[step-limit]");
}

#[test]
fn each_launch_that_is_running_at_a_hang_is_named_and_recorded() {
    need!(On::Pocl, "cc");
    let sandbox = host();
    let found = search(&sandbox, On::Pocl, "hang,crash --timeout 8", "threads spin").exits(1).never("found[crash]");
    found.says("found[hang]: launch 1 of spin was still running after 8 s").says("found[hang]: launch 2 of spin was ");
    for number in [1, 2] {
        assert_eq!(sandbox.json(format!("ocldbg-out/spin-{number}.launch.json"))["kernel"], "spin");
    }
}

#[test]
fn a_process_that_exits_while_a_launch_runs_has_neither_crashed_nor_hung() {
    need!(On::Pocl, "cc");
    let sandbox = host();
    for (flags, scenario) in [("crash", "threads _exit"), ("hang", "threads _exit"), ("crash", "threads exec")] {
        search(&sandbox, On::Pocl, flags, scenario).success().says("Found nothing in 2 launches.").never("found[");
    }
    // ocldbg does not see how a child of the program ends.
    let parent = "run --find crash -- sh -c './coverage threads _exit; true'";
    sandbox.run(On::Pocl, parent).success().never("found[");
    (search(&sandbox, On::Pocl, "nan", "threads _exit").exits(2))
        .says("1 launch of spin: their process ended before they were searched");
}

#[test]
fn a_launch_behind_a_user_event_or_from_a_callback_is_searched_when_it_runs() {
    need!(On::Cpus, "cc");
    let sandbox = host();
    for (on, scenario) in [(On::Pocl, "gate"), (On::Intel, "callback")] {
        let search = |flags: &str, fault: &str| search(&sandbox, on, flags, &format!("{scenario} {fault}"));
        search(&SEARCHES.join(","), "").success().prints("the kernel has run").says("Found nothing in 3 launches.");
        search("nan", "nan").exits(1).says("launch 3 of root writes NaN to a[0], the first of 1024");
        sandbox.run(on, "replay ocldbg-out/root-3.launch.json").success().prints("a  float[1024]  as recorded");
        search("bounds", "bounds").exits(1).says("launch 1 of shift: a[get_global_id(0) + by] writes a[1024]");
        search("crash", "crash").exits(139).says("launch 1 of shift was running when").never("of root was running");
    }
    search(&sandbox, On::Intel, "hang --timeout 5", "gate hang").exits(1).says("launch 1 of spin was still running");
}

#[test]
fn launches_past_the_most_that_may_wait_are_counted_as_not_searched() {
    need!(On::Intel, "cc");
    (search(&host(), On::Intel, "nan", "crowd nan").exits(2).prints("the kernel has run"))
        .says("6 launches of root: too many launches were already waiting behind a user event");
}

/// `fixtures/runtimes/gpu-like.c` is a model: no GPU has run this.
#[test]
fn a_kernel_that_fails_on_a_model_of_a_gpu_is_found_and_recorded_by_every_search() {
    need!(On::Pocl, "cc");
    let sandbox = host();
    for flags in SEARCHES {
        let mut command =
            sandbox.ocldbg_on_gpu_model("fault", &format!("run --find {flags} -o {flags} -- ./coverage careless"));
        let found = command.env("MOCK_KERNEL", "root").finish().exits(1).never("of shift failed");
        let found = found.says("found[crash]: launch 1 of root failed on the device with CL_EXEC_STATUS_ERROR");
        let replayed = sandbox.run(On::Pocl, &format!("replay {flags}/root-1.launch.json"));
        replayed.success().prints("b  float[1024]  4.0, 4.0");
        // Only that search saves nothing beforehand on a CPU.
        assert_eq!(found.stderr.contains("as the failed launch left it"), flags == "error");
        if flags == "error" {
            found.says("clFinish failed with CL_INVALID_COMMAND_QUEUE (-36): a kernel in the queue has failed");
        }
    }
}
