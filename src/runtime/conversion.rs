//! Copies of a call's arrays in the types that its kernels take. They are made within its turn.

use super::call::Call;
use super::effect::Scaled;
use super::fault::Position;
use super::walk;
use super::zeros::Zeros;
use crate::array::view::{Conversion, Storage, View};
use crate::error::{Error, Result, error};
use crate::kernel::dtype::{DType, Family};
use crate::kernel::rows::{CHECK_INDEXES, CheckIndexes, Negative, RowIndex};
use crate::kernel::shared::Shares;

/// In row-major order, and `filled` with the view's values or not.
pub fn converted(call: &mut Call, view: &View, conversion: Conversion, filled: bool) -> Result<View<'static>> {
    let (Conversion { dtype, is_swapped, is_index }, distinct) = (conversion, view.without_broadcasts());
    let copy = View { name: view.name, is_swapped, ..call.scratch_array(dtype, &distinct.shape)? };
    if filled {
        convert(call, &copy, &distinct)?;
    }
    if is_index && view.dtype == DType::U64 {
        check_unsigned(call, &copy)?;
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
    error!(Index, "the unsigned index{position} is {}, which is out of range", value as u64)
}

/// Stops the call if a u64 has become a negative index.
fn check_unsigned(call: &mut Call, copy: &View) -> Result<()> {
    let flat = View::dense("", copy.storage.clone(), DType::I64, &[copy.count()]);
    let index = RowIndex { list: flat.as_list(), height: i64::MAX, negative: Negative::Error };
    let check = call.check(past_any_array, Position::rows_of(&copy.shape))?;
    let shares = Shares::for_check(call.tuning, flat.count());
    call.launch_groups(&call.tuning.only(&CHECK_INDEXES), shares.per_list(), &CheckIndexes { check, shares, index })
}
