//! PyTorch's tensors and threads, through its C interfaces. Nothing here imports it first.

use std::ffi::c_void;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyTuple, PyType};
use rowcl::array::view::{Dims, View, checked_count, dense_strides};
use rowcl::backend::host::{Block, Body, Lender};
use rowcl::backend::process::generation;
use rowcl::error::error;
use rowcl::kernel::dtype::{DType, Family};

use rowcl::runtime::buffer::Buffer;

use crate::dlpack::{self, Exchange};
use crate::error::Result;
use crate::ndarray::no_memory;
use crate::operand::{Operand, host_view};
use crate::parameters::Object;

/// Takes the address of a tensor's handle, which is the address of its implementation.
type Measure = unsafe extern "C" fn(*const usize, *mut i64) -> i32;

pub struct Torch {
    hooks: Py<PyModule>,
    tensor: Py<PyType>,
    parameter: Py<PyType>,
    exchange: &'static Exchange,
    /// The globals of the modules that say whether a dispatch mode, or forward mode, is on.
    modes: Py<PyDict>,
    forward: Py<PyDict>,
    type_names: Py<PyDict>,
    is_tracing: Py<PyAny>,
    is_transforming: Py<PyAny>,
    is_grad_enabled: Py<PyAny>,
    storage_bytes: Measure,
    storage_offset: Measure,
    thread_count: unsafe extern "C" fn(*mut u32) -> i32,
    parallel_for: unsafe extern "C" fn(i64, i64, i64, Body, *mut c_void) -> i32,
    /// OpenMP hangs in a child that is forked later.
    generation: u32,
}

/// How a tensor is to be used.
#[derive(Clone, Copy)]
pub struct Use {
    pub is_written: bool,
    /// A gradient or a tangent of it would be lost.
    pub has_gradient: bool,
    /// From `Torch::is_quiet`.
    pub is_quiet: bool,
}

static TORCH: PyOnceLock<Torch> = PyOnceLock::new();

impl Torch {
    /// If `value` is a tensor.
    #[inline]
    pub fn of(value: &Object) -> Result<Option<&'static Self>> {
        let py = value.py();
        let torch = match TORCH.get(py) {
            Some(torch) => torch,
            None if is_instance(value, "torch", "Tensor")? => Self::loaded(py)?,
            None => return Ok(None),
        };
        Ok((torch.is_plain_class(value) || value.get_type().is_subclass(torch.tensor.bind(py))?).then_some(torch))
    }

    pub fn loaded(py: Python) -> Result<&'static Self> {
        TORCH.get_or_try_init(py, || {
            let hooks = py.import("rowcl._torch_hooks")?;
            let get = |name| hooks.getattr(name).map(Bound::unbind);
            let function = |name: &str| hooks.call_method1("address_of", (name,))?.extract::<usize>();
            let class = |name| PyResult::Ok(hooks.getattr(name)?.cast_into::<PyType>()?.unbind());
            let globals = |name| PyResult::Ok(hooks.getattr(name)?.cast_into::<PyDict>()?.unbind());
            // SAFETY: these have the types that PyTorch's stable C interface gives them.
            #[allow(clippy::missing_transmute_annotations)]
            unsafe {
                Ok(Self {
                    tensor: class("TENSOR")?,
                    parameter: class("PARAMETER")?,
                    exchange: Exchange::in_capsule(
                        "a tensor",
                        hooks.getattr("EXCHANGE")?.cast().map_err(PyErr::from)?,
                    )?,
                    modes: globals("MODES")?,
                    forward: globals("FORWARD")?,
                    type_names: globals("TYPE_NAMES")?,
                    is_tracing: get("is_tracing")?,
                    is_transforming: get("is_transforming")?,
                    is_grad_enabled: get("is_grad_enabled")?,
                    storage_bytes: std::mem::transmute(function("aoti_torch_get_storage_size")?),
                    storage_offset: std::mem::transmute(function("aoti_torch_get_storage_offset")?),
                    thread_count: std::mem::transmute(function("torch_get_num_threads")?),
                    parallel_for: std::mem::transmute(function("torch_parallel_for")?),
                    generation: generation(),
                    hooks: hooks.clone().unbind(),
                })
            }
        })
    }

    #[inline]
    fn is_plain_class(&self, value: &Object) -> bool {
        [self.tensor.as_ptr(), self.parameter.as_ptr()].contains(&value.get_type_ptr().cast())
    }

    /// Nothing traces, and no tensor has a tangent.
    pub fn is_quiet(&self, py: Python) -> PyResult<bool> {
        Ok(!self.modes.bind(py).as_any().get_item(intern!(py, "_is_in_torch_dispatch_mode"))?.is_truthy()?
            && self.forward.bind(py).as_any().get_item(intern!(py, "_current_level"))?.extract::<i64>()? < 0
            && !self.is_tracing.bind(py).call0()?.is_truthy()?)
    }

    fn needs_gradient(&self, tensor: &Object) -> PyResult<bool> {
        let py = tensor.py();
        Ok(tensor.getattr(intern!(py, "requires_grad"))?.is_truthy()?
            && self.is_grad_enabled.bind(py).call0()?.is_truthy()?)
    }

    /// If all its elements lie in its storage, which sharded training shrinks.
    #[inline]
    fn backed<'py>(&self, name: &'static str, tensor: &Object<'py>) -> Result<Option<Operand<'py>>> {
        let handle = tensor.getattr(intern!(tensor.py(), "_cdata"))?.extract::<usize>()?;
        let Some(described) = self.exchange.describe(tensor) else { return Ok(None) };
        let (mut bytes, mut offset) = (0, 0);
        // SAFETY: the handle is that of a live tensor, and the operand is given out only if it has its memory.
        let (operand, failed) = unsafe {
            (
                self.exchange.operand(name, tensor, &described)?,
                (self.storage_bytes)(&handle, &mut bytes) | (self.storage_offset)(&handle, &mut offset),
            )
        };
        let start = offset * operand.dtype.size();
        let fits = failed == 0 && described.data.addr() as i64 > start && start + operand.reach().end <= bytes;
        Ok((fits || operand.is_empty()).then_some(operand))
    }

    #[inline]
    pub fn view_of<'py>(&self, name: &'static str, tensor: &Object<'py>, usage: Use) -> Result<Operand<'py>> {
        let py = tensor.py();
        let is_lazy = |view: &View| -> PyResult<bool> {
            let flag = |method| tensor.call_method0(method)?.is_truthy();
            Ok(flag(intern!(py, "is_neg"))? || view.dtype.family() == Family::Complex && flag(intern!(py, "is_conj"))?)
        };
        if usage.is_quiet
            && self.is_plain_class(tensor)
            && let Some(operand) = self.backed(name, tensor)?
            && (operand.dtype.family() < Family::Float
                || !(is_lazy(&operand)? || usage.has_gradient && self.needs_gradient(tensor)?))
        {
            return Ok(operand);
        }
        let owner =
            self.hooks.bind(py).call_method1("as_plain", (name, tensor, usage.is_written, usage.has_gradient))?;
        let refusal = || error!(Type, "{name} is not a plain tensor: it has no strides, or too little memory");
        Ok(self.backed(name, &owner)?.ok_or_else(refusal)?)
    }

    /// Autograd must learn that a tensor it has saved was changed.
    pub fn note_change(&self, tensor: &Object) -> PyResult<()> {
        self.hooks.bind(tensor.py()).call_method1(intern!(tensor.py(), "increment_version"), (tensor,)).map(drop)
    }

    /// Uninitialised.
    pub fn allocate<'py>(
        &self,
        py: Python<'py>,
        shape: &[i64],
        dtype: DType,
        lent: Option<(Buffer, usize)>,
    ) -> Result<Operand<'py>> {
        let bytes = (checked_count("the result", shape)? * dtype.size()) as usize;
        let (buffer, address) = lent.unzip();
        let block = address.map_or_else(|| Block::new(bytes), |_| None);
        let address = address.or(block.as_ref().map(|block| block.span().addresses().start));
        let first = std::ptr::with_exposed_provenance_mut::<u8>(address.ok_or_else(|| no_memory(shape, dtype))?);
        // As PyTorch has them, the strides of an empty array are those of one element an axis.
        let steps = dense_strides(&shape.iter().map(|&extent| extent.max(1)).collect::<Dims>(), 1);
        let managed = dlpack::manage(
            (block, buffer),
            dlpack::Tensor::new(first.cast(), [dlpack::CPU, 0], dtype, shape.len()),
            shape,
            steps,
        );
        let (mut made, strides) = (std::ptr::null_mut(), dense_strides(shape, dtype.size()));
        // SAFETY: PyTorch takes over the array, whose memory then lasts as long as the operand holds it.
        unsafe {
            (self.exchange.adopt)(managed, &mut made);
            let owner = Bound::from_owned_ptr_or_err(py, made)?;
            let view = host_view("out", dtype, first, shape.iter().copied().zip(strides.iter().copied()))?;
            Ok(Operand { view, descr: None, owner, is_writable: true, card: None })
        }
    }

    /// Runs `body` with PyTorch's threads in place of rowcl's.
    pub fn lending<T>(&'static self, body: impl FnOnce() -> T) -> T {
        unsafe extern "C" fn parallel_for(torch: *mut c_void, count: i64, body: Body, job: *mut c_void) {
            // SAFETY: the data is the static below.
            unsafe { ((*torch.cast::<Torch>()).parallel_for)(0, count, 1, body, job) };
        }
        let (mut threads, data) = (1, std::ptr::from_ref(self).cast_mut().cast());
        // SAFETY: PyTorch's loop returns when all parts are done.
        unsafe {
            (self.thread_count)(&mut threads);
            let lender = Lender { parallel_for, data, threads: threads.into() };
            let before = Lender::install(Some(lender).filter(|_| threads == 1 || self.generation == generation()));
            let result = body();
            Lender::install(before);
            result
        }
    }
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

/// The cheapest way that is right for an operator's arguments: 0 straight to the core, 1 through eager
/// autograd, 2 through the dispatcher.
#[pyfunction]
pub fn torch_route(values: &Bound<PyTuple>) -> Result<u8> {
    let (py, torch, mut route) = (values.py(), Torch::loaded(values.py())?, 0);
    if !torch.is_quiet(py)? || torch.is_transforming.bind(py).call0()?.is_truthy()? {
        return Ok(2);
    }
    for value in values.iter_borrowed() {
        if Torch::of(&value)?.is_none() {
            continue;
        }
        if !torch.is_plain_class(&value) || torch.exchange.describe(&value).is_none() {
            return Ok(2);
        }
        route |= u8::from(route == 0 && torch.needs_gradient(&value)?);
    }
    Ok(route)
}

/// In place of an array that a function writes: a new tensor of this type, which starts as a copy of
/// `start` if there is one.
#[pyclass(frozen, module = "rowcl._rowcl")]
pub struct Fresh {
    pub dtype: DType,
    pub start: Option<Py<PyAny>>,
}

#[pymethods]
impl Fresh {
    #[new]
    #[pyo3(signature = (dtype, start=None))]
    fn new(dtype: &Object, start: Option<Py<PyAny>>) -> Result<Self> {
        let name = Torch::loaded(dtype.py())?.type_names.bind(dtype.py()).as_any().get_item(dtype)?;
        let dtype = name.extract::<&str>()?;
        let found = crate::parameters::TYPE_NAMES.iter().find(|(name, _)| *name == dtype);
        Ok(Self { dtype: found.ok_or_else(|| error!(Type, "rowcl does not take the type {dtype}"))?.1, start })
    }
}
