//! `span_reduce`.

use bytemuck::{Pod, Zeroable};

use super::Sequences;
use super::bounds::{Bounds, span_count};
use crate::call::{Argument, Call, by_value};
use crate::context::Context;
use crate::error::{Result, ensure};
use crate::grid::div_up;
use crate::ops::primitive::tree::{FAN, REDUCING, Strips, node_count, strip_sources};
use crate::ops::{Op, Scaled};
use crate::placement::Access::{Read, Update, Write};
use crate::program::Program;
use crate::space::Space;
use crate::view::View;

pub static REDUCE: Program = Program {
    name: "span_reduce",
    source: strip_sources!("span/bounds", "span/reduce"),
    modes: &["SUM", "EXTREME", "WINNER"],
    ..REDUCING
};

#[derive(Clone, Copy)]
pub struct Reduction {
    pub scaled: Scaled,
    pub accumulate: bool,
    /// The bits of the element that an empty span gives.
    pub empty: u64,
}

/// Mirrors reduce.cl.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Outcome {
    wanted: i64,
    op: i64,
    alpha: u64,
    empty: u64,
}

by_value!(Outcome);

pub fn span_reduce(
    context: &Context,
    x: &View,
    [starts, ends]: [&View; 2],
    out: &View,
    index: Option<&View>,
    reduction: Reduction,
) -> Result<()> {
    let Reduction { scaled, accumulate, empty } = reduction;
    let sequences = Sequences::of(context, x, scaled.op)?;
    // Alpha scales the result here, so max and min take one too.
    Scaled { op: Op::Add, ..scaled }.check(context, &[Op::Add], x)?;
    let shape = sequences.shape_with(&[span_count(&sequences, starts, ends)?]);
    out.expect_type_of(x)?;
    out.expect_shape(&shape)?;
    if let Some(index) = index {
        ensure!(scaled.op.is_extreme(), Value, "op is {}, and only max and min have an index", scaled.op);
        index.expect_room_for(sequences.length - 1)?;
        index.expect_shape(&shape)?;
    }
    let (op, access) = if accumulate { (Op::Add, Update) } else { (Op::Copy, Write) };
    let outcome = Outcome { wanted: 1, op: op as i64, alpha: scaled.alpha_bits(x.dtype), empty };
    let (x, out) = (sequences.matrices(x), sequences.matrices(out));
    let positions = index.map_or_else(|| sequences.absent(), |index| sequences.matrices(index));
    let arrays = [(&out, access), (&positions, Write), (&x, Read), (starts, Read), (ends, Read)];
    context.run("span_reduce", arrays, |call, [out, positions, x, starts, ends]| {
        let bounds = Bounds::checked(call, &sequences, starts, ends)?;
        reduce(call, x, &bounds, scaled.op, (out, outcome), index.and(Some(positions)))
    })
}

/// Writes the row that wins each span to `index`.
pub fn find_winners(call: &mut Call, x: &View, bounds: &Bounds, op: Op, index: &View) -> Result<()> {
    reduce(call, x, bounds, op, (index, Outcome::zeroed()), Some(index))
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
        Some(_) => "WINNER",
        None if op.is_extreme() => "EXTREME",
        None => "SUM",
    };
    let strips = Strips::new(call.tuning, &REDUCE, x.dtype, mode, &space);
    let (length, op) = (bounds.length, op as i64);
    // A CPU gains by reading a span in one go, as long as all of them cost only a few passes over x.
    let longest_direct = call.tuning.pick(FAN - 1, (16 * length / bounds.spans).clamp(2 * FAN, FAN * FAN - 1));
    let terms: &[&dyn Argument] = &[&space.operand(1), &length, &op, &longest_direct];

    let longest = if length > longest_direct { length } else { 0 };
    let node_count = node_count(longest);
    let mark_words = div_up(bounds.lists() * node_count, 2);
    let marks = call.scratch(&[mark_words], 8)?;
    if node_count > 0 {
        call.fill(&marks, mark_words, false)?;
        bounds.for_each_span(call, "mark_nodes", &[&longest_direct, &node_count, &marks])?;
    }
    let nodes = strips.build_tree(call, length, longest, &[&terms, &marks, &bounds.list_stride(node_count)])?;

    let (gate, spans, index_size) = (call.gate(), bounds.argument(&space, 2), index.unwrap_or(out).dtype.size());
    strips.launch(
        call,
        "reduce_spans",
        bounds.spans,
        (length / bounds.spans).clamp(8, 64),
        &[&gate, &nodes, &terms, &spans, &space.operand(0), &outcome, &space.operand(4), &index_size],
    )
}
