//! The variables through which ocldbg starts the library, and the files that they share.

use std::time::Duration;

/// Names the folder that holds the socket.
pub const FOLDER_VARIABLE: &str = "OCLDBG_INJECT_DIR";
/// Set while launches are to be counted. It has a word for each search, and may have [`LIST`] and [`SAMPLE`], with commas between.
pub const LAUNCHES_VARIABLE: &str = "OCLDBG_INJECT_LAUNCHES";
/// Asks for a list of all launches, and for the times of commands and builds.
pub const LIST: &str = "list";
pub const SAMPLE: &str = "sample";
/// Set while a debugger may ask which launch is running. It is empty if the debugger is to attach later. In a session
/// it is [`IN_TURN`], and then the `KERNEL:N` to stop in, if there is one.
pub const DEBUG_VARIABLE: &str = "OCLDBG_INJECT_DEBUG";
pub const IN_TURN: &str = "in-turn";

/// How often ocldbg sends a [heartbeat](crate::wire::HEARTBEAT).
pub const HEARTBEAT_PERIOD: Duration = Duration::from_millis(500);

/// A path to the socket that is short enough for `sockaddr_un`, however long the folder's own is.
pub fn socket_path(folder: &std::fs::File) -> String {
    format!("/proc/self/fd/{}/socket", std::os::fd::AsRawFd::as_raw_fd(folder))
}

/// In that folder: rows of 64-bit counters, one for each [`Column`], which every process maps.
pub const COUNTERS_FILE: &str = "launches";
pub const ROWS: usize = 8192;
pub const COLUMNS: usize = 4;
/// The row of the launches that the library could put down to no kernel and no reason.
pub const UNKNOWN_ROW: usize = 0;

/// What is counted of a kernel. The row of a gap uses only the first.
#[derive(Clone, Copy)]
pub enum Column {
    /// It gives each launch its number.
    Launched,
    /// The launches that were to be searched. Those in neither of the next two were cut short by their process's end.
    Chosen,
    Searched,
    /// Those with a gap.
    Incomplete,
}

/// In that folder: a frame of [`Logged`](super::Logged) for each launch.
pub const LOG_FILE: &str = "log";
/// In that folder: a frame of [`Timed`](super::Timed) for each command and build that has ended well.
pub const TIMES_FILE: &str = "times";

/// In that folder: the start of the name of each searched process's folder, which has a folder for each of its launches
/// that are under way at once.
pub const PROCESS_PREFIX: &str = "process-";
/// In a process's folder: one byte, which becomes 1 if the process ends in order. It is locked while the process lives.
pub const EXIT_FILE: &str = "exited";
/// In a searched launch's folder: its [`Phase`] as one byte, and then the frame of its [`Recording`](super::Recording).
pub const STATUS_FILE: &str = "status";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// Its inputs are yet to be saved.
    Queued,
    Running,
    /// It had its time, and the process was killed.
    Hung,
    Ended,
    /// It has ended, and its outputs are saved.
    Saved,
}

/// In a recording's folder: one byte, which is 0 or a [`Progress`].
pub const PROGRESS_FILE: &str = "progress";

/// What of a recording is whole.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Inputs = 1,
    Outputs = 2,
}

/// The data file of a recorded memory.
pub fn data_file(index: usize, after: bool) -> String {
    format!("{index}.{}.bin", if after { "after" } else { "before" })
}
