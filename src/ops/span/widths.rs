//! The spans of `all_spans`, and their two layouts.

use super::bounds::span_lists;
use super::sequences::Sequences;
use crate::array::view::{Dims, MAX_ELEMENTS, View, dims};
use crate::error::{Error, Result, ensure, error};
use crate::kernel::shared::{Grid, Shares};
use crate::kernel::span::{CheckLengths, ListBounds, PREPARE, SpanWidths};
use crate::layout::space::Space;
use crate::runtime::Access::Write;
use crate::runtime::call::Call;
use crate::runtime::context::Context;
use crate::runtime::fault::Position;

#[derive(Clone, Copy)]
pub struct Widths {
    pub min: i64,
    pub max: i64,
    pub padded: bool,
}

fn bad_length(position: Position, [value, length, _]: [i64; 3]) -> Error {
    error!(Index("lengths"), "lengths{position} is {value}; it must be from 0 to the sequences' length of {length}")
        .at(position.coordinates())
}

impl Widths {
    fn check(self) -> Result<()> {
        let Self { min, max, .. } = self;
        ensure!(min >= 1, Value("min_width"), "min_width is {min}; it must be at least 1");
        ensure!(max >= min, Value("max_width"), "max_width is {max}; it must be at least min_width, which is {min}");
        Ok(())
    }

    /// How many widths fit a sequence.
    fn fitting(self, length: i64) -> i64 {
        (self.max.min(length) - self.min + 1).max(0)
    }

    /// The number of spans in the packed layout.
    pub fn span_count(self, length: i64) -> Result<i64> {
        self.check()?;
        ensure!(length >= 0, Value("length"), "length is {length}; it cannot be negative");
        let widths = i128::from(self.fitting(length));
        let count = widths * i128::from(length - self.min + 1) - widths * (widths - 1) / 2;
        ensure!(count <= MAX_ELEMENTS.into(), Value, "there are {count} spans, which is past the limit of 2^56");
        Ok(count as i64)
    }

    /// The axes that the spans take in the layout.
    pub fn axes(self, length: i64) -> Result<Dims> {
        self.check()?;
        Ok(if self.padded { dims(&[length, self.max - self.min + 1]) } else { dims(&[self.span_count(length)?]) })
    }

    /// Checks the array that holds all the spans, and `lengths`, which it returns as a stack of
    /// single elements.
    pub(super) fn check_arrays<'a>(
        self,
        sequences: &Sequences,
        spans: &View,
        lengths: Option<&View<'a>>,
    ) -> Result<View<'a>> {
        spans.expect_shape(&sequences.shape_with(&self.axes(sequences.length)?))?;
        let Some(lengths) = lengths else { return Ok(sequences.absent()) };
        let lengths = lengths.as_indexes()?.broadcast_to(&sequences.batch)?;
        Ok(lengths.with_axis(lengths.rank(), 1).with_axis(lengths.rank(), 1))
    }

    /// Checks the lengths on the device.
    pub(super) fn prepare(self, call: &mut Call, length: i64, lengths: &View) -> Result<SpanWidths> {
        if lengths.index_size() > 0 {
            let space = Space::batched(&[lengths]);
            let check = call.check(bad_length, 0)?;
            let grid = Grid::of_elements(&space);
            let shares = Shares::for_check(call.tuning, space.count());
            let checking = CheckLengths { check, shares, grid, lengths: space.indexes(0), length };
            call.launch_groups(&call.tuning.only(&PREPARE), shares.per_list(), &checking)?;
        }
        // Widths past the length are all alike, and this keeps the kernels' products small.
        let min_width = self.min.min(length + 1);
        let max_width = if self.padded { min_width + (self.max - self.min) } else { self.max.min(length) };
        Ok(SpanWidths { length, min_width, max_width, padded: self.padded.into(), width_stride: 0 })
    }

    /// Fills the lists of starts and ends, (..., spans), with one for each of `lengths` if there are any.
    pub(super) fn list(call: &Call, widths: SpanWidths, lists: [&View; 2], lengths: Option<&View>) -> Result<()> {
        if lists[0].is_empty() {
            return Ok(());
        }
        let [starts, ends] = lists.map(|view| view.with_axis(view.rank(), 1));
        let mut shape = starts.shape;
        let absent = View::absent(&[1, 1]);
        shape[starts.rank() - 2] = widths.max_width - widths.min_width + 1;
        shape[starts.rank() - 1] = widths.length - if widths.padded == 0 { widths.min_width - 1 } else { 0 };
        let by_width = View::absent(&shape);
        let space = Space::batched(&[&by_width, &starts, &ends, lengths.unwrap_or(&absent)]);
        let grid = Grid::of_pieces(call.tuning, &space, 1, 1);
        let listing = ListBounds { grid, spans: span_lists(&space, 1), widths, lengths: space.indexes(3) };
        call.launch(&call.tuning.only(&PREPARE), grid.tiles, &listing)
    }
}

impl SpanWidths {
    /// Gives `spans` as a stack of matrices, without the padded layout's axis of widths, and notes
    /// how to find a width in it.
    pub(super) fn take_matrices<'a>(&mut self, spans: &View<'a>) -> View<'a> {
        let mut matrices = spans.clone();
        if self.padded != 0 {
            matrices.shape.remove(spans.rank() - 2);
            self.width_stride = matrices.strides.remove(spans.rank() - 2);
        }
        matrices
    }
}

pub fn span_bounds(context: &Context, length: i64, widths: Widths, starts: &View, ends: &View) -> Result<()> {
    let count = widths.span_count(length)?;
    ensure!(length <= MAX_ELEMENTS, Value("length"), "length is {length}, which is past the limit of 2^56");
    let starts = &*starts.as_room_for(length)?;
    let ends = &*ends.as_room_for(length)?;
    for view in [starts, ends] {
        view.expect_shape(&[count])?;
    }
    if count == 0 {
        return Ok(());
    }
    context.run("span_bounds", [(starts, Write), (ends, Write)], |call, [starts, ends]| {
        let widths = widths.prepare(call, length, &View::absent(&[1, 1]))?;
        Widths::list(call, widths, [starts, ends], None)
    })
}
