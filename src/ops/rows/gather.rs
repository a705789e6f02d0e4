//! `gather_rows` and `copy_rows`.

use super::index::{Index, Negative, expect_index};
use super::{GATHER_OPS, expect_rows};
use crate::context::Context;
use crate::error::Result;
use crate::ops::{Op, Scaled};
use crate::placement::Access::{self, Read, ReadInStep, Update, Write};
use crate::program::Program;
use crate::space::Space;
use crate::view::View;
use crate::walk::{self, WALKING, WORDS_AND_NUMBERS, transfer_sources};

pub static GATHER: Program =
    Program { name: "gather", source: transfer_sources!("rows/gather"), types: WORDS_AND_NUMBERS, ..WALKING };

/// What a gather with this op makes of negative indexes, and so does to its output.
pub fn effect(op: Op, negative: Negative) -> (Negative, Access) {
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
    scaled.check(context, GATHER_OPS, src)?;
    let (negative, access) = effect(scaled.op, negative);
    context.run("gather_rows", [(out, access), (src, Read), (index, Read)], |call, [out, src, index]| {
        let index = Index { view: index, height: src.shape[0], negative };
        index.check(call)?;
        let action = scaled.action(&[out, src]);
        let space = Space::by_rows(&[out, src], action.dtype, out.shape[0]);
        call.walk(&GATHER, &space, &[space.operand(0)], action, &[&space.operand(0), &space.operand(1), &index])
    })
}

pub fn copy_rows(context: &Context, dst: &View, src: &View, scaled: Scaled) -> Result<()> {
    src.expect_type_of(dst)?;
    let src = src.broadcast_to(&dst.shape)?;
    scaled.check(context, GATHER_OPS, dst)?;
    let access = if scaled.op == Op::Copy { Write } else { Update };
    context.run("copy_rows", [(dst, access), (&src, ReadInStep)], |call, [dst, src]| {
        walk::transfer(call, dst, src, scaled.action(&[dst, src]))
    })
}
