//! `run` under a launcher of parallel jobs.

use std::process::Stdio;

use super::sandbox;
use crate::support::{Finish, Finished, On, entries};

#[test]
fn each_rank_has_its_own_capture() {
    need!(On::Intel, "cc");
    let sandbox = sandbox("build");
    let ranks = [("OMPI_COMM_WORLD_RANK", "0"), ("PMI_RANK", "1")].map(|(name, rank)| {
        let mut command = sandbox.ocldbg(On::Intel, "run -- ./build run vecadd.cl");
        command.env(name, rank).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    });
    ranks.into_iter().for_each(|rank| _ = Finished::from(rank.wait_with_output().unwrap()).success());
    assert_eq!(entries(&sandbox.dir()), ["build", "ocldbg-out.0", "ocldbg-out.1", "vecadd.cl"]);
    sandbox.run(On::Nothing, "check ocldbg-out.0 ocldbg-out.1").success();
}

#[test]
fn the_output_folder_may_name_the_process_and_a_variable() {
    need!(On::Intel, "cc");
    let sandbox = sandbox("build");
    let mut command = sandbox.ocldbg(On::Intel, "run -o 'out-%q{JOB}-%p' -- ./build run vecadd.cl");
    command.finish().exits(2).says("JOB").never("137");
    let child = command.env("JOB", "night").spawn().unwrap();
    let folder = format!("out-night-{}", child.id());
    Finished::from(child.wait_with_output().unwrap()).success().says(&folder);
    assert!(comgr_capture::Capture::is_capture(sandbox.path(folder)));
}
