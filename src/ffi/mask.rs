//! Masks.

use super::array::{decode, rowcl_array};
use super::context::rowcl_context;
use super::handle::with;
use super::status::rowcl_status;
use crate::{AssignWhere, Compress, FlatNonzero, MaskedScatter, MaskedSelect, Operation, Selection, Where};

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
        decode!(cond, a, b, mut out);
        Where::new(cond, a, b).run(context, out)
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
        decode!(mut dst, cond, src);
        AssignWhere::new(cond, src).run(context, dst)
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
        decode!(mut dst, mask, src);
        MaskedScatter::new(mask, src).run(context, dst)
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
        decode!(x, mask, mut out?, mut count?);
        MaskedSelect::new(x, mask).run_into(context, out, count)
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
        decode!(mask, mut out?, mut count?);
        FlatNonzero::new(mask).run_into(context, out, count)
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
        decode!(mask, x, mut out?, mut count?);
        Compress::new(mask, x, axis as isize).run_into(context, out, count)
    })
}
