//! Array descriptors, and their decoding into views.

use std::ffi::c_void;
use std::sync::Arc;

use super::buffer::rowcl_buffer;
use super::dtype::dtype;
use super::handle::required;
use crate::array::view::{MAX_ELEMENTS, MAX_RANK, Shape, Storage, View, checked_count, dense_strides};
use crate::backend::span::HostSpan;
use crate::error::{Result, ensure};
use crate::runtime::context::Context;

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
    /// `ROWCL_BOOL` to `ROWCL_C128`.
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

/// The view's shape and strides, with no storage yet.
fn geometry(name: &'static str, array: &rowcl_array) -> Result<View<'static>> {
    let (dtype, rank) = (dtype(name, array.dtype)?, array.rank as usize);
    ensure!(rank <= MAX_RANK, Value, "{name}.rank is {rank}; the limit is {MAX_RANK}");
    ensure!(array.reserved == [0; 2], Value, "{name}.reserved is {:?}; it must be zero", array.reserved);
    let shape = &array.shape[..rank];
    ensure!(
        shape.iter().all(|&extent| extent >= 0),
        Value,
        "{name} has shape {}, with a negative extent",
        Shape(shape)
    );
    let count = checked_count(name, shape)?;
    let mut view = View { strides: dense_strides(shape, 0), ..View::dense(name, Storage::Nothing, dtype, shape) };
    // The strides of an empty array, and of an axis of one element, mean nothing.
    let moving = || (0..rank).filter(|&axis| count > 0 && shape[axis] > 1);
    let reach: i128 = moving().map(|axis| i128::from(shape[axis] - 1) * i128::from(array.strides[axis]).abs()).sum();
    ensure!(
        reach * i128::from(dtype.size()) <= MAX_ELEMENTS.into(),
        Value,
        "{name} has strides {}, which reach past the limit of 2^56 bytes",
        Shape(&array.strides[..rank])
    );
    moving().for_each(|axis| view.strides[axis] = array.strides[axis] * dtype.size());
    Ok(view)
}

/// Checks the argument `name`, which may not be NULL.
///
/// # Safety
/// The descriptor's buffer must be NULL or live, and its host memory valid for `'a`.
pub unsafe fn view<'a>(context: &Arc<Context>, name: &'static str, array: Option<&'a rowcl_array>) -> Result<View<'a>> {
    let array = required(name, array)?;
    let mut view = geometry(name, array)?;
    ensure!(array.host.is_null() || array.buffer.is_null(), Value, "{name} has both host and buffer set");
    if view.is_empty() {
        return Ok(view);
    }
    let reach = view.reach();
    let [first, end] = [reach.start, reach.end].map(|byte| i128::from(array.byte_offset) + i128::from(byte));
    // SAFETY: the caller passes NULL or a live handle.
    if let Some(rowcl_buffer(buffer)) = unsafe { array.buffer.as_ref() } {
        let size = buffer.memory.size;
        ensure!(Arc::ptr_eq(&buffer.context, context), Value, "{name}.buffer belongs to another context");
        ensure!(first >= 0 && end <= size.into(), Value, "{name} covers bytes {first} to {end} of a buffer of {size}");
        (view.storage, view.offset) = (Storage::Device(buffer.memory.clone()), array.byte_offset);
    } else {
        ensure!(!array.host.is_null(), Value, "{name} has elements, but its host and buffer are both NULL");
        let address = array.host.addr() as i128;
        let addressable = address + first > 0 && address + end <= (usize::MAX as i128).min(i64::MAX.into());
        ensure!(
            addressable,
            Value,
            "{name} covers bytes {first} to {end} from its host pointer, outside the address space"
        );
        let start = array.host.cast::<u8>().wrapping_offset(first as isize);
        // SAFETY: the caller promises that the view's memory is valid for the call.
        let span = unsafe { HostSpan::new(start, (end - first) as usize) };
        (view.storage, view.offset) = (Storage::Host(span), -reach.start);
    }
    let (dtype, alignment) = (view.dtype, view.dtype.alignment());
    ensure!(view.is_aligned_to(alignment), Value, "{name} is not aligned to the {alignment} bytes that {dtype} needs");
    Ok(view)
}

/// Replaces each named descriptor by its view. For entry points, whose callers vouch for them.
macro_rules! decode {
    ($context:expr; $($required:ident),* $(; optional $($optional:ident),+)?) => {
        $(
            // SAFETY: the caller of the entry point passes valid descriptors.
            let $required = &unsafe { super::array::view($context, stringify!($required), $required) }?;
        )*
        $($(
            // SAFETY: as above.
            let $optional = $optional.map(|array| unsafe { super::array::view($context, stringify!($optional), Some(array)) });
            let $optional = $optional.transpose()?;
            let $optional = $optional.as_ref();
        )+)?
    };
}
pub(super) use decode;
