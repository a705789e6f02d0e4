//! `scatter_rows`. Indexes are sorted, so duplicates meet in one work-item and need no atomics.

use super::bank::bank;
use super::groups::Groups;
use super::index::{Indexing, check_indexes, cluster_indexes, out_of_range};
use super::shapes::{SCATTER_OPS, indexed_shape, shape_of_rows};
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::primitive::{EXTREME, FAN, FAN_BITS, SUM};
use crate::kernel::rows::{
    BuildScatterLevel, Negative, RowIndex, SCATTER_COPY, SCATTER_REDUCE, SCATTER_SCALARS, ScatterCopy, ScatterReduce,
    ScatterScalars, ScatterTerms,
};
use crate::kernel::shared::Op;
use crate::layout::space::Space;
use crate::layout::walk::Effect;
use crate::ops::primitive::clusters::Clusters;
use crate::ops::primitive::reshape::run_reshaped;
use crate::ops::primitive::tree::Strips;
use crate::ops::scaled::Scaled;
use crate::runtime::Access::{Read, Update, UpdateRows};
use crate::runtime::call::Call;
use crate::runtime::context::Context;
use crate::runtime::fault::Position;
use crate::runtime::walk;

/// Positions of source rows, clustered by destination.
pub struct Destinations {
    pub clusters: Clusters,
    /// A key is a matrix's number above this many bits of row.
    pub row_bits: i64,
    /// No cluster has more entries.
    pub largest: i64,
    /// All keys are below this.
    pub keys: i64,
}

pub fn scatter_rows(
    context: &Context,
    [dst, index, src]: [&View; 3],
    axis: i64,
    scaled: Scaled,
    negative: Negative,
) -> Result<()> {
    let (index, src) = (&*index.as_indexes()?, scaled.source(SCATTER_OPS, dst, src)?);
    let (axis, count, row_length) = (dst.axis(axis)?, index.count(), Position::rows_of(&index.shape));
    let src = src.broadcast_to(&indexed_shape(dst, index, axis)?)?.moved(axis, index.rank(), 0);
    let dst = dst.moved(axis, 1, 0);
    // On the device, dst may have only the rows that are named.
    let (height, named, rows) =
        (dst.shape[0], UpdateRows { wraps: negative == Negative::Wrap }, shape_of_rows(&dst, count)?);
    let arrays = [(&dst, named, &*dst.shape), (&src, Read, &rows), (index, Read, &[count])];
    run_reshaped(context, "scatter_rows", arrays, |call, [dst, src, index]| {
        let index = RowIndex { list: index.as_list(), height, negative };
        scatter(call, dst, Indexing { index, count, row_length }, src, scaled)
    })
}

/// The same with an index that has been checked and sorted.
pub fn scatter_groups(context: &Context, dst: &View, groups: &Groups, src: &View, axis: i64, scaled: Scaled) -> Result<()> {
    let (src, axis) = (scaled.source(SCATTER_OPS, dst, src)?, dst.axis(axis)?);
    groups.expect_fit(context, "index", dst.shape[axis])?;
    let src = src.broadcast_to(&indexed_shape(dst, &View::absent(&[groups.terms]), axis)?)?.moved(axis, 1, 0);
    context.run("scatter_rows", [(&dst.moved(axis, 1, 0), Update), (&src, Read)], |call, [dst, src]| {
        let grouping = groups.on(call)?;
        let destinations = Destinations { clusters: grouping.clusters, row_bits: 63, largest: grouping.largest, keys: groups.count };
        scatter_clusters(call, dst, src, &destinations, scaled)
    })
}

/// Checks the indexes too.
pub fn scatter(call: &mut Call, dst: &View, indexing: Indexing, src: &View, scaled: Scaled) -> Result<()> {
    let (count, height) = (indexing.count, indexing.index.height);
    if dst.shape[0] == height && suits_slots(call, dst, count, scaled.op) {
        check_indexes(call, indexing)?;
        return add_in_slots(call, dst, indexing.index, src, scaled.arithmetic(call, dst, src)?);
    }
    let clusters = cluster_indexes(call, indexing, out_of_range)?;
    scatter_clusters(call, dst, src, &Destinations { clusters, row_bits: 63, largest: count, keys: height }, scaled)
}

fn scatter_clusters(call: &mut Call, dst: &View, src: &View, destinations: &Destinations, scaled: Scaled) -> Result<()> {
    if scaled.op != Op::Copy {
        return reduce_clusters(call, &[dst], 0, src, destinations, scaled);
    }
    let (effect, entries) = (scaled.effect(call, dst, src)?, destinations.clusters.entries());
    let space = Space::by_rows(&[dst, src], effect.dtype, entries.layout.count);
    walk::walk(call, &SCATTER_COPY, &space, effect, |walk| ScatterCopy {
        walk,
        dst: space.operand(0),
        src: space.operand(1),
        entries,
    })
}

/// Whether a CPU sums these scalars sooner in a slot for each row than by sorting them. It takes one
/// thread, and memory that follows the height.
fn suits_slots(call: &Call, dst: &View, count: i64, op: Op) -> bool {
    let (height, most) = (dst.shape[0], call.tuning.figures.most_slots);
    matches!(op, Op::Add | Op::Mean)
        && dst.count() == height
        && dst.dtype == dst.dtype.part()
        && (1..=most.min(count / 2)).contains(&height)
        && count < 1 << 32
}

fn add_in_slots(call: &mut Call, dst: &View, index: RowIndex, src: &View, effect: Effect) -> Result<()> {
    let (count, size, action) = (src.shape[0], effect.dtype.size(), effect.action);
    let levels = i64::from(count.ilog2()) / FAN_BITS;
    let (slots, waiting) = (call.scratch(&[index.height, 2], size)?, call.scratch(&[index.height, levels], size)?);
    let (variant, slots, waiting) =
        (call.tuning.variant(&SCATTER_SCALARS, effect.dtype, SUM, false), slots.pointer(), waiting.pointer());
    let (gate, dst, src) = (call.gate(), dst.as_list(), src.as_list());
    call.launch(&variant, 1, &ScatterScalars { gate, dst, index, src, count, action, slots, waiting, levels })
}

/// Reduces each cluster into its row of `dsts`, one bank of matrices numbered from `first`.
pub fn reduce_clusters(
    call: &mut Call,
    dsts: &[&View],
    first: usize,
    src: &View,
    &Destinations { ref clusters, row_bits, largest, keys }: &Destinations,
    scaled: Scaled,
) -> Result<()> {
    let (count, Effect { dtype: work, action }) = (clusters.layout.count, scaled.arithmetic(call, dsts[0], src)?);
    let space = Space::by_rows(&[dsts[0], src], work, count);
    if space.count() == 0 {
        return Ok(());
    }
    let mode = if scaled.op.is_extreme() { EXTREME } else { SUM };
    let strips = Strips::new(call.tuning, &SCATTER_REDUCE, (work, mode), &space, &[0, 1]);
    // Below two levels, a cluster is soon added up without the launch that would build its nodes.
    let (longest_direct, largest) = if largest < FAN * FAN { (largest, 0) } else { (0, largest) };
    let (nodes, tier) =
        (strips.nodes(call, count, largest)?, call.tuning.tier(2 * space.count() * src.dtype.size(), false));
    let terms = ScatterTerms {
        src: space.data(1),
        entries: clusters.entries(),
        nodes: nodes.partials(),
        op: action.op,
        tier,
        longest_direct,
    };
    strips.build_tree(call, count, largest, |grid, level| BuildScatterLevel { grid, terms, level })?;
    let (alpha, stored, dsts) = (action.alpha, action.to.into(), bank(dsts, first, space.operand(0).layout));
    // Where duplicates abound, most entries would leave a GPU's work-items with nothing to do.
    let (gate, by_key) = (call.gate(), call.tuning.is_gpu() && keys <= count / 2);
    let block = |grid| ScatterReduce { grid, gate, terms, alpha, stored, row_bits, by_key: by_key.into(), dsts };
    strips.launch(call, if by_key { keys } else { count }, 2, block)
}
