//! What a run recorded, and what can be worked out from that.

mod buffers;
mod compare;
mod events;
mod fold;
mod value;

pub use buffers::{BufferUse, Elements};
pub use compare::{Divergence, diverge};
pub use events::{Bytes, Event, Kind, Trace, Writer};
pub use fold::{Row, fold};
pub use value::Value;
