//! Hands each span's gradient to its terms, where spans may overlap (reduce_grad.cl).
//!
//! Each span is cut into aligned blocks of 2^k rows, and the pairs of block and span are sorted by block. Each
//! block then sums the gradients of its spans, and each row sums its blocks.

use super::bounds::{Bounds, span_lists};
use super::terms::Terms;
use super::views::{FACTORS, OUT, STARTS, TERMS, X, space_of};
use crate::array::view::{View, checked_count};
use crate::error::Result;
use crate::kernel::dtype::STORED_GAPS;
use crate::kernel::reductions::{Kernels, Op};
use crate::kernel::shared::{Data, Entries, Partials, TIER_CACHE};
use crate::kernel::span::{BlockSums, BuildGradLevel, GradTerms, ListBlocks, PREPARE, SpreadBlocks, SumBlocks};
use crate::layout::grid::div_up;
use crate::layout::space::Space;
use crate::ops::primitive::clusters::{Clusters, entry_layout};
use crate::ops::primitive::tree::Strips;
use crate::runtime::call::Call;

/// What decides each term's part of its span's gradient.
pub struct Sharing<'a> {
    pub bounds: &'a Bounds<'a>,
    pub terms: Terms<'a>,
    /// From `save_totals`.
    pub saved: (View<'a>, i64),
}

/// Cuts each span into aligned blocks of 2^k rows, and clusters the spans by block.
pub fn cluster_by_block(call: &mut Call, bounds: &Bounds) -> Result<Clusters> {
    // A span has at most two blocks of each size: one on the way up and one on the way down.
    let room = 2 * i64::from(bounds.longest.max(1).ilog2()) + 2;
    let count = checked_count("the list of blocks", &[bounds.spans, room])?;
    let layout = entry_layout(count, 2 * bounds.length, bounds.spans)?;
    let entries = call.scratch(&[bounds.lists(), count], 8)?;
    let gate = call.gate();
    let position_bits = layout.position_bits;
    bounds.for_each_span(call, &PREPARE, |each| ListBlocks {
        gate,
        each,
        room,
        position_bits,
        entries: entries.pointer(),
    })?;
    Clusters::sorted(call, entries, bounds.lists(), layout)
}

/// Makes a view of one column serve for every column.
fn widened<'a>(view: &View<'a>) -> View<'a> {
    let mut wide = view.clone();
    wide.strides[view.rank() - 1] *= i64::from(view.shape[view.rank() - 1] > 1);
    wide
}

impl Sharing<'_> {
    /// Gives `body` the strips of a backward pass that runs these kernels.
    pub fn with_strips(
        &self,
        call: &mut Call,
        (program, mode): Kernels,
        [out, grad]: [&View; 2],
        body: impl FnOnce(&mut Call, &Strips) -> Result<()>,
    ) -> Result<()> {
        let saved = widened(&self.saved.0);
        let x = widened(self.terms.x);
        let space = space_of([out, grad, &saved], self.bounds, &x);
        // These are the views whose numbers the kernels read or write. Their types decide the variant.
        let op = self.terms.op;
        let data: &[usize] = if op == Op::Sum {
            &[OUT, TERMS, FACTORS]
        } else if op.is_linear() || op.is_extreme() {
            &[OUT, TERMS]
        } else {
            &[OUT, TERMS, X]
        };
        body(call, &Strips::new(call.tuning, program, (self.terms.work.dtype, mode), &space, data))
    }

    pub fn in_kernel<'s>(
        &self,
        call: &Call<'s>,
        space: &Space<'s>,
        entries: Entries<'s>,
        nodes: Partials<'s>,
    ) -> GradTerms<'s> {
        // The backward pass of var must know that each lane has saved a count of its own.
        let has_counts = self.terms.have_gaps() && self.terms.op.reducer().takes_ddof;
        let saved_code = space.stored(FACTORS) | if has_counts { STORED_GAPS.into() } else { 0 };
        GradTerms {
            gate: call.gate(),
            grad: space.data(TERMS),
            saved: Data { stored: saved_code, ..space.data(FACTORS) },
            saved_plane: self.saved.1,
            entries,
            owners: View::list_of(None),
            spans: span_lists(space, STARTS),
            span_count: self.bounds.spans,
            nodes,
            op: self.terms.op as u16,
            ddof: self.terms.ddof,
            tier: TIER_CACHE as u16,
        }
    }

    /// `out` has a row for each term.
    pub fn spread(&self, call: &mut Call, clusters: &Clusters, grad: &View, out: &View) -> Result<()> {
        self.with_strips(call, self.terms.op.reducer().backward, [out, grad], |call, strips| {
            self.by_blocks(call, strips, clusters)
        })
    }

    fn by_blocks(&self, call: &mut Call, strips: &Strips, clusters: &Clusters) -> Result<()> {
        let bounds = self.bounds;
        let space = strips.space;
        let index = self.terms.index;
        let gate = call.gate();
        let count = clusters.layout.count;
        let block_count = 2 * bounds.length;
        let nodes = strips.nodes(call, count, bounds.spans)?;
        let terms = self.in_kernel(call, space, clusters.entries(), nodes.partials());
        strips.build_tree(call, count, bounds.spans, |grid, level| BuildGradLevel { grid, terms, level })?;

        // A word for each block must cost less than the rows of sums that it saves.
        let by_entry = 2 * count < block_count && space.column.extent >= 4;
        let sums = strips.partial_rows(call, if by_entry { count } else { block_count })?;
        let words = div_up(bounds.lists() * block_count, if by_entry { 1 } else { 8 });
        let marks = call.scratch(&[words], 8)?;
        let stride = bounds.list_stride(block_count);
        call.fill(&marks, words, 0)?;
        let blocks = BlockSums { sums: sums.partials(), by_entry: by_entry.into(), marks: marks.pointer(), stride };
        strips.launch(call, count, 1, |grid| SumBlocks { grid, terms, blocks })?;
        let out = space.data(OUT);
        let x_rows = space.data(X);
        let index = View::list_of(index);
        let height = self.terms.height();
        strips.launch(call, bounds.length, 4, |grid| SpreadBlocks { grid, gate, out, blocks, x_rows, index, height })
    }
}
