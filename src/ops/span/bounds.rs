//! The starts and ends of given spans.

use super::Sequences;
use crate::call::{Argument, Arguments, Call};
use crate::dtype::DType;
use crate::error::{Error, Result, error};
use crate::fault::Position;
use crate::grid::{Cut, Grid, Shares};
use crate::program::{PLAIN, Program, sources};
use crate::space::{Operand, Space};
use crate::view::View;

pub static PREPARE: Program = Program {
    name: "span_prepare",
    source: sources!("shared/grid", "shared/group", "shared/fault", "shared/tree_order", "span/bounds", "span/prepare"),
    ..PLAIN
};

fn outside(position: Position, [start, end, length]: [i64; 3]) -> Error {
    error!(Index, "span {position} is [{start}, {end}), which is outside the sequence of length {length}")
}

/// Checks the shapes of starts and ends, and gives the number of spans in a sequence.
pub fn span_count(sequences: &Sequences, starts: &View, ends: &View) -> Result<i64> {
    starts.expect_rank(1.., "(spans,) or (..., spans)")?;
    let spans = starts.shape[starts.rank() - 1];
    for view in [starts, ends] {
        view.expect_type(DType::INDEXES)?;
        view.expect_rank(1.., "(spans,) or (..., spans)")?;
        view.expect_shape(&[&view.shape[..view.rank() - 1], &[spans]].concat())?;
        view.broadcast_to(&[&sequences.batch[..], &[spans]].concat())?;
    }
    Ok(spans)
}

/// Starts and ends on the device.
pub struct Bounds {
    /// As (..., spans, 1), with the batch's axes.
    pub views: [View; 2],
    /// The same, but a single list if the whole batch shares one.
    distinct: [View; 2],
    pub shared: bool,
    pub spans: i64,
    pub length: i64,
}

/// A kernel's `BOUNDS`.
pub struct BoundsArgument<'a> {
    pub operands: [Operand<'a>; 2],
    pub sizes: [i64; 2],
}

impl Argument for BoundsArgument<'_> {
    fn pass(&self, to: &mut Arguments) -> Result<()> {
        to.all(&[&self.operands[0], &self.operands[1], &self.sizes[0], &self.sizes[1]])
    }
}

impl Bounds {
    /// Stops the call if a span that is not empty leaves its sequence.
    pub fn checked(call: &mut Call, sequences: &Sequences, starts: &View, ends: &View) -> Result<Self> {
        let (spans, length) = (starts.shape[starts.rank() - 1], sequences.length);
        let shared = starts.rank() == 1 && ends.rank() == 1;
        let stretch = |batch: &[i64]| -> Result<[View; 2]> {
            let one = |view: &View| view.with_axis(view.rank(), 1).broadcast_to(&[batch, &[spans, 1]].concat());
            Ok([one(starts)?, one(ends)?])
        };
        let distinct = stretch(if shared { &[] } else { &sequences.batch })?;
        let bounds = Self { views: stretch(&sequences.batch)?, distinct, shared, spans, length };
        bounds.check(call)?;
        Ok(bounds)
    }

    fn check(&self, call: &mut Call) -> Result<()> {
        let space = self.distinct_space();
        let (grid, shares) = (Grid::of_elements(&space), Shares::even(call.tuning, 1, space.count()));
        let check = call.check(outside, if self.shared { 0 } else { self.spans })?;
        let arguments: [&dyn Argument; _] = [&check, &grid, &shares, &self.argument(&space, 0), &self.length];
        call.launch_groups(PREPARE.only(call.tuning), "check_spans", shares.per_list(), &arguments)
    }

    fn distinct_space(&self) -> Space<'_> {
        Space::batched(&self.distinct.each_ref())
    }

    pub fn lists(&self) -> i64 {
        self.distinct_space().matrices()
    }

    /// How far apart the sequences' data lie, where each distinct list has `each` items of it.
    pub fn list_stride(&self, each: i64) -> i64 {
        if self.shared { 0 } else { each }
    }

    /// Starts and ends are views `first` and the next of `space`.
    pub fn argument<'a>(&self, space: &Space<'a>, first: usize) -> BoundsArgument<'a> {
        let sizes = self.views.each_ref().map(|view| view.dtype.size());
        BoundsArgument { operands: [space.operand(first), space.operand(first + 1)], sizes }
    }

    /// Launches a kernel of prepare.cl over the distinct spans.
    pub fn for_each_span(&self, call: &mut Call, kernel: &'static str, arguments: &[&dyn Argument]) -> Result<()> {
        let space = self.distinct_space();
        let grid = Grid::new(&space, Cut::new(call.tuning, &space, 1, 8, None));
        let (gate, bounds) = (call.gate(), self.argument(&space, 0));
        call.launch(PREPARE.only(call.tuning), kernel, grid.tiles, &[&grid, &gate, &bounds, &self.length, &arguments])
    }
}
