//! Element types.

use std::fmt;

use super::declare::declare;

declare! {
    constants {
        /// The parts of a `stored` code, which tells codec.cl a storage type. 0 is no array.
        STORED_SIZE: u32 = 0xf;
        STORED_KIND: u32 = 0x70;
        STORED_UNSIGNED: u32 = 0x00;
        STORED_SIGNED: u32 = 0x10;
        STORED_BOOL: u32 = 0x20;
        STORED_FLOAT: u32 = 0x30;
        STORED_BFLOAT: u32 = 0x40;
        STORED_SWAPPED: u32 = 0x80;
        STORED_UNALIGNED: u32 = 0x100;
        /// These two say how a reduction reads its terms: it skips each NaN, and it takes each other element for a 1.
        /// A code with either is foreign to every kernel, so the usual loops need not look for them.
        STORED_GAPS: u32 = 0x200;
        STORED_PRESENCE: u32 = 0x400;
    }
}

/// The type of an array's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DType {
    /// One byte; any value but zero is true.
    Bool,
    /// `i8`.
    I8,
    /// `u8`.
    U8,
    /// `i16`.
    I16,
    /// `u16`.
    U16,
    /// `i32`.
    I32,
    /// `u32`.
    U32,
    /// `i64`.
    I64,
    /// `u64`.
    U64,
    /// IEEE 754's float of 16 bits.
    F16,
    /// The high half of an `f32`.
    BF16,
    /// `f32`.
    F32,
    /// `f64`.
    F64,
    /// A complex number of two `f32`.
    C64,
    /// A complex number of two `f64`.
    C128,
    /// So many bytes, which can be moved but not computed with: a date, a string, a record.
    Opaque(u32),
}

/// A kind of element. A value can be assigned to a type of its own family, or of a later one but the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Family {
    /// True or false.
    Bool,
    /// Integers without a sign.
    Unsigned,
    /// Integers with a sign.
    Signed,
    /// Floats.
    Float,
    /// Complex numbers.
    Complex,
    /// Bytes that mean nothing to rowcl.
    Opaque,
}

use DType::*;

impl DType {
    /// What kernels move: any element is a whole number of these.
    pub(crate) const WORDS: &[Self] = &[U8, U16, U32, U64];
    /// What kernels compute in.
    pub(crate) const WORK: &[Self] = &[F32, F64, I64];
    pub(crate) const WORDS_AND_WORK: &[Self] = &[U8, U16, U32, U64, F32, F64, I64];
    pub(crate) const HALVES: &[Self] = &[F16, BF16];
    pub(crate) const FLOATS: &[Self] = &[F16, BF16, F32, F64];
    pub(crate) const INDEXES: &[Self] = &[I32, I64];

    pub(crate) fn size(self) -> i64 {
        // With only constants in its arms, the match becomes a look-up and not a jump.
        let of_number = match self {
            Bool | I8 | U8 => 1,
            I16 | U16 | F16 | BF16 => 2,
            I32 | U32 | F32 => 4,
            I64 | U64 | F64 | C64 => 8,
            C128 | Opaque(_) => 16,
        };
        if let Opaque(size) = self { size.into() } else { of_number }
    }

    /// The size of an element.
    pub fn bytes(self) -> usize {
        self.size() as usize
    }

    /// The kind of its elements.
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
    pub(crate) fn part(self) -> Self {
        match self {
            C64 => F32,
            C128 => F64,
            other => other,
        }
    }

    pub(crate) fn alignment(self) -> i64 {
        if let Opaque(_) = self { 1 } else { self.part().size() }
    }

    /// What kernels compute in where all their arrays have this real type.
    pub(crate) fn work_type(self) -> Self {
        match self {
            F16 | BF16 | F32 => F32,
            F64 => F64,
            _ => I64,
        }
    }

    /// The size in which sums of this type are kept.
    pub(crate) fn number_size(self) -> i64 {
        self.size().max(4)
    }

    pub(crate) fn is_float(self) -> bool {
        self.family() == Family::Float
    }

    /// Its bits, for a float.
    pub(crate) fn infinity(self) -> Option<u64> {
        match self {
            F16 => Some(0x7c00),
            BF16 => Some(0x7f80),
            F32 => Some(f32::INFINITY.to_bits().into()),
            F64 => Some(f64::INFINITY.to_bits()),
            _ => None,
        }
    }

    /// The unsigned type of `size` bytes, at most 8.
    pub(crate) fn word(size: i64) -> Self {
        Self::WORDS[size.ilog2() as usize]
    }

    /// The `stored` code of aligned numbers, or of their halves, in the host's byte order.
    pub(crate) fn stored(self) -> u32 {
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
