//! Running totals within spans and groups.

use super::array::{Array, ArrayMut};
use super::context::Context;
use super::groups::Ids;
use super::layout::{Shape, signed};
use super::operation::{Op, Operation, Sealed, setters};
use super::reduction::{GradientViews, Nan};
use crate::array::types::reduced;
use crate::error::Result;
use crate::kernel::dtype::DType;
use crate::kernel::rows::Negative;
use crate::ops::group::terms::Grouped;
use crate::ops::scan::{Runs, Scan, scan, scan_grad};

/// Declares what both scans have alike. Each has `with_runs`, which gives its spans or groups.
macro_rules! scanning {
    ($name:ident) => {
        impl $name<'_> {
            setters! {
                /// `Sum`, the default, `Prod`, `Max`, `Min`, `LogSumExp`, `Count` or `Last`.
                op: Op;
                /// Leaves each row's own term out of its result.
                exclusive: bool;
                /// Scans from the last term to the first.
                reverse: bool;
                /// Whether a NaN in `x` is left out. With that, `Last` fills each gap with the value before it.
                nan: Nan;
            }

            /// Given `grad` for the result, writes the gradient for `x`. A sum that skips nothing does not read `x`,
            /// which may then be an [outline](Array::outline).
            pub fn gradient(&self, ctx: &Context, grad: &Array, x_grad: &mut ArrayMut) -> Result<()> {
                let views = GradientViews::new(ctx, self.x, grad, Some(x_grad), None)?;
                let out = views.wanted().x.expect("the gradient for x");
                self.with_runs(ctx, |runs| {
                    ctx.with(|core| scan_grad(core, views.grad_and_x(), runs, self.in_core(), out))
                })
            }

            fn in_core(&self) -> Scan {
                Scan {
                    op: self.op.reducing(),
                    is_exclusive: self.exclusive,
                    is_reversed: self.reverse,
                    skips_nan: self.nan == Nan::Skip,
                    axis: Option::<isize>::from(self.axis).map(|axis| axis as i64),
                }
            }
        }

        impl Sealed for $name<'_> {}

        impl Operation for $name<'_> {
            fn output(&self) -> Result<(Shape, DType)> {
                Ok((self.x.shape(), reduced(self.op.reducing(), self.x.dtype(), None)))
            }

            fn run(&self, ctx: &Context, out: &mut ArrayMut) -> Result<()> {
                let x = self.x.argument("x", ctx)?;
                let out = out.argument("out", ctx)?;
                self.with_runs(ctx, |runs| ctx.with(|core| scan(core, &x, runs, self.in_core(), &out)))
            }
        }
    };
}

/// Gives each row the reduction of its span's terms up to that row, with the same bits, in the shape of `x`.
///
/// `x`, `starts` and `ends` are as in [`SpanReduce`](super::SpanReduce). The spans must ascend and not overlap, and
/// a row in none gets what an empty span gives.
///
/// ```
/// use rowcl::{Array, Context, Operation, SpanScan};
///
/// let x = Array::from(&[1.0f32, 2.0, 4.0, 8.0]);
/// let (starts, ends) = (Array::from(&[0, 2]), Array::from(&[2, 4]));
/// assert_eq!(SpanScan::new(&x, &starts, &ends).to_vec::<f32>(&Context::new()?)?, [1.0, 3.0, 4.0, 12.0]);
/// # Ok::<(), rowcl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct SpanScan<'a> {
    x: &'a Array<'a>,
    starts: &'a Array<'a>,
    ends: &'a Array<'a>,
    axis: Option<isize>,
    op: Op,
    exclusive: bool,
    reverse: bool,
    nan: Nan,
}

impl<'a> SpanScan<'a> {
    /// The running sum within each span.
    pub fn new(x: &'a Array<'a>, starts: &'a Array<'a>, ends: &'a Array<'a>) -> Self {
        Self { x, starts, ends, axis: None, op: Op::Sum, exclusive: false, reverse: false, nan: Nan::Propagate }
    }

    setters! {
        /// As [`SpanReduce::axis`](super::SpanReduce::axis).
        axis: impl Into<Option<isize>>;
    }

    fn with_runs(&self, ctx: &Context, body: impl FnOnce(Runs) -> Result<()>) -> Result<()> {
        body(Runs::Spans([&self.starts.argument("starts", ctx)?, &self.ends.argument("ends", ctx)?]))
    }
}

scanning!(SpanScan);

/// Gives each row the reduction of its group's terms up to that row, with the same bits, in the shape of `x`.
///
/// ```
/// use rowcl::{Array, Context, GroupScan, Op, Operation};
///
/// let ids = Array::from(&[7, 3, 7, 7]);
/// let numbering = GroupScan::new(&ids, &ids).op(Op::Count).exclusive(true);
/// assert_eq!(numbering.to_vec::<i64>(&Context::new()?)?, [0, 0, 1, 2]);
/// # Ok::<(), rowcl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct GroupScan<'a> {
    x: &'a Array<'a>,
    ids: Ids<'a>,
    count: Option<usize>,
    axis: isize,
    negative: Negative,
    op: Op,
    exclusive: bool,
    reverse: bool,
    nan: Nan,
}

impl<'a> GroupScan<'a> {
    /// The running sum of the rows of `x` with each of the `ids`, which are (terms,).
    pub fn new(x: &'a Array<'a>, ids: impl Into<Ids<'a>>) -> Self {
        Self {
            x,
            ids: ids.into(),
            count: None,
            axis: 0,
            negative: Negative::Error,
            op: Op::Sum,
            exclusive: false,
            reverse: false,
            nan: Nan::Propagate,
        }
    }

    setters! {
        /// The number of groups. Without it, a run on an array of ids waits to find the largest.
        count: impl Into<Option<usize>>;
        /// The axis of the terms. Default 0.
        axis: isize;
        /// `Error`, the default; or `Skip`, with which a term with a negative id gets what an empty group gives.
        negative: Negative;
    }

    fn with_runs(&self, ctx: &Context, body: impl FnOnce(Runs) -> Result<()>) -> Result<()> {
        let ids = self.ids.argument("ids", ctx)?;
        let count = self.count.map(|count| signed("count", count)).transpose()?;
        body(Runs::Groups(Grouped::plain(ids.in_core(), self.negative), count))
    }
}

scanning!(GroupScan);
