use super::rule::{Context, Rule};
use crate::Finding;
use crate::read_error::ReadError;

pub static RULE: Rule = Rule {
    code: "corrupt-debug-info",
    summary: "The debugging entries cannot be read",
    cause: "A unit of .debug_info, or a section that it depends on, breaks the rules of DWARF or cannot be unpacked. \
        A debugger will drop that unit, or the whole object. Vendor attributes and location operations, such as \
        AMD's, are never the cause.",
    cure: "build the file again. If the fault stays, look for a step that rewrites the binary, and see what \
        `llvm-dwarfdump --verify` says",
    ignorable: false,
    check,
};

fn check(context: &Context<'_>) -> Option<Finding> {
    Some(match context.evidence.entry_fault.as_ref()? {
        ReadError::Damaged(fault) => RULE.error(format!("the debug information is corrupt: {fault}")),
        other => other.finding(),
    })
}
