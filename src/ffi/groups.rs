//! Groups.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use super::array::{decode, rowcl_array};
use super::context::rowcl_context;
use super::handle::{self, Handle, Home, required, size, with};
use super::options;
use super::rows::{RowOptions, negative, rowcl_row_options};
use super::span::{SpanOptions, rowcl_span_options, x_or_outline};
use super::status::rowcl_status;
use crate::error::ensure;
use crate::{Array, GroupReduce, GroupSoftmax, Groups, Ids, Operation, Result};

/// Ids that have been checked and sorted, with a copy of their own. It never changes.
pub struct rowcl_groups {
    groups: Groups,
    home: Home,
}

impl Handle for rowcl_groups {
    const NAME: &str = "groups";
    fn home(&self) -> &Home {
        &self.home
    }
}

/// An argument that C passes in two places, at most one of which is not NULL.
pub(super) fn either<'a>(
    name: &str,
    list: Option<&'a Array<'a>>,
    groups: Option<&'a rowcl_groups>,
) -> Result<Option<Ids<'a>>> {
    ensure!(list.is_none() || groups.is_none(), Value(name), "{name} is given both as an array and as groups");
    Ok(list.map(Ids::Array).or(groups.map(|handle| Ids::Groups(&handle.groups))))
}

pub(super) fn reduction<'a>(
    x: &'a Array<'a>,
    ids: Option<Ids<'a>>,
    index: Option<Ids<'a>>,
    options: SpanOptions,
) -> Result<GroupReduce<'a>> {
    let SpanOptions { op, accumulate, alpha, axis, ddof, negative, nan, min_count } = options;
    let groups = GroupReduce::new(x, required("ids", ids)?).axis(axis.unwrap_or(0));
    let groups = index.map_or(groups, |index| groups.index(index));
    Ok(groups.op(op).accumulate(accumulate).alpha(alpha).ddof(ddof).negative(negative).nan(nan).min_count(min_count))
}

fn normalising<'a>(
    x: &'a Array<'a>,
    ids: Option<Ids<'a>>,
    count: i64,
    options: SpanOptions,
) -> Result<GroupSoftmax<'a>> {
    let groups = GroupSoftmax::new(x, required("ids", ids)?).count(given(count)?);
    Ok(groups.axis(options.axis.unwrap_or(0)).negative(options.negative))
}

/// -1 is the default.
pub(super) fn given(count: i64) -> Result<Option<usize>> {
    (count != -1).then(|| size("count", count)).transpose()
}

/// `ids` has integers below `count`; a count of -1 is the largest id plus one. `negatives` is
/// `ROWCL_NEGATIVE_ERROR`, or `_SKIP` for terms of no group. The terms are the ids in row-major order. Always waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_groups_create(
    ctx: Option<&rowcl_context>,
    ids: Option<&rowcl_array>,
    count: i64,
    negatives: u32,
    groups: Option<&mut MaybeUninit<*mut rowcl_groups>>,
) -> rowcl_status {
    with("groups_create", ctx, |ctx, context| {
        handle::create(groups, || {
            decode!(ids);
            let groups = Groups::new(context, ids, given(count)?, negative(negatives)?)?;
            Ok(rowcl_groups { groups, home: ctx.0.clone() })
        })
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_groups_destroy(groups: *mut rowcl_groups) {
    // SAFETY: the caller passes NULL or a live handle, and gives it up.
    unsafe { handle::destroy(groups) }
}

#[unsafe(no_mangle)]
pub extern "C" fn rowcl_groups_count(
    groups: Option<&rowcl_groups>,
    count: Option<&mut MaybeUninit<i64>>,
) -> rowcl_status {
    with("groups_count", groups, |groups, _| {
        required("count", count).map(|count| _ = count.write(groups.groups.count() as i64))
    })
}

/// Writes the stable argsort of the ids to `order`, (terms,), in which terms of no group come last.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_groups_order(
    groups: Option<&rowcl_groups>,
    order: Option<&rowcl_array>,
) -> rowcl_status {
    with("groups_order", groups, |handle, context| {
        decode!(mut order);
        handle.groups.read_order(context, order)
    })
}

/// Writes where each group starts in that order, and then the end, to `offsets`, (count + 1,).
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_groups_offsets(
    groups: Option<&rowcl_groups>,
    offsets: Option<&rowcl_array>,
) -> rowcl_status {
    with("groups_offsets", groups, |handle, context| {
        decode!(mut offsets);
        handle.groups.read_offsets(context, offsets)
    })
}

/// Reduces the terms with each id into that row of `out`, which is like `x` with a row for each group.
///
/// Give either `ids`, (terms,), or `groups`. Term j is row j of `x`; or with `index` or `index_groups`, the
/// row that it names. `weights` and `scores` are NULL, (terms,), or (terms, heads) where the axis of `x`
/// after its rows has the heads. They, `empty` and `winners` are otherwise as in `rowcl_span_pool`.
/// A group has the bits of a span of its terms, in their order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_group_reduce(
    ctx: Option<&rowcl_context>,
    x: Option<&rowcl_array>,
    ids: Option<&rowcl_array>,
    groups: Option<&rowcl_groups>,
    index: Option<&rowcl_array>,
    index_groups: Option<&rowcl_groups>,
    weights: Option<&rowcl_array>,
    scores: Option<&rowcl_array>,
    empty: *const c_void,
    out: Option<&rowcl_array>,
    winners: Option<&rowcl_array>,
    options: *const rowcl_span_options,
) -> rowcl_status {
    with("group_reduce", ctx, |_, context| {
        decode!(x, ids?, index?, weights?, scores?, mut out, mut winners?);
        // SAFETY: the caller passes NULL or an options struct.
        let options = unsafe { SpanOptions::read(options) }?;
        // SAFETY: the caller passes NULL or one element.
        let empty = unsafe { options::element(empty, out) }?;
        let groups = reduction(x, either("ids", ids, groups)?, either("index", index, index_groups)?, options)?;
        groups.weights(weights).scores(scores).empty(empty.as_ref()).run_with_winners(context, out, winners)
    })
}

/// The gradients of `rowcl_group_reduce`, as in `rowcl_span_pool_grad`. `factor_grad` has the shape of the
/// weights or scores. With `groups` and `index_groups` it sorts nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_group_reduce_grad(
    ctx: Option<&rowcl_context>,
    grad: Option<&rowcl_array>,
    x: Option<&rowcl_array>,
    ids: Option<&rowcl_array>,
    groups: Option<&rowcl_groups>,
    index: Option<&rowcl_array>,
    index_groups: Option<&rowcl_groups>,
    weights: Option<&rowcl_array>,
    scores: Option<&rowcl_array>,
    x_grad: Option<&rowcl_array>,
    factor_grad: Option<&rowcl_array>,
    options: *const rowcl_span_options,
) -> rowcl_status {
    with("group_reduce_grad", ctx, |_, context| {
        decode!(grad, x?, ids?, index?, weights?, scores?, mut x_grad?, mut factor_grad?);
        // SAFETY: the caller passes NULL or an options struct.
        let options = unsafe { SpanOptions::read(options) }?.unscaled()?;
        let x = x_or_outline(x, x_grad.as_deref())?;
        let groups = reduction(&x, either("ids", ids, groups)?, either("index", index, index_groups)?, options)?;
        groups.weights(weights).scores(scores).gradient(context, grad, x_grad, factor_grad)
    })
}

/// Writes the softmax of each feature of `x` within each group to `out`, and 0 for terms of no group.
///
/// `count` is as in `rowcl_groups_create`. Of the options only the axis and `negative` count.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_group_softmax(
    ctx: Option<&rowcl_context>,
    x: Option<&rowcl_array>,
    ids: Option<&rowcl_array>,
    groups: Option<&rowcl_groups>,
    count: i64,
    out: Option<&rowcl_array>,
    options: *const rowcl_span_options,
) -> rowcl_status {
    with("group_softmax", ctx, |_, context| {
        decode!(x, ids?, mut out);
        // SAFETY: the caller passes NULL or an options struct.
        let options = unsafe { SpanOptions::read(options) }?.for_softmax()?;
        normalising(x, either("ids", ids, groups)?, count, options)?.run(context, out)
    })
}

/// The gradient of `rowcl_group_softmax`, as in `rowcl_span_softmax_grad`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_group_softmax_grad(
    ctx: Option<&rowcl_context>,
    grad: Option<&rowcl_array>,
    softmax: Option<&rowcl_array>,
    ids: Option<&rowcl_array>,
    groups: Option<&rowcl_groups>,
    count: i64,
    out: Option<&rowcl_array>,
    options: *const rowcl_span_options,
) -> rowcl_status {
    with("group_softmax_grad", ctx, |_, context| {
        decode!(grad, softmax, ids?, mut out);
        // SAFETY: the caller passes NULL or an options struct.
        let options = unsafe { SpanOptions::read(options) }?.for_softmax()?;
        normalising(softmax, either("ids", ids, groups)?, count, options)?.gradient(context, grad, softmax, out)
    })
}

/// `rowcl_scatter_rows` with the ids of `groups` as its index, which it need not check or sort. `dst` has at
/// least as many rows as there are groups.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_scatter_groups(
    ctx: Option<&rowcl_context>,
    dst: Option<&rowcl_array>,
    groups: Option<&rowcl_groups>,
    src: Option<&rowcl_array>,
    options: *const rowcl_row_options,
) -> rowcl_status {
    with("scatter_groups", ctx, |_, context| {
        decode!(mut dst, src);
        let index = Ids::Groups(&required("groups", groups)?.groups);
        // SAFETY: the caller passes NULL or an options struct.
        unsafe { RowOptions::read(options) }?.scatter(index, src).run(context, dst)
    })
}

/// `rowcl_gather_rows` with the ids of `groups` as its index. It need not check them, and so does not wait, if
/// `src` has at least as many rows as there are groups.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_gather_groups(
    ctx: Option<&rowcl_context>,
    src: Option<&rowcl_array>,
    groups: Option<&rowcl_groups>,
    out: Option<&rowcl_array>,
    options: *const rowcl_row_options,
) -> rowcl_status {
    with("gather_groups", ctx, |_, context| {
        decode!(src, mut out);
        let index = Ids::Groups(&required("groups", groups)?.groups);
        // SAFETY: the caller passes NULL or an options struct.
        unsafe { RowOptions::read(options) }?.gather(src, index).run(context, out)
    })
}
