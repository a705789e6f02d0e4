//! Masks.

use super::array::{decode, rowcl_array};
use super::context::rowcl_context;
use super::handle::with;
use super::status::rowcl_status;
use crate::ops::mask::{choose, compact};

/// out = cond ? a : b, bit for bit.
///
/// All three inputs broadcast to `out`'s shape by NumPy's rules.
/// A mask of rows is (N, 1), and then only the chosen row is read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_where(
    ctx: Option<&rowcl_context>,
    cond: Option<&rowcl_array>,
    a: Option<&rowcl_array>,
    b: Option<&rowcl_array>,
    out: Option<&rowcl_array>,
) -> rowcl_status {
    with("where", ctx, |_, context| {
        decode!(context; cond, a, b, out);
        choose::select_where(context, cond, a, b, out)
    })
}

/// dst = cond ? src : dst. `cond` and `src` broadcast to `dst`'s shape. With a mask of rows, the
/// other rows are not touched.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_assign_where(
    ctx: Option<&rowcl_context>,
    dst: Option<&rowcl_array>,
    cond: Option<&rowcl_array>,
    src: Option<&rowcl_array>,
) -> rowcl_status {
    with("assign_where", ctx, |_, context| {
        decode!(context; dst, cond, src);
        choose::assign_where(context, dst, cond, src)
    })
}

/// Fills the selected elements of `dst` from the front of `src`, both in row-major order.
///
/// `mask` broadcasts to `dst`'s shape. `src` has any shape; too few elements in it
/// is `ROWCL_ERROR_VALUE`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_masked_scatter(
    ctx: Option<&rowcl_context>,
    dst: Option<&rowcl_array>,
    mask: Option<&rowcl_array>,
    src: Option<&rowcl_array>,
) -> rowcl_status {
    with("masked_scatter", ctx, |_, context| {
        decode!(context; dst, mask, src);
        compact::masked_scatter(context, dst, mask, src)
    })
}

/// Packs the selected elements of `x` into the front of `out`, in row-major order.
///
/// `x` and `mask` broadcast together. `out` is (capacity,); NULL only counts.
/// `count` is one i32 or i64, on the host or the device, or NULL. Too small a capacity is
/// `ROWCL_ERROR_CAPACITY`: `out` is untouched, and `count` gets the size needed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_masked_select(
    ctx: Option<&rowcl_context>,
    x: Option<&rowcl_array>,
    mask: Option<&rowcl_array>,
    out: Option<&rowcl_array>,
    count: Option<&rowcl_array>,
) -> rowcl_status {
    with("masked_select", ctx, |_, context| {
        decode!(context; x, mask; optional out, count);
        compact::masked_select(context, x, mask, out, count)
    })
}

/// Lists the row-major positions at which `mask` is true, in ascending order.
///
/// `out` is (capacity,), i32 or i64. It and `count` work as in `rowcl_masked_select`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_flatnonzero(
    ctx: Option<&rowcl_context>,
    mask: Option<&rowcl_array>,
    out: Option<&rowcl_array>,
    count: Option<&rowcl_array>,
) -> rowcl_status {
    with("flatnonzero", ctx, |_, context| {
        decode!(context; mask; optional out, count);
        compact::flatnonzero(context, mask, out, count)
    })
}

/// Packs the slices of `x` along `axis` at which `mask` is true into the front of `out`.
///
/// `mask` is (n,), as long as that axis. `out` has `x`'s shape, with its capacity on that
/// axis. It and `count`, which counts slices, work as in `rowcl_masked_select`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_compress(
    ctx: Option<&rowcl_context>,
    mask: Option<&rowcl_array>,
    x: Option<&rowcl_array>,
    axis: i64,
    out: Option<&rowcl_array>,
    count: Option<&rowcl_array>,
) -> rowcl_status {
    with("compress", ctx, |_, context| {
        decode!(context; mask, x; optional out, count);
        compact::compress(context, [mask, x], axis, out, count)
    })
}
