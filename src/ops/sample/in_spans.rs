//! `span_choice`.

use super::race::race_rows;
use super::weights::{as_matrix, bad_weight};
use super::window::{Seeded, drawing, window};
use crate::array::view::View;
use crate::backend::span::HostSpan;
use crate::error::{Result, collect};
use crate::kernel::dtype::DType;
use crate::kernel::primitive::MOST_PICKED;
use crate::kernel::program::{Mode, Variant};
use crate::kernel::sample::{
    BuildWeightNodes, CHILDREN, CheckSharedWeights, CheckSpanWeights, DrawFromSharedWeights, DrawInSpans,
    DrawWeightedInSpans, Drawing, Draws, LEAF_WEIGHTS, PlaceWinners, RACE, RaceInSpans, SCALES, SHARED_WEIGHTS,
    UNIFORM, WEIGHTED, WeightNode, WeightTree, WeightedSpans,
};
use crate::kernel::shared::{Grid, Shares};
use crate::layout::path::{Fit, Path};
use crate::layout::space::Space;
use crate::layout::tuning::Tuning;
use crate::ops::span::bounds::{Bounds, Demands, span_count, span_lists};
use crate::ops::span::sequences::Sequences;
use crate::runtime::Access::{Read, Write};
use crate::runtime::call::Call;
use crate::runtime::context::Context;
use crate::runtime::conversion::convert;

/// Each round of draws reads the whole span, so many from a long one would be quadratic.
const MOST_IN_ROUNDS: i64 = 2 * MOST_PICKED;

pub fn span_choice(
    context: &Context,
    [starts, ends]: [&View; 2],
    p: Option<&View>,
    out: &View,
    replace: bool,
    (draws, added): Seeded,
) -> Result<()> {
    out.expect_rank(2..=2, "(spans, size)")?;
    // A span that runs out gives -1.
    out.expect_type(DType::INDEXES)?;
    let out = window(out, 1, true, draws)?;
    let mut length = if out.dtype == DType::I32 { 1 << 31 } else { i64::MAX };
    let starts = &*starts.as_indexes()?;
    let ends = &*ends.as_indexes()?;
    let p = p.map(View::as_floats).transpose()?;
    let p = p.as_deref();
    if let Some(p) = p {
        p.expect_rank(1..=1, "(length,)")?;
        length = as_matrix(p)?.count();
        out.as_room_for(length - 1)?;
    }
    let sequences = Sequences::of_length(length);
    let size = out.shape[1];
    starts.expect_rank(1..=1, "(spans,)")?;
    out.expect_shape(&[span_count(&sequences, starts, ends)?, size])?;
    let absent = View::absent(&[0]);
    let arrays = [(&out, Write), (starts, Read), (ends, Read), (p.unwrap_or(&absent), Read), (added, Read)];
    context.run("span_choice", arrays, |call, [out, starts, ends, weights, added]| {
        let draws = Draws { added: added.as_list(), ..draws };
        let bounds = Bounds::checked(call, &sequences, [starts, ends], Demands::default())?;
        if out.is_empty() {
            return Ok(());
        }
        let tuning = call.tuning;
        let spans = span_lists(&Space::batched(&bounds.views.each_ref()), 0);
        if p.is_none() {
            let variant = tuning.only(&UNIFORM);
            let drawing = drawing(tuning, out, 0, draws, variant.columns(), 16);
            let block = DrawInSpans { drawing, gate: call.gate(), spans, replace: replace.into() };
            return call.launch(&variant, drawing.grid.tiles, &block);
        }
        let rows = Shares::of_tasks(tuning, bounds.spans, (length / bounds.spans).max(16 * size).max(256));
        let all = WeightedSpans { rows, spans, weights: weights.as_list() };
        let drawing = drawing(tuning, out, 0, draws, 1, 1);
        let variant = |program| tuning.variant(program, weights.dtype, Mode::PLAIN, true);
        if call.takes(Path::SharedWeights, fit_of_shared_weights(tuning, &bounds, size, replace)) {
            return draw_from_shared_weights(call, &variant(&SHARED_WEIGHTS), all, length, drawing);
        }
        let checking = CheckSpanWeights { check: call.check(bad_weight, 0)?, all, length };
        call.launch_groups(&variant(&WEIGHTED), rows.per_list(), &checking)?;
        let gate = call.gate();
        if replace {
            return call.launch_groups(
                &variant(&WEIGHTED),
                rows.per_list(),
                &DrawWeightedInSpans { drawing, gate, all },
            );
        }
        // A graph cannot wait to learn which spans are long, so it draws from all of them in rounds.
        let are_many = draws.start.saturating_add(size as u64) > MOST_IN_ROUNDS as u64 && !call.is_captured;
        let longest = if are_many { 2 * MOST_IN_ROUNDS } else { length };
        call.launch_groups(&variant(&RACE), rows.per_list(), &RaceInSpans { drawing, gate, all, longest })?;
        if bounds.longest > longest {
            race_long_spans(call, [starts, ends], weights, out, draws, longest)
        } else {
            Ok(())
        }
    })
}

/// The general path reads every weight of every span. This one reads each weight once for each of its `SCALES`, and
/// about a leaf of them for each draw and for each end of a span.
fn fit_of_shared_weights(tuning: &Tuning, bounds: &Bounds, size: i64, replace: bool) -> Fit {
    // Only a device with no queue has measured the spans.
    let Some(terms) = bounds.long_terms.filter(|_| replace && !tuning.is_gpu()) else { return Fit::No };
    let of_spans = bounds.spans.saturating_mul((size + 1).saturating_mul(LEAF_WEIGHTS));
    Fit::of(true, terms > of_spans.saturating_add(bounds.length.saturating_mul(SCALES as i64)))
}

fn draw_from_shared_weights(
    call: &mut Call,
    variant: &Variant,
    spans: WeightedSpans,
    length: i64,
    drawing: Drawing,
) -> Result<()> {
    let levels =
        std::iter::successors(Some(length / LEAF_WEIGHTS), |nodes| Some(nodes / CHILDREN)).take_while(|&n| n > 0);
    let nodes = call.scratch(&[levels.clone().sum()], size_of::<WeightNode>() as i64)?;
    let tree = WeightTree { spans, length, nodes: nodes.pointer() };
    for (level, count) in (0..).zip(levels) {
        let nodes = Shares::of_tasks(call.tuning, count, LEAF_WEIGHTS * SCALES as i64);
        call.launch_groups(variant, nodes.per_list(), &BuildWeightNodes { tree, nodes, level })?;
    }
    let groups = spans.rows.per_list();
    let check = call.check(bad_weight, 0)?;
    call.launch_groups(variant, groups, &CheckSharedWeights { check, tree })?;
    call.launch_groups(variant, groups, &DrawFromSharedWeights { drawing, gate: call.gate(), tree })
}

/// Gives each span of more than `shorter` weights a race of its own. This waits for their bounds.
fn race_long_spans(
    call: &mut Call,
    bounds: [&View; 2],
    p: &View,
    out: &View,
    draws: Draws,
    shorter: i64,
) -> Result<()> {
    let count = out.shape[0];
    let listed = call.scratch_array(DType::I64, &[2, count])?;
    let mut edges = collect(std::iter::repeat_n(0i64, 2 * count as usize))?;
    (0..).zip(bounds).try_for_each(|(side, view)| convert(call, &listed.slice(0, side), view))?;
    call.device.allocator.read(listed.memory().expect("scratch memory"), 0, HostSpan::of_mut(&mut edges))?;
    let (starts, ends) = edges.split_at(count as usize);
    // After a failed check they may be anything.
    let is_long = |&(_, (&start, &end)): &(i64, (&i64, &i64))| {
        start >= 0 && end <= p.count() && end.saturating_sub(start) > shorter
    };
    for (row, (&start, &end)) in (0..).zip(starts.iter().zip(ends)).filter(is_long) {
        let size = ((end - start) as u64).saturating_sub(draws.start).min(out.shape[1] as u64) as i64;
        let winners = out.slice(0, row).rows(0, 1, size);
        let own = Draws { first_row: draws.first_row + row as u64, ..draws };
        if size > 0 {
            race_rows(
                call,
                &p.rows(start, 1, end - start).with_axis(0, 1),
                false,
                &winners.with_axis(0, 1),
                own,
                false,
            )?;
        }
        let grid = Grid::of_matrix(call.tuning, 1, size, 4);
        let variant = call.tuning.variant(&RACE, p.dtype, Mode::PLAIN, true);
        call.launch(
            &variant,
            grid.tiles,
            &PlaceWinners { grid, gate: call.gate(), winners: winners.as_list(), weights: p.as_list(), start, end },
        )?;
    }
    Ok(())
}
