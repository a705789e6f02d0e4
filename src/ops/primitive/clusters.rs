//! Positions clustered by key (entries.cl): how scatters and gradients find their duplicates.

use std::sync::Arc;

use super::aligned::Rows;
use super::sort::{Lists, sort};
use crate::array::memory::Memory;
use crate::error::{Result, ensure};
use crate::kernel::primitive::{SMALL_SORT, SMALL_SORT_ENTRIES, SMALL_SORT_VALUES, SortSmallList};
use crate::kernel::shared::{Entries, EntryLayout, List, Region};
use crate::layout::grid::{bits_for, div_up};
use crate::layout::path::{Fit, Path};
use crate::runtime::call::Call;

/// One list of `count` entries, with keys up to `no_key` and `positions` positions.
pub fn entry_layout(count: i64, no_key: i64, positions: i64) -> Result<EntryLayout> {
    let position_bits = bits_for(positions);
    ensure!(
        bits_for(no_key + 1) + position_bits <= 64,
        Value,
        "grouping {positions} entries by {no_key} destinations is past the limit: their product must fit in 64 bits"
    );
    Ok(EntryLayout { first: 0, count, list_stride: 0, position_bits, no_key: no_key as u64 })
}

pub fn key_bits(layout: EntryLayout) -> std::ops::Range<i64> {
    layout.position_bits..layout.position_bits + bits_for(layout.no_key as i64 + 1)
}

/// The first entry with each key, and then the end of those that count. They start at word `first`.
pub struct Offsets {
    pub memory: Arc<Memory>,
    pub first: i64,
}

impl Offsets {
    pub fn region(&self) -> Region<'_> {
        Region { words: self.memory.pointer(), first: self.first }
    }
}

pub struct Clusters {
    pub memory: Arc<Memory>,
    pub layout: EntryLayout,
    /// Where they come at no cost.
    pub offsets: Option<Offsets>,
}

/// Whether one list of `count` entries takes the sort of small_sort.cl.
pub fn is_small(call: &Call, count: i64) -> bool {
    let is_possible = call.tuning.is_gpu() && (2..=SMALL_SORT_ENTRIES).contains(&count);
    call.takes(Path::SmallSort, Fit::of(is_possible, count <= call.tuning.figures.small_list))
}

/// Whether that sort needs only one launch for these entries.
pub fn has_one_digit(layout: EntryLayout) -> bool {
    layout.no_key < SMALL_SORT_VALUES as u64
}

impl Clusters {
    /// Sorts `lists` lists whose entries are in order of position.
    pub fn sorted(call: &mut Call, memory: Arc<Memory>, lists: i64, layout: EntryLayout) -> Result<Self> {
        let sorted = sort(call, Lists { memory, lists, count: layout.count, pairs: false }, key_bits(layout))?;
        let list_stride = if lists > 1 { layout.count } else { 0 };
        Ok(Self { memory: sorted.memory, layout: EntryLayout { list_stride, ..layout }, offsets: None })
    }

    /// The same for one list that `is_small`. A sort by one digit has the offsets too.
    pub fn sorted_as_small(call: &mut Call, mut from: Arc<Memory>, layout: EntryLayout) -> Result<Self> {
        let variant = call.tuning.only(&SMALL_SORT);
        let count = layout.count;
        let bits = key_bits(layout);
        let passes =
            if has_one_digit(layout) { 1 } else { div_up(bits.end - bits.start, SMALL_SORT_VALUES.ilog2().into()) };
        let digit_bits = div_up(bits.end - bits.start, passes);
        let values = if passes == 1 { layout.no_key as i64 + 1 } else { 1 << digit_bits };
        let offsets = call.scratch(&[values], 8)?;
        let mut to = call.scratch(&[count], 8)?;
        for pass in 0..passes {
            let sorting = SortSmallList {
                entries: from.pointer(),
                sorted: to.pointer(),
                offsets: offsets.pointer(),
                count: count as u32,
                values: values as u32,
                shift: (bits.start + pass * digit_bits) as u32,
                mask: (1 << digit_bits) - 1,
            };
            call.launch(&variant, count, &sorting)?;
            std::mem::swap(&mut from, &mut to);
        }
        Ok(Self { memory: from, layout, offsets: (passes == 1).then_some(Offsets { memory: offsets, first: 0 }) })
    }

    /// The entries, as a list of their terms' rows.
    pub fn positions(&self) -> Rows<'_> {
        let list = List { data: self.memory.pointer(), offset: 8 * self.layout.first, step: 8, size: 8 };
        Rows { list, mask: ((1u64 << self.layout.position_bits) - 1) as u32 }
    }

    pub fn entries(&self) -> Entries<'_> {
        Entries { words: self.memory.pointer(), layout: self.layout }
    }
}
