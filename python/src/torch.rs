//! PyTorch's tensors and threads, through its C interfaces. Nothing here imports it first.

use std::ffi::c_void;

use numpy::PyArrayDescr;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyTuple, PyType};
use pyo3::{IntoPyObjectExt, intern};
use rowcl::array::view::{Storage, View};
use rowcl::backend::host::{Body, Lender, ask_for_huge_pages};
use rowcl::backend::process::generation;
use rowcl::error::error;
use rowcl::kernel::dtype::{DType, Family};

use crate::dlpack::Exchange;
use crate::error::Result;
use crate::ndarray::no_memory;
use crate::operand::{Card, Operand, Type};
use crate::parameters::{Object, TYPE_NAMES};
use crate::recycled;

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
    /// For each of `TYPE_NAMES`, the `new_empty` of a tensor of that type on the CPU.
    new_empty: Vec<Py<PyAny>>,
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
                    new_empty: TYPE_NAMES
                        .iter()
                        .map(|(name, _)| {
                            Ok(hooks.call_method1("empty", ((0,), name, py.None()))?.getattr("new_empty")?.unbind())
                        })
                        .collect::<PyResult<_>>()?,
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

    /// The NumPy type that stands for one of PyTorch's that rowcl can only move.
    fn stand_in<'py>(&self, dtype: &Object<'py>) -> PyResult<Bound<'py, PyArrayDescr>> {
        Ok(self.hooks.bind(dtype.py()).call_method1("stand_in", (dtype,))?.cast_into()?)
    }

    /// If all its elements lie in its storage, which sharded training shrinks.
    #[inline]
    fn backed<'py>(&self, name: &'static str, tensor: &Object<'py>) -> Result<Option<Operand<'py>>> {
        let handle = tensor.getattr(intern!(tensor.py(), "_cdata"))?.extract::<usize>()?;
        let Some(described) = self.exchange.describe(tensor) else { return Ok(None) };
        let (mut bytes, mut offset) = (0, 0);
        // SAFETY: the handle is that of a live tensor, and the operand is given out only if it has its memory.
        let (mut operand, failed) = unsafe {
            (
                self.exchange.operand(name, tensor, &described, true)?,
                (self.storage_bytes)(&handle, &mut bytes) | (self.storage_offset)(&handle, &mut offset),
            )
        };
        if let DType::Opaque(_) = operand.dtype {
            operand.descr = Some(self.stand_in(&tensor.getattr("dtype")?)?);
        }
        let start = offset * operand.dtype.size();
        let fits = failed == 0 && described.data.addr() as i64 > start && start + operand.reach().end <= bytes;
        Ok((fits || operand.is_empty()).then_some(operand))
    }

    #[inline]
    pub fn view_of<'py>(&self, name: &'static str, tensor: &Object<'py>, usage: Use) -> Result<Operand<'py>> {
        let py = tensor.py();
        let is_lazy = |view: &View| -> PyResult<bool> {
            let flag = |method| tensor.call_method0(method)?.is_truthy();
            Ok(flag(intern!(py, "is_neg"))? || view.dtype.family() >= Family::Complex && flag(intern!(py, "is_conj"))?)
        };
        if usage.is_quiet
            && self.is_plain_class(tensor)
            && let Some(operand) = self.backed(name, tensor)?
            && !is_lazy(&operand)?
            && !(usage.has_gradient && operand.dtype.family() >= Family::Float && self.needs_gradient(tensor)?)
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

    pub fn has_made(&self, card: Card) -> bool {
        card.maker.is_some_and(|maker| std::ptr::eq(maker, self.exchange))
    }

    /// An uninitialised tensor from PyTorch's own allocator, so that it can be resized and knows its
    /// streams. There is none for a type that only NumPy has.
    pub fn allocate<'py>(
        &self,
        py: Python<'py>,
        shape: &[i64],
        of: &Type<'py>,
        card: Option<i32>,
        is_quiet: bool,
    ) -> Result<Option<Operand<'py>>> {
        let hooks = self.hooks.bind(py);
        let extents = PyTuple::new(py, shape)?;
        let known = TYPE_NAMES.iter().position(|&(_, dtype)| dtype == of.dtype);
        let is_small = shape.iter().product::<i64>().saturating_mul(of.dtype.size()) < recycled::FEWEST_BYTES;
        if let Some(known) = known.filter(|_| is_quiet && is_small && card.is_none() && !shape.is_empty()) {
            let tensor = self.new_empty[known].bind(py).call1(&extents)?;
            // A transform of `torch.func` would have wrapped it.
            if let Some(described) = self.exchange.describe(&tensor) {
                // SAFETY: it has just been described, and it is new, so it has its memory.
                let operand = unsafe { self.exchange.operand("out", &tensor, &described, false) }?;
                return Ok(Some(with_huge_pages(operand)));
            }
        }
        let name = match known {
            Some(known) => TYPE_NAMES[known].0.into_bound_py_any(py)?,
            None => of.to_numpy(py)?.into_any(),
        };
        let tensor = hooks.call_method1("empty", (extents, name, card, !is_small))?;
        if tensor.is_none() {
            return Ok(None);
        }
        let operand = self.backed("out", &tensor)?.ok_or_else(|| no_memory(shape, of.dtype))?;
        Ok(Some(with_huge_pages(operand)))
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
            let _before =
                Restored(Lender::install(Some(lender).filter(|_| threads == 1 || self.generation == generation())));
            body()
        }
    }
}

/// Puts a lender back when it is dropped, after a panic too.
struct Restored(Option<Lender>);

impl Drop for Restored {
    fn drop(&mut self) {
        // SAFETY: it was installed before, and whoever did that has not replaced it yet.
        unsafe { Lender::install(self.0) };
    }
}

/// Small pages would cost a large result as much in faults as its work does.
fn with_huge_pages(operand: Operand) -> Operand {
    if let Storage::Host(span) = operand.storage {
        ask_for_huge_pages(span);
    }
    operand
}

/// Gives back the memory that is kept for large tensors, if there have been any.
pub fn forget_storages(py: Python) -> PyResult<()> {
    if TORCH.get(py).is_some() {
        py.import("rowcl._torch_storages")?.call_method0("forget")?;
    }
    Ok(())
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
    dtype: DType,
    descr: Option<Py<PyArrayDescr>>,
    pub start: Option<Py<PyAny>>,
}

#[pymethods]
impl Fresh {
    #[new]
    #[pyo3(signature = (dtype, start=None))]
    fn new(dtype: &Object, start: Option<Py<PyAny>>) -> Result<Self> {
        let torch = Torch::loaded(dtype.py())?;
        let name = torch.type_names.bind(dtype.py()).as_any().get_item(dtype)?;
        let name = name.extract::<&str>()?;
        let of = match TYPE_NAMES.iter().find(|known| known.0 == name) {
            Some(&(_, known)) => known.into(),
            None => Type::of("the result", torch.stand_in(dtype)?)?,
        };
        Ok(Self { dtype: of.dtype, descr: of.descr.map(Bound::unbind), start })
    }
}

impl Fresh {
    pub fn own_type<'py>(&self, py: Python<'py>) -> Type<'py> {
        Type { dtype: self.dtype, descr: self.descr.as_ref().map(|descr| descr.bind(py).clone()) }
    }
}
