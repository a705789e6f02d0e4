//! Errors as exceptions.

use std::panic::{AssertUnwindSafe, catch_unwind};

use numpy::PyArrayDescr;
use pyo3::import_exception;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use rowcl::ErrorKind;

use crate::foreign::foreign;

import_exception!(rowcl._errors, Error);
import_exception!(rowcl._errors, BadValueError);
import_exception!(rowcl._errors, BadTypeError);
import_exception!(rowcl._errors, BadIndexError);
import_exception!(rowcl._errors, OutOfMemoryError);
import_exception!(rowcl._errors, DeviceError);

pub enum Failure {
    Core(rowcl::Error),
    Python(Box<PyErr>),
}

pub type Result<T> = std::result::Result<T, Failure>;

/// `error!(Value, "...")` makes an error of that kind from a format string. `error!(Value("op"), "...")` also
/// names the argument at fault.
macro_rules! error {
    ($kind:ident $(($argument:expr))?, $($message:tt)+) => {
        rowcl::Error::new(rowcl::ErrorKind::$kind, None$(.or(Some($argument)))?, format_args!($($message)+))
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

pub(crate) use {ensure, error};

/// For an error in making a view, which does not know its name yet.
#[cold]
pub fn about(name: &str, error: rowcl::Error) -> Failure {
    rowcl::Error::new(error.kind(), Some(name), error.to_string().replacen("the array", name, 1)).into()
}

/// Turns a panic into an error. PyO3's own exception for those is no `Exception`.
#[inline]
pub fn guarded<T>(body: impl FnOnce() -> rowcl::Result<T>) -> rowcl::Result<T> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|_| Err(error!(Internal, "a bug in rowcl has made it panic")))
}

/// Runs the core with the interpreter released.
pub fn detached<T: Send>(py: Python, body: impl FnOnce() -> rowcl::Result<T> + Send) -> Result<T> {
    Ok(py.detach(|| guarded(body))?)
}

impl From<rowcl::Error> for Failure {
    fn from(error: rowcl::Error) -> Self {
        Self::Core(error)
    }
}

impl From<PyErr> for Failure {
    #[cold]
    fn from(error: PyErr) -> Self {
        Self::Python(Box::new(error))
    }
}

impl From<Failure> for PyErr {
    #[cold]
    fn from(failure: Failure) -> Self {
        let error = match failure {
            Failure::Core(error) => error,
            Failure::Python(error) => return *error,
        };
        let message = error.to_string();
        let exception = match error.kind() {
            ErrorKind::Value | ErrorKind::Capacity => BadValueError::new_err(message),
            ErrorKind::Type | ErrorKind::Unsupported => BadTypeError::new_err(message),
            ErrorKind::Index => BadIndexError::new_err(message),
            ErrorKind::Memory => OutOfMemoryError::new_err(message),
            _ => DeviceError::new_err(message),
        };
        let noted = Python::attach(|py| {
            exception.value(py).setattr("argument", error.argument())?;
            exception.value(py).setattr("position", error.position().map(|at| PyTuple::new(py, at)).transpose()?)
        });
        noted.err().unwrap_or(exception)
    }
}

impl Failure {
    /// Any error of rowcl's own starts with the function that the user called.
    #[cold]
    pub fn in_function(self, py: Python, function: &str, opaque_types: &[Bound<PyArrayDescr>]) -> PyErr {
        let error = PyErr::from(self);
        if !error.is_instance_of::<Error>(py) {
            return error;
        }
        let message = format!("{function}: {}", error.value(py));
        let reworded = foreign(py, "with_numpy_types").and_then(|reword| reword.call1((message, opaque_types)));
        reworded.and_then(|message| error.value(py).setattr("args", (message,))).err().unwrap_or(error)
    }
}
