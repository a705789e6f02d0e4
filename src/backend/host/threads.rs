//! Shares a launch's groups between the calling thread and a pool.
//!
//! The caller never waits for a helper to start, only for groups that one has taken. So a pool that
//! is slow to wake, or whose cores someone else is using, costs next to nothing.

use std::collections::HashMap;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use once_cell::race::OnceBox;
use rayon_core::{ThreadPool, ThreadPoolBuilder};

use super::kernels::Entry;
use crate::backend::guest::with_signals_blocked;
use crate::backend::process::{PerProcess, lock};

/// How long the caller spins for the last groups before it sleeps.
const SPINS: u32 = 4000;

/// The groups that one thread starts on. Giving it the same ones in every launch keeps their data
/// in its cache.
#[repr(align(64))]
struct Portion {
    next: AtomicI64,
    end: i64,
}

struct Job {
    entry: Entry,
    block: usize,
    portions: Vec<Portion>,
    unfinished: AtomicI64,
}

impl Job {
    fn work(&self, first_portion: usize) {
        let (earlier, later) = self.portions.split_at(first_portion % self.portions.len());
        let mut finished = 0;
        for portion in later.iter().chain(earlier) {
            let take = || Some(portion.next.fetch_add(1, Ordering::Relaxed)).filter(|&group| group < portion.end);
            for group in std::iter::from_fn(take) {
                // SAFETY: `run` keeps the block valid while any group is unfinished.
                unsafe { (self.entry)(std::ptr::with_exposed_provenance(self.block), group) };
                finished += 1;
            }
        }
        finish_streaming();
        self.unfinished.fetch_sub(finished, Ordering::Release);
    }
}

/// Stores that went past the cache are not ordered with any other.
fn finish_streaming() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has this fence.
    unsafe {
        std::arch::x86_64::_mm_sfence()
    }
}

/// The process's pool of this size, unless the system refuses the threads.
fn pool(helpers: usize) -> Option<Arc<ThreadPool>> {
    static POOLS: OnceBox<PerProcess<Mutex<HashMap<usize, Arc<ThreadPool>>>>> = OnceBox::new();
    let mut pools = lock(POOLS.get_or_init(Box::default));
    if let Some(pool) = pools.get(&helpers) {
        return Some(pool.clone());
    }
    let builder = ThreadPoolBuilder::new().num_threads(helpers).thread_name(|_| "rowcl".into()).stack_size(1 << 20);
    let pool = Arc::new(with_signals_blocked(|| builder.build()).ok()?);
    Some(pools.entry(helpers).or_insert(pool).clone())
}

/// Runs groups `0..groups` on up to `threads` threads, this one among them.
///
/// # Safety
/// `entry` must be able to run those groups on `block`.
pub unsafe fn run(entry: Entry, block: *const u8, groups: i64, threads: i64) {
    let workers = threads.min(groups);
    let Some(pool) = (workers > 1).then(|| pool(threads as usize - 1)).flatten() else {
        // SAFETY: passed on to the caller.
        (0..groups).for_each(|group| unsafe { entry(block, group) });
        return finish_streaming();
    };
    let edge = |worker: i64| groups / workers * worker + worker.min(groups % workers);
    let portions = (0..workers).map(|worker| Portion { next: edge(worker).into(), end: edge(worker + 1) }).collect();
    let job = Arc::new(Job { entry, block: block.expose_provenance(), portions, unfinished: groups.into() });
    for _ in 1..workers {
        let job = job.clone();
        pool.spawn(move || job.work(rayon_core::current_thread_index().map_or(0, |index| index + 1)));
    }
    job.work(0);
    for turn in (0..).take_while(|_| job.unfinished.load(Ordering::Acquire) > 0) {
        if turn < SPINS { std::hint::spin_loop() } else { std::thread::sleep(Duration::from_micros(20)) }
    }
}
