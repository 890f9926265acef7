//! A code object as a listing: for each function, which addresses came from which line.

use std::ops::Range;
use std::rc::Rc;

use super::{Body, Code, Definition, Kind, Line, Part, Syntax, Trace, View};
use crate::output::count;

struct Machine(Rc<Code>);

pub fn index(code: Rc<Code>) -> Part {
    let functions = code.map.functions().iter();
    let definitions = functions.map(|f| Definition { name: f.name.clone(), lines: 0..0, is_function: true }).collect();
    Part { text: Rc::default(), kernel: code.kernel.clone(), definitions, syntax: Box::new(Machine(code)) }
}

impl Syntax for Machine {
    fn parse(&self, _part: &Part, definition: &Definition, view: &View<'_>) -> Body {
        let Self(code) = self;
        let Some(function) = code.function(&definition.name) else { return Body::default() };
        let mut runs: Vec<(Range<u64>, Option<Rc<Trace>>)> = vec![(function.code.clone(), None)];
        for row in code.map.rows(function.code.clone()).iter().filter(|row| !row.code.is_empty()) {
            let trace = view.trace_at(code, row.code.start);
            if let Some((last, _)) = runs.last_mut().filter(|(_, last)| *last != trace) {
                last.end = row.code.start;
                runs.push((row.code.start..function.code.end, trace));
            }
        }
        let lines = runs.into_iter().filter(|(run, _)| !run.is_empty()).map(|(run, trace)| {
            let text = format!("{:#x}..{:#x}  {}", run.start, run.end, count((run.end - run.start) as usize, "byte"));
            Line { trace, row: Some(run), ..Line::new(Kind::Code, 0, text) }
        });
        let mentions = function.calls.iter().map(|&callee| code.map.functions()[callee].name.clone());
        Body { lines: lines.collect(), mentions: mentions.collect() }
    }
}
