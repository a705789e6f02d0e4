//! Arrays with some of their axes joined. Where strides cannot express that, a dense copy stands in.

use crate::array::view::View;
use crate::error::Result;
use crate::runtime::call::Call;
use crate::runtime::context::Context;
use crate::runtime::{Access, walk};

fn dense_copy(call: &mut Call, view: &View, filled: bool) -> Result<View<'static>> {
    let copy = View { name: view.name, is_swapped: view.is_swapped, ..call.scratch_array(view.dtype, &view.shape)? };
    if filled { walk::copy(call, &copy, view).map(|()| copy) } else { Ok(copy) }
}

/// An input.
pub fn reshaped<'a>(call: &mut Call, view: &View<'a>, shape: &[i64]) -> Result<View<'a>> {
    match view.reshaped(shape) {
        Some(view) => Ok(view),
        None => Ok(dense_copy(call, view, true)?.reshaped(shape).expect("a dense array")),
    }
}

/// As `Context::run`, where `body` sees each array in the shape beside it.
pub fn run_reshaped<const N: usize>(
    context: &Context,
    operation: &'static str,
    arrays: [(&View, Access, &[i64]); N],
    body: impl FnOnce(&mut Call, [&View; N]) -> Result<()>,
) -> Result<()> {
    let mut strided = [const { None }; N];
    for (strided, (view, _, shape)) in
        strided.iter_mut().zip(arrays).filter(|(_, (view, _, shape))| *view.shape != **shape)
    {
        *strided = view.reshaped(shape);
    }
    let given = std::array::from_fn::<_, N, _>(|i| (strided[i].as_ref().unwrap_or(arrays[i].0), arrays[i].1));
    context.run(operation, given, |call, placed| {
        let mut copies = Vec::new();
        for i in (0..N).filter(|&i| *given[i].0.shape != *arrays[i].2) {
            let copy = dense_copy(call, placed[i], arrays[i].1 != Access::Write)?;
            copies.push((i, copy.reshaped(arrays[i].2).expect("a dense array"), copy));
        }
        body(call, std::array::from_fn(|i| copies.iter().find(|copy| copy.0 == i).map_or(placed[i], |copy| &copy.1)))?;
        let mut outputs = copies.iter().filter(|(i, ..)| arrays[*i].1.writes());
        outputs.try_for_each(|(i, _, copy)| walk::copy(call, placed[*i], copy))
    })
}
