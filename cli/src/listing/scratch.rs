//! The variables that live in scratch memory.

use std::fmt::Write;

use comgr_capture::Stage;
use kernel_listing::scratch::{self, Cause, Variable};
use kernel_listing::{Item, Listing, Program};
use serde_json::{Value, json};

use super::{View, facts, render};
use crate::output::{STRONG, clean};

/// The stages that tell of them.
pub struct Stages<'a> {
    view: &'a View<'a>,
    ir: Listing,
    assembly: Listing,
}

impl<'a> Stages<'a> {
    /// There are none if nothing is in scratch, or all is, as without optimisation.
    pub fn of(view: &'a View<'a>) -> Option<Self> {
        let mut resources = view.final_code().iter().flat_map(|code| code.map.resources());
        (resources.any(|kernel| kernel.scratch > 0) && !facts::is_unoptimised(view.build)).then_some(())?;
        Some(Self { view, ir: view.listing(Stage::Ir).ok()?, assembly: view.listing(Stage::Asm).ok()? })
    }

    pub fn variables(&self, function: &Item<'_>) -> Vec<Variable> {
        let [ir, assembly] = [&self.ir, &self.assembly].map(|listing| listing.function(function.name, self.view));
        let found =
            ir.zip(assembly).map(|(ir, it)| scratch::variables(&ir, &it, |place| self.view.sources.line(place)));
        found.unwrap_or_default()
    }
}

/// Its name in JSON, and its words.
pub fn describe(cause: Cause) -> (&'static str, &'static str) {
    match cause {
        Cause::Index => ("index", "an index that is not constant"),
        Cause::Address => ("address", "its address is passed on"),
        Cause::Choice => ("choice", "a pointer that is chosen as it runs"),
        Cause::Volatile => ("volatile", "it is volatile"),
    }
}

pub fn text(variable: &Variable, view: &View<'_>) -> String {
    let name = clean(variable.name.as_deref().unwrap_or("a variable"));
    let declared = variable.declared.map(|place| format!(", declared at {}", clean(&view.sources.label(place))));
    let mut text =
        format!("  {STRONG}In scratch: {name}{STRONG:#}, {}{}\n", clean(&variable.of), declared.unwrap_or_default());
    for &(place, cause) in &variable.causes {
        _ = writeln!(text, "    {}, at {}", describe(cause).1, render::place(Some(place), view));
    }
    text + "\n"
}

pub fn json(variable: &Variable, view: &View<'_>) -> Value {
    let causes = variable
        .causes
        .iter()
        .map(|&(at, cause)| json!({ "cause": describe(cause).0, "source": view.sources.json(Some(at)) }));
    json!({
        "name": variable.name,
        "type": variable.of,
        "source": view.sources.json(variable.declared),
        "causes": causes.collect::<Vec<_>>(),
    })
}
