//! Launches of the kernels built on strips (strip.cl) and the reduction tree (tree.cl).

use std::sync::Arc;

use crate::call::{Argument, Arguments, Call};
use crate::dtype::DType;
use crate::error::Result;
use crate::grid::{Cut, Grid, div_up};
use crate::memory::Memory;
use crate::program::{PLAIN, Program, Variant, Vectors, keeps_positions};
use crate::space::Space;
use crate::tuning::Tuning;

/// The sources of a kernel that works on strips.
macro_rules! strip_sources {
    ($($file:literal),+) => {
        $crate::program::sources!(
            "shared/grid", "shared/lanes", "shared/number", "shared/group", "shared/fault",
            "shared/strip", "shared/tree_order", "shared/tree", $($file),+
        )
    };
}
pub(crate) use strip_sources;

pub const REDUCING: Program = Program { types: DType::NUMBERS, vectors: Vectors::Strips, cpu_strip: 128, ..PLAIN };

pub const FAN: i64 = 32;

/// The number of nodes in each level, from level 1 up, over `terms` terms.
fn level_sizes(terms: i64) -> impl Iterator<Item = i64> {
    std::iter::successors(Some(terms / FAN), |nodes| Some(nodes / FAN)).take_while(|&nodes| nodes > 0)
}

pub fn node_count(terms: i64) -> i64 {
    level_sizes(terms).sum()
}

/// A kernel's `TABLE`: rows of partial results for each matrix of a stack.
pub struct Table {
    values: Arc<Memory>,
    positions: Option<Arc<Memory>>,
    rows: i64,
}

impl Argument for Table {
    fn pass(&self, to: &mut Arguments) -> Result<()> {
        to.all(&[&self.values, &self.positions, &self.rows])
    }
}

/// A space cut into strips, the same way for every kernel of one reduction.
pub struct Strips<'a> {
    variant: Variant,
    pub space: &'a Space<'a>,
    pieces: i64,
    positions: bool,
    transposed: bool,
}

impl<'a> Strips<'a> {
    /// The space's second view holds the terms.
    pub fn new(
        tuning: &Tuning,
        program: &'static Program,
        dtype: DType,
        mode: &'static str,
        space: &'a Space<'a>,
    ) -> Self {
        let width = space.column.extent;
        let wide = width >= program.variant(tuning, dtype, mode, true).lanes && space.column.strides[1] == dtype.size();
        let variant = program.variant(tuning, dtype, mode, wide);
        let (positions, transposed) = (keeps_positions(mode), space.is_transposed(1));
        Self { variant, space, pieces: div_up(width, variant.lanes), positions, transposed }
    }

    /// Launches a kernel that takes a grid of `rows` rows first. Each joins about `terms` terms.
    pub fn launch(
        &self,
        call: &mut Call,
        kernel: &'static str,
        rows: i64,
        terms: i64,
        arguments: &[&dyn Argument],
    ) -> Result<()> {
        let space = self.space.with_rows(rows);
        let Variant { lanes, strip, .. } = self.variant;
        let panel = (self.transposed || strip > 1).then_some(strip);
        let grid = Grid::new(&space, Cut::new(call.tuning, &space, self.pieces, lanes.max(4) * terms, panel));
        call.launch(self.variant, kernel, grid.tiles, &[&grid, &arguments])
    }

    pub fn table(&self, call: &mut Call, rows: i64) -> Result<Table> {
        let shape = [self.space.matrices(), rows, self.pieces * self.variant.lanes];
        let values = call.scratch(&shape, self.variant.dtype.number_size())?;
        let positions = self.positions.then(|| call.scratch(&shape, 8)).transpose()?;
        Ok(Table { values, positions, rows })
    }

    /// Runs the program's `build_level` over `terms` terms, for each level that a range of at most
    /// `longest` terms can use.
    pub fn build_tree(&self, call: &mut Call, terms: i64, longest: i64, arguments: &[&dyn Argument]) -> Result<Table> {
        let sizes = || level_sizes(terms).take(level_sizes(longest).count());
        let nodes = self.table(call, sizes().sum())?;
        for (level, rows) in (1i64..).zip(sizes()) {
            self.launch(call, "build_level", rows, FAN, &[&level, &nodes, &arguments])?;
        }
        Ok(nodes)
    }
}
