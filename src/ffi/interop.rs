//! Sharing a queue and buffers with other OpenCL code. Declared by hand in `include/rowcl_cl.h`,
//! the one header that needs OpenCL's.

use std::ffi::c_void;

use super::buffer::rowcl_buffer;
use super::context::{rowcl_context, rowcl_context_options};
use super::handle::{self, Out, required, with};
use super::options;
use super::status::{guard, rowcl_status};
use crate::backend::opencl::Queue;
use crate::error::ensure;
use crate::runtime::buffer::Buffer;
use crate::runtime::context::Context;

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
            ensure!(!queue.is_null(), Value, "queue is NULL");
            ensure!(options.device == -1, Value, "options.device is {}; the queue decides the device", options.device);
            // SAFETY: the caller passes a live queue.
            Context::on_queue(unsafe { Queue::adopt(queue) }?, options.is_asynchronous()?).map(rowcl_context)
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn rowcl_context_get_cl_queue(ctx: Option<&rowcl_context>, queue: Out<*mut c_void>) -> rowcl_status {
    with("context_get_cl_queue", ctx, |_, context| {
        required("queue", queue)?.write(context.share_queue()?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_buffer_from_cl_mem(
    ctx: Option<&rowcl_context>,
    mem: *mut c_void,
    buffer: Out<*mut rowcl_buffer>,
) -> rowcl_status {
    with("buffer_from_cl_mem", ctx, |_, context| {
        handle::create(buffer, || {
            ensure!(!mem.is_null(), Value, "mem is NULL");
            // SAFETY: the caller passes a live memory object.
            Ok(rowcl_buffer(Buffer::adopt(context, unsafe { context.device()?.opencl()?.adopt(mem) }?)))
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn rowcl_buffer_get_cl_mem(buffer: Option<&rowcl_buffer>, mem: Out<*mut c_void>) -> rowcl_status {
    with("buffer_get_cl_mem", buffer, |buffer, _| {
        buffer.0.device()?.opencl()?;
        required("mem", mem)?.write(buffer.0.share()?);
        Ok(())
    })
}
