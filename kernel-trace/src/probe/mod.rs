//! What a probe is told of a program, and what it answers with. A check needs nothing else but [`crate::finding`].

mod access;
mod arithmetic;
mod context;
mod flow;
mod follow_up;
mod hooks;
mod part;
mod text;

pub use access::{Access, Coordinate, Dereference, Mode, Pixel, Root, Spelling, Step, Transfer};
pub use arithmetic::{Lanewise, Operand, Operation, Operator};
pub use context::Context;
pub(crate) use context::{FunctionText, Program, Style};
pub use flow::{Barrier, Branch, BranchKind, Call, Contents, Declaration, Jump, Loop, Ordering, Return, Vote};
pub use follow_up::{Conclusions, FollowUp, History};
pub use hooks::{Check, Probe, Results, Source, When};
pub use part::Part;
pub use text::{Held, REGION, STATE, UNKNOWN, bits, from_bits, lanes, offset_of, preceded};

pub use crate::buffer::{Argument, Details, Filling, Orders, Refill, Report, Sharing, UnsetBytes, Words};
pub use crate::front::types::{Form, Number, Type};
pub use crate::regions::{NULL_REGION, Regions, Spot};
pub use crate::sites::Sites;
pub use crate::trace::{BufferUse, Event, Kind, Trace, Value};
