//! Compares two definitions, seeing through the names that a compiler makes up for labels and values.
//!
//! One more instruction renumbers every value after it. So the lines are first matched with those names blanked. The
//! matches say which name on one side is which on the other, and the lines are then compared under that renaming.

use std::collections::{HashMap, HashSet};

use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices, group_diff_ops};

use crate::text::words;
use crate::{Item, Kind, Line, Listing, ir};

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

fn shape(line: &Line, is_ir: bool) -> Shape<'_> {
    let text = &line.text;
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

fn operations(old: &[&Line], new: &[&Line], is_ir: bool) -> Vec<DiffOp> {
    let [old, new] = [old, new].map(|side| side.iter().map(|line| shape(line, is_ir)).collect::<Vec<_>>());
    let renaming = renaming(&old, &new);
    let old: Vec<(_, Vec<_>)> = old.iter().map(|s| (&s.blanked, s.names.iter().map(Some).collect())).collect();
    let new: Vec<_> = new.iter().map(|s| (&s.blanked, s.names.iter().map(|n| renaming.get(n)).collect())).collect();
    capture_diff_slices(Algorithm::Myers, &old, &new)
}

/// The hunks in which two definitions differ. A side that lacks the definition counts as empty.
pub fn hunks<'l>(listing: &Listing, old: Option<Item<'l>>, new: Option<Item<'l>>) -> Vec<Vec<Change<'l>>> {
    let [old, new] = [old, new].map(|item| {
        item.iter().flat_map(|item| item.lines).filter(|line| line.kind != Kind::Noise).collect::<Vec<_>>()
    });
    if old.iter().map(|line| &line.text).eq(new.iter().map(|line| &line.text)) {
        return Vec::new();
    }
    let changes = |op: &DiffOp| {
        let same = op.tag() == DiffTag::Equal;
        let removed = old[op.old_range()].iter().filter(move |_| !same).map(|&line| ('-', line));
        removed.chain(new[op.new_range()].iter().map(move |&line| (if same { ' ' } else { '+' }, line)))
    };
    let groups = group_diff_ops(operations(&old, &new, listing.is_ir()), CONTEXT);
    groups.iter().map(|group| group.iter().flat_map(changes).collect()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many lines are removed, and how many added.
    fn changed(old: &str, new: &str, is_ir: bool) -> (usize, usize) {
        let [old, new] =
            [old, new].map(|text| text.lines().map(|line| Line::new(Kind::Code, 0, line)).collect::<Vec<_>>());
        let ops = operations(&old.iter().collect::<Vec<_>>(), &new.iter().collect::<Vec<_>>(), is_ir);
        let changes = ops.iter().filter(|op| op.tag() != DiffTag::Equal);
        changes.fold((0, 0), |(removed, added), op| (removed + op.old_range().len(), added + op.new_range().len()))
    }

    #[test]
    fn renumbering_is_no_change() {
        let old = "%1 = load %0\nbr label %2\n2:\n%3 = add %1, 1\nret %3";
        let new = "%1 = call @f()\n%2 = load %0\nbr label %3\n3:\n%4 = add %2, 1\nret %4";
        assert_eq!(changed(old, new, true), (0, 1));
        assert_eq!(
            changed(".LBB0_1:\njmp .LBB0_1\nmov .LCPI0_1", ".LBB7_2:\njmp .LBB7_2\nmov .LCPI7_1", false),
            (0, 0)
        );
    }

    #[test]
    fn another_operand_or_target_is_a_change() {
        assert_eq!(changed("%1 = a\n%2 = b\nsub %1, %2", "%1 = a\n%2 = b\nsub %2, %1", true), (1, 1));
        assert_eq!(changed(".LBB0_1:\n.LBB0_2:\njmp .LBB0_1", ".LBB0_1:\n.LBB0_2:\njmp .LBB0_2", false), (1, 1));
        assert_eq!(changed("mov %rax, %rbx", "mov %rcx, %rbx", false), (1, 1));
    }
}
