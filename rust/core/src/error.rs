//! The ways in which the engine stops short.

use std::collections::TryReserveError;
use std::fmt;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Error {
    /// The plan, the vocabulary or the merges cannot be compiled.
    Config(String),
    /// A text, or a request about it, cannot be served.
    Encode(String),
    OutOfMemory,
    /// A job is refused before it has used memory up.
    NoRoom(String),
    /// The caller's interrupt check asked for a stop.
    Interrupted,
    /// Not a fault: truncation has all the tokens that it needs. Never leaves the crate.
    Enough,
}

impl Error {
    pub fn in_row(self, row: usize) -> Self {
        match self {
            Self::Encode(cause) => Self::Encode(format!("row {row}: {cause}")),
            other => other,
        }
    }
}

impl From<TryReserveError> for Error {
    fn from(_: TryReserveError) -> Self {
        Self::OutOfMemory
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Config(cause) | Self::Encode(cause) | Self::NoRoom(cause) => cause,
            Self::OutOfMemory => "not enough memory for the result",
            Self::Interrupted => "interrupted",
            Self::Enough => "stopped at the token limit",
        })
    }
}

impl std::error::Error for Error {}
