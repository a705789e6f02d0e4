//! Pooling: spans with an index, weights or scores, and the softmax within spans.

use std::ffi::c_void;

use super::array::{decode, rowcl_array};
use super::context::rowcl_context;
use super::handle::with;
use super::options;
use super::span::{SpanOptions, all_spans, rowcl_all_spans_options, rowcl_span_options, x_or_outline};
use super::status::rowcl_status;
use crate::{Operation, SpanReduce, SpanSoftmax};

/// `rowcl_span_reduce` on terms that are picked or weighted. Each of these three may be NULL:
///
/// - `index` is (terms,). Term j is then row index[j] of `x`, and spans and `winners`
///   count positions in `index`. The bits are those of a gather and then a reduction.
/// - `weights` multiply the terms of a sum or a mean. A mean divides by their sum, and is empty where
///   all of them are zero.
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
        decode!(x, starts, ends, index?, weights?, scores?, mut out, mut winners?);
        // SAFETY: the caller passes NULL or an options struct.
        let options = unsafe { SpanOptions::read(options) }?;
        // SAFETY: the caller passes NULL or one element.
        let empty = unsafe { options::element(empty, out) }?;
        let spans = options.applied_to(SpanReduce::new(x, starts, ends)).index(index).weights(weights).scores(scores);
        spans.empty(empty.as_ref()).run_with_winners(context, out, winners)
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
        decode!(grad, x?, starts, ends, index?, weights?, scores?, mut x_grad?, mut factor_grad?);
        // SAFETY: the caller passes NULL or an options struct.
        let options = unsafe { SpanOptions::read(options) }?.unscaled()?;
        let x = x_or_outline(x, x_grad.as_deref())?;
        let spans = options.applied_to(SpanReduce::new(&x, starts, ends)).index(index).weights(weights).scores(scores);
        spans.gradient(context, grad, x_grad, factor_grad)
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
        decode!(x, lengths?, scores?, mut out);
        // SAFETY: the caller passes NULL or an options struct.
        let spans = unsafe { all_spans(x, max_width, options) }?;
        // SAFETY: the caller passes NULL or one element.
        let empty = unsafe { options::element(empty, out) }?;
        spans.lengths(lengths).scores(scores).empty(empty.as_ref()).run(context, out)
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
        decode!(grad, x?, lengths?, scores?, mut x_grad?, mut factor_grad?);
        let x = x_or_outline(x, x_grad.as_deref())?;
        // SAFETY: the caller passes NULL or an options struct.
        let spans = unsafe { all_spans(&x, max_width, options) }?;
        spans.lengths(lengths).scores(scores).gradient(context, grad, x_grad, factor_grad)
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
        decode!(x, starts, ends, mut out);
        // SAFETY: the caller passes NULL or an options struct.
        let options = unsafe { SpanOptions::read(options) }?.for_softmax()?;
        SpanSoftmax::new(x, starts, ends).axis(options.axis).run(context, out)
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
        decode!(grad, softmax, starts, ends, mut out);
        // SAFETY: the caller passes NULL or an options struct.
        let options = unsafe { SpanOptions::read(options) }?.for_softmax()?;
        SpanSoftmax::new(softmax, starts, ends).axis(options.axis).gradient(context, grad, softmax, out)
    })
}
