//! Rewrites a program's text at the places that its syntax tree gives.
//!
//! A kernel is rewritten where it stands. Any other function gets a rewritten copy, which also takes the work-item's
//! state, and the original stays for the code that is not followed. An expression is wrapped in a GNU statement
//! expression that evaluates each operand once and in clang's order. No probe puts a barrier under a condition.

mod arithmetic;
mod builtins;
mod constants;
mod expressions;
mod floats;
mod functions;
mod places;
mod pointers;
mod reach;
mod recording;
mod rewriter;
mod statements;

use std::collections::HashMap;

use reach::Reach;
use rewriter::Rewriter;

use crate::front::ast::Class;
use crate::front::{Error, Parsed};
use crate::sites::Table;

const PROBES: &str = include_str!("probes.cl");

/// Which probes to compile in. Bounds, and division by zero, are always checked.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The one kernel to keep. By default all are.
    pub kernel: Option<String>,
    /// Makes a program that only checks bounds, as fast as it can. It records no events, and in place of reports it raises
    /// [flags](Table::flags), which a compiler can vectorise.
    pub checks_only: bool,
    /// Records only the events of these files' lines, and of what they call. A file is known by the end of its path.
    pub lines: Vec<(String, usize)>,
    /// Leaves signed arithmetic as it is written.
    pub allows_overflow: bool,
    /// Checks each floating-point operation for making a NaN or an infinity.
    pub finds_not_finite: bool,
    /// Makes [`Orders::watch`](crate::Orders::watch) work.
    pub finds_writers: bool,
    /// Makes [`Orders::max_steps`](crate::Orders::max_steps) work.
    pub limits_steps: bool,
    /// Keeps the probes from being inlined. Where LLVM inlines a function that returns a struct, it leaves an intrinsic that
    /// an interpreter may lack.
    pub never_inlines: bool,
}

/// A program with probes.
pub struct Instrumented {
    /// The text of each unit. It needs no header and no macro of the user's.
    pub units: Vec<String>,
    pub table: Table,
}

/// What all units share while they are rewritten.
struct Program<'a> {
    options: &'a Options,
    reach: Reach,
    table: Table,
    file_numbers: HashMap<String, usize>,
    /// Whether any pointer's buffer is to be found by its address.
    looks_up: bool,
}

/// Instruments the units of one program.
pub fn instrument(units: &[Parsed], options: &Options) -> Result<Instrumented, Error> {
    crate::with_deep_stack(|| {
        let reach = Reach::of(units, options.kernel.as_deref())?;
        let mut program =
            Program { options, reach, table: Table::default(), file_numbers: HashMap::new(), looks_up: false };
        let (mut texts, mut origin) = (Vec::new(), 0);
        for unit in units {
            let mut rewriter = Rewriter::new(&mut program, &unit.text, origin);
            let mut edits = Vec::new();
            for declaration in &unit.root.children {
                match declaration.class {
                    Class::FunctionDecl => edits.extend(rewriter.function(declaration)),
                    _ => rewriter.declare(declaration),
                }
            }
            texts.push(rewriter.edited(0..unit.text.as_str().len(), edits));
            origin += unit.text.as_str().len();
        }
        let Program { mut table, looks_up, .. } = program;
        table.gaps.sort();
        table.gaps.dedup();
        let switches = [
            ("CHECKS_ONLY", options.checks_only.into()),
            ("LIMITS_STEPS", options.limits_steps.into()),
            ("FINDS_WRITERS", options.finds_writers.into()),
            ("NEVER_INLINES", options.never_inlines.into()),
            ("ARGUMENTS", if looks_up { table.parameters.max(1) } else { 0 }),
        ];
        let switches: String = switches.map(|(name, value)| format!("#define __OCLDBG_{name} {value}\n")).concat();
        let units = texts.iter().map(|text| [&table.macros(), &switches, PROBES, text].concat()).collect();
        Ok(Instrumented { units, table })
    })
}
