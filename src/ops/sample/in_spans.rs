//! `span_choice`.

use super::weights::{as_matrix, bad_weight};
use super::window::{drawing, window};
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::dtype::DType;
use crate::kernel::program::Mode;
use crate::kernel::sample::{
    CheckSpanWeights, DrawInSpans, DrawWeightedInSpans, Draws, RACE, RaceInSpans, UNIFORM, WEIGHTED, WeightedSpans,
};
use crate::kernel::shared::Shares;
use crate::layout::space::Space;
use crate::ops::span::bounds::{Bounds, Demands, span_count, span_lists};
use crate::ops::span::sequences::Sequences;
use crate::runtime::Access::{Read, Write};
use crate::runtime::context::Context;

pub fn span_choice(
    context: &Context,
    [starts, ends]: [&View; 2],
    p: Option<&View>,
    out: &View,
    replace: bool,
    draws: Draws,
) -> Result<()> {
    out.expect_rank(2..=2, "(spans, size)")?;
    let out = window(out, 1, true, draws)?;
    let mut length = if out.dtype == DType::I32 { 1 << 31 } else { i64::MAX };
    let (starts, ends, p) = (&*starts.as_indexes()?, &*ends.as_indexes()?, p.map(View::as_floats).transpose()?);
    let p = p.as_deref();
    if let Some(p) = p {
        p.expect_rank(1..=1, "(length,)")?;
        length = as_matrix(p)?.count();
        out.as_room_for(length - 1)?;
    }
    let (sequences, size) = (Sequences::of_length(length), out.shape[1]);
    starts.expect_rank(1..=1, "(spans,)")?;
    out.expect_shape(&[span_count(&sequences, starts, ends)?, size])?;
    let absent = View::absent(&[0]);
    let arrays = [(&out, Write), (starts, Read), (ends, Read), (p.unwrap_or(&absent), Read)];
    context.run("span_choice", arrays, |call, [out, starts, ends, weights]| {
        let bounds = Bounds::checked(call, &sequences, [starts, ends], Demands::default())?;
        if out.is_empty() {
            return Ok(());
        }
        let (tuning, spans) = (call.tuning, span_lists(&Space::batched(&bounds.views.each_ref()), 0));
        if p.is_none() {
            let variant = tuning.only(&UNIFORM);
            let drawing = drawing(tuning, out, 0, draws, variant.columns(), 16);
            let block = DrawInSpans { drawing, gate: call.gate(), spans, replace: replace.into() };
            return call.launch(&variant, drawing.grid.tiles, &block);
        }
        let rows = Shares::of_tasks(tuning, bounds.spans, (length / bounds.spans).max(16 * size).max(256));
        let (all, drawing) =
            (WeightedSpans { rows, spans, weights: weights.as_list() }, drawing(tuning, out, 0, draws, 1, 1));
        let variant = |program| tuning.variant(program, weights.dtype, Mode::PLAIN, true);
        let checking = CheckSpanWeights { check: call.check(bad_weight, 0)?, all, length };
        call.launch_groups(&variant(&WEIGHTED), rows.per_list(), &checking)?;
        match call.gate() {
            gate if replace => {
                call.launch_groups(&variant(&WEIGHTED), rows.per_list(), &DrawWeightedInSpans { drawing, gate, all })
            }
            gate => call.launch_groups(&variant(&RACE), rows.per_list(), &RaceInSpans { drawing, gate, all }),
        }
    })
}
