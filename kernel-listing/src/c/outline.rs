//! OpenCL C, before or after preprocessing, cut into its functions and macros by counting brackets.
//!
//! That needs no compiler, so it also works for a build that failed. It misses a function that a macro writes.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::rc::Rc;

use super::{Directive, Token, TokenKind, directives, identifiers, tokens};
use crate::{Body, Definition, Kind, Line, Part, Place, Program, Syntax, Text, Trace};

struct C {
    /// Where each line came from.
    places: Vec<Option<Place>>,
    /// The line and the bytes of each identifier.
    identifiers: Vec<(usize, Range<usize>)>,
    /// For a definition that starts on the last line of another, that other. The line is counted as the other's.
    follows: HashMap<String, String>,
}

impl Part {
    /// The user's source file with the number `file`.
    pub fn source(text: Rc<Text>, file: usize) -> Self {
        let places = (1..=text.len() as u32).map(|line| Some(Place { file, line })).collect();
        index(text, places)
    }

    /// A preprocessor's output.
    pub fn preprocessed(text: Rc<Text>, program: &dyn Program) -> Self {
        let marks = directives(text.bytes()).filter_map(|found| Some((found.lines.start, found.line_mark()?)));
        let mut marks = marks.peekable();
        let (mut file, mut next) = (None, 1u32);
        let place = |index: usize| {
            if let Some((_, (number, path))) = marks.next_if(|(line, _)| *line == index) {
                file = path.map_or(file, |path| program.source_file(Path::new(&path)));
                next = number.try_into().unwrap_or(u32::MAX);
                return None;
            }
            let line = next;
            next = next.saturating_add(1);
            Some(Place { file: file.filter(|_| line > 0)?, line })
        };
        let places = (0..text.len()).map(place).collect();
        drop(marks);
        index(text, places)
    }
}

fn index(text: Rc<Text>, places: Vec<Option<Place>>) -> Part {
    let (mut definitions, mut follows) = (definitions(&text), HashMap::new());
    for index in 1..definitions.len() {
        let shared = definitions[index - 1].lines.end;
        if definitions[index].lines.start < shared {
            follows.insert(definitions[index].name.clone(), definitions[index - 1].name.clone());
            definitions[index].lines.start = shared;
        }
    }
    let identifiers = identifiers(text.bytes()).map(|token| (token.line, token.range)).collect();
    Part::new(text, definitions, C { places, identifiers, follows })
}

/// How far the scan has come in a declaration at file scope.
#[derive(Clone, Default)]
struct Scan<'t> {
    start: Option<usize>,
    braces: usize,
    parentheses: usize,
    /// The last token, if it may be a function's name.
    previous: Option<Token<'t>>,
    /// The word before the last parameter list.
    name: Option<Token<'t>>,
    is_initialiser: bool,
}

fn definitions(text: &Text) -> Vec<Definition> {
    let mut found: Vec<Definition> = Vec::new();
    let mut scan = Scan::default();
    // Each branch of an `#if` starts from the same state: both may open a function that one brace closes.
    let mut branches = Vec::new();
    let mut code = tokens(text.bytes());
    while let Some(token) = code.next() {
        if token.kind == TokenKind::DirectiveStart {
            let Directive { name, operand, lines, .. } = Directive::read(&token, &mut code);
            match (&*name, branches.last()) {
                ("if" | "ifdef" | "ifndef", _) => branches.push(scan.clone()),
                ("else" | "elif", Some(before)) => scan = Scan { start: scan.start.or(before.start), ..before.clone() },
                ("endif", _) => _ = branches.pop(),
                ("define", _) if scan.start.is_none() => {
                    let lines = lines.start..lines.end.min(text.len());
                    let name = identifiers(&operand).next().map(|name| name.name());
                    found.extend(name.map(|name| Definition { name, lines, is_function: false }));
                }
                _ => {}
            }
            continue;
        }
        let start = *scan.start.get_or_insert(token.line);
        let at_top = scan.braces == 0 && scan.parentheses == 0;
        match &*token.spelling {
            b"(" if at_top && scan.previous.is_some() => (scan.name, scan.parentheses) = (scan.previous.take(), 1),
            b"(" => scan.parentheses += 1,
            b")" => scan.parentheses = scan.parentheses.saturating_sub(1),
            b"=" if at_top => scan.is_initialiser = true,
            b";" if at_top => scan = Scan::default(),
            b"{" => scan.braces += 1,
            b"}" if scan.braces > 1 => scan.braces -= 1,
            b"}" => {
                if let Some(name) = scan.name.filter(|_| !scan.is_initialiser) {
                    found.push(Definition { name: name.name(), lines: start..token.line + 1, is_function: true });
                }
                scan = Scan::default();
            }
            _ => {}
        }
        scan.previous = Some(token).filter(|token| token.kind == TokenKind::Identifier && !token.is_attribute());
    }
    found
}

impl Syntax for C {
    fn parse(&self, part: &Part, definition: &Definition, _program: &dyn Program) -> Body {
        let mut body = Body::default();
        for (index, text) in part.text.range(definition.lines.clone()) {
            let trace = self.places[index].map(Trace::at);
            let kind = if trace.is_some() { Kind::Code } else { Kind::Noise };
            body.lines.push(Line { trace, ..Line::new(kind, index, text.trim_end()) });
        }
        let first = self.identifiers.partition_point(|(line, _)| *line < definition.lines.start);
        let own = self.identifiers[first..].iter().take_while(|(line, _)| *line < definition.lines.end);
        let names = own.flat_map(|(_, range)| identifiers(&part.text.bytes()[range.clone()])).map(|name| name.name());
        body.mentions.extend(self.follows.get(&definition.name).cloned());
        body.mentions.extend(names.filter(|name| *name != definition.name));
        body
    }
}

/// The lines of a source file, counted from 1, that are in a function's body and hold more than brackets.
pub fn statement_lines(text: &Text) -> Vec<u32> {
    let (mut opens, mut is_statement) = (vec![false; text.len()], vec![false; text.len()]);
    for token in tokens(text.bytes()).filter(|token| !token.in_directive) {
        opens[token.line] |= *token.spelling == *b"{";
        is_statement[token.line] |= matches!(token.kind, TokenKind::Identifier | TokenKind::Number)
            && !matches!(&*token.spelling, b"else" | b"do");
    }
    let functions = definitions(text).into_iter().filter(|definition| definition.is_function);
    let bodies = functions.flat_map(|function| function.lines.skip_while(|&index| !opens[index]).skip(1));
    bodies.filter(|&index| is_statement[index]).map(|index| index as u32 + 1).collect()
}

/// The other lines of its functions, in order: their heads and their brackets. A function that is all head has none.
pub fn frame_lines(text: &Text) -> Vec<u32> {
    let statements = statement_lines(text);
    let is_statement = |line: &u32| statements.binary_search(line).is_ok();
    let functions = definitions(text).into_iter().filter(|definition| definition.is_function);
    let lines = functions.map(|function| function.lines.start as u32 + 1..=function.lines.end as u32);
    lines
        .filter(|lines| lines.clone().any(|line| is_statement(&line)))
        .flatten()
        .filter(|line| !is_statement(line))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Example, shown, text};
    use crate::{Language, Listing};

    #[test]
    fn definitions_are_found_among_what_looks_like_them() {
        let source = "#define TWICE(x) \\\n  ((x) + (x))\n\
            constant int table[] = { TWICE(1) };\n\
            struct s { int a; };\n\
            int declared(int); /* void commented() {\n} */\n\
            __attribute__((reqd_work_group_size(1, 1, 1)))\n\
            kernel void k(global char *p) { p[0] = '}'; printf(\"\\\"{\"); }\n\
            #if A\nint f(int x) {\n#else\nint f(long x) {\n#endif\n  return 1; // }\n}\n";
        let found: Vec<_> = definitions(&text(source)).into_iter().map(|found| (found.name, found.lines)).collect();
        assert_eq!(found, [("TWICE".into(), 0..2), ("k".into(), 6..8), ("f".into(), 9..15)]);
    }

    #[test]
    fn a_kernel_comes_with_what_it_uses_at_the_lines_that_the_markers_give() {
        let source =
            "# 7 \"/src/k.h\" 1\nint f() { return 1; }\nint g() {}\n# 3 \"/src/k.cl\" 2\nkernel void k() { f(); }\n";
        let listing = Listing::new(Language::C, vec![Part::preprocessed(text(source), &Example)], &Example);
        let items: Vec<_> = listing.kernel("k", &Example).iter().flat_map(shown).collect();
        assert_eq!(items, [("kernel void k() { f(); }", 3), ("int f() { return 1; }", 7)]);
    }

    #[test]
    fn brackets_comments_and_directives_are_no_statements() {
        let source = "void f(int a)\n{\n  if (a) {\n    // b\n#if C\n    a++;\n#endif\n  } else {\n  }\n}\n";
        assert_eq!(statement_lines(&text(source)), [3, 6]);
        assert_eq!(frame_lines(&text(&format!("{source}int g() {{ return 1; }}\n"))), [1, 2, 4, 5, 7, 8, 9, 10]);
    }
}
