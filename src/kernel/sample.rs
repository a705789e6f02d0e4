//! The programs of `kernels-cl/sample`.

use super::declare::{Pointer, declare};
use super::dtype::DType;
use super::primitive::{KeyHalves, Picking, RANKS, RankedOutput};
use super::program::{PLAIN, Profile, Program, Vectors};
use super::rows::RowIndex;
use super::shared::{Check, Data, Divisor, Gate, Grid, Indexes, List, Operand, Region, Shares};
use super::span::{EachSpan, SpanLists};

pub static UNIFORM: Program = Program {
    name: "uniform",
    file: "sample/uniform.cl",
    vectors: Vectors::Fixed,
    cpu_strip: 4,
    avx512: PLAIN.types,
    ..PLAIN
};

const ON_FLOATS: Program = Program { types: DType::FLOATS, vectors: Vectors::Fixed, avx512: DType::FLOATS, ..PLAIN };
pub static WEIGHTED: Program = Program { name: "weighted", file: "sample/weighted.cl", cpu_strip: 32, ..ON_FLOATS };
pub static SHARED_WEIGHTS: Program = Program {
    name: "shared_weights",
    file: "sample/shared_weights.cl",
    avx512: &[],
    profiles: &[Profile::Cpu],
    ..ON_FLOATS
};
pub static RACE: Program = Program { name: "race", file: "sample/race.cl", ..ON_FLOATS };
pub static LOGITS: Program =
    Program { name: "logits", file: "sample/logits.cl", vectors: Vectors::Thrifty, ..ON_FLOATS };
pub static TOP_K: Program = Program {
    name: "top_k",
    file: "sample/top_k.cl",
    types: DType::WORDS,
    avx512: &[DType::U16, DType::U32],
    ..ON_FLOATS
};
pub static SHORT_LISTS: Program = Program {
    name: "short_lists",
    file: "sample/short_lists.cl",
    avx512: &[DType::U16, DType::U32, DType::U64],
    profiles: &[Profile::Cpu],
    ..TOP_K
};
pub static SPAN_TOP_K: Program = Program { name: "span_top_k", file: "span/top_k.cl", types: DType::WORDS, ..PLAIN };
pub static PENALTIES: Program =
    Program { name: "penalties", file: "sample/penalties.cl", types: &[DType::F32, DType::F64], ..PLAIN };
pub const PROGRAMS: &[&Program] =
    &[&UNIFORM, &WEIGHTED, &SHARED_WEIGHTS, &RACE, &LOGITS, &TOP_K, &SHORT_LISTS, &SPAN_TOP_K, &PENALTIES];

declare! {
    constants {
        /// The fewest weights for each stored total.
        SMALLEST_BIN: i64 = 16;
        /// Part of the streams' definition: up to this many items are shuffled outright.
        MOST_SHUFFLED: i64 = 16;
        /// The weights in the smallest node of shared_weights.cl, and the totals that each node keeps.
        LEAF_WEIGHTS: i64 = 256;
        SCALES: usize = 63;
        /// The size of a `Range` in span/top_k.cl.
        RANGE_BYTES: i64 = 24;
        /// The nodes that one of the next level joins.
        CHILD_BITS: i64 = 2;
        CHILDREN: i64 = 1 << CHILD_BITS;
        /// The longest list that short_lists.cl takes, and the most that it ranks of one.
        SHORT_LIST: i64 = 4096;
        /// The same for elements of 8 bytes. More would pass the 32 KiB of local memory that OpenCL promises.
        SHORT_WIDE_LIST: i64 = 3072;
        MOST_RANKED: i64 = 96;
        /// What can be wrong with a row of logits.
        BAD_TEMPERATURE: i64 = 1;
        BAD_TOP_K: i64 = 2;
        BAD_TOP_P: i64 = 3;
        BAD_MIN_P: i64 = 4;
        BAD_LOGIT: i64 = 5;
        NO_LOGIT: i64 = 6;
        BAD_REPETITION: i64 = 7;
        BAD_PRESENCE: i64 = 8;
        BAD_FREQUENCY: i64 = 9;
        BAD_TOKEN: i64 = 10;
        /// What a source of logits holds: those alone, with `allowed` in either form, or their keys.
        ONLY_LOGITS: i64 = 0;
        WITH_BITS: i64 = 1;
        WITH_BOOLS: i64 = 2;
        PICKED_KEYS: i64 = 3;
        /// The buckets of a window of logits, and the most chunks of a row.
        BUCKET_BITS: i64 = 10;
        BUCKETS: i64 = 1 << BUCKET_BITS;
        CHUNKS: i64 = 256;
        /// The words that one stored pass takes (logit_helpers.cl).
        PAGE_WORDS: i64 = BUCKETS + 1;
        FINDINGS_WORDS: i64 = CHUNKS + 2 * RANKS;
    }

    /// Which draws a call makes. If `added` has an element, of 64 bits, the kernel adds that to the seed.
    struct Draws<'a> { seed: u64, stream: u64, first_row: u64, start: u64, added: List<'a> }

    /// Fills `out` with draws from `n` items.
    struct Drawing<'a> { grid: Grid, draws: Draws<'a>, n: i64, out: Indexes<'a> }

    struct DrawUniform<'a> { drawing: Drawing<'a> }
    struct DrawShuffled<'a> { drawing: Drawing<'a> }
    struct DrawPermuted<'a> { drawing: Drawing<'a> }

    struct DrawInSpans<'a> { drawing: Drawing<'a>, gate: Gate<'a>, spans: SpanLists<'a>, replace: i64 }

    /// Fills the surveys only with `keep`.
    struct SurveyWeights<'a> { check: Check<'a>, keep: i64, shares: Shares, n: Divisor, weights: Operand<'a>, surveys: Region<'a> }
    /// Weights in bins of `size`, with the total before each bin and after each row.
    struct Bins<'a> { weights: Operand<'a>, size: i64, surveys: Region<'a>, totals: Pointer<'a, u64> }

    struct SumBins<'a> { check: Check<'a>, shares: Shares, slots: Divisor, n: i64, bins: Bins<'a>, has_whole_rows: i64, share_totals: Pointer<'a, u64> }

    /// With `own_rows`, each row of the output has its own row of weights.
    struct DrawWeighted<'a> { drawing: Drawing<'a>, gate: Gate<'a>, bins: Bins<'a>, own_rows: i64 }

    struct CheckShortRows<'a> { check: Check<'a>, shares: Shares, weights: Operand<'a>, n: i64, needed: i64 }
    struct DrawFromShortRows<'a> { drawing: Drawing<'a>, gate: Gate<'a>, weights: Operand<'a> }

    struct DrawAlone<'a> { surveying: SurveyWeights<'a>, summing: SumBins<'a>, drawing: Drawing<'a>, gate: Gate<'a> }

    struct Racers<'a> { draws: Draws<'a>, weights: Operand<'a> }

    struct Race<'a> { grid: Grid, racers: Racers<'a>, first: i64, keys: KeyHalves<'a> }

    struct PickRacers<'a> { check: Check<'a>, picking: Picking<'a>, racers: Racers<'a>, surveys: Region<'a>, own_rows: i64 }

    /// The shares are of the spans.
    struct WeightedSpans<'a> { rows: Shares, spans: SpanLists<'a>, weights: List<'a> }

    struct CheckSpanWeights<'a> { check: Check<'a>, all: WeightedSpans<'a>, length: i64 }

    struct DrawWeightedInSpans<'a> { drawing: Drawing<'a>, gate: Gate<'a>, all: WeightedSpans<'a> }

    /// `largest` is the word of a weight. Total i is at the scale that gives it i bits after its leading one.
    struct WeightNode { largest: u64, totals: [u64; SCALES] }
    struct WeightTree<'a> { spans: WeightedSpans<'a>, length: i64, nodes: Pointer<'a, WeightNode> }
    struct BuildWeightNodes<'a> { tree: WeightTree<'a>, nodes: Shares, level: i64 }
    struct CheckSharedWeights<'a> { check: Check<'a>, tree: WeightTree<'a> }
    struct DrawFromSharedWeights<'a> { drawing: Drawing<'a>, gate: Gate<'a>, tree: WeightTree<'a> }

    struct RaceInSpans<'a> { drawing: Drawing<'a>, gate: Gate<'a>, all: WeightedSpans<'a>, longest: i64 }

    struct PlaceWinners<'a> { grid: Grid, gate: Gate<'a>, winners: List<'a>, weights: List<'a>, start: i64, end: i64 }

    /// How a type's words become keys.
    struct Order {
        /// The bits of infinity; 0 for integers.
        infinity: u64,
        is_bool: i64,
        /// The bits to flip at last, from the top down.
        flipped: u64,
    }

    /// Each list is a matrix of one row.
    struct OrderedLists<'a> { grid: Grid, x: Operand<'a>, order: Order }

    struct StoreKeys<'a> { grid: Grid, lists: OrderedLists<'a>, first: i64, keys: KeyHalves<'a> }

    /// The first `followed` lists have a vector's worth of others after them in memory.
    struct RankShortLists<'a> { lists: Shares, followed: i64, order: Order, ranked: RankedOutput<'a> }

    struct PickTop<'a> { picking: Picking<'a>, lists: OrderedLists<'a> }

    /// One value a row, or with no list, these bits for all.
    struct Setting<'a> { list: List<'a>, bits: u64 }

    /// Each row is a matrix of the grid.
    struct Logits<'a> { grid: Grid, logits: Operand<'a>, allowed: Operand<'a>, holds: u32, allowed_words: u32 }

    struct Filters<'a> { temperature: Setting<'a>, top_k: Setting<'a>, top_p: Setting<'a>, min_p: Setting<'a> }

    /// The groups that share each row, if any do, and what they leave for later launches.
    struct Help<'a> {
        helpers: i64,
        /// Of this launch, for each row.
        groups_per_row: Divisor,
        /// Each row has room for `most_picks` of both.
        keys: Pointer<'a>,
        positions: Pointer<'a, u32>,
        most_picks: i64,
        /// Each row has room for `most_passes` in both, of which `passes` are done.
        pages: Pointer<'a, u64>,
        findings: Pointer<'a, u64>,
        most_passes: i64,
        passes: i64,
    }

    struct Tokens<'a> { seed: Setting<'a>, start: Setting<'a>, own_seeds: i64, stream: u64, first_row: u64, drawn: List<'a>, logprobs: List<'a> }

    /// The last token that a row keeps, and the scale on which min-p keeps a weight of `least`. Min-p
    /// also keeps the tokens down to the depth `deepest`, the bits of an f32, though they weigh nothing.
    struct LogitCut { key: u64, position: u32, rate: u32, top: u64, least: u64, deepest: u32, unused: u32 }

    /// The results have a row of `k` for each span or group. `empty` has the bits of the value that fills one up.
    struct Ranking<'a> { gate: Gate<'a>, x: List<'a>, order: Order, k: i64, empty: u64, values: Operand<'a>, positions: Indexes<'a> }
    /// `terms` has the position in x at each of the `length` places, unless that is the place itself. `keys` has the
    /// terms' keys and then the nodes', and `places` has the place of each node's key.
    struct KeyTree<'a> { ranking: Ranking<'a>, terms: List<'a>, length: i64, keys: Pointer<'a>, places: Pointer<'a, u32> }
    struct BuildKeyLevel<'a> { grid: Grid, tree: KeyTree<'a>, level: i64 }
    /// Each span has room for `heap_room` ranges of `RANGE_BYTES`.
    struct RankSpans<'a> { each: EachSpan<'a>, tree: KeyTree<'a>, heaps: Pointer<'a>, heap_room: i64 }
    /// `lists` has `k` pairs of a key and a position for each group.
    struct RankById<'a> { ranking: Ranking<'a>, check: Check<'a>, ids: RowIndex<'a>, terms: i64, last_keys: Pointer<'a>, lists: Pointer<'a> }

    struct GreedyTokens<'a> { job: SampleLogits<'a> }
    struct DrawFromPicks<'a> { job: SampleLogits<'a> }
    struct PickLogits<'a> { all: Logits<'a>, filters: Filters<'a>, help: Help<'a> }

    /// It fills either `tokens` or `cuts`.
    struct SampleLogits<'a> {
        check: Check<'a>,
        gate: Gate<'a>,
        rows: Shares,
        all: Logits<'a>,
        filters: Filters<'a>,
        help: Help<'a>,
        tokens: Tokens<'a>,
        stores_cuts: i64,
        cuts: Pointer<'a, LogitCut>,
    }

    /// `never` is the bits of -inf.
    struct MaskLogits<'a> { gate: Gate<'a>, all: Logits<'a>, cuts: Pointer<'a, LogitCut>, out: Operand<'a>, never: u64 }

    struct Penalties<'a> { repetition: Setting<'a>, presence: Setting<'a>, frequency: Setting<'a>, tables: Region<'a>, slot_bits: i64 }

    /// The grid is that of the logits, and `each` is one more than the length of a history.
    struct CountTokens<'a> { check: Check<'a>, shares: Shares, each: Divisor, grid: Grid, history: Indexes<'a>, penalties: Penalties<'a> }

    struct ApplyPenalties<'a> { grid: Grid, gate: Gate<'a>, logits: Data<'a>, penalties: Penalties<'a> }
}
