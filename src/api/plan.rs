//! Row plans.

use std::fmt;

use super::array::{Array, ArrayMut};
use super::context::Context;
use super::layout::{Shape, signed};
use super::operation::{Op, Operation, Sealed, setters};
use crate::error::{Result, error, try_collect};
use crate::kernel::dtype::DType;
use crate::kernel::rows::Negative;
use crate::ops::results;
use crate::ops::rows::plan;

/// An index that is checked, split into runs and uploaded once, for many gathers and scatters. It never changes.
///
/// [`PlanGather`] has an example.
pub struct RowPlan(plan::RowPlan);

impl RowPlan {
    /// Plans for matrices with `row_counts` rows. It always waits.
    ///
    /// `index` is (n,) rows of one matrix, or (n, 2) pairs of matrix and row. A pair is negative if either half
    /// is, and pairs do not wrap.
    pub fn new(ctx: &Context, index: &Array, row_counts: &[usize], negative: Negative) -> Result<Self> {
        let index = index.argument("index", ctx)?;
        let heights = try_collect(row_counts.iter().map(|&count| signed("row_counts", count)))?;
        ctx.with(|core| plan::RowPlan::new(core, &index, &heights, negative)).map(Self)
    }

    /// The rows of each matrix.
    pub fn row_counts(&self) -> impl ExactSizeIterator<Item = usize> {
        self.0.heights.iter().map(|&height| height as usize)
    }

    /// What its negative indexes mean.
    pub fn negative(&self) -> Negative {
        self.0.negative
    }

    /// What the planner chose, for a person to read. The wording may change between releases.
    pub fn describe(&self) -> &str {
        &self.0.description
    }
}

impl fmt::Debug for RowPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RowPlan").field(&self.describe()).finish()
    }
}

/// [`GatherRows`](super::GatherRows) by a plan, from any number of matrices.
///
/// ```
/// use rowcl::{Array, Context, Negative, Operation, PlanGather, RowPlan};
///
/// let ctx = Context::new()?;
/// let pairs = Array::from_slice(&[0, 2, 1, 0], [2, 2])?;
/// let plan = RowPlan::new(&ctx, &pairs, &[3, 2], Negative::Error)?;
/// let matrices = [Array::from(&[1, 2, 3]), Array::from(&[4, 5])];
/// assert_eq!(PlanGather::new(&plan, &matrices).to_vec::<i32>(&ctx)?, [3, 4]);
/// # Ok::<(), rowcl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct PlanGather<'a> {
    plan: &'a RowPlan,
    srcs: &'a [Array<'a>],
    op: Op,
    alpha: f64,
}

impl<'a> PlanGather<'a> {
    /// Copies from `srcs`, which have the planned heights.
    pub fn new(plan: &'a RowPlan, srcs: &'a [Array<'a>]) -> Self {
        Self { plan, srcs, op: Op::Copy, alpha: 1.0 }
    }

    setters! {
        /// As [`GatherRows::op`](super::GatherRows::op).
        op: Op;
        /// Scales the source. It must be whole for integers, and 1 for `Mul`, `Min` and `Max`. Default 1.
        alpha: f64;
    }
}

impl Sealed for PlanGather<'_> {}

impl Operation for PlanGather<'_> {
    fn output(&self) -> Result<(Shape, DType)> {
        let unknown = || error!(Value("srcs"), "without a source the shape of a row is unknown, so out must be given");
        let first = self.srcs.first().ok_or_else(unknown)?;
        let dtype = self.srcs.iter().try_fold(first.dtype(), |common, src| common.common(src.dtype()));
        let dtype = dtype.ok_or_else(|| error!(Type("srcs"), "no type holds all of srcs"))?;
        Ok((Shape::of_result(&results::with_extent(&first.named("srcs"), 0, self.plan.0.entries)?)?, dtype))
    }

    fn run(&self, ctx: &Context, out: &mut ArrayMut) -> Result<()> {
        ctx.expect_home_of("plan", &self.plan.0.context)?;
        let srcs = try_collect(self.srcs.iter().map(|src| src.argument("srcs", ctx)))?;
        let out = out.argument("out", ctx)?;
        ctx.with(|_| self.plan.0.gather(&srcs, &out, self.op.scaled(self.alpha)))
    }
}

/// [`ScatterRows`](super::ScatterRows) by a plan, into any number of matrices, with the same bits.
///
/// ```
/// use rowcl::{Array, ArrayMut, Context, Negative, Op, PlanScatter, RowPlan};
///
/// let ctx = Context::new()?;
/// let plan = RowPlan::new(&ctx, &Array::from(&[1, 1]), &[2], Negative::Error)?;
/// let mut totals = [0, 0];
/// PlanScatter::new(&plan, &Array::from(&[3, 4])).op(Op::Add).run(&ctx, &mut [ArrayMut::from(&mut totals)])?;
/// assert_eq!(totals, [0, 7]);
/// # Ok::<(), rowcl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct PlanScatter<'a> {
    plan: &'a RowPlan,
    src: &'a Array<'a>,
    op: Op,
    alpha: f64,
}

impl<'a> PlanScatter<'a> {
    /// Copies from `src`, which has a row for each entry of the plan.
    pub fn new(plan: &'a RowPlan, src: &'a Array<'a>) -> Self {
        Self { plan, src, op: Op::Copy, alpha: 1.0 }
    }

    setters! {
        /// As [`ScatterRows::op`](super::ScatterRows::op).
        op: Op;
        /// Scales the source. It must be whole for integers, and 1 for `Mul`, `Min` and `Max`. Default 1.
        alpha: f64;
    }

    /// Changes `dsts` in place. They have the planned heights and one type, and may not overlap each other.
    pub fn run(&self, ctx: &Context, dsts: &mut [ArrayMut]) -> Result<()> {
        ctx.expect_home_of("plan", &self.plan.0.context)?;
        let dsts = try_collect(dsts.iter_mut().map(|dst| dst.argument("dsts", ctx)))?;
        let src = self.src.argument("src", ctx)?;
        ctx.with(|_| self.plan.0.scatter(&dsts, &src, self.op.scaled(self.alpha)))
    }
}
