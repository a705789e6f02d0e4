//! What can go wrong: a kind, which becomes the C status, and a message for a person.

use std::collections::TryReserveError;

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
pub struct Failure {
    pub kind: Kind,
    pub message: String,
}

/// Boxed, so that success comes back in a register.
pub type Error = Box<Failure>;

impl Failure {
    #[cold]
    #[inline(never)]
    pub fn new(kind: Kind, message: std::fmt::Arguments) -> Error {
        Box::new(Self { kind, message: message.to_string() })
    }

    /// Puts `opening` before the message.
    pub fn after(&self, opening: std::fmt::Arguments) -> Error {
        Self::new(self.kind, format_args!("{opening}{self}"))
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// `error!(Value, "...")` makes an error of that kind from a format string.
#[macro_export]
macro_rules! error_of_kind {
    ($kind:ident, $($message:tt)+) => {
        $crate::error::Failure::new($crate::error::Kind::$kind, format_args!($($message)+))
    };
}

/// Returns `error!(...)` unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            return Err($crate::error::error!($($error)+).into());
        }
    };
}

pub use {ensure, error_of_kind as error};

impl From<TryReserveError> for Error {
    fn from(_: TryReserveError) -> Self {
        error!(Memory, "the host is out of memory")
    }
}

/// For lists as long as the caller's data, where `Iterator::collect` would abort the process.
pub fn collect<T>(items: impl IntoIterator<Item = T>) -> Result<Vec<T>> {
    try_collect(items.into_iter().map(Ok))
}

pub fn try_collect<T>(items: impl Iterator<Item = Result<T>>) -> Result<Vec<T>> {
    let mut list = Vec::new();
    list.try_reserve_exact(items.size_hint().0)?;
    for item in items {
        push(&mut list, item?)?;
    }
    Ok(list)
}

pub fn push<T>(list: &mut Vec<T>, item: T) -> Result<()> {
    list.try_reserve(1)?;
    list.push(item);
    Ok(())
}
