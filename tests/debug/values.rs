//! Values and stops that a runtime's own debug information gets wrong.

use super::batch;
use crate::support::{Finished, On, Sandbox};

/// The sandbox has `p.bin`, which holds the struct `{1, 2, 1.5, 2.5}`.
fn debug(on: On, file: &str, flags: &str, commands: &str) -> Finished {
    let sandbox = Sandbox::with(&[]);
    sandbox.copy(&format!("values/{file}"), file);
    sandbox.write(
        "p.bin",
        [[1i32, 2].map(i32::to_le_bytes).concat(), [1.5f64, 2.5].map(f64::to_le_bytes).concat()].concat(),
    );
    let local = if flags.contains("--local") { "" } else { "--local 8" };
    sandbox.run(on, &format!("debug {file} {local} {flags} {}", batch(commands)))
}

fn with_variables() -> impl Iterator<Item = On> {
    [On::Intel, On::Pocl].into_iter().filter(|on| !on.is_pocl_7())
}

#[test]
fn every_way_to_see_a_variable_gives_the_work_items_own_in_every_frame() {
    need!(On::Intel, On::Pocl, "gdb");
    let flags = "--arg t=local:32 --arg n=7 --arg p=@p.bin '-DSCALE(a)=((a)*3)' -b kinds.cl:9 --work-item 19";
    let commands = "print v; print q; bt; up; print five; ocl print v.z; output n; echo \\n; printf \"%d\\n\", five[4] + n; \
                    info locals; info args; ocl locals; print SCALE(get_global_id(0)) + get_local_size(0) * get_num_groups(0)";
    for on in with_variables() {
        let session = debug(on, "kinds.cl", flags, commands).success();
        let session = (session.prints("$1 = 119\n$2 = {w = 120, h = 19, gain = 1.5, z = 2.5}\n"))
            .prints("in <the OpenCL runtime> ()\n#")
            .prints("$3 = {19, 20, 21, 22, 23}\n$4 = 57\n26\n49\n")
            .prints("$5 = 121\n");
        // PoCL itself gives the whole group one copy of a kernel's struct parameter.
        let (shared, remarks) =
            if on == On::Pocl { ("p = {w = 1, h = 23, gain = 1.5, z = 2.5} (not kept apart", 4) } else { ("", 0) };
        let session = session.prints(shared);
        assert_eq!(session.stdout.matches("another work-item's").count(), remarks, "{}", session.all());
        for line in ["x = 19", "n = 26", "five = {19, 20, 21, 22, 23}", "p = {w = 1, h = 19, gain = 1.5, z = 2.5}"]
            .into_iter()
            .take(4 - remarks / 4)
        {
            let count = session.stdout.lines().filter(|shown| *shown == line).count();
            assert_eq!(count, 2, "{line}\n{}", session.all());
        }
        assert_eq!(session.stdout.matches("(declared on this line)").count(), 2, "{}", session.all());
    }
}

#[test]
fn a_variable_has_its_own_size_and_type() {
    need!(On::Intel, On::Pocl, "gdb");
    let commands = "print sizeof(list); output sizeof(three); whatis list";
    for on in with_variables() {
        (debug(on, "padding.cl", "-b padding.cl:16 --work-item 37", commands).success())
            .prints("$1 = 12\n12type = int [3]\n");
    }
}

#[test]
fn a_helper_with_a_barrier_and_a_struct_parameter_are_right() {
    need!(On::Intel, On::Pocl, "gdb");
    let flags = "--arg t=local:32 -b helper-barrier.cl:4 --work-item 19";
    debug(On::Intel, "helper-barrier.cl", flags, "up; ocl print g").success().prints("v=19) at").prints("$1 = 19\n");
    let flags = "--arg p=@p.bin -b struct-parameter.cl:6 --work-item 19";
    for on in with_variables() {
        debug(on, "struct-parameter.cl", flags, "ocl print p").prints("$1 = {w = 1, h = 2, gain = 1.5, z = 2.5}\n");
    }
}

#[test]
fn a_condition_on_a_dead_variable_finds_its_work_item_and_logic_is_right() {
    need!(On::Intel, On::Pocl, "gdb");
    let truth = "print g == 19 && v == 133; print g && 0; print (0 && g) || v > 1 && (g ? g && out : 0); \
                 output g && v; echo \\n; print/x ((int2)g).y + (g && v)";
    for on in with_variables() {
        let session =
            debug(on, "dead-variable.cl", "-b 'dead-variable.cl:7 if v == 133'", &format!("ocl where; {truth}"));
        session.success().prints("global id 19\n").prints("$1 = 1\n$2 = 0\n$3 = 1\n1\n$4 = 0x14\n").never("ocldbg:");
    }
}

#[test]
fn a_value_has_a_remark_only_if_it_may_be_wrong() {
    need!(On::Intel, "gdb");
    let session =
        debug(On::Intel, "before-barrier.cl", "-b before-barrier.cl:5 --work-item 3", "ocl print v; ocl locals");
    session.success().prints("$1 = 30\n").prints("v = 30\n").never("ocldbg:");

    let flags = "--no-marker -b 'dead-variable.cl:7 if v > 0'";
    let session = debug(On::Intel, "dead-variable.cl", flags, "print v; info locals; print v + 1; print g").success();
    assert_eq!(session.stdout.matches(" (not kept across barriers").count(), 2, "{}", session.all());
    session.says("the condition of breakpoint 1 may be wrong").says("ocldbg: v is not kept").prints("$3 = 0\n");
}

#[test]
fn every_command_that_reads_a_doubtful_variable_names_it() {
    need!(On::Intel, "gdb");
    let readers = [
        "output v + 1",
        "output/x v",
        "printf \"%d %d\", g, v",
        "printf \"%d %d\", $_ocl(\"g\"), v * v",
        "printf \"%d\", $_ocl(\"v\")",
        "eval \"echo %d\", v",
        "call v + 1",
        "x/d &v",
        "display/x v",
        "undisplay 1; display v + 1",
        "stepi",
        "undisplay 2; delete; dprintf 7, \"%d\", v; continue",
    ];
    let others = ["output g", "printf \"v %d\", g", "x/d out", "call g", "output nothing", "print g"];
    let step = |command: &&str| format!("{command}; python gdb.write('@', gdb.STDERR)");
    let commands: Vec<_> = others.iter().chain(&readers).map(step).collect();
    let session = debug(On::Intel, "dead-variable.cl", "--no-marker -b dead-variable.cl:7", &commands.join(";"));
    let marks: Vec<_> = session.stderr.split('@').map(|said| said.matches("ocldbg: v is not kept").count()).collect();
    let (unmarked, marked) = marks[..commands.len()].split_at(others.len());
    let (passes, once) = marked.split_last().unwrap();
    assert!(unmarked == [0; 6] && once == [1; 11] && *passes >= 1, "{marks:?}\n{}", session.all());
    session.success().never("Python Exception").never("ocldbg: g");
}

#[test]
fn dprintf_gives_each_work_items_own_values() {
    need!(On::Intel, On::Pocl, "gdb");
    let flags = "--global 8 -DTWICE=2 -b dead-variable.cl:3";
    let commands = "delete; dprintf 7, \"<%d %d>\", g, TWICE * v; continue";
    let expected: String = (0..8).map(|id| format!("<{id} {}>", 14 * id)).collect();
    for on in with_variables() {
        debug(on, "dead-variable.cl", flags, commands).success().prints(&expected).never("ocldbg:");
    }
}

#[test]
fn a_command_says_so_if_a_members_name_keeps_it_from_a_variable() {
    need!(On::Pocl, "gdb");
    if On::Pocl.is_pocl_7() {
        return;
    }
    let commands = "printf \"<%d %d %d>\", x, $_ocl(\"w\"), $_ocl(\"v.x\") + p.w; output x + nothing; print v.x; \
                    display w + 1";
    (debug(On::Pocl, "member-names.cl", "-b member-names.cl:9 --work-item 19", commands).success())
        .prints("<19 38 76>$1 = 57\n")
        .says("`printf` cannot find this work-item's w, as a member has that name too; write $_ocl(\"w\")")
        .says("`display` cannot find this work-item's w")
        .never("work-item's x");
}

#[test]
fn every_copy_of_a_line_stops_on_pocl_at_any_local_size() {
    need!(On::Pocl, "gdb");
    if On::Pocl.is_pocl_7() {
        return;
    }
    let commands = "print s; ocl item 16; run; print s; ocl item 20; continue; print s";
    (debug(On::Pocl, "conditional-barrier.cl", "-b conditional-barrier.cl:12 --work-item 27", commands).success())
        .prints("$1 = 84\n")
        .prints("$2 = 1051\n")
        .prints("$3 = 1063\n");
    debug(On::Pocl, "step.cl", "--local 2 -b step.cl:5 --work-item 11", "ocl print g").success().prints("$1 = 11\n");
}

#[test]
fn the_marker_leaves_the_names_of_built_in_functions_to_the_kernel() {
    need!(On::Intel, On::Pocl, "gdb");
    for on in with_variables() {
        let flags = "--options=-Werror -b marker-fallback.cl:6 --work-item 3";
        debug(on, "marker-fallback.cl", flags, "print g").success().prints("$1 = 1003\n").never("marker,");
    }
    let flags = "--options '-cl-std=CLC++ -Werror' -b marker-method.cl:4 --work-item 3";
    debug(On::Intel, "marker-method.cl", flags, "print g").success().prints("$1 = 3\n").never("marker,");
}

#[test]
fn optimised_code_has_no_ids_and_says_so() {
    need!(On::Intel, On::Pocl, "gdb");
    // No processor's vectors are as narrow as this group, so the line is in the same place on all.
    for item in ["", "--work-item 5"] {
        let flags = format!("--local 2 --keep-opt -b plus.cl:4 {item}");
        let session = debug(On::Intel, "plus.cl", &flags, "ocl where").success();
        let session = session.prints("global id not known here\n").says("any value may be stale");
        assert_eq!(session.stderr.contains("the first stop after work-item 5 began"), !item.is_empty());
    }
    if !On::Pocl.is_pocl_7() {
        debug(On::Pocl, "plus.cl", "--keep-opt -b plus.cl:4", "ocl where").exits(1).says("has no line tables");
    }
}

#[test]
fn optimised_variables_are_marked_though_they_have_no_address() {
    need!(On::Intel, On::Pocl, "gdb");
    let commands = "info args; info locals; output g; echo \\n; print g; print/x g; print 7";
    for on in [On::Intel, On::Pocl].into_iter().filter(|on| *on == On::Intel || on.is_pocl_7()) {
        let session = debug(on, "step.cl", "--local 2 --keep-opt -b step.cl:5", commands).success();
        let values = session.stdout.lines().skip_while(|line| !line.starts_with("5\t")).skip(1);
        let bare: Vec<_> = values.filter(|line| !line.contains("(in optimised code") && !line.ends_with('>')).collect();
        assert!(bare.len() == 2 && bare[0].starts_with("$2 = 0x") && bare[1] == "$3 = 7", "{}", session.all());
        assert_eq!(session.stderr.matches("ocldbg: g is in optimised code").count(), 2, "{}", session.all());
    }
}

#[test]
fn an_optimised_kernel_with_a_barrier_is_marked_though_it_has_lost_its_ids() {
    need!(On::Intel, "gdb");
    for item in ["", "--work-item 37"] {
        let flags =
            format!("--global 64 --local 8 --keep-opt -b barrier.cl:9 {item} {}", batch("info args; ocl where"));
        let session = Sandbox::with(&["barrier.cl"]).run(On::Intel, &format!("debug barrier.cl {flags}")).success();
        let session = session.says("any value may be stale").never("location number");
        let session = session.prints("kernel reverse_group at ").prints("global id not known here\n");
        let out = session.stdout.lines().find(|line| line.starts_with("out = ")).unwrap();
        assert!(out.contains("(in optimised code") || out.ends_with("<optimized out>"), "{}", session.all());
    }
}

#[test]
fn a_constant_that_two_lines_share_neither_brings_a_stop_forward_nor_crashes_the_kernel() {
    need!(On::Intel, On::Pocl, "gdb");
    for on in with_variables() {
        // Every other work-item is stepped past the breakpoint on the constant's load.
        let commands = "print w; ocl item any; delete; break 6 if gid == 39; continue; next; print w; \
                        eval \"break *%lu if gid < 0\", $pc; continue";
        let session = debug(on, "shared-constant.cl", "-b shared-constant.cl:7 --work-item 37", commands).success();
        let session = session.prints("$1 = {837, 237, 637, 237}\n").prints("exited normally").never("SIGSEGV");
        let stepped =
            ["$2 = {839, 239, 639, 439}\n", "$2 = {39, 1, 2, 3} (perhaps about to change, as line 6 has not ended)\n"];
        assert!(stepped.iter().any(|value| session.stdout.contains(value)), "{}", session.all());
    }
}

#[test]
fn variables_that_are_padded_are_right() {
    need!(On::Intel, On::Pocl, "gdb");
    for on in with_variables() {
        (debug(on, "padding.cl", "-b padding.cl:16 --work-item 37", "info locals").success())
            .prints("packed = {a = 4 '\\004', b = 37}\n")
            .prints("three = {a = 37, b = 2, c = 3}\n")
            .prints("passed = {a = 37, b = 1, c = 2, d = 3, e = 4}\n")
            .prints("kept = {a = 4, b = 3, c = 2, d = 1, e = 37}\n")
            .prints("list = {37, 5, 6}\n");
    }
}
