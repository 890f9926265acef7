//! Compares two definitions, seeing through the names that a compiler makes up for labels and values.
//!
//! One more instruction renumbers every value after it. So the lines are first matched with those names blanked. The
//! matches say which name on one side is which on the other, and the lines are then compared under that renaming.
//!
//! AMD's registers are reused, so they have no one counterpart. Two instructions that differ only in them are the same
//! if the values that they read come from instructions that match.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use similar::{Algorithm, DiffOp, DiffTag, capture_diff, capture_diff_slices};

use crate::registers::instruction;
use crate::registers::set::COUNT;
use crate::text::words;
use crate::{Dialect, Item, Kind, Line, Text, ir};

/// Lines of context around a change.
const CONTEXT: usize = 3;

/// Labels that hold the number of their function, which changes when another function is added.
const NUMBERED: &[&str] = &[".LBB", ".LCPI", ".LJTI"];

/// A line in a hunk: `-`, `+` or a space, and the line.
pub type Change<'l> = (char, &'l Line);

/// `.LBB6_3` as `.LBB_3`.
pub fn stable_name(word: &str) -> String {
    let stable = NUMBERED.iter().find_map(|prefix| {
        let rest = word.trim_start_matches('$').strip_prefix(prefix)?.trim_start_matches(|c: char| c.is_ascii_digit());
        Some(format!("{}{prefix}{rest}", if word.starts_with('$') { "$" } else { "" }))
    });
    stable.unwrap_or_else(|| word.into())
}

/// A line with its made-up names taken out.
struct Shape<'l> {
    blanked: String,
    names: Vec<&'l str>,
    /// Whether it defines the first of those names.
    defines: bool,
}

/// A disassembled instruction without the distance to the symbol that its comment names.
fn without_distance(text: &str) -> Option<String> {
    let (code, symbol) = text.rsplit_once(" <").filter(|_| text.ends_with('>'))?;
    let operands = code.split(' ').map(|word| match word.split_once("(%rip)") {
        Some((_, rest)) => format!("(%rip){rest}"),
        None if word.trim_start_matches(['-', '#']).starts_with(|c: char| c.is_ascii_digit())
            && !word.ends_with(',') =>
        {
            String::new()
        }
        None => word.into(),
    });
    Some(format!("{} <{symbol}", operands.collect::<Vec<_>>().join(" ")))
}

/// An AMD instruction with only the class and the size of each register.
fn without_registers(text: &str) -> String {
    let (mut blanked, mut done) = (String::new(), 0);
    for (at, registers) in instruction::named(instruction::code(text)) {
        blanked += &format!("{}*{}", &text[done..=at.start], registers.places().count());
        done = at.end;
    }
    blanked + &text[done..]
}

fn shape(line: &Line, dialect: Dialect, is_exact: bool) -> Shape<'_> {
    let (text, is_ir) = (&line.text, dialect == Dialect::Ir);
    let mut shape = Shape { blanked: String::new(), names: Vec::new(), defines: false };
    let mut done = 0;
    for (at, word) in words(text) {
        let is_made_up = line.kind != Kind::Data
            && if is_ir {
                let is_label = at == 0 && &text[word.len()..] == ":";
                is_label || text[..at].ends_with('%') && !ir::is_type(&text[at - 1..])
            } else {
                let label = word.trim_start_matches('$');
                label.starts_with(".L") && ![".LCPI", ".LJTI", ".L.", ".L_"].iter().any(|data| label.starts_with(data))
            };
        shape.blanked += &text[done..at];
        done = at + word.len();
        if is_made_up {
            shape.defines |= at <= 1;
            shape.names.push(word.trim_start_matches('$'));
            shape.blanked.push('\0');
        } else if !(is_ir && line.kind != Kind::Data && text[..at].ends_with('!')) {
            shape.blanked += &stable_name(word);
        }
    }
    shape.blanked += &text[done..];
    if line.encoding.is_some() {
        shape.blanked = without_distance(&shape.blanked).unwrap_or(shape.blanked);
    }
    if line.text == crate::UNDECODED {
        shape.blanked += line.encoding.as_deref().unwrap_or_default();
    }
    if dialect == Dialect::Amd && line.kind == Kind::Code && !is_exact {
        shape.blanked = without_registers(&shape.blanked);
    }
    shape
}

/// For each made-up name of `new` that has one, its counterpart in `old`.
fn renaming<'l>(old: &[Shape<'l>], new: &[Shape<'l>]) -> HashMap<&'l str, &'l str> {
    let [old_text, new_text] = [old, new].map(|side| side.iter().map(|shape| &shape.blanked).collect::<Vec<_>>());
    let matches = capture_diff_slices(Algorithm::Myers, &old_text, &new_text);
    let equal = matches.iter().filter(|op| op.tag() == DiffTag::Equal);
    let pairs: Vec<_> = equal.flat_map(|op| old[op.old_range()].iter().zip(&new[op.new_range()])).collect();
    // Definitions are the better witnesses, so they go before uses.
    let defined =
        pairs.iter().filter(|(old, _)| old.defines).flat_map(|(old, new)| old.names.iter().zip(&new.names).take(1));
    let used = pairs.iter().flat_map(|(old, new)| old.names.iter().zip(&new.names));
    let (mut renaming, mut taken) = (HashMap::new(), HashSet::new());
    for (&old, &new) in defined.chain(used) {
        if !renaming.contains_key(new) && taken.insert(old) {
            renaming.insert(new, old);
        }
    }
    renaming
}

/// The ways to line the two up. Without their registers many instructions look alike, so there is a second way for them,
/// which starts from those that have kept their registers.
fn alignments(old: &[&Line], new: &[&Line], dialect: Dialect, is_exact: bool) -> Vec<Vec<Stretch>> {
    let named = |side: &[&Line]| {
        let registers = |line: &&Line| instruction::named(instruction::code(&line.text)).map(|(_, set)| set).collect();
        side.iter().map(registers).collect::<Vec<Vec<_>>>()
    };
    let registers = (dialect == Dialect::Amd && !is_exact).then(|| [old, new].map(named));
    let [old, new] = [old, new].map(|side| side.iter().map(|line| shape(line, dialect, is_exact)).collect::<Vec<_>>());
    let renaming = renaming(&old, &new);
    let old: Vec<(_, Vec<_>)> = old.iter().map(|s| (&s.blanked, s.names.iter().map(Some).collect())).collect();
    let new: Vec<_> = new.iter().map(|s| (&s.blanked, s.names.iter().map(|n| renaming.get(n)).collect())).collect();
    let by_shape =
        |from: Range<usize>, to: Range<usize>| stretches(capture_diff(Algorithm::Myers, &old, from, &new, to));
    let by_registers = registers.map(|[ours, theirs]| {
        let (old, new) = (Vec::from_iter(old.iter().zip(ours)), Vec::from_iter(new.iter().zip(theirs)));
        let refine =
            |(tag, from, to): Stretch| if tag == DiffTag::Replace { by_shape(from, to) } else { vec![(tag, from, to)] };
        stretches(capture_diff_slices(Algorithm::Myers, &old, &new)).into_iter().flat_map(refine).collect()
    });
    [by_shape(0..old.len(), 0..new.len())].into_iter().chain(by_registers).collect()
}

/// Lines of the old and of the new side, and whether they are equal.
type Stretch = (DiffTag, Range<usize>, Range<usize>);

fn stretches(operations: Vec<DiffOp>) -> Vec<Stretch> {
    operations.iter().map(DiffOp::as_tag_tuple).collect()
}

/// A line of IR without the names of its values.
pub(crate) fn blanked(line: &Line) -> String {
    shape(line, Dialect::Ir, true).blanked
}

/// Where a value in a register comes from.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    /// The function found it in this register.
    Entry(usize),
    /// This pair of matching lines wrote it, as their result with this number.
    Pair(usize, usize),
    /// A line that is shown as a change wrote it.
    Change,
}

/// The origin of what each register holds, going down a listing.
struct Values(Vec<Origin>);

impl Values {
    /// Gives the origins of what `line` reads.
    fn step(&mut self, line: &Line, pair: Option<usize>) -> Vec<Origin> {
        let (mut read, mut written) = (Vec::new(), Vec::new());
        for instruction in instruction::parse(&line.text).filter(|_| line.kind == Kind::Code) {
            let (reads, writes) = instruction.effect().unwrap_or((&instruction.operands, &[]));
            for (operands, places) in [(reads, &mut read), (writes, &mut written)] {
                places.extend(operands.iter().flat_map(|it| instruction::named(it)).flat_map(|(_, set)| set.places()));
            }
        }
        let origins = read.into_iter().map(|place| self.0[place]).collect();
        for (number, place) in written.into_iter().enumerate() {
            self.0[place] = pair.map_or(Origin::Change, |pair| Origin::Pair(pair, number));
        }
        origins
    }
}

/// How two definitions differ.
#[derive(Default)]
pub struct Difference<'l> {
    /// Every line of both.
    pub lines: Vec<Change<'l>>,
    /// How many instructions that are not among the changes have other registers.
    pub renamed: usize,
}

impl<'l> Difference<'l> {
    /// A side that lacks the definition counts as empty. If it `is_exact`, any other register is a change.
    pub fn new(old: Option<Item<'l>>, new: Option<Item<'l>>, is_exact: bool) -> Self {
        let dialect = new.or(old).map_or(Dialect::Other, |item| item.dialect);
        let [old, new] = [old, new].map(|item| {
            let lines = item.iter().flat_map(|item| item.attributes.iter().chain(item.lines));
            lines.filter(|line| line.kind != Kind::Noise).collect::<Vec<_>>()
        });
        Self::of_lines(&old, &new, dialect, is_exact)
    }

    pub(crate) fn of_lines(old: &[&'l Line], new: &[&'l Line], dialect: Dialect, is_exact: bool) -> Self {
        if old.iter().map(|line| (&line.text, &line.encoding)).eq(new.iter().map(|line| (&line.text, &line.encoding))) {
            return Self::default();
        }
        let follows_values = dialect == Dialect::Amd && !is_exact;
        let all =
            alignments(old, new, dialect, is_exact).into_iter().map(|way| Self::along(old, new, way, follows_values));
        all.min_by_key(|difference| difference.lines.len()).unwrap_or_default()
    }

    fn along(old: &[&'l Line], new: &[&'l Line], alignment: Vec<Stretch>, follows_values: bool) -> Self {
        let mut difference = Self::default();
        let mut values = [(); 2].map(|()| Values((0..COUNT).map(Origin::Entry).collect()));
        for (tag, from, to) in alignment {
            if tag != DiffTag::Equal {
                for (side, sign, lines) in [(0, '-', &old[from]), (1, '+', &new[to])] {
                    difference.lines.extend(lines.iter().map(|&line| (sign, line)));
                    lines.iter().filter(|_| follows_values).for_each(|line| _ = values[side].step(line, None));
                }
                continue;
            }
            for (pair, (&a, &b)) in from.clone().zip(old[from].iter().zip(&new[to])) {
                if follows_values {
                    let mut origins = values[0].step(a, Some(pair)).into_iter().zip(values[1].step(b, Some(pair)));
                    if origins.any(|(a, b)| a != b && a != Origin::Change && b != Origin::Change) {
                        difference.lines.extend([('-', a), ('+', b)]);
                        continue;
                    }
                    let [a, b] =
                        [a, b].map(|line| instruction::named(instruction::code(&line.text)).map(|(_, set)| set));
                    difference.renamed += usize::from(!a.eq(b));
                }
                difference.lines.push((' ', b));
            }
        }
        difference
    }

    /// How many lines have this sign.
    pub fn count(&self, sign: char) -> usize {
        self.lines.iter().filter(|change| change.0 == sign).count()
    }

    /// The changes, with some lines around them.
    pub fn hunks(&self) -> Vec<&[Change<'l>]> {
        let mut ranges: Vec<Range<usize>> = Vec::new();
        for (at, _) in self.lines.iter().enumerate().filter(|(_, change)| change.0 != ' ') {
            let around = at.saturating_sub(CONTEXT)..self.lines.len().min(at + 1 + CONTEXT);
            match ranges.last_mut().filter(|last| last.end >= around.start) {
                Some(last) => last.end = around.end,
                None => ranges.push(around),
            }
        }
        ranges.into_iter().map(|range| &self.lines[range]).collect()
    }
}

/// For each line of `old`, the index of the line of `new` that it still is, or has been edited into.
pub fn line_map(old: &Text, new: &Text) -> Vec<Option<usize>> {
    let [old, new] = [old, new].map(|text| text.lines().map(|(_, line)| line).collect::<Vec<_>>());
    let mut map = vec![None; old.len()];
    for op in capture_diff_slices(Algorithm::Myers, &old, &new) {
        op.old_range().zip(op.new_range()).for_each(|(from, to)| map[from] = Some(to));
    }
    map
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many lines are removed, and how many added.
    fn changed(old: &str, new: &str, dialect: Dialect) -> (usize, usize) {
        let [old, new] =
            [old, new].map(|text| text.lines().map(|line| Line::new(Kind::Code, 0, line)).collect::<Vec<_>>());
        let difference = Difference::of_lines(&Vec::from_iter(&old), &Vec::from_iter(&new), dialect, false);
        (difference.count('-'), difference.count('+'))
    }

    #[test]
    fn other_registers_are_a_change_only_if_they_hold_other_values() {
        let old = "v_sin_f32 v4, v0\nv_cos_f32 v5, v0\nv_sub_f32 v4, v4, v5";
        assert_eq!(changed(old, "v_sin_f32 v7, v0\nv_cos_f32 v4, v0\nv_sub_f32 v1, v7, v4", Dialect::Amd), (0, 0));
        assert_eq!(changed(old, "v_sin_f32 v7, v0\nv_cos_f32 v4, v0\nv_sub_f32 v1, v4, v7", Dialect::Amd), (1, 1));
        assert_eq!(changed(old, &old.replacen("v0", "v1", 1), Dialect::Amd), (1, 1));
    }

    #[test]
    fn an_instruction_that_stayed_is_not_taken_for_its_look_alike() {
        let (first, second) = ("v_add_u32 v3, s0, v3", "v_add_u32 v0, s2, v0");
        for (old, new) in [(format!("{first}\n{second}"), first), (format!("{second}\n{first}"), first)] {
            assert_eq!(
                changed(&format!("s_nop 0\n{old}\ns_nop 1"), &format!("s_nop 2\n{new}\ns_nop 3"), Dialect::Amd),
                (3, 2)
            );
        }
    }

    #[test]
    fn renumbering_is_no_change() {
        let old = "%1 = load %0\nbr label %2\n2:\n%3 = add %1, 1\nret %3";
        let new = "%1 = call @f()\n%2 = load %0\nbr label %3\n3:\n%4 = add %2, 1\nret %4";
        assert_eq!(changed(old, new, Dialect::Ir), (0, 1));
        assert_eq!(
            changed(".LBB0_1:\njmp .LBB0_1\nmov .LCPI0_1", ".LBB7_2:\njmp .LBB7_2\nmov .LCPI7_1", Dialect::X86),
            (0, 0)
        );
    }

    #[test]
    fn another_operand_or_target_is_a_change() {
        assert_eq!(changed("%1 = a\n%2 = b\nsub %1, %2", "%1 = a\n%2 = b\nsub %2, %1", Dialect::Ir), (1, 1));
        assert_eq!(changed(".LBB0_1:\n.LBB0_2:\njmp .LBB0_1", ".LBB0_1:\n.LBB0_2:\njmp .LBB0_2", Dialect::X86), (1, 1));
        assert_eq!(changed("mov %rax, %rbx", "mov %rcx, %rbx", Dialect::X86), (1, 1));
    }
}
