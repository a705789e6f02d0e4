//! The shapes that the operations on spans take.

use crate::array::view::{Dims, View, dims};
use crate::error::{Result, error};
use crate::kernel::shared::Op;
use crate::ops::scaled::{expect_numbers, expect_op};

const SPAN_OPS: &[Op] = &[Op::Sum, Op::Mean, Op::Max, Op::Min];

/// The shape of x: (..., length, features), or just (length,).
pub struct Sequences {
    pub batch: Dims,
    pub length: i64,
    features: Option<i64>,
}

impl Sequences {
    pub fn of(x: &View, op: Op) -> Result<Self> {
        x.expect_rank(1.., "(..., length, features) or (length,)")?;
        expect_op(op, SPAN_OPS)?;
        expect_numbers(op, x)?;
        Ok(match x.shape[..] {
            [ref batch @ .., length, features] => Self { batch: dims(batch), length, features: Some(features) },
            _ => Self { batch: Dims::new(), length: x.shape[0], features: None },
        })
    }

    pub fn of_length(length: i64) -> Self {
        Self { batch: Dims::new(), length, features: None }
    }

    /// The shape of an array that has `middle` in place of the length.
    pub fn shape_with(&self, middle: &[i64]) -> Dims {
        self.batch.iter().chain(middle).chain(&self.features).copied().collect()
    }

    pub fn batch_with(&self, last: &[i64]) -> Dims {
        self.batch.iter().chain(last).copied().collect()
    }

    /// Gives an array of such a shape its feature axis, if x has none.
    pub fn matrices<'a>(&self, view: &View<'a>) -> View<'a> {
        if self.features.is_some() { view.clone() } else { view.with_axis(view.rank(), 1) }
    }

    /// Stands in for an array that a kernel does not read.
    pub fn absent(&self) -> View<'static> {
        View::absent(&self.batch_with(&[1, 1]))
    }
}

/// The x that a gradient shaped like `out` reads: none but for max and min.
pub fn gradient_input<'a>(x: Option<&View<'a>>, out: &View, op: Op) -> Result<View<'a>> {
    if let Some(x) = x {
        out.expect_type_of(x)?;
        out.expect_shape(&x.shape)?;
    }
    match x {
        _ if !op.is_extreme() => Ok(View::absent(&out.shape)),
        Some(x) => Ok(x.clone()),
        None => Err(error!(Value, "x is NULL, and the gradient of {op} needs it")),
    }
}
