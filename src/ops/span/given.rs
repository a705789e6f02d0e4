//! `span_reduce`, with or without an index, weights or scores. It checks the arguments and the spans, and then has
//! `reduce.rs` do the work.

use super::arrange::Spanned;
use super::bounds::span_count;
use super::complex::{self, is_complex_sum, parts};
use super::counted::reduce_counted;
use super::reduce::{Reduction, demands_for};
use super::sequences::Sequences;
use super::terms::Pooling;
use crate::array::view::View;
use crate::error::Result;
use crate::runtime::Access::{Read, ReadRows, Write};
use crate::runtime::context::Context;

pub fn span_reduce(
    context: &Context,
    x: &View,
    [starts, ends]: [&View; 2],
    pooling: Pooling,
    out: &View,
    winners: Option<&View>,
    reduction: Reduction,
) -> Result<()> {
    let op = reduction.scaled.op;
    let of_x = Sequences::of(x, reduction.axis, op)?;
    pooling.gaps.expect_fit_for(x)?;
    if is_complex_sum(op, x) {
        complex::expect_zero(reduction.empty)?;
        let reduction = Reduction { axis: of_x.axis(), ..reduction };
        return span_reduce(context, &parts(x)?, [starts, ends], pooling, &parts(out)?, winners, reduction);
    }
    let (sequences, factors) = pooling.check(&of_x, op)?;
    let (work, positions) = reduction.check((x, &sequences), pooling, out, winners)?;
    let reduction = reduction.with_gaps(pooling.gaps, out)?;
    out.expect_shape(&sequences.shape_with(&[span_count(&sequences, starts, ends)?]))?;
    let absent = sequences.absent();
    // On the device, x may have only the rows that are named.
    let is_named = pooling.index.is_some() && pooling.padding.is_none() && of_x.batch.is_empty();
    let named = if is_named { ReadRows { wraps: false } } else { Read };
    let arrays = [
        (out, reduction.access()),
        (positions.as_deref().unwrap_or(&absent), Write),
        (&*x.as_candidates_for(op, out), named),
        (&factors, Read),
        (&*starts.as_indexes()?, Read),
        (&*ends.as_indexes()?, Read),
        (&*pooling.index_or(&absent)?, Read),
    ];
    context.run("span_reduce", arrays, |call, [out, positions, x, factors, starts, ends, index]| {
        call.expect_work(work, &[x, factors, out])?;
        let room = &mut Vec::new();
        let (sequences, [out, positions, x]) =
            sequences.as_matrices([out, winners.map_or(out, |_| positions), x], room);
        let factors = &*sequences.over_batch(factors)?;
        let terms = pooling.placed([x, index, factors], op, work);
        let demands = demands_for(call.tuning, terms, winners.is_some());
        let spanned = Spanned::new(call, (&sequences, of_x.length), [starts, ends], (pooling, terms), demands)?;
        let result = (out, reduction.outcome(work, pooling.ddof, out));
        reduce_counted(call, spanned.terms(terms), &spanned.bounds, result, winners.and(Some(positions)))?;
        winners.and(spanned.unpadded).map_or(Ok(()), |(arranged, _)| arranged.name_winners(call, positions))
    })
}
