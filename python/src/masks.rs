//! Masks. They broadcast by NumPy's rules, so a mask of rows has shape (N, 1).

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::IntoPyDict;
use rowcl::array::types::{promoted, promoted_with_literal};
use rowcl::array::view::{Storage, View};
use rowcl::backend::span::HostSpan;
use rowcl::error::Kind as Cause;
use rowcl::kernel::dtype::DType;
use rowcl::ops::mask::{choose, compact};
use rowcl::ops::results;
use rowcl::runtime::context::Context;

use crate::call::{Call, Kind, Target, call, literal_family};
use crate::device_array::DeviceArray;
use crate::error::{Failure, Result};
use crate::ndarray::foreign;
use crate::operand::{Operand, Type};
use crate::parameters::{Given, Object, signed};
use crate::recycled;

/// The type that holds the values of both.
pub fn common_type<'py>(py: Python<'py>, a: Type<'py>, b: Type<'py>) -> Result<Type<'py>> {
    if a.is_opaque() || b.is_opaque() {
        let common = foreign(py, "common_type")?.call1((a.to_numpy(py)?, b.to_numpy(py)?))?;
        return Type::of("the result", common.cast_into().map_err(PyErr::from)?);
    }
    let dtype = promoted(a.dtype, b.dtype);
    Ok([a, b].into_iter().find(|own| own.dtype == dtype).unwrap_or(dtype.into()))
}

/// Both, with Python's numbers in the type of the result, and that type.
fn branches<'py>(call: &mut Call<'py>, a: &Object<'py>, b: &Object<'py>) -> Result<([Operand<'py>; 2], Type<'py>)> {
    let sides = [("a", a), ("b", b)];
    if let Some(weak) =
        (0..2).find(|&i| literal_family(sides[i].1).is_some() && literal_family(sides[1 - i].1).is_none())
    {
        let ((name, literal), strong) = (sides[weak], call.data(sides[1 - weak].0, sides[1 - weak].1)?);
        let of = strong.type_like(promoted_with_literal(strong.dtype, literal_family(literal).expect("a literal")));
        let literal = call.source(name, literal, &of)?;
        return Ok((if weak == 0 { [literal, strong] } else { [strong, literal] }, of));
    }
    let both = [call.data("a", a)?, call.data("b", b)?];
    let of = common_type(call.py, both[0].own_type(), both[1].own_type())?;
    Ok((if of.is_opaque() { [call.source("a", a, &of)?, call.source("b", b, &of)?] } else { both }, of))
}

fn is_column_major(array: &View) -> bool {
    matches!((&*array.shape, &*array.strides), (&[rows @ (2..), (2..)], &[down, across]) if down == array.dtype.size() && across == rows * down)
}

/// As in NumPy the result follows its inputs' order, which spares a transposition.
fn new_like<'py>(call: &mut Call<'py>, shape: &[i64], of: &Type<'py>, inputs: &[Operand; 2]) -> Result<Target<'py>> {
    let mut full = inputs.iter().filter(|each| *each.shape == *shape).peekable();
    if call.kind > Kind::Tensor || full.peek().is_none() || !full.all(|each| is_column_major(each)) {
        return call.new_array(shape, of);
    }
    let Target { mut operand, object } = call.new_array(&[shape[1], shape[0]], of)?;
    operand.view = operand.moved(1, 1, 0);
    Ok(Target { operand, object: object.getattr("T")? })
}

/// `a` where `cond` is true and `b` elsewhere, bit for bit.
///
/// With a mask of rows only the chosen row is read.
#[pyfunction(name = "where")]
#[pyo3(signature = (cond, a, b, *, out=None, ctx=None))]
pub fn select_where<'py>(
    cond: &Object<'py>,
    a: &Object<'py>,
    b: &Object<'py>,
    out: Given<'_, 'py>,
    ctx: Given<'_, 'py>,
) -> PyResult<Object<'py>> {
    call(cond.py(), "where", ctx, &[Some(cond), Some(a), Some(b), out], |call| {
        let cond = call.mask("cond", cond)?;
        let (out, [a, b]) = if out.is_some() {
            let [first, second] = [call.data("a", a)?, call.data("b", b)?];
            let out = call.result(out, || Ok((results::of_where(&cond, &first, &second)?, first.own_type())))?;
            let both = [call.beside("a", a, first, &out)?, call.beside("b", b, second, &out)?];
            (out, both)
        } else {
            let (both, of) = branches(call, a, b)?;
            (new_like(call, &results::of_where(&cond, &both[0], &both[1])?, &of, &both)?, both)
        };
        call.run(|core| choose::select_where(core, &cond, &a, &b, &out)).map(|()| out.object)
    })
}

/// `numpy.copyto(dst, src, where=cond)`: each element comes from the same place in `src`.
///
/// With a mask of rows the other rows are not touched. Returns `dst`.
#[pyfunction]
#[pyo3(signature = (dst, cond, src, *, ctx=None))]
pub fn assign_where<'py>(
    dst: &Object<'py>,
    cond: &Object<'py>,
    src: &Object<'py>,
    ctx: Given<'_, 'py>,
) -> PyResult<Object<'py>> {
    call(dst.py(), "assign_where", ctx, &[Some(dst), Some(cond), Some(src)], |call| {
        let dst = call.target("dst", dst)?;
        let (src, cond) = (call.source("src", src, &dst.own_type())?, call.mask("cond", cond)?);
        call.run(|core| choose::assign_where(core, &dst, &cond, &src)).map(|()| dst.object)
    })
}

/// Fills the selected elements of `dst` from the front of `src`, both in row-major order.
///
/// Too few elements in `src` is an error, and writes nothing. Returns `dst`.
#[pyfunction]
#[pyo3(signature = (dst, mask, src, *, ctx=None))]
pub fn masked_scatter<'py>(
    dst: &Object<'py>,
    mask: &Object<'py>,
    src: &Object<'py>,
    ctx: Given<'_, 'py>,
) -> PyResult<Object<'py>> {
    call(dst.py(), "masked_scatter", ctx, &[Some(dst), Some(mask), Some(src)], |call| {
        let dst = call.target("dst", dst)?;
        let (src, mask) = (call.source("src", src, &dst.own_type())?, call.mask("mask", mask)?);
        call.run(|core| compact::masked_scatter(core, &dst, &mask, &src)).map(|()| dst.object)
    })
}

/// Takes the output and the place for the count, either of which may be left out.
type Select<'a> = &'a dyn Fn(&Arc<Context>, Option<&View>, Option<&View>) -> rowcl::error::Result<()>;

fn counted(call: &Call, select: Select, out: Option<&View>) -> Result<i64> {
    let mut count = [0i64];
    call.run(|core| {
        select(core, out, Some(&View::dense("count", Storage::Host(HostSpan::of_mut(&mut count)), DType::I64, &[])))
    })?;
    Ok(count[0])
}

/// With a mask of `room` elements that is not broadcast. Room for everything spares counting twice.
fn selection<'py>(call: &mut Call<'py>, of: &Type<'py>, room: Option<i64>, select: Select) -> Result<Object<'py>> {
    // Memory that is reused cannot shrink.
    let is_small = room.is_some_and(|room| room.saturating_mul(of.dtype.size()) < recycled::FEWEST_BYTES);
    let can_shrink = call.kind == Kind::NumPy && (is_small || call.core().built_in().is_none()) || call.makes_its_own();
    let ample = room.filter(|_| can_shrink).and_then(|room| call.new_array(&[room], of).ok());
    // A device that is sent copies may lack that room.
    let lacks_room = |tried: &Result<i64>| matches!(tried, Err(Failure::Core(error)) if error.kind == Cause::Memory);
    let tried = ample.as_ref().map(|ample| counted(call, select, Some(ample))).filter(|tried| !lacks_room(tried));
    let (Some(ample), Some(count), py) = (ample, tried.transpose()?, call.py) else {
        let exact = call.new_array(&[counted(call, select, None)?], of)?;
        return call.run(|core| select(core, Some(&exact), None)).map(|()| exact.object);
    };
    let Ok(array) = ample.object.cast::<DeviceArray>() else {
        ample.object.call_method("resize", (count,), Some(&[("refcheck", false)].into_py_dict(py)?))?;
        return Ok(ample.object);
    };
    let front = Bound::new(py, array.get().front(py, count))?;
    // A sparse selection would keep much memory that it does not use.
    Ok(if 4 * count >= ample.count() { front.into_any() } else { DeviceArray::copied(&front, Kind::Device, None)? })
}

fn selected<'py>(call: &mut Call<'py>, x: &Operand<'py>, mask: &View) -> Result<Object<'py>> {
    let room = (x.shape == mask.shape).then(|| mask.count());
    selection(call, &x.own_type(), room, &|core, out, count| compact::masked_select(core, x, mask, out, count))
}

/// The elements of `x` where `mask` is true, in row-major order. Waits for their count.
#[pyfunction]
#[pyo3(signature = (x, mask, *, ctx=None))]
pub fn masked_select<'py>(x: &Object<'py>, mask: &Object<'py>, ctx: Given<'_, 'py>) -> PyResult<Object<'py>> {
    call(x.py(), "masked_select", ctx, &[Some(x), Some(mask)], |call| {
        let (x, mask) = (call.data("x", x)?, call.mask("mask", mask)?);
        selected(call, &x, &mask)
    })
}

/// The row-major positions where `mask` is true, as int64. Waits for their count.
#[pyfunction]
#[pyo3(signature = (mask, *, ctx=None))]
pub fn flatnonzero<'py>(mask: &Object<'py>, ctx: Given<'_, 'py>) -> PyResult<Object<'py>> {
    call(mask.py(), "flatnonzero", ctx, &[Some(mask)], |call| {
        let mask = call.mask("mask", mask)?;
        selection(call, &DType::I64.into(), Some(mask.count()), &|core, out, count| {
            compact::flatnonzero(core, &mask, out, count)
        })
    })
}

/// The slices of `x` along `axis` where `mask`, as long as that axis, is true.
///
/// It waits for their count, which must be `out`'s length on that axis.
#[pyfunction]
#[pyo3(signature = (mask, x, axis, *, out=None, ctx=None))]
pub fn compress<'py>(
    mask: &Object<'py>,
    x: &Object<'py>,
    axis: &Object<'py>,
    out: Given<'_, 'py>,
    ctx: Given<'_, 'py>,
) -> PyResult<Object<'py>> {
    call(x.py(), "compress", ctx, &[Some(mask), Some(x), out], |call| {
        let (mask, given, axis) = (call.mask("mask", mask)?, call.data("x", x)?, signed("axis", axis)?);
        if out.is_none() && given.rank() == 1 && mask.shape == given.shape && given.axis(axis).is_ok() {
            return selected(call, &given, &mask);
        }
        let count =
            counted(call, &|core, out, count| compact::compress(core, [&mask, &given], axis, out, count), None)?;
        let shape = results::with_extent(&given, axis, count)?;
        let out = call.result(out, || Ok((shape, given.own_type())))?;
        out.expect_shape(&shape)?;
        let x = call.beside("x", x, given, &out)?;
        call.run(|core| compact::compress(core, [&mask, &x], axis, Some(&out), None)).map(|()| out.object)
    })
}
