//! A stable sort of equally long lists, by a range of each entry's key bits.

use std::ops::Range;
use std::sync::Arc;

use super::scan;
use crate::array::memory::Memory;
use crate::error::Result;
use crate::kernel::dtype::DType;
use crate::kernel::primitive::{CountDigits, Digit, MoveEntries, PAIRS, SORT, SORT_PER_ITEM, SortShortLists, WORDS};
use crate::kernel::shared::{Grid, Shares};
use crate::layout::grid::{bits_for, div_up};
use crate::runtime::call::Call;

#[derive(Clone)]
pub struct Lists {
    pub memory: Arc<Memory>,
    pub lists: i64,
    pub count: i64,
    /// An entry is a 64-bit key and a payload, not just the key.
    pub pairs: bool,
}

/// Key bits above `bits` must be zero. The unsorted lists are used up.
pub fn sort(call: &mut Call, unsorted: Lists, bits: Range<i64>) -> Result<Lists> {
    let Lists { memory: mut from, lists, count, pairs } = unsorted.clone();
    if count < 2 || bits.is_empty() {
        return Ok(unsorted);
    }
    let tuning = call.tuning;
    let variant = tuning.variant(&SORT, DType::U64, if pairs { PAIRS } else { WORDS }, false);
    let mut to = call.scratch(&[lists, count], if pairs { 16 } else { 8 })?;
    if count <= tuning.figures.short_list[usize::from(bits.end - bits.start > 2 * tuning.figures.sort_digit_bits)] {
        let grid = Grid::of_lists(tuning, lists, count, 4 * bits_for(count));
        let sorting = SortShortLists { grid, shift: bits.start, entries: from.pointer(), sorted: to.pointer() };
        call.launch(&variant, grid.tiles, &sorting)?;
        return Ok(Lists { memory: to, ..unsorted });
    }

    let shares = match tuning.is_gpu() {
        true => Shares::of_size(count, SORT_PER_ITEM * call.group_size(&variant)?),
        false => Shares::even(tuning, lists, count),
    };
    let groups = lists * shares.per_list();
    // Short lists would spend more on the counts of wide digits than on their entries.
    let passes = div_up(bits.end - bits.start, tuning.figures.sort_digit_bits.min(bits_for(count)));
    let digit_bits = div_up(bits.end - bits.start, passes);
    let counts = scan::allocate(call, groups << digit_bits)?;
    for shift in bits.step_by(digit_bits as usize) {
        let digit = Digit { shift, values: 1 << digit_bits };
        let pass = CountDigits { shares, digit, entries: from.pointer(), counts: counts.pointer() };
        call.launch_groups(&variant, groups, &pass)?;
        scan::scan(call, &counts, groups << digit_bits)?;
        call.launch_groups(&variant, groups, &MoveEntries { pass, sorted: to.pointer() })?;
        std::mem::swap(&mut from, &mut to);
    }
    Ok(Lists { memory: from, ..unsorted })
}
