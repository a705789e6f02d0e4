//! What can go wrong: a kind, which becomes the C status, and a message for a person.

use crate::cl;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Value,
    Type,
    Index,
    Capacity,
    Memory,
    NoDevice,
    Unsupported,
    Runtime,
    Forked,
    Internal,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: Kind,
    pub message: String,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// `error!(Value, "...")` makes an error of that kind from a format string.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::error::Error { kind: $crate::error::Kind::$kind, message: format!($($message)+) }
    };
}

/// Returns `error!(...)` unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            return Err($crate::error::error!($($error)+));
        }
    };
}

pub(crate) use {ensure, error};

impl From<cl::Error> for Error {
    fn from(cause: cl::Error) -> Self {
        let kind = match cause {
            cl::Error::Forked => Kind::Forked,
            cl::Error::NoLoader => Kind::NoDevice,
            _ if cause.is_out_of_memory() => Kind::Memory,
            _ => Kind::Runtime,
        };
        Self { kind, message: cause.to_string() }
    }
}
