use super::{Rule, Subject};
use crate::{Finding, Level, Share};

pub static RULE: Rule = Rule {
    code: "variables-optimized-away",
    summary: "Fewer than 90% of a kernel's variables have a location",
    cause: "The parameters and locals are listed, but the optimiser has kept too few of them anywhere that DWARF can \
        describe, so a debugger prints <optimized out>. The count takes in the user's functions that the kernel \
        calls or inlines.",
    cure: "build without optimisation (-O0, or -cl-opt-disable for OpenCL)",
    ignorable: true,
    check,
};

fn check(subject: &Subject<'_>) -> Option<Finding> {
    if !subject.has_all_entries() {
        return None;
    }
    let finding = subject.about_kernels(
        &RULE,
        |judged| judged.kernel.level == Level::Lines && judged.lists_variables && !judged.list_is_partial,
        |kernels, affected| {
            let mut sum = Share::default();
            affected.iter().for_each(|judged| sum += judged.kernel.variables);
            format!("variables optimised away in {kernels}: {} of {} have a location", sum.covered, sum.total)
        },
    )?;
    Some(finding.help(subject.toolchain.for_variables).error_if(subject.requires(Level::Variables)))
}
