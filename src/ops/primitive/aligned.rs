//! Whether a reduction suits the kernels of aligned_runs.cl, and how it looks to them.

use super::tree::Strips;
use crate::kernel::program::Variant;
use crate::kernel::reductions::Op;
use crate::kernel::shared::{Gate, List, Outcome, Pieces};
use crate::kernel::span::{ALIGNED_RUNS, AlignedRuns, AlignedTerms};
use crate::layout::space::Space;
use crate::layout::tuning::Tuning;

const VECTOR_BYTES: i64 = 16;

pub struct Aligned<'a> {
    pub variant: Variant,
    per_row: i64,
    out: List<'a>,
    x: List<'a>,
    height: i64,
}

/// Where the row of x for each term is listed. Of each word, only the bits of `mask` count.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub list: List<'a>,
    pub mask: u32,
}

fn rows_of<'a>(space: &Space<'a>, view: usize) -> Option<List<'a>> {
    let operand = space.operand(view);
    let list = List { data: operand.data, offset: operand.layout.offset, step: operand.layout.row, size: VECTOR_BYTES };
    (space.has_dense_rows(view) && space.starts_rows_on(view, VECTOR_BYTES)).then_some(list)
}

impl<'a> Aligned<'a> {
    /// `strips` are those of the general kernels, whose nodes have the same layout. The first two views of their space
    /// are the results, and an x of `height` rows. No launch has more than `most_rows`, nor any run more terms.
    pub fn of(tuning: &Tuning, strips: &Strips<'a>, height: i64, most_rows: i64, rows: Rows) -> Option<Self> {
        let Variant { dtype, mode, lanes, .. } = strips.variant;
        let space = strips.space;
        let has_vectors = tuning.is_gpu() && lanes * dtype.size() == VECTOR_BYTES && ALIGNED_RUNS.has_mode(mode);
        if !has_vectors || !space.outer.is_empty() || space.column.extent % lanes != 0 {
            return None;
        }
        let per_row = space.column.extent / lanes;
        let out = rows_of(space, 0)?;
        let x = rows_of(space, 1)?;
        let numbers = [x.step, rows.list.step, height, most_rows.saturating_mul(per_row)];
        let variant = tuning.variant(&ALIGNED_RUNS, dtype, mode, true);
        numbers.iter().all(|number| (0..1 << 31).contains(number)).then_some(Self { variant, per_row, out, x, height })
    }

    /// For a launch over that many runs.
    pub fn runs(
        &self,
        count: i64,
        gate: Gate<'a>,
        (rows, weights): (Rows<'a>, List<'a>),
        (op, outcome): (Op, Outcome),
    ) -> AlignedRuns<'a> {
        let last_row = (self.height - 1).max(0) as u32;
        let terms = AlignedTerms { x: self.x, rows: rows.list, row_mask: rows.mask, last_row, weights, op };
        AlignedRuns { pieces: Pieces::new(count, self.per_row), gate, terms, out: self.out, outcome }
    }
}
