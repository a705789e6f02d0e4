//! Shares a launch's groups between the calling thread and a pool.
//!
//! The caller never waits for a helper to start, only for groups that one has taken. So a pool that
//! is slow to wake, or whose cores someone else is using, costs next to nothing.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use super::cores::{self, Place};
use super::kernels::Entry;
use super::lender::{ThreadPool, lent};
use super::pool::{Pool, Task};
use crate::backend::guest::StandardFloats;

pub const MOST_THREADS: i64 = 1024;

/// How long the caller spins for the last groups before it sleeps.
const SPINS: u64 = 4000;

/// What the program has set for the whole process, or 0.
static SET_LIMIT: AtomicI64 = AtomicI64::new(0);

/// How many threads a device may use: those that are lent, else as the program has set, else as the environment said when the
/// device was opened, else one for each core.
#[derive(Clone, Copy)]
pub struct Limit {
    pub from_environment: Option<i64>,
}

impl Limit {
    pub fn set(threads: Option<i64>) {
        SET_LIMIT.store(threads.unwrap_or(0), Ordering::Relaxed);
    }

    fn chosen(self) -> Option<i64> {
        let set = Some(SET_LIMIT.load(Ordering::Relaxed)).filter(|&threads| threads > 0);
        lent().map(threads_of).or(set).or(self.from_environment)
    }

    pub fn threads(self) -> i64 {
        self.chosen().unwrap_or_else(|| Place::current().usable())
    }

    /// With no system call, and so perhaps out of date.
    pub(super) fn recent(self) -> i64 {
        self.chosen().unwrap_or_else(cores::usable)
    }
}

fn threads_of(pool: &dyn ThreadPool) -> i64 {
    pool.threads().clamp(1, MOST_THREADS as usize) as i64
}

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
    fn new(entry: Entry, block: *const u8, groups: i64, workers: i64) -> Arc<Self> {
        let edge = |worker: i64| groups / workers * worker + worker.min(groups % workers);
        let portions =
            (0..workers).map(|worker| Portion { next: edge(worker).into(), end: edge(worker + 1) }).collect();
        Arc::new(Self { entry, block: block.expose_provenance(), portions, unfinished: groups.into() })
    }
}

impl Task for Job {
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

/// Runs groups `0..groups` on as many threads as `limit` allows, this one among them.
///
/// # Safety
/// `entry` must be able to run those groups on `block`.
pub unsafe fn run(entry: Entry, block: *const u8, groups: i64, limit: Limit) {
    if groups > 1 && limit.chosen() != Some(1) && run_with_pool(entry, block, groups, limit) {
        return;
    }
    // SAFETY: passed on to the caller.
    (0..groups).for_each(|group| unsafe { entry(block, group) });
    finish_streaming();
}

/// Does nothing if there turns out to be one core.
#[inline(never)] // Keeps the path of small launches short.
fn run_with_pool(entry: Entry, block: *const u8, groups: i64, limit: Limit) -> bool {
    if let Some(pool) = lent() {
        let workers = threads_of(pool).min(groups);
        let job = Job::new(entry, block, groups, workers);
        pool.for_each(workers as usize, &|worker| {
            let _floats = StandardFloats::enter();
            job.work(worker);
        });
        // The pool has no way to say that it has failed, so whatever it has left is done here.
        if job.unfinished.load(Ordering::Acquire) > 0 {
            job.work(0);
        }
        return true;
    }
    let place = Place::current();
    let workers = limit.chosen().unwrap_or_else(|| place.usable()).min(groups);
    if workers > 1 {
        let job = Job::new(entry, block, groups, workers);
        Pool::of_the_process().post(job.clone(), workers as usize - 1, place);
        job.work(0);
        for turn in (0u64..).take_while(|_| job.unfinished.load(Ordering::Acquire) > 0) {
            if turn < SPINS { std::hint::spin_loop() } else { std::thread::sleep(Duration::from_micros(20)) }
        }
    }
    workers > 1
}
