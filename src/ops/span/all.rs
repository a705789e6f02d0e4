//! `all_spans`.

use super::sequences::Sequences;
use super::widths::Widths;
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::dtype::DType;
use crate::kernel::primitive::{EXTREME, SUM};
use crate::kernel::program::Variant;
use crate::kernel::shared::{Grid, Op};
use crate::kernel::span::{ALL_SPANS, AllSpans};
use crate::layout::grid::{Cut, div_up};
use crate::layout::space::Space;
use crate::layout::tuning::Tuning;
use crate::runtime::Access::{Read, Write};
use crate::runtime::context::Context;
use crate::runtime::walk;

pub fn all_spans(
    context: &Context,
    x: &View,
    lengths: Option<&View>,
    out: &View,
    widths: Widths,
    op: Op,
    empty: u64,
) -> Result<()> {
    let sequences = Sequences::of(x, op)?;
    out.expect_type_of(x)?;
    let lengths = widths.check_arrays(&sequences, out, lengths)?;
    let (x, out) = (sequences.matrices(x), sequences.matrices(out));
    context.run("all_spans", [(&out, Write), (&x, Read), (&lengths, Read)], |call, [out, x, lengths]| {
        call.expect_arithmetic(x)?;
        let (spans, in_kernel) = widths.prepare(call, sequences.length, out, lengths)?;
        if out.is_empty() {
            return Ok(());
        }
        // x is read once for each width, and a CPU would gather every vector of it each time.
        let mut x = x.clone();
        if !call.tuning.is_gpu() && Space::batched(&[&x]).is_transposed(0) {
            let dense = call.scratch_array(x.dtype, &x.shape)?;
            walk::copy(call, &dense, &x)?;
            x = dense;
        }
        let starts = sequences.length - if widths.padded { 0 } else { widths.min - 1 };
        let mut space = Space::batched(&[&spans, &x, lengths]).with_rows(starts);
        let features = space.column.extent;
        if !widths.padded {
            join_starts_and_features(&mut space);
        }
        let (variant, grid) = choose_launch(call.tuning, &space, x.dtype, op, in_kernel.max_width);
        let block = AllSpans {
            grid,
            gate: call.gate(),
            widths: in_kernel,
            lengths: space.indexes(2),
            x: space.operand(1),
            out: space.operand(0),
            features,
            op,
            empty,
            tier: call.tuning.tier(out.count() * out.dtype.size(), true),
        };
        call.launch(&variant, grid.tiles, &block)
    })
}

/// Makes each sequence one long row, if in both out and x a row starts where the last one ends.
fn join_starts_and_features(space: &mut Space) {
    if space.column.extent == 1 {
        space.column.strides = space.row.strides;
    }
    if (0..2).all(|view| space.row.strides[view] == space.column.extent * space.column.strides[view]) {
        space.column.extent *= std::mem::replace(&mut space.row.extent, 1);
    }
}

fn choose_launch(tuning: &Tuning, space: &Space, dtype: DType, op: Op, widths: i64) -> (Variant, Grid) {
    let mode = if op.is_extreme() { EXTREME } else { SUM };
    let lanes = tuning.variant(&ALL_SPANS, dtype, mode, true).lanes;
    let contiguous = space.column.extent >= lanes && space.column.strides[..2] == [dtype.size(); 2];
    // A GPU does better on coalesced scalars than on vectors that it has to take apart.
    let aligned = (0..2).all(|view| space.starts_rows_on(view, 16));
    let variant = tuning.variant(&ALL_SPANS, dtype, mode, contiguous && aligned);
    // Strips are cut at the output's vector boundaries.
    let shift = if space.starts_rows_on(0, variant.lanes * dtype.size()) { 0 } else { variant.lanes - 1 };
    let strips = div_up(space.column.extent + shift, variant.columns());
    (variant, Grid::new(space, Cut::new(tuning, space, strips, variant.columns().saturating_mul(widths), None)))
}
