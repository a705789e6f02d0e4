//! Counting a mask, part by part.

use std::sync::Arc;

use crate::array::memory::Memory;
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::mask::{COUNT, CountRows, CountShares, MASK_PER_ITEM, Mask, ROWS_PER_WORD, SettleCount};
use crate::kernel::program::Variant;
use crate::kernel::shared::{Grid, Shares};
use crate::layout::grid::div_up;
use crate::layout::space::Space;
use crate::ops::primitive::scan;
use crate::runtime::call::Call;
use crate::runtime::fault::Explain;

pub struct Tally {
    /// How many elements, or rows, are selected before each part; then the total.
    pub counts: Arc<Memory>,
    /// For a mask that is constant along each row, one bit a row.
    pub row_bits: Option<Arc<Memory>>,
    parts: i64,
    elements_each: i64,
}

/// View `number` of the space, in shares that a group of `variant` can take.
pub fn in_shares<'a>(call: &Call, variant: &Variant, space: &Space<'a>, number: usize) -> Result<Mask<'a>> {
    let shares = match call.tuning.is_gpu() {
        true => Shares::of_size(space.count(), MASK_PER_ITEM * call.group_size(variant)?),
        false => Shares::even(call.tuning, 1, space.count()),
    };
    Ok(Mask { grid: Grid::of_elements(space), shares, flags: space.operand(number) })
}

/// Whether view `number` can be counted by rows. The space holds `elements` elements, some perhaps
/// as halves.
pub fn is_by_rows(space: &Space, number: usize, elements: i64) -> bool {
    elements > 0 && space.column.extent > 1 && space.column.strides[number] == 0
}

impl Tally {
    pub fn of_elements(call: &mut Call, mask: Mask) -> Result<Self> {
        let parts = mask.shares.per_list();
        let counts = scan::allocate(call, parts)?;
        call.launch_groups(&call.tuning.only(&COUNT), parts, &CountShares { mask, counts: counts.pointer() })?;
        scan::scan(call, &counts, parts)?;
        Ok(Self { counts, row_bits: None, parts, elements_each: 1 })
    }

    pub fn of_rows(call: &mut Call, space: &Space, number: usize, elements: i64) -> Result<Self> {
        let space = space.without_columns();
        let rows = space.count();
        let parts = div_up(rows, ROWS_PER_WORD);
        let shares = Shares::of_size(parts, call.tuning.figures.mask_words);
        let (counts, bits) = (scan::allocate(call, parts)?, call.scratch(&[parts], 8)?);
        let mask = Mask { grid: Grid::of_elements(&space), shares, flags: space.operand(number) };
        let counting = CountRows { mask, rows, counts: counts.pointer(), bits: bits.pointer() };
        call.launch_groups(&call.tuning.only(&COUNT), shares.per_list(), &counting)?;
        scan::scan(call, &counts, parts)?;
        Ok(Self { counts, row_bits: Some(bits), parts, elements_each: elements / rows })
    }

    /// Writes the total to `count`, if that has an element, and stops the call if it is above `capacity`.
    pub fn settle(&self, call: &mut Call, capacity: i64, too_many: Explain, count: &View) -> Result<()> {
        let (&Self { parts, elements_each, .. }, check) = (self, call.check(too_many, 0)?);
        let settling = SettleCount {
            check,
            counts: self.counts.pointer(),
            parts,
            elements_each,
            capacity,
            count: count.as_list(),
        };
        call.launch(&call.tuning.only(&COUNT), 1, &settling)
    }
}
