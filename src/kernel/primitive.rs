//! The programs that several families use.

use super::declare::{Pointer, declare};
use super::dtype::DType;
use super::program::{Mode, PLAIN, Program, Vectors};
use super::shared::{Grid, Operand, Shares, Walk};

/// What programs built on walk.cl start from.
pub const WALKING: Program = Program { types: DType::WORDS_AND_NUMBERS, vectors: Vectors::Walking, ..PLAIN };

/// What programs built on tree.cl start from, and their modes.
pub const REDUCING: Program =
    Program { types: DType::NUMBERS, vectors: Vectors::Strips, cpu_strip: 128, avx512: &[DType::F32], ..PLAIN };
pub const SUM: Mode = Mode::named("SUM");
pub const EXTREME: Mode = Mode::named("EXTREME");
pub const WINNER: Mode = Mode { name: "WINNER", keeps_positions: true };
pub const ROUTED: Mode = Mode { name: "ROUTED", keeps_positions: true };

pub const WORDS: Mode = Mode::named("WORDS");
pub const PAIRS: Mode = Mode::named("PAIRS");

pub static PUT: Program = Program { name: "put", file: "shared/put.cl", ..PLAIN };
pub static COPY: Program = Program { name: "copy", file: "shared/copy.cl", ..WALKING };
pub static SCAN: Program = Program { name: "scan", file: "shared/scan.cl", ..PLAIN };
pub static SORT: Program = Program { name: "sort", file: "shared/sort.cl", modes: &[WORDS, PAIRS], ..PLAIN };
pub static SELECT: Program = Program { name: "select", file: "shared/select.cl", ..PLAIN };

pub const PROGRAMS: &[&Program] = &[&PUT, &COPY, &SCAN, &SORT, &SELECT];

declare! {
    constants {
        /// A node of the reduction tree joins this many of the level below.
        FAN_BITS: i64 = 5;
        FAN: i64 = 1 << FAN_BITS;
        /// The entries that a work-item of the gpu profile moves in a pass of the sort.
        SORT_PER_ITEM: i64 = 8;
        /// The widest digits of a sort on a GPU, and of anything else.
        GPU_DIGIT_BITS: i64 = 8;
        DIGIT_BITS: i64 = 11;
    }

    struct Put<'a> { scalars: Pointer<'a, u64>, slot: i64, low: u64, high: u64 }
    struct Fill<'a> { shares: Shares, words: Pointer<'a, u64>, word: u64 }

    struct CopyRows<'a> { walk: Walk<'a>, out: Operand<'a>, src: Operand<'a> }

    struct Scan<'a> { shares: Shares, values: Pointer<'a, u64>, totals: Pointer<'a, u64> }
    struct SumShares<'a> { scan: Scan<'a> }

    /// The digit of each key that a pass goes by: its place, and how many values it has.
    struct Digit { shift: i64, values: i64 }

    struct CountDigits<'a> { shares: Shares, digit: Digit, entries: Pointer<'a>, counts: Pointer<'a, u64> }
    struct MoveEntries<'a> { pass: CountDigits<'a>, sorted: Pointer<'a> }
    struct SortShortLists<'a> { grid: Grid, shift: i64, entries: Pointer<'a>, sorted: Pointer<'a> }

    /// The keys among which the last wanted one lies. All zeros at the start.
    struct Bucket {
        /// Its lowest key.
        low: u64,
        /// The bits that all of its keys share.
        known: u64,
        /// How many keys lie below it.
        below: u64,
        settled: u64,
    }

    struct Candidates<'a> { shares: Shares, keys: Pointer<'a, u64>, buckets: Pointer<'a, Bucket> }
    struct CountBucket<'a> { candidates: Candidates<'a>, digit: Digit, counts: Pointer<'a, u32> }
    struct NarrowBucket<'a> {
        digit: Digit,
        wanted: i64,
        capacity: i64,
        buckets: Pointer<'a, Bucket>,
        counts: Pointer<'a, u32>,
    }
    struct CountChosen<'a> { candidates: Candidates<'a>, counts: Pointer<'a, u64> }
    struct CollectChosen<'a> { candidates: Candidates<'a>, capacity: i64, counts: Pointer<'a, u64>, chosen: Pointer<'a> }
    struct ChooseAll<'a> { grid: Grid, keys: Pointer<'a, u64>, chosen: Pointer<'a> }
}
