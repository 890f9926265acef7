//! ROCgdb and gdb-oneapi, as far as a model of their waves and lanes can show. No GPU is here.

use super::{batch, script};
use crate::support::{Finish, Finished, On, Sandbox, fixture};

fn line_of(comment: &str) -> String {
    let source = std::fs::read_to_string(fixture("debuggers/waves.c")).unwrap();
    format!("waves.c:{}", source.lines().position(|line| line.contains(comment)).unwrap() + 1)
}

fn modelled(debugger: &str, flags: &str, commands: &str) -> Finished {
    let sandbox = Sandbox::with(&[]);
    let mut cc = sandbox.command(On::Nothing, "cc");
    cc.args(["-g", "-pthread", "-o", "waves"]).arg(fixture("debuggers/waves.c")).finish().success();
    sandbox.copy("debuggers/model.py", "model.py");
    script(&sandbox, debugger, &format!("MODEL={debugger} exec gdb -ix model.py \"$@\""));
    sandbox.run(On::Nothing, &format!("debug --debugger ./{debugger} {flags} {} -- ./waves", batch(commands)))
}

#[test]
fn the_chosen_lane_is_selected_and_stops_only_where_it_is_active() {
    need!("gdb", "cc");
    let (all, odd, even) = (line_of("all lanes"), line_of("odd lanes"), line_of("even lanes"));
    for debugger in ["rocgdb", "gdb-oneapi"] {
        let flags = format!("-b {all} -b {odd} -b {even} --work-item 479,1");
        let session = modelled(debugger, &flags, "ocl where; continue; ocl where; continue").success();
        let place =
            |line: &str| format!("{line}\nglobal id 479,1\nlocal id 11,1\ngroup id 23\nlaunch 1\nlane 3 of thread");
        session.prints(&place(&all)).prints(&place(&odd)).never("even lanes").prints("exited normally");
    }
}

#[test]
fn ids_are_the_debuggers_own_and_a_condition_is_tested_in_the_chosen_lane_alone() {
    need!("gdb", "cc");
    let odd = line_of("odd lanes");
    let commands =
        "ocl where; ocl item 137; continue; ocl where; ocl item 789; condition 1 get_local_id(0) == 3; continue";
    for debugger in ["rocgdb", "gdb-oneapi"] {
        let session = modelled(debugger, &format!("-b {odd}"), commands).success();
        let session = session.prints("global id 101\nlocal id 1\ngroup id 0\nlaunch 1\nlane 1 of");
        let session =
            session.prints("global id 137\nlocal id 5\ngroup id 2\nlaunch 1\nlane 5 of").prints("exited normally");
        assert_eq!(session.stdout.matches("Breakpoint 1, ").count(), 2, "{}", session.all());
    }
}

#[test]
fn plain_gdb_is_said_to_be_unable_to_read_the_locations_of_amds_own_compiler() {
    need!(On::Amd);
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    let advice = "Use ROCgdb";
    sandbox.run(On::Amd, "debug vecadd.cl -d gfx942 --batch").success().never(advice);
    let saved = sandbox.read("ocldbg-out/debug/session.gdb");
    let object = saved.lines().find_map(|line| line.strip_prefix("file \"")?.strip_suffix('"')).unwrap();
    std::fs::copy(fixture("binaries/amd-llvm/vecadd-gfx942-O0.so"), object).unwrap();
    let mut gdb = sandbox.command(On::Amd, "gdb");
    gdb.args(["-batch", "-x", "ocldbg-out/debug/session.gdb"]).finish().says(advice);
}
