//! `scatter_rows`. Indexes are sorted, so duplicates meet in one work-item and need no atomics.

use super::accumulate::{Accumulation, as_rows};
use super::bank::bank;
use super::groups::Groups;
use super::index::{Indexing, check_indexes, cluster_indexes, out_of_range};
use super::shapes::{SCATTER_OPS, indexed_shape, shape_of_rows};
use crate::array::types::Work;
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::dtype::DType;
use crate::kernel::primitive::FAN;
use crate::kernel::program::Mode;
use crate::kernel::reductions::{Op, SUM};
use crate::kernel::rows::{
    ALIGNED, ALONG, Along, BY_ENTRY, BY_KEY, BuildColumn, BuildScatterLevel, CHECK_INDEXES, CheckIndexes, MarkLast,
    Negative, PutInOrder, RowIndex, SCATTER_COLUMN, SCATTER_COPY, SCATTER_REDUCE, ScatterColumn, ScatterCopy,
    ScatterReduce, ScatterTerms,
};
use crate::kernel::shared::{Action, Entries, Grid, Indexes, Layout, List, Operand, Outcome, Partials, Region, Shares};
use crate::kernel::span::{AlignedClusters, BuildAlignedLevel};
use crate::layout::grid::div_up;
use crate::layout::path::{Fit, Path};
use crate::layout::space::{Space, word_for};
use crate::layout::tuning::Tuning;
use crate::layout::walk::Effect;
use crate::ops::primitive::aligned::Aligned;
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

/// Positions of source rows, clustered by destination.
pub struct Destinations {
    pub clusters: Clusters,
    /// A key is a matrix's number above this many bits of row.
    pub row_bits: i64,
    /// The most entries in a cluster, if that is known.
    pub largest: Option<i64>,
    /// All keys are below this.
    pub keys: i64,
}

/// An index of one axis on the device, which has not been checked.
#[derive(Clone, Copy)]
pub struct Listed<'a> {
    pub view: &'a View<'a>,
    pub height: i64,
    pub negative: Negative,
    /// See `Position`.
    pub row_length: i64,
}

impl<'a> Listed<'a> {
    pub fn indexing(self) -> Indexing<'a> {
        let Self { view, height, negative, row_length } = self;
        Indexing { index: RowIndex { list: view.as_list(), height, negative }, count: view.count(), row_length }
    }
}

pub fn scatter_rows(
    context: &Context,
    [dst, index, src]: [&View; 3],
    axis: i64,
    scaled: Scaled,
    negative: Negative,
) -> Result<()> {
    let index = &*index.as_indexes()?;
    let src = scaled.source(SCATTER_OPS, dst, src)?;
    let axis = dst.axis(axis)?;
    let count = index.count();
    let row_length = Position::rows_of(&index.shape);
    // On the device, dst may have only the rows that are named.
    let height = dst.shape[axis];
    let named = UpdateRows { wraps: negative == Negative::Wrap };
    let body = |call: &mut Call, [dst, src, index]: [&View; 3]| {
        let listed = Listed { view: index, height, negative, row_length };
        scatter(call, dst, listed, src, scaled)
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
    let src = scaled.source(SCATTER_OPS, dst, src)?;
    let axis = dst.axis(axis)?;
    groups.expect_fit(context, "index", dst.shape[axis])?;
    let src = src.broadcast_to(&indexed_shape(dst, &View::absent(&groups.shape), axis)?)?;
    let src = &src.moved(axis, groups.shape.len(), 0);
    let dst = &dst.moved(axis, 1, 0);
    let row_length = Position::rows_of(&groups.shape);
    let arrays = [(dst, Update, &*dst.shape), (src, Read, &shape_of_rows(dst, groups.terms)?)];
    run_reshaped(context, "scatter_rows", arrays, |call, [dst, src]| {
        let grouping = groups.on(call)?;
        let listed = Listed { view: &grouping.ids, height: dst.shape[0], negative, row_length };
        let has_other_rule = groups.has_padding && !matches!(negative, Negative::Skip | Negative::Zero);
        if has_other_rule {
            return scatter(call, dst, listed, src, scaled);
        }
        let index = &as_rows(listed.view, src);
        let accumulation = accumulation_of([dst, src, index], listed.indexing().index, scaled.op);
        if call.takes(Path::Accumulators, accumulation.fit(call.tuning, true)) {
            return accumulate(call, accumulation, scaled, None);
        }
        let destinations = Destinations {
            clusters: grouping.clusters,
            row_bits: 63,
            largest: Some(grouping.largest),
            keys: groups.count,
        };
        scatter_clusters(call, dst, src, &destinations, scaled)
    })
}

/// The general path sorts the index. The others are for inputs that need no sort.
fn choose_scatter(tuning: &Tuning, accumulation: &Accumulation, scaled: Scaled) -> Path {
    let Accumulation { dst, src, rules: RowIndex { height, negative, .. }, .. } = *accumulation;
    let count = src.shape[0];
    let skips = matches!(negative, Negative::Skip | Negative::Zero);
    // The device may have only the rows that are named.
    let is_whole = dst.shape[0] == height;
    let are_moved = is_whole && dst.count() == height && scaled.is_plain_copy() && src.has_type_of(dst) && !skips;
    let in_order = !tuning.is_gpu() && are_moved && word_for([src, dst]).size() == dst.dtype.size();
    let can_mark = tuning.is_gpu() && scaled.op == Op::Copy && (1..1 << 32).contains(&count);
    tuning.paths.first_of([
        (Path::ScatterInOrder, Fit::when(in_order)),
        (Path::Accumulators, if is_whole { accumulation.fit(tuning, false) } else { Fit::No }),
        (Path::ScatterMarks, Fit::of(can_mark, height <= tuning.figures.marks_per_term * count)),
    ])
}

/// Checks the indexes too.
pub fn scatter(call: &mut Call, dst: &View, listed: Listed, src: &View, scaled: Scaled) -> Result<()> {
    let indexing = listed.indexing();
    let index = &as_rows(listed.view, src);
    let accumulation = accumulation_of([dst, src, index], indexing.index, scaled.op);
    match call.take(choose_scatter(call.tuning, &accumulation, scaled)) {
        Path::ScatterInOrder => put_scalars(call, dst, indexing, src),
        Path::Accumulators => accumulate(call, accumulation, scaled, Some(listed.row_length)),
        Path::ScatterMarks => copy_marked(call, dst, indexing, src, scaled),
        _ => {
            let clusters = cluster_indexes(call, indexing, out_of_range)?;
            let destinations = Destinations { clusters, row_bits: 63, largest: None, keys: indexing.index.height };
            scatter_clusters(call, dst, src, &destinations, scaled)
        }
    }
}

pub fn accumulation_of<'a>([dst, src, index]: [&'a View<'a>; 3], rules: RowIndex<'a>, op: Op) -> Accumulation<'a> {
    let work = Work::of(op, [dst.dtype, src.dtype]);
    Accumulation { dst, src, index, rules, op: work.op(op), work: work.dtype }
}

/// Checks the index too, if it comes with the `row_length` of its positions.
pub fn accumulate(call: &mut Call, accumulation: Accumulation, scaled: Scaled, row_length: Option<i64>) -> Result<()> {
    let action = scaled.arithmetic(call, accumulation.dst, accumulation.src)?.action;
    let outcome = Outcome { alpha: action.alpha, empty: 0, action: action.op as u16, fills: 0, stored: action.to };
    accumulation.run(call, outcome, row_length.map(|row_length| (out_of_range as _, row_length)))
}

/// A CPU's copy of scalars into a list. One thread that goes in order outruns several that sort.
fn put_scalars(call: &mut Call, dst: &View, indexing: Indexing, src: &View) -> Result<()> {
    check_indexes(call, indexing)?;
    let Indexing { index: RowIndex { list: index, height, .. }, count, .. } = indexing;
    let start_of =
        |List { data, offset, .. }| Operand { data, layout: Layout { offset, row: 0, column: 0, outer: [0; _] } };
    let list = src.as_list();
    let array = dst.as_list();
    let along = Along {
        grid: Grid::of_matrix(call.tuning, 1, 1, 1),
        gate: call.gate(),
        list: start_of(list),
        index: Indexes { at: start_of(index), size: index.size },
        array: start_of(array),
        height,
        step: array.step,
    };
    let block = PutInOrder { along, count, list_step: list.step, index_step: index.step, goes_along: 1 };
    call.launch(&call.tuning.variant(&ALONG, DType::word(dst.dtype.size()), Mode::PLAIN, false), 1, &block)
}

/// The check marks each row with its last term, and only that term is then copied.
fn copy_marked(call: &mut Call, dst: &View, indexing: Indexing, src: &View, scaled: Scaled) -> Result<()> {
    let Indexing { index, count, row_length } = indexing;
    let marks = Zeros::new(call, div_up(index.height, 2))?;
    let shares = Shares::for_check(call.tuning, count);
    let checking = CheckIndexes { check: call.check(out_of_range, row_length)?, shares, index };
    let marking = MarkLast { checking, marks: marks.region() };
    call.launch_groups(&call.tuning.only(&CHECK_INDEXES), shares.per_list(), &marking)?;
    copy_last(call, ([dst, src], scaled), Entries::NONE, index, marks.region())
}

fn scatter_clusters(
    call: &mut Call,
    dst: &View,
    src: &View,
    destinations: &Destinations,
    scaled: Scaled,
) -> Result<()> {
    if scaled.op == Op::Copy {
        return copy_last(call, ([dst, src], scaled), destinations.clusters.entries(), RowIndex::NONE, Region::UNUSED);
    }
    reduce_clusters(call, &[dst], 0, src, destinations, scaled)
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
    let dst = space.operand(0);
    let src = space.operand(1);
    walk::walk(call, &SCATTER_COPY, &space, effect, |walk| ScatterCopy { walk, dst, src, entries, index, marks })
}

/// On the general path a work-item takes an entry, and reduces its cluster if it is the first of one. The space's
/// views are the destination and the source.
fn choose_reduction(
    tuning: &Tuning,
    space: &Space,
    destinations: &Destinations,
    (op, work): (Op, DType),
    aligned: Option<&Aligned>,
) -> Path {
    if !tuning.is_gpu() {
        return Path::General;
    }
    let &Destinations { ref clusters, row_bits, keys, .. } = destinations;
    let count = clusters.layout.count;
    let is_f32 = work == DType::F32 && space.stored(1) == u64::from(work.stored());
    let is_column = space.count() == count && op.is_linear() && is_f32;
    let is_aligned = |view| {
        let row_bytes = space.operand(view).layout.column * space.column.extent;
        space.has_dense_rows(view) && space.starts_rows_on(view, 16) && row_bytes % 16 == 0
    };
    let is_one_matrix = row_bits == 63 && space.outer.is_empty() && !space.is_transposed(1);
    tuning.paths.first_of([
        (Path::ScatterColumn, Fit::when(is_column && keys <= count / FAN)),
        (Path::AlignedRuns, Fit::of(aligned.is_some() && clusters.offsets.is_some(), keys / 2 <= count)),
        (Path::ScatterByKey, Fit::when(keys <= count / 2)),
        (Path::ScatterAligned, Fit::when(op == Op::Add && is_one_matrix && is_aligned(0) && is_aligned(1))),
    ])
}

/// Nodes are stored for the levels that a run of this length has. The levels above are worked out as they are needed.
fn longest_with_nodes(tuning: &Tuning, path: Path, largest: Option<i64>, count: i64) -> i64 {
    let most = largest.unwrap_or(count);
    match largest {
        // The column's kernels cannot work out a level as they go, so they need level 2 stored.
        _ if path == Path::ScatterColumn => stored_part(most).max(most.min(FAN * FAN)),
        // A cluster is known to be that large, so a launch for its nodes is not in vain. Without them it would keep
        // one warp busy while the rest of the card idles.
        Some(largest) if tuning.is_gpu() => largest / 2,
        _ => stored_part(most),
    }
}

/// A work-item takes one vector of a row of the destination. `nodes` has room for runs of `longest` terms.
fn reduce_aligned(
    call: &Call,
    aligned: &Aligned,
    Destinations { clusters, keys, .. }: &Destinations,
    (nodes, longest): (Partials, i64),
    action: Action,
) -> Result<()> {
    let outcome = Outcome { alpha: action.alpha, empty: 0, action: action.op as u16, fills: 0, stored: action.to };
    let block = |rows, levels| AlignedClusters {
        job: aligned.runs(rows, call.gate(), (clusters.positions(), List::NONE), (action.op, outcome)),
        entries: clusters.entries(),
        offsets: clusters.offsets.as_ref().expect("the offsets of the keys").region(),
        keys: *keys as u64,
        nodes,
        levels,
    };
    for (level, rows) in (1..).zip(used_levels(clusters.layout.count, longest)) {
        let all = block(rows, level);
        call.launch(&aligned.variant, all.job.pieces.count.into(), &BuildAlignedLevel { all })?;
    }
    let all = block(*keys, level_count(longest));
    call.launch(&aligned.variant, all.job.pieces.count.into(), &all)
}

/// Reduces each cluster into its row of `dsts`, one bank of matrices numbered from `first`.
pub fn reduce_clusters(
    call: &mut Call,
    dsts: &[&View],
    first: usize,
    src: &View,
    destinations: &Destinations,
    scaled: Scaled,
) -> Result<()> {
    let &Destinations { ref clusters, row_bits, largest, keys } = destinations;
    let count = clusters.layout.count;
    let Effect { dtype: work, action } = scaled.arithmetic(call, dsts[0], src)?;
    let space = Space::by_rows(&[dsts[0], src], work, count);
    if space.count() == 0 {
        return Ok(());
    }
    let strips = Strips::new(call.tuning, &SCATTER_REDUCE, (work, scaled.op.running_mode()), &space, &[0, 1]);
    let aligned = Aligned::of(call.tuning, &strips, src.shape[0], count.max(keys), clusters.positions());
    let path = call.take(choose_reduction(call.tuning, &space, destinations, (scaled.op, work), aligned.as_ref()));
    let largest = longest_with_nodes(call.tuning, path, largest, count);
    let nodes = strips.nodes(call, count, largest)?;
    if let Some(aligned) = aligned.filter(|_| path == Path::AlignedRuns) {
        return reduce_aligned(call, &aligned, destinations, (nodes.partials(), largest), action);
    }
    let terms = ScatterTerms {
        src: space.data(1),
        entries: clusters.entries(),
        nodes: nodes.partials(),
        op: action.op,
        tier: call.tuning.tier(2 * space.count() * src.dtype.size(), false),
        levels: level_count(largest),
    };
    let gate = call.gate();
    let building = |grid, level| BuildScatterLevel { grid, terms, level };

    if path == Path::ScatterColumn {
        let ScatterTerms { entries, nodes, levels, .. } = terms;
        let staged = Strips::new(call.tuning, &SCATTER_COLUMN, (work, SUM), &space, &[]);
        let column = |grid| BuildColumn { grid, src: src.as_list(), entries, nodes };
        staged.launch_staged(call, if levels > 1 { count / (FAN * FAN) } else { 0 }, FAN * FAN * 3 / 4, column)?;
        for (level, rows) in (1..).zip(used_levels(count, largest)).skip(2) {
            strips.launch(call, rows, FAN, |grid| building(grid, level))?;
        }
        let dst = dsts[0].as_list();
        let block = |grid| ScatterColumn { column: column(grid), gate, dst, action, levels };
        return staged.launch_staged(call, keys, (count / keys.max(1)).min(FAN * FAN / 2), block);
    }

    strips.build_tree(call, count, largest, building)?;
    let (way, rows) = match path {
        Path::ScatterByKey => (BY_KEY, keys),
        Path::ScatterAligned => (ALIGNED, count),
        _ => (BY_ENTRY, count),
    };
    let dsts = bank(dsts, first, space.operand(0).layout);
    let stored = action.to.into();
    strips.launch(call, rows, 2, |grid| ScatterReduce {
        grid,
        gate,
        terms,
        alpha: action.alpha,
        stored,
        row_bits,
        way,
        dsts,
    })
}
