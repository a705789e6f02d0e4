//! The programs of `kernels-cl/mask`.

use super::declare::{Pointer, declare};
use super::dtype::DType;
use super::primitive::{BY_WORDS, DENSE, WALKING};
use super::program::{Mode, PLAIN, Program, Vectors};
use super::shared::{Check, DenseRows, Grid, List, Operand, Pieces, Shares, Walk};

const MOVING: Program = Program { types: DType::WORDS, gpu_vector_types: &[], ..WALKING };
const COMPACTING: Program = Program { file: "mask/compact.cl", vectors: Vectors::CpuOnly, ..PLAIN };

pub const INTO_LIST: Mode = Mode::named("SELECT");
pub const INTO_ARRAY: Mode = Mode::named("SCATTER");

pub static WHERE_ROWS: Program = Program { name: "where_rows", file: "mask/where_rows.cl", ..MOVING };
pub static WHERE_ELEMENTS: Program = Program { name: "where_elements", file: "mask/where_elements.cl", ..MOVING };
pub static DENSE_WHERE_ROWS: Program = Program { name: "dense_where_rows", file: "mask/dense_where_rows.cl", ..DENSE };
pub static WORD_WHERE_ROWS: Program = Program { name: "word_where_rows", file: DENSE_WHERE_ROWS.file, ..BY_WORDS };
pub static DENSE_WHERE: Program =
    Program { name: "dense_where", file: "mask/dense_where.cl", types: DType::WORDS, ..DENSE };
pub static COUNT: Program = Program { name: "count_mask", file: "mask/count.cl", ..PLAIN };
pub static COMPACT: Program =
    Program { name: "compact", types: DType::WORDS, modes: &[INTO_LIST, INTO_ARRAY], ..COMPACTING };
pub static POSITIONS: Program =
    Program { name: "positions", types: &[DType::U32, DType::U64], modes: &[Mode::named("POSITIONS")], ..COMPACTING };
pub static COMPACT_ROWS: Program = Program { name: "compact_rows", file: "mask/compact_rows.cl", ..MOVING };

pub const PROGRAMS: &[&Program] = &[
    &WHERE_ROWS,
    &WHERE_ELEMENTS,
    &DENSE_WHERE,
    &DENSE_WHERE_ROWS,
    &WORD_WHERE_ROWS,
    &COUNT,
    &COMPACT,
    &POSITIONS,
    &COMPACT_ROWS,
];

declare! {
    constants {
        /// The mask elements that a work-item of the gpu profile takes.
        MASK_PER_ITEM: i64 = 16;
        ROWS_PER_WORD: i64 = 64;
    }

    struct Where<'a> { walk: Walk<'a>, out: Operand<'a>, cond: Operand<'a>, a: Operand<'a>, b: Operand<'a> }

    /// `b` has the gap of `a`, and the conditions lie side by side.
    struct WhereDenseRows<'a> { pieces: Pieces, out: DenseRows<'a>, cond: Pointer<'a>, cond_offset: i64, a: DenseRows<'a>, b: DenseRows<'a> }

    struct WhereDenseElements<'a> { pieces: Pieces, out: DenseRows<'a>, cond: DenseRows<'a>, a: DenseRows<'a>, b: DenseRows<'a> }

    /// A mask in row-major order. The grid is one of single elements, so its divisors split a flat
    /// position into column, row and matrix.
    struct Mask<'a> { grid: Grid, shares: Shares, flags: Operand<'a> }

    struct CountShares<'a> { mask: Mask<'a>, counts: Pointer<'a, u64> }

    /// The shares are of words of `bits`.
    struct CountRows<'a> { mask: Mask<'a>, rows: i64, counts: Pointer<'a, u64>, bits: Pointer<'a, u64> }

    /// Adds up `parts` counts from the `first`, and hands the total to `count` and `total`.
    struct SettleCount<'a> {
        check: Check<'a>,
        counts: Pointer<'a, u64>,
        first: i64,
        parts: i64,
        /// The counts are those before each part.
        is_scanned: i64,
        elements_each: i64,
        capacity: i64,
        count: List<'a>,
        total: Pointer<'a, i64>,
    }

    struct Compact<'a> {
        settling: SettleCount<'a>,
        mask: Mask<'a>,
        array: Operand<'a>,
        list: List<'a>,
        /// With any tiles, these stand for the list.
        source_grid: Grid,
        source: Operand<'a>,
    }

    struct CompactRows<'a> {
        walk: Walk<'a>,
        array: Operand<'a>,
        list: Operand<'a>,
        counts: Pointer<'a, u64>,
        bits: Pointer<'a, u64>,
        into_list: i64,
    }
}
