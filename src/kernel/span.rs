//! The programs of `kernels-cl/span`.

use super::declare::{Pointer, declare};
use super::dtype::DType;
use super::primitive::{EXTREME, REDUCING, ROUTED, SUM, WINNER};
use super::program::{PLAIN, Program, Vectors};
use super::shared::{Action, Check, Divisor, Entries, Gate, Grid, Indexes, Op, Operand, Partials, Region, Shares};

const EVERY_WIDTH: Program =
    Program { types: DType::NUMBERS, modes: &[SUM, EXTREME], vectors: Vectors::Walking, ..PLAIN };

pub static PREPARE: Program = Program { name: "span_prepare", file: "span/prepare.cl", ..PLAIN };
pub static REDUCE: Program =
    Program { name: "span_reduce", file: "span/reduce.cl", modes: &[SUM, EXTREME, WINNER], ..REDUCING };
pub static REDUCE_GRAD: Program =
    Program { name: "span_reduce_grad", file: "span/reduce_grad.cl", modes: &[SUM, ROUTED], ..REDUCING };
pub static ALL_SPANS: Program =
    Program { name: "all_spans", file: "span/all_spans.cl", cpu_strip: 64, avx512: &[DType::F32], ..EVERY_WIDTH };
pub static ALL_SPANS_GRAD: Program =
    Program { name: "all_spans_grad", file: "span/all_spans_grad.cl", cpu_strip: 128, ..EVERY_WIDTH };
pub static LEADS: Program = Program { name: "span_leads", file: "span/leads.cl", modes: PLAIN.modes, ..EVERY_WIDTH };

pub const PROGRAMS: &[&Program] = &[&PREPARE, &REDUCE, &REDUCE_GRAD, &ALL_SPANS, &ALL_SPANS_GRAD, &LEADS];

declare! {
    constants {
        /// The local memory in which a group of the gpu profile holds its tile of a gradient.
        GRAD_TILE_BYTES: i64 = 16384;
        /// The levels of nodes that all_spans keeps. The top one never carries.
        SPAN_LEVELS: i64 = 5;
    }

    /// The starts and ends of the spans of a stack of sequences.
    struct SpanLists<'a> { starts: Indexes<'a>, ends: Indexes<'a> }

    /// The grid has a row for each span.
    struct EachSpan<'a> { grid: Grid, spans: SpanLists<'a>, length: i64 }

    /// `stride` words of 32 bits lead to the next sequence's; 0 if all share them.
    struct Marks<'a> { words: Region<'a>, stride: i64 }

    /// A group of one also notes the length of its longest span.
    struct CheckSpans<'a> { check: Check<'a>, shares: Shares, each: EachSpan<'a>, longest: Pointer<'a, i64>, longest_direct: i64, marks: Marks<'a> }
    struct CheckLengths<'a> { check: Check<'a>, shares: Shares, grid: Grid, lengths: Indexes<'a>, length: i64 }
    struct ListBlocks<'a> { gate: Gate<'a>, each: EachSpan<'a>, room: i64, position_bits: i64, entries: Pointer<'a, u64> }

    /// The grid has a row for each width and a piece for each start.
    struct ListBounds<'a> { grid: Grid, spans: SpanLists<'a>, length: i64, min_width: i64 }

    struct SpanTerms<'a> { x: Operand<'a>, nodes: Partials<'a>, length: i64, op: Op, longest_direct: i64, tier: i64 }

    struct BuildSpanLevels<'a> { grid: Grid, gate: Gate<'a>, terms: SpanTerms<'a>, level: i64, marks: Marks<'a> }

    /// What becomes of each span's result.
    struct Outcome {
        /// 0 if only the positions are.
        wanted: i64,
        /// An add or a copy.
        action: Action,
        /// The bits of the element that an empty span gives.
        empty: u64,
    }

    struct ReduceSpans<'a> {
        grid: Grid,
        gate: Gate<'a>,
        terms: SpanTerms<'a>,
        spans: SpanLists<'a>,
        outcome: Outcome,
        out: Operand<'a>,
        index: Indexes<'a>,
    }

    /// The gradients of spans, clustered by the blocks that the spans were cut into.
    struct GradTerms<'a> {
        gate: Gate<'a>,
        grad: Operand<'a>,
        winners: Operand<'a>,
        entries: Entries<'a>,
        spans: SpanLists<'a>,
        nodes: Partials<'a>,
        op: Op,
    }

    /// A block's sum is in the row of its number, and it has a byte of `notes` that says so. Or with
    /// `by_entry`, in that of its first entry, and a word that says which. `stride` leads to the next
    /// sequence's notes.
    struct BlockSums<'a> { sums: Partials<'a>, by_entry: i64, notes: Pointer<'a>, stride: i64 }

    struct BuildGradLevel<'a> { grid: Grid, terms: GradTerms<'a>, level: i64 }
    struct SumBlocks<'a> { grid: Grid, terms: GradTerms<'a>, blocks: BlockSums<'a> }
    struct SpreadBlocks<'a> { grid: Grid, gate: Gate<'a>, out: Operand<'a>, blocks: BlockSums<'a> }

    /// The spans of all_spans, and where each lies in either layout.
    struct SpanWidths { length: i64, min_width: i64, max_width: i64, padded: i64, width_stride: i64 }

    struct AllSpans<'a> {
        grid: Grid,
        gate: Gate<'a>,
        widths: SpanWidths,
        lengths: Indexes<'a>,
        x: Operand<'a>,
        out: Operand<'a>,
        features: Divisor,
        /// gpu: the op is no mean, and every width keeps each vector aligned.
        is_steady: i64,
        op: Op,
        empty: u64,
        tier: i64,
        /// Spans start out this wide, a multiple of `FAN`, from the nodes at every row.
        skipped: i64,
        nodes: Operand<'a>,
        level_stride: i64,
    }

    struct SlideNodes<'a> { grid: Grid, nodes: Operand<'a>, below: Operand<'a>, apart: i64, op: Op }

    struct FindLeads<'a> { grid: Grid, x: Operand<'a>, max_width: i64, op: Op, leads: Operand<'a> }

    /// cpu: `workers` work-items take the tiles in turn, each with `room` numbers of `rows`.
    struct Workspace<'a> { rows: Pointer<'a>, room: i64, workers: i64, joined: i64 }

    struct AllSpansGrad<'a> {
        grid: Grid,
        gate: Gate<'a>,
        widths: SpanWidths,
        lengths: Indexes<'a>,
        grad: Operand<'a>,
        out: Operand<'a>,
        leads: Operand<'a>,
        op: Op,
        compensated: i64,
        workspace: Workspace<'a>,
    }
}
