//! How a command ends.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    /// A property is violated, or evidence is rejected.
    Refuted = 1,
    BadInput = 2,
    Unknown = 3,
    Internal = 4,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("error: {0}")]
    Usage(String),
    /// A diagnostic that already shows its place in the source.
    #[error("{0}")]
    Source(String),
    #[error("error: {} before the work began", if crate::interrupt::has_come() { "interrupted" } else { "time ran out" })]
    Timeout,
    #[error("error: Tribunal is at fault: {0}")]
    Internal(String),
}

impl Error {
    pub fn exit(&self) -> Exit {
        match self {
            Error::Usage(_) | Error::Source(_) => Exit::BadInput,
            Error::Timeout => Exit::Unknown,
            Error::Internal(_) => Exit::Internal,
        }
    }
}
