//! The way to `rowcl._foreign`, which has what only NumPy can do, and what few calls need.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyDict;

pub type Object<'py> = Bound<'py, PyAny>;

/// One of that module's functions or constants.
pub fn foreign<'py>(py: Python<'py>, name: &str) -> PyResult<Object<'py>> {
    static MODULE: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    MODULE.get_or_try_init(py, || py.import("rowcl._foreign").map(Bound::unbind))?.bind(py).getattr(name)
}

/// Whether `value` is of a class of a module that has been imported.
pub fn is_instance(value: &Object, module: &str, class: &str) -> PyResult<bool> {
    static MODULES: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    let py = value.py();
    let modules =
        MODULES.get_or_try_init(py, || PyResult::Ok(py.import("sys")?.getattr("modules")?.cast_into()?.unbind()))?;
    let class = modules.bind(py).get_item(module)?.and_then(|module| module.getattr(class).ok());
    class.map_or(Ok(false), |class| value.is_instance(&class))
}

/// What `__reduce__` gives for an object that `maker` makes of these arguments.
pub fn pickled<'py>(maker: &str, results: &str, arguments: &Bound<'py, PyDict>) -> PyResult<Object<'py>> {
    arguments.py().import("rowcl._pickles")?.getattr("pickled")?.call((maker, results), Some(arguments))
}
