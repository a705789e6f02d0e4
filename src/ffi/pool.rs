//! Pooling: spans with an index, weights or scores, and the softmax within spans.

use std::ffi::c_void;

use super::array::{decode, rowcl_array};
use super::context::rowcl_context;
use super::handle::with;
use super::options::{self, element_bits};
use super::span::{rowcl_all_spans_options, rowcl_span_options};
use super::status::rowcl_status;
use crate::ops::span::all::all_spans;
use crate::ops::span::all_grad::all_spans_grad;
use crate::ops::span::gradients::Gradients;
use crate::ops::span::reduce::span_reduce;
use crate::ops::span::reduce_grad::span_reduce_grad;
use crate::ops::span::softmax::span_softmax;

/// `rowcl_span_reduce` on terms that are picked or weighted. Each of these three may be NULL:
///
/// - `index` is (terms,). Term j is then row index[j] of `x`, and spans and `winners`
///   count positions in `index`. The bits are those of a gather and then a reduction.
/// - `weights` multiply the terms of a sum or a mean. A mean divides by their sum, and is empty where
///   that is zero.
/// - `scores`, for a mean, weight the terms by their softmax within each span.
///
/// Weights and scores are (..., terms), and broadcast to the batch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_span_pool(
    ctx: Option<&rowcl_context>,
    x: Option<&rowcl_array>,
    starts: Option<&rowcl_array>,
    ends: Option<&rowcl_array>,
    index: Option<&rowcl_array>,
    weights: Option<&rowcl_array>,
    scores: Option<&rowcl_array>,
    empty: *const c_void,
    out: Option<&rowcl_array>,
    winners: Option<&rowcl_array>,
    options: *const rowcl_span_options,
) -> rowcl_status {
    with("span_pool", ctx, |_, context| {
        decode!(context; x, starts, ends, out; optional index, weights, scores, winners);
        // SAFETY: the caller passes NULL or an options struct, and NULL or one element.
        let (options, empty) = unsafe { (options::read(options)?, element_bits(empty, out.dtype.size())) };
        let pooling = options.pooling([index, weights, scores])?;
        span_reduce(context, x, [starts, ends], pooling, out, winners, options.reduction(empty)?)
    })
}

/// Writes the gradients with respect to `x` and to the weights or scores, given `grad` for
/// `rowcl_span_pool`'s result. Either may be NULL.
///
/// `x_grad` is shaped like `x`. `factor_grad` is (..., terms), with all the axes of the batch. A sum or
/// a mean reads `x` only for `factor_grad`, and otherwise takes NULL for it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_span_pool_grad(
    ctx: Option<&rowcl_context>,
    grad: Option<&rowcl_array>,
    x: Option<&rowcl_array>,
    starts: Option<&rowcl_array>,
    ends: Option<&rowcl_array>,
    index: Option<&rowcl_array>,
    weights: Option<&rowcl_array>,
    scores: Option<&rowcl_array>,
    x_grad: Option<&rowcl_array>,
    factor_grad: Option<&rowcl_array>,
    options: *const rowcl_span_options,
) -> rowcl_status {
    with("span_pool_grad", ctx, |_, context| {
        decode!(context; grad, starts, ends; optional x, index, weights, scores, x_grad, factor_grad);
        // SAFETY: the caller passes NULL or an options struct.
        let options = unsafe { options::read(options) }?;
        let ((op, axis), pooling) = (options.op_and_axis()?, options.pooling([index, weights, scores])?);
        let wanted = Gradients { x: x_grad, factors: factor_grad };
        span_reduce_grad(context, (grad, x), [starts, ends], pooling, wanted, op, axis)
    })
}

/// `rowcl_all_spans` with `scores`, which are NULL or as in `rowcl_span_pool`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_all_spans_pool(
    ctx: Option<&rowcl_context>,
    x: Option<&rowcl_array>,
    max_width: i64,
    lengths: Option<&rowcl_array>,
    scores: Option<&rowcl_array>,
    empty: *const c_void,
    out: Option<&rowcl_array>,
    options: *const rowcl_all_spans_options,
) -> rowcl_status {
    with("all_spans_pool", ctx, |_, context| {
        decode!(context; x, out; optional lengths, scores);
        // SAFETY: the caller passes NULL or an options struct, and NULL or one element.
        let (options, empty) = unsafe { (options::read(options)?, element_bits(empty, out.dtype.size())) };
        all_spans(context, x, options.spans(max_width, lengths, scores)?, empty, out)
    })
}

/// The gradients of `rowcl_all_spans_pool`, as in `rowcl_span_pool_grad`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_all_spans_pool_grad(
    ctx: Option<&rowcl_context>,
    grad: Option<&rowcl_array>,
    x: Option<&rowcl_array>,
    max_width: i64,
    lengths: Option<&rowcl_array>,
    scores: Option<&rowcl_array>,
    x_grad: Option<&rowcl_array>,
    factor_grad: Option<&rowcl_array>,
    options: *const rowcl_all_spans_options,
) -> rowcl_status {
    with("all_spans_pool_grad", ctx, |_, context| {
        decode!(context; grad; optional x, lengths, scores, x_grad, factor_grad);
        // SAFETY: the caller passes NULL or an options struct.
        let all = unsafe { options::read(options) }?.spans(max_width, lengths, scores)?;
        all_spans_grad(context, grad, x, all, Gradients { x: x_grad, factors: factor_grad })
    })
}

/// Writes the softmax of each feature of `x` within each span to `out`, and 0 to all other rows.
///
/// `x`, `starts` and `ends` are as in `rowcl_span_reduce`. `out` has floats in the shape of
/// `x`. Each start must be at most its end, and each end at most the next start; else the call is
/// `ROWCL_ERROR_VALUE`. Of the options only the axis counts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_span_softmax(
    ctx: Option<&rowcl_context>,
    x: Option<&rowcl_array>,
    starts: Option<&rowcl_array>,
    ends: Option<&rowcl_array>,
    out: Option<&rowcl_array>,
    options: *const rowcl_span_options,
) -> rowcl_status {
    with("span_softmax", ctx, |_, context| {
        decode!(context; x, starts, ends, out);
        // SAFETY: the caller passes NULL or an options struct.
        span_softmax(context, x, None, [starts, ends], out, unsafe { options::read(options) }?.op_and_axis()?.1)
    })
}

/// Writes the gradient with respect to `rowcl_span_softmax`'s `x` to `out`, given its result
/// `softmax`, and `grad` for that.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_span_softmax_grad(
    ctx: Option<&rowcl_context>,
    grad: Option<&rowcl_array>,
    softmax: Option<&rowcl_array>,
    starts: Option<&rowcl_array>,
    ends: Option<&rowcl_array>,
    out: Option<&rowcl_array>,
    options: *const rowcl_span_options,
) -> rowcl_status {
    with("span_softmax_grad", ctx, |_, context| {
        decode!(context; grad, softmax, starts, ends, out);
        // SAFETY: the caller passes NULL or an options struct.
        let (_, axis) = unsafe { options::read(options) }?.op_and_axis()?;
        span_softmax(context, grad, Some(softmax), [starts, ends], out, axis)
    })
}
