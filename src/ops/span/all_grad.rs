//! `all_spans_grad`.

use super::widths::Widths;
use super::{Sequences, gradient_input, width_sources};
use crate::call::Argument;
use crate::context::Context;
use crate::dtype::DType;
use crate::error::Result;
use crate::grid::{Cut, Grid, div_up};
use crate::ops::Op;
use crate::placement::Access::{Read, Write};
use crate::program::{Program, Variant, Vectors};
use crate::space::Space;
use crate::tuning::Tuning;
use crate::view::View;

pub static GRAD: Program = Program {
    name: "all_spans_grad",
    source: width_sources!("span/all_spans_grad"),
    types: DType::NUMBERS,
    modes: &["SUM", "EXTREME"],
    vectors: Vectors::Walking,
    cpu_strip: 128,
};

/// A term passes through two sums of up to `max_width` terms. Past this width their rounding could
/// exceed the promised bound, so they are compensated.
const WIDEST_PLAIN: i64 = 128;

pub fn all_spans_grad(
    context: &Context,
    grad: &View,
    x: Option<&View>,
    lengths: Option<&View>,
    out: &View,
    widths: Widths,
    op: Op,
) -> Result<()> {
    let x = gradient_input(x, out, op)?;
    let sequences = Sequences::of(context, out, op)?;
    grad.expect_type_of(out)?;
    let lengths = widths.check_arrays(&sequences, grad, lengths)?;
    let [out, grad, x] = [out, grad, &x].map(|view| sequences.matrices(view));
    let arrays = [(&out, Write), (&grad, Read), (&x, Read), (&lengths, Read)];
    context.run("all_spans_grad", arrays, |call, [out, grad, x, lengths]| {
        let (spans, in_kernel) = widths.prepare(call, sequences.length, grad, lengths)?;
        if out.is_empty() {
            return Ok(());
        }
        let (tuning, dtype, extreme) = (call.tuning, out.dtype, op.is_extreme());
        let flag = DType::word(dtype.number_size());
        let reaches = if extreme { call.scratch_array(flag, &out.shape)? } else { sequences.absent() };
        let space = Space::batched(&[out, &spans, x, lengths, &reaches]);
        let wide = space.column.strides[1] == dtype.size() && space.operand(1).starts_rows_on(16);
        let variant = GRAD.variant(tuning, dtype, if extreme { "EXTREME" } else { "SUM" }, wide);
        let (op, widest, gate) = (op as i64, widths.max.min(sequences.length), call.gate());
        let compensated = widths.max > WIDEST_PLAIN && dtype.is_float();
        let [out, grad, x, lengths, reaches] = [0, 1, 2, 3, 4].map(|view| space.operand(view));
        if extreme {
            let grid = Grid::of_pieces(tuning, &space, variant.lanes, 8);
            call.launch(variant, "find_reach", grid.tiles, &[&grid, &x, &widest, &op, &reaches])?;
        }

        let grid = choose_tiles(tuning, &space, variant, widest, compensated);
        let arguments: &[&dyn Argument] =
            &[&grid, &gate, &in_kernel, &lengths, &grad, &out, &reaches, &op, &compensated];
        if tuning.is_gpu() {
            return call.launch_groups(variant, "all_spans_grad", grid.tiles, arguments);
        }
        let joined = grid.tile_pieces >= grid.pieces && grad.layout.row == grid.width * grad.layout.column;
        let pitch = if joined { grid.width } else { grid.tile_pieces * variant.lanes };
        let touched = (grid.tile_rows + 2 * widest).min(sequences.length);
        let (room, workers) =
            ((div_up(touched * pitch, variant.lanes) + 1) * variant.lanes, grid.tiles.min(tuning.busy_groups));
        let rows = call.scratch(&[workers, 1 + i64::from(compensated), room], dtype.number_size())?;
        call.launch_groups(variant, "all_spans_grad", workers, &[&arguments, &joined, &rows, &room])
    })
}

/// Tall tiles reread the fewest gradients, but there must be enough of them to fill the device.
fn choose_tiles(tuning: &Tuning, space: &Space, variant: Variant, widest: i64, compensated: bool) -> Grid {
    let pieces = div_up(space.column.extent, variant.lanes);
    let side = tuning.pick(1 << pieces.min(tuning.group).min(4).ilog2(), div_up(pieces, div_up(pieces, variant.strip)));
    let row_bytes = side * variant.lanes * variant.dtype.number_size() * (1 + i64::from(compensated));
    let lowest = tuning.pick(tuning.group / side, 4 * widest);
    // A tile must fit a GPU's local memory, and should fit a CPU's cache.
    let tallest = tuning.pick(16384 / row_bytes, ((256 << 10) / row_bytes).max(16 * widest));
    let for_balance = space.row.extent * space.matrices() * div_up(pieces, side) / tuning.busy_groups;
    let tile_rows = for_balance.max(lowest).min(tallest);
    Grid::new(space, Cut { pieces, tile_rows, tile_pieces: side, panel_width: None })
}
