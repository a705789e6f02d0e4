//! Array descriptors, and their decoding into views.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;

use super::buffer::rowcl_buffer;
use super::dtype::dtype;
use super::handle::required;
use crate::array::view::{MAX_ELEMENTS, MAX_RANK, Shape, Storage, View, checked_count};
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

/// Gives the view its shape and strides. Returns the bytes from its lowest element to its highest,
/// counted from the first, unless it is empty.
#[inline(always)]
fn measure(view: &mut View, array: &rowcl_array) -> Result<Option<Range<i64>>> {
    let (name, rank, size) = (view.name, array.rank as usize, view.dtype.size());
    ensure!(rank <= MAX_RANK, Value, "{name}.rank is {rank}; the limit is {MAX_RANK}");
    ensure!(array.reserved == [0; 2], Value, "{name}.reserved is {:?}; it must be zero", array.reserved);
    let (shape, strides) = (&array.shape[..rank], &array.strides[..rank]);
    // In elements. Whatever wraps has also made `across` saturate, which is refused.
    let (mut count, mut across, mut below) = (1i64, 0u64, 0u64);
    view.shape.set_len(rank);
    view.strides.set_len(rank);
    let own = view.shape.iter_mut().zip(view.strides.iter_mut());
    for ((&extent, &stride), (own_extent, own_stride)) in shape.iter().zip(strides).zip(own) {
        ensure!(extent >= 0, Value, "{name} has shape {}, with a negative extent", Shape(shape));
        (*own_extent, count) = (extent, count.saturating_mul(extent));
        // The stride of an axis of one element means nothing.
        if extent > 1 {
            *own_stride = stride.wrapping_mul(size);
            let far = stride.unsigned_abs().saturating_mul(extent as u64 - 1);
            across = across.saturating_add(far);
            below = below.wrapping_add(if stride < 0 { far } else { 0 });
        }
    }
    if !(1..=MAX_ELEMENTS).contains(&count) {
        // Nor do those of an empty array.
        view.strides[..].fill(0);
        return checked_count(name, shape).map(|_| None);
    }
    let (bytes, first) = (across.saturating_mul(size as u64), (below as i64).wrapping_mul(-size));
    let in_reach = bytes <= MAX_ELEMENTS as u64;
    ensure!(in_reach, Value, "{name} has strides {}, which reach past the limit of 2^56 bytes", Shape(strides));
    Ok(Some(first..first.wrapping_add(bytes as i64 + size)))
}

/// Checks a descriptor, which may not be NULL, and fills in a `View::named` after it.
///
/// # Safety
/// The descriptor's buffer must be NULL or live, and its host memory valid for `'a`.
pub unsafe fn decode_into<'a>(
    context: &Arc<Context>,
    view: &mut View<'a>,
    array: Option<&'a rowcl_array>,
) -> Result<()> {
    let (name, array) = (view.name, required(view.name, array)?);
    let dtype = dtype(name, array.dtype)?;
    (view.dtype, view.is_scalar) = (dtype, array.rank == 0);
    let reach = measure(view, array)?;
    ensure!(array.host.is_null() || array.buffer.is_null(), Value, "{name} has both host and buffer set");
    let Some(reach) = reach else { return Ok(()) };
    let (first, end) = (array.byte_offset.wrapping_add(reach.start), array.byte_offset.wrapping_add(reach.end));
    ensure!(
        array.byte_offset.unsigned_abs() < 1 << 62,
        Value,
        "{name}.byte_offset is {}, outside the address space",
        array.byte_offset
    );
    // SAFETY: the caller passes NULL or a live handle.
    if let Some(rowcl_buffer(buffer)) = unsafe { array.buffer.as_ref() } {
        let size = buffer.size;
        ensure!(Arc::ptr_eq(&buffer.context, context), Value, "{name}.buffer belongs to another context");
        ensure!(first >= 0 && end <= size, Value, "{name} covers bytes {first} to {end} of a buffer of {size}");
        (view.storage, view.offset) = (Storage::Device(buffer.memory.clone()), array.byte_offset);
    } else {
        ensure!(!array.host.is_null(), Value, "{name} has elements, but its host and buffer are both NULL");
        let address = array.host.addr() as i64;
        let addressable =
            address >= 0 && first > -address && end < (usize::MAX as u64).min(i64::MAX as u64) as i64 - address;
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
    let alignment = dtype.alignment();
    ensure!(view.starts_on(alignment), Value, "{name} is not aligned to the {alignment} bytes that {dtype} needs");
    Ok(())
}

/// Replaces each named descriptor by its view. For entry points, whose callers vouch for them.
macro_rules! decode {
    ($context:expr; $($required:ident),* $(; optional $($optional:ident),+)?) => {
        $(
            let mut view = $crate::array::view::View::named(stringify!($required));
            // SAFETY: the caller of the entry point passes valid descriptors.
            unsafe { super::array::decode_into($context, &mut view, $required) }?;
            let $required = &view;
        )*
        $($(
            let mut view = $crate::array::view::View::named(stringify!($optional));
            // SAFETY: as above.
            $optional.map_or(Ok(()), |array| unsafe { super::array::decode_into($context, &mut view, Some(array)) })?;
            let $optional = $optional.map(|_| &view);
        )+)?
    };
}
pub(super) use decode;
