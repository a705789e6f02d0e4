//! Being a guest in someone's process: forks, signal handlers and exit.

use std::sync::atomic::{AtomicU32, Ordering};

use super::{Error, Result};

/// The process that first used OpenCL, or 0.
static OWNER: AtomicU32 = AtomicU32::new(0);

/// Fails in a forked child, where the runtime's threads are gone and any call could hang.
/// Must come before taking a lock, which the parent may have held at the fork.
pub fn check_process() -> Result<()> {
    let this = std::process::id();
    match OWNER.compare_exchange(0, this, Ordering::Relaxed, Ordering::Relaxed) {
        Err(owner) if owner != this => Err(Error::Forked),
        _ => Ok(()),
    }
}

/// Runs `handler` at exit, before the destructors of whatever is loaded by now.
pub fn on_exit(handler: extern "C" fn()) {
    // SAFETY: the handler is a plain function of this library, and glibc also runs it at unload.
    unsafe { libc::atexit(handler) };
}

/// Runs `start`, then puts the host's signal handlers back: CPU runtimes install their
/// compiler's own when they start up or build.
#[cfg(unix)]
pub fn keeping_signal_handlers<T>(start: impl FnOnce() -> T) -> T {
    // Without the lock one thread could save the handlers that another is about to undo.
    static ONE_AT_A_TIME: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _guard = ONE_AT_A_TIME.lock();
    let current = |signal| {
        // SAFETY: all zeros is a valid sigaction, and a null new action only reads the old one.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &raw mut action);
            action
        }
    };
    let saved: Vec<_> = (1..32).map(|signal| (signal, current(signal))).collect();
    let result = start();
    for (signal, action) in saved {
        if current(signal).sa_sigaction != action.sa_sigaction {
            // SAFETY: this reinstalls an action that the process had installed itself.
            unsafe { libc::sigaction(signal, &raw const action, std::ptr::null_mut()) };
        }
    }
    result
}

#[cfg(not(unix))]
pub fn keeping_signal_handlers<T>(start: impl FnOnce() -> T) -> T {
    start()
}
