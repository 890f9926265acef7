//! Splits a long chain of one operator, such as a sum of a thousand terms, into short ones before clang reads it.
//!
//! Each term makes the syntax tree one level deeper. clang's dump grows with the square of that depth, and a compiler takes
//! only 256 levels of the brackets that probes add. So `a + b + c + d` becomes
//! `({ __auto_type t1 = a + b; __auto_type t2 = t1 + c; t2; }) + d`, which computes the same in the same order.

use std::ops::Range;

use kernel_listing::c::{self, TokenKind};

/// What the names of the variables start with that hold a chain's value so far.
pub const SO_FAR: &str = "__ocldbg_so_far";
/// The most operators that stay in one piece.
const LONGEST: usize = 24;

/// The binary operators, from those that bind least. A chain of one level ends at an operator of a level before it.
const LEVELS: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];
const ALSO_UNARY: [&str; 4] = ["+", "-", "*", "&"];
const LONG_SYMBOLS: &str = "<<= >>= || && == != <= >= << >> ++ -- -> += -= *= /= %= &= |= ^=";
/// An expression starts after each of these, and after an assignment's operator.
const SEPARATORS: [&str; 8] = [";", ",", "?", ":", "return", "else", "do", "case"];
/// A statement starts after the parentheses that follow one of these.
const CONTROLS: [&str; 4] = ["if", "while", "for", "switch"];
const QUALIFIERS: [&str; 8] = ["const", "volatile", "restrict", "global", "local", "constant", "private", "generic"];

/// Where to insert, the level of the chain, and what.
type Insertion = (usize, usize, String);

#[derive(Default)]
struct Chain {
    start: Option<usize>,
    operators: Vec<usize>,
    /// Whether it may have started at a later token.
    is_doubtful: bool,
}

/// What lies between a pair of brackets.
#[derive(Default)]
struct Group {
    chains: [Chain; LEVELS.len()],
    /// Whether it is in a function's body.
    is_code: bool,
    follows_control: bool,
    /// Whether it is sure to be no cast.
    is_value: bool,
}

impl Group {
    fn take_operand(&mut self, start: usize) {
        self.chains.iter_mut().for_each(|chain| _ = chain.start.get_or_insert(start));
    }

    /// Ends the chains of this level and of those that bind more.
    fn end_chains(&mut self, level: usize, insertions: &mut Vec<Insertion>) {
        for (level, chain) in self.chains.iter_mut().enumerate().skip(level) {
            let Chain { start: Some(start), operators, is_doubtful: false } = std::mem::take(chain) else { continue };
            let cuts: Vec<_> = operators.into_iter().step_by(LONGEST).skip(1).collect();
            let (Some(first), Some(&last), true) = (cuts.first(), cuts.last(), self.is_code) else { continue };
            // Each variable is named for the place where its value ends. The last piece stays outside, as its product may be
            // fused with a sum around it.
            insertions.push((start, level, format!("({{ __auto_type {SO_FAR}{first} = ")));
            let cut = |(&at, next)| (at, level, format!("; __auto_type {SO_FAR}{next} = {SO_FAR}{at} "));
            insertions.extend(cuts.iter().zip(&cuts[1..]).map(cut));
            insertions.push((last, level, format!("; {SO_FAR}{last}; }})")));
        }
    }
}

/// The tokens that are no part of a directive, with each operator as one.
fn tokens(text: &str) -> impl Iterator<Item = (TokenKind, Range<usize>)> {
    let mut end = 0;
    c::tokens(text.as_bytes()).filter(|token| !token.in_directive).filter_map(move |token| {
        let (start, rest) = (token.range.start, &text.as_bytes()[token.range.start..]);
        let is_long = |symbol: &&str| token.kind == TokenKind::Punctuation && rest.starts_with(symbol.as_bytes());
        (start >= end).then(|| {
            end = LONG_SYMBOLS.split(' ').find(is_long).map_or(token.range.end, |symbol| start + symbol.len());
            (token.kind, start..end)
        })
    })
}

/// The text to insert, and where, in order.
pub(super) fn splits(text: &str) -> Vec<(usize, String)> {
    let (mut insertions, mut group, mut outer) = (Vec::new(), Group::default(), Vec::new());
    // The token before, and whether it ends an operand. After what may be a cast, that is not known.
    let (mut before, mut follows_operand) = ("", Some(false));
    for (kind, range) in tokens(text) {
        let word = text.get(range.clone()).unwrap_or_default();
        group.is_value |= match kind {
            TokenKind::Identifier => before == "*" && !word.starts_with("__") && !QUALIFIERS.contains(&word),
            _ => !["*", "(", ")"].contains(&word) && (word, before) != ("[", ")"),
        };
        let level = LEVELS.iter().position(|symbols| symbols.contains(&word));
        follows_operand = match (word, level) {
            ("(" | "[" | "{", _) => {
                group.take_operand(range.start);
                let inner = Group {
                    is_code: group.is_code || (before, word) == (")", "{"),
                    follows_control: CONTROLS.contains(&before),
                    is_value: word == "[" || follows_operand == Some(true),
                    ..Group::default()
                };
                outer.push(std::mem::replace(&mut group, inner));
                Some(false)
            }
            (")" | "]" | "}", _) => {
                group.end_chains(0, &mut insertions);
                let inner = std::mem::replace(&mut group, outer.pop().unwrap_or_default());
                if inner.follows_control || word == "}" {
                    group.chains = Default::default();
                    Some(false)
                } else {
                    inner.is_value.then_some(true)
                }
            }
            (_, Some(level)) if follows_operand == Some(true) || !ALSO_UNARY.contains(&word) => {
                group.end_chains(level + 1, &mut insertions);
                group.chains[level].operators.push(range.start);
                Some(false)
            }
            (_, Some(level)) if follows_operand.is_none() => {
                group.chains[level + 1..].iter_mut().for_each(|chain| chain.is_doubtful = true);
                Some(false)
            }
            _ if SEPARATORS.contains(&word) || kind == TokenKind::Punctuation && word.ends_with('=') => {
                group.end_chains(0, &mut insertions);
                Some(false)
            }
            ("++" | "--", _) => {
                group.take_operand(range.start);
                follows_operand
            }
            _ => {
                group.take_operand(range.start);
                Some(kind != TokenKind::Punctuation && word != "sizeof")
            }
        };
        before = word;
    }
    insertions.sort();
    insertions.into_iter().map(|(at, _, text)| (at, text)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is split of a function with this statement, where `@` stands for thirty times `term`.
    fn split(statement: &str, term: &str) -> Vec<String> {
        let text = format!("void f() {{ {} }}", statement.replace('@', &term.repeat(30)));
        splits(&text).iter().map(|(at, _)| text[*at..][..3].into()).collect()
    }

    #[test]
    fn a_chain_is_split_from_its_first_operand_and_only_at_its_own_operators() {
        assert_eq!(split("x = y << -a @;", "+ b * -c "), ["-a ", "+ b"]);
        assert_eq!(split("if (x) *p @;", "- (float)-q[1] "), ["*p ", "- ("]);
        assert_eq!(split("return x ? a++ @ : 0;", "&& (b * c) - 1 "), ["a++", "&& "]);
        assert_eq!(split("g(1, (x) - a @);", "+ b "), ["(x)", "+ b"]);
    }

    #[test]
    fn what_may_be_a_cast_leaves_the_product_after_it_whole() {
        assert_eq!(split("x = (T) - a @;", "* b "), [""; 0]);
        assert_eq!(split("x = (T[0]) - a @;", "* b "), ["a *", "* b"]);
        assert_eq!(splits(&format!("constant int n = 1{};", " + 1".repeat(30))), []);
    }
}
