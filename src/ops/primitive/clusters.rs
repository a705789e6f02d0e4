//! Positions clustered by key (entries.cl): how scatters and gradients find their duplicates.

use std::sync::Arc;

use super::sort::{Lists, sort};
use crate::array::memory::Memory;
use crate::error::{Result, ensure};
use crate::kernel::shared::{Entries, EntryLayout};
use crate::layout::grid::bits_for;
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

pub struct Clusters {
    pub memory: Arc<Memory>,
    pub layout: EntryLayout,
}

impl Clusters {
    /// Sorts `lists` lists whose entries are in order of position.
    pub fn sorted(call: &mut Call, memory: Arc<Memory>, lists: i64, layout: EntryLayout) -> Result<Self> {
        let sorted = sort(call, Lists { memory, lists, count: layout.count, pairs: false }, key_bits(layout))?;
        let list_stride = if lists > 1 { layout.count } else { 0 };
        Ok(Self { memory: sorted.memory, layout: EntryLayout { list_stride, ..layout } })
    }

    pub fn entries(&self) -> Entries<'_> {
        Entries { words: self.memory.pointer(), layout: self.layout }
    }
}
