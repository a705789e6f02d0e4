//! `gather_rows` and `copy_rows`.

use super::index::{check_indexes, expect_index};
use super::shapes::{GATHER_OPS, expect_rows};
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::dtype::DType;
use crate::kernel::rows::{DENSE_GATHER, DenseIndex, GATHER, Gather, GatherDense, Negative, RowIndex};
use crate::kernel::shared::Op;
use crate::layout::space::Space;
use crate::ops::scaled::Scaled;
use crate::runtime::Access::{Modify, Read, ReadInStep, ReadRows, Update, Write};
use crate::runtime::context::Context;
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
    let fits = matches!(negative, Negative::Error | Negative::Wrap) && height < 1 << 31 && view.reach().end / 4 < 1 << 32;
    let (first, step) = ((list.offset / 4) as u32, (list.step / 4) as u32);
    fits.then_some(DenseIndex { data: list.data, first, step, height: height as u32, unused: 0 })
}

pub fn gather_rows(
    context: &Context,
    src: &View,
    index: &View,
    out: &View,
    scaled: Scaled,
    negative: Negative,
) -> Result<()> {
    expect_index(index)?;
    expect_rows(out, index.count(), src)?;
    scaled.check(GATHER_OPS, src)?;
    let (negative, access) = treatment(scaled.op, negative);
    // On the device, src may have only the rows that are named.
    let (height, named) = (src.shape[0], ReadRows { wraps: negative == Negative::Wrap });
    context.run("gather_rows", [(out, access), (src, named), (index, Read)], |call, [out, src, listed]| {
        let effect = scaled.effect(call, [src, out])?;
        let index = RowIndex { list: listed.as_list(), height, negative };
        check_indexes(call, index, out.shape[0])?;
        let space = Space::by_rows(&[out, src], effect.dtype, out.shape[0]);
        if let Some((pieces, [out, src])) = effect.dense(call.tuning, &space, [0, 1])
            && let Some(index) = dense_index(index, listed)
        {
            let block = GatherDense { pieces, gate: call.gate(), out, src, index };
            return walk::dense(call, &DENSE_GATHER, DType::U32, pieces, &block);
        }
        walk::walk(call, &GATHER, &space, effect, |walk| Gather {
            walk,
            out: space.operand(0),
            src: space.operand(1),
            index,
        })
    })
}

pub fn copy_rows(context: &Context, dst: &View, src: &View, scaled: Scaled) -> Result<()> {
    src.expect_type_of(dst)?;
    let src = src.broadcast_to(&dst.shape)?;
    scaled.check(GATHER_OPS, dst)?;
    let access = if scaled.op == Op::Copy { Write } else { Modify };
    context.run("copy_rows", [(dst, access), (&src, ReadInStep)], |call, [dst, src]| {
        walk::transfer(call, dst, src, scaled.effect(call, [dst, src])?)
    })
}
