//! The table of sites: what each probe of an instrumented program stands for.

use std::ops::Range;

use serde::Serialize;

use crate::front::types::Number;

/// What an event says that the work-item did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Parameter,
    /// A write to a private variable, or to part of one that is no array's element.
    Assign,
    /// A write to an array's element, or through a pointer.
    Store,
    /// An atomic function. The value is the one that it returned.
    Atomic,
    Branch,
    Call,
    Return,
    Barrier,
    /// A check failed.
    Fault,
}

/// What is wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    OutOfBounds,
    IntegerOverflow,
    DivisionByZero,
    NotFinite,
    StepLimit,
    ResultChanged,
}

impl Code {
    pub const ALL: [Self; 6] = [
        Self::OutOfBounds,
        Self::IntegerOverflow,
        Self::DivisionByZero,
        Self::NotFinite,
        Self::StepLimit,
        Self::ResultChanged,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::OutOfBounds => "out-of-bounds",
            Self::IntegerOverflow => "integer-overflow",
            Self::DivisionByZero => "division-by-zero",
            Self::NotFinite => "not-finite",
            Self::StepLimit => "step-limit",
            Self::ResultChanged => "result-changed",
        }
    }

    /// Whether the kernel could crash or hang here without its probes.
    pub fn is_unsafe(self) -> bool {
        matches!(self, Self::OutOfBounds | Self::DivisionByZero | Self::StepLimit)
    }
}

/// Something that is not followed or not checked.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Gap {
    pub file: String,
    pub line: usize,
    pub reason: String,
}

/// All that it takes to prepare and to read the buffer of an instrumented program.
#[derive(Debug, Default)]
pub struct Table {
    /// A site's number is its place here plus one, so that 0 is none.
    pub(crate) sites: Vec<Site>,
    /// A region's number is its place here plus [`FIRST_REGION`].
    pub(crate) regions: Vec<Region>,
    pub(crate) files: Vec<String>,
    pub(crate) gaps: Vec<Gap>,
    /// The most parameters that a kernel has.
    pub(crate) parameters: usize,
}

/// Region 0 is unknown memory, and this is that of a null pointer.
pub(crate) const NULL_REGION: u64 = 1;
pub(crate) const FIRST_REGION: u64 = 2;

impl Table {
    /// Gives each file another name.
    pub fn rename_files(&mut self, rename: impl Fn(&str) -> String) {
        let names = self.files.iter_mut().chain(self.gaps.iter_mut().map(|gap| &mut gap.file));
        names.for_each(|name| *name = rename(name));
    }

    /// The files that hold probes.
    pub fn files(&self) -> &[String] {
        &self.files
    }

    /// The file and the line of each probe that records an event.
    pub fn lines(&self) -> impl Iterator<Item = (&str, usize)> {
        let events = self.sites.iter().filter(|site| matches!(site.role, Role::Event(_)));
        events.map(|site| (&*self.files[site.file], site.line))
    }

    /// What is known not to be followed or checked before anything runs.
    pub fn gaps(&self) -> &[Gap] {
        &self.gaps
    }
}

#[derive(Debug)]
pub(crate) struct Site {
    pub file: usize,
    pub line: usize,
    /// Its place in the text of all units together.
    pub position: usize,
    /// The function that it is in, by that function's position.
    pub function: usize,
    pub role: Role,
}

#[derive(Debug)]
pub(crate) enum Role {
    Event(Recording),
    /// An access through a pointer. Its record has the offset, the region's size and tag, and the size of the access.
    Access {
        verb: &'static str,
        text: String,
    },
    /// A subscript of an array or a vector, or a coordinate of an image. Its record has the index and the length.
    Index {
        verb: &'static str,
        text: String,
        array: String,
    },
    /// Integer arithmetic. Its record has the operands.
    Arithmetic {
        operator: String,
        number: Number,
        text: String,
    },
    /// Its record has the result and the first operands.
    Float {
        text: String,
        result: Number,
        operands: Vec<Number>,
    },
    /// Its record has the limit.
    Loop,
    /// A store that may be to the watched element.
    Writer,
}

/// An event's words are those of its name, and then those of its value.
#[derive(Debug)]
pub(crate) struct Recording {
    pub kind: Kind,
    pub name: Name,
    pub shape: Option<Shape>,
    /// The positions in which a variable is in scope, or that a loop takes.
    pub extent: Option<Range<usize>>,
}

/// What was written, or the text of a condition, or a function's name.
#[derive(Clone, Debug, Default)]
pub(crate) struct Name {
    /// It takes the words of an [`Shape::Pointer`] for the element, and one for the size of the access.
    pub through: Option<Through>,
    /// Each piece after the first follows an index, which takes a word.
    pub pieces: Vec<String>,
}

/// A pointer through which an element is reached.
#[derive(Clone, Debug)]
pub(crate) struct Through {
    pub text: String,
    /// Whether the source has the form `NAME[INDEX]`. That index takes one more word.
    pub is_subscript: bool,
}

impl Name {
    pub fn of(text: impl Into<String>) -> Self {
        Self { through: None, pieces: vec![text.into()] }
    }

    pub fn push(&mut self, text: &str) {
        self.pieces.last_mut().into_iter().for_each(|piece| piece.push_str(text));
    }

    pub fn push_index(&mut self, before: &str, after: &str) {
        self.push(before);
        self.pieces.push(after.into());
    }
}

/// How a value lies in an event's words.
#[derive(Clone, Debug)]
pub(crate) enum Shape {
    /// One word for each lane.
    Number(Number),
    /// Whether a condition holds.
    Truth,
    /// The tag of its region, and its offset there.
    Pointer,
    List(Vec<Shape>),
    Struct(Vec<(String, Shape)>),
}

/// Memory that a pointer may point into: a kernel's argument, or a variable.
#[derive(Debug)]
pub(crate) struct Region {
    pub name: String,
    /// The lengths of all dimensions but the first. `None` for a variable that is no array.
    pub rows: Option<Vec<usize>>,
}
