//! NumPy's arrays and types.

use numpy::npyffi::{_PyArray_GET_ITEM_DATA, NPY_ARRAY_WRITEABLE, PY_ARRAY_API};
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use rowcl::array::view::{Shape, dims};
use rowcl::error::{ensure, error};
use rowcl::kernel::dtype::DType::{self, *};

use crate::error::Result;
use crate::operand::{Operand, Type, host_view};
use crate::parameters::Object;

/// With the letter of each one's kind.
const OWN_TYPES: [(DType, u8); 14] = [
    (F32, b'f'),
    (I64, b'i'),
    (F64, b'f'),
    (Bool, b'b'),
    (I32, b'i'),
    (F16, b'f'),
    (I8, b'i'),
    (I16, b'i'),
    (U8, b'u'),
    (U16, b'u'),
    (U32, b'u'),
    (U64, b'u'),
    (C64, b'c'),
    (C128, b'c'),
];

/// A function of `rowcl._foreign`, which has what only NumPy can do, and what few calls need.
pub fn foreign<'py>(py: Python<'py>, function: &str) -> PyResult<Object<'py>> {
    static MODULE: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    MODULE.get_or_try_init(py, || py.import("rowcl._foreign").map(Bound::unbind))?.bind(py).getattr(function)
}

impl<'py> Type<'py> {
    #[inline]
    pub fn of(name: &str, descr: Bound<'py, PyArrayDescr>) -> Result<Self> {
        let (kind, size) = (descr.kind(), descr.itemsize() as i64);
        if let Some(&(dtype, _)) = OWN_TYPES.iter().find(|(dtype, letter)| *letter == kind && dtype.size() == size) {
            return Ok(dtype.into());
        }
        ensure!(
            !descr.has_object(),
            Type,
            "{name} has type {descr}, which rowcl does not take: it holds strings, missing values or other objects. \
             Fill what is missing, and number any keys from 0, as numpy.unique(keys, return_inverse=True) does"
        );
        ensure!(size > 0 && size < 1 << 31, Type, "{name} has type {descr}, which rowcl does not take");
        let is_bfloat = size == 2 && foreign(descr.py(), "is_bfloat16")?.call1((&descr,))?.is_truthy()?;
        Ok(Self { dtype: if is_bfloat { BF16 } else { Opaque(size as u32) }, descr: Some(descr) })
    }

    /// For a bf16 that has come from elsewhere, this is a record that stands in for the type.
    pub fn to_numpy(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArrayDescr>> {
        static DESCRS: PyOnceLock<Vec<Py<PyArrayDescr>>> = PyOnceLock::new();
        let made =
            |&(dtype, letter): &(DType, u8)| PyArrayDescr::new(py, format!("{}{}", char::from(letter), dtype.size()));
        let descrs =
            DESCRS.get_or_try_init(py, || OWN_TYPES.iter().map(|each| made(each).map(Bound::unbind)).collect())?;
        match (&self.descr, OWN_TYPES.iter().position(|own| own.0 == self.dtype)) {
            (Some(descr), _) => Ok(descr.clone()),
            (None, Some(number)) => Ok(descrs[number].bind(py).clone()),
            (None, None) => Ok(foreign(py, "BFLOAT16")?.cast_into()?),
        }
    }
}

#[inline]
pub fn view_of<'py>(name: &'static str, array: &Bound<'py, PyUntypedArray>) -> Result<Operand<'py>> {
    let descr = array.dtype();
    let is_swapped = descr.is_native_byteorder() == Some(false);
    let Type { dtype, descr } = Type::of(name, descr)?;
    let axes = array.shape().iter().zip(array.strides()).map(|(&extent, &stride)| (extent as i64, stride as i64));
    // SAFETY: it is an array, whose memory lasts as long as the operand holds it.
    let (mut view, flags) = unsafe {
        let fields = &*_PyArray_GET_ITEM_DATA(array.as_array_ptr());
        (host_view(name, dtype, fields.data.cast(), axes)?, fields.flags)
    };
    view.is_swapped = is_swapped && descr.is_none();
    Ok(Operand {
        view,
        descr,
        owner: array.clone().into_any(),
        is_writable: flags & NPY_ARRAY_WRITEABLE != 0,
        card: None,
    })
}

/// Uninitialised.
pub fn allocate<'py>(py: Python<'py>, shape: &[i64], of: &Type<'py>) -> Result<Operand<'py>> {
    let (mut extents, descr) = (dims(shape), of.to_numpy(py)?);
    // SAFETY: an `npy_intp` is an i64, there are that many, and NumPy takes over the reference to the type.
    let array = unsafe {
        let made =
            PY_ARRAY_API.PyArray_Empty(py, shape.len() as i32, extents.as_mut_ptr().cast(), descr.into_dtype_ptr(), 0);
        Bound::from_owned_ptr_or_err(py, made).map(|made| made.cast_into_unchecked())
    };
    view_of("out", &array.map_err(|_| no_memory(shape, of.dtype))?)
}

pub fn no_memory(shape: &[i64], dtype: DType) -> rowcl::error::Error {
    error!(Memory, "the host has no memory for a result of shape {}, {dtype}", Shape(shape))
}

const _: () = assert!(size_of::<isize>() == size_of::<i64>(), "the package needs a 64-bit Python");
