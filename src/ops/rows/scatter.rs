//! `scatter_rows`. Indexes are sorted, so duplicates meet in one work-item and need no atomics.

use super::bank::Bank;
use super::index::{Index, Negative, expect_index};
use super::{SCATTER_OPS, shape_of_rows};
use crate::call::Call;
use crate::context::Context;
use crate::error::Result;
use crate::ops::primitive::entries::Entries;
use crate::ops::primitive::tree::{REDUCING, Strips, strip_sources};
use crate::ops::{Op, Scaled};
use crate::placement::Access::{Read, Update};
use crate::program::Program;
use crate::space::Space;
use crate::view::View;
use crate::walk::{WALKING, WORDS_AND_NUMBERS, transfer_sources};

pub static COPY_LAST: Program = Program {
    name: "scatter_copy",
    source: transfer_sources!("shared/entries", "rows/scatter_copy"),
    types: WORDS_AND_NUMBERS,
    ..WALKING
};

pub static REDUCE: Program = Program {
    name: "scatter_reduce",
    source: strip_sources!("shared/entries", "shared/groups", "rows/bank", "rows/scatter_reduce"),
    modes: &["SUM", "EXTREME"],
    ..REDUCING
};

/// Positions of source rows, grouped by destination.
pub struct Groups {
    pub entries: Entries,
    /// A key is a matrix's number above this many bits of row.
    pub row_bits: i64,
    /// No group has more entries.
    pub largest: i64,
}

pub fn scatter_rows(
    context: &Context,
    dst: &View,
    index: &View,
    src: &View,
    scaled: Scaled,
    negative: Negative,
) -> Result<()> {
    expect_index(index)?;
    src.expect_type_of(dst)?;
    let src = src.broadcast_to(&shape_of_rows(dst, index.count())?)?;
    crate::view::checked_count("src, broadcast to the indexes,", &src.shape)?;
    scaled.check(context, SCATTER_OPS, dst)?;
    context.run("scatter_rows", [(dst, Update), (&src, Read), (index, Read)], |call, [dst, src, index]| {
        let entries = Index { view: index, height: dst.shape[0], negative }.grouped(call)?;
        if scaled.op != Op::Copy {
            return reduce_groups(
                call,
                &[dst],
                0,
                src,
                &Groups { entries, row_bits: 63, largest: index.count() },
                scaled,
            );
        }
        let action = scaled.action(&[dst, src]);
        let space = Space::by_rows(&[dst, src], action.dtype, index.count());
        call.walk(&COPY_LAST, &space, &[space.operand(0)], action, &[&space.operand(0), &space.operand(1), &entries])
    })
}

/// Reduces each group into its row of `dsts`, one bank of matrices numbered from `first`.
pub fn reduce_groups(
    call: &mut Call,
    dsts: &[&View],
    first: usize,
    src: &View,
    groups: &Groups,
    scaled: Scaled,
) -> Result<()> {
    let Groups { entries, row_bits, largest } = groups;
    let space = Space::by_rows(&[dsts[0], src], src.dtype, entries.layout.count);
    if space.count() == 0 {
        return Ok(());
    }
    let mode = if scaled.op.is_extreme() { "EXTREME" } else { "SUM" };
    let strips = Strips::new(call.tuning, &REDUCE, src.dtype, mode, &space);
    let (op, alpha, terms) = (scaled.op as i64, scaled.alpha_bits(src.dtype), space.operand(1));
    let nodes = strips.build_tree(call, space.row.extent, *largest, &[&terms, entries, &op])?;
    let (bank, gate) = (Bank::new(dsts, first, space.operand(0).layout), call.gate());
    strips.launch(
        call,
        "scatter_reduce",
        space.row.extent,
        2,
        &[&gate, &nodes, &terms, entries, &op, &alpha, row_bits, &bank],
    )
}
