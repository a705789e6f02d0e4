//! The data of the classes that can be arguments. Their methods make calls, and so stand above `call`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use numpy::PyArrayDescr;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyTuple;
use rowcl::{Array, Buffer, DType, Layout};

use crate::error::{Result, detached, ensure};
use crate::ndarray::bytes_of;
use crate::operand::{Card, Operand, Type};
use crate::parameters::Named;

/// A device and its queue. Threads may share one.
///
/// `device` is a `Device`, an index, "gpu", "cpu", "host", "cuda:1", part of a name, or a pyopencl queue to
/// work on. None takes what ROWCL_DEVICE selects. If that is nothing, host arrays are worked on by
/// the built-in device, CUDA arrays by their card, and `to_device` takes the best GPU, else a CPU. With `asynchronous`, a
/// call on `DeviceArray`s only enqueues, and bad data that it meets is raised by the next `sync` or
/// `DeviceArray.numpy`.
///
/// `with ctx:` makes it the default of the thread or task.
#[pyclass(frozen, weakref, module = "rowcl")]
pub struct Context {
    pub core: rowcl::Context,
    pub device: PyOnceLock<Py<PyAny>>,
}

/// A `ContextVar` of a tuple of contexts. It is made by the first `with`, so other programs never look at it.
static ENTERED: PyOnceLock<Py<PyAny>> = PyOnceLock::new();

impl Context {
    pub fn around(core: rowcl::Context) -> Self {
        Self { core, device: PyOnceLock::new() }
    }

    /// That of the innermost `with` of this thread or task.
    #[inline]
    pub fn entered(py: Python<'_>) -> PyResult<Option<Bound<'_, Self>>> {
        let Some(variable) = ENTERED.get(py) else { return Ok(None) };
        let all: Vec<Bound<Self>> =
            variable.bind(py).call_method1(intern!(py, "get"), (PyTuple::empty(py),))?.extract()?;
        Ok(all.into_iter().next_back())
    }

    /// Changes the contexts that this thread or task has entered, of which the innermost comes last.
    pub fn change_entered(py: Python, change: impl FnOnce(&mut Vec<Py<Self>>)) -> PyResult<()> {
        let new = || Ok::<_, PyErr>(py.import("contextvars")?.call_method1("ContextVar", ("rowcl",))?.unbind());
        let variable = ENTERED.get_or_try_init(py, new)?.bind(py);
        let mut all = variable.call_method1("get", (PyTuple::empty(py),))?.extract()?;
        change(&mut all);
        variable.call_method1("set", (PyTuple::new(py, all)?,)).map(drop)
    }

    #[inline]
    pub fn default(py: Python<'_>) -> Result<Bound<'_, Self>> {
        static DEFAULT: PyOnceLock<Py<Context>> = PyOnceLock::new();
        if let Some(entered) = Self::entered(py)? {
            return Ok(entered);
        }
        if DEFAULT.get(py).is_none() {
            // Made outside the lock, which a fork could otherwise leave held.
            let _ = DEFAULT.set(py, Py::new(py, Self::around(detached(py, rowcl::Context::new)?))?);
        }
        Ok(DEFAULT.get(py).expect("a default").bind(py).clone())
    }
}

/// Where the elements of a `DeviceArray` lie, in bytes.
#[derive(Clone)]
pub struct Geometry {
    pub offset: isize,
    pub shape: Vec<usize>,
    pub strides: Vec<isize>,
}

impl Geometry {
    fn dense(shape: &[usize], dtype: DType) -> Self {
        let strides = (1..=shape.len()).map(|next| bytes_of(&shape[next..], dtype) as isize).collect();
        Self { offset: 0, shape: shape.into(), strides }
    }
}

/// An array in device memory, from `to_device` or an operation. Its slices are views.
#[pyclass(frozen, weakref, module = "rowcl")]
pub struct DeviceArray {
    #[pyo3(get)]
    pub ctx: Py<Context>,
    #[pyo3(get, name = "dtype")]
    pub descr: Py<PyArrayDescr>,
    pub dtype: DType,
    pub buffer: Buffer,
    pub geometry: Geometry,
}

impl DeviceArray {
    /// Uninitialised. By default it is on the context's own device.
    pub fn allocate<'py>(
        ctx: &Bound<'py, Context>,
        card: Option<u32>,
        shape: &[usize],
        of: &Type<'py>,
    ) -> Result<Operand<'py>> {
        let py = ctx.py();
        let core = &ctx.get().core;
        let bytes = bytes_of(shape, of.dtype).min(isize::MAX as usize);
        // SAFETY: the call that asks for it writes all of it before Python can see it.
        let buffer = detached(py, || unsafe { Buffer::uninit(core, card, bytes) })?;
        let geometry = Geometry::dense(shape, of.dtype);
        let array =
            Self { ctx: ctx.clone().unbind(), descr: of.to_numpy(py)?.unbind(), dtype: of.dtype, buffer, geometry };
        Self::view_of("out", &Bound::new(py, array)?, ctx)
    }

    pub fn view_of<'py>(name: &str, array: &Bound<'py, Self>, ctx: &Bound<Context>) -> Result<Operand<'py>> {
        let this = array.get();
        ensure!(this.ctx.is(ctx), Value(name), "{name} is a DeviceArray of another context");
        // SAFETY: a view keeps its buffer alive, and a buffer takes any bits.
        let mut operand = unsafe { Operand::new(name, this.array(), array.clone().into_any(), true) }?;
        operand.descr =
            matches!(this.dtype, DType::BF16 | DType::Opaque(_)).then(|| this.descr.bind(array.py()).clone());
        operand.note_card(this.buffer.cuda_card(), None);
        Ok(operand)
    }

    pub fn array(&self) -> rowcl::Result<Array<'static>> {
        let Geometry { offset, shape, strides } = &self.geometry;
        Array::from_buffer(&self.buffer, Layout::new(self.dtype, shape).byte_strides(strides).byte_offset(*offset))
    }

    /// Another view of its buffer.
    pub fn with_geometry(&self, py: Python, geometry: Geometry) -> Self {
        let ctx = self.ctx.clone_ref(py);
        Self { ctx, descr: self.descr.clone_ref(py), dtype: self.dtype, buffer: self.buffer.clone(), geometry }
    }
}

/// A result is of the last kind that any argument is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    NumPy,
    Tensor,
    Device,
    OpenCl,
}

/// As pickles name them.
impl Named for Kind {
    const NAMES: &[(&str, Self)] = &[("numpy", Self::NumPy), ("tensor", Self::Tensor), ("device", Self::Device)];
}

/// The kind of array that an object was made of, and so gives back.
#[derive(Default)]
pub struct Origin {
    /// Its place in `Kind::NAMES`. A pickle sets it after the object has been made.
    kind: AtomicU8,
    pub card: Option<Card>,
}

impl Origin {
    pub fn new(kind: Kind, card: Option<Card>) -> Self {
        Self { kind: (kind.min(Kind::Device) as u8).into(), card }
    }

    pub fn kind(&self) -> Kind {
        Kind::NAMES[usize::from(self.kind.load(Relaxed))].1
    }

    pub fn set_kind(&self, kind: &Bound<PyAny>) -> Result<()> {
        Kind::parse("the kind", kind).map(|kind| self.kind.store(kind as u8, Relaxed))
    }
}

/// Ids that are checked and sorted once. It stands wherever `ids` or `index` does.
///
/// `count` is by default the largest id plus one. With `negative="skip"`, a negative id is of no group.
/// The ids may have any shape, which gathers and scatters follow. The terms are the ids in row-major order.
#[pyclass(frozen, weakref, module = "rowcl")]
pub struct Groups {
    #[pyo3(get)]
    pub ctx: Py<Context>,
    pub groups: Arc<rowcl::Groups>,
    pub origin: Origin,
    /// What stands for it in PyTorch's operators.
    pub tensor: PyOnceLock<Py<PyAny>>,
}
