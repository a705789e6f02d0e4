//! `masked_select`, `masked_scatter`, `flatnonzero` and `compress`.

use super::choose::stretch_mask;
use super::count::{Tally, in_shares, is_by_rows};
use crate::array::view::{Dims, View, checked_count, dense_strides};
use crate::error::{Error, Result, ensure, error};
use crate::kernel::declare::Pointer;
use crate::kernel::dtype::DType;
use crate::kernel::mask::{COMPACT, COMPACT_ROWS, Compact, CompactRows, INTO_ARRAY, INTO_LIST, POSITIONS};
use crate::kernel::program::Variant;
use crate::kernel::reductions::Op;
use crate::kernel::rows::{Negative, RowIndex};
use crate::kernel::shared::Grid;
use crate::layout::space::{Space, word_for};
use crate::layout::walk::Effect;
use crate::ops::primitive::reshape::reshaped;
use crate::ops::rows::gather::gather;
use crate::ops::scaled::Scaled;
use crate::runtime::Access::{Prefix, Read, Report, Update};
use crate::runtime::call::Call;
use crate::runtime::context::Context;
use crate::runtime::fault::{Explain, Position};
use crate::runtime::walk;

fn too_little_room(needed: Position, [capacity, ..]: [i64; 3]) -> Error {
    error!(Capacity("out"), "the mask selects {} elements, and out has room for {capacity}", needed.flat)
}

fn too_little_source(needed: Position, [available, ..]: [i64; 3]) -> Error {
    error!(Value("src"), "the mask selects {} elements, and src has only {available}", needed.flat)
}

/// Checks the two outputs of a selection from `elements` elements, and fills in those left out.
fn outputs<'a>(out: Option<&View<'a>>, count: Option<&View<'a>>, elements: i64) -> Result<[View<'a>; 2]> {
    ensure!(out.is_some() || count.is_some(), Value, "out and count are both NULL");
    if let Some(out) = out {
        out.expect_rank(1..=1, "(capacity,)")?;
    }
    if let Some(count) = count {
        ensure!(count.count() == 1, Value("count"), "count has {} elements; it must have one", count.count());
        count.as_room_for(elements)?;
    }
    Ok([out, count].map(|view| view.cloned().unwrap_or_else(|| View::absent(&[0]))))
}

/// The shape that both stretch to, if there is one; stretching reports it if not.
pub fn common_shape(a: &[i64], b: &[i64]) -> Dims {
    let extent = |shape: &[i64], from_end: usize| shape.iter().rev().nth(from_end).copied().unwrap_or(1);
    let common = |from_end| if extent(a, from_end) == 1 { extent(b, from_end) } else { extent(a, from_end) };
    (0..a.len().max(b.len())).rev().map(common).collect()
}

pub fn masked_select(context: &Context, x: &View, mask: &View, out: Option<&View>, count: Option<&View>) -> Result<()> {
    let shape = common_shape(&x.shape, &mask.shape);
    let elements = checked_count("x, broadcast with mask,", &shape)?;
    let x = x.broadcast_to(&shape)?;
    let mask = stretch_mask(mask, &shape)?;
    let [list, total] = outputs(out, count, elements)?;
    let Some(out) = out else { return count_alone(context, &mask, &total) };
    out.expect_type_of(&x)?;
    let list = list.as_type_of(&x);
    let arrays = [(&x, Read), (&mask, Read), (&*list, Prefix), (&total, Report)];
    context.run("masked_select", arrays, |call, [x, mask, list, total]| compact(call, x, mask, list, true, total))
}

pub fn masked_scatter(context: &Context, dst: &View, mask: &View, src: &View) -> Result<()> {
    let dst = &*dst.as_room_for_values_of(&[src]);
    let src = &*src.as_source_of(dst)?;
    let mask = stretch_mask(mask, &dst.shape)?;
    context.run("masked_scatter", [(dst, Update), (&mask, Read), (src, Read)], |call, [dst, mask, src]| {
        let list = match src.reshaped(&[src.count()]) {
            Some(list) => list,
            // A copy would repeat its elements.
            None if src.without_broadcasts().count() < src.count()
                && word_for([dst, src]).size() == src.dtype.size() =>
            {
                let word = word_for([dst, src]);
                let variant = call.tuning.variant(&COMPACT, word, INTO_ARRAY, true);
                return move_elements(
                    call,
                    &variant,
                    &Space::ordered(&[dst, mask], word),
                    src,
                    too_little_source,
                    &View::absent(&[0]),
                );
            }
            None => reshaped(call, src, &[src.count()])?,
        };
        compact(call, dst, mask, &list, false, &View::absent(&[0]))
    })
}

pub fn flatnonzero(context: &Context, mask: &View, out: Option<&View>, count: Option<&View>) -> Result<()> {
    let mask = &*mask.as_mask()?;
    let [_, total] = outputs(out, count, mask.count())?;
    let Some(out) = out else { return count_alone(context, mask, &total) };
    let list = out.as_room_for(mask.count() - 1)?;
    context.run("flatnonzero", [(mask, Read), (&list, Prefix), (&total, Report)], |call, [mask, list, total]| {
        list_positions(call, mask, list, total)
    })
}

fn list_positions(call: &mut Call, mask: &View, list: &View, count: &View) -> Result<()> {
    let variant = call.tuning.variant(&POSITIONS, DType::word(list.dtype.size()), POSITIONS.modes[0], true);
    move_elements(call, &variant, &Space::ordered(&[mask, mask], DType::U8), list, too_little_room, count)
}

pub fn compress(
    context: &Context,
    [mask, x]: [&View; 2],
    axis: i64,
    out: Option<&View>,
    count: Option<&View>,
) -> Result<()> {
    let axis = x.axis(axis)?;
    let mask = &*mask.as_mask()?;
    mask.expect_shape(&[x.shape[axis]])?;
    let Some(out) = out.filter(|out| x.rank() > 1 || out.dtype != x.dtype) else {
        return if out.is_some() {
            masked_select(context, x, mask, out, count)
        } else {
            flatnonzero(context, mask, None, count)
        };
    };
    let mut shape = x.shape;
    let [_, total] = outputs(Some(&View::absent(&[0])), count, mask.count())?;
    shape[axis] = out.shape.get(axis).copied().unwrap_or(0);
    out.expect_shape(&shape)?;
    let out = &*Scaled::COPY.room(out, x);
    let x = Scaled::COPY.source(&[Op::Copy], out, x)?.moved(axis, 1, 0);
    let out = out.moved(axis, 1, 0);
    context.run(
        "compress",
        [(&out, Update), (&x, Read), (mask, Read), (&total, Report)],
        |call, [out, x, mask, total]| {
            // Rows past the count keep an index that the gather skips.
            let rows = call.scratch_array(DType::I64, &out.shape[..1])?;
            call.fill(rows.memory().expect("scratch memory"), rows.count(), u64::MAX)?;
            list_positions(call, mask, &rows, total)?;
            let index = RowIndex { list: rows.as_list(), height: x.shape[0], negative: Negative::Skip };
            gather(call, [out, x, &rows], index, Scaled::COPY)
        },
    )
}

fn count_alone(context: &Context, mask: &View, count: &View) -> Result<()> {
    context.run("masked_select", [(mask, Read), (count, Report)], |call, [mask, count]| {
        let space = Space::ordered(&[mask], DType::U8);
        let tally = match is_by_rows(&space, 0, mask.count()) {
            true => Tally::of_rows(call, &space, 0, mask.count()),
            false => Tally::of_elements(call, in_shares(call, &space, 0)),
        };
        tally?.settle(call, i64::MAX, too_little_room, count)
    })
}

/// Moves the selected elements of `array` into the one-dimensional `list`, or back.
fn compact(call: &mut Call, array: &View, mask: &View, list: &View, into_list: bool, count: &View) -> Result<()> {
    let effect = Effect::moving([array, list]);
    // Seen in the array's shape, the list has rows to match the array's.
    let strides = dense_strides(&array.shape, list.strides[0]);
    let shaped_list = View { shape: array.shape, strides, ..list.clone() };
    let space = Space::ordered(&[array, mask, &shaped_list], effect.dtype);
    let (mode, too_many): (_, Explain) =
        if into_list { (INTO_LIST, too_little_room) } else { (INTO_ARRAY, too_little_source) };
    if !is_by_rows(&space, 1, array.count()) {
        let variant = call.tuning.variant(&COMPACT, effect.dtype, mode, true);
        return move_elements(call, &variant, &space, list, too_many, count);
    }
    let tally = Tally::of_rows(call, &space, 1, array.count())?;
    tally.settle(call, list.count(), too_many, count)?;
    let array_rows = space.operand(0);
    let list_rows = space.operand(2);
    let space = if into_list { Space::ordered(&[&shaped_list, mask, array], effect.dtype) } else { space };
    walk::walk(call, &COMPACT_ROWS, &space, effect, |walk| CompactRows {
        walk,
        array: array_rows,
        list: list_rows,
        counts: tally.counts.pointer(),
        bits: tally.row_bits.as_ref().map_or(Pointer::UNUSED, |bits| bits.pointer()),
        into_list: into_list.into(),
    })
}

/// The space's views are the array and the mask. Only a source may have several axes.
fn move_elements(
    call: &mut Call,
    variant: &Variant,
    space: &Space,
    list: &View,
    too_many: Explain,
    count: &View,
) -> Result<()> {
    let mask = in_shares(call, space, 1);
    let tally = Tally::of_elements(call, mask)?;
    let settling = tally.settling(call, list.count(), too_many, count)?;
    let source = Space::ordered(&[list], variant.dtype);
    let mut source_grid = Grid::of_elements(&source);
    let mut flat = list.as_list();
    if list.rank() == 1 {
        source_grid.tiles = 0;
    } else {
        flat.step = 0;
    }
    let moving =
        Compact { settling, mask, array: space.operand(0), list: flat, source_grid, source: source.operand(0) };
    call.launch_groups(variant, mask.shares.per_list(), &moving)
}
