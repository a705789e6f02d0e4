//! What the backward pass needs to know of each span. No call keeps anything for another, so it is found by
//! reducing the spans again.

use super::bounds::Bounds;
use super::reduce::{reduce, total_weights};
use super::terms::Terms;
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::dtype::DType;
use crate::kernel::reductions::Saved;
use crate::kernel::shared::Outcome;
use crate::runtime::call::Call;

/// Gives the first field, with a row for each span, and the bytes from one field to the next. For a weighted mean
/// that one field is the sum of the weights.
pub fn save_totals(call: &mut Call, terms: Terms, bounds: &Bounds) -> Result<(View<'static>, i64)> {
    if let Some(weights) = terms.weights().filter(|_| terms.need_totals()) {
        return Ok((total_weights(call, terms, weights, bounds)?, 0));
    }
    let mut shape = terms.x.shape;
    let (dtype, fields) = match terms.op.reducer().saved {
        Saved::Nothing => return Ok((View::absent(&shape), 0)),
        Saved::Winner(_) => (DType::I64, 1),
        Saved::Fields(_, fields) => (terms.work.dtype, fields),
    };
    shape[terms.x.rank() - 2] = bounds.spans;
    shape.insert(0, fields);
    let mut saved = call.scratch_array(dtype, &shape)?;
    saved.shape.remove(0);
    let plane = saved.strides.remove(0);
    let no_results = Outcome { alpha: 0, empty: 0, action: 0, fills: 0, stored: 0 };
    reduce(call, terms, bounds, (&saved, no_results), Some((&saved, plane)))?;
    Ok((saved, plane))
}
