//! `gather_rows` and `copy_rows`.

use super::groups::{Groups, Ids};
use super::index::{Indexing, check_indexes};
use super::shapes::{GATHER_OPS, expect_rows, indexed_shape, shape_of_rows};
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::reductions::Op;
use crate::kernel::rows::{DENSE_GATHER, DenseIndex, GATHER, Gather, GatherDense, Negative, RowIndex, WORD_GATHER};
use crate::layout::dense::Tight;
use crate::layout::space::Space;
use crate::ops::primitive::reshape::run_reshaped;
use crate::ops::scaled::Scaled;
use crate::runtime::Access::{Modify, Read, ReadInStep, ReadRows, Update, Write};
use crate::runtime::call::Call;
use crate::runtime::context::Context;
use crate::runtime::fault::Position;
use crate::runtime::{Access, walk};

/// What a gather with this op makes of negative indexes, and so does to its output.
pub fn treatment(op: Op, negative: Negative) -> (Negative, Access) {
    match negative {
        Negative::Zero if op != Op::Copy => (Negative::Skip, Update),
        Negative::Skip => (negative, Update),
        _ if op != Op::Copy => (negative, Modify),
        _ => (negative, Write),
    }
}

fn dense_index<'a>(RowIndex { list, height, negative }: RowIndex<'a>, view: &View) -> Option<DenseIndex<'a>> {
    let fits =
        matches!(negative, Negative::Error | Negative::Wrap) && height < 1 << 31 && view.reach().end / 4 < 1 << 32;
    let first = (list.offset / 4) as u32;
    let step = (list.step / 4) as u32;
    fits.then_some(DenseIndex { data: list.data, first, step, height: height as u32, unused: 0 })
}

pub fn gather_rows(
    context: &Context,
    [src, index, out]: [&View; 3],
    axis: i64,
    scaled: Scaled,
    negative: Negative,
) -> Result<()> {
    let out = &*scaled.room(out, src);
    let index = &*index.as_indexes()?;
    let src = &*scaled.source(GATHER_OPS, out, src)?;
    let (negative, access) = treatment(scaled.op, negative);
    // On the device, src may have only the rows that are named.
    let named = ReadRows { wraps: negative == Negative::Wrap };
    let axis = src.axis(axis)?;
    let row_length = Position::rows_of(&index.shape);
    let height = src.shape[axis];
    let body = |call: &mut Call, [out, src, listed]: [&View; 3]| {
        let index = RowIndex { list: listed.as_list(), height, negative };
        check_indexes(call, Indexing { index, count: out.shape[0], row_length })?;
        gather(call, [out, src, listed], index, scaled)
    };
    if axis == 0 && index.rank() == 1 {
        expect_rows(out, index.count(), src)?;
        return context.run("gather_rows", [(out, access), (src, named), (index, Read)], body);
    }
    out.expect_shape(&indexed_shape(src, index, axis)?)?;
    let out = out.moved(axis, index.rank(), 0);
    let src = src.moved(axis, 1, 0);
    let count = index.count();
    let rows = shape_of_rows(&src, count)?;
    run_reshaped(
        context,
        "gather_rows",
        [(&out, access, &rows), (&src, named, &src.shape), (index, Read, &[count])],
        body,
    )
}

/// The same by the ids of `groups`, which mostly need no second check.
pub fn gather_groups(
    context: &Context,
    [src, out]: [&View; 2],
    groups: &Groups,
    axis: i64,
    scaled: Scaled,
    negative: Negative,
) -> Result<()> {
    let out = &*scaled.room(out, src);
    let src = &*scaled.source(GATHER_OPS, out, src)?;
    let (negative, access) = treatment(scaled.op, negative);
    let axis = src.axis(axis)?;
    let height = src.shape[axis];
    let absent = &View::absent(&[groups.terms]);
    groups.expect_fit(context, "index", i64::MAX)?;
    out.expect_shape(&indexed_shape(src, &View::absent(&groups.shape), axis)?)?;
    let takes_padding = matches!(negative, Negative::Skip | Negative::Zero);
    let are_good = groups.count <= height && (takes_padding || !groups.has_padding);
    let out = &out.moved(axis, groups.shape.len(), 0);
    let src = &src.moved(axis, 1, 0);
    let arrays = [(out, access, &*shape_of_rows(src, groups.terms)?), (src, Read, &src.shape)];
    run_reshaped(context, "gather_rows", arrays, |call, [out, src]| {
        let listed = &Ids::Grouped(groups).list(call, absent)?;
        let index = RowIndex { list: listed.as_list(), height, negative };
        if !are_good {
            check_indexes(call, Indexing { index, count: groups.terms, row_length: Position::rows_of(&groups.shape) })?;
        }
        gather(call, [out, src, listed], index, scaled)
    })
}

/// `listed` holds the index, which is known to be good.
#[inline(always)]
pub fn gather(call: &Call, [out, src, listed]: [&View; 3], index: RowIndex, scaled: Scaled) -> Result<()> {
    let effect = scaled.effect(call, out, src)?;
    let space = Space::by_rows(&[out, src], effect.dtype, out.shape[0]);
    if let Some((tight, [out, src])) = Tight::of(call.tuning, &space, effect.dtype, [0, 1])
        && let Some(index) = dense_index(index, listed)
    {
        let block = GatherDense { pieces: tight.pieces, gate: call.gate(), out, src, index };
        return walk::dense(call, [&DENSE_GATHER, &WORD_GATHER], tight, &block);
    }
    walk::walk(
        call,
        &GATHER,
        &space,
        effect,
        #[inline(always)]
        |walk| Gather { walk, out: space.operand(0), src: space.operand(1), index },
    )
}

pub fn copy_rows(context: &Context, dst: &View, src: &View, scaled: Scaled) -> Result<()> {
    let src = scaled.source(GATHER_OPS, dst, src)?.broadcast_to(&dst.shape)?;
    let access = if scaled.op == Op::Copy { Write } else { Modify };
    context.run("copy_rows", [(dst, access), (&src, ReadInStep)], |call, [dst, src]| {
        walk::transfer(call, dst, src, scaled.effect(call, dst, src)?)
    })
}
