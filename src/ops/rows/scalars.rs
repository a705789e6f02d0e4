//! Scatters of scalars that a CPU does with no sort. It reduces them in a slot for each place.

use super::index::{Indexing, check_indexes, out_of_range};
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::dtype::DType;
use crate::kernel::primitive::FAN_BITS;
use crate::kernel::program::Mode;
use crate::kernel::reductions::Op;
use crate::kernel::rows::{ALONG, Along, PutInOrder, RowIndex, SCATTER_SCALARS, ScatterScalars};
use crate::kernel::shared::{Divisor, Grid, Indexes, Layout, List, Operand};
use crate::layout::grid::div_up;
use crate::layout::path::Fit;
use crate::layout::tuning::Tuning;
use crate::ops::scaled::Scaled;
use crate::runtime::call::Call;

/// Lines of `count` terms, each with `rules.height` places of its own.
pub struct Lines<'a> {
    pub grid: Grid,
    /// The first term, index and place of each.
    pub starts: [Operand<'a>; 3],
    pub src: &'a View<'a>,
    pub dst: &'a View<'a>,
    /// From one term to the next, and from one place to the next.
    pub steps: [i64; 2],
    pub rules: RowIndex<'a>,
    pub count: i64,
}

/// A list as the only line of a grid.
pub fn start_of(List { data, offset, .. }: List) -> Operand {
    Operand { data, layout: Layout { offset, row: 0, column: 0, outer: [0; _] } }
}

/// A CPU's copy of scalars into a list. One thread that goes in order outruns several that sort.
pub fn put_scalars(call: &mut Call, dst: &View, indexing: Indexing, src: &View) -> Result<()> {
    check_indexes(call, indexing)?;
    let Indexing { index: RowIndex { list: index, height, .. }, count, .. } = indexing;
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

/// How well `reduce_in_slots` suits `count` terms that go to `height` places.
pub fn fit_of_slots(tuning: &Tuning, dst: &View, [height, count]: [i64; 2], op: Op) -> Fit {
    let is_real = dst.dtype == dst.dtype.part();
    let has_room = (1..=tuning.figures.most_slots).contains(&height) && (1..1 << 32).contains(&count);
    Fit::of(op != Op::Copy && is_real && has_room, height <= tuning.figures.accumulators_per_term * count)
}

/// The index of a single line is checked here, if it comes with the `row_length` of its positions.
pub fn reduce_in_slots(call: &mut Call, lines: Lines, scaled: Scaled, row_length: Option<i64>) -> Result<()> {
    let Lines { grid, starts, src, dst, steps: [src_step, dst_step], rules, count } = lines;
    let effect = scaled.arithmetic(call, dst, src)?;
    let mode = scaled.op.running_mode();
    // The order of its terms cannot change an extreme, so that needs no tree.
    let levels = if scaled.op.is_extreme() { 0 } else { i64::from(count.ilog2()) / FAN_BITS };
    let size = effect.dtype.size();
    let threads = call.tuning.busy_groups / call.tuning.figures.groups_per_unit;
    let is_far = 2 * size * rules.height > call.tuning.figures.near_accumulator_bytes;
    let parts = if is_far && grid.tiles == 1 { threads.min(call.tuning.figures.most_accumulating_threads) } else { 1 };
    let room = div_up(rules.height, parts);
    let groups = grid.tiles * parts;
    let slots = call.scratch(&[groups, room, 2], size)?;
    let waiting = call.scratch(&[groups, room, levels], size)?;
    let block = ScatterScalars {
        grid,
        gate: call.gate(),
        check: row_length.map_or(Ok(call.no_check()), |row_length| call.check(out_of_range, row_length))?,
        dst: starts[2],
        index: starts[1],
        src: starts[0],
        rules,
        dst_step,
        src_step,
        count,
        action: effect.action,
        parts: Divisor::new(parts),
        is_far: is_far.into(),
        room,
        slots: slots.pointer(),
        waiting: waiting.pointer(),
        levels,
    };
    call.launch_groups(&call.tuning.variant(&SCATTER_SCALARS, effect.dtype, mode, false), groups, &block)
}
