//! Contexts, devices and threads.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use rowcl::{ContextOptions, DType, Device, DeviceKind};

use crate::classes::Context;
use crate::error::{Result, detached, ensure};
use crate::foreign::{Object, foreign, is_instance};
use crate::parameters::{Named, extent};
use crate::{recycled, torch};

fn device_class(py: Python<'_>) -> PyResult<Object<'_>> {
    py.import("rowcl._devices")?.getattr("Device")
}

fn describe<'py>(py: Python<'py>, index: usize, device: &Device) -> PyResult<Object<'py>> {
    let kind = match device.kind {
        DeviceKind::Gpu => "gpu",
        DeviceKind::Cpu => "cpu",
        _ => "other",
    };
    device_class(py)?.call1((
        index,
        &device.name,
        &device.vendor,
        &device.platform,
        &device.driver,
        kind,
        device.compute_units,
        device.memory_bytes,
        device.max_allocation_bytes,
        device.has_f64,
        device.has_denormals,
        device.has_rounded_division,
    ))
}

/// OpenCL's devices, then CUDA's, and last the built-in one. With none, the error says what to install.
#[pyfunction]
pub fn devices(py: Python<'_>) -> Result<Vec<Object<'_>>> {
    let all = detached(py, Device::all)?;
    Ok(all.iter().enumerate().map(|(index, each)| describe(py, index, each)).collect::<PyResult<_>>()?)
}

/// Limits the built-in device's threads in the whole process. None returns to the default. Calls on
/// tensors use PyTorch's threads instead.
#[pyfunction]
pub fn set_threads(count: Option<&Object>) -> Result<()> {
    let count = count.map(|count| extent("count", count)).transpose()?;
    ensure!(count != Some(0), Value("count"), "count is 0; it must be at least 1");
    Ok(rowcl::set_threads(count.unwrap_or(0))?)
}

/// As set, else ROWCL_THREADS, else OMP_NUM_THREADS, else the cores that may be used.
#[pyfunction]
pub fn get_threads() -> Result<usize> {
    Ok(rowcl::threads()?)
}

#[pymethods]
impl Context {
    #[new]
    #[pyo3(signature = (device=None, *, asynchronous=false))]
    fn new(
        py: Python,
        device: Option<&Object>,
        #[pyo3(from_py_with = Object::is_truthy)] asynchronous: bool,
    ) -> Result<Self> {
        let options = ContextOptions::new().asynchronous(asynchronous);
        let core = match device {
            None => detached(py, || options.build()),
            Some(queue) if is_instance(queue, "pyopencl", "CommandQueue")? => {
                let address = queue.getattr("int_ptr")?.extract()?;
                // SAFETY: the caller holds the queue.
                detached(py, || unsafe { options.build_on_cl_queue(std::ptr::with_exposed_provenance_mut(address)) })
            }
            Some(device) => {
                let chosen = if device.is_instance(&device_class(py)?)? { &device.getattr("index")? } else { device };
                let selector = chosen.to_string();
                detached(py, || options.device(Device::find(Some(&selector))?).build())
            }
        };
        core.map(Self::around)
    }

    /// Where its `DeviceArray`s are. Asking loads OpenCL.
    #[getter]
    pub fn device(&self, py: Python) -> Result<&Py<PyAny>> {
        self.device.get_or_try_init(py, || {
            let (index, own) = detached(py, || {
                let own = self.core.device()?;
                // A queue may be on a part of a device, which only shares its name.
                let listed = Device::all()?.iter().position(|other| *other == own);
                Ok((listed.map_or_else(|| Device::find(Some(&own.name)), Ok)?, own))
            })?;
            Ok(describe(py, index, &own)?.unbind())
        })
    }

    /// Runs every operation on this type against known answers, and raises what differs.
    ///
    /// It also builds the type's kernels, so that no later call has to wait for them.
    #[pyo3(signature = (dtype=None), text_signature = "($self, dtype='float32')")]
    fn self_test(&self, py: Python, dtype: Option<&Object>) -> Result<()> {
        let name = dtype.map(|dtype| foreign(py, "name_of")?.call1((dtype,))).transpose()?;
        let dtype = name.map_or(Ok(DType::F32), |name| DType::parse("dtype", &name))?;
        detached(py, || self.core.self_test(dtype))
    }

    /// Waits for all enqueued work, and raises the first fault that it met, once.
    pub fn sync(&self, py: Python) -> Result<()> {
        detached(py, || self.core.sync())
    }

    /// Gives back the memory that is kept for later calls. Waits for enqueued work.
    fn trim(&self, py: Python) -> Result<()> {
        recycled::forget();
        torch::forget_storages(py)?;
        detached(py, || self.core.trim())
    }

    fn __enter__(this: Py<Self>, py: Python) -> PyResult<Py<Self>> {
        Self::change_entered(py, |all| all.push(this.clone_ref(py))).map(|()| this)
    }

    /// It does not wait. A fault that has been kept is still for `sync` to raise.
    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python, _exception: &Bound<PyTuple>) -> PyResult<()> {
        Self::change_entered(py, |all| drop(all.pop()))
    }

    /// The one that `with` has made the default, if any.
    #[staticmethod]
    fn _entered(py: Python<'_>) -> PyResult<Option<Bound<'_, Self>>> {
        Self::entered(py)
    }

    /// The fast paths that its calls have taken since this was last asked.
    fn _paths_taken(&self) -> Vec<&'static str> {
        self.core.paths_taken()
    }

    /// What stands for it in PyTorch's operators.
    #[getter]
    fn _number<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        this.py().import("rowcl._torch_library")?.call_method1("remember", (this,))
    }

    /// The address of its `cl_command_queue`.
    fn _queue(&self, py: Python) -> Result<usize> {
        detached(py, || self.core.cl_queue().map(|queue| queue.expose_provenance()))
    }

    fn __repr__(&self, py: Python) -> Result<String> {
        Ok(format!("<rowcl.Context on {}>", self.device(py)?.getattr(py, "name")?))
    }

    fn __reduce__(&self) -> PyResult<()> {
        Err(PyTypeError::new_err("a rowcl.Context cannot be copied or pickled"))
    }
}
