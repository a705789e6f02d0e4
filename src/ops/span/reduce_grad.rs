//! `span_reduce_grad`, with or without an index, weights or scores.

use super::arrange::{Spanned, pick_terms};
use super::bounds::{Demands, span_count};
use super::complex::{is_complex_sum, optional_parts, parts};
use super::gradients::Gradients;
use super::pool_grad::{may_pass_to_rows, spans_grad};
use super::reduce::demands_for;
use super::sequences::Sequences;
use super::terms::{Pooling, gradient_input};
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::reductions::Op;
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
    pooling.gaps.expect_fit_for(like)?;
    if is_complex_sum(op, like) {
        let x = optional_parts(x)?;
        let of_rows = optional_parts(wanted.x)?;
        let wanted = Gradients { x: of_rows.as_ref(), ..wanted };
        return span_reduce_grad(
            context,
            (&parts(grad)?, x.as_ref()),
            [starts, ends],
            pooling,
            wanted,
            op,
            of_x.axis(),
        );
    }
    let x = gradient_input(x, like, op, wanted.factors.is_some() || pooling.gaps.skips_nan)?;
    let (sequences, factors) = pooling.check(&of_x, op)?;
    let spans = span_count(&sequences, starts, ends)?;
    grad.expect_shape(&sequences.shape_with(&[spans]))?;
    let [of_rows, of_factors] = wanted.check(&sequences, like, pooling)?;
    let work = wanted.work(op, [grad, &x], pooling)?;
    let absent = sequences.absent();
    let results = sequences.matrices(&[spans]);
    let rows = of_x.matrices(&[of_x.length]);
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
            // With factors, the spans are reduced over more than one kind of term.
            let reducing =
                if terms.factors.is_some() { Demands::default() } else { demands_for(call.tuning, terms, true) };
            let reduced = terms.need_totals() || terms.have_gaps();
            let demands = Demands { reduced, might_ascend: may_pass_to_rows(terms), ..reducing };
            let spanned = Spanned::new(call, (&sequences, of_x.length), [starts, ends], (pooling, terms), demands)?;
            let terms = spanned.terms(terms);
            let bounds = &spanned.bounds;
            let Some((_, places)) = wanted.factors.and(spanned.unpadded.as_ref()) else {
                return spans_grad(call, grad, terms, bounds, wanted.placed([of_rows, of_factors]));
            };
            let by_place = call.scratch_array(of_factors.dtype, &of_factors.shape)?;
            spans_grad(call, grad, terms, bounds, wanted.placed([of_rows, &by_place]))?;
            pick_terms(call, of_factors, &by_place, places)
        },
    )
}
