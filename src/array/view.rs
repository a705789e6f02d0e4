//! Strided views of host or device memory.

use std::fmt;
use std::ops::{Deref, Range};
use std::sync::Arc;

use super::memory::{HOST_SPACE, Memory};
use crate::backend::span::HostSpan;
use crate::error::{Result, ensure, error};
use crate::kernel::declare::Pointer;
use crate::kernel::dtype::{DType, STORED_SWAPPED, STORED_UNALIGNED};
use crate::kernel::shared::List;

pub const MAX_RANK: usize = 8;

/// Keeps every product of a count and an element size, and any sum of a few, inside an i64.
pub const MAX_ELEMENTS: i64 = 1 << 56;

/// One number an axis. Operations add an axis or two of their own.
pub type Dims = tinyvec::ArrayVec<[i64; MAX_RANK + 2]>;

#[inline(always)]
pub fn dims(values: &[i64]) -> Dims {
    dims_from(values.len(), |axis| values[axis])
}

/// The common ranks are spelled out, so that the compiler can build them in place with no loop.
#[inline(always)]
pub fn dims_from(rank: usize, value: impl Fn(usize) -> i64) -> Dims {
    match rank {
        1 => Dims::from_array_len([value(0), 0, 0, 0, 0, 0, 0, 0, 0, 0], 1),
        2 => Dims::from_array_len([value(0), value(1), 0, 0, 0, 0, 0, 0, 0, 0], 2),
        _ => (0..rank).map(value).collect(),
    }
}

#[inline(always)]
fn zeros(count: usize) -> Dims {
    Dims::from_array_len([0; _], count)
}

/// The number of elements in `shape`, the argument `name`'s, if that is within the limit.
pub fn checked_count(name: &str, shape: &[i64]) -> Result<i64> {
    // Empty axes are left out so that they cannot hide an overflow among the others.
    let product = shape.iter().try_fold(1i64, |product, &extent| product.checked_mul(extent.max(1)));
    ensure!(
        product.is_some_and(|product| product <= MAX_ELEMENTS),
        Value(name),
        "{name} has shape {}, which is past the limit of 2^56 elements",
        Shape(shape)
    );
    Ok(shape.iter().product())
}

/// Prints as NumPy does.
pub struct Shape<'a>(pub &'a [i64]);

impl fmt::Display for Shape<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let extents: Vec<_> = self.0.iter().map(i64::to_string).collect();
        write!(f, "({}{})", extents.join(", "), if extents.len() == 1 { "," } else { "" })
    }
}

#[derive(Clone, Debug)]
pub enum Storage<'a> {
    /// Exactly the bytes from the view's lowest element to its highest.
    Host(HostSpan<'a>),
    Device(Arc<Memory>),
    /// For a view without elements.
    Nothing,
}

#[derive(Clone, Debug)]
pub struct View<'a> {
    /// The argument's name, for messages.
    pub name: &'static str,
    pub storage: Storage<'a>,
    pub dtype: DType,
    /// Of the first element, in bytes from the start of the storage.
    pub offset: i64,
    pub shape: Dims,
    /// In bytes.
    pub strides: Dims,
    /// The caller gave it with rank 0, whatever it has been broadcast to since.
    pub is_scalar: bool,
    /// Its numbers are not in the host's byte order.
    pub is_swapped: bool,
    /// Some of them are not aligned as C would align them.
    pub is_unaligned: bool,
    /// Set for an argument that its kernel cannot take as it is. The call then works on a copy.
    pub conversion: Option<Conversion>,
}

/// An argument as its kernel takes it. Few are changed, so the change is boxed: a `Cow` would be as large as a
/// view, and passing those on would be a twentieth of a tiny call.
#[derive(Clone)]
pub enum Taken<'v, 'a> {
    AsGiven(&'v View<'a>),
    Changed(Box<View<'a>>),
}

impl<'a> Taken<'_, 'a> {
    pub fn changed(view: View<'a>) -> Self {
        Self::Changed(Box::new(view))
    }

    pub fn into_owned(self) -> View<'a> {
        match self {
            Self::AsGiven(view) => view.clone(),
            Self::Changed(view) => *view,
        }
    }
}

impl<'a> Deref for Taken<'_, 'a> {
    type Target = View<'a>;

    #[inline]
    fn deref(&self) -> &View<'a> {
        match self {
            Self::AsGiven(view) => view,
            Self::Changed(view) => view,
        }
    }
}

/// The type of an aligned copy.
#[derive(Clone, Copy, Debug)]
pub struct Conversion {
    pub dtype: DType,
    pub is_swapped: bool,
    pub range: ValueRange,
}

/// The values that an input may have, which are checked in its copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueRange {
    Any,
    /// Those of an i64, for it is an index.
    OfIndexes,
    /// Those of this type of integer, which they are to be stored in.
    Of(DType),
}

/// Row-major strides for elements `step` apart.
pub fn dense_strides(shape: &[i64], step: i64) -> Dims {
    let mut strides = dims(shape);
    let mut next = step;
    for (stride, extent) in strides.iter_mut().zip(shape).rev() {
        (*stride, next) = (next, next.wrapping_mul(*extent));
    }
    strides
}

impl<'a> View<'a> {
    pub fn dense(name: &'static str, storage: Storage<'a>, dtype: DType, shape: &[i64]) -> Self {
        let strides = dense_strides(shape, dtype.size());
        Self { storage, dtype, shape: dims(shape), strides, is_scalar: shape.is_empty(), ..Self::named(name) }
    }

    /// A scalar that lies nowhere, to be filled in.
    #[inline(always)] // It is large, and so must be made in place.
    pub fn named(name: &'static str) -> Self {
        Self {
            name,
            storage: Storage::Nothing,
            dtype: DType::U8,
            offset: 0,
            shape: Dims::new(),
            strides: Dims::new(),
            is_scalar: true,
            is_swapped: false,
            is_unaligned: false,
            conversion: None,
        }
    }

    /// Stands in for an argument that a kernel does not read.
    #[inline(always)]
    pub fn absent(shape: &[i64]) -> Self {
        Self { shape: dims(shape), strides: zeros(shape.len()), is_scalar: shape.is_empty(), ..Self::named("") }
    }

    /// Whether any kernel can take it.
    #[inline]
    pub fn is_plain(&self) -> bool {
        !self.is_swapped && !self.is_unaligned
    }

    /// Whether the same bits mean the same in both.
    #[inline]
    pub fn has_type_of(&self, other: &View) -> bool {
        self.dtype == other.dtype && self.is_swapped == other.is_swapped
    }

    /// Its code for codec.cl.
    pub fn stored(&self) -> u32 {
        self.dtype.stored()
            | (u32::from(self.is_swapped) * STORED_SWAPPED)
            | (u32::from(self.is_unaligned) * STORED_UNALIGNED)
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn count(&self) -> i64 {
        self.shape.iter().product()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        // `contains` is made for long lists.
        self.shape.iter().any(|&extent| extent <= 0)
    }

    pub fn memory(&self) -> Option<&Memory> {
        match &self.storage {
            Storage::Device(memory) => Some(memory),
            _ => None,
        }
    }

    /// An address space, and where in it the storage starts.
    pub fn origin(&self) -> Option<(usize, i64)> {
        match &self.storage {
            Storage::Host(span) => Some((HOST_SPACE, span.addresses().start as i64)),
            Storage::Device(memory) => Some((memory.space, memory.origin)),
            Storage::Nothing => None,
        }
    }

    /// The start of the storage. Host memory reaches a kernel only on the built-in device.
    pub fn pointer<T>(&self) -> Pointer<'_, T> {
        match &self.storage {
            Storage::Host(span) => Pointer::new(span.addresses().start),
            Storage::Device(memory) => memory.pointer(),
            Storage::Nothing => Pointer::UNUSED,
        }
    }

    /// For a view of one axis at most.
    #[inline]
    pub fn as_list(&self) -> List<'_> {
        let step = self.strides.first().copied().unwrap_or(0);
        List { data: self.pointer(), offset: self.offset, step, size: self.index_size() }
    }

    /// With no view, a list of size 0.
    pub fn list_of(view: Option<&Self>) -> List<'_> {
        view.map_or(List::NONE, Self::as_list)
    }

    /// The size of an element, or 0 if there are none.
    pub fn index_size(&self) -> i64 {
        self.origin().map_or(0, |_| self.dtype.size())
    }

    /// The (extent, stride) of the axes along which the address changes.
    pub fn moving_axes(&self) -> impl Iterator<Item = (i64, i64)> {
        let axes = self.shape.iter().copied().zip(self.strides.iter().copied());
        axes.filter(|&(extent, stride)| extent > 1 && stride != 0)
    }

    /// The bytes of the storage from the lowest element to the highest.
    #[inline(never)]
    pub fn reach(&self) -> Range<i64> {
        let mut reach = self.offset..self.offset + self.dtype.size();
        for (extent, stride) in self.moving_axes() {
            *(if stride < 0 { &mut reach.start } else { &mut reach.end }) += (extent - 1) * stride;
        }
        reach
    }

    /// Whether the first element's address is a multiple of `bytes`, a power of two. A driver may work
    /// on host memory or on an aligned copy of it, so the storage's start must be one too.
    #[inline]
    pub fn starts_on(&self, bytes: i64) -> bool {
        (self.origin().map_or(0, |(_, origin)| origin) | self.offset) & (bytes - 1) == 0
    }

    /// A dense view, without storage, with this one's shape, order of axes, directions and broadcasts.
    /// Also gives the number of bytes that it takes.
    pub fn packed(&self) -> (View<'static>, i64) {
        let mut order: tinyvec::ArrayVec<[usize; MAX_RANK + 2]> = (0..self.rank()).collect();
        order.sort_by_key(|&axis| self.strides[axis].abs());
        let Self { name, dtype, shape, strides, is_scalar, is_swapped, conversion, .. } = *self;
        let mut packed = View { dtype, shape, strides, is_scalar, is_swapped, conversion, ..View::named(name) };
        let mut bytes = self.dtype.size();
        for axis in order.into_iter().filter(|&axis| self.strides[axis] != 0) {
            packed.strides[axis] = bytes * self.strides[axis].signum();
            packed.offset -= (self.shape[axis] - 1) * packed.strides[axis].min(0);
            bytes *= self.shape[axis];
        }
        (packed, bytes)
    }

    /// The same elements with each broadcast axis taken once.
    pub fn without_broadcasts(&self) -> Self {
        let extents = self.shape.iter().zip(&self.strides);
        let shape = extents.map(|(&extent, &stride)| if stride == 0 { extent.min(1) } else { extent });
        Self { shape: shape.collect(), ..self.clone() }
    }

    /// Stretches the view to `shape` by NumPy's rules.
    #[inline]
    pub fn broadcast_to(&self, shape: &[i64]) -> Result<Self> {
        let mismatch = || {
            let name = self.name;
            let own = Shape(&self.shape);
            let wanted = Shape(shape);
            error!(Value(name), "{name} has shape {own}, which does not broadcast to {wanted}")
        };
        let added = shape.len().checked_sub(self.rank()).ok_or_else(mismatch)?;
        let mut view = Self { storage: self.storage.clone(), shape: dims(shape), strides: zeros(shape.len()), ..*self };
        for (axis, &extent) in self.shape.iter().enumerate() {
            match extent {
                1 => {}
                _ if extent == shape[added + axis] => view.strides[added + axis] = self.strides[axis],
                _ => return Err(mismatch()),
            }
        }
        Ok(view)
    }

    /// Inserts an axis along which nothing changes.
    #[inline]
    pub fn with_axis(&self, axis: usize, extent: i64) -> Self {
        let mut view = self.clone();
        view.shape.insert(axis, extent);
        view.strides.insert(axis, 0);
        view
    }

    /// What lies at one place along `axis`.
    pub fn slice(&self, axis: usize, place: i64) -> Self {
        let mut view = self.clone();
        view.shape.remove(axis);
        view.offset += place * view.strides.remove(axis);
        view
    }

    /// `count` rows, `step` apart, from row `first`.
    pub fn rows(&self, first: i64, step: i64, count: i64) -> Self {
        let mut view = self.clone();
        view.offset += first * self.strides[0];
        view.shape[0] = count;
        view.strides[0] *= step;
        view
    }

    /// `count` places along the last axis, from `first` on. Unlike `rows`, it gives an argument for a call.
    pub fn columns(&self, first: i64, count: i64) -> Self {
        let last = self.rank() - 1;
        let mut view = self.moved(last, 1, 0).rows(first, 1, count).moved(0, 1, last);
        if view.is_empty() {
            view.storage = Storage::Nothing;
        } else if let Storage::Host(span) = view.storage {
            let Range { start, end } = view.reach();
            view.storage = Storage::Host(span.part(start as usize, (end - start) as usize));
            view.offset -= start;
        }
        view
    }

    /// With that axis backwards.
    pub fn flipped(&self, axis: usize) -> Self {
        let mut view = self.clone();
        view.offset += (self.shape[axis] - 1).max(0) * self.strides[axis];
        view.strides[axis] = -self.strides[axis];
        view
    }

    /// The same elements in row-major order, if strides can express that.
    pub fn reshaped(&self, shape: &[i64]) -> Option<Self> {
        let mut own = self.shape.iter().zip(&self.strides).rev().filter(|&(&extent, _)| extent > 1);
        // Each axis, from the last, is taken off a run of `left` elements that lie `step` apart.
        let mut strides = zeros(shape.len());
        let mut left = 1;
        let mut step = 0;
        for (stride, &extent) in
            strides.iter_mut().zip(shape).rev().filter(|(_, extent)| **extent > 1 && !self.is_empty())
        {
            while left % extent != 0 {
                let (&more, &next) = own.next()?;
                step = if left == 1 { next } else { step };
                left *= (next == step * left).then_some(more)?;
            }
            (*stride, left, step) = (step, left / extent, step * extent);
        }
        Some(Self { shape: dims(shape), strides, ..self.clone() })
    }

    /// With `count` axes from `from` on moved so that they start at `to`.
    pub fn moved(&self, from: usize, count: usize, to: usize) -> Self {
        let mut view = self.clone();
        for numbers in [&mut view.shape, &mut view.strides] {
            if to < from {
                numbers[to..from + count].rotate_right(count)
            } else {
                numbers[from..to + count].rotate_left(count)
            }
        }
        view
    }

    /// The number of an axis, which may count from the end.
    #[inline]
    pub fn axis(&self, axis: i64) -> Result<usize> {
        let name = self.name;
        let rank = self.rank() as i64;
        ensure!(
            (-rank..rank).contains(&axis),
            Value("axis"),
            "axis is {axis}, and {name} has shape {}",
            Shape(&self.shape)
        );
        Ok(if axis < 0 { axis + rank } else { axis } as usize)
    }

    pub fn expect_shape(&self, shape: &[i64]) -> Result<()> {
        let name = self.name;
        let own = Shape(&self.shape);
        ensure!(*self.shape == *shape, Value(name), "{name} has shape {own}; it must be {}", Shape(shape));
        Ok(())
    }

    /// `form` names the axes for the message, such as "(rows, ...)".
    pub fn expect_rank(&self, ranks: impl std::ops::RangeBounds<usize>, form: &str) -> Result<()> {
        let name = self.name;
        let own = Shape(&self.shape);
        ensure!(ranks.contains(&self.rank()), Value(name), "{name} has shape {own}; it must be {form}");
        Ok(())
    }

    #[inline]
    pub fn expect_type(&self, allowed: &[DType]) -> Result<()> {
        let name = self.name;
        let own = self.dtype;
        let list = || allowed.iter().map(DType::to_string).collect::<Vec<_>>().join(" or ");
        ensure!(allowed.contains(&own), Type(name), "{name} has type {own}; it must be {}", list());
        Ok(())
    }

    pub fn expect_type_of(&self, other: &View) -> Result<()> {
        let name = self.name;
        let own = self.dtype;
        ensure!(own == other.dtype, Type(name), "{name} has type {own}, but {} has {}", other.name, other.dtype);
        Ok(())
    }
}

#[cfg(test)]
impl View<'_> {
    /// A view without storage, for planning. Strides and offset are in elements.
    pub fn example(dtype: DType, offset: i64, shape: &[i64], strides: &[i64]) -> Self {
        Self {
            offset: offset * dtype.size(),
            strides: strides.iter().map(|stride| stride * dtype.size()).collect(),
            ..Self::dense("x", Storage::Nothing, dtype, shape)
        }
    }
}
