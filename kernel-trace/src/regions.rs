//! The memory that a pointer may point into, and the names of places in it.
//!
//! On the device a region has a tag. From its lowest bits up, that holds its number, the number of the inner array that
//! the pointer is held to or else 0, and the size of the region's elements.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use serde::Serialize;

/// Region 0 is unknown memory, and this is that of a null pointer.
pub const NULL_REGION: u64 = 1;
const FIRST_REGION: u64 = 2;
pub const ARRAY_SHIFT: usize = 22;
pub const STRIDE_SHIFT: usize = 38;

/// The number of the region that has this tag.
pub fn number_in(tag: u64) -> u64 {
    tag & ((1 << ARRAY_SHIFT) - 1)
}

/// A kernel's argument, or a variable.
#[derive(Debug)]
pub struct Region {
    pub name: String,
    /// The lengths of all dimensions but the first. `None` for a variable that is no array.
    pub rows: Option<Vec<usize>>,
    pub variable: Option<Variable>,
    /// `__global`, `__local` and so on, where it is said.
    pub space: Option<&'static str>,
    /// For a variable in local or global memory, no less than its size.
    pub shared_bytes: Option<u64>,
}

/// The declaration of a private variable or of a parameter. OpenCL C has no recursion, so at any moment it stands for at
/// most one object: that of the call which is in its block.
#[derive(Clone, Debug, Serialize)]
pub struct Variable {
    pub name: String,
    pub line: usize,
    /// The place of its name in the program's text.
    pub position: usize,
    /// The places of the block, the loop or the function that it lives in.
    pub block: Range<usize>,
    /// Whether a pointer may lead to it.
    pub is_addressed: bool,
    /// Whether code that is not followed can write it.
    pub may_change_unseen: bool,
}

/// All regions of a program.
#[derive(Debug, Default)]
pub struct Regions {
    all: Vec<Region>,
    /// An inner array's number is its place here plus one.
    arrays: Vec<InnerArray>,
    array_numbers: HashMap<InnerArray, u64>,
}

/// An array that is a member of a struct, or a row of another array.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct InnerArray {
    /// As the source has it.
    pub text: String,
    pub length: u64,
}

impl Regions {
    /// Gives its number.
    pub(crate) fn add(&mut self, region: Region) -> u64 {
        self.all.push(region);
        self.all.len() as u64 - 1 + FIRST_REGION
    }

    /// Gives its number, unless a tag has no room for that.
    pub(crate) fn add_array(&mut self, array: InnerArray) -> Option<u64> {
        let number = *self.array_numbers.entry(array).or_insert_with_key(|array| {
            self.arrays.push(array.clone());
            self.arrays.len() as u64
        });
        (number >> (STRIDE_SHIFT - ARRAY_SHIFT) == 0).then_some(number)
    }

    /// The inner array that a pointer with this tag is held to.
    pub fn array(&self, tag: u64) -> Option<&InnerArray> {
        self.arrays.get(((tag & ((1 << STRIDE_SHIFT) - 1)) >> ARRAY_SHIFT).checked_sub(1)? as usize)
    }

    /// The declaration of a region that [`Self::add`] has numbered.
    pub(crate) fn variable(&mut self, number: u64) -> &mut Option<Variable> {
        &mut self.all[(number - FIRST_REGION) as usize].variable
    }

    pub(crate) fn variables(&self) -> BTreeMap<u64, Variable> {
        self.all().filter_map(|(number, region)| Some((number, region.variable.clone()?))).collect()
    }

    /// Each with its number.
    pub fn all(&self) -> impl Iterator<Item = (u64, &Region)> {
        (FIRST_REGION..).zip(&self.all)
    }

    pub fn get(&self, number: u64) -> Option<&Region> {
        self.all.get(number.checked_sub(FIRST_REGION)? as usize)
    }

    /// The place that is `offset` bytes into a region, if that is a known one.
    pub fn spot(&self, tag: u64, offset: u64) -> Option<Spot<'_>> {
        let region = self.get(number_in(tag))?;
        let (stride, offset) = (((tag >> STRIDE_SHIFT) as i64).max(1), offset as i64);
        Some(Spot { region, stride, index: offset.div_euclid(stride), inside: offset.rem_euclid(stride) })
    }

    /// A pointer by what it points into: `a + 37`, `&tile[1][2]` or `NULL`.
    pub fn pointer(&self, tag: u64, offset: u64) -> Option<String> {
        if tag <= NULL_REGION && offset == 0 {
            return Some("NULL".into());
        }
        let spot = self.spot(tag, offset)?;
        let start = match (&spot.region.rows, spot.index) {
            (Some(rows), 0) if rows.is_empty() => spot.region.name.clone(),
            (Some(rows), index) if rows.is_empty() => {
                format!("{} {} {}", spot.region.name, if index < 0 { '-' } else { '+' }, index.unsigned_abs())
            }
            _ => format!("&{}", spot.whole()),
        };
        Some(if spot.inside == 0 { start } else { format!("{start} + {} bytes", spot.inside) })
    }
}

/// A place in a region, counted in that region's own elements.
pub struct Spot<'a> {
    pub region: &'a Region,
    /// The size of an element.
    pub stride: i64,
    pub index: i64,
    /// The bytes from that element's start.
    inside: i64,
}

impl Spot<'_> {
    /// Whether `size` bytes here lie in one element.
    pub fn holds(&self, size: u64) -> bool {
        size <= (self.stride - self.inside) as u64
    }

    /// `a[3]`, `tile[1][2]` or `x`.
    pub fn whole(&self) -> String {
        let name = &self.region.name;
        let Some(rows) = &self.region.rows else {
            return if self.index == 0 { name.clone() } else { format!("(&{name})[{}]", self.index) };
        };
        let (mut first, mut subscripts) = (self.index, String::new());
        for length in rows.iter().rev().map(|&length| length.max(1) as i64) {
            subscripts.insert_str(0, &format!("[{}]", first.rem_euclid(length)));
            first = first.div_euclid(length);
        }
        format!("{name}[{first}]{subscripts}")
    }

    /// What `size` bytes here are. A range leaves out its end, as in `a[4..8]`.
    pub fn element(&self, size: u64) -> String {
        let (size, is_flat) = (size as i64, self.region.rows.as_ref().is_some_and(Vec::is_empty));
        if self.inside == 0 && size == self.stride {
            self.whole()
        } else if self.inside == 0 && size % self.stride == 0 && is_flat {
            format!("{}[{}..{}]", self.region.name, self.index, self.index.saturating_add(size / self.stride))
        } else {
            format!("{} (bytes {}..{})", self.whole(), self.inside, self.inside.saturating_add(size))
        }
    }
}
