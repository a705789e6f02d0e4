//! Weighted draws, and the `Sampler` that keeps its weights ready.

use crate::layout::path::{Fit, Path};
use std::sync::Arc;

use super::race::race;
use super::weights::{as_matrix, check_weights, has_short_rows, surveying, too_few_positives, variant};
use super::window::{Seeded, drawing, window};
use crate::array::memory::Memory;
use crate::array::view::{Dims, Storage, View};
use crate::error::{Result, ensure};
use crate::kernel::dtype::DType;
use crate::kernel::sample::{
    Bins, DrawAlone, DrawFromShortRows, DrawWeighted, Draws, SMALLEST_BIN, SumBins, SurveyWeights,
};
use crate::kernel::shared::{Divisor, IN_FLIGHT, Region, Shares};
use crate::layout::grid::div_up;
use crate::layout::space::Space;
use crate::layout::tuning::Tuning;
use crate::ops::primitive::scan;
use crate::runtime::Access::{Read, Write};
use crate::runtime::call::Call;
use crate::runtime::context::Context;
use crate::runtime::resident::Resident;
use crate::runtime::walk;
use crate::runtime::zeros::Zeros;

/// Weights on the device as (rows, n), with what draws with replacement need of them.
struct Cumulative<'a> {
    p: &'a View<'a>,
    /// Each row of the output has its own row of weights.
    batched: bool,
    bin_size: i64,
    /// Zero at first.
    surveys: Region<'a>,
    totals: &'a Memory,
}

/// The totals of a row: one before each bin, and one after the last.
fn slots(n: i64, bin_size: i64) -> i64 {
    div_up(n, bin_size) + 1
}

/// Large bins make their totals cheaper and each draw dearer.
fn choose_bin_size(tuning: &Tuning, weights: i64, draws: i64) -> i64 {
    1 << (weights / draws.max(1) / 16).clamp(SMALLEST_BIN, tuning.figures.largest_bin).ilog2()
}

impl Cumulative<'_> {
    fn bins(&self) -> Bins<'_> {
        let weights = Space::batched(&[self.p]).operand(0);
        Bins { weights, size: self.bin_size, surveys: self.surveys, totals: self.totals.pointer() }
    }

    /// A group that has whole rows scans their totals itself, which saves a launch.
    fn shares(&self, tuning: &Tuning) -> (Shares, bool) {
        let rows = self.p.shape[0];
        let slots = slots(self.p.shape[1], self.bin_size);
        let least = div_up(tuning.figures.share_grain, self.bin_size);
        let each = Shares::of_tasks(tuning, rows * slots, self.bin_size).each.max(least);
        let has_whole_rows =
            slots <= each || tuning.is_gpu() && slots <= tuning.figures.share_grain * rows.min(64) / 32;
        (Shares::of_size(rows * slots, if has_whole_rows { div_up(each, slots) * slots } else { each }), has_whole_rows)
    }

    fn preparation<'s, 'c: 's>(
        &'s self,
        call: &mut Call<'c>,
        shares: Shares,
        has_whole_rows: bool,
        share_totals: &'s Memory,
    ) -> Result<(SurveyWeights<'s>, SumBins<'s>)> {
        let survey = surveying(call, self.p, self.batched, Some(self.surveys))?;
        let n = self.p.shape[1];
        let summing = SumBins {
            check: call.check(too_few_positives, self.batched.into())?,
            shares,
            slots: Divisor::new(slots(n, self.bin_size)),
            n,
            bins: self.bins(),
            has_whole_rows: has_whole_rows.into(),
            share_totals: share_totals.pointer(),
        };
        Ok((survey, summing))
    }

    fn prepare(&self, call: &mut Call) -> Result<()> {
        let variant = variant(call.tuning, self.p);
        let (shares, has_whole_rows) = self.shares(call.tuning);
        let share_totals = call.scratch(&[shares.per_list()], 8)?;
        let (survey, summing) = self.preparation(call, shares, has_whole_rows, &share_totals)?;
        call.launch_groups(&variant, survey.shares.per_list(), &survey)?;
        call.launch_groups(&variant, shares.per_list(), &summing)?;
        if has_whole_rows { Ok(()) } else { scan::scan_summed(call, self.totals, shares, &share_totals) }
    }

    fn drawing<'s>(&'s self, call: &Call<'s>, out: &'s View, draws: Draws<'s>) -> DrawWeighted<'s> {
        let drawing = drawing(call.tuning, out, self.p.shape[1], draws, variant(call.tuning, self.p).strip, 64);
        DrawWeighted { drawing, gate: call.gate(), bins: self.bins(), own_rows: self.batched.into() }
    }

    fn draw(&self, call: &Call, out: &View, draws: Draws) -> Result<()> {
        let block = self.drawing(call, out, draws);
        call.launch(&variant(call.tuning, self.p), block.drawing.grid.tiles, &block)
    }

    fn prepare_and_draw(&self, call: &mut Call, out: &View, draws: Draws) -> Result<()> {
        let tuning = call.tuning;
        let n = self.p.shape[1];
        let is_small = n <= tuning.figures.lone_weights && out.count() <= IN_FLIGHT * tuning.dialect.group;
        if !call.takes(Path::OneLaunchDraw, Fit::when(self.p.shape[0] == 1 && is_small)) {
            self.prepare(call)?;
            return self.draw(call, out, draws);
        }
        let whole = |count| Shares::of_size(count, count);
        let total = call.scratch(&[], 8)?;
        let (survey, summing) = self.preparation(call, whole(slots(n, self.bin_size)), true, &total)?;
        let surveying = SurveyWeights { shares: whole(n), ..survey };
        let DrawWeighted { drawing, gate, .. } = self.drawing(call, out, draws);
        let block = DrawAlone { surveying, summing, drawing, gate };
        call.launch_groups(&variant(tuning, self.p), 1, &block)
    }
}

fn expect_a_row_each(weights: i64, batched: bool, out: &View) -> Result<()> {
    let rows = out.shape[0];
    ensure!(!batched || weights == rows, Value("p"), "p has {weights} rows of weights, for {rows} rows of draws");
    Ok(())
}

pub fn draw(context: &Context, n: i64, p: &View, out: &View, replace: bool, (draws, added): Seeded) -> Result<()> {
    let batched = p.rank() == 2;
    let p = as_matrix(p)?;
    ensure!(p.shape[1] == n, Value("p"), "p has {} weights in a row, but n is {n}", p.shape[1]);
    expect_a_row_each(p.shape[0], batched, out)?;
    if p.is_empty() {
        return Ok(());
    }
    context.run("choice", [(out, Write), (&p, Read), (added, Read)], |call, [out, p, added]| {
        let draws = Draws { added: added.as_list(), ..draws };
        if !replace {
            return race(call, p, batched, out, draws);
        }
        if has_short_rows(p) {
            check_weights(call, p, batched, 1)?;
            let drawing = drawing(call.tuning, out, n, draws, 1, 64);
            let weights = Space::batched(&[p]).operand(0);
            let block = DrawFromShortRows { drawing, gate: call.gate(), weights };
            return call.launch(&variant(call.tuning, p), drawing.grid.tiles, &block);
        }
        let rows = p.shape[0];
        let bin_size = choose_bin_size(call.tuning, p.count(), out.count());
        let surveys = Zeros::new(call, rows)?;
        let totals = &scan::allocate(call, rows * slots(n, bin_size))?;
        Cumulative { p, batched, bin_size, surveys: surveys.region(), totals }.prepare_and_draw(call, out, draws)
    })
}

pub struct Sampler {
    pub context: Arc<Context>,
    pub dtype: DType,
    /// Of its weights, as (rows, n).
    pub shape: Dims,
    pub batched: bool,
    weights: Resident,
    surveys: Resident,
    totals: Resident,
}

impl Sampler {
    /// Always waits, so that no sampler with bad weights ever exists.
    pub fn new(context: &Arc<Context>, p: &View) -> Result<Self> {
        let batched = p.rank() == 2;
        let p = as_matrix(p)?;
        ensure!(p.shape[1] > 0, Value("p"), "p has no weights");
        let home = context.device_for(p.memory())?;
        let allocate = |bytes| Resident::new(home, "the sampler", bytes);
        let sampler = Self {
            context: context.clone(),
            dtype: p.kernel_type(),
            shape: p.shape,
            batched,
            weights: allocate(p.count() * p.kernel_type().size())?,
            surveys: allocate(8 * p.shape[0])?,
            totals: allocate(8 * (p.shape[0] * slots(p.shape[1], SMALLEST_BIN) + 1))?,
        };
        context.run("sampler_create", [(&p, Read)], |call, [p]| {
            call.wait_to_the_end()?;
            call.fill(sampler.surveys.on(call.device)?, p.shape[0], 0)?;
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

    /// `out` has their shape.
    pub fn copy_weights(&self, out: &View) -> Result<()> {
        self.context.run("sampler_weights", [(out, Write)], |call, [out]| {
            self.with_cumulative(call, |call, own| walk::copy(call, out, own.p))
        })
    }

    fn with_cumulative(&self, call: &mut Call, body: impl FnOnce(&mut Call, Cumulative) -> Result<()>) -> Result<()> {
        let p = &View::dense("p", Storage::Device(self.weights.on(call.device)?.clone()), self.dtype, &self.shape);
        let surveys = Region { words: self.surveys.on(call.device)?.pointer(), first: 0 };
        let totals = self.totals.on(call.device)?;
        body(call, Cumulative { p, batched: self.batched, bin_size: SMALLEST_BIN, surveys, totals })
    }
}
