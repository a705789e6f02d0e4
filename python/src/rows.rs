//! Rows: the slices along one axis.

use pyo3::prelude::*;
use rowcl::array::types::literal_type;
use rowcl::kernel::shared::Op;
use rowcl::ops::results;
use rowcl::ops::rows::{along, gather, scatter};
use rowcl::ops::scaled::Scaled;

use crate::call::{Call, call};
use crate::error::Result;
use crate::groups::Groups;
use crate::operand::Operand;
use crate::parameters::{self, GATHER_OPS, Given, NEGATIVES, Object, SCATTER_OPS, one_of, signed};

pub fn scaled(op: Given, ops: &[(&str, Op)], alpha: Given) -> Result<Scaled> {
    Ok(Scaled { op: one_of("op", op, ops)?, alpha: parameters::alpha(alpha)? })
}

/// What `op` combines with `dst`.
pub fn terms<'py>(call: &mut Call<'py>, src: &Object<'py>, op: Op, dst: &Operand<'py>) -> Result<Operand<'py>> {
    call.source("src", src, &dst.type_like(literal_type(op, dst.dtype)))
}

/// `out[i] op= alpha * src[index[i]]`, with op "copy", "add" or "mul".
///
/// The shape of `index` takes the place of `axis`, as in `numpy.take`.
/// A negative index is an "error", "wrap"s as in NumPy, is "skip"ped, or gives a row of "zero"s
/// (which only a copy writes). Without `out`, op is "copy" and negative is not "skip".
#[pyfunction]
#[pyo3(signature = (src, index, *, axis=None, out=None, op=None, alpha=None, negative=None, ctx=None))]
#[pyo3(text_signature = "(src, index, *, axis=0, out=None, op='copy', alpha=1, negative='error', ctx=None)")]
pub fn gather_rows<'py>(
    src: &Object<'py>,
    index: &Object<'py>,
    axis: Given<'_, 'py>,
    out: Given<'_, 'py>,
    op: Given<'_, 'py>,
    alpha: Given<'_, 'py>,
    negative: Given<'_, 'py>,
    ctx: Given<'_, 'py>,
) -> PyResult<Object<'py>> {
    call(src.py(), "gather_rows", ctx, &[Some(src), Some(index), out], |call| {
        let (scaled, negative) = (scaled(op, GATHER_OPS, alpha)?, one_of("negative", negative, NEGATIVES)?);
        let (table, index, axis) =
            (call.data("src", src)?, call.indexes("index", index)?, parameters::axis(axis)?.unwrap_or(0));
        let out = call.result(out, || {
            gather::expect_all_written(scaled.op, negative)?;
            Ok((results::of_gather(&table, &index, axis)?, table.own_type()))
        })?;
        let src = call.beside("src", src, table, &out)?;
        call.run(|core| gather::gather_rows(core, [&src, &index, &out], axis, scaled, negative)).map(|()| out.object)
    })
}

/// `dst[index[i]] op= alpha * src[i]`, with the same bits on every device. Returns `dst`.
///
/// Of duplicates, "copy" keeps the last; "add", "min" and "max" combine them all with `dst`; "mean"
/// replaces the row by the mean of its terms. `axis` and `negative` are as in `gather_rows`.
#[pyfunction]
#[pyo3(signature = (dst, index, src, *, axis=None, op=None, alpha=None, negative=None, ctx=None))]
#[pyo3(text_signature = "(dst, index, src, *, axis=0, op='copy', alpha=1, negative='error', ctx=None)")]
pub fn scatter_rows<'py>(
    dst: &Object<'py>,
    index: &Object<'py>,
    src: &Object<'py>,
    axis: Given<'_, 'py>,
    op: Given<'_, 'py>,
    alpha: Given<'_, 'py>,
    negative: Given<'_, 'py>,
    ctx: Given<'_, 'py>,
) -> PyResult<Object<'py>> {
    call(dst.py(), "scatter_rows", ctx, &[Some(dst), Some(index), Some(src)], |call| {
        let (scaled, negative) = (scaled(op, SCATTER_OPS, alpha)?, one_of("negative", negative, NEGATIVES)?);
        let (dst, axis) = (call.target("dst", dst)?, parameters::axis(axis)?.unwrap_or(0));
        let src = terms(call, src, scaled.op, &dst)?;
        if let Some(groups) =
            index.cast_exact::<Groups>().ok().map(|groups| &*groups.get().groups).filter(|groups| !groups.has_padding)
        {
            return call
                .run(|core| scatter::scatter_groups(core, &dst, groups, &src, axis, scaled))
                .map(|()| dst.object);
        }
        let index = call.indexes("index", index)?;
        call.run(|core| scatter::scatter_rows(core, [&dst, &index, &src], axis, scaled, negative)).map(|()| dst.object)
    })
}

/// `numpy.take_along_axis`: `index` has the rank of `x`, and names elements along `axis`.
#[pyfunction]
#[pyo3(signature = (x, index, axis, *, out=None, ctx=None))]
pub fn take_along_axis<'py>(
    x: &Object<'py>,
    index: &Object<'py>,
    axis: &Object<'py>,
    out: Given<'_, 'py>,
    ctx: Given<'_, 'py>,
) -> PyResult<Object<'py>> {
    call(x.py(), "take_along_axis", ctx, &[Some(x), Some(index), out], |call| {
        let (table, index, axis) = (call.data("x", x)?, call.indexes("index", index)?, signed("axis", axis)?);
        let out = call.result(out, || Ok((results::of_take_along_axis(&table, &index, axis)?, table.own_type())))?;
        let x = call.beside("x", x, table, &out)?;
        call.run(|core| along::take_along_axis(core, &x, &index, axis, &out)).map(|()| out.object)
    })
}

/// `numpy.put_along_axis`, with duplicates treated as in `scatter_rows`. Returns `dst`.
#[pyfunction]
#[pyo3(signature = (dst, index, src, axis, *, op=None, ctx=None))]
#[pyo3(text_signature = "(dst, index, src, axis, *, op='copy', ctx=None)")]
pub fn put_along_axis<'py>(
    dst: &Object<'py>,
    index: &Object<'py>,
    src: &Object<'py>,
    axis: &Object<'py>,
    op: Given<'_, 'py>,
    ctx: Given<'_, 'py>,
) -> PyResult<Object<'py>> {
    call(dst.py(), "put_along_axis", ctx, &[Some(dst), Some(index), Some(src)], |call| {
        let (op, axis) = (one_of("op", op, SCATTER_OPS)?, signed("axis", axis)?);
        let (dst, index) = (call.target("dst", dst)?, call.indexes("index", index)?);
        let src = terms(call, src, op, &dst)?;
        call.run(|core| along::put_along_axis(core, [&dst, &index, &src], axis, op)).map(|()| dst.object)
    })
}

/// `dst op= alpha * src`, with op "copy", "add" or "mul". Returns `dst`.
#[pyfunction]
#[pyo3(signature = (dst, src, *, op=None, alpha=None, ctx=None))]
#[pyo3(text_signature = "(dst, src, *, op='copy', alpha=1, ctx=None)")]
pub fn copy_rows<'py>(
    dst: &Object<'py>,
    src: &Object<'py>,
    op: Given<'_, 'py>,
    alpha: Given<'_, 'py>,
    ctx: Given<'_, 'py>,
) -> PyResult<Object<'py>> {
    call(dst.py(), "copy_rows", ctx, &[Some(dst), Some(src)], |call| {
        let (scaled, dst) = (scaled(op, GATHER_OPS, alpha)?, call.target("dst", dst)?);
        let src = terms(call, src, scaled.op, &dst)?;
        call.run(|core| gather::copy_rows(core, &dst, &src, scaled)).map(|()| dst.object)
    })
}
