//! What a probe can ask and make while a function is rewritten: variables, sites, and quotes of the source.

use std::fmt::Display;
use std::ops::Range;

use serde::Serialize;

use super::text::{STATE, UNKNOWN};
use crate::finding::{Code, Facts, Finding};
use crate::front::text::Text;
use crate::front::types::{Type, Types};
use crate::options::Options;
use crate::regions::Regions;
use crate::sites::{Gap, Meaning, Sites};

/// How probes are put in, from the way that runs fastest to the one that compiles fastest.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Style {
    /// They are inlined, and loops may be unrolled, copied and vectorised.
    #[default]
    Optimised,
    /// They are inlined, and no code is multiplied.
    Inlined,
    Calls,
}

/// What is gathered from all units.
#[derive(Default)]
pub(crate) struct Program {
    pub sites: Sites,
    pub regions: Regions,
    /// The most parameters that a kernel has.
    pub parameters: usize,
    /// Whether any pointer's buffer is to be found by its address.
    pub looks_up: bool,
    pub style: Style,
    /// Whether its size alone would give it the fastest style.
    pub is_small: bool,
    /// The site of the first atomic function whose effect depends on the order of the work-items.
    pub free_order: Option<usize>,
    /// Whether it has any [`Vote`](super::Vote).
    pub has_votes: bool,
    /// Whether any variable or local memory may be read before it is set.
    pub has_unset: bool,
    /// Whether code that is not followed may hold a barrier.
    pub has_unseen_barriers: bool,
}

/// What is added to the function that is being rewritten.
#[derive(Default)]
pub(crate) struct FunctionText {
    pub name: String,
    /// Its place in the text of all units together.
    pub position: usize,
    /// Declarations of ours, for the top of its body.
    pub locals: String,
    pub names_made: usize,
}

pub struct Context<'a> {
    pub options: &'a Options,
    pub(crate) program: &'a mut Program,
    pub(crate) text: &'a Text,
    /// The position of the unit's first byte among all units.
    origin: usize,
    pub(crate) types: Types,
    pub(crate) function: FunctionText,
}

/// All that can be said of a fault whose report has no details.
#[derive(Debug, Serialize)]
struct Undetailed(&'static Code);

impl Facts for Undetailed {
    fn message(&self) -> String {
        format!("the check for {} has failed", self.0)
    }
}

impl<'a> Context<'a> {
    pub(crate) fn new(options: &'a Options, program: &'a mut Program, text: &'a Text, origin: usize) -> Self {
        Self { options, program, text, origin, types: Types::default(), function: FunctionText::default() }
    }

    /// A piece of the source on one line, for people to read.
    pub fn quote(&self, span: &Range<usize>) -> String {
        self.text.quote(span.clone())
    }

    /// The user's file and line.
    pub fn place(&self, at: usize) -> (&'a str, usize) {
        self.text.place(at)
    }

    /// A range of this unit, in the text of all units together.
    pub fn positions(&self, span: &Range<usize>) -> Range<usize> {
        self.origin + span.start..self.origin + span.end
    }

    /// Whether probes are [inlined](crate::Inlining). If not, each should be one call, with no branch around it.
    pub fn is_inlined(&self) -> bool {
        self.program.style != Style::Calls
    }

    pub fn function_name(&self) -> &str {
        &self.function.name
    }

    /// A name that nothing else in the function has.
    pub fn fresh(&mut self) -> String {
        self.function.names_made += 1;
        format!("__ocldbg{}", self.function.names_made)
    }

    /// A new variable that lives as long as the function does.
    pub fn local(&mut self, type_name: &str, value: &str) -> String {
        let name = self.fresh();
        self.function.locals += &format!("{type_name} {name} = {value}; ");
        name
    }

    /// Appends to `code` a new variable with a value, and gives its name.
    pub fn hold(&mut self, code: &mut String, type_name: impl Display, value: &str) -> String {
        let name = self.fresh();
        *code += &format!("{type_name} {name} = ({value}); ");
        name
    }

    /// The region of a pointer whose past is not known.
    pub fn look_up(&mut self, held: &str, of: &Type) -> String {
        if !of.pointee().is_some_and(|pointee| matches!(pointee.space, Some("__global" | "__generic"))) {
            return UNKNOWN.into();
        }
        self.program.looks_up = true;
        format!("__ocldbg_look_up({STATE}, (ulong){held})")
    }

    /// The number of a site whose reports are findings, or 0 if this code is not wanted. `read` is given a report's four
    /// words, unless the program omits them. The kernel may have overwritten them, and `None` says that they make no sense.
    pub fn fault_site<F: Facts + 'static>(
        &mut self,
        at: usize,
        code: &'static Code,
        read: impl Fn(Option<[u64; 4]>, &Regions) -> Option<F> + Send + Sync + 'static,
    ) -> usize {
        if !self.options.codes.contains(&code) {
            return 0;
        }
        let finding = move |words: Option<[u64; 4]>, regions: &Regions| match read(words, regions) {
            Some(facts) => Some(Finding::new(code, facts)),
            None => words.is_none().then(|| Finding::new(code, Undetailed(code))),
        };
        self.site(at, Meaning::Fault(Box::new(finding)))
    }

    /// The number of a site whose reports say that something could not be checked.
    pub fn gap_site(&mut self, at: usize, reason: String) -> usize {
        self.site(at, Meaning::Gap(reason))
    }

    /// The number of a site that the probe [reads](super::Probe::read) for itself.
    pub fn record_site(&mut self, at: usize) -> usize {
        self.site(at, Meaning::Record)
    }

    /// Notes that what happens here depends on the order of the work-items, as it may.
    pub(crate) fn note_free_order(&mut self, at: usize) {
        if self.program.free_order.is_none() {
            self.program.free_order = Some(self.site(at, Meaning::Place));
        }
    }

    fn site(&mut self, at: usize, meaning: Meaning) -> usize {
        self.program.sites.add(self.text.place(at), self.origin + at, meaning)
    }

    /// Says that something is not followed or not checked, whether it runs or not.
    pub fn gap(&mut self, at: usize, reason: impl Into<String>) {
        let (file, line) = self.text.place(at);
        self.program
            .sites
            .gaps
            .push((Gap { file: file.into(), line, reason: reason.into() }, self.function.name.clone()));
    }
}
