use super::rule::{Context, Rule};
use crate::{Finding, Level};

pub static RULE: Rule = Rule {
    code: "empty-line-table",
    summary: "There is a line table, but it maps no code to a line",
    cause: "The .debug_line section exists, so a search for its name passes, but it has no rows. That happens when \
        only a unit without code was compiled with -g, when every function is marked nodebug, or when a tool has \
        emptied the section.",
    cure: "compile the kernels themselves with -g",
    ignorable: true,
    check,
};

fn check(context: &Context<'_>) -> Option<Finding> {
    if !context.is_sound() || context.evidence.any_rows {
        return None;
    }
    let finding = context.about_object(&RULE, "the line table has no rows")?;
    Some(finding.help(context.toolchain.for_lines).error_if(context.requires(Level::Lines)))
}
