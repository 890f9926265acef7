//! LLVM IR as text.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

use crate::text::{Text, is_word};
use crate::{Body, Definition, Dialect, Kind, Line, Part, Place, Program, Syntax, Trace};

/// How far a chain of scopes or inlined calls is followed. In a damaged file it may be a circle.
const MAX_CHAIN: usize = 256;

struct Ir {
    /// The line of each metadata node, by its number.
    nodes: HashMap<u32, usize>,
    /// The same for attribute groups.
    groups: HashMap<u32, usize>,
    traces: RefCell<HashMap<u32, Option<Rc<Trace>>>>,
}

impl Part {
    /// LLVM IR as text.
    pub fn ir(text: Rc<Text>) -> Self {
        index(text)
    }
}

fn index(text: Rc<Text>) -> Part {
    let (mut nodes, mut groups) = (HashMap::new(), HashMap::new());
    let mut definitions: Vec<Definition> = Vec::new();
    let mut in_function = false;
    for (index, line) in text.lines() {
        if in_function {
            if let Some(function) = definitions.last_mut().filter(|_| line == "}") {
                (function.lines.end, in_function) = (index + 1, false);
            }
        } else if let Some(rest) = line.strip_prefix('!') {
            nodes.extend(number(rest).map(|node| (node, index)));
        } else if let Some(rest) = line.strip_prefix("attributes #") {
            groups.extend(number(rest).map(|group| (group, index)));
        } else if line.starts_with("define ") {
            definitions.push(Definition { name: defined_name(line), lines: index..text.len(), is_function: true });
            in_function = true;
        } else if let Some(name) = names(line).next().filter(|_| line.starts_with('@') || is_type(line)) {
            definitions.push(Definition { name, lines: index..index + 1, is_function: false });
        }
    }
    Part::new(text, definitions, Ir { nodes, groups, traces: RefCell::default() })
}

/// The name in the first line of a function.
pub fn defined_name(line: &str) -> String {
    line.split_once('@').map(|(_, rest)| name(rest)).unwrap_or_default()
}

/// Whether `text` starts with the name of a type, and not of a value.
pub fn is_type(text: &str) -> bool {
    text.starts_with("%struct.") || text.starts_with("%union.")
}

/// The globals and the named types in a line.
fn names(line: &str) -> impl Iterator<Item = String> {
    let marks = line.match_indices(['@', '%']).filter(|&(at, mark)| mark == "@" || is_type(&line[at..]));
    marks.map(|(at, _)| name(&line[at + 1..]))
}

/// The name or the string at the start of `text`.
pub fn name(text: &str) -> String {
    let Some(quoted) = text.strip_prefix('"') else {
        return text.split(|c| !is_word(c)).next().unwrap_or_default().into();
    };
    let mut rest = quoted.split('"').next().unwrap_or_default().as_bytes();
    let mut bytes = Vec::new();
    let hex = |digit: &u8| char::from(*digit).to_digit(16);
    while let [first, tail @ ..] = rest {
        let (byte, tail) = match (first, tail) {
            (b'\\', [b'\\', tail @ ..]) => (b'\\', tail),
            (b'\\', [high, low, tail @ ..]) => {
                (hex(high).zip(hex(low)).map_or(b'?', |(h, l)| (h << 4 | l) as u8), tail)
            }
            _ => (*first, tail),
        };
        bytes.push(byte);
        rest = tail;
    }
    String::from_utf8_lossy(&bytes).into()
}

pub fn number(text: &str) -> Option<u32> {
    text.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// What follows `key: ` in a metadata node.
fn field<'t>(node: &'t str, key: &str) -> Option<&'t str> {
    // A quote inside a string is escaped, so every other piece between quotes is outside them.
    let mut start = 0;
    for (index, piece) in node.split('"').enumerate() {
        let is_key = |at: &usize| piece[..*at].ends_with(['(', ' ']) && piece[at + key.len()..].starts_with(": ");
        if let Some(at) = piece.match_indices(key).map(|(at, _)| at).find(is_key).filter(|_| index % 2 == 0) {
            return Some(&node[start + at + key.len() + 2..]);
        }
        start += piece.len() + 1;
    }
    None
}

/// An instruction, a definition's first line or a global, without metadata and attribute groups.
pub fn tidy(line: &str) -> String {
    let strings_end = line.rfind('"').unwrap_or(0);
    let is_attachment = |at: &usize| *at >= strings_end && line[at + 2..].starts_with(|c: char| c.is_ascii_lowercase());
    let end = line.match_indices(" !").map(|(at, _)| at).find(is_attachment);
    let code = line[..end.unwrap_or(line.len())].trim_end_matches([',', ' ', '{']);
    let code = code.rsplit_once(" #").filter(|(_, group)| group.parse::<u32>().is_ok()).map_or(code, |(code, _)| code);
    if line.ends_with('{') { format!("{code} {{") } else { code.into() }
}

impl Ir {
    fn node<'t>(&self, text: &'t Text, id: u32) -> Option<&'t str> {
        text.get(*self.nodes.get(&id)?)
    }

    /// The node that `key` of `node` refers to.
    fn follow<'t>(&self, text: &'t Text, node: &str, key: &str) -> Option<&'t str> {
        self.node(text, number(field(node, key)?.strip_prefix('!')?)?)
    }

    /// The function and the place of a `DILocation` or a `DISubprogram`.
    fn frame(&self, text: &Text, node: &str, program: &dyn Program) -> (String, Option<Place>) {
        let scopes = || std::iter::successors(Some(node), |node| self.follow(text, node, "scope")).take(MAX_CHAIN);
        let function = scopes().find(|node| node.contains("!DISubprogram("));
        let file = scopes().find_map(|node| self.follow(text, node, "file"));
        let path: PathBuf = ["directory", "filename"].iter().filter_map(|key| field(file?, key).map(name)).collect();
        let place = field(node, "line").and_then(number).and_then(|line| program.place(&path, line));
        (function.and_then(|node| field(node, "name")).map(name).unwrap_or_default(), place)
    }

    /// What the first line of a function refers to: its metadata, but for names and places, and its named attributes.
    fn attributes(&self, text: &Text, first: &str) -> Vec<String> {
        let words: Vec<_> = first.rsplit_once(')').map_or("", |(_, rest)| rest).split(' ').collect();
        let metadata = words.windows(2).filter_map(|pair| {
            let name = pair[0].strip_prefix('!').filter(|name| !matches!(*name, "dbg" | "kernel_arg_name"))?;
            let (_, values) = self.node(text, number(pair[1].strip_prefix('!')?)?)?.split_once("!{")?;
            let has_nodes = values.split('!').skip(1).any(|rest| number(rest).is_some());
            (!has_nodes)
                .then(|| format!("{name}({})", values.trim_end_matches('}').replace("i32 ", "").replace('!', "")))
        });
        let group = words.iter().find_map(|word| text.get(*self.groups.get(&number(word.strip_prefix('#')?)?)?));
        let named = group.into_iter().flat_map(|group| group.split(' ')).filter(|word| word.starts_with('"'));
        metadata.chain(named.map(String::from)).collect()
    }

    fn column(&self, text: &Text, line: &str) -> Option<u32> {
        number(field(self.node(text, number(line.rsplit_once("!dbg !")?.1)?)?, "column")?)
    }

    fn trace(&self, text: &Text, line: &str, program: &dyn Program) -> Option<Rc<Trace>> {
        let id = number(line.rsplit_once("!dbg !")?.1)?;
        let trace = || {
            let calls = std::iter::successors(self.node(text, id), |node| self.follow(text, node, "inlinedAt"));
            let frames: Vec<_> = calls.take(MAX_CHAIN).map(|node| self.frame(text, node, program)).collect();
            let frames: Vec<_> = frames.iter().map(|(function, place)| (function.as_str(), *place)).collect();
            Trace::of_frames(&frames, program)
        };
        self.traces.borrow_mut().entry(id).or_insert_with(trace).clone()
    }
}

impl Syntax for Ir {
    fn dialect(&self) -> Dialect {
        Dialect::Ir
    }

    fn parse(&self, part: &Part, definition: &Definition, program: &dyn Program) -> Body {
        let mut body = Body::default();
        if let Some(first) = part.text.get(definition.lines.start).filter(|_| definition.is_function) {
            let attributes = self.attributes(&part.text, first).into_iter();
            body.attributes = attributes.map(|text| Line::new(Kind::Data, definition.lines.start, text)).collect();
        }
        let mut switch = None;
        for (index, raw) in part.text.range(definition.lines.clone()) {
            let code = raw.trim_ascii();
            let is_debug = code.starts_with("#dbg_") || code.contains("void @llvm.dbg.");
            let mut line = match code {
                _ if is_debug || code.is_empty() || code.starts_with(';') || definition.name.is_empty() => {
                    Line::new(Kind::Noise, index, "")
                }
                _ if !definition.is_function => Line::new(Kind::Data, index, tidy(code)),
                _ if raw.starts_with(' ') => Line::new(Kind::Code, index, tidy(code)),
                _ if index == definition.lines.start => Line::new(Kind::Label, index, tidy(code)),
                _ => Line::new(Kind::Label, index, code.split(';').next().unwrap_or_default().trim_ascii()),
            };
            if matches!(line.kind, Kind::Code | Kind::Label) {
                line.trace = self.trace(&part.text, code, program);
                line.column = self.column(&part.text, code).unwrap_or(0);
            }
            // A `switch` takes several lines, of which the last has its place.
            if line.kind == Kind::Code && code.ends_with('[') {
                switch = Some(body.lines.len());
            } else if let Some(start) = switch.take_if(|_| code.starts_with(']')) {
                body.lines[start..].iter_mut().for_each(|case| case.trace = line.trace.clone());
            }
            body.mentions.extend(names(&line.text));
            body.lines.push(line);
        }
        body
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Example, shown, text};
    use crate::{Inlining, Language, Listing};

    #[test]
    fn instructions_are_traced_through_inlined_calls() {
        let ir = r#"@table = constant i32 1
define void @unused() {
}
define void @k() !dbg !2 {
  %1 = load i32, ptr @table, !dbg !5
  call void @llvm.dbg.value(metadata i32 %1), !dbg !4
  ret void, !dbg !4
}
!0 = !DIFile(filename: "k.cl", directory: "/src")
!1 = !DIFile(filename: "/src/k.h", directory: "/elsewhere")
!2 = distinct !DISubprogram(name: "k", file: !0, line: 3)
!3 = distinct !DISubprogram(name: "get", file: !1, line: 8)
!4 = !DILocation(line: 4, scope: !2)
!5 = !DILocation(line: 9, scope: !3, inlinedAt: !4)
"#;
        let listing = Listing::new(Language::Ir, vec![Part::ir(text(ir))], &Example);
        let items = listing.kernel("k", &Example);
        assert_eq!(items.iter().map(|item| item.name).collect::<Vec<_>>(), ["k", "table"]);
        let expected = [("define void @k() {", 3), ("%1 = load i32, ptr @table", 9), ("ret void", 4), ("}", 0)];
        assert_eq!(shown(&items[0]), expected);
        let inlined = vec![Inlining { function: "get".into(), call: Some(Place { file: 0, line: 4 }) }];
        assert_eq!(items[0].lines[1].trace.as_deref(), Some(&Trace { place: Place { file: 1, line: 9 }, inlined }));
    }

    #[test]
    fn metadata_and_attribute_groups_are_dropped() {
        assert_eq!(tidy("%4 = call float @f(float %3) #18, !dbg !45, !tbaa !7"), "%4 = call float @f(float %3)");
        assert_eq!(tidy("define void @k() #2 !dbg !47 !kernel_arg_type !3 {"), "define void @k() {");
        assert_eq!(tidy("define void @k() #2 {"), "define void @k() {");
        assert_eq!(tidy("define void @k() {"), "define void @k() {");
        assert_eq!(tidy(r#"@s = constant [6 x i8] c"a !b #1", !dbg !0"#), r#"@s = constant [6 x i8] c"a !b #1""#);
    }

    #[test]
    fn a_field_is_not_found_inside_a_string() {
        let node = r#"!1 = !DIFile(filename: "a directory: \22\C3\A9.cl", directory: "/src")"#;
        assert_eq!(field(node, "directory").map(name).unwrap(), "/src");
        assert_eq!(field(node, "filename").map(name).unwrap(), "a directory: \"é.cl");
        assert_eq!(field(node, "name"), None);
    }
}
