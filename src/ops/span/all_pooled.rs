//! All spans under scores, or with an op that all_spans.cl lacks: they are listed, and then reduced
//! as given ones are.

use super::bounds::{Bounds, Demands};
use super::gradients::Gradients;
use super::pool_grad::pool_grad;
use super::reduce::{Reduction, reduce};
use super::sequences::Sequences;
use super::terms::{Pooling, Terms, gradient_input};
use super::widths::Widths;
use crate::array::view::{View, checked_count};
use crate::error::Result;
use crate::kernel::dtype::DType;
use crate::kernel::primitive::FAN_BITS;
use crate::kernel::shared::Op;
use crate::kernel::span::{Outcome, POOL, SPAN_LEVELS};
use crate::ops::primitive::reshape::run_reshaped;
use crate::runtime::Access::{Read, Write};
use crate::runtime::call::Call;
use crate::runtime::context::Context;

/// Up to this width, joining all of a span's terms in vectors beats sharing nodes as scalars.
const WIDEST_ABREAST: i64 = 256;
/// Enough results of one width to pay for its launches.
const LEAST_ABREAST: i64 = 64;

/// Which spans there are, and how they are reduced.
#[derive(Clone, Copy)]
pub struct AllOf<'a> {
    pub widths: Widths,
    pub lengths: Option<&'a View<'a>>,
    pub scores: Option<&'a View<'a>>,
    pub op: Op,
    pub ddof: u32,
    pub axis: Option<i64>,
}

impl<'a> AllOf<'a> {
    pub(super) fn is_pooled(&self, length: i64) -> bool {
        let fills_the_levels = self.widths.max.min(length) >> ((SPAN_LEVELS + 1) * FAN_BITS) > 0;
        self.scores.is_some()
            || self.ddof > 0
            || matches!(self.op, Op::LogSumExp | Op::Var | Op::Std | Op::Prod)
            || fills_the_levels
    }

    pub(super) fn pooling(&self) -> Pooling<'a> {
        Pooling { scores: self.scores, ddof: self.ddof, ..Pooling::default() }
    }

    fn count(&self, sequences: &Sequences) -> Result<i64> {
        checked_count("the list of spans", &self.widths.axes(sequences.length)?)
    }

    fn listed(&self, call: &mut Call, sequences: &Sequences, lengths: &View) -> Result<Bounds<'static>> {
        let (count, widths) = (self.count(sequences)?, self.widths.prepare(call, sequences.length, lengths)?);
        let (shape, shared) = (sequences.batch_with(&[count]), self.lengths.is_none());
        let shape = if shared { &shape[sequences.batch.len()..] } else { &shape };
        let lists = [call.scratch_array(DType::I64, shape)?, call.scratch_array(DType::I64, shape)?];
        Widths::list(call, widths, lists.each_ref(), self.lengths.and(Some(lengths)))?;
        let demands =
            Demands { reduced: true, trusted: Some(self.widths.max.min(sequences.length)), ..Demands::default() };
        Bounds::checked(call, sequences, lists.each_ref(), demands)
    }
}

/// Whether the rows of a stack of matrices follow each other with no gap.
fn is_dense(view: &View) -> bool {
    let (last, size) = (view.rank() - 1, view.dtype.size());
    view.strides[last - 1] == view.shape[last] * size && (view.shape[last] == 1 || view.strides[last] == size)
}

fn suits_abreast(call: &Call, all: AllOf, x: &View, out: &View) -> bool {
    let (length, features) = (x.shape[x.rank() - 2], x.shape[x.rank() - 1]);
    let are_whole = !all.widths.padded && all.lengths.or(all.scores).is_none() && all.widths.max <= WIDEST_ABREAST;
    let starts = (length - all.widths.max).max(0);
    let are_narrow = features < POOL.cpu_lanes && starts * features >= LEAST_ABREAST;
    are_whole && are_narrow && is_dense(x) && is_dense(out) && !call.tuning.is_gpu()
}

/// Rows too narrow for a CPU's vectors. All the spans of a width are one span of a matrix whose rows
/// overlap: row i is x from its own row i on.
fn reduce_abreast(call: &mut Call, all: AllOf, terms: Terms, (out, outcome): (&View, Outcome)) -> Result<()> {
    let (mut shifted, mut results, rows) = (terms.x.clone(), out.clone(), out.rank() - 2);
    let (sequences, features) = (Sequences::of(terms.x, None, all.op)?, out.shape[rows + 1]);
    (shifted.strides[rows + 1], results.strides[rows + 1]) = (shifted.dtype.size(), out.dtype.size());
    for width in all.widths.min..=all.widths.max {
        let abreast = (sequences.length - width + 1) * features;
        shifted.shape[rows..].copy_from_slice(&[width, abreast]);
        results.shape[rows..].copy_from_slice(&[1, abreast]);
        let whole = AllOf { widths: Widths { min: width, max: width, padded: false }, ..all };
        let bounds = whole.listed(call, &sequences.with_length(width), &sequences.absent())?;
        reduce(call, Terms { x: &shifted, ..terms }, &bounds, (&results, outcome), None)?;
        results.offset += abreast * out.dtype.size();
    }
    Ok(())
}

pub(super) fn all_pooled(context: &Context, x: &View, all: AllOf, empty: Option<u64>, out: &View) -> Result<()> {
    let (sequences, scores) = all.pooling().check(&Sequences::of(x, all.axis, all.op)?, all.op)?;
    let work = all.pooling().work(all.op, x, &[Some(out)])?;
    let lengths = all.widths.check_arrays(&sequences, out, all.lengths)?;
    let (results, rows) = (sequences.matrices(&[all.count(&sequences)?]), sequences.matrices(&[sequences.length]));
    let arrays =
        [(out, Write, &*results), (x, Read, &rows), (&scores, Read, &scores.shape), (&lengths, Read, &lengths.shape)];
    run_reshaped(context, "all_spans", arrays, |call, [out, x, scores, lengths]| {
        call.expect_work(work, &[x, scores, out])?;
        let terms = all.pooling().placed([x, x, scores], all.op, work);
        let result = (out, Reduction { empty, ..Reduction::plain(all.op) }.outcome(work, all.ddof, out));
        if suits_abreast(call, all, x, out) {
            return reduce_abreast(call, all, terms, result);
        }
        let bounds = all.listed(call, &sequences, lengths)?;
        reduce(call, terms, &bounds, result, None)
    })
}

pub(super) fn all_pooled_grad(
    context: &Context,
    grad: &View,
    x: Option<&View>,
    all: AllOf,
    wanted: Gradients,
) -> Result<()> {
    let like = wanted.model(x)?;
    let (sequences, scores) = all.pooling().check(&Sequences::of(x.unwrap_or(like), all.axis, all.op)?, all.op)?;
    let (x, [of_rows, of_scores]) =
        (gradient_input(x, like, all.op, wanted.factors.is_some())?, wanted.check(&sequences, like, all.pooling())?);
    let work = wanted.work(all.op, [grad, &x], all.pooling())?;
    let lengths = all.widths.check_arrays(&sequences, grad, all.lengths)?;
    let (results, rows) = (sequences.matrices(&[all.count(&sequences)?]), sequences.matrices(&[sequences.length]));
    let arrays = [
        (&of_rows, Write, &*rows),
        (&of_scores, Write, &of_scores.shape),
        (grad, Read, &results),
        (&x, Read, &rows),
        (&scores, Read, &scores.shape),
        (&lengths, Read, &lengths.shape),
    ];
    run_reshaped(context, "all_spans_grad", arrays, |call, [of_rows, of_scores, grad, x, scores, lengths]| {
        call.expect_work(work, &[grad, x, scores, of_rows])?;
        let bounds = all.listed(call, &sequences, lengths)?;
        pool_grad(
            call,
            grad,
            all.pooling().placed([x, x, scores], all.op, work),
            &bounds,
            wanted.placed([of_rows, of_scores]),
        )
    })
}
