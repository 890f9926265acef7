//! What a failed check says.

use serde::Serialize;

use super::Value;
use crate::sites::{Code, NULL_REGION, Role, Site, Table};

/// A fault, in the lowest work-item that has it at that place.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub code: Code,
    /// There is no place, and no work-item, for a fault of the whole launch.
    pub file: Option<String>,
    pub line: Option<usize>,
    pub work_item: Option<[u64; 3]>,
    pub message: String,
    /// How often it happened there, in all work-items. The count stops at a million.
    pub count: usize,
    /// For an access out of bounds: its index, and the number of elements that there are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub length: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub operands: Vec<Value>,
}

impl Finding {
    pub fn new(code: Code, message: String) -> Self {
        Self {
            code,
            file: None,
            line: None,
            work_item: None,
            message,
            count: 1,
            index: None,
            length: None,
            operands: Vec::new(),
        }
    }
}

fn elements(count: u64) -> String {
    format!("{count} element{}", if count == 1 { "" } else { "s" })
}

impl Table {
    /// The finding that a site's four words tell of, if they tell of one.
    pub(super) fn finding(&self, site: &Site, words: [u64; 4]) -> Option<Finding> {
        let finding = match (&site.role, words) {
            (Role::Access { verb, text }, [_, _, NULL_REGION, _]) => {
                Finding::new(Code::OutOfBounds, format!("{text} {verb} through a null pointer"))
            }
            (Role::Access { verb, text }, [offset, bytes, tag, size]) => {
                let spot = self.spot(tag, offset)?;
                let (name, length) = (&spot.region.name, bytes / spot.stride as u64);
                let message = format!("{text} {verb} {}, and {name} has {}", spot.element(size), elements(length));
                Finding { index: Some(spot.index), length: Some(length), ..Finding::new(Code::OutOfBounds, message) }
            }
            (Role::Index { verb, text, array }, [index, length, ..]) => {
                let limit = if array.starts_with("the ") {
                    format!("is {length}")
                } else {
                    format!("has {}", elements(length))
                };
                let message = format!("{text} {verb} at index {}, and {array} {limit}", index as i64);
                Finding { index: Some(index as i64), length: Some(length), ..Finding::new(Code::OutOfBounds, message) }
            }
            (Role::Arithmetic { operator, number, text }, [a, b, ..]) => {
                let [left, right] = [a, b].map(|word| Value::scalar(*number, word));
                let finding = match matches!(&**operator, "/" | "%") && b == 0 {
                    true => Finding::new(Code::DivisionByZero, format!("{text} divides {left} by zero")),
                    false => {
                        let message = format!(
                            "{text} is {left} {operator} {right}, which does not fit the type {}",
                            number.scalar
                        );
                        Finding::new(Code::IntegerOverflow, message)
                    }
                };
                Finding { operands: vec![left, right], ..finding }
            }
            (Role::Float { text, result, operands }, [bits, words @ ..]) => {
                let operands: Vec<_> =
                    operands.iter().zip(words).map(|(number, word)| Value::scalar(*number, word)).collect();
                let listed = operands.iter().map(Value::to_string).collect::<Vec<_>>().join(", ");
                let from = if listed.is_empty() { "finite values" } else { &listed };
                let message = format!("{text} makes {} from {from}", Value::scalar(*result, bits));
                Finding { operands, ..Finding::new(Code::NotFinite, message) }
            }
            (Role::Loop, [limit, ..]) => Finding::new(
                Code::StepLimit,
                format!("the loop had not ended after {limit} iterations, so it was left"),
            ),
            (Role::Event(_) | Role::Writer, _) => return None,
        };
        Some(Finding { file: Some(self.files[site.file].clone()), line: Some(site.line), ..finding })
    }
}
