//! `all_spans_grad`.

use super::all_pooled::{AllOf, all_pooled_grad};
use super::complex::{is_complex_sum, optional_parts, parts};
use super::gradients::Gradients;
use super::sequences::Sequences;
use super::terms::gradient_input;
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::declare::Pointer;
use crate::kernel::dtype::DType;
use crate::kernel::program::{Mode, Variant};
use crate::kernel::shared::{Grid, IN_FLIGHT};
use crate::kernel::span::{ALL_SPANS_GRAD, AllSpansGrad, CountBeaten, ROWS_BEATEN, Workspace};
use crate::layout::grid::{Cut, div_up};
use crate::layout::space::Space;
use crate::layout::tuning::Tuning;
use crate::ops::primitive::reshape::run_reshaped;
use crate::runtime::Access::{Read, Write};
use crate::runtime::context::Context;

/// A term passes through two sums of up to `max_width` terms. Past this width their rounding could
/// exceed the promised bound, so they are compensated.
const WIDEST_PLAIN: i64 = 128;
/// The kernel here costs every row the widest width. Listing a span and sorting its blocks costs about this.
const WIDTHS_FOR_A_LIST: i64 = 512;

pub fn all_spans_grad(context: &Context, grad: &View, x: Option<&View>, all: AllOf, wanted: Gradients) -> Result<()> {
    let like = wanted.model(x)?;
    all.gaps.expect_fit_for(like)?;
    if is_complex_sum(all.op, like) {
        let all = AllOf { axis: Sequences::of(like, all.axis, all.op)?.axis(), ..all };
        let x = optional_parts(x)?;
        let of_rows = optional_parts(wanted.x)?;
        return all_spans_grad(context, &parts(grad)?, x.as_ref(), all, Gradients { x: of_rows.as_ref(), ..wanted });
    }
    let are_few = all.widths.max / WIDTHS_FOR_A_LIST > all.widths.max.saturating_sub(all.widths.min);
    let (Some(out), None, false) = (wanted.x, wanted.factors, !all.can_run(0) || are_few) else {
        return all_pooled_grad(context, grad, x, all, wanted);
    };
    let AllOf { widths, op, axis, .. } = all;
    let sequences = Sequences::of(x.unwrap_or(out), axis, op)?;
    let x = gradient_input(x, out, op, false)?;
    let work = wanted.work(op, [grad, &x], all.pooling())?;
    let lengths = widths.check_arrays(&sequences, grad, all.lengths)?;
    let results = sequences.matrices(&widths.axes(sequences.length)?);
    let rows = sequences.matrices(&[sequences.length]);
    let arrays = [(out, Write, &*rows), (grad, Read, &results), (&x, Read, &rows), (&lengths, Read, &lengths.shape)];
    run_reshaped(context, "all_spans_grad", arrays, |call, [out, grad, x, lengths]| {
        call.expect_work(work, &[grad, x, out])?;
        let mut in_kernel = widths.prepare(call, sequences.length, lengths)?;
        let spans = in_kernel.take_matrices(grad);
        if out.is_empty() {
            return Ok(());
        }
        let tuning = call.tuning;
        let dtype = work.dtype;
        let extreme = op.is_extreme();
        let flag = DType::word(dtype.number_size());
        let beaten = if extreme { call.scratch_array(flag, &out.shape)? } else { sequences.absent() };
        let mut space = Space::batched(&[out, &spans, x, lengths, &beaten]);
        if space.column.extent == 1 && !tuning.is_gpu() {
            // Lets vectors run on from one row into the next.
            space.column.strides = space.row.strides;
        }
        let wide = space.has_dense_rows(1) && space.starts_rows_on(1, 16);
        let kind = (dtype, op.running_mode());
        let variant = tuning.computing(&ALL_SPANS_GRAD, kind, &[space.stored(0), space.stored(1)], |_| wide);
        let widest = widths.max.min(sequences.length);
        let compensated = widths.max > WIDEST_PLAIN && dtype.is_float();
        let grad = space.data(1);
        let beaten = space.operand(4);
        if extreme {
            let variant = tuning.computing(&ROWS_BEATEN, (dtype, Mode::PLAIN), &[space.stored(2)], |_| wide);
            let grid = Grid::of_pieces(tuning, &space, variant.lanes, 8);
            call.launch(
                &variant,
                grid.tiles,
                &CountBeaten { grid, x: space.data(2), max_width: widest, op: work.op(op), beaten },
            )?;
        }

        let grid = choose_tiles(tuning, &space, &variant, call.group_size(&variant)?, widest, compensated);
        let mut block = AllSpansGrad {
            grid,
            gate: call.gate(),
            widths: in_kernel,
            lengths: space.indexes(3),
            grad,
            out: space.data(0),
            beaten,
            op,
            compensated: compensated.into(),
            workspace: Workspace { rows: Pointer::UNUSED, room: 0, workers: 0, joined: 0 },
        };
        if tuning.is_gpu() {
            return call.launch_groups(&variant, grid.tiles, &block);
        }
        let joined = grid.tile_pieces >= grid.pieces && grad.at.layout.row == grid.width * grad.at.layout.column;
        let pitch = if joined { grid.width } else { grid.tile_pieces * variant.lanes };
        let touched = (grid.tile_rows + 2 * widest).min(sequences.length);
        let room = (div_up(touched * pitch, variant.lanes) + 1) * variant.lanes;
        let workers = grid.tiles.min(tuning.busy_groups);
        let rows = call.scratch(&[workers, 1 + i64::from(compensated), room], dtype.number_size())?;
        block.workspace = Workspace { rows: rows.pointer(), room, workers, joined: joined.into() };
        call.launch_groups(&variant, workers, &block)
    })
}

/// Tall tiles reread the fewest gradients, but there must be enough of them to fill the device.
fn choose_tiles(tuning: &Tuning, space: &Space, variant: &Variant, group: i64, widest: i64, compensated: bool) -> Grid {
    let pieces = div_up(space.column.extent, variant.lanes);
    let side = match tuning.is_gpu() {
        true => 1 << pieces.min(group).min(8).ilog2(),
        false => div_up(pieces, div_up(pieces, variant.strip)),
    };
    let row_bytes = side * variant.lanes * variant.dtype.number_size() * (1 + i64::from(compensated));
    let fitting = tuning.figures.gradient_tile_bytes / row_bytes;
    // A tile must fit a GPU's local memory, and should fit a CPU's cache.
    let (lowest, tallest) =
        if tuning.is_gpu() { (IN_FLIGHT * group / side, fitting) } else { (4 * widest, fitting.max(16 * widest)) };
    let for_balance = space.row.extent * space.matrices() * div_up(pieces, side) / tuning.busy_groups;
    let tile_rows = for_balance.max(lowest).min(tallest);
    Grid::new(space, Cut { pieces, tile_rows, tile_pieces: side, panel_width: None })
}
