//! Buffers.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use super::context::rowcl_context;
use super::handle::{self, Handle, Home, size, with};
use super::status::rowcl_status;
use crate::error::ensure;
use crate::{Buffer, Result};

/// Device memory, for arrays of the context that made it.
pub struct rowcl_buffer {
    pub(super) buffer: Buffer,
    pub(super) home: Home,
}

impl Handle for rowcl_buffer {
    const NAME: &str = "buffer";
    fn home(&self) -> &Home {
        &self.home
    }
}

/// The offset and the size of a transfer.
fn transfer(byte_offset: i64, host: *const c_void, size_bytes: i64) -> Result<(usize, usize)> {
    ensure!(size_bytes >= 0, Value("size_bytes"), "size_bytes is {size_bytes}, which is not a size");
    ensure!(size_bytes == 0 || !host.is_null(), Value("host"), "host is NULL");
    ensure!(
        byte_offset >= 0,
        Value("byte_offset"),
        "{size_bytes} bytes at offset {byte_offset} do not lie within the buffer"
    );
    Ok((byte_offset as usize, size_bytes as usize))
}

/// Allocates uninitialised device memory, or reuses a destroyed buffer's. The size may be zero.
#[unsafe(no_mangle)]
pub extern "C" fn rowcl_buffer_create(
    ctx: Option<&rowcl_context>,
    size_bytes: i64,
    buffer: Option<&mut MaybeUninit<*mut rowcl_buffer>>,
) -> rowcl_status {
    with("buffer_create", ctx, |ctx, context| {
        handle::create(buffer, || {
            // SAFETY: the header says that the memory is not initialised.
            let buffer = unsafe { Buffer::uninit(context, None, size("size_bytes", size_bytes)?) }?;
            Ok(rowcl_buffer { buffer, home: ctx.0.clone() })
        })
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
    with("buffer_write", buffer, |handle, _| {
        let (offset, size) = transfer(byte_offset, host, size_bytes)?;
        // SAFETY: the caller has that many bytes at `host`.
        unsafe { handle.buffer.write_raw(offset, host, size) }
    })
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
    with("buffer_read", buffer, |handle, _| {
        let (offset, size) = transfer(byte_offset, host, size_bytes)?;
        // SAFETY: the caller has that many bytes at `host`.
        unsafe { handle.buffer.read_raw(offset, host, size) }
    })
}
