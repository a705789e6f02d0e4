//! Hands each span's gradient to its terms, by way of aligned blocks (reduce_grad.cl).

use super::bounds::{Bounds, span_lists};
use crate::array::view::{View, checked_count};
use crate::error::Result;
use crate::kernel::dtype::DType;
use crate::kernel::primitive::{CENTRED, ROUTED, SCALED, SUM};
use crate::kernel::shared::Op;
use crate::kernel::span::{
    BlockSums, BuildGradLevel, GradTerms, ListBlocks, POOL_GRAD, REDUCE_GRAD, SpreadBlocks, SumBlocks,
};
use crate::layout::grid::div_up;
use crate::layout::space::Space;
use crate::ops::primitive::clusters::{Clusters, entry_layout};
use crate::ops::primitive::tree::Strips;
use crate::runtime::call::Call;

/// The spans, clustered by block, and what decides each term's part of their gradients.
pub struct Spreading<'a> {
    pub bounds: &'a Bounds<'a>,
    pub clusters: Clusters,
    pub op: Op,
    pub work: DType,
    /// From `take_notes`.
    pub notes: (View<'a>, i64),
    /// The values that a part depends on, and the index that picks their rows.
    pub heights: (&'a View<'a>, Option<&'a View<'a>>),
}

/// Cuts each span into aligned blocks of 2^k rows, and clusters the spans by block.
pub fn cluster_by_block(call: &mut Call, bounds: &Bounds) -> Result<Clusters> {
    // A span has at most two blocks of each size: one on the way up and one on the way down.
    let room = 2 * i64::from(bounds.longest.max(1).ilog2()) + 2;
    let count = checked_count("the list of blocks", &[bounds.spans, room])?;
    let layout = entry_layout(count, 2 * bounds.length, bounds.spans)?;
    let entries = call.scratch(&[bounds.lists(), count], 8)?;
    let (gate, position_bits) = (call.gate(), layout.position_bits);
    bounds.for_each_span(call, |each| ListBlocks { gate, each, room, position_bits, entries: entries.pointer() })?;
    Clusters::sorted(call, entries, bounds.lists(), layout)
}

/// One column serves all.
fn widened<'a>(view: &View<'a>) -> View<'a> {
    let mut wide = view.clone();
    wide.strides[view.rank() - 1] *= i64::from(view.shape[view.rank() - 1] > 1);
    wide
}

impl Spreading<'_> {
    /// `out` has a row for each term.
    pub fn spread(&self, call: &mut Call, grad: &View, out: &View) -> Result<()> {
        let Self { bounds, ref clusters, op, work, notes: (ref notes, notes_plane), heights: (heights, index) } = *self;
        let (program, mode) = match op {
            Op::Max | Op::Min => (&REDUCE_GRAD, ROUTED),
            Op::LogSumExp => (&POOL_GRAD, SCALED),
            Op::Var | Op::Std => (&POOL_GRAD, CENTRED),
            _ => (&REDUCE_GRAD, SUM),
        };
        let (notes, heights) = (widened(notes), widened(heights));
        let space = Space::batched(&[out, grad, &notes, &bounds.views[0], &bounds.views[1], &heights]);
        let data = &[0, 1, 5][..if mode.extras > 0 { 3 } else { 2 }];
        let strips = Strips::new(call.tuning, program, (work, mode), &space, data);
        let (gate, count, block_count) = (call.gate(), clusters.layout.count, 2 * bounds.length);
        let nodes = strips.nodes(call, count, bounds.spans)?;
        let terms = GradTerms {
            gate,
            grad: space.data(1),
            notes: space.operand(2),
            notes_plane,
            entries: clusters.entries(),
            spans: span_lists(&space, 3),
            nodes: nodes.partials(),
            op,
        };
        strips.build_tree(call, count, bounds.spans, |grid, level| BuildGradLevel { grid, terms, level })?;

        // A word for each block must cost less than the rows of sums that it saves.
        let by_entry = 2 * count < block_count && space.column.extent >= 4;
        let sums = strips.partial_rows(call, if by_entry { count } else { block_count })?;
        let words = div_up(bounds.lists() * block_count, if by_entry { 1 } else { 8 });
        let (marks, stride) = (call.scratch(&[words], 8)?, bounds.list_stride(block_count));
        call.fill(&marks, words, 0)?;
        let blocks = BlockSums { sums: sums.partials(), by_entry: by_entry.into(), marks: marks.pointer(), stride };
        strips.launch(call, count, 1, |grid| SumBlocks { grid, terms, blocks })?;
        let (out, heights, index) = (space.data(0), space.data(5), View::list_of(index));
        strips.launch(call, bounds.length, 4, |grid| SpreadBlocks { grid, gate, out, blocks, heights, index })
    }
}
