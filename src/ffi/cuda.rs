//! Sharing a stream and memory with other CUDA code. Declared by hand in `include/rowcl_cuda.h`.

use std::ffi::c_void;

use super::buffer::rowcl_buffer;
use super::context::{rowcl_context, rowcl_context_options};
use super::handle::{self, Out, required, with};
use super::options;
use super::status::{guard, rowcl_status};
use crate::array::memory::Memory;
use crate::backend::cuda::{self, Cuda};
use crate::error::ensure;
use crate::runtime::buffer::Buffer;
use crate::runtime::context::Context;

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
            ensure!(options.device == -1, Value, "options.device is {}; the card decides the device", options.device);
            // SAFETY: the caller passes a stream that outlives the context.
            let open = || unsafe { Cuda::on_stream(card, stream.expose_provenance()) };
            Context::on_card(card, open, options.is_asynchronous()?).map(rowcl_context)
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
        let (card, stream, own) = (required("card", card)?, required("stream", stream)?, context.share_stream()?);
        card.write(own.0);
        stream.write(std::ptr::with_exposed_provenance_mut(own.1));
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
    with("buffer_from_cuda_pointer", ctx, |_, context| {
        handle::create(buffer, || {
            ensure!(size_bytes >= 0, Value, "size_bytes is {size_bytes}; it cannot be negative");
            let (first, last) = (pointer.addr(), pointer.addr().saturating_add(size_bytes.max(1) as usize - 1));
            let card = cuda::card_of("pointer", first)?;
            ensure!(cuda::card_of("its last byte", last)? == card, Value, "its {size_bytes} bytes lie on two cards");
            context.card(card)?;
            // SAFETY: the caller keeps the memory for as long as work on the buffer lasts.
            Ok(rowcl_buffer(Buffer::around(context, Memory::new(unsafe { cuda::lent(card, first) }, size_bytes))))
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn rowcl_buffer_get_cuda_pointer(
    buffer: Option<&rowcl_buffer>,
    pointer: Out<*mut c_void>,
) -> rowcl_status {
    with("buffer_get_cuda_pointer", buffer, |buffer, _| {
        buffer.0.device()?.cuda()?;
        required("pointer", pointer)?.write(buffer.0.share()?);
        Ok(())
    })
}
