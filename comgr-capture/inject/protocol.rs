//! What the injected library tells ocldbg, and what it is answered. Each exchange has a connection of its own, so
//! threads and forked children share nothing.

use super::wire::{Bytes, Wire, wire};

/// Names the folder that holds the socket.
pub const FOLDER_VARIABLE: &str = "OCLDBG_INJECT_DIR";
/// Set while launches are to be reported.
pub const RECORD_VARIABLE: &str = "OCLDBG_INJECT_RECORD";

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
        /// A program is being made from source. Answered with [`Named`].
        Source(Source),
        /// A program is being made from SPIR-V. Answered with its number.
        Spirv(Bytes),
        /// Answered with [`Begun`].
        Begin(Begin),
        /// Waited for until the build has been harvested and checked.
        End(End),
        /// Answered with the log as the program would have had it.
        Log(Log),
        /// The program has read the binary of this step.
        ReadBack(usize),
        /// This kernel is about to be launched. Answered with [`Orders`].
        Launching(String),
        /// The inputs of a launch are on disk.
        Inputs(Recording),
        /// Its outputs are, or never will be.
        Outputs(Conclusion),
    }

    struct Source {
        cwd: Bytes,
        text: Bytes,
    }

    struct Named {
        source: usize,
        /// What the runtime is to be given instead.
        text: Bytes,
    }

    /// A call that compiles.
    enum Step {
        Build(usize),
        /// The build of a binary, or of the SPIR-V with this number.
        Load(Option<usize>),
        Compile(Compile),
        /// The steps that made the inputs; `None` for one that came as a binary.
        Link(Vec<Option<usize>>),
    }

    struct Compile {
        source: usize,
        headers: Vec<Header>,
    }

    struct Header {
        name: String,
        source: usize,
    }

    struct DeviceInfo {
        platform: String,
        name: String,
        driver: String,
        gpu: bool,
    }

    struct Begin {
        step: Step,
        options: Bytes,
        cwd: Bytes,
        devices: Vec<DeviceInfo>,
    }

    struct Begun {
        step: usize,
        /// To be put after the program's options.
        added_options: String,
        /// What `TMPDIR` is to be during the call.
        temp: Option<String>,
        /// Whether binaries are wanted. Asking for them makes some runtimes compile more.
        harvest: bool,
    }

    struct End {
        step: usize,
        kernels: String,
        /// One for each device of the step.
        outcomes: Vec<Outcome>,
    }

    struct Outcome {
        success: bool,
        log: String,
        binary: Bytes,
    }

    struct Log {
        source: usize,
        log: String,
    }

    struct Orders {
        /// Where to record this launch.
        folder: Option<String>,
        /// Whether later launches are of interest.
        more: bool,
    }

    struct Recording {
        folder: String,
        /// The step that made the kernel's program.
        step: Option<usize>,
        device: DeviceInfo,
        global: Vec<usize>,
        local: Option<Vec<usize>>,
        offset: Option<Vec<usize>>,
        arguments: Vec<Argument>,
        memories: Vec<Memory>,
    }

    struct Argument {
        name: String,
        type_name: String,
        value: Value,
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
        /// Whether the kernel may change it. If not, it has no file for afterwards.
        writable: bool,
    }

    struct Image {
        kind: usize,
        channel_order: usize,
        channel_type: usize,
        extent: Vec<usize>,
    }

    struct Conclusion {
        folder: String,
        problem: Option<String>,
    }
}
