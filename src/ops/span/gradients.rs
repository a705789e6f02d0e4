//! The gradients that a call asks for.

use super::sequences::Sequences;
use super::terms::Pooling;
use crate::array::types::Work;
use crate::array::view::View;
use crate::error::{Result, ensure, error};
use crate::kernel::dtype::DType;
use crate::kernel::reductions::{Floats, Op};
use crate::ops::scaled::expect_result;
use crate::runtime::call::Call;
use crate::runtime::conversion::clear;

/// Those that are wanted.
#[derive(Clone, Copy)]
pub struct Gradients<'a> {
    pub x: Option<&'a View<'a>>,
    pub factors: Option<&'a View<'a>>,
}

impl<'a> Gradients<'a> {
    pub fn of_x(x: &'a View<'a>) -> Self {
        Self { x: Some(x), factors: None }
    }

    /// An array with the shape of x.
    pub fn model(&self, x: Option<&'a View<'a>>) -> Result<&'a View<'a>> {
        ensure!(self.x.is_some() || self.factors.is_some(), Value, "x_grad and factor_grad are both NULL");
        self.x.or(x).ok_or_else(|| error!(Value("x"), "x is NULL, and factor_grad needs it"))
    }

    /// Gives both, with stand-ins for those that are not wanted. The factors' is (..., length, 1).
    pub fn check(&self, sequences: &Sequences, like: &View, pooling: Pooling) -> Result<[View<'a>; 2]> {
        let of_x = self.x.cloned().unwrap_or_else(|| View::absent(&like.shape));
        let Some(factors) = self.factors else { return Ok([of_x, sequences.absent()]) };
        ensure!(
            pooling.factors().is_some(),
            Value("factor_grad"),
            "factor_grad is given, but no weights or scores are"
        );
        factors.expect_type(DType::FLOATS)?;
        factors.expect_shape(&sequences.batch_with(&[sequences.length]))?;
        Ok([of_x, factors.with_axis(factors.rank(), 1)])
    }

    /// What the call computes in. `x` may be a stand-in.
    pub fn work(&self, op: Op, [grad, x]: [&View; 2], pooling: Pooling) -> Result<Work> {
        // Such a gradient has the types of a mean's.
        let op = if op.reducer().floats == Floats::ForItsGradient { Op::Mean } else { op };
        if let Some(of_x) = self.x {
            [grad].into_iter().chain(pooling.weights).try_for_each(|data| expect_result(op, data, of_x))?;
        }
        let read = Some(x).filter(|x| !x.name.is_empty());
        pooling.work(op, read.or(self.x).unwrap_or(grad), &[Some(grad), self.x, self.factors])
    }

    pub fn placed<'b>(&self, [x, factors]: [&'b View<'b>; 2]) -> Gradients<'b> {
        Gradients { x: self.x.and(Some(x)), factors: self.factors.and(Some(factors)) }
    }

    pub fn clear(&self, call: &mut Call) -> Result<()> {
        [self.x, self.factors].into_iter().flatten().try_for_each(|view| clear(call, view))
    }
}
