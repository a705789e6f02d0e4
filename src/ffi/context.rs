//! Contexts.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use bytemuck::{Pod, Zeroable};

use super::device::{device_index, rowcl_device_info};
use super::handle::{self, Handle, Home, copy_text, with};
use super::options::{self, Options, expect_reserved, flag, write_sized};
use super::status::{guard, rowcl_status};
use crate::error::ensure;
use crate::{Context, ContextOptions, Result};

/// A device and a queue. Threads may share one. Their calls take turns, in order of arrival, if both need one queue or stream
/// or one writes what the other uses, and otherwise run side by side.
pub struct rowcl_context(pub(super) Home);

impl rowcl_context {
    pub(super) fn around(context: Context) -> Self {
        Self(Home { context, last_error: Default::default() })
    }
}

impl Handle for rowcl_context {
    const NAME: &str = "ctx";
    fn home(&self) -> &Home {
        &self.0
    }
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct rowcl_context_options {
    pub struct_size: u32,
    /// A device's index. The default, -1, takes the one that the environment variable
    /// ROWCL_DEVICE selects, else the best GPU, else a CPU. If the environment chooses nothing, the
    /// context is automatic: a call whose arrays are all in host memory runs on the built-in device.
    pub device: i32,
    /// 1 makes a call whose arrays are all on the device (scalars aside) only enqueue its work.
    /// The first fault that such calls find is kept for the next sync or read. Default 0.
    pub asynchronous: u32,
    pub reserved: u32,
}

impl Options for rowcl_context_options {
    fn defaults() -> Self {
        Self { device: -1, ..Self::zeroed() }
    }
}

impl rowcl_context_options {
    pub(super) fn decoded(&self) -> Result<ContextOptions> {
        expect_reserved(self.reserved)?;
        let asynchronous = flag("asynchronous", self.asynchronous)?;
        Ok(ContextOptions::new().device(device_index(self.device)?).asynchronous(asynchronous))
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_context_options_init(options: *mut rowcl_context_options, size: usize) -> rowcl_status {
    // SAFETY: the caller has `size` bytes at `options`.
    unsafe { options::init(options, size) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_context_create(
    options: *const rowcl_context_options,
    ctx: Option<&mut MaybeUninit<*mut rowcl_context>>,
) -> rowcl_status {
    guard("context_create", None, || {
        handle::create(ctx, || {
            // SAFETY: the caller passes NULL or an options struct.
            unsafe { options::read(options) }?.decoded()?.build().map(rowcl_context::around)
        })
    })
}

/// Waits for the queue, then gives up the handle. Buffers, plans and samplers stay usable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_context_destroy(ctx: *mut rowcl_context) {
    // SAFETY: the caller passes NULL or a live handle, and gives it up.
    unsafe {
        if let Some(rowcl_context(home)) = ctx.as_ref() {
            let _ = home.context.wait();
        }
        handle::destroy(ctx);
    }
}

/// Waits for all enqueued work, and returns the fault that was kept, if any, once.
#[unsafe(no_mangle)]
pub extern "C" fn rowcl_context_sync(ctx: Option<&rowcl_context>) -> rowcl_status {
    with("context_sync", ctx, |_, context| context.sync())
}

/// Gives back the scratch memory and the destroyed buffers that the context keeps for reuse. Waits for
/// enqueued work.
#[unsafe(no_mangle)]
pub extern "C" fn rowcl_context_trim(ctx: Option<&rowcl_context>) -> rowcl_status {
    with("context_trim", ctx, |_, context| context.trim())
}

/// Describes the device that the context's buffers are on. `size` is `sizeof *info`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_context_get_info(
    ctx: Option<&rowcl_context>,
    info: *mut rowcl_device_info,
    size: usize,
) -> rowcl_status {
    with("context_get_info", ctx, |_, context| {
        // SAFETY: the caller has `size` bytes at `info`.
        unsafe {
            write_sized(
                "info",
                info,
                [size_of::<rowcl_device_info>(), size],
                rowcl_device_info::new(&context.device()?),
            )
        }
    })
}

/// Runs every operation on `dtype` (f16, bf16, f32, f64, i32 or i64), on narrow and wide rows,
/// against known answers. What differs is named in a `ROWCL_ERROR_RUNTIME`. This builds the type's
/// kernels, so later calls need not. An automatic context tests both its devices. Always waits.
#[unsafe(no_mangle)]
pub extern "C" fn rowcl_context_self_test(ctx: Option<&rowcl_context>, dtype: u32) -> rowcl_status {
    with("context_self_test", ctx, |_, context| context.self_test(super::dtype::dtype("", dtype)?))
}

/// Copies out the message of the last call that failed on this context or one of its handles, from
/// whichever thread. The text is terminated, and cut short if `capacity` is too small.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_context_last_error(
    ctx: Option<&rowcl_context>,
    text: *mut c_char,
    capacity: usize,
) -> rowcl_status {
    with("context_last_error", ctx, |ctx, _| {
        ensure!(!text.is_null() && capacity > 0, Value, "text is NULL or has no room");
        let message = ctx.0.last_error.lock().map(|message| message.clone()).unwrap_or_default();
        // SAFETY: the caller has `capacity` bytes at `text`.
        copy_text(&message, unsafe { std::slice::from_raw_parts_mut(text.cast(), capacity.min(message.len() + 1)) });
        Ok(())
    })
}
