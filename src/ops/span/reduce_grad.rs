//! `span_reduce_grad`, with or without an index, weights or scores.

use super::bounds::{Bounds, Demands, span_count};
use super::pool_grad::{Gradients, pool_grad};
use super::sequences::Sequences;
use super::terms::{Pooling, gradient_input};
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::shared::Op;
use crate::ops::primitive::reshape::run_reshaped;
use crate::runtime::Access::{Read, Write};
use crate::runtime::context::Context;

pub fn span_reduce_grad(
    context: &Context,
    (grad, x): (&View, Option<&View>),
    [starts, ends]: [&View; 2],
    pooling: Pooling,
    wanted: Gradients,
    op: Op,
    axis: Option<i64>,
) -> Result<()> {
    let like = wanted.model(x)?;
    let of_x = Sequences::of(x.unwrap_or(like), axis, op)?;
    let (x, (sequences, factors)) = (gradient_input(x, like, op, wanted.factors.is_some())?, pooling.check(&of_x, op)?);
    let spans = span_count(&sequences, starts, ends)?;
    grad.expect_shape(&sequences.shape_with(&[spans]))?;
    let [of_rows, of_factors] = wanted.check(&sequences, like, pooling)?;
    let work = wanted.work(op, [grad, &x], pooling)?;
    let (absent, results, rows) = (sequences.absent(), sequences.matrices(&[spans]), of_x.matrices(&[of_x.length]));
    let index = &*pooling.index_or(&absent)?;
    let arrays = [
        (&of_rows, Write, &*rows),
        (&of_factors, Write, &of_factors.shape),
        (grad, Read, &results),
        (&x, Read, &rows),
        (index, Read, &index.shape),
        (&factors, Read, &factors.shape),
        (&*starts.as_indexes()?, Read, &starts.shape),
        (&*ends.as_indexes()?, Read, &ends.shape),
    ];
    run_reshaped(
        context,
        "span_reduce_grad",
        arrays,
        |call, [of_rows, of_factors, grad, x, index, factors, starts, ends]| {
            call.expect_work(work, &[grad, x, factors, of_rows])?;
            let terms = pooling.placed([x, index, factors], op, work);
            let reduced = !matches!(op, Op::Sum | Op::Mean) || pooling.scores.is_some();
            let demands = Demands { reduced, index: terms.index.zip(Some(of_x.length)), ..Demands::default() };
            let bounds = Bounds::checked(call, &sequences, [starts, ends], demands)?;
            pool_grad(call, grad, terms, &bounds, wanted.placed([of_rows, of_factors]))
        },
    )
}
