//! The public face of a function.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

/// `torch.compile` breaks its graph at any native function, and warns of it, unless it is an object.
#[pyclass(frozen, dict, weakref, module = "rowcl._rowcl")]
pub struct Operation(Py<PyAny>);

#[pymethods]
impl Operation {
    #[new]
    fn new(function: Py<PyAny>) -> Self {
        Self(function)
    }

    #[pyo3(signature = (*args, **kwargs))]
    fn __call__(&self, args: &Bound<PyTuple>, kwargs: Option<&Bound<PyDict>>) -> PyResult<Py<PyAny>> {
        self.0.call(args.py(), args, kwargs)
    }

    /// With this, `help` and `inspect` take it for a function.
    fn __get__(this: Py<Self>, _instance: &Bound<PyAny>, _owner: Option<&Bound<PyAny>>) -> Py<Self> {
        this
    }

    fn __reduce__(&self, py: Python) -> PyResult<Py<PyAny>> {
        self.0.getattr(py, "__name__")
    }

    fn __repr__(&self, py: Python) -> PyResult<String> {
        Ok(format!("<function rowcl.{}>", self.__reduce__(py)?))
    }
}
