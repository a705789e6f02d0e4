//! Scans, and the best few, within spans and groups.

use bytemuck::{Pod, Zeroable};

use super::array::{decode, rowcl_array};
use super::context::rowcl_context;
use super::groups::{either, given, rowcl_groups};
use super::handle::{required, size, with};
use super::options::{self, Options, ROWCL_OP_SUM, flag};
use super::rows::negative;
use super::span::x_or_outline;
use super::status::rowcl_status;
use crate::{Array, GroupScan, GroupTopK, Ids, Operation, Result, SpanScan, SpanTopK};

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct rowcl_scan_options {
    pub struct_size: u32,
    /// `ROWCL_OP_SUM` (the default), `_PROD`, `_MAX`, `_MIN`, `_LOGSUMEXP`, `_COUNT` or `_LAST`.
    pub op: u32,
    /// 1 leaves each row's own term out of its result. Default 0.
    pub exclusive: u32,
    /// 1 scans from the last term to the first. Default 0.
    pub reverse: u32,
    /// These four are as in `rowcl_span_options`. `negative` concerns only the ids of groups.
    pub axis: i32,
    pub has_axis: u32,
    pub nan: u32,
    pub negative: u32,
}

impl Options for rowcl_scan_options {
    fn defaults() -> Self {
        Self { op: ROWCL_OP_SUM, ..Self::zeroed() }
    }
}

impl rowcl_scan_options {
    fn of_spans<'a>(self, x: &'a Array<'a>, starts: &'a Array<'a>, ends: &'a Array<'a>) -> Result<SpanScan<'a>> {
        Ok(SpanScan::new(x, starts, ends)
            .axis(options::axis(self.axis, self.has_axis)?)
            .op(options::op(self.op)?)
            .exclusive(flag("exclusive", self.exclusive)?)
            .reverse(flag("reverse", self.reverse)?)
            .nan(options::nan(self.nan)?))
    }

    fn of_groups<'a>(self, x: &'a Array<'a>, ids: Option<Ids<'a>>, count: i64) -> Result<GroupScan<'a>> {
        Ok(GroupScan::new(x, required("ids", ids)?)
            .count(given(count)?)
            .negative(negative(self.negative)?)
            .axis(options::axis(self.axis, self.has_axis)?.unwrap_or(0))
            .op(options::op(self.op)?)
            .exclusive(flag("exclusive", self.exclusive)?)
            .reverse(flag("reverse", self.reverse)?)
            .nan(options::nan(self.nan)?))
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_scan_options_init(options: *mut rowcl_scan_options, size: usize) -> rowcl_status {
    // SAFETY: the caller has `size` bytes at `options`.
    unsafe { options::init(options, size) }
}

/// Writes to each row of `out` the reduction of its span's terms up to that row, with the bits of
/// `rowcl_span_reduce`.
///
/// `x`, `starts` and `ends` are as there, and `out` has the shape of `x`. Each start must be at most its end,
/// and each end at most the next start; else the call is `ROWCL_ERROR_VALUE`. A row in no span gets what an
/// empty one gives.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_span_scan(
    ctx: Option<&rowcl_context>,
    x: Option<&rowcl_array>,
    starts: Option<&rowcl_array>,
    ends: Option<&rowcl_array>,
    out: Option<&rowcl_array>,
    options: *const rowcl_scan_options,
) -> rowcl_status {
    with("span_scan", ctx, |_, context| {
        decode!(x, starts, ends, mut out);
        // SAFETY: the caller passes NULL or an options struct.
        unsafe { options::read(options) }?.of_spans(x, starts, ends)?.run(context, out)
    })
}

/// Writes the gradient with respect to `x` to `out`, given `grad` for `rowcl_span_scan`'s result. A sum
/// that skips nothing does not read `x`, so there it may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_span_scan_grad(
    ctx: Option<&rowcl_context>,
    grad: Option<&rowcl_array>,
    x: Option<&rowcl_array>,
    starts: Option<&rowcl_array>,
    ends: Option<&rowcl_array>,
    out: Option<&rowcl_array>,
    options: *const rowcl_scan_options,
) -> rowcl_status {
    with("span_scan_grad", ctx, |_, context| {
        decode!(grad, x?, starts, ends, mut out);
        let x = x_or_outline(x, Some(out))?;
        // SAFETY: the caller passes NULL or an options struct.
        unsafe { options::read(options) }?.of_spans(&x, starts, ends)?.gradient(context, grad, out)
    })
}

/// `rowcl_span_scan` within groups. Give either `ids`, (terms,), or `groups`. `count` is as in
/// `rowcl_groups_create`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_group_scan(
    ctx: Option<&rowcl_context>,
    x: Option<&rowcl_array>,
    ids: Option<&rowcl_array>,
    groups: Option<&rowcl_groups>,
    count: i64,
    out: Option<&rowcl_array>,
    options: *const rowcl_scan_options,
) -> rowcl_status {
    with("group_scan", ctx, |_, context| {
        decode!(x, ids?, mut out);
        // SAFETY: the caller passes NULL or an options struct.
        unsafe { options::read(options) }?.of_groups(x, either("ids", ids, groups)?, count)?.run(context, out)
    })
}

/// The gradient of `rowcl_group_scan`, as in `rowcl_span_scan_grad`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_group_scan_grad(
    ctx: Option<&rowcl_context>,
    grad: Option<&rowcl_array>,
    x: Option<&rowcl_array>,
    ids: Option<&rowcl_array>,
    groups: Option<&rowcl_groups>,
    count: i64,
    out: Option<&rowcl_array>,
    options: *const rowcl_scan_options,
) -> rowcl_status {
    with("group_scan_grad", ctx, |_, context| {
        decode!(grad, x?, ids?, mut out);
        let x = x_or_outline(x, Some(out))?;
        // SAFETY: the caller passes NULL or an options struct.
        let options = unsafe { options::read(options) }?;
        options.of_groups(&x, either("ids", ids, groups)?, count)?.gradient(context, grad, out)
    })
}

/// Writes the `k` largest terms of each span, or with `largest` = 0 the smallest, in the order of `rowcl_top_k`.
///
/// `x` is (length,), and the spans may overlap. `values` and `positions` are (spans, k), and the latter has i32
/// or i64 that count from the start of `x`. A span with fewer terms is filled up with the position -1, and the
/// value of an empty max or min.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_span_top_k(
    ctx: Option<&rowcl_context>,
    x: Option<&rowcl_array>,
    starts: Option<&rowcl_array>,
    ends: Option<&rowcl_array>,
    k: i64,
    largest: u32,
    values: Option<&rowcl_array>,
    positions: Option<&rowcl_array>,
) -> rowcl_status {
    with("span_top_k", ctx, |_, context| {
        decode!(x, starts, ends, mut values, mut positions);
        SpanTopK::new(x, starts, ends, size("k", k)?).largest(largest != 0).run(context, values, positions)
    })
}

/// `rowcl_span_top_k` within groups, of which the results have a row for each. Give either `ids`, (terms,),
/// or `groups`. `negatives` is as in `rowcl_groups_create`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_group_top_k(
    ctx: Option<&rowcl_context>,
    x: Option<&rowcl_array>,
    ids: Option<&rowcl_array>,
    groups: Option<&rowcl_groups>,
    negatives: u32,
    k: i64,
    largest: u32,
    values: Option<&rowcl_array>,
    positions: Option<&rowcl_array>,
) -> rowcl_status {
    with("group_top_k", ctx, |_, context| {
        decode!(x, ids?, mut values, mut positions);
        let best = GroupTopK::new(x, required("ids", either("ids", ids, groups)?)?, size("k", k)?);
        best.negative(negative(negatives)?).largest(largest != 0).run(context, values, positions)
    })
}
