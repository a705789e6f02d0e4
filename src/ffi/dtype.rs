//! Element types.

use crate::error::{Result, error};
use crate::kernel::dtype::DType;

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

/// `array` is the name of the descriptor that holds the code, if any.
pub(super) fn dtype(array: &str, code: u32) -> Result<DType> {
    Ok(match code {
        ROWCL_BOOL => DType::Bool,
        ROWCL_I8 => DType::I8,
        ROWCL_U8 => DType::U8,
        ROWCL_I16 => DType::I16,
        ROWCL_U16 => DType::U16,
        ROWCL_I32 => DType::I32,
        ROWCL_U32 => DType::U32,
        ROWCL_I64 => DType::I64,
        ROWCL_U64 => DType::U64,
        ROWCL_F16 => DType::F16,
        ROWCL_BF16 => DType::BF16,
        ROWCL_F32 => DType::F32,
        ROWCL_F64 => DType::F64,
        ROWCL_C64 => DType::C64,
        ROWCL_C128 => DType::C128,
        _ if code > ROWCL_OPAQUE => DType::Opaque(code - ROWCL_OPAQUE),
        _ => {
            return Err(error!(
                Type,
                "{array}{}dtype is {code}, which is not a type",
                if array.is_empty() { "" } else { "." }
            ));
        }
    })
}
