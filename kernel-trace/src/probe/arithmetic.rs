//! An operation on numbers.

use std::ops::Range;

use crate::front::types::Number;

pub struct Operation<'a> {
    pub span: Range<usize>,
    pub operator: Operator<'a>,
    /// The type that it gives.
    pub result: Number,
}

#[derive(Clone, Copy)]
pub enum Operator<'a> {
    /// Such as `+`, also in `+=` and `++`, with its right operand if that is a constant integer. A negation is `0 - x`.
    Symbol(&'a str, Option<i128>),
    /// One of OpenCL's own.
    Function(&'a str),
    /// From a float of this type, by a cast or without one.
    Conversion(Number),
}

/// An expression that can be evaluated again without any effect, and its type.
pub type Operand = (String, Number);

/// Gives the expression for one lane of a result, from that lane of each operand.
pub type Lanewise = Box<dyn Fn(&str, &str) -> String>;
