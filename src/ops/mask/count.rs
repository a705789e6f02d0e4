//! Counting a mask, part by part.

use std::sync::Arc;

use crate::array::memory::Memory;
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::mask::{COUNT, CountRows, CountShares, Mask, ROWS_PER_WORD, SettleCount};
use crate::kernel::shared::{Grid, Shares};
use crate::layout::grid::div_up;
use crate::layout::space::Space;
use crate::ops::primitive::scan;
use crate::runtime::call::Call;
use crate::runtime::fault::Explain;

pub struct Tally {
    /// How many elements each part selects; or how many rows those before it do, and then all.
    pub counts: Arc<Memory>,
    /// For a mask that is constant along each row, one bit a row.
    pub row_bits: Option<Arc<Memory>>,
    /// The counts that add up to the total.
    summed: std::ops::Range<i64>,
    elements_each: i64,
    total: Arc<Memory>,
}

/// View `number` of the space.
pub fn in_shares<'a>(call: &Call, space: &Space<'a>, number: usize) -> Mask<'a> {
    let shares = Shares::even(call.tuning, 1, space.count());
    Mask { grid: Grid::of_elements(space), shares, flags: space.operand(number) }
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
        let is_scanned = call.tuning.is_gpu() && parts > call.tuning.dialect.group;
        if is_scanned {
            scan::scan(call, &counts, parts)?;
        }
        let summed = if is_scanned { parts..parts + 1 } else { 0..parts };
        Ok(Self { counts, row_bits: None, summed, elements_each: 1, total: call.scratch(&[], 8)? })
    }

    pub fn of_rows(call: &mut Call, space: &Space, number: usize, elements: i64) -> Result<Self> {
        let space = space.without_columns();
        let rows = space.count();
        let parts = div_up(rows, ROWS_PER_WORD);
        let shares = Shares::of_size(parts, call.tuning.figures.mask_words);
        let counts = scan::allocate(call, parts)?;
        let bits = call.scratch(&[parts], 8)?;
        let mask = Mask { grid: Grid::of_elements(&space), shares, flags: space.operand(number) };
        let counting = CountRows { mask, rows, counts: counts.pointer(), bits: bits.pointer() };
        call.launch_groups(&call.tuning.only(&COUNT), shares.per_list(), &counting)?;
        scan::scan(call, &counts, parts)?;
        let summed = parts..parts + 1;
        let total = call.scratch(&[], 8)?;
        Ok(Self { counts, row_bits: Some(bits), summed, elements_each: elements / rows, total })
    }

    /// For a kernel that writes the total to `count`, if that has an element, and stops the call if
    /// it is above `capacity`.
    pub fn settling<'s, 'c: 's>(
        &'s self,
        call: &mut Call<'c>,
        capacity: i64,
        too_many: Explain,
        count: &'s View,
    ) -> Result<SettleCount<'s>> {
        call.prefix = Some(self.total.clone());
        Ok(SettleCount {
            check: call.check(too_many, 0)?,
            counts: self.counts.pointer(),
            first: self.summed.start,
            parts: self.summed.end - self.summed.start,
            is_scanned: (self.summed.start > 0).into(),
            elements_each: self.elements_each,
            capacity,
            count: count.as_list(),
            total: self.total.pointer(),
        })
    }

    /// Does only that.
    pub fn settle(&self, call: &mut Call, capacity: i64, too_many: Explain, count: &View) -> Result<()> {
        let settling = self.settling(call, capacity, too_many, count)?;
        call.launch_groups(&call.tuning.only(&COUNT), 1, &settling)
    }
}
