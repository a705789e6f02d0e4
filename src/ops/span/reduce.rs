//! Reduces checked spans. `reduce` builds the nodes of long spans, and launches the kernel that gives each span's
//! result. Given spans, groups, `all_spans` and the backward passes all call it.

use super::bounds::{Bounds, Demands};
use super::dense::{Dense, dense_demands};
use super::nodes::Nodes;
use super::sequences::Sequences;
use super::terms::{Gaps, Pooling, Terms};
use super::views::{FACTORS, OUT, SAVED, space_of};
use crate::array::types::{Work, value_range};
use crate::array::view::{Taken, View};
use crate::error::{Result, ensure};
use crate::kernel::dtype::DType;
use crate::kernel::primitive::FAN;
use crate::kernel::program::{Program, Variant};
use crate::kernel::reductions::{Identity, Kernels, Op, Saved};
use crate::kernel::shared::{Data, Indexes, List, Operand, Outcome};
use crate::kernel::span::{
    BuildSpanLevels, COLUMN_EXTREMES, COLUMN_INTEGER_SUMS, COLUMN_LANES, COLUMN_STAGED, DENSE, OPEN_LEVELS,
    ReduceAlignedSpans, ReduceSpans, ReduceWithoutNodes, SLOT_TERMS, SpanTrees,
};
use crate::layout::path::{Fit, Path};
use crate::layout::tuning::Tuning;
use crate::ops::primitive::aligned::{Aligned, Rows};
use crate::ops::primitive::tree::Strips;
use crate::ops::scaled::{Scaled, expect_alpha, expect_result, update};
use crate::runtime::Access::{self, Update, Write};
use crate::runtime::call::Call;

#[derive(Clone, Copy)]
pub struct Reduction {
    pub scaled: Scaled,
    pub accumulate: bool,
    pub axis: Option<i64>,
    /// The bits of the element that an empty span gives.
    pub empty: Option<u64>,
}

impl Reduction {
    pub fn plain(op: Op) -> Self {
        Self { scaled: Scaled { op, alpha: 1.0 }, accumulate: false, axis: None, empty: None }
    }

    /// Checks the results for terms of these `sequences`, and gives the work and the room for winners.
    pub fn check<'v, 'a>(
        self,
        (x, sequences): (&View, &Sequences),
        pooling: Pooling,
        out: &View,
        winners: Option<&'v View<'a>>,
    ) -> Result<(Work, Option<Taken<'v, 'a>>)> {
        let Scaled { op, alpha } = self.scaled;
        [x].into_iter().chain(pooling.weights).try_for_each(|data| expect_result(op, data, out))?;
        expect_alpha(alpha, out.dtype)?;
        if let Some(winners) = winners {
            ensure!(op.is_extreme(), Value("op"), "op is {op}, and only max, min, first and last have an index");
            winners.expect_shape(&out.shape)?;
            // An empty span has the position -1.
            winners.expect_type(DType::INDEXES)?;
        }
        let positions = winners.map(|winners| winners.as_room_for(sequences.length - 1)).transpose()?;
        Ok((pooling.work(op, x, &[Some(out)])?, positions))
    }

    /// With the default of `empty` that these gaps ask for.
    pub fn with_gaps(self, Gaps { skips_nan, min_count }: Gaps, out: &View) -> Result<Self> {
        let has_total = self.scaled.op.reducer().has_total_of_none;
        if self.empty.is_some() || self.accumulate || min_count == 0 && (has_total || !skips_nan) {
            return Ok(self);
        }
        let quiet_nan = out.dtype.infinity().map(|infinity| infinity | infinity >> 1);
        ensure!(
            quiet_nan.is_some() || min_count == 0,
            Value("min_count"),
            "min_count is {min_count}, and a result of type {} has no NaN to give for fewer terms; pass empty",
            out.dtype
        );
        Ok(Self { empty: quiet_nan, ..self })
    }

    pub fn access(self) -> Access {
        if self.accumulate { Update } else { Write }
    }

    pub fn outcome(self, work: Work, ddof: u32, out: &View) -> Outcome {
        let empty = match (self.empty, self.scaled.op) {
            (None, _) if ddof > 0 => work.bits(f64::NAN),
            (None, op) => identity(op, work, out.dtype),
            (Some(empty), _) => work.widened(out.dtype, empty),
        };
        let action = if self.accumulate { Op::Add } else { Op::Copy } as u16;
        let fills = (!self.accumulate).into();
        Outcome { alpha: work.bits(self.scaled.alpha), empty, action, fills, stored: out.stored() }
    }
}

/// The bits of what `op` gives for no terms, in the work type, for an output of `dtype`.
fn identity(op: Op, work: Work, dtype: DType) -> u64 {
    let [lowest, highest] = value_range(dtype);
    match op.reducer().identity {
        Identity::Zero => 0,
        Identity::One => work.bits(1.0),
        Identity::Lowest => work.widened(dtype, lowest),
        Identity::Highest => work.widened(dtype, highest),
        Identity::Missing if dtype.is_float() => work.bits(f64::NAN),
        Identity::Missing => 0,
    }
}

/// A copy in which each zero weight is -0. A total is then -0 only if all its weights are zero, and not if they cancel.
pub fn with_negative_zeros(call: &mut Call, work: Work, weights: &View) -> Result<View<'static>> {
    let distinct = weights.without_broadcasts();
    let signed = call.scratch_array(work.dtype, &distinct.shape)?;
    update(call, &signed, &distinct, Scaled { op: Op::NegativeZeros, alpha: 1.0 })?;
    signed.broadcast_to(&weights.shape)
}

/// Scratch memory with the sum of each span's weights.
pub fn total_weights(call: &mut Call, terms: Terms, weights: &View, bounds: &Bounds) -> Result<View<'static>> {
    let weights = &with_negative_zeros(call, terms.work, weights)?;
    let totals = terms.matrices(call, [bounds.spans, 1])?;
    let outcome = Reduction::plain(Op::Sum).outcome(terms.work, 0, &totals);
    reduce(call, Terms::plain(weights, Op::Sum, terms.work), bounds, (&totals, outcome), None)?;
    Ok(totals)
}

/// The kernels that take one dense column of these terms with no stored nodes, from among `programs`.
fn column_variant(tuning: &Tuning, programs: &[&'static Program], terms: Terms, saves: bool) -> Option<Variant> {
    let Terms { x, index, factors, work, .. } = terms;
    let is_column = x.shape[x.rank() - 1] == 1 && x.strides[x.rank() - 2] == x.dtype.alignment();
    if !is_column || index.or(factors).is_some() {
        return None;
    }
    let (_, mode) = general_kernels(terms, saves);
    let mut programs =
        programs.iter().filter(|program| program.profiles.contains(&tuning.figures.profile) && program.has_mode(mode));
    programs
        .find_map(|program| Some(tuning.variant(program, program.type_for(terms.stored(), work.dtype)?, mode, true)))
}

/// The programs of a path that is for columns.
fn column_programs(path: Path) -> &'static [&'static Program] {
    static STAGED: [&Program; 1] = [&COLUMN_STAGED];
    static LANES: [&Program; 1] = [&COLUMN_LANES];
    static IN_ANY_ORDER: [&Program; 2] = [&COLUMN_EXTREMES, &COLUMN_INTEGER_SUMS];
    match path {
        Path::ColumnStaged => &STAGED,
        Path::ColumnLanes => &LANES,
        Path::ColumnAnyOrder => &IN_ANY_ORDER,
        _ => &[],
    }
}

/// The general path runs the kernels that the op's entry names. `saves` asks for each span's total or winner.
fn choose_path(tuning: &Tuning, terms: Terms, saves: bool, has_nodes: bool) -> Path {
    let takes = |path| column_variant(tuning, column_programs(path), terms, saves).is_some();
    // column_any_order.cl loads whole vectors, however short a span is.
    let fills_a_vector = terms.height() >= 16;
    let dense = Dense { programs: &DENSE, terms, order: None };
    tuning.paths.first_of([
        (Path::ColumnStaged, Fit::when(takes(Path::ColumnStaged))),
        (Path::ColumnLanes, Fit::when(!has_nodes && takes(Path::ColumnLanes))),
        (Path::ColumnAnyOrder, Fit::when(!has_nodes && fills_a_vector && takes(Path::ColumnAnyOrder))),
        (Path::DenseSpans, if saves { Fit::No } else { dense.fit(tuning) }),
    ])
}

/// What the check is to provide for spans that will be reduced over these terms, and over no others.
pub fn demands_for(tuning: &Tuning, terms: Terms, saves: bool) -> Demands<'static> {
    let demands = Demands { reduced: true, ..Demands::default() };
    match choose_path(tuning, terms, saves, false) {
        // Counts are reduced over the same spans, by the general kernels.
        _ if terms.are_counted() => demands,
        Path::ColumnStaged => Demands { longest_direct: tuning.figures.longest_staged, ..demands },
        Path::DenseSpans => dense_demands(tuning, terms.index.map_or(terms.height(), View::count)),
        // One thread then reads a whole span. That must take no longer than all threads would take to build nodes.
        Path::ColumnLanes | Path::ColumnAnyOrder => {
            let longest_alone = terms.x.count().saturating_mul(tuning.figures.column_advantage) / tuning.threads();
            Demands { longest_alone, ..demands }
        }
        // Slots for shorter spans could take a quarter of the size of x, and so many terms keep a GPU busy without.
        _ if terms.x.count() > tuning.figures.most_elements_in_short_slots => {
            Demands { longest_direct: SLOT_TERMS - 1, ..demands }
        }
        _ => demands,
    }
}

fn general_kernels(terms: Terms, saves: bool) -> Kernels {
    let reducer = terms.op.reducer();
    match (reducer.with_gaps, reducer.saved) {
        // An op that runs a term at a time can leave one out, as long as it keeps no position.
        (Some(kernels), _) if terms.have_gaps() && (saves || reducer.running.is_none()) => kernels,
        (_, Saved::Winner(kernels) | Saved::Fields(kernels, _)) if saves => kernels,
        _ => terms.scores().and(reducer.with_scores).unwrap_or(reducer.forward),
    }
}

/// Reduces each span into its row of `out`. If there is room for what is `saved` of each span, it comes with the
/// bytes from one field to the next.
pub fn reduce(
    call: &mut Call,
    terms: Terms,
    bounds: &Bounds,
    (out, outcome): (&View, Outcome),
    saved: Option<(&View, i64)>,
) -> Result<()> {
    if out.is_empty() {
        return Ok(());
    }
    let saves = saved.is_some();
    let tuning = call.tuning;
    let path = call.take(choose_path(call.tuning, terms, saves, bounds.claims.is_some()));
    let divisors = terms.weights().filter(|_| terms.op == Op::Mean);
    let totals = divisors.map(|weights| total_weights(call, terms, weights, bounds)).transpose()?;
    if path == Path::DenseSpans {
        return Dense { programs: &DENSE, terms, order: None }.reduce(call, bounds, (out, outcome), totals.as_ref());
    }

    // A weighted mean saves nothing, and reads the totals of its weights from there instead.
    let (saved, saved_plane) = saved.unwrap_or((totals.as_ref().unwrap_or(out), 0));
    let absent = View::absent(&out.shape);
    let space = space_of([out, terms.x, terms.factors.unwrap_or(&absent)], bounds, saved);
    let general = || {
        let (program, mode) = general_kernels(terms, saves);
        let stored = [outcome.stored.into(), terms.stored().into(), space.stored(FACTORS)];
        Strips::for_codes(tuning, program, (terms.work.dtype, mode), &space, &stored)
    };
    let column = column_variant(tuning, column_programs(path), terms, saves);
    let strips = column.map_or_else(general, |variant| Strips::of_pieces(variant, &space, 1));
    let nodes = Nodes::new(call, &strips, bounds)?;
    let gate = call.gate();
    let rows = Rows { list: View::list_of(terms.index), mask: u32::MAX };
    let is_plain = path == Path::General && !saves && totals.is_none();
    let aligned = Aligned::of(tuning, &strips, terms.height(), bounds.spans.max(bounds.length), rows);
    let aligned = aligned.filter(|_| call.takes(Path::AlignedRuns, Fit::when(is_plain)));
    let op = terms.work.op(terms.op);
    let terms = terms.in_kernel(call, &space, bounds.length);
    let trees = nodes.trees(&strips, bounds);
    let building = |grid, level| BuildSpanLevels { grid, gate, terms, trees, level };
    match path {
        Path::ColumnStaged => nodes.build_staged(call, &strips, bounds, building),
        _ => nodes.build(call, &strips, bounds, building),
    }?;

    let out = space.operand(OUT);
    let saved = space.indexes(SAVED);
    let saved = Indexes { size: if saves { saved.size } else { 0 }, ..saved };
    let block = |grid| ReduceSpans { grid, gate, terms, trees, outcome, out, saved, saved_plane };
    let mean_length = bounds.length / bounds.spans;
    match (path, aligned) {
        (_, Some(aligned)) => {
            let Data { at: Operand { data, layout }, stored } = terms.factors;
            let weights = List { data, offset: layout.offset, step: layout.row, size: stored as i64 };
            let job = aligned.runs(bounds.spans, gate, (rows, weights), (op, outcome));
            call.launch(
                &aligned.variant,
                job.pieces.count.into(),
                &ReduceAlignedSpans { job, trees, length: bounds.length },
            )
        }
        (Path::ColumnStaged, _) => {
            let staged = if mean_length > tuning.figures.longest_staged { SLOT_TERMS / 2 } else { mean_length };
            strips.launch_staged(call, bounds.spans, staged, block)
        }
        // These read a term in half the time that others take for an element.
        (Path::ColumnLanes | Path::ColumnAnyOrder, _) => {
            strips.launch_at_cost(call, bounds.spans, mean_length / 2 + 16, block)
        }
        _ => strips.launch(call, bounds.spans, bounds.cost_of_a_span(call.tuning), block),
    }?;
    if !nodes.may_overflow {
        return Ok(());
    }
    let trees = SpanTrees { slot_count: bounds.spans as u32, ..trees };
    let rows = bounds.spans.min(trees.nodes.rows / OPEN_LEVELS);
    general().launch(call, rows, FAN, |grid| ReduceWithoutNodes { job: ReduceSpans { trees, ..block(grid) } })
}
