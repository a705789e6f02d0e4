//! The gradients of a reduction over any spans, for x and for its weights or scores.

use super::bounds::{Bounds, span_lists};
use super::counted::pass_counted;
use super::dots::{PASS_ON, SUBTRACT, dot_rows, round_into, wide_room, worth_of_means};
use super::gradients::Gradients;
use super::pass::Owned;
use super::saved::save_totals;
use super::spread::{Sharing, cluster_by_block};
use super::terms::Terms;
use super::views::{OUT, X, space_of};
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::dtype::DType;
use crate::kernel::program::Variant;
use crate::kernel::reductions::{Op, SUM};
use crate::kernel::rows::Negative;
use crate::kernel::shared::{Entries, Grid, IN_FLIGHT, Partials};
use crate::kernel::span::{ARRANGE, FindOwners, REPEAT, REPEAT_COLUMN, RepeatAlongColumn, RepeatSums};
use crate::layout::grid::{Cut, div_up};
use crate::layout::path::{Fit, Path};
use crate::layout::space::Space;
use crate::layout::tuning::Tuning;
use crate::ops::rows::groups::Grouping;
use crate::ops::rows::scatter::{Listed, scatter};
use crate::ops::scaled::{Scaled, update};
use crate::runtime::call::Call;
use crate::runtime::conversion::clear;

/// Whether spans that ascend may take `Path::OwnerGrad`. An asynchronous call cannot learn that they ascend, so
/// this holds only where the bits are the same on the general path.
pub fn may_pass_to_rows(terms: Terms) -> bool {
    let has_plain_terms = terms.index.or(terms.factors).is_none();
    has_plain_terms || terms.op.is_extreme() || terms.op.is_linear() && !terms.need_totals()
}

/// The general path goes through blocks. The others are for spans that are known not to overlap.
fn choose_path(tuning: &Tuning, terms: Terms, bounds: &Bounds) -> Path {
    let are_plain = bounds.ascend && terms.index.or(terms.factors).is_none();
    let x = terms.x;
    let is_column = x.shape[x.rank() - 1] == 1 && !tuning.is_gpu();
    tuning.paths.first_of([
        (Path::RepeatGrad, Fit::when(are_plain && terms.op.is_linear())),
        (Path::ColumnGrad, Fit::when(are_plain && is_column && REPEAT_COLUMN.has_mode(terms.op.reducer().backward.1))),
        (Path::OwnerGrad, Fit::when(bounds.ascend && bounds.shared && may_pass_to_rows(terms))),
    ])
}

/// For any terms.
pub fn spans_grad(call: &mut Call, grad: &View, terms: Terms, bounds: &Bounds, wanted: Gradients) -> Result<()> {
    pass_counted(call, grad, [terms; 2], bounds, wanted, &|call, grad, terms, wanted| {
        pool_grad(call, grad, terms, bounds, wanted)
    })
}

fn pool_grad(call: &mut Call, grad: &View, terms: Terms, bounds: &Bounds, wanted: Gradients) -> Result<()> {
    if grad.is_empty() || bounds.length == 0 || terms.x.is_empty() {
        return wanted.clear(call);
    }
    match call.take(choose_path(call.tuning, terms, bounds)) {
        Path::RepeatGrad => wanted.x.map_or(Ok(()), |of_x| repeat(call, grad, terms, bounds, of_x)),
        Path::ColumnGrad => wanted.x.map_or(Ok(()), |of_x| repeat_along_column(call, grad, terms, bounds, of_x)),
        Path::OwnerGrad => pass_to_rows(call, grad, terms, bounds, wanted),
        _ => through_blocks(call, grad, terms, bounds, wanted),
    }
}

/// First finds what each term gets, but for its own weight. The factors' gradient is the dot product of that with
/// the term. x's is that times the weight, added up over the terms that are the same row.
fn through_blocks(call: &mut Call, grad: &View, terms: Terms, bounds: &Bounds, wanted: Gradients) -> Result<()> {
    let axis = grad.rank() - 2;
    let features = grad.shape[grad.rank() - 1];
    let work = terms.work;
    let deciding = terms.deciding();
    let sharing = Sharing { saved: save_totals(call, deciding, bounds)?, terms: deciding, bounds };
    let clusters = cluster_by_block(call, bounds)?;
    let weights = terms.weights();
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
            let by_span = worth_of_means(call, grad, terms, bounds)?;
            let by_term = terms.matrices(call, [bounds.length, 1])?;
            sharing.spread(call, &clusters, &by_span, &by_term)?;
            update(call, &wide, &by_term, SUBTRACT)?;
        }
        round_into(call, of_factors, &wide)?;
    }
    let Some(of_x) = wanted.x else { return Ok(()) };
    weights.map_or(Ok(()), |weights| update(call, &of_terms, weights, PASS_ON))?;
    let Some(index) = terms.index else { return round_into(call, of_x, &of_terms) };
    clear(call, of_x)?;
    let listed = Listed { view: index, height: of_x.shape[axis], negative: Negative::Error, row_length: 0 };
    scatter(call, &of_x.moved(axis, 1, 0), listed, &of_terms.moved(axis, 1, 0), Scaled::ADD)
}

fn repeat(call: &Call, grad: &View, terms: Terms, bounds: &Bounds, out: &View) -> Result<()> {
    let space = Space::batched(&[out, grad, &bounds.views[0], &bounds.views[1]]);
    let [out, grad] = [0, 1].map(|view| space.data(view));
    let spans = span_lists(&space, 2);
    let is_wide = |wide: &Variant| space.has_dense_rows(0) && space.column.extent >= wide.lanes;
    let variant = call.tuning.computing(&REPEAT, (terms.work.dtype, SUM), &[out.stored, grad.stored], is_wide);
    let pieces = div_up(space.column.extent, variant.lanes);
    let cost = space.column.extent.min(variant.lanes);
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

fn repeat_along_column(call: &mut Call, grad: &View, terms: Terms, bounds: &Bounds, out: &View) -> Result<()> {
    let sharing = Sharing { saved: save_totals(call, terms, bounds)?, terms, bounds };
    let space = space_of([out, grad, &sharing.saved.0], bounds, terms.x);
    let variant = call.tuning.variant(&REPEAT_COLUMN, terms.work.dtype, terms.op.reducer().backward.1, true);
    let grid = Grid::new(&space, Cut::new(call.tuning, &space, 1, 1, None));
    let terms = sharing.in_kernel(call, &space, Entries::NONE, Partials::NONE);
    call.launch(&variant, grid.tiles, &RepeatAlongColumn { grid, terms, x: space.data(X), out: space.data(OUT) })
}

fn pass_to_rows(call: &mut Call, grad: &View, terms: Terms, bounds: &Bounds, wanted: Gradients) -> Result<()> {
    let owners = call.scratch_array(DType::I64, &[bounds.length])?;
    let space = Space::batched(&bounds.views.each_ref());
    let grid = Grid::of_matrix(call.tuning, 1, bounds.length, 1);
    let gate = call.gate();
    let spans = span_lists(&space, 0);
    let finding = FindOwners { grid, gate, spans, count: bounds.spans, owners: owners.pointer() };
    call.launch(&call.tuning.only(&ARRANGE), grid.tiles, &finding)?;
    let height = terms.height();
    let by_row =
        wanted.x.and(terms.index).map(|index| Grouping::of_index(call, index, height, Negative::Error)).transpose()?;
    Owned { terms, owners: &owners, arranged: None, bounds }.pass(call, grad, by_row.as_ref(), wanted)
}
