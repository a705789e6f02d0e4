//! The nodes of long spans (forest.cl): room for them, and the launches that build them.

use super::bounds::{Bounds, Claims, span_lists};
use crate::error::Result;
use crate::kernel::primitive::{FAN, FAN_BITS};
use crate::kernel::span::{
    BuildSpanLevels, CENSUS_LISTS, CENSUS_MOST_SLOTS, CENSUS_SLIDES, SHORTEST_SLID, SLOT_TERMS, SpanTerms, SpanTrees,
};
use crate::ops::primitive::tree::{PartialRows, Strips, level_count, used_levels};
use crate::runtime::call::Call;

/// What the host must provide for.
#[derive(Clone, Copy, Default)]
struct Needs {
    slots: i64,
    slides: bool,
    /// It has looked. Otherwise this is the most that the spans could need.
    is_exact: bool,
}

pub struct Forest {
    needs: Needs,
    /// Of launches, and of sliding nodes.
    levels: i64,
    nodes: PartialRows,
}

impl Needs {
    /// Waits for the check of the spans.
    fn read(call: &Call, claims: &Claims) -> Result<Self> {
        let census: [u32; CENSUS_LISTS] =
            call.device.allocator.read_value(&claims.census.memory, 8 * claims.census.first as usize)?;
        let slides = claims.may_slide && census[CENSUS_SLIDES] != 0;
        Ok(Self { slots: if slides { 0 } else { census[CENSUS_MOST_SLOTS].into() }, slides, is_exact: true })
    }

    fn rows(self, bounds: &Bounds, levels: i64) -> i64 {
        let in_slots = used_levels(self.slots * SLOT_TERMS, bounds.longest).sum::<i64>();
        in_slots.max(if self.slides { levels * bounds.length } else { 0 })
    }
}

impl Forest {
    pub fn new(call: &mut Call, strips: &Strips, bounds: &Bounds) -> Result<Self> {
        // A GPU's first launch builds two levels in slots. Where nodes slide, spans work out the top one.
        let (levels, mut needs) =
            ((level_count(bounds.longest) - i64::from(call.tuning.is_gpu())).max(1), Needs::default());
        if let Some(claims) = bounds.claims.as_ref().filter(|_| bounds.longest >= SHORTEST_SLID) {
            needs = Needs { slots: claims.capacity, slides: claims.may_slide, is_exact: false };
            // Room that is never touched costs less than a wait, as long as it is there for the next call.
            let most_bytes = needs.rows(bounds, levels).saturating_mul(strips.row_bytes());
            if call.device.runs_at_once || !call.device.allocator.would_keep(most_bytes) {
                needs = Needs::read(call, claims)?;
            }
        }
        let rows = needs.rows(bounds, levels);
        Ok(Self { needs, levels: if rows > 0 { levels } else { 0 }, nodes: strips.partial_rows(call, rows)? })
    }

    /// Starts and ends are the fourth and fifth views of the strips.
    pub fn build<'s>(
        &'s self,
        call: &Call<'s>,
        strips: &Strips<'s>,
        bounds: &'s Bounds,
        terms: SpanTerms<'s>,
    ) -> Result<SpanTrees<'s>> {
        let trees = SpanTrees {
            spans: span_lists(strips.space, 3),
            slots: bounds.slots(),
            nodes: self.nodes.partials(),
            slot_count: self.needs.slots as u32,
            levels: self.levels as u32,
        };
        for level in 1..=self.levels {
            let (rows, gate) = (self.rows_in_a_round(call, strips, bounds.length, level), call.gate());
            let block = |grid| BuildSpanLevels { grid, gate, terms, trees, level };
            if call.tuning.is_gpu() {
                strips.launch_siblings(call, rows, block)
            } else {
                strips.launch(call, rows, FAN, block)
            }?;
        }
        Ok(trees)
    }

    /// Not knowing, just enough to keep the device busy, since there may be none.
    fn rows_in_a_round(&self, call: &Call, strips: &Strips, length: i64, level: i64) -> i64 {
        let shift = level * FAN_BITS;
        let most = if self.needs.slides { length } else { (self.needs.slots * SLOT_TERMS) >> shift };
        if self.needs.is_exact {
            most
        } else {
            most.min(strips.rows_to_keep_busy(call) >> (2 * (level - 1)).min(4)).max(1)
        }
    }
}
