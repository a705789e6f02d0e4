//! Element types.

use std::fmt;

use super::shared::{STORED_BFLOAT, STORED_BOOL, STORED_FLOAT, STORED_SIGNED, STORED_UNSIGNED};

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
    /// So many bytes, which mean nothing to rowcl: a date, a string, a record.
    Opaque(u32),
}

/// In the order in which NumPy lets values pass from one to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Family {
    Bool,
    Unsigned,
    Signed,
    Float,
    Complex,
    Opaque,
}

use DType::*;

impl DType {
    /// All but the opaque ones, the commonest first.
    pub const NUMBERS: &[Self] = &[F32, I64, F64, Bool, I32, BF16, F16, I8, I16, U8, U16, U32, U64, C64, C128];
    /// What kernels move: any element is a whole number of these.
    pub const WORDS: &[Self] = &[U8, U16, U32, U64];
    /// What kernels compute in.
    pub const WORK: &[Self] = &[F32, F64, I64];
    pub const WORDS_AND_WORK: &[Self] = &[U8, U16, U32, U64, F32, F64, I64];
    pub const HALVES: &[Self] = &[F16, BF16];
    pub const FLOATS: &[Self] = &[F16, BF16, F32, F64];
    pub const INDEXES: &[Self] = &[I32, I64];

    pub fn size(self) -> i64 {
        match self {
            Bool | I8 | U8 => 1,
            I16 | U16 | F16 | BF16 => 2,
            I32 | U32 | F32 => 4,
            I64 | U64 | F64 | C64 => 8,
            C128 => 16,
            Opaque(size) => size.into(),
        }
    }

    pub fn family(self) -> Family {
        match self {
            Bool => Family::Bool,
            U8 | U16 | U32 | U64 => Family::Unsigned,
            I8 | I16 | I32 | I64 => Family::Signed,
            F16 | BF16 | F32 | F64 => Family::Float,
            C64 | C128 => Family::Complex,
            Opaque(_) => Family::Opaque,
        }
    }

    /// The type of either half of a complex number. Any other type is its own.
    pub fn part(self) -> Self {
        match self {
            C64 => F32,
            C128 => F64,
            other => other,
        }
    }

    pub fn alignment(self) -> i64 {
        if let Opaque(_) = self { 1 } else { self.part().size() }
    }

    /// The size in which sums of this type are kept.
    pub fn number_size(self) -> i64 {
        self.size().max(4)
    }

    pub fn is_float(self) -> bool {
        self.family() == Family::Float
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

    /// The `stored` code of aligned numbers, or of their halves, in the host's byte order.
    pub fn stored(self) -> u32 {
        let kind = match self.family() {
            Family::Bool => STORED_BOOL,
            Family::Unsigned | Family::Opaque => STORED_UNSIGNED,
            Family::Signed => STORED_SIGNED,
            _ if self == BF16 => STORED_BFLOAT,
            Family::Float | Family::Complex => STORED_FLOAT,
        };
        kind | self.alignment() as u32
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}
