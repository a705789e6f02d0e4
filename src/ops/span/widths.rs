//! The spans of `all_spans`, and their two layouts.

use bytemuck::{Pod, Zeroable};

use super::Sequences;
use super::bounds::{BoundsArgument, PREPARE};
use crate::call::{Call, by_value};
use crate::context::Context;
use crate::dtype::DType;
use crate::error::{Error, Result, ensure, error};
use crate::fault::Position;
use crate::grid::{Grid, Shares};
use crate::placement::Access::Write;
use crate::space::Space;
use crate::view::{MAX_ELEMENTS, View};

#[derive(Clone, Copy)]
pub struct Widths {
    pub min: i64,
    pub max: i64,
    pub padded: bool,
}

/// Mirrors widths.cl.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct KernelWidths {
    length: i64,
    pub min_width: i64,
    pub max_width: i64,
    padded: i64,
    width_stride: i64,
    length_size: i64,
}

by_value!(KernelWidths);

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
    pub(super) fn check_arrays(self, sequences: &Sequences, spans: &View, lengths: Option<&View>) -> Result<View> {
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
    pub(super) fn prepare(
        self,
        call: &mut Call,
        length: i64,
        spans: &View,
        lengths: &View,
    ) -> Result<(View, KernelWidths)> {
        let length_size = if lengths.memory().is_some() { lengths.dtype.size() } else { 0 };
        if length_size > 0 {
            let (space, check) = (Space::batched(&[lengths]), call.check(bad_length, 0)?);
            let (grid, shares) = (Grid::of_elements(&space), Shares::even(call.tuning, 1, space.count()));
            let variant = PREPARE.only(call.tuning);
            call.launch_groups(
                variant,
                "check_lengths",
                shares.per_list(),
                &[&check, &grid, &shares, &space.operand(0), &length_size, &length],
            )?;
        }
        // Widths past the length are all alike, and this keeps the kernels' products small.
        let min_width = self.min.min(length + 1);
        let (mut matrices, mut max_width, mut width_stride) = (spans.clone(), self.max.min(length), 0);
        if self.padded {
            max_width = min_width + matrices.shape.remove(spans.rank() - 2) - 1;
            width_stride = matrices.strides.remove(spans.rank() - 2);
        }
        Ok((
            matrices,
            KernelWidths { length, min_width, max_width, padded: self.padded.into(), width_stride, length_size },
        ))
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
        let lists = Space::batched(&columns.each_ref());
        let bounds = BoundsArgument {
            operands: [lists.operand(0), lists.operand(1)],
            sizes: [starts.dtype.size(), ends.dtype.size()],
        };
        let table = View::absent(&[widths.fitting(length), length - widths.min + 1]);
        let grid = Grid::of_pieces(call.tuning, &Space::batched(&[&table]), 1, 1);
        call.launch(PREPARE.only(call.tuning), "list_bounds", grid.tiles, &[&grid, &bounds, &length, &widths.min])
    })
}
