//! `span_reduce_grad`.

use super::bounds::{Bounds, span_count};
use super::reduce::find_winners;
use super::{Sequences, gradient_input};
use crate::call::{Argument, Call};
use crate::context::Context;
use crate::dtype::DType;
use crate::error::Result;
use crate::ops::Op;
use crate::ops::primitive::entries::{Entries, EntryLayout};
use crate::ops::primitive::tree::{REDUCING, Strips, strip_sources};
use crate::placement::Access::{Read, Write};
use crate::program::Program;
use crate::space::Space;
use crate::view::{View, checked_count};

pub static GRAD: Program = Program {
    name: "span_reduce_grad",
    source: strip_sources!("shared/entries", "shared/groups", "span/bounds", "span/reduce_grad"),
    modes: &["SUM", "ROUTED"],
    ..REDUCING
};

pub fn span_reduce_grad(
    context: &Context,
    grad: &View,
    x: Option<&View>,
    [starts, ends]: [&View; 2],
    out: &View,
    op: Op,
) -> Result<()> {
    let x = gradient_input(x, out, op)?;
    let sequences = Sequences::of(context, out, op)?;
    grad.expect_type_of(out)?;
    grad.expect_shape(&sequences.shape_with(&[span_count(&sequences, starts, ends)?]))?;
    let [out, grad, x] = [out, grad, &x].map(|view| sequences.matrices(view));
    let arrays = [(&out, Write), (&grad, Read), (&x, Read), (starts, Read), (ends, Read)];
    context.run("span_reduce_grad", arrays, |call, [out, grad, x, starts, ends]| {
        let bounds = Bounds::checked(call, &sequences, starts, ends)?;
        if out.is_empty() {
            return Ok(());
        }
        let mut winners = sequences.absent();
        if op.is_extreme() {
            winners = call.scratch_array(DType::I64, &grad.shape)?;
            find_winners(call, x, &bounds, op, &winners)?;
        }
        let entries = group_by_block(call, &bounds)?;
        let space = Space::batched(&[out, grad, &winners, &bounds.views[0], &bounds.views[1]]);
        let strips = Strips::new(call.tuning, &GRAD, out.dtype, if op.is_extreme() { "ROUTED" } else { "SUM" }, &space);
        spread(call, &strips, &bounds, &entries, op)
    })
}

/// Cuts each span into aligned blocks of 2^k rows, and groups the spans by block.
fn group_by_block(call: &mut Call, bounds: &Bounds) -> Result<Entries> {
    // A span has at most two blocks of each size: one on the way up and one on the way down.
    let room = 2 * i64::from(bounds.length.ilog2()).max(1);
    let count = checked_count("the list of blocks", &[bounds.spans, room])?;
    let layout = EntryLayout::new(count, 2 * bounds.length, bounds.spans)?;
    let entries = call.scratch(&[bounds.lists(), count], 8)?;
    bounds.for_each_span(call, "list_blocks", &[&room, &layout.position_bits, &entries])?;
    Entries::sorted(call, entries, bounds.lists(), layout)
}

/// The space's views are out, grad, winners, starts and ends.
fn spread(call: &mut Call, strips: &Strips, bounds: &Bounds, entries: &Entries, op: Op) -> Result<()> {
    let (space, gate, count, blocks) = (strips.space, call.gate(), entries.layout.count, 2 * bounds.length);
    let terms: &[&dyn Argument] =
        &[&gate, &space.operand(1), &space.operand(2), entries, &bounds.argument(space, 3), &(op as i64)];
    let nodes = strips.build_tree(call, count, bounds.spans, terms)?;

    let sums = strips.table(call, count.min(blocks))?;
    let (sum_rows, stride) = (call.scratch(&[bounds.lists(), blocks], 8)?, bounds.list_stride(blocks));
    call.fill(&sum_rows, bounds.lists() * blocks, true)?;
    strips.launch(call, "sum_blocks", count, 1, &[&nodes, &terms, &sums, &sum_rows, &stride])?;
    strips.launch(call, "spread_blocks", bounds.length, 4, &[&gate, &space.operand(0), &sums, &sum_rows, &stride])
}
