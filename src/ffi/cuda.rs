//! Sharing a stream and memory with other CUDA code. Declared by hand in `include/rowcl_cuda.h`.

use std::ffi::c_void;

use super::buffer::rowcl_buffer;
use super::context::{rowcl_context, rowcl_context_options};
use super::handle::{self, Out, required, size, with};
use super::options;
use super::status::{guard, rowcl_status};
use crate::Buffer;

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
