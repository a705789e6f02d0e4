//! Arrays with some of their axes joined. Where strides cannot express that, a dense copy stands in.

use crate::array::view::View;
use crate::error::Result;
use crate::runtime::call::Call;
use crate::runtime::walk;

fn dense_copy(call: &mut Call, view: &View, filled: bool) -> Result<View<'static>> {
    let copy = View { name: view.name, ..call.scratch_array(view.dtype, &view.shape)? };
    if filled { walk::copy(call, &copy, view).map(|()| copy) } else { Ok(copy) }
}

/// An input.
pub fn reshaped<'a>(call: &mut Call, view: &View<'a>, shape: &[i64]) -> Result<View<'a>> {
    match view.reshaped(shape) {
        Some(view) => Ok(view),
        None => Ok(dense_copy(call, view, true)?.reshaped(shape).expect("a dense array")),
    }
}

/// Has `body` write an output in this shape. With `updates` it sees what the output holds.
pub fn write_reshaped(call: &mut Call, view: &View, shape: &[i64], updates: bool, body: impl FnOnce(&mut Call, &View) -> Result<()>) -> Result<()> {
    if let Some(view) = view.reshaped(shape) {
        return body(call, &view);
    }
    let copy = dense_copy(call, view, updates)?;
    body(call, &copy.reshaped(shape).expect("a dense array"))?;
    walk::copy(call, view, &copy)
}
