//! The programs of `kernels-cl/span`.

use bytemuck::{Pod, Zeroable};

use super::declare::{Pointer, declare};
use super::dtype::DType;
use super::primitive::FAN;
use super::program::{PLAIN, Profile, Program, Vectors};
use super::reductions::Op;
use super::reductions::{BY_STORAGE, EXTREME, LOG_SUM_EXP, MOMENTS_GRAD, REDUCING_FLOATS, SUM, in_three_sizes};
use super::reductions::{GAPPED_MOMENTS, PICKED, PRODUCT, REDUCING};
use super::rows::RowIndex;
use super::shared::{
    Check, Data, Divisor, Entries, Gate, Grid, Indexes, List, Operand, Outcome, Partials, Pieces, Region, Shares,
};

const EVERY_WIDTH: Program = Program {
    types: DType::WORK,
    gpu_vector_types: DType::HALVES,
    modes: &[SUM, EXTREME],
    vectors: Vectors::Walking,
    ..PLAIN
};

pub static PREPARE: Program = Program { name: "span_prepare", file: "span/prepare.cl", ..PLAIN };
pub static ARRANGE: Program = Program { name: "arrange", file: "span/arrange.cl", ..PLAIN };
pub static DENSE: [Program; 3] = in_three_sizes(
    ["dense_scalars", "dense_narrow", "dense_wide"],
    Program { file: "span/dense.cl", cpu_strip: 64, ..BY_STORAGE },
);
pub static DENSE_GRAD: [Program; 3] = in_three_sizes(
    ["dense_grad_scalars", "dense_grad_narrow", "dense_grad_wide"],
    Program { file: "span/dense_grad.cl", types: DType::FLOATS, modes: &[SUM], cpu_strip: 64, ..BY_STORAGE },
);
pub static COLUMN_LANES: Program = Program {
    name: "column_lanes",
    file: "span/column_lanes.cl",
    types: DType::FLOATS,
    modes: &[SUM, LOG_SUM_EXP],
    avx512: &[DType::F32, DType::F64],
    ..BY_STORAGE
};
pub static COLUMN_EXTREMES: Program = Program {
    name: "column_extremes",
    file: "span/column_any_order.cl",
    types: &[DType::F32, DType::F64, DType::I64, DType::I32, DType::U8, DType::F16, DType::BF16],
    modes: &[EXTREME],
    cpu_lanes: 1,
    avx512: &[DType::F32, DType::F64, DType::I64],
    ..BY_STORAGE
};
pub static COLUMN_INTEGER_SUMS: Program = Program {
    name: "column_integer_sums",
    types: &[DType::I64, DType::I32, DType::U8],
    modes: &[SUM],
    ..COLUMN_EXTREMES
};
pub static COLUMN_STAGED: Program = Program {
    name: "column_staged",
    file: "span/column_staged.cl",
    vectors: Vectors::None,
    profiles: &[Profile::Gpu],
    ..BY_STORAGE
};
pub static ALIGNED_RUNS: Program = Program {
    name: "aligned_runs",
    file: "shared/aligned_runs.cl",
    types: &[],
    gpu_vector_types: BY_STORAGE.types,
    profiles: &[Profile::Gpu],
    ..EVERY_WIDTH
};
pub static ALL_SPANS: Program =
    Program { name: "all_spans", file: "span/all_spans.cl", cpu_strip: 64, avx512: &[DType::F32], ..EVERY_WIDTH };
pub static ALL_SPANS_GRAD: Program =
    Program { name: "all_spans_grad", file: "span/all_spans_grad.cl", cpu_strip: 128, ..EVERY_WIDTH };
pub static ROWS_BEATEN: Program =
    Program { name: "rows_beaten", file: "span/rows_beaten.cl", modes: PLAIN.modes, ..EVERY_WIDTH };

/// Its rows are mostly a few heads of attention.
pub static SOFTMAX: Program = Program {
    name: "span_softmax",
    file: "span/softmax.cl",
    modes: &[LOG_SUM_EXP, SUM],
    cpu_lanes: 8,
    ..REDUCING_FLOATS
};
pub static NARROW_SOFTMAX: Program = Program {
    name: "narrow_softmax",
    file: SOFTMAX.file,
    types: &[DType::F32],
    modes: SOFTMAX.modes,
    vectors: Vectors::Fixed,
    cpu_lanes: 4,
    cpu_strip: 2,
    profiles: &[Profile::Cpu],
    ..PLAIN
};
pub static REPEAT: Program = Program { name: "span_repeat", file: "span/repeat.cl", modes: &[SUM], ..EVERY_WIDTH };
pub static DOTS: Program =
    Program { name: "dots", file: "span/dots.cl", types: REDUCING_FLOATS.types, vectors: Vectors::Walking, ..PLAIN };

pub static DENSE_DOTS: Program = Program {
    name: "dense_dots",
    file: "span/dense_dots.cl",
    types: DType::FLOATS,
    modes: PLAIN.modes,
    cpu_lanes: 1,
    ..BY_STORAGE
};
pub static REPEAT_COLUMN: Program = Program {
    name: "repeat_column",
    file: "span/repeat_column.cl",
    modes: &[LOG_SUM_EXP, MOMENTS_GRAD],
    vectors: Vectors::SameBytes,
    cpu_strip: 1,
    profiles: &[Profile::Cpu],
    ..REDUCING_FLOATS
};

pub static GAPS: Program = Program { name: "gaps", file: "span/gaps.cl", types: DType::WORK, ..PLAIN };

/// The second of each pair is for the modes that work only on floats.
pub static SCANS: [Program; 2] = [
    SCAN,
    Program {
        name: "span_scan_pool",
        types: REDUCING_FLOATS.types,
        modes: &[LOG_SUM_EXP],
        // A scan reads the nodes that `POOL` builds, so it has vectors only where that has them.
        vectors: Vectors::MostlyScalarOnGpu,
        gpu_vector_types: &[DType::F32],
        ..SCAN
    },
];
pub static RUNNING_GROUPS: [Program; 2] = [
    RUNNING,
    Program {
        name: "running_groups_pool",
        types: REDUCING_FLOATS.types,
        modes: &[LOG_SUM_EXP, GAPPED_MOMENTS],
        ..RUNNING
    },
];
const SCAN: Program = Program {
    name: "span_scan",
    file: "span/scan.cl",
    modes: &[SUM, PICKED, PRODUCT],
    gpu_vector_types: &[],
    cpu_strip: 64,
    avx512: &[],
    ..REDUCING
};
const RUNNING: Program = Program {
    name: "running_groups",
    file: "span/running_groups.cl",
    modes: &[SUM, EXTREME, PICKED, PRODUCT],
    cpu_lanes: 8,
    profiles: &[Profile::Cpu],
    ..SCAN
};

pub const PROGRAMS: &[&Program] = &[
    &GAPS,
    &SCANS[0],
    &SCANS[1],
    &RUNNING_GROUPS[0],
    &RUNNING_GROUPS[1],
    &SOFTMAX,
    &DOTS,
    &DENSE_DOTS,
    &REPEAT_COLUMN,
    &PREPARE,
    &ARRANGE,
    &DENSE[0],
    &DENSE[1],
    &DENSE[2],
    &DENSE_GRAD[0],
    &DENSE_GRAD[1],
    &DENSE_GRAD[2],
    &COLUMN_LANES,
    &COLUMN_EXTREMES,
    &COLUMN_INTEGER_SUMS,
    &COLUMN_STAGED,
    &ALIGNED_RUNS,
    &REPEAT,
    &NARROW_SOFTMAX,
    &ALL_SPANS,
    &ALL_SPANS_GRAD,
    &ROWS_BEATEN,
];

declare! {
    constants {
        /// The local memory in which a group of the gpu profile holds its tile of a gradient.
        GRAD_TILE_BYTES: i64 = 16384;
        /// The levels of nodes that all_spans keeps.
        SPAN_LEVELS: i64 = 5;
        /// The rows of which a group takes dot products.
        DOT_ROWS: i64 = 64;
        /// Part of the order of a dot product: columns that are equal modulo this share a running sum.
        DOT_SUMS: i64 = 16;
        /// What check_spans reports in place of a length, for a fault that is not a span outside it.
        OUT_OF_ORDER: i64 = -1;
        BAD_INDEX: i64 = -2;
        NOT_FROM_ZERO: i64 = -3;
        /// What check_spans makes of spans that descend or overlap: nothing, a note or a fault. The last
        /// also demands that the first span starts at 0.
        ANY_ORDER: i64 = 0;
        NOTED_ORDER: i64 = 1;
        DEMANDED_ORDER: i64 = 2;
        DEMANDED_FROM_ZERO: i64 = 3;
        /// The places that a long span claims at a time: those of one node of level 2.
        SLOT_TERMS: i64 = FAN * FAN;
        /// The levels of the tree of a span of up to 2^36 terms.
        OPEN_LEVELS: i64 = 7;
        /// A shorter span gains nothing from nodes.
        SHORTEST_SLID: i64 = 2 * FAN;
        /// How dense.cl finds its terms: as the rows of x, through a list, or through a list and with weights.
        CONSECUTIVE_ROWS: i64 = 0;
        LISTED_ROWS: i64 = 1;
        WEIGHT_PER_TERM: i64 = 2;
        WEIGHT_PER_HEAD: i64 = 3;
        WEIGHT_PER_FEATURE: i64 = 4;
        /// The 32-bit words of the counters: whether nodes slide, the blocks of `FAN` terms in spans that
        /// could use them, the most slots that a list has claimed, and then those of each list.
        COUNTER_SLIDES: usize = 0;
        COUNTER_BLOCKS: usize = 1;
        COUNTER_MOST_SLOTS: usize = 2;
        COUNTER_LISTS: usize = 3;
    }

    /// The starts and ends of the spans of a stack of sequences.
    struct SpanLists<'a> { starts: Indexes<'a>, ends: Indexes<'a> }

    /// The grid has a row for each span.
    struct EachSpan<'a> { grid: Grid, spans: SpanLists<'a>, length: i64 }

    /// Each list of spans has tables for `capacity` slots. `stride` words lead to the next sequence's; 0
    /// if all share them. Spans of up to `longest_direct` terms claim none.
    struct Slots<'a> { counters: Region<'a>, tables: Pointer<'a, i64>, stride: i64, capacity: u32, longest_direct: u32 }

    /// What one group has seen: the longest span, and the blocks of `FAN` terms that nodes could stand for.
    #[derive(Pod, Zeroable)]
    struct SpanFindings { longest: i64, blocks: i64, has_disorder: i64 }

    /// Where the host can read them at once, a group of one leaves its findings.
    struct CheckSpans<'a> {
        check: Check<'a>,
        shares: Shares,
        each: EachSpan<'a>,
        /// Room for a copy of all the starts and then all the ends, or a list of size 0.
        kept: List<'a>,
        order: i64,
        disorder: Region<'a>,
        has_findings: i64,
        findings: Pointer<'a, SpanFindings>,
        slots: Slots<'a>,
        /// With more than these, nodes slide; with 0, they never do.
        most_blocks: i64,
        index_shares: Shares,
        index: RowIndex<'a>,
    }
    struct CheckLengths<'a> { check: Check<'a>, shares: Shares, grid: Grid, lengths: Indexes<'a>, length: i64 }
    struct ListBlocks<'a> { gate: Gate<'a>, each: EachSpan<'a>, room: i64, position_bits: i64, entries: Pointer<'a, u64> }

    /// The grid has a row for each width and a piece for each start.
    struct ListBounds<'a> { grid: Grid, spans: SpanLists<'a>, widths: SpanWidths, lengths: Indexes<'a> }

    /// There are `keys` offsets. Or with `by_place` there is one for each place: where its cluster starts.
    struct UnpackGroups<'a> { grid: Grid, entries: Entries<'a>, keys: i64, by_place: i64, order: Pointer<'a, i64>, offsets: Pointer<'a, i64> }
    struct FindOwners<'a> { grid: Grid, gate: Gate<'a>, spans: SpanLists<'a>, count: i64, owners: Pointer<'a, i64> }
    struct MarkKept<'a> { grid: Grid, ids: List<'a>, index: List<'a>, height: i64, padding: i64, kept: Pointer<'a, i64> }
    struct PlaceKept<'a> { marks: MarkKept<'a>, places: Pointer<'a, i64>, order: Pointer<'a, i64>, rows: Pointer<'a, i64> }
    struct RenumberSpans<'a> { gate: Gate<'a>, each: EachSpan<'a>, kept: Pointer<'a, i64>, bounds: Pointer<'a, i64> }
    struct MirrorSpans<'a> { gate: Gate<'a>, each: EachSpan<'a>, bounds: Pointer<'a, i64> }
    /// A term's pair goes to the row that `order` names for it.
    struct ListPrefixes<'a> { gate: Gate<'a>, each: EachSpan<'a>, count: i64, order: List<'a>, is_exclusive: i64, bounds: Pointer<'a, i64> }
    struct NameWinners<'a> { grid: Grid, gate: Gate<'a>, winners: Indexes<'a>, order: List<'a>, count: i64 }

    /// Term i is row `index[i]` of x's `height`, or with no index, row i. Its weight or score is in `factors`.
    /// `op` is an `Op`. It is narrow so that `ReduceSpans` fits OpenCL's limit on parameters.
    struct SpanTerms<'a> { x: Data<'a>, height: i64, index: List<'a>, factors: Data<'a>, length: i64, ddof: u32, op: u16, tier: u16 }

    /// `nodes` has room for `slot_count` slots, or for `levels` that slide. With no levels there are no nodes.
    /// If it `is_modest`, they have no room to slide.
    struct SpanTrees<'a> { spans: SpanLists<'a>, slots: Slots<'a>, nodes: Partials<'a>, slot_count: u32, levels: u16, is_modest: u16 }

    struct BuildSpanLevels<'a> { grid: Grid, gate: Gate<'a>, terms: SpanTerms<'a>, trees: SpanTrees<'a>, level: i64 }

    struct ReduceSpans<'a> {
        grid: Grid,
        gate: Gate<'a>,
        terms: SpanTerms<'a>,
        trees: SpanTrees<'a>,
        outcome: Outcome,
        out: Operand<'a>,
        /// The winning positions; or the fields of each span's partial, `saved_plane` bytes apart. A
        /// weighted mean reads the sum of each span's weights here.
        saved: Indexes<'a>,
        saved_plane: i64,
    }
    /// Each row of the grid has `OPEN_LEVELS` rows of the nodes. No block has room for more fields, so `slot_count`
    /// is the number of spans.
    struct ReduceWithoutNodes<'a> { job: ReduceSpans<'a> }

    /// The term at position i is a row of `x`: the low 32 bits of `rows[i]`, within `row_mask` and at most `last_row`.
    /// With no such list it is row i. `weights` may be missing too.
    struct AlignedTerms<'a> { x: List<'a>, rows: List<'a>, row_mask: u32, last_row: u32, weights: List<'a>, op: Op }
    /// There is a row of `pieces` for each row of `out`.
    struct AlignedRuns<'a> { pieces: Pieces, gate: Gate<'a>, terms: AlignedTerms<'a>, out: List<'a>, outcome: Outcome }
    struct ReduceAlignedSpans<'a> { job: AlignedRuns<'a>, trees: SpanTrees<'a>, length: i64 }
    /// `offsets` has the first entry of each of the `keys`, and then the end. That many `levels` of nodes are stored.
    struct AlignedClusters<'a> {
        job: AlignedRuns<'a>,
        entries: Entries<'a>,
        offsets: Region<'a>,
        keys: u64,
        nodes: Partials<'a>,
        levels: i64,
    }
    /// It builds the last of the `levels`, and has a row of `pieces` for each row of that.
    struct BuildAlignedLevel<'a> { all: AlignedClusters<'a> }

    /// The term at place i is number `order[i]`, and is the row of x that `index` has for that number. Either list
    /// may be missing. A row is one or more heads of `head_width` features. `ahead` counts terms.
    struct DenseTerms<'a> {
        x: Data<'a>,
        height: i64,
        order: List<'a>,
        index: List<'a>,
        weights: Data<'a>,
        length: i64,
        head_width: i64,
        access: i64,
        ahead: i64,
        op: Op,
    }
    struct BuildDenseLevel<'a> { grid: Grid, gate: Gate<'a>, terms: DenseTerms<'a>, trees: SpanTrees<'a>, level: i64 }
    struct ReduceDense<'a> {
        grid: Grid,
        gate: Gate<'a>,
        terms: DenseTerms<'a>,
        trees: SpanTrees<'a>,
        outcome: Outcome,
        out: Operand<'a>,
        /// For a weighted mean, of each span.
        total_weights: List<'a>,
    }

    /// A result has `ends - starts` terms, or with no starts, `ends`. With no `values` that count is the result.
    /// If it `divides`, it does so by the `total_weights`, or with none, by the count.
    struct FinishCounted<'a> {
        grid: Grid,
        gate: Gate<'a>,
        values: Data<'a>,
        starts: Indexes<'a>,
        ends: Indexes<'a>,
        total_weights: Data<'a>,
        fewest: i64,
        divides: i64,
        outcome: Outcome,
        out: Operand<'a>,
        winners: Indexes<'a>,
    }
    struct ClearGaps<'a> { grid: Grid, gate: Gate<'a>, x: Data<'a>, values: Data<'a>, out: Data<'a> }

    /// There are `count` spans.
    struct ScanSpans<'a> { grid: Grid, gate: Gate<'a>, terms: SpanTerms<'a>, trees: SpanTrees<'a>, count: i64, is_exclusive: i64, empty: u64, out: Data<'a> }
    /// The same, but that the grid has a row for each span.
    struct ScanColumns<'a> { job: ScanSpans<'a> }

    /// The grid has a tile for each vector of features, and `lines` shares those out. Or there are several `parts`
    /// of `room` groups, and a work-item takes all the tiles for one part. Each has `state_bytes` of the `states`, and
    /// `levels` rows of nodes for each of its groups. Without `counts` it is a scan.
    struct RunGroups<'a> {
        grid: Grid,
        gate: Gate<'a>,
        check: Check<'a>,
        lines: Shares,
        parts: i64,
        room: i64,
        x: Data<'a>,
        out: Data<'a>,
        counts: Indexes<'a>,
        ids: RowIndex<'a>,
        terms: i64,
        op: Op,
        ddof: i64,
        is_exclusive: i64,
        empty: u64,
        states: Pointer<'a>,
        state_bytes: i64,
        nodes: Partials<'a>,
        levels: i64,
    }

    /// The grid has a row for every `stretch` rows, and there are `count` spans.
    struct NormaliseRows<'a> { grid: Grid, gate: Gate<'a>, terms: SpanTerms<'a>, trees: SpanTrees<'a>, count: i64, stretch: i64, out: Data<'a> }
    /// The grid has a tile for each term. `owners` and `index` name its rows of `a` and `b`.
    struct DotRows<'a> {
        grid: Grid,
        gate: Gate<'a>,
        a: Data<'a>,
        a_height: i64,
        b: Data<'a>,
        b_height: i64,
        owners: List<'a>,
        index: List<'a>,
        out: Data<'a>,
    }

    /// The columns of the grid are heads of `head_width`, and `out` has one for each.
    struct DotDense<'a> { rows: DotRows<'a>, head_width: i64 }

    /// The gradients of spans, clustered by the blocks that the spans were cut into. Or with
    /// `owners`, which has the span of each term, those of terms, clustered by row.
    struct GradTerms<'a> {
        gate: Gate<'a>,
        grad: Data<'a>,
        /// From `ReduceSpans`. A sum may have the weight of each term here.
        saved: Data<'a>,
        saved_plane: i64,
        entries: Entries<'a>,
        owners: List<'a>,
        spans: SpanLists<'a>,
        span_count: i64,
        nodes: Partials<'a>,
        ddof: u32,
        /// As in `SpanTerms`.
        op: u16,
        tier: u16,
    }

    /// A block's sum is in the row of its number, and it has a byte of `marks` that says so. Or with
    /// `by_entry`, in that of its first entry, and a word that says which. `stride` leads to the next
    /// sequence's marks.
    struct BlockSums<'a> { sums: Partials<'a>, by_entry: i64, marks: Pointer<'a>, stride: i64 }

    struct BuildGradLevel<'a> { grid: Grid, terms: GradTerms<'a>, level: i64 }
    struct PassToRows<'a> { grid: Grid, terms: GradTerms<'a>, offsets: Region<'a>, levels: i64, out: Data<'a>, x_rows: Data<'a> }
    struct SumBlocks<'a> { grid: Grid, terms: GradTerms<'a>, blocks: BlockSums<'a> }
    struct SpreadBlocks<'a> { grid: Grid, gate: Gate<'a>, out: Data<'a>, blocks: BlockSums<'a>, x_rows: Data<'a>, index: List<'a>, height: i64 }

    /// There are `count` spans, which ascend.
    struct RepeatSums<'a> { grid: Grid, gate: Gate<'a>, spans: SpanLists<'a>, count: i64, grad: Data<'a>, out: Data<'a>, op: Op }

    /// The grid has a row for each row of x.
    struct RepeatAlongColumn<'a> { grid: Grid, terms: GradTerms<'a>, x: Data<'a>, out: Data<'a> }

    /// The spans of all_spans, and where each lies in either layout.
    struct SpanWidths { length: i64, min_width: i64, max_width: i64, padded: i64, width_stride: i64 }

    struct AllSpans<'a> {
        grid: Grid,
        gate: Gate<'a>,
        widths: SpanWidths,
        lengths: Indexes<'a>,
        x: Operand<'a>,
        out: Data<'a>,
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

    struct CountBeaten<'a> { grid: Grid, x: Data<'a>, max_width: i64, op: Op, beaten: Operand<'a> }

    /// cpu: `workers` work-items take the tiles in turn, each with `room` numbers of `rows`.
    struct Workspace<'a> { rows: Pointer<'a>, room: i64, workers: i64, joined: i64 }

    struct AllSpansGrad<'a> {
        grid: Grid,
        gate: Gate<'a>,
        widths: SpanWidths,
        lengths: Indexes<'a>,
        grad: Data<'a>,
        out: Data<'a>,
        beaten: Operand<'a>,
        op: Op,
        compensated: i64,
        workspace: Workspace<'a>,
    }
}
