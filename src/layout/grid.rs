//! Shares out work: a stack of matrices as tiles (grid.cl), or lists as shares (group.cl).

use super::space::Space;
use super::tuning::Tuning;
use crate::array::view::View;
use crate::kernel::shared::{Divisor, FAULT_GROUPS, Grid, OUTER_AXES, Shares};

pub fn div_up(a: i64, b: i64) -> i64 {
    // Small jobs are mostly in one part, and a division takes as long as dozens of comparisons.
    if 0 < a && a <= b { 1 } else { (a + b - 1) / b }
}

/// The bits that it takes to tell `count` values apart.
pub fn bits_for(count: i64) -> i64 {
    (count.max(1) as u64).next_power_of_two().ilog2().into()
}

impl Divisor {
    const ONE: Self = Self { value: 1, multiplier: 1 << 63, shift: 0 };

    pub fn new(value: i64) -> Self {
        if value <= 1 {
            return Self::ONE;
        }
        let shift = bits_for(value) as u64;
        Self { value, multiplier: (1u128 << (63 + shift)).div_ceil(value as u128) as u64, shift }
    }
}

/// How a grid cuts up its matrices.
#[derive(Clone, Copy)]
pub struct Cut {
    pub pieces: i64,
    pub tile_rows: i64,
    pub tile_pieces: i64,
    /// Tiles side by side before the next row's; `None` for all of them.
    pub panel_width: Option<i64>,
}

impl Cut {
    /// One piece to a tile.
    pub fn finest(pieces: i64) -> Self {
        Self { pieces, tile_rows: 1, tile_pieces: 1, panel_width: None }
    }

    /// The usual cut for rows of `pieces`, each worth about `cost` elements of work. With `panel`,
    /// work goes down the rows in bands of that many pieces.
    #[inline(always)]
    pub fn new(tuning: &Tuning, space: &Space, pieces: i64, cost: i64, panel: Option<i64>) -> Self {
        if tuning.is_gpu() {
            return Self { panel_width: panel, ..Self::finest(pieces) };
        }
        let total = (space.matrices() * space.row.extent).saturating_mul(pieces);
        if panel.is_none() && total.saturating_mul(cost) <= tuning.figures.tile_grain {
            return Self { pieces, tile_rows: space.row.extent.max(1), tile_pieces: pieces.max(1), panel_width: None };
        }
        let each = (total / (tuning.figures.tiles_per_group * tuning.busy_groups))
            .max(div_up(tuning.figures.tile_grain, cost.max(1)));
        let widest = panel.unwrap_or(each).min(each);
        let tile_pieces = div_up(pieces, div_up(pieces, widest).max(1)).max(1);
        Self { pieces, tile_rows: div_up(each, tile_pieces), tile_pieces, panel_width: None }
    }
}

impl Grid {
    #[inline(always)]
    pub fn new(space: &Space, cut: Cut) -> Self {
        Self::covering(space, cut, space.row.extent, cut.pieces)
    }

    /// Tiles only the first `rows` and `pieces`, for kernels that jump on from there.
    #[inline(always)] // It is large, and so must be made in place.
    pub fn covering(space: &Space, cut: Cut, rows: i64, pieces: i64) -> Self {
        let row_tiles = div_up(rows, cut.tile_rows);
        let across = div_up(pieces, cut.tile_pieces);
        let panel_width = cut.panel_width.unwrap_or(across).min(across).max(1);
        let panels = div_up(across, panel_width);
        let mut outer = [Divisor::ONE; OUTER_AXES - 1];
        for (divisor, axis) in outer.iter_mut().zip(&space.outer) {
            *divisor = Divisor::new(axis.extent);
        }
        Self {
            rows: space.row.extent,
            width: space.column.extent,
            pieces: cut.pieces,
            tile_rows: cut.tile_rows,
            tile_pieces: cut.tile_pieces,
            tiles: (space.matrices() * row_tiles).saturating_mul(panels * panel_width),
            panel_width: Divisor::new(panel_width),
            row_tiles: Divisor::new(row_tiles),
            panels: Divisor::new(panels),
            outer_rank: space.outer.len() as i64,
            outer,
        }
    }

    /// Pieces of `columns` elements, with `cost` elements of work for each element.
    pub fn of_pieces(tuning: &Tuning, space: &Space, columns: i64, cost: i64) -> Self {
        let pieces = div_up(space.column.extent, columns);
        let cost = columns.min(space.column.extent).saturating_mul(cost);
        Self::new(space, Cut::new(tuning, space, pieces, cost, None))
    }

    /// For one matrix in scratch memory, with a piece to an element.
    pub fn of_matrix(tuning: &Tuning, rows: i64, width: i64, cost: i64) -> Self {
        Self::of_pieces(tuning, &Space::batched(&[&View::absent(&[rows, width])]), 1, cost)
    }

    /// For lists in scratch memory. A GPU's work-item takes one element, and a CPU's whole lists.
    pub fn of_lists(tuning: &Tuning, lists: i64, count: i64, cost: i64) -> Self {
        let absent = View::absent(&[lists, count]);
        Self::of_pieces(tuning, &Space::batched(&[&absent]), if tuning.is_gpu() { 1 } else { count }, cost)
    }

    /// One element to a tile, for kernels that only use the divisors.
    pub fn of_elements(space: &Space) -> Self {
        Self::new(space, Cut::finest(space.column.extent))
    }
}

impl Shares {
    /// A list without items still has one share.
    pub fn of_size(count: i64, each: i64) -> Self {
        Self { count, each, per_list: Divisor::new(div_up(count, each)) }
    }

    /// As few shares as keep the device busy on `lists` lists of `count` items.
    pub fn even(tuning: &Tuning, lists: i64, count: i64) -> Self {
        // Kernels count within a share in 32 bits.
        Self::of_size(count, Self::even_size(tuning, lists, count, tuning.figures.share_grain).min(1 << 31))
    }

    /// For a check, which has room in the fault record for only so many groups, however long the list.
    pub fn for_check(tuning: &Tuning, count: i64) -> Self {
        Self::of_size(count, Self::even_size(tuning, 1, count, tuning.figures.check_grain))
    }

    /// The same, for items that each take a group's work, or about `cost` elements of it on a CPU.
    pub fn of_tasks(tuning: &Tuning, count: i64, cost: i64) -> Self {
        let grain = if tuning.is_gpu() { 1 } else { div_up(tuning.figures.share_grain, cost.max(1)) };
        Self::of_size(count, Self::even_size(tuning, 1, count, grain))
    }

    fn even_size(tuning: &Tuning, lists: i64, count: i64, grain: i64) -> i64 {
        if count <= grain {
            return grain;
        }
        let wanted = div_up(tuning.busy_groups.min(FAULT_GROUPS as i64), lists.max(1));
        div_up(div_up(count, wanted), grain).max(1) * grain
    }

    pub fn per_list(&self) -> i64 {
        self.per_list.value
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::kernel::dtype::DType;
    use crate::kernel::program::Profile;

    proptest! {
        #![proptest_config(crate::testing::seeded(4000))]

        #[test]
        fn a_divisor_is_exact_around_every_multiple(by in 1..=i64::MAX, shift in 0..63, near in 0..=i64::MAX) {
            let divisor = Divisor::new(by >> shift);
            let multiple = near - near % divisor.value;
            for n in [near, multiple, (multiple - 1).max(0), i64::MAX] {
                let quotient = ((2 * n as u128) * u128::from(divisor.multiplier)) >> (64 + divisor.shift);
                prop_assert_eq!(quotient as i64, n / divisor.value);
            }
        }
    }

    #[test]
    fn a_check_of_any_length_fits_the_record() {
        let tuning = Tuning { busy_groups: 1 << 20, ..Tuning::example(Profile::Gpu) };
        assert!((0..=56).all(|bits| Shares::for_check(&tuning, 1 << bits).per_list() <= FAULT_GROUPS as i64));
    }

    #[test]
    fn a_cpu_gets_enough_tiles_whatever_the_shape_and_one_for_a_small_job() {
        let tuning = Tuning::example(Profile::Cpu);
        let tiles = |rows, width| {
            let view = View::example(DType::F32, 0, &[rows, width], &[width + 1, 1]);
            Grid::of_pieces(&tuning, &Space::batched(&[&view]), 16, 1).tiles
        };
        for (rows, width) in [(1, 1 << 24), (1 << 24, 1), (4096, 4096), (3, 1 << 22)] {
            let tiles = tiles(rows, width);
            assert!((4 * tuning.busy_groups..=16 * tuning.busy_groups).contains(&tiles), "{rows} x {width}: {tiles}");
        }
        assert_eq!(tiles(64, 64), 1);
    }
}
