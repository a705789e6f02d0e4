//! The programs of `kernels-cl/rows`.

use bytemuck::{Pod, Zeroable};

use super::declare::{Pointer, Shared, Type, declare};
use super::dtype::DType;
use super::primitive::{BY_WORDS, DENSE, Pass, WALKING};
use super::program::{PLAIN, Profile, Program};
use super::reductions::Op;
use super::reductions::{BY_STORAGE, EXTREME, REDUCING, SUM, in_three_sizes};
use super::shared::{
    Action, Check, Data, DenseRows, Divisor, Entries, Gate, Grid, Indexes, Layout, List, Operand, Outcome, Partials,
    Pieces, Region, Shares, Walk,
};

pub static CHECK_INDEXES: Program = Program { name: "check_indexes", file: "rows/check.cl", ..PLAIN };
pub static GATHER: Program = Program { name: "gather", file: "rows/gather.cl", ..WALKING };
pub static DENSE_GATHER: Program = Program { name: "dense_gather", file: "rows/dense_gather.cl", ..DENSE };
pub static WORD_GATHER: Program = Program { name: "word_gather", file: DENSE_GATHER.file, ..BY_WORDS };
pub static SCATTER_COPY: Program = Program { name: "scatter_copy", file: "rows/scatter_copy.cl", ..WALKING };
pub static SCATTER_REDUCE: Program =
    Program { name: "scatter_reduce", file: "rows/scatter_reduce.cl", modes: &[SUM, EXTREME], ..REDUCING };
pub static ACCUMULATE: [Program; 3] = in_three_sizes(
    ["accumulate_scalars", "accumulate_narrow", "accumulate_wide"],
    Program { file: "rows/accumulate.cl", ..BY_STORAGE },
);
pub static SCATTER_COLUMN: Program = Program {
    name: "scatter_column",
    file: "rows/scatter_column.cl",
    types: &[DType::F32],
    modes: &[SUM],
    profiles: &[Profile::Gpu],
    ..PLAIN
};
pub static PLAN: Program = Program { name: "plan", file: "rows/plan.cl", ..WALKING };

pub static ALONG: Program = Program { name: "along", file: "rows/along.cl", types: DType::WORDS, ..PLAIN };

pub const PROGRAMS: &[&Program] = &[
    &ALONG,
    &CHECK_INDEXES,
    &GATHER,
    &DENSE_GATHER,
    &WORD_GATHER,
    &SCATTER_COLUMN,
    &SCATTER_COPY,
    &SCATTER_REDUCE,
    &ACCUMULATE[0],
    &ACCUMULATE[1],
    &ACCUMULATE[2],
    &PLAN,
];

/// What a negative index means.
#[repr(i64)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Negative {
    /// It is an error.
    #[default]
    Error,
    /// It counts from the end, as in NumPy.
    Wrap,
    /// Its entry is left out.
    Skip,
    /// It gives a row of zeros in a gather that copies, and is left out elsewhere.
    Zero,
}

impl Shared for Negative {
    const TYPE: Type = Type::Scalar("long");
}

impl RowIndex<'_> {
    pub const NONE: Self = Self { list: List::NONE, height: 0, negative: Negative::Error };
}

declare! {
    constants {
        NEGATIVE_ERROR: Negative = Negative::Error;
        NEGATIVE_WRAP: Negative = Negative::Wrap;
        NEGATIVE_ZERO: Negative = Negative::Zero;
        /// OpenCL promises a kernel 1,024 bytes of parameters, which this many matrices nearly fill.
        BANK: usize = 16;
        /// The matrix of a plan's moves that write zeros.
        ZEROS: i64 = -1;
        MOVES_PER_HINT: usize = 16;
        /// The grid of a scatter has a row for each entry, or for each key. The third is the first, for
        /// adding aligned vectors to one matrix.
        BY_ENTRY: i64 = 0;
        BY_KEY: i64 = 1;
        ALIGNED: i64 = 2;
    }

    /// Indexes into an array of `height` rows.
    struct RowIndex<'a> { list: List<'a>, height: i64, negative: Negative }

    struct CheckIndexes<'a> { check: Check<'a>, shares: Shares, index: RowIndex<'a> }

    struct ListEntries<'a> { checking: CheckIndexes<'a>, position_bits: i64, pass: Pass<'a> }

    struct SortEntries<'a> { listing: ListEntries<'a> }

    struct MarkLast<'a> { checking: CheckIndexes<'a>, marks: Region<'a> }

    /// The low halves of indexes, in 32-bit words and modulo 2^32.
    struct DenseIndex<'a> { data: Pointer<'a>, first: u32, step: u32, height: u32, unused: u32 }

    struct GatherDense<'a> { pieces: Pieces, gate: Gate<'a>, out: DenseRows<'a>, src: DenseRows<'a>, index: DenseIndex<'a> }

    struct Gather<'a> { walk: Walk<'a>, out: Operand<'a>, src: Operand<'a>, index: RowIndex<'a> }

    struct ScatterCopy<'a> { walk: Walk<'a>, dst: Operand<'a>, src: Operand<'a>, entries: Entries<'a>, index: RowIndex<'a>, marks: Region<'a> }

    /// `array` is where each element of the list finds the start of an axis of `height` elements,
    /// `step` bytes apart.
    struct Along<'a> { grid: Grid, gate: Gate<'a>, list: Operand<'a>, index: Indexes<'a>, array: Operand<'a>, height: i64, step: i64 }
    struct TakeAlong<'a> { along: Along<'a> }
    struct PutInOrder<'a> { along: Along<'a>, count: i64, list_step: i64, index_step: i64, goes_along: i64 }
    struct ListPlaces<'a> { along: Along<'a>, lowest: i64, size_bits: i64 }

    struct BankLayout {
        /// The number of the matrix in slot 0.
        first: i64,
        offset: [i64; BANK],
        row: [i64; BANK],
        within_row: Layout,
    }

    /// Matrices that may lie in different memory and have different row strides, but are laid out
    /// alike within a row.
    struct Bank<'a> { data: [Pointer<'a>; BANK], layout: BankLayout }

    /// The source rows of a scatter, clustered by destination.
    struct ScatterTerms<'a> { src: Data<'a>, entries: Entries<'a>, nodes: Partials<'a>, op: Op, tier: i64, levels: i64 }

    struct BuildScatterLevel<'a> { grid: Grid, terms: ScatterTerms<'a>, level: i64 }

    struct ScatterReduce<'a> {
        grid: Grid,
        gate: Gate<'a>,
        terms: ScatterTerms<'a>,
        alpha: u64,
        /// Of the destinations.
        stored: u64,
        /// A key is a matrix's number above this many bits of row.
        row_bits: i64,
        way: i64,
        dsts: Bank<'a>,
    }

    struct BuildColumn<'a> { grid: Grid, src: List<'a>, entries: Entries<'a>, nodes: Partials<'a> }
    struct ScatterColumn<'a> { column: BuildColumn<'a>, gate: Gate<'a>, dst: List<'a>, action: Action, levels: i64 }

    /// Each matrix of the grid's stack is a line. There is a group for each share of the `lines`, each share of their
    /// `terms` and each of the `parts` of their places.
    struct Accumulate<'a> {
        grid: Grid,
        gate: Gate<'a>,
        check: Check<'a>,
        dst: Operand<'a>,
        src: Operand<'a>,
        /// Where each line's index starts. Of the list in `index`, only the step and the size count.
        indexes: Operand<'a>,
        index: RowIndex<'a>,
        op: Op,
        outcome: Outcome,
        lines: Shares,
        terms: Shares,
        parts: Divisor,
        /// The places in each part.
        room: i64,
        /// The accumulators are beyond a core's own cache.
        is_far: i64,
        /// The levels of nodes that a place may have.
        levels: i64,
        /// Each group has `scratch_stride` bytes. Its accumulators come first, and the rest at these offsets.
        scratch: Pointer<'a>,
        scratch_stride: i64,
        counts_offset: i64,
        nodes_offset: i64,
    }
    struct MergeAccumulators<'a> { job: Accumulate<'a>, places: Shares }

    /// Moves [begin, end) of a plan, all on one matrix or on `ZEROS`: a run, or a part of the list.
    #[derive(Debug, Pod, Zeroable)]
    struct MoveRange {
        begin: i64,
        end: i64,
        matrix: i64,
        /// Where its moves start in the list; -1 for a run, which follows the steps.
        listed: i64,
        flat: i64,
        flat_step: i64,
        row: i64,
        row_step: i64,
    }

    #[derive(Debug, Pod, Zeroable)]
    struct ListedMove { flat: i64, row: i64 }

    struct FollowPlan<'a> {
        walk: Walk<'a>,
        flat: Operand<'a>,
        bank: Bank<'a>,
        ranges: Pointer<'a, MoveRange>,
        /// The range of every `MOVES_PER_HINT`th move.
        search_hints: Pointer<'a, i64>,
        list: Pointer<'a, ListedMove>,
        first_move: i64,
        into_flat: i64,
    }
}
