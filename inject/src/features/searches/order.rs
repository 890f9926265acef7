//! Tells ocldbg of commands that nothing orders, and of the host's memory that is changed while it is in use. What a kernel
//! touches is known from a run with probes.

use serde::{Deserialize, Serialize};

use super::search::{Begin, Inputs, Search, Watch};
use crate::client::ask;
use crate::protocol::{CommandName, Evidence, FoundCall, Orders, Request};
use crate::state::commands::{Certainty, Conflict, Use};
use crate::state::process;
use crate::wire::encode;

pub(crate) const SEARCH: &dyn Search = &Order;

/// The evidence.
#[derive(Debug, Serialize, Deserialize)]
pub struct Fault {
    pub kind: Kind,
    /// The command at fault.
    pub first: Side,
    pub second: Option<Side>,
    /// Why it may be none.
    pub doubt: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Kind {
    /// With the first bytes that both touch.
    Unordered([usize; 2]),
    /// The second command has mapped these bytes.
    Mapped([usize; 2]),
    /// The first command's source, as seen in the second.
    Changed,
    Freed,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Side {
    pub command: CommandName,
    pub parameter: Option<u32>,
    pub writes: bool,
}

struct Order;

impl Search for Order {
    fn begin(&self, _: Begin<'_, '_>) -> Result<Box<dyn Watch>, String> {
        Ok(Box::new(Inputs::Checked))
    }

    fn hears_conflicts(&self) -> bool {
        true
    }

    fn conflict(&self, conflict: &Conflict, is_partial: bool) {
        let Some(mut fault) = fault(conflict) else { return };
        if is_partial && !matches!(fault.kind, Kind::Mapped(_)) {
            fault.doubt.get_or_insert("the commands of extensions, which may order them, are not seen".into());
        }
        let evidence = Evidence { search: "order".into(), kernel: None, bytes: encode(&fault) };
        ask::<Option<Orders>>(Request::FoundCall(FoundCall { evidence, test: process::test(), recording: None }));
    }
}

fn fault(conflict: &Conflict) -> Option<Fault> {
    let side = |it: &Use| Side { command: it.command.name(), parameter: it.parameter, writes: it.writes };
    let call = |command| Side { command, parameter: None, writes: false };
    let pair = |kind: fn([usize; 2]) -> Kind, [earlier, later]: &[Use; 2]| {
        let doubt = match earlier.certainty.min(later.certainty) {
            Certainty::LeftOut => return None,
            Certainty::Possible => Some("the bytes that they touch are not known".into()),
            Certainty::Sure => None,
        };
        let bytes = earlier.clash(later)?;
        Some(Fault { kind: kind([bytes.start, bytes.end]), first: side(later), second: Some(side(earlier)), doubt })
    };
    let alone = |kind, first, doubt| Some(Fault { kind, first, second: None, doubt: Some(doubt) });
    match conflict {
        Conflict::Unordered(uses) => pair(Kind::Unordered, uses),
        Conflict::Mapped(uses) => pair(Kind::Mapped, uses),
        Conflict::TooMany(used) if used.certainty == Certainty::LeftOut => None,
        Conflict::TooMany(used) => {
            alone(Kind::Unordered([0, 0]), side(used), "too many commands use one memory at once".into())
        }
        Conflict::Unwatched(transfer, why) => {
            alone(Kind::Changed, call(transfer.name()), format!("we cannot read that memory: {why}"))
        }
        Conflict::Changed { transfer, is_freed, seen_in } => {
            let kind = if *is_freed { Kind::Freed } else { Kind::Changed };
            Some(Fault { kind, first: call(transfer.name()), second: Some(call(seen_in.name())), doubt: None })
        }
    }
}
