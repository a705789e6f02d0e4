//! `sample_logits`.

use std::borrow::Cow;

use super::top_k::list_length;
use crate::array::view::{Dims, Storage, View};
use crate::error::{Error, Result, ensure, error};
use crate::kernel::dtype::DType;
use crate::kernel::program::Mode;
use crate::kernel::sample::{
    BAD_LOGIT, BAD_MIN_P, BAD_TEMPERATURE, BAD_TOP_K, BAD_TOP_P, Draws, LOGITS, SampleLogits, Setting,
};
use crate::kernel::shared::{Grid, Shares};
use crate::layout::grid::div_up;
use crate::layout::space::Space;
use crate::ops::primitive::reshape::reshaped;
use crate::ops::primitive::select::as_lists;
use crate::runtime::Access::{Read, Write};
use crate::runtime::context::Context;
use crate::runtime::fault::Position;
use crate::runtime::walk;

/// Each broadcasts to the batch.
#[derive(Clone, Copy, Default)]
pub struct Settings<'a> {
    pub temperature: Option<&'a View<'a>>,
    pub top_k: Option<&'a View<'a>>,
    pub top_p: Option<&'a View<'a>>,
    pub min_p: Option<&'a View<'a>>,
    pub seeds: Option<&'a View<'a>>,
    pub starts: Option<&'a View<'a>>,
}

fn bad_row(Position { flat: row, .. }: Position, [flaw, value, column]: [i64; 3]) -> Error {
    let float = f32::from_bits(value as u32);
    match flaw {
        BAD_TEMPERATURE => error!(Value, "temperature is {float:?} in row {row}; it must be finite and not negative"),
        BAD_TOP_K => error!(Value, "top_k is {value} in row {row}; it cannot be negative"),
        BAD_TOP_P => error!(Value, "top_p is {float:?} in row {row}; it must be from 0 to 1"),
        BAD_MIN_P => error!(Value, "min_p is {float:?} in row {row}; it must be from 0 to 1"),
        BAD_LOGIT => error!(Value, "logit {column} in row {row} is {}", if value == 0 { "NaN" } else { "inf" }),
        _ => error!(Value, "row {row} has nothing to draw: each of its logits is -inf or not allowed"),
    }
}

/// A setting as an array of the batch's shape; or if the host knows its one value, as those bits.
fn setting<'a>(given: Option<Cow<View<'a>>>, batch: &[i64], default: u64) -> Result<(View<'a>, u64)> {
    let Some(view) = given else { return Ok((View::absent(batch), default)) };
    match (&view.storage, view.rank(), view.conversion) {
        (Storage::Host(span), 0, None) => Ok((View::absent(batch), span.integer() as u64)),
        _ => Ok((view.broadcast_to(batch)?, 0)),
    }
}

fn as_fractions<'v, 'a>(view: &'v View<'a>) -> Result<Cow<'v, View<'a>>> {
    view.expect_real().map(|()| view.as_type(DType::F32))
}

fn as_counters<'v, 'a>(view: &'v View<'a>) -> Result<Cow<'v, View<'a>>> {
    if view.dtype == DType::U64 { Ok(view.as_type(DType::U64)) } else { view.as_indexes() }
}

pub fn sample_logits(
    context: &Context,
    logits: &View,
    allowed: Option<&View>,
    settings: Settings,
    out: &View,
    draws: Draws,
) -> Result<()> {
    let logits = &*logits.as_floats()?;
    let (n, batch) = (list_length(logits)?, &logits.shape[..logits.rank() - 1]);
    let out = &*out.as_room_for(n - 1)?;
    out.expect_shape(batch)?;
    let (rows, first_row) = (out.count(), draws.first_row);
    ensure!(n > 0 || rows == 0, Value, "logits has no elements in a row, so there is nothing to draw");
    ensure!(
        first_row.checked_add((rows.max(1) - 1) as u64).is_some(),
        Value,
        "{rows} rows from first_row {first_row} pass the limit of 2^64"
    );
    let bits_shape: Dims = batch.iter().copied().chain([div_up(n, 32)]).collect();
    let mask = match allowed {
        Some(allowed) => {
            allowed.expect_type(&[DType::I32, DType::U32])?;
            let words = allowed.shape.last().copied().unwrap_or(0);
            ensure!(
                words == div_up(n, 32),
                Value,
                "allowed has {words} words in a row; {n} logits need {}",
                div_up(n, 32)
            );
            allowed.as_type(allowed.dtype).broadcast_to(&bits_shape)?
        }
        None => View::absent(&bits_shape),
    };
    let one = 1f32.to_bits().into();
    let given = [
        setting(settings.temperature.map(as_fractions).transpose()?, batch, one)?,
        setting(settings.top_k.map(View::as_indexes).transpose()?, batch, 0)?,
        setting(settings.top_p.map(as_fractions).transpose()?, batch, one)?,
        setting(settings.min_p.map(as_fractions).transpose()?, batch, 0)?,
        setting(settings.seeds.map(as_counters).transpose()?, batch, draws.seed)?,
        setting(settings.starts.map(as_counters).transpose()?, batch, draws.start)?,
    ];
    if rows == 0 {
        return Ok(());
    }
    let arrays = std::array::from_fn::<_, 9, _>(|i| match i {
        0 => (out, Write),
        1 => (logits, Read),
        2 => (&mask, Read),
        _ => (&given[i - 3].0, Read),
    });
    context.run("sample_logits", arrays, |call, [out, logits, mask, placed @ ..]| {
        let lists: Vec<_> = placed.iter().map(|view| reshaped(call, view, &[rows])).collect::<Result<_>>()?;
        let [temperature, top_k, top_p, min_p, seed, start] =
            std::array::from_fn(|i| Setting { list: lists[i].as_list(), bits: given[i].1 });
        // No row may be written before all have been checked.
        let tokens = call.scratch_array(DType::I64, batch)?;
        let views = [logits, mask].map(as_lists);
        let (space, shares) = (Space::batched(&views.each_ref()), Shares::of_tasks(call.tuning, rows, n));
        let block = SampleLogits {
            check: call.check(bad_row, 0)?,
            rows: shares,
            grid: Grid::of_elements(&space),
            logits: space.operand(0),
            allowed: space.operand(1),
            has_allowed: allowed.is_some().into(),
            temperature,
            top_k,
            top_p,
            min_p,
            seed,
            start,
            own_seeds: settings.seeds.is_some().into(),
            stream: draws.stream,
            first_row,
            tokens: tokens.pointer(),
        };
        call.launch_groups(&call.tuning.variant(&LOGITS, logits.dtype, Mode::PLAIN, true), shares.per_list(), &block)?;
        // An i32 is the first half of an i64.
        walk::copy(call, out, &View { dtype: out.dtype, ..tokens.clone() })
    })
}
