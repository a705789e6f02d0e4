//! The rules of types: what may be assigned to what, and what a call computes in.

use super::view::{Conversion, Taken, ValueRange, View};
use crate::error::{Result, ensure};
use crate::kernel::dtype::{DType, Family};
use crate::kernel::reductions::Op;

/// What a call computes in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Work {
    /// One of `DType::WORK`.
    pub dtype: DType,
    /// Its i64 stand for u64.
    is_unsigned: bool,
}

impl Work {
    /// The narrowest that holds every value of these types.
    pub fn of(op: Op, types: impl IntoIterator<Item = DType>) -> Self {
        let mut is_float = op.needs_floats();
        let mut is_wide = false;
        let mut is_unsigned = false;
        for dtype in types {
            let has_fraction = dtype.family() >= Family::Float;
            is_float |= has_fraction;
            is_wide |= dtype.part().size() > if has_fraction { 4 } else { 2 };
            is_unsigned |= dtype == DType::U64;
        }
        let float = if is_wide { DType::F64 } else { DType::F32 };
        Self { dtype: if is_float { float } else { DType::I64 }, is_unsigned: is_unsigned && !is_float }
    }

    /// As kernels know it.
    pub fn op(self, op: Op) -> Op {
        match op {
            Op::Min if self.is_unsigned => Op::UnsignedMin,
            Op::Max if self.is_unsigned => Op::UnsignedMax,
            _ => op,
        }
    }

    /// The bits of `value`, which for integers is whole.
    pub fn bits(self, value: f64) -> u64 {
        match self.dtype {
            DType::F32 => (value as f32).to_bits().into(),
            DType::F64 => value.to_bits(),
            _ => value as i64 as u64,
        }
    }

    /// The bits of the element of `dtype` that has these.
    pub fn widened(self, dtype: DType, bits: u64) -> u64 {
        match dtype {
            DType::F16 => self.bits(half::f16::from_bits(bits as u16).into()),
            DType::BF16 => self.bits(half::bf16::from_bits(bits as u16).into()),
            DType::F32 if self.dtype == DType::F64 => self.bits(f32::from_bits(bits as u32).into()),
            _ => bits,
        }
    }
}

/// NumPy's `result_type`, in which bf16 takes integers as it would in PyTorch.
pub fn promoted(a: DType, b: DType) -> DType {
    let (low, high) = if (a.family(), a.size()) <= (b.family(), b.size()) { (a, b) } else { (b, a) };
    let holds_low = |size: i64| size.max(if low.family() >= Family::Float { low.size() } else { 2 * low.size() });
    match (low.family(), high.family()) {
        _ if low.is_float() && low.size() == high.size() && high.is_float() && low != high => DType::F32,
        (first, second) if first == second || first == Family::Bool || high == DType::BF16 => high,
        (_, Family::Signed) => *[DType::I16, DType::I32, DType::I64, DType::F64]
            .get(holds_low(high.size()).ilog2() as usize - 1)
            .expect("a size"),
        (_, Family::Float) => [DType::F16, DType::F32, DType::F64][holds_low(high.size()).min(8).ilog2() as usize - 1],
        (_, Family::Complex) if holds_low(4) > 4 => DType::C128,
        _ => high,
    }
}

/// The bits of the lowest value of a type with an order, and of its highest.
pub fn value_range(dtype: DType) -> [u64; 2] {
    let sign = 1u64 << (8 * dtype.size() - 1);
    match dtype.infinity() {
        Some(infinity) => [sign | infinity, infinity],
        None if dtype.family() == Family::Signed => [sign, sign - 1],
        None if dtype == DType::Bool => [0, 1],
        None => [0, u64::MAX],
    }
}

/// Whether both are integers, and some value of `from` does not fit `to`.
#[inline]
pub fn narrows(from: DType, to: DType) -> bool {
    from != to
        && match (from.family(), to.family()) {
            (Family::Signed, Family::Unsigned) => true,
            (Family::Unsigned, Family::Signed) => from.size() >= to.size(),
            (Family::Unsigned, Family::Unsigned) | (Family::Signed, Family::Signed) => from.size() > to.size(),
            _ => false,
        }
}

/// The type of a reduction's result, unless the caller has another: as in NumPy.
pub fn reduced(op: Op, x: DType, weights: Option<DType>) -> DType {
    match x.family() {
        _ if op == Op::Count => DType::I64,
        Family::Float | Family::Complex | Family::Opaque => x,
        _ if op.needs_floats() || weights.is_some_and(DType::is_float) => DType::F64,
        _ if op.is_extreme() => x,
        Family::Unsigned if weights.is_none_or(|weights| weights.family() <= Family::Unsigned) => DType::U64,
        _ => DType::I64,
    }
}

impl<'a> View<'a> {
    /// Fails where NumPy's "same_kind" would: no fraction, sign or imaginary part may be lost.
    #[inline]
    pub fn expect_assignable_to(&self, out: &View) -> Result<()> {
        let own = self.dtype;
        let wanted = out.dtype;
        ensure!(
            own == wanted || own.family() <= wanted.family() && wanted.family() != Family::Opaque,
            Type(self.name),
            "{} has type {own}, which cannot be assigned to {}, of type {wanted}",
            self.name,
            out.name
        );
        Ok(())
    }

    pub fn expect_real(&self) -> Result<()> {
        let name = self.name;
        let own = self.dtype;
        ensure!(own.family() <= Family::Float, Type(name), "{name} has type {own}; it must hold real numbers");
        Ok(())
    }

    fn converting(&self, dtype: DType, is_swapped: bool) -> Taken<'_, 'a> {
        Taken::changed(Self {
            conversion: Some(Conversion { dtype, is_swapped, range: ValueRange::Any }),
            ..self.clone()
        })
    }

    /// For a kernel that takes only plain arrays of this type.
    #[inline]
    pub fn as_type(&self, dtype: DType) -> Taken<'_, 'a> {
        if self.dtype == dtype && self.is_plain() { Taken::AsGiven(self) } else { self.converting(dtype, false) }
    }

    /// For a kernel that moves bits between this and `other`.
    #[inline]
    pub fn as_type_of(&self, other: &View) -> Taken<'_, 'a> {
        if self.has_type_of(other) { Taken::AsGiven(self) } else { self.converting(other.dtype, other.is_swapped) }
    }

    /// For a kernel that moves its bits into `out`, which is from `as_room_for_values_of`.
    pub fn as_source_of(&self, out: &View) -> Result<Taken<'_, 'a>> {
        self.expect_assignable_to(out)?;
        Ok(match out.conversion {
            Some(wide) if narrows(self.dtype, wide.dtype) => self.as_values_for(out),
            Some(wide) => self.as_type(wide.dtype),
            None => self.as_type_of(out),
        })
    }

    #[inline]
    pub fn as_indexes(&self) -> Result<Taken<'_, 'a>> {
        let name = self.name;
        let own = self.dtype;
        let is_whole = matches!(own.family(), Family::Signed | Family::Unsigned);
        ensure!(is_whole, Type(name), "{name} has type {own}; it must hold integers");
        if DType::INDEXES.contains(&own) && self.is_plain() {
            return Ok(Taken::AsGiven(self));
        }
        Ok(self.checked_for(ValueRange::OfIndexes))
    }

    fn checked_for(&self, range: ValueRange) -> Taken<'_, 'a> {
        let conversion = Some(Conversion { dtype: DType::I64, is_swapped: false, range });
        Taken::changed(Self { conversion, ..self.clone() })
    }

    /// For a kernel that stores some of these values in `out` as they are. If `out` has narrower
    /// integers, the call fails unless all of them fit.
    #[inline]
    pub fn as_values_for(&self, out: &View) -> Taken<'_, 'a> {
        let wanted = out.kernel_type();
        if narrows(self.dtype, wanted) { self.checked_for(ValueRange::Of(wanted)) } else { Taken::AsGiven(self) }
    }

    /// The same for max and min. Other reductions are sums and products, which wrap.
    #[inline]
    pub fn as_candidates_for(&self, op: Op, out: &View) -> Taken<'_, 'a> {
        if op.is_extreme() { self.as_values_for(out) } else { Taken::AsGiven(self) }
    }

    /// For an output that takes a selection from `sources`. If they have wider integers, the kernel
    /// writes a wide copy, and the call fails unless what it has selected fits.
    #[inline]
    pub fn as_room_for_values_of(&self, sources: &[&View]) -> Taken<'_, 'a> {
        let is_narrow = sources.iter().any(|source| narrows(source.dtype, self.dtype));
        if is_narrow { self.converting(DType::I64, false) } else { Taken::AsGiven(self) }
    }

    /// Any number but zero is true.
    pub fn as_mask(&self) -> Result<Taken<'_, 'a>> {
        self.expect_real().map(|()| self.as_type(if self.dtype.size() == 1 { self.dtype } else { DType::Bool }))
    }

    pub fn as_floats(&self) -> Result<Taken<'_, 'a>> {
        self.expect_real().map(|()| self.as_type(if self.dtype.is_float() { self.dtype } else { DType::F64 }))
    }

    /// For an output of indexes as high as `highest`.
    pub fn as_room_for(&self, highest: i64) -> Result<Taken<'_, 'a>> {
        self.expect_type(&[DType::I32, DType::I64, DType::U32, DType::U64])?;
        let name = self.name;
        let own = self.dtype;
        let fits = own.size() == 8 || highest <= i32::MAX.into();
        ensure!(fits, Type(name), "{name} has type {own}, which cannot hold values up to {highest}; use i64");
        if DType::INDEXES.contains(&own) {
            return Ok(self.as_type(own));
        }
        // These values have the same bits in the signed type.
        let signed = Self { dtype: if own == DType::U32 { DType::I32 } else { DType::I64 }, ..self.clone() };
        Ok(Taken::changed(signed.as_type(signed.dtype).into_owned()))
    }

    /// The type that its kernel sees.
    pub fn kernel_type(&self) -> DType {
        self.conversion.map_or(self.dtype, |conversion| conversion.dtype)
    }
}
