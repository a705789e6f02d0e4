//! `sample_logits` and `filter_logits`.

use super::filters::{Filtering, Goal, Settings};
use super::setting::{self, PerRow};
use crate::array::view::{Taken, View};
use crate::error::{Result, ensure};
use crate::kernel::dtype::DType;
use crate::kernel::sample::{Draws, LogitCut, MaskLogits, Tokens};
use crate::kernel::shared::Grid;
use crate::layout::space::Space;
use crate::ops::primitive::select::as_lists;
use crate::runtime::Access::{Read, ReadInStep, Write};
use crate::runtime::context::Context;
use crate::runtime::walk;

/// `seeds` and `starts` have a value for each row, in place of that in `draws`.
#[derive(Clone, Copy)]
pub struct Seeding<'a> {
    pub draws: Draws<'a>,
    pub seeds: Option<&'a View<'a>>,
    pub starts: Option<&'a View<'a>>,
}

fn as_counters<'v, 'a>(view: &'v View<'a>) -> Result<Taken<'v, 'a>> {
    if view.dtype == DType::U64 { Ok(view.as_type(DType::U64)) } else { view.as_indexes() }
}

pub fn sample_logits(
    context: &Context,
    logits: &View,
    settings: Settings,
    Seeding { draws, seeds, starts }: Seeding,
    out: &View,
    logprobs: Option<&View>,
) -> Result<()> {
    let filtering = Filtering::new(logits, settings)?;
    let batch = &*filtering.batch;
    let rows = filtering.rows();
    let Draws { stream, first_row, .. } = draws;
    let out = &*out.as_room_for(filtering.n - 1)?;
    [out].into_iter().chain(logprobs).try_for_each(|view| view.expect_shape(batch))?;
    logprobs.map_or(Ok(()), |logprobs| logprobs.expect_type(DType::FLOATS))?;
    let fits = first_row.checked_add((rows.max(1) - 1) as u64).is_some();
    ensure!(fits, Value, "{rows} rows from first_row {first_row} pass the limit of 2^64");
    let seed = PerRow::new(seeds.map(as_counters).transpose()?, batch, draws.seed)?;
    let start = PerRow::new(starts.map(as_counters).transpose()?, batch, draws.start)?;
    if rows == 0 {
        return Ok(());
    }
    let inputs = filtering.inputs();
    let absent = View::absent(batch);
    let floats = logprobs.map_or(Taken::AsGiven(&absent), |view| view.as_type(DType::F32));
    let arrays = std::array::from_fn::<_, 10, _>(|i| match i {
        0 => (out, Write),
        1 => (&*floats, Write),
        2 => (&seed.view, Read),
        3 => (&start.view, Read),
        _ => (inputs[i - 4], Read),
    });
    context.run("sample_logits", arrays, |call, [out, floats, of_seeds, of_starts, inputs @ ..]| {
        let lists = setting::as_lists(call, [of_seeds, of_starts])?;
        // No row may be written before all have been checked.
        let mut room = |view: &View| (rows > 1).then(|| call.scratch_array(view.dtype, &[rows])).transpose();
        let rooms = [room(out)?, logprobs.map_or(Ok(None), |_| room(floats))?];
        let [drawn, noted] =
            [(&rooms[0], out), (&rooms[1], floats)].map(|(room, view)| room.as_ref().unwrap_or(view).as_list());
        let seed = seed.in_kernel(&lists[0]);
        let start = start.in_kernel(&lists[1]);
        let own_seeds = seeds.is_some().into();
        filtering.search(
            call,
            inputs,
            Goal::Tokens(Tokens { seed, start, own_seeds, stream, first_row, drawn, logprobs: noted }),
        )?;
        let mut copies = [out, floats].into_iter().zip(rooms.iter().flatten());
        copies.try_for_each(|(view, room)| walk::copy(call, view, &room.reshaped(batch).expect("a dense array")))
    })
}

pub fn filter_logits(context: &Context, logits: &View, settings: Settings, out: &View) -> Result<()> {
    let filtering = Filtering::new(logits, settings)?;
    out.expect_type(DType::FLOATS).and_then(|()| out.expect_shape(&logits.shape))?;
    if out.is_empty() {
        return Ok(());
    }
    let inputs = filtering.inputs();
    let dtype = filtering.logits.kernel_type();
    let out = &*out.as_type(dtype);
    let arrays = std::array::from_fn::<_, 7, _>(|i| match i {
        0 => (out, Write),
        1 => (inputs[0], ReadInStep),
        _ => (inputs[i - 1], Read),
    });
    context.run("filter_logits", arrays, |call, [out, inputs @ ..]| {
        let cuts = call.scratch(&[filtering.rows()], size_of::<LogitCut>() as i64)?;
        filtering.search(call, inputs, Goal::Cuts(cuts.pointer()))?;
        let views = [inputs[0], inputs[1], out].map(as_lists);
        let variant = filtering.variant(call);
        let space = Space::batched(&views.each_ref());
        let never = dtype.infinity().expect("a float") | 1 << (8 * dtype.size() - 1);
        let all = filtering.in_kernel(&space, Grid::of_pieces(call.tuning, &space, variant.lanes, 1));
        let masking = MaskLogits { gate: call.gate(), all, cuts: cuts.pointer(), out: space.operand(2), never };
        call.launch(&variant, all.grid.tiles, &masking)
    })
}
