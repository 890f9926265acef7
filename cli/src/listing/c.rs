//! OpenCL C, before or after preprocessing, cut into its functions and macros by counting brackets.
//!
//! That needs no compiler, so it also works for a build that failed. It misses a function that a macro writes.

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use super::text::{Text, c_strings};
use super::{Body, Definition, Kind, Line, Part, Place, Syntax, Trace, View};

struct C {
    /// Where each line came from.
    places: Vec<Option<Place>>,
    /// Each line without comments and strings.
    code: Vec<String>,
    /// For a definition that starts on the last line of another, that other. The line is counted as the other's.
    follows: HashMap<String, String>,
}

pub fn source(file: usize, view: &View<'_>) -> Part {
    let text = view.sources.text(file).clone();
    let places = (1..=text.len() as u32).map(|line| Some(Place { file, line })).collect();
    index(text, places)
}

pub fn preprocessed(text: Rc<Text>, view: &View<'_>) -> Part {
    let (mut file, mut next) = (None, 1u32);
    let place = |(_, line): (usize, &str)| {
        // `# 14 "/src/blur.cl" 2` says where the next line is from.
        let marker = line.strip_prefix("# ").and_then(|rest| rest.split(' ').next()?.parse().ok());
        if let Some(number) = marker {
            (file, next) = (c_strings(line).first().and_then(|path| view.sources.find(Path::new(path))), number);
            return None;
        }
        let line = next;
        next = next.saturating_add(1);
        Some(Place { file: file.filter(|_| line > 0)?, line })
    };
    let places = text.lines().map(place).collect();
    index(text, places)
}

fn index(text: Rc<Text>, places: Vec<Option<Place>>) -> Part {
    let code = bare(&text);
    let (mut definitions, mut follows) = (definitions(&code), HashMap::new());
    for index in 1..definitions.len() {
        let shared = definitions[index - 1].lines.end;
        if definitions[index].lines.start < shared {
            follows.insert(definitions[index].name.clone(), definitions[index - 1].name.clone());
            definitions[index].lines.start = shared;
        }
    }
    Part { text, kernel: None, definitions, syntax: Box::new(C { places, code, follows }) }
}

/// The lines without comments, and with nothing between their quotes.
fn bare(text: &Text) -> Vec<String> {
    let mut in_comment = false;
    let strip = |(_, line): (usize, &str)| {
        let (mut code, mut quote) = (String::new(), None);
        let mut chars = line.chars().peekable();
        while let Some(c) = chars.next() {
            match c {
                '*' if in_comment => in_comment = chars.next_if_eq(&'/').is_none(),
                _ if in_comment => {}
                '\\' if quote.is_some() => _ = chars.next(),
                _ if quote.is_some() => quote = quote.filter(|&quote| quote != c),
                '/' if chars.peek() == Some(&'/') => break,
                '/' if chars.next_if_eq(&'*').is_some() => {
                    in_comment = true;
                    code.push(' ');
                }
                _ => {
                    quote = matches!(c, '"' | '\'').then_some(c);
                    code.push(c);
                }
            }
        }
        code
    };
    text.lines().map(strip).collect()
}

fn is_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The words of a line, and each other character but white space.
fn tokens(mut line: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        line = line.trim_start();
        let first = line.chars().next()?;
        let length = if is_name(first) { line.find(|c| !is_name(c)).unwrap_or(line.len()) } else { first.len_utf8() };
        let token;
        (token, line) = line.split_at(length);
        Some(token)
    })
}

/// How far the scan has come in a declaration at file scope.
#[derive(Clone, Copy, Default)]
struct Scan<'t> {
    start: Option<usize>,
    braces: usize,
    parentheses: usize,
    previous: &'t str,
    /// The word before the last parameter list.
    name: Option<&'t str>,
    is_initialiser: bool,
}

fn definitions(code: &[String]) -> Vec<Definition> {
    let mut found: Vec<Definition> = Vec::new();
    let mut scan = Scan::default();
    // Each branch of an `#if` starts from the same state: both may open a function that one brace closes.
    let mut branches = Vec::new();
    let mut lines = code.iter().enumerate();
    while let Some((index, line)) = lines.next() {
        if let Some(directive) = line.trim_start().strip_prefix('#') {
            let is_last = |line: &str| !line.trim_end().ends_with('\\');
            let last = if is_last(line) { Some((index, line)) } else { lines.find(|(_, line)| is_last(line)) };
            let mut words = tokens(directive);
            match (words.next().unwrap_or_default(), words.next()) {
                ("if" | "ifdef" | "ifndef", _) => branches.push(scan),
                ("else" | "elif", _) => {
                    scan =
                        branches.last().map_or(scan, |before| Scan { start: scan.start.or(before.start), ..*before });
                }
                ("endif", _) => _ = branches.pop(),
                ("define", Some(name)) if scan.start.is_none() => {
                    let lines = index..last.map_or(code.len(), |(last, _)| last + 1);
                    found.push(Definition { name: name.into(), lines, is_function: false });
                }
                _ => {}
            }
            continue;
        }
        for token in tokens(line) {
            let start = *scan.start.get_or_insert(index);
            let at_top = scan.braces == 0 && scan.parentheses == 0;
            match token {
                "(" if at_top && scan.previous.starts_with(is_name) && !scan.previous.starts_with("__attribute") => {
                    (scan.name, scan.parentheses) = (Some(scan.previous), 1);
                }
                "(" => scan.parentheses += 1,
                ")" => scan.parentheses = scan.parentheses.saturating_sub(1),
                "=" if at_top => scan.is_initialiser = true,
                ";" if at_top => scan = Scan::default(),
                "{" => scan.braces += 1,
                "}" if scan.braces > 1 => scan.braces -= 1,
                "}" => {
                    if let Some(name) = scan.name.filter(|_| !scan.is_initialiser) {
                        found.push(Definition { name: name.into(), lines: start..index + 1, is_function: true });
                    }
                    scan = Scan::default();
                }
                _ => {}
            }
            scan.previous = token;
        }
    }
    found
}

impl Syntax for C {
    fn parse(&self, part: &Part, definition: &Definition, _view: &View<'_>) -> Body {
        let mut body = Body::default();
        body.mentions.extend(self.follows.get(&definition.name).cloned());
        for (index, text) in part.text.range(definition.lines.clone()) {
            let trace = self.places[index].map(Trace::at);
            let kind = if trace.is_some() { Kind::Code } else { Kind::Noise };
            body.lines.push(Line { trace, ..Line::new(kind, index, text.trim_end()) });
            let words = tokens(&self.code[index]).filter(|word| word.starts_with(is_name) && *word != definition.name);
            body.mentions.extend(words.map(String::from));
        }
        body
    }
}

/// The lines of a source file, counted from 1, that are in a function's body and hold more than brackets.
pub fn statement_lines(text: &Text) -> Vec<u32> {
    let code = bare(text);
    let mut lines = Vec::new();
    for function in definitions(&code).into_iter().filter(|definition| definition.is_function) {
        let body = function.lines.skip_while(|&index| !code[index].contains('{')).skip(1);
        let is_statement = |&index: &usize| {
            !code[index].trim_start().starts_with('#')
                && tokens(&code[index]).any(|token| token.starts_with(is_name) && !matches!(token, "else" | "do"))
        };
        lines.extend(body.filter(is_statement).map(|index| index as u32 + 1));
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn definitions_are_found_among_what_looks_like_them() {
        let source = "#define TWICE(x) \\\n  ((x) + (x))\n\
            constant int table[] = { TWICE(1) };\n\
            struct s { int a; };\n\
            int declared(int); /* void commented() {\n} */\n\
            __attribute__((reqd_work_group_size(1, 1, 1)))\n\
            kernel void k(global char *p) { p[0] = '}'; printf(\"\\\"{\"); }\n\
            #if A\nint f(int x) {\n#else\nint f(long x) {\n#endif\n  return 1; // }\n}\n";
        let text = Text::new(source.into());
        let found: Vec<_> = definitions(&bare(&text)).into_iter().map(|found| (found.name, found.lines)).collect();
        assert_eq!(found, [("TWICE".into(), 0..2), ("k".into(), 6..8), ("f".into(), 9..15)]);
    }
}
