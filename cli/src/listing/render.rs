//! Listings as text for a terminal.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use kernel_listing::{Item, Kind, Language, Line, Listing, Program, Trace};

use super::View;
use crate::findings::names;
use crate::output::{FAINT, STRONG, clean};

pub const PLACE: Style = AnsiColor::Cyan.on_default();
pub const SOURCE: Style = AnsiColor::Yellow.on_default();
const INLINED: Style = AnsiColor::Magenta.on_default();
const MNEMONIC: Style = AnsiColor::Blue.on_default().bold();
const LABEL: Style = AnsiColor::Green.on_default();

/// Somebody else's line of code, made harmless, with its tabs as spaces.
pub fn code(line: &str) -> String {
    let mut text = String::new();
    let mut pieces = line.split('\t').peekable();
    while let Some(piece) = pieces.next() {
        let piece = clean(piece);
        text += &piece;
        if pieces.peek().is_some() {
            text.extend(std::iter::repeat_n(' ', 8 - piece.chars().count() % 8));
        }
    }
    text
}

/// `square inlined at blur.cl:6, in weight inlined at blur.cl:14`
pub fn inlined(trace: &Trace, view: &View<'_>) -> String {
    let calls = trace.inlined.iter().map(|inlining| {
        let place = inlining.call.map(|call| format!(" at {}", view.sources.label(call))).unwrap_or_default();
        format!("{} inlined{place}", names::short(&inlining.function))
    });
    calls.collect::<Vec<_>>().join(", in ")
}

pub struct Printer<'v> {
    view: &'v View<'v>,
    listing: &'v Listing,
    /// Whether to print every line, as the file has it.
    raw: bool,
    /// The source file of the last line of C.
    file: Option<usize>,
    pub text: String,
}

impl<'v> Printer<'v> {
    pub fn new(view: &'v View<'v>, listing: &'v Listing, raw: bool) -> Self {
        Self { view, listing, raw, file: None, text: String::new() }
    }

    /// Starts a definition: under its name, unless it is C, which says its name itself.
    pub fn heading(&mut self, item: &Item<'_>) {
        if !self.text.is_empty() {
            self.text.push('\n');
        }
        if !self.listing.is_c() {
            let remark = match self.view.kernel_of(item.name) {
                Some(kernel) if kernel == item.name => "kernel".into(),
                Some(kernel) => format!("kernel {}", clean(kernel)),
                None if !item.is_function => "data".into(),
                None => if item.is_users { "function" } else { "library function" }.into(),
            };
            // Built-in and `overloadable` functions have C++ names.
            let demangled = Some(names::full(item.name)).filter(|full| full != item.name);
            let signature = demangled.map(|text| format!(" {}", clean(&text))).unwrap_or_default();
            _ = writeln!(self.text, "{STRONG}{}{STRONG:#}  {FAINT}{remark}{signature}{FAINT:#}", clean(item.name));
        }
    }

    /// Prints those lines of `item` that are wanted, each run of them under its source line.
    pub fn lines(&mut self, item: &Item<'_>, wanted: impl Fn(&Line) -> bool) {
        let has_source = item.lines.iter().any(|line| line.trace.is_some());
        let (mut above, mut skipped) = (None, false);
        for line in item.lines {
            if !(self.raw || line.is_shown()) {
                continue;
            }
            if !wanted(line) {
                skipped = true;
                continue;
            }
            if self.listing.is_c() {
                self.c(item, line);
                continue;
            }
            if (line.kind == Kind::Code || line.trace.is_some()) && has_source {
                if above != Some(&line.trace) {
                    self.source(line.trace.as_deref());
                } else if skipped {
                    _ = writeln!(self.text, "      {FAINT}...{FAINT:#}");
                }
                (above, skipped) = (Some(&line.trace), false);
            }
            self.line(item, line);
        }
    }

    fn source(&mut self, trace: Option<&Trace>) {
        let Some(trace) = trace else {
            _ = writeln!(self.text, "  {FAINT}(no line){FAINT:#}");
            return;
        };
        let (label, source) = (self.view.sources.label(trace.place), self.view.sources.line(trace.place));
        _ = write!(self.text, "  {PLACE}{}{PLACE:#}  {SOURCE}{}{SOURCE:#}", clean(&label), code(source.trim()));
        if !trace.inlined.is_empty() {
            _ = write!(self.text, "  {INLINED}[{}]{INLINED:#}", clean(&inlined(trace, self.view)));
        }
        self.text.push('\n');
    }

    fn line(&mut self, item: &Item<'_>, line: &Line) {
        let is_machine = self.listing.language == Language::Machine;
        let text = code(if self.raw && !is_machine { item.raw(line) } else { &line.text });
        _ = match line.kind {
            Kind::Noise | Kind::Data => writeln!(self.text, "    {FAINT}{text}{FAINT:#}"),
            Kind::Label => writeln!(self.text, "    {LABEL}{text}{LABEL:#}"),
            Kind::Code => {
                // In IR the operation comes after the name of its result.
                let result =
                    text.split_once(" = ").filter(|_| self.listing.is_ir()).map_or(0, |(name, _)| name.len() + 3);
                let (before, rest) = text.split_at(text.len() - text[result..].trim_start().len());
                let (mnemonic, operands) = rest.split_at(rest.find(' ').unwrap_or(rest.len()));
                let indent = if self.raw { "    " } else { "      " };
                writeln!(self.text, "{indent}{before}{MNEMONIC}{mnemonic}{MNEMONIC:#}{operands}")
            }
        };
    }

    fn c(&mut self, item: &Item<'_>, line: &Line) {
        let Some(trace) = &line.trace else {
            _ = writeln!(self.text, "       {FAINT}{}{FAINT:#}", code(item.raw(line)));
            return;
        };
        if self.file.replace(trace.place.file) != Some(trace.place.file) {
            _ = writeln!(self.text, "{STRONG}{}{STRONG:#}", clean(&self.view.sources.names()[trace.place.file]));
        }
        let gap = if line.text.is_empty() { "" } else { "  " };
        _ = writeln!(self.text, "{PLACE}{:5}{PLACE:#}{gap}{}", trace.place.line, code(&line.text));
    }
}
