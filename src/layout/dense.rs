//! Whether a space suits the tight kernels of dense.cl, and how it looks to them.

use super::grid::{bits_for, div_up};
use super::space::Space;
use super::tuning::Tuning;
use crate::kernel::shared::{DenseRows, IN_FLIGHT, Pieces};

const PIECE: i64 = 16;

/// For one matrix of words of `size` bytes.
pub fn pieces(tuning: &Tuning, space: &Space, size: i64) -> Option<Pieces> {
    if !tuning.is_gpu() || !space.outer.is_empty() || space.column.extent * size % PIECE != 0 {
        return None;
    }
    let per_row = space.column.extent * size / PIECE;
    let count = Some(per_row * space.row.extent).filter(|count| (1..1 << 31).contains(count))? as u32;
    let shift = bits_for(per_row) as u32;
    Some(Pieces {
        count,
        per_row: per_row as u32,
        multiplier: (1u64 << (31 + shift)).div_ceil(per_row as u64) as u32,
        shift,
    })
}

/// A view whose elements take `size` bytes, where the pieces hold elements of `word_size`.
pub fn rows<'a>(space: &Space<'a>, view: usize, size: i64, word_size: i64) -> Option<DenseRows<'a>> {
    let (operand, piece) = (space.operand(view), PIECE / word_size * size);
    let layout = operand.layout;
    let fits = layout.column == size && space.starts_rows_on(view, piece) && space.reach(view) / piece < 1 << 32;
    let gap = (layout.row - space.column.extent * size) / piece;
    fits.then_some(DenseRows { data: operand.data, first: (layout.offset / piece) as u32, gap: gap as u32 })
}

impl Pieces {
    pub fn groups(&self, group_size: i64) -> i64 {
        div_up(self.count.into(), IN_FLIGHT * group_size)
    }
}
