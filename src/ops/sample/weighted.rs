//! Weighted draws, and the `Sampler` that keeps its weights ready.

use std::sync::Arc;

use super::weights::{as_matrix, has_short_rows, survey, variant};
use super::window::{drawing, window};
use crate::array::memory::Memory;
use crate::array::view::{Dims, Storage, View};
use crate::error::{Result, ensure};
use crate::kernel::dtype::DType;
use crate::kernel::sample::{Bins, DrawFromShortRows, DrawWeighted, Draws, Race, SMALLEST_BIN, SumBins, TakeWinners};
use crate::kernel::shared::Grid;
use crate::layout::grid::div_up;
use crate::layout::space::Space;
use crate::layout::tuning::Tuning;
use crate::ops::primitive::{scan, select};
use crate::runtime::Access::{Read, Write};
use crate::runtime::call::Call;
use crate::runtime::context::Context;
use crate::runtime::resident::Resident;
use crate::runtime::walk;

/// Rows race together until they have this many keys.
const RACING_KEYS: i64 = 1 << 23;

/// Weights on the device as (rows, n), with what draws with replacement need of them.
struct Cumulative<'a> {
    p: &'a View<'a>,
    /// Each row of the output has its own row of weights.
    batched: bool,
    bin_size: i64,
    surveys: &'a Memory,
    totals: &'a Memory,
}

fn bin_count(shape: &[i64], bin_size: i64) -> i64 {
    shape[0] * div_up(shape[1], bin_size)
}

/// Large bins make their totals cheaper and each draw dearer.
fn choose_bin_size(tuning: &Tuning, weights: i64, draws: i64) -> i64 {
    1 << (weights / draws.max(1) / 16).clamp(SMALLEST_BIN, tuning.figures.largest_bin).ilog2()
}

impl Cumulative<'_> {
    fn bins(&self) -> Bins<'_> {
        let weights = Space::batched(&[self.p]).operand(0);
        Bins { weights, size: self.bin_size, surveys: self.surveys.pointer(), totals: self.totals.pointer() }
    }

    fn prepare(&self, call: &mut Call) -> Result<()> {
        survey(call, self.p, self.batched, 1, Some(self.surveys))?;
        let grid = Grid::of_pieces(call.tuning, &Space::batched(&[self.p]), self.bin_size, 1);
        call.launch(&variant(call.tuning, self.p), grid.tiles, &SumBins { grid, bins: self.bins() })?;
        scan::scan(call, self.totals, bin_count(&self.p.shape, self.bin_size))
    }

    fn draw(&self, call: &Call, out: &View, draws: Draws) -> Result<()> {
        let variant = variant(call.tuning, self.p);
        let drawing = drawing(call.tuning, out, self.p.shape[1], draws, variant.strip, 64);
        let block = DrawWeighted { drawing, gate: call.gate(), bins: self.bins(), own_rows: self.batched.into() };
        call.launch(&variant, drawing.grid.tiles, &block)
    }
}

fn expect_a_row_each(weights: i64, batched: bool, out: &View) -> Result<()> {
    let rows = out.shape[0];
    ensure!(!batched || weights == rows, Value, "p has {weights} rows of weights, for {rows} rows of draws");
    Ok(())
}

pub fn draw(context: &Context, n: i64, p: &View, out: &View, replace: bool, draws: Draws) -> Result<()> {
    let (batched, p) = (p.rank() == 2, as_matrix(p)?);
    ensure!(p.shape[1] == n, Value, "p has {} weights in a row, but n is {n}", p.shape[1]);
    expect_a_row_each(p.shape[0], batched, out)?;
    if p.is_empty() {
        return Ok(());
    }
    context.run("choice", [(out, Write), (&p, Read)], |call, [out, p]| {
        let surveys = if has_short_rows(p) { None } else { Some(call.scratch(&[p.shape[0]], 8)?) };
        if let (true, Some(surveys)) = (replace, &surveys) {
            let bin_size = choose_bin_size(call.tuning, p.count(), out.count());
            let totals = &scan::allocate(call, bin_count(&p.shape, bin_size))?;
            let cumulative = Cumulative { p, batched, bin_size, surveys, totals };
            cumulative.prepare(call)?;
            return cumulative.draw(call, out, draws);
        }
        if replace {
            survey(call, p, batched, 1, None)?;
            let (drawing, weights) = (drawing(call.tuning, out, n, draws, 1, 64), Space::batched(&[p]).operand(0));
            let block = DrawFromShortRows { drawing, gate: call.gate(), weights };
            return call.launch(&variant(call.tuning, p), drawing.grid.tiles, &block);
        }
        let (rows, wanted) = (out.shape[0], draws.start as i64 + out.shape[1]);
        survey(call, p, batched, wanted.max(1), surveys.as_deref())?;
        let (together, p) = (div_up(RACING_KEYS, n), p.broadcast_to(&[rows, n])?);
        for first in (0..if out.is_empty() { 0 } else { rows }).step_by(together as usize) {
            let [p, out] = [&p, out].map(|view| view.rows(first, 1, together.min(rows - first)));
            race(call, &p, &out, Draws { first_row: draws.first_row + first as u64, ..draws }, wanted)?;
        }
        Ok(())
    })
}

/// Draws without replacement: the first `wanted` items of each row to finish (race.cl).
fn race(call: &mut Call, p: &View, out: &View, draws: Draws, wanted: i64) -> Result<()> {
    let (tuning, variant, space) = (call.tuning, variant(call.tuning, p), Space::batched(&[p]));
    let keys = call.scratch(&p.shape, 8)?;
    let grid = Grid::of_pieces(tuning, &space, variant.lanes, 4);
    call.launch(&variant, grid.tiles, &Race { grid, draws, weights: space.operand(0), keys: keys.pointer() })?;
    let winners = select::smallest(call, &keys, p.shape[0], p.shape[1], wanted)?;
    let drawing = drawing(tuning, out, p.shape[1], draws, 1, 1);
    let taking = TakeWinners { drawing, gate: call.gate(), pairs: winners.memory.pointer(), capacity: winners.count };
    call.launch(&variant, drawing.grid.tiles, &taking)
}

pub struct Sampler {
    pub context: Arc<Context>,
    dtype: DType,
    shape: Dims,
    batched: bool,
    weights: Resident,
    surveys: Resident,
    totals: Resident,
}

impl Sampler {
    /// Always waits, so that no sampler with bad weights ever exists.
    pub fn new(context: &Arc<Context>, p: &View) -> Result<Self> {
        let (batched, p) = (p.rank() == 2, as_matrix(p)?);
        ensure!(p.shape[1] > 0, Value, "p has no weights");
        let home = context.device_for(p.memory().is_some())?;
        let allocate = |bytes| Resident::new(home, "the sampler", bytes);
        let sampler = Self {
            context: context.clone(),
            dtype: p.dtype,
            shape: p.shape,
            batched,
            weights: allocate(p.count() * p.dtype.size())?,
            surveys: allocate(8 * p.shape[0])?,
            totals: allocate(8 * (bin_count(&p.shape, SMALLEST_BIN) + 1))?,
        };
        context.run("sampler_create", [(&p, Read)], |call, [p]| {
            call.only_enqueues = false;
            sampler.with_cumulative(call, |call, own| walk::copy(call, own.p, p).and_then(|()| own.prepare(call)))
        })?;
        Ok(sampler)
    }

    pub fn draw(&self, out: &View, draws: Draws) -> Result<()> {
        let out = window(out, self.shape[1], true, draws)?;
        expect_a_row_each(self.shape[0], self.batched, &out)?;
        self.context.run("sampler_draw", [(&out, Write)], |call, [out]| {
            self.with_cumulative(call, |call, own| own.draw(call, out, draws))
        })
    }

    fn with_cumulative(&self, call: &mut Call, body: impl FnOnce(&mut Call, Cumulative) -> Result<()>) -> Result<()> {
        let p = &View::dense("p", Storage::Device(self.weights.on(call.device)?.clone()), self.dtype, &self.shape);
        let (surveys, totals) = (self.surveys.on(call.device)?, self.totals.on(call.device)?);
        body(call, Cumulative { p, batched: self.batched, bin_size: SMALLEST_BIN, surveys, totals })
    }
}
