//! Shapes, and where the elements of an array lie in its memory.

use std::fmt;
use std::ops::{Deref, Range};

use crate::array::view::{self, MAX_ELEMENTS, Storage, View, dims_from};
use crate::error::{Result, ensure};
use crate::kernel::dtype::DType;

/// The most axes that an array can have.
pub const MAX_RANK: usize = view::MAX_RANK;

/// How messages name an array that is not an argument yet.
pub(super) const UNNAMED: &str = "the array";

/// The extents of an array's axes. It dereferences to a slice.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Shape(tinyvec::ArrayVec<[usize; MAX_RANK]>);

impl Shape {
    /// For at most `MAX_RANK` extents, none of them negative.
    #[inline]
    pub(super) fn of(extents: &[i64]) -> Self {
        let mut own = [0; MAX_RANK];
        for (own, &extent) in own.iter_mut().zip(extents) {
            *own = extent as usize;
        }
        Self(tinyvec::ArrayVec::from_array_len(own, extents.len()))
    }

    /// Fails if the result would be past a limit.
    #[inline]
    pub(super) fn of_result(extents: &[i64]) -> Result<Self> {
        expect_rank("the result", extents.len())?;
        view::checked_count("the result", extents)?;
        Ok(Self::of(extents))
    }
}

impl Deref for Shape {
    type Target = [usize];

    #[inline]
    fn deref(&self) -> &[usize] {
        &self.0
    }
}

impl AsRef<[usize]> for Shape {
    fn as_ref(&self) -> &[usize] {
        self
    }
}

impl fmt::Debug for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&**self, f)
    }
}

/// The type and shape of an array, and where its elements lie. It is checked when a view is made of it.
///
/// ```
/// use rowcl::{Array, DType, Layout};
///
/// // The second column of a matrix of 3 x 2, from the bottom up.
/// let matrix = [1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0];
/// let layout = Layout::new(DType::F32, &[3]).strides(&[-2]).byte_offset(5 * 4);
/// assert!(Array::with_layout(&matrix, layout).is_ok());
/// assert!(Array::with_layout(&matrix[..5], layout).is_err());
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Layout<'a> {
    dtype: DType,
    shape: &'a [usize],
    strides: Option<&'a [isize]>,
    strides_count_bytes: bool,
    byte_offset: isize,
    is_swapped: bool,
}

impl<'a> Layout<'a> {
    /// Dense and row-major, from the start of the memory.
    #[inline]
    pub fn new(dtype: DType, shape: &'a [usize]) -> Self {
        Self { dtype, shape, strides: None, strides_count_bytes: false, byte_offset: 0, is_swapped: false }
    }

    /// The step along each axis, in elements. Zero broadcasts, and a negative one runs backwards.
    #[inline]
    pub fn strides(self, strides: &'a [isize]) -> Self {
        Self { strides: Some(strides), strides_count_bytes: false, ..self }
    }

    /// The same in bytes. Elements in the host's memory need not be aligned.
    #[inline]
    pub fn byte_strides(self, strides: &'a [isize]) -> Self {
        Self { strides: Some(strides), strides_count_bytes: true, ..self }
    }

    /// From the start of the memory to the element at index zero.
    #[inline]
    pub fn byte_offset(self, byte_offset: isize) -> Self {
        Self { byte_offset, ..self }
    }

    /// Whether the numbers are in the other byte order than the host's.
    #[inline]
    pub fn byte_swapped(self, is_swapped: bool) -> Self {
        Self { is_swapped, ..self }
    }

    /// In the strides' unit. A dense one is wrong only for a shape that is past the limit.
    #[inline(always)]
    fn stride(&self, axis: usize) -> i64 {
        let dense = || self.shape[axis + 1..].iter().fold(1i64, |product, &extent| product.wrapping_mul(extent as i64));
        self.strides.map_or_else(dense, |strides| strides[axis] as i64)
    }

    /// The bytes in the strides' unit.
    #[inline(always)]
    fn unit(&self) -> i64 {
        if self.strides_count_bytes { 1 } else { self.dtype.size() }
    }

    /// Checks it, and gives the bytes from its lowest element to its highest, unless it is empty. They count
    /// from the start of the memory.
    #[inline(always)]
    pub(super) fn checked_bytes(&self) -> Result<Option<Range<i64>>> {
        let rank = self.shape.len();
        let strides = self.strides.map_or(rank, <[isize]>::len);
        let size = self.dtype.size();
        expect_rank(UNNAMED, rank)?;
        ensure!(size > 0, Type, "{UNNAMED} has elements of no bytes");
        ensure!(strides == rank, Value, "{UNNAMED} has {rank} axes, and {strides} strides");

        // These are in the strides' unit. If `below` wraps then `across` has saturated, which is refused.
        let mut count = 1u64;
        let mut across = 0u64;
        let mut below = 0u64;
        for (axis, &extent) in self.shape.iter().enumerate() {
            let stride = self.stride(axis);
            let far = stride.unsigned_abs().saturating_mul((extent as u64).wrapping_sub(1));
            count = count.saturating_mul(extent as u64);
            across = across.saturating_add(far);
            below = below.wrapping_add(if stride < 0 { far } else { 0 });
        }
        if !(1..=MAX_ELEMENTS as u64).contains(&count) {
            return expect_countable(self.shape).map(|()| None);
        }
        let bytes = across.saturating_mul(self.unit() as u64);
        let offset = self.byte_offset as i64;
        ensure!(bytes <= MAX_ELEMENTS as u64, Value, "{}", too_far(self.shape, self.strides));
        ensure!(
            offset.unsigned_abs() < 1 << 62,
            Value,
            "{UNNAMED} has a byte_offset of {offset}, outside the address space"
        );
        // The limits above keep these from overflowing.
        let first = offset.wrapping_sub((below as i64).wrapping_mul(self.unit()));
        Ok(Some(first..first.wrapping_add(bytes as i64).wrapping_add(size)))
    }

    /// The view of a layout that has been checked. `storage` starts at byte `first` of the memory, which is at
    /// `address`.
    #[inline(always)] // A view is large, and so must be made in place.
    pub(super) fn view<'s>(&self, storage: Storage<'s>, first: i64, address: usize) -> View<'s> {
        let rank = self.shape.len();
        let is_empty = matches!(storage, Storage::Nothing);
        // Strides mean nothing along an axis of one element, or in an empty array.
        let in_bytes = |axis: usize| {
            if self.shape[axis] > 1 && !is_empty { self.stride(axis).wrapping_mul(self.unit()) } else { 0 }
        };
        let steps = if self.strides_count_bytes { (0..rank).fold(0, |steps, axis| steps | in_bytes(axis)) } else { 0 };
        let alignment = self.dtype.alignment();
        View {
            name: UNNAMED,
            dtype: self.dtype,
            offset: if is_empty { 0 } else { (self.byte_offset as i64).wrapping_sub(first) },
            shape: dims_from(rank, |axis| self.shape[axis] as i64),
            strides: dims_from(rank, in_bytes),
            is_scalar: rank == 0,
            is_swapped: self.is_swapped && alignment > 1,
            is_unaligned: (steps | address as i64) & alignment.wrapping_sub(1) != 0,
            conversion: None,
            storage,
        }
    }
}

#[cold]
fn too_far(shape: &[usize], strides: Option<&[isize]>) -> String {
    let cause = strides.map_or_else(|| format!("shape {shape:?}"), |strides| format!("strides {strides:?}"));
    format!("{UNNAMED} has {cause}, which reach past the limit of 2^56 bytes")
}

#[inline]
fn expect_rank(name: &str, rank: usize) -> Result<()> {
    ensure!(rank <= MAX_RANK, Value, "{name} has {rank} axes; the limit is rank {MAX_RANK}");
    Ok(())
}

#[cold]
fn expect_countable(shape: &[usize]) -> Result<()> {
    let extents: Vec<_> = shape.iter().map(|&extent| i64::try_from(extent).unwrap_or(i64::MAX)).collect();
    view::checked_count(UNNAMED, &extents).map(drop)
}

/// A count as the core takes it.
#[inline]
pub(super) fn signed(name: &str, count: usize) -> Result<i64> {
    ensure!(i64::try_from(count).is_ok(), Value(name), "{name} is {count}, which is past the limit of 2^63 - 1");
    Ok(count as i64)
}
