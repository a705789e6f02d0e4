//! Reductions whose results depend on how many terms there are: those that skip NaN, have a `min_count`, or are the
//! count itself (gaps.cl).
//!
//! The usual kernels read each skipped element as the op's identity. A second reduction counts the others, and a last
//! launch turns values and counts into results. The backward pass first scales or clears each result's gradient by
//! its count. It then runs the usual kernels, and clears the gradient of each skipped element.

use super::bounds::Bounds;
use super::dots::{PASS_ON, SUBTRACT, round_into, wide_room};
use super::gradients::Gradients;
use super::reduce::{Reduction, reduce, with_negative_zeros};
use super::terms::{Gaps, Terms};
use crate::array::types::Work;
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::dtype::DType;
use crate::kernel::program::Mode;
use crate::kernel::reductions::Op;
use crate::kernel::shared::{Grid, Outcome};
use crate::kernel::span::{ClearGaps, FinishCounted, GAPS};
use crate::layout::space::Space;
use crate::ops::scaled::update;
use crate::runtime::call::Call;

/// What is known of the terms of each result. The views broadcast to the results.
pub struct Counts<'a> {
    /// A count is an end less a start. With no starts it is the end itself.
    starts: Option<View<'a>>,
    ends: View<'a>,
    /// For a weighted mean with gaps, of the terms that count.
    total_weights: Option<View<'static>>,
}

/// Reduces these terms into new scratch memory of this shape, in their work type.
fn into_scratch(call: &mut Call, terms: Terms, bounds: &Bounds, shape: &[i64]) -> Result<View<'static>> {
    let values = call.scratch_array(terms.work.dtype, shape)?;
    let outcome = Reduction::plain(terms.op).outcome(terms.work, terms.ddof, &values);
    reduce(call, terms, bounds, (&values, outcome), None)?;
    Ok(values)
}

/// Whether the terms are summed, and their mean is left to `Counts::finish`.
fn divides_later(terms: Terms) -> bool {
    terms.op == Op::Mean && terms.have_gaps()
}

/// The terms whose reduction `Counts::finish` takes.
pub fn undivided(terms: Terms) -> Terms {
    if divides_later(terms) { Terms { op: Op::Sum, ..terms } } else { terms }
}

impl<'a> Counts<'a> {
    pub fn listed(counts: View<'a>) -> Self {
        Self { starts: None, ends: counts, total_weights: None }
    }

    /// For results of this shape.
    fn of(call: &mut Call, terms: Terms, bounds: &Bounds<'a>, shape: &[i64]) -> Result<Self> {
        if !terms.have_gaps() {
            let [starts, ends] = bounds.views.clone();
            return Ok(Self { starts: Some(starts), ends, total_weights: None });
        }
        let unweighted = Terms { factors: None, work: Work::of(Op::Sum, [DType::I64]), ..terms.presence() };
        let mut counts = Self::listed(into_scratch(call, unweighted, bounds, shape)?);
        if let Some(weights) = terms.weights().filter(|_| divides_later(terms)) {
            let weights = &with_negative_zeros(call, terms.work, weights)?;
            let weighted = Terms { factors: Some(weights), ..terms.presence() };
            counts.total_weights = Some(into_scratch(call, weighted, bounds, shape)?);
        }
        Ok(counts)
    }

    /// Writes the results of these `terms`, from the `values` of `undivided` ones. A count has no values.
    pub fn finish(
        &self,
        call: &Call,
        terms: Terms,
        values: Option<&View>,
        (out, outcome): (&View, Outcome),
        winners: Option<&View>,
    ) -> Result<()> {
        let absent = View::absent(&out.shape);
        let starts = self.starts.as_ref().unwrap_or(&absent).broadcast_to(&out.shape)?;
        let ends = self.ends.broadcast_to(&out.shape)?;
        let [values, total_weights, winners] =
            [values, self.total_weights.as_ref(), winners].map(|view| view.unwrap_or(&absent));
        let space = Space::elementwise(&[out, values, &starts, &ends, total_weights, winners], terms.work.dtype);
        let grid = Grid::of_pieces(call.tuning, &space, 1, 4);
        let finishing = FinishCounted {
            grid,
            gate: call.gate(),
            values: space.data(1),
            starts: space.indexes(2),
            ends: space.indexes(3),
            total_weights: space.data(4),
            fewest: terms.gaps.min_count.max(1),
            divides: divides_later(terms).into(),
            outcome,
            out: space.operand(0),
            winners: space.indexes(5),
        };
        call.launch(&call.tuning.variant(&GAPS, terms.work.dtype, Mode::PLAIN, true), grid.tiles, &finishing)
    }
}

/// Writes 0 to `out` where x is NaN, and elsewhere the `values`, or with none, 1.
pub fn clear_gaps(call: &Call, terms: Terms, values: Option<&View>, out: &View) -> Result<()> {
    let absent = View::absent(&out.shape);
    let space = Space::elementwise(&[out, terms.x, values.unwrap_or(&absent)], terms.work.dtype);
    let grid = Grid::of_pieces(call.tuning, &space, 1, 4);
    let clearing = ClearGaps { grid, gate: call.gate(), out: space.data(0), x: space.data(1), values: space.data(2) };
    call.launch(&call.tuning.variant(&GAPS, terms.work.dtype, Mode::PLAIN, true), grid.tiles, &clearing)
}

/// As `reduce`, for any terms.
#[inline]
pub fn reduce_counted(
    call: &mut Call,
    terms: Terms,
    bounds: &Bounds,
    (out, outcome): (&View, Outcome),
    winners: Option<&View>,
) -> Result<()> {
    if !terms.are_counted() || out.is_empty() || gives_its_identity(terms, out, outcome) {
        return reduce(call, terms, bounds, (out, outcome), winners.map(|winners| (winners, 0)));
    }
    let counts = Counts::of(call, terms, bounds, &out.shape)?;
    if terms.op == Op::Count {
        return counts.finish(call, terms, None, (out, outcome), None);
    }
    // A mean without gaps may be empty for its weights or scores, and then has `empty` already.
    let values = call.scratch_array(terms.work.dtype, &out.shape)?;
    let plain = Reduction::plain(terms.op).outcome(terms.work, terms.ddof, &values);
    let empty = if outcome.fills != 0 { outcome.empty } else { 0 };
    let saved = winners.map(|winners| (winners, 0));
    reduce(call, undivided(terms), bounds, (&values, Outcome { empty, ..plain }), saved)?;
    counts.finish(call, terms, Some(&values), (out, outcome), winners)
}

/// Whether terms that are all skipped already reduce to the result that is wanted for none, so that no count is needed.
fn gives_its_identity(terms: Terms, out: &View, outcome: Outcome) -> bool {
    let usual = Reduction::plain(terms.op).outcome(terms.work, 0, out);
    let is_usual = (outcome.alpha, outcome.empty, outcome.fills) == (usual.alpha, usual.empty, usual.fills);
    terms.op != Op::Count && terms.op.reducer().has_total_of_none && terms.gaps.min_count == 0 && is_usual
}

/// A backward pass that takes the gradient of each result, and terms that need no count.
pub type Pass<'a> = &'a dyn Fn(&mut Call, &View, Terms, Gradients) -> Result<()>;

/// The gradients for any `terms`. `in_order` are the same as `bounds` count them.
pub fn pass_counted(
    call: &mut Call,
    grad: &View,
    [terms, in_order]: [Terms; 2],
    bounds: &Bounds,
    wanted: Gradients,
    pass: Pass,
) -> Result<()> {
    if !terms.are_counted() {
        return pass(call, grad, terms, wanted);
    }
    if terms.op == Op::Count || grad.is_empty() || terms.x.is_empty() {
        return wanted.clear(call);
    }
    let work = terms.work;
    let scaled = call.scratch_array(work.dtype, &grad.shape)?;
    let zero_if_empty = Reduction::plain(Op::Sum).outcome(work, 0, &scaled);
    Counts::of(call, in_order, bounds, &grad.shape)?.finish(call, terms, Some(grad), (&scaled, zero_if_empty), None)?;
    // Only an op that reduces its terms again needs to know of the gaps.
    let skips_nan = terms.have_gaps() && !terms.op.is_linear();
    let uncounted = Terms { gaps: Gaps { skips_nan, min_count: 0 }, ..undivided(terms) };
    if !terms.have_gaps() {
        return pass(call, &scaled, uncounted, wanted);
    }
    if let Some(of_x) = wanted.x {
        pass(call, &scaled, uncounted, Gradients::of_x(of_x))?;
        clear_gaps(call, terms, Some(of_x), of_x)?;
    }
    let Some(of_weights) = wanted.factors else { return Ok(()) };

    // A weight's gradient is a sum over the features in which its term is present.
    let filled = call.scratch_array(work.dtype, &terms.x.shape)?;
    let with_filled = Terms { x: &filled, ..uncounted };
    let wide = wide_room(call, work, of_weights)?;
    clear_gaps(call, terms, Some(terms.x), &filled)?;
    pass(call, &scaled, with_filled, Gradients { x: None, factors: Some(&wide) })?;
    if divides_later(terms) {
        // In a mean, each term counts only by how far it lies from that mean.
        let means = call.scratch_array(work.dtype, &grad.shape)?;
        let of_means = call.scratch_array(work.dtype, &of_weights.shape)?;
        reduce_counted(call, in_order, bounds, (&means, zero_if_empty), None)?;
        update(call, &scaled, &means, PASS_ON)?;
        clear_gaps(call, terms, None, &filled)?;
        pass(call, &scaled, with_filled, Gradients { x: None, factors: Some(&of_means) })?;
        update(call, &wide, &of_means, SUBTRACT)?;
    }
    round_into(call, of_weights, &wide)
}
