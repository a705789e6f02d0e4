//! `gather_rows` and `copy_rows`.

use super::index::{check_indexes, expect_index};
use super::shapes::{GATHER_OPS, expect_rows};
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::rows::{GATHER, Gather, Negative, RowIndex};
use crate::kernel::shared::Op;
use crate::layout::space::Space;
use crate::ops::scaled::Scaled;
use crate::runtime::Access::{Read, ReadInStep, Update, Write};
use crate::runtime::context::Context;
use crate::runtime::{Access, walk};

/// What a gather with this op makes of negative indexes, and so does to its output.
pub fn treatment(op: Op, negative: Negative) -> (Negative, Access) {
    match negative {
        Negative::Zero if op != Op::Copy => (Negative::Skip, Update),
        _ if op != Op::Copy || negative == Negative::Skip => (negative, Update),
        _ => (negative, Write),
    }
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
    context.run("gather_rows", [(out, access), (src, Read), (index, Read)], |call, [out, src, index]| {
        let effect = scaled.effect(call, [src, out])?;
        let index = RowIndex { list: index.as_list(), height: src.shape[0], negative };
        check_indexes(call, index, out.shape[0])?;
        let space = Space::by_rows(&[out, src], effect.dtype, out.shape[0]);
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
    let access = if scaled.op == Op::Copy { Write } else { Update };
    context.run("copy_rows", [(dst, access), (&src, ReadInStep)], |call, [dst, src]| {
        walk::transfer(call, dst, src, scaled.effect(call, [dst, src])?)
    })
}
