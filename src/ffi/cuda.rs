//! Sharing a stream and memory with other CUDA code. Declared by hand in `include/rowcl_cuda.h`.

use std::ffi::c_void;
use std::ptr::with_exposed_provenance_mut;
use std::sync::Arc;

use super::buffer::rowcl_buffer;
use super::context::{rowcl_context, rowcl_context_options};
use super::handle::{self, Out, required, size, with};
use super::options;
use super::status::{guard, rowcl_status};
use crate::error::ensure;
use crate::{Buffer, CudaAllocator, CudaScratch};

#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_context_from_cuda_stream(
    card: i32,
    stream: *mut c_void,
    options: *const rowcl_context_options,
    ctx: Out<*mut rowcl_context>,
) -> rowcl_status {
    guard("context_from_cuda_stream", None, || {
        handle::create(ctx, || {
            // SAFETY: the caller passes NULL or an options struct.
            let options = unsafe { options::read(options) }?;
            // SAFETY: the caller passes a stream that outlives the context.
            unsafe { options.decoded()?.build_on_cuda_stream(card as u32, stream) }.map(rowcl_context::around)
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn rowcl_context_get_cuda_stream(
    ctx: Option<&rowcl_context>,
    card: Out<i32>,
    stream: Out<*mut c_void>,
) -> rowcl_status {
    with("context_get_cuda_stream", ctx, |_, context| {
        let card = required("card", card)?;
        let stream = required("stream", stream)?;
        let (own_card, own_stream) = context.cuda_stream()?;
        card.write(own_card as i32);
        stream.write(own_stream);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_buffer_from_cuda_pointer(
    ctx: Option<&rowcl_context>,
    pointer: *const c_void,
    size_bytes: i64,
    buffer: Out<*mut rowcl_buffer>,
) -> rowcl_status {
    with("buffer_from_cuda_pointer", ctx, |ctx, context| {
        handle::create(buffer, || {
            // SAFETY: the caller keeps the memory for as long as work on the buffer lasts.
            let buffer = unsafe { Buffer::from_cuda_pointer(context, pointer, size("size_bytes", size_bytes)?) }?;
            Ok(rowcl_buffer { buffer, home: ctx.0.clone() })
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn rowcl_buffer_get_cuda_pointer(
    buffer: Option<&rowcl_buffer>,
    pointer: Out<*mut c_void>,
) -> rowcl_status {
    with("buffer_get_cuda_pointer", buffer, |handle, _| {
        required("pointer", pointer)?.write(handle.buffer.cuda_pointer()?);
        Ok(())
    })
}

/// The callbacks of `rowcl_context_set_cuda_allocator`.
struct Callbacks {
    allocate: unsafe extern "C" fn(*mut c_void, i64, *mut c_void) -> *mut c_void,
    free: unsafe extern "C" fn(*mut c_void, *mut c_void, i64, *mut c_void),
    /// The address of the program's own data.
    user: usize,
}

// SAFETY: the header asks of the callbacks what this trait does.
unsafe impl CudaAllocator for Callbacks {
    fn allocate(&self, bytes: usize, _card: u32, stream: *mut c_void) -> Option<CudaScratch> {
        // SAFETY: the program vouches for its callback.
        let pointer = unsafe { (self.allocate)(with_exposed_provenance_mut(self.user), bytes as i64, stream) };
        (!pointer.is_null()).then(|| CudaScratch { address: pointer.expose_provenance(), tag: 0 })
    }

    unsafe fn free(&self, scratch: CudaScratch, bytes: usize, _card: u32, stream: *mut c_void) {
        let [user, pointer] = [self.user, scratch.address].map(with_exposed_provenance_mut);
        // SAFETY: the program vouches for its callback.
        unsafe { (self.free)(user, pointer, bytes as i64, stream) }
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_context_set_cuda_allocator(
    ctx: Option<&rowcl_context>,
    allocate: Option<unsafe extern "C" fn(*mut c_void, i64, *mut c_void) -> *mut c_void>,
    free: Option<unsafe extern "C" fn(*mut c_void, *mut c_void, i64, *mut c_void)>,
    user: *mut c_void,
) -> rowcl_status {
    with("context_set_cuda_allocator", ctx, |_, context| {
        ensure!(allocate.is_some() == free.is_some(), Value, "only one of allocate and deallocate is NULL");
        let callbacks =
            allocate.zip(free).map(|(allocate, free)| Callbacks { allocate, free, user: user.expose_provenance() });
        context.set_cuda_allocator(callbacks.map(|callbacks| Arc::new(callbacks) as _))
    })
}
