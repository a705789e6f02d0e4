//! Spans.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use bytemuck::{Pod, Zeroable};

use super::array::{decode, rowcl_array};
use super::context::rowcl_context;
use super::handle::{required, with};
use super::options::{self, Options, ROWCL_OP_SUM, element_bits, expect_reserved, flag};
use super::rows::negative;
use super::status::{guard, rowcl_status};
use crate::array::view::View;
use crate::error::{Result, ensure};
use crate::kernel::shared::Op;
use crate::ops::rows::groups::skips;
use crate::ops::scaled::Scaled;
use crate::ops::span::all::all_spans;
use crate::ops::span::all_grad::all_spans_grad;
use crate::ops::span::all_pooled::AllOf;
use crate::ops::span::gradients::Gradients;
use crate::ops::span::reduce::{Reduction, span_reduce};
use crate::ops::span::reduce_grad::span_reduce_grad;
use crate::ops::span::terms::Pooling;
use crate::ops::span::widths::{Widths, span_bounds};

/// (..., spans, features): by width and then by start, only the spans that fit the length.
pub const ROWCL_LAYOUT_PACKED: u32 = 0;
/// (..., length, max_width - min_width + 1, features).
pub const ROWCL_LAYOUT_PADDED: u32 = 1;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct rowcl_span_options {
    pub struct_size: u32,
    /// `ROWCL_OP_SUM` (the default), `_MEAN`, `_MAX`, `_MIN`, `_LOGSUMEXP`, `_VAR`, `_STD` or `_PROD`.
    pub op: u32,
    /// 1 adds to `out`, and leaves the row of an empty span alone. Default 0.
    pub accumulate: u32,
    pub reserved: u32,
    /// Scales each result; whole for integers. Default 1.
    pub alpha: f64,
    /// With `has_axis` = 1, the axis of the sequence, which may count from the end. The axes before
    /// it are the batch. By default it is the second last, or the only one; for groups, the first.
    pub axis: i32,
    pub has_axis: u32,
    /// What var and std take off the count. Default 0.
    pub ddof: u32,
    /// `ROWCL_NEGATIVE_ERROR` (the default), or `_SKIP` to leave out terms whose index or id is negative.
    pub negative: u32,
}

impl Options for rowcl_span_options {
    const FIRST_SIZE: usize = 24;

    fn defaults() -> Self {
        Self { op: ROWCL_OP_SUM, alpha: 1.0, ..Self::zeroed() }
    }
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct rowcl_all_spans_options {
    pub struct_size: u32,
    /// `ROWCL_OP_SUM` (the default), `_MEAN`, `_MAX`, `_MIN`, `_LOGSUMEXP`, `_VAR`, `_STD` or `_PROD`.
    pub op: u32,
    /// A `ROWCL_LAYOUT_*`. Default packed.
    pub layout: u32,
    pub reserved: u32,
    /// Default 1.
    pub min_width: i64,
    /// These three are as in `rowcl_span_options`.
    pub axis: i32,
    pub has_axis: u32,
    pub ddof: u32,
    pub padding: u32,
}

impl Options for rowcl_all_spans_options {
    const FIRST_SIZE: usize = 24;

    fn defaults() -> Self {
        Self { op: ROWCL_OP_SUM, min_width: 1, ..Self::zeroed() }
    }
}

impl rowcl_span_options {
    pub(super) fn reduction(self, empty: Option<u64>) -> Result<Reduction> {
        expect_reserved(self.reserved)?;
        let scaled = Scaled { op: options::op(self.op, Op::Sum)?, alpha: self.alpha };
        let axis = options::axis(self.axis, self.has_axis)?;
        Ok(Reduction { scaled, accumulate: flag("accumulate", self.accumulate)?, axis, empty })
    }

    pub(super) fn pooling<'a>(self, [index, weights, scores]: [Option<&'a View<'a>>; 3]) -> Result<Pooling<'a>> {
        Ok(Pooling {
            index,
            weights,
            scores,
            ddof: self.ddof,
            skips: skips(negative(self.negative)?)?,
            ..Pooling::default()
        })
    }

    pub(super) fn op_and_axis(self) -> Result<(Op, Option<i64>)> {
        let Reduction { scaled: Scaled { op, alpha }, accumulate, axis, .. } = self.reduction(None)?;
        ensure!(alpha == 1.0 && !accumulate, Value, "this function takes neither options.alpha nor options.accumulate");
        Ok((op, axis))
    }
}

impl rowcl_all_spans_options {
    pub(super) fn spans<'a>(
        self,
        max_width: i64,
        lengths: Option<&'a View<'a>>,
        scores: Option<&'a View<'a>>,
    ) -> Result<AllOf<'a>> {
        expect_reserved(self.reserved | self.padding)?;
        let (layout, op) = (self.layout, options::op(self.op, Op::Sum)?);
        ensure!(
            matches!(layout, ROWCL_LAYOUT_PACKED | ROWCL_LAYOUT_PADDED),
            Value,
            "options.layout is {layout}, which is not a layout"
        );
        let widths = Widths { min: self.min_width, max: max_width, padded: layout == ROWCL_LAYOUT_PADDED };
        Ok(AllOf { widths, lengths, scores, op, ddof: self.ddof, axis: options::axis(self.axis, self.has_axis)? })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_span_options_init(options: *mut rowcl_span_options, size: usize) -> rowcl_status {
    // SAFETY: the caller has `size` bytes at `options`.
    unsafe { options::init(options, size) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_all_spans_options_init(
    options: *mut rowcl_all_spans_options,
    size: usize,
) -> rowcl_status {
    // SAFETY: the caller has `size` bytes at `options`.
    unsafe { options::init(options, size) }
}

/// Reduces rows [starts[i], ends[i]) of `x` into row i of `out`.
///
/// `x` is (..., length, features) or (length,), of a real type, and `out` has spans in place of
/// length. `starts` and `ends` are (spans,) or (..., spans).
/// A span with start >= end gives the element at `empty`, of `out`'s type; NULL gives zero, but 1 for
/// prod, the type's lowest value for max and logsumexp, and its highest for min. Any other span must lie in
/// the sequence, and a negative end needs a negative start. For max and min, `index` (i32 or
/// i64, shaped like `out`, or NULL) gets the lowest winning row, and -1 for an empty span.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_span_reduce(
    ctx: Option<&rowcl_context>,
    x: Option<&rowcl_array>,
    starts: Option<&rowcl_array>,
    ends: Option<&rowcl_array>,
    empty: *const c_void,
    out: Option<&rowcl_array>,
    index: Option<&rowcl_array>,
    options: *const rowcl_span_options,
) -> rowcl_status {
    with("span_reduce", ctx, |_, context| {
        decode!(context; x, starts, ends, out; optional index);
        // SAFETY: the caller passes NULL or an options struct, and NULL or one element.
        let (options, empty) = unsafe { (options::read(options)?, element_bits(empty, out.dtype.size())) };
        span_reduce(context, x, [starts, ends], options.pooling([None; 3])?, out, index, options.reduction(empty)?)
    })
}

/// Writes the gradient with respect to `x` to `out`, given `grad` for `rowcl_span_reduce`'s result.
///
/// `out` has `x`'s shape. Sum and mean do not read `x`, so there it may be NULL.
/// It takes neither `alpha` nor `accumulate`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_span_reduce_grad(
    ctx: Option<&rowcl_context>,
    grad: Option<&rowcl_array>,
    x: Option<&rowcl_array>,
    starts: Option<&rowcl_array>,
    ends: Option<&rowcl_array>,
    out: Option<&rowcl_array>,
    options: *const rowcl_span_options,
) -> rowcl_status {
    with("span_reduce_grad", ctx, |_, context| {
        decode!(context; grad, starts, ends, out; optional x);
        // SAFETY: the caller passes NULL or an options struct.
        let options = unsafe { options::read(options) }?;
        let (op, axis) = options.op_and_axis()?;
        span_reduce_grad(
            context,
            (grad, x),
            [starts, ends],
            options.pooling([None; 3])?,
            Gradients::of_x(out),
            op,
            axis,
        )
    })
}

/// Reduces every span of `x` from the options' `min_width` to `max_width` rows.
///
/// `x` and `empty` are as in `rowcl_span_reduce`, and the layout gives `out`'s shape. `lengths` is
/// NULL, or (...), from 0 to length. A span that passes its sequence's end is empty.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_all_spans(
    ctx: Option<&rowcl_context>,
    x: Option<&rowcl_array>,
    max_width: i64,
    lengths: Option<&rowcl_array>,
    empty: *const c_void,
    out: Option<&rowcl_array>,
    options: *const rowcl_all_spans_options,
) -> rowcl_status {
    with("all_spans", ctx, |_, context| {
        decode!(context; x, out; optional lengths);
        // SAFETY: the caller passes NULL or an options struct, and NULL or one element.
        let (options, empty) = unsafe { (options::read(options)?, element_bits(empty, out.dtype.size())) };
        all_spans(context, x, options.spans(max_width, lengths, None)?, empty, out)
    })
}

/// Writes the gradient with respect to `x` to `out`, given `grad` for `rowcl_all_spans`'s result.
/// `x` may be NULL as in `rowcl_span_reduce_grad`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_all_spans_grad(
    ctx: Option<&rowcl_context>,
    grad: Option<&rowcl_array>,
    x: Option<&rowcl_array>,
    max_width: i64,
    lengths: Option<&rowcl_array>,
    out: Option<&rowcl_array>,
    options: *const rowcl_all_spans_options,
) -> rowcl_status {
    with("all_spans_grad", ctx, |_, context| {
        decode!(context; grad, out; optional x, lengths);
        // SAFETY: the caller passes NULL or an options struct.
        let all = unsafe { options::read(options) }?.spans(max_width, lengths, None)?;
        all_spans_grad(context, grad, x, all, Gradients::of_x(out))
    })
}

/// The number of spans in the packed layout. Needs no device.
#[unsafe(no_mangle)]
pub extern "C" fn rowcl_span_count(
    length: i64,
    min_width: i64,
    max_width: i64,
    count: Option<&mut MaybeUninit<i64>>,
) -> rowcl_status {
    guard("span_count", None, || {
        required("count", count)?.write(Widths { min: min_width, max: max_width, padded: false }.span_count(length)?);
        Ok(())
    })
}

/// Lists the spans of the packed layout. `starts` and `ends` are (spans,), of i32 or i64.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_span_bounds(
    ctx: Option<&rowcl_context>,
    length: i64,
    min_width: i64,
    max_width: i64,
    starts: Option<&rowcl_array>,
    ends: Option<&rowcl_array>,
) -> rowcl_status {
    with("span_bounds", ctx, |_, context| {
        decode!(context; starts, ends);
        span_bounds(context, length, Widths { min: min_width, max: max_width, padded: false }, starts, ends)
    })
}
