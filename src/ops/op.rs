//! How a result is combined with its destination.

use std::fmt;

use crate::context::Context;
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::view::View;
use crate::walk::Action;

/// Numbered as in the C ABI and the kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Copy,
    Add,
    Mul,
    Min,
    Max,
    Mean,
    Sum,
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Op {
    pub fn is_extreme(self) -> bool {
        matches!(self, Self::Min | Self::Max)
    }

    pub fn expect(self, allowed: &[Self]) -> Result<()> {
        let list = || allowed.iter().map(Self::to_string).collect::<Vec<_>>().join(" or ");
        ensure!(allowed.contains(&self), Value, "op is {self}; it must be {}", list());
        Ok(())
    }

    /// Fails unless the device can apply this op to `data`'s type.
    pub fn expect_arithmetic(self, context: &Context, data: &View) -> Result<()> {
        let (name, dtype) = (data.name, data.dtype);
        context.expect_number(name, dtype)?;
        ensure!(self != Self::Mean || dtype.is_float(), Type, "{name} has type {dtype}, and integers have no mean");
        Ok(())
    }
}

/// `dst op= alpha * src`.
#[derive(Clone, Copy)]
pub struct Scaled {
    pub op: Op,
    pub alpha: f64,
}

impl Scaled {
    pub fn is_plain_copy(self) -> bool {
        self.op == Op::Copy && self.alpha == 1.0
    }

    pub fn check(self, context: &Context, allowed: &[Op], data: &View) -> Result<()> {
        let Self { op, alpha } = self;
        op.expect(allowed)?;
        if self.is_plain_copy() {
            return Ok(());
        }
        op.expect_arithmetic(context, data)?;
        ensure!(
            alpha == 1.0 || !(op == Op::Mul || op.is_extreme()),
            Value,
            "alpha is {alpha}; op {op} needs alpha = 1"
        );
        let integral = alpha.fract() == 0.0 && (i64::MIN as f64..-(i64::MIN as f64)).contains(&alpha);
        ensure!(
            integral || data.dtype.is_float(),
            Value,
            "alpha is {alpha}; {} data needs a whole number that fits in 64 bits",
            data.dtype
        );
        Ok(())
    }

    /// Alpha in the type that arithmetic on `dtype` is done in.
    pub fn alpha_bits(self, dtype: DType) -> u64 {
        match dtype {
            DType::F64 => self.alpha.to_bits(),
            DType::I32 | DType::I64 => self.alpha as i64 as u64,
            _ => (self.alpha as f32).to_bits().into(),
        }
    }

    /// What a walk does when each element of `data[0]` has one term, which is its own mean.
    pub fn action(self, data: &[&View]) -> Action {
        if self.is_plain_copy() {
            return Action::moving(data.iter().copied());
        }
        let (dtype, op) = (data[0].dtype, if self.op == Op::Mean { Op::Copy } else { self.op });
        Action { dtype, op: op as i64, alpha: self.alpha_bits(dtype) }
    }
}
