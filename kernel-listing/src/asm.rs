//! Assembly as LLVM prints it, for any processor.
//!
//! `.loc` gives an instruction's line but not its inline stack. The assembler makes one line-table row of each `.loc`,
//! though, so the code object's rows supply the stack and the address.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::PathBuf;
use std::rc::Rc;

use crate::text::{Text, c_strings, words};
use crate::{Body, Code, Definition, Dialect, Inlining, Kind, Line, Part, Place, Program, Syntax, Trace};

const DATA: &[&str] = &[
    ".byte", ".short", ".hword", ".value", ".long", ".word", ".quad", ".xword", ".zero", ".fill", ".space", ".ascii",
    ".asciz", ".string",
];

struct Asm {
    /// The user's files, by their `.file` number.
    files: HashMap<u32, usize>,
    is_amd: bool,
    /// Nothing but its instructions says so.
    is_x86: bool,
    /// Whether the runtime made it, and so it is the code of the code object.
    captured: bool,
}

/// The operands of a `.loc`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Loc {
    place: Option<Place>,
    line: u32,
    column: u32,
}

/// What is known of the instructions after a `.loc`.
type Located = (Option<Rc<Trace>>, Option<Range<u64>>);

/// The first word of a line, and the rest.
fn split(line: &str) -> (&str, &str) {
    let line = line.trim_ascii();
    line.split_once([' ', '\t']).map_or((line, ""), |(first, rest)| (first, rest.trim_ascii_start()))
}

fn label(line: &str) -> Option<&str> {
    split(line).0.strip_suffix(':').filter(|_| !line.starts_with([' ', '\t'])).map(|name| name.trim_matches('"'))
}

impl Part {
    /// Assembly. It is `captured` if the runtime made it, and so it is the code of the code object.
    pub fn assembly(text: Rc<Text>, captured: bool, program: &dyn Program) -> Self {
        index(text, captured, program)
    }
}

fn index(text: Rc<Text>, captured: bool, program: &dyn Program) -> Part {
    let is_x86 = memchr::memmem::find(text.bytes(), b"\tretq").or(memchr::memmem::find(text.bytes(), b"(%r")).is_some();
    let mut asm = Asm { files: HashMap::new(), is_amd: false, is_x86, captured };
    let mut definitions: Vec<Definition> = Vec::new();
    let (mut declared, mut last_label) = (None, None);
    let (mut in_function, mut in_debug) = (false, false);
    for (index, line) in text.lines() {
        // Most lines are instructions.
        if line.starts_with('\t') && !line.starts_with("\t.") {
            continue;
        }
        match split(line) {
            (".file", rest) => {
                let path: PathBuf = c_strings(rest).into_iter().take(2).collect();
                asm.files.extend(split(rest).0.parse().ok().zip(program.source_file(&path)));
            }
            (".amdgcn_target", _) => asm.is_amd = true,
            (".type", rest) if rest.ends_with("function") => {
                declared = rest.rsplit_once(',').map(|(name, _)| name.trim_matches('"'));
            }
            (".size", _) if in_function => {
                in_function = false;
                definitions.last_mut().into_iter().for_each(|function| function.lines.end = index + 1);
            }
            _ if in_function => {}
            (".section", rest) => (in_debug, last_label) = (rest.trim_matches('"').starts_with(".debug_"), None),
            (".text" | ".data" | ".bss", _) => (in_debug, last_label) = (false, None),
            (directive, _) if DATA.contains(&directive) && !in_debug => match last_label.take() {
                Some((name, start)) => {
                    definitions.push(Definition {
                        name: String::from(name),
                        lines: start..index + 1,
                        is_function: false,
                    });
                }
                None => {
                    let continued = definitions.last_mut().filter(|data| !data.is_function && data.lines.end == index);
                    continued.into_iter().for_each(|data| data.lines.end = index + 1);
                }
            },
            _ => match label(line) {
                Some(name) if Some(name) == declared => {
                    (in_function, last_label) = (true, None);
                    definitions.push(Definition { name: name.into(), lines: index..text.len(), is_function: true });
                }
                // `NAME$local` is a second name for what `NAME` has just labelled.
                Some(name) if !name.ends_with("$local") => last_label = Some((name, index)),
                _ => {}
            },
        }
    }
    Part::new(text, definitions, asm)
}

impl Asm {
    /// A line's code and its comment.
    fn uncomment<'t>(&self, line: &'t str) -> (&'t str, &'t str) {
        let comment = if self.is_amd { line.split_once(';') } else { line.split_once("# ").or(line.split_once("//")) };
        comment.map_or((line.trim_ascii(), ""), |(code, comment)| (code.trim_ascii(), comment.trim_ascii()))
    }

    fn loc(&self, operands: &str) -> Loc {
        let mut numbers = operands.split_ascii_whitespace().map(|number| number.parse().unwrap_or(0));
        let [file, line, column] = [(); 3].map(|()| numbers.next().unwrap_or(0));
        Loc { place: self.files.get(&file).filter(|_| line > 0).map(|&file| Place { file, line }), line, column }
    }

    /// The symbols and labels among the operands.
    fn symbols<'t>(&self, operands: &'t str) -> impl Iterator<Item = &'t str> {
        let is_symbol = |&(at, word): &(usize, &str)| match self.is_amd {
            // AMD's registers and modifiers are bare words. A symbol has a relocation after it.
            true => word.starts_with('.') || operands[at + word.len()..].trim_start_matches('"').starts_with('@'),
            false => !operands[..at].ends_with('%'),
        };
        words(operands).filter(is_symbol).map(|(_, word)| word.trim_start_matches('$'))
    }

    /// Matches the `.loc`s of a function with its rows in the code object.
    fn locate(&self, locs: &[Loc], found: Option<(&Code, Range<u64>)>, program: &dyn Program) -> Vec<Located> {
        let plain = |loc: &Loc| loc.place.map(Trace::at);
        let Some((code, addresses)) = found else { return locs.iter().map(|loc| (plain(loc), None)).collect() };
        let rows = code.map.rows(addresses).iter().map(|row| {
            let loc = Loc { place: program.place(&row.file, row.line), line: row.line, column: row.column };
            (loc, row.code.clone())
        });
        let rows: Vec<_> = rows.collect();
        if rows.iter().map(|(loc, _)| loc).eq(locs) {
            let locate = |(loc, row): (Loc, Range<u64>)| {
                let trace = if row.is_empty() { None } else { code.trace(row.start, program) };
                (trace.or_else(|| plain(&loc)), Some(row).filter(|_| self.captured))
            };
            return rows.into_iter().map(locate).collect();
        }

        // The assembly was generated again and came out differently. Keep what all rows of one column agree on.
        let mut stacks = HashMap::<Loc, Rc<Trace>>::new();
        for (loc, row) in rows.into_iter().filter(|(loc, row)| loc.line > 0 && !row.is_empty()) {
            let Some(trace) = code.trace(row.start, program) else { continue };
            let known = stacks.entry(loc).or_insert_with(|| trace.clone());
            if *known != trace {
                let same = known.inlined.iter().zip(&trace.inlined).take_while(|(a, b)| a == b).count();
                let mut inlined = known.inlined[..same].to_vec();
                inlined.extend(known.inlined.get(same).map(|next| Inlining { call: None, ..next.clone() }));
                *known = Rc::new(Trace { place: known.place, inlined });
            }
        }
        locs.iter().map(|loc| (stacks.get(loc).cloned().or_else(|| plain(loc)), None)).collect()
    }
}

impl Syntax for Asm {
    fn dialect(&self) -> Dialect {
        match (self.is_amd, self.is_x86) {
            (true, _) => Dialect::Amd,
            (_, true) => Dialect::X86,
            _ => Dialect::Arm,
        }
    }

    fn parse(&self, part: &Part, definition: &Definition, program: &dyn Program) -> Body {
        let (mut lines, mut locs, mut mentions) = (Vec::new(), Vec::new(), Vec::new());
        // For each line, how many `.loc`s have come by then.
        let mut after = Vec::new();
        for (index, raw) in part.text.range(definition.lines.clone()) {
            let (code, comment) = self.uncomment(raw);
            let (first, rest) = split(code);
            lines.push(match first {
                ".loc" => {
                    locs.push(self.loc(rest));
                    Line::new(Kind::Noise, index, "")
                }
                _ if label(raw).is_some() => Line::new(Kind::Label, index, first),
                ".ascii" | ".asciz" | ".string" => {
                    Line::new(Kind::Data, index, raw.trim_ascii().replacen('\t', " ", 1))
                }
                _ if DATA.contains(&first) || first.starts_with(".amdhsa_") => {
                    mentions.extend(words(rest).map(|(_, word)| word));
                    Line::new(Kind::Data, index, format!("{first} {rest}"))
                }
                _ if first.is_empty() || first.starts_with(['.', '#']) || !definition.is_function => {
                    Line::new(Kind::Noise, index, "")
                }
                _ => {
                    mentions.extend(self.symbols(rest));
                    let mut text = code.replace('\t', " ");
                    if comment.contains("-byte") && (comment.ends_with("Spill") || comment.ends_with("Reload")) {
                        text = format!("{text} {} {comment}", if self.is_amd { ';' } else { '#' });
                    }
                    Line { column: locs.last().map_or(0, |loc: &Loc| loc.column), ..Line::new(Kind::Code, index, text) }
                }
            });
            after.push(locs.len());
        }

        let objects = if locs.is_empty() { &[] } else { program.final_code() };
        let mut objects = objects.iter().filter(|code| code.kernel == part.kernel);
        let found = objects.find_map(|code| Some((&**code, code.function(&definition.name)?.code.clone())));
        let located = self.locate(&locs, found, program);
        let targets: HashSet<_> = mentions.iter().copied().filter(|name| *name != definition.name).collect();
        for (line, after) in lines.iter_mut().zip(after) {
            let name = line.text.trim_end_matches(':');
            if line.kind == Kind::Code && after > 0 {
                (line.trace, line.row) = located[after - 1].clone();
            } else if line.kind == Kind::Label && !name.starts_with(".LBB") && !targets.contains(name)
                || name.starts_with(".Lpost_getpc")
            {
                line.kind = Kind::Noise;
            }
        }
        let mentions = mentions.into_iter().map(|name| name.trim_end_matches("$local").into());
        Body { lines, mentions: mentions.collect(), ..Body::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Example, shown, text};
    use crate::{Language, Listing};

    fn listing(assembly: &str) -> Listing {
        Listing::new(Language::Assembly, vec![Part::assembly(text(assembly), true, &Example)], &Example)
    }

    #[test]
    fn instructions_get_the_users_lines_and_keep_only_spill_comments() {
        let listing = listing(
            "\t.amdgcn_target \"gfx942\"\n\t.file\t1 \"/src\" \"k.cl\"\n\t.file\t2 \"/lib\" \"ocml.cl\"\n\
            \t.type\tk,@function\nk: ; @k\n\t.loc\t1 4 2\n.Ltmp0:\n\ts_mov_b32 s0, 1 ; implicit\n.LBB0_1:\n\
            \t.loc\t2 70 0\n\tscratch_store_dword off, v0 ; 4-byte Folded Spill\n\t.size\tk, .-k\n",
        );
        let expected =
            [("s_mov_b32 s0, 1", 4), (".LBB0_1:", 0), ("scratch_store_dword off, v0 ; 4-byte Folded Spill", 0)];
        assert_eq!(shown(&listing.kernel("k", &Example)[0]), expected);
    }

    #[test]
    fn a_kernel_uses_the_symbols_that_it_names_and_no_register() {
        let function =
            |name: &str, code: &str| format!("\t.type\t{name},@function\n{name}:\n\t{code}\n\t.size\t{name}, 1\n");
        let functions = [("rax", "retq"), ("f", "movl .LCPI0_0(%rip), %eax"), ("k", "movq $f, %rax")];
        let listing =
            listing(&(functions.map(|(name, code)| function(name, code)).concat() + ".LCPI0_0:\n\t.long\t7\n"));
        let names: Vec<_> = listing.kernel("k", &Example).iter().map(|item| item.name).collect();
        assert_eq!(names, ["k", "f", ".LCPI0_0"]);
    }
}
