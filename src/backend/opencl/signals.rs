//! Drivers install their compiler's signal handlers when they start and when they build. This
//! undoes that, and nothing else: the program may be installing its own on another thread.

#[cfg(not(unix))]
pub fn keeping_signal_handlers<T>(enter_driver: impl FnOnce() -> T) -> T {
    enter_driver()
}

#[cfg(unix)]
pub use unix::keeping_signal_handlers;

#[cfg(unix)]
mod unix {
    use std::ffi::CStr;
    use std::sync::mpsc::{RecvTimeoutError, channel};
    use std::time::Duration;

    use crate::backend::guest::with_signals_blocked;

    /// Parts of the file names of drivers and their compilers.
    const DRIVER_LIBRARIES: &[&str] = &["llvm", "clang", "opencl", "pocl", "intelocl", "amdocl", "comgr", "libigc"];

    pub fn keeping_signal_handlers<T>(enter_driver: impl FnOnce() -> T) -> T {
        let mut programs: Vec<_> = (1..32).map(|signal| (signal, current(signal))).collect();
        let result = std::thread::scope(|scope| {
            // A handler that comes during a build is known only if it is seen before the driver
            // covers it. Without the thread, those from before the build still come back.
            let (_building, built) = channel::<()>();
            let programs = &mut programs;
            let watch = move || {
                while built.recv_timeout(Duration::from_micros(500)) == Err(RecvTimeoutError::Timeout) {
                    restore(programs);
                }
            };
            let _ = with_signals_blocked(|| std::thread::Builder::new().spawn_scoped(scope, watch));
            enter_driver()
        });
        restore(&mut programs);
        result
    }

    fn restore(programs: &mut [(i32, libc::sigaction)]) {
        for (signal, wanted) in programs {
            let found = current(*signal);
            if found.sa_sigaction != wanted.sa_sigaction && is_a_drivers(found.sa_sigaction) {
                // SAFETY: this reinstalls an action that the process had installed itself.
                unsafe { libc::sigaction(*signal, wanted, std::ptr::null_mut()) };
            } else {
                *wanted = found;
            }
        }
    }

    fn current(signal: i32) -> libc::sigaction {
        // SAFETY: all zeros is a valid sigaction, and a null new action only reads the old one.
        unsafe {
            let mut action = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &raw mut action);
            action
        }
    }

    fn is_a_drivers(handler: usize) -> bool {
        // SAFETY: dladdr takes any address, and on success names a file that is still loaded.
        let path = unsafe {
            let mut place: libc::Dl_info = std::mem::zeroed();
            if libc::dladdr(std::ptr::without_provenance(handler), &raw mut place) == 0 || place.dli_fname.is_null() {
                return false;
            }
            CStr::from_ptr(place.dli_fname).to_string_lossy().to_lowercase()
        };
        let file = path.rsplit('/').next().unwrap_or_default();
        file.starts_with("lib") && DRIVER_LIBRARIES.iter().any(|part| file.contains(part))
    }
}
