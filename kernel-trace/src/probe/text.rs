//! Small pieces of OpenCL C.

use crate::front::types::{Number, Type};

/// The pointer to the work-item's state, in every function that has probes.
pub const STATE: &str = "__ocldbg";
/// The type that holds a region's `base`, `size` and `tag`.
pub const REGION: &str = "__ocldbg_region";
/// The region of a pointer whose origin is not known. All of its fields are 0.
pub const UNKNOWN: &str = "__OCLDBG_UNKNOWN";

/// A value that can be read again without any effect.
#[derive(Clone, Copy)]
pub struct Held<'a> {
    pub text: &'a str,
    pub of: &'a Type,
    /// Its region, if it is a pointer and that is known.
    pub region: Option<&'a str>,
}

impl<'a> Held<'a> {
    pub fn new(text: &'a str, of: &'a Type) -> Self {
        Self { text, of, region: None }
    }
}

/// The bytes from the base of its region to a pointer into this address space.
pub fn offset_of(pointer: &str, region: &str, space: Option<&str>) -> String {
    let may_be_short = u8::from(matches!(space, None | Some("__local" | "__private")));
    format!("__OCLDBG_OFFSET(({pointer}), ({region}), {may_be_short})")
}

/// The lanes of a vector, or a scalar itself.
pub fn lanes(text: &str, number: Number) -> Vec<String> {
    if number.lanes == 1 {
        vec![text.into()]
    } else {
        (0..number.lanes).map(|lane| format!("{text}.s{lane:x}")).collect()
    }
}

/// An integer with the bits of one lane.
pub fn bits(lane: &str, number: Number) -> String {
    match number.bits {
        _ if !number.is_float() => lane.into(),
        16 => format!("__builtin_astype({lane}, ushort)"),
        32 => format!("__builtin_astype({lane}, uint)"),
        _ => format!("__builtin_astype({lane}, ulong)"),
    }
}

/// The scalar that has the lowest bits of an integer.
pub fn from_bits(integer: &str, number: Number) -> String {
    match number.bits {
        _ if !number.is_float() => format!("({number}){integer}"),
        16 => format!("__builtin_astype((ushort){integer}, half)"),
        32 => format!("__builtin_astype((uint){integer}, float)"),
        _ => format!("__builtin_astype({integer}, double)"),
    }
}

/// Puts an expression before a statement. Unlike a block it needs no end, and the statement's semicolon is not in its
/// range. An `else` that follows still belongs where it did.
pub fn preceded(expression: &str, statement: &str) -> String {
    format!("if (({expression}), 0) {{}} else\n{statement}")
}
