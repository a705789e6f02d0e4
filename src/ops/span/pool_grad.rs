//! The gradients of a reduction, for x and for its weights or scores.

use super::bounds::Bounds;
use super::reduce::{Reduction, reduce, take_notes};
use super::sequences::Sequences;
use super::spread::{Spreading, cluster_by_block};
use super::terms::{Pooling, Terms};
use crate::array::view::{Storage, View};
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
use crate::ops::scaled::Scaled;
use crate::runtime::call::Call;
use crate::runtime::walk;
use crate::runtime::zeros::Zeros;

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

    /// An array with the shape and type of x.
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
        factors.expect_type_of(like)?;
        factors.expect_shape(&sequences.batch_with(&[sequences.length]))?;
        Ok([of_x, factors.with_axis(factors.rank(), 1)])
    }

    pub(super) fn placed<'b>(&self, [x, factors]: [&'b View<'b>; 2]) -> Gradients<'b> {
        Gradients { x: self.x.and(Some(x)), factors: self.factors.and(Some(factors)) }
    }
}

/// Scratch memory like `view`, a stack of matrices, but with these rows and columns.
fn matrices_like(call: &mut Call, view: &View, sides: [i64; 2]) -> Result<View<'static>> {
    let mut shape = view.shape;
    shape[view.rank() - 2..].copy_from_slice(&sides);
    call.scratch_array(view.dtype, &shape)
}

fn dot_rows(call: &Call, a: &View, b: &View, index: Option<&View>, out: &View) -> Result<()> {
    let space = Space::batched(&[a, b, out]);
    let (grid, index) = (Grid::new(&space, Cut::finest(1)), View::list_of(index));
    let block =
        DotRows { grid, gate: call.gate(), a: space.operand(0), b: space.operand(1), index, out: space.operand(2) };
    call.launch_groups(&call.tuning.variant(&DOTS, a.dtype, Mode::PLAIN, true), div_up(grid.tiles, DOT_ROWS), &block)
}

fn update(call: &Call, dst: &View, src: &View, scaled: Scaled) -> Result<()> {
    walk::transfer(call, dst, &src.broadcast_to(&dst.shape)?, scaled.effect(call, [dst])?)
}

fn clear(call: &mut Call, view: &View) -> Result<()> {
    let Zeros { memory, first } = Zeros::new(call, 1)?;
    update(
        call,
        view,
        &View { offset: 8 * first, ..View::dense("zero", Storage::Device(memory), view.dtype, &[]) },
        Scaled::COPY,
    )
}

pub(super) fn pool_grad(call: &mut Call, grad: &View, terms: Terms, bounds: &Bounds, wanted: Gradients) -> Result<()> {
    let (axis, features) = (grad.rank() - 2, grad.shape[grad.rank() - 1]);
    if grad.is_empty() || bounds.length == 0 {
        return [wanted.x, wanted.factors].into_iter().flatten().try_for_each(|view| clear(call, view));
    }
    // Scores share out a gradient as their own logsumexp would.
    let deciding = terms.scores().map_or(terms, |scores| Terms::plain(scores, Op::LogSumExp));
    let notes = match deciding.op {
        Op::Sum | Op::Mean => (grad.clone(), 0),
        _ => take_notes(call, deciding, bounds)?,
    };
    let clusters = cluster_by_block(call, bounds)?;
    let spreading = Spreading { bounds, clusters, op: deciding.op, notes, heights: (deciding.x, deciding.index) };
    let of_terms = match wanted.x.filter(|_| terms.index.is_none()) {
        Some(of_x) => of_x.clone(),
        None => matrices_like(call, grad, [bounds.length, features])?,
    };
    spreading.spread(call, grad, &of_terms)?;
    if let Some(of_factors) = wanted.factors {
        dot_rows(call, &of_terms, terms.x, terms.index, of_factors)?;
        if terms.scores().is_some() {
            subtract_means(call, grad, terms, &spreading, of_factors)?;
        }
    }
    let Some(of_x) = wanted.x else { return Ok(()) };
    if let (Some(weights), Op::Sum) = (terms.factors, terms.op) {
        update(call, &of_terms, weights, Scaled { op: Op::PassOn, alpha: 1.0 })?;
    }
    let Some(index) = terms.index else { return Ok(()) };
    clear(call, of_x)?;
    let index = RowIndex { list: index.as_list(), height: of_x.shape[axis], negative: Negative::Error };
    let indexing = Indexing { index, count: bounds.length, row_length: 0 };
    scatter(call, &of_x.moved(axis, 1, 0), indexing, &of_terms.moved(axis, 1, 0), Scaled::ADD)
}

/// A score gains only by as much as its term beats the mean of the span.
fn subtract_means(call: &mut Call, grad: &View, terms: Terms, spreading: &Spreading, of_scores: &View) -> Result<()> {
    let (bounds, means) = (spreading.bounds, call.scratch_array(grad.dtype, &grad.shape)?);
    reduce(call, terms, bounds, (&means, Reduction::plain(Op::Mean).outcome(grad.dtype)), None)?;
    let (by_span, by_term) =
        (matrices_like(call, grad, [bounds.spans, 1])?, matrices_like(call, grad, [bounds.length, 1])?);
    dot_rows(call, grad, &means, None, &by_span)?;
    spreading.spread(call, &by_span, &by_term)?;
    update(call, of_scores, &by_term, Scaled { op: Op::Add, alpha: -1.0 })
}
