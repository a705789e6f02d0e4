//! `span_reduce`, with or without an index, weights or scores.

use super::bounds::{Bounds, Demands, span_count, span_lists};
use super::sequences::Sequences;
use super::terms::{Pooling, Terms};
use crate::array::view::View;
use crate::error::{Result, ensure};
use crate::kernel::dtype::DType;
use crate::kernel::primitive::{EXTREME, MOMENTS, SCALED, SCORED, SUM, WINNER};
use crate::kernel::shared::{Action, Op};
use crate::kernel::span::{Outcome, POOL, REDUCE, ReduceSpans};
use crate::layout::space::Space;
use crate::ops::primitive::reshape::run_reshaped;
use crate::ops::primitive::tree::Strips;
use crate::ops::scaled::Scaled;
use crate::runtime::Access::{Read, Update, Write};
use crate::runtime::call::Call;
use crate::runtime::context::Context;

#[derive(Clone, Copy)]
pub struct Reduction {
    pub scaled: Scaled,
    pub accumulate: bool,
    pub axis: Option<i64>,
    /// The bits of the element that an empty span gives.
    pub empty: Option<u64>,
}

impl Reduction {
    pub fn plain(op: Op) -> Self {
        Self { scaled: Scaled { op, alpha: 1.0 }, accumulate: false, axis: None, empty: None }
    }

    pub(super) fn outcome(self, dtype: DType) -> Outcome {
        let empty = self.empty.unwrap_or_else(|| empty_result(self.scaled.op, dtype));
        let op = if self.accumulate { Op::Add } else { Op::Copy };
        Outcome { wanted: 1, action: Action { op, alpha: self.scaled.alpha_bits(dtype) }, empty }
    }
}

/// The bits of what `op` gives for no terms: its identity, where it has one.
pub(super) fn empty_result(op: Op, dtype: DType) -> u64 {
    let sign = 1 << (8 * dtype.size() - 1);
    let [lowest, highest] = dtype.infinity().map_or([sign, sign - 1], |infinity| [sign | infinity, infinity]);
    match op {
        Op::Max | Op::LogSumExp => lowest,
        Op::Min => highest,
        _ => 0,
    }
}

pub fn span_reduce(
    context: &Context,
    x: &View,
    [starts, ends]: [&View; 2],
    pooling: Pooling,
    out: &View,
    winners: Option<&View>,
    reduction: Reduction,
) -> Result<()> {
    let (op, access) = (reduction.scaled.op, if reduction.accumulate { Update } else { Write });
    let of_x = Sequences::of(x, reduction.axis, op)?;
    // Alpha scales the result here, so max and min take one too.
    Scaled { op: Op::Add, ..reduction.scaled }.check(&[Op::Add], x)?;
    let (sequences, factors) = pooling.check(&of_x, x, op)?;
    let spans = span_count(&sequences, starts, ends)?;
    out.expect_type_of(x)?;
    out.expect_shape(&sequences.shape_with(&[spans]))?;
    if let Some(winners) = winners {
        ensure!(op.is_extreme(), Value, "op is {op}, and only max and min have an index");
        winners.expect_room_for(sequences.length - 1)?;
        winners.expect_shape(&out.shape)?;
    }
    let (absent, results, rows) = (sequences.absent(), sequences.matrices(&[spans]), of_x.matrices(&[of_x.length]));
    let index = pooling.index.unwrap_or(&absent);
    let arrays = [
        (out, access, &*results),
        winners.map_or((&absent, Write, &*absent.shape), |winners| (winners, Write, &results)),
        (x, Read, &rows),
        (index, Read, &index.shape),
        (&factors, Read, &factors.shape),
        (starts, Read, &starts.shape),
        (ends, Read, &ends.shape),
    ];
    run_reshaped(context, "span_reduce", arrays, |call, [out, positions, x, index, factors, starts, ends]| {
        call.expect_arithmetic(x)?;
        let terms = pooling.placed([x, index, factors], op);
        let demands = Demands { reduced: true, index: terms.index.zip(Some(of_x.length)), ..Demands::default() };
        let bounds = Bounds::checked(call, &sequences, [starts, ends], demands)?;
        reduce(call, terms, &bounds, (out, reduction.outcome(x.dtype)), winners.and(Some((positions, 0))))
    })
}

/// What a gradient needs to know of each span, in planes that lie the given number of bytes apart.
pub fn take_notes(call: &mut Call, terms: Terms, bounds: &Bounds) -> Result<(View<'static>, i64)> {
    let (mut shape, number) = (terms.x.shape, DType::word(terms.x.dtype.number_size()));
    shape[terms.x.rank() - 2] = bounds.spans;
    let (dtype, planes) = match terms.op {
        Op::Max | Op::Min => (DType::I64, 1),
        Op::LogSumExp => (number, 2),
        _ => (number, 3),
    };
    shape.insert(0, planes);
    let mut notes = call.scratch_array(dtype, &shape)?;
    let (_, plane) = (notes.shape.remove(0), notes.strides.remove(0));
    let outcome = Outcome { wanted: 0, action: Action { op: Op::Copy, alpha: 0 }, empty: 0 };
    reduce(call, terms, bounds, (&notes, outcome), Some((&notes, plane))).map(|()| (notes, plane))
}

pub fn reduce(
    call: &mut Call,
    terms: Terms,
    bounds: &Bounds,
    (out, outcome): (&View, Outcome),
    notes: Option<(&View, i64)>,
) -> Result<()> {
    if out.is_empty() {
        return Ok(());
    }
    let (program, mode) = match terms.op {
        Op::LogSumExp => (&POOL, SCALED),
        Op::Var | Op::Std => (&POOL, MOMENTS),
        Op::Max | Op::Min => (&REDUCE, if notes.is_some() { WINNER } else { EXTREME }),
        _ if terms.scores().is_some() => (&POOL, SCORED),
        _ => (&REDUCE, SUM),
    };
    let ((notes, notes_plane), [starts, ends]) = (notes.unwrap_or((out, 0)), &bounds.views);
    let space = Space::batched(&[out, terms.x, terms.factors.unwrap_or(terms.x), starts, ends, notes]);
    let strips = Strips::new(call.tuning, program, terms.x.dtype, mode, &space);
    let nodes = strips.nodes(call, bounds.length, bounds.longest_in_tree())?;
    let (gate, terms) = (call.gate(), terms.build_tree(call, &strips, bounds, &nodes)?);
    let cost = (bounds.length / bounds.spans).clamp(8, bounds.longest_direct.max(64));
    strips.launch(call, bounds.spans, cost, |grid| ReduceSpans {
        grid,
        gate,
        terms,
        spans: span_lists(&space, 3),
        outcome,
        out: space.operand(0),
        notes: space.indexes(5),
        notes_plane,
    })
}
