//! The best few of each span or group.

use super::array::{Array, ArrayMut};
use super::context::Context;
use super::groups::Ids;
use super::layout::{Shape, signed};
use super::operation::setters;
use crate::error::{Result, error};
use crate::kernel::dtype::DType;
use crate::kernel::rows::Negative;
use crate::ops::group::terms::Grouped;
use crate::ops::group::top_k::group_top_k;
use crate::ops::results;
use crate::ops::span::top_k::{Best, ranked_length, span_top_k};

/// Names the arrays that both operations have.
fn with_best(
    ctx: &Context,
    (x, k, largest): (&Array, usize, bool),
    values: &mut ArrayMut,
    positions: &mut ArrayMut,
    body: impl FnOnce(Best) -> Result<()>,
) -> Result<()> {
    body(Best {
        x: &x.argument("x", ctx)?,
        k: signed("k", k)?,
        largest,
        values: &values.argument("values", ctx)?,
        positions: &positions.argument("positions", ctx)?,
    })
}

/// The `k` largest terms of each span, with the best first, in the order and with the ties of
/// [`TopK`](super::TopK).
///
/// `x` is (length,), and positions count from its start. A span with fewer terms is filled up with the position -1,
/// and the value of an empty max, or for the smallest, of an empty min.
///
/// ```
/// use rowcl::{Array, ArrayMut, Context, SpanTopK};
///
/// let (mut values, mut positions) = ([0u8; 4], [0i64; 4]);
/// SpanTopK::new(&Array::from(&[4u8, 9, 1, 7]), &Array::from(&[0, 3]), &Array::from(&[3, 4]), 2).run(
///     &Context::new()?,
///     &mut ArrayMut::from_slice(&mut values, [2, 2])?,
///     &mut ArrayMut::from_slice(&mut positions, [2, 2])?,
/// )?;
/// assert_eq!((values, positions), ([9, 4, 7, 0], [1, 0, 3, -1]));
/// # Ok::<(), rowcl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct SpanTopK<'a> {
    x: &'a Array<'a>,
    starts: &'a Array<'a>,
    ends: &'a Array<'a>,
    k: usize,
    largest: bool,
}

impl<'a> SpanTopK<'a> {
    /// `starts` and `ends` are (spans,). The spans may overlap, and come in any order.
    pub fn new(x: &'a Array<'a>, starts: &'a Array<'a>, ends: &'a Array<'a>, k: usize) -> Self {
        Self { x, starts, ends, k, largest: true }
    }

    setters! {
        /// With false, it finds the smallest.
        largest: bool;
    }

    /// The shape of both results, and the type of the values.
    pub fn output(&self) -> Result<(Shape, DType)> {
        let x = self.x.named("x");
        ranked_length(&x)?;
        let spans = results::of_span_reduce(&x, [&self.starts.named("starts"), &self.ends.named("ends")], None)?;
        Ok((Shape::of_result(&[spans[0], signed("k", self.k)?])?, self.x.dtype()))
    }

    /// `positions` has `i32` or `i64`.
    pub fn run(&self, ctx: &Context, values: &mut ArrayMut, positions: &mut ArrayMut) -> Result<()> {
        let spans = [&self.starts.argument("starts", ctx)?, &self.ends.argument("ends", ctx)?];
        with_best(ctx, (self.x, self.k, self.largest), values, positions, |best| {
            ctx.with(|core| span_top_k(core, best, spans))
        })
    }
}

/// The `k` largest terms of each group, as [`SpanTopK`] finds those of a span.
///
/// ```
/// use rowcl::{Array, ArrayMut, Context, GroupTopK};
///
/// let (mut values, mut positions) = ([0; 2], [0; 2]);
/// GroupTopK::new(&Array::from(&[4, 9, 1, 7]), &Array::from(&[1, 0, 1, 0]), 1).run(
///     &Context::new()?,
///     &mut ArrayMut::from_slice(&mut values, [2, 1])?,
///     &mut ArrayMut::from_slice(&mut positions, [2, 1])?,
/// )?;
/// assert_eq!((values, positions), ([9, 4], [1, 0]));
/// # Ok::<(), rowcl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct GroupTopK<'a> {
    x: &'a Array<'a>,
    ids: Ids<'a>,
    k: usize,
    count: Option<usize>,
    largest: bool,
    negative: Negative,
}

impl<'a> GroupTopK<'a> {
    /// `x` and `ids` are (terms,).
    pub fn new(x: &'a Array<'a>, ids: impl Into<Ids<'a>>, k: usize) -> Self {
        Self { x, ids: ids.into(), k, count: None, largest: true, negative: Negative::Error }
    }

    setters! {
        /// As [`GroupReduce::count`](super::GroupReduce::count).
        count: impl Into<Option<usize>>;
        /// With false, it finds the smallest.
        largest: bool;
        /// `Error`, the default; or `Skip`, with which a term with a negative id is of no group.
        negative: Negative;
    }

    /// The shape of both results, and the type of the values.
    pub fn output(&self) -> Result<(Shape, DType)> {
        let known = if let Ids::Groups(groups) = self.ids { Some(groups.count()) } else { None };
        let count =
            self.count.or(known).ok_or_else(|| error!(Value("count"), "count must be given, or the ids be Groups"))?;
        Ok((Shape::of_result(&[signed("count", count)?, signed("k", self.k)?])?, self.x.dtype()))
    }

    /// `positions` has `i32` or `i64`.
    pub fn run(&self, ctx: &Context, values: &mut ArrayMut, positions: &mut ArrayMut) -> Result<()> {
        let ids = self.ids.argument("ids", ctx)?;
        let grouped = Grouped::plain(ids.in_core(), self.negative);
        let count = self.count.map(|count| signed("count", count)).transpose()?;
        with_best(ctx, (self.x, self.k, self.largest), values, positions, |best| {
            ctx.with(|core| group_top_k(core, best, grouped, count))
        })
    }
}
