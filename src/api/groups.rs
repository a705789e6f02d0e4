//! Groups: terms with the same id, in any order.

use std::fmt;

use super::array::{Array, ArrayMut, optional, optional_output};
use super::context::Context;
use super::layout::{Shape, signed};
use super::operation::{Op, Operation, Sealed, setters};
use super::reduction::{GradientViews, Nan, factor_gradient_type, gaps};
use super::value::Value;
use crate::array::types::reduced;
use crate::array::view::View;
use crate::error::{Result, ensure, error};
use crate::kernel::dtype::DType;
use crate::kernel::rows::Negative;
use crate::ops::group::count::group_count;
use crate::ops::group::reduce::{group_reduce, group_reduce_grad};
use crate::ops::group::softmax::group_softmax;
use crate::ops::group::terms::Grouped;
use crate::ops::results;
use crate::ops::rows::groups::{self as core, Part};
use crate::ops::scaled::Scaled;
use crate::ops::span::reduce::Reduction;

/// Ids that are checked and sorted once, with a copy of their own. It never changes.
///
/// ```
/// use rowcl::{Array, ArrayMut, Context, Groups, Negative};
///
/// let ctx = Context::new()?;
/// let groups = Groups::new(&ctx, &Array::from(&[2, 0, 2]), None, Negative::Error)?;
/// let mut offsets = vec![0usize; groups.count() + 1];
/// groups.read_offsets(&ctx, &mut ArrayMut::from(&mut offsets))?;
/// assert_eq!(offsets, [0, 1, 1, 3]);
/// # Ok::<(), rowcl::Error>(())
/// ```
pub struct Groups(pub(super) core::Groups);

impl Groups {
    /// `ids` has integers below `count`, which by default is the largest id plus one. With [`Negative::Skip`] a term
    /// with a negative id is of no group. It always waits.
    ///
    /// The ids may have any shape, which gathers and scatters follow. The terms are the ids in row-major order.
    pub fn new(ctx: &Context, ids: &Array, count: Option<usize>, negative: Negative) -> Result<Self> {
        let count = signed("count", count.map_or_else(|| Ids::Array(ids).count(ctx), Ok)?)?;
        let ids = ids.argument("ids", ctx)?;
        ctx.with(|context| core::Groups::new(context, &ids, count, negative)).map(Self)
    }

    /// The number of groups.
    pub fn count(&self) -> usize {
        self.0.count as usize
    }

    /// The shape of its ids.
    pub fn shape(&self) -> Shape {
        Shape::of_result(&self.0.shape).expect("the shape of an array")
    }

    /// The number of ids.
    pub fn terms(&self) -> usize {
        self.0.terms as usize
    }

    /// What it has made of negative ids.
    pub fn negative(&self) -> Negative {
        self.0.negative
    }

    /// Whether some term is of no group.
    pub fn has_padding(&self) -> bool {
        self.0.has_padding
    }

    /// Writes its ids to `out`, which has their shape, and `i64`.
    pub fn read_ids(&self, ctx: &Context, out: &mut ArrayMut) -> Result<()> {
        out.as_array().named("ids").expect_type(&[DType::I64])?;
        self.read(ctx, Part::Ids, "ids", out)
    }

    /// Writes the stable argsort of the ids to `out`, which is (terms,). Terms of no group come last.
    pub fn read_order(&self, ctx: &Context, out: &mut ArrayMut) -> Result<()> {
        self.read(ctx, Part::Order, "order", out)
    }

    /// Writes where each group starts in that order, and then the end, to `out`, which is (count + 1,).
    pub fn read_offsets(&self, ctx: &Context, out: &mut ArrayMut) -> Result<()> {
        self.read(ctx, Part::Offsets, "offsets", out)
    }

    fn read(&self, ctx: &Context, part: Part, name: &'static str, out: &mut ArrayMut) -> Result<()> {
        ctx.expect_home_of("groups", &self.0.context)?;
        let out = out.argument(name, ctx)?;
        ctx.with(|_| self.0.read(part, &out))
    }
}

impl fmt::Debug for Groups {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Groups").field("terms", &self.terms()).field("count", &self.count()).finish_non_exhaustive()
    }
}

/// A number for each term: its group, or its row. It converts from a reference to either form.
#[derive(Clone, Copy, Debug)]
pub enum Ids<'a> {
    /// They are checked and sorted in each call.
    Array(&'a Array<'a>),
    /// That has been done.
    Groups(&'a Groups),
}

impl<'a, 'b: 'a> From<&'a Array<'b>> for Ids<'a> {
    fn from(array: &'a Array<'b>) -> Self {
        Self::Array(array)
    }
}

impl<'a> From<&'a Groups> for Ids<'a> {
    fn from(groups: &'a Groups) -> Self {
        Self::Groups(groups)
    }
}

impl<'a> Ids<'a> {
    /// The number of groups. For an array that is the largest id plus one, for which this waits.
    pub fn count(self, ctx: &Context) -> Result<usize> {
        let ids = self.argument("ids", ctx)?;
        ctx.with(|core| group_count(core, ids.in_core(), None)).map(|count| count as usize)
    }

    pub(super) fn argument(self, name: &'static str, ctx: &Context) -> Result<NamedIds<'a>> {
        Ok(match self {
            Self::Array(array) => NamedIds::Listed(array.argument(name, ctx)?),
            Self::Groups(groups) => NamedIds::Grouped(&groups.0),
        })
    }
}

#[allow(clippy::large_enum_variant)] // It lives on the stack, for one call.
pub(super) enum NamedIds<'a> {
    Listed(View<'a>),
    Grouped(&'a core::Groups),
}

impl NamedIds<'_> {
    pub(super) fn in_core(&self) -> core::Ids<'_> {
        match self {
            Self::Listed(view) => core::Ids::Listed(view),
            Self::Grouped(groups) => core::Ids::Grouped(groups),
        }
    }
}

/// Reduces the terms with each id into that row of the result. A group has the bits of a span of its terms, in
/// their order.
///
/// With an index, it passes messages along the edges of a graph, with no array of a row an edge in either pass.
///
/// ```
/// use rowcl::{Array, Context, GroupReduce, Groups, Negative, Operation};
///
/// let ctx = Context::new()?;
/// let x = Array::from(&[1.0f32, 2.0, 4.0]);
/// let sources = Array::from(&[0, 1, 2]);
/// let targets = Groups::new(&ctx, &Array::from(&[2, 0, 2]), None, Negative::Error)?;
/// let weights = Array::from(&[1.0f32, 1.0, 0.5]);
/// let sums = GroupReduce::new(&x, &targets).index(&sources).weights(&weights).to_vec::<f32>(&ctx)?;
/// assert_eq!(sums, [2.0, 0.0, 3.0]);
/// # Ok::<(), rowcl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct GroupReduce<'a> {
    x: &'a Array<'a>,
    ids: Ids<'a>,
    count: Option<usize>,
    op: Op,
    axis: isize,
    index: Option<Ids<'a>>,
    negative: Negative,
    weights: Option<&'a Array<'a>>,
    scores: Option<&'a Array<'a>>,
    empty: Value<'a>,
    ddof: u32,
    nan: Nan,
    min_count: usize,
    accumulate: bool,
    alpha: f64,
}

impl<'a> GroupReduce<'a> {
    /// Sums the rows of `x` by their `ids`, which are (terms,).
    pub fn new(x: &'a Array<'a>, ids: impl Into<Ids<'a>>) -> Self {
        Self {
            x,
            ids: ids.into(),
            count: None,
            op: Op::Sum,
            axis: 0,
            index: None,
            negative: Negative::Error,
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
        /// The number of groups, which [`output`](Operation::output) needs unless the ids are [`Groups`].
        /// [`Ids::count`] finds it. Without it, a run takes the output's.
        count: impl Into<Option<usize>>;
        /// As [`SpanReduce::op`](super::SpanReduce::op).
        op: Op;
        /// The axis of the terms. Default 0.
        axis: isize;
        /// `Error`, the default; or `Skip`, which leaves out the terms whose id or index is negative.
        negative: Negative;
        /// They multiply the terms of a sum or a mean. They are (terms,), or (terms, heads) where the axis of `x`
        /// after its rows has the heads.
        weights: impl Into<Option<&'a Array<'a>>>;
        /// Their softmax within each group weights a mean. They have the shapes that weights can.
        scores: impl Into<Option<&'a Array<'a>>>;
        /// As [`SpanReduce::empty`](super::SpanReduce::empty).
        empty: impl Into<Value<'a>>;
        /// As [`SpanReduce::ddof`](super::SpanReduce::ddof).
        ddof: u32;
        /// As [`SpanReduce::nan`](super::SpanReduce::nan).
        nan: Nan;
        /// As [`SpanReduce::min_count`](super::SpanReduce::min_count).
        min_count: usize;
        /// As [`SpanReduce::accumulate`](super::SpanReduce::accumulate).
        accumulate: bool;
        /// As [`SpanReduce::alpha`](super::SpanReduce::alpha).
        alpha: f64;
    }

    /// Term j is then row `index[j]` of `x`. With [`Groups`], the gradient sorts nothing.
    pub fn index(self, index: impl Into<Ids<'a>>) -> Self {
        Self { index: Some(index.into()), ..self }
    }

    /// As [`SpanReduce::run_with_winners`](super::SpanReduce::run_with_winners). A position is a term's.
    pub fn run_with_winners(&self, ctx: &Context, out: &mut ArrayMut, winners: Option<&mut ArrayMut>) -> Result<()> {
        let x = self.x.argument("x", ctx)?;
        let out = out.argument("out", ctx)?;
        let winners = optional_output(winners, "winners", ctx)?;
        self.expect_count(&out)?;
        ctx.with(|core| {
            let reduction = Reduction {
                scaled: Scaled { op: self.op.reducing(), alpha: self.alpha },
                accumulate: self.accumulate,
                axis: Some(self.axis as i64),
                empty: self.empty.bits("empty", out.dtype)?,
            };
            self.with_terms(ctx, |grouped| group_reduce(core, &x, grouped, &out, winners.as_ref(), reduction))
        })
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
        ensure!(self.alpha == 1.0 && !self.accumulate, Value, "a gradient takes neither alpha nor accumulate");
        self.expect_count(views.grad_and_x().0)?;
        let op = self.op.reducing();
        let axis = Some(self.axis as i64);
        ctx.with(|core| {
            self.with_terms(ctx, |grouped| {
                group_reduce_grad(core, views.grad_and_x(), grouped, views.wanted(), op, axis)
            })
        })
    }

    /// The shape and type of the gradient for the weights or scores. The shape is their own.
    pub fn factor_gradient_output(&self) -> Result<(Shape, DType)> {
        let factors = self.weights.or(self.scores).ok_or_else(|| error!(Value, "there are no weights or scores"))?;
        Ok((factors.shape(), factor_gradient_type(self.x, Some(factors))))
    }

    /// `results` has a row for each group.
    fn expect_count(&self, results: &View) -> Result<()> {
        let Some(count) = self.count else { return Ok(()) };
        results.expect_shape(&results::with_extent(&self.x.named("x"), self.axis as i64, signed("count", count)?)?)
    }

    fn with_terms(&self, ctx: &Context, body: impl FnOnce(Grouped) -> Result<()>) -> Result<()> {
        let index = self.index.map(|index| index.argument("index", ctx)).transpose()?;
        body(Grouped {
            ids: self.ids.argument("ids", ctx)?.in_core(),
            index: index.as_ref().map(NamedIds::in_core),
            weights: optional(self.weights, "weights", ctx)?.as_ref(),
            scores: optional(self.scores, "scores", ctx)?.as_ref(),
            ddof: self.ddof,
            gaps: gaps(self.nan, self.min_count)?,
            negative: self.negative,
        })
    }
}

impl Sealed for GroupReduce<'_> {}

impl Operation for GroupReduce<'_> {
    fn output(&self) -> Result<(Shape, DType)> {
        let count = match (self.count, self.ids) {
            (Some(count), _) => signed("count", count)?,
            (None, Ids::Groups(groups)) => groups.0.count,
            (None, Ids::Array(_)) => return Err(error!(Value("count"), "count must be given, or the ids be Groups")),
        };
        core::expect_count(count)?;
        let shape = results::with_extent(&self.x.named("x"), self.axis as i64, count)?;
        Ok((Shape::of_result(&shape)?, reduced(self.op.reducing(), self.x.dtype(), self.weights.map(Array::dtype))))
    }

    fn run(&self, ctx: &Context, out: &mut ArrayMut) -> Result<()> {
        self.run_with_winners(ctx, out, None)
    }
}

/// The softmax of each feature within each group, in the shape of `x`. Terms of no group give 0.
///
/// ```
/// use rowcl::{Array, Context, GroupSoftmax, Operation};
///
/// let (x, ids) = (Array::from(&[3.0f32, 7.0, 3.0]), Array::from(&[1, 0, 1]));
/// assert_eq!(GroupSoftmax::new(&x, &ids).to_vec::<f32>(&Context::new()?)?, [0.5, 1.0, 0.5]);
/// # Ok::<(), rowcl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct GroupSoftmax<'a> {
    x: &'a Array<'a>,
    ids: Ids<'a>,
    count: Option<usize>,
    axis: isize,
    negative: Negative,
}

impl<'a> GroupSoftmax<'a> {
    /// Normalises the rows of `x` by their `ids`, which are (terms,).
    pub fn new(x: &'a Array<'a>, ids: impl Into<Ids<'a>>) -> Self {
        Self { x, ids: ids.into(), count: None, axis: 0, negative: Negative::Error }
    }

    setters! {
        /// The number of groups. Without it, a run on an array of ids waits to find the largest.
        count: impl Into<Option<usize>>;
        /// The axis of the terms. Default 0.
        axis: isize;
        /// `Error`, the default; or `Skip`, with which a term with a negative id is of no group.
        negative: Negative;
    }

    /// As [`SpanSoftmax::gradient`](super::SpanSoftmax::gradient).
    pub fn gradient(&self, ctx: &Context, grad: &Array, softmax: &Array, out: &mut ArrayMut) -> Result<()> {
        self.normalise(ctx, &grad.argument("grad", ctx)?, Some(&softmax.argument("softmax", ctx)?), out)
    }

    fn normalise(&self, ctx: &Context, x: &View, softmax: Option<&View>, out: &mut ArrayMut) -> Result<()> {
        let ids = self.ids.argument("ids", ctx)?;
        let out = out.argument("out", ctx)?;
        let count = self.count.map(|count| signed("count", count)).transpose()?;
        let grouped = Grouped::plain(ids.in_core(), self.negative);
        ctx.with(|core| group_softmax(core, x, softmax, (grouped, count), &out, Some(self.axis as i64)))
    }
}

impl Sealed for GroupSoftmax<'_> {}

impl Operation for GroupSoftmax<'_> {
    fn output(&self) -> Result<(Shape, DType)> {
        Ok((self.x.shape(), reduced(Op::Mean.reducing(), self.x.dtype(), None)))
    }

    fn run(&self, ctx: &Context, out: &mut ArrayMut) -> Result<()> {
        self.normalise(ctx, &self.x.argument("x", ctx)?, None, out)
    }
}
