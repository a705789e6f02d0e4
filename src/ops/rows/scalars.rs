//! Scatters of scalars that a CPU does with no sort. It reduces them in a slot for each place.

use super::index::{Indexing, check_indexes, out_of_range};
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::dtype::DType;
use crate::kernel::primitive::{EXTREME, FAN_BITS, SUM};
use crate::kernel::program::Mode;
use crate::kernel::rows::{ALONG, Along, PutInOrder, RowIndex, SCATTER_SCALARS, ScatterScalars};
use crate::kernel::shared::{Divisor, Grid, Indexes, Layout, List, Op, Operand};
use crate::layout::grid::div_up;
use crate::ops::scaled::Scaled;
use crate::runtime::call::Call;

/// Clearing and storing this many slots costs as much as sorting a term.
const SLOTS_FOR_A_TERM: i64 = 8;
/// Up to here a plain loop hides the wait for the slots.
const MOST_NEAR_BYTES: i64 = 8 << 20;
/// Each reads the whole index, so more would gain little.
const MOST_PARTS: i64 = 8;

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
    let (list, array) = (src.as_list(), dst.as_list());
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

pub fn suits_slots(call: &Call, dst: &View, [height, count]: [i64; 2], op: Op) -> bool {
    let most = call.tuning.figures.most_slots.min(SLOTS_FOR_A_TERM * count);
    op != Op::Copy && dst.dtype == dst.dtype.part() && (1..=most).contains(&height) && count < 1 << 32
}

/// The index of a single line is checked here, if it comes with the `row_length` of its positions.
pub fn reduce_in_slots(call: &mut Call, lines: Lines, scaled: Scaled, row_length: Option<i64>) -> Result<()> {
    let Lines { grid, starts, src, dst, steps: [src_step, dst_step], rules, count } = lines;
    let effect = scaled.arithmetic(call, dst, src)?;
    let (mode, levels) = if scaled.op.is_extreme() { (EXTREME, 0) } else { (SUM, i64::from(count.ilog2()) / FAN_BITS) };
    let (size, threads) = (effect.dtype.size(), call.tuning.busy_groups / call.tuning.figures.groups_per_unit);
    let is_far = 2 * size * rules.height > MOST_NEAR_BYTES;
    let parts = if is_far && grid.tiles == 1 { threads.min(MOST_PARTS) } else { 1 };
    let (room, groups) = (div_up(rules.height, parts), grid.tiles * parts);
    let (slots, waiting) = (call.scratch(&[groups, room, 2], size)?, call.scratch(&[groups, room, levels], size)?);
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
