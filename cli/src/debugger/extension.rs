//! The gdb extension in `ocldbg_gdb/`, and what it is told. It is written into the script, so gdb imports no file.

use comgr_capture::{Build, Launch};
use dwarf_check::{Level, Report};
use serde::Serialize;

use super::script::{Location, Script};

macro_rules! modules {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("ocldbg_gdb/", $name, ".py")))),*] };
}

/// Each comes after those that it imports.
const MODULES: &[(&str, &str)] = &modules![
    "settings",
    "frames",
    "kernels",
    "ids",
    "values",
    "focus",
    "steps",
    "builds",
    "reload",
    "libraries",
    "commands"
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
    pub(super) spares_libraries: bool,
    pub(super) in_editor: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct LaunchInfo {
    global: Vec<usize>,
    local: Option<Vec<usize>>,
    offset: Option<Vec<usize>>,
    in_order: bool,
}

impl LaunchInfo {
    pub fn new(launch: &Launch, in_order: bool) -> Self {
        let (local, offset) = (launch.local().map(Into::into), launch.offset().map(Into::into));
        Self { global: launch.global().into(), local, offset, in_order }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct BuildInfo {
    device: String,
    kernels: Vec<KernelInfo>,
    files: Vec<String>,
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
        }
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

pub fn load(script: &mut Script, settings: &Settings) {
    script.raw("python");
    script.raw(LOADER);
    for (name, text) in MODULES.iter().chain(RUNTIMES) {
        script.raw(&format!("ocldbg_load({}, {})", literal(name), literal(text)));
    }
    let settings = serde_json::to_string(settings).expect("the settings are strings and numbers");
    script.raw(&format!("ocldbg_gdb.commands.install(json.loads({}))\nend", literal(&settings)));
}

/// The command that runs `command` and drops its remarks, but not its errors.
pub fn quietly(command: &str) -> String {
    format!("python ocldbg_gdb.frames.attempt({})", literal(command))
}

/// The command that starts the process quietly.
pub const START: &str = "python ocldbg_gdb.commands.start()";
