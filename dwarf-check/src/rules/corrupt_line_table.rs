use super::rule::{Context, Rule};
use crate::Finding;
use crate::read_error::ReadError;

pub static RULE: Rule = Rule {
    code: "corrupt-line-table",
    summary: "A line table cannot be read",
    cause: "A table in .debug_line is cut short, has an impossible header, or names a file that it does not list. A \
        debugger will lose lines, or show the wrong ones. Rows before the fault are still counted.",
    cure: "build the file again. If the fault stays, look for a step that rewrites the binary, and see what \
        `llvm-dwarfdump --verify` says",
    ignorable: false,
    check,
};

fn check(context: &Context<'_>) -> Option<Finding> {
    Some(match context.evidence.line_fault.as_ref()? {
        ReadError::Damaged(fault) => RULE.error(format!("the line table is corrupt: {fault}")),
        other => other.finding(),
    })
}
