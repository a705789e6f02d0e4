//! State that a fork leaves behind.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use once_cell::race::OnceBox;

static FORKS: AtomicU32 = AtomicU32::new(0);

/// Tells this process from the one that it was forked from, without a system call.
pub fn generation() -> u32 {
    static WATCHING: AtomicBool = AtomicBool::new(false);
    #[cfg(unix)]
    extern "C" fn note_fork() {
        FORKS.fetch_add(1, Relaxed);
    }
    if !WATCHING.load(Relaxed) && !WATCHING.swap(true, Relaxed) {
        #[cfg(unix)]
        // SAFETY: the handler only counts.
        let _ = unsafe { libc::pthread_atfork(None, None, Some(note_fork)) };
    }
    FORKS.load(Relaxed)
}

/// A panic under a lock was reported as a status, and leaves only caches behind.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A value that a forked child starts afresh: the parent's may be locked, or half changed, by a
/// thread that the child does not have.
pub struct PerProcess<T> {
    generation: u32,
    value: Option<T>,
    in_child: OnceBox<Self>,
}

impl<T: Default> Default for PerProcess<T> {
    fn default() -> Self {
        Self { generation: generation(), value: Some(T::default()), in_child: OnceBox::new() }
    }
}

impl<T: Default> std::ops::Deref for PerProcess<T> {
    type Target = T;

    fn deref(&self) -> &T {
        match &self.value {
            Some(value) if self.generation == FORKS.load(Relaxed) => value,
            _ => self.in_child.get_or_init(Box::default),
        }
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        if self.generation != FORKS.load(Relaxed) {
            std::mem::forget(self.value.take());
        }
    }
}
