//! Element types.

use crate::error::ensure;
use crate::{DType, Result};

/// One byte; any value but zero is true.
pub const ROWCL_BOOL: u32 = 1;
pub const ROWCL_I8: u32 = 2;
pub const ROWCL_U8: u32 = 3;
pub const ROWCL_I16: u32 = 4;
pub const ROWCL_U16: u32 = 5;
pub const ROWCL_I32: u32 = 6;
pub const ROWCL_U32: u32 = 7;
pub const ROWCL_I64: u32 = 8;
pub const ROWCL_U64: u32 = 9;
pub const ROWCL_F16: u32 = 10;
pub const ROWCL_BF16: u32 = 11;
pub const ROWCL_F32: u32 = 12;
pub const ROWCL_F64: u32 = 13;
/// Two f32.
pub const ROWCL_C64: u32 = 14;
/// Two f64.
pub const ROWCL_C128: u32 = 15;
/// `ROWCL_OPAQUE + n` is any plain type of n bytes, such as a struct, which can be moved but not computed
/// with. It needs no alignment.
pub const ROWCL_OPAQUE: u32 = 2147483648;

/// In the order of their codes, from 1.
static NUMBERS: [DType; 15] = {
    use DType::*;
    [Bool, I8, U8, I16, U16, I32, U32, I64, U64, F16, BF16, F32, F64, C64, C128]
};

/// `array` is the name of the descriptor that holds the code, if any.
#[inline]
pub(super) fn dtype(array: &str, code: u32) -> Result<DType> {
    if let Some(&number) = NUMBERS.get(code.wrapping_sub(1) as usize) {
        return Ok(number);
    }
    let dot = if array.is_empty() { "" } else { "." };
    ensure!(code > ROWCL_OPAQUE, Type(array), "{array}{dot}dtype is {code}, which is not a type");
    Ok(DType::Opaque(code - ROWCL_OPAQUE))
}

pub(super) fn code_of(dtype: DType) -> u32 {
    let number = NUMBERS.iter().position(|&number| number == dtype);
    number.map_or(ROWCL_OPAQUE + dtype.bytes() as u32, |position| position as u32 + 1)
}
