//! `span_reduce`, with or without an index, weights or scores.

use super::arrange::Spanned;
use super::bounds::{Bounds, Demands, span_count};
use super::complex::{self, is_complex_sum, parts};
use super::forest::Forest;
use super::sequences::Sequences;
use super::terms::{Pooling, Terms};
use crate::array::types::Work;
use crate::array::view::{Taken, View};
use crate::error::{Result, ensure};
use crate::kernel::dtype::{DType, Family};
use crate::kernel::primitive::{EXTREME, MOMENTS, PRODUCT, SCALED, SCORED, SUM, WINNER};
use crate::kernel::program::{Mode, Program};
use crate::kernel::shared::Op;
use crate::kernel::span::{
    COLUMNS, NARROW_SUMS, Outcome, PAIRED_SUMS, POOL, PRODUCTS, REDUCE, ReduceSpans, SLOT_TERMS, USUAL_SUMS,
};
use crate::layout::space::Space;
use crate::ops::primitive::tree::Strips;
use crate::ops::scaled::{Scaled, expect_alpha, expect_result, update};
use crate::runtime::Access::{self, Read, ReadRows, Update, Write};
use crate::runtime::call::Call;
use crate::runtime::context::Context;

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
            ensure!(op.is_extreme(), Value("op"), "op is {op}, and only max and min have an index");
            winners.expect_shape(&out.shape)?;
            // An empty span has the position -1.
            winners.expect_type(DType::INDEXES)?;
        }
        let positions = winners.map(|winners| winners.as_room_for(sequences.length - 1)).transpose()?;
        Ok((pooling.work(op, x, &[Some(out)])?, positions))
    }

    pub fn access(self) -> Access {
        if self.accumulate { Update } else { Write }
    }

    pub fn outcome(self, work: Work, ddof: u32, out: &View) -> Outcome {
        let empty = match (self.empty, self.scaled.op) {
            (None, _) if ddof > 0 => work.bits(f64::NAN),
            (None, Op::Prod) => work.bits(1.0),
            (empty, op) => work.widened(out.dtype, empty.unwrap_or_else(|| identity(op, out.dtype))),
        };
        Outcome { alpha: work.bits(self.scaled.alpha), empty, adds: self.accumulate.into(), stored: out.stored() }
    }
}

/// The bits of what `op` gives for no terms.
fn identity(op: Op, dtype: DType) -> u64 {
    let sign = 1u64 << (8 * dtype.size() - 1);
    let [lowest, highest] = match dtype.infinity() {
        Some(infinity) => [sign | infinity, infinity],
        None if dtype.family() == Family::Signed => [sign, sign - 1],
        None => [0, u64::MAX],
    };
    match op {
        Op::Max | Op::LogSumExp => lowest,
        Op::Min => highest,
        _ => 0,
    }
}

pub fn span_reduce(
    context: &Context,
    x: &View,
    [starts, ends]: [&View; 2],
    pooling: Pooling,
    out: &View,
    winners: Option<&View>,
    reduction: Reduction,
) -> Result<()> {
    let op = reduction.scaled.op;
    let of_x = Sequences::of(x, reduction.axis, op)?;
    if is_complex_sum(op, x) {
        complex::expect_zero(reduction.empty)?;
        let reduction = Reduction { axis: of_x.axis(), ..reduction };
        return span_reduce(context, &parts(x)?, [starts, ends], pooling, &parts(out)?, winners, reduction);
    }
    let (sequences, factors) = pooling.check(&of_x, op)?;
    let (work, positions) = reduction.check((x, &sequences), pooling, out, winners)?;
    out.expect_shape(&sequences.shape_with(&[span_count(&sequences, starts, ends)?]))?;
    let absent = sequences.absent();
    // On the device, x may have only the rows that are named.
    let is_named = pooling.index.is_some() && pooling.padding.is_none() && of_x.batch.is_empty();
    let named = if is_named { ReadRows { wraps: false } } else { Read };
    let arrays = [
        (out, reduction.access()),
        (positions.as_deref().unwrap_or(&absent), Write),
        (&*x.as_candidates_for(op, out), named),
        (&factors, Read),
        (&*starts.as_indexes()?, Read),
        (&*ends.as_indexes()?, Read),
        (&*pooling.index_or(&absent)?, Read),
    ];
    context.run("span_reduce", arrays, |call, [out, positions, x, factors, starts, ends, index]| {
        call.expect_work(work, &[x, factors, out])?;
        let room = &mut Vec::new();
        let (sequences, [out, positions, x]) =
            sequences.as_matrices([out, winners.map_or(out, |_| positions), x], room);
        let factors = &*sequences.over_batch(factors)?;
        let terms = pooling.placed([x, index, factors], op, work);
        let demands = Demands { reduced: true, are_staged: suits_columns(terms), ..Demands::default() };
        let spanned = Spanned::new(call, (&sequences, of_x.length), [starts, ends], (pooling, terms), demands)?;
        let (result, notes) = ((out, reduction.outcome(work, pooling.ddof, out)), winners.and(Some((positions, 0))));
        reduce(call, spanned.terms(terms), &spanned.bounds, result, notes)?;
        winners.and(spanned.unpadded).map_or(Ok(()), |(arranged, _)| arranged.name_winners(call, positions))
    })
}

/// What a gradient needs to know of each span, in planes that lie the given number of bytes apart.
pub fn take_notes(call: &mut Call, terms: Terms, bounds: &Bounds) -> Result<(View<'static>, i64)> {
    let mut shape = terms.x.shape;
    match terms.weights() {
        _ if !terms.have_notes() => return Ok((View::absent(&shape), 0)),
        Some(weights) => {
            // With these, a total tells weights that are all zero from weights that cancel.
            let distinct = weights.without_broadcasts();
            let signed = call.scratch_array(terms.work.dtype, &distinct.shape)?;
            update(call, &signed, &distinct, Scaled { op: Op::NegativeZeros, alpha: 1.0 })?;
            let weights = &signed.broadcast_to(&weights.shape)?;
            let totals = terms.matrices(call, [bounds.spans, 1])?;
            let outcome = Reduction::plain(Op::Sum).outcome(terms.work, 0, &totals);
            reduce(call, Terms::plain(weights, Op::Sum, terms.work), bounds, (&totals, outcome), None)?;
            return Ok((totals, 0));
        }
        None => {}
    }
    shape[terms.x.rank() - 2] = bounds.spans;
    let (dtype, planes) = match terms.op {
        Op::Max | Op::Min => (DType::I64, 1),
        Op::LogSumExp => (terms.work.dtype, 2),
        _ => (terms.work.dtype, 3),
    };
    shape.insert(0, planes);
    let mut notes = call.scratch_array(dtype, &shape)?;
    let (_, plane) = (notes.shape.remove(0), notes.strides.remove(0));
    let outcome = Outcome { alpha: 0, empty: 0, adds: 0, stored: 0 };
    reduce(call, terms, bounds, (&notes, outcome), Some((&notes, plane))).map(|()| (notes, plane))
}

fn is_f32(view: &View) -> bool {
    view.stored() == DType::F32.stored()
}

/// The first of `programs`, a CPU's tighter loops for sums, whose vectors these rows fill.
pub fn usual_program(
    call: &Call,
    programs: &[&'static Program],
    work: Work,
    x: &View,
    weights: Option<&View>,
) -> Option<&'static Program> {
    let (width, is_dense) = (x.shape[x.rank() - 1], x.strides[x.rank() - 1] == 4);
    let are_f32 = work.dtype == DType::F32 && is_f32(x) && weights.is_none_or(is_f32);
    programs
        .iter()
        .copied()
        .find(|program| width >= program.cpu_lanes)
        .filter(|_| is_dense && are_f32 && !call.tuning.is_gpu())
}

pub fn suits_columns(Terms { x, index, factors, op, work, .. }: Terms) -> bool {
    let is_column = x.shape[x.rank() - 1] == 1 && x.strides[x.rank() - 2] == 4;
    is_column
        && matches!(op, Op::Sum | Op::Mean)
        && work.dtype == DType::F32
        && is_f32(x)
        && index.or(factors).is_none()
}

fn choose_program(call: &Call, terms: Terms, takes_notes: bool) -> (&'static Program, Mode) {
    match terms.op {
        Op::LogSumExp => (&POOL, SCALED),
        Op::Var | Op::Std => (&POOL, MOMENTS),
        Op::Max | Op::Min => (&REDUCE, if takes_notes { WINNER } else { EXTREME }),
        Op::Prod => (&PRODUCTS, PRODUCT),
        _ if terms.scores().is_some() => (&POOL, SCORED),
        _ if suits_columns(terms) => (&COLUMNS, SUM),
        _ => {
            let usual =
                usual_program(call, &[&USUAL_SUMS, &NARROW_SUMS, &PAIRED_SUMS], terms.work, terms.x, terms.factors);
            (usual.unwrap_or(&REDUCE), SUM)
        }
    }
}

pub fn reduce(
    call: &mut Call,
    terms: Terms,
    bounds: &Bounds,
    (out, outcome): (&View, Outcome),
    notes: Option<(&View, i64)>,
) -> Result<()> {
    if out.is_empty() {
        return Ok(());
    }
    let ((program, mode), absent) = (choose_program(call, terms, notes.is_some()), View::absent(&out.shape));
    let is_weighed = terms.op == Op::Mean && terms.weights().is_some();
    let totals = is_weighed.then(|| take_notes(call, terms, bounds)).transpose()?;
    let notes = notes.or(totals.as_ref().map(|(totals, _)| (totals, 0)));
    let ((notes, notes_plane), [starts, ends]) = (notes.unwrap_or((out, 0)), &bounds.views);
    let space = Space::batched(&[out, terms.x, terms.factors.unwrap_or(&absent), starts, ends, notes]);
    let data = &[0, 1, 2][usize::from(outcome.stored == 0)..];
    let strips = Strips::new(call.tuning, program, (terms.work.dtype, mode), &space, data);
    let (forest, terms) = (Forest::new(call, &strips, bounds)?, terms.in_kernel(call, &space, bounds.length));
    let (gate, trees) = (call.gate(), forest.build(call, &strips, bounds, terms)?);
    let (out, notes, mean_length) = (space.operand(0), space.indexes(5), bounds.length / bounds.spans);
    let block = |grid| ReduceSpans { grid, gate, terms, trees, outcome, out, notes, notes_plane };
    match std::ptr::eq(program, &COLUMNS) {
        true if call.tuning.is_gpu() => {
            strips.launch_staged(call, bounds.spans, mean_length.min(SLOT_TERMS / 2), block)
        }
        true => strips.launch(call, bounds.spans, (mean_length / 4).clamp(4, SLOT_TERMS), block),
        false => strips.launch(call, bounds.spans, mean_length.clamp(8, call.tuning.figures.longest_direct), block),
    }
}
