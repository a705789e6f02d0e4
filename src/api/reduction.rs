//! What the reductions of spans and of groups share.

use super::array::{Array, ArrayMut, optional_output};
use super::context::Context;
use super::layout::signed;
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::dtype::DType;
use crate::ops::span::gradients::Gradients;
use crate::ops::span::terms::Gaps;

/// What a reduction or a scan makes of a NaN among its terms.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Nan {
    /// The result is NaN.
    #[default]
    Propagate,
    /// The element is left out, and has no gradient. With none left, a sum or a count is 0, a product is 1, and any
    /// other result is NaN.
    Skip,
}

#[inline]
pub fn gaps(nan: Nan, min_count: usize) -> Result<Gaps> {
    Ok(Gaps { skips_nan: nan == Nan::Skip, min_count: signed("min_count", min_count)? })
}

/// The arrays of a gradient that every reduction has.
pub struct GradientViews<'a> {
    grad: View<'a>,
    /// There is none if it is only an outline.
    x: Option<View<'a>>,
    x_grad: Option<View<'a>>,
    factor_grad: Option<View<'a>>,
}

impl<'a> GradientViews<'a> {
    pub fn new(
        ctx: &Context,
        x: &Array<'a>,
        grad: &Array<'a>,
        x_grad: Option<&'a mut ArrayMut>,
        factor_grad: Option<&'a mut ArrayMut>,
    ) -> Result<Self> {
        let x_grad = optional_output(x_grad, "x_grad", ctx)?;
        if let Some(x_grad) = &x_grad {
            x_grad.expect_shape(&x.named("x").shape)?;
        }
        Ok(Self {
            grad: grad.argument("grad", ctx)?,
            x: (!x.is_outline()).then(|| x.argument("x", ctx)).transpose()?,
            x_grad,
            factor_grad: optional_output(factor_grad, "factor_grad", ctx)?,
        })
    }

    pub fn grad_and_x(&self) -> (&View<'a>, Option<&View<'a>>) {
        (&self.grad, self.x.as_ref())
    }

    pub fn wanted(&self) -> Gradients<'_> {
        Gradients { x: self.x_grad.as_ref(), factors: self.factor_grad.as_ref() }
    }
}

/// It holds both the real numbers of `x` and the weights or scores.
pub fn factor_gradient_type(x: &Array, factors: Option<&Array>) -> DType {
    let real = x.dtype().part();
    factors.map(Array::dtype).filter(|dtype| dtype.is_float()).and_then(|dtype| real.common(dtype)).unwrap_or(real)
}
