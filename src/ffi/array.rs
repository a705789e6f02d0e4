//! Array descriptors, and their decoding into views.

use std::ffi::c_void;

use super::buffer::rowcl_buffer;
use super::dtype::dtype;
use super::handle::required;
use crate::error::{ensure, error};
use crate::{Array, ArrayMut, DType, Error, Layout, Result};

pub const ROWCL_MAX_RANK: usize = 8;

/// A view of host or device memory. Its layout is frozen.
#[repr(C)]
pub struct rowcl_array {
    /// Host memory, or NULL.
    pub host: *mut c_void,
    /// Device memory, or NULL. An array without elements may have neither.
    pub buffer: *mut rowcl_buffer,
    /// From `host`, or from the start of `buffer`, to the element at index zero.
    pub byte_offset: i64,
    /// `ROWCL_BOOL` to `ROWCL_C128`, or `ROWCL_OPAQUE` plus a size.
    pub dtype: u32,
    /// 0 (a scalar) to `ROWCL_MAX_RANK`.
    pub rank: u32,
    pub shape: [i64; ROWCL_MAX_RANK],
    /// In elements. Zero broadcasts, and negative runs backwards.
    pub strides: [i64; ROWCL_MAX_RANK],
    /// Must be zero.
    pub reserved: [u64; 2],
}

const _: () = assert!(size_of::<rowcl_array>() == 160 + 2 * size_of::<usize>(), "the layout is frozen");

const _: () = assert!(ROWCL_MAX_RANK == crate::MAX_RANK);
const _: () = assert!(usize::BITS == 64, "extents and strides are viewed in place");

/// Checks the descriptor of the argument `name`, which may not be NULL.
///
/// # Safety
/// The descriptor's buffer must be NULL or live, and its host memory valid for `'a`.
#[inline(always)]
pub(super) unsafe fn input<'a>(name: &str, array: Option<&'a rowcl_array>) -> Result<Array<'a>> {
    // SAFETY: passed on to the caller.
    unsafe { decoded(name, array, |array| array) }
}

/// # Safety
/// As for `input`.
#[inline(always)] // A view is large, and so must be made in place, within what `wrap` makes of it.
unsafe fn decoded<'a, T>(name: &str, array: Option<&'a rowcl_array>, wrap: impl Fn(Array<'a>) -> T) -> Result<T> {
    let array = required(name, array)?;
    let dtype = dtype(name, array.dtype)?;
    let rank = array.rank as usize;
    ensure!(rank <= ROWCL_MAX_RANK, Value(name), "{name}.rank is {rank}; the limit is {ROWCL_MAX_RANK}");
    ensure!(array.reserved == [0; 2], Value(name), "{name}.reserved is {:?}; it must be zero", array.reserved);
    let extents = &array.shape[..rank];
    let signs = extents.iter().fold(0, |signs, extent| signs | extent);
    ensure!(signs >= 0, Value(name), "{name} has shape {extents:?}, with a negative extent");
    let layout = Layout::new(dtype, bytemuck::cast_slice(extents))
        .strides(bytemuck::cast_slice(&array.strides[..rank]))
        .byte_offset(array.byte_offset as isize);
    let misplaced = array.host.addr().wrapping_add(array.byte_offset as usize) & (alignment(dtype) - 1);
    if array.host.is_null() || !array.buffer.is_null() || misplaced != 0 {
        // SAFETY: passed on to the caller.
        return unsafe { rarer_input(name, array, layout) }.map(wrap);
    }
    // SAFETY: passed on to the caller.
    unsafe { Array::from_raw(array.host, layout) }.map(wrap).map_err(|error| about(name, error))
}

/// For all but aligned host memory.
///
/// # Safety
/// The descriptor's buffer must be NULL or live.
#[inline(never)]
unsafe fn rarer_input(name: &str, array: &rowcl_array, layout: Layout) -> Result<Array<'static>> {
    ensure!(array.host.is_null() || array.buffer.is_null(), Value(name), "{name} has both host and buffer set");
    // SAFETY: passed on to the caller.
    if let Some(buffer) = unsafe { array.buffer.as_ref() } {
        return Array::from_buffer(&buffer.buffer, layout).map_err(|error| about(name, error));
    }
    let dtype = dtype(name, array.dtype)?;
    let shape: &[usize] = bytemuck::cast_slice(&array.shape[..array.rank as usize]);
    let outline = Array::outline(dtype, shape).map_err(|error| about(name, error))?;
    if !outline.is_empty() {
        ensure!(!array.host.is_null(), Value(name), "{name} has elements, but its host and buffer are both NULL");
        let bytes = alignment(dtype);
        return Err(error!(Value(name), "{name} is not aligned to the {bytes} bytes that {dtype} needs"));
    }
    Ok(outline)
}

/// What C gives an element.
#[inline]
fn alignment(dtype: DType) -> usize {
    match dtype {
        DType::Opaque(_) => 1,
        DType::C64 | DType::C128 => dtype.bytes() / 2,
        _ => dtype.bytes(),
    }
}

/// A view that is being made does not know its name yet.
#[cold]
fn about(name: &str, error: Error) -> Error {
    Error::new(error.kind(), Some(name), error.to_string().replacen("the array", name, 1))
}

/// # Safety
/// As for `input`, and the host memory must be writable.
#[inline(always)]
pub(super) unsafe fn output<'a>(name: &str, array: Option<&'a rowcl_array>) -> Result<ArrayMut<'a>> {
    // SAFETY: passed on to the caller.
    unsafe { decoded(name, array, |array| ArrayMut::from_array(array)) }
}

/// Replaces each named descriptor by a reference to its view. `mut` marks one that is written, and a question
/// mark one that may be NULL. It is for entry points, whose callers vouch for them. `make header` reads it too.
///
/// A view is borrowed from within its `Result`, since taking it out would copy it.
macro_rules! decode {
    () => {};
    (mut $name:ident? $(, $($rest:tt)*)?) => {
        // SAFETY: the caller of the entry point passes valid descriptors.
        let mut view = $name.map(|_| unsafe { super::array::output(stringify!($name), $name) }).transpose()?;
        let $name = view.as_mut();
        decode!($($($rest)*)?);
    };
    (mut $name:ident $(, $($rest:tt)*)?) => {
        // SAFETY: as above.
        let mut view = unsafe { super::array::output(stringify!($name), $name) };
        let $name = view.as_mut().map_err(|error| error.clone())?;
        decode!($($($rest)*)?);
    };
    ($name:ident? $(, $($rest:tt)*)?) => {
        // SAFETY: as above.
        let view = $name.map(|_| unsafe { super::array::input(stringify!($name), $name) }).transpose()?;
        let $name = view.as_ref();
        decode!($($($rest)*)?);
    };
    ($name:ident $(, $($rest:tt)*)?) => {
        // SAFETY: as above.
        let view = unsafe { super::array::input(stringify!($name), $name) };
        let $name = view.as_ref().map_err(Clone::clone)?;
        decode!($($($rest)*)?);
    };
}
pub(super) use decode;
