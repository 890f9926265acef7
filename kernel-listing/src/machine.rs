//! A code object as a listing: for each function, which addresses came from which line.

use std::ops::Range;
use std::rc::Rc;

use crate::{Body, Code, Definition, Kind, Line, Part, Program, Syntax, Trace};

struct Machine(Rc<Code>);

impl Part {
    /// A code object.
    pub fn machine(code: Rc<Code>) -> Self {
        let functions = code.map.functions().iter();
        let definitions = functions.map(|f| Definition { name: f.name.clone(), lines: 0..0, is_function: true });
        Self::new(Rc::default(), definitions.collect(), Machine(code.clone())).for_kernel(code.kernel.clone())
    }
}

impl Syntax for Machine {
    fn parse(&self, _part: &Part, definition: &Definition, program: &dyn Program) -> Body {
        let Self(code) = self;
        let Some(function) = code.function(&definition.name) else { return Body::default() };
        let mut runs: Vec<(Range<u64>, Option<Rc<Trace>>)> = vec![(function.code.clone(), None)];
        for row in code.map.rows(function.code.clone()).iter().filter(|row| !row.code.is_empty()) {
            let trace = code.trace(row.code.start, program);
            if let Some((last, _)) = runs.last_mut().filter(|(_, last)| *last != trace) {
                last.end = row.code.start;
                runs.push((row.code.start..function.code.end, trace));
            }
        }
        let lines = runs.into_iter().filter(|(run, _)| !run.is_empty()).map(|(run, trace)| {
            let size = run.end - run.start;
            let text = format!("{:#x}..{:#x}  {size} byte{}", run.start, run.end, if size == 1 { "" } else { "s" });
            Line { trace, row: Some(run), ..Line::new(Kind::Code, 0, text) }
        });
        let mentions = function.calls.iter().map(|&callee| code.map.functions()[callee].name.clone());
        Body { lines: lines.collect(), mentions: mentions.collect() }
    }
}
