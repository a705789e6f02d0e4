//! Rows: the slices along one axis.

use super::array::{Array, ArrayMut};
use super::context::Context;
use super::groups::Ids;
use super::layout::Shape;
use super::operation::{Op, Operation, Sealed, setters};
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::dtype::DType;
use crate::kernel::rows::Negative;
use crate::ops::results;
use crate::ops::rows::{along, gather, scatter};

/// `out[i] op= alpha * src[index[i]]`.
///
/// The shape of `index`, which may have any rank, takes the place of the axis. A plain copy moves any type, bit
/// for bit.
///
/// ```
/// use rowcl::{Array, Context, GatherRows, Negative, Operation};
///
/// let table = Array::from_slice(&[1.0f32, 2.0, 3.0, 4.0], [2, 2])?;
/// let index = Array::from(&[1, -1]);
/// let rows = GatherRows::new(&table, &index).negative(Negative::Zero).to_vec::<f32>(&Context::new()?)?;
/// assert_eq!(rows, [3.0, 4.0, 0.0, 0.0]);
/// # Ok::<(), rowcl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct GatherRows<'a> {
    src: &'a Array<'a>,
    index: Ids<'a>,
    axis: isize,
    op: Op,
    alpha: f64,
    negative: Negative,
}

impl<'a> GatherRows<'a> {
    /// Copies the rows of `src` that `index` names. [`Groups`](super::Groups) are not checked again.
    #[inline]
    pub fn new(src: &'a Array<'a>, index: impl Into<Ids<'a>>) -> Self {
        Self { src, index: index.into(), axis: 0, op: Op::Copy, alpha: 1.0, negative: Negative::Error }
    }

    setters! {
        /// The axis that the index names. Default 0.
        axis: isize;
        /// `Copy`, the default; or `Add` or `Mul`, which build on what the output holds.
        op: Op;
        /// Scales the source. It must be whole for integers, and 1 for `Mul`, `Min` and `Max`. Default 1.
        alpha: f64;
        /// What a negative index means. By default it is an error.
        negative: Negative;
    }
}

impl Sealed for GatherRows<'_> {}

impl Operation for GatherRows<'_> {
    #[inline]
    fn output(&self) -> Result<(Shape, DType)> {
        let of_index = |index: &View| results::of_gather(&self.src.named("src"), index, self.axis as i64);
        let shape = match self.index {
            Ids::Array(index) => of_index(&index.named("index")),
            Ids::Groups(groups) => of_index(&View::absent(&groups.0.shape)),
        }?;
        Ok((Shape::of(&shape), self.src.dtype()))
    }

    #[inline]
    fn run(&self, ctx: &Context, out: &mut ArrayMut) -> Result<()> {
        let src = self.src.argument("src", ctx)?;
        let out = out.argument("out", ctx)?;
        let axis = self.axis as i64;
        let scaled = self.op.scaled(self.alpha);
        ctx.with(|core| match self.index {
            Ids::Array(index) => {
                gather::gather_rows(core, [&src, &index.argument("index", ctx)?, &out], axis, scaled, self.negative)
            }
            Ids::Groups(groups) => gather::gather_groups(core, [&src, &out], &groups.0, axis, scaled, self.negative),
        })
    }
}

/// `dst[index[i]] op= alpha * src[i]`, with the same bits on every device.
///
/// `src` broadcasts to the shape that a gather would give. Rows that no index names are untouched.
///
/// ```
/// use rowcl::{Array, ArrayMut, Context, Op, ScatterRows};
///
/// let mut totals = [0.0f32; 3];
/// ScatterRows::new(&Array::from(&[2, 0, 2]), &Array::from(&[1.0f32, 2.0, 4.0]))
///     .op(Op::Add)
///     .run(&Context::new()?, &mut ArrayMut::from(&mut totals))?;
/// assert_eq!(totals, [2.0, 0.0, 5.0]);
/// # Ok::<(), rowcl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct ScatterRows<'a> {
    index: Ids<'a>,
    src: &'a Array<'a>,
    axis: isize,
    op: Op,
    alpha: f64,
    negative: Negative,
}

impl<'a> ScatterRows<'a> {
    /// Copies the rows of `src` to those that `index` names. With [`Groups`](super::Groups) it sorts nothing.
    #[inline]
    pub fn new(index: impl Into<Ids<'a>>, src: &'a Array<'a>) -> Self {
        Self { index: index.into(), src, axis: 0, op: Op::Copy, alpha: 1.0, negative: Negative::Error }
    }

    setters! {
        /// The axis that the index names. Default 0.
        axis: isize;
        /// What becomes of duplicate indexes. `Copy`, the default, keeps the last. `Add`, `Min` and `Max`
        /// combine them all with the destination. `Mean` replaces the row by the mean of its terms.
        op: Op;
        /// Scales the source. It must be whole for integers, and 1 for `Mul`, `Min` and `Max`. Default 1.
        alpha: f64;
        /// What a negative index means. By default it is an error.
        negative: Negative;
    }

    /// Changes `dst` in place.
    pub fn run(&self, ctx: &Context, dst: &mut ArrayMut) -> Result<()> {
        let dst = dst.argument("dst", ctx)?;
        let src = self.src.argument("src", ctx)?;
        let axis = self.axis as i64;
        let scaled = self.op.scaled(self.alpha);
        ctx.with(|core| match self.index {
            Ids::Array(index) => {
                scatter::scatter_rows(core, [&dst, &index.argument("index", ctx)?, &src], axis, scaled, self.negative)
            }
            Ids::Groups(groups) => scatter::scatter_groups(core, &dst, &groups.0, &src, axis, scaled, self.negative),
        })
    }
}

/// `dst op= alpha * src`, where `src` broadcasts to `dst`.
///
/// This also converts types, and moves strided arrays between the host and a device.
///
/// ```
/// use rowcl::{Array, ArrayMut, Context, CopyRows, Op};
///
/// let mut dst = [1.0f32, 1.0];
/// let src = Array::from(&[2, 3]);
/// CopyRows::new(&src).op(Op::Add).alpha(0.5).run(&Context::new()?, &mut ArrayMut::from(&mut dst))?;
/// assert_eq!(dst, [2.0, 2.5]);
/// # Ok::<(), rowcl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct CopyRows<'a> {
    src: &'a Array<'a>,
    op: Op,
    alpha: f64,
}

impl<'a> CopyRows<'a> {
    /// Copies `src`.
    pub fn new(src: &'a Array<'a>) -> Self {
        Self { src, op: Op::Copy, alpha: 1.0 }
    }

    setters! {
        /// `Copy`, the default, `Add` or `Mul`.
        op: Op;
        /// Scales the source. It must be whole for integers, and 1 for `Mul`, `Min` and `Max`. Default 1.
        alpha: f64;
    }

    /// Changes `dst` in place.
    pub fn run(&self, ctx: &Context, dst: &mut ArrayMut) -> Result<()> {
        let dst = dst.argument("dst", ctx)?;
        let src = self.src.argument("src", ctx)?;
        ctx.with(|core| gather::copy_rows(core, &dst, &src, self.op.scaled(self.alpha)))
    }
}

/// Picks single elements of `x` along an axis, as NumPy's `take_along_axis` does.
///
/// `index` has the rank of `x`, and they broadcast on every other axis. A negative index counts from the end.
///
/// ```
/// use rowcl::{Array, Context, Operation, TakeAlongAxis};
///
/// let x = Array::from_slice(&[1, 2, 3, 4], [2, 2])?;
/// let index = Array::from_slice(&[1, 0], [2, 1])?;
/// assert_eq!(TakeAlongAxis::new(&x, &index, 1).to_vec::<i32>(&Context::new()?)?, [2, 3]);
/// # Ok::<(), rowcl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct TakeAlongAxis<'a> {
    x: &'a Array<'a>,
    index: &'a Array<'a>,
    axis: isize,
}

impl<'a> TakeAlongAxis<'a> {
    /// Picks from `x` along `axis`.
    pub fn new(x: &'a Array<'a>, index: &'a Array<'a>, axis: isize) -> Self {
        Self { x, index, axis }
    }
}

impl Sealed for TakeAlongAxis<'_> {}

impl Operation for TakeAlongAxis<'_> {
    fn output(&self) -> Result<(Shape, DType)> {
        let shape = results::of_take_along_axis(&self.x.named("x"), &self.index.named("index"), self.axis as i64)?;
        Ok((Shape::of(&shape), self.x.dtype()))
    }

    fn run(&self, ctx: &Context, out: &mut ArrayMut) -> Result<()> {
        let x = self.x.argument("x", ctx)?;
        let index = self.index.argument("index", ctx)?;
        let out = out.argument("out", ctx)?;
        ctx.with(|core| along::take_along_axis(core, &x, &index, self.axis as i64, &out))
    }
}

/// The reverse of [`TakeAlongAxis`]. `src` broadcasts to the shape that it would give.
///
/// ```
/// use rowcl::{Array, ArrayMut, Context, PutAlongAxis};
///
/// let mut one_hot = [0u8; 4];
/// PutAlongAxis::new(&Array::from_slice(&[1, 0], [2, 1])?, &Array::scalar(&1u8), 1)
///     .run(&Context::new()?, &mut ArrayMut::from_slice(&mut one_hot, [2, 2])?)?;
/// assert_eq!(one_hot, [0, 1, 1, 0]);
/// # Ok::<(), rowcl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct PutAlongAxis<'a> {
    index: &'a Array<'a>,
    src: &'a Array<'a>,
    axis: isize,
    op: Op,
}

impl<'a> PutAlongAxis<'a> {
    /// Copies `src` to the places along `axis` that `index` names.
    pub fn new(index: &'a Array<'a>, src: &'a Array<'a>, axis: isize) -> Self {
        Self { index, src, axis, op: Op::Copy }
    }

    setters! {
        /// As [`ScatterRows::op`].
        op: Op;
    }

    /// Changes `dst` in place.
    pub fn run(&self, ctx: &Context, dst: &mut ArrayMut) -> Result<()> {
        let dst = dst.argument("dst", ctx)?;
        let index = self.index.argument("index", ctx)?;
        let src = self.src.argument("src", ctx)?;
        ctx.with(|core| along::put_along_axis(core, [&dst, &index, &src], self.axis as i64, self.op.scaled(1.0).op))
    }
}
