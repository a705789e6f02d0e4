//! Buffers.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::Arc;

use super::context::rowcl_context;
use super::handle::{self, Handle, with};
use super::status::rowcl_status;
use crate::backend::span::HostSpan;
use crate::error::{Result, ensure};
use crate::runtime::buffer::Buffer;
use crate::runtime::context::Context;

/// Device memory, for arrays of the context that made it.
pub struct rowcl_buffer(pub(super) Buffer);

impl Handle for rowcl_buffer {
    const NAME: &str = "buffer";
    fn context(&self) -> &Arc<Context> {
        &self.0.context
    }
}

/// # Safety
/// `host` must be valid for `size_bytes` for `'a`.
unsafe fn span<'a>(host: *mut c_void, size_bytes: i64) -> Result<HostSpan<'a>> {
    ensure!((0..=isize::MAX as i64).contains(&size_bytes), Value, "size_bytes is {size_bytes}, which is not a size");
    ensure!(size_bytes == 0 || !host.is_null(), Value, "host is NULL");
    // SAFETY: passed on to the caller.
    Ok(unsafe { HostSpan::new(host.cast(), size_bytes as usize) })
}

/// Allocates uninitialised device memory, or reuses a destroyed buffer's. The size may be zero.
#[unsafe(no_mangle)]
pub extern "C" fn rowcl_buffer_create(
    ctx: Option<&rowcl_context>,
    size_bytes: i64,
    buffer: Option<&mut MaybeUninit<*mut rowcl_buffer>>,
) -> rowcl_status {
    with("buffer_create", ctx, |_, context| {
        handle::create(buffer, || Buffer::new(context, size_bytes).map(rowcl_buffer))
    })
}

/// Work that is already enqueued on the buffer still runs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_buffer_destroy(buffer: *mut rowcl_buffer) {
    // SAFETY: the caller passes NULL or a live handle, and gives it up.
    unsafe { handle::destroy(buffer) }
}

/// Copies host memory into the buffer, after all earlier work. Always waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_buffer_write(
    buffer: Option<&rowcl_buffer>,
    byte_offset: i64,
    host: *const c_void,
    size_bytes: i64,
) -> rowcl_status {
    // SAFETY: the caller has that many bytes at `host`, which a write only reads.
    with("buffer_write", buffer, |buffer, _| buffer.0.write(byte_offset, unsafe { span(host.cast_mut(), size_bytes) }?))
}

/// Copies from the buffer to host memory, after all earlier work. Always waits; having copied, it
/// returns the fault that an asynchronous context has kept, if any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_buffer_read(
    buffer: Option<&rowcl_buffer>,
    byte_offset: i64,
    host: *mut c_void,
    size_bytes: i64,
) -> rowcl_status {
    // SAFETY: the caller has that many bytes at `host`.
    with("buffer_read", buffer, |buffer, _| buffer.0.read(byte_offset, unsafe { span(host, size_bytes) }?))
}
