//! Why a part of the input could not be examined.

pub type Result<T, E = ReadError> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum ReadError {
    /// The bytes contradict their own format.
    #[error("{0}")]
    Damaged(String),
    /// The bytes may be fine, and hold kernels in a form that we do not read.
    #[error("{0}")]
    Unsupported(String),
    /// Going on would take more time or memory than the input's size justifies.
    #[error("{0}")]
    Limit(String),
}

impl ReadError {
    pub fn damaged(what: impl Into<String>) -> Self {
        Self::Damaged(what.into())
    }
}

impl From<std::io::Error> for ReadError {
    /// All reading is from memory, so this comes from a decoder, an archive's reader or one of our own limits.
    fn from(error: std::io::Error) -> Self {
        match (error.get_ref().and_then(|inner| inner.downcast_ref::<Self>()), error.kind()) {
            (Some(own), _) => own.clone(),
            (_, std::io::ErrorKind::OutOfMemory) => Self::Limit("there is not enough memory to unpack it".into()),
            (_, std::io::ErrorKind::UnexpectedEof) => Self::damaged("it is cut short"),
            _ => Self::Damaged(format!("it cannot be unpacked: {error}")),
        }
    }
}

impl From<object::Error> for ReadError {
    fn from(error: object::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

impl From<gimli::Error> for ReadError {
    fn from(error: gimli::Error) -> Self {
        Self::Damaged(match error {
            // gimli's own text for this one prints a memory address.
            gimli::Error::UnexpectedEof(_) => "the data ends early".into(),
            _ => error.to_string(),
        })
    }
}
