//! The part of the endless table of draws that a call fills.

use crate::array::view::View;
use crate::error::{Result, ensure};
use crate::kernel::sample::{Drawing, Draws};
use crate::kernel::shared::Grid;
use crate::layout::space::Space;
use crate::layout::tuning::Tuning;

/// The draws of a call, and the argument that is to become their `added`. It may be absent.
pub type Seeded<'a> = (Draws<'static>, &'a View<'a>);

/// Checks an output for draws from `n` items, and gives it as (rows, size).
pub fn window<'a>(out: &View<'a>, n: i64, replace: bool, draws: Draws) -> Result<View<'a>> {
    ensure!(n >= 0, Value("n"), "n is {n}; it cannot be negative");
    out.expect_rank(1..=2, "(size,) or (rows, size)")?;
    let out = out.as_room_for(n - 1)?;
    let out = if out.rank() == 1 { out.with_axis(0, 1) } else { out.into_owned() };
    let Draws { start, first_row, .. } = draws;
    let rows = out.shape[0];
    let size = out.shape[1];
    let end = |first: u64, count: i64| u128::from(first) + count as u128;
    ensure!(end(first_row, rows) <= 1 << 64, Value, "{rows} rows from first_row {first_row} pass the limit of 2^64");
    ensure!(end(start, size) <= 1 << 64, Value, "{size} draws from start {start} pass the limit of 2^64");
    if !replace {
        expect_enough(n, start, size)?;
    }
    ensure!(n > 0 || size == 0, Value("n"), "n is 0, so there is nothing to draw");
    Ok(out)
}

/// For draws without replacement.
pub fn expect_enough(n: i64, start: u64, size: i64) -> Result<()> {
    ensure!(
        u128::from(start) + size as u128 <= n as u128,
        Value,
        "{size} draws{} without replacement need more than the n = {n} items",
        if start > 0 { format!(" from start {start}") } else { String::new() }
    );
    Ok(())
}

/// The draws for `out`, (rows, size), in pieces of `columns` with `cost` elements of work for each draw.
pub fn drawing<'a>(tuning: &Tuning, out: &'a View, n: i64, draws: Draws<'a>, columns: i64, cost: i64) -> Drawing<'a> {
    let space = Space::batched(&[out]);
    Drawing { grid: Grid::of_pieces(tuning, &space, columns, cost), draws, n, out: space.indexes(0) }
}
