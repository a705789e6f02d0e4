//! How a result is combined with its destination.

use crate::array::view::View;
use crate::error::{Result, ensure};
use crate::kernel::dtype::DType;
use crate::kernel::shared::{Action, Op};
use crate::layout::walk::Effect;
use crate::runtime::call::Call;

pub fn expect_op(op: Op, allowed: &[Op]) -> Result<()> {
    let list = || allowed.iter().map(Op::to_string).collect::<Vec<_>>().join(" or ");
    ensure!(allowed.contains(&op), Value, "op is {op}; it must be {}", list());
    Ok(())
}

/// Fails unless `op` applies to `data`'s type.
pub fn expect_numbers(op: Op, data: &View) -> Result<()> {
    let (name, dtype) = (data.name, data.dtype);
    data.expect_type(DType::NUMBERS)?;
    ensure!(!op.needs_floats() || dtype.is_float(), Type, "{name} has type {dtype}, and integers have no {op}");
    Ok(())
}

/// `dst op= alpha * src`.
#[derive(Clone, Copy)]
pub struct Scaled {
    pub op: Op,
    pub alpha: f64,
}

impl Scaled {
    pub const COPY: Self = Self { op: Op::Copy, alpha: 1.0 };
    pub const ADD: Self = Self { op: Op::Add, alpha: 1.0 };

    pub fn is_plain_copy(self) -> bool {
        self.op == Op::Copy && self.alpha == 1.0
    }

    pub fn check(self, allowed: &[Op], data: &View) -> Result<()> {
        let Self { op, alpha } = self;
        expect_op(op, allowed)?;
        if self.is_plain_copy() {
            return Ok(());
        }
        expect_numbers(op, data)?;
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

    /// What a walk does when each element of `data` has one term, which is its own mean. `data` are
    /// views of one type; a refusal names the first.
    pub fn effect<'v>(self, call: &Call, data: impl IntoIterator<Item = &'v View<'v>>) -> Result<Effect> {
        if self.is_plain_copy() {
            return Ok(Effect::moving(data));
        }
        let first = data.into_iter().next().expect("an array");
        call.expect_arithmetic(first)?;
        let (dtype, op) = (first.dtype, if self.op == Op::Mean { Op::Copy } else { self.op });
        Ok(Effect { dtype, action: Action { op, alpha: self.alpha_bits(dtype) } })
    }
}
