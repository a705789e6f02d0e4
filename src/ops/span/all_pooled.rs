//! The general path of `all_spans` and its gradient: the spans are listed, and then reduced as given ones are.

use super::bounds::{Bounds, Demands};
use super::counted::reduce_counted;
use super::gradients::Gradients;
use super::pool_grad::spans_grad;
use super::reduce::Reduction;
use super::sequences::Sequences;
use super::terms::{Gaps, Pooling, Terms, gradient_input};
use super::widths::Widths;
use crate::array::view::{View, checked_count};
use crate::error::Result;
use crate::kernel::dtype::DType;
use crate::kernel::primitive::FAN_BITS;
use crate::kernel::reductions::{Op, POOL};
use crate::kernel::shared::Outcome;
use crate::kernel::span::SPAN_LEVELS;
use crate::layout::path::{Fit, Path};
use crate::layout::tuning::Tuning;
use crate::ops::primitive::reshape::run_reshaped;
use crate::runtime::Access::{Read, Write};
use crate::runtime::call::Call;
use crate::runtime::context::Context;

/// Which spans there are, and how they are reduced.
#[derive(Clone, Copy)]
pub struct AllOf<'a> {
    pub widths: Widths,
    pub lengths: Option<&'a View<'a>>,
    pub scores: Option<&'a View<'a>>,
    pub op: Op,
    pub ddof: u32,
    pub gaps: Gaps,
    pub axis: Option<i64>,
}

impl<'a> AllOf<'a> {
    /// Whether all_spans.cl can grow these spans a row at a time, in a sequence of this length.
    pub(super) fn can_run(&self, length: i64) -> bool {
        let fills_the_levels = self.widths.max.min(length) >> ((SPAN_LEVELS + 1) * FAN_BITS) > 0;
        let has_mode = self.op.entry().is_some_and(|entry| entry.running.is_some());
        has_mode && self.scores.is_none() && self.ddof == 0 && self.gaps == Gaps::default() && !fills_the_levels
    }

    /// Growing a span pays when most of the widths on the way are wanted. For a rolling window, a CPU does better to
    /// reduce each span by itself, if it can do so in whole vectors.
    pub(super) fn fit_of_running(&self, tuning: &Tuning, sequences: &Sequences) -> Fit {
        let Widths { min, max, padded } = self.widths;
        let figures = tuning.figures;
        let is_rolling = max - min < figures.rolling_widths && min / figures.rolling_widths > max - min + 1;
        let can_shift = !padded && self.lengths.is_none() && max <= figures.widest_shifted;
        let has_vectors = sequences.features() >= POOL.cpu_lanes || can_shift;
        Fit::of(self.can_run(sequences.length), tuning.is_gpu() || !is_rolling || !has_vectors)
    }

    pub(super) fn pooling(&self) -> Pooling<'a> {
        Pooling { scores: self.scores, ddof: self.ddof, gaps: self.gaps, ..Pooling::default() }
    }

    fn count(&self, sequences: &Sequences) -> Result<i64> {
        checked_count("the list of spans", &self.widths.axes(sequences.length)?)
    }

    fn listed(&self, call: &mut Call, sequences: &Sequences, lengths: &View) -> Result<Bounds<'static>> {
        let count = self.count(sequences)?;
        let widths = self.widths.prepare(call, sequences.length, lengths)?;
        let shape = sequences.batch_with(&[count]);
        let shared = self.lengths.is_none();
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
    let last = view.rank() - 1;
    let size = view.dtype.size();
    view.strides[last - 1] == view.shape[last] * size && (view.shape[last] == 1 || view.strides[last] == size)
}

fn fit_of_shifted_rows(tuning: &Tuning, all: AllOf, x: &View, out: &View) -> Fit {
    let length = x.shape[x.rank() - 2];
    let features = x.shape[x.rank() - 1];
    let are_whole =
        !all.widths.padded && all.lengths.or(all.scores).is_none() && all.widths.max <= tuning.figures.widest_shifted;
    let starts = (length - all.widths.max).max(0);
    let are_narrow = features < POOL.cpu_lanes && starts * features >= tuning.figures.fewest_shifted;
    Fit::when(are_whole && are_narrow && is_dense(x) && is_dense(out) && !tuning.is_gpu())
}

/// For rows that are too narrow for a CPU's vectors. It views x as a matrix whose rows overlap: row i is all of
/// x from its own row i on. One span of that matrix gives all the spans of one width, in wide vectors.
fn reduce_shifted(call: &mut Call, all: AllOf, terms: Terms, (out, outcome): (&View, Outcome)) -> Result<()> {
    let mut shifted = terms.x.clone();
    let mut results = out.clone();
    let rows = out.rank() - 2;
    let sequences = Sequences::of(terms.x, None, all.op)?;
    let features = out.shape[rows + 1];
    (shifted.strides[rows + 1], results.strides[rows + 1]) = (shifted.dtype.size(), out.dtype.size());
    for width in all.widths.min..=all.widths.max {
        let elements = (sequences.length - width + 1) * features;
        shifted.shape[rows..].copy_from_slice(&[width, elements]);
        results.shape[rows..].copy_from_slice(&[1, elements]);
        let whole = AllOf { widths: Widths { min: width, max: width, padded: false }, ..all };
        let bounds = whole.listed(call, &sequences.with_length(width), &sequences.absent())?;
        reduce_counted(call, Terms { x: &shifted, ..terms }, &bounds, (&results, outcome), None)?;
        results.offset += elements * out.dtype.size();
    }
    Ok(())
}

pub(super) fn all_pooled(context: &Context, x: &View, all: AllOf, empty: Option<u64>, out: &View) -> Result<()> {
    let (sequences, scores) = all.pooling().check(&Sequences::of(x, all.axis, all.op)?, all.op)?;
    let work = all.pooling().work(all.op, x, &[Some(out)])?;
    let reduction = Reduction { empty, ..Reduction::plain(all.op) }.with_gaps(all.gaps, out)?;
    let lengths = all.widths.check_arrays(&sequences, out, all.lengths)?;
    let results = sequences.matrices(&[all.count(&sequences)?]);
    let rows = sequences.matrices(&[sequences.length]);
    let arrays =
        [(out, Write, &*results), (x, Read, &rows), (&scores, Read, &scores.shape), (&lengths, Read, &lengths.shape)];
    run_reshaped(context, "all_spans", arrays, |call, [out, x, scores, lengths]| {
        call.expect_work(work, &[x, scores, out])?;
        let terms = all.pooling().placed([x, x, scores], all.op, work);
        let result = (out, reduction.outcome(work, all.ddof, out));
        if call.takes(Path::ShiftedRows, fit_of_shifted_rows(call.tuning, all, x, out)) {
            return reduce_shifted(call, all, terms, result);
        }
        let bounds = all.listed(call, &sequences, lengths)?;
        reduce_counted(call, terms, &bounds, result, None)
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
    let x = gradient_input(x, like, all.op, wanted.factors.is_some() || all.gaps.skips_nan)?;
    let [of_rows, of_scores] = wanted.check(&sequences, like, all.pooling())?;
    let work = wanted.work(all.op, [grad, &x], all.pooling())?;
    let lengths = all.widths.check_arrays(&sequences, grad, all.lengths)?;
    let results = sequences.matrices(&[all.count(&sequences)?]);
    let rows = sequences.matrices(&[sequences.length]);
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
        spans_grad(
            call,
            grad,
            all.pooling().placed([x, x, scores], all.op, work),
            &bounds,
            wanted.placed([of_rows, of_scores]),
        )
    })
}
