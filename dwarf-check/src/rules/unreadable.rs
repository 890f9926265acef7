//! The finding for what could not be read.

use super::{damaged, limit_exceeded, unsupported_container};
use crate::Finding;
use crate::read_error::ReadError;

impl ReadError {
    pub fn finding(&self) -> Finding {
        let rule = match self {
            Self::Damaged(_) => &damaged::RULE,
            Self::Unsupported(_) => &unsupported_container::RULE,
            Self::Limit(_) => &limit_exceeded::RULE,
        };
        rule.error(self.to_string())
    }
}
