//! Launches of the kernels built on strips (strip.cl) and the reduction tree (tree.cl).

use std::sync::Arc;

use arrayvec::ArrayVec;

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

/// The levels that a run of `longest` terms has nodes of.
pub fn level_count(longest: i64) -> i64 {
    level_sizes(longest).count() as i64
}

/// A run of up to this many terms needs no stored node above those of a run of the length given back.
/// Working out a level as it is needed costs less than the launch that would store it.
pub fn stored_part(longest: i64) -> i64 {
    longest / FAN
}

/// The number of nodes in each of those levels, over `places` places.
pub fn used_levels(places: i64, longest: i64) -> impl Iterator<Item = i64> {
    level_sizes(places).take(level_count(longest) as usize)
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
    pub variant: Variant,
    pub space: &'a Space<'a>,
    pieces: i64,
    transposed: bool,
}

impl<'a> Strips<'a> {
    /// The space's second view holds the terms. `data` are the views that hold numbers.
    pub fn new(
        tuning: &Tuning,
        program: &'static Program,
        kind: (DType, Mode),
        space: &'a Space<'a>,
        data: &[usize],
    ) -> Self {
        let stored: ArrayVec<_, 3> = data.iter().map(|&view| space.stored(view)).collect();
        Self::for_codes(tuning, program, kind, space, &stored)
    }

    /// The same, given the `stored` codes of those views.
    pub fn for_codes(
        tuning: &Tuning,
        program: &'static Program,
        kind: (DType, Mode),
        space: &'a Space<'a>,
        stored: &[u64],
    ) -> Self {
        let width = space.column.extent;
        let variant = tuning.computing(program, kind, stored, |wide| width >= wide.lanes && space.has_dense_rows(1));
        Self { variant, space, pieces: div_up(width, variant.lanes), transposed: space.is_transposed(1) }
    }

    /// The same strips for another program that has the same mode, and vectors of the same size.
    pub fn for_program(&self, tuning: &Tuning, program: &'static Program) -> Self {
        let Variant { dtype, mode, lanes, .. } = self.variant;
        Self { variant: tuning.variant(program, dtype, mode, lanes > 1), ..*self }
    }

    /// For a kernel that has its own way to cut a row into `pieces`.
    pub fn of_pieces(variant: Variant, space: &'a Space<'a>, pieces: i64) -> Self {
        Self { variant, space, pieces, transposed: false }
    }

    /// Launches a kernel on a grid of `rows` rows, each of which joins about `terms` terms.
    pub fn launch<Block: ParameterBlock>(
        &self,
        call: &Call,
        rows: i64,
        terms: i64,
        block: impl FnOnce(Grid) -> Block,
    ) -> Result<()> {
        self.launch_at_cost(call, rows, self.variant.lanes.max(4) * terms, block)
    }

    /// The same where each piece of a row is worth `cost` elements of work.
    pub fn launch_at_cost<Block: ParameterBlock>(
        &self,
        call: &Call,
        rows: i64,
        cost: i64,
        block: impl FnOnce(Grid) -> Block,
    ) -> Result<()> {
        let space = self.space.with_rows(rows);
        let strip = self.variant.strip;
        let panel = (self.transposed || strip > 1).then_some(strip);
        let grid = Grid::new(&space, Cut::new(call.tuning, &space, self.pieces, cost, panel));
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

    /// Launches a group for every `FAN` of `rows`, and as many pieces as it has work-items for.
    pub fn launch_siblings<Block: ParameterBlock>(
        &self,
        call: &Call,
        rows: i64,
        block: impl FnOnce(Grid) -> Block,
    ) -> Result<()> {
        let across = if self.transposed { 1 } else { div_up(call.group_size(&self.variant)?, FAN) };
        let cut = Cut { tile_pieces: across.min(self.pieces), ..Cut::finest(self.pieces) };
        let grid = Grid::new(&self.space.with_rows(div_up(rows, FAN)), cut);
        call.launch_groups(&self.variant, grid.tiles, &block(grid))
    }

    /// For `launch_siblings` on a GPU, whose groups each build `FAN` nodes at a time.
    pub fn rows_to_keep_busy(&self, call: &Call) -> i64 {
        let tuning = call.tuning;
        let groups_across = div_up(self.breadth() * FAN, call.tuning.dialect.group);
        if tuning.is_gpu() {
            FAN * div_up(tuning.busy_groups / 2, groups_across).max(1)
        } else {
            64 * FAN * tuning.busy_groups
        }
    }

    /// Launches a group for as many runs of about `terms` terms as staged.cl holds at once.
    pub fn launch_staged<Block: ParameterBlock>(
        &self,
        call: &Call,
        rows: i64,
        terms: i64,
        block: impl FnOnce(Grid) -> Block,
    ) -> Result<()> {
        let blocks = call.group_size(&self.variant)?;
        let tile_rows = (blocks * FAN / (terms + terms / 8 + FAN / 2).max(FAN)).clamp(1, blocks);
        let grid = Grid::new(&self.space.with_rows(rows), Cut { tile_rows, ..Cut::finest(1) });
        call.launch_groups(&self.variant, grid.tiles, &block(grid))
    }

    /// The vectors in one row of all the matrices.
    fn breadth(&self) -> i64 {
        self.space.matrices() * self.pieces
    }

    /// Of one row of partials, in all the matrices.
    pub fn row_bytes(&self) -> i64 {
        let Variant { dtype, mode, lanes, .. } = self.variant;
        self.breadth() * lanes * (dtype.number_size() * (1 + mode.extras) + 8 * i64::from(mode.keeps_positions))
    }
}
