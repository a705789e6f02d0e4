//! Counting a mask, part by part.

use std::sync::Arc;

use crate::call::Call;
use crate::dtype::DType;
use crate::error::Result;
use crate::fault::Explain;
use crate::grid::{Grid, Shares, div_up};
use crate::memory::Memory;
use crate::ops::primitive::scan;
use crate::program::{PLAIN, Program, sources};
use crate::space::Space;
use crate::tuning::Tuning;
use crate::view::View;

pub static COUNT: Program = Program {
    name: "count_mask",
    source: sources!("shared/grid", "shared/group", "shared/fault", "mask/order", "mask/count"),
    ..PLAIN
};

/// The mask elements that a work-item of the gpu profile takes.
const MASK_RUN: i64 = 16;
const ROWS_PER_WORD: i64 = 64;

/// The parts into which a mask of single elements is cut.
pub fn element_shares(tuning: &Tuning, space: &Space) -> Shares {
    let count = space.count();
    tuning.pick(Shares::of_size(count, MASK_RUN * tuning.group), Shares::even(tuning, 1, count))
}

pub struct Tally {
    /// How many elements, or rows, are selected before each part; then the total.
    pub counts: Arc<Memory>,
    /// For a mask that is constant along each row, one bit a row.
    pub row_bits: Option<Arc<Memory>>,
    parts: i64,
    elements_each: i64,
}

impl Tally {
    pub fn of_elements(call: &mut Call, space: &Space, mask: usize) -> Result<Self> {
        let shares = element_shares(call.tuning, space);
        let (parts, grid) = (shares.per_list(), Grid::of_elements(space));
        let counts = scan::allocate(call, parts)?;
        call.launch_groups(
            COUNT.only(call.tuning),
            "count_shares",
            parts,
            &[&grid, &shares, &space.operand(mask), &counts],
        )?;
        scan::scan(call, &counts, parts)?;
        Ok(Self { counts, row_bits: None, parts, elements_each: 1 })
    }

    /// Counts by rows where it can. The space holds `elements` elements, some perhaps as halves.
    pub fn new(call: &mut Call, space: &Space, mask: usize, elements: i64) -> Result<Self> {
        if elements == 0 || space.column.extent == 1 || space.column.strides[mask] != 0 {
            return Self::of_elements(call, space, mask);
        }
        let space = space.without_columns();
        let (rows, grid) = (space.count(), Grid::of_elements(&space));
        let parts = div_up(rows, ROWS_PER_WORD);
        let shares = Shares::of_size(parts, call.tuning.pick(call.tuning.group, 1024));
        let (counts, bits) = (scan::allocate(call, parts)?, call.scratch(&[parts], 8)?);
        let variant = COUNT.only(call.tuning);
        call.launch_groups(
            variant,
            "count_rows",
            shares.per_list(),
            &[&grid, &shares, &rows, &space.operand(mask), &counts, &bits],
        )?;
        scan::scan(call, &counts, parts)?;
        Ok(Self { counts, row_bits: Some(bits), parts, elements_each: elements / rows })
    }

    /// Writes the total to `count`, and stops the call if it is above `capacity`.
    pub fn settle(&self, call: &mut Call, capacity: i64, too_many: Explain, count: Option<&View>) -> Result<()> {
        let (check, absent) = (call.check(too_many, 0)?, View::absent(&[]));
        let size = count.map(|count| count.dtype).map_or(0, DType::size);
        call.launch(
            COUNT.only(call.tuning),
            "settle_count",
            1,
            &[&check, &self.counts, &self.parts, &self.elements_each, &capacity, count.unwrap_or(&absent), &size],
        )
    }
}
