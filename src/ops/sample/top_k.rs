//! `top_k`.

use crate::array::view::{Dims, View};
use crate::error::{Result, ensure};
use crate::kernel::dtype::DType;
use crate::kernel::primitive::RankedOutput;
use crate::kernel::program::Mode;
use crate::kernel::sample::{
    MOST_RANKED, Order, OrderedLists, PickTop, RankShortLists, SHORT_LIST, SHORT_LISTS, SHORT_WIDE_LIST, StoreKeys,
    TOP_K,
};
use crate::kernel::shared::{Grid, Shares};
use crate::layout::grid::div_up;
use crate::layout::path::{Fit, Path};
use crate::layout::space::Space;
use crate::ops::primitive::select::{self, KeyBits, Picks, as_lists, list_length, order_of, ranked};
use crate::runtime::Access::{Read, Write};
use crate::runtime::call::Call;
use crate::runtime::context::Context;

fn along<'a>(view: &View<'a>, axis: i64) -> Result<View<'a>> {
    view.expect_rank(1.., "(..., n)").and_then(|()| view.axis(axis)).map(|axis| view.moved(axis, 1, view.rank() - 1))
}

pub fn top_shape(x: &View, (k, axis): (i64, i64)) -> Result<Dims> {
    let n = list_length(&along(x, axis)?)?;
    let mut shape = x.shape;
    ensure!((0..=n).contains(&k), Value("k"), "k is {k}; it must be from 0 to the {n} elements in each row of x");
    shape[x.axis(axis)?] = k;
    Ok(shape)
}

/// The space's second view has the elements, which are of the size of `word`.
fn rank_short_lists(call: &Call, space: &Space, ranked: RankedOutput, order: Order, word: DType) -> Result<()> {
    let variant = call.tuning.variant(&SHORT_LISTS, word, Mode::PLAIN, true);
    let count = space.matrices();
    let step = word.size();
    let is_dense = space.column.strides[1] == step;
    let lie_end_to_end = is_dense && matches!(&*space.outer, [axis] if axis.strides[1] == ranked.count * step);
    let followed = if lie_end_to_end { count - div_up(variant.lanes, ranked.count) } else { 0 };
    let lists = Shares::of_tasks(call.tuning, count, ranked.count + 16 * ranked.wanted);
    call.launch_groups(&variant, lists.per_list(), &RankShortLists { lists, followed, order, ranked })
}

pub fn top_k(
    context: &Context,
    x: &View,
    (k, axis): (i64, i64),
    largest: bool,
    values: Option<&View>,
    index: &View,
) -> Result<()> {
    let shape = top_shape(x, (k, axis))?;
    let order = order_of(x, largest)?;
    let n = x.shape[x.axis(axis)?];
    let x = &*x.as_type(x.dtype);
    let index = &*index.as_room_for(n - 1)?;
    index.expect_shape(&shape)?;
    if let Some(values) = values {
        x.expect_assignable_to(values)?;
        values.expect_shape(&shape)?;
    }
    if index.is_empty() {
        return Ok(());
    }
    let size = x.dtype.size();
    let absent = View::absent(&shape);
    let plain_values = along(values.map(|values| values.as_type(x.dtype)).as_deref().unwrap_or(&absent), axis)?;
    let arrays = [(&along(index, axis)?, Write), (&along(x, axis)?, Read), (&plain_values, Write)];
    context.run("top_k", arrays, |call, views| {
        let views = views.map(as_lists);
        let space = Space::batched(&views.each_ref());
        let ranked = ranked(&space, n, 0, values.map_or(0, |_| size));
        let rows = space.matrices();
        let lists = OrderedLists { grid: ranked.grid, x: ranked.x, order };
        let variant = call.tuning.variant(&TOP_K, DType::word(size), Mode::PLAIN, true);
        let is_short = n <= if size == 8 { SHORT_WIDE_LIST } else { SHORT_LIST };
        if call.takes(Path::ShortLists, Fit::when(!call.tuning.is_gpu() && is_short && k <= MOST_RANKED)) {
            return rank_short_lists(call, &space, ranked, order, DType::word(size));
        }
        if select::picks(call, n, k) {
            let picks = Picks::new(call, rows, n, k)?;
            picks.pick(call, &variant, |picking| PickTop { picking, lists })?;
            return picks.finish(call, ranked, None);
        }
        let bits = if size > 4 { KeyBits::All } else { KeyBits::High };
        select::smallest(call, [rows, n], bits, ranked, |call, batch, keys| {
            let grid = Grid::of_pieces(
                call.tuning,
                &Space::batched(&[&View::absent(&[batch.end - batch.start, n])]),
                variant.lanes,
                1,
            );
            call.launch(&variant, grid.tiles, &StoreKeys { grid, lists, first: batch.start, keys })
        })
    })
}
