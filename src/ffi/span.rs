//! Spans.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use bytemuck::{Pod, Zeroable};

use super::array::{decode, rowcl_array};
use super::context::rowcl_context;
use super::handle::{required, size, with};
use super::options::{self, Options, ROWCL_OP_SUM, expect_reserved, flag};
use super::rows::negative;
use super::status::{guard, rowcl_status};
use crate::error::ensure;
use crate::{AllSpans, Array, ArrayMut, DType, Nan, Negative, Op, Operation, Result, SpanBounds, SpanReduce};

/// (..., spans, features): by width and then by start, only the spans that fit the length.
pub const ROWCL_LAYOUT_PACKED: u32 = 0;
/// (..., length, max_width - min_width + 1, features).
pub const ROWCL_LAYOUT_PADDED: u32 = 1;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct rowcl_span_options {
    pub struct_size: u32,
    /// `ROWCL_OP_SUM` (the default), `_MEAN`, `_MAX`, `_MIN`, `_LOGSUMEXP`, `_VAR`, `_STD`, `_PROD`,
    /// `_COUNT`, `_FIRST` or `_LAST`.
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
    /// With fewer terms than this a result is empty, and by default NaN. Default 0.
    pub min_count: i64,
    /// A `ROWCL_NAN_*`. Default propagate.
    pub nan: u32,
    pub reserved2: u32,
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
    /// `ROWCL_OP_SUM` (the default), `_MEAN`, `_MAX`, `_MIN`, `_LOGSUMEXP`, `_VAR`, `_STD`, `_PROD`,
    /// `_COUNT`, `_FIRST` or `_LAST`.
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
    /// So are these two.
    pub min_count: i64,
    pub nan: u32,
    pub reserved2: u32,
}

impl Options for rowcl_all_spans_options {
    const FIRST_SIZE: usize = 24;

    fn defaults() -> Self {
        Self { op: ROWCL_OP_SUM, min_width: 1, ..Self::zeroed() }
    }
}

/// `rowcl_span_options`, decoded.
#[derive(Clone, Copy)]
pub(super) struct SpanOptions {
    pub(super) op: Op,
    pub(super) accumulate: bool,
    pub(super) alpha: f64,
    pub(super) axis: Option<isize>,
    pub(super) ddof: u32,
    pub(super) negative: Negative,
    pub(super) nan: Nan,
    pub(super) min_count: usize,
}

impl SpanOptions {
    /// # Safety
    /// As for `options::read`.
    pub(super) unsafe fn read(options: *const rowcl_span_options) -> Result<Self> {
        // SAFETY: passed on to the caller.
        let options = unsafe { options::read(options) }?;
        expect_reserved(options.reserved | options.reserved2)?;
        Ok(Self {
            op: options::op(options.op)?,
            accumulate: flag("accumulate", options.accumulate)?,
            alpha: options.alpha,
            axis: options::axis(options.axis, options.has_axis)?,
            ddof: options.ddof,
            negative: negative(options.negative)?,
            nan: options::nan(options.nan)?,
            min_count: size("min_count", options.min_count)?,
        })
    }

    /// For a gradient.
    pub(super) fn unscaled(self) -> Result<Self> {
        let is_unscaled = self.alpha == 1.0 && !self.accumulate;
        ensure!(is_unscaled, Value("options"), "this function takes neither options.alpha nor options.accumulate");
        Ok(self)
    }

    pub(super) fn for_softmax(self) -> Result<Self> {
        let has_gaps = self.nan != Nan::Propagate || self.min_count != 0;
        ensure!(!has_gaps, Value("options"), "a softmax takes neither options.nan nor options.min_count");
        self.unscaled()
    }

    pub(super) fn applied_to(self, spans: SpanReduce) -> SpanReduce {
        let Self { op, accumulate, alpha, axis, ddof, negative, nan, min_count } = self;
        spans
            .op(op)
            .accumulate(accumulate)
            .alpha(alpha)
            .axis(axis)
            .ddof(ddof)
            .negative(negative)
            .nan(nan)
            .min_count(min_count)
    }
}

/// # Safety
/// As for `options::read`.
pub(super) unsafe fn all_spans<'a>(
    x: &'a Array<'a>,
    max_width: i64,
    options: *const rowcl_all_spans_options,
) -> Result<AllSpans<'a>> {
    // SAFETY: passed on to the caller.
    let options = unsafe { options::read(options) }?;
    expect_reserved(options.reserved | options.padding | options.reserved2)?;
    let layout = options.layout;
    let is_layout = matches!(layout, ROWCL_LAYOUT_PACKED | ROWCL_LAYOUT_PADDED);
    ensure!(is_layout, Value("options"), "options.layout is {layout}, which is not a layout");
    Ok(AllSpans::new(x, size("max_width", max_width)?)
        .min_width(size("min_width", options.min_width)?)
        .padded(layout == ROWCL_LAYOUT_PADDED)
        .op(options::op(options.op)?)
        .axis(options::axis(options.axis, options.has_axis)?)
        .ddof(options.ddof)
        .nan(options::nan(options.nan)?)
        .min_count(size("min_count", options.min_count)?))
}

/// The `x` of a gradient. Where that is NULL, an outline of `x_grad` stands for it.
pub(super) fn x_or_outline<'a>(x: Option<&Array<'a>>, x_grad: Option<&ArrayMut>) -> Result<Array<'a>> {
    match (x, x_grad.map(ArrayMut::as_array)) {
        (Some(x), _) => Ok(x.clone()),
        (None, Some(x_grad)) => Array::outline(x_grad.dtype(), x_grad.shape()),
        // The gradient refuses this.
        (None, None) => Array::outline(DType::F32, [1]),
    }
}

fn span_bounds(length: i64, min_width: i64, max_width: i64) -> Result<SpanBounds> {
    Ok(SpanBounds::new(size("length", length)?, size("max_width", max_width)?).min_width(size("min_width", min_width)?))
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
/// prod, the type's lowest value for max and logsumexp, its highest for min, and NaN for the first or last
/// of floats. Any other span must lie in
/// the sequence, and a negative end needs a negative start. For max, min, first and last, `index` (i32 or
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
        decode!(x, starts, ends, mut out, mut index?);
        // SAFETY: the caller passes NULL or an options struct.
        let options = unsafe { SpanOptions::read(options) }?;
        // SAFETY: the caller passes NULL or one element.
        let empty = unsafe { options::element(empty, out) }?;
        options.applied_to(SpanReduce::new(x, starts, ends)).empty(empty.as_ref()).run_with_winners(context, out, index)
    })
}

/// Writes the gradient with respect to `x` to `out`, given `grad` for `rowcl_span_reduce`'s result.
///
/// `out` has `x`'s shape. Sum and mean do not read `x` unless they skip NaN, so there it may be NULL.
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
        decode!(grad, x?, starts, ends, mut out);
        // SAFETY: the caller passes NULL or an options struct.
        let options = unsafe { SpanOptions::read(options) }?.unscaled()?;
        let x = x_or_outline(x, Some(out))?;
        options.applied_to(SpanReduce::new(&x, starts, ends)).gradient(context, grad, Some(out), None)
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
        decode!(x, lengths?, mut out);
        // SAFETY: the caller passes NULL or an options struct.
        let spans = unsafe { all_spans(x, max_width, options) }?;
        // SAFETY: the caller passes NULL or one element.
        let empty = unsafe { options::element(empty, out) }?;
        spans.lengths(lengths).empty(empty.as_ref()).run(context, out)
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
        decode!(grad, x?, lengths?, mut out);
        let x = x_or_outline(x, Some(out))?;
        // SAFETY: the caller passes NULL or an options struct.
        let spans = unsafe { all_spans(&x, max_width, options) }?;
        spans.lengths(lengths).gradient(context, grad, Some(out), None)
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
        required("count", count)?.write(span_bounds(length, min_width, max_width)?.count()? as i64);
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
        decode!(mut starts, mut ends);
        span_bounds(length, min_width, max_width)?.run(context, starts, ends)
    })
}
