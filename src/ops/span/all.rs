//! `all_spans`.

use super::all_pooled::{AllOf, all_pooled};
use super::reduce::empty_result;
use super::sequences::Sequences;
use crate::array::view::{Storage, View};
use crate::error::{Kind, Result};
use crate::kernel::dtype::DType;
use crate::kernel::primitive::{EXTREME, FAN, FAN_BITS, SUM};
use crate::kernel::program::{Mode, Variant};
use crate::kernel::shared::{Divisor, Grid, Op};
use crate::kernel::span::{ALL_SPANS, AllSpans, SPAN_LEVELS, SlideNodes};
use crate::layout::grid::{Cut, div_up};
use crate::layout::space::Space;
use crate::layout::tuning::Tuning;
use crate::ops::primitive::reshape::run_reshaped;
use crate::runtime::Access::{Read, Write};
use crate::runtime::call::Call;
use crate::runtime::context::Context;
use crate::runtime::walk;

/// From this `min_width` on, the narrower widths cost more than the nodes that skip them.
const NARROWEST_SKIPPED: i64 = 128;

pub fn all_spans(context: &Context, x: &View, all: AllOf, empty: Option<u64>, out: &View) -> Result<()> {
    if all.is_pooled() {
        return all_pooled(context, x, all, empty, out);
    }
    let (AllOf { widths, op, .. }, sequences) = (all, Sequences::of(x, all.axis, all.op)?);
    out.expect_type_of(x)?;
    let lengths = widths.check_arrays(&sequences, out, all.lengths)?;
    let (results, rows) =
        (sequences.matrices(&widths.axes(sequences.length)?), sequences.matrices(&[sequences.length]));
    let arrays = [(out, Write, &*results), (x, Read, &rows), (&lengths, Read, &lengths.shape)];
    run_reshaped(context, "all_spans", arrays, |call, [out, x, lengths]| {
        call.expect_arithmetic(x)?;
        let mut in_kernel = widths.prepare(call, sequences.length, lengths)?;
        let spans = in_kernel.take_matrices(out);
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
        let (skips, skippable) =
            ((NARROWEST_SKIPPED..=sequences.length).contains(&widths.min), (widths.min - 1) / FAN * FAN);
        let (skipped, (nodes, level_stride)) = match skips.then(|| slide_nodes(call, &x, op, skippable)) {
            // The nodes only save time, so a device with no room for them does without.
            Some(Err(cause)) if cause.kind != Kind::Memory => return Err(cause),
            Some(Ok(nodes)) => (skippable, nodes),
            _ => (0, (sequences.absent(), 0)),
        };
        let mut space = Space::batched(&[&spans, &x, lengths, &nodes]).with_rows(starts);
        let features = space.column.extent;
        if !widths.padded {
            join_starts_and_features(&mut space);
        }
        let (variant, grid) = choose_launch(call.tuning, &space, x.dtype, op, in_kernel.max_width - skipped);
        let vector = variant.lanes * x.dtype.size();
        let is_steady = op != Op::Mean && in_kernel.width_stride % vector == 0;
        let block = AllSpans {
            grid,
            gate: call.gate(),
            widths: in_kernel,
            lengths: space.indexes(2),
            x: space.operand(1),
            out: space.operand(0),
            features: Divisor::new(features),
            is_steady: is_steady.into(),
            op,
            empty: empty.unwrap_or_else(|| empty_result(op, out.dtype)),
            tier: call.tuning.tier(out.count() * out.dtype.size(), true),
            skipped,
            nodes: space.operand(3),
            level_stride,
        };
        call.launch(&variant, grid.tiles, &block)
    })
}

/// Makes the nodes that start at every row of x, in each level that `width` can use. Gives level 1,
/// and the bytes from one level to the next.
fn slide_nodes(call: &mut Call, x: &View, op: Op, width: i64) -> Result<(View<'static>, i64)> {
    let levels = (i64::from(width.ilog2()) / FAN_BITS).min(SPAN_LEVELS);
    let (dtype, length) = (DType::word(x.dtype.number_size()), x.shape[x.rank() - 2]);
    let (memory, stride) = (call.scratch(&[levels, x.count()], dtype.size())?, x.count() * dtype.size());
    let of_level = |level: i64| View {
        offset: (level - 1) * stride,
        ..View::dense("nodes", Storage::Device(memory.clone()), dtype, &x.shape)
    };
    for level in 1..=levels {
        let (nodes, below, apart) = (of_level(level), of_level(level - 1), FAN.pow(level as u32 - 1));
        let mut space =
            Space::batched(&[&nodes, if level == 1 { x } else { &below }]).with_rows(length - FAN * apart + 1);
        join_starts_and_features(&mut space);
        let variant = call.tuning.variant(&ALL_SPANS, x.dtype, mode_of(op), false);
        let grid = Grid::of_pieces(call.tuning, &space, variant.lanes, FAN);
        call.launch(
            &variant,
            grid.tiles,
            &SlideNodes { grid, nodes: space.operand(0), below: space.operand(1), apart, op },
        )?;
    }
    Ok((of_level(1), stride))
}

fn mode_of(op: Op) -> Mode {
    if op.is_extreme() { EXTREME } else { SUM }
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
    let mode = mode_of(op);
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
