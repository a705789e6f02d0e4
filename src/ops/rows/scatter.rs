//! `scatter_rows`. Indexes are sorted, so duplicates meet in one work-item and need no atomics.

use super::bank::bank;
use super::groups::Groups;
use super::index::{Indexing, cluster_indexes, out_of_range};
use super::scalars::{Lines, put_scalars, reduce_in_slots, start_of, suits_slots};
use super::shapes::{SCATTER_OPS, indexed_shape, shape_of_rows};
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::dtype::DType;
use crate::kernel::primitive::{EXTREME, FAN, SUM};
use crate::kernel::rows::{
    BY_ENTRY, BY_KEY, BuildColumn, BuildScatterLevel, CHECK_INDEXES, CheckIndexes, MarkLast, Negative, RowIndex,
    SCATTER_COLUMN, SCATTER_COPY, SCATTER_REDUCE, ScatterColumn, ScatterCopy, ScatterReduce, ScatterTerms, TIGHTLY,
};
use crate::kernel::shared::{Entries, Grid, Op, Region, Shares};
use crate::layout::grid::div_up;
use crate::layout::space::{Space, word_for};
use crate::layout::walk::Effect;
use crate::ops::primitive::clusters::Clusters;
use crate::ops::primitive::reshape::run_reshaped;
use crate::ops::primitive::tree::{Strips, level_count, stored_part, used_levels};
use crate::ops::scaled::Scaled;
use crate::runtime::Access::{Read, Update, UpdateRows};
use crate::runtime::call::Call;
use crate::runtime::context::Context;
use crate::runtime::fault::Position;
use crate::runtime::walk;
use crate::runtime::zeros::Zeros;

/// Clearing the marks of this many rows costs a GPU less than sorting a term.
const ROWS_FOR_A_MARK: i64 = 16;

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
    // On the device, dst may have only the rows that are named.
    let (height, named) = (dst.shape[axis], UpdateRows { wraps: negative == Negative::Wrap });
    let body = |call: &mut Call, [dst, src, index]: [&View; 3]| {
        let index = RowIndex { list: index.as_list(), height, negative };
        scatter(call, dst, Indexing { index, count, row_length }, src, scaled)
    };
    if axis == 0 && index.rank() == 1 && src.shape.split_first() == Some((&count, &dst.shape[1..])) {
        return context.run("scatter_rows", [(dst, named), (&src, Read), (index, Read)], body);
    }
    let src = src.broadcast_to(&indexed_shape(dst, index, axis)?)?.moved(axis, index.rank(), 0);
    let dst = dst.moved(axis, 1, 0);
    let arrays = [(&dst, named, &*dst.shape), (&src, Read, &shape_of_rows(&dst, count)?), (index, Read, &[count])];
    run_reshaped(context, "scatter_rows", arrays, body)
}

/// The same with an index that has been checked and sorted. `negative` is for ids that it has left out.
pub fn scatter_groups(
    context: &Context,
    dst: &View,
    groups: &Groups,
    src: &View,
    axis: i64,
    scaled: Scaled,
    negative: Negative,
) -> Result<()> {
    let (src, axis) = (scaled.source(SCATTER_OPS, dst, src)?, dst.axis(axis)?);
    groups.expect_fit(context, "index", dst.shape[axis])?;
    let src = src.broadcast_to(&indexed_shape(dst, &View::absent(&[groups.terms]), axis)?)?.moved(axis, 1, 0);
    context.run("scatter_rows", [(&dst.moved(axis, 1, 0), Update), (&src, Read)], |call, [dst, src]| {
        let grouping = groups.on(call)?;
        if groups.has_padding && !matches!(negative, Negative::Skip | Negative::Zero) {
            let index = RowIndex { list: grouping.ids.as_list(), height: dst.shape[0], negative };
            return scatter(call, dst, Indexing { index, count: groups.terms, row_length: 0 }, src, scaled);
        }
        let destinations =
            Destinations { clusters: grouping.clusters, row_bits: 63, largest: grouping.largest, keys: groups.count };
        scatter_clusters(call, dst, src, &destinations, scaled)
    })
}

/// Checks the indexes too.
pub fn scatter(call: &mut Call, dst: &View, indexing: Indexing, src: &View, scaled: Scaled) -> Result<()> {
    let Indexing { index, count, row_length } = indexing;
    let (height, skips) = (index.height, matches!(index.negative, Negative::Skip | Negative::Zero));
    let are_scalars = dst.shape[0] == height && dst.count() == height;
    let is_moved = are_scalars && scaled.is_plain_copy() && src.has_type_of(dst) && !skips && !call.tuning.is_gpu();
    if is_moved && word_for([src, dst]).size() == dst.dtype.size() {
        return put_scalars(call, dst, indexing, src);
    }
    if are_scalars && suits_slots(call, dst, [height, count], scaled.op) {
        let lists = [src.as_list(), index.list, dst.as_list()];
        let (starts, steps) = (lists.map(start_of), [lists[0].step, lists[2].step]);
        let grid = Grid::of_matrix(call.tuning, 1, 1, 1);
        return reduce_in_slots(
            call,
            Lines { grid, starts, src, dst, steps, rules: index, count },
            scaled,
            Some(row_length),
        );
    }
    if scaled.op == Op::Copy
        && call.tuning.is_gpu()
        && height <= ROWS_FOR_A_MARK * count
        && (1..1 << 32).contains(&count)
    {
        let (marks, shares) = (Zeros::new(call, div_up(height, 2))?, Shares::for_check(call.tuning, count));
        let checking = CheckIndexes { check: call.check(out_of_range, row_length)?, shares, index };
        call.launch_groups(
            &call.tuning.only(&CHECK_INDEXES),
            shares.per_list(),
            &MarkLast { checking, marks: marks.region() },
        )?;
        return copy_last(call, ([dst, src], scaled), Entries::NONE, index, marks.region());
    }
    let clusters = cluster_indexes(call, indexing, out_of_range)?;
    scatter_clusters(call, dst, src, &Destinations { clusters, row_bits: 63, largest: count, keys: height }, scaled)
}

fn scatter_clusters(
    call: &mut Call,
    dst: &View,
    src: &View,
    destinations: &Destinations,
    scaled: Scaled,
) -> Result<()> {
    match scaled.op {
        Op::Copy => {
            copy_last(call, ([dst, src], scaled), destinations.clusters.entries(), RowIndex::NONE, Region::UNUSED)
        }
        _ => reduce_clusters(call, &[dst], 0, src, destinations, scaled),
    }
}

/// Goes by `entries`, or else by the `marks` of the index.
fn copy_last(
    call: &Call,
    ([dst, src], scaled): ([&View; 2], Scaled),
    entries: Entries,
    index: RowIndex,
    marks: Region,
) -> Result<()> {
    let effect = scaled.effect(call, dst, src)?;
    let space = Space::by_rows(&[dst, src], effect.dtype, src.shape[0]);
    let (dst, src) = (space.operand(0), space.operand(1));
    walk::walk(call, &SCATTER_COPY, &space, effect, |walk| ScatterCopy { walk, dst, src, entries, index, marks })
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
    let (mode, is_gpu) = (if scaled.op.is_extreme() { EXTREME } else { SUM }, call.tuning.is_gpu());
    let strips = Strips::new(call.tuning, &SCATTER_REDUCE, (work, mode), &space, &[0, 1]);
    let is_column = is_gpu && space.count() == count && keys <= count / FAN && !scaled.op.is_extreme();
    let is_column = is_column && work == DType::F32 && src.stored() == work.stored();
    let largest = stored_part(largest).max(if is_column { largest.min(FAN * FAN) } else { 0 });
    let (nodes, tier) =
        (strips.nodes(call, count, largest)?, call.tuning.tier(2 * space.count() * src.dtype.size(), false));
    let (entries, levels, gate) = (clusters.entries(), level_count(largest), call.gate());
    let terms = ScatterTerms { src: space.data(1), entries, nodes: nodes.partials(), op: action.op, tier, levels };
    let building = |grid, level| BuildScatterLevel { grid, terms, level };
    if is_column {
        let staged = Strips::new(call.tuning, &SCATTER_COLUMN, (work, SUM), &space, &[]);
        let (column, dst) =
            (|grid| BuildColumn { grid, src: src.as_list(), entries, nodes: terms.nodes }, dsts[0].as_list());
        staged.launch_staged(call, if levels > 1 { count / (FAN * FAN) } else { 0 }, FAN * FAN * 3 / 4, column)?;
        let mut higher = (1..).zip(used_levels(count, largest)).skip(2);
        higher.try_for_each(|(level, rows)| strips.launch(call, rows, FAN, |grid| building(grid, level)))?;
        let terms = (count / keys.max(1)).min(FAN * FAN / 2);
        return staged.launch_staged(call, keys, terms, |grid| ScatterColumn {
            column: column(grid),
            gate,
            dst,
            action,
            levels,
        });
    }
    strips.build_tree(call, count, largest, building)?;
    let (alpha, stored, dsts) = (action.alpha, action.to.into(), bank(dsts, first, space.operand(0).layout));
    let is_aligned = |view| {
        space.has_dense_rows(view)
            && space.starts_rows_on(view, 16)
            && space.operand(view).layout.column * space.column.extent % 16 == 0
    };
    let way = match () {
        // Where duplicates abound, most entries would leave a GPU's work-items with nothing to do.
        () if is_gpu && keys <= count / 2 => BY_KEY,
        () if is_gpu
            && scaled.op == Op::Add
            && row_bits == 63
            && space.outer.is_empty()
            && is_aligned(0)
            && is_aligned(1)
            && !space.is_transposed(1) =>
        {
            TIGHTLY
        }
        () => BY_ENTRY,
    };
    strips.launch(call, if way == BY_KEY { keys } else { count }, 2, |grid| ScatterReduce {
        grid,
        gate,
        terms,
        alpha,
        stored,
        row_bits,
        way,
        dsts,
    })
}
