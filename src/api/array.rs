//! Views of memory, for reading and for writing.
//!
//! A view is checked against its memory once, when it is made. The core then touches only its elements,
//! and writes only to those of an `ArrayMut`. A call on host memory has finished with it when it returns.

use std::ffi::c_void;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use super::buffer::Buffer;
use super::context::Context;
use super::element::{Element, Number};
use super::layout::{Layout, Shape, UNNAMED};
use crate::array::memory::{Loan, Memory};
use crate::array::view::{self, Storage, View};
use crate::backend::cuda;
use crate::backend::guest::StandardFloats;
use crate::backend::span::HostSpan;
use crate::error::{Result, ensure};
use crate::kernel::dtype::DType;

/// An input: a view of a slice, of a [`Buffer`], or of another library's memory.
///
/// ```
/// use rowcl::Array;
///
/// let values = vec![1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0];
/// assert_eq!(*Array::from(&values).shape(), [6]);
/// assert_eq!(*Array::from_slice(&values, [2, 3])?.shape(), [2, 3]);
/// assert!(Array::from_slice(&values, [2, 4]).is_err());
/// # Ok::<(), rowcl::Error>(())
/// ```
///
/// It cannot outlive its data:
///
/// ```compile_fail,E0505
/// let values = vec![1.0f32, 2.0];
/// let array = rowcl::Array::from(&values);
/// drop(values);
/// array.shape();
/// ```
///
/// And it cannot be written:
///
/// ```compile_fail,E0308
/// use rowcl::{Array, Context, CopyRows};
///
/// let mut input = Array::from(&[1.0f32, 2.0]);
/// CopyRows::new(&Array::scalar(&0.0f32)).run(&Context::new()?, &mut input)?;
/// # Ok::<(), rowcl::Error>(())
/// ```
#[derive(Clone)]
pub struct Array<'a> {
    view: View<'a>,
    /// Keeps the memory from being used for anything else.
    buffer: Option<Buffer>,
}

// SAFETY: it only reads host memory, as a shared slice of numbers does. Calls on device memory take turns.
unsafe impl Send for Array<'_> {}
// SAFETY: as for Send.
unsafe impl Sync for Array<'_> {}

impl<'a> Array<'a> {
    /// A dense, row-major array of all of `data`.
    pub fn from_slice<T: Element>(data: &'a [T], shape: impl AsRef<[usize]>) -> Result<Self> {
        expect_all_of(data.len(), shape.as_ref())?;
        Self::with_layout(data, Layout::new(T::DTYPE, shape.as_ref()))
    }

    /// An array without axes, which broadcasts to any shape.
    pub fn scalar<T: Element>(value: &'a T) -> Self {
        Self::from_slice(std::slice::from_ref(value), []).expect("one element")
    }

    /// Any array within the bytes of `data`. Its type is the layout's, which need not be `T`.
    pub fn with_layout<T: Element>(data: &'a [T], layout: Layout) -> Result<Self> {
        // SAFETY: the bytes are borrowed for 'a, and an element has no padding.
        unsafe { Self::on_host(data.as_ptr().cast_mut().cast(), Some(size_of_val(data)), layout) }
    }

    /// An array in the host's memory, whose layout starts from `pointer`.
    ///
    /// # Safety
    /// Every element must be initialised, and stay valid for reads during `'a`.
    #[inline(always)]
    pub unsafe fn from_raw(pointer: *const c_void, layout: Layout) -> Result<Self> {
        // SAFETY: passed on to the caller.
        unsafe { Self::on_host(pointer.cast_mut().cast(), None, layout) }
    }

    /// An array in CUDA memory that belongs to another library, whose layout starts from `pointer`.
    ///
    /// A call on it goes to `card`, which is looked up if it is `None`. If all such arrays of a call name
    /// one `stream`, the work goes there, and the call waits only for the check of its data. Otherwise it
    /// waits to the end.
    ///
    /// # Safety
    /// Every element must lie in the memory of that card during `'a`, and after that until `stream` has done
    /// the work that it holds. `stream` must be a live `CUstream` of that card.
    pub unsafe fn from_cuda(
        pointer: *const c_void,
        layout: Layout,
        card: Option<u32>,
        stream: Option<*mut c_void>,
    ) -> Result<Self> {
        let Some(bytes) = layout.checked_bytes()? else { return Ok(Array::without_memory(layout)) };
        expect_addresses(pointer.addr(), &bytes)?;
        let lowest = pointer.addr().wrapping_add_signed(bytes.start as isize);
        let _floats = StandardFloats::enter();
        let card = card.map_or_else(|| cuda::card_of(UNNAMED, lowest), |card| Ok(card as i32))?;
        // SAFETY: passed on to the caller.
        let mut memory = Memory::new(unsafe { cuda::lent(card, lowest) }, bytes.end - bytes.start);
        memory.loan = Some(Loan { stream: stream.map(<*mut c_void>::expose_provenance) });
        let view = layout.view(Storage::Device(Arc::new(memory)), bytes.start, 0);
        let is_plain = view.is_plain() && view.starts_on(view.dtype.alignment());
        ensure!(is_plain, Value, "{UNNAMED} is a CUDA array whose elements are swapped or unaligned");
        Ok(Self { view, buffer: None })
    }

    /// # Safety
    /// As for `from_raw`, but only for a layout that lies within `size` bytes, if that is given.
    #[inline(always)]
    unsafe fn on_host(pointer: *mut u8, size: Option<usize>, layout: Layout) -> Result<Self> {
        let (storage, first, lowest) = match layout.checked_bytes()? {
            None => (Storage::Nothing, 0, 0),
            Some(bytes) => {
                match size {
                    Some(size) => expect_within(&bytes, "slice", size)?,
                    None => expect_addresses(pointer.addr(), &bytes)?,
                }
                let lowest = pointer.wrapping_offset(bytes.start as isize);
                // SAFETY: passed on to the caller.
                let span = unsafe { HostSpan::new(lowest, bytes.end.abs_diff(bytes.start) as usize) };
                (Storage::Host(span), bytes.start, lowest.addr())
            }
        };
        Ok(Self { view: layout.view(storage, first, lowest), buffer: None })
    }

    /// The extent of each axis.
    #[inline]
    pub fn shape(&self) -> Shape {
        Shape::of(&self.view.shape)
    }

    /// The type of its elements.
    #[inline]
    pub fn dtype(&self) -> DType {
        self.view.dtype
    }

    /// The number of its elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.view.count() as usize
    }

    /// Whether it has no elements.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.view.is_empty()
    }

    /// The step along each axis, in bytes. It is 0 where there is no second element to step to.
    pub fn byte_strides(&self) -> impl ExactSizeIterator<Item = isize> {
        self.view.strides.into_iter().map(|stride| stride as isize)
    }

    /// Whether its elements lie in the host's memory.
    #[inline]
    pub fn is_on_host(&self) -> bool {
        matches!(self.view.storage, Storage::Host(_))
    }

    /// The number of the CUDA card that its elements lie on, if they do.
    #[inline]
    pub fn cuda_card(&self) -> Option<u32> {
        self.view.memory()?.allocation.card.map(|card| card as u32)
    }

    /// The same elements, in row-major order, in another shape. This is `None` if their number differs, or
    /// strides cannot express it.
    pub fn reshaped(&self, shape: impl AsRef<[usize]>) -> Option<Self> {
        let wanted = Array::outline(self.dtype(), shape).ok().filter(|wanted| wanted.len() == self.len())?;
        Some(Self { view: self.view.reshaped(&wanted.view.shape)?, buffer: self.buffer.clone() })
    }

    /// The same elements with the order of the axes reversed.
    pub fn transposed(&self) -> Self {
        let mut transposed = self.clone();
        transposed.view.shape.reverse();
        transposed.view.strides.reverse();
        transposed
    }

    /// As an argument of a question about shapes and types.
    #[inline(always)]
    pub(super) fn named(&self, name: &'static str) -> View<'a> {
        View { name, storage: self.view.storage.clone(), ..self.view }
    }

    /// As an argument of a call on `ctx`.
    #[inline(always)]
    pub(super) fn argument(&self, name: &'static str, ctx: &Context) -> Result<View<'a>> {
        if !self.is_on_host() {
            self.expect_usable(name, ctx)?;
        }
        Ok(self.named(name))
    }

    fn expect_usable(&self, name: &str, ctx: &Context) -> Result<()> {
        ensure!(!self.is_outline(), Value(name), "{name} is only an outline, and this call needs its values");
        let is_foreign = self.buffer.as_ref().is_some_and(|buffer| !buffer.belongs_to(ctx));
        ensure!(!is_foreign, Value(name), "{name}'s buffer belongs to another context");
        Ok(())
    }

    pub(super) fn is_outline(&self) -> bool {
        matches!(self.view.storage, Storage::Nothing) && !self.is_empty()
    }
}

impl Array<'static> {
    /// An array in a buffer, which it keeps alive. Its elements must be aligned, and in the host's byte order.
    pub fn from_buffer(buffer: &Buffer, layout: Layout) -> Result<Self> {
        let Some(bytes) = layout.checked_bytes()? else { return Ok(Self::without_memory(layout)) };
        expect_within(&bytes, "buffer", buffer.size())?;
        let view = layout.view(Storage::Device(buffer.memory().clone()), 0, 0);
        let dtype = view.dtype;
        let alignment = dtype.alignment();
        let is_aligned = !view.is_unaligned && view.starts_on(alignment);
        ensure!(is_aligned, Value, "{UNNAMED} is not aligned to the {alignment} bytes that {dtype} needs");
        ensure!(!view.is_swapped, Value, "{UNNAMED} is in a buffer, and so must be in the host's byte order");
        Ok(Self { view, buffer: Some(buffer.clone()) })
    }

    /// A shape and a type, with no values. It is enough to ask an operation for its output, and for the `x` of
    /// the gradient of a sum or a mean.
    pub fn outline(dtype: DType, shape: impl AsRef<[usize]>) -> Result<Self> {
        let shape = shape.as_ref();
        let strides = [0; view::MAX_RANK];
        let layout = Layout::new(dtype, shape).strides(strides.get(..shape.len()).unwrap_or_default());
        layout.checked_bytes().map(|_| Self::without_memory(layout))
    }

    fn without_memory(layout: Layout) -> Self {
        Self { view: layout.view(Storage::Nothing, 0, 0), buffer: None }
    }
}

/// An output: a view that can be written. No two of its elements may overlap.
///
/// ```
/// use rowcl::{Array, ArrayMut, Context, CopyRows};
///
/// let mut values = [1, 2, 3];
/// CopyRows::new(&Array::scalar(&7)).run(&Context::new()?, &mut ArrayMut::from(&mut values[1..]))?;
/// assert_eq!(values, [1, 7, 7]);
/// # Ok::<(), rowcl::Error>(())
/// ```
///
/// It cannot be made of a shared slice:
///
/// ```compile_fail,E0308
/// let values = [1, 2, 3];
/// rowcl::ArrayMut::from_slice(&values, [3]);
/// ```
///
/// And while it lives, nothing else can use its slice:
///
/// ```compile_fail,E0502
/// let mut values = [1, 2, 3];
/// let output = rowcl::ArrayMut::from(&mut values);
/// let input = rowcl::Array::from(&values);
/// drop(output);
/// ```
pub struct ArrayMut<'a> {
    array: Array<'a>,
    borrowed: PhantomData<&'a mut [u8]>,
}

impl<'a> ArrayMut<'a> {
    #[inline(always)]
    fn around(array: Array<'a>) -> Self {
        Self { array, borrowed: PhantomData }
    }

    /// A dense, row-major array of all of `data`.
    pub fn from_slice<T: Number>(data: &'a mut [T], shape: impl AsRef<[usize]>) -> Result<Self> {
        expect_all_of(data.len(), shape.as_ref())?;
        Self::with_layout(data, Layout::new(T::DTYPE, shape.as_ref()))
    }

    /// An array without axes.
    pub fn scalar<T: Number>(value: &'a mut T) -> Self {
        Self::from_slice(std::slice::from_mut(value), []).expect("one element")
    }

    /// Any array within the bytes of `data`. Its type is the layout's, which need not be `T`.
    pub fn with_layout<T: Number>(data: &'a mut [T], layout: Layout) -> Result<Self> {
        // SAFETY: the bytes are borrowed for 'a by this view alone, and any bits are a number.
        unsafe { Array::on_host(data.as_mut_ptr().cast(), Some(size_of_val(data)), layout) }.map(Self::around)
    }

    /// Allows writes to an array that was made by [`Array::from_raw`] or [`Array::from_cuda`]. It may overlap
    /// a call's inputs; the result is then that of reading all inputs first.
    ///
    /// # Safety
    /// Every element must also be valid for writes of any bits during `'a`, and no reference may point to one
    /// during a call. One that a call only writes need not be initialised.
    #[inline(always)]
    pub unsafe fn from_array(array: Array<'a>) -> Self {
        Self::around(array)
    }

    /// The same view as an input, and for its shape and type.
    #[inline]
    pub fn as_array(&self) -> &Array<'_> {
        &self.array
    }

    /// As [`Array::reshaped`].
    pub fn reshaped(&mut self, shape: impl AsRef<[usize]>) -> Option<ArrayMut<'_>> {
        self.array.reshaped(shape).map(ArrayMut::around)
    }

    /// As [`Array::transposed`].
    pub fn transposed(&mut self) -> ArrayMut<'_> {
        ArrayMut::around(self.array.transposed())
    }

    /// As an output of a call on `ctx`.
    #[inline(always)]
    pub(super) fn argument(&mut self, name: &'static str, ctx: &Context) -> Result<View<'_>> {
        self.array.argument(name, ctx)
    }
}

impl ArrayMut<'static> {
    /// As [`Array::from_buffer`]. Other views of the buffer may live beside it, and be inputs of the same call.
    pub fn from_buffer(buffer: &Buffer, layout: Layout) -> Result<Self> {
        Array::from_buffer(buffer, layout).map(Self::around)
    }
}

/// For an argument that may be left out.
#[inline]
pub(super) fn optional<'a>(array: Option<&Array<'a>>, name: &'static str, ctx: &Context) -> Result<Option<View<'a>>> {
    array.map(|array| array.argument(name, ctx)).transpose()
}

#[inline]
pub(super) fn optional_output<'a>(
    array: Option<&'a mut ArrayMut>,
    name: &'static str,
    ctx: &Context,
) -> Result<Option<View<'a>>> {
    array.map(|array| array.argument(name, ctx)).transpose()
}

fn expect_all_of(length: usize, shape: &[usize]) -> Result<()> {
    let count = shape.iter().fold(1usize, |count, &extent| count.saturating_mul(extent));
    ensure!(count == length, Value, "{UNNAMED} has shape {shape:?}, and its slice has {length} elements");
    Ok(())
}

#[inline]
fn expect_within(&Range { start, end }: &Range<i64>, memory: &str, size: usize) -> Result<()> {
    let fits = start >= 0 && end as u64 <= size as u64;
    ensure!(fits, Value, "{UNNAMED} covers bytes {start} to {end} of a {memory} of {size}");
    Ok(())
}

#[inline(always)]
fn expect_addresses(address: usize, &Range { start, end }: &Range<i64>) -> Result<()> {
    let address = address as i64;
    let highest = (usize::MAX as u64).min(i64::MAX as u64) as i64;
    let fits = address > 0 && start > -address && end < highest - address;
    ensure!(fits, Value, "{UNNAMED} covers bytes {start} to {end} from its pointer, outside the address space");
    Ok(())
}

/// Each makes an array of one axis.
macro_rules! from_lists {
    ($([$($generics:tt)*] $list:ty),+) => {$(
        impl<'a, T: Element, $($generics)*> From<&'a $list> for Array<'a> {
            fn from(data: &'a $list) -> Self {
                Self::from_slice(&data[..], [data.len()]).expect("a slice is within the limits")
            }
        }

        impl<'a, T: Number, $($generics)*> From<&'a mut $list> for ArrayMut<'a> {
            fn from(data: &'a mut $list) -> Self {
                let shape = [data.len()];
                Self::from_slice(&mut data[..], shape).expect("a slice is within the limits")
            }
        }
    )+};
}

from_lists!([] [T], [] Vec<T>, [const N: usize] [T; N]);

impl fmt::Debug for Array<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Array").field("dtype", &self.dtype()).field("shape", &self.shape()).finish_non_exhaustive()
    }
}

impl fmt::Debug for ArrayMut<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ArrayMut").field(&self.array).finish()
    }
}
