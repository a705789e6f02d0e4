//! Spans. x is (..., length, features) or (length,), unless `axis` says where the sequence runs.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use rowcl::array::types::{literal_type, reduced};
use rowcl::array::view::{Storage, View};
use rowcl::backend::span::HostSpan;
use rowcl::error::ensure;
use rowcl::kernel::dtype::DType;
use rowcl::kernel::shared::Op;
use rowcl::ops::results;
use rowcl::ops::span::all_pooled::AllOf;
use rowcl::ops::span::pool_grad::Gradients;
use rowcl::ops::span::reduce::Reduction;
use rowcl::ops::span::terms::Pooling;
use rowcl::ops::span::widths::Widths;
use rowcl::ops::span::{all, all_grad, reduce, reduce_grad, softmax, widths};

use crate::call::{Call, Target, call, is_literal};
use crate::error::Result;
use crate::ndarray::foreign;
use crate::operand::{Operand, views};
use crate::parameters::{self, Given, Object, SPAN_OPS, extent, flag, one_of};
use crate::rows::scaled;

/// What goes with x: its weights, its scores, or a gradient. Lists take the type that x is worked in.
fn beside_x<'py>(
    call: &mut Call<'py>,
    name: &'static str,
    value: &Object<'py>,
    x: &Operand<'py>,
) -> Result<Operand<'py>> {
    if is_literal(value) && x.dtype.is_float() {
        call.source(name, value, &literal_type(Op::Sum, x.dtype).into())
    } else {
        call.data(name, value)
    }
}

fn factors<'py>(
    call: &mut Call<'py>,
    name: &'static str,
    value: Given<'_, 'py>,
    x: &Operand<'py>,
) -> Result<Option<Operand<'py>>> {
    value.map(|value| beside_x(call, name, value, x)).transpose()
}

fn bounds<'py>(call: &mut Call<'py>, starts: &Object<'py>, ends: &Object<'py>) -> Result<[Operand<'py>; 2]> {
    Ok([call.indexes("starts", starts)?, call.indexes("ends", ends)?])
}

/// The bits of one element of `out`.
fn element<'py>(call: &mut Call<'py>, empty: Given<'_, 'py>, out: &Operand<'py>) -> Result<Option<u64>> {
    let Some(empty) = empty.filter(|_| out.dtype.size() <= 8) else { return Ok(None) };
    let element = foreign(call.py, "as_element")?.call1((empty, out.own_type().to_numpy(call.py)?))?;
    let (element, mut bits) = (call.data("empty", &element)?, [0u64]);
    if let Storage::Host(span) = element.storage {
        HostSpan::of_mut(&mut bits).part(0, span.len()).copy_from(span);
    }
    Ok(Some(bits[0]))
}

fn widths_of(max_width: &Object, min_width: Given, layout: Given) -> Result<Widths> {
    let (min, max) = (min_width.map_or(Ok(1), |width| extent("min_width", width))?, extent("max_width", max_width)?);
    Ok(Widths { min, max, padded: one_of("layout", layout, &[("packed", false), ("padded", true)])? })
}

fn pair<'py>(first: Object<'py>, second: Option<Target<'py>>) -> Result<Object<'py>> {
    let Some(second) = second else { return Ok(first) };
    Ok(PyTuple::new(first.py(), [first, second.object])?.into_any())
}

/// Reduces rows [starts[i], ends[i]) of `x`, and scales the result by `alpha`.
///
/// op is "sum", "mean", "max", "min", "logsumexp", "var" or "std".
///
/// `starts` and `ends` are (spans,) or (..., spans). With `index`, term j is `x[index[j]]`, and
/// spans count positions in `index`. `weights` multiply a sum's terms, and `scores` weight a mean's
/// by their softmax in each span; both are (..., terms).
///
/// A span with start >= end gives `empty`: by default 0, but the type's lowest value for max and
/// logsumexp, and its highest for min. With `accumulate`, results are added to `out` and such a span
/// leaves its row alone. For max and min, `return_index` gives (values, index): the lowest winning
/// position, or -1.
#[pyfunction]
#[pyo3(signature = (x, starts, ends, op=None, *, axis=None, index=None, weights=None, scores=None, empty=None, out=None, accumulate=None, alpha=None, return_index=None, ctx=None))]
#[pyo3(
    text_signature = "(x, starts, ends, op='sum', *, axis=None, index=None, weights=None, scores=None, empty=None, out=None, accumulate=False, alpha=1, return_index=False, ctx=None)"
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
    out: Given<'_, 'py>,
    accumulate: Given<'_, 'py>,
    alpha: Given<'_, 'py>,
    return_index: Given<'_, 'py>,
    ctx: Given<'_, 'py>,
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
        let ([index, weights, scores], positions) =
            (views([&index, &weights, &scores]), winners.as_ref().map(|each| &each.view));
        let pooling = Pooling { index, weights, scores };
        call.run(|core| reduce::span_reduce(core, &given, [&starts, &ends], pooling, &out, positions, reduction))?;
        pair(out.object, winners)
    })
}

/// Reduces every span of `min_width` to `max_width` rows.
///
/// "packed" is (..., spans, features) in the order of `span_bounds`. "padded" is
/// (..., length, max_width - min_width + 1, features). A span that passes the end, or its
/// sequence's entry in `lengths`, is empty. op, `scores` and `empty` are as in `span_reduce`.
#[pyfunction]
#[pyo3(signature = (x, max_width, op=None, *, axis=None, min_width=None, layout=None, lengths=None, scores=None, empty=None, out=None, ctx=None))]
#[pyo3(
    text_signature = "(x, max_width, op='sum', *, axis=None, min_width=1, layout='packed', lengths=None, scores=None, empty=None, out=None, ctx=None)"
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
        call.run(|core| all::all_spans(core, &x, AllOf { widths, lengths, scores, op, axis }, empty, &out))
            .map(|()| out.object)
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

/// Room for the gradients of x and of its factors.
struct Wanted<'py>([Option<Target<'py>>; 2]);

impl<'py> Wanted<'py> {
    /// Both have the type of x. But with `only`, "x" or "factors", there is just that one, in its own type.
    fn new(
        call: &mut Call<'py>,
        x: &Operand<'py>,
        factors: Option<&Operand<'py>>,
        (index, axis): (Option<&View>, Option<i64>),
        only: Given<'_, 'py>,
    ) -> Result<Self> {
        let of_x = only.map(|only| one_of("_only", Some(only), &[("x", true), ("factors", false)])).transpose()?;
        let first = (of_x != Some(false)).then(|| call.new_array(&x.shape, &x.own_type())).transpose()?;
        let Some(factors) = factors.filter(|_| of_x != Some(true)) else { return Ok(Self([first, None])) };
        let of = if of_x.is_some() { factors.own_type() } else { x.own_type() };
        Ok(Self([first, Some(call.new_array(&results::of_factors(x, index, axis)?, &of)?)]))
    }

    fn gradients(&self) -> Gradients<'_> {
        let [x, factors] = self.0.each_ref().map(|each| each.as_ref().map(|each| &each.view));
        Gradients { x, factors }
    }

    fn into_result(self) -> Result<Object<'py>> {
        let mut each = self.0.into_iter().flatten();
        pair(each.next().expect("a gradient").object, each.next())
    }
}

/// The gradient for `x`, given `grad` for `span_reduce`'s result.
///
/// With `weights` or `scores` it gives a pair, whose second is theirs, with all the batch's axes.
/// For max and min the lowest winning row takes it all.
#[pyfunction]
#[pyo3(signature = (grad, x, starts, ends, op=None, *, axis=None, index=None, weights=None, scores=None, ctx=None, _only=None))]
#[pyo3(
    text_signature = "(grad, x, starts, ends, op='sum', *, axis=None, index=None, weights=None, scores=None, ctx=None)"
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
    ctx: Given<'_, 'py>,
    _only: Given<'_, 'py>,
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
            let wanted = Wanted::new(call, &x, weights.as_ref().or(scores.as_ref()), (index.as_deref(), axis), _only)?;
            let [index, weights, scores] = views([&index, &weights, &scores]);
            let pooling = Pooling { index, weights, scores };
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
#[pyo3(signature = (grad, x, max_width, op=None, *, axis=None, min_width=None, layout=None, lengths=None, scores=None, ctx=None, _only=None))]
#[pyo3(
    text_signature = "(grad, x, max_width, op='sum', *, axis=None, min_width=1, layout='packed', lengths=None, scores=None, ctx=None)"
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
    ctx: Given<'_, 'py>,
    _only: Given<'_, 'py>,
) -> PyResult<Object<'py>> {
    call(x.py(), "all_spans_grad", ctx, &[Some(grad), Some(x), lengths, scores], |call| {
        let (op, axis, widths) =
            (one_of("op", op, SPAN_OPS)?, parameters::axis(axis)?, widths_of(max_width, min_width, layout)?);
        let (x, lengths) = (call.data("x", x)?, call.any_indexes("lengths", lengths)?);
        let (grad, scores) = (beside_x(call, "grad", grad, &x)?, factors(call, "scores", scores, &x)?);
        let wanted = Wanted::new(call, &x, scores.as_ref(), (None, axis), _only)?;
        let [lengths, scores] = views([&lengths, &scores]);
        let all = AllOf { widths, lengths, scores, op, axis };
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
