//! `top_k`.

use crate::array::view::View;
use crate::error::{Result, ensure, error};
use crate::kernel::dtype::DType;
use crate::kernel::program::Mode;
use crate::kernel::sample::{Order, OrderedLists, PickTop, StoreKeys, TOP_K};
use crate::kernel::shared::Grid;
use crate::layout::space::Space;
use crate::ops::primitive::select::{self, KeyBits, LIST_LIMIT, Picks, as_lists, podium};
use crate::runtime::Access::{Read, Write};
use crate::runtime::context::Context;

fn order_of(x: &View, largest: bool) -> Result<Order> {
    use DType::*;
    let (infinity, sign) = match x.dtype {
        Bool | U8 | U16 | U32 | U64 => (0, 0),
        I8 | I16 | I32 | I64 => (0, 1 << 63),
        F16 => (half::f16::INFINITY.to_bits().into(), 0),
        BF16 => (half::bf16::INFINITY.to_bits().into(), 0),
        F32 => (f32::INFINITY.to_bits().into(), 0),
        F64 => (f64::INFINITY.to_bits(), 0),
        C64 | C128 => return Err(error!(Type, "x has type {}, which has no order", x.dtype)),
    };
    Ok(Order { infinity, is_bool: (x.dtype == Bool).into(), flipped: if largest { !sign } else { sign } })
}

/// Checks an array that is worked on along its last axis, and gives the length of that.
pub fn list_length(x: &View) -> Result<i64> {
    x.expect_rank(1.., "(..., n)")?;
    let n = x.shape[x.rank() - 1];
    ensure!(n < LIST_LIMIT, Value, "{} has {n} elements in a row; the limit is 2^32 - 1", x.name);
    Ok(n)
}

pub fn top_k(context: &Context, x: &View, k: i64, largest: bool, values: Option<&View>, index: &View) -> Result<()> {
    let (n, order) = (list_length(x)?, order_of(x, largest)?);
    ensure!((0..=n).contains(&k), Value, "k is {k}; it must be from 0 to the {n} elements in each row of x");
    let mut shape = x.shape;
    shape[x.rank() - 1] = k;
    index.expect_room_for(n - 1)?;
    index.expect_shape(&shape)?;
    if let Some(values) = values {
        values.expect_type_of(x)?;
        values.expect_shape(&shape)?;
    }
    if index.is_empty() {
        return Ok(());
    }
    let (size, absent) = (x.dtype.size(), View::absent(&shape));
    let arrays = [(index, Write), (x, Read), (values.unwrap_or(&absent), Write)];
    context.run("top_k", arrays, |call, views| {
        let views = views.map(as_lists);
        let space = Space::batched(&views.each_ref());
        let (podium, rows) = (podium(&space, 0, values.map_or(0, |_| size)), space.matrices());
        let lists = OrderedLists { grid: podium.grid, x: podium.x, order };
        let variant = call.tuning.variant(&TOP_K, DType::word(size), Mode::PLAIN, true);
        if select::can_pick(call.tuning, n, k) {
            let picks = Picks::new(call, rows, n, k)?;
            picks.pick(call, &variant, |picking| PickTop { picking, lists })?;
            return picks.finish(call, podium, None);
        }
        let bits = if size > 4 { KeyBits::All } else { KeyBits::High };
        select::smallest(call, [rows, n], bits, podium, |call, batch, keys| {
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
