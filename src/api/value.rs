//! Settings that are a number, or an array of numbers.

use half::{bf16, f16};

use super::array::Array;
use super::context::Context;
use crate::array::view::{Storage, View};
use crate::backend::span::HostSpan;
use crate::error::{Result, ensure};
use crate::kernel::dtype::{DType, Family};

/// What a setting converts from: a number, a reference to an [`Array`], or `None` for its default.
#[derive(Clone, Copy, Debug, Default)]
pub struct Value<'a>(Given<'a>);

#[derive(Clone, Copy, Debug, Default)]
enum Given<'a> {
    #[default]
    Nothing,
    Whole(i128),
    Real(f64),
    Array(&'a Array<'a>),
}

macro_rules! from_numbers {
    ($variant:ident as $wide:ty: $($number:ty),+) => {$(
        impl From<$number> for Value<'_> {
            fn from(number: $number) -> Self {
                Self(Given::$variant(number as $wide))
            }
        }
    )+};
}

from_numbers!(Whole as i128: i32, i64, u32, u64, usize);
from_numbers!(Real as f64: f32, f64);

impl<'a, 'b: 'a> From<&'a Array<'b>> for Value<'a> {
    fn from(array: &'a Array<'b>) -> Self {
        Self(Given::Array(array))
    }
}

impl<'a, 'b: 'a> From<Option<&'a Array<'b>>> for Value<'a> {
    fn from(array: Option<&'a Array<'b>>) -> Self {
        Self(array.map_or(Given::Nothing, Given::Array))
    }
}

impl<'a> Value<'a> {
    /// As an argument of a call on `ctx`. A number is stored in `room`, as `dtype`.
    pub(super) fn argument<'r>(
        self,
        name: &'static str,
        dtype: DType,
        room: &'r mut [u64; 1],
        ctx: &Context,
    ) -> Result<Option<View<'r>>>
    where
        'a: 'r,
    {
        if let Given::Array(array) = self.0 {
            return array.argument(name, ctx).map(Some);
        }
        let Some(bits) = self.bits(name, dtype)? else { return Ok(None) };
        room[0] = bits;
        Ok(Some(View::dense(name, Storage::Host(HostSpan::of(room).part(0, dtype.bytes())), dtype, &[])))
    }

    /// The bits of one element of `dtype`. Those of a complex number are zero only if it is.
    pub(super) fn bits(self, name: &'static str, dtype: DType) -> Result<Option<u64>> {
        match self.0 {
            Given::Nothing => Ok(None),
            // The operation is about to refuse the type.
            _ if dtype.family() == Family::Opaque => Ok(None),
            Given::Array(array) => element_bits(&array.named(name), dtype).map(Some),
            Given::Whole(whole) if dtype.family() < Family::Float => integer_bits(name, whole, dtype).map(Some),
            Given::Whole(whole) => Ok(Some(float_bits(whole as f64, dtype))),
            Given::Real(real) if dtype.family() >= Family::Float => Ok(Some(float_bits(real, dtype))),
            Given::Real(real) => {
                ensure!(real.fract() == 0.0, Value(name), "{name} is {real}, which does not fit {dtype}");
                integer_bits(name, real as i128, dtype).map(Some)
            }
        }
    }
}

fn element_bits(view: &View, dtype: DType) -> Result<u64> {
    let name = view.name;
    view.expect_type(&[dtype])?;
    let is_one_element = view.count() == 1 && !view.is_swapped && matches!(view.storage, Storage::Host(_));
    ensure!(is_one_element, Value(name), "{name} must be one element, in the host's memory and byte order");
    let mut words = [0u64; 2];
    if let Storage::Host(span) = view.storage {
        HostSpan::of_mut(&mut words).part(0, span.len()).copy_from(span);
    }
    Ok(words[0] | words[1])
}

fn integer_bits(name: &str, whole: i128, dtype: DType) -> Result<u64> {
    let bits = 8 * dtype.size();
    let range = match dtype.family() {
        Family::Bool => 0..2,
        Family::Signed => -(1 << (bits - 1))..1 << (bits - 1),
        _ => 0..1 << bits,
    };
    ensure!(range.contains(&whole), Value(name), "{name} is {whole}, which does not fit {dtype}");
    Ok(whole as u64)
}

fn float_bits(real: f64, dtype: DType) -> u64 {
    match dtype.part() {
        DType::F16 => f16::from_f64(real).to_bits().into(),
        DType::BF16 => bf16::from_f64(real).to_bits().into(),
        DType::F32 => (real as f32).to_bits().into(),
        _ => real.to_bits(),
    }
}
