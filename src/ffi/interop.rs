//! Sharing a queue and buffers with other OpenCL code. Declared by hand in `include/rowcl_cl.h`,
//! the one header that needs OpenCL's.

use std::ffi::c_void;

use super::buffer::rowcl_buffer;
use super::context::{rowcl_context, rowcl_context_options};
use super::handle::{self, Out, required, with};
use super::options;
use super::status::{guard, rowcl_status};
use crate::Buffer;

#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_context_from_cl_queue(
    queue: *mut c_void,
    options: *const rowcl_context_options,
    ctx: Out<*mut rowcl_context>,
) -> rowcl_status {
    guard("context_from_cl_queue", None, || {
        handle::create(ctx, || {
            // SAFETY: the caller passes NULL or an options struct.
            let options = unsafe { options::read(options) }?;
            // SAFETY: the caller passes a live queue.
            unsafe { options.decoded()?.build_on_cl_queue(queue) }.map(rowcl_context::around)
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn rowcl_context_get_cl_queue(ctx: Option<&rowcl_context>, queue: Out<*mut c_void>) -> rowcl_status {
    with("context_get_cl_queue", ctx, |_, context| {
        required("queue", queue)?.write(context.cl_queue()?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_buffer_from_cl_mem(
    ctx: Option<&rowcl_context>,
    mem: *mut c_void,
    buffer: Out<*mut rowcl_buffer>,
) -> rowcl_status {
    with("buffer_from_cl_mem", ctx, |ctx, context| {
        handle::create(buffer, || {
            // SAFETY: the caller passes a live memory object.
            Ok(rowcl_buffer { buffer: unsafe { Buffer::from_cl_mem(context, mem) }?, home: ctx.0.clone() })
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn rowcl_buffer_get_cl_mem(buffer: Option<&rowcl_buffer>, mem: Out<*mut c_void>) -> rowcl_status {
    with("buffer_get_cl_mem", buffer, |handle, _| {
        required("mem", mem)?.write(handle.buffer.cl_mem()?);
        Ok(())
    })
}
