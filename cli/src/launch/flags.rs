//! The part of a command line that bears on its launch.

use comgr_capture::Inputs;

use crate::args::{CaptureArgs, Dimensions, LaunchArgs, SourceArgs};

pub struct Flags<'a> {
    pub launch: &'a LaunchArgs,
    pub source: &'a SourceArgs,
    pub capture: &'a CaptureArgs,
    /// The files that it names, which a new capture leaves alone.
    pub inputs: Inputs,
    /// A work-item that the launch must have.
    pub work_item: Option<&'a Dimensions>,
    /// Whether a kernel's file is captured even if `-o` names no folder.
    pub always_captures: bool,
}
