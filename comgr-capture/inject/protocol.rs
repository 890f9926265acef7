//! What the injected library tells ocldbg, and what it is answered. Each exchange has a connection of its own, so
//! threads and forked children share nothing.

use std::time::Duration;

use super::wire::{Bytes, Wire, wire};

/// Names the folder that holds the socket.
pub const FOLDER_VARIABLE: &str = "OCLDBG_INJECT_DIR";
/// Set while launches are to be counted and recorded.
pub const RECORD_VARIABLE: &str = "OCLDBG_INJECT_RECORD";
/// Set while a debugger may ask which launch is running. It is empty if the debugger is to attach later. In a session
/// it is [`IN_TURN`], and then the `KERNEL:N` to stop in, if there is one.
pub const DEBUG_VARIABLE: &str = "OCLDBG_INJECT_DEBUG";
pub const IN_TURN: &str = "in-turn";

/// In that folder: 64-bit counters of launches, which every process maps.
pub const COUNTERS_FILE: &str = "launches";
pub const COUNTERS: usize = 4096;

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
        /// A launch that is wanted is about to be made. Answered with an `Option` of [`Orders`].
        Launching(Launching),
        /// The inputs of a launch are on disk.
        Inputs(Recording),
        /// Its outputs are, or never will be.
        Outputs(Conclusion),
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
        /// The launches to record, counted from 1.
        wanted: Vec<usize>,
    }

    struct Launching {
        kernel: String,
        number: usize,
        /// The call that built the kernel's program for this device.
        call: Option<usize>,
        device: DeviceInfo,
    }

    struct Orders {
        /// Where to record the launch.
        folder: Bytes,
        /// What each of the kernel's parameters takes.
        parameters: Vec<Takes>,
    }

    enum Takes {
        Value(()),
        Memory(()),
        Local(()),
        Sampler(()),
        /// What cannot be recorded, and why.
        Other(String),
    }

    struct Recording {
        folder: Bytes,
        global: Vec<usize>,
        local: Option<Vec<usize>>,
        offset: Option<Vec<usize>>,
        arguments: Vec<Value>,
        memories: Vec<Memory>,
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
    }

    struct Conclusion {
        folder: Bytes,
        problem: Option<String>,
    }
}
