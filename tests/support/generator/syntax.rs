//! The expressions and the statements of a generated kernel.

#[derive(Clone)]
pub enum Expression {
    Number(i64),
    /// A variable, a lane or a field.
    Named(String),
    /// Of an array that the machine knows.
    Element(&'static str, Box<Expression>),
    /// The same, through a pointer.
    Through(&'static str, Box<Expression>),
    /// Adds to the work-item's own element of `counts`, and gives what that held.
    Add(Box<Expression>),
    Late(Box<Expression>),
    Binary(Box<Expression>, &'static str, Box<Expression>),
    Blend(Box<Expression>, Box<Expression>),
    /// `in[offset + at]`, through a pointer and a call.
    Fetch(Box<Expression>, Box<Expression>),
}
use Expression::{Add, Binary, Blend, Element, Fetch, Late, Named, Number, Through};

pub enum Statement {
    Declare(String, Expression),
    Assign(Expression, &'static str, Expression),
    /// `w = (w.wzyx * N + X) % 1000`
    Stir(i64, Expression),
    /// `Mix NAME = m`
    Copy(String),
    If(Expression, Vec<(usize, Statement)>, Vec<(usize, Statement)>),
    For(String, Expression, Vec<(usize, Statement)>),
    Barrier,
}

pub fn binary(left: Expression, operator: &'static str, right: Expression) -> Expression {
    Binary(left.into(), operator, right.into())
}

pub fn named(name: &str) -> Expression {
    Named(name.into())
}

impl std::fmt::Display for Expression {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Number(value) => write!(f, "{value}"),
            Named(name) => f.write_str(name),
            Element(array, index) => write!(f, "{array}[{index}]"),
            Through(array, index) => write!(f, "*({array} + {index})"),
            Add(value) => write!(f, "ADD(&counts[lid], {value})"),
            Late(x) => write!(f, "late({x})"),
            Binary(left, operator, right) => write!(f, "({left} {operator} {right})"),
            Blend(x, y) => write!(f, "blend({x}, {y})"),
            Fetch(offset, at) => write!(f, "fetch(in + {offset}, {at})"),
        }
    }
}
