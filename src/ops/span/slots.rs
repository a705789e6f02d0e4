//! The memory in which long spans claim room for their nodes (slots.cl).

use std::sync::Arc;

use crate::array::memory::Memory;
use crate::error::{Result, ensure};
use crate::kernel::declare::Pointer;
use crate::kernel::primitive::FAN;
use crate::kernel::shared::Region;
use crate::kernel::span::{COUNTER_LISTS, SLOT_TERMS, Slots};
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
}

impl Extent {
    /// The most slots that one list of spans may claim.
    fn capacity(&self) -> i64 {
        if self.longest <= self.direct {
            return 0;
        }
        let if_all_are_longest = self.spans.saturating_mul(div_up(self.longest, SLOT_TERMS));
        let enough = match self.ascend {
            // Spans that do not overlap have each term once, and each wastes less than one slot.
            true => self.length / self.direct + self.length / SLOT_TERMS + 1,
            // Beyond this, sliding nodes take less room.
            false => FAN * div_up(self.length, SLOT_TERMS),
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
}

impl Claims {
    pub fn new(call: &mut Call, extent: Extent) -> Result<Self> {
        let Extent { lists, spans, length, ascend, .. } = extent;
        let capacity = extent.capacity();
        ensure!(capacity < 1 << 31, Value, "spans of {length} rows are past the limit of 2^36");
        let counters = Zeros::new(call, div_up(COUNTER_LISTS as i64 + lists, 2))?;
        let tables = call.scratch(&[lists, if capacity > 0 { capacity + spans } else { 0 }], 8)?;
        Ok(Self { counters, tables, capacity, may_slide: !ascend && spans > FAN })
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
