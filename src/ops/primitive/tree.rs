//! Launches of the kernels built on strips (strip.cl) and the reduction tree (tree.cl).

use std::sync::Arc;

use crate::array::memory::Memory;
use crate::error::Result;
use crate::kernel::declare::{ParameterBlock, Pointer};
use crate::kernel::dtype::DType;
use crate::kernel::primitive::FAN;
use crate::kernel::program::{Mode, Program, Variant};
use crate::kernel::shared::{Grid, Partials};
use crate::layout::grid::{Cut, div_up};
use crate::layout::space::Space;
use crate::layout::tuning::Tuning;
use crate::runtime::call::Call;

/// The number of nodes in each level, from level 1 up, over `terms` terms.
fn level_sizes(terms: i64) -> impl Iterator<Item = i64> {
    std::iter::successors(Some(terms / FAN), |nodes| Some(nodes / FAN)).take_while(|&nodes| nodes > 0)
}

fn used_levels(terms: i64, longest: i64) -> impl Iterator<Item = i64> {
    level_sizes(terms).take(level_sizes(longest).count())
}

/// The 32-bit words that marks.cl takes for the nodes over `terms` terms.
pub fn mark_words(terms: i64) -> i64 {
    level_sizes(terms).sum::<i64>() / FAN + level_sizes(terms).count() as i64
}

/// Scratch memory for `Partials`.
pub struct PartialRows {
    values: Arc<Memory>,
    positions: Option<Arc<Memory>>,
    rows: i64,
}

impl PartialRows {
    pub fn partials(&self) -> Partials<'_> {
        let positions = self.positions.as_ref().map_or(Pointer::UNUSED, |memory| memory.pointer());
        Partials { values: self.values.pointer(), positions, rows: self.rows }
    }
}

/// A space cut into strips, the same way for every kernel of one reduction.
pub struct Strips<'a> {
    variant: Variant,
    pub space: &'a Space<'a>,
    pieces: i64,
    transposed: bool,
}

impl<'a> Strips<'a> {
    /// The space's second view holds the terms.
    pub fn new(tuning: &Tuning, program: &'static Program, dtype: DType, mode: Mode, space: &'a Space<'a>) -> Self {
        let width = space.column.extent;
        let wide = width >= tuning.variant(program, dtype, mode, true).lanes && space.column.strides[1] == dtype.size();
        let variant = tuning.variant(program, dtype, mode, wide);
        Self { variant, space, pieces: div_up(width, variant.lanes), transposed: space.is_transposed(1) }
    }

    /// Launches a kernel on a grid of `rows` rows, each of which joins about `terms` terms.
    pub fn launch<Block: ParameterBlock>(
        &self,
        call: &Call,
        rows: i64,
        terms: i64,
        block: impl FnOnce(Grid) -> Block,
    ) -> Result<()> {
        let space = self.space.with_rows(rows);
        let Variant { lanes, strip, .. } = self.variant;
        let panel = (self.transposed || strip > 1).then_some(strip);
        let grid = Grid::new(&space, Cut::new(call.tuning, &space, self.pieces, lanes.max(4) * terms, panel));
        call.launch(&self.variant, grid.tiles, &block(grid))
    }

    pub fn partial_rows(&self, call: &mut Call, rows: i64) -> Result<PartialRows> {
        let shape = [self.space.matrices(), rows, self.pieces * self.variant.lanes];
        let values = call.scratch(&shape, self.variant.dtype.number_size() * (1 + self.variant.mode.extras))?;
        let positions = self.variant.mode.keeps_positions.then(|| call.scratch(&shape, 8)).transpose()?;
        Ok(PartialRows { values, positions, rows })
    }

    /// Room for the nodes over `terms` terms, in each level that a range of at most `longest` can use.
    pub fn nodes(&self, call: &mut Call, terms: i64, longest: i64) -> Result<PartialRows> {
        self.partial_rows(call, used_levels(terms, longest).sum())
    }

    /// Builds them, with a launch for each level.
    pub fn build_tree<Block: ParameterBlock>(
        &self,
        call: &Call,
        terms: i64,
        longest: i64,
        block: impl Fn(Grid, i64) -> Block,
    ) -> Result<()> {
        let mut levels = (1..).zip(used_levels(terms, longest));
        levels.try_for_each(|(level, rows)| self.launch(call, rows, FAN, |grid| block(grid, level)))
    }

    /// The same for a tree that is aligned to term 0, where a GPU builds two levels in each launch.
    pub fn build_aligned_tree<Block: ParameterBlock>(
        &self,
        call: &Call,
        terms: i64,
        longest: i64,
        block: impl Fn(Grid, i64) -> Block,
    ) -> Result<()> {
        if !call.tuning.is_gpu() {
            return self.build_tree(call, terms, longest, block);
        }
        (1..).zip(used_levels(terms, longest)).step_by(2).try_for_each(|(level, rows)| {
            let abreast = if self.transposed { 1 } else { div_up(call.group_size(&self.variant)?, FAN) };
            let cut = Cut { tile_pieces: abreast.min(self.pieces), ..Cut::finest(self.pieces) };
            let grid = Grid::new(&self.space.with_rows(div_up(rows, FAN)), cut);
            call.launch_groups(&self.variant, grid.tiles, &block(grid, level))
        })
    }
}
