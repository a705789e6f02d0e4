//! Weighted draws without replacement: the first items of each row to finish (race.cl).

use super::weights::{bad_weight, check_weights, positives_check};
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::program::Mode;
use crate::kernel::sample::{Draws, PickRacers, RACE, Race, Racers};
use crate::kernel::shared::Grid;
use crate::layout::space::Space;
use crate::ops::primitive::select::{self, KeyBits, Picks, as_lists, ranked};
use crate::runtime::call::Call;
use crate::runtime::zeros::Zeros;

/// The high half of a key tells 2^20 times an octave apart, so up to here its ties are few.
const MOST_NEARLY_DISTINCT: i64 = 1 << 22;

/// `p` is (rows, n), with one row unless it is `batched`.
pub fn race(call: &mut Call, p: &View, batched: bool, out: &View, draws: Draws) -> Result<()> {
    if out.is_empty() {
        return check_weights(call, p, batched, (draws.start as i64 + out.shape[1]).max(1));
    }
    race_rows(call, p, batched, out, draws, true)
}

/// Without `checks`, the weights are known to be good, and any number may be positive.
pub fn race_rows(call: &mut Call, p: &View, batched: bool, out: &View, draws: Draws, checks: bool) -> Result<()> {
    let rows = out.shape[0];
    let n = p.shape[1];
    let wanted = draws.start as i64 + out.shape[1];
    let variant = call.tuning.variant(&RACE, p.dtype, Mode::PLAIN, true);
    let each_row = p.broadcast_to(&[rows, n])?;
    let racers = Racers { draws, weights: Space::batched(&[&each_row]).operand(0) };
    let lists = [out, &each_row].map(as_lists);
    let ranked = ranked(&Space::batched(&lists.each_ref()), n, draws.start as i64, 0);

    if checks && select::picks(call, n, wanted) {
        let picks = Picks::new(call, rows, n, wanted)?;
        let surveys = Zeros::new(call, p.shape[0])?;
        let check = call.check(bad_weight, if batched { n } else { 0 })?;
        let surveys = surveys.region();
        picks.pick(call, &variant, |picking| PickRacers {
            check,
            picking,
            racers,
            surveys,
            own_rows: batched.into(),
        })?;
        let positives_check = positives_check(call, p.shape[0], batched, surveys, wanted)?;
        return picks.finish(call, ranked, Some(positives_check));
    }
    if checks {
        check_weights(call, p, batched, wanted)?;
    }
    let bits = if wanted <= MOST_NEARLY_DISTINCT { KeyBits::NearlyHigh } else { KeyBits::All };
    select::smallest(call, [rows, n], bits, ranked, |call, batch, keys| {
        let grid = Grid::of_pieces(
            call.tuning,
            &Space::batched(&[&View::absent(&[batch.end - batch.start, n])]),
            variant.lanes,
            4,
        );
        call.launch(&variant, grid.tiles, &Race { grid, racers, first: batch.start, keys })
    })
}
