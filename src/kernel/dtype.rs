//! Element types.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DType {
    Bool,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F16,
    BF16,
    F32,
    F64,
    C64,
    C128,
}

use DType::*;

impl DType {
    /// What kernels move: any element is one or two of these.
    pub const WORDS: &[Self] = &[U8, U16, U32, U64];
    pub const NUMBERS: &[Self] = &[F16, BF16, F32, F64, I32, I64];
    /// Words are moved bit for bit; numbers take part in arithmetic.
    pub const WORDS_AND_NUMBERS: &[Self] = &[U8, U16, U32, U64, F16, BF16, F32, F64, I32, I64];
    pub const FLOATS: &[Self] = &[F16, BF16, F32, F64];
    pub const INDEXES: &[Self] = &[I32, I64];
    pub const MASKS: &[Self] = &[Bool, I8, U8];

    pub fn size(self) -> i64 {
        match self {
            Bool | I8 | U8 => 1,
            I16 | U16 | F16 | BF16 => 2,
            I32 | U32 | F32 => 4,
            I64 | U64 | F64 | C64 => 8,
            C128 => 16,
        }
    }

    /// C aligns a complex number like one of its halves.
    pub fn alignment(self) -> i64 {
        if matches!(self, C64 | C128) { self.size() / 2 } else { self.size() }
    }

    /// The size in which sums of this type are kept.
    pub fn number_size(self) -> i64 {
        self.size().max(4)
    }

    pub fn is_float(self) -> bool {
        Self::FLOATS.contains(&self)
    }

    /// Its bits, for a float.
    pub fn infinity(self) -> Option<u64> {
        match self {
            F16 => Some(0x7c00),
            BF16 => Some(0x7f80),
            F32 => Some(f32::INFINITY.to_bits().into()),
            F64 => Some(f64::INFINITY.to_bits()),
            _ => None,
        }
    }

    /// The unsigned type of `size` bytes, at most 8.
    pub fn word(size: i64) -> Self {
        Self::WORDS[size.ilog2() as usize]
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}
