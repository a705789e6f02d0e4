//! The gradients of a reduction, for x and for its weights or scores.

use super::bounds::Bounds;
use super::reduce::{Reduction, reduce, take_notes};
use super::sequences::Sequences;
use super::spread::{Spreading, cluster_by_block};
use super::terms::{Pooling, Terms};
use crate::array::types::Work;
use crate::array::view::View;
use crate::error::{Result, ensure, error};
use crate::kernel::dtype::DType;
use crate::kernel::program::Mode;
use crate::kernel::rows::{Negative, RowIndex};
use crate::kernel::shared::{Grid, Op};
use crate::kernel::span::{DOT_ROWS, DOTS, DotRows};
use crate::layout::grid::{Cut, div_up};
use crate::layout::space::Space;
use crate::ops::rows::index::Indexing;
use crate::ops::rows::scatter::scatter;
use crate::ops::scaled::{Scaled, expect_result};
use crate::runtime::call::Call;
use crate::runtime::conversion::clear;
use crate::runtime::walk;

/// Those that are wanted.
#[derive(Clone, Copy)]
pub struct Gradients<'a> {
    pub x: Option<&'a View<'a>>,
    pub factors: Option<&'a View<'a>>,
}

impl<'a> Gradients<'a> {
    pub fn of_x(x: &'a View<'a>) -> Self {
        Self { x: Some(x), factors: None }
    }

    /// An array with the shape of x.
    pub(super) fn model(&self, x: Option<&'a View<'a>>) -> Result<&'a View<'a>> {
        ensure!(self.x.is_some() || self.factors.is_some(), Value, "x_grad and factor_grad are both NULL");
        self.x.or(x).ok_or_else(|| error!(Value, "x is NULL, and factor_grad needs it"))
    }

    /// Gives both, with stand-ins for those that are not wanted. The factors' is (..., length, 1).
    pub(super) fn check(&self, sequences: &Sequences, like: &View, pooling: Pooling) -> Result<[View<'a>; 2]> {
        let of_x = self.x.cloned().unwrap_or_else(|| View::absent(&like.shape));
        let Some(factors) = self.factors else { return Ok([of_x, sequences.absent()]) };
        ensure!(pooling.factors().is_some(), Value, "factor_grad is given, but no weights or scores are");
        factors.expect_type(DType::FLOATS)?;
        factors.expect_shape(&sequences.batch_with(&[sequences.length]))?;
        Ok([of_x, factors.with_axis(factors.rank(), 1)])
    }

    /// What the call computes in. `x` may be a stand-in.
    pub(super) fn work(&self, op: Op, [grad, x]: [&View; 2], pooling: Pooling) -> Result<Work> {
        if let Some(of_x) = self.x {
            [grad].into_iter().chain(pooling.weights).try_for_each(|data| expect_result(op, data, of_x))?;
        }
        let read = Some(x).filter(|x| !x.name.is_empty());
        pooling.work(op, read.or(self.x).unwrap_or(grad), &[Some(grad), self.x, self.factors])
    }

    pub(super) fn placed<'b>(&self, [x, factors]: [&'b View<'b>; 2]) -> Gradients<'b> {
        Gradients { x: self.x.and(Some(x)), factors: self.factors.and(Some(factors)) }
    }
}

/// Scratch memory for a stack of matrices like `view`, but with these rows and columns.
fn matrices_like(call: &mut Call, work: Work, view: &View, sides: [i64; 2]) -> Result<View<'static>> {
    let mut shape = view.shape;
    shape[view.rank() - 2..].copy_from_slice(&sides);
    call.scratch_array(work.dtype, &shape)
}

/// Where a gradient can take shape with no rounding on the way: in `out`, if that is wide enough.
fn wide_room<'a>(call: &mut Call, work: Work, out: &View<'a>) -> Result<View<'a>> {
    if out.dtype == work.dtype { Ok(out.clone()) } else { call.scratch_array(work.dtype, &out.shape) }
}

fn round_into(call: &Call, out: &View, wide: &View) -> Result<()> {
    if out.dtype == wide.dtype { Ok(()) } else { update(call, out, wide, Scaled::COPY) }
}

fn dot_rows(call: &Call, work: Work, [a, b, out]: [&View; 3], index: Option<&View>) -> Result<()> {
    let space = Space::batched(&[a, b, out]);
    let (grid, index, [a, b, out]) =
        (Grid::new(&space, Cut::finest(1)), View::list_of(index), [0, 1, 2].map(|i| space.data(i)));
    let variant = call.tuning.computing(&DOTS, (work.dtype, Mode::PLAIN), &[a.stored, b.stored, out.stored], |_| true);
    call.launch_groups(&variant, div_up(grid.tiles, DOT_ROWS), &DotRows { grid, gate: call.gate(), a, b, index, out })
}

fn update(call: &Call, dst: &View, src: &View, scaled: Scaled) -> Result<()> {
    walk::transfer(call, dst, &src.broadcast_to(&dst.shape)?, scaled.effect(call, dst, src)?)
}

pub(super) fn pool_grad(call: &mut Call, grad: &View, terms: Terms, bounds: &Bounds, wanted: Gradients) -> Result<()> {
    let (axis, features, work) = (grad.rank() - 2, grad.shape[grad.rank() - 1], terms.work);
    if grad.is_empty() || bounds.length == 0 {
        return [wanted.x, wanted.factors].into_iter().flatten().try_for_each(|view| clear(call, view));
    }
    // Scores share out a gradient as their own logsumexp would.
    let deciding = terms.scores().map_or(terms, |scores| Terms::plain(scores, Op::LogSumExp, work));
    let notes = match deciding.op {
        Op::Sum | Op::Mean => (grad.clone(), 0),
        _ => take_notes(call, deciding, bounds)?,
    };
    let (clusters, heights) = (cluster_by_block(call, bounds)?, (deciding.x, deciding.index));
    let spreading = Spreading { bounds, clusters, op: deciding.op, work: work.dtype, notes, heights };
    let weights = terms.factors.filter(|_| terms.op == Op::Sum);
    let of_terms = match wanted.x.filter(|_| terms.index.is_none()) {
        Some(of_x) if weights.is_none() && wanted.factors.is_none() => return spreading.spread(call, grad, of_x),
        Some(of_x) => wide_room(call, work, of_x)?,
        None => matrices_like(call, work, grad, [bounds.length, features])?,
    };
    spreading.spread(call, grad, &of_terms)?;
    if let Some(of_factors) = wanted.factors {
        let wide = wide_room(call, work, of_factors)?;
        dot_rows(call, work, [&of_terms, terms.x, &wide], terms.index)?;
        if terms.scores().is_some() {
            subtract_means(call, grad, terms, &spreading, &wide)?;
        }
        round_into(call, of_factors, &wide)?;
    }
    let Some(of_x) = wanted.x else { return Ok(()) };
    if let Some(weights) = weights {
        update(call, &of_terms, weights, Scaled { op: Op::PassOn, alpha: 1.0 })?;
    }
    let Some(index) = terms.index else { return round_into(call, of_x, &of_terms) };
    clear(call, of_x)?;
    let index = RowIndex { list: index.as_list(), height: of_x.shape[axis], negative: Negative::Error };
    let indexing = Indexing { index, count: bounds.length, row_length: 0 };
    scatter(call, &of_x.moved(axis, 1, 0), indexing, &of_terms.moved(axis, 1, 0), Scaled::ADD)
}

/// A score gains only by as much as its term beats the mean of the span.
fn subtract_means(call: &mut Call, grad: &View, terms: Terms, spreading: &Spreading, of_scores: &View) -> Result<()> {
    let (bounds, work) = (spreading.bounds, terms.work);
    let means = call.scratch_array(work.dtype, &grad.shape)?;
    reduce(call, terms, bounds, (&means, Reduction::plain(Op::Mean).outcome(work, &means)), None)?;
    let by_span = matrices_like(call, work, grad, [bounds.spans, 1])?;
    let by_term = matrices_like(call, work, grad, [bounds.length, 1])?;
    dot_rows(call, work, [grad, &means, &by_span], None)?;
    spreading.spread(call, &by_span, &by_term)?;
    update(call, of_scores, &by_term, Scaled { op: Op::Add, alpha: -1.0 })
}
