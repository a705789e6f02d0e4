//! Statuses, error text, and the guard that keeps panics on this side.

use super::guard::guarded;
use crate::{ErrorKind, Result};
use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::sync::{Mutex, MutexGuard};

/// `ROWCL_OK` or a `ROWCL_ERROR_*`. Later releases may add errors.
pub type rowcl_status = i32;

pub const ROWCL_OK: rowcl_status = 0;
/// A bad argument or bad data: a NULL, a shape, an unknown enum, a weight, a size past a limit.
pub const ROWCL_ERROR_VALUE: rowcl_status = 1;
/// An array has a type that the operation does not take.
pub const ROWCL_ERROR_TYPE: rowcl_status = 2;
/// An index, a span or a length is out of range.
pub const ROWCL_ERROR_INDEX: rowcl_status = 3;
/// The output is too small for what a mask selects.
pub const ROWCL_ERROR_CAPACITY: rowcl_status = 4;
/// The job is past the device's memory or its largest allocation.
pub const ROWCL_ERROR_MEMORY: rowcl_status = 5;
/// There is no device, or no such device.
pub const ROWCL_ERROR_NO_DEVICE: rowcl_status = 6;
/// The device or the queue lacks something, such as f64 arithmetic.
pub const ROWCL_ERROR_UNSUPPORTED: rowcl_status = 7;
/// An OpenCL call failed, or the driver has killed a kernel or fails the self-test. Outputs may be
/// partly written.
pub const ROWCL_ERROR_RUNTIME: rowcl_status = 8;
/// The process was forked from one that had used OpenCL, and the call needs it.
pub const ROWCL_ERROR_FORKED: rowcl_status = 9;
/// A bug in rowcl.
pub const ROWCL_ERROR_INTERNAL: rowcl_status = 10;

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// The message of this thread's last failed call, or "". Valid until its next failed call.
#[unsafe(no_mangle)]
pub extern "C" fn rowcl_last_error() -> *const c_char {
    LAST_ERROR.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// The message of the last call that failed on a context or one of its handles.
#[derive(Default)]
pub(super) struct LastError(Mutex<String>);

impl LastError {
    /// In a forked child the lock may be held for good, by a thread that is not there. This then gives up.
    pub(super) fn lock(&self) -> Option<MutexGuard<'_, String>> {
        (0..10_000).find_map(|_| self.0.try_lock().inspect_err(|_| std::thread::yield_now()).ok())
    }
}

/// Runs the body of the entry point `operation`. A failure is also noted in `last`.
pub(super) fn guard(operation: &str, last: Option<&LastError>, body: impl FnOnce() -> Result<()>) -> rowcl_status {
    let Err(error) = guarded(body) else { return ROWCL_OK };

    let message = format!("{operation}: {error}").replace('\0', " ");
    if let Some(mut last) = last.and_then(LastError::lock) {
        last.clone_from(&message);
    }
    // The slot is gone only while the thread is being torn down.
    let _ = LAST_ERROR.try_with(|last| last.replace(CString::new(message).unwrap_or_default()));
    match error.kind() {
        ErrorKind::Value => ROWCL_ERROR_VALUE,
        ErrorKind::Type => ROWCL_ERROR_TYPE,
        ErrorKind::Index => ROWCL_ERROR_INDEX,
        ErrorKind::Capacity => ROWCL_ERROR_CAPACITY,
        ErrorKind::Memory => ROWCL_ERROR_MEMORY,
        ErrorKind::NoDevice => ROWCL_ERROR_NO_DEVICE,
        ErrorKind::Unsupported => ROWCL_ERROR_UNSUPPORTED,
        ErrorKind::Runtime => ROWCL_ERROR_RUNTIME,
        ErrorKind::Forked => ROWCL_ERROR_FORKED,
        ErrorKind::Internal => ROWCL_ERROR_INTERNAL,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status_and_a_message() {
        assert_eq!(guard("test", None, || panic!("broken")), ROWCL_ERROR_INTERNAL);
        assert_eq!(LAST_ERROR.take().to_str(), Ok("test: a bug in rowcl: broken"));
    }
}
