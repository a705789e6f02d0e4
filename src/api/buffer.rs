//! Device memory.

use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;

use super::context::Context;
use super::devices::Device;
use super::element::{Element, Number};
use super::layout::signed;
use crate::array::memory::Memory;
use crate::array::view::{Storage, View};
use crate::backend::cuda;
use crate::backend::guest::StandardFloats;
use crate::backend::span::HostSpan;
use crate::error::{Result, ensure};
use crate::kernel::dtype::DType;
use crate::runtime::Access::Write;
use crate::runtime::buffer::Buffer as Core;
use crate::runtime::conversion::clear;

/// Device memory, for arrays of the context that made it. Its clones are the same memory.
///
/// Work that is already enqueued on it still runs after it has been dropped.
///
/// ```
/// use rowcl::{Array, ArrayMut, Buffer, Context, DType, GatherRows, Layout, Operation};
///
/// let ctx = Context::new()?;
/// let table = Array::from_buffer(&Buffer::from_slice(&ctx, &[1.0f32, 2.0, 3.0])?, Layout::new(DType::F32, &[3]))?;
/// let picked = Buffer::zeroed(&ctx, 8)?;
/// let mut out = ArrayMut::from_buffer(&picked, Layout::new(DType::F32, &[2]))?;
/// GatherRows::new(&table, &Array::from(&[2, 0])).run(&ctx, &mut out)?;
///
/// let mut values = [0.0f32; 2];
/// picked.read(0, &mut values)?;
/// assert_eq!(values, [3.0, 1.0]);
/// # Ok::<(), rowcl::Error>(())
/// ```
#[derive(Clone)]
pub struct Buffer(Arc<Core>);

impl Buffer {
    /// A buffer of `size` bytes of zero.
    pub fn zeroed(ctx: &Context, size: usize) -> Result<Self> {
        // SAFETY: it is filled before anything can read it.
        let buffer = unsafe { Self::uninit(ctx, None, size) }?;
        if size > 0 {
            let bytes =
                View::dense("the buffer", Storage::Device(buffer.memory().clone()), DType::U8, &[buffer.0.size]);
            ctx.with(|core| core.run("buffer_create", [(&bytes, Write)], |call, [bytes]| clear(call, bytes)))?;
        }
        Ok(buffer)
    }

    /// A buffer with a copy of `data`.
    pub fn from_slice<T: Element>(ctx: &Context, data: &[T]) -> Result<Self> {
        // SAFETY: it is filled before anything can read it.
        let buffer = unsafe { Self::uninit(ctx, None, size_of_val(data)) }?;
        buffer.write(0, data).map(|()| buffer)
    }

    /// A buffer of `size` bytes that are not initialised. It is on the context's own device, or on the CUDA
    /// `card` with that number, where an automatic context can also work.
    ///
    /// # Safety
    /// Each byte must be written before its value is used.
    pub unsafe fn uninit(ctx: &Context, card: Option<u32>, size: usize) -> Result<Self> {
        let size = signed("size", size)?;
        let core = ctx.with(|core| match card {
            None => Core::on(core, core.device()?, size),
            Some(card) => Core::on(core, core.card(card as i32)?, size),
        })?;
        Ok(Self(Arc::new(core)))
    }

    /// A buffer over the program's own OpenCL memory, of the same OpenCL context as `ctx`.
    ///
    /// # Safety
    /// `mem` must be a live `cl_mem`. The buffer takes a reference of its own.
    pub unsafe fn from_cl_mem(ctx: &Context, mem: *mut c_void) -> Result<Self> {
        ensure!(!mem.is_null(), Value("mem"), "mem is NULL");
        // SAFETY: passed on to the caller.
        let core = ctx.with(|core| Ok(Core::adopt(core, unsafe { core.device()?.opencl()?.adopt(mem) }?)))?;
        Ok(Self(Arc::new(core)))
    }

    /// A buffer over `size` bytes of the program's own CUDA memory.
    ///
    /// # Safety
    /// That memory must last until the buffer has been dropped, and all work on it is done.
    pub unsafe fn from_cuda_pointer(ctx: &Context, pointer: *const c_void, size: usize) -> Result<Self> {
        let first = pointer.addr();
        let last = first.saturating_add(size.max(1) - 1);
        ctx.with(|core| {
            let card = cuda::card_of("pointer", first)?;
            ensure!(cuda::card_of("its last byte", last)? == card, Value, "its {size} bytes lie on two cards");
            core.card(card)?;
            // SAFETY: passed on to the caller.
            let memory = Memory::new(unsafe { cuda::lent(card, first) }, signed("size", size)?);
            Ok(Self(Arc::new(Core::around(core, memory))))
        })
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.0.size as usize
    }

    /// The device that it is on.
    pub fn device(&self) -> Result<Device> {
        Ok(Device::of(&self.0.device()?.description))
    }

    /// The number of the CUDA card that it is on, if it is on one.
    pub fn cuda_card(&self) -> Option<u32> {
        self.0.memory.allocation.card.map(|card| card as u32)
    }

    /// Copies `data` into the buffer, after all earlier work. It always waits.
    pub fn write<T: Element>(&self, byte_offset: usize, data: &[T]) -> Result<()> {
        // SAFETY: the bytes are borrowed for the call, which only reads them.
        unsafe { self.write_raw(byte_offset, data.as_ptr().cast(), size_of_val(data)) }
    }

    /// Fills `data` from the buffer, after all earlier work. It always waits. Having copied, it returns the bad
    /// data that an asynchronous context has kept, if any.
    pub fn read<T: Number>(&self, byte_offset: usize, data: &mut [T]) -> Result<()> {
        // SAFETY: the bytes are borrowed for the call, and any bits are a number.
        unsafe { self.read_raw(byte_offset, data.as_mut_ptr().cast(), size_of_val(data)) }
    }

    /// [`write`](Self::write) from memory that cannot be a slice, such as structs with padding.
    ///
    /// # Safety
    /// `host` must be valid for reads of `size` bytes.
    pub unsafe fn write_raw(&self, byte_offset: usize, host: *const c_void, size: usize) -> Result<()> {
        let _floats = StandardFloats::enter();
        // SAFETY: passed on to the caller.
        self.0.write(signed("byte_offset", byte_offset)?, unsafe { HostSpan::new(host.cast_mut().cast(), size) })
    }

    /// [`read`](Self::read) into memory that cannot be a slice, such as memory that is not initialised.
    ///
    /// # Safety
    /// `host` must be valid for writes of `size` bytes.
    pub unsafe fn read_raw(&self, byte_offset: usize, host: *mut c_void, size: usize) -> Result<()> {
        let _floats = StandardFloats::enter();
        // SAFETY: passed on to the caller.
        self.0.read(signed("byte_offset", byte_offset)?, unsafe { HostSpan::new(host.cast(), size) })
    }

    /// Its `cl_mem`, for other OpenCL code to share. rowcl then never reuses that memory.
    pub fn cl_mem(&self) -> Result<*mut c_void> {
        let _floats = StandardFloats::enter();
        self.0.device()?.opencl()?;
        self.0.share()
    }

    /// Its address, for other CUDA code to share. rowcl then never reuses that memory.
    pub fn cuda_pointer(&self) -> Result<*mut c_void> {
        let _floats = StandardFloats::enter();
        self.0.device()?.cuda()?;
        self.0.share()
    }

    /// Its address and a stream on which work will follow all of rowcl's so far. That is `stream`, or else the
    /// context's own. rowcl then never reuses the memory.
    ///
    /// # Safety
    /// `stream` must be a live `CUstream` of the buffer's card.
    pub unsafe fn cuda_pointer_on(&self, stream: Option<*mut c_void>) -> Result<(*mut c_void, *mut c_void)> {
        let _floats = StandardFloats::enter();
        let shared = self.0.share_with_stream(stream.map(<*mut c_void>::expose_provenance))?;
        Ok(shared.map(std::ptr::with_exposed_provenance_mut).into())
    }

    pub(super) fn memory(&self) -> &Arc<Memory> {
        &self.0.memory
    }

    pub(super) fn belongs_to(&self, ctx: &Context) -> bool {
        ctx.is(&self.0.context)
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Buffer").field("size", &self.size()).finish_non_exhaustive()
    }
}
