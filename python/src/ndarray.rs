//! NumPy's arrays and types.

use numpy::npyffi::{_PyArray_GET_ITEM_DATA, NPY_ARRAY_WRITEABLE, PY_ARRAY_API};
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use rowcl::DType::{self, *};
use rowcl::{Array, Layout};

use crate::error::{Result, ensure, error};
use crate::foreign::foreign;
use crate::operand::{Operand, Type, shown};
use crate::recycled;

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

impl<'py> Type<'py> {
    #[inline]
    pub fn of(name: &str, descr: Bound<'py, PyArrayDescr>) -> Result<Self> {
        let kind = descr.kind();
        let size = descr.itemsize();
        if let Some(&(dtype, _)) = OWN_TYPES.iter().find(|(dtype, letter)| *letter == kind && dtype.bytes() == size) {
            return Ok(dtype.into());
        }
        ensure!(
            !descr.has_object(),
            Type(name),
            "{name} has type {descr}, which rowcl does not take: it holds strings, missing values or other objects. \
             Fill missing numbers with NaN, and number any keys from 0, as pandas.factorize does"
        );
        ensure!(size > 0 && size < 1 << 31, Type(name), "{name} has type {descr}, which rowcl does not take");
        let is_bfloat = size == 2 && foreign(descr.py(), "is_bfloat16")?.call1((&descr,))?.is_truthy()?;
        Ok(Self { dtype: if is_bfloat { BF16 } else { Opaque(size as u32) }, descr: Some(descr) })
    }

    /// The type that holds the values of both.
    pub fn common(self, py: Python<'py>, other: Self) -> Result<Self> {
        if let Some(dtype) = self.dtype.common(other.dtype).filter(|_| !self.is_opaque()) {
            return Ok([self, other].into_iter().find(|own| own.dtype == dtype).unwrap_or(dtype.into()));
        }
        let common = foreign(py, "common_type")?.call1((self.to_numpy(py)?, other.to_numpy(py)?))?;
        Self::of("the result", common.cast_into().map_err(PyErr::from)?)
    }

    /// For a bf16 that has come from elsewhere, this is a record that stands in for the type.
    pub fn to_numpy(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArrayDescr>> {
        static DESCRS: PyOnceLock<Vec<Py<PyArrayDescr>>> = PyOnceLock::new();
        let made =
            |&(dtype, letter): &(DType, u8)| PyArrayDescr::new(py, format!("{}{}", char::from(letter), dtype.bytes()));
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
pub fn view_of<'py>(name: &str, array: &Bound<'py, PyUntypedArray>) -> Result<Operand<'py>> {
    let descr = array.dtype();
    let is_swapped = descr.is_native_byteorder() == Some(false);
    let Type { dtype, descr } = Type::of(name, descr)?;
    let layout =
        Layout::new(dtype, array.shape()).byte_strides(array.strides()).byte_swapped(is_swapped && descr.is_none());
    // SAFETY: it is an array of plain data, whose memory lasts as long as the operand holds it.
    let mut operand = unsafe {
        let fields = &*_PyArray_GET_ITEM_DATA(array.as_array_ptr());
        let is_writable = fields.flags & NPY_ARRAY_WRITEABLE != 0;
        Operand::new(name, Array::from_raw(fields.data.cast(), layout), array.clone().into_any(), is_writable)
    }?;
    operand.descr = descr;
    Ok(operand)
}

/// Uninitialised.
#[inline]
pub fn allocate<'py>(py: Python<'py>, shape: &[usize], of: &Type<'py>) -> Result<Operand<'py>> {
    let descr = of.to_numpy(py)?;
    // SAFETY: NumPy only reads the extents, which are as wide as its own, and takes over the reference to the type.
    let empty = || unsafe {
        let extents = shape.as_ptr().cast_mut().cast();
        let made = PY_ARRAY_API.PyArray_Empty(py, shape.len() as i32, extents, descr.into_dtype_ptr(), 0);
        Bound::from_owned_ptr_or_err(py, made).map(|made| made.cast_into_unchecked())
    };
    let is_large = bytes_of(shape, of.dtype) >= recycled::FEWEST_BYTES;
    let array = if is_large { recycled::with_kept_blocks(py, empty)? } else { empty() };
    view_of("out", &array.map_err(|_| no_memory(shape, of.dtype))?)
}

/// The size of a dense array, or the largest number if it is past that.
#[inline]
pub fn bytes_of(shape: &[usize], dtype: DType) -> usize {
    shape.iter().fold(dtype.bytes(), |bytes, &extent| bytes.saturating_mul(extent))
}

pub fn no_memory(shape: &[usize], dtype: DType) -> rowcl::Error {
    error!(Memory, "the host has no memory for a result of shape {}, {dtype}", shown(shape))
}

const _: () = assert!(size_of::<isize>() == size_of::<i64>(), "the package needs a 64-bit Python");
