//! The public API of `comgr-capture` 0.1.0.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use comgr_capture::{
    ArgumentSpec, Build, Builder, Capture, Comparison, Device, Difference, Element, Error, Event, Fault, FaultKind,
    FileFormat, Finished, Health, Inferior, Launch, LaunchRequest, ManualSetup, Observation, Origin, Output, Parameter,
    ParameterKind, Patience, Plan, Recipe, RecordSpec, Recorded, RelPath, Replay, Replayer, Result, Run, RunPlan,
    Signature, Site, SourceCopies, SourceMap, Stage, StageFile, Status, Text, Unit, Variables, diagnose,
    serve_if_worker, work_item_marker,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Auto;

functions! {
    fn Builder::start(keep_opt: bool, patience: &Patience) -> Result<Builder>;
    fn Builder::devices(it: &Builder) -> &[Device];
    fn Builder::prepare(it: &mut Builder, plan: &Plan, dir: &Path, progress: impl Fn(&Build) + Sync) -> Result<Capture>;
    fn Builder::signatures(it: &mut Builder, capture: &Capture, build: &Build, device: &Device, text: Text)
        -> Result<Vec<Signature>>;
    fn Build::files(it: &Build, stage: Stage, format: FileFormat) -> impl Send + Sync + Iterator<Item = &StageFile>;
    fn Build::code_files(it: &Build) -> Vec<&RelPath>;
    fn Build::diagnostics(it: &Build) -> String;
    fn Capture::open(dir: impl AsRef<Path>) -> Result<Capture>;
    fn Capture::is_capture(dir: impl AsRef<Path>) -> bool;
    fn Capture::dir(it: &Capture) -> &Path;
    fn Capture::builds(it: &Capture) -> &[Build];
    fn Capture::select<'a>(it: &'a Capture, program: Option<&str>, device: Option<&str>) -> Result<Vec<&'a Build>>;
    fn Capture::select_one<'a>(it: &'a Capture, program: Option<&str>, device: Option<&str>, kernel: Option<&str>)
        -> Result<&'a Build>;
    fn Capture::locate(it: &Capture, path: &RelPath) -> Result<PathBuf>;
    fn Capture::read(it: &Capture, path: &RelPath) -> Result<Vec<u8>>;
    fn Capture::write_session_file(it: &Capture, name: &str, bytes: &[u8]) -> Result<PathBuf>;
    fn Capture::sources<'a>(it: &'a Capture, build: &'a Build) -> SourceCopies<'a>;
    fn Capture::check(it: &Capture, build: &Build) -> Result<Option<dwarf_check::Report>>;
    fn FileFormat::extension(it: FileFormat) -> &'static str;
    fn SourceCopies::find<'a>(it: &SourceCopies<'a>, name: &Path) -> Option<&'a RelPath>;
    fn Stage::name(it: Stage) -> &'static str;
    fn Status::is_success(it: Status) -> bool;
    fn Device::products(it: &Device) -> Vec<&'static str>;
    fn Device::select<'a>(devices: &'a [Device], spec: &str) -> Result<&'a Device>;
    fn Device::preferred(devices: &[Device], usable: impl Fn(&Device) -> bool) -> Result<&Device>;
    fn Observation::new(topic: &'static str, health: Health, message: impl Into<String>) -> Observation;
    fn Observation::cured_by(it: Observation, command: impl Into<String>) -> Observation;
    fn diagnose(patience: &Patience) -> Result<Vec<Observation>>;
    fn ManualSetup::for_device(device: &Device, keep_opt: bool) -> ManualSetup;
    fn ManualSetup::for_name(spec: &str, keep_opt: bool) -> Option<ManualSetup>;
    fn RelPath::as_str(it: &RelPath) -> &str;
    fn RelPath::as_path(it: &RelPath) -> &Path;
    fn Inferior::outliving(it: &Inferior, dir: &Path) -> Inferior;
    fn Inferior::command(it: &Inferior) -> Command;
    fn Element::size(it: Element) -> usize;
    fn Launch::prepare(it: &Launch, builder: &mut Builder, device: &Device, dir: &Path) -> Result<Capture>;
    fn Launch::open(path: impl AsRef<Path>) -> Result<Launch>;
    fn Launch::is_launch_file(path: &Path) -> bool;
    fn Launch::path(it: &Launch) -> &Path;
    fn Launch::kernel(it: &Launch) -> &str;
    fn Launch::global(it: &Launch) -> &[usize];
    fn Launch::local(it: &Launch) -> Option<&[usize]>;
    fn Launch::offset(it: &Launch) -> Option<&[usize]>;
    fn Launch::inferior(it: &Launch, device: &Device, text: Text, keep_opt: bool, prelude: &str) -> Result<Inferior>;
    fn LaunchRequest::choose<'a>(it: &LaunchRequest, kernels: &'a [String]) -> Result<&'a str>;
    fn LaunchRequest::save(it: &LaunchRequest, capture: &Capture, build: &Build, signatures: &[Signature])
        -> Result<Launch>;
    fn work_item_marker(wanted: Option<[u64; 3]>) -> String;
    fn Output::name(it: &Output) -> &str;
    fn Output::element(it: &Output) -> Element;
    fn Output::elements(it: &Output) -> usize;
    fn Output::head(it: &Output, count: usize) -> Result<Vec<String>>;
    fn Output::compare(it: &Output, ulps: u64) -> Result<Option<Comparison>>;
    fn Output::save_npy(it: &Output, path: &Path) -> Result<()>;
    fn Replayer::start(patience: &Patience) -> Result<Replayer>;
    fn Replayer::sanitizing(keep_opt: bool, patience: &Patience) -> Result<Replayer>;
    fn Replayer::devices(it: &Replayer) -> &[Device];
    fn Replayer::run(it: &mut Replayer, launch: &Launch, device: &Device, text: Text) -> Result<Replay>;
    fn Run::start(plan: &RunPlan, dir: &Path, patience: &Patience, observer: impl Fn(Event<'_>) + Send + 'static)
        -> Result<Run>;
    fn Run::inferior(it: &Run) -> &Inferior;
    fn Run::devices(it: &Run) -> &[Device];
    fn Run::source_map(it: &Run) -> &SourceMap;
    fn Run::finish(it: Run) -> Result<Finished>;
    fn serve_if_worker() -> Option<ExitCode>;
}

fields! {
    Plan {
        files: Vec<PathBuf>, devices: Vec<Device>, includes: Vec<PathBuf>, defines: Vec<String>, options: String,
        jobs: Option<NonZeroUsize>
    }
    Build {
        program: String, device: Device, compiler: Option<String>, options: String, added_options: String,
        variables: BTreeMap<String, String>, keep_opt: bool, status: Status, log: String, kernels: Vec<String>,
        stages: Vec<StageFile>, sources: Vec<RelPath>, recipe: Option<Recipe>, program_binary: Option<RelPath>,
        spirv: Option<RelPath>
    }
    StageFile { stage: Stage, format: FileFormat, kernel: Option<String>, path: Option<RelPath>, origin: Origin }
    Device {
        id: String, name: String, runtime: String, platform: String, driver: String, gpu: bool, offline: bool,
        index: usize
    }
    Observation { topic: &'static str, health: Health, message: String, cure: Option<String> }
    ManualSetup { runtime: &'static str, variables: Variables, options: Option<String> }
    Inferior { program: PathBuf, arguments: Vec<OsString>, variables: Variables, unset: Vec<&'static str> }
    LaunchRequest {
        kernel: Option<String>, global: Option<Vec<usize>>, local: Option<Vec<usize>>, arguments: Vec<ArgumentSpec>
    }
    Parameter { name: String, type_name: String, kind: ParameterKind, element: Option<Element>, size: Option<usize> }
    Signature { kernel: String, parameters: Vec<Parameter>, required_local: Option<Vec<usize>> }
    Comparison { differing: usize, first: Vec<Difference> }
    Difference { index: usize, recorded: String, replayed: String, work_item: Option<Vec<usize>> }
    Fault { kind: FaultKind, message: String, site: Site, other: Option<Site>, count: usize }
    Replay { failure: Option<String>, outputs: Vec<Output>, faults: Vec<Fault>, printed: String }
    Site { location: Option<dwarf_check::Location>, work_item: Option<[usize; 3]>, group: Option<[usize; 3]> }
    Finished { capture: Result<Capture, String>, recorded: Vec<Recorded>, warnings: Vec<String> }
    Recorded { kernel: String, file: Option<PathBuf>, problems: Vec<String> }
    RunPlan {
        command: Vec<OsString>, source_dirs: Vec<PathBuf>, keep_opt: bool, only: Vec<String>, record: Vec<RecordSpec>,
        prelude: String
    }
    SourceMap { substitutions: Vec<(PathBuf, PathBuf)>, directory: PathBuf }
    Recipe { units: Vec<Unit>, link_options: Option<String>, root: RelPath }
    Unit { sources: Vec<RelPath>, options: String, headers: BTreeMap<String, RelPath> }
    Patience { timeout: Duration, stop: Arc<AtomicBool> }
}

plain_enums! {
    FileFormat { Cl, I, Bc, Ll, S, O, So, .. }
    Stage { Source, Preprocessed, IrFrontend, Ir, Asm, Object, Binary, .. }
    Status { Built, Failed, Crashed, TimedOut, NotRebuilt, .. }
    Health { Ok, Note, Problem }
    ParameterKind { Value, Buffer, Local, Image, Sampler, Pipe, .. }
    FaultKind { OutOfBounds, DataRace, BarrierDivergence, Other, .. }
    Text { Copies, Originals }
}

traits! {
    Builder: [Auto]
    Plan: [Clone + Debug + Default + Auto]
    Build: [Clone + Debug + Serialize + DeserializeOwned + Auto]
    Capture: [Debug + Auto]
    FileFormat: [Copy + Debug + Ord + Serialize + DeserializeOwned + Auto]
    Origin: [Clone + Debug + Eq + Serialize + DeserializeOwned + Auto]
    SourceCopies<'static>: [Copy + Debug + dwarf_check::Sources + Auto]
    Stage: [Copy + Debug + Ord + Hash + Serialize + DeserializeOwned + Display + Auto]
    StageFile: [Clone + Debug + Serialize + DeserializeOwned + Auto]
    Status: [Copy + Debug + Eq + Serialize + DeserializeOwned + Display + Auto]
    Device: [Clone + Debug + Default + Eq + Serialize + DeserializeOwned + Display + Auto]
    Health: [Copy + Debug + Ord + Serialize + Auto]
    Observation: [Clone + Debug + Serialize + Auto]
    ManualSetup: [Debug + Serialize + Auto]
    Error: [Debug + std::error::Error + Display + Send + Sync + Unpin]
    RelPath: [Clone + Debug + Ord + Hash + Serialize + DeserializeOwned + Display + Auto]
    RelPath: [TryFrom<String, Error = String>]
    Inferior: [Clone + Debug + Auto]
    ArgumentSpec: [Clone + Debug + FromStr<Err = String> + Auto]
    Element: [Copy + Debug + Eq + Serialize + DeserializeOwned + Display + TryFrom<String, Error = String> + Auto]
    Launch: [Clone + Debug + Auto]
    LaunchRequest: [Clone + Debug + Default + Auto]
    Parameter: [Clone + Debug + Serialize + DeserializeOwned + Auto]
    ParameterKind: [Copy + Debug + Eq + Serialize + DeserializeOwned + Auto]
    Signature: [Clone + Debug + Serialize + DeserializeOwned + Display + Auto]
    Comparison: [Debug + Default + Serialize + Auto]
    Difference: [Debug + Serialize + Auto]
    Fault: [Clone + Debug + Serialize + Auto]
    FaultKind: [Copy + Debug + Ord + Serialize + Auto]
    Output: [Debug + Auto]
    Replay: [Debug + Default + Auto]
    Replayer: [Auto]
    Site: [Clone + Debug + Default + Eq + Serialize + Auto]
    Event<'static>: [Debug + Auto]
    Finished: [Debug + Auto]
    RecordSpec: [Clone + Debug + Eq + FromStr<Err = String> + Auto]
    Recorded: [Debug + Auto]
    Run: [Auto]
    RunPlan: [Clone + Debug + Default + Auto]
    SourceMap: [Clone + Debug + Auto]
    Recipe: [Clone + Debug + Serialize + DeserializeOwned + Auto]
    Text: [Copy + Debug + Eq + Serialize + DeserializeOwned + Auto]
    Unit: [Clone + Debug + Serialize + DeserializeOwned + Auto]
    String: [From<Element>]
    Patience: [Clone + Debug + Default + Auto]
}

const STAGES: &[Stage] = Stage::ALL;

fn aliases<T, E>(variables: Variables, ours: Result<T>, any: Result<T, E>) {
    let _: BTreeMap<String, String> = variables;
    let _: std::result::Result<T, Error> = ours;
    let _: std::result::Result<T, E> = any;
}

fn origins(origin: Origin) -> [Origin; 3] {
    let (Origin::Captured { tool: text } | Origin::Derived { how: text } | Origin::Unavailable { why: text }) = origin;
    let text: &String = &text;
    [
        Origin::Captured { tool: text.clone() },
        Origin::Derived { how: text.clone() },
        Origin::Unavailable { why: text.clone() },
    ]
}

fn errors(action: &'static str, path: fn() -> PathBuf, source: std::io::Error, text: fn() -> String) -> [Error; 6] {
    [
        Error::Io { action, path: path(), source },
        Error::Format { path: path(), problem: text() },
        Error::Usage(text()),
        Error::Device(text()),
        Error::Runtime(text()),
        Error::Interrupted,
    ]
}

fn events(build: &Build, report: Option<dwarf_check::Report>, warning: String) -> [Event<'_>; 2] {
    [Event::Built { build, report }, Event::Warning(warning)]
}
