//! Finds the names of a struct's members in source text, so that the compiler can be asked where each of them lies,
//! and tells whether the text has program-scope variables.
//!
//! Macros are not expanded. A struct that may have members which cannot be seen here is not found.

use std::collections::HashMap;
use std::ops::Range;

use kernel_listing::c::{self, TokenKind};
use serde::{Deserialize, Serialize};

/// How deep structs may lie in each other, and how many members one may have in all.
const MAX_DEPTH: usize = 8;
const MAX_MEMBERS: usize = 1000;

const QUALIFIERS: [&str; 9] =
    ["const", "volatile", "restrict", "global", "__global", "local", "__local", "constant", "__constant"];
const KEYWORDS: [&str; 8] = ["signed", "unsigned", "char", "short", "int", "long", "float", "double"];

/// One thing between a struct's braces.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Declared {
    /// `#if` or one of its kin, whole.
    Condition(String),
    /// `rank` counts its pairs of brackets. `members` are those of its type, if that is a struct that was found.
    Member { name: String, rank: usize, members: Vec<Declared> },
}

/// The structs of a program.
#[derive(Default)]
pub(crate) struct Structs {
    /// The tokens, without attributes. A conditional directive is one of them.
    words: Vec<String>,
    /// By `struct TAG` or by a typedef's name.
    bodies: HashMap<String, Range<usize>>,
    aliases: HashMap<String, String>,
}

fn depth_change(word: &str) -> isize {
    match word {
        "(" | "[" | "{" => 1,
        ")" | "]" | "}" => -1,
        _ => 0,
    }
}

/// The place of what closes the bracket at `open`.
fn closing(words: &[String], open: usize) -> Option<usize> {
    let mut depth = 0;
    (open..words.len()).find(|&at| {
        depth += depth_change(&words[at]);
        depth == 0
    })
}

/// Splits at each `separator` that is inside no bracket.
fn split<'a>(words: &'a [String], separator: &'a str) -> impl Iterator<Item = &'a [String]> {
    let mut depth = 0;
    words.split(move |word| {
        depth += depth_change(word);
        depth == 0 && word == separator
    })
}

fn is_name(word: &str) -> bool {
    word.starts_with(|c: char| c.is_alphabetic() || c == '_')
}

impl Structs {
    pub fn of<'a>(texts: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut structs = Self::default();
        texts.for_each(|text| structs.read(text));
        let word = |at: usize| structs.words.get(at).map_or("", String::as_str);
        for at in 0..structs.words.len() {
            match [0, 1, 2, 3, 4].map(|ahead| word(at + ahead)) {
                ["typedef", "struct", tag, name, ";"] => {
                    structs.aliases.entry(name.into()).or_insert(format!("struct {tag}"));
                }
                ["typedef", other, name, ";", _] => _ = structs.aliases.entry(name.into()).or_insert(other.into()),
                ["struct", "{", ..] | ["struct", _, "{", ..] => {
                    let open = at + if word(at + 1) == "{" { 1 } else { 2 };
                    let Some(close) = closing(&structs.words, open) else { break };
                    let is_typedef = at > 0 && word(at - 1) == "typedef" && matches!(word(close + 2), ";" | ",");
                    let tag = (open == at + 2).then(|| format!("struct {}", word(at + 1)));
                    for name in tag.into_iter().chain(is_typedef.then(|| word(close + 1).into())) {
                        structs.bodies.entry(name).or_insert(open + 1..close);
                    }
                }
                _ => {}
            }
        }
        structs
    }

    fn read(&mut self, text: &[u8]) {
        let (mut tokens, mut directives) = (c::tokens(text), c::directives(text));
        while let Some(token) = tokens.next() {
            if token.kind == TokenKind::DirectiveStart {
                let kept = directives.next().filter(|line| line.name.starts_with(['i', 'e']) && line.name != "error");
                self.words
                    .extend(kept.map(|line| format!("#{} {}", line.name, String::from_utf8_lossy(&line.operand))));
            } else if token.in_directive || token.kind == TokenKind::DirectiveEnd {
            } else if token.spelling.starts_with(b"__attribute") {
                let mut depth = 0;
                tokens.find(|token| {
                    depth += depth_change(&token.name());
                    depth <= 0 || token.in_directive
                });
            } else {
                self.words.push(token.name());
            }
        }
    }

    /// Whether the text seems to declare a variable that outlives a launch.
    pub fn has_variables(&self) -> bool {
        let words: Vec<_> = self.words.iter().map(String::as_str).filter(|word| !word.starts_with('#')).collect();
        let is_variable = |statement: &[&str]| {
            let is_other = |word: &&str| {
                ["typedef", "sampler_t", "using"].contains(word) || word.to_lowercase().contains("constant")
            };
            let is_named = statement.contains(&"=")
                || !matches!(statement, [] | [_] | ["struct" | "union" | "enum", _] | [.., ")" | "}"]);
            is_named && !statement.iter().any(is_other)
        };
        let (mut statement, mut depth) = (Vec::new(), 0);
        for (at, &word) in words.iter().enumerate() {
            if depth > 0
                && word == "static"
                && is_variable(words[at..].split(|word| *word == ";").next().unwrap_or_default())
            {
                return true;
            }
            let was_outside = depth <= 0;
            depth += depth_change(word);
            match word {
                ";" if was_outside && is_variable(&std::mem::take(&mut statement)) => return true,
                "}" if depth == 0 && statement.ends_with(&[")", "{"]) => statement.clear(),
                _ if word != ";" && (was_outside || depth == 0) => statement.push(word),
                _ => {}
            }
        }
        false
    }

    /// What the struct of this name declares. Nothing, if that cannot be told.
    pub fn members(&self, name: &str) -> Vec<Declared> {
        let mut room = MAX_MEMBERS;
        self.named(name, 0, &mut room).unwrap_or_default()
    }

    fn named(&self, name: &str, depth: usize, room: &mut usize) -> Option<Vec<Declared>> {
        (depth < MAX_DEPTH).then_some(())?;
        // In C++ a tag is a type's name too.
        match self.bodies.get(name).or_else(|| self.bodies.get(&format!("struct {name}"))) {
            Some(body) => self.body(&self.words[body.clone()], depth, room),
            None => self.named(self.aliases.get(name)?, depth + 1, room),
        }
    }

    fn body(&self, words: &[String], depth: usize, room: &mut usize) -> Option<Vec<Declared>> {
        (depth < MAX_DEPTH).then_some(())?;
        let mut declared = Vec::new();
        for mut words in split(words, ";") {
            while let [first, rest @ ..] = words
                && first.starts_with('#')
            {
                (!first.starts_with("#include") && !first.starts_with("#import")).then_some(())?;
                declared.push(Declared::Condition(first.clone()));
                words = rest;
            }
            if words.is_empty() {
                continue;
            }
            let (members, declarators) = self.specifier(words, depth, room)?;
            for declarator in split(declarators, ",") {
                let is_pointer = declarator.first()? == "*";
                let [name, brackets @ ..] = &declarator[declarator.iter().position(|word| is_name(word))?..] else {
                    return None;
                };
                let (mut rank, mut at) = (0, 0);
                while at < brackets.len() {
                    (rank, at) = (rank + 1, closing(brackets, at).filter(|_| brackets[at] == "[")? + 1);
                }
                *room = room.checked_sub(1 + count(&members))?;
                let members = if is_pointer { Vec::new() } else { members.clone() };
                declared.push(Declared::Member { name: name.clone(), rank, members });
            }
        }
        Some(declared)
    }

    /// The members of a declaration's type, and the declarators that follow the type.
    fn specifier<'a>(
        &self,
        words: &'a [String],
        depth: usize,
        room: &mut usize,
    ) -> Option<(Vec<Declared>, &'a [String])> {
        if let Some(open) = words.iter().position(|word| word == "{") {
            let close = closing(words, open).filter(|&close| close > open)?;
            let inner = (words[0] == "struct").then(|| self.body(&words[open + 1..close], depth + 1, room));
            return Some((inner.flatten().unwrap_or_default(), &words[close + 1..]));
        }
        let names = words.iter().take_while(|word| is_name(word)).count();
        let end = if words.get(names).is_some_and(|word| word == "*") { names } else { names.checked_sub(1)? };
        let parts: Vec<_> = words[..end].iter().map(String::as_str).filter(|word| !QUALIFIERS.contains(word)).collect();
        let members = match parts[..] {
            [_, ..] if parts.iter().all(|word| KEYWORDS.contains(word)) => None,
            ["union" | "enum", _] => None,
            [_] | ["struct", _] => self.named(&parts.join(" "), depth + 1, room),
            _ => return None,
        };
        Some((members.unwrap_or_default(), &words[end..]))
    }
}

fn count(declared: &[Declared]) -> usize {
    let one = |one: &Declared| if let Declared::Member { members, .. } = one { 1 + count(members) } else { 0 };
    declared.iter().map(one).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(declared: &[Declared]) -> String {
        let one = |one: &Declared| match one {
            Declared::Condition(line) => line.trim().to_owned(),
            Declared::Member { name, rank, members } if members.is_empty() => format!("{name}{}", "[]".repeat(*rank)),
            Declared::Member { name, rank, members } => format!("{name}{}({})", "[]".repeat(*rank), outline(members)),
        };
        declared.iter().map(one).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn variables_are_told_from_constants_types_and_functions() {
        let has = |text: &str| Structs::of([text.as_bytes()].into_iter()).has_variables();
        let others = "constant int a[2] = {1, 2}; struct s; struct s { int x; }; enum { A = 1 }; typedef int T;
            const sampler_t how = 1; static int f(int x); KERNEL(8) k(int n) { int own = n; }";
        assert!(!has(others));
        for variable in
            ["int n;", "global float t[2] = {1, 2};", "struct { int x; } one;", "void g() { static global int n; }"]
        {
            assert!(has(&format!("{others}\n{variable}")), "{variable}");
        }
    }

    #[test]
    fn members_are_found_through_typedefs_nesting_and_conditions() {
        let text = b"struct v { real x, y[N * (2)][3]; }; typedef struct v V; typedef V W;
            typedef struct __attribute__((packed)) { const unsigned int n; W a[2]; global V *p; union { int i; } u;
            #ifdef MORE
            struct { char c; } in __attribute__((aligned(8)));
            #endif
            } P;
            typedef struct { COMMON int x; } Hidden; typedef struct { FIELDS(a); } Made; struct self { struct self s; };";
        let structs = Structs::of([&text[..]].into_iter());
        assert_eq!(outline(&structs.members("P")), "n a[](x y[][]) p u #ifdef MORE in(c) #endif");
        for name in ["Hidden", "Made", "Absent"] {
            assert_eq!(structs.members(name), [], "{name}");
        }
        assert!(count(&structs.members("struct self")) <= MAX_DEPTH);
    }
}
