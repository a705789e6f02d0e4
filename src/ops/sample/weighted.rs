//! Weighted draws, and the `Sampler` that keeps its weights ready.

use std::sync::Arc;

use super::uniform::UNIFORM;
use super::weights::{as_matrix, survey, variant};
use super::{Draws, window};
use crate::call::Call;
use crate::context::Context;
use crate::error::{Result, ensure};
use crate::grid::{Cut, Grid, div_up};
use crate::memory::Memory;
use crate::ops::primitive::{scan, select};
use crate::placement::Access::{Read, Write};
use crate::space::Space;
use crate::tuning::Tuning;
use crate::view::{Storage, View};
use crate::walk;

/// The fewest weights for each stored total (cumulative.cl).
const LINE: i64 = 16;

/// Weights on the device as (rows, n), with what draws with replacement need of them.
struct Cumulative {
    p: View,
    /// Each row of the output has its own row of weights.
    batched: bool,
    block_size: i64,
    surveys: Arc<Memory>,
    totals: Arc<Memory>,
}

fn block_count(p: &View, block_size: i64) -> i64 {
    p.shape[0] * div_up(p.shape[1], block_size)
}

/// Large blocks make the table cheaper and each draw dearer. A GPU needs the many small ones.
fn choose_block_size(tuning: &Tuning, weights: i64, draws: i64) -> i64 {
    tuning.pick(LINE, 1 << (weights / draws.max(1) / 16).clamp(LINE, 512).ilog2())
}

impl Cumulative {
    fn prepare(&self, call: &mut Call) -> Result<()> {
        survey(call, &self.p, self.batched, 1, &self.surveys)?;
        let space = Space::batched(&[&self.p]);
        let grid = Grid::of_pieces(call.tuning, &space, self.block_size, 1);
        call.launch(
            variant(call.tuning, &self.p),
            "sum_blocks",
            grid.tiles,
            &[&grid, &self.block_size, &space.operand(0), &self.surveys, &self.totals],
        )?;
        scan::scan(call, &self.totals, block_count(&self.p, self.block_size))
    }

    fn draw(&self, call: &mut Call, out: &View, draws: Draws) -> Result<()> {
        let (variant, space, gate) = (variant(call.tuning, &self.p), Space::batched(&[out, &self.p]), call.gate());
        let grid = Grid::of_pieces(call.tuning, &space, variant.strip, 64);
        let (n, p, out_size) = (self.p.shape[1], space.operand(1), out.dtype.size());
        call.launch(
            variant,
            "draw_weighted",
            grid.tiles,
            &[
                &grid,
                &gate,
                &draws,
                &n,
                &self.block_size,
                &p,
                &self.batched,
                &self.surveys,
                &self.totals,
                &space.operand(0),
                &out_size,
            ],
        )
    }
}

fn expect_a_row_each(p: &View, batched: bool, out: &View) -> Result<()> {
    let (weights, rows) = (p.shape[0], out.shape[0]);
    ensure!(!batched || weights == rows, Value, "p has {weights} rows of weights, but out has {rows}");
    Ok(())
}

pub fn draw(context: &Context, n: i64, p: &View, out: &View, replace: bool, draws: Draws) -> Result<()> {
    let (batched, p) = (p.rank() == 2, as_matrix(p)?);
    ensure!(p.shape[1] == n, Value, "p has {} weights in a row, but n is {n}", p.shape[1]);
    expect_a_row_each(&p, batched, out)?;
    if p.is_empty() {
        return Ok(());
    }
    context.run("choice", [(out, Write), (&p, Read)], |call, [out, p]| {
        let surveys = call.scratch(&[p.shape[0]], 8)?;
        if replace {
            let block_size = choose_block_size(call.tuning, p.count(), out.count());
            let totals = scan::allocate(call, block_count(p, block_size))?;
            let cumulative = Cumulative { p: p.clone(), batched, block_size, surveys, totals };
            cumulative.prepare(call)?;
            return cumulative.draw(call, out, draws);
        }
        let wanted = draws.start as i64 + out.shape[1];
        survey(call, p, batched, wanted.max(1), &surveys)?;
        if out.is_empty() { Ok(()) } else { race(call, &p.broadcast_to(&[out.shape[0], n])?, out, draws, wanted) }
    })
}

/// Draws without replacement: the first `wanted` items of each row to finish (race.cl).
fn race(call: &mut Call, p: &View, out: &View, draws: Draws, wanted: i64) -> Result<()> {
    let (tuning, variant, space) = (call.tuning, variant(call.tuning, p), Space::batched(&[p]));
    let keys = call.scratch(&p.shape, 8)?;
    let grid = Grid::of_pieces(tuning, &space, variant.lanes, 4);
    call.launch(variant, "run_race", grid.tiles, &[&grid, &draws, &space.operand(0), &keys])?;
    let winners = select::smallest(call, &keys, p.shape[0], p.shape[1], wanted)?;

    let (space, gate) = (Space::batched(&[out]), call.gate());
    let grid = Grid::new(&space, Cut::new(tuning, &space, out.shape[1], 1, None));
    let (pairs, out_size) = (&winners.memory, out.dtype.size());
    call.launch(
        UNIFORM.only(tuning),
        "take_winners",
        grid.tiles,
        &[&grid, &gate, pairs, &winners.count, &draws.start, &space.operand(0), &out_size],
    )
}

pub struct Sampler {
    pub context: Arc<Context>,
    cumulative: Cumulative,
}

impl Sampler {
    /// Always waits, so that no sampler with bad weights ever exists.
    pub fn new(context: &Arc<Context>, p: &View) -> Result<Self> {
        let (batched, p) = (p.rank() == 2, as_matrix(p)?);
        ensure!(p.shape[1] > 0, Value, "p has no weights");
        let allocate = |bytes| context.allocate("the sampler", bytes);
        let own = View::dense("p", Storage::Device(allocate(p.count() * p.dtype.size())?), p.dtype, &p.shape);
        let (surveys, totals) = (allocate(8 * p.shape[0])?, allocate(8 * (block_count(&p, LINE) + 1))?);
        let cumulative = Cumulative { p: own, batched, block_size: LINE, surveys, totals };
        context.run("sampler_create", [(&p, Read)], |call, [p]| {
            call.waits = true;
            walk::copy(call, &cumulative.p, p)?;
            cumulative.prepare(call)
        })?;
        Ok(Self { context: context.clone(), cumulative })
    }

    pub fn draw(&self, out: &View, draws: Draws) -> Result<()> {
        let Cumulative { p, batched, .. } = &self.cumulative;
        let out = window(out, p.shape[1], true, draws)?;
        expect_a_row_each(p, *batched, &out)?;
        self.context.run("sampler_draw", [(&out, Write)], |call, [out]| self.cumulative.draw(call, out, draws))
    }
}
