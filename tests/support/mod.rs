//! What the tests share: a sandbox for each, the runtimes, and checks on a finished command.

mod darktable;
mod device;
pub mod generator;
mod gpu_like;
mod newer;
pub mod sharing;

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::RecvTimeoutError;

pub use darktable::{darktable_capture, darktable_kernels, darktable_programs};
pub use device::device_under_test;
pub use newer::{Newer, with_amd_snapshots};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use signal_hook::consts::SIGINT;
use tempfile::TempDir;

/// Ends the test, saying so, unless each thing is installed.
macro_rules! need {
    ($($need:expr),+ $(,)?) => {
        $(if !$crate::support::have(&$need) {
            return;
        })+
    };
}

/// Something that a test cannot do without.
pub trait Need {
    /// A file that exists if it is installed.
    fn evidence(&self) -> PathBuf;
}

/// A program on the `PATH`.
impl Need for &str {
    fn evidence(&self) -> PathBuf {
        let path = std::env::var_os("PATH").unwrap_or_default();
        std::env::split_paths(&path).map(|dir| dir.join(self)).find(|file| file.exists()).unwrap_or(self.into())
    }
}

impl Need for PathBuf {
    fn evidence(&self) -> PathBuf {
        self.clone()
    }
}

pub fn have(need: &impl Need) -> bool {
    let evidence = need.evidence();
    if !evidence.exists() {
        skip(&format!("{} is missing; scripts/setup installs it", evidence.display()));
    }
    evidence.exists()
}

/// Says that a test, or a part of one, is left out.
pub fn skip(why: &str) {
    assert!(std::env::var_os("OCLDBG_TEST_NO_SKIP").is_none(), "{why}");
    // Written past the harness, which hides the output of a test that passes.
    _ = writeln!(std::io::stderr(), "SKIPPED {}: {why}", std::thread::current().name().unwrap_or_default());
}

pub fn repo() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().to_owned()
}

pub fn fixture(path: &str) -> PathBuf {
    repo().join("fixtures").join(path)
}

/// Something that `scripts/setup` has put in place.
pub fn asset(path: &str) -> PathBuf {
    let variable = |name| std::env::var_os(name).map(PathBuf::from);
    let cache = || variable("XDG_CACHE_HOME").unwrap_or_else(|| variable("HOME").unwrap().join(".cache"));
    variable("OCLDBG_TEST_ASSETS").unwrap_or_else(|| cache().join("ocldbg-test-assets")).join(path)
}

/// The OpenCL that a command sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum On {
    /// A loader with no runtime.
    Nothing,
    /// AMD's runtime, in the Debian 13 root.
    Amd,
    /// Mesa's rusticl on the CPU, in a Debian 13 root that also has pyopencl, gdb and the SPIR-V tools.
    Rusticl,
    Intel,
    Pocl,
    Oclgrind,
    /// Intel CPU, PoCL and Oclgrind together.
    Cpus,
    /// The runtimes of this machine, for the tests that `scripts/try-amd-gpu` runs on one of its devices.
    Machine,
}

impl On {
    /// The command that goes before each one, as to enter the runtime's own root.
    fn wrapper(self) -> Vec<OsString> {
        match self {
            Self::Amd => vec![repo().join("scripts/with-amd").into()],
            Self::Rusticl => vec![repo().join("scripts/with-rusticl").into()],
            Self::Machine => device::wrapper(),
            _ => Vec::new(),
        }
    }

    /// The libraries of the runtimes, as an `.icd` file names them.
    fn libraries(self) -> Vec<String> {
        match self {
            Self::Nothing | Self::Amd | Self::Rusticl | Self::Machine => Vec::new(),
            Self::Intel | Self::Pocl => fs::read_to_string(self.evidence()).into_iter().collect(),
            Self::Oclgrind => vec![self.evidence().display().to_string()],
            Self::Cpus => [Self::Intel, Self::Pocl, Self::Oclgrind].into_iter().flat_map(Self::libraries).collect(),
        }
    }
}

impl Need for On {
    fn evidence(&self) -> PathBuf {
        match self {
            Self::Nothing | Self::Machine => "/".into(),
            Self::Amd => asset("amd.done"),
            Self::Rusticl => asset("rusticl.done"),
            Self::Intel => asset("intel/vendors/intel-cpu.icd"),
            // The variable puts another release of PoCL under the same tests.
            Self::Pocl => {
                std::env::var_os("OCLDBG_TEST_POCL_ICD").map_or("/etc/OpenCL/vendors/pocl.icd".into(), Into::into)
            }
            Self::Oclgrind => "/usr/lib/oclgrind/liboclgrind-rt-icd.so".into(),
            Self::Cpus => {
                let all = [Self::Intel, Self::Pocl, Self::Oclgrind].map(|on| on.evidence());
                all.iter().find(|file| !file.exists()).unwrap_or(&all[0]).clone()
            }
        }
    }
}

/// A shell starts a background job with SIGINT ignored, and every program that the job runs inherits that. A handler is
/// not inherited, so one that does nothing gives them the signal back, and leaves the tests themselves as they were.
fn let_children_be_interrupted() {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:")).unwrap();
    if u64::from_str_radix(ignored.trim(), 16).unwrap() >> (SIGINT - 1) & 1 == 1 {
        signal_hook::flag::register(SIGINT, std::sync::Arc::default()).unwrap();
    }
}

/// The folders in the user's cache that a program may fill under `run`: the runtimes' own, and that of our library.
pub const CACHES: [&str; 5] = ["comgr", "mesa_shader_cache", "mesa_shader_cache_db", "pocl", "ocldbg"];

/// In a capture folder: the record of what ocldbg wrote there.
pub const CHECKSUMS: &str = ".ocldbg-checksums";

/// A working directory, with a home and a temp folder of its own beside it.
pub struct Sandbox(TempDir);

impl Sandbox {
    /// With copies of these files of `fixtures/kernels` in the working directory.
    pub fn with(kernels: &[&str]) -> Self {
        let_children_be_interrupted();
        let sandbox = Self(tempfile::Builder::new().prefix("sandbox").tempdir().unwrap());
        for dir in [sandbox.dir(), sandbox.home(), sandbox.temp()] {
            fs::create_dir(dir).unwrap();
        }
        for name in kernels {
            fs::copy(fixture("kernels").join(name), sandbox.path(name)).unwrap();
        }
        sandbox
    }

    pub fn dir(&self) -> PathBuf {
        self.0.path().join("work")
    }

    pub fn home(&self) -> PathBuf {
        self.0.path().join("home")
    }

    pub fn temp(&self) -> PathBuf {
        self.0.path().join("temp")
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.dir().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// Copies a file or folder of `fixtures` into the working directory.
    pub fn copy(&self, from: &str, to: &str) {
        Command::new("cp").args(["-r", "--no-preserve=mode"]).arg(fixture(from)).arg(self.path(to)).finish().success();
    }

    pub fn read(&self, name: impl AsRef<Path>) -> String {
        let path = self.path(name);
        String::from_utf8_lossy(&fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))).into()
    }

    pub fn json(&self, name: impl AsRef<Path>) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// The builds in the manifest of `ocldbg-out`.
    pub fn builds(&self) -> Vec<Value> {
        self.json("ocldbg-out/manifest.json")["builds"].as_array().unwrap().clone()
    }

    /// Compiles `fixtures/hosts/NAME.c` to `./NAME`.
    pub fn compile_host(&self, name: &str, flags: &[&str]) {
        let mut cc = Command::new("cc");
        cc.args(["-g", "-Wall", "-Werror", "-pthread"]).arg(fixture(&format!("hosts/{name}.c")));
        cc.arg("-o").arg(self.path(name)).args(flags).finish().success();
    }

    /// Any program, run in the sandbox.
    pub fn command(&self, on: On, program: impl AsRef<OsStr>) -> Command {
        let words = [on.wrapper(), vec![program.as_ref().into()]].concat();
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).env("OCLDBG_TEST_ASSETS", asset(""));
        if matches!(on, On::Amd | On::Rusticl) {
            command.env_remove("OCL_ICD_VENDORS");
        } else if on != On::Machine {
            let vendors = self.0.path().join(format!("vendors-{on:?}"));
            fs::create_dir_all(&vendors).unwrap();
            for (index, library) in on.libraries().iter().enumerate() {
                fs::write(vendors.join(format!("{index}.icd")), library).unwrap();
            }
            command.env("OCL_ICD_VENDORS", vendors);
        }
        // hashcat takes the home from the user database, but heeds these.
        for (name, dir) in
            [("XDG_CACHE_HOME", ".cache"), ("XDG_DATA_HOME", ".local/share"), ("XDG_CONFIG_HOME", ".config")]
        {
            command.env(name, self.home().join(dir));
        }
        command.env_remove("CLICOLOR_FORCE");
        command.env("HOME", self.home()).env("TMPDIR", self.temp()).current_dir(self.dir()).stdin(Stdio::null());
        command
    }

    /// `ocldbg` with these arguments, split as a shell would.
    pub fn ocldbg(&self, on: On, arguments: &str) -> Command {
        let mut command = self.command(on, env!("CARGO_BIN_EXE_ocldbg"));
        command.args(shlex::split(arguments).unwrap());
        command
    }

    /// Runs [`Self::ocldbg`] to its end.
    pub fn run(&self, on: On, arguments: &str) -> Finished {
        self.ocldbg(on, arguments).finish()
    }

    /// Nothing is in the temp folder or the home but cached builds, and only these are in the working directory.
    #[track_caller]
    pub fn assert_no_trace(&self, expected: &[&str]) {
        let mut expected = expected.to_vec();
        expected.sort_unstable();
        assert_eq!(entries(&self.dir()), expected);
        assert_eq!(entries(&self.temp()), [""; 0], "left in the temp folder");
        // The builds that a trace keeps for the next.
        let cache = self.home().join(".cache");
        _ = fs::remove_dir_all(cache.join("ocldbg/builds")).and_then(|()| fs::remove_dir(cache.join("ocldbg")));
        _ = fs::remove_dir(cache);
        assert_eq!(entries(&self.home()), [""; 0], "left in the home");
    }

    /// The same after a program has run, when our library and the runtime's own cache may be in the home.
    #[track_caller]
    pub fn assert_no_trace_of_run(&self, expected: &[&str]) {
        let cache = self.home().join(".cache");
        let mut library = entries(&cache.join("ocldbg"));
        library.retain(|name| name != "builds");
        assert!(library.len() == 1 && library[0].starts_with("libocldbg_inject-"), "{library:?}");
        CACHES.iter().for_each(|name| _ = fs::remove_dir_all(cache.join(name)));
        _ = fs::remove_dir(cache);
        self.assert_no_trace(expected);
    }
}

/// The names in a folder, sorted.
pub fn entries(dir: &Path) -> Vec<String> {
    let mut names: Vec<_> = fs::read_dir(dir).unwrap().map(|e| e.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// Polls until `ready`, for a minute at most.
#[track_caller]
pub fn wait_until(mut ready: impl FnMut() -> bool) {
    let pause = || std::thread::sleep(std::time::Duration::from_millis(20));
    assert!(
        (0..3000).any(|_| ready() || {
            pause();
            false
        }),
        "it never happened"
    );
}

pub trait Finish {
    fn finish(&mut self) -> Finished;
}

impl Finish for Command {
    fn finish(&mut self) -> Finished {
        let child = self.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let child = child.unwrap_or_else(|error| panic!("{self:?}: {error}"));
        // A deadlock fails one test, instead of holding up all of them.
        let (pid, (_ended, watchdog)) = (Pid::from_child(&child), std::sync::mpsc::channel::<()>());
        std::thread::spawn(move || {
            if watchdog.recv_timeout(std::time::Duration::from_secs(300)) == Err(RecvTimeoutError::Timeout) {
                _ = kill_process(pid, Signal::TERM);
            }
        });
        child.wait_with_output().unwrap().into()
    }
}

/// A command that has ended.
pub struct Finished {
    /// The exit status, or 128 plus the signal.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<std::process::Output> for Finished {
    fn from(output: std::process::Output) -> Self {
        use std::os::unix::process::ExitStatusExt;
        let code = output.status.code().or(output.status.signal().map(|signal| 128 + signal)).unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code, stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Finished {
    /// Both streams.
    pub fn all(&self) -> String {
        format!("--- stdout\n{}--- stderr\n{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{}", self.all());
        self
    }

    #[track_caller]
    pub fn success(self) -> Self {
        self.exits(0)
    }

    /// `text` is on stdout.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} on stdout\n{}", self.all());
        self
    }

    /// `text` is on stderr.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} on stderr\n{}", self.all());
        self
    }

    /// `text` is on neither stream.
    #[track_caller]
    pub fn never(self, text: &str) -> Self {
        assert!(!self.all().contains(text), "unwanted {text:?}\n{}", self.all());
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}\n{}", self.all()))
    }
}
