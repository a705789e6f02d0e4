//! Arrays in device memory.

use numpy::PyArrayDescr;
use pyo3::exceptions::{PyAttributeError, PyBufferError};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyEllipsis, PySlice, PyTuple};
use rowcl::{Array, Buffer, DType, Family, MAX_RANK};
use rowcl_python_macros::operation;

use crate::arguments::Pending;
use crate::call::{Role, call_on};
use crate::classes::{Context, DeviceArray, Geometry, Kind};
use crate::dlpack::kDLCUDA;
use crate::error::{Result, about, detached, ensure, error};
use crate::exchange;
use crate::foreign::{Object, foreign, pickled};
use crate::operand::{Card, Type, shown};
use crate::parameters::{extent, several, signed};

/// Copies `x` into device memory, in row-major order.
#[operation(x)]
pub fn to_device<'py>(call: &mut Call, x: Pending) -> Result<Object<'py>> {
    let elsewhere = x.value.cast_exact::<DeviceArray>().ok().filter(|array| !array.get().ctx.is(&call.context));
    let x = elsewhere.map_or(Ok(x.value.clone()), |array| DeviceArray::copied(array, Kind::NumPy, None))?;
    let x = call.operand("x", &x, Role::Data)?;
    call.kind = call.kind.max(Kind::Device);
    call.card = call.card.map(|card| Card { maker: None, ..card });
    Ok(call.copy(&x, &x.own_type())?.object)
}

/// Either one sequence or several integers.
fn numbers(name: &str, given: &Bound<PyTuple>) -> Result<Vec<isize>> {
    let only = given.get_item(0).ok().filter(|only| given.len() == 1 && only.try_iter().is_ok());
    several(name, only.as_ref().unwrap_or(given.as_any()), signed)
}

impl DeviceArray {
    /// By default in its own type. A copy on the host comes after all earlier work, and raises its fault.
    pub fn copied<'py>(this: &Bound<'py, Self>, kind: Kind, dtype: Option<DType>) -> PyResult<Object<'py>> {
        call_on(this.get().ctx.bind(this.py()), "DeviceArray", |call| {
            let src = call.operand("the array", this, Role::Data)?;
            call.kind = kind;
            call.is_long();
            let copy = call.copy(&src, &src.type_like(dtype.unwrap_or(src.dtype())))?;
            if kind == Kind::NumPy {
                call.context.get().sync(call.py)?;
            }
            Ok(copy.object)
        })
    }

    /// Only an array on a card has the attributes of CUDA's protocols.
    fn card(&self) -> PyResult<u32> {
        self.buffer.cuda_card().ok_or_else(|| PyAttributeError::new_err("this DeviceArray is not on a card"))
    }

    /// The address of its first element, and a stream on which work will follow rowcl's. That is the consumer's
    /// own `stream`, if there is one.
    fn share_with_stream(&self, py: Python, stream: Option<usize>) -> Result<(usize, usize)> {
        detached(py, || {
            // SAFETY: a consumer names one of its own streams, by the protocol.
            let (start, stream) =
                unsafe { self.buffer.cuda_pointer_on(stream.map(std::ptr::with_exposed_provenance_mut)) }?;
            Ok((start.addr().wrapping_add_signed(self.geometry.offset), stream.addr()))
        })
    }

    /// Its first `count` elements, for one of one axis.
    pub fn front(&self, py: Python, count: usize) -> Self {
        self.with_geometry(py, Geometry { shape: vec![count], ..self.geometry.clone() })
    }
}

impl Geometry {
    fn push(&mut self, extent: usize, stride: isize) -> Result<()> {
        ensure!(
            self.shape.len() < MAX_RANK,
            Value,
            "the array has {} axes; the limit is rank {MAX_RANK}",
            MAX_RANK + 1
        );
        self.shape.push(extent);
        self.strides.push(stride);
        Ok(())
    }

    /// Takes what `part` picks of an axis.
    fn pick(&mut self, part: &Object, length: isize, stride: isize) -> Result<()> {
        let refusal = || error!(Type, "a DeviceArray takes integers and slices, not {part:?}; see gather_rows");
        if let Ok(slice) = part.cast::<PySlice>() {
            let range = slice.indices(length).map_err(|_| refusal())?;
            self.offset += stride * range.start.max(0);
            return self.push(range.slicelength, if range.slicelength > 1 { stride * range.step } else { 0 });
        }
        let index = part.extract::<isize>().map_err(|_| refusal())?;
        ensure!((-length..length).contains(&index), Index, "index {index} is out of range for an axis of {length}");
        self.offset += stride * index.rem_euclid(length);
        Ok(())
    }
}

#[pymethods]
impl DeviceArray {
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.geometry.shape)
    }

    #[getter]
    fn ndim(&self) -> usize {
        self.geometry.shape.len()
    }

    #[getter]
    fn size(&self) -> usize {
        self.geometry.shape.iter().product()
    }

    #[getter(T)]
    fn reversed(&self, py: Python) -> Result<Self> {
        self.transpose(&PyTuple::empty(py))
    }

    /// A view with its axes in this order; by default, reversed.
    #[pyo3(signature = (*axes))]
    fn transpose(&self, axes: &Bound<PyTuple>) -> Result<Self> {
        let Geometry { offset, shape, strides } = &self.geometry;
        let rank = shape.len() as isize;
        let is_given = axes.get_item(0).is_ok_and(|first| !first.is_none());
        let given = if is_given { numbers("axes", axes)? } else { (0..rank).rev().collect() };
        let order: Vec<_> = given.iter().map(|&axis| if axis < 0 { axis + rank } else { axis }).collect();
        let is_order = order.len() == shape.len() && (0..rank).all(|axis| order.contains(&axis));
        ensure!(is_order, Value("axes"), "axes {} are no order of an array of shape {}", shown(&given), shown(shape));
        let (shape, strides) = order.iter().map(|&axis| (shape[axis as usize], strides[axis as usize])).unzip();
        Ok(self.with_geometry(axes.py(), Geometry { offset: *offset, shape, strides }))
    }

    /// As in NumPy: a view if strides can express it, and otherwise a copy.
    #[pyo3(signature = (*shape))]
    fn reshape(this: &Bound<Self>, shape: &Bound<PyTuple>) -> Result<Self> {
        let array = this.get();
        let wanted = numbers("shape", shape)?;
        let given: Vec<_> = wanted.iter().filter_map(|&extent| usize::try_from(extent).ok()).collect();
        let known = Array::outline(array.dtype, &given).map_err(|error| about("shape", error))?.len();
        let size = array.size();
        let fits = match wanted.len() - given.len() {
            0 => known == size,
            unknown => unknown == 1 && size.checked_rem(known) == Some(0),
        };
        let own = &array.geometry.shape;
        ensure!(fits, Value("shape"), "an array of shape {} cannot take shape {}", shown(own), shown(&wanted));
        let extents: Vec<_> = wanted.iter().map(|&extent| extent.try_into().unwrap_or_else(|_| size / known)).collect();
        let Some(view) = array.array()?.reshaped(&extents) else {
            return Self::reshape(Self::__copy__(this)?.cast().map_err(PyErr::from)?, shape);
        };
        let geometry =
            Geometry { offset: array.geometry.offset, shape: extents, strides: view.byte_strides().collect() };
        Ok(array.with_geometry(this.py(), geometry))
    }

    /// Copies the array to the host, after all earlier work. bfloat16 arrives as float32.
    fn numpy<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        Self::copied(this, Kind::NumPy, (this.get().dtype == DType::BF16).then_some(DType::F32))
    }

    #[pyo3(signature = (dtype=None, copy=None))]
    fn __array__<'py>(this: &Bound<'py, Self>, dtype: Option<&Object<'py>>, copy: Option<bool>) -> Result<Object<'py>> {
        ensure!(copy != Some(false), Value, "a DeviceArray cannot reach the host without a copy");
        Ok(this.py().import("numpy")?.call_method1("asarray", (Self::numpy(this)?, dtype))?)
    }

    fn __len__(&self) -> Result<usize> {
        Ok(*self.geometry.shape.first().ok_or_else(|| error!(Type, "a DeviceArray without axes has no length"))?)
    }

    fn __getitem__(&self, key: &Object) -> Result<Self> {
        let py = key.py();
        let Geometry { offset, shape, strides } = &self.geometry;
        let parts: Vec<_> = key.cast::<PyTuple>().map_or_else(|_| vec![key.clone()], |parts| parts.iter().collect());
        let named = parts.iter().filter(|part| !part.is_none() && !part.is_instance_of::<PyEllipsis>()).count();
        ensure!(named <= shape.len(), Index, "too many indexes for a DeviceArray of shape {}", shown(shape));
        let mut axes = shape.iter().zip(strides);
        let mut unnamed = shape.len() - named;
        let mut picked = Geometry { offset: *offset, shape: Vec::new(), strides: Vec::new() };
        for part in parts.iter().chain([PyEllipsis::get(py).as_any()]) {
            if part.is_none() {
                picked.push(1, 0)?;
            } else if part.is_instance_of::<PyEllipsis>() {
                let mut whole_axes = axes.by_ref().take(std::mem::take(&mut unnamed));
                whole_axes.try_for_each(|(&extent, &stride)| picked.push(extent, stride))?;
            } else {
                let (&extent, &stride) = axes.next().expect("an axis");
                picked.pick(part, extent as isize, stride)?;
            }
        }
        Ok(self.with_geometry(py, picked))
    }

    fn __copy__<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        Self::copied(this, Kind::Device, None)
    }

    fn __deepcopy__<'py>(this: &Bound<'py, Self>, _memo: &Object) -> PyResult<Object<'py>> {
        Self::__copy__(this)
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        pickled("to_device", "numpy", &[("x", Self::copied(this, Kind::NumPy, None)?)].into_py_dict(this.py())?)
    }

    fn __repr__(&self, py: Python) -> Result<String> {
        let name = foreign(py, "name_of")?.call1((&self.descr,))?;
        Ok(format!("<rowcl.DeviceArray {} {name} on {}>", shown(&self.geometry.shape), self.buffer.device()?.name))
    }

    #[getter]
    fn __cuda_array_interface__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyDict>> {
        self.card()?;
        if self.dtype == DType::BF16 {
            return Err(PyAttributeError::new_err("this protocol has no bfloat16").into());
        }
        let (first, stream) = self.share_with_stream(py, None)?;
        let interface = PyDict::new(py);
        interface.set_item("version", 3)?;
        interface.set_item("shape", self.shape(py)?)?;
        interface.set_item("strides", PyTuple::new(py, &self.geometry.strides)?)?;
        interface.set_item("typestr", self.descr.getattr(py, "str")?)?;
        interface.set_item("data", (if self.size() == 0 { 0 } else { first }, false))?;
        interface.set_item("stream", stream)?;
        Ok(interface)
    }

    fn __dlpack_device__(&self) -> PyResult<(i32, u32)> {
        Ok((kDLCUDA, self.card().map_err(|cause| PyBufferError::new_err(cause.to_string()))?))
    }

    #[pyo3(signature = (*, stream=None, max_version=None, dl_device=None, copy=None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<isize>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, u32)>,
        copy: Option<bool>,
    ) -> Result<Object<'py>> {
        const LEGACY_STREAM: isize = 1;
        let device = self.__dlpack_device__()?;
        let needs_a_copy = copy == Some(true) || dl_device.is_some_and(|wanted| wanted != device);
        if needs_a_copy || self.dtype.family() == Family::Opaque {
            let message = "a DeviceArray is shared only as it is, and only if it holds numbers";
            return Err(PyBufferError::new_err(message).into());
        }
        // With -1 the consumer asks for no order.
        let (first, _) = self.share_with_stream(py, stream.unwrap_or(LEGACY_STREAM).try_into().ok())?;
        let is_versioned = max_version.is_some_and(|version| version.0 >= 1);
        let strides = &self.geometry.strides;
        Ok(exchange::export(
            py,
            &self.array()?,
            strides,
            &self.buffer,
            std::ptr::without_provenance_mut(first),
            is_versioned,
        )?)
    }

    /// An array in the `cl_mem` at this address, or if that is 0, in none. Strides are in bytes.
    #[staticmethod]
    fn _adopt(
        ctx: &Bound<Context>,
        mem: usize,
        dtype: Bound<PyArrayDescr>,
        offset: isize,
        shape: &Object,
        strides: &Object,
    ) -> Result<Self> {
        let core = &ctx.get().core;
        let own = Type::of("the array", dtype.clone())?.dtype;
        let geometry =
            Geometry { offset, shape: several("shape", shape, extent)?, strides: several("strides", strides, signed)? };
        let buffer = detached(ctx.py(), || match mem {
            0 => Buffer::zeroed(core, 0),
            // SAFETY: the caller holds the memory object.
            _ => unsafe { Buffer::from_cl_mem(core, std::ptr::with_exposed_provenance_mut(mem)) },
        })?;
        let array = Self { ctx: ctx.clone().unbind(), descr: dtype.unbind(), dtype: own, buffer, geometry };
        array.array().map_err(|error| about("a pyopencl array", error))?;
        Ok(array)
    }

    /// The address of its `cl_mem`, with its offset and strides in bytes.
    fn _share<'py>(&self, py: Python<'py>) -> Result<(usize, isize, Bound<'py, PyTuple>)> {
        let mem = detached(py, || self.buffer.cl_mem().map(|mem| mem.expose_provenance()))?;
        Ok((mem, self.geometry.offset, PyTuple::new(py, &self.geometry.strides)?))
    }
}
