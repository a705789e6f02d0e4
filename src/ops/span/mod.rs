//! Spans: reductions over ranges of rows, and their gradients.

mod all;
mod all_grad;
mod bounds;
mod reduce;
mod reduce_grad;
mod widths;

pub use all::all_spans;
pub use all_grad::all_spans_grad;
pub use reduce::{Reduction, span_reduce};
pub use reduce_grad::span_reduce_grad;
pub use widths::{Widths, span_bounds};

use super::Op;
use crate::context::Context;
use crate::error::{Result, error};
use crate::view::{Dims, View, dims};

#[cfg(test)]
pub const PROGRAMS: &[&crate::program::Program] =
    &[&bounds::PREPARE, &reduce::REDUCE, &reduce_grad::GRAD, &all::ALL_SPANS, &all_grad::GRAD];

/// The sources of a kernel that goes through every width.
macro_rules! width_sources {
    ($file:literal) => {
        $crate::program::sources!(
            "shared/grid",
            "shared/lanes",
            "shared/number",
            "shared/group",
            "shared/fault",
            "shared/tree_order",
            "span/bounds",
            "span/widths",
            $file
        )
    };
}
use width_sources;

const SPAN_OPS: &[Op] = &[Op::Sum, Op::Mean, Op::Max, Op::Min];

/// The shape of x: (..., length, features), or just (length,).
struct Sequences {
    batch: Dims,
    length: i64,
    features: Option<i64>,
}

impl Sequences {
    fn of(context: &Context, x: &View, op: Op) -> Result<Self> {
        x.expect_rank(1.., "(..., length, features) or (length,)")?;
        op.expect(SPAN_OPS)?;
        op.expect_arithmetic(context, x)?;
        Ok(match x.shape[..] {
            [ref batch @ .., length, features] => Self { batch: dims(batch), length, features: Some(features) },
            _ => Self { batch: Dims::new(), length: x.shape[0], features: None },
        })
    }

    /// The shape of an array that has `middle` in place of the length.
    fn shape_with(&self, middle: &[i64]) -> Dims {
        self.batch.iter().chain(middle).chain(&self.features).copied().collect()
    }

    /// Gives an array of such a shape its feature axis, if x has none.
    fn matrices(&self, view: &View) -> View {
        if self.features.is_some() { view.clone() } else { view.with_axis(view.rank(), 1) }
    }

    /// Stands in for an array that a kernel does not read.
    fn absent(&self) -> View {
        View::absent(&[&self.batch[..], &[1, 1]].concat())
    }
}

/// The x that a gradient shaped like `out` reads: none but for max and min.
fn gradient_input(x: Option<&View>, out: &View, op: Op) -> Result<View> {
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
