//! `all_spans`. Where the op allows, a work-item takes one start and grows its span a row at a time, so each result
//! costs one join (all_spans.cl). `all_pooled` has the general path.

use super::all_pooled::{AllOf, all_pooled};
use super::complex::{self, is_complex_sum, parts};
use super::reduce::Reduction;
use super::sequences::Sequences;
use super::widths::Widths;
use crate::array::view::{Storage, View};
use crate::error::{ErrorKind, Result};
use crate::kernel::dtype::DType;
use crate::kernel::primitive::{FAN, FAN_BITS};
use crate::kernel::program::Variant;
use crate::kernel::reductions::Op;
use crate::kernel::shared::{Divisor, Grid};
use crate::kernel::span::{ALL_SPANS, AllSpans, SPAN_LEVELS, SlideNodes};
use crate::layout::grid::{Cut, div_up};
use crate::layout::path::{Fit, Path};
use crate::layout::space::Space;
use crate::layout::tuning::Tuning;
use crate::ops::primitive::reshape::run_reshaped;
use crate::ops::scaled::expect_result;
use crate::runtime::Access::{Read, Write};
use crate::runtime::call::Call;
use crate::runtime::context::Context;
use crate::runtime::conversion::convert;

pub fn all_spans(context: &Context, x: &View, all: AllOf, empty: Option<u64>, out: &View) -> Result<()> {
    let AllOf { widths, op, .. } = all;
    let sequences = Sequences::of(x, all.axis, all.op)?;
    all.gaps.expect_fit_for(x)?;
    if is_complex_sum(op, x) {
        complex::expect_zero(empty)?;
        return all_spans(context, &parts(x)?, AllOf { axis: sequences.axis(), ..all }, empty, &parts(out)?);
    }
    expect_result(op, x, out)?;
    let x = &*x.as_candidates_for(op, out);
    let tuning = context.device_for(x.memory().or(out.memory()))?.tuning();
    if !tuning.paths.allows(Path::RunningSpans, all.fit_of_running(&tuning, &sequences)) {
        return all_pooled(context, x, all, empty, out);
    }
    let work = all.pooling().work(op, x, &[Some(out)])?;
    let empty = Reduction { empty, ..Reduction::plain(op) }.outcome(work, 0, out).empty;
    let op = work.op(op);
    let lengths = widths.check_arrays(&sequences, out, all.lengths)?;
    let results = sequences.matrices(&widths.axes(sequences.length)?);
    let rows = sequences.matrices(&[sequences.length]);
    let arrays = [(out, Write, &*results), (x, Read, &rows), (&lengths, Read, &lengths.shape)];
    run_reshaped(context, "all_spans", arrays, |call, [out, x, lengths]| {
        call.take(Path::RunningSpans);
        call.expect_work(work, &[x, out])?;
        let mut in_kernel = widths.prepare(call, sequences.length, lengths)?;
        let spans = in_kernel.take_matrices(out);
        if out.is_empty() {
            return Ok(());
        }
        let x = easy_to_read(call, x, work.dtype, &spans, widths)?;
        let can_skip = (call.tuning.figures.narrowest_skipped..=sequences.length).contains(&widths.min);
        let skips = call.takes(Path::SkippedWidths, Fit::when(can_skip));
        let skippable = (widths.min - 1) / FAN * FAN;
        let (skipped, (nodes, level_stride)) = match skips.then(|| slide_nodes(call, &x, op, skippable)) {
            // The nodes only save time, so a device with no room for them does without.
            Some(Err(cause)) if cause.kind() != ErrorKind::Memory => return Err(cause),
            Some(Ok(nodes)) => (skippable, nodes),
            _ => (0, (sequences.absent(), 0)),
        };
        let space = stack(&[&spans, &x, lengths, &nodes], sequences.length, widths);
        let features = x.shape[x.rank() - 1];
        let (variant, grid) = choose_launch(call.tuning, &space, work.dtype, op, in_kernel.max_width - skipped);
        let vector = variant.lanes * x.dtype.size();
        let is_steady = op != Op::Mean && in_kernel.width_stride % vector == 0;
        let block = AllSpans {
            grid,
            gate: call.gate(),
            widths: in_kernel,
            lengths: space.indexes(2),
            x: space.operand(1),
            out: space.data(0),
            features: Divisor::new(features),
            is_steady: is_steady.into(),
            op,
            empty,
            tier: call.tuning.tier(out.count() * out.dtype.size(), true),
            skipped,
            nodes: space.operand(3),
            level_stride,
        };
        call.launch(&variant, grid.tiles, &block)
    })
}

/// x is read once for each width, so it is converted only once, and a CPU does not gather its vectors
/// each time. A GPU's vectors take halves as they are.
fn easy_to_read<'a>(call: &mut Call, x: &View<'a>, work: DType, spans: &View, widths: Widths) -> Result<View<'a>> {
    let tuning = call.tuning;
    let space = stack(&[spans, x], x.shape[x.rank() - 2], widths);
    let own = if widths.min < call.tuning.figures.narrowest_skipped {
        choose_launch(tuning, &space, work, Op::Sum, 1).0.dtype
    } else {
        work
    };
    if x.stored() == own.stored() && (tuning.is_gpu() || !Space::batched(&[x]).is_transposed(0)) {
        return Ok(x.clone());
    }
    let dense = call.scratch_array(work, &x.shape)?;
    convert(call, &dense, x).map(|()| dense)
}

/// The space of a sequence's starts. Its first two views are the spans and x.
fn stack<'a>(views: &[&'a View<'a>], length: i64, widths: Widths) -> Space<'a> {
    let mut space = Space::batched(views).with_rows(length - if widths.padded { 0 } else { widths.min - 1 });
    if !widths.padded {
        join_starts_and_features(&mut space);
    }
    space
}

/// Makes the nodes that start at every row of x, in each level that `width` can use. Gives level 1,
/// and the bytes from one level to the next.
fn slide_nodes(call: &mut Call, x: &View, op: Op, width: i64) -> Result<(View<'static>, i64)> {
    let levels = (i64::from(width.ilog2()) / FAN_BITS).min(SPAN_LEVELS);
    let dtype = x.dtype;
    let length = x.shape[x.rank() - 2];
    let memory = call.scratch(&[levels, x.count()], dtype.size())?;
    let stride = x.count() * dtype.size();
    let of_level = |level: i64| View {
        offset: (level - 1) * stride,
        ..View::dense("nodes", Storage::Device(memory.clone()), dtype, &x.shape)
    };
    for level in 1..=levels {
        let nodes = of_level(level);
        let below = of_level(level - 1);
        let apart = FAN.pow(level as u32 - 1);
        let mut space =
            Space::batched(&[&nodes, if level == 1 { x } else { &below }]).with_rows(length - FAN * apart + 1);
        join_starts_and_features(&mut space);
        let variant = call.tuning.variant(&ALL_SPANS, x.dtype, op.running_mode(), false);
        let grid = Grid::of_pieces(call.tuning, &space, variant.lanes, FAN);
        call.launch(
            &variant,
            grid.tiles,
            &SlideNodes { grid, nodes: space.operand(0), below: space.operand(1), apart, op },
        )?;
    }
    Ok((of_level(1), stride))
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

fn choose_launch(tuning: &Tuning, space: &Space, work: DType, op: Op, widths: i64) -> (Variant, Grid) {
    let contiguous = space.has_dense_rows(0) && space.has_dense_rows(1);
    // A GPU does better on coalesced scalars than on vectors that it has to take apart.
    let aligned = (0..2).all(|view| space.starts_rows_on(view, 16));
    let is_wide = |wide: &Variant| space.column.extent >= wide.lanes && contiguous && aligned;
    let variant = tuning.computing(&ALL_SPANS, (work, op.running_mode()), &[space.stored(0), space.stored(1)], is_wide);
    // Strips are cut at the output's vector boundaries.
    let shift = if space.starts_rows_on(0, variant.lanes * variant.dtype.size()) { 0 } else { variant.lanes - 1 };
    let strips = div_up(space.column.extent + shift, variant.columns());
    (variant, Grid::new(space, Cut::new(tuning, space, strips, variant.columns().saturating_mul(widths), None)))
}
