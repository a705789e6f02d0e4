//! `all_spans`.

use super::widths::Widths;
use super::{Sequences, width_sources};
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
use crate::walk;

pub static ALL_SPANS: Program = Program {
    name: "all_spans",
    source: width_sources!("span/all_spans"),
    types: DType::NUMBERS,
    modes: &["SUM", "EXTREME"],
    vectors: Vectors::Walking,
    cpu_strip: 64,
};

pub fn all_spans(
    context: &Context,
    x: &View,
    lengths: Option<&View>,
    out: &View,
    widths: Widths,
    op: Op,
    empty: u64,
) -> Result<()> {
    let sequences = Sequences::of(context, x, op)?;
    out.expect_type_of(x)?;
    let lengths = widths.check_arrays(&sequences, out, lengths)?;
    let (x, out) = (sequences.matrices(x), sequences.matrices(out));
    context.run("all_spans", [(&out, Write), (&x, Read), (&lengths, Read)], |call, [out, x, lengths]| {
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
        let (gate, streaming) = (call.gate(), out.count() * out.dtype.size() > call.tuning.streaming_bytes);
        let [out, x, lengths] = [0, 1, 2].map(|view| space.operand(view));
        call.launch(
            variant,
            "all_spans",
            grid.tiles,
            &[&grid, &gate, &in_kernel, &lengths, &x, &out, &features, &(op as i64), &empty, &streaming],
        )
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
    let mode = if op.is_extreme() { "EXTREME" } else { "SUM" };
    let lanes = ALL_SPANS.variant(tuning, dtype, mode, true).lanes;
    let contiguous = space.column.extent >= lanes && space.column.strides[..2] == [dtype.size(); 2];
    // A GPU does better on coalesced scalars than on vectors that it has to take apart.
    let aligned = (0..2).all(|view| space.operand(view).starts_rows_on(16));
    let variant = ALL_SPANS.variant(tuning, dtype, mode, contiguous && aligned);
    // Strips are cut at the output's vector boundaries.
    let shift = if space.operand(0).starts_rows_on(variant.lanes * dtype.size()) { 0 } else { variant.lanes - 1 };
    let strips = div_up(space.column.extent + shift, variant.columns());
    (variant, Grid::new(space, Cut::new(tuning, space, strips, variant.columns().saturating_mul(widths), None)))
}
