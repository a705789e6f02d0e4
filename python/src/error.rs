//! Errors as exceptions.

use numpy::PyArrayDescr;
use pyo3::import_exception;
use pyo3::prelude::*;
use rowcl::error::Kind;

use crate::ndarray::foreign;

import_exception!(rowcl._errors, Error);
import_exception!(rowcl._errors, BadValueError);
import_exception!(rowcl._errors, BadTypeError);
import_exception!(rowcl._errors, BadIndexError);
import_exception!(rowcl._errors, OutOfMemoryError);
import_exception!(rowcl._errors, DeviceError);

pub enum Failure {
    Core(rowcl::error::Error),
    Python(Box<PyErr>),
}

pub type Result<T> = std::result::Result<T, Failure>;

impl From<rowcl::error::Error> for Failure {
    fn from(error: rowcl::error::Error) -> Self {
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
            Failure::Core(error) => *error,
            Failure::Python(error) => return *error,
        };
        match error.kind {
            Kind::Value | Kind::Capacity => BadValueError::new_err(error.message),
            Kind::Type | Kind::Unsupported => BadTypeError::new_err(error.message),
            Kind::Index => BadIndexError::new_err(error.message),
            Kind::Memory => OutOfMemoryError::new_err(error.message),
            Kind::NoDevice | Kind::Runtime | Kind::Forked | Kind::Internal => DeviceError::new_err(error.message),
        }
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
