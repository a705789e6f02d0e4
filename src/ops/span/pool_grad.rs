//! The gradients of a reduction over any spans, for x and for its weights or scores.

use super::bounds::{Bounds, span_lists};
use super::dots::{PASS_ON, SUBTRACT, dot_rows, round_into, wide_room, worth_of_means};
use super::gradients::Gradients;
use super::pass::Owned;
use super::reduce::take_notes;
use super::spread::{Sharing, cluster_by_block};
use super::terms::Terms;
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::dtype::DType;
use crate::kernel::primitive::SUM;
use crate::kernel::program::Variant;
use crate::kernel::rows::{Negative, RowIndex};
use crate::kernel::shared::{Grid, IN_FLIGHT, Op};
use crate::kernel::span::{ARRANGE, FindOwners, REPEAT, RepeatSums};
use crate::layout::grid::{Cut, div_up};
use crate::layout::space::Space;
use crate::ops::rows::groups::Grouping;
use crate::ops::rows::index::Indexing;
use crate::ops::rows::scatter::scatter;
use crate::ops::scaled::Scaled;
use crate::ops::scaled::update;
use crate::runtime::call::Call;
use crate::runtime::conversion::clear;

/// Whether spans that ascend can go the way of groups, which a device may not know to take. So both
/// ways must give the same bits.
pub fn may_pass_to_rows(terms: Terms) -> bool {
    terms.op == Op::Sum || !terms.have_notes() || terms.op.is_extreme()
}

pub fn pool_grad(call: &mut Call, grad: &View, terms: Terms, bounds: &Bounds, wanted: Gradients) -> Result<()> {
    let (axis, features, work) = (grad.rank() - 2, grad.shape[grad.rank() - 1], terms.work);
    if grad.is_empty() || bounds.length == 0 || terms.x.is_empty() {
        return wanted.clear(call);
    }
    if bounds.ascend && !terms.have_notes() && terms.index.or(terms.factors).is_none() {
        return wanted.x.map_or(Ok(()), |of_x| repeat(call, grad, terms, bounds, of_x));
    }
    if bounds.ascend && bounds.shared && may_pass_to_rows(terms) {
        return pass_to_rows(call, grad, terms, bounds, wanted);
    }
    let deciding = terms.deciding();
    let sharing = Sharing { notes: take_notes(call, deciding, bounds)?, terms: deciding, bounds };
    let (clusters, weights) = (cluster_by_block(call, bounds)?, terms.weights());
    let of_terms = match wanted.x.filter(|_| terms.index.is_none()) {
        Some(of_x) if weights.is_none() && wanted.factors.is_none() => {
            return sharing.spread(call, &clusters, grad, of_x);
        }
        Some(of_x) => wide_room(call, work, of_x)?,
        None => terms.matrices(call, [bounds.length, features])?,
    };
    sharing.spread(call, &clusters, grad, &of_terms)?;
    if let Some(of_factors) = wanted.factors {
        let wide = wide_room(call, work, of_factors)?;
        dot_rows(call, work, [&of_terms, terms.x, &wide], [None, terms.index])?;
        if terms.op == Op::Mean {
            let (by_span, by_term) =
                (worth_of_means(call, grad, terms, bounds)?, terms.matrices(call, [bounds.length, 1])?);
            sharing.spread(call, &clusters, &by_span, &by_term)?;
            update(call, &wide, &by_term, SUBTRACT)?;
        }
        round_into(call, of_factors, &wide)?;
    }
    let Some(of_x) = wanted.x else { return Ok(()) };
    weights.map_or(Ok(()), |weights| update(call, &of_terms, weights, PASS_ON))?;
    let Some(index) = terms.index else { return round_into(call, of_x, &of_terms) };
    clear(call, of_x)?;
    let index = RowIndex { list: index.as_list(), height: of_x.shape[axis], negative: Negative::Error };
    let indexing = Indexing { index, count: bounds.length, row_length: 0 };
    scatter(call, &of_x.moved(axis, 1, 0), indexing, &of_terms.moved(axis, 1, 0), Scaled::ADD)
}

fn repeat(call: &Call, grad: &View, terms: Terms, bounds: &Bounds, out: &View) -> Result<()> {
    let space = Space::batched(&[out, grad, &bounds.views[0], &bounds.views[1]]);
    let ([out, grad], spans) = ([0, 1].map(|view| space.data(view)), span_lists(&space, 2));
    let is_wide = |wide: &Variant| space.has_dense_rows(0) && space.column.extent >= wide.lanes;
    let variant = call.tuning.computing(&REPEAT, (terms.work.dtype, SUM), &[out.stored, grad.stored], is_wide);
    let (pieces, cost) = (div_up(space.column.extent, variant.lanes), space.column.extent.min(variant.lanes));
    let mut cut = Cut::new(call.tuning, &space, pieces, cost, None);
    // A GPU's work-item spreads the search for its span over a few rows, if its neighbours fill their sectors.
    cut.tile_rows = cut.tile_rows.max(if pieces > 1 { IN_FLIGHT } else { 1 });
    let grid = Grid::new(&space, cut);
    call.launch(
        &variant,
        grid.tiles,
        &RepeatSums { grid, gate: call.gate(), spans, count: bounds.spans, grad, out, op: terms.op },
    )
}

fn pass_to_rows(call: &mut Call, grad: &View, terms: Terms, bounds: &Bounds, wanted: Gradients) -> Result<()> {
    let (owners, space) = (call.scratch_array(DType::I64, &[bounds.length])?, Space::batched(&bounds.views.each_ref()));
    let (grid, gate, spans) = (Grid::of_matrix(call.tuning, 1, bounds.length, 1), call.gate(), span_lists(&space, 0));
    let finding = FindOwners { grid, gate, spans, count: bounds.spans, owners: owners.pointer() };
    call.launch(&call.tuning.only(&ARRANGE), grid.tiles, &finding)?;
    let height = terms.height();
    let by_row =
        wanted.x.and(terms.index).map(|index| Grouping::of_index(call, index, height, Negative::Error)).transpose()?;
    Owned { terms, owners: &owners, arranged: None, bounds }.pass(call, grad, by_row.as_ref(), wanted)
}
