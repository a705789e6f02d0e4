//! `take_along_axis` and `put_along_axis`.

use super::index::{Indexing, check_indexes};
use super::scatter::{Listed, accumulate, accumulation_of, scatter};
use super::shapes::SCATTER_OPS;
use crate::array::view::{Dims, Shape, View, checked_count, dims};
use crate::error::{Result, ensure};
use crate::kernel::dtype::DType;
use crate::kernel::primitive::FAN;
use crate::kernel::program::{Mode, Variant};
use crate::kernel::reductions::Op;
use crate::kernel::rows::{ALONG, Along, ListPlaces, Negative, PutInOrder, RowIndex, TakeAlong};
use crate::kernel::shared::{Grid, IN_FLIGHT, Indexes, List};
use crate::layout::path::{Fit, Path};
use crate::layout::space::{Space, word_for};
use crate::ops::primitive::reshape::reshaped;
use crate::ops::scaled::Scaled;
use crate::runtime::Access::{Read, Update, Write};
use crate::runtime::call::Call;
use crate::runtime::context::Context;
use crate::runtime::fault::Position;

/// Gives the axis, and the shape of the list: the index's, broadcast with the array on all others.
pub fn list_shape(array: &View, index: &View, axis: i64) -> Result<(usize, Dims)> {
    let axis = array.axis(axis)?;
    let mut shape = index.shape;
    let mut fits = index.rank() == array.rank();
    for (_, (extent, &other)) in shape.iter_mut().zip(&array.shape).enumerate().filter(|(i, _)| *i != axis) {
        fits &= *extent == other || *extent == 1 || other == 1;
        *extent = if *extent == 1 { other } else { *extent };
    }
    let name = array.name;
    let own = Shape(&index.shape);
    let other = Shape(&array.shape);
    ensure!(
        fits,
        Value("index"),
        "index has shape {own} and {name} has {other}; they must have one rank, and broadcast but for axis {axis}"
    );
    checked_count("the selection", &shape).map(|_| (axis, shape))
}

fn first_along<'a>(view: &View<'a>, axis: usize) -> View<'a> {
    let mut first = view.clone();
    (first.shape[axis], first.strides[axis]) = (1, 0);
    first
}

/// An array, and an index along one of its axes that has been checked.
struct Named<'a> {
    /// The list, the index and the start of the array's axis, all in one shape.
    views: [View<'a>; 3],
    index_size: i64,
    height: i64,
    step: i64,
}

impl<'a> Named<'a> {
    fn checked(call: &mut Call, [list, index, array]: [&View<'a>; 3], axis: usize) -> Result<Self> {
        let height = array.shape[axis];
        let step = array.strides[axis];
        let count = index.count();
        let flat = reshaped(call, index, &[count])?;
        let row_length = Position::rows_of(&index.shape);
        let listed = RowIndex { list: flat.as_list(), height, negative: Negative::Wrap };
        check_indexes(call, Indexing { index: listed, count, row_length })?;
        // As bytes, the index is never taken apart with the elements.
        let bytes = View { dtype: DType::U8, ..index.broadcast_to(&list.shape)? };
        let views = [list.clone(), bytes, first_along(array, axis).broadcast_to(&list.shape)?];
        Ok(Self { views, index_size: index.dtype.size(), height, step })
    }

    fn along<'s>(&self, call: &Call<'s>, space: &Space<'s>, columns: i64, cost: i64) -> Along<'s> {
        Along {
            grid: Grid::of_pieces(call.tuning, space, columns, cost),
            gate: call.gate(),
            list: space.operand(0),
            index: Indexes { at: space.operand(1), size: self.index_size },
            array: space.operand(2),
            height: self.height,
            step: self.step,
        }
    }
}

fn variant(call: &Call, word: DType) -> Variant {
    call.tuning.variant(&ALONG, word, Mode::PLAIN, false)
}

pub fn take_along_axis(context: &Context, x: &View, index: &View, axis: i64, out: &View) -> Result<()> {
    let (axis, shape) = list_shape(x, index, axis)?;
    x.expect_assignable_to(out)?;
    out.expect_shape(&shape)?;
    // Only what has been picked is converted.
    let index = &*index.as_indexes()?;
    let out = &*out.as_type_of(x);
    context.run("take_along_axis", [(out, Write), (index, Read), (x, Read)], |call, views @ [out, _, x]| {
        let named = Named::checked(call, views, axis)?;
        let word = word_for([out, x]);
        if out.is_empty() {
            return Ok(());
        }
        let space = Space::elementwise(&named.views.each_ref(), word);
        let along = named.along(call, &space, if call.tuning.is_gpu() { IN_FLIGHT } else { 1 }, 2);
        call.launch(&variant(call, word), along.grid.tiles, &TakeAlong { along })
    })
}

pub fn put_along_axis(context: &Context, [dst, index, src]: [&View; 3], axis: i64, op: Op) -> Result<()> {
    let (axis, shape) = list_shape(dst, index, axis)?;
    let scaled = Scaled { op, alpha: 1.0 };
    let index = &*index.as_indexes()?;
    let src = scaled.source(SCATTER_OPS, dst, src)?.broadcast_to(&shape)?;
    context.run("put_along_axis", [(&src, Read), (index, Read), (dst, Update)], |call, views @ [src, _, dst]| {
        let named = Named::checked(call, views, axis)?;
        let count = shape[axis];
        if src.is_empty() || dst.is_empty() {
            return Ok(());
        }
        // Otherwise stores from different lines could meet, or a GPU would have too few lines.
        let has_own_lines = src.count() / count == dst.count() / named.height;
        let is_moved = op == Op::Copy && src.has_type_of(dst);
        let in_order = Fit::of(has_own_lines && is_moved, count <= FAN || !call.tuning.is_gpu());
        let lines = [dst, src, &named.views[1]].map(|view| view.moved(axis, 1, 0));
        let list = List { size: named.index_size, ..List::NONE };
        let rules = RowIndex { list, height: named.height, negative: Negative::Wrap };
        let accumulation = accumulation_of(lines.each_ref(), rules, op);
        let accumulates = if has_own_lines { accumulation.fit(call.tuning, false) } else { Fit::No };
        let paths = [(Path::ScatterInOrder, in_order), (Path::Accumulators, accumulates)];
        match call.take(call.tuning.paths.first_of(paths)) {
            Path::ScatterInOrder => put_in_order(call, &named, axis, word_for([src, dst])),
            Path::Accumulators => accumulate(call, accumulation, scaled, None),
            _ => scatter_places(call, named, dst, scaled),
        }
    })
}

fn put_in_order(call: &Call, named: &Named, axis: usize, word: DType) -> Result<()> {
    let lines = named.views.each_ref().map(|view| first_along(view, axis));
    let space = Space::elementwise(&lines.each_ref(), word);
    let [list, index, _] = &named.views;
    let count = list.shape[axis];
    let list_step = list.strides[axis];
    let index_step = index.strides[axis];
    let goes_along = space.column.extent < FAN || named.step.abs() < space.column.strides[2].abs();
    // Going across, a narrow tile would use little of each page that it reads.
    let along = named.along(call, &space, 1, if goes_along { 2 * count } else { (2 * count).min(2 * FAN) });
    call.launch(
        &variant(call, word),
        along.grid.tiles,
        &PutInOrder { along, count, list_step, index_step, goes_along: goes_along.into() },
    )
}

/// Scatters into `dst` as one list of all the places where an element could start.
fn scatter_places(call: &mut Call, mut named: Named, dst: &View, scaled: Scaled) -> Result<()> {
    let reach = dst.reach();
    let size = dst.dtype.size();
    let count = named.views[0].count();
    let step_bits = dst.strides.iter().fold(size, |bits, stride| bits | stride).trailing_zeros();
    let src = reshaped(call, &named.views[0], &[count])?;
    let places = call.scratch_array(DType::I64, &named.views[0].shape)?;
    named.views[0] = places.clone();
    let space = Space::elementwise(&named.views.each_ref(), DType::U64);
    let along = named.along(call, &space, 1, 2);
    call.launch(
        &variant(call, DType::U32),
        along.grid.tiles,
        &ListPlaces { along, lowest: reach.start, size_bits: step_bits.into() },
    )?;
    let height = ((reach.end - reach.start - size) >> step_bits) + 1;
    let places = places.reshaped(&[count]).expect("a dense array");
    let flat = View { offset: reach.start, shape: dims(&[height]), strides: dims(&[1 << step_bits]), ..dst.clone() };
    scatter(call, &flat, Listed { view: &places, height, negative: Negative::Error, row_length: 0 }, &src, scaled)
}
