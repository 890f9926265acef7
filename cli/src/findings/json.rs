//! Everything, for scripts. `docs/check.md` describes the keys.

use std::io::{self, Write};

use dwarf_check::Object;
use serde::Serialize;

use super::{Results, Totals, Verdict};

#[derive(Serialize)]
struct Document<'a> {
    format: u32,
    passed: bool,
    totals: Totals,
    not_checked: &'a [String],
    objects: Vec<&'a Object>,
}

pub fn write(out: &mut dyn Write, results: &Results) -> io::Result<()> {
    let document = Document {
        format: 1,
        passed: results.verdict() == Verdict::Passed,
        totals: results.totals(),
        not_checked: &results.troubles,
        objects: results.objects().collect(),
    };
    write_document(out, &document)
}

/// Writes JSON that is also safe to show in a terminal, without holding all of it in memory.
pub fn write_document(out: &mut dyn Write, document: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(Escaping(&mut *out), document)?;
    writeln!(out)
}

/// JSON itself escapes only the first 32 control characters. The others can occur only inside strings, and the
/// serialiser writes whole characters.
struct Escaping<W>(W);

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.iter().all(|&byte| byte < 0x7f) {
            return self.0.write(bytes);
        }
        for c in String::from_utf8_lossy(bytes).chars() {
            if c >= '\x7f' && crate::output::is_unsafe(c) {
                write!(self.0, "\\u{:04x}", u32::from(c))?;
            } else {
                write!(self.0, "{c}")?;
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
