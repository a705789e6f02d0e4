//! `group_reduce` and its gradient.

use super::count::group_count;
use super::running::Running;
use super::terms::{Axes, Grouped};
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::reductions::Op;
use crate::kernel::rows::RowIndex;
use crate::kernel::span::DENSE;
use crate::layout::path::Path;
use crate::ops::primitive::reshape::run_reshaped;
use crate::ops::rows::accumulate::{Accumulation, as_rows};
use crate::ops::rows::groups::{Grouping, Ids, no_such_group};
use crate::ops::span::arrange::Arranged;
use crate::ops::span::bounds::{Bounds, Demands};
use crate::ops::span::complex::{self, is_complex_sum, optional_parts, parts};
use crate::ops::span::counted::{pass_counted, reduce_counted};
use crate::ops::span::dense::{Dense, dense_demands};
use crate::ops::span::gradients::Gradients;
use crate::ops::span::pass::Owned;
use crate::ops::span::reduce::Reduction;
use crate::ops::span::terms::gradient_input;
use crate::runtime::Access::{Read, ReadRows, Write};
use crate::runtime::context::Context;

/// `results` is like `x`, with a row for each group.
fn count_in(context: &Context, results: &View, x: &View, ids: Ids, axis: usize) -> Result<i64> {
    let mut shape = x.shape;
    shape[axis] = results.shape.get(axis).copied().unwrap_or(0);
    results.expect_shape(&shape).and_then(|()| group_count(context, ids, Some(shape[axis])))
}

pub fn group_reduce(
    context: &Context,
    x: &View,
    grouped: Grouped,
    out: &View,
    winners: Option<&View>,
    reduction: Reduction,
) -> Result<()> {
    let op = reduction.scaled.op;
    let axes = grouped.axes(context, x, reduction.axis)?;
    grouped.gaps.expect_fit_for(x)?;
    if is_complex_sum(op, x) {
        complex::expect_zero(reduction.empty)?;
        let reduction = Reduction { axis: Some(axes.axis as i64), ..reduction };
        return group_reduce(context, &parts(x)?, grouped, &parts(out)?, winners, reduction);
    }
    let of_x = axes.sequences(x, op)?;
    let count = count_in(context, out, x, grouped.ids, axes.axis)?;
    let index = grouped.index.map(Ids::view).transpose()?;
    let factors = grouped.factors().map(|view| axes.factors(view));
    let pooling = grouped.pooling(index.as_ref(), factors.as_ref());
    let (sequences, factors) = pooling.check(&of_x, op)?;
    let (work, positions) = reduction.check((x, &sequences), pooling, out, winners)?;
    let reduction = reduction.with_gaps(grouped.gaps, out)?;
    let absent = sequences.absent();
    // On the device, x may have only the rows that are named.
    let is_named = matches!(grouped.index, Some(Ids::Listed(_))) && of_x.batch.is_empty();
    let arrays = [
        (&axes.data(out), reduction.access()),
        (positions.as_deref().unwrap_or(&absent), Write),
        (&axes.data(&x.as_candidates_for(op, out)), if is_named { ReadRows { wraps: false } } else { Read }),
        (&factors, Read),
        (&grouped.ids.view()?, Read),
        (index.as_ref().unwrap_or(&absent), Read),
    ];
    context.run("group_reduce", arrays, |call, [out, positions, x, factors, ids, index]| {
        call.expect_work(work, &[x, factors, out])?;
        let outcome = reduction.outcome(work, grouped.ddof, out);
        if winners.is_none() && pooling.index.or(pooling.factors()).is_none() {
            let [dst, src] = [out, x].map(|view| view.moved(axes.axis, 1, 0));
            let ids = grouped.ids.list(call, ids)?;
            let rules = RowIndex { list: ids.as_list(), height: count, negative: grouped.ids.rule(grouped.negative) };
            let terms = pooling.placed([&src; 3], op, work);
            if terms.are_counted() {
                let running = Running { terms, ids: rules };
                if call.takes(Path::RunningGroups, running.fit(call.tuning)) {
                    return running.reduce(call, (&dst, outcome));
                }
            } else {
                let index = &as_rows(&ids, &src);
                let accumulation =
                    Accumulation { dst: &dst, src: &src, index, rules, op: work.op(op), work: work.dtype };
                let are_sorted = matches!(grouped.ids, Ids::Grouped(_));
                if call.takes(Path::Accumulators, accumulation.fit(call.tuning, are_sorted)) {
                    return accumulation.run(call, outcome, (!are_sorted).then_some((no_such_group, 0)));
                }
            }
        }
        let (grouping, index) = grouped.sort(call, [ids, index], count, of_x.length)?;
        let room = &mut Vec::new();
        let (sequences, [out, positions, x]) =
            sequences.as_matrices([out, winners.map_or(out, |_| positions), x], room);
        let factors = &*sequences.over_batch(factors)?;
        let terms = pooling.placed([x, &index, factors], op, work);
        // These kernels follow the order themselves. Others need a copy of the index and the factors in that order.
        let dense = Dense { programs: &DENSE, terms, order: Some(&grouping.order) };
        let has_totals = winners.is_some() || terms.are_counted() || op == Op::Mean && terms.factors.is_some();
        if !has_totals && call.takes(Path::DenseSpans, dense.fit(call.tuning)) {
            let bounds = Bounds::of_groups(call, &sequences, &grouping, dense_demands(call.tuning, sequences.length))?;
            return dense.reduce(call, &bounds, (out, outcome), None);
        }
        let bounds = Bounds::of_groups(call, &sequences, &grouping, Demands::reduced_if(true))?;
        let arranged = Arranged::in_order(call, terms, &grouping.order)?;
        reduce_counted(call, arranged.terms(terms), &bounds, (out, outcome), winners.and(Some(positions)))?;
        winners.map_or(Ok(()), |_| arranged.name_winners(call, positions))
    })
}

/// The gradient of the factors has their own shape.
pub fn group_reduce_grad(
    context: &Context,
    (grad, x): (&View, Option<&View>),
    grouped: Grouped,
    wanted: Gradients,
    op: Op,
    axis: Option<i64>,
) -> Result<()> {
    let like = wanted.model(x)?;
    let axes = Axes { folds: grouped.factors().is_some(), ..grouped.axes(context, x.unwrap_or(like), axis)? };
    grouped.gaps.expect_fit_for(like)?;
    if is_complex_sum(op, like) {
        let x = optional_parts(x)?;
        let of_rows = optional_parts(wanted.x)?;
        let wanted = Gradients { x: of_rows.as_ref(), ..wanted };
        return group_reduce_grad(context, (&parts(grad)?, x.as_ref()), grouped, wanted, op, Some(axes.axis as i64));
    }
    let of_x = axes.sequences(x.unwrap_or(like), op)?;
    let count = count_in(context, grad, like, grouped.ids, axes.axis)?;
    let x = gradient_input(x, like, op, wanted.factors.is_some() || grouped.gaps.skips_nan)?;
    wanted.factors.zip(grouped.factors()).map_or(Ok(()), |(of_factors, own)| of_factors.expect_shape(&own.shape))?;
    let [factors, of_factors] = [grouped.factors(), wanted.factors].map(|view| view.map(|view| axes.factors(view)));
    let index = grouped.index.map(Ids::view).transpose()?;
    let wanted = Gradients { factors: of_factors.as_ref(), ..wanted };
    let pooling = grouped.pooling(index.as_ref(), factors.as_ref());
    let (sequences, factors) = pooling.check(&of_x, op)?;
    let [of_rows, of_factors] = wanted.check(&sequences, like, pooling)?;
    let work = wanted.work(op, [grad, &x], pooling)?;
    let absent = sequences.absent();
    let results = sequences.matrices(&[count]);
    let rows = of_x.matrices(&[of_x.length]);
    let ids = &grouped.ids.view()?;
    let index = index.as_ref().unwrap_or(&absent);
    let arrays = [
        (&axes.data(&of_rows), Write, &*rows),
        (&of_factors, Write, &of_factors.shape),
        (&axes.data(grad), Read, &results),
        (&axes.data(&x), Read, &rows),
        (&factors, Read, &factors.shape),
        (ids, Read, &ids.shape),
        (index, Read, &index.shape),
    ];
    run_reshaped(context, "group_reduce_grad", arrays, |call, [of_rows, of_factors, grad, x, factors, ids, index]| {
        call.expect_work(work, &[grad, x, factors, of_rows])?;
        let (grouping, index) = grouped.sort(call, [ids, index], count, of_x.length)?;
        let terms = pooling.placed([x, &index, factors], op, work);
        let wanted = wanted.placed([of_rows, of_factors]);
        if grad.is_empty() || ids.is_empty() || x.is_empty() {
            return wanted.clear(call);
        }
        let by_row = match wanted.x.and(grouped.index) {
            Some(Ids::Listed(_)) => Some(Grouping::of_index(call, &index, of_x.length, grouped.negative)?),
            Some(Ids::Grouped(groups)) => Some(groups.on(call)?),
            None => None,
        };
        let reduces = terms.need_totals() || terms.have_gaps();
        let arranged = reduces.then(|| Arranged::in_order(call, terms, &grouping.order)).transpose()?;
        let arranged = arranged.as_ref();
        let bounds = &Bounds::of_groups(call, &sequences, &grouping, Demands::reduced_if(reduces))?;
        let in_order = arranged.map_or(terms, |arranged| arranged.terms(terms));
        pass_counted(call, grad, [terms, in_order], bounds, wanted, &|call, grad, terms, wanted| {
            Owned { terms, owners: &grouping.ids, arranged, bounds }.pass(call, grad, by_row.as_ref(), wanted)
        })
    })
}
