//! The Rust types that arrays can hold.

use half::{bf16, f16};

use crate::array::types::promoted;
use crate::kernel::dtype::DType;

mod private {
    /// Only types without padding may be elements, since their bytes are read.
    pub trait Sealed {}
}

/// A type whose slices can be viewed as arrays: `bool`, or a [`Number`].
pub trait Element: private::Sealed + Copy + Default + Send + Sync + 'static {
    /// What rowcl calls it.
    const DTYPE: DType;
}

/// An integer, a float, or one of the `half` crate's floats. Any bits are a valid value, so its slices can
/// be outputs too. For an output of booleans, use `u8`.
pub trait Number: Element {}

impl private::Sealed for bool {}

impl Element for bool {
    const DTYPE: DType = DType::Bool;
}

macro_rules! numbers {
    ($($number:ty => $dtype:expr),+ $(,)?) => {$(
        impl private::Sealed for $number {}

        impl Element for $number {
            const DTYPE: DType = $dtype;
        }

        impl Number for $number {}
    )+};
}

numbers! {
    i8 => DType::I8,
    u8 => DType::U8,
    i16 => DType::I16,
    u16 => DType::U16,
    i32 => DType::I32,
    u32 => DType::U32,
    i64 => DType::I64,
    u64 => DType::U64,
    isize => if isize::BITS == 64 { DType::I64 } else { DType::I32 },
    usize => if usize::BITS == 64 { DType::U64 } else { DType::U32 },
    f16 => DType::F16,
    bf16 => DType::BF16,
    f32 => DType::F32,
    f64 => DType::F64,
}

impl DType {
    /// The type that holds the values of both, by NumPy's rules. An opaque type has one only with itself.
    ///
    /// ```
    /// use rowcl::DType;
    ///
    /// assert_eq!(DType::U8.common(DType::I8), Some(DType::I16));
    /// assert_eq!(DType::Opaque(8).common(DType::I64), None);
    /// ```
    pub fn common(self, other: Self) -> Option<Self> {
        match (self, other) {
            _ if self == other => Some(self),
            (Self::Opaque(_), _) | (_, Self::Opaque(_)) => None,
            _ => Some(promoted(self, other)),
        }
    }
}
