//! Every span of a range of widths.

use super::array::{Array, ArrayMut, optional};
use super::context::Context;
use super::layout::{Shape, signed};
use super::operation::{Op, Operation, Sealed, setters};
use super::reduction::{GradientViews, Nan, factor_gradient_type, gaps};
use super::value::Value;
use crate::array::types::reduced;
use crate::error::Result;
use crate::kernel::dtype::DType;
use crate::ops::results;
use crate::ops::span::all::all_spans;
use crate::ops::span::all_grad::all_spans_grad;
use crate::ops::span::all_pooled::AllOf;
use crate::ops::span::widths::{Widths, span_bounds};

fn widths(min_width: usize, max_width: usize, padded: bool) -> Result<Widths> {
    // Widths past the length are all alike.
    let max = i64::try_from(max_width).unwrap_or(i64::MAX);
    Ok(Widths { min: signed("min_width", min_width)?, max, padded })
}

/// Reduces every span of a range of widths, as [`SpanReduce`](super::SpanReduce) would.
///
/// The result is (..., spans, features), by width and then by start, as [`SpanBounds`] lists them.
///
/// ```
/// use rowcl::{AllSpans, Array, Context, Operation};
///
/// let x = Array::from(&[1, 2, 4]);
/// assert_eq!(AllSpans::new(&x, 2).to_vec::<i64>(&Context::new()?)?, [1, 2, 4, 3, 6]);
/// # Ok::<(), rowcl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct AllSpans<'a> {
    x: &'a Array<'a>,
    max_width: usize,
    min_width: usize,
    padded: bool,
    op: Op,
    axis: Option<isize>,
    lengths: Option<&'a Array<'a>>,
    scores: Option<&'a Array<'a>>,
    empty: Value<'a>,
    ddof: u32,
    nan: Nan,
    min_count: usize,
}

impl<'a> AllSpans<'a> {
    /// Sums every span of 1 to `max_width` rows.
    pub fn new(x: &'a Array<'a>, max_width: usize) -> Self {
        Self {
            x,
            max_width,
            min_width: 1,
            padded: false,
            op: Op::Sum,
            axis: None,
            lengths: None,
            scores: None,
            empty: Value::default(),
            ddof: 0,
            nan: Nan::Propagate,
            min_count: 0,
        }
    }

    setters! {
        /// Default 1.
        min_width: usize;
        /// Makes the result (..., length, widths, features). A span that passes the end is then empty.
        padded: bool;
        /// The length of each sequence of the batch. A span that passes it is empty.
        lengths: impl Into<Option<&'a Array<'a>>>;
        /// As [`SpanReduce::op`](super::SpanReduce::op).
        op: Op;
        /// As [`SpanReduce::axis`](super::SpanReduce::axis).
        axis: impl Into<Option<isize>>;
        /// As [`SpanReduce::scores`](super::SpanReduce::scores).
        scores: impl Into<Option<&'a Array<'a>>>;
        /// As [`SpanReduce::empty`](super::SpanReduce::empty).
        empty: impl Into<Value<'a>>;
        /// As [`SpanReduce::ddof`](super::SpanReduce::ddof).
        ddof: u32;
        /// As [`SpanReduce::nan`](super::SpanReduce::nan).
        nan: Nan;
        /// As [`SpanReduce::min_count`](super::SpanReduce::min_count).
        min_count: usize;
    }

    /// As [`SpanReduce::gradient`](super::SpanReduce::gradient).
    pub fn gradient(
        &self,
        ctx: &Context,
        grad: &Array,
        x_grad: Option<&mut ArrayMut>,
        factor_grad: Option<&mut ArrayMut>,
    ) -> Result<()> {
        let views = GradientViews::new(ctx, self.x, grad, x_grad, factor_grad)?;
        let (grad, x) = views.grad_and_x();
        ctx.with(|core| self.with_spans(ctx, |all| all_spans_grad(core, grad, x, all, views.wanted())))
    }

    /// The shape and type of the gradient for the scores. It has all the axes of the batch.
    pub fn factor_gradient_output(&self) -> Result<(Shape, DType)> {
        let shape = results::of_factors(&self.x.named("x"), None, self.core_axis())?;
        Ok((Shape::of(&shape), factor_gradient_type(self.x, self.scores)))
    }

    fn core_axis(&self) -> Option<i64> {
        self.axis.map(|axis| axis as i64)
    }

    fn with_spans(&self, ctx: &Context, body: impl FnOnce(AllOf) -> Result<()>) -> Result<()> {
        body(AllOf {
            widths: widths(self.min_width, self.max_width, self.padded)?,
            lengths: optional(self.lengths, "lengths", ctx)?.as_ref(),
            scores: optional(self.scores, "scores", ctx)?.as_ref(),
            op: self.op.reducing(),
            ddof: self.ddof,
            gaps: gaps(self.nan, self.min_count)?,
            axis: self.core_axis(),
        })
    }
}

impl Sealed for AllSpans<'_> {}

impl Operation for AllSpans<'_> {
    fn output(&self) -> Result<(Shape, DType)> {
        let widths = widths(self.min_width, self.max_width, self.padded)?;
        let shape = results::of_all_spans(&self.x.named("x"), widths, self.core_axis())?;
        Ok((Shape::of_result(&shape)?, reduced(self.op.reducing(), self.x.dtype(), None)))
    }

    fn run(&self, ctx: &Context, out: &mut ArrayMut) -> Result<()> {
        let x = self.x.argument("x", ctx)?;
        let out = out.argument("out", ctx)?;
        ctx.with(|core| {
            let empty = self.empty.bits("empty", out.dtype)?;
            self.with_spans(ctx, |all| all_spans(core, &x, all, empty, &out))
        })
    }
}

/// The starts and ends of the spans of [`AllSpans`], by width and then by start.
///
/// ```
/// use rowcl::{ArrayMut, Context, SpanBounds};
///
/// let bounds = SpanBounds::new(3, 2);
/// let (mut starts, mut ends) = (vec![0; bounds.count()?], vec![0; bounds.count()?]);
/// bounds.run(&Context::new()?, &mut ArrayMut::from(&mut starts), &mut ArrayMut::from(&mut ends))?;
/// assert_eq!((starts, ends), (vec![0, 1, 2, 0, 1], vec![1, 2, 3, 2, 3]));
/// # Ok::<(), rowcl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct SpanBounds {
    length: usize,
    max_width: usize,
    min_width: usize,
}

impl SpanBounds {
    /// Lists every span of 1 to `max_width` rows, of a sequence of `length`.
    pub fn new(length: usize, max_width: usize) -> Self {
        Self { length, max_width, min_width: 1 }
    }

    setters! {
        /// Default 1.
        min_width: usize;
    }

    /// The number of spans.
    pub fn count(&self) -> Result<usize> {
        Ok(widths(self.min_width, self.max_width, false)?.span_count(signed("length", self.length)?)? as usize)
    }

    /// Writes them to `starts` and `ends`, which are (count,) of integers of 32 or 64 bits.
    pub fn run(&self, ctx: &Context, starts: &mut ArrayMut, ends: &mut ArrayMut) -> Result<()> {
        let starts = starts.argument("starts", ctx)?;
        let ends = ends.argument("ends", ctx)?;
        let widths = widths(self.min_width, self.max_width, false)?;
        ctx.with(|core| span_bounds(core, signed("length", self.length)?, widths, &starts, &ends))
    }
}
