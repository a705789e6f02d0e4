//! Masks. They broadcast by NumPy's rules, so a mask of rows has shape (N, 1). Any value but zero is true.

use super::array::{Array, ArrayMut, optional_output};
use super::context::Context;
use super::element::Number;
use super::layout::{Shape, signed};
use super::operation::{Operation, Sealed, new_vec};
use crate::error::{Result, error};
use crate::kernel::dtype::DType;
use crate::ops::mask::{choose, compact};
use crate::ops::results;

/// `a` where `cond` is true and `b` elsewhere, bit for bit. All three broadcast to the output.
///
/// With a mask of rows, only the chosen row is read.
///
/// ```
/// use rowcl::{Array, Context, Operation, Where};
///
/// let rows = Array::from_slice(&[true, false], [2, 1])?;
/// let x = Array::from_slice(&[1, 2, 3, 4], [2, 2])?;
/// assert_eq!(Where::new(&rows, &x, &Array::scalar(&0)).to_vec::<i32>(&Context::new()?)?, [1, 2, 0, 0]);
/// # Ok::<(), rowcl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Where<'a> {
    cond: &'a Array<'a>,
    a: &'a Array<'a>,
    b: &'a Array<'a>,
}

impl<'a> Where<'a> {
    /// Chooses between `a` and `b`.
    pub fn new(cond: &'a Array<'a>, a: &'a Array<'a>, b: &'a Array<'a>) -> Self {
        Self { cond, a, b }
    }
}

impl Sealed for Where<'_> {}

impl Operation for Where<'_> {
    fn output(&self) -> Result<(Shape, DType)> {
        let shape = results::of_where(&self.cond.named("cond"), &self.a.named("a"), &self.b.named("b"))?;
        let [a, b] = [self.a.dtype(), self.b.dtype()];
        let dtype = a.common(b).ok_or_else(|| error!(Type, "a has type {a} and b has {b}, and no type holds both"))?;
        Ok((Shape::of_result(&shape)?, dtype))
    }

    fn run(&self, ctx: &Context, out: &mut ArrayMut) -> Result<()> {
        let cond = self.cond.argument("cond", ctx)?;
        let a = self.a.argument("a", ctx)?;
        let b = self.b.argument("b", ctx)?;
        let out = out.argument("out", ctx)?;
        ctx.with(|core| choose::select_where(core, &cond, &a, &b, &out))
    }
}

/// Copies `src` into the same places of a destination, where `cond` is true. Both broadcast to it.
///
/// With a mask of rows, the other rows are not touched.
///
/// ```
/// use rowcl::{Array, ArrayMut, AssignWhere, Context};
///
/// let mut dst = [0, 0, 0];
/// AssignWhere::new(&Array::from(&[false, true, true]), &Array::from(&[10, 20, 30]))
///     .run(&Context::new()?, &mut ArrayMut::from(&mut dst))?;
/// assert_eq!(dst, [0, 20, 30]);
/// # Ok::<(), rowcl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct AssignWhere<'a> {
    cond: &'a Array<'a>,
    src: &'a Array<'a>,
}

impl<'a> AssignWhere<'a> {
    /// Takes from `src` where `cond` is true.
    pub fn new(cond: &'a Array<'a>, src: &'a Array<'a>) -> Self {
        Self { cond, src }
    }

    /// Changes `dst` in place.
    pub fn run(&self, ctx: &Context, dst: &mut ArrayMut) -> Result<()> {
        let dst = dst.argument("dst", ctx)?;
        let cond = self.cond.argument("cond", ctx)?;
        let src = self.src.argument("src", ctx)?;
        ctx.with(|core| choose::assign_where(core, &dst, &cond, &src))
    }
}

/// Fills the selected elements of a destination from the front of `src`, both in row-major order.
///
/// `mask` broadcasts to the destination. `src` has any shape, and too few elements in it is an error.
///
/// ```
/// use rowcl::{Array, ArrayMut, Context, MaskedScatter};
///
/// let mut dst = [0, 0, 0];
/// MaskedScatter::new(&Array::from(&[false, true, true]), &Array::from(&[10, 20, 30]))
///     .run(&Context::new()?, &mut ArrayMut::from(&mut dst))?;
/// assert_eq!(dst, [0, 10, 20]);
/// # Ok::<(), rowcl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct MaskedScatter<'a> {
    mask: &'a Array<'a>,
    src: &'a Array<'a>,
}

impl<'a> MaskedScatter<'a> {
    /// Uses up `src` where `mask` is true.
    pub fn new(mask: &'a Array<'a>, src: &'a Array<'a>) -> Self {
        Self { mask, src }
    }

    /// Changes `dst` in place.
    pub fn run(&self, ctx: &Context, dst: &mut ArrayMut) -> Result<()> {
        let dst = dst.argument("dst", ctx)?;
        let mask = self.mask.argument("mask", ctx)?;
        let src = self.src.argument("src", ctx)?;
        ctx.with(|core| compact::masked_scatter(core, &dst, &mask, &src))
    }
}

/// An operation whose result is as long as what a mask selects.
pub trait Selection: Sealed {
    /// The shape and type of an output that has room for `count` selected items.
    fn output(&self, count: usize) -> Result<(Shape, DType)>;

    /// Packs the selection into the front of `out`, and writes its length to `count`, which is one `i32` or
    /// `i64`. Either may be left out. With both on a device, the host need not wait.
    ///
    /// If `out` has too little room, it is untouched, and the error is of the kind
    /// [`Capacity`](crate::ErrorKind::Capacity). `count` then has the room that is needed.
    fn run_into(&self, ctx: &Context, out: Option<&mut ArrayMut>, count: Option<&mut ArrayMut>) -> Result<()>;

    /// Packs the selection into the front of `out`, and returns its length.
    fn run(&self, ctx: &Context, out: &mut ArrayMut) -> Result<usize> {
        counting(|count| self.run_into(ctx, Some(out), Some(count)))
    }

    /// The length of the selection.
    fn count(&self, ctx: &Context) -> Result<usize> {
        counting(|count| self.run_into(ctx, None, Some(count)))
    }

    /// The selection as a new vector, in row-major order.
    fn to_vec<T: Number>(&self, ctx: &Context) -> Result<Vec<T>>
    where
        Self: Sized,
    {
        new_vec(self.output(self.count(ctx)?)?.0, |out| self.run_into(ctx, Some(out), None))
    }
}

fn counting(run: impl FnOnce(&mut ArrayMut) -> Result<()>) -> Result<usize> {
    let mut count = 0i64;
    run(&mut ArrayMut::scalar(&mut count))?;
    Ok(count as usize)
}

fn list_of(count: usize) -> Result<Shape> {
    Shape::of_result(&[signed("count", count)?])
}

/// The elements of `x` where `mask` is true, in row-major order. The two broadcast together, and the output
/// has the type of `x`.
///
/// ```
/// use rowcl::{Array, Context, MaskedSelect, Selection};
///
/// let (x, mask) = (Array::from(&[4, 5, 6]), Array::from(&[true, false, true]));
/// assert_eq!(MaskedSelect::new(&x, &mask).to_vec::<i32>(&Context::new()?)?, [4, 6]);
/// # Ok::<(), rowcl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct MaskedSelect<'a> {
    x: &'a Array<'a>,
    mask: &'a Array<'a>,
}

impl<'a> MaskedSelect<'a> {
    /// Selects from `x`.
    pub fn new(x: &'a Array<'a>, mask: &'a Array<'a>) -> Self {
        Self { x, mask }
    }
}

impl Sealed for MaskedSelect<'_> {}

impl Selection for MaskedSelect<'_> {
    fn output(&self, count: usize) -> Result<(Shape, DType)> {
        Ok((list_of(count)?, self.x.dtype()))
    }

    fn run_into(&self, ctx: &Context, out: Option<&mut ArrayMut>, count: Option<&mut ArrayMut>) -> Result<()> {
        let x = self.x.argument("x", ctx)?;
        let mask = self.mask.argument("mask", ctx)?;
        let out = optional_output(out, "out", ctx)?;
        let count = optional_output(count, "count", ctx)?;
        ctx.with(|core| compact::masked_select(core, &x, &mask, out.as_ref(), count.as_ref()))
    }
}

/// The row-major positions at which `mask` is true, in ascending order.
///
/// ```
/// use rowcl::{Array, Context, FlatNonzero, Selection};
///
/// assert_eq!(FlatNonzero::new(&Array::from(&[0, 3, 0, 1])).to_vec::<usize>(&Context::new()?)?, [1, 3]);
/// # Ok::<(), rowcl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct FlatNonzero<'a> {
    mask: &'a Array<'a>,
}

impl<'a> FlatNonzero<'a> {
    /// Lists the true elements of `mask`.
    pub fn new(mask: &'a Array<'a>) -> Self {
        Self { mask }
    }
}

impl Sealed for FlatNonzero<'_> {}

impl Selection for FlatNonzero<'_> {
    fn output(&self, count: usize) -> Result<(Shape, DType)> {
        Ok((list_of(count)?, DType::I64))
    }

    fn run_into(&self, ctx: &Context, out: Option<&mut ArrayMut>, count: Option<&mut ArrayMut>) -> Result<()> {
        let mask = self.mask.argument("mask", ctx)?;
        let out = optional_output(out, "out", ctx)?;
        let count = optional_output(count, "count", ctx)?;
        ctx.with(|core| compact::flatnonzero(core, &mask, out.as_ref(), count.as_ref()))
    }
}

/// The slices of `x` along an axis at which `mask`, as long as that axis, is true.
///
/// ```
/// use rowcl::{Array, Compress, Context, Selection};
///
/// let x = Array::from_slice(&[1, 2, 3, 4, 5, 6], [2, 3])?;
/// let columns = Compress::new(&Array::from(&[true, false, true]), &x, 1).to_vec::<i32>(&Context::new()?)?;
/// assert_eq!(columns, [1, 3, 4, 6]);
/// # Ok::<(), rowcl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Compress<'a> {
    mask: &'a Array<'a>,
    x: &'a Array<'a>,
    axis: isize,
}

impl<'a> Compress<'a> {
    /// Selects from `x` along `axis`.
    pub fn new(mask: &'a Array<'a>, x: &'a Array<'a>, axis: isize) -> Self {
        Self { mask, x, axis }
    }
}

impl Sealed for Compress<'_> {}

impl Selection for Compress<'_> {
    fn output(&self, count: usize) -> Result<(Shape, DType)> {
        let shape = results::with_extent(&self.x.named("x"), self.axis as i64, signed("count", count)?)?;
        Ok((Shape::of_result(&shape)?, self.x.dtype()))
    }

    fn run_into(&self, ctx: &Context, out: Option<&mut ArrayMut>, count: Option<&mut ArrayMut>) -> Result<()> {
        let mask = self.mask.argument("mask", ctx)?;
        let x = self.x.argument("x", ctx)?;
        let out = optional_output(out, "out", ctx)?;
        let count = optional_output(count, "count", ctx)?;
        ctx.with(|core| compact::compress(core, [&mask, &x], self.axis as i64, out.as_ref(), count.as_ref()))
    }
}
