//! An array of any library, as a view.

use std::ops::Deref;
use std::sync::Arc;

use numpy::PyArrayDescr;
use pyo3::prelude::*;
use rowcl::array::memory::{Loan, Memory};
use rowcl::array::view::{Dims, MAX_RANK, Storage, View, checked_count};
use rowcl::backend::cuda;
use rowcl::backend::span::HostSpan;
use rowcl::error::ensure;
use rowcl::kernel::dtype::DType;

use crate::dlpack::Exchange;
use crate::error::Result;
use crate::parameters::Object;

#[derive(Clone)]
pub struct Type<'py> {
    pub dtype: DType,
    /// NumPy's, where `dtype` does not tell it: for bf16, and for what is opaque to the core.
    pub descr: Option<Bound<'py, PyArrayDescr>>,
}

impl From<DType> for Type<'_> {
    fn from(dtype: DType) -> Self {
        Self { dtype, descr: None }
    }
}

impl Type<'_> {
    pub fn is_opaque(&self) -> bool {
        matches!(self.dtype, DType::Opaque(_))
    }
}

pub struct Operand<'py> {
    /// Valid for as long as `owner` lives.
    pub view: View<'static>,
    pub descr: Option<Bound<'py, PyArrayDescr>>,
    pub owner: Object<'py>,
    pub is_writable: bool,
    pub card: Option<Card>,
}

/// Where a CUDA array is.
#[derive(Clone, Copy)]
pub struct Card {
    pub number: i32,
    /// Of its library, if that can make results.
    pub maker: Option<&'static Exchange>,
}

impl Deref for Operand<'_> {
    type Target = View<'static>;

    fn deref(&self) -> &View<'static> {
        &self.view
    }
}

impl<'py> Operand<'py> {
    pub fn own_type(&self) -> Type<'py> {
        Type { dtype: self.dtype, descr: self.descr.clone() }
    }

    /// `dtype`, as its own library knows it if that is its own type.
    pub fn type_like(&self, dtype: DType) -> Type<'py> {
        if dtype == self.dtype { self.own_type() } else { dtype.into() }
    }
}

pub fn views<'a, const N: usize>(operands: [&'a Option<Operand>; N]) -> [Option<&'a View<'static>>; N] {
    operands.map(|operand| operand.as_deref())
}

pub fn expect_rank(name: &str, rank: usize) -> Result<()> {
    ensure!(rank <= MAX_RANK, Value, "{name} has {rank} axes; the limit is rank {MAX_RANK}");
    Ok(())
}

/// `axes` are extents, and strides in bytes.
///
/// # Safety
/// Every element must lie in memory that stays valid while the view is used.
#[inline(always)]
pub unsafe fn host_view(
    name: &'static str,
    dtype: DType,
    first: *mut u8,
    axes: impl ExactSizeIterator<Item = (i64, i64)>,
) -> Result<View<'static>> {
    expect_rank(name, axes.len())?;
    let (mut shape, mut strides, mut places) = (Dims::new(), Dims::new(), first.addr() as i64);
    let (mut below, mut bytes) = (0i64, dtype.size());
    for (extent, stride) in axes {
        // The stride of an axis of one element means nothing.
        let stride = if extent > 1 { stride } else { 0 };
        let far = stride.wrapping_mul(extent - 1);
        (below, bytes, places) =
            (below.wrapping_sub(far.min(0)), bytes.wrapping_add(far.wrapping_abs()), places | stride);
        shape.push(extent);
        strides.push(stride);
    }
    let mut view = View { dtype, shape, is_scalar: shape.is_empty(), strides, ..View::named(name) };
    if checked_count(name, &shape)? == 0 {
        view.strides[..].fill(0);
        return Ok(view);
    }
    // SAFETY: passed on to the caller.
    view.storage = Storage::Host(unsafe { HostSpan::new(first.wrapping_offset(-below as isize), bytes as usize) });
    (view.offset, view.is_unaligned) = (below, places & (dtype.alignment() - 1) != 0);
    Ok(view)
}

/// Takes the addresses of a `host_view` for those of a card, where its owner works on `stream`.
///
/// # Safety
/// The memory must last until the call returns, and then until `stream` has done what it holds.
pub unsafe fn on_card(mut view: View<'static>, card: i32, stream: Option<usize>) -> Result<View<'static>> {
    let Storage::Host(span) = view.storage else { return Ok(view) };
    ensure!(view.is_plain(), Value, "{} is a CUDA array whose elements are swapped or unaligned", view.name);
    // SAFETY: passed on to the caller.
    let mut memory = Memory::new(unsafe { cuda::lent(card, span.addresses().start) }, span.len() as i64);
    memory.loan = Some(Loan { stream });
    view.storage = Storage::Device(Arc::new(memory));
    Ok(view)
}
