//! `masked_select`, `masked_scatter` and `flatnonzero`.

use super::count::{Tally, element_shares};
use super::stretch_mask;
use crate::call::Call;
use crate::context::Context;
use crate::dtype::DType;
use crate::error::{Error, Result, ensure, error};
use crate::fault::Position;
use crate::grid::Grid;
use crate::placement::Access::{Read, Report, Update};
use crate::program::{PLAIN, Program, Variant, Vectors, sources};
use crate::space::Space;
use crate::view::{Dims, View, checked_count, dense_strides};
use crate::walk::{self, Action, WALKING, transfer_sources};

const COMPACTING: Program = Program {
    source: sources!("shared/grid", "shared/lanes", "shared/group", "shared/fault", "mask/order", "mask/compact"),
    vectors: Vectors::CpuOnly,
    ..PLAIN
};
pub static ELEMENTS: Program =
    Program { name: "compact", types: DType::WORDS, modes: &["SELECT", "SCATTER"], ..COMPACTING };
pub static POSITIONS: Program =
    Program { name: "positions", types: &[DType::U32, DType::U64], modes: &["POSITIONS"], ..COMPACTING };
pub static ROWS: Program = Program { name: "compact_rows", source: transfer_sources!("mask/compact_rows"), ..WALKING };

fn too_little_room(needed: Position, [capacity, ..]: [i64; 3]) -> Error {
    error!(Capacity, "the mask selects {} elements, and out has room for {capacity}", needed.flat)
}

fn too_little_source(needed: Position, [available, ..]: [i64; 3]) -> Error {
    error!(Value, "the mask selects {} elements, and src has only {available}", needed.flat)
}

/// Checks the two outputs of a selection from `elements` elements, and fills in those left out.
fn outputs(out: Option<&View>, count: Option<&View>, elements: i64) -> Result<[View; 2]> {
    ensure!(out.is_some() || count.is_some(), Value, "out and count are both NULL");
    if let Some(out) = out {
        out.expect_rank(1..=1, "(capacity,)")?;
    }
    if let Some(count) = count {
        ensure!(count.count() == 1, Value, "count has {} elements; it must have one", count.count());
        count.expect_room_for(elements)?;
    }
    Ok([out, count].map(|view| view.cloned().unwrap_or_else(|| View::absent(&[0]))))
}

/// The shape that both stretch to, if there is one; stretching reports it if not.
fn common_shape(x: &View, mask: &View) -> Dims {
    let extent = |view: &View, from_end: usize| view.shape.iter().rev().nth(from_end).copied().unwrap_or(1);
    let common = |from_end| if extent(x, from_end) == 1 { extent(mask, from_end) } else { extent(x, from_end) };
    (0..x.rank().max(mask.rank())).rev().map(common).collect()
}

pub fn masked_select(context: &Context, x: &View, mask: &View, out: Option<&View>, count: Option<&View>) -> Result<()> {
    let shape = common_shape(x, mask);
    let elements = checked_count("x, broadcast with mask,", &shape)?;
    let (x, mask) = (x.broadcast_to(&shape)?, stretch_mask(mask, &shape)?);
    let [list, total] = outputs(out, count, elements)?;
    let Some(out) = out else { return count_alone(context, &mask, &total) };
    out.expect_type_of(&x)?;
    let arrays = [(&x, Read), (&mask, Read), (&list, Update), (&total, Report)];
    context.run("masked_select", arrays, |call, [x, mask, list, total]| {
        compact(call, x, mask, list, true, count.and(Some(total)))
    })
}

pub fn masked_scatter(context: &Context, dst: &View, mask: &View, src: &View) -> Result<()> {
    src.expect_type_of(dst)?;
    let mask = stretch_mask(mask, &dst.shape)?;
    context.run("masked_scatter", [(dst, Update), (&mask, Read), (src, Read)], |call, [dst, mask, src]| {
        let list = match src.flattened() {
            Some(list) => list,
            None => {
                let dense = call.scratch_array(src.dtype, &src.shape)?;
                walk::copy(call, &dense, src)?;
                View::dense(src.name, dense.storage, src.dtype, &[src.count()])
            }
        };
        compact(call, dst, mask, &list, false, None)
    })
}

pub fn flatnonzero(context: &Context, mask: &View, out: Option<&View>, count: Option<&View>) -> Result<()> {
    mask.expect_type(DType::MASKS)?;
    let [list, total] = outputs(out, count, mask.count())?;
    let Some(out) = out else { return count_alone(context, mask, &total) };
    out.expect_room_for(mask.count() - 1)?;
    context.run("flatnonzero", [(mask, Read), (&list, Update), (&total, Report)], |call, [mask, list, total]| {
        let space = Space::ordered(&[mask, mask], DType::U8);
        let tally = Tally::of_elements(call, &space, 1)?;
        tally.settle(call, list.count(), too_little_room, count.and(Some(total)))?;
        let variant = POSITIONS.variant(call.tuning, DType::word(list.dtype.size()), "POSITIONS", true);
        move_elements(call, variant, &space, list, &tally)
    })
}

fn count_alone(context: &Context, mask: &View, count: &View) -> Result<()> {
    context.run("masked_select", [(mask, Read), (count, Report)], |call, [mask, count]| {
        let tally = Tally::new(call, &Space::ordered(&[mask], DType::U8), 0, mask.count())?;
        tally.settle(call, i64::MAX, too_little_room, Some(count))
    })
}

/// Moves the selected elements of `array` into the one-dimensional `list`, or back.
fn compact(
    call: &mut Call,
    array: &View,
    mask: &View,
    list: &View,
    into_list: bool,
    count: Option<&View>,
) -> Result<()> {
    let action = Action::moving([array, list]);
    // Seen in the array's shape, the list has rows to match the array's.
    let strides = dense_strides(&array.shape, list.strides[0]);
    let shaped_list = View { shape: array.shape.clone(), strides, ..list.clone() };
    let space = Space::ordered(&[array, mask, &shaped_list], action.dtype);
    let tally = Tally::new(call, &space, 1, array.count())?;
    tally.settle(call, list.count(), if into_list { too_little_room } else { too_little_source }, count)?;
    let Some(bits) = &tally.row_bits else {
        let variant = ELEMENTS.variant(call.tuning, action.dtype, if into_list { "SELECT" } else { "SCATTER" }, true);
        return move_elements(call, variant, &space, list, &tally);
    };
    let (array_rows, list_rows) = (space.operand(0), space.operand(2));
    let space = if into_list { Space::ordered(&[&shaped_list, mask, array], action.dtype) } else { space };
    call.walk(&ROWS, &space, &[space.operand(0)], action, &[&array_rows, &list_rows, &tally.counts, bits, &into_list])
}

/// The space's views are the array and the mask.
fn move_elements(call: &mut Call, variant: Variant, space: &Space, list: &View, tally: &Tally) -> Result<()> {
    let (grid, shares, gate) = (Grid::of_elements(space), element_shares(call.tuning, space), call.gate());
    let (array, mask) = (space.operand(0), space.operand(1));
    call.launch_groups(
        variant,
        "compact",
        shares.per_list(),
        &[&grid, &shares, &gate, &mask, &array, list, &list.strides[0], &tally.counts],
    )
}
