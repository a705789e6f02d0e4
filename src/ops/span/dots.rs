//! The steps of the gradients of weights and scores.

use super::bounds::Bounds;
use super::reduce::{Reduction, reduce};
use super::terms::Terms;
use crate::array::types::Work;
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::program::Mode;
use crate::kernel::reductions::Op;
use crate::kernel::shared::Grid;
use crate::kernel::span::{DOT_ROWS, DOTS, DotRows};
use crate::layout::grid::{Cut, div_up};
use crate::layout::space::Space;
use crate::ops::scaled::{Scaled, update};
use crate::runtime::call::Call;

pub const PASS_ON: Scaled = Scaled { op: Op::PassOn, alpha: 1.0 };
pub const SUBTRACT: Scaled = Scaled { op: Op::Add, alpha: -1.0 };

/// Where a gradient can take shape with no rounding on the way: in `out`, if that is wide enough.
pub fn wide_room<'a>(call: &mut Call, work: Work, out: &View<'a>) -> Result<View<'a>> {
    if out.dtype == work.dtype { Ok(out.clone()) } else { call.scratch_array(work.dtype, &out.shape) }
}

pub fn round_into(call: &Call, out: &View, wide: &View) -> Result<()> {
    if out.dtype == wide.dtype { Ok(()) } else { update(call, out, wide, Scaled::COPY) }
}

/// `lists` name the rows of `a` and of `b` that go with each row of `out`.
pub fn dot_rows(call: &Call, work: Work, [a, b, out]: [&View; 3], lists: [Option<&View>; 2]) -> Result<()> {
    let space = Space::batched(&[a, b, out]).with_rows(out.shape[out.rank() - 2]);
    let [a_height, b_height] = [a, b].map(|view| view.shape[view.rank() - 2]);
    let grid = Grid::new(&space, Cut::finest(1));
    let [owners, index] = lists.map(View::list_of);
    let [a, b, out] = [0, 1, 2].map(|i| space.data(i));
    let variant = call.tuning.computing(&DOTS, (work.dtype, Mode::PLAIN), &[a.stored, b.stored, out.stored], |_| true);
    let block = DotRows { grid, gate: call.gate(), a, a_height, b, b_height, owners, index, out };
    call.launch_groups(&variant, div_up(grid.tiles, DOT_ROWS), &block)
}

/// A factor of a mean gains only by as much as its term beats that mean, which is worth this.
pub fn worth_of_means(call: &mut Call, grad: &View, terms: Terms, bounds: &Bounds) -> Result<View<'static>> {
    let means = call.scratch_array(terms.work.dtype, &grad.shape)?;
    let by_span = terms.matrices(call, [bounds.spans, 1])?;
    reduce(call, terms, bounds, (&means, Reduction::plain(Op::Mean).outcome(terms.work, 0, &means)), None)?;
    dot_rows(call, terms.work, [grad, &means, &by_span], [None, None]).map(|()| by_span)
}
