//! Allocates the nodes of long spans, and launches the kernels that build them (nodes.cl).
//!
//! How many nodes there are, and whether they slide, is known only on the device, once the spans have been
//! checked. A GPU avoids waiting for that: it allocates for the worst case, if that costs little.

use super::bounds::{Bounds, span_lists};
use super::slots::Needs;
use super::views::STARTS;
use crate::error::Result;
use crate::kernel::declare::ParameterBlock;
use crate::kernel::primitive::{FAN, FAN_BITS};
use crate::kernel::shared::Grid;
use crate::kernel::span::{OPEN_LEVELS, SHORTEST_SLID, SLOT_TERMS, SpanTrees};
use crate::ops::primitive::tree::{PartialRows, Strips, level_count, used_levels};
use crate::runtime::call::Call;

pub struct Nodes {
    needs: Needs,
    /// The number of launches, which is also that of the levels of sliding nodes.
    levels: i64,
    nodes: PartialRows,
    /// The spans may need more room than this, and nobody will look before their reduction is launched.
    pub may_overflow: bool,
}

impl Needs {
    fn rows(self, bounds: &Bounds, levels: i64) -> i64 {
        let in_slots = used_levels(self.slots * SLOT_TERMS, bounds.longest).sum::<i64>();
        in_slots.max(if self.slides { levels * bounds.length } else { 0 })
    }
}

/// Whether to wait and learn what the spans need, where they could need `most_bytes`.
fn is_worth_reading(call: &Call, most_bytes: i64) -> bool {
    match call.device.has_streams {
        true => call.waits_anyway() && most_bytes > call.tuning.figures.modest_scratch_bytes,
        // Room that is never touched costs less than a wait, as long as it is there for the next call.
        false => call.device.runs_at_once || !call.device.allocator.would_keep(most_bytes),
    }
}

impl Nodes {
    pub fn new(call: &mut Call, strips: &Strips, bounds: &Bounds) -> Result<Self> {
        // A GPU's first launch builds two levels in slots, so it needs one launch less. Where nodes slide, each span
        // then works out the top level for itself.
        let levels = (level_count(bounds.longest) - i64::from(call.tuning.is_gpu())).max(1);
        let mut needs = Needs::default();
        let mut may_overflow = false;
        if let Some(claims) = bounds.claims.as_ref().filter(|_| bounds.longest >= SHORTEST_SLID) {
            needs = Needs { slots: claims.capacity, slides: claims.may_slide && !claims.is_modest, is_exact: false };
            let most_bytes = needs.rows(bounds, levels).saturating_mul(strips.row_bytes());
            may_overflow = claims.is_modest && !call.waits_anyway();
            if !may_overflow && is_worth_reading(call, most_bytes) {
                needs = Needs::read(call, claims)?;
            }
        }
        let rows = needs.rows(bounds, levels).max(if may_overflow { OPEN_LEVELS } else { 0 });
        Ok(Self {
            needs,
            may_overflow,
            levels: if rows > 0 { levels } else { 0 },
            nodes: strips.partial_rows(call, rows)?,
        })
    }

    /// Launches a kernel for each level, and gives what later kernels need to find the nodes. `block` takes the level.
    pub fn build<'s, Block: ParameterBlock>(
        &'s self,
        call: &Call<'s>,
        strips: &Strips<'s>,
        bounds: &'s Bounds,
        block: impl Fn(Grid, SpanTrees<'s>, i64) -> Block,
    ) -> Result<SpanTrees<'s>> {
        let trees = SpanTrees {
            spans: span_lists(strips.space, STARTS),
            slots: bounds.slots(),
            nodes: self.nodes.partials(),
            slot_count: self.needs.slots as u32,
            levels: self.levels as u16,
            is_modest: self.may_overflow.into(),
        };
        for level in 1..=self.levels {
            let rows = self.rows_in_a_round(call, strips, bounds.length, level);
            let block = |grid| block(grid, trees, level);
            if call.tuning.is_gpu() {
                strips.launch_siblings(call, rows, block)
            } else {
                strips.launch(call, rows, FAN, block)
            }?;
        }
        Ok(trees)
    }

    /// The rows of the grid that builds one level. If the host does not know how many nodes there are, there may be
    /// none, so it launches only enough to keep the device busy. The kernel then takes several rounds.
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
