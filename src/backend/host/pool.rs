//! Helper threads that are at work within a microsecond of being asked.
//!
//! Rayon's yield their core while they wait, and then lose it to the spinning threads of OpenMP.
//! Right after a PyTorch call that left a second thread with no gain at all.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use once_cell::race::OnceBox;

use crate::backend::guest::with_signals_blocked;
use crate::backend::process::{PerProcess, lock};

/// How long a helper stays awake for more: the next launch of a call, or the next call of a loop.
const LINGER: Duration = Duration::from_micros(100);

/// Helpers may come to it late or never, so whoever posts it must be able to do it alone.
pub trait Task: Send + Sync {
    fn help(&self, helper: usize);
}

#[derive(Default)]
struct Board {
    task: Option<(Arc<dyn Task>, Core)>,
    asleep: usize,
}

#[derive(Default)]
pub struct Pool {
    helpers: usize,
    /// Counts the tasks.
    posted: AtomicU64,
    board: Mutex<Board>,
    woken: Condvar,
}

impl Pool {
    /// The process's pool of this size. It is smaller if the system refuses threads.
    pub fn with(helpers: usize) -> &'static Self {
        static POOLS: OnceBox<PerProcess<Mutex<Vec<&Pool>>>> = OnceBox::new();
        let mut pools = lock(POOLS.get_or_init(Box::default));
        if let Some(pool) = pools.iter().find(|pool| pool.helpers == helpers) {
            return pool;
        }
        let pool = &*Box::leak(Box::new(Self { helpers, ..Self::default() }));
        let start = |helper| {
            std::thread::Builder::new().name("rowcl".into()).stack_size(1 << 20).spawn(move || pool.serve(helper))
        };
        let _ = with_signals_blocked(|| (0..helpers).try_for_each(|helper| start(helper).map(drop)));
        pools.push(pool);
        pool
    }

    /// Offers `task` in place of any earlier one, and sees that `wanted` helpers are awake.
    pub fn post(&self, task: Arc<dyn Task>, wanted: usize) {
        let mut board = lock(&self.board);
        board.task = Some((task, Core::current()));
        self.posted.fetch_add(1, Relaxed);
        let lacking = wanted.saturating_sub(self.helpers - board.asleep);
        drop(board);
        (0..lacking).for_each(|_| self.woken.notify_one());
    }

    fn serve(&self, helper: usize) {
        let (mut seen, allowed) = (0, Core::allowed());
        loop {
            let idle = Instant::now();
            while self.posted.load(Relaxed) == seen && idle.elapsed() < LINGER {
                std::hint::spin_loop();
            }
            let mut board = lock(&self.board);
            board.asleep += 1;
            board = self
                .woken
                .wait_while(board, |_| self.posted.load(Relaxed) == seen)
                .unwrap_or_else(PoisonError::into_inner);
            board.asleep -= 1;
            seen = self.posted.load(Relaxed);
            let Some((task, posters)) = board.task.clone() else { continue };
            drop(board);
            posters.avoid(&allowed);
            task.help(helper);
        }
    }
}

/// When every core is busy, Linux wakes a thread on its waker's, where the two only take turns.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Core(i32);

#[cfg(target_os = "linux")]
impl Core {
    fn current() -> Self {
        // SAFETY: this only reads a number.
        Self(unsafe { libc::sched_getcpu() })
    }

    fn allowed() -> libc::cpu_set_t {
        // SAFETY: all zeros is a valid set, and the size is its own.
        unsafe {
            let mut cores = std::mem::zeroed();
            libc::sched_getaffinity(0, size_of_val(&cores), &raw mut cores);
            cores
        }
    }

    /// Moves the calling thread to another of `allowed`, if it is on this one and there is another.
    fn avoid(self, allowed: &libc::cpu_set_t) {
        if self == Self::current() && (0..libc::CPU_SETSIZE).contains(&self.0) {
            let mut others = *allowed;
            // SAFETY: the number lies in the set, and the size is its own.
            unsafe {
                libc::CPU_CLR(self.0 as usize, &mut others);
                libc::sched_setaffinity(0, size_of_val(&others), &raw const others);
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
impl Core {
    fn current() -> Self {
        Self(0)
    }

    fn allowed() {}

    fn avoid(self, (): &()) {}
}
