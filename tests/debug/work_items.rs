//! `--work-item`, the `ocl` commands, and stepping. Each test runs on both CPU runtimes.

use super::batch;
use crate::support::{Finished, Newer, On, Sandbox};

fn debug(on: On, kernel: &str, flags: &str, commands: &str) -> Finished {
    // Intel's runtime needs no help to print a variable.
    let commands = commands.replace("PRINT", if on == On::Intel { "print" } else { "ocl print" });
    Sandbox::with(&[kernel]).run(on, &format!("debug {kernel} {flags} {}", batch(&commands)))
}

/// Each test says in [`on_pocl_7`] what is left of it there.
fn on_both(kernel: &str, flags: &str, commands: &str, check: impl Fn(Finished)) {
    need!(On::Intel, On::Pocl, "gdb");
    for on in [On::Intel, On::Pocl].into_iter().filter(|on| !on.is_pocl_7()) {
        check(debug(on, kernel, flags, commands).success());
    }
}

/// What follows each value on PoCL 7.1.
const DOUBTED: &str = " (in optimised code, where it may be stale or another work-item's)";

/// On its optimised code variables are missing and a step leaves the work-item, so every session starts with a warning.
fn on_pocl_7(kernel: &str, flags: &str, commands: &str, check: impl Fn(Finished)) {
    if Newer::Pocl7.is_in_use() {
        check(debug(On::Pocl, kernel, flags, commands).says("this release of PoCL loses local variables"));
    }
}

/// The number of each source line that the debugger printed.
fn lines_shown(session: &Finished) -> Vec<u32> {
    session.stdout.lines().filter_map(|line| line.split_once('\t')?.0.parse().ok()).collect()
}

#[test]
fn one_work_item_stops_after_a_barrier_and_no_other() {
    let flags = "--global 64 --local 8 --arg in=iota -b barrier.cl:9 --work-item 37";
    let commands = "PRINT mirrored; ocl where; PRINT out[36]; continue";
    let check = |session: Finished, mark| {
        let session =
            session.success().prints(&format!("$1 = 34{mark}\nkernel reverse_group at ")).prints("exited normally");
        let session = session.prints("barrier.cl:9\nglobal id 37\nlocal id 5\ngroup id 4\n$2 = 35\n");
        assert_eq!(session.stdout.matches("Breakpoint 1").count(), 1);
    };
    on_both("barrier.cl", flags, commands, |session| check(session, ""));
    on_pocl_7("barrier.cl", flags, commands, |session| check(session, DOUBTED));
}

#[test]
fn a_distant_work_item_is_followed_from_its_first_line_to_its_end() {
    need!(On::Intel, On::Pocl, "gdb");
    let flags = "--global 1048576 --local 8 --arg in=iota --work-item 1000003";
    // PoCL has no line for the closing brace, and no wrapper to return to.
    for (on, last_steps, braces) in [(On::Intel, "next; next; next", 2), (On::Pocl, "next", 0)] {
        if on.is_pocl_7() {
            on_pocl_7("barrier.cl", flags, "ocl where", |session| {
                session.success().prints("barrier.cl:5\nglobal id 1000003\nlocal id 3\n");
            });
            continue;
        }
        let session =
            debug(on, "barrier.cl", flags, &format!("next; next; step; next; next; ocl locals; {last_steps}"));
        let session = session.success().prints("gid = 1000003\nlid = 3\nmirrored = 1000004\n");
        let session =
            session.prints("4\t    int gid").prints("7\t    barrier(CLK_LOCAL_MEM_FENCE);\n8\t    float mirrored");
        // The status tells only of the last command. A step that failed before it shows no line.
        assert_eq!(lines_shown(&session), Vec::from_iter((4..=9).chain(vec![10; braces])), "{}", session.all());
        assert_eq!(session.stderr.matches("the work-item has finished").count(), 1, "{}", session.all());
        assert!(session.stderr.ends_with("`continue` goes on\n"), "{}", session.all());
    }
}

#[test]
fn a_kernel_with_only_local_and_group_ids_keeps_its_values_in_a_loop_of_barriers() {
    let flags = "--global 65536 --local 8 --arg in=iota --arg sums=local:32 -b reduce.cl:7 --work-item 60001";
    let commands = "next; next; PRINT tag; PRINT group; continue; next; next; PRINT tag; PRINT sums[lid]; \
                    delete; break reduce.cl:13 if 1; ocl item 60000; continue";
    on_both("reduce.cl", flags, &format!("{commands}; PRINT sums[0]"), |session| {
        (session.prints("9\t        if (lid < stride)\n$1 = 104\n$2 = 7500\n"))
            .prints("$3 = 102\n$4 = 120006\n")
            .prints("$5 = 480028\n");
    });
    on_pocl_7("reduce.cl", flags, "ocl where; PRINT group; PRINT tag", |session| {
        session
            .exits(1)
            .prints(&format!("global id 60001\nlocal id 1\ngroup id 7500\n$1 = 7500{DOUBTED}\n"))
            .says("No symbol \"tag\"");
    });
}

#[test]
fn two_dimensions_a_loop_and_a_helper_function() {
    let flags = "-k grid --global 256,64 --local 4,2 --arg width=256 --work-item 201,53 \
                 -b 'grid.cl:4 if weight > 2 && value > 0' -b grid.cl:14";
    let commands =
        "PRINT product; ocl where; up; PRINT total; ocl print/x x; continue; ocl locals; ocl print x > 0 && y < 0";
    on_both("grid.cl", flags, commands, |session| {
        (session.prints("$1 = 2193\nkernel grid at ").prints("global id 201,53\nlocal id 1,1\ngroup id 50,26\n"))
            .prints("$2 = 2193\n$3 = 0xc9\n")
            .prints("total = 4386\nx = 201\ny = 53\n$4 = 0\n");
    });
    on_pocl_7("grid.cl", flags, commands, |session| {
        (session.success().prints(&format!("$1 = 2193{DOUBTED}\nkernel grid at ")))
            .prints("global id 201,53\nlocal id 1,1\ngroup id 50,26\n")
            .prints(&format!("$2 = 2193{DOUBTED}\n$3 = 0xc9\n"))
            .prints(&format!("total = 4386 {DOUBTED}\nx = 201 {DOUBTED}\ny = 53 {DOUBTED}\n$4 = 0\n"))
            .says("the condition of breakpoint 1 may be wrong");
    });
}

#[test]
fn the_work_item_can_be_chosen_and_dropped_in_the_session() {
    let flags = "--global 65536 --local 8 --arg in=iota -b barrier.cl:9";
    let commands = "PRINT gid; ocl item 65536; ocl item 50000; continue; PRINT gid; ocl item any; continue; PRINT gid";
    on_both("barrier.cl", flags, &format!("{commands}; ocl item 7; run; PRINT gid"), |session| {
        let session = session.prints("$4 = 7\n").never("Error in re-setting");
        session.prints("$1 = 0\n").says("go from 0 to 65535").prints("$2 = 50000\n").prints("$3 = 50001\n");
    });
    let commands = format!("{commands}; ocl item 7; run; PRINT gid").replace("PRINT gid", "ocl where");
    on_pocl_7("barrier.cl", flags, &commands, |session| {
        let session = session.success().says("go from 0 to 65535");
        let ids: Vec<_> = session.stdout.lines().filter_map(|line| line.strip_prefix("global id ")).collect();
        assert_eq!(ids, ["0", "50000", "50001", "7"]);
    });
}

#[test]
fn a_kernel_that_asks_for_no_id_still_stops_for_its_work_item() {
    let flags = "-k anonymous --global 128 --local 128 -b grid.cl:20 --work-item 100";
    on_both("grid.cl", flags, "PRINT turn", |session| _ = session.prints("$1 = 100\n"));
    on_pocl_7("grid.cl", flags, "PRINT turn", |session| _ = session.exits(1).says("work-item 100 was never reached"));
}
