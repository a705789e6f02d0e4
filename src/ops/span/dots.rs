//! The steps of the gradients of weights and scores.

use super::bounds::Bounds;
use super::reduce::{Reduction, reduce};
use super::terms::Terms;
use crate::array::types::Work;
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::dtype::DType;
use crate::kernel::primitive::FAN;
use crate::kernel::program::Mode;
use crate::kernel::reductions::Op;
use crate::kernel::shared::Grid;
use crate::kernel::span::{DENSE_DOTS, DOT_ROWS, DOT_SUMS, DOTS, DotDense, DotRows};
use crate::layout::grid::{Cut, div_up};
use crate::layout::path::{Fit, Path};
use crate::layout::space::Space;
use crate::layout::tuning::Tuning;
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

/// The type for which dense_dots.cl takes these views, as `dot_rows` has them.
fn dense_type(tuning: &Tuning, work: Work, space: &Space) -> Option<DType> {
    let width = space.column.extent;
    let are_dense = width == 1 || space.has_dense_rows(0) && space.has_dense_rows(1);
    let have_types = space.stored(0) == space.stored(1) && space.stored(2) == u64::from(work.dtype.stored());
    let fits = !tuning.is_gpu() && are_dense && have_types && (1..=DOT_SUMS * FAN).contains(&width);
    DENSE_DOTS.type_for(space.stored(0) as u32, work.dtype).filter(|_| fits)
}

/// `lists` name the rows of `a` and of `b` that go with each row of `out`.
pub fn dot_rows<'a>(
    call: &Call<'a>,
    work: Work,
    [a, b, out]: [&'a View<'a>; 3],
    lists: [Option<&'a View<'a>>; 2],
) -> Result<()> {
    let mut space = Space::batched(&[a, b, out]).with_rows(out.shape[out.rank() - 2]);
    let [a_height, b_height] = [a, b].map(|view| view.shape[view.rank() - 2]);
    let [owners, index] = lists.map(View::list_of);
    let block = |space: &Space<'a>, grid| {
        let [a, b, out] = [0, 1, 2].map(|i| space.data(i));
        DotRows { grid, gate: call.gate(), a, a_height, b, b_height, owners, index, out }
    };
    let dtype = dense_type(call.tuning, work, &space);
    if let Some(dtype) = dtype.filter(|_| call.takes(Path::DenseDots, Fit::Faster)) {
        let head_width = space.column.extent;
        let head_bytes = head_width * dtype.size();
        if let Some(number) = space.outer.iter().position(|heads| heads.strides[..2] == [head_bytes; 2]) {
            let heads = space.outer.remove(number);
            space.column.extent *= heads.extent;
            space.column.strides[2] = heads.strides[2];
        }
        let grid = Grid::new(&space, Cut::new(call.tuning, &space, 1, space.column.extent + 16, None));
        let variant = call.tuning.variant(&DENSE_DOTS, dtype, Mode::PLAIN, true);
        return call.launch(&variant, grid.tiles, &DotDense { rows: block(&space, grid), head_width });
    }
    let grid = Grid::new(&space, Cut::finest(1));
    let stored = [0, 1, 2].map(|view| space.stored(view));
    let variant = call.tuning.computing(&DOTS, (work.dtype, Mode::PLAIN), &stored, |_| true);
    call.launch_groups(&variant, div_up(grid.tiles, DOT_ROWS), &block(&space, grid))
}

/// A factor of a mean gains only by as much as its term beats that mean, which is worth this.
pub fn worth_of_means(call: &mut Call, grad: &View, terms: Terms, bounds: &Bounds) -> Result<View<'static>> {
    let means = call.scratch_array(terms.work.dtype, &grad.shape)?;
    let by_span = terms.matrices(call, [bounds.spans, 1])?;
    reduce(call, terms, bounds, (&means, Reduction::plain(Op::Mean).outcome(terms.work, 0, &means)), None)?;
    dot_rows(call, terms.work, [grad, &means, &by_span], [None, None]).map(|()| by_span)
}
