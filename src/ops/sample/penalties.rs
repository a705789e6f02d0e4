//! `penalize_logits`.

use super::setting::{self, PerRow};
use crate::array::types::Work;
use crate::array::view::{Dims, View};
use crate::error::{Error, Result, error};
use crate::kernel::dtype::DType;
use crate::kernel::program::Mode;
use crate::kernel::reductions::Op;
use crate::kernel::sample::{
    ApplyPenalties, BAD_PRESENCE, BAD_REPETITION, BAD_TOKEN, CountTokens, PENALTIES, Penalties,
};
use crate::kernel::shared::{Divisor, Grid, Shares};
use crate::layout::grid::{Cut, bits_for};
use crate::layout::space::Space;
use crate::ops::primitive::select::as_lists;
use crate::ops::primitive::select::list_length;
use crate::runtime::Access::{Read, Update};
use crate::runtime::context::Context;
use crate::runtime::fault::Position;
use crate::runtime::zeros::Zeros;

/// `extent` is the vocabulary's for a token, and a number's size for a setting.
fn bad_row(Position { flat, row_length }: Position, [flaw, value, extent]: [i64; 3]) -> Error {
    let row = flat / row_length;
    let place = flat % row_length - 1;
    let number = if extent == 4 {
        format!("{:?}", f32::from_bits(value as u32))
    } else {
        format!("{:?}", f64::from_bits(value as u64))
    };
    let error = match flaw {
        BAD_TOKEN => {
            let token = format!("token {place} of the history is {value} in row {row}");
            return error!(Index("history"), "{token}, which has {extent} logits").at([row, place]);
        }
        BAD_REPETITION => {
            error!(Value("repetition"), "repetition is {number} in row {row}; it must be finite and positive")
        }
        BAD_PRESENCE => error!(Value("presence"), "presence is {number} in row {row}; it must be finite"),
        _ => error!(Value("frequency"), "frequency is {number} in row {row}; it must be finite"),
    };
    error.at([row])
}

/// The settings are repetition, presence and frequency.
pub fn penalize_logits(context: &Context, logits: &View, history: &View, settings: [Option<&View>; 3]) -> Result<()> {
    logits.expect_type(DType::FLOATS)?;
    history.expect_rank(1.., "(..., length)")?;
    let n = list_length(logits)?;
    let length = list_length(history)?;
    let batch = &logits.shape[..logits.rank() - 1];
    let history = history.as_indexes()?.broadcast_to(&batch.iter().copied().chain([length]).collect::<Dims>())?;
    let work = Work::of(Op::Mean, [logits.dtype]);
    let rows = batch.iter().product::<i64>();
    let per_row = |i: usize, default| PerRow::of_floats(settings[i], work.dtype, batch, work.bits(default));
    let given = [per_row(0, 1.0)?, per_row(1, 0.0)?, per_row(2, 0.0)?];
    if rows == 0 {
        return Ok(());
    }
    let arrays =
        [(logits, Update), (&history, Read), (&given[0].view, Read), (&given[1].view, Read), (&given[2].view, Read)];
    context.run("penalize_logits", arrays, |call, [logits, history, settings @ ..]| {
        call.expect_work(work, &[logits])?;
        let lists = setting::as_lists(call, settings)?;
        let views = [logits, history].map(as_lists);
        let [repetition, presence, frequency] = std::array::from_fn(|i| given[i].in_kernel(&lists[i]));
        // A table is at most half full.
        let space = Space::batched(&views.each_ref());
        let slot_bits = bits_for(length.min(n)) + 1;
        let tables = Zeros::new(call, rows << slot_bits)?;
        let penalties = Penalties { repetition, presence, frequency, tables: tables.region(), slot_bits };
        let check = call.check(bad_row, length + 1)?;
        let shares = Shares::for_check(call.tuning, rows * (length + 1));
        let each = Divisor::new(length + 1);
        let grid = Grid::of_elements(&space);
        let variant = call.tuning.variant(&PENALTIES, work.dtype, Mode::PLAIN, false);
        call.launch_groups(
            &variant,
            shares.per_list(),
            &CountTokens { check, shares, each, grid, history: space.indexes(1), penalties },
        )?;
        let grid = Grid::new(&space, Cut::new(call.tuning, &space, 1 << slot_bits, 4, None));
        call.launch(&variant, grid.tiles, &ApplyPenalties { grid, gate: call.gate(), logits: space.data(0), penalties })
    })
}
