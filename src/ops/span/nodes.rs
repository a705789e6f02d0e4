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
use crate::layout::grid::div_up;
use crate::ops::primitive::tree::{PartialRows, Strips, level_count, used_levels};
use crate::runtime::call::Call;

const FEW_NODES: i64 = 8;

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
        // Mostly that shows that there is nothing to build, which saves the scratch and a launch for each level.
        true => call.waits_anyway(),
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
        // Slots that are known to be few have no high levels. A GPU also works out a top level of a few nodes as it
        // needs them, which costs less than a launch.
        let places = needs.slots * SLOT_TERMS;
        let in_slots =
            if call.tuning.is_gpu() { level_count(places / FEW_NODES) - 1 } else { level_count(places) }.max(1);
        let levels = if needs.slides { levels } else { levels.min(in_slots) };
        let rows = needs.rows(bounds, levels).max(if may_overflow { OPEN_LEVELS } else { 0 });
        Ok(Self {
            needs,
            may_overflow,
            levels: if rows > 0 { levels } else { 0 },
            nodes: strips.partial_rows(call, rows)?,
        })
    }

    /// What kernels need to find the nodes.
    pub fn trees<'s>(&'s self, strips: &Strips<'s>, bounds: &'s Bounds) -> SpanTrees<'s> {
        SpanTrees {
            spans: span_lists(strips.space, STARTS),
            slots: bounds.slots(),
            nodes: self.nodes.partials(),
            slot_count: self.needs.slots as u32,
            levels: self.levels as u16,
            is_modest: self.may_overflow.into(),
        }
    }

    /// As `build`, for column_staged.cl. Its grid has a row for each slot that there may be. Where nodes slide, it has
    /// one for as many nodes as a slot has terms.
    pub fn build_staged<Block: ParameterBlock>(
        &self,
        call: &Call,
        strips: &Strips,
        bounds: &Bounds,
        block: impl Fn(Grid, i64) -> Block,
    ) -> Result<()> {
        let if_sliding = if self.needs.slides { bounds.length / SLOT_TERMS + 1 } else { 0 };
        (1..=self.levels).try_for_each(|level| {
            let rows = div_up(self.needs.slots, 1 << ((level - 1) * FAN_BITS)).max(if_sliding);
            strips.launch_staged(call, rows, SLOT_TERMS * 7 / 8, |grid| block(grid, level))
        })
    }

    /// Launches a kernel for each level. `block` takes the level.
    pub fn build<Block: ParameterBlock>(
        &self,
        call: &Call,
        strips: &Strips,
        bounds: &Bounds,
        block: impl Fn(Grid, i64) -> Block,
    ) -> Result<()> {
        for level in 1..=self.levels {
            let rows = self.rows_in_a_round(call, strips, bounds.length, level);
            let block = |grid| block(grid, level);
            if call.tuning.is_gpu() {
                strips.launch_siblings(call, rows, block)
            } else {
                strips.launch(call, rows, FAN, block)
            }?;
        }
        Ok(())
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
