//! What the injected library tells ocldbg, and what it is answered. Each exchange has a connection of its own, so
//! threads and forked children share nothing.

use std::time::Duration;

use super::wire::{Bytes, Wire, wire};

/// Names the folder that holds the socket.
pub const FOLDER_VARIABLE: &str = "OCLDBG_INJECT_DIR";
/// Set while launches are to be counted. It holds the [`Wishes`].
pub const RECORD_VARIABLE: &str = "OCLDBG_INJECT_RECORD";
/// Set while a debugger may ask which launch is running. It is empty if the debugger is to attach later. In a session
/// it is [`IN_TURN`], and then the `KERNEL:N` to stop in, if there is one.
pub const DEBUG_VARIABLE: &str = "OCLDBG_INJECT_DEBUG";
pub const IN_TURN: &str = "in-turn";

/// In that folder: 64-bit counters of launches, which every process maps.
pub const COUNTERS_FILE: &str = "launches";
pub const COUNTERS: usize = 4096;

/// In that folder: a frame of [`Logged`] for each launch.
pub const LOG_FILE: &str = "log";
/// In that folder: the start of the names of the folders that hold a searched launch, and the file there that describes it.
pub const FLIGHT_PREFIX: &str = "flight-";
pub const SHEET_FILE: &str = "sheet";
/// In a recording's folder: one byte, which is 0 or a [`Progress`].
pub const PROGRESS_FILE: &str = "progress";

/// What of a recording is whole.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Inputs = 1,
    Outputs = 2,
}

/// The first byte of a [`SHEET_FILE`]. The frame of a [`Recording`] follows.
#[derive(Clone, Copy)]
pub enum Phase {
    #[allow(dead_code, reason = "ocldbg takes it to be neither of the others")]
    Idle = 0,
    Running = 1,
    /// It had its time, and the process was killed.
    Hung = 2,
}

/// What is to be done with every launch or call, beside counting it.
#[derive(Clone, Copy, Default)]
pub struct Wishes {
    pub log: bool,
    pub nan: bool,
    pub bounds: bool,
    pub crash: bool,
    pub error: bool,
    /// The time that a launch may take.
    pub hang: Option<Duration>,
}

#[allow(dead_code, reason = "each end uses its half")]
impl Wishes {
    pub fn text(&self) -> String {
        let Self { log, nan, bounds, crash, error, .. } = *self;
        let flags = [("log", log), ("nan", nan), ("bounds", bounds), ("crash", crash), ("error", error)];
        let words = flags.into_iter().filter(|(_, is_set)| *is_set).map(|(word, _)| word.to_owned());
        let words = words.chain(self.hang.map(|limit| format!("hang={}", limit.as_millis())));
        words.fold("count".into(), |text, word| format!("{text},{word}"))
    }

    pub fn parse(text: &str) -> Self {
        let has = |wanted| text.split(',').any(|word| word == wanted);
        let hang = text.split(',').find_map(|word| word.strip_prefix("hang=")?.parse().ok()).map(Duration::from_millis);
        Self { log: has("log"), nan: has("nan"), bounds: has("bounds"), crash: has("crash"), error: has("error"), hang }
    }

    pub fn searches_launches(&self) -> bool {
        self.nan || self.bounds || self.crash || self.hang.is_some()
    }
}

/// While it works on an answer, ocldbg sends an empty frame this often, to show that it has not stalled.
pub const HEARTBEAT: Duration = Duration::from_millis(500);

/// A path to the socket that is short enough for `sockaddr_un`, however long the folder's own is.
pub fn socket_path(folder: &std::fs::File) -> String {
    format!("/proc/self/fd/{}/socket", std::os::fd::AsRawFd::as_raw_fd(folder))
}

/// The data file of a recorded memory.
pub fn data_file(index: usize, after: bool) -> String {
    format!("{index}.{}.bin", if after { "after" } else { "before" })
}

wire! {
    enum Request {
        /// The program is about to compile. An `Option` of [`Outcome`] follows, which is `None` if the program's own
        /// call has a callback and so is made after the answer. Answered with [`Twins`].
        Call(Call),
        /// The binaries that [`Twins`] asked for.
        Binaries(Binaries),
        /// A twin is not served after all.
        Declined(Declined),
        /// Answered with whether the file is to look absent.
        Probe(Probe),
        /// A kernel of this name is launched for the first time in this process. Answered with [`Counter`].
        Count(String),
        /// A kernel of one build is launched for the first time in this process. Answered with [`Known`].
        Describe(Subject),
        /// A launch that is wanted is about to be made. Answered with an `Option` of [`Orders`].
        Launching(Recording),
        /// The runtime has taken it. This is the folder of its [`Orders`].
        Launched(Bytes),
        /// Its recording will not be completed.
        Abandoned(Abandoned),
        /// A kernel of this name goes into a command buffer, whose launches are not seen.
        Buffered(String),
        /// Some launches are not searched, and why.
        Skipped(String),
        /// A launch's checks have raised flags. Answered with whether any is for an access out of bounds.
        Flagged(Flags),
        /// A search has found a launch.
        Found(Found),
        /// A call has failed. Answered with an `Option` of [`Orders`] for the inputs of its launch.
        Failed(Failure),
    }

    /// A call of `clBuildProgram`, `clCompileProgram` or `clLinkProgram`.
    struct Call {
        input: Input,
        options: Bytes,
        devices: Vec<DeviceInfo>,
        process: Process,
    }

    enum Input {
        Source(Bytes),
        /// A binary or, if there are bytes, SPIR-V.
        Foreign(Option<Bytes>),
        Unit(Unit),
        /// For each device, the calls that made the inputs of a link. `None` for one that came as a binary.
        Objects(Vec<Vec<Option<usize>>>),
    }

    /// Source that is compiled apart, and its headers in memory.
    struct Unit {
        text: Bytes,
        headers: Vec<Named>,
    }

    struct Named {
        name: Bytes,
        value: Bytes,
    }

    struct DeviceInfo {
        platform: String,
        name: String,
        driver: String,
        gpu: bool,
    }

    /// What a build depends on, beside its arguments.
    struct Process {
        /// As they were when OpenCL started, and as they are now.
        first_variables: Vec<Named>,
        first_directory: Bytes,
        variables: Vec<Named>,
        directory: Bytes,
        loader: Option<Bytes>,
        /// The name of the program that traces this one.
        tracer: Option<String>,
    }

    /// What came of the program's own call.
    struct Outcome {
        /// Whether the runtime turned the call down without compiling anything.
        refused: bool,
        kernels: String,
        /// For each device of the call, its log if it failed there.
        failures: Vec<Option<String>>,
    }

    struct Twins {
        /// The number by which the call is known from now on.
        call: usize,
        /// For each device of the call, what is to be served.
        served: Vec<Option<Twin>>,
        /// Whether there is no twin, and the program's own binaries are to be kept instead.
        wants_binaries: bool,
    }

    struct Twin {
        binary: Bytes,
        /// What it is loaded with.
        options: String,
        /// If it has bounds checks.
        layout: Option<Layout>,
    }

    /// The buffer that a kernel with checks takes last.
    struct Layout {
        /// Its first bytes, for arguments of unknown size. The rest is zeros.
        start: Bytes,
        size: usize,
        /// The places of the arguments' 64-bit sizes, and of the flags that checks raise, which go on to the end.
        sizes: usize,
        flags: usize,
    }

    struct Flags {
        subject: usize,
        flags: Bytes,
    }

    struct Binaries {
        call: usize,
        kernels: String,
        /// One for each device of the call.
        binaries: Vec<Bytes>,
    }

    struct Declined {
        call: usize,
        why: String,
    }

    struct Probe {
        path: Bytes,
        /// The same, below the user's cache folder.
        inside: Bytes,
        /// Whether the program is opening it, and not only asking if it is there.
        opens: bool,
    }

    struct Counter {
        /// Its place in [`COUNTERS_FILE`], unless that is full.
        index: Option<usize>,
        /// The launches to record.
        wanted: Vec<Span>,
    }

    /// Launches, counted from 1. Both ends are among them.
    struct Span {
        first: usize,
        last: usize,
    }

    struct Subject {
        kernel: String,
        /// The call that built the kernel's program for this device.
        call: Option<usize>,
        device: DeviceInfo,
        /// The bytes of that program's program-scope variables and constants, if the runtime tells.
        variables: Option<usize>,
        /// Whether the kernel is that of a twin with checks.
        has_checks: bool,
    }

    struct Known {
        /// The number by which the subject is known from now on.
        id: usize,
        /// Whether it is to be searched.
        is_chosen: bool,
        /// What each of the kernel's parameters takes, if ocldbg has built its program.
        parameters: Option<Vec<Takes>>,
        /// If the kernel has checks.
        layout: Option<Layout>,
    }

    struct Orders {
        /// Where to record the launch.
        folder: Bytes,
        /// Whether to wait until it is recorded, where that is safe.
        may_wait: bool,
    }

    enum Takes {
        Value(()),
        Memory(Pointee),
        Local(()),
        Sampler(()),
        /// What cannot be recorded, and why.
        Other(String),
    }

    struct Pointee {
        is_const: bool,
        size: usize,
        floats: Vec<Float>,
    }

    struct Float {
        offset: usize,
        size: usize,
    }

    struct Sizes {
        global: Vec<usize>,
        local: Option<Vec<usize>>,
        offset: Option<Vec<usize>>,
    }

    /// A launch in the list of all. It has no memories.
    struct Logged {
        subject: usize,
        number: usize,
        sizes: Sizes,
        arguments: Vec<Value>,
    }

    struct Recording {
        subject: usize,
        number: usize,
        sizes: Sizes,
        arguments: Vec<Value>,
        memories: Vec<Memory>,
        /// Whether the program has said that the kernel follows pointers that are no arguments.
        is_indirect: bool,
    }

    enum Value {
        Bytes(Bytes),
        Local(usize),
        /// `None` for a null pointer.
        Memory(Option<Part>),
        /// Whether coordinates are normalised, the addressing mode and the filter mode.
        Sampler(Vec<usize>),
        /// Why not.
        Unrecorded(String),
    }

    /// Bytes of one of [`Recording::memories`].
    struct Part {
        memory: usize,
        offset: usize,
        size: usize,
        /// The image that lies over them.
        image: Option<Image>,
    }

    struct Memory {
        size: usize,
        image: Option<Image>,
        /// Its `cl_mem_flags`.
        flags: usize,
    }

    struct Image {
        kind: usize,
        channel_order: usize,
        channel_type: usize,
        extent: Vec<usize>,
        /// The bytes of a pixel, and of a row.
        pixel: usize,
        row_pitch: usize,
    }

    struct Abandoned {
        folder: Bytes,
        /// Without one, the runtime refused the launch, and a later one takes its number.
        problem: Option<String>,
    }

    struct Found {
        /// It holds the data files, which may be longer than their memories.
        folder: Bytes,
        recording: Recording,
        symptoms: Vec<Symptom>,
        /// Why they are not whole.
        problem: Option<String>,
    }

    enum Symptom {
        /// The flags of the checks.
        OutOfBounds(Bytes),
        NotFinite(NotFinite),
        /// The runtime says that the kernel failed.
        Failed(()),
    }

    /// The first of `count` such floats in an argument, `offset` bytes into it.
    struct NotFinite {
        argument: usize,
        offset: usize,
        value: Bytes,
        count: usize,
    }

    struct Failure {
        function: String,
        /// The error, without its sign.
        status: usize,
        /// The call's arguments. One that is shorter than a word may have anything in the rest.
        words: Vec<usize>,
        /// Innermost first.
        callers: Vec<Caller>,
        subject: Option<usize>,
        /// The name of a kernel that could not be made.
        name: Option<String>,
        /// Those of the call's buffers.
        sizes: Vec<usize>,
        launch: Option<RefusedLaunch>,
    }

    /// A return address, and the file that is loaded at `base`.
    struct Caller {
        file: Bytes,
        base: usize,
        address: usize,
    }

    struct RefusedLaunch {
        recording: Recording,
        /// The arguments that were set.
        set: Vec<usize>,
        largest_group: usize,
    }
}
