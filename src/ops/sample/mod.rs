//! Sampling: every draw is a pure function of seed, stream, row and position.

mod uniform;
mod weighted;
mod weights;

pub use weighted::Sampler;

use bytemuck::{Pod, Zeroable};

use crate::call::by_value;
use crate::context::Context;
use crate::error::{Result, ensure};
use crate::view::View;

#[cfg(test)]
pub const PROGRAMS: &[&crate::program::Program] = &[&uniform::UNIFORM, &weights::WEIGHTED];

/// Which draws a call makes. Mirrors philox.cl.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Draws {
    pub seed: u64,
    pub stream: u64,
    pub first_row: u64,
    pub start: u64,
}

by_value!(Draws);

/// Checks an output for draws from `n` items, and gives it as (rows, size).
fn window(out: &View, n: i64, replace: bool, draws: Draws) -> Result<View> {
    ensure!(n >= 0, Value, "n is {n}; it cannot be negative");
    out.expect_rank(1..=2, "(size,) or (rows, size)")?;
    out.expect_room_for(n - 1)?;
    let out = if out.rank() == 1 { out.with_axis(0, 1) } else { out.clone() };
    let (Draws { start, first_row, .. }, rows, size) = (draws, out.shape[0], out.shape[1]);
    let end = |first: u64, count: i64| u128::from(first) + count as u128;
    ensure!(end(first_row, rows) <= 1 << 64, Value, "{rows} rows from first_row {first_row} pass the limit of 2^64");
    ensure!(end(start, size) <= 1 << 64, Value, "{size} draws from start {start} pass the limit of 2^64");
    ensure!(
        replace || end(start, size) <= n as u128,
        Value,
        "{size} draws from start {start} without replacement need more than the n = {n} items"
    );
    ensure!(n > 0 || size == 0, Value, "n is 0, so there is nothing to draw");
    Ok(out)
}

pub fn choice(context: &Context, n: i64, p: Option<&View>, out: &View, replace: bool, draws: Draws) -> Result<()> {
    let matrix = window(out, n, replace, draws)?;
    match p {
        None => uniform::draw(context, n, &matrix, replace, draws),
        Some(p) => weighted::draw(context, n, p, &matrix, replace, draws),
    }
}
