//! The shapes and types of results, where those take a rule.

use std::mem::MaybeUninit;

use super::array::{ROWCL_MAX_RANK, decode, rowcl_array};
use super::context::rowcl_context;
use super::dtype::code_of;
use super::groups::{either, given, reduction, rowcl_groups};
use super::handle::{Out, required, with};
use super::rows::{RowOptions, rowcl_row_options};
use super::span::{SpanOptions, all_spans, rowcl_all_spans_options, rowcl_span_options};
use super::status::rowcl_status;
use crate::{Operation, Result, SpanReduce, TakeAlongAxis, Where};

fn describe(operation: impl Operation, result: Out<rowcl_array>) -> Result<()> {
    let result = required("result", result)?;
    let (shape, dtype) = operation.output()?;
    let result = result.write(rowcl_array {
        host: std::ptr::null_mut(),
        buffer: std::ptr::null_mut(),
        byte_offset: 0,
        dtype: code_of(dtype),
        rank: shape.len() as u32,
        shape: [0; ROWCL_MAX_RANK],
        strides: [0; ROWCL_MAX_RANK],
        reserved: [0; 2],
    });
    let mut stride = 1;
    for (axis, &extent) in shape.iter().enumerate().rev() {
        result.shape[axis] = extent as i64;
        result.strides[axis] = stride;
        stride *= extent as i64;
    }
    Ok(())
}

/// Describes the output of `rowcl_where`: its shape, dense strides, and the type that NumPy would give it.
/// Point `result` at memory of that size, and it is ready to be passed. No data is read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_where_output(
    ctx: Option<&rowcl_context>,
    cond: Option<&rowcl_array>,
    a: Option<&rowcl_array>,
    b: Option<&rowcl_array>,
    result: Option<&mut MaybeUninit<rowcl_array>>,
) -> rowcl_status {
    with("where_output", ctx, |_, _| {
        decode!(cond, a, b);
        describe(Where::new(cond, a, b), result)
    })
}

/// The same for `rowcl_gather_rows`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_gather_rows_output(
    ctx: Option<&rowcl_context>,
    src: Option<&rowcl_array>,
    index: Option<&rowcl_array>,
    result: Option<&mut MaybeUninit<rowcl_array>>,
    options: *const rowcl_row_options,
) -> rowcl_status {
    with("gather_rows_output", ctx, |_, _| {
        decode!(src, index);
        // SAFETY: the caller passes NULL or an options struct.
        describe(unsafe { RowOptions::read(options) }?.gather(src, index), result)
    })
}

/// The same for `rowcl_take_along_axis`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_take_along_axis_output(
    ctx: Option<&rowcl_context>,
    x: Option<&rowcl_array>,
    index: Option<&rowcl_array>,
    axis: i64,
    result: Option<&mut MaybeUninit<rowcl_array>>,
) -> rowcl_status {
    with("take_along_axis_output", ctx, |_, _| {
        decode!(x, index);
        describe(TakeAlongAxis::new(x, index, axis as isize), result)
    })
}

/// The same for `rowcl_span_reduce` and `rowcl_span_pool`. `weights` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_span_reduce_output(
    ctx: Option<&rowcl_context>,
    x: Option<&rowcl_array>,
    starts: Option<&rowcl_array>,
    ends: Option<&rowcl_array>,
    weights: Option<&rowcl_array>,
    result: Option<&mut MaybeUninit<rowcl_array>>,
    options: *const rowcl_span_options,
) -> rowcl_status {
    with("span_reduce_output", ctx, |_, _| {
        decode!(x, starts, ends, weights?);
        // SAFETY: the caller passes NULL or an options struct.
        let options = unsafe { SpanOptions::read(options) }?;
        describe(options.applied_to(SpanReduce::new(x, starts, ends)).weights(weights), result)
    })
}

/// The same for `rowcl_all_spans` and `rowcl_all_spans_pool`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_all_spans_output(
    ctx: Option<&rowcl_context>,
    x: Option<&rowcl_array>,
    max_width: i64,
    result: Option<&mut MaybeUninit<rowcl_array>>,
    options: *const rowcl_all_spans_options,
) -> rowcl_status {
    with("all_spans_output", ctx, |_, _| {
        decode!(x);
        // SAFETY: the caller passes NULL or an options struct.
        describe(unsafe { all_spans(x, max_width, options) }?, result)
    })
}

/// The same for `rowcl_group_reduce`. `count` is as in `rowcl_groups_create`, so with -1 this reads `ids`, and
/// waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_group_reduce_output(
    ctx: Option<&rowcl_context>,
    x: Option<&rowcl_array>,
    ids: Option<&rowcl_array>,
    groups: Option<&rowcl_groups>,
    count: i64,
    weights: Option<&rowcl_array>,
    result: Option<&mut MaybeUninit<rowcl_array>>,
    options: *const rowcl_span_options,
) -> rowcl_status {
    with("group_reduce_output", ctx, |_, context| {
        decode!(x, ids?, weights?);
        // SAFETY: the caller passes NULL or an options struct.
        let options = unsafe { SpanOptions::read(options) }?;
        let ids = required("ids", either("ids", ids, groups)?)?;
        let count = given(count)?.map_or_else(|| ids.count(context), Ok)?;
        describe(reduction(x, Some(ids), None, options)?.count(count).weights(weights), result)
    })
}
