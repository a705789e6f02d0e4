//! The programs that several families use.

use super::declare::{Pointer, declare};
use super::dtype::DType;
use super::program::{Mode, PLAIN, Profile, Program, Vectors};
use super::shared::{Check, DenseRows, Divisor, Gate, Grid, Indexes, Operand, Pieces, Region, Shares, Walk};

/// What programs built on walk.cl start from.
pub const WALKING: Program =
    Program { types: DType::WORDS_AND_WORK, gpu_vector_types: DType::HALVES, vectors: Vectors::Walking, ..PLAIN };

/// What programs built on dense.cl start from.
pub const DENSE: Program = Program { types: &[DType::U32], profiles: &[Profile::Gpu], ..PLAIN };
pub const FLAT: Mode = Mode::named("FLAT");
pub const IN_ROW: Mode = Mode::named("IN_ROW");
pub const BY_WORDS: Program = Program { types: &[DType::U16, DType::U32, DType::U64], modes: &[FLAT, IN_ROW], ..DENSE };

pub const WORDS: Mode = Mode::named("WORDS");
pub const PAIRS: Mode = Mode::named("PAIRS");

pub static PUT: Program = Program { name: "put", file: "shared/put.cl", ..PLAIN };
pub static COPY: Program = Program { name: "copy", file: "shared/copy.cl", ..WALKING };
pub static DENSE_COPY: Program = Program { name: "dense_copy", file: "shared/dense_copy.cl", ..DENSE };
pub static WORD_COPY: Program = Program { name: "word_copy", file: DENSE_COPY.file, ..BY_WORDS };
pub static SCAN: Program = Program { name: "scan", file: "shared/scan.cl", ..PLAIN };
pub static SORT: Program = Program { name: "sort", file: "shared/sort.cl", modes: &[WORDS, PAIRS], ..PLAIN };
pub static SMALL_SORT: Program =
    Program { name: "small_sort", file: "shared/small_sort.cl", profiles: &[Profile::Gpu], ..PLAIN };
pub static SELECT: Program = Program { name: "select", file: "shared/select.cl", ..PLAIN };

pub static WINNERS: Program = Program { name: "winners", file: "shared/winners.cl", ..PLAIN };
pub const PROGRAMS: &[&Program] = &[&PUT, &COPY, &DENSE_COPY, &WORD_COPY, &SCAN, &SORT, &SMALL_SORT, &SELECT, &WINNERS];

declare! {
    constants {
        /// A node of the reduction tree joins this many of the level below.
        FAN_BITS: i64 = 5;
        FAN: i64 = 1 << FAN_BITS;
        /// The entries that a work-item of the gpu profile moves in a pass of the sort.
        SORT_PER_ITEM: i64 = 8;
        /// The widest digits of a sort on a GPU, and of anything else.
        GPU_DIGIT_BITS: i64 = 10;
        DIGIT_BITS: i64 = 11;
        /// small_sort.cl counts entries in 16 bits. A digit has room for 4,096 keys and for those to ignore, and an odd
        /// number of values for each work-item keeps them on different memory banks.
        SMALL_SORT_ENTRIES: i64 = 65535;
        SMALL_SORT_VALUES: i64 = 17 * 256;
        /// The keys that a group sorts in local memory, and the most that it picks from a longer list.
        RANKS: i64 = 1024;
        MOST_PICKED: i64 = RANKS / 2;
    }

    struct Put<'a> { scalars: Pointer<'a, u64>, slot: i64, low: u64, high: u64 }
    struct Fill<'a> { shares: Shares, words: Pointer<'a, u64>, word: u64 }

    struct CopyRows<'a> { walk: Walk<'a>, out: Operand<'a>, src: Operand<'a> }

    struct CopyDense<'a> { pieces: Pieces, gate: Gate<'a>, out: DenseRows<'a>, src: DenseRows<'a> }

    struct Scan<'a> { shares: Shares, values: Pointer<'a, u64>, totals: Pointer<'a, u64> }
    struct SumShares<'a> { scan: Scan<'a> }

    /// The digit of each key that a pass goes by: its place, and how many values it has.
    struct Digit { shift: i64, values: i64 }

    struct Pass<'a> { shares: Shares, digit: Digit, entries: Pointer<'a>, counts: Region<'a>, is_scanned: i64 }

    /// A group takes `across` digits of one list.
    struct ScanCounts<'a> { pass: Pass<'a>, across: i64, per_list: Divisor }

    /// With `counts_next`, it adds to the counts of the `next` pass, which start at zero.
    struct MoveEntries<'a> { pass: Pass<'a>, sorted: Pointer<'a>, counts_next: i64, next: Pass<'a> }

    /// An entry's digit is `entry >> shift & mask`, and is below `values`. `offsets` gets the first place of each.
    struct SortSmallList<'a> {
        entries: Pointer<'a, u64>,
        sorted: Pointer<'a, u64>,
        offsets: Pointer<'a, i64>,
        count: u32,
        values: u32,
        shift: u32,
        mask: u32,
    }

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

    /// The halves of 64-bit keys. Unless they are `wide`, a selection goes by the high ones alone,
    /// and an entry is one word: that half above a position.
    struct KeyHalves<'a> { high: Pointer<'a, u32>, low: Pointer<'a, u32>, wide: i64 }

    struct Candidates<'a> { shares: Shares, keys: KeyHalves<'a>, buckets: Region<'a> }

    struct CountBucket<'a> { candidates: Candidates<'a>, digit: Digit, counts: Region<'a> }

    struct NarrowBucket<'a> { digit: Digit, wanted: i64, capacity: i64, buckets: Region<'a>, counts: Region<'a> }

    struct CountChosen<'a> { candidates: Candidates<'a>, counts: Pointer<'a, u64> }

    struct CollectChosen<'a> { candidates: Candidates<'a>, capacity: i64, counts: Pointer<'a, u64>, chosen: Pointer<'a> }

    struct ChooseAll<'a> { grid: Grid, keys: KeyHalves<'a>, chosen: Pointer<'a> }

    /// A task is one share of one list. It leaves `wanted` sorted (key, position) pairs.
    struct Picking<'a> { tasks: Shares, shares: Shares, wanted: i64, pairs: Pointer<'a> }

    /// Where the ranks from `skipped` to `wanted` of each list go. List 0 is matrix `first` of the
    /// grid. With a `value_size`, the winners' elements of `x` are copied too.
    struct RankedOutput<'a> {
        grid: Grid,
        first: i64,
        /// The elements of a list.
        count: i64,
        skipped: i64,
        wanted: i64,
        index: Indexes<'a>,
        x: Operand<'a>,
        values: Operand<'a>,
        value_size: i64,
    }

    /// Of one row of weights. All zeros at the start.
    struct Survey {
        /// floor(log2) of the largest weight, plus LOG_OFFSET.
        top_log: u32,
        positives: u32,
    }

    /// Each of the rows in the shares must have `needed` positive weights.
    struct PositivesCheck<'a> { check: Check<'a>, shares: Shares, surveys: Region<'a>, needed: i64 }

    struct MergePicks<'a> { gate: Gate<'a>, positives_check: PositivesCheck<'a>, picking: Picking<'a>, ranked: RankedOutput<'a> }

    /// The shares are of all lists' sorted entries, end to end. With `settles_ties`, those that the
    /// high halves leave level go by the low halves, of which each list has `count`.
    struct TakeWinners<'a> {
        gate: Gate<'a>,
        shares: Shares,
        capacity: Divisor,
        entries: Pointer<'a, u64>,
        keys: KeyHalves<'a>,
        settles_ties: i64,
        count: i64,
        ranked: RankedOutput<'a>,
    }
}
