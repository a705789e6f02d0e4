//! Sums and means of complex numbers. They are linear, so they are those of real arrays that have the
//! two parts of each number on one more axis of features.

use crate::array::view::{MAX_RANK, View};
use crate::error::{Result, ensure};
use crate::kernel::dtype::Family;
use crate::kernel::reductions::Op;

pub fn is_complex_sum(op: Op, x: &View) -> bool {
    op.is_linear() && x.dtype.family() == Family::Complex
}

/// The real array that stands for an input or an output of such a sum.
pub fn parts<'a>(view: &View<'a>) -> Result<View<'a>> {
    let name = view.name;
    let own = view.dtype;
    ensure!(own.family() == Family::Complex, Type(name), "{name} has type {own}; here it must hold complex numbers");
    ensure!(
        view.rank() < MAX_RANK,
        Value(name),
        "{name} has {MAX_RANK} axes; the limit for complex numbers is one less"
    );
    let mut real = View { dtype: own.part(), is_scalar: false, ..view.with_axis(view.rank(), 2) };
    real.strides[view.rank()] = real.dtype.size();
    Ok(real)
}

pub fn optional_parts<'a>(view: Option<&View<'a>>) -> Result<Option<View<'a>>> {
    view.map(parts).transpose()
}

/// Both parts of an empty span get the same bits, which only zero allows.
pub fn expect_zero(empty: Option<u64>) -> Result<()> {
    ensure!(empty.unwrap_or(0) == 0, Value("empty"), "empty must be 0 for complex numbers");
    Ok(())
}
