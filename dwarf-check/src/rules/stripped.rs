use super::rule::{Context, Rule};
use crate::evidence::Presence;
use crate::{Finding, Level};

pub static RULE: Rule = Rule {
    code: "stripped",
    summary: "A tool has taken debug information out of the object",
    cause: "The symbol table is gone, or only some of the DWARF sections are left. Compilers do not write such \
        files: strip, objcopy, the linker's -s or a packaging step has been at work. Whether the code was \
        compiled with -g can no longer be told.",
    cure: "check the file from before it was stripped, which needs debug information too. To ship a small \
        file, split the DWARF off with `llvm-objcopy --only-keep-debug` and `--add-gnu-debuglink`, as GNU objcopy \
        does not read GPU code",
    ignorable: true,
    check,
};

fn check(context: &Context<'_>) -> Option<Finding> {
    let Presence::Stripped(sign) = context.evidence.presence else { return None };
    let finding = context.about_object(&RULE, format!("the object has been stripped: {sign}"))?;
    Some(finding.error_if(context.requires(Level::Lines)))
}
