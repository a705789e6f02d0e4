//! Rows: the slices along one axis.

use rowcl::{CopyRows, GatherRows, Negative, Op, Operation, PutAlongAxis, ScatterRows, TakeAlongAxis};
use rowcl_python_macros::operation;

use crate::arguments::{Ids, Indexes, Pending, given};
use crate::error::{Result, ensure};
use crate::foreign::Object;
use crate::operand::Target;
use crate::parameters::{GatherOp, Named, ScatterOp};

/// For a gather into a new array, which has nothing in it.
#[inline]
pub fn expect_all_written(op: GatherOp, negative: Negative) -> Result<()> {
    ensure!(op.0 == Op::Copy, Value("op"), "op='{}' builds on what out holds, so out must be given", op.name());
    let message = "negative='skip' builds on what out holds, so out must be given";
    ensure!(negative != Negative::Skip, Value("negative"), "{message}");
    Ok(())
}

/// `out[i] op= alpha * src[index[i]]`, with op "copy", "add" or "mul".
///
/// The shape of `index` takes the place of `axis`, as in `numpy.take`.
/// A negative index is an "error", "wrap"s as in NumPy, is "skip"ped, or gives a row of "zero"s
/// (which only a copy writes). Without `out`, op is "copy" and negative is not "skip".
#[operation(src, index, *, axis = 0, out = None, op = "copy", alpha = 1, negative = "error")]
pub fn gather_rows<'py>(
    call: &mut Call,
    src: Pending,
    index: Ids,
    axis: isize,
    out: Option<Pending>,
    op: GatherOp,
    alpha: f64,
    negative: Negative,
) -> Result<Object<'py>> {
    let mut table = src.read(call)?;
    let out = call.result(given(out), || {
        expect_all_written(op, negative)?;
        Ok((GatherRows::new(table.array(), index.ids()).axis(axis).output()?.0, table.own_type()))
    })?;
    src.settle(call, &mut table, &out)?;
    let gather = GatherRows::new(table.array(), index.ids()).axis(axis).op(op.0).alpha(alpha).negative(negative);
    call.write(out, |core, out| gather.run(core, out))
}

/// `dst[index[i]] op= alpha * src[i]`, with the same bits on every device. Returns `dst`.
///
/// Of duplicates, "copy" keeps the last; "add", "min" and "max" combine them all with `dst`; "mean"
/// replaces the row by the mean of its terms. `axis` and `negative` are as in `gather_rows`.
#[operation(dst, index, src, *, axis = 0, op = "copy", alpha = 1, negative = "error")]
pub fn scatter_rows<'py>(
    call: &mut Call,
    dst: Target,
    index: Ids,
    src: Pending,
    axis: isize,
    op: ScatterOp,
    alpha: f64,
    negative: Negative,
) -> Result<Object<'py>> {
    let src = src.terms_for(call, op.0, &dst)?;
    let scatter = ScatterRows::new(index.ids(), src.array()).axis(axis).op(op.0).alpha(alpha).negative(negative);
    call.write(dst, |core, dst| scatter.run(core, dst))
}

/// `numpy.take_along_axis`: `index` has the rank of `x`, and names elements along `axis`.
#[operation(x, index, axis, *, out = None)]
pub fn take_along_axis<'py>(
    call: &mut Call,
    x: Pending,
    index: Indexes,
    axis: isize,
    out: Option<Pending>,
) -> Result<Object<'py>> {
    let mut table = x.read(call)?;
    let out = call.result_of(&TakeAlongAxis::new(table.array(), index.array(), axis), given(out), &table)?;
    x.settle(call, &mut table, &out)?;
    let take = TakeAlongAxis::new(table.array(), index.array(), axis);
    call.write(out, |core, out| take.run(core, out))
}

/// `numpy.put_along_axis`, with duplicates treated as in `scatter_rows`. Returns `dst`.
#[operation(dst, index, src, axis, *, op = "copy")]
pub fn put_along_axis<'py>(
    call: &mut Call,
    dst: Target,
    index: Indexes,
    src: Pending,
    axis: isize,
    op: ScatterOp,
) -> Result<Object<'py>> {
    let src = src.terms_for(call, op.0, &dst)?;
    let put = PutAlongAxis::new(index.array(), src.array(), axis).op(op.0);
    call.write(dst, |core, dst| put.run(core, dst))
}

/// `dst op= alpha * src`, with op "copy", "add" or "mul". Returns `dst`.
#[operation(dst, src, *, op = "copy", alpha = 1)]
pub fn copy_rows<'py>(call: &mut Call, dst: Target, src: Pending, op: GatherOp, alpha: f64) -> Result<Object<'py>> {
    let src = src.terms_for(call, op.0, &dst)?;
    let copy = CopyRows::new(src.array()).op(op.0).alpha(alpha);
    call.write(dst, |core, dst| copy.run(core, dst))
}
