//! Groups.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::Arc;

use super::array::{decode, rowcl_array};
use super::context::rowcl_context;
use super::handle::{self, Handle, required, with};
use super::options::{self, element_bits};
use super::rows::negative;
use super::span::rowcl_span_options;
use super::status::rowcl_status;
use crate::array::view::View;
use crate::error::{Result, ensure};
use crate::ops::group::count::group_count;
use crate::ops::group::reduce::{group_reduce, group_reduce_grad};
use crate::ops::group::softmax::group_softmax;
use crate::ops::group::terms::Grouped;
use crate::ops::rows::groups::{Groups, Ids, Part};
use crate::ops::span::gradients::Gradients;
use crate::runtime::context::Context;

/// Ids that have been checked and sorted, with a copy of their own. It never changes.
pub struct rowcl_groups(Groups);

impl Handle for rowcl_groups {
    const NAME: &str = "groups";
    fn context(&self) -> &Arc<Context> {
        &self.0.context
    }
}

type Either<'a> = (Option<&'a View<'a>>, Option<&'a rowcl_groups>);

fn either<'a>(name: &str, (list, groups): Either<'a>) -> Result<Option<Ids<'a>>> {
    ensure!(list.is_none() || groups.is_none(), Value, "{name} is given both as an array and as groups");
    Ok(list.map(Ids::Listed).or(groups.map(|groups| Ids::Grouped(&groups.0))))
}

fn grouped<'a>(
    [ids, index]: [Either<'a>; 2],
    [weights, scores]: [Option<&'a View<'a>>; 2],
    options: rowcl_span_options,
) -> Result<Grouped<'a>> {
    let (ids, index) = (required("ids", either("ids", ids)?)?, either("index", index)?);
    Ok(Grouped { ids, index, weights, scores, ddof: options.ddof, negative: negative(options.negative)? })
}

fn given(count: i64) -> Option<i64> {
    (count != -1).then_some(count)
}

/// `ids` is (terms,), of integers below `count`; a count of -1 is the largest id plus one. `negatives` is
/// `ROWCL_NEGATIVE_ERROR`, or `_SKIP` for terms of no group. Always waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_groups_create(
    ctx: Option<&rowcl_context>,
    ids: Option<&rowcl_array>,
    count: i64,
    negatives: u32,
    groups: Option<&mut MaybeUninit<*mut rowcl_groups>>,
) -> rowcl_status {
    with("groups_create", ctx, |_, context| {
        handle::create(groups, || {
            decode!(context; ids);
            let count = group_count(context, Ids::Listed(ids), given(count))?;
            Groups::new(context, ids, count, negative(negatives)?).map(rowcl_groups)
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
    with("groups_count", groups, |groups, _| required("count", count).map(|count| _ = count.write(groups.0.count)))
}

/// Writes the stable argsort of the ids to `order`, (terms,), in which terms of no group come last.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_groups_order(
    groups: Option<&rowcl_groups>,
    order: Option<&rowcl_array>,
) -> rowcl_status {
    with("groups_order", groups, |groups, context| {
        decode!(context; order);
        groups.0.read(Part::Order, order)
    })
}

/// Writes where each group starts in that order, and then the end, to `offsets`, (count + 1,).
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_groups_offsets(
    groups: Option<&rowcl_groups>,
    offsets: Option<&rowcl_array>,
) -> rowcl_status {
    with("groups_offsets", groups, |groups, context| {
        decode!(context; offsets);
        groups.0.read(Part::Offsets, offsets)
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
        decode!(context; x, out; optional ids, index, weights, scores, winners);
        // SAFETY: the caller passes NULL or an options struct, and NULL or one element.
        let (options, empty) = unsafe { (options::read(options)?, element_bits(empty, out.dtype.size())) };
        let grouped = grouped([(ids, groups), (index, index_groups)], [weights, scores], options)?;
        group_reduce(context, x, grouped, out, winners, options.reduction(empty)?)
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
        decode!(context; grad; optional x, ids, index, weights, scores, x_grad, factor_grad);
        // SAFETY: the caller passes NULL or an options struct.
        let options = unsafe { options::read(options) }?;
        let grouped = grouped([(ids, groups), (index, index_groups)], [weights, scores], options)?;
        let (op, axis) = options.op_and_axis()?;
        group_reduce_grad(context, (grad, x), grouped, Gradients { x: x_grad, factors: factor_grad }, op, axis)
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
        decode!(context; x, out; optional ids);
        // SAFETY: the caller passes NULL or an options struct.
        let options = unsafe { options::read(options) }?;
        let grouped = grouped([(ids, groups), (None, None)], [None; 2], options)?;
        group_softmax(context, x, None, (grouped, given(count)), out, options.op_and_axis()?.1)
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
        decode!(context; grad, softmax, out; optional ids);
        // SAFETY: the caller passes NULL or an options struct.
        let options = unsafe { options::read(options) }?;
        let grouped = grouped([(ids, groups), (None, None)], [None; 2], options)?;
        group_softmax(context, grad, Some(softmax), (grouped, given(count)), out, options.op_and_axis()?.1)
    })
}
