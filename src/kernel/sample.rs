//! The programs of `kernels-cl/sample`.

use super::declare::{Pointer, declare};
use super::dtype::DType;
use super::program::{PLAIN, Program, Vectors};
use super::shared::{Check, Divisor, Gate, Grid, Indexes, Operand, Shares};

pub static UNIFORM: Program = Program {
    name: "uniform",
    file: "sample/uniform.cl",
    vectors: Vectors::Fixed,
    cpu_strip: 4,
    avx512: PLAIN.types,
    ..PLAIN
};

pub static WEIGHTED: Program = Program {
    name: "weighted",
    file: "sample/weighted.cl",
    types: DType::FLOATS,
    vectors: Vectors::Fixed,
    cpu_strip: 32,
    avx512: DType::FLOATS,
    ..PLAIN
};

pub const PROGRAMS: &[&Program] = &[&UNIFORM, &WEIGHTED];

declare! {
    constants {
        /// The fewest weights for each stored total.
        SMALLEST_BIN: i64 = 16;
    }

    /// Which draws a call makes.
    struct Draws { seed: u64, stream: u64, first_row: u64, start: u64 }

    /// Fills `out` with draws from `n` items.
    struct Drawing<'a> { grid: Grid, draws: Draws, n: i64, out: Indexes<'a> }

    struct DrawUniform<'a> { drawing: Drawing<'a> }
    struct DrawShuffled<'a> { drawing: Drawing<'a> }
    struct DrawPermuted<'a> { drawing: Drawing<'a> }

    /// Of one row of weights. All zeros at the start.
    struct Survey {
        /// floor(log2) of the largest weight, plus LOG_OFFSET.
        top_log: u32,
        positives: u32,
    }

    /// Fills the surveys only with `keep`.
    struct SurveyWeights<'a> { check: Check<'a>, keep: i64, shares: Shares, n: Divisor, weights: Operand<'a>, surveys: Pointer<'a, Survey> }
    struct CheckPositives<'a> { check: Check<'a>, shares: Shares, surveys: Pointer<'a, Survey>, needed: i64 }

    /// Weights in bins of `size`, with the total before each bin.
    struct Bins<'a> { weights: Operand<'a>, size: i64, surveys: Pointer<'a, Survey>, totals: Pointer<'a, u64> }

    struct SumBins<'a> { grid: Grid, bins: Bins<'a> }

    /// With `own_rows`, each row of the output has its own row of weights.
    struct DrawWeighted<'a> { drawing: Drawing<'a>, gate: Gate<'a>, bins: Bins<'a>, own_rows: i64 }

    struct CheckShortRows<'a> { check: Check<'a>, shares: Shares, weights: Operand<'a>, n: i64, needed: i64 }
    struct DrawFromShortRows<'a> { drawing: Drawing<'a>, gate: Gate<'a>, weights: Operand<'a> }

    struct Race<'a> { grid: Grid, draws: Draws, weights: Operand<'a>, keys: Pointer<'a, u64> }

    /// `pairs` has `capacity` sorted (key, position) pairs for each row.
    struct TakeWinners<'a> { drawing: Drawing<'a>, gate: Gate<'a>, pairs: Pointer<'a>, capacity: i64 }
}
