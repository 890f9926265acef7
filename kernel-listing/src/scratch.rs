//! The private variables of an AMD function that live in scratch memory, and what keeps each out of registers.
//!
//! They are the `alloca`s that optimisation has left in the IR. The code generator may still move one to registers or to
//! local memory, so the assembly must confirm it. Line tables have no names, which are read from the source instead.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::text::words;
use crate::{Item, Line, Place};

pub struct Variable {
    pub name: Option<String>,
    /// Its type in the IR, such as `[96 x float]`.
    pub of: String,
    pub declared: Option<Place>,
    /// There are none if only its size keeps it there.
    pub causes: BTreeSet<(Place, Cause)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// An index that is not a constant.
    Index,
    /// Its address goes to a function that is not inlined, or into memory.
    Address,
    /// A pointer leads to it or to something else.
    Choice,
    Volatile,
}

/// One `alloca`, while its uses are gathered.
struct Found {
    variable: Variable,
    /// The instructions that work out addresses in it, and those that load and store.
    addresses: Vec<(Place, u32)>,
    accesses: Vec<(Place, u32)>,
}

fn site(line: &Line) -> Option<(Place, u32)> {
    Some((line.trace.as_ref()?.place, line.column))
}

/// The local values that an instruction's operands name.
fn values(operands: &str) -> impl Iterator<Item = &str> {
    let is_value = |&(at, word): &(usize, &str)| {
        operands[..at].ends_with('%') && !word.starts_with("struct.") && !word.starts_with("union.")
    };
    words(operands).filter(is_value).map(|(_, word)| word)
}

/// The result of an instruction, its operation and its operands.
fn parts(line: &Line) -> (Option<&str>, &str, &str) {
    let assignment = line.text.strip_prefix('%').and_then(|text| text.split_once(" = "));
    let (result, rest) = assignment.map_or((None, &*line.text), |(result, rest)| (Some(result), rest));
    let (operation, operands) = rest.trim_start_matches("tail ").split_once(' ').unwrap_or((rest, ""));
    (result, operation, operands)
}

fn allocations(ir: &Item<'_>) -> Vec<Found> {
    let (mut all, mut owners) = (Vec::<Found>::new(), HashMap::<&str, usize>::new());
    for line in ir.instructions() {
        let (result, operation, operands) = parts(line);
        if let ("alloca", Some(result)) = (operation, result) {
            let of = operands.split(", align").next().unwrap_or_default().into();
            let variable = Variable { name: None, of, declared: None, causes: BTreeSet::new() };
            owners.insert(result, all.len());
            all.push(Found { variable, addresses: Vec::new(), accesses: Vec::new() });
            continue;
        }
        let used: Vec<_> = values(operands).map(|value| owners.get(value).copied()).collect();
        for (position, owner) in used.iter().enumerate().filter_map(|(at, owner)| Some((at, (*owner)?))) {
            let (found, is_last) = (&mut all[owner], position + 1 == used.len());
            let cause = match operation {
                "getelementptr" | "bitcast" | "addrspacecast" | "phi" | "select" => {
                    owners.extend(result.map(|result| (result, owner)));
                    found.addresses.extend(site(line));
                    let is_choice = matches!(operation, "phi" | "select");
                    if is_choice { Some(Cause::Choice) } else { (!is_last).then_some(Cause::Index) }
                }
                "call" if operands.contains("@llvm.lifetime.start") => {
                    found.variable.declared = found.variable.declared.or(site(line).map(|(place, _)| place));
                    None
                }
                "call" if operands.contains("@llvm.lifetime") => None,
                "load" | "store" | "call" if is_last && operation != "call" || operands.contains("@llvm.") => {
                    found.accesses.extend(site(line));
                    operands.starts_with("volatile").then_some(Cause::Volatile)
                }
                "icmp" => None,
                _ => Some(Cause::Address),
            };
            found.variable.causes.extend(site(line).map(|(place, _)| place).zip(cause));
        }
    }
    all
}

/// The first array in a line of C that has the length of the type `of`.
fn array_in<'s>(line: &'s str, of: &str) -> Option<&'s str> {
    let length = format!("[{}]", of.strip_prefix('[')?.split(' ').next()?);
    words(line).find(|&(at, word)| line[at + word.len()..].starts_with(&length)).map(|(_, word)| word)
}

/// Those of one function, from its optimised IR and its assembly. `source` gives the text of a line.
pub fn variables<'s>(ir: &Item<'_>, assembly: &Item<'_>, source: impl Fn(Place) -> &'s str) -> Vec<Variable> {
    // A kernel's own buffers are reached with `global_` instructions.
    let is_scratch =
        |line: &&Line| ["scratch_", "buffer_load", "buffer_store"].iter().any(|it| line.text.starts_with(it));
    let is_spill = |line: &&Line| line.text.ends_with("Spill") || line.text.ends_with("Reload");
    let in_scratch: HashSet<_> =
        assembly.instructions().filter(is_scratch).filter(|line| !is_spill(line)).filter_map(site).collect();
    let confirmed = allocations(ir).into_iter().filter(|Found { variable, accesses, .. }| {
        accesses.iter().any(|site| in_scratch.contains(site))
            || variable.causes.iter().any(|&(_, cause)| cause == Cause::Address)
    });
    let named = |Found { variable, addresses, accesses }: Found| {
        let word_at = |&(place, column): &(Place, u32)| {
            let (_, word) = words(source(place)).find(|&(at, _)| at + 1 == column as usize)?;
            word.split('.').next()
        };
        // In an inlined function it goes by the name of a parameter, which its declaration does not have.
        let declaration = variable.declared.map(&source);
        let is_declared = |name: &&str| declaration.is_none_or(|text| words(text).any(|(_, word)| word == *name));
        let name = addresses.iter().chain(&accesses).filter_map(word_at).find(is_declared);
        let name = name.or_else(|| array_in(declaration?, &variable.of));
        Variable { name: name.map(Into::into), ..variable }
    };
    confirmed.map(named).collect()
}
