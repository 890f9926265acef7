use super::rule::{Context, Rule};
use crate::{Finding, Level};

pub static RULE: Rule = Rule {
    code: "low-coverage",
    summary: "Too little of a kernel's code maps to a line",
    cause: "The share of the kernel's bytes that belong to a source line is below --min-coverage. Code that an \
        optimiser merges or makes up has no line. Nor have the loops that CPU runtimes put around a \
        kernel. A debugger that stops in such code cannot say where it is.",
    cure: "build with less optimisation, or lower --min-coverage",
    ignorable: true,
    check,
};

fn check(context: &Context<'_>) -> Option<Finding> {
    let needed = context.options.min_coverage;
    context.about_kernels(
        &RULE,
        |judged| judged.kernel.level > Level::None && !judged.kernel.code.at_least(needed),
        |kernels, affected| {
            let lowest = affected.iter().filter_map(|judged| judged.kernel.code.percent()).min().unwrap_or(0);
            format!("lines cover less than {needed}% of the code of {kernels} (lowest: {lowest}%)")
        },
    )
}
