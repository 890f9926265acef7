//! An access of memory, however it is spelled: a variable, a subscript, a member, `*`, or a built-in function.
//!
//! A string here is an expression that can be evaluated again without any effect. A range is of the unit's text.

use std::ops::Range;

use super::arithmetic::Operand;
use super::part::Part;
use super::text::{Held, offset_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Load,
    Store,
    /// Both, as in `+=` or an atomic function.
    Update,
}

impl Mode {
    pub fn verb(self) -> &'static str {
        match self {
            Self::Load => "reads",
            Self::Store => "writes",
            Self::Update => "updates",
        }
    }
}

#[derive(Clone)]
pub struct Access {
    /// The lvalue, or the call.
    pub span: Range<usize>,
    pub mode: Mode,
    pub spelling: Spelling,
    /// `__private`, `__local`, `__global`, `__constant` or `__generic`. An image is global.
    pub space: &'static str,
    pub root: Root,
    /// The way from there to what is accessed.
    pub steps: Vec<Step>,
    /// The bytes of the root that those steps lead to.
    pub part: Part,
}

/// What makes an access.
#[derive(Clone)]
pub enum Spelling {
    /// An lvalue, or a function that one work-item calls for itself.
    Plain,
    Atomic {
        function: String,
        /// The numbers that it takes.
        operands: Vec<Operand>,
        is_result_used: bool,
    },
    /// The whole group copies so many elements of this size. Each starts `stride` elements after the one before.
    Copy { count: String, size: String, stride: String },
}

impl Access {
    pub fn is_atomic(&self) -> bool {
        matches!(self.spelling, Spelling::Atomic { .. })
    }

    /// For one through a pointer: that, and the offset in its region and the size of the bytes that are touched.
    pub fn extent(&self) -> Option<(&Dereference, String, String)> {
        let Root::Pointer(dereference) = &self.root else { return None };
        let (offset, size) = self.bytes_from(dereference.offset());
        Some((dereference, offset, size))
    }

    /// The offset and the size of the bytes that are touched, if its root is at the offset `start`.
    pub fn bytes_from(&self, start: String) -> (String, String) {
        let offset = self.part.offset.iter().fold(start, |sum, term| format!("{sum} + {term}"));
        let lanes =
            self.part.lanes.as_ref().and_then(|(lanes, size)| Some((lanes.iter().min()?, lanes.iter().max()?, size)));
        match lanes {
            Some((first, last, size)) => {
                (format!("{offset} + {}", first * size), ((last - first + 1) * size).to_string())
            }
            None => (offset, self.part.size.clone()),
        }
    }

    /// Whether it may be in a buffer that the kernel was given.
    pub fn may_be_in_buffer(&self) -> bool {
        matches!(self.root, Root::Pointer(_)) && matches!(self.space, "__global" | "__constant" | "__generic")
    }

    /// The address of [`Self::part`], in its own address space. Taking that of a private variable keeps it out of registers.
    pub fn address(&self) -> Option<String> {
        let start = match &self.root {
            Root::Variable { name, .. } => format!("(ulong)&{name}"),
            Root::Pointer(dereference) => dereference.address(),
            Root::Pixel(_) | Root::Value(_) => return None,
        };
        Some(self.part.offset.iter().fold(start, |sum, term| format!("{sum} + {term}")))
    }
}

/// The object that an access is in.
#[derive(Clone)]
pub enum Root {
    /// With the number of its region.
    Variable {
        name: String,
        region: u64,
        /// That region's tag, if other work-items have the variable too.
        shared_tag: Option<String>,
    },
    Pointer(Dereference),
    Pixel(Pixel),
    /// What an expression gives, such as a function's result or a literal. It has no place that another access could name.
    Value(Range<usize>),
}

/// What a pointer leads to: one element, or for a built-in function all that it takes.
#[derive(Clone)]
pub struct Dereference {
    /// The pointer, as the source has it.
    pub span: Range<usize>,
    pub pointer: String,
    pub space: Option<&'static str>,
    /// The [region](super::REGION) that it came from.
    pub region: String,
    /// The index, if the source has the form `NAME[INDEX]`.
    pub subscript: Option<String>,
    /// The bytes from the pointer to the first that is taken, and how many are.
    pub skipped: String,
    pub size: String,
    /// What the address must be a multiple of. There is none where the source shows that it is one.
    pub alignment: Option<String>,
}

impl Dereference {
    pub fn address(&self) -> String {
        format!("(ulong){} + (ulong){}", self.pointer, self.skipped)
    }

    /// From the start of the region.
    pub fn offset(&self) -> String {
        format!("{} + (ulong){}", offset_of(&self.pointer, &self.region, self.space), self.skipped)
    }
}

/// What `read_image` or `write_image` takes.
#[derive(Clone)]
pub struct Pixel {
    pub function: String,
    /// The image, as the source has it.
    pub span: Range<usize>,
    pub region: Option<String>,
    /// There are none unless they are integers, and all that says which pixel is meant. A sampler may give a meaning to
    /// those of a read that lie outside the image.
    pub coordinates: Vec<Coordinate>,
}

impl Pixel {
    /// Its place among the image's pixels, row by row, if it has coordinates.
    pub fn index(&self) -> Option<String> {
        let step = |outer, it: &Coordinate| format!("({outer}) * (ulong){} + {}", it.length, it.index);
        (!self.coordinates.is_empty()).then(|| self.coordinates.iter().rev().fold("0".into(), step))
    }
}

#[derive(Clone)]
pub struct Coordinate {
    pub index: String,
    /// `width`, `height`, `depth` or `array_size`.
    pub side: &'static str,
    pub length: String,
}

#[derive(Clone)]
pub enum Step {
    /// A field, or a selection of lanes.
    Member(String),
    /// Of an array, or else of a vector. There is no length if the index is a constant that is known to be below it.
    Subscript { whole: Range<usize>, is_array: bool, index: String, length: Option<usize> },
}

/// The values of an access that has been made. One is missing if it cannot be held, or if only a built-in function sees it.
#[derive(Clone, Copy, Default)]
pub struct Transfer<'a> {
    /// For an atomic function, what it returned.
    pub loaded: Option<Held<'a>>,
    pub stored: Option<Held<'a>>,
}
