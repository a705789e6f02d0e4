//! `span_reduce_grad`.

use super::bounds::{Bounds, span_count, span_lists};
use super::reduce::find_winners;
use super::sequences::{Sequences, gradient_input};
use crate::array::view::{View, checked_count};
use crate::error::Result;
use crate::kernel::dtype::DType;
use crate::kernel::primitive::{ROUTED, SUM};
use crate::kernel::shared::Op;
use crate::kernel::span::{BlockSums, BuildGradLevel, GradTerms, ListBlocks, REDUCE_GRAD, SpreadBlocks, SumBlocks};
use crate::layout::grid::div_up;
use crate::layout::space::Space;
use crate::ops::primitive::clusters::{Clusters, entry_layout};
use crate::ops::primitive::tree::Strips;
use crate::runtime::Access::{Read, Write};
use crate::runtime::call::Call;
use crate::runtime::context::Context;

pub fn span_reduce_grad(
    context: &Context,
    grad: &View,
    x: Option<&View>,
    [starts, ends]: [&View; 2],
    out: &View,
    op: Op,
) -> Result<()> {
    let (sequences, x) = (Sequences::of(x.unwrap_or(out), op)?, gradient_input(x, out, op)?);
    grad.expect_type_of(out)?;
    grad.expect_shape(&sequences.shape_with(&[span_count(&sequences, starts, ends)?]))?;
    let [out, grad, x] = [out, grad, &x].map(|view| sequences.matrices(view));
    let arrays = [(&out, Write), (&grad, Read), (&x, Read), (starts, Read), (ends, Read)];
    context.run("span_reduce_grad", arrays, |call, [out, grad, x, starts, ends]| {
        call.expect_arithmetic(grad)?;
        let bounds = Bounds::checked(call, &sequences, [starts, ends], op.is_extreme())?;
        if out.is_empty() {
            return Ok(());
        }
        let mut winners = sequences.absent();
        if op.is_extreme() {
            winners = call.scratch_array(DType::I64, &grad.shape)?;
            find_winners(call, x, &bounds, op, &winners)?;
        }
        let clusters = cluster_by_block(call, &bounds)?;
        let space = Space::batched(&[out, grad, &winners, &bounds.views[0], &bounds.views[1]]);
        let strips =
            Strips::new(call.tuning, &REDUCE_GRAD, out.dtype, if op.is_extreme() { ROUTED } else { SUM }, &space);
        spread(call, &strips, &bounds, &clusters, op)
    })
}

/// Cuts each span into aligned blocks of 2^k rows, and clusters the spans by block.
fn cluster_by_block(call: &mut Call, bounds: &Bounds) -> Result<Clusters> {
    // A span has at most two blocks of each size: one on the way up and one on the way down.
    let room = 2 * i64::from(bounds.length.ilog2()).max(1);
    let count = checked_count("the list of blocks", &[bounds.spans, room])?;
    let layout = entry_layout(count, 2 * bounds.length, bounds.spans)?;
    let entries = call.scratch(&[bounds.lists(), count], 8)?;
    let (gate, position_bits) = (call.gate(), layout.position_bits);
    bounds.for_each_span(call, |each| ListBlocks { gate, each, room, position_bits, entries: entries.pointer() })?;
    Clusters::sorted(call, entries, bounds.lists(), layout)
}

/// The space's views are out, grad, winners, starts and ends.
fn spread(call: &mut Call, strips: &Strips, bounds: &Bounds, clusters: &Clusters, op: Op) -> Result<()> {
    let (space, gate, count, block_count) = (strips.space, call.gate(), clusters.layout.count, 2 * bounds.length);
    let nodes = strips.nodes(call, count, bounds.spans)?;
    let terms = GradTerms {
        gate,
        grad: space.operand(1),
        winners: space.operand(2),
        entries: clusters.entries(),
        spans: span_lists(space, 3),
        nodes: nodes.partials(),
        op,
    };
    strips.build_tree(call, count, bounds.spans, |grid, level| BuildGradLevel { grid, terms, level })?;

    // A word for each block must cost less than the rows of sums that it saves.
    let by_entry = 2 * count < block_count && space.column.extent >= 4;
    let sums = strips.partial_rows(call, if by_entry { count } else { block_count })?;
    let words = div_up(bounds.lists() * block_count, if by_entry { 1 } else { 8 });
    let (notes, stride) = (call.scratch(&[words], 8)?, bounds.list_stride(block_count));
    call.fill(&notes, words, 0)?;
    let blocks = BlockSums { sums: sums.partials(), by_entry: by_entry.into(), notes: notes.pointer(), stride };
    strips.launch(call, count, 1, |grid| SumBlocks { grid, terms, blocks })?;
    strips.launch(call, bounds.length, 4, |grid| SpreadBlocks { grid, gate, out: space.operand(0), blocks })
}
