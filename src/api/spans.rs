//! Given spans: their reductions and their softmax.

use super::array::{Array, ArrayMut, optional, optional_output};
use super::context::Context;
use super::layout::{Shape, signed};
use super::operation::{Op, Operation, Sealed, setters};
use super::reduction::{GradientViews, Nan, factor_gradient_type, gaps};
use super::value::Value;
use crate::array::types::reduced;
use crate::array::view::View;
use crate::error::{Result, ensure};
use crate::kernel::dtype::DType;
use crate::kernel::rows::Negative;
use crate::ops::results;
use crate::ops::rows::groups::skips;
use crate::ops::scaled::Scaled;
use crate::ops::span::given::span_reduce;
use crate::ops::span::reduce::Reduction;
use crate::ops::span::reduce_grad::span_reduce_grad;
use crate::ops::span::softmax::span_softmax;
use crate::ops::span::terms::Pooling;

/// What is demanded of the order of spans. Those that break it are an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SpanOrder {
    /// They may overlap, and come in any order.
    Any,
    /// Each start is at most its end, and each end at most the next start.
    Ascending,
    /// The same, and the first starts at 0, as the bags of an embedding do.
    AscendingFromZero,
}

#[derive(Clone, Copy, Debug)]
enum Spans<'a> {
    Listed { starts: &'a Array<'a>, ends: &'a Array<'a> },
    Offsets(&'a Array<'a>),
}

impl<'a> Spans<'a> {
    /// The starts and the ends. `view` gives an array its name.
    #[inline]
    fn views(self, view: impl Fn(&Array<'a>, &'static str) -> Result<View<'a>>) -> Result<[View<'a>; 2]> {
        match self {
            Self::Listed { starts, ends } => Ok([view(starts, "starts")?, view(ends, "ends")?]),
            Self::Offsets(offsets) => {
                let offsets = view(offsets, "offsets")?;
                let count = offsets.shape.last().map_or(-1, |length| length - 1);
                ensure!(count >= 0, Value("offsets"), "offsets must have a start for each span, and then the end");
                Ok([offsets.columns(0, count), offsets.columns(1, count)])
            }
        }
    }
}

/// Reduces the rows [start, end) of a sequence, for each span. This is also an embedding bag, and attention
/// pooling.
///
/// `x` is (..., length, features) or (length,). A span with start >= end is empty, and any other must lie inside
/// the sequence.
///
/// ```
/// use rowcl::{Array, Context, Op, Operation, SpanReduce};
///
/// let ctx = Context::new()?;
/// let x = Array::from(&[1.0f32, 2.0, 4.0, 8.0]);
/// let (starts, ends) = (Array::from(&[0, 1, 2]), Array::from(&[2, 4, 2]));
/// assert_eq!(SpanReduce::new(&x, &starts, &ends).op(Op::Max).empty(0).to_vec::<f32>(&ctx)?, [2.0, 8.0, 0.0]);
///
/// // Two bags of rows of a table, in which row 0 is padding.
/// let (index, offsets) = (Array::from(&[3, 0, 1, 2]), Array::from(&[0, 2, 4]));
/// let bags = SpanReduce::from_offsets(&x, &offsets).index(&index).padding(0).op(Op::Mean);
/// assert_eq!(bags.to_vec::<f32>(&ctx)?, [8.0, 3.0]);
/// # Ok::<(), rowcl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct SpanReduce<'a> {
    x: &'a Array<'a>,
    spans: Spans<'a>,
    order: SpanOrder,
    op: Op,
    axis: Option<isize>,
    index: Option<&'a Array<'a>>,
    negative: Negative,
    padding: Option<usize>,
    weights: Option<&'a Array<'a>>,
    scores: Option<&'a Array<'a>>,
    empty: Value<'a>,
    ddof: u32,
    nan: Nan,
    min_count: usize,
    accumulate: bool,
    alpha: f64,
}

impl<'a> SpanReduce<'a> {
    /// Sums each span. `starts` and `ends` are (spans,) for the whole batch, or (..., spans).
    pub fn new(x: &'a Array<'a>, starts: &'a Array<'a>, ends: &'a Array<'a>) -> Self {
        Self::of(x, Spans::Listed { starts, ends }, SpanOrder::Any)
    }

    /// Sums segments that lie end to end. `offsets` has the start of each, and then the end, and must ascend.
    pub fn from_offsets(x: &'a Array<'a>, offsets: &'a Array<'a>) -> Self {
        Self::of(x, Spans::Offsets(offsets), SpanOrder::Ascending)
    }

    fn of(x: &'a Array<'a>, spans: Spans<'a>, order: SpanOrder) -> Self {
        Self {
            x,
            spans,
            order,
            op: Op::Sum,
            axis: None,
            index: None,
            negative: Negative::Error,
            padding: None,
            weights: None,
            scores: None,
            empty: Value::default(),
            ddof: 0,
            nan: Nan::Propagate,
            min_count: 0,
            accumulate: false,
            alpha: 1.0,
        }
    }

    setters! {
        /// `Sum`, the default, `Mean`, `Prod`, `Max`, `Min`, `LogSumExp`, `Var`, `Std`, `Count`, `First` or `Last`.
        op: Op;
        /// The axis of the sequence. Those before it are the batch. By default it is the second last, or the only one.
        axis: impl Into<Option<isize>>;
        /// What is demanded of the order of the spans.
        order: SpanOrder;
        /// Term j is then row `index[j]` of `x`, and spans count positions in `index`, which is (terms,).
        index: impl Into<Option<&'a Array<'a>>>;
        /// `Error`, the default; or `Skip`, which leaves out the terms whose index is negative.
        negative: Negative;
        /// Leaves out the terms that have this index.
        padding: impl Into<Option<usize>>;
        /// They multiply the terms of a sum or a mean, and are (..., terms). A mean divides by their sum, and is
        /// empty where all of them are zero.
        weights: impl Into<Option<&'a Array<'a>>>;
        /// Their softmax within each span weights a mean. They are (..., terms).
        scores: impl Into<Option<&'a Array<'a>>>;
        /// What an empty span gives: a number, or one element of the output's type.
        ///
        /// By default it is 0; 1 for `Prod`; the type's lowest value for `Max` and `LogSumExp`, and its highest for
        /// `Min`; and NaN with a `ddof`, and for the `First` or `Last` of floats.
        empty: impl Into<Value<'a>>;
        /// What `Var` and `Std` take off the count. Default 0.
        ddof: u32;
        /// Whether a NaN in `x` is left out. Each feature then has a count of its own.
        nan: Nan;
        /// With fewer terms than this a span gives `empty`, which is then NaN by default. Default 0.
        min_count: usize;
        /// Adds the results to the output, and leaves the row of an empty span alone.
        accumulate: bool;
        /// Scales each result. It must be whole for integers. Default 1.
        alpha: f64;
    }

    /// For `Max`, `Min`, `First` and `Last`, also writes to `winners` the lowest winning position, or -1 for an empty span. It has
    /// `i32` or `i64` in the output's shape.
    pub fn run_with_winners(&self, ctx: &Context, out: &mut ArrayMut, winners: Option<&mut ArrayMut>) -> Result<()> {
        let x = self.x.argument("x", ctx)?;
        let out = out.argument("out", ctx)?;
        let winners = optional_output(winners, "winners", ctx)?;
        ctx.with(|core| {
            let reduction = Reduction {
                scaled: Scaled { op: self.op.reducing(), alpha: self.alpha },
                accumulate: self.accumulate,
                axis: self.core_axis(),
                empty: self.empty.bits("empty", out.dtype)?,
            };
            self.with_terms(ctx, |spans, pooling| {
                span_reduce(core, &x, spans, pooling, &out, winners.as_ref(), reduction)
            })
        })
    }

    /// Given `grad` for the result, writes the gradients for `x` and for the weights or scores. Either may be left
    /// out. For `Max` and `Min` the lowest winning row takes it all.
    ///
    /// `x_grad` has the shape of `x`. A sum or a mean reads `x` only for `factor_grad`, so otherwise `x` may be an
    /// [outline](Array::outline).
    ///
    /// ```
    /// use rowcl::{Array, ArrayMut, Context, DType, SpanReduce};
    ///
    /// let x = Array::outline(DType::F32, [3])?;
    /// let mut x_grad = [0.0f32; 3];
    /// SpanReduce::new(&x, &Array::from(&[0, 1]), &Array::from(&[2, 3])).gradient(
    ///     &Context::new()?,
    ///     &Array::from(&[1.0f32, 10.0]),
    ///     Some(&mut ArrayMut::from(&mut x_grad)),
    ///     None,
    /// )?;
    /// assert_eq!(x_grad, [1.0, 11.0, 10.0]);
    /// # Ok::<(), rowcl::Error>(())
    /// ```
    pub fn gradient(
        &self,
        ctx: &Context,
        grad: &Array,
        x_grad: Option<&mut ArrayMut>,
        factor_grad: Option<&mut ArrayMut>,
    ) -> Result<()> {
        let views = GradientViews::new(ctx, self.x, grad, x_grad, factor_grad)?;
        ensure!(self.alpha == 1.0 && !self.accumulate, Value, "a gradient takes neither alpha nor accumulate");
        let op = self.op.reducing();
        ctx.with(|core| {
            self.with_terms(ctx, |spans, pooling| {
                span_reduce_grad(core, views.grad_and_x(), spans, pooling, views.wanted(), op, self.core_axis())
            })
        })
    }

    /// The shape and type of the gradient for the weights or scores. It has all the axes of the batch.
    pub fn factor_gradient_output(&self) -> Result<(Shape, DType)> {
        let index = self.index.map(|index| index.named("index"));
        let shape = results::of_factors(&self.x.named("x"), index.as_ref(), self.core_axis())?;
        Ok((Shape::of_result(&shape)?, factor_gradient_type(self.x, self.weights.or(self.scores))))
    }

    fn core_axis(&self) -> Option<i64> {
        self.axis.map(|axis| axis as i64)
    }

    #[inline]
    fn with_terms(&self, ctx: &Context, body: impl FnOnce([&View; 2], Pooling) -> Result<()>) -> Result<()> {
        ensure!(self.padding.is_none() || self.index.is_some(), Value("padding"), "padding needs an index");
        let spans = self.spans.views(|array, name| array.argument(name, ctx))?;
        body(
            spans.each_ref(),
            Pooling {
                index: optional(self.index, "index", ctx)?.as_ref(),
                weights: optional(self.weights, "weights", ctx)?.as_ref(),
                scores: optional(self.scores, "scores", ctx)?.as_ref(),
                ddof: self.ddof,
                gaps: gaps(self.nan, self.min_count)?,
                skips: skips(self.negative)?,
                padding: self.padding.map(|padding| signed("padding", padding)).transpose()?,
                must_ascend: self.order != SpanOrder::Any,
                must_start_at_zero: self.order == SpanOrder::AscendingFromZero,
            },
        )
    }
}

impl Sealed for SpanReduce<'_> {}

impl Operation for SpanReduce<'_> {
    fn output(&self) -> Result<(Shape, DType)> {
        let spans = self.spans.views(|array, name| Ok(array.named(name)))?;
        let shape = results::of_span_reduce(&self.x.named("x"), spans.each_ref(), self.core_axis())?;
        Ok((Shape::of_result(&shape)?, reduced(self.op.reducing(), self.x.dtype(), self.weights.map(Array::dtype))))
    }

    fn run(&self, ctx: &Context, out: &mut ArrayMut) -> Result<()> {
        self.run_with_winners(ctx, out, None)
    }
}

/// The softmax of each feature within each span, in the shape of `x`. Other rows give 0.
///
/// `x`, `starts` and `ends` are as in [`SpanReduce`], and the spans must be [`SpanOrder::Ascending`].
///
/// ```
/// use rowcl::{Array, Context, Operation, SpanSoftmax};
///
/// let x = Array::from(&[3.0f32, 3.0, 7.0, 1.0]);
/// let (starts, ends) = (Array::from(&[0, 2]), Array::from(&[2, 3]));
/// assert_eq!(SpanSoftmax::new(&x, &starts, &ends).to_vec::<f32>(&Context::new()?)?, [0.5, 0.5, 1.0, 0.0]);
/// # Ok::<(), rowcl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct SpanSoftmax<'a> {
    x: &'a Array<'a>,
    spans: Spans<'a>,
    axis: Option<isize>,
}

impl<'a> SpanSoftmax<'a> {
    /// Normalises `x` within each span.
    pub fn new(x: &'a Array<'a>, starts: &'a Array<'a>, ends: &'a Array<'a>) -> Self {
        Self { x, spans: Spans::Listed { starts, ends }, axis: None }
    }

    setters! {
        /// As [`SpanReduce::axis`].
        axis: impl Into<Option<isize>>;
    }

    /// Given its result `softmax`, and `grad` for that, writes the gradient for `x` to `out`. It does not read `x`.
    pub fn gradient(&self, ctx: &Context, grad: &Array, softmax: &Array, out: &mut ArrayMut) -> Result<()> {
        self.normalise(ctx, &grad.argument("grad", ctx)?, Some(&softmax.argument("softmax", ctx)?), out)
    }

    fn normalise(&self, ctx: &Context, x: &View, softmax: Option<&View>, out: &mut ArrayMut) -> Result<()> {
        let spans = self.spans.views(|array, name| array.argument(name, ctx))?;
        let out = out.argument("out", ctx)?;
        ctx.with(|core| span_softmax(core, x, softmax, spans.each_ref(), &out, self.axis.map(|axis| axis as i64)))
    }
}

impl Sealed for SpanSoftmax<'_> {}

impl Operation for SpanSoftmax<'_> {
    fn output(&self) -> Result<(Shape, DType)> {
        Ok((self.x.shape(), reduced(Op::Mean.reducing(), self.x.dtype(), None)))
    }

    fn run(&self, ctx: &Context, out: &mut ArrayMut) -> Result<()> {
        self.normalise(ctx, &self.x.argument("x", ctx)?, None, out)
    }
}
