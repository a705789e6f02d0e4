//! `span_reduce`.

use super::bounds::{Bounds, span_count, span_lists};
use super::sequences::Sequences;
use crate::array::view::View;
use crate::error::{Result, ensure};
use crate::kernel::primitive::{EXTREME, SUM, WINNER};
use crate::kernel::shared::{Action, Op};
use crate::kernel::span::{BuildSpanLevels, Outcome, REDUCE, ReduceSpans, SpanTerms};
use crate::layout::space::Space;
use crate::ops::primitive::tree::Strips;
use crate::ops::scaled::Scaled;
use crate::runtime::Access::{Read, Update, Write};
use crate::runtime::call::Call;
use crate::runtime::context::Context;

#[derive(Clone, Copy)]
pub struct Reduction {
    pub scaled: Scaled,
    pub accumulate: bool,
    /// The bits of the element that an empty span gives.
    pub empty: u64,
}

pub fn span_reduce(
    context: &Context,
    x: &View,
    [starts, ends]: [&View; 2],
    out: &View,
    index: Option<&View>,
    reduction: Reduction,
) -> Result<()> {
    let Reduction { scaled, accumulate, empty } = reduction;
    let sequences = Sequences::of(x, scaled.op)?;
    // Alpha scales the result here, so max and min take one too.
    Scaled { op: Op::Add, ..scaled }.check(&[Op::Add], x)?;
    let shape = sequences.shape_with(&[span_count(&sequences, starts, ends)?]);
    out.expect_type_of(x)?;
    out.expect_shape(&shape)?;
    if let Some(index) = index {
        ensure!(scaled.op.is_extreme(), Value, "op is {}, and only max and min have an index", scaled.op);
        index.expect_room_for(sequences.length - 1)?;
        index.expect_shape(&shape)?;
    }
    let (op, access) = if accumulate { (Op::Add, Update) } else { (Op::Copy, Write) };
    let outcome = Outcome { wanted: 1, action: Action { op, alpha: scaled.alpha_bits(x.dtype) }, empty };
    let (x, out) = (sequences.matrices(x), sequences.matrices(out));
    let positions = index.map_or_else(|| sequences.absent(), |index| sequences.matrices(index));
    let arrays = [(&out, access), (&positions, Write), (&x, Read), (starts, Read), (ends, Read)];
    context.run("span_reduce", arrays, |call, [out, positions, x, starts, ends]| {
        call.expect_arithmetic(x)?;
        let bounds = Bounds::checked(call, &sequences, [starts, ends], true)?;
        reduce(call, x, &bounds, scaled.op, (out, outcome), index.and(Some(positions)))
    })
}

/// Writes the row that wins each span to `index`.
pub fn find_winners(call: &mut Call, x: &View, bounds: &Bounds, op: Op, index: &View) -> Result<()> {
    reduce(
        call,
        x,
        bounds,
        op,
        (index, Outcome { wanted: 0, action: Action { op: Op::Copy, alpha: 0 }, empty: 0 }),
        Some(index),
    )
}

fn reduce(
    call: &mut Call,
    x: &View,
    bounds: &Bounds,
    op: Op,
    (out, outcome): (&View, Outcome),
    index: Option<&View>,
) -> Result<()> {
    if out.is_empty() {
        return Ok(());
    }
    let space = Space::batched(&[out, x, &bounds.views[0], &bounds.views[1], index.unwrap_or(out)]);
    let mode = match index {
        Some(_) => WINNER,
        None if op.is_extreme() => EXTREME,
        None => SUM,
    };
    let strips = Strips::new(call.tuning, &REDUCE, x.dtype, mode, &space);
    let Bounds { length, longest_direct, longest, .. } = *bounds;
    let nodes = strips.nodes(call, length, longest)?;
    let (gate, tier) = (call.gate(), call.tuning.tier(x.count() * x.dtype.size(), false));
    let terms = SpanTerms { x: space.operand(1), nodes: nodes.partials(), length, op, longest_direct, tier };
    let building = |grid, level| BuildSpanLevels { grid, gate, terms, level, marks: bounds.marks() };
    strips.build_aligned_tree(call, length, longest, building)?;
    strips.launch(call, bounds.spans, (length / bounds.spans).clamp(8, longest_direct.max(64)), |grid| ReduceSpans {
        grid,
        gate,
        terms,
        spans: span_lists(&space, 2),
        outcome,
        out: space.operand(0),
        index: space.indexes(4),
    })
}
