//! An AMD function as steps: what each instruction does to the registers, and which instructions may follow it.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::instruction::{self, Instruction, registers};
use super::set::{Class, Registers};
use crate::flow::Graph;
use crate::text::words;
use crate::{Item, Kind};

#[derive(Default)]
pub(super) struct Step {
    /// Its index among the function's lines.
    pub line: usize,
    pub reads: Registers,
    pub writes: Registers,
    /// What a function that it calls may write.
    pub clobbers: Registers,
    /// The registers whose values, the compiler says, mean nothing before it and after it.
    pub void_before: Registers,
    pub void_after: Registers,
    pub next: Vec<usize>,
    /// Where the work-items that it turns off go on, if no branch says so. Their vector registers wait for that.
    pub resumes: Option<usize>,
    pub returns: bool,
    pub spill: Option<Spill>,
}

/// Gives how the function with this name uses registers, if that is known.
pub(super) type Callees<'a> = &'a mut dyn FnMut(&str) -> Option<Interface>;

/// `implicit-def: $vgpr2_vgpr3`
fn declared_void(comment: &str) -> Registers {
    let names = comment.split_once("; implicit-def: $").map_or("", |(_, names)| names).split(['_', ' ']);
    let register = |name: &str| {
        let (letter, number) = name.split_once("gpr")?;
        let (class, number) =
            (Class::ALL.into_iter().find(|it| letter.starts_with(it.letter()))?, number.parse::<u8>().ok()?);
        Some(Registers::of(class, number.into()..usize::from(number) + 1))
    };
    // It may be of half a register only.
    names.filter_map(register).filter(|_| !comment.ends_with("16")).fold(Registers::default(), |all, next| all | next)
}

/// The steps, and the mnemonics that are not known. Those count as reading every register that they name.
pub(super) fn read(item: &Item<'_>, graph: &Graph, callees: Callees<'_>) -> (Vec<Step>, BTreeSet<String>) {
    let (mut steps, mut unknown, mut starts) = (Vec::<Step>::new(), BTreeSet::new(), Vec::new());
    let (mut addresses, mut slots) = (Addresses::default(), HashSet::new());
    // Comments between blocks go with the block after them.
    let mut done = 0;
    for block in &graph.blocks {
        starts.push(steps.len());
        let (mut void, mut masks) = (Registers::default(), Masks::default());
        for index in std::mem::replace(&mut done, block.lines.end)..block.lines.end {
            let line = &item.lines[index];
            if line.kind != Kind::Code {
                void |= declared_void(item.raw(line));
                continue;
            }
            let mut step = Step { line: index, void_before: std::mem::take(&mut void), ..Step::default() };
            for instruction in instruction::parse(&line.text) {
                let (read, written) = instruction.effect().unwrap_or_else(|| {
                    unknown.insert(instruction.mnemonic.into());
                    (&instruction.operands, &[])
                });
                step.reads |= registers(read);
                step.writes |= registers(written);
                step.spill = spill(&instruction, &line.text, &mut slots);
                step.returns = instruction.mnemonic.starts_with("s_set") && instruction.operands == ["s[30:31]"];
                masks.follow(&instruction, &mut steps);
                match addresses.follow(&instruction, &line.text).map(|name| name.and_then(&mut *callees)) {
                    Some(Some(callee)) => (step.reads, step.clobbers) = (step.reads | callee.reads, callee.writes),
                    Some(None) if instruction.mnemonic.starts_with("s_swap") => {
                        unknown.insert(format!("{} (what it calls is not known)", instruction.mnemonic));
                    }
                    _ => {}
                }
            }
            step.next = vec![steps.len() + 1];
            steps.push(step);
        }
        // Those that end a block which runs into the next are still its own.
        let after = item.lines[done..].iter().take_while(|line| !line.is_shown());
        if let Some(last) = steps.last_mut().filter(|_| block.edges.iter().all(|edge| edge.branch.is_none())) {
            for line in after {
                (last.void_after, done) = (last.void_after | declared_void(item.raw(line)), done + 1);
            }
        }
    }
    starts.push(steps.len());
    let count = steps.len();
    for (block, own) in graph.blocks.iter().zip(starts.windows(2)) {
        if let Some(last) = steps[own[0]..own[1]].last_mut() {
            last.next = block.edges.iter().map(|edge| starts[edge.to]).filter(|&step| step < count).collect();
        }
    }
    (steps, unknown)
}

/// The compiler marks what it spills to memory, and mostly what it reloads. Scalar registers go to lanes of a vector
/// register. `slots` has the places in memory and the vector registers that have been spilled to.
fn spill<'t>(instruction: &Instruction<'t>, text: &str, slots: &mut HashSet<&'t str>) -> Option<Spill> {
    match (instruction.mnemonic, &instruction.operands[..]) {
        (_, &[.., slot]) if text.ends_with(" Spill") => {
            slots.insert(slot);
            Some(Spill::Store(Class::Vector))
        }
        _ if text.ends_with(" Reload") => Some(Spill::Load(Class::Vector)),
        (mnemonic, [_, "off", .., slot]) if mnemonic.contains("_load_") && slots.contains(slot) => {
            Some(Spill::Load(Class::Vector))
        }
        ("v_writelane_b32", &[vector, _, lane]) if lane.parse::<u8>().is_ok() => {
            slots.insert(vector);
            Some(Spill::Store(Class::Scalar))
        }
        ("v_readlane_b32", [_, vector, _]) if slots.contains(vector) => Some(Spill::Load(Class::Scalar)),
        _ => None,
    }
}

/// The steps of a block that have turned work-items off, each with the register that remembers which.
///
/// The compiler drops the branch around a short conditional part. What that writes is then written for some work-items only.
#[derive(Default)]
struct Masks<'t>(Vec<(usize, &'t str)>);

impl<'t> Masks<'t> {
    /// `steps` are those before `instruction`.
    fn follow(&mut self, instruction: &Instruction<'t>, steps: &mut [Step]) {
        let Instruction { mnemonic, operands } = instruction;
        let (first, last) = (operands[0], operands[operands.len() - 1]);
        let (saves, sets) = (mnemonic.contains("saveexec") && last != "-1", first.starts_with("exec"));
        let is_or = mnemonic.starts_with("s_or_");
        let is_else = mnemonic.starts_with("s_andn2_") || mnemonic.starts_with("s_and_not1_");
        if is_or && (saves || sets) || is_else && saves {
            let (here, from) = (steps.len(), self.0.iter().rposition(|(_, saved)| *saved == last).unwrap_or(0));
            self.0.drain(from..).for_each(|(step, _)| steps[step].resumes = Some(here));
        }
        if saves && !is_or {
            self.0.push((steps.len(), first));
        } else if sets && !is_or || mnemonic.starts_with("v_cmpx") {
            self.0.push((steps.len(), last));
        }
    }
}

/// Which registers, and which lanes of registers, hold the address of which symbol.
#[derive(Default)]
struct Addresses<'t>(HashMap<(Option<usize>, &'t str), &'t str>);

impl<'t> Addresses<'t> {
    /// For a jump through a register, gives where to, if that is known.
    fn follow(&mut self, instruction: &Instruction<'t>, text: &'t str) -> Option<Option<&'t str>> {
        let key = |operand: &str, lane: &'t str| (registers(&[operand]).places().next(), lane);
        let (to, from) = match (instruction.mnemonic, &instruction.operands[..]) {
            ("s_swappc_b64" | "s_swap_pc_i64" | "s_setpc_b64" | "s_set_pc_i64", [.., target]) => {
                return Some(self.0.get(&key(target, "")).copied());
            }
            ("v_writelane_b32", [to, from, lane]) => (key(to, lane), key(from, "")),
            ("v_readlane_b32", [to, from, lane]) => (key(to, ""), key(from, lane)),
            (mnemonic, [to, from, ..]) if mnemonic.starts_with("s_mov") || mnemonic.starts_with("s_load") => {
                (key(to, ""), key(from, ""))
            }
            (mnemonic, [to, _, sum]) if mnemonic.starts_with("s_add") => {
                let symbol = text.split_once("; <").map(|(_, name)| name).or(sum.split_once('@').map(|(name, _)| name));
                let name = symbol.and_then(|symbol| words(symbol).next()).map(|(_, name)| name);
                self.0.extend(name.map(|name| (key(to, ""), name.trim_end_matches("$local"))));
                return None;
            }
            _ => return None,
        };
        match self.0.get(&from).filter(|_| from.0.is_some()) {
            Some(&name) => self.0.insert(to, name),
            None => self.0.remove(&to),
        };
        None
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spill {
    Store(Class),
    Load(Class),
}

/// What a call of a function reads, and which results it may write.
#[derive(Clone, Copy)]
pub(super) struct Interface {
    pub reads: Registers,
    pub writes: Registers,
}
