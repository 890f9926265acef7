//! Printing. Results go to stdout and our own messages to stderr; `NO_COLOR` and a closed pipe are respected.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::io::{self, ErrorKind, Write};

use anstyle::{AnsiColor, Style};

pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();

/// Prints a line of the result.
macro_rules! outln {
    ($($format:tt)*) => { $crate::output::print(&(format!($($format)*) + "\n")) };
}

/// Prints a line of progress or advice.
macro_rules! note {
    ($($format:tt)*) => { $crate::output::message(format_args!($($format)*)) };
}

/// `text` without its colour, unless stdout wants it. Dropping it while writing would take a system call for each line.
pub fn for_stdout(text: &str) -> Cow<'_, str> {
    match anstream::AutoStream::choice(&io::stdout()) {
        anstream::ColorChoice::Never => anstream::adapter::strip_str(text).collect(),
        _ => text.into(),
    }
}

/// Writes to stdout, dropping colour where it is unwanted. A reader that has left changes no exit status.
pub fn print(text: &str) -> io::Result<()> {
    match io::stdout().write_all(for_stdout(text).as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

pub fn json(value: &impl serde::Serialize) -> io::Result<()> {
    // JSON escapes C0 controls itself. C1 controls and the like, which only strings can hold, get its escapes too.
    let escape = |c: char| if c > '~' && is_unsafe(c) { format!("\\u{:04x}", c as u32) } else { c.into() };
    let text = serde_json::to_string_pretty(value)?.replace('\x7f', "\\u007f");
    print(&(if text.is_ascii() { text } else { text.chars().map(escape).collect() } + "\n"))
}

pub fn message(line: fmt::Arguments<'_>) {
    _ = writeln!(anstream::stderr(), "{line}");
}

pub fn warning(text: impl Display) {
    note!("{WARNING}warning:{WARNING:#} {}", lines(&text.to_string()));
}

pub fn error(text: impl Display) {
    note!("{BAD}error:{BAD:#} {}", lines(&text.to_string()));
}

/// Controls, and the marks that reorder text around them.
pub fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape(text: &str, is_unsafe: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&is_unsafe) {
        return text.into();
    }
    text.chars().map(|c| if is_unsafe(c) { c.escape_default().collect() } else { c.to_string() }).collect()
}

/// Somebody else's text, made harmless for one line of a terminal.
pub fn clean(text: &str) -> Cow<'_, str> {
    escape(text, is_unsafe)
}

/// As [`clean`], keeping line ends and tabs.
pub fn lines(text: &str) -> String {
    escape(&text.replace("\r\n", "\n"), |c| is_unsafe(c) && c != '\n' && c != '\t').into_owned()
}

/// One word of a command line that the user may copy into a shell.
pub fn shell_word(word: &str) -> String {
    clean(&shlex::try_quote(word).unwrap_or(word.into())).into_owned()
}

/// `1 kernel`, `2 kernels`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Three digits of a time: `1.25 s`, `36.0 ms`, `410 µs`.
pub fn duration(seconds: f64) -> String {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds >= 0.9995 * size).unwrap_or(units[2]);
    let decimals = [99.95, 9.995].into_iter().filter(|&limit| seconds / size < limit).count();
    format!("{:.decimals$} {unit}", seconds / size)
}

/// Rows of cells as lines with aligned columns. Cells may hold colour.
pub fn table(rows: &[Vec<String>]) -> String {
    table_with_figures(rows, 0..0)
}

/// The same, with these columns aligned on the right.
pub fn table_with_figures(rows: &[Vec<String>], figures: std::ops::Range<usize>) -> String {
    let width = |cell: &String| anstream::adapter::strip_str(cell).to_string().chars().count();
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let widest = |column| rows.iter().filter_map(|row| row.get(column)).map(width).max().unwrap_or(0);
    let widths: Vec<_> = (0..columns).map(widest).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, full))| {
            let gap = " ".repeat(full - width(cell));
            if figures.contains(&column) { format!("{gap}{cell}  ") } else { format!("{cell}{gap}  ") }
        });
        format!("{}\n", cells.collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}
