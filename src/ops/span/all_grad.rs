//! `all_spans_grad`.

use super::widths::Widths;
use super::{Sequences, gradient_input};
use crate::context::Context;
use crate::error::Result;
use crate::grid::{Cut, Grid, div_up};
use crate::ops::Op;
use crate::ops::primitive::tree::{REDUCING, Strips, strip_sources};
use crate::placement::Access::{Read, Write};
use crate::program::Program;
use crate::space::Space;
use crate::tuning::Tuning;
use crate::view::View;

pub static GRAD: Program = Program {
    name: "all_spans_grad",
    source: strip_sources!("span/bounds", "span/widths", "span/all_spans_grad"),
    modes: &["SUM", "EXTREME"],
    ..REDUCING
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
        let space = Space::batched(&[out, &spans, x, lengths]);
        let (mode, terms) = if op.is_extreme() { ("EXTREME", &[1, 2][..]) } else { ("SUM", &[1][..]) };
        let strips = Strips::new(call.tuning, &GRAD, out.dtype, mode, &space, terms);
        let (op_code, widest) = (op as i64, widths.max.min(sequences.length));

        let reaches =
            op.is_extreme().then(|| strips.scratch(call, sequences.length, out.dtype.number_size())).transpose()?;
        if reaches.is_some() {
            strips.launch(
                call,
                "find_reach",
                sequences.length,
                widest,
                &[&space.operand(2), &widest, &op_code, &reaches],
            )?;
        }
        let compensated = widths.max > WIDEST_PLAIN && out.dtype.is_float();
        let (grid, gate) = (choose_tiles(call.tuning, &strips, widest, compensated), call.gate());
        let [out, grad, _, lengths] = [0, 1, 2, 3].map(|view| space.operand(view));
        call.launch_groups(
            strips.variant,
            "all_spans_grad",
            grid.tiles,
            &[&grid, &gate, &in_kernel, &lengths, &grad, &out, &op_code, &compensated, &reaches],
        )
    })
}

/// Tall tiles reread the fewest gradients, but there must be enough of them to fill the device.
fn choose_tiles(tuning: &Tuning, strips: &Strips, widest: i64, compensated: bool) -> Grid {
    let Strips { variant, space, count, .. } = *strips;
    let side = 1 << count.min(tuning.group).min(4).ilog2();
    let row_bytes = side * variant.columns() * variant.dtype.number_size() * (1 + i64::from(compensated));
    let tallest = tuning.pick(16384, 32768) / row_bytes;
    let for_balance = space.row.extent * space.matrices() * div_up(count, side) / tuning.busy_groups;
    let tile_rows = for_balance.max(tuning.pick(tuning.group / side, 4 * widest)).min(tallest);
    Grid::new(space, Cut { pieces: count, tile_rows, tile_pieces: side, panel_width: None })
}
