//! Rows and row plans.

use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;

use bytemuck::{Pod, Zeroable};

use super::array::{self, decode, rowcl_array};
use super::context::rowcl_context;
use super::handle::{self, Handle, Home, required, size, with};
use super::options::{self, Options, expect_reserved};
use super::status::rowcl_status;
use crate::error::{ensure, error};
use crate::{
    Array, CopyRows, Error, GatherRows, Ids, Negative, Op, Operation, PlanGather, PlanScatter, PutAlongAxis, Result,
    RowPlan, ScatterRows, TakeAlongAxis,
};

/// A negative index is `ROWCL_ERROR_INDEX`.
pub const ROWCL_NEGATIVE_ERROR: u32 = 0;
/// It counts from the end, as in NumPy.
pub const ROWCL_NEGATIVE_WRAP: u32 = 1;
/// Its entry is left out.
pub const ROWCL_NEGATIVE_SKIP: u32 = 2;
/// It gives a row of zeros in a gather that copies, and is left out elsewhere.
pub const ROWCL_NEGATIVE_ZERO: u32 = 3;

/// A copy with alpha = 1 moves any type, bit for bit. All else is arithmetic, on real types;
/// complex ones can only be added.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct rowcl_row_options {
    pub struct_size: u32,
    /// A `ROWCL_OP_*`. Default copy.
    pub op: u32,
    /// A `ROWCL_NEGATIVE_*`. Default error. A plan ignores it, having its own.
    pub negative: u32,
    pub reserved: u32,
    /// Scales the source; whole for integers, and 1 for mul, min and max. Default 1.
    pub alpha: f64,
    /// The axis that an index names, which may count from the end. Default 0, as a plan needs.
    pub axis: i64,
}

impl Options for rowcl_row_options {
    const FIRST_SIZE: usize = 24;

    fn defaults() -> Self {
        Self { alpha: 1.0, ..Self::zeroed() }
    }
}

pub(super) fn negative(code: u32) -> Result<Negative> {
    Ok(match code {
        ROWCL_NEGATIVE_ERROR => Negative::Error,
        ROWCL_NEGATIVE_WRAP => Negative::Wrap,
        ROWCL_NEGATIVE_SKIP => Negative::Skip,
        ROWCL_NEGATIVE_ZERO => Negative::Zero,
        _ => return Err(error!(Value, "negative is {code}, which is not a ROWCL_NEGATIVE value")),
    })
}

/// `rowcl_row_options`, decoded.
#[derive(Clone, Copy)]
pub(super) struct RowOptions {
    op: Op,
    alpha: f64,
    negative: Negative,
    axis: isize,
}

impl RowOptions {
    /// # Safety
    /// As for `options::read`.
    #[inline]
    pub(super) unsafe fn read(options: *const rowcl_row_options) -> Result<Self> {
        // SAFETY: passed on to the caller.
        let options = unsafe { options::read(options) }?;
        expect_reserved(options.reserved)?;
        Ok(Self {
            op: options::op(options.op)?,
            alpha: options.alpha,
            negative: negative(options.negative)?,
            axis: options.axis as isize,
        })
    }

    #[inline]
    pub(super) fn gather<'a>(self, src: &'a Array<'a>, index: impl Into<Ids<'a>>) -> GatherRows<'a> {
        GatherRows::new(src, index).axis(self.axis).op(self.op).alpha(self.alpha).negative(self.negative)
    }

    #[inline]
    pub(super) fn scatter<'a>(self, index: Ids<'a>, src: &'a Array<'a>) -> ScatterRows<'a> {
        ScatterRows::new(index, src).axis(self.axis).op(self.op).alpha(self.alpha).negative(self.negative)
    }

    fn for_a_plan(self) -> Result<Self> {
        ensure!(self.axis == 0, Value("options"), "options.axis is {}, and a plan works on axis 0", self.axis);
        Ok(self)
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_row_options_init(options: *mut rowcl_row_options, size: usize) -> rowcl_status {
    // SAFETY: the caller has `size` bytes at `options`.
    unsafe { options::init(options, size) }
}

/// out[i] op= alpha * src[index[i]], with op copy, add or mul.
///
/// `index` has any rank. `out` has the shape of `src`, with the shape of
/// `index` in place of the options' axis.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_gather_rows(
    ctx: Option<&rowcl_context>,
    src: Option<&rowcl_array>,
    index: Option<&rowcl_array>,
    out: Option<&rowcl_array>,
    options: *const rowcl_row_options,
) -> rowcl_status {
    with("gather_rows", ctx, |_, context| {
        decode!(src, index, mut out);
        // SAFETY: the caller passes NULL or an options struct.
        unsafe { RowOptions::read(options) }?.gather(src, index).run(context, out)
    })
}

/// dst[index[i]] op= alpha * src[i].
///
/// `index` is as in `rowcl_gather_rows`, and `src` broadcasts to the shape that it would gather. Of
/// duplicates, copy keeps the last; add, min and max combine them all with `dst`; mean replaces the
/// row by the mean of its terms. Rows that no index names are untouched.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_scatter_rows(
    ctx: Option<&rowcl_context>,
    dst: Option<&rowcl_array>,
    index: Option<&rowcl_array>,
    src: Option<&rowcl_array>,
    options: *const rowcl_row_options,
) -> rowcl_status {
    with("scatter_rows", ctx, |_, context| {
        decode!(mut dst, index, src);
        // SAFETY: the caller passes NULL or an options struct.
        unsafe { RowOptions::read(options) }?.scatter(index.into(), src).run(context, dst)
    })
}

/// dst op= alpha * src, with op copy, add or mul. `src` broadcasts to `dst`'s shape.
///
/// This also moves strided arrays between the host and the device.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_copy_rows(
    ctx: Option<&rowcl_context>,
    dst: Option<&rowcl_array>,
    src: Option<&rowcl_array>,
    options: *const rowcl_row_options,
) -> rowcl_status {
    with("copy_rows", ctx, |_, context| {
        decode!(mut dst, src);
        // SAFETY: the caller passes NULL or an options struct.
        let options = unsafe { RowOptions::read(options) }?;
        CopyRows::new(src).op(options.op).alpha(options.alpha).run(context, dst)
    })
}

/// Picks single elements of `x` along `axis`, as NumPy's function of this name does.
///
/// `index` has `x`'s rank, and they broadcast on every other axis. `out` has the
/// shape that this gives. Negative indexes and axes count from the end.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_take_along_axis(
    ctx: Option<&rowcl_context>,
    x: Option<&rowcl_array>,
    index: Option<&rowcl_array>,
    axis: i64,
    out: Option<&rowcl_array>,
) -> rowcl_status {
    with("take_along_axis", ctx, |_, context| {
        decode!(x, index, mut out);
        TakeAlongAxis::new(x, index, axis as isize).run(context, out)
    })
}

/// The reverse of `rowcl_take_along_axis`: `src` broadcasts to the shape that it would give. `op`
/// is a `ROWCL_OP_*`, and treats duplicates as in `rowcl_scatter_rows`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_put_along_axis(
    ctx: Option<&rowcl_context>,
    dst: Option<&rowcl_array>,
    index: Option<&rowcl_array>,
    src: Option<&rowcl_array>,
    axis: i64,
    op: u32,
) -> rowcl_status {
    with("put_along_axis", ctx, |_, context| {
        decode!(mut dst, index, src);
        PutAlongAxis::new(index, src, axis as isize).op(options::op(op)?).run(context, dst)
    })
}

/// An index that has been checked, split into runs and uploaded. It never changes.
pub struct rowcl_row_plan {
    plan: RowPlan,
    description: CString,
    home: Home,
}

impl Handle for rowcl_row_plan {
    const NAME: &str = "plan";
    fn home(&self) -> &Home {
        &self.home
    }
}

/// # Safety
/// `first` must be NULL or point to `count` values.
unsafe fn list<'a, T>(name: &str, first: *const T, count: i64) -> Result<&'a [T]> {
    ensure!((0..=i32::MAX.into()).contains(&count), Value, "matrix_count is {count}; it must be from 0 to 2^31 - 1");
    ensure!(count == 0 || !first.is_null(), Value, "{name} is NULL");
    // SAFETY: passed on to the caller.
    Ok(if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(first, count as usize) } })
}

impl rowcl_row_plan {
    /// Has `decode` make a view of each descriptor.
    ///
    /// # Safety
    /// As for `list`.
    unsafe fn matrices<'a, View>(
        &self,
        name: &str,
        first: *const rowcl_array,
        count: i64,
        decode: impl Fn(&'a rowcl_array) -> Result<View>,
    ) -> Result<Vec<View>> {
        // This comes first, since a wrong count would lead past the caller's descriptors.
        let planned = self.plan.row_counts().len();
        ensure!(count == planned as i64, Value, "the plan is for {planned} matrices, and {count} were given");
        let decode = |(number, array)| {
            decode(array).map_err(|cause| Error::new(cause.kind(), Some(name), format!("matrix {number} of {cause}")))
        };
        // SAFETY: passed on to the caller.
        unsafe { list(name, first, count) }?.iter().enumerate().map(decode).collect()
    }
}

/// Plans gathers and scatters on `matrix_count` matrices with `row_counts` rows. Always waits.
///
/// `index` is (n,) rows of one matrix, or (n, 2) pairs of matrix and row. A pair is
/// negative if either half is. `negative` is a `ROWCL_NEGATIVE_*`; pairs do not wrap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_row_plan_create(
    ctx: Option<&rowcl_context>,
    index: Option<&rowcl_array>,
    row_counts: *const i64,
    matrix_count: i64,
    negative: u32,
    plan: Option<&mut MaybeUninit<*mut rowcl_row_plan>>,
) -> rowcl_status {
    with("row_plan_create", ctx, |ctx, context| {
        handle::create(plan, || {
            decode!(index);
            // SAFETY: the caller has that many row counts.
            let counts = unsafe { list("row_counts", row_counts, matrix_count) }?.iter().enumerate();
            let counts = counts.map(|(i, &count)| size(&format!("row_counts[{i}]"), count));
            let plan = RowPlan::new(context, index, &counts.collect::<Result<Vec<_>>>()?, self::negative(negative)?)?;
            let description = CString::new(plan.describe()).unwrap_or_default();
            Ok(rowcl_row_plan { plan, description, home: ctx.0.clone() })
        })
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_row_plan_destroy(plan: *mut rowcl_row_plan) {
    // SAFETY: the caller passes NULL or a live handle, and gives it up.
    unsafe { handle::destroy(plan) }
}

/// `rowcl_gather_rows` from `srcs`, an array of `matrix_count` matrices of the planned heights.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_row_plan_gather(
    plan: Option<&rowcl_row_plan>,
    srcs: *const rowcl_array,
    matrix_count: i64,
    out: Option<&rowcl_array>,
    options: *const rowcl_row_options,
) -> rowcl_status {
    with("row_plan_gather", plan, |handle, context| {
        decode!(mut out);
        // SAFETY: the caller has that many valid descriptors.
        let srcs = unsafe { handle.matrices("srcs", srcs, matrix_count, |each| array::input("srcs", Some(each))) }?;
        // SAFETY: the caller passes NULL or an options struct.
        let options = unsafe { RowOptions::read(options) }?.for_a_plan()?;
        PlanGather::new(&handle.plan, &srcs).op(options.op).alpha(options.alpha).run(context, out)
    })
}

/// `rowcl_scatter_rows` into `dsts`, with the same bits. The matrices may not overlap each other.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_row_plan_scatter(
    plan: Option<&rowcl_row_plan>,
    dsts: *const rowcl_array,
    matrix_count: i64,
    src: Option<&rowcl_array>,
    options: *const rowcl_row_options,
) -> rowcl_status {
    with("row_plan_scatter", plan, |handle, context| {
        decode!(src);
        // SAFETY: the caller has that many valid descriptors.
        let mut dsts =
            unsafe { handle.matrices("dsts", dsts, matrix_count, |each| array::output("dsts", Some(each))) }?;
        // SAFETY: the caller passes NULL or an options struct.
        let options = unsafe { RowOptions::read(options) }?.for_a_plan()?;
        PlanScatter::new(&handle.plan, src).op(options.op).alpha(options.alpha).run(context, &mut dsts)
    })
}

/// Says what the planner chose, for a person to read. The text lives as long as the plan, and its
/// wording may change between releases.
#[unsafe(no_mangle)]
pub extern "C" fn rowcl_row_plan_describe(
    plan: Option<&rowcl_row_plan>,
    text: Option<&mut MaybeUninit<*const c_char>>,
) -> rowcl_status {
    with("row_plan_describe", plan, |handle, _| {
        required("text", text)?.write(handle.description.as_ptr());
        Ok(())
    })
}
