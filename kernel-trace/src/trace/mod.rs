//! What a run recorded, and what can be worked out from that.

mod buffers;
mod compare;
mod events;
mod fold;
mod value;

pub use buffers::{BufferUse, Elements};
pub use compare::{Divergence, diverge};
pub use events::{Event, Kind, Trace, Writer, Written};
pub use fold::{Row, fold};
pub use value::Value;
