//! Positions grouped by key (entries.cl): how scatters and gradients find each other's duplicates.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::sort::{Lists, sort};
use crate::call::{Argument, Arguments, Call};
use crate::error::{Result, ensure};
use crate::grid::bits_for;
use crate::memory::Memory;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct EntryLayout {
    pub first: i64,
    pub count: i64,
    pub list_stride: i64,
    pub position_bits: i64,
    pub no_key: i64,
}

impl EntryLayout {
    /// One list of `count` entries, with keys up to `no_key` and `positions` positions.
    pub fn new(count: i64, no_key: i64, positions: i64) -> Result<Self> {
        let position_bits = bits_for(positions);
        ensure!(
            bits_for(no_key + 1) + position_bits <= 64,
            Value,
            "grouping {positions} entries by {no_key} destinations is past the limit: their product must fit in 64 bits"
        );
        Ok(Self { first: 0, count, list_stride: 0, position_bits, no_key })
    }
}

#[derive(Clone)]
pub struct Entries {
    pub memory: Arc<Memory>,
    pub layout: EntryLayout,
}

impl Entries {
    /// Groups `lists` lists whose entries are in order of position.
    pub fn sorted(call: &mut Call, memory: Arc<Memory>, lists: i64, layout: EntryLayout) -> Result<Self> {
        let bits = layout.position_bits..layout.position_bits + bits_for(layout.no_key + 1);
        let sorted = sort(call, Lists { memory, lists, count: layout.count, pairs: false }, bits)?;
        let list_stride = if lists > 1 { layout.count } else { 0 };
        Ok(Self { memory: sorted.memory, layout: EntryLayout { list_stride, ..layout } })
    }
}

impl Argument for Entries {
    fn pass(&self, to: &mut Arguments) -> Result<()> {
        to.buffer(Some(&self.memory))?;
        to.value(&self.layout)
    }
}
