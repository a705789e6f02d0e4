//! PyTorch's tensors and threads, through its C interfaces. Nothing here imports it first.

use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;

use numpy::PyArrayDescr;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyTuple, PyType};
use pyo3::{IntoPyObjectExt, intern};
use rowcl::{DType, Family, ThreadPool, lend_threads};

use crate::dlpack::DLPackExchangeAPI;
use crate::error::{Result, error};
use crate::exit::FORKS;
use crate::foreign::{Object, is_instance};
use crate::ndarray::{bytes_of, no_memory};
use crate::operand::{Card, Operand, Type};
use crate::parameters::Named;
use crate::recycled;

/// Does parts `begin..end` of a job.
type Body = unsafe extern "C" fn(begin: i64, end: i64, job: *mut c_void);

/// Takes the address of a tensor's handle, which is the address of its implementation.
type Measure = unsafe extern "C" fn(*const usize, *mut i64) -> i32;

pub struct Torch {
    hooks: Py<PyModule>,
    tensor: Py<PyType>,
    parameter: Py<PyType>,
    exchange: &'static DLPackExchangeAPI,
    /// The globals of the modules that say whether a dispatch mode, or forward mode, is on.
    modes: Py<PyDict>,
    forward: Py<PyDict>,
    type_names: Py<PyDict>,
    /// For each of `DType::NAMES`, the `new_empty` of a tensor of that type on the CPU.
    new_empty: Vec<Py<PyAny>>,
    is_tracing: Py<PyAny>,
    is_transforming: Py<PyAny>,
    is_grad_enabled: Py<PyAny>,
    storage_bytes: Measure,
    storage_offset: Measure,
    thread_count: unsafe extern "C" fn(*mut u32) -> i32,
    parallel_for: unsafe extern "C" fn(i64, i64, i64, Body, *mut c_void) -> i32,
    /// OpenMP hangs in a child that is forked later.
    forks: u32,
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
                    exchange: DLPackExchangeAPI::in_capsule(
                        "a tensor",
                        hooks.getattr("EXCHANGE")?.cast().map_err(PyErr::from)?,
                    )?,
                    modes: globals("MODES")?,
                    forward: globals("FORWARD")?,
                    type_names: globals("TYPE_NAMES")?,
                    new_empty: DType::NAMES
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
                    forks: FORKS.load(Relaxed),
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

    /// A transform of `torch.func` is at work.
    pub fn is_transforming(&self, py: Python) -> PyResult<bool> {
        self.is_transforming.bind(py).call0()?.is_truthy()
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
    fn backed<'py>(&self, name: &str, tensor: &Object<'py>) -> Result<Option<Operand<'py>>> {
        let handle = tensor.getattr(intern!(tensor.py(), "_cdata"))?.extract::<usize>()?;
        let Some(described) = self.exchange.describe(tensor) else { return Ok(None) };
        let mut bytes = 0;
        let mut offset = 0;
        // SAFETY: the handle is that of a live tensor.
        let failed = unsafe { (self.storage_bytes)(&handle, &mut bytes) | (self.storage_offset)(&handle, &mut offset) };
        // SAFETY: it has just been described, and the operand is given out only if it has its memory.
        let mut operand = match unsafe { self.exchange.operand(name, tensor, &described, true) } {
            Err(_) if described.data.is_null() => return Ok(None),
            operand => operand?,
        };
        if operand.dtype().family() == Family::Opaque {
            operand.descr = Some(self.stand_in(&tensor.getattr("dtype")?)?);
        }
        let array = operand.array();
        let size = array.dtype().bytes() as i64;
        let start = offset * size;
        // PyTorch has no negative strides.
        let to_the_last: i64 = array
            .byte_strides()
            .zip(&*array.shape())
            .map(|(stride, &extent)| stride as i64 * (extent as i64 - 1))
            .sum();
        let fits = failed == 0 && described.data.addr() as i64 > start && start + to_the_last + size <= bytes;
        Ok((fits || array.is_empty()).then_some(operand))
    }

    #[inline]
    pub fn view_of<'py>(&self, name: &str, tensor: &Object<'py>, usage: Use) -> Result<Operand<'py>> {
        let py = tensor.py();
        let is_lazy = |operand: &Operand| -> PyResult<bool> {
            let flag = |method| tensor.call_method0(method)?.is_truthy();
            Ok(flag(intern!(py, "is_neg"))?
                || operand.dtype().family() >= Family::Complex && flag(intern!(py, "is_conj"))?)
        };
        if usage.is_quiet
            && self.is_plain_class(tensor)
            && let Some(operand) = self.backed(name, tensor)?
            && !is_lazy(&operand)?
            && !(usage.has_gradient && operand.dtype().family() >= Family::Float && self.needs_gradient(tensor)?)
        {
            return Ok(operand);
        }
        let owner =
            self.hooks.bind(py).call_method1("as_plain", (name, tensor, usage.is_written, usage.has_gradient))?;
        let refusal = || error!(Type(name), "{name} is not a plain tensor: it has no strides, or too little memory");
        Ok(self.backed(name, &owner)?.ok_or_else(refusal)?)
    }

    /// Autograd must learn that a tensor it has saved was changed.
    pub fn note_change(&self, tensor: &Object) -> PyResult<()> {
        self.hooks.bind(tensor.py()).call_method1(intern!(tensor.py(), "increment_version"), (tensor,)).map(drop)
    }

    /// Whether an array on `card` is one of PyTorch's.
    pub fn has_made(py: Python, card: Card) -> bool {
        card.maker.zip(TORCH.get(py)).is_some_and(|(maker, torch)| std::ptr::eq(maker, torch.exchange))
    }

    /// An uninitialised tensor from PyTorch's own allocator, so that it can be resized and knows its
    /// streams. There is none for a type that only NumPy has.
    pub fn allocate<'py>(
        &self,
        py: Python<'py>,
        shape: &[usize],
        of: &Type<'py>,
        card: Option<u32>,
        is_quiet: bool,
    ) -> Result<Option<Operand<'py>>> {
        let hooks = self.hooks.bind(py);
        let extents = PyTuple::new(py, shape)?;
        let known = DType::NAMES.iter().position(|&(_, dtype)| dtype == of.dtype);
        let bytes = bytes_of(shape, of.dtype);
        let is_small = bytes < recycled::FEWEST_BYTES;
        if let Some(known) = known.filter(|_| is_quiet && is_small && card.is_none() && !shape.is_empty()) {
            let tensor = self.new_empty[known].bind(py).call1(&extents)?;
            // A transform of `torch.func` would have wrapped it.
            if let Some(described) = self.exchange.describe(&tensor) {
                recycled::ask_for_huge_pages(described.data, bytes);
                // SAFETY: it has just been described, and it is new, so it has its memory.
                return unsafe { self.exchange.operand("out", &tensor, &described, false) }.map(Some);
            }
        }
        let name = match known {
            Some(known) => DType::NAMES[known].0.into_bound_py_any(py)?,
            None => of.to_numpy(py)?.into_any(),
        };
        let tensor = hooks.call_method1("empty", (extents, name, card, !is_small))?;
        if tensor.is_none() {
            return Ok(None);
        }
        if let Some(described) = self.exchange.describe(&tensor).filter(|_| card.is_none()) {
            recycled::ask_for_huge_pages(described.data, bytes);
        }
        Ok(Some(self.backed("out", &tensor)?.ok_or_else(|| no_memory(shape, of.dtype))?))
    }

    /// Runs `body` with PyTorch's threads in place of rowcl's.
    #[inline]
    pub fn lending<T>(&'static self, body: impl FnOnce() -> T) -> T {
        let can_lend = self.forks == FORKS.load(Relaxed) || self.threads() == 1;
        let _before = Restored(lend_threads(can_lend.then_some(self)));
        body()
    }
}

impl ThreadPool for Torch {
    fn threads(&self) -> usize {
        let mut count = 1;
        // SAFETY: it only writes the count.
        unsafe { (self.thread_count)(&mut count) };
        count as usize
    }

    fn for_each(&self, count: usize, part: &(dyn Fn(usize) + Sync)) {
        unsafe extern "C" fn body(begin: i64, end: i64, job: *mut c_void) {
            // SAFETY: the job is the reference below, which outlives the loop.
            (begin as usize..end as usize).for_each(unsafe { *job.cast::<&(dyn Fn(usize) + Sync)>() });
        }
        // SAFETY: PyTorch's loop returns when all its threads are done. If it fails, rowcl does the rest itself.
        unsafe { (self.parallel_for)(0, count as i64, 1, body, (&raw const part).cast_mut().cast()) };
    }
}

/// Lends a pool again when it is dropped, after a panic too.
struct Restored(Option<&'static dyn ThreadPool>);

impl Drop for Restored {
    fn drop(&mut self) {
        lend_threads(self.0);
    }
}

/// Gives back the memory that is kept for large tensors, if there have been any.
pub fn forget_storages(py: Python) -> PyResult<()> {
    if TORCH.get(py).is_some() {
        py.import("rowcl._torch_storages")?.call_method0("forget")?;
    }
    Ok(())
}

/// The cheapest way that is right for an operator's arguments: 0 straight to the core, 1 through eager
/// autograd, 2 through the dispatcher.
#[pyfunction]
pub fn torch_route(values: &Bound<PyTuple>) -> Result<u8> {
    let (py, torch, mut route) = (values.py(), Torch::loaded(values.py())?, 0);
    if !torch.is_quiet(py)? || torch.is_transforming(py)? {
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
        let of = match DType::find(name) {
            Some(known) => known.into(),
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
