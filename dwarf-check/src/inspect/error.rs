//! The error of `inspect`.

use crate::read_error::ReadError;

/// Why a code object could not be read.
#[derive(Clone, Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(pub(super) ReadError);
