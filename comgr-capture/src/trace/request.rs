//! What is asked of a trace.

use kernel_trace::finding::Code;

use crate::device::Device;
use crate::job::recipe::Text;
use crate::launch::file::Launch;
use crate::replay::compare::Tolerance;

/// Which work-item is to be traced.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum WorkItemChoice {
    /// The writer of the output that differs most, else the one with the first finding, else the first.
    #[default]
    Any,
    /// This one, by its global id.
    WorkItem(Vec<usize>),
    /// The first that writes this element of this argument.
    Writer(String, usize),
    /// The first that makes a NaN or an infinity out of finite values.
    NotFinite,
}

/// What is asked of a launch.
#[derive(Clone, Debug, Default)]
pub struct TraceRequest {
    /// The work-item.
    pub choice: WorkItemChoice,
    /// If there are any, only the events of these files' lines are recorded, and of what they call.
    pub lines: Vec<(String, usize)>,
    /// The iterations after which a loop is left.
    pub max_steps: Option<u64>,
    /// A race is accepted if it lies within so many neighbouring work-items.
    pub lockstep: Option<u64>,
    /// The findings that are not wanted.
    pub ignored: Vec<&'static Code>,
    /// Data files with the right values of outputs, by the outputs' names.
    pub expected: Vec<(String, std::path::PathBuf)>,
    /// How far floats may differ.
    pub tolerance: Tolerance,
}

/// One way to run a launch.
#[derive(Clone, Debug)]
pub struct Side {
    /// The launch, with its options.
    pub launch: Launch,
    /// The device.
    pub device: Device,
    /// Which text of its program is built.
    pub text: Text,
}
