//! Arrays in device memory.

use std::sync::Arc;

use numpy::PyArrayDescr;
use pyo3::exceptions::{PyAttributeError, PyBufferError};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyEllipsis, PySlice, PyTuple};
use rowcl::array::view::{Dims, Shape, Storage, View, checked_count, dims};
use rowcl::error::{ensure, error};
use rowcl::kernel::dtype::DType;
use rowcl::runtime::buffer::Buffer;

use crate::call::{Kind, call, detached};
use crate::context::{Context, pickled};
use crate::dlpack;
use crate::error::Result;
use crate::operand::{Card, Operand, Type, expect_rank};
use crate::parameters::{Given, Object, extent, several, signed};

#[derive(Clone, Copy)]
struct Layout {
    offset: i64,
    shape: Dims,
    strides: Dims,
}

/// An array in device memory, from `to_device` or an operation. Its slices are views.
#[pyclass(frozen, weakref, module = "rowcl")]
pub struct DeviceArray {
    #[pyo3(get)]
    pub ctx: Py<Context>,
    #[pyo3(get)]
    dtype: Py<PyArrayDescr>,
    own: DType,
    buffer: Arc<Buffer>,
    layout: Layout,
}

/// Copies `x` into device memory, in row-major order.
#[pyfunction]
#[pyo3(signature = (x, *, ctx=None))]
pub fn to_device<'py>(x: &Object<'py>, ctx: Given<'_, 'py>) -> PyResult<Object<'py>> {
    call(x.py(), "to_device", ctx, &[Some(x)], |call| {
        let elsewhere = x.cast_exact::<DeviceArray>().ok().filter(|array| !array.get().ctx.is(&call.context));
        let x = elsewhere.map_or(Ok(x.clone()), |array| DeviceArray::copied(array, Kind::NumPy, None))?;
        let x = call.data("x", &x)?;
        (call.kind, call.card) = (call.kind.max(Kind::Device), call.card.map(|card| Card { maker: None, ..card }));
        Ok(call.copy(&x, &x.own_type())?.object)
    })
}

/// Either one sequence or several integers.
fn numbers(name: &str, given: &Bound<PyTuple>) -> Result<Dims> {
    let only = given.get_item(0).ok().filter(|only| given.len() == 1 && only.try_iter().is_ok());
    several(name, only.as_ref().unwrap_or(given.as_any()), signed)
}

impl DeviceArray {
    pub fn allocate<'py>(
        ctx: &Bound<'py, Context>,
        card: Option<i32>,
        shape: &[i64],
        of: &Type<'py>,
    ) -> Result<Operand<'py>> {
        let (py, core) = (ctx.py(), &ctx.get().core);
        let bytes = checked_count("the result", shape)?.saturating_mul(of.dtype.size());
        let buffer = Arc::new(detached(py, || {
            Buffer::on(core, card.map_or_else(|| core.device(), |card| core.card(card))?, bytes)
        })?);
        let layout = Layout::of(&View::dense("", Storage::Nothing, of.dtype, shape));
        let array = Self { ctx: ctx.clone().unbind(), dtype: of.to_numpy(py)?.unbind(), own: of.dtype, buffer, layout };
        Self::view_of("out", &Bound::new(py, array)?, ctx)
    }

    pub fn view_of<'py>(name: &'static str, array: &Bound<'py, Self>, ctx: &Bound<Context>) -> Result<Operand<'py>> {
        let this = array.get();
        ensure!(this.ctx.is(ctx), Value, "{name} is a DeviceArray of another context");
        let descr = matches!(this.own, DType::BF16 | DType::Opaque(_)).then(|| this.dtype.bind(array.py()).clone());
        let card = this.buffer.memory.allocation.card.map(|number| Card { number, maker: None });
        Ok(Operand { view: this.view(name), descr, owner: array.clone().into_any(), is_writable: true, card })
    }

    fn view(&self, name: &'static str) -> View<'static> {
        let Layout { offset, shape, mut strides } = self.layout;
        let is_empty = shape.contains(&0);
        strides.iter_mut().zip(shape).for_each(|(stride, extent)| *stride *= i64::from(extent > 1 && !is_empty));
        let storage = if is_empty { Storage::Nothing } else { Storage::Device(self.buffer.memory.clone()) };
        View { offset, strides, ..View::dense(name, storage, self.own, &shape) }
    }

    fn with_layout(&self, py: Python, layout: Layout) -> Self {
        Self {
            ctx: self.ctx.clone_ref(py),
            dtype: self.dtype.clone_ref(py),
            buffer: self.buffer.clone(),
            layout,
            own: self.own,
        }
    }

    /// By default in its own type. A copy on the host comes after all earlier work, and raises its fault.
    pub fn copied<'py>(this: &Bound<'py, Self>, kind: Kind, dtype: Option<DType>) -> PyResult<Object<'py>> {
        call(this.py(), "DeviceArray", None, &[Some(this.as_any())], |call| {
            let src = call.data("the array", this)?;
            call.kind = kind;
            call.is_long();
            let copy = call.copy(&src, &src.type_like(dtype.unwrap_or(src.dtype)))?;
            if kind == Kind::NumPy {
                call.context.get().sync(call.py)?;
            }
            Ok(copy.object)
        })
    }

    /// Only an array on a card has the attributes of CUDA's protocols.
    fn card(&self) -> PyResult<i32> {
        self.buffer.memory.allocation.card.ok_or_else(|| PyAttributeError::new_err("this DeviceArray is not on a card"))
    }

    /// Its first `count` elements, for one of one axis.
    pub fn front(&self, py: Python, count: i64) -> Self {
        self.with_layout(py, Layout { shape: dims(&[count]), ..self.layout })
    }
}

impl Layout {
    fn of(view: &View) -> Self {
        Self { offset: view.offset, shape: view.shape, strides: view.strides }
    }

    fn push(&mut self, extent: i64, stride: i64) -> Result<()> {
        expect_rank("the array", self.shape.len() + 1)?;
        self.shape.push(extent);
        self.strides.push(stride);
        Ok(())
    }

    /// Takes what `part` picks of an axis.
    fn pick(&mut self, part: &Object, (length, stride): (i64, i64)) -> Result<()> {
        let refusal = || error!(Type, "a DeviceArray takes integers and slices, not {part:?}; see gather_rows");
        if let Ok(slice) = part.cast::<PySlice>() {
            let range = slice.indices(length as isize).map_err(|_| refusal())?;
            self.offset += stride * range.start.max(0) as i64;
            return self
                .push(range.slicelength as i64, if range.slicelength > 1 { stride * range.step as i64 } else { 0 });
        }
        let index = part.extract::<i64>().map_err(|_| refusal())?;
        ensure!((-length..length).contains(&index), Index, "index {index} is out of range for an axis of {length}");
        self.offset += stride * index.rem_euclid(length);
        Ok(())
    }
}

#[pymethods]
impl DeviceArray {
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.layout.shape.iter())
    }

    #[getter]
    fn ndim(&self) -> usize {
        self.layout.shape.len()
    }

    #[getter]
    fn size(&self) -> i64 {
        self.layout.shape.iter().product()
    }

    #[getter(T)]
    fn reversed(&self, py: Python) -> Result<Self> {
        self.transpose(&PyTuple::empty(py))
    }

    /// A view with its axes in this order; by default, reversed.
    #[pyo3(signature = (*axes))]
    fn transpose(&self, axes: &Bound<PyTuple>) -> Result<Self> {
        let (Layout { shape, strides, .. }, rank) = (self.layout, self.ndim() as i64);
        let is_given = axes.get_item(0).is_ok_and(|first| !first.is_none());
        let given = if is_given { numbers("axes", axes)? } else { (0..rank).rev().collect() };
        let order: Dims = given.iter().map(|&axis| if axis < 0 { axis + rank } else { axis }).collect();
        let is_order = order.len() == shape.len() && (0..rank).all(|axis| order.contains(&axis));
        ensure!(is_order, Value, "axes {} are no order of an array of shape {}", Shape(&given), Shape(&shape));
        let [shape, strides] =
            [shape, strides].map(|numbers| order.iter().map(|&axis| numbers[axis as usize]).collect());
        Ok(self.with_layout(axes.py(), Layout { shape, strides, ..self.layout }))
    }

    /// As in NumPy: a view if strides can express it, and otherwise a copy.
    #[pyo3(signature = (*shape))]
    fn reshape(this: &Bound<Self>, shape: &Bound<PyTuple>) -> Result<Self> {
        let (array, wanted) = (this.get(), numbers("shape", shape)?);
        let known = checked_count("shape", &wanted.iter().copied().filter(|&extent| extent >= 0).collect::<Dims>())?;
        let (unknown, size) = (wanted.iter().filter(|&&extent| extent < 0).count(), array.size());
        let fits = if unknown == 0 { known == size } else { unknown == 1 && size.checked_rem(known) == Some(0) };
        ensure!(fits, Value, "an array of shape {} cannot take shape {}", Shape(&array.layout.shape), Shape(&wanted));
        let extents: Dims = wanted.iter().map(|&extent| if extent < 0 { size / known } else { extent }).collect();
        match array.view("").reshaped(&extents) {
            Some(view) => Ok(array.with_layout(this.py(), Layout::of(&view))),
            None => Self::reshape(Self::__copy__(this)?.cast().map_err(PyErr::from)?, shape),
        }
    }

    /// Copies the array to the host, after all earlier work. bfloat16 arrives as float32.
    fn numpy<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        Self::copied(this, Kind::NumPy, (this.get().own == DType::BF16).then_some(DType::F32))
    }

    #[pyo3(signature = (dtype=None, copy=None))]
    fn __array__<'py>(this: &Bound<'py, Self>, dtype: Given<'_, 'py>, copy: Option<bool>) -> Result<Object<'py>> {
        ensure!(copy != Some(false), Value, "a DeviceArray cannot reach the host without a copy");
        Ok(this.py().import("numpy")?.call_method1("asarray", (Self::numpy(this)?, dtype))?)
    }

    fn __len__(&self) -> Result<usize> {
        Ok(*self.layout.shape.first().ok_or_else(|| error!(Type, "a DeviceArray without axes has no length"))? as usize)
    }

    fn __getitem__(&self, key: &Object) -> Result<Self> {
        let (py, Layout { offset, shape, strides }) = (key.py(), self.layout);
        let parts: Vec<_> = key.cast::<PyTuple>().map_or_else(|_| vec![key.clone()], |parts| parts.iter().collect());
        let named = parts.iter().filter(|part| !part.is_none() && !part.is_instance_of::<PyEllipsis>()).count();
        ensure!(named <= shape.len(), Index, "too many indexes for a DeviceArray of shape {}", Shape(&shape));
        let (mut axes, mut spare) = (shape.into_iter().zip(strides), shape.len() - named);
        let mut layout = Layout { offset, shape: Dims::new(), strides: Dims::new() };
        for part in parts.iter().chain([PyEllipsis::get(py).as_any()]) {
            if part.is_none() {
                layout.push(1, 0)?;
            } else if part.is_instance_of::<PyEllipsis>() {
                axes.by_ref()
                    .take(std::mem::take(&mut spare))
                    .try_for_each(|(extent, stride)| layout.push(extent, stride))?;
            } else {
                layout.pick(part, axes.next().expect("an axis"))?;
            }
        }
        Ok(self.with_layout(py, layout))
    }

    fn __copy__<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        Self::copied(this, Kind::Device, None)
    }

    fn __deepcopy__<'py>(this: &Bound<'py, Self>, _memo: &Object) -> PyResult<Object<'py>> {
        Self::__copy__(this)
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> Result<Object<'py>> {
        pickled("to_device", "numpy", &[("x", Self::copied(this, Kind::NumPy, None)?)].into_py_dict(this.py())?)
    }

    fn __repr__(&self, py: Python) -> Result<String> {
        let name = crate::ndarray::foreign(py, "name_of")?.call1((&self.dtype,))?;
        let device = &self.buffer.device()?.description.name;
        Ok(format!("<rowcl.DeviceArray {} {name} on {device}>", Shape(&self.layout.shape)))
    }

    #[getter]
    fn __cuda_array_interface__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyDict>> {
        self.card()?;
        if self.own == DType::BF16 {
            return Err(PyAttributeError::new_err("this protocol has no bfloat16").into());
        }
        let ([address, stream], interface) = (detached(py, || self.buffer.share_with_stream(None))?, PyDict::new(py));
        interface.set_item("version", 3)?;
        interface.set_item("shape", self.shape(py)?)?;
        interface.set_item("strides", PyTuple::new(py, self.layout.strides.iter())?)?;
        interface.set_item("typestr", self.dtype.getattr(py, "str")?)?;
        interface
            .set_item("data", (if self.size() == 0 { 0 } else { address + self.layout.offset as usize }, false))?;
        interface.set_item("stream", stream)?;
        Ok(interface)
    }

    fn __dlpack_device__(&self) -> PyResult<(i32, i32)> {
        Ok((dlpack::CUDA, self.card().map_err(|cause| PyBufferError::new_err(cause.to_string()))?))
    }

    #[pyo3(signature = (*, stream=None, max_version=None, dl_device=None, copy=None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<isize>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> Result<Object<'py>> {
        const LEGACY_STREAM: isize = 1;
        let (device, Layout { offset, shape, strides }) = (self.__dlpack_device__()?, self.layout);
        if copy == Some(true)
            || dl_device.is_some_and(|wanted| wanted != device)
            || matches!(self.own, DType::Opaque(_))
        {
            return Err(
                PyBufferError::new_err("a DeviceArray is shared only as it is, and only if it holds numbers").into()
            );
        }
        // With -1 the consumer asks for no order.
        let [address, _] =
            detached(py, || self.buffer.share_with_stream(stream.unwrap_or(LEGACY_STREAM).try_into().ok()))?;
        let first = std::ptr::without_provenance_mut(address + offset as usize);
        let tensor = dlpack::Tensor::new(first, device.into(), self.own, shape.len());
        let steps = strides.iter().map(|stride| stride / self.own.size()).collect();
        let managed = dlpack::manage(self.buffer.clone(), tensor, &shape, steps);
        // SAFETY: it has just been made.
        Ok(unsafe { dlpack::capsule(py, managed, max_version.is_some_and(|version| version.0 >= 1)) }?)
    }

    /// An array in the `cl_mem` at this address, or if that is 0, in none. Strides are in bytes.
    #[staticmethod]
    fn _adopt(
        ctx: &Bound<Context>,
        mem: usize,
        dtype: Bound<PyArrayDescr>,
        offset: i64,
        shape: &Object,
        strides: &Object,
    ) -> Result<Self> {
        let (core, own) = (&ctx.get().core, Type::of("the array", dtype.clone())?.dtype);
        let layout =
            Layout { offset, shape: several("shape", shape, extent)?, strides: several("strides", strides, signed)? };
        let buffer = detached(ctx.py(), || match std::ptr::with_exposed_provenance_mut::<std::ffi::c_void>(mem) {
            mem if mem.is_null() => Buffer::new(core, 0),
            // SAFETY: the caller holds the memory object.
            mem => Ok(Buffer::adopt(core, unsafe { core.device()?.opencl()?.adopt(mem) }?)),
        })?;
        let array = Self { ctx: ctx.clone().unbind(), dtype: dtype.unbind(), own, buffer: Arc::new(buffer), layout };
        let (view, size) = (array.view(""), array.buffer.size);
        let fits = view.is_empty() || view.reach().start >= 0 && view.reach().end <= size;
        ensure!(fits, Value, "a pyopencl array does not lie within its buffer of {size} bytes");
        Ok(array)
    }

    /// The address of its `cl_mem`, with its offset and strides in bytes.
    fn _share<'py>(&self, py: Python<'py>) -> Result<(usize, i64, Bound<'py, PyTuple>)> {
        self.buffer.device()?.opencl()?;
        let mem = detached(py, || self.buffer.share())?.expose_provenance();
        Ok((mem, self.layout.offset, PyTuple::new(py, self.layout.strides.iter())?))
    }
}
