//! How the kernels built on walk.cl go through a space.

use super::grid::{Cut, div_up};
use super::space::{Space, word_for};
use super::tuning::{Figures, Tuning};
use crate::array::view::View;
use crate::kernel::dtype::{DType, STORED_SIZE};
use crate::kernel::program::{Program, Variant};
use crate::kernel::reductions::Op;
use crate::kernel::shared::{Action, Grid, IN_FLIGHT, Pace};

/// What a walk does to its elements: an action in a work type, or a move of words.
#[derive(Clone, Copy)]
pub struct Effect {
    pub dtype: DType,
    pub action: Action,
}

impl Effect {
    /// A bit-exact move between `data`, views of one type.
    pub fn moving<'v>(data: impl IntoIterator<Item = &'v View<'v>>) -> Self {
        Self { dtype: word_for(data), action: Action { op: Op::Copy, alpha: 0, from: 0, to: 0 } }
    }
}

/// For a space whose first view is the output.
#[inline(always)] // Each caller knows its program.
pub fn choose(tuning: &Tuning, program: &'static Program, space: &Space, effect: Effect) -> (Variant, Grid, Pace) {
    let Action { from, to, .. } = effect.action;
    let rows = space.row.extent;
    let width = space.column.extent;
    let size = if to == 0 { effect.dtype.size() } else { (to & STORED_SIZE).into() };
    let by_column = width == 1 || space.is_transposed(0);
    let wide = !by_column && space.column.strides[0] == size && width * size >= 16;
    let variant = tuning.computing(program, (effect.dtype, program.modes[0]), &[from.into(), to.into()], |_| wide);
    let tier = tuning.tier(space.count() * size, effect.action.op == Op::Copy);
    let mut pace = Pace { row_jump: 0, piece_jump: 0, turns: 1, by_column: by_column.into(), tier };
    // With a transposed input, bands one or two cache lines wide use all that they read and write.
    let panel = match () {
        () if space.is_transposed(0) => Some(1),
        () if space.any_transposed() => Some(div_up(128, size * variant.lanes)),
        () => None,
    };
    if !tuning.is_gpu() {
        // Dense words are moved 8 bytes in the time that it takes to compute with one element.
        let elements = width.min(variant.lanes);
        let cost = if to == 0 && wide && panel.is_none() { div_up(elements * size, 8).max(2) } else { elements };
        let cut = Cut::new(tuning, space, div_up(width, variant.lanes), cost, panel);
        return (variant, Grid::new(space, cut), pace);
    }
    let Figures { warp, waves, most_turns, .. } = *tuning.figures;
    let aligned = space.starts_rows_on(0, 16) && !space.has_ragged_outputs;
    let pieces = div_up(width + if aligned { 0 } else { variant.lanes - 1 }, variant.lanes);
    let cut = Cut::new(tuning, space, pieces, 1, panel);
    let waste = |count| (div_up(count, IN_FLIGHT) * IN_FLIGHT) as f64 / count as f64;
    // Staying in one row saves looking up three more, but leaves no room to round up to panels.
    let stays_in_row = panel.is_none() && (pieces >= IN_FLIGHT * warp || waste(pieces) < waste(rows));
    let grid = if stays_in_row {
        // Further turns spread the cost of finding the row, while a warp still shares it and the
        // device has several waves of groups to run.
        let spare = space.count() / variant.lanes / (IN_FLIGHT * tuning.dialect.group * tuning.busy_groups * waves);
        pace.turns = spare.min(pieces / (IN_FLIGHT * warp)).clamp(1, most_turns);
        pace.piece_jump = div_up(pieces, IN_FLIGHT * pace.turns);
        Grid::covering(space, cut, rows, pace.piece_jump)
    } else {
        pace.row_jump = div_up(rows, IN_FLIGHT);
        Grid::covering(space, cut, pace.row_jump, pieces)
    };
    (variant, grid, pace)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::primitive::COPY;
    use crate::kernel::program::Profile;
    use crate::kernel::shared::{TIER_CACHE, TIER_MEMORY, TIER_STREAMING};

    fn launch(profile: Profile, shape: &[i64], out: &[i64], src: &[i64]) -> (Variant, Grid, Pace) {
        let views = [out, src].map(|strides| View::example(DType::F32, 0, shape, strides));
        let space = Space::by_rows(&[&views[0], &views[1]], DType::U32, shape[0]);
        choose(&Tuning::example(profile), &COPY, &space, Effect::moving(&views))
    }

    #[test]
    fn a_gpu_keeps_its_vectors_on_ragged_rows_and_drops_them_on_columns() {
        let (variant, grid, _) = launch(Profile::Gpu, &[1000, 625], &[1875, 1], &[625, 1]);
        assert_eq!((variant.lanes, grid.pieces, grid.tiles), (4, 157, 40 * 1000));
        assert_eq!(launch(Profile::Gpu, &[1000, 625], &[1, 1000], &[1, 1000]).0.lanes, 1);
    }

    #[test]
    fn a_cpu_streams_only_what_outgrows_its_cache() {
        let tier = |rows| launch(Profile::Cpu, &[rows, 1000], &[1000, 1], &[1000, 1]).2.tier;
        assert_eq!([10, 1000, 100_000].map(tier), [TIER_CACHE, TIER_MEMORY, TIER_STREAMING]);
    }
}
