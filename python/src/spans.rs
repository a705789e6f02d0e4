//! Spans. x is (..., length, features) or (length,), unless `axis` says where the sequence runs.

use pyo3::prelude::*;
use rowcl::array::types::reduced;
use rowcl::array::view::View;
use rowcl::error::ensure;
use rowcl::kernel::dtype::DType;
use rowcl::kernel::shared::Op;
use rowcl::ops::results;
use rowcl::ops::rows::groups::skips;
use rowcl::ops::span::all_pooled::AllOf;
use rowcl::ops::span::reduce::Reduction;
use rowcl::ops::span::terms::Pooling;
use rowcl::ops::span::widths::Widths;
use rowcl::ops::span::{all, all_grad, reduce, reduce_grad, softmax, widths};

use crate::call::{Call, call};
use crate::error::Result;
use crate::operand::{Operand, views};
use crate::parameters::{self, Given, NEGATIVES, Object, SPAN_OPS, extent, flag, one_of, signed};
use crate::rows::scaled;
use crate::terms::{Wanted, beside_x, element, factors, freedom, pair};

/// `bags` is for spans that come from offsets: -1 for segments, -2 for the bags of an embedding, or the
/// index that pads such bags.
fn pooling<'a>(
    [index, weights, scores]: [Option<&'a View<'a>>; 3],
    [ddof, negative, bags]: [Given; 3],
) -> Result<Pooling<'a>> {
    let (ddof, skips) = (freedom(ddof)?, skips(one_of("negative", negative, NEGATIVES)?)?);
    let bags = bags.map(|bags| signed("_bags", bags)).transpose()?;
    let padding = bags.filter(|&padding| padding >= 0);
    let must_start_at_zero = bags.is_some_and(|bags| bags != -1);
    Ok(Pooling { index, weights, scores, ddof, skips, padding, must_ascend: bags.is_some(), must_start_at_zero })
}

fn bounds<'py>(call: &mut Call<'py>, starts: &Object<'py>, ends: &Object<'py>) -> Result<[Operand<'py>; 2]> {
    Ok([call.indexes("starts", starts)?, call.indexes("ends", ends)?])
}

fn widths_of(max_width: &Object, min_width: Given, layout: Given) -> Result<Widths> {
    let (min, max) = (min_width.map_or(Ok(1), |width| extent("min_width", width))?, extent("max_width", max_width)?);
    Ok(Widths { min, max, padded: one_of("layout", layout, &[("packed", false), ("padded", true)])? })
}

/// Reduces rows [starts[i], ends[i]) of `x`, and scales the result by `alpha`.
///
/// op is "sum", "mean", "max", "min", "prod", "logsumexp", "var" or "std". The last two take `ddof`.
///
/// `starts` and `ends` are (spans,) or (..., spans). With `index`, term j is `x[index[j]]`, and
/// spans count positions in `index`. `negative="skip"` leaves out those whose index is negative.
/// `weights` multiply the terms of a sum or a mean, and `scores` weight a mean's by their softmax in
/// each span; both are (..., terms).
///
/// A span with start >= end gives `empty`: by default 0, but 1 for prod, the type's lowest value for max and
/// logsumexp, and its highest for min. With `accumulate`, results are added to `out` and such a span
/// leaves its row alone. For max and min, `return_index` gives (values, index): the lowest winning
/// position, or -1.
#[pyfunction]
#[pyo3(signature = (x, starts, ends, op=None, *, axis=None, index=None, weights=None, scores=None, empty=None, ddof=None, negative=None, out=None, accumulate=None, alpha=None, return_index=None, ctx=None, _bags=None))]
#[pyo3(
    text_signature = "(x, starts, ends, op='sum', *, axis=None, index=None, weights=None, scores=None, empty=None, ddof=0, negative='error', out=None, accumulate=False, alpha=1, return_index=False, ctx=None)"
)]
pub fn span_reduce<'py>(
    x: &Object<'py>,
    starts: &Object<'py>,
    ends: &Object<'py>,
    op: Given<'_, 'py>,
    axis: Given<'_, 'py>,
    index: Given<'_, 'py>,
    weights: Given<'_, 'py>,
    scores: Given<'_, 'py>,
    empty: Given<'_, 'py>,
    ddof: Given<'_, 'py>,
    negative: Given<'_, 'py>,
    out: Given<'_, 'py>,
    accumulate: Given<'_, 'py>,
    alpha: Given<'_, 'py>,
    return_index: Given<'_, 'py>,
    ctx: Given<'_, 'py>,
    _bags: Given<'_, 'py>,
) -> PyResult<Object<'py>> {
    call(x.py(), "span_reduce", ctx, &[Some(x), Some(starts), Some(ends), index, weights, scores, out], |call| {
        let (scaled, axis, accumulate) =
            (scaled(op, SPAN_OPS, alpha)?, parameters::axis(axis)?, flag(accumulate, false)?);
        ensure!(!accumulate || out.is_some(), Value, "accumulate adds to what out holds, so out must be given");
        let (given, [starts, ends], index) =
            (call.data("x", x)?, bounds(call, starts, ends)?, call.any_indexes("index", index)?);
        let (weights, scores) = (factors(call, "weights", weights, &given)?, factors(call, "scores", scores, &given)?);
        let dtype = reduced(scaled.op, given.dtype, weights.as_ref().map(|weights| weights.dtype));
        let out = call
            .result(out, || Ok((results::of_span_reduce(&given, [&starts, &ends], axis)?, given.type_like(dtype))))?;
        let winners = flag(return_index, false)?.then(|| call.new_array(&out.shape, &DType::I64.into())).transpose()?;
        let reduction = Reduction { scaled, accumulate, axis, empty: element(call, empty, &out)? };
        let positions = winners.as_ref().map(|each| &each.view);
        let pooling = pooling(views([&index, &weights, &scores]), [ddof, negative, _bags])?;
        call.run(|core| reduce::span_reduce(core, &given, [&starts, &ends], pooling, &out, positions, reduction))?;
        pair(out.object, winners)
    })
}

/// Reduces every span of `min_width` to `max_width` rows.
///
/// "packed" is (..., spans, features) in the order of `span_bounds`. "padded" is
/// (..., length, max_width - min_width + 1, features). A span that passes the end, or its
/// sequence's entry in `lengths`, is empty. op, `scores`, `empty` and `ddof` are as in `span_reduce`.
#[pyfunction]
#[pyo3(signature = (x, max_width, op=None, *, axis=None, min_width=None, layout=None, lengths=None, scores=None, empty=None, ddof=None, out=None, ctx=None))]
#[pyo3(
    text_signature = "(x, max_width, op='sum', *, axis=None, min_width=1, layout='packed', lengths=None, scores=None, empty=None, ddof=0, out=None, ctx=None)"
)]
pub fn all_spans<'py>(
    x: &Object<'py>,
    max_width: &Object<'py>,
    op: Given<'_, 'py>,
    axis: Given<'_, 'py>,
    min_width: Given<'_, 'py>,
    layout: Given<'_, 'py>,
    lengths: Given<'_, 'py>,
    scores: Given<'_, 'py>,
    empty: Given<'_, 'py>,
    ddof: Given<'_, 'py>,
    out: Given<'_, 'py>,
    ctx: Given<'_, 'py>,
) -> PyResult<Object<'py>> {
    call(x.py(), "all_spans", ctx, &[Some(x), lengths, scores, out], |call| {
        let (op, axis, widths) =
            (one_of("op", op, SPAN_OPS)?, parameters::axis(axis)?, widths_of(max_width, min_width, layout)?);
        let (x, lengths) = (call.data("x", x)?, call.any_indexes("lengths", lengths)?);
        let scores = factors(call, "scores", scores, &x)?;
        let out = call
            .result(out, || Ok((results::of_all_spans(&x, widths, axis)?, x.type_like(reduced(op, x.dtype, None)))))?;
        let (empty, [lengths, scores]) = (element(call, empty, &out)?, views([&lengths, &scores]));
        let all = AllOf { widths, lengths, scores, op, ddof: freedom(ddof)?, axis };
        call.run(|core| all::all_spans(core, &x, all, empty, &out)).map(|()| out.object)
    })
}

/// The softmax of each feature within each span, in the shape of `x`. Other rows give 0.
///
/// Each start must be at most its end, and each end at most the next start.
#[pyfunction]
#[pyo3(signature = (x, starts, ends, *, axis=None, out=None, ctx=None))]
pub fn span_softmax<'py>(
    x: &Object<'py>,
    starts: &Object<'py>,
    ends: &Object<'py>,
    axis: Given<'_, 'py>,
    out: Given<'_, 'py>,
    ctx: Given<'_, 'py>,
) -> PyResult<Object<'py>> {
    call(x.py(), "span_softmax", ctx, &[Some(x), Some(starts), Some(ends), out], |call| {
        let (x, [starts, ends], axis) = (call.data("x", x)?, bounds(call, starts, ends)?, parameters::axis(axis)?);
        let out = call.result(out, || Ok((x.shape, x.type_like(reduced(Op::Mean, x.dtype, None)))))?;
        call.run(|core| softmax::span_softmax(core, &x, None, [&starts, &ends], &out, axis)).map(|()| out.object)
    })
}

/// (starts, ends) of the packed layout: by width, then by start.
#[pyfunction]
#[pyo3(signature = (length, max_width, *, min_width=None, ctx=None))]
#[pyo3(text_signature = "(length, max_width, *, min_width=1, ctx=None)")]
pub fn span_bounds<'py>(
    length: &Object<'py>,
    max_width: &Object<'py>,
    min_width: Given<'_, 'py>,
    ctx: Given<'_, 'py>,
) -> PyResult<Object<'py>> {
    call(length.py(), "span_bounds", ctx, &[], |call| {
        let (length, widths) = (extent("length", length)?, widths_of(max_width, min_width, None)?);
        let (shape, of) = ([widths.span_count(length)?], DType::I64.into());
        let (starts, ends) = (call.new_array(&shape, &of)?, call.new_array(&shape, &of)?);
        call.run(|core| widths::span_bounds(core, length, widths, &starts, &ends))?;
        pair(starts.object, Some(ends))
    })
}

/// The gradient for `x`, given `grad` for `span_reduce`'s result.
///
/// With `weights` or `scores` it gives a pair, whose second is theirs, with all the batch's axes.
/// For max and min the lowest winning row takes it all.
#[pyfunction]
#[pyo3(signature = (grad, x, starts, ends, op=None, *, axis=None, index=None, weights=None, scores=None, ddof=None, negative=None, ctx=None, _only=None, _bags=None))]
#[pyo3(
    text_signature = "(grad, x, starts, ends, op='sum', *, axis=None, index=None, weights=None, scores=None, ddof=0, negative='error', ctx=None)"
)]
pub fn span_reduce_grad<'py>(
    grad: &Object<'py>,
    x: &Object<'py>,
    starts: &Object<'py>,
    ends: &Object<'py>,
    op: Given<'_, 'py>,
    axis: Given<'_, 'py>,
    index: Given<'_, 'py>,
    weights: Given<'_, 'py>,
    scores: Given<'_, 'py>,
    ddof: Given<'_, 'py>,
    negative: Given<'_, 'py>,
    ctx: Given<'_, 'py>,
    _only: Given<'_, 'py>,
    _bags: Given<'_, 'py>,
) -> PyResult<Object<'py>> {
    call(
        x.py(),
        "span_reduce_grad",
        ctx,
        &[Some(grad), Some(x), Some(starts), Some(ends), index, weights, scores],
        |call| {
            let (op, axis, x) = (one_of("op", op, SPAN_OPS)?, parameters::axis(axis)?, call.data("x", x)?);
            let (grad, [starts, ends], index) =
                (beside_x(call, "grad", grad, &x)?, bounds(call, starts, ends)?, call.any_indexes("index", index)?);
            let (weights, scores) = (factors(call, "weights", weights, &x)?, factors(call, "scores", scores, &x)?);
            let shape = results::of_factors(&x, index.as_deref(), axis)?;
            let wanted = Wanted::new(call, &x, weights.as_ref().or(scores.as_ref()).zip(Some(shape)), _only)?;
            let pooling = pooling(views([&index, &weights, &scores]), [ddof, negative, _bags])?;
            call.run(|core| {
                reduce_grad::span_reduce_grad(
                    core,
                    (&grad, Some(&x)),
                    [&starts, &ends],
                    pooling,
                    wanted.gradients(),
                    op,
                    axis,
                )
            })?;
            wanted.into_result()
        },
    )
}

/// The gradient for `x`, given `grad` for `all_spans`'s result; with `scores`, a pair.
#[pyfunction]
#[pyo3(signature = (grad, x, max_width, op=None, *, axis=None, min_width=None, layout=None, lengths=None, scores=None, ddof=None, ctx=None, _only=None))]
#[pyo3(
    text_signature = "(grad, x, max_width, op='sum', *, axis=None, min_width=1, layout='packed', lengths=None, scores=None, ddof=0, ctx=None)"
)]
pub fn all_spans_grad<'py>(
    grad: &Object<'py>,
    x: &Object<'py>,
    max_width: &Object<'py>,
    op: Given<'_, 'py>,
    axis: Given<'_, 'py>,
    min_width: Given<'_, 'py>,
    layout: Given<'_, 'py>,
    lengths: Given<'_, 'py>,
    scores: Given<'_, 'py>,
    ddof: Given<'_, 'py>,
    ctx: Given<'_, 'py>,
    _only: Given<'_, 'py>,
) -> PyResult<Object<'py>> {
    call(x.py(), "all_spans_grad", ctx, &[Some(grad), Some(x), lengths, scores], |call| {
        let (op, axis, widths) =
            (one_of("op", op, SPAN_OPS)?, parameters::axis(axis)?, widths_of(max_width, min_width, layout)?);
        let (x, lengths) = (call.data("x", x)?, call.any_indexes("lengths", lengths)?);
        let (grad, scores) = (beside_x(call, "grad", grad, &x)?, factors(call, "scores", scores, &x)?);
        let wanted = Wanted::new(call, &x, scores.as_ref().zip(Some(results::of_factors(&x, None, axis)?)), _only)?;
        let [lengths, scores] = views([&lengths, &scores]);
        let all = AllOf { widths, lengths, scores, op, ddof: freedom(ddof)?, axis };
        call.run(|core| all_grad::all_spans_grad(core, &grad, Some(&x), all, wanted.gradients()))?;
        wanted.into_result()
    })
}

/// The gradient for `span_softmax`'s `x`, given its result `softmax`, and `grad` for that.
#[pyfunction]
#[pyo3(signature = (grad, softmax, starts, ends, *, axis=None, ctx=None))]
pub fn span_softmax_grad<'py>(
    grad: &Object<'py>,
    softmax: &Object<'py>,
    starts: &Object<'py>,
    ends: &Object<'py>,
    axis: Given<'_, 'py>,
    ctx: Given<'_, 'py>,
) -> PyResult<Object<'py>> {
    call(grad.py(), "span_softmax_grad", ctx, &[Some(grad), Some(softmax), Some(starts), Some(ends)], |call| {
        let (shares, [starts, ends], axis) =
            (call.data("softmax", softmax)?, bounds(call, starts, ends)?, parameters::axis(axis)?);
        let (grad, out) = (beside_x(call, "grad", grad, &shares)?, call.new_array(&shares.shape, &shares.own_type())?);
        call.run(|core| softmax::span_softmax(core, &grad, Some(&shares), [&starts, &ends], &out, axis))
            .map(|()| out.object)
    })
}
