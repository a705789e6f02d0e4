//! What the parameter blocks of all families are made of.

use bytemuck::{Pod, Zeroable};

use super::declare::{Pointer, Shared, Type, declare};
use super::reductions::Op;

impl Region<'_> {
    pub const UNUSED: Self = Self { words: Pointer::UNUSED, first: 0 };
}

impl Entries<'_> {
    pub const NONE: Self = Self {
        words: Pointer::UNUSED,
        layout: EntryLayout { first: 0, count: 0, list_stride: 0, position_bits: 0, no_key: 0 },
    };
}

impl Partials<'_> {
    pub const NONE: Self = Self { values: Pointer::UNUSED, positions: Pointer::UNUSED, rows: 0 };
}

impl List<'_> {
    pub const NONE: Self = Self { data: Pointer::UNUSED, offset: 0, step: 0, size: 0 };
}

declare! {
    constants {
        OUTER_AXES: usize = 7;
        /// The most groups that a check may run.
        FAULT_GROUPS: usize = 1024;
        /// The pieces that a work-item of the gpu profile loads before it stores any.
        IN_FLIGHT: i64 = 4;
        /// How far out a job of the cpu profile has to go for its data. In the cache, prefetching
        /// only costs; far beyond it, stores do better to go past it.
        TIER_CACHE: i64 = 0;
        TIER_MEMORY: i64 = 1;
        TIER_STREAMING: i64 = 2;
    }

    /// Division by a multiplication and a shift, exact for any dividend below 2^63. A 64-bit
    /// division takes a GPU about a hundred instructions.
    struct Divisor { value: i64, multiplier: u64, shift: u64 }

    /// Where a stack of matrices lies in its memory, in bytes.
    struct Layout { offset: i64, row: i64, column: i64, outer: [i64; OUTER_AXES] }

    struct Operand<'a> { data: Pointer<'a>, layout: Layout }

    /// An operand of i32 or i64, or with a size of 0, none.
    struct Indexes<'a> { at: Operand<'a>, size: i64 }

    /// An operand of numbers.
    struct Data<'a> { at: Operand<'a>, stored: u64 }

    /// An array of one axis, in bytes.
    struct List<'a> { data: Pointer<'a>, offset: i64, step: i64, size: i64 }

    /// Some memory, from a word on.
    struct Region<'a> { words: Pointer<'a, u64>, first: i64 }

    /// Cuts a stack of matrices into tiles, which are numbered along a panel's width first, then
    /// down its rows, then by panel and matrix. A panel is a band of columns that is finished,
    /// for all rows, before the next begins.
    struct Grid {
        /// Of each matrix, in elements.
        rows: i64,
        width: i64,
        /// In a row. The kernel says how many elements make one.
        pieces: i64,
        tile_rows: i64,
        tile_pieces: i64,
        tiles: i64,
        panel_width: Divisor,
        row_tiles: Divisor,
        panels: Divisor,
        outer_rank: i64,
        /// Fastest first; the slowest axis takes what is left.
        outer: [Divisor; OUTER_AXES - 1],
    }

    /// Cuts each of several lists of `count` items into shares of `each`.
    struct Shares { count: i64, each: i64, per_list: Divisor }

    /// What the host knows of a check beforehand, and needs again to word its fault.
    #[derive(Pod, Zeroable)]
    struct Topic { wording: i64, row_length: i64 }

    #[derive(Pod, Zeroable)]
    struct Fault { topic: Topic, position: i64, facts: [i64; 3] }

    #[derive(Pod, Zeroable)]
    struct FaultSummary {
        /// The latest call to fail.
        failed_call: u32,
        /// The earliest check to fail since the host last looked, or 0.
        first_check: u32,
        /// Of that check.
        first_group: u32,
        unused: u32,
    }

    struct FaultRecord { summary: FaultSummary, by_group: [Fault; FAULT_GROUPS] }

    /// For a kernel that looks for bad data. `failed_call` is that of its call's gate. With an `id` of 0 there is no
    /// record, and bad data stops the kernel.
    struct Check<'a> { record: RecordPointer<'a>, failed_call: Pointer<'a, u32>, call: u32, id: u32, topic: Topic }

    /// For a kernel that must not run after a failed check. `call` is 0 if there has been none.
    struct Gate<'a> { failed_call: Pointer<'a, u32>, call: u64 }

    /// `dst op= alpha * src`, with alpha as the bits of a number, and the `stored` codes of the two.
    struct Action { op: Op, alpha: u64, from: u32, to: u32 }

    /// What becomes of each result of a reduction: `out action= alpha * result`, where `action` is an `Op`. With
    /// `fills`, a result of no terms is `empty`, and otherwise its row is left alone. `alpha` and `empty` are the
    /// bits of numbers. `stored` is the code of `out`, or 0 if no results are wanted.
    struct Outcome { alpha: u64, empty: u64, action: u16, fills: u16, stored: u32 }

    /// How a walk goes through its grid.
    struct Pace {
        /// gpu: between the pieces of one work-item.
        row_jump: i64,
        piece_jump: i64,
        /// gpu: more than one only within a row.
        turns: i64,
        /// cpu: rows interleave in memory, so the walk goes down the columns.
        by_column: i64,
        /// cpu: a `TIER_*`.
        tier: i64,
    }

    /// What every kernel built on walk.cl takes.
    struct Walk<'a> { grid: Grid, pace: Pace, action: Action, gate: Gate<'a> }

    /// Rows of pieces, numbered end to end in 32 bits. The first pieces of work-items are `count` in all,
    /// and `apart` in a row, which is what `multiplier` and `shift` divide by.
    struct Pieces { count: u32, per_row: u32, apart: u32, multiplier: u32, shift: u32, unused: u32 }

    /// Where such rows lie, in pieces and modulo 2^32. `gap` is what a row adds to the numbers of its pieces.
    struct DenseRows<'a> { data: Pointer<'a>, first: u32, gap: u32, step: u32, unused: u32 }

    struct EntryLayout {
        /// The part of the memory in use.
        first: i64,
        count: i64,
        /// From one matrix of the stack to the next; 0 if they share a list.
        list_stride: i64,
        position_bits: i64,
        /// Keys from here up mark entries to ignore.
        no_key: u64,
    }

    /// Sorted words, each a key above a source position.
    struct Entries<'a> { words: Pointer<'a, u64>, layout: EntryLayout }

    /// Rows of partial results for each matrix of a stack. Values and positions lie apart, so that
    /// neither is padded.
    struct Partials<'a> { values: Pointer<'a>, positions: Pointer<'a>, rows: i64 }
}

/// Where a check reports. It has a type of its own so that every block with a `Check` says that it reports faults.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct RecordPointer<'a>(pub Pointer<'a, FaultRecord>);

impl Shared for RecordPointer<'_> {
    const TYPE: Type = Pointer::<FaultRecord>::TYPE;
    const REPORTS_FAULTS: bool = true;
}
