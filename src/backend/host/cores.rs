//! The cores that a thread may run on. A process may be pinned to others at any time.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

/// Where a thread is, and where it may be.
#[derive(Clone, Copy)]
pub struct Place {
    #[cfg(target_os = "linux")]
    core: i32,
    #[cfg(target_os = "linux")]
    allowed: libc::cpu_set_t,
}

static ALLOWED: AtomicI64 = AtomicI64::new(0);
/// Of those, the number that the process's quota lets it keep busy. Finding that reads files.
static USABLE: AtomicI64 = AtomicI64::new(0);

/// As of the last look at a `Place`.
pub fn usable() -> i64 {
    match USABLE.load(Relaxed) {
        0 => Place::current().usable(),
        cores => cores,
    }
}

impl Place {
    pub fn usable(&self) -> i64 {
        if ALLOWED.swap(self.count(), Relaxed) != self.count() || USABLE.load(Relaxed) == 0 {
            USABLE.store(std::thread::available_parallelism().map_or(1, |cores| cores.get() as i64), Relaxed);
        }
        USABLE.load(Relaxed)
    }
}

#[cfg(target_os = "linux")]
impl Place {
    pub fn current() -> Self {
        // SAFETY: all zeros is a valid set, and the size is its own.
        unsafe {
            let mut allowed = std::mem::zeroed();
            libc::sched_getaffinity(0, size_of_val(&allowed), &raw mut allowed);
            Self { core: libc::sched_getcpu(), allowed }
        }
    }

    fn count(&self) -> i64 {
        // SAFETY: this only reads the set.
        unsafe { libc::CPU_COUNT(&self.allowed) }.into()
    }

    /// Keeps the calling thread to the cores allowed here, and off this one: when every core is busy,
    /// Linux wakes a thread on its waker's, where the two only take turns. `last` is the place that the
    /// thread has worked beside before.
    pub fn work_beside(&self, last: &Self) {
        // SAFETY: the core's number lies in the set, and the size is the set's own.
        unsafe {
            let mut others = self.allowed;
            if self.count() > 1 && (0..libc::CPU_SETSIZE).contains(&self.core) {
                libc::CPU_CLR(self.core as usize, &mut others);
            }
            if self.core == libc::sched_getcpu() || !libc::CPU_EQUAL(&self.allowed, &last.allowed) {
                libc::sched_setaffinity(0, size_of_val(&others), &raw const others);
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
impl Place {
    pub fn current() -> Self {
        Self {}
    }

    fn count(&self) -> i64 {
        1
    }

    pub fn work_beside(&self, _: &Self) {}
}
