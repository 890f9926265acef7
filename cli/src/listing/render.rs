//! Listings as text for a terminal.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use kernel_listing::compare::Change;
use kernel_listing::{Dialect, Item, Kind, Line, Listing, Place, Program, Trace};

use super::View;
use crate::findings::names;
use crate::output::{FAINT, STRONG, clean};

pub const PLACE: Style = AnsiColor::Cyan.on_default();
pub const SOURCE: Style = AnsiColor::Yellow.on_default();
pub const REMOVED: Style = AnsiColor::Red.on_default();
pub const ADDED: Style = AnsiColor::Green.on_default();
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

/// `blur.cl:14  sum += in[i];`
pub fn place(place: Option<Place>, view: &View<'_>) -> String {
    let Some(place) = place else { return format!("{FAINT}(no line){FAINT:#}") };
    let (label, source) = (view.sources.label(place), view.sources.line(place).trim());
    let source = if source.is_empty() { String::new() } else { format!("  {SOURCE}{}{SOURCE:#}", code(source)) };
    format!("{PLACE}{}{PLACE:#}{source}", clean(&label))
}

/// A line of a hunk, after its `-`, `+` or space.
pub fn signed((sign, line): &Change<'_>) -> String {
    format!("{sign}{}{}", if line.kind == Kind::Label { " " } else { "   " }, line.text)
}

/// Such a line in its colour.
pub fn change(signed: &str) -> String {
    let style = match signed.as_bytes().first() {
        Some(b'-') => REMOVED,
        Some(b'+') => ADDED,
        _ => Style::new(),
    };
    format!("{style}{}{style:#}\n", code(signed))
}

/// The first row of a table.
pub fn header<'t>(titles: impl IntoIterator<Item = &'t str>) -> Vec<String> {
    titles.into_iter().map(|title| format!("{FAINT}{title}{FAINT:#}")).collect()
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
        self.lines_with_margin(item, wanted, |_| String::new());
    }

    /// `margin` gives what goes before the instruction with this index.
    pub fn lines_with_margin(
        &mut self,
        item: &Item<'_>,
        wanted: impl Fn(&Line) -> bool,
        margin: impl Fn(usize) -> String,
    ) {
        let has_source = item.lines.iter().any(|line| line.trace.is_some());
        let (mut above, mut skipped) = (None, false);
        for (index, line) in item.lines.iter().enumerate() {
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
            self.line(item, line, &margin(index));
        }
    }

    fn source(&mut self, trace: Option<&Trace>) {
        _ = write!(self.text, "  {}", place(trace.map(|trace| trace.place), self.view));
        if let Some(trace) = trace.filter(|trace| !trace.inlined.is_empty()) {
            _ = write!(self.text, "  {INLINED}[{}]{INLINED:#}", clean(&inlined(trace, self.view)));
        }
        self.text.push('\n');
    }

    fn line<'l>(&mut self, item: &Item<'l>, line: &'l Line, margin: &str) {
        let text = code(if self.raw { item.raw(line) } else { &line.text });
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
                let width = if item.dialect == Dialect::X86 { 23 } else { 17 };
                let bytes = line.encoding.as_ref().zip(line.row.as_ref());
                let bytes = bytes.map(|(bytes, row)| format!("{FAINT}{:5x}  {bytes:width$}{FAINT:#}  ", row.start));
                let bytes = bytes.unwrap_or_default();
                writeln!(self.text, "{indent}{margin}{bytes}{before}{MNEMONIC}{mnemonic}{MNEMONIC:#}{operands}")
            }
        };
    }

    fn c<'l>(&mut self, item: &Item<'l>, line: &'l Line) {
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
