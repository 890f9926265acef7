//! No command deletes or overwrites a recording, an edit, an added file or an input.

mod kills;
mod outputs;
mod released;
mod sequences;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{CHECKSUMS, Finish, Finished, On, Sandbox, entries};

const ON: On = On::Intel;
const KERNEL: &str = "#include \"inc.h\"\nkernel void k(global float *a)\n{\n    a[get_global_id(0)] += STEP;\n}\n";

/// With the program `./scale`, and `k.cl` with its header.
fn project() -> Sandbox {
    let sandbox = Sandbox::with(&[]);
    sandbox.compile_host("scale", &["-lOpenCL"]);
    sandbox.write("k.cl", KERNEL);
    sandbox.write("inc.h", "#define STEP 1\n");
    sandbox
}

/// The contents of every file at or under `path`.
fn files(path: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let all = walkdir::WalkDir::new(path).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    all.map(|entry| (entry.path().to_owned(), fs::read(entry.path()).unwrap())).collect()
}

fn launch_files(dir: &Path) -> Vec<PathBuf> {
    // The hidden folders of a command that was killed may be being cleared away.
    let is_shown =
        |entry: &walkdir::DirEntry| entry.depth() != 1 || !entry.file_name().to_str().unwrap().starts_with('.');
    let all = walkdir::WalkDir::new(dir).sort_by_file_name().into_iter().filter_entry(is_shown).flatten();
    let files = all.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path());
    files.filter(|path| path.to_str().unwrap().ends_with(".launch.json")).collect()
}

/// Files, with what they have to hold.
#[derive(Default)]
struct Precious(BTreeMap<PathBuf, Vec<u8>>);

impl Precious {
    /// Notes what is at or under a path of `ocldbg-out`.
    fn hold(&mut self, sandbox: &Sandbox, path: impl AsRef<Path>) {
        let found = files(&sandbox.path("ocldbg-out").join(&path));
        assert!(!found.is_empty(), "{} is not there", path.as_ref().display());
        self.0.extend(found);
    }

    /// Adds to a file of `ocldbg-out`, in place, or makes it.
    fn edit(&mut self, sandbox: &Sandbox, path: impl AsRef<Path>, more: &str) {
        let full = sandbox.path("ocldbg-out").join(&path);
        sandbox.write(&full, [fs::read(&full).unwrap_or_default(), more.into()].concat());
        self.hold(sandbox, path);
    }

    #[track_caller]
    fn assert_whole(&self, context: &str) {
        for (path, contents) in &self.0 {
            assert!(fs::read(path).ok().as_ref() == Some(contents), "{} is lost: {context}", path.display());
        }
    }
}

#[track_caller]
fn assert_all_replay(sandbox: &Sandbox, count: usize) {
    let launches = launch_files(&sandbox.path("ocldbg-out"));
    assert_eq!(launches.len(), count, "{launches:?}");
    for file in launches {
        sandbox.run(ON, &format!("replay {}", file.display())).success();
    }
}

/// Which launch of `./scale` a file of `ocldbg-out` holds.
fn number(sandbox: &Sandbox, name: &str) -> f64 {
    sandbox.json(format!("ocldbg-out/{name}.launch.json"))["arguments"][1]["value"].as_f64().unwrap() - 1.0
}

#[track_caller]
fn record(sandbox: &Sandbox, launches: &str, count: usize) -> Finished {
    sandbox.run(ON, &format!("run --record scale:{launches} -- ./scale {count}"))
}

#[test]
fn an_edited_recording_and_a_file_in_its_folder_outlive_the_next_recording() {
    need!(ON, "cc");
    let (sandbox, mut precious) = (project(), Precious::default());
    record(&sandbox, "5", 6).success().never("kept");
    precious.edit(&sandbox, "scale.launch.json", "\n");
    precious.edit(&sandbox, "scale.launch/notes.txt", "mine");
    precious.hold(&sandbox, "scale.launch");
    (record(&sandbox, "2", 6).success())
        .says("to clear them, delete them:\n  ocldbg-out/scale.launch.json ocldbg-out/scale.launch/ (edited)")
        .says("Next: ocldbg replay ocldbg-out/scale-2.launch.json");
    record(&sandbox, "5", 6).success().says("Next: ocldbg replay ocldbg-out/scale-5.launch.json");
    precious.assert_whole("");
    assert_eq!(["scale", "scale-2", "scale-5"].map(|name| number(&sandbox, name)), [5.0, 2.0, 5.0]);
    assert_all_replay(&sandbox, 3);

    // The advice works.
    for name in ["scale", "scale-2", "scale-5"] {
        fs::remove_file(sandbox.path(format!("ocldbg-out/{name}.launch.json"))).unwrap();
        fs::remove_dir_all(sandbox.path(format!("ocldbg-out/{name}.launch"))).unwrap();
    }
    record(&sandbox, "2", 6).success().never("kept").says("replay ocldbg-out/scale.launch.json");
}

#[test]
fn only_the_same_launch_replaces_a_recording_and_repeating_a_command_adds_nothing() {
    need!(ON, "cc");
    let sandbox = project();
    let names = || files(&sandbox.path("ocldbg-out")).into_keys().collect::<Vec<_>>();
    for (launch, name) in [("5", "scale"), ("2", "scale-2")] {
        record(&sandbox, launch, 6).success();
        let before = names();
        let again = record(&sandbox, launch, 7).success().says(&format!("replay ocldbg-out/{name}.launch.json"));
        assert_eq!((names(), again.stderr.contains("recorded earlier")), (before, launch == "2"));
    }
    assert_eq!(["scale", "scale-2"].map(|name| number(&sandbox, name)), [5.0, 2.0]);
}

#[test]
fn a_shorter_range_leaves_the_data_of_the_launch_that_it_does_not_reach() {
    need!(ON, "cc");
    let sandbox = project();
    record(&sandbox, "1-3", 3).success();
    let whole = entries(&sandbox.path("ocldbg-out"));
    record(&sandbox, "1-3", 2).exits(2).says("scale-3.launch.json ocldbg-out/scale-1-3.launch/ (recorded earlier)");
    assert_all_replay(&sandbox, 3);
    record(&sandbox, "1-3", 3).success().never("kept");
    assert_eq!(entries(&sandbox.path("ocldbg-out")), whole);
}

#[test]
fn a_copy_of_a_launch_file_keeps_its_data_and_an_edited_source_keeps_its_launch_file() {
    need!(ON, "cc");
    let (sandbox, mut precious) = (project(), Precious::default());
    record(&sandbox, "1", 1).success();
    precious.edit(&sandbox, "mine.json", &sandbox.json("ocldbg-out/scale.launch.json").to_string().replace('/', "\\/"));
    precious.hold(&sandbox, "scale.launch");
    // It is the same launch, with other data.
    sandbox.run(ON, "run --record scale -- ./scale 1 1").success().says("replay ocldbg-out/scale.launch.json");
    sandbox.run(ON, "replay ocldbg-out/mine.json").success().prints("as recorded");

    let source = sandbox.json("ocldbg-out/scale.launch.json")["program"]["units"][0]["sources"][0].clone();
    precious.edit(&sandbox, source.as_str().unwrap(), "// mine\n");
    precious.hold(&sandbox, "scale.launch.json");
    record(&sandbox, "1", 1).success().says("replay ocldbg-out/scale-1.launch.json");
    precious.assert_whole("");
    assert_all_replay(&sandbox, 2);
}

#[test]
fn generated_text_that_is_edited_in_place_runs_and_stays() {
    need!(ON, "cc");
    let (sandbox, mut precious) = (project(), Precious::default());
    sandbox.run(ON, "run -- ./scale 2").success().prints("a[0] = 6");
    let file = "ocldbg-out/generated/scale.cl";
    sandbox.write(file, sandbox.read(file).replace("*=", "+="));
    precious.hold(&sandbox, "generated/scale.cl");
    for _ in 0..2 {
        let replaced = sandbox.run(ON, &format!("run --replace scale={file} -- ./scale 3")).success();
        replaced.prints("a[0] = 10").says("generated/scale.cl (an input of this command)");
    }
    sandbox.run(ON, "run -- ./scale 3").success().prints("a[0] = 24").says("generated/scale.cl (edited)");
    sandbox.run(On::Nothing, "check --require source").success();
    precious.assert_whole("");
    assert_eq!(entries(&sandbox.path("ocldbg-out/generated")), ["scale-2.cl", "scale.cl"]);
}

#[test]
fn an_edit_that_is_made_while_the_program_runs_stays() {
    need!(ON, "cc");
    let (sandbox, edit) = (project(), "echo // mine >>");
    // A debugger shows the file in the hidden folder.
    let script = format!("./scale 1; cd ocldbg-out/.ocldbg-staging-*; {edit} generated/scale.cl");
    fs::create_dir(sandbox.path("ocldbg-out")).unwrap();
    sandbox.run(ON, &format!("run -- sh -c '{script}'"));
    sandbox.run(ON, "run -- ./scale 1").success();
    assert!(sandbox.read("ocldbg-out/generated/scale.cl").ends_with("// mine\n"));

    // The new capture's debug information has this name, so it cannot have another.
    let script = format!("./scale 1; {edit} ocldbg-out/generated/scale-2.cl");
    let refused = sandbox.run(ON, &format!("run --record scale -- sh -c '{script}'")).exits(2).says("left alone");
    assert!(sandbox.read("ocldbg-out/generated/scale-2.cl").ends_with("// mine\n"));
    let rescued = refused.stderr.split("what was captured is kept in ").nth(1).unwrap().trim();
    sandbox.run(ON, &format!("replay {rescued}")).success();
}

#[test]
fn an_edited_launch_and_script_of_a_session_outlive_later_captures_and_sessions() {
    need!(ON, "cc", "gdb");
    let (sandbox, mut precious) = (project(), Precious::default());
    sandbox.run(ON, "debug k.cl --arg a=iota --debugger true").success();
    precious.edit(&sandbox, "debug/k.launch.json", "\n");
    precious.hold(&sandbox, "debug/k.launch");
    sandbox.run(ON, "prepare k.cl").success().says("debug/k.launch.json ocldbg-out/debug/k.launch/ (edited)");
    assert_eq!(entries(&sandbox.path("ocldbg-out/debug")), ["k.launch", "k.launch.json"]);
    sandbox.run(ON, "debug --debugger true").success().says("launch: ocldbg-out/debug/k.launch.json");

    sandbox.write("inc.h", "#define STEP 2\n");
    sandbox.run(ON, "prepare k.cl").success();
    sandbox.run(ON, "debug --debugger true").success().says("has the source of an earlier capture").never("launch: ");
    sandbox.run(ON, "debug --debugger true").success().says("launch: ocldbg-out/debug/k-2.launch.json");

    precious.edit(&sandbox, "debug/session.gdb", "echo mine\\n\n");
    sandbox.run(ON, "debug --arg a=fill:3 --debugger true").success().says("saved as ocldbg-out/debug/session-2.gdb");
    sandbox.run(ON, "replay k.cl --arg a=fill:5").success().prints("7.0").says("debug/session.gdb");
    precious.assert_whole("");
    let mut alone = sandbox.command(ON, "gdb");
    alone.args(["-batch", "-x", "ocldbg-out/debug/session.gdb"]);
    alone.finish().success().prints("+= STEP;\nmine");
    assert_all_replay(&sandbox, 3);
}

#[test]
fn a_program_whose_folder_has_an_edit_keeps_its_name_in_another_folder() {
    need!(ON, "cc");
    let (sandbox, mut precious) = (project(), Precious::default());
    sandbox.run(ON, "prepare k.cl").success();
    precious.edit(&sandbox, "k/intel-cpu/k.5-asm.s", "# mine\n");
    precious.edit(&sandbox, "k/notes/today.txt", "mine");
    sandbox.write("ocldbg-out/manifest.json", sandbox.read("ocldbg-out/manifest.json") + "\n");
    let manifest = sandbox.read("ocldbg-out/manifest.json");
    for _ in 0..2 {
        (sandbox.run(ON, "prepare k.cl").success())
            .says("ocldbg-out/k/intel-cpu/k.5-asm.s (edited)")
            .says("ocldbg-out/k/notes (not known to be ocldbg's)")
            .says("ocldbg-out/k holds what was kept, so the new one is ocldbg-out/k-2");
    }
    assert_eq!(entries(&sandbox.path("ocldbg-out")), [CHECKSUMS, "k", "k-2", "manifest.json", "ocldbg-kept"]);
    assert_eq!(sandbox.read("ocldbg-out/ocldbg-kept/manifest.json"), manifest);
    sandbox.run(On::Nothing, "show asm --program k").success().never("# mine");
    sandbox.run(On::Nothing, "check --require source").success();
    sandbox.run(ON, "debug --debugger true").success();
    sandbox.run(ON, "replay ocldbg-out/debug/k.launch.json").success().prints("1.0");
    precious.assert_whole("");
}

#[test]
fn an_input_in_the_capture_outlives_the_command_that_reads_it() {
    need!(ON, "cc", "clang-16");
    let sandbox = project();
    let (data, text) = ("ocldbg-out/debug/k.launch/0-a.before.bin", "ocldbg-out/generated/scale.cl");
    sandbox.write("new.cl", "kernel void scale(global float *a, float f) { a[get_global_id(0)] += f; }");
    let (session, generated) = ("replay k.cl --arg a=iota", "run -- ./scale 1");
    for (first, input, second) in [
        (session, data, format!("replay k.cl --global 8 --arg a[8]=@{data}")),
        (session, data, format!("trace k.cl -o ocldbg-out --global 8 --arg a[8]=@{data}")),
        (session, data, format!("debug --debugger true --global 8 --arg a[8]=@{data}")),
        (session, data, format!("run -- ./scale 1 {data}")),
        (session, data, "prepare ocldbg-out/debug/k.launch.json".into()),
        (generated, text, format!("run --replace {text}=new.cl -- ./scale 1")),
    ] {
        _ = fs::remove_dir_all(sandbox.path("ocldbg-out"));
        sandbox.run(ON, first).success();
        let before = Precious(files(&sandbox.path(input)));
        assert_eq!(before.0.len(), 1);
        sandbox.run(ON, &second).success();
        before.assert_whole(&second);
    }
}

#[test]
fn a_capture_folder_that_the_user_has_emptied_is_empty() {
    need!(ON, "cc");
    let sandbox = project();
    sandbox.run(ON, "prepare k.cl").success();
    fs::remove_dir_all(sandbox.path("ocldbg-out/k")).unwrap();
    fs::remove_file(sandbox.path("ocldbg-out/manifest.json")).unwrap();
    sandbox.run(ON, "prepare k.cl").success().never("kept");
}
