//! Rows: gathering, scattering and copying everything behind axis 0.

mod bank;
mod gather;
mod index;
mod plan;
mod scatter;

pub use gather::{copy_rows, gather_rows};
pub use index::Negative;
pub use plan::RowPlan;
pub use scatter::scatter_rows;

use super::Op;
use crate::error::{Result, ensure};
use crate::view::{Dims, Shape, View};

#[cfg(test)]
pub const PROGRAMS: &[&crate::program::Program] =
    &[&index::CHECK, &gather::GATHER, &scatter::COPY_LAST, &scatter::REDUCE, &plan::RUN];

const GATHER_OPS: &[Op] = &[Op::Copy, Op::Add, Op::Mul];
const SCATTER_OPS: &[Op] = &[Op::Copy, Op::Add, Op::Min, Op::Max, Op::Mean];

/// The shape of `rows` rows like those of `view`.
fn shape_of_rows(view: &View, rows: i64) -> Result<Dims> {
    view.expect_rank(1.., "(rows, ...)")?;
    let mut shape = view.shape.clone();
    shape[0] = rows;
    Ok(shape)
}

/// Fails unless `view` has `rows` rows, of the shape and type that `other`'s have.
fn expect_rows(view: &View, rows: i64, other: &View) -> Result<()> {
    view.expect_type_of(other)?;
    let shape = shape_of_rows(other, rows)?;
    ensure!(
        view.shape == shape,
        Value,
        "{} has shape {}; it must be {}: {rows} rows like those of {}",
        view.name,
        Shape(&view.shape),
        Shape(&shape),
        other.name
    );
    Ok(())
}
