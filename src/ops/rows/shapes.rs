//! The ops and shapes that the operations on rows take.

use crate::array::view::{Dims, MAX_RANK, Shape, View, checked_count};
use crate::error::{Result, ensure, error};
use crate::kernel::reductions::Op;

pub const GATHER_OPS: &[Op] = &[Op::Copy, Op::Add, Op::Mul];
pub const SCATTER_OPS: &[Op] = &[Op::Copy, Op::Add, Op::Min, Op::Max, Op::Mean];

/// The shape of `rows` rows like those of `view`.
pub fn shape_of_rows(view: &View, rows: i64) -> Result<Dims> {
    view.expect_rank(1.., "(rows, ...)")?;
    let mut shape = view.shape;
    shape[0] = rows;
    Ok(shape)
}

/// The shape of `table` with that of `index` in place of an axis.
pub fn indexed_shape(table: &View, index: &View, axis: usize) -> Result<Dims> {
    let name = table.name;
    let rank = table.rank() + index.rank() - 1;
    ensure!(rank <= MAX_RANK, Value(name), "{name} and index make {rank} axes together; the limit is rank {MAX_RANK}");
    let shape: Dims = table.shape[..axis].iter().chain(&index.shape).chain(&table.shape[axis + 1..]).copied().collect();
    checked_count("the selection", &shape).map(|_| shape)
}

/// Fails unless `view` has `rows` rows, of the shape that `other`'s have.
#[inline(always)]
pub fn expect_rows(view: &View, rows: i64, other: &View) -> Result<()> {
    if view.shape.first() == Some(&rows)
        && other.rank() == view.rank()
        && (1..view.rank()).all(|axis| view.shape[axis] == other.shape[axis])
    {
        return Ok(());
    }
    let shape = shape_of_rows(other, rows)?;
    Err(error!(
        Value(view.name),
        "{} has shape {}; it must be {}: {rows} rows like those of {}",
        view.name,
        Shape(&view.shape),
        Shape(&shape),
        other.name
    ))
}
