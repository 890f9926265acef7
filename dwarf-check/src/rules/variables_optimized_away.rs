use super::rule::Judged;
use super::rule::{Context, Rule};
use crate::{Finding, Level, Share};

pub static RULE: Rule = Rule {
    code: "variables-optimized-away",
    summary: "Fewer than 90% of a kernel's variables have a location",
    cause: "The parameters and locals are listed, but the optimiser has kept too few of them anywhere that DWARF can \
        describe, so a debugger prints <optimized out>. The count takes in the user's functions that the kernel \
        calls or inlines. ROCm 7 gives no location to a `__local` array that a kernel declares, even without \
        optimisation.",
    cure: "build without optimisation (-O0, or -cl-opt-disable for OpenCL)",
    ignorable: true,
    check,
};

fn check(context: &Context<'_>) -> Option<Finding> {
    if !context.has_all_entries() {
        return None;
    }
    let affects =
        |judged: &Judged| judged.kernel.level == Level::Lines && judged.lists_variables && !judged.list_is_partial;
    let is_unoptimised =
        context.kernels.iter().filter(|judged| affects(judged)).all(|judged| judged.kernel.unoptimized);
    let other_cause = context.toolchain.if_unoptimised.filter(|_| is_unoptimised);
    let finding = context.about_kernels(&RULE, affects, |kernels, affected| {
        let mut sum = Share::default();
        affected.iter().for_each(|judged| sum += judged.kernel.variables);
        let Share { covered, total } = sum;
        match other_cause {
            Some(_) => {
                format!("even without optimisation, only {covered} of {total} variables in {kernels} have a location")
            }
            None => format!("variables optimised away in {kernels}: {covered} of {total} have a location"),
        }
    })?;
    Some(
        finding
            .help(other_cause.unwrap_or(context.toolchain.for_variables))
            .error_if(context.requires(Level::Variables)),
    )
}
