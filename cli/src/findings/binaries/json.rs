//! Everything, for scripts. `docs/formats.md` describes the keys.

use std::io::{self, Write};

use kernel_trace::finding::Verdict;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use super::changes::Comparison;
use super::results::{Results, Skip, Totals};
use crate::findings::json::Escaping;

/// How many objects are made into text side by side, and held until they are written.
const BATCH: usize = 32;

/// All but the objects.
#[derive(Serialize)]
struct Summary<'a> {
    format: u32,
    passed: bool,
    totals: Totals,
    not_checked: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    skipped: Option<&'a [Skip]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    baseline: Option<&'a Comparison>,
}

pub fn write(out: &mut dyn Write, results: &Results, verbose: bool) -> io::Result<()> {
    let summary = Summary {
        format: 1,
        passed: results.verdict() == Verdict::Passed,
        totals: results.totals(),
        not_checked: &results.troubles,
        skipped: verbose.then_some(&results.skipped),
        baseline: results.comparison.as_ref(),
    };
    let mut out = Escaping(out);
    let summary = serde_json::to_string_pretty(&summary)?;
    write!(out, "{},\n  \"objects\": [", summary.trim_end_matches('}').trim_end())?;
    let mut separator = "\n    ";
    for batch in results.checked.chunks(BATCH) {
        let texts: Vec<_> = match batch {
            // Starting the thread pool takes longer than writing one small object.
            [only] => vec![by_kernel(&only.object)],
            _ => batch.par_iter().map(|checked| by_kernel(&checked.object)).collect(),
        };
        for text in texts {
            out.write_all(std::mem::replace(&mut separator, ",\n    ").as_bytes())?;
            out.write_all(&text?)?;
        }
    }
    writeln!(out, "\n  ]\n}}")
}

/// An object with a line for each kernel and each finding, so that two baselines can be compared as text.
fn by_kernel(object: &dwarf_check::Object) -> serde_json::Result<Vec<u8>> {
    let mut text = Vec::with_capacity(512 * object.kernels.len());
    object.serialize(&mut Serializer::with_formatter(&mut text, ByKernel { arrays: 0 }))?;
    Ok(text)
}

struct ByKernel {
    /// How many arrays are open.
    arrays: usize,
}

impl Formatter for ByKernel {
    fn begin_array<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.arrays += 1;
        out.write_all(b"[")
    }

    fn end_array<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.arrays -= 1;
        out.write_all(b"]")
    }

    fn begin_array_value<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        out.write_all(match (self.arrays, first) {
            (1, true) => b"\n      ",
            (1, false) => b",\n      ",
            (_, true) => b"",
            (_, false) => b", ",
        })
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        if first { Ok(()) } else { out.write_all(b", ") }
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(b": ")
    }
}
