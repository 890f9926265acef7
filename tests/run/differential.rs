//! A program does under `run`, and under `run --debuggable`, what it does without ocldbg.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use super::applications::PYTHON;
use super::{names, on_device};
use crate::support::{CACHES, Finish, Finished, On, Sandbox, entries, fixture, wait_until};

/// What goes before the program on each command line.
const WAYS: [&[&str]; 3] = [&[], &["run", "--"], &["run", "--debuggable", "--"]];
/// The scenarios of `twins.c` that every runtime can run.
const EVERYWHERE: &str = "surroundings simple line_numbers hidden_header changed_file changed_header library \
    link_callback queries rebuilds";

/// What a program has done.
#[derive(Debug, PartialEq)]
struct Effects {
    /// With the program's status.
    output: String,
    /// Each file's checksum, and each folder.
    files: BTreeMap<PathBuf, String>,
}

/// The files of the sandbox, but for captures and the caches that are not the program's.
fn files(sandbox: &Sandbox) -> BTreeMap<PathBuf, String> {
    let cache = sandbox.home().join(".cache");
    let is_theirs =
        |path: &Path| !CACHES.iter().any(|name| path == cache.join(name)) && !comgr_capture::Capture::is_capture(path);
    let describe = |path: PathBuf| {
        let contents = match (fs::read(&path), path.extension().and_then(OsStr::to_str)) {
            (Err(_), _) => "a folder".into(),
            // What a compiler writes holds the names of its temp files.
            (Ok(bytes), Some("bin" | "so" | "s" | "i" | "bc")) => {
                let report = dwarf_check::check("", &bytes, &dwarf_check::Options::default());
                format!("{:?}", report.kernels().map(|kernel| kernel.level).collect::<Vec<_>>())
            }
            (Ok(bytes), _) => {
                format!("{:?}", &String::from_utf8_lossy(&bytes)[..].chars().take(500).collect::<String>())
            }
        };
        (path, contents)
    };
    let walk = |dir| walkdir::WalkDir::new(dir).into_iter().filter_entry(|entry| is_theirs(entry.path())).flatten();
    [sandbox.dir(), sandbox.home(), sandbox.temp()]
        .into_iter()
        .flat_map(walk)
        .map(|entry| describe(entry.into_path()))
        .collect()
}

/// A shell script, run in one of the [`WAYS`]. It ends by printing its status.
fn command(sandbox: &Sandbox, on: On, way: &[&str], script: &str) -> Command {
    let mut command = sandbox.command(on, if way.is_empty() { "env" } else { env!("CARGO_BIN_EXE_ocldbg") });
    command.args(way).args(["sh", "-c", &format!("{script}\necho status $?")]);
    // `run` sets it too, as pyopencl's cache would hide the source.
    command
        .env("PYOPENCL_NO_CACHE", "1")
        .env("PYTHONWARNINGS", "ignore")
        .env("TWINS", sandbox.home().with_file_name("twins"));
    on_device(command, on)
}

/// Does `act` in each way, in the same folders, made afresh. Gives the one result.
fn compare(sandbox: &Sandbox, act: impl Fn(&[&str]) -> String) -> Effects {
    let host = sandbox.home().with_file_name("twins");
    sandbox.compile_host("twins", &["-lOpenCL"]);
    fs::rename(sandbox.path("twins"), host).unwrap();
    let [plain, watched, served] = WAYS.map(|way| {
        for dir in [sandbox.dir(), sandbox.home(), sandbox.temp()] {
            fs::remove_dir_all(&dir).and_then(|()| fs::create_dir(&dir)).unwrap();
        }
        fs::create_dir_all(sandbox.home().join(".cache/myapp")).unwrap();
        Effects { output: act(way), files: files(sandbox) }
    });
    assert_eq!(watched, plain, "under `run`");
    assert_eq!(served, plain, "under `run --debuggable`");
    plain
}

/// Runs a script to its end. Under ocldbg, each program has a twin that could be served.
fn finish(sandbox: &Sandbox, on: On, way: &[&str], script: &str) -> String {
    let finished = command(sandbox, on, way, script).finish().never("own kernels").never("not captured");
    if !way.is_empty() {
        assert!(sandbox.builds().iter().all(|build| build["status"] == "built"), "{}", finished.all());
        // Mesa gives no line tables.
        return finished.exits(if on == On::Rusticl { 1 } else { 0 }).stdout;
    }
    finished.stdout
}

fn host_scenarios(on: On, platform: &str, more: &str) -> Effects {
    let sandbox = Sandbox::with(&[]);
    let guest = format!("{PYTHON} {} {platform}", fixture("hosts/guest.py").display());
    let script = format!(
        "$TWINS {EVERYWHERE} {more} && {guest} reused_file deleted_file clears_cache own_cache own_cache late_child"
    );
    let effects = compare(&sandbox, |way| {
        let output = finish(&sandbox, on, way, &script);
        sandbox.write("resume", "");
        wait_until(|| sandbox.read("late.txt").ends_with('\n'));
        output
    });
    for right in
        ["line_numbers: 5\nhidden_header: 2\nchanged_file: 31\nchanged_header: 41\n", "[1, 2, 3]\n1\ncleared\nstatus 0"]
    {
        assert!(effects.output.contains(right), "{}", effects.output);
    }
    assert_eq!(sandbox.read("late.txt"), "1 2 b'' True\n");
    assert_eq!(sandbox.read(sandbox.home().join(".cache/own/history.log")), "ran\nran\n");
    effects
}

fn pyopencl() -> PathBuf {
    "/usr/lib/python3/dist-packages/pyopencl".into()
}

#[test]
fn on_intel_cpu() {
    need!(On::Intel, "cc", pyopencl());
    let effects = host_scenarios(On::Intel, "Intel", "sub_device variables reached_after");
    assert!(effects.output.contains("variables: 101\n102\n102\nreached_after: 101\n112\n"));
}

#[test]
fn on_pocl() {
    need!(On::Pocl, "cc", pyopencl());
    host_scenarios(On::Pocl, "Portable", "sub_device");
}

#[test]
fn on_rusticl() {
    need!(On::Rusticl, "cc");
    host_scenarios(On::Rusticl, "rusticl", "");
}

#[test]
fn on_amd_with_the_programs_own_temp_files_and_dumps() {
    need!(On::Amd, "cc");
    let sandbox = Sandbox::with(&[]);
    let script = format!("$TWINS {EVERYWHERE} save_temps");
    let effects = compare(&sandbox, |way| {
        for name in ["_temp_0_gfx942.cl", "_temp_0_gfx942.s", "linked.bc"] {
            sandbox.write(sandbox.temp().join(name), "the user's");
        }
        finish(&sandbox, On::Amd, way, &script)
    });
    assert!(effects.output.ends_with("status 0\n"));
    assert!(entries(&sandbox.path("dump")).iter().any(|name| name.ends_with(".s")));
}

#[test]
fn with_sigpipe_ignored_and_folders_whose_names_are_not_utf8() {
    need!(On::Intel, "cc");
    let sandbox = Sandbox::with(&[]);
    let effects = compare(&sandbox, |way| {
        let odd = sandbox.home().join(OsStr::from_bytes(b"caf\xe9"));
        fs::create_dir(&odd).unwrap();
        let inner = command(&sandbox, On::Intel, way, "$TWINS surroundings simple");
        let mut outer = sandbox.command(On::Intel, "sh");
        outer.args(["-c", "trap '' PIPE; exec \"$@\"", "sh"]).arg(inner.get_program()).args(inner.get_args());
        outer.envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let output = outer.env("XDG_CACHE_HOME", &odd).finish().success().stdout;
        // Our library cannot be named in there, and goes to a folder of ours among the temp files.
        _ = fs::remove_dir_all(sandbox.temp().join(format!("ocldbg-{}", rustix::process::geteuid().as_raw())));
        output
    });
    assert!(effects.output.contains("SIGPIPE is ignored: 1") && effects.output.contains("simple: 1"));
}

/// Starts a program, and waits until it has built once. It builds again when there is a file `resume`.
fn paused(sandbox: &Sandbox, on: On, way: &[&str]) -> Child {
    let mut command = command(sandbox, on, way, "$TWINS simple pause_here rebuilds");
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until(|| sandbox.path("paused").exists());
    fs::remove_file(sandbox.path("paused")).unwrap();
    child
}

/// Waits until the program has closed its output, whether or not ocldbg is still there.
fn resumed(sandbox: &Sandbox, child: Child) -> Finished {
    sandbox.write("resume", "");
    Finished::from(child.wait_with_output().unwrap()).prints("rebuilds: ").prints("status 0")
}

const ALL: [On; 4] = [On::Intel, On::Pocl, On::Rusticl, On::Amd];

#[test]
fn with_two_runs_at_once_and_another_process_that_writes_to_the_cache() {
    need!(On::Cpus, On::Rusticl, On::Amd, "cc");
    for on in ALL {
        let sandbox = Sandbox::with(&[]);
        compare(&sandbox, |way| {
            let other: Vec<_> = way
                .iter()
                .flat_map(|&word| if word == "--" { vec!["-o", "other", "--"] } else { vec![word] })
                .collect();
            let children = [way, &other].map(|way| paused(&sandbox, on, way));
            let binary = sandbox.home().join(".cache/editor/kernel.bin");
            sandbox.write(binary, fs::read(fixture("format-1/amd/blur/gfx942/blur.7-binary.so")).unwrap());
            let outputs = children.map(|child| resumed(&sandbox, child).stdout);
            if !way.is_empty() {
                assert_eq!(names(&sandbox.builds()), ["rebuilt", "rebuilt-2", "simple"]);
                assert_eq!(sandbox.json("other/manifest.json")["builds"].as_array().unwrap().len(), 3);
            }
            outputs.concat()
        });
    }
}

/// The process of ocldbg itself, which a runtime's root may have started as a child.
fn ocldbg_under(pid: u32) -> Option<Pid> {
    if fs::read_link(format!("/proc/{pid}/exe")).ok()?.ends_with("ocldbg") {
        return Pid::from_raw(pid.try_into().ok()?);
    }
    let children = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).ok()?;
    children.split_whitespace().find_map(|child| ocldbg_under(child.parse().ok()?))
}

#[test]
fn when_ocldbg_is_killed() {
    need!(On::Cpus, On::Rusticl, On::Amd, "cc");
    for on in ALL {
        let sandbox = Sandbox::with(&[]);
        compare(&sandbox, |way| {
            let child = paused(&sandbox, on, way);
            if !way.is_empty() {
                kill_process(ocldbg_under(child.id()).unwrap(), Signal::KILL).unwrap();
            }
            let output = resumed(&sandbox, child).stdout;
            wait_until(|| entries(&sandbox.temp()).is_empty() && entries(&sandbox.dir()) == ["resume"]);
            output
        });
    }
}

#[test]
fn a_stalled_ocldbg_does_not_hang_the_program() {
    need!(On::Intel, "cc");
    let sandbox = Sandbox::with(&[]);
    sandbox.compile_host("twins", &["-lOpenCL"]);
    let line = "run --debuggable -- sh -c './twins simple pause_here rebuilds >out; touch ended'";
    let child = sandbox.ocldbg(On::Intel, line).stderr(Stdio::piped()).spawn().unwrap();
    wait_until(|| sandbox.path("paused").exists());
    kill_process(Pid::from_child(&child), Signal::STOP).unwrap();
    sandbox.write("resume", "");
    wait_until(|| sandbox.path("ended").exists());
    kill_process(Pid::from_child(&child), Signal::CONT).unwrap();
    child.wait_with_output().unwrap();
    assert_eq!(sandbox.read("out"), "simple: 1\npause_here: rebuilds: 81\n82\n");
    assert!(names(&sandbox.builds()).contains(&"simple"));
}
