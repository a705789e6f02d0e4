//! Which ways of combining a source with its destination make sense.

use crate::array::types::narrows;
use crate::array::view::{Taken, View};
use crate::error::{Result, ensure};
use crate::kernel::dtype::{DType, Family};
use crate::kernel::reductions::Op;
use crate::runtime::call::Call;
pub use crate::runtime::effect::Scaled;
use crate::runtime::walk;

pub fn expect_op(op: Op, allowed: &[Op]) -> Result<()> {
    let list = || allowed.iter().map(Op::to_string).collect::<Vec<_>>().join(" or ");
    ensure!(allowed.contains(&op), Value("op"), "op is {op}; it must be {}", list());
    Ok(())
}

/// Fails unless `out` can hold what `op` makes of `data`.
pub fn expect_result(op: Op, data: &View, out: &View) -> Result<()> {
    let name = data.name;
    let own = data.dtype;
    let wanted = out.dtype;
    if op == Op::Count {
        let holds_counts = wanted.is_float() || [DType::I64, DType::U64].contains(&wanted);
        ensure!(
            holds_counts,
            Type(out.name),
            "{} has type {wanted}; counts go into 64-bit integers or floats",
            out.name
        );
        return Ok(());
    }
    data.expect_assignable_to(out)?;
    let has_fractions = wanted.family() >= Family::Float;
    ensure!(
        has_fractions || !op.needs_floats(),
        Type(name),
        "{name} has type {own}, and its {op} needs floats, not the {wanted} that it is to go into"
    );
    Ok(())
}

/// Fails unless what it scales stays of the kind of `dtype`.
pub fn expect_alpha(alpha: f64, dtype: DType) -> Result<()> {
    let is_whole = alpha.fract() == 0.0 && (i64::MIN as f64..-(i64::MIN as f64)).contains(&alpha);
    ensure!(
        is_whole || dtype.family() >= Family::Float,
        Value("alpha"),
        "alpha is {alpha}, an f64; {dtype} data needs a whole number that fits in 64 bits"
    );
    let is_bool = alpha == 0.0 || alpha == 1.0;
    ensure!(is_bool || dtype != DType::Bool, Type("alpha"), "alpha is {alpha}, an f64; bool data takes only 0 and 1");
    Ok(())
}

/// Combines `src` into `dst`, to whose shape it broadcasts.
pub fn update(call: &Call, dst: &View, src: &View, scaled: Scaled) -> Result<()> {
    walk::transfer(call, dst, &src.broadcast_to(&dst.shape)?, scaled.effect(call, dst, src)?)
}

impl Scaled {
    /// Checks all but shapes, and gives `src` as kernels take it.
    #[inline(always)]
    pub fn source<'v, 'a>(self, allowed: &[Op], dst: &View, src: &'v View<'a>) -> Result<Taken<'v, 'a>> {
        if self.is_plain_copy() && dst.dtype == src.dtype {
            return Ok(Taken::AsGiven(src));
        }
        self.check(allowed, dst, src)?;
        if (self.is_plain_copy() || self.op.is_extreme()) && narrows(src.dtype, dst.kernel_type()) {
            return Ok(src.as_values_for(dst));
        }
        let is_complex = |view: &View| view.dtype.family() == Family::Complex;
        Ok(if is_complex(dst) && !is_complex(src) { src.as_type(dst.dtype) } else { Taken::AsGiven(src) })
    }

    /// `out` as kernels take it, where it gets only a selection from `src`.
    #[inline(always)]
    pub fn room<'v, 'a>(self, out: &'v View<'a>, src: &View) -> Taken<'v, 'a> {
        if self.is_plain_copy() { out.as_room_for_values_of(&[src]) } else { Taken::AsGiven(out) }
    }

    fn check(self, allowed: &[Op], dst: &View, src: &View) -> Result<()> {
        let Self { op, alpha } = self;
        let name = dst.name;
        let dtype = dst.dtype;
        expect_op(op, allowed)?;
        expect_result(op, src, dst)?;
        let is_linear = op != Op::Mul && !op.is_extreme();
        ensure!(
            dtype.family() != Family::Opaque,
            Type(name),
            "{name} has type {dtype}, which can be moved, but has no arithmetic"
        );
        ensure!(
            is_linear || dtype.family() != Family::Complex,
            Type(name),
            "{name} has type {dtype}, which takes no {op}"
        );
        ensure!(alpha == 1.0 || is_linear, Value("alpha"), "alpha is {alpha}; op {op} needs alpha = 1");
        ensure!(
            !(op.is_extreme() && src.dtype == DType::U64 && dtype.family() == Family::Signed),
            Type,
            "{} has type u64 and {name} has {dtype}, and no integer can compare the two",
            src.name
        );
        expect_alpha(alpha, dtype)
    }
}
