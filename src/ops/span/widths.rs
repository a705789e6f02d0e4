//! The spans of `all_spans`, and their two layouts.

use super::bounds::span_lists;
use super::sequences::Sequences;
use crate::array::view::{MAX_ELEMENTS, View};
use crate::error::{Error, Result, ensure, error};
use crate::kernel::dtype::DType;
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
    error!(Index, "lengths{position} is {value}; it must be from 0 to the sequences' length of {length}")
}

impl Widths {
    fn check(self) -> Result<()> {
        let Self { min, max, .. } = self;
        ensure!(min >= 1, Value, "min_width is {min}; it must be at least 1");
        ensure!(max >= min, Value, "max_width is {max}; it must be at least min_width, which is {min}");
        Ok(())
    }

    /// How many widths fit a sequence.
    fn fitting(self, length: i64) -> i64 {
        (self.max.min(length) - self.min + 1).max(0)
    }

    /// The number of spans in the packed layout.
    pub fn span_count(self, length: i64) -> Result<i64> {
        self.check()?;
        ensure!(length >= 0, Value, "length is {length}; it cannot be negative");
        let widths = i128::from(self.fitting(length));
        let count = widths * i128::from(length - self.min + 1) - widths * (widths - 1) / 2;
        ensure!(count <= MAX_ELEMENTS.into(), Value, "there are {count} spans, which is past the limit of 2^56");
        Ok(count as i64)
    }

    /// Checks the array that holds all the spans, and `lengths`, which it returns as a stack of
    /// single elements.
    pub(super) fn check_arrays<'a>(
        self,
        sequences: &Sequences,
        spans: &View,
        lengths: Option<&View<'a>>,
    ) -> Result<View<'a>> {
        self.check()?;
        spans.expect_shape(&match self.padded {
            true => sequences.shape_with(&[sequences.length, self.max - self.min + 1]),
            false => sequences.shape_with(&[self.span_count(sequences.length)?]),
        })?;
        let Some(lengths) = lengths else { return Ok(sequences.absent()) };
        lengths.expect_type(DType::INDEXES)?;
        let lengths = lengths.broadcast_to(&sequences.batch)?;
        Ok(lengths.with_axis(lengths.rank(), 1).with_axis(lengths.rank(), 1))
    }

    /// Checks the lengths on the device. Gives `spans` as a stack of matrices, without the padded
    /// layout's axis of widths, and what a kernel needs to find a width in it.
    pub(super) fn prepare<'a>(
        self,
        call: &mut Call,
        length: i64,
        spans: &View<'a>,
        lengths: &View,
    ) -> Result<(View<'a>, SpanWidths)> {
        if lengths.index_size() > 0 {
            let (space, check) = (Space::batched(&[lengths]), call.check(bad_length, 0)?);
            let (grid, shares) = (Grid::of_elements(&space), Shares::for_check(call.tuning, space.count()));
            let checking = CheckLengths { check, shares, grid, lengths: space.indexes(0), length };
            call.launch_groups(&call.tuning.only(&PREPARE), shares.per_list(), &checking)?;
        }
        // Widths past the length are all alike, and this keeps the kernels' products small.
        let min_width = self.min.min(length + 1);
        let (mut matrices, mut max_width, mut width_stride) = (spans.clone(), self.max.min(length), 0);
        if self.padded {
            max_width = min_width + matrices.shape.remove(spans.rank() - 2) - 1;
            width_stride = matrices.strides.remove(spans.rank() - 2);
        }
        Ok((matrices, SpanWidths { length, min_width, max_width, padded: self.padded.into(), width_stride }))
    }
}

pub fn span_bounds(context: &Context, length: i64, widths: Widths, starts: &View, ends: &View) -> Result<()> {
    let count = widths.span_count(length)?;
    for view in [starts, ends] {
        view.expect_room_for(length)?;
        view.expect_shape(&[count])?;
    }
    if count == 0 {
        return Ok(());
    }
    context.run("span_bounds", [(starts, Write), (ends, Write)], |call, [starts, ends]| {
        let columns = [starts, ends].map(|view| view.with_axis(1, 1));
        let spans = span_lists(&Space::batched(&columns.each_ref()), 0);
        let grid = Grid::of_matrix(call.tuning, widths.fitting(length), length - widths.min + 1, 1);
        call.launch(&call.tuning.only(&PREPARE), grid.tiles, &ListBounds { grid, spans, length, min_width: widths.min })
    })
}
