//! Masks. They broadcast by NumPy's rules, so a mask of rows has shape (N, 1).

use pyo3::prelude::*;
use pyo3::types::IntoPyDict;
use rowcl::{
    Array, AssignWhere, Compress, DType, ErrorKind, Family, FlatNonzero, MaskedScatter, MaskedSelect, Operation,
    Selection, Where,
};
use rowcl_python_macros::operation;

use crate::arguments::{Data, Mask, Pending, given};
use crate::call::{Call, literal_family};
use crate::classes::{DeviceArray, Kind};
use crate::error::{Failure, Result};
use crate::foreign::Object;
use crate::ndarray::bytes_of;
use crate::operand::{Operand, Target, Type, expect_shape};
use crate::recycled;

/// NumPy's type for an array of `dtype` beside one of Python's numbers, which has a family but no size.
fn type_beside_literal(dtype: DType, literal: Family) -> DType {
    match (dtype.family(), literal) {
        (Family::Unsigned, Family::Signed) => dtype,
        (own, _) if own >= literal => dtype,
        (Family::Float, _) => dtype.common(DType::C64).expect("two types of number"),
        (_, Family::Signed) => DType::I64,
        (_, Family::Float) => DType::F64,
        _ => DType::C128,
    }
}

/// Both, with Python's numbers in the type of the result, and that type.
fn branches<'py>(
    call: &mut Call<'py>,
    a: Pending<'_, 'py>,
    b: Pending<'_, 'py>,
) -> Result<([Operand<'py>; 2], Type<'py>)> {
    match (literal_family(a.value), literal_family(b.value)) {
        (Some(_), None) => branches(call, b, a).map(|([b, a], of)| ([a, b], of)),
        (None, Some(literal)) => {
            let a = a.read(call)?;
            let of = a.type_like(type_beside_literal(a.dtype(), literal));
            Ok(([a, b.meeting(call, &of)?], of))
        }
        _ => {
            let both = [a.read(call)?, b.read(call)?];
            let of = both[0].own_type().common(call.py, both[1].own_type())?;
            Ok((if of.is_opaque() { [a.meeting(call, &of)?, b.meeting(call, &of)?] } else { both }, of))
        }
    }
}

fn is_column_major(array: &Array) -> bool {
    let size = array.dtype().bytes() as isize;
    matches!(*array.shape(), [rows @ (2..), (2..)] if array.byte_strides().eq([size, rows as isize * size]))
}

/// As in NumPy the result follows its inputs' order, which spares a transposition.
fn new_like<'py>(call: &mut Call<'py>, shape: &[usize], of: &Type<'py>, inputs: &[Operand; 2]) -> Result<Target<'py>> {
    let mut full = inputs.iter().filter(|each| *each.shape() == *shape).peekable();
    if call.kind > Kind::Tensor || full.peek().is_none() || !full.all(|each| is_column_major(each.array())) {
        return call.new_array(shape, of);
    }
    Ok(call.new_array(&[shape[1], shape[0]], of)?.transposed()?)
}

/// `a` where `cond` is true and `b` elsewhere, bit for bit.
///
/// With a mask of rows only the chosen row is read.
#[operation(cond, a, b, *, out = None)]
pub fn r#where<'py>(call: &mut Call, cond: Mask, a: Pending, b: Pending, out: Option<Pending>) -> Result<Object<'py>> {
    let shape_for =
        |[a, b]: &[Operand; 2]| Where::new(cond.array(), a.array(), b.array()).output().map(|(shape, _)| shape);
    let (out, [a, b]) = if out.is_some() {
        let mut both = [a.read(call)?, b.read(call)?];
        let out = call.result(given(out), || Ok((shape_for(&both)?, both[0].own_type())))?;
        a.settle(call, &mut both[0], &out)?;
        b.settle(call, &mut both[1], &out)?;
        (out, both)
    } else {
        let (both, of) = branches(call, a, b)?;
        (new_like(call, &shape_for(&both)?, &of, &both)?, both)
    };
    let choosing = Where::new(cond.array(), a.array(), b.array());
    call.write(out, |core, out| choosing.run(core, out))
}

/// `numpy.copyto(dst, src, where=cond)`: each element comes from the same place in `src`.
///
/// With a mask of rows the other rows are not touched. Returns `dst`.
#[operation(dst, cond, src)]
pub fn assign_where<'py>(call: &mut Call, dst: Target, cond: Mask, src: Pending) -> Result<Object<'py>> {
    let src = src.meeting(call, &dst.own_type())?;
    let assigning = AssignWhere::new(cond.array(), src.array());
    call.write(dst, |core, dst| assigning.run(core, dst))
}

/// Fills the selected elements of `dst` from the front of `src`, both in row-major order.
///
/// Too few elements in `src` is an error, and writes nothing. Returns `dst`.
#[operation(dst, mask, src)]
pub fn masked_scatter<'py>(call: &mut Call, dst: Target, mask: Mask, src: Pending) -> Result<Object<'py>> {
    let src = src.meeting(call, &dst.own_type())?;
    let filling = MaskedScatter::new(mask.array(), src.array());
    call.write(dst, |core, dst| filling.run(core, dst))
}

/// Selects into an array of `room` elements, and then shrinks that. This spares counting twice, and gives nothing
/// where it cannot be done.
fn select_and_shrink<'py>(
    call: &mut Call<'py>,
    selection: &(impl Selection + Sync),
    of: &Type<'py>,
    room: usize,
) -> Result<Option<Object<'py>>> {
    // A large block that has shrunk cannot be reused, which on the built-in device costs more than a count.
    let is_small = bytes_of(&[room], of.dtype) < recycled::FEWEST_BYTES;
    let can_shrink = call.kind == Kind::NumPy && (is_small || !call.core().answers_at_once()) || call.makes_its_own();
    let Some(Ok(ample)) = can_shrink.then(|| call.new_array(&[room], of)) else { return Ok(None) };
    let out = &mut ample.output();
    let count = match call.run(|core| selection.run(core, out)) {
        // A device that is sent copies may lack that room.
        Err(Failure::Core(error)) if error.kind() == ErrorKind::Memory => return Ok(None),
        count => count?,
    };
    let py = call.py;
    let Ok(array) = ample.object.cast::<DeviceArray>() else {
        ample.object.call_method("resize", (count,), Some(&[("refcheck", false)].into_py_dict(py)?))?;
        return Ok(Some(ample.object.clone()));
    };
    let front = Bound::new(py, array.get().front(py, count))?;
    // A sparse selection would keep much memory that it does not use.
    Ok(Some(if 4 * count >= room { front.into_any() } else { DeviceArray::copied(&front, Kind::Device, None)? }))
}

/// A selection as a new list. `room` is the number of elements of a mask that is not broadcast.
fn selected<'py>(
    call: &mut Call<'py>,
    selection: impl Selection + Sync,
    of: &Type<'py>,
    room: Option<usize>,
) -> Result<Object<'py>> {
    if let Some(room) = room
        && let Some(list) = select_and_shrink(call, &selection, of, room)?
    {
        return Ok(list);
    }
    let count = call.run(|core| selection.count(core))?;
    let exact = call.new_array(&[count], of)?;
    call.write(exact, |core, out| selection.run_into(core, Some(out), None))
}

/// The elements of `x` where `mask` is true, in row-major order. Waits for their count.
#[operation(x, mask, *, _padded = None)]
pub fn masked_select<'py>(call: &mut Call, x: Data, mask: Mask, _padded: Option<Target>) -> Result<Object<'py>> {
    // A selection into the front of an array that has room for it needs no wait.
    if let Some(padded) = _padded {
        let selection = MaskedSelect::new(x.array(), mask.array());
        return call.write(padded, |core, out| selection.run_into(core, Some(out), None));
    }
    let room = (x.shape() == mask.shape()).then(|| mask.array().len());
    selected(call, MaskedSelect::new(x.array(), mask.array()), &x.own_type(), room)
}

/// The row-major positions where `mask` is true, as int64. Waits for their count.
#[operation(mask)]
pub fn flatnonzero<'py>(call: &mut Call, mask: Mask) -> Result<Object<'py>> {
    selected(call, FlatNonzero::new(mask.array()), &DType::I64.into(), Some(mask.array().len()))
}

/// The slices of `x` along `axis` where `mask`, as long as that axis, is true.
///
/// It waits for their count, which must be `out`'s length on that axis.
#[operation(mask, x, axis, *, out = None)]
pub fn compress<'py>(
    call: &mut Call,
    mask: Mask,
    x: Pending,
    axis: isize,
    out: Option<Pending>,
) -> Result<Object<'py>> {
    let mut table = x.read(call)?;
    let slices = Compress::new(mask.array(), table.array(), axis);
    if out.is_none() && table.shape().len() == 1 {
        return selected(call, slices, &table.own_type(), Some(table.array().len()));
    }
    let (shape, _) = slices.output(call.run(|core| slices.count(core))?)?;
    let out = call.result(given(out), || Ok((shape, table.own_type())))?;
    expect_shape(&out, &shape)?;
    x.settle(call, &mut table, &out)?;
    let slices = Compress::new(mask.array(), table.array(), axis);
    call.write(out, |core, out| slices.run_into(core, Some(out), None))
}
