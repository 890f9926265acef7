//! The user's functions after each pass of the compiler that changed them.
//!
//! The archive is a row of Zstandard frames, so `zstd -d` gives its text. Each frame is of one function, and starts with
//! `;; function NAME`. After that, `;; ir N PASS`, `;; loop N PASS` or `;; machine N PASS` stands over each dump. `N`
//! orders the dumps of all functions, and a dump with no pass is what the compiler started from.

mod lines;
mod pack;
mod scope;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::rc::Rc;

pub use lines::{Fate, Fates};
pub use pack::pack;
pub use scope::likely_functions;

use crate::compare::Difference;
use crate::{Dialect, Inlining, Kind, Line, Program, Trace, ir};

const FUNCTION: &str = ";; function ";
/// The most text that the dumps of one kernel may unpack to.
const MAX_TEXT: u64 = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Ir,
    /// Only the loop that the pass ran on, or nothing if that is gone.
    Loop,
    Machine,
}

impl Form {
    fn mark(self) -> &'static str {
        [";; ir ", ";; loop ", ";; machine "][self as usize]
    }
}

/// One function after one pass.
pub struct Dump {
    /// Its place among all that the compiler printed.
    pub order: usize,
    pub function: Rc<str>,
    /// Empty for what the compiler starts from: as the front end made it, and again after linking.
    pub pass: String,
    pub form: Form,
    /// None if the function has been removed.
    pub lines: Vec<Line>,
    /// For each line whose source was not printed, the number of its metadata. Equal numbers mean the same source.
    unplaced: Vec<Option<u32>>,
    /// The functions that it calls.
    pub calls: Vec<String>,
}

/// A dump that differs from the one before it.
pub struct Step {
    pub dump: usize,
    /// The function's last whole dump before it.
    pub before: Option<usize>,
    /// The steps of the loop passes since then, whose changes it has too.
    pub loops: Vec<usize>,
}

/// An archive, of which only the names have been read.
pub struct Archive<'a>(BTreeMap<String, Vec<&'a [u8]>>);

fn damaged(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what)
}

impl<'a> Archive<'a> {
    pub fn open(mut bytes: &'a [u8]) -> io::Result<Self> {
        let mut frames = BTreeMap::<_, Vec<_>>::new();
        while !bytes.is_empty() {
            let size = zstd::zstd_safe::find_frame_compressed_size(bytes).ok();
            let frame = size.and_then(|size| bytes.split_off(..size)).ok_or_else(|| damaged("a frame is cut short"))?;
            let mut first = String::new();
            BufReader::with_capacity(1, zstd::Decoder::with_buffer(frame)?.take(1 << 16)).read_line(&mut first)?;
            let name = first.strip_prefix(FUNCTION).ok_or_else(|| damaged("a frame names no function"))?;
            frames.entry(name.trim_end().into()).or_default().push(frame);
        }
        Ok(Self(frames))
    }

    /// The dumps of these functions and, `with_callees`, of the user's functions that they call at any time.
    pub fn history(&self, functions: &[&str], with_callees: bool, program: &dyn Program) -> io::Result<History> {
        let mut pending: Vec<_> = functions.iter().map(|&name| name.to_owned()).collect();
        let (mut seen, mut dumps, mut allowance): (HashSet<_>, Vec<Dump>, _) =
            (pending.iter().cloned().collect(), Vec::new(), MAX_TEXT);
        let mut traces = HashMap::new();
        while let Some(name) = pending.pop() {
            let first = dumps.len();
            for &frame in self.0.get(&name).into_iter().flatten() {
                let mut text = String::new();
                allowance -= zstd::Decoder::with_buffer(frame)?.take(allowance).read_to_string(&mut text)? as u64;
                if allowance == 0 {
                    return Err(damaged("the passes of one kernel unpack to more than 1 GiB"));
                }
                parse(&name.as_str().into(), &text, &mut dumps, &mut traces, program);
            }
            let callees = dumps[first..].iter().flat_map(|dump| &dump.calls).filter(|_| with_callees);
            pending
                .extend(callees.filter(|&callee| self.0.contains_key(callee) && seen.insert(callee.clone())).cloned());
        }
        dumps.sort_by(|a, b| (a.order, &a.function).cmp(&(b.order, &b.function)));
        Ok(History::new(dumps))
    }

    pub fn functions(&self) -> Vec<&str> {
        self.0.keys().map(String::as_str).collect()
    }

    /// The functions that a kernel was made into.
    pub fn functions_of(&self, kernel: &str, program: &dyn Program) -> Vec<&str> {
        self.functions().into_iter().filter(|name| program.kernel_of(name) == Some(kernel)).collect()
    }
}

/// `k.h:5:12 @[ k.cl:14:16 ]`. `None` if it is no such comment.
fn places(comment: &str, program: &dyn Program) -> Option<Option<Rc<Trace>>> {
    let place = |text: &str| {
        let (rest, last) = text.trim_end_matches([' ', ']']).rsplit_once(':')?;
        let (path, line) =
            rest.rsplit_once(':').filter(|(_, line)| line.parse::<u32>().is_ok()).unwrap_or((rest, last));
        Some(program.place(Path::new(path), line.parse().ok()?))
    };
    let mut users = comment.split(" @[ ").map(place).collect::<Option<Vec<_>>>()?.into_iter().flatten();
    let first = users.next();
    let inlined = users.map(|call| Inlining { function: String::new(), call: Some(call) }).collect();
    Some(first.map(|place| Rc::new(Trace { place, inlined })))
}

/// `traces` has the comments that have been read.
fn parse(
    function: &Rc<str>,
    text: &str,
    dumps: &mut Vec<Dump>,
    traces: &mut HashMap<String, Option<Option<Rc<Trace>>>>,
    program: &dyn Program,
) {
    for raw in text.lines().skip(1) {
        let mut forms = [Form::Ir, Form::Loop, Form::Machine].into_iter();
        if let Some((form, rest)) = forms.find_map(|form| Some((form, raw.strip_prefix(form.mark())?))) {
            let (order, pass) = rest.split_once(' ').unwrap_or((rest, ""));
            let (lines, unplaced, calls) = Default::default();
            dumps.push(Dump {
                order: order.parse().unwrap_or(0),
                function: function.clone(),
                pass: pass.into(),
                form,
                lines,
                unplaced,
                calls,
            });
            continue;
        }
        let Some(dump) = dumps.last_mut() else { continue };
        // Around register allocation, each line of machine IR starts with its position.
        let raw = raw.split_once('\t').filter(|(slot, _)| slot.len() < 12).map_or(raw, |(_, rest)| rest);
        let (code, comment) = raw.rsplit_once("; ").unwrap_or((raw, ""));
        if !traces.contains_key(comment) {
            traces.insert(comment.into(), places(comment, program));
        }
        let trace = traces[comment].clone();
        let code = if trace.is_some() || !raw.starts_with(' ') { code } else { raw }.trim_ascii();
        let is_note = ["successors:", "liveins:", "fi#"].iter().any(|start| code.starts_with(start));
        let kind = if raw.starts_with(' ') && !is_note { Kind::Code } else { Kind::Label };
        let text = match (dump.form, code.split_once(" debug-location !")) {
            _ if code.is_empty() => continue,
            (Form::Machine, Some((before, after))) => {
                before.trim_end_matches(',').to_owned() + after.trim_start_matches(|c: char| c.is_ascii_digit())
            }
            (Form::Machine, None) => code.into(),
            _ => ir::tidy(code),
        };
        if kind == Kind::Code
            && let Some((_, callee)) = text.split_once('@')
        {
            dump.calls.push(ir::name(callee));
        }
        let number = code.rsplit_once("!dbg !").and_then(|(_, rest)| ir::number(rest));
        dump.unplaced.push(number.filter(|_| trace.is_none() && kind == Kind::Code));
        dump.lines.push(Line { trace: trace.flatten(), ..Line::new(kind, 0, text) });
    }
}

pub struct History {
    /// In the order in which the compiler printed them.
    pub dumps: Vec<Dump>,
    pub steps: Vec<Step>,
}

impl Dump {
    pub fn instructions(&self) -> usize {
        self.lines.iter().filter(|line| line.kind == Kind::Code).count()
    }
}

impl History {
    fn new(dumps: Vec<Dump>) -> Self {
        let (mut steps, mut last) = (Vec::new(), HashMap::<_, (Option<usize>, Vec<usize>)>::new());
        for (index, dump) in dumps.iter().enumerate() {
            let (whole, loops) = last.entry(&dump.function).or_default();
            if dump.form == Form::Loop {
                loops.push(steps.len());
                steps.push(Step { dump: index, before: None, loops: Vec::new() });
                continue;
            }
            let (before, loops) = (whole.replace(index), std::mem::take(loops));
            // A pass may change only what is not shown, such as attributes, or only another function of the module.
            if before.is_none_or(|before| {
                !dumps[before].lines.iter().map(|it| &it.text).eq(dump.lines.iter().map(|it| &it.text))
            }) {
                steps.push(Step { dump: index, before, loops });
            }
        }
        Self { dumps, steps }
    }

    /// `None` where there is nothing in the same form to compare with.
    pub fn difference(&self, step: &Step) -> Option<Difference<'_>> {
        let (old, new) = (&self.dumps[step.before?], &self.dumps[step.dump]);
        let dialect = if new.form == Form::Machine { Dialect::Other } else { Dialect::Ir };
        (old.form == new.form)
            .then(|| Difference::of_lines(&Vec::from_iter(&old.lines), &Vec::from_iter(&new.lines), dialect, true))
    }
}
