//! Hands each span's gradient to its terms, by way of aligned blocks (reduce_grad.cl).

use super::bounds::{Bounds, span_lists};
use super::terms::Terms;
use crate::array::view::{View, checked_count};
use crate::error::Result;
use crate::kernel::primitive::{CENTRED, FACTORED, ROUTED, SCALED, SUM};
use crate::kernel::program::{Mode, Program};
use crate::kernel::shared::{Entries, Op, TIER_CACHE};
use crate::kernel::span::{
    BlockSums, BuildGradLevel, GradTerms, ListBlocks, POOL_GRAD, PREPARE, PRODUCTS_GRAD, REDUCE_GRAD, SpreadBlocks,
    SumBlocks,
};
use crate::layout::grid::div_up;
use crate::layout::space::Space;
use crate::ops::primitive::clusters::{Clusters, entry_layout};
use crate::ops::primitive::tree::{PartialRows, Strips};
use crate::runtime::call::Call;

/// What decides each term's part of its span's gradient.
pub struct Sharing<'a> {
    pub bounds: &'a Bounds<'a>,
    pub terms: Terms<'a>,
    /// From `take_notes`.
    pub notes: (View<'a>, i64),
}

pub fn program_for(op: Op) -> (&'static Program, Mode) {
    match op {
        Op::Max | Op::Min => (&REDUCE_GRAD, ROUTED),
        Op::LogSumExp => (&POOL_GRAD, SCALED),
        Op::Var | Op::Std => (&POOL_GRAD, CENTRED),
        Op::Prod => (&PRODUCTS_GRAD, FACTORED),
        _ => (&REDUCE_GRAD, SUM),
    }
}

/// Cuts each span into aligned blocks of 2^k rows, and clusters the spans by block.
pub fn cluster_by_block(call: &mut Call, bounds: &Bounds) -> Result<Clusters> {
    // A span has at most two blocks of each size: one on the way up and one on the way down.
    let room = 2 * i64::from(bounds.longest.max(1).ilog2()) + 2;
    let count = checked_count("the list of blocks", &[bounds.spans, room])?;
    let layout = entry_layout(count, 2 * bounds.length, bounds.spans)?;
    let entries = call.scratch(&[bounds.lists(), count], 8)?;
    let (gate, position_bits) = (call.gate(), layout.position_bits);
    bounds.for_each_span(call, &PREPARE, |each| ListBlocks {
        gate,
        each,
        room,
        position_bits,
        entries: entries.pointer(),
    })?;
    Clusters::sorted(call, entries, bounds.lists(), layout)
}

/// One column serves all.
fn widened<'a>(view: &View<'a>) -> View<'a> {
    let mut wide = view.clone();
    wide.strides[view.rank() - 1] *= i64::from(view.shape[view.rank() - 1] > 1);
    wide
}

impl Sharing<'_> {
    /// The strips' views are out, grad, the notes, the starts, the ends and x.
    pub fn with_strips(
        &self,
        call: &mut Call,
        (program, mode): (&'static Program, Mode),
        [out, grad]: [&View; 2],
        body: impl FnOnce(&mut Call, &Strips) -> Result<()>,
    ) -> Result<()> {
        let (notes, heights, [starts, ends]) = (widened(&self.notes.0), widened(self.terms.x), &self.bounds.views);
        let space = Space::batched(&[out, grad, &notes, starts, ends, &heights]);
        let data: &[usize] = if mode.extras > 0 {
            &[0, 1, 5]
        } else if self.terms.op == Op::Sum {
            &[0, 1, 2]
        } else {
            &[0, 1]
        };
        body(call, &Strips::new(call.tuning, program, (self.terms.work.dtype, mode), &space, data))
    }

    pub fn in_kernel<'s>(
        &self,
        call: &Call<'s>,
        strips: &Strips<'s>,
        entries: Entries<'s>,
        nodes: &'s PartialRows,
    ) -> GradTerms<'s> {
        GradTerms {
            gate: call.gate(),
            grad: strips.space.data(1),
            notes: strips.space.data(2),
            notes_plane: self.notes.1,
            entries,
            owners: View::list_of(None),
            spans: span_lists(strips.space, 3),
            span_count: self.bounds.spans,
            nodes: nodes.partials(),
            op: self.terms.op as u16,
            ddof: self.terms.ddof,
            tier: TIER_CACHE as u16,
        }
    }

    /// `out` has a row for each term.
    pub fn spread(&self, call: &mut Call, clusters: &Clusters, grad: &View, out: &View) -> Result<()> {
        self.with_strips(call, program_for(self.terms.op), [out, grad], |call, strips| {
            self.by_blocks(call, strips, clusters)
        })
    }

    fn by_blocks(&self, call: &mut Call, strips: &Strips, clusters: &Clusters) -> Result<()> {
        let (bounds, space, index) = (self.bounds, strips.space, self.terms.index);
        let (gate, count, block_count) = (call.gate(), clusters.layout.count, 2 * bounds.length);
        let nodes = strips.nodes(call, count, bounds.spans)?;
        let terms = self.in_kernel(call, strips, clusters.entries(), &nodes);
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
        let height = self.terms.height();
        strips.launch(call, bounds.length, 4, |grid| SpreadBlocks { grid, gate, out, blocks, heights, index, height })
    }
}
