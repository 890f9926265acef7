//! The gdb extension in `ocldbg_gdb/`, and what it is told. It is given to gdb whole, so Python searches no folder for it.

use std::collections::BTreeMap;
use std::path::Path;

use comgr_capture::{Build, Launch};
use dwarf_check::{Level, Report};
use serde::Serialize;

use super::script::Location;

macro_rules! modules {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("ocldbg_gdb/", $name, ".py")))),*] };
}

/// Each comes after those that it imports.
const MODULES: &[(&str, &str)] = &modules![
    "settings",
    "frames",
    "flow",
    "stores",
    "strides",
    "breakpoints",
    "builds",
    "kernels",
    "launches",
    "ids",
    "libraries",
    "stand_ins",
    "focus",
    "expressions",
    "values",
    "marks",
    "conditions",
    "steps",
    "stops",
    "reload",
    "commands",
    "session"
];

/// One for each runtime whose work-items gdb needs help with.
const RUNTIMES: &[(&str, &str)] = &modules!["gpu", "pocl", "intel_cpu"];

const LOADER: &str = r#"import json, sys, types
ocldbg_gdb = sys.modules["ocldbg_gdb"] = types.ModuleType("ocldbg_gdb")
def ocldbg_load(name, text):
    module = sys.modules["ocldbg_gdb." + name] = types.ModuleType("ocldbg_gdb." + name)
    module.__package__ = "ocldbg_gdb"
    setattr(ocldbg_gdb, name, module)
    exec(compile(text, module.__name__, "exec"), vars(module))"#;

/// The fields of `settings.py`.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Settings {
    pub work_item: Option<Vec<usize>>,
    pub launch: Option<LaunchInfo>,
    pub builds: Vec<BuildInfo>,
    pub builds_file: Option<String>,
    pub stop_in_first_kernel: bool,
    pub stop_launch: Option<(String, u64)>,
    pub launch_counts: Option<String>,
    pub keep_opt: bool,
    pub(super) spares_libraries: bool,
    pub(super) in_editor: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct LaunchInfo {
    global: Vec<usize>,
    local: Option<Vec<usize>>,
    offset: Option<Vec<usize>>,
}

impl LaunchInfo {
    pub fn new(launch: &Launch) -> Self {
        let (local, offset) = (launch.local().map(Into::into), launch.offset().map(Into::into));
        Self { global: launch.global().into(), local, offset }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct BuildInfo {
    device: String,
    kernels: Vec<KernelInfo>,
    files: Vec<String>,
    optimised: bool,
    defines: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize)]
struct KernelInfo {
    name: String,
    level: Level,
    first_line: Option<String>,
    location: Option<Location>,
}

impl BuildInfo {
    pub fn new(build: &Build, report: &Report) -> Self {
        let clean = |text: &str| crate::output::clean(text).into_owned();
        let kernel = |kernel: &dwarf_check::Kernel| KernelInfo {
            name: clean(&kernel.name),
            level: kernel.level,
            first_line: kernel.first_line.as_ref().map(|place| clean(&place.to_string())),
            location: Location::first_line(kernel),
        };
        let files = report.objects.iter().flat_map(|object| &object.files);
        // The rest are the compiler's own.
        let files =
            files.filter(|file| build.sources.iter().any(|copy| copy.as_path().file_name() == file.file_name()));
        Self {
            device: clean(&build.device.id),
            kernels: report.kernels().map(kernel).collect(),
            files: files.map(|file| clean(&file.to_string_lossy())).collect(),
            optimised: build.is_optimised(),
            defines: build.defines().iter().map(|(name, value)| (clean(name), clean(value))).collect(),
        }
    }

    /// Where the bodies of its kernels begin, or that of one.
    pub fn first_lines(&self, only: Option<&String>) -> impl Iterator<Item = &Location> {
        let chosen = self.kernels.iter().filter(move |kernel| only.is_none_or(|name| *name == kernel.name));
        chosen.flat_map(|kernel| &kernel.location)
    }

    /// Where the body of the kernel with this name begins.
    pub fn first_line(&self, name: &str) -> Option<&Location> {
        self.kernels.iter().find(|kernel| kernel.name == name)?.location.as_ref()
    }
}

/// A Python string. JSON's escapes are among Python's.
fn literal(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// The whole extension, as one Python program.
pub fn program(settings: &Settings) -> String {
    let load = |(name, text): &(&str, &str)| format!("ocldbg_load({}, {})\n", literal(name), literal(text));
    let modules: String = MODULES.iter().chain(RUNTIMES).map(load).collect();
    let settings = serde_json::to_string(settings).expect("the settings are strings and numbers");
    format!("{LOADER}\n{modules}ocldbg_gdb.session.install(json.loads({}))\n", literal(&settings))
}

/// The command that runs a Python program from a file.
pub fn run_file(path: &Path) -> String {
    format!(
        "python with open(b'{}', 'rb') as file: exec(file.read())",
        path.as_os_str().as_encoded_bytes().escape_ascii()
    )
}

/// The command that runs `command` and drops its remarks, but not its errors.
pub fn quietly(command: &str) -> String {
    format!("python ocldbg_gdb.frames.attempt({})", literal(command))
}

/// The command that opens a core, and its program.
pub fn open_core(path: &Path) -> String {
    format!("python ocldbg_gdb.stops.open_core({})", literal(&path.to_string_lossy()))
}

/// The commands that look for a kernel in a process or a core, and at a code object that is only read.
pub const LOOK_AROUND: &str = "python ocldbg_gdb.session.look_around()";
pub const OPENED: &str = "python ocldbg_gdb.session.opened()";

/// The command that gives VS Code a stop to take for the entry point.
pub const OFFER_ENTRY: &str = "python ocldbg_gdb.session.offer_entry()";

/// The command that starts the process quietly.
pub const START: &str = "python ocldbg_gdb.session.start()";
