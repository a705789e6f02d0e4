//! Making, using and destroying opaque handles.

use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::sync::Arc;

use super::status::{LastError, guard, rowcl_status};
use crate::error::error;
use crate::{Context, Result};

/// Where a result goes. C's NULL is `None`.
pub type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

/// What a context's handle shares with those that are made on it.
#[derive(Clone)]
pub struct Home {
    pub context: Context,
    pub(super) last_error: Arc<LastError>,
}

pub trait Handle {
    /// The parameter's name, for messages.
    const NAME: &str;
    fn home(&self) -> &Home;
}

pub fn required<T>(name: &str, pointer: Option<T>) -> Result<T> {
    pointer.ok_or_else(|| error!(Value, "{name} is NULL"))
}

/// A count or a size, which C passes with a sign.
pub fn size(name: &str, value: i64) -> Result<usize> {
    usize::try_from(value).map_err(|_| error!(Value(name), "{name} is {value}; it cannot be negative"))
}

/// Runs the body of an entry point that works on a handle.
pub fn with<H: Handle>(
    operation: &str,
    handle: Option<&H>,
    body: impl FnOnce(&H, &Context) -> Result<()>,
) -> rowcl_status {
    guard(operation, handle.map(|handle| &*handle.home().last_error), || {
        let handle = required(H::NAME, handle)?;
        body(handle, &handle.home().context)
    })
}

/// Stores a new handle in `out`, or NULL if making it fails.
pub fn create<H: Handle>(out: Out<*mut H>, make: impl FnOnce() -> Result<H>) -> Result<()> {
    let out = required(H::NAME, out)?.write(std::ptr::null_mut());
    *out = Box::into_raw(Box::new(make()?));
    Ok(())
}

/// # Safety
/// `handle` must be NULL, or come from `create` and not be used again.
pub unsafe fn destroy<H: Handle>(handle: *mut H) {
    guard("destroy", None, || {
        if !handle.is_null() {
            // SAFETY: the caller gives the box back.
            drop(unsafe { Box::from_raw(handle) });
        }
        Ok(())
    });
}

/// Fills `into` with as much of `text` as fits, and a terminator.
pub fn copy_text(text: &str, into: &mut [MaybeUninit<c_char>]) {
    let Some(room) = into.len().checked_sub(1) else { return };
    let end = (0..=room.min(text.len())).rfind(|&end| text.is_char_boundary(end)).unwrap_or(0);
    for (slot, byte) in into.iter_mut().zip(text[..end].bytes().chain([0])) {
        slot.write(byte as c_char);
    }
}
