//! What can go wrong: a kind, which becomes the C status, what it is about, and a message for a person.

use std::collections::TryReserveError;
use std::fmt;

/// What sort of failure an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A bad argument or bad data: a shape, a weight, a size past a limit.
    Value,
    /// An array has a type that the operation does not take.
    Type,
    /// An index, a span or a length is out of range.
    Index,
    /// The output is too small for what a mask selects.
    Capacity,
    /// The job is past the device's memory or its largest allocation.
    Memory,
    /// There is no device, or no such device.
    NoDevice,
    /// The device or the queue lacks something, such as f64 arithmetic.
    Unsupported,
    /// A driver has failed. Outputs may be partly written.
    Runtime,
    /// The process was forked from one that had used a driver, and the call needs that driver.
    Forked,
    /// A bug in rowcl.
    Internal,
}

/// Why a call has failed. Unless a driver has failed, the call has written nothing but a count.
///
/// ```
/// use rowcl::{Array, Context, ErrorKind, GatherRows, Operation};
///
/// let (table, index) = (Array::from(&[1.0f32, 2.0]), Array::from(&[0, 7]));
/// let error = GatherRows::new(&table, &index).to_vec::<f32>(&Context::new()?).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Index);
/// assert_eq!(error.argument(), Some("index"));
/// assert_eq!(error.position(), Some(&[1][..]));
/// # Ok::<(), rowcl::Error>(())
/// ```
#[derive(Clone)]
pub struct Error(Box<Details>); // Boxed, so that success comes back in a register.

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    argument: Option<String>,
    position: Option<Vec<usize>>,
}

/// The result of any call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// For a binding that has checks of its own. `argument` is the name of the one at fault, if any.
    #[cold]
    #[inline(never)]
    pub fn new(kind: ErrorKind, argument: Option<&str>, message: impl fmt::Display) -> Self {
        let argument = argument.filter(|name| !name.is_empty()).map(str::to_owned);
        Self(Box::new(Details { kind, message: message.to_string(), argument, position: None }))
    }

    /// What sort of failure it is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The name of the argument at fault, if there is a single one.
    pub fn argument(&self) -> Option<&str> {
        self.0.argument.as_deref()
    }

    /// For bad data, the lowest position that holds any. Where the argument has more than two axes, this
    /// is one number, which counts in row-major order. Logits count the rows of their batch in that way.
    pub fn position(&self) -> Option<&[usize]> {
        self.0.position.as_deref()
    }

    pub(crate) fn at(mut self, position: impl IntoIterator<Item = i64>) -> Self {
        self.0.position = Some(position.into_iter().map(|place| place as usize).collect());
        self
    }

    /// Puts `opening` before the message.
    pub(crate) fn after(mut self, opening: fmt::Arguments) -> Self {
        self.0.message.insert_str(0, &opening.to_string());
        self
    }

    /// Puts `ending` after the message.
    pub(crate) fn before(mut self, ending: fmt::Arguments) -> Self {
        self.0.message += &ending.to_string();
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Error").field("kind", &self.0.kind).field("message", &self.0.message).finish_non_exhaustive()
    }
}

impl std::error::Error for Error {}

/// `error!(Value, "...")` makes an error of that kind from a format string. `error!(Value("op"), "...")`
/// also names the argument at fault.
macro_rules! error_of_kind {
    ($kind:ident($argument:expr), $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, Some($argument), format_args!($($message)+))
    };
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, None, format_args!($($message)+))
    };
}

/// Returns `error!(...)` unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            return Err($crate::error::error!($($error)+).into());
        }
    };
}

pub(crate) use {ensure, error_of_kind as error};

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
