//! Copies of a call's arrays in the types that its kernels take. They are made within its turn.

use super::call::Call;
use super::effect::Scaled;
use super::fault::{Explain, Position};
use super::walk;
use super::zeros::Zeros;
use crate::array::view::{Conversion, Storage, ValueRange, View};
use crate::error::{Error, Result, error};
use crate::kernel::dtype::{DType, Family};
use crate::kernel::rows::{CHECK_INDEXES, CheckIndexes, Negative, RowIndex};
use crate::kernel::shared::Shares;

/// In row-major order, and `filled` with the view's values or not.
pub fn converted(call: &mut Call, view: &View, conversion: Conversion, filled: bool) -> Result<View<'static>> {
    let Conversion { dtype, is_swapped, range } = conversion;
    let distinct = view.without_broadcasts();
    let copy = View { name: view.name, is_swapped, ..call.scratch_array(dtype, &distinct.shape)? };
    if filled {
        convert(call, &copy, &distinct)?;
    }
    match range {
        ValueRange::OfIndexes if view.dtype == DType::U64 => {
            check_range(call, &copy, i64::MAX, Negative::Error, past_any_array)?
        }
        ValueRange::Of(narrow) => check_wide_copy(call, &copy, view.dtype, narrow)?,
        _ => {}
    }
    copy.broadcast_to(&view.shape)
}

/// `dst = src`, for views of one shape and any types of number.
pub fn convert(call: &mut Call, dst: &View, src: &View) -> Result<()> {
    let mut dst = dst.clone();
    if dst.dtype.family() == Family::Complex && src.dtype.family() != Family::Complex {
        dst.dtype = dst.dtype.part();
        clear(call, &View { offset: dst.offset + dst.dtype.size(), ..dst.clone() })?;
    }
    walk::transfer(call, &dst, src, Scaled::COPY.effect(call, &dst, src)?)
}

/// For numbers of up to 8 bytes.
pub fn clear(call: &mut Call, view: &View) -> Result<()> {
    let Zeros { memory, first } = Zeros::new(call, 1)?;
    let zero = View { offset: 8 * first, ..View::dense("zero", Storage::Device(memory), view.dtype, &[]) };
    walk::copy(call, view, &zero.broadcast_to(&view.shape)?)
}

fn past_any_array(position: Position, [value, ..]: [i64; 3]) -> Error {
    error!(Index, "the unsigned index{position} is {}, which is out of range", value as u64).at(position.coordinates())
}

fn does_not_fit(value: i128, height: i64) -> Error {
    let largest = if height == i64::MAX { height } else { height - 1 };
    error!(
        Value,
        "the value {value} does not fit the result's integers, whose largest is {largest}; \
         only sums and products wrap"
    )
}

fn signed_does_not_fit(_: Position, [value, height, _]: [i64; 3]) -> Error {
    does_not_fit(value.into(), height)
}

fn unsigned_does_not_fit(_: Position, [value, height, _]: [i64; 3]) -> Error {
    does_not_fit((value as u64).into(), height)
}

/// Stops the call unless each of these integers is a value of the type `narrow`.
pub fn check_fit(call: &mut Call, values: &View, narrow: DType) -> Result<()> {
    let conversion = Conversion { dtype: DType::I64, is_swapped: false, range: ValueRange::Of(narrow) };
    converted(call, values, conversion, true).map(drop)
}

/// The same for a dense copy in i64 of integers that had the type `own`.
fn check_wide_copy(call: &mut Call, copy: &View, own: DType, narrow: DType) -> Result<()> {
    let is_signed = narrow.family() == Family::Signed;
    let bits = 8 * narrow.size() - i64::from(is_signed);
    let height = if bits < 63 { 1 << bits } else { i64::MAX };
    match own {
        // One of 2^63 or more has become negative.
        DType::U64 => check_range(call, copy, height, Negative::Error, unsigned_does_not_fit),
        _ if is_signed => check_range(call, copy, height, Negative::Wrap, signed_does_not_fit),
        _ => check_range(call, copy, height, Negative::Error, signed_does_not_fit),
    }
}

/// Checks a dense array of i64 as if it were an index into `height` rows.
fn check_range(call: &mut Call, copy: &View, height: i64, negative: Negative, explain: Explain) -> Result<()> {
    let flat = View::dense("", copy.storage.clone(), DType::I64, &[copy.count()]);
    let index = RowIndex { list: flat.as_list(), height, negative };
    let check = call.check(explain, Position::rows_of(&copy.shape))?;
    let shares = Shares::for_check(call.tuning, flat.count());
    call.launch_groups(&call.tuning.only(&CHECK_INDEXES), shares.per_list(), &CheckIndexes { check, shares, index })
}
