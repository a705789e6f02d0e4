//! The memory in which long spans claim room for their nodes (slots.cl).

use std::sync::Arc;

use crate::array::memory::Memory;
use crate::error::{Result, ensure};
use crate::kernel::declare::Pointer;
use crate::kernel::primitive::FAN;
use crate::kernel::shared::Region;
use crate::kernel::span::{COUNTER_LISTS, COUNTER_MOST_SLOTS, COUNTER_SLIDES, SLOT_TERMS, Slots};
use crate::layout::grid::div_up;
use crate::runtime::call::Call;
use crate::runtime::zeros::Zeros;

/// What the host knows of the spans. `Bounds` describes these fields.
pub struct Extent {
    pub lists: i64,
    pub spans: i64,
    pub length: i64,
    pub longest: i64,
    pub direct: i64,
    pub ascend: bool,
    /// They are to have only about the slots that they would need if they did not overlap.
    pub is_modest: bool,
}

impl Extent {
    /// The most slots that one list of spans may claim.
    fn capacity(&self) -> i64 {
        if self.longest <= self.direct {
            return 0;
        }
        let if_all_are_longest = self.spans.saturating_mul(div_up(self.longest, SLOT_TERMS));
        // Spans that do not overlap have each term once, and each wastes less than one slot.
        let if_apart = self.length / self.direct + self.length / SLOT_TERMS + 1;
        let enough = match () {
            () if self.ascend => if_apart,
            // Only spans that are all just longer than a slot would waste more than this.
            () if self.is_modest && self.direct >= SLOT_TERMS - 1 => self.length * 7 / (5 * SLOT_TERMS) + 2,
            () if self.is_modest => if_apart,
            // Beyond this, sliding nodes take less room.
            () => FAN * div_up(self.length, SLOT_TERMS),
        };
        if_all_are_longest.min(enough)
    }
}

pub struct Claims {
    /// The words that `COUNTER_*` name.
    pub counters: Zeros,
    /// For each list, the span of each slot, and then the first slot of each span.
    tables: Arc<Memory>,
    /// The slots that each list has.
    pub capacity: i64,
    /// The spans could need more than that, or could overlap enough for sliding nodes to pay.
    pub may_slide: bool,
    /// See `Extent`. If the slots then run out, the spans are reduced with no nodes.
    pub is_modest: bool,
}

impl Claims {
    pub fn new(call: &mut Call, extent: Extent) -> Result<Self> {
        let Extent { lists, spans, length, ascend, is_modest, .. } = extent;
        let capacity = extent.capacity();
        ensure!(capacity < 1 << 31, Value, "spans of {length} rows are past the limit of 2^36");
        let counters = Zeros::new(call, div_up(COUNTER_LISTS as i64 + lists, 2))?;
        let tables = call.scratch(&[lists, if capacity > 0 { capacity + spans } else { 0 }], 8)?;
        Ok(Self { counters, tables, capacity, may_slide: !ascend && (spans > FAN || is_modest), is_modest })
    }

    /// For spans of which none claims a slot.
    pub fn none(direct: i64) -> Slots<'static> {
        Slots {
            counters: Region::UNUSED,
            tables: Pointer::UNUSED,
            stride: 0,
            capacity: 0,
            longest_direct: direct as u32,
        }
    }

    pub fn in_kernel(&self, stride: i64, direct: i64) -> Slots<'_> {
        Slots {
            counters: self.counters.region(),
            tables: self.tables.pointer(),
            stride,
            capacity: self.capacity as u32,
            longest_direct: direct as u32,
        }
    }
}

/// What the host must provide for.
#[derive(Clone, Copy, Default)]
pub struct Needs {
    pub slots: i64,
    pub slides: bool,
    /// The host has read these from the device. Otherwise they are the most that the spans could need.
    pub is_exact: bool,
}

impl Needs {
    /// Waits for the check of the spans.
    pub fn read(call: &Call, claims: &Claims) -> Result<Self> {
        let counters: [u32; COUNTER_LISTS] =
            call.device.allocator.read_value(&claims.counters.memory, 8 * claims.counters.first as usize)?;
        let slides = claims.may_slide && counters[COUNTER_SLIDES] != 0;
        Ok(Self { slots: if slides { 0 } else { counters[COUNTER_MOST_SLOTS].into() }, slides, is_exact: true })
    }
}
