//! Contexts, devices and threads.

use std::sync::Arc;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyDict;
use rowcl::backend::interface::{Description, DeviceKind};
use rowcl::backend::opencl::Queue;
use rowcl::error::ensure;
use rowcl::ops::self_test::self_test;
use rowcl::runtime::choice::{self, Settings};
use rowcl::runtime::context::Context as Core;

use crate::call::detached;
use crate::error::Result;
use crate::ndarray::foreign;
use crate::parameters::{Given, Object, TYPE_NAMES, extent, flag, one_of};
use crate::torch::{forget_storages, is_instance};

/// A device and its queue. Threads may share one.
///
/// `device` is a `Device`, an index, "gpu", "cpu", "host", "cuda:1", part of a name, or a pyopencl queue to
/// work on. None takes what ROWCL_DEVICE selects. If that is nothing, host arrays are worked on by
/// the built-in device, CUDA arrays by their card, and `to_device` takes the best GPU, else a CPU. With `asynchronous`, a
/// call on `DeviceArray`s only enqueues, and bad data that it meets is raised by the next `sync` or
/// `DeviceArray.numpy`.
#[pyclass(frozen, weakref, module = "rowcl")]
pub struct Context {
    pub core: Arc<Core>,
    device: PyOnceLock<Py<PyAny>>,
}

fn device_class(py: Python<'_>) -> PyResult<Object<'_>> {
    py.import("rowcl._devices")?.getattr("Device")
}

fn describe<'py>(py: Python<'py>, index: usize, device: &Description) -> PyResult<Object<'py>> {
    let kind = match device.kind {
        DeviceKind::Gpu => "gpu",
        DeviceKind::Cpu => "cpu",
        DeviceKind::Other => "other",
    };
    let Description { name, vendor, platform, driver, compute_units, memory_bytes, max_allocation_bytes, .. } = device;
    let Description { has_f64, has_denormals, rounds_division, .. } = device;
    device_class(py)?.call1((
        index,
        name,
        vendor,
        platform,
        driver,
        kind,
        compute_units,
        memory_bytes,
        max_allocation_bytes,
        has_f64,
        has_denormals,
        rounds_division,
    ))
}

fn listed(py: Python) -> Result<Vec<choice::Listed>> {
    detached(py, || choice::list(&Settings::from_environment()?))
}

/// OpenCL's devices, then CUDA's, and last the built-in one. With none, the error says what to install.
#[pyfunction]
pub fn devices(py: Python<'_>) -> Result<Vec<Object<'_>>> {
    Ok(listed(py)?.iter().enumerate().map(|(i, each)| describe(py, i, &each.description)).collect::<PyResult<_>>()?)
}

/// Limits the built-in device's threads in the whole process. None returns to the default. Calls on
/// tensors use PyTorch's threads instead.
#[pyfunction]
pub fn set_threads(count: Given) -> Result<()> {
    let count = count.map(|count| extent("count", count)).transpose()?;
    ensure!(count != Some(0), Value, "count is 0; it must be at least 1");
    Ok(choice::set_threads(count.unwrap_or(0))?)
}

/// As set, else ROWCL_THREADS, else OMP_NUM_THREADS, else the cores that may be used.
#[pyfunction]
pub fn get_threads() -> Result<i64> {
    Ok(Settings::from_environment()?.threads.threads())
}

impl Context {
    fn around(core: Arc<Core>) -> Self {
        Self { core, device: PyOnceLock::new() }
    }

    #[inline]
    pub fn default(py: Python<'_>) -> Result<Bound<'_, Self>> {
        static DEFAULT: PyOnceLock<Py<Context>> = PyOnceLock::new();
        if DEFAULT.get(py).is_none() {
            // Made outside the lock, which a fork could otherwise leave held.
            let _ = DEFAULT.set(py, Py::new(py, Self::new(py, None, None)?)?);
        }
        Ok(DEFAULT.get(py).expect("a default").bind(py).clone())
    }
}

#[pymethods]
impl Context {
    #[new]
    #[pyo3(signature = (device=None, *, asynchronous=None), text_signature = "(device=None, *, asynchronous=False)")]
    fn new(py: Python, device: Given, asynchronous: Given) -> Result<Self> {
        let asynchronous = flag(asynchronous, false)?;
        let Some(device) = device else {
            return Ok(Self::around(detached(py, || Core::new(-1, asynchronous))?));
        };
        if is_instance(device, "pyopencl", "CommandQueue")? {
            let raw = std::ptr::with_exposed_provenance_mut(device.getattr("int_ptr")?.extract()?);
            // SAFETY: the caller holds the queue.
            return Ok(Self::around(detached(py, || Core::on_queue(unsafe { Queue::adopt(raw) }?, asynchronous))?));
        }
        let chosen = if device.is_instance(&device_class(py)?)? { &device.getattr("index")? } else { device };
        let index = choice::find(&listed(py)?, Some(&chosen.to_string()), &Settings::from_environment()?)?;
        Ok(Self::around(detached(py, || Core::new(index as i32, asynchronous))?))
    }

    /// Where its `DeviceArray`s are. Asking loads OpenCL.
    #[getter]
    pub fn device(&self, py: Python) -> Result<&Py<PyAny>> {
        self.device.get_or_try_init(py, || {
            let own = &detached(py, || self.core.device())?.description;
            let (devices, is_own) = (listed(py)?, |other: &choice::Listed| other.description.identity == own.identity);
            // A queue may be on a part of a device, which only shares its name.
            let by_name = || choice::find(&devices, Some(&own.name), &Settings::from_environment()?);
            Ok(describe(py, devices.iter().position(is_own).map_or_else(by_name, Ok)?, own)?.unbind())
        })
    }

    /// Runs every operation on this type against known answers, and raises what differs.
    ///
    /// It also builds the type's kernels, so that no later call has to wait for them.
    #[pyo3(signature = (dtype=None), text_signature = "($self, dtype='float32')")]
    fn self_test(&self, py: Python, dtype: Given) -> Result<()> {
        let name = dtype.map(|dtype| foreign(py, "name_of")?.call1((dtype,))).transpose()?;
        let dtype = one_of("dtype", name.as_ref(), TYPE_NAMES)?;
        detached(py, || self_test(&self.core, dtype))
    }

    /// Waits for all enqueued work, and raises the first fault that it met, once.
    pub fn sync(&self, py: Python) -> Result<()> {
        detached(py, || self.core.sync())
    }

    /// Gives back the memory that is kept for later calls. Waits for enqueued work.
    fn trim(&self, py: Python) -> Result<()> {
        forget_storages(py)?;
        detached(py, || self.core.trim())
    }

    /// What stands for it in PyTorch's operators.
    #[getter]
    fn _number<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        this.py().import("rowcl._torch_library")?.call_method1("remember", (this,))
    }

    /// The address of its `cl_command_queue`.
    fn _queue(&self, py: Python) -> Result<usize> {
        detached(py, || self.core.share_queue().map(|queue| queue.expose_provenance()))
    }

    fn __repr__(&self, py: Python) -> Result<String> {
        Ok(format!("<rowcl.Context on {}>", self.device(py)?.getattr(py, "name")?))
    }

    fn __reduce__(&self) -> PyResult<()> {
        Err(PyTypeError::new_err("a rowcl.Context cannot be copied or pickled"))
    }
}

/// What `__reduce__` gives for an object that `maker` makes of these arguments.
pub fn pickled<'py>(maker: &str, results: &str, arguments: &Bound<'py, PyDict>) -> Result<Object<'py>> {
    Ok(arguments.py().import("rowcl._pickles")?.getattr("pickled")?.call((maker, results), Some(arguments))?)
}
