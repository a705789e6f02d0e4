//! Threads that the host program lends. Two pools of spinning threads would fight for the same cores.

use std::cell::Cell;
use std::ffi::c_void;

use super::pool::Task;
use crate::backend::guest::StandardFloats;

/// Does parts `begin..end` of a job.
pub type Body = unsafe extern "C" fn(begin: i64, end: i64, job: *mut c_void);

/// Has `body` do parts `0..count`, on any threads, and returns when they are done.
pub type ParallelFor = unsafe extern "C" fn(data: *mut c_void, count: i64, body: Body, job: *mut c_void);

#[derive(Clone, Copy)]
pub struct Lender {
    pub parallel_for: ParallelFor,
    pub data: *mut c_void,
    pub threads: i64,
}

thread_local! {
    static LENDER: Cell<Option<Lender>> = const { Cell::new(None) };
}

impl Lender {
    /// For the launches of this thread from now on. Gives the one before.
    ///
    /// # Safety
    /// Its function must do as `ParallelFor` says until it is replaced.
    pub unsafe fn install(lender: Option<Self>) -> Option<Self> {
        LENDER.replace(lender)
    }

    pub(super) fn current() -> Option<Self> {
        LENDER.get()
    }

    pub(super) fn run<T: Task>(self, task: &T, workers: i64) {
        unsafe extern "C" fn body<T: Task>(begin: i64, _: i64, job: *mut c_void) {
            let _floats = StandardFloats::enter();
            // SAFETY: `run` has passed its task, which outlives the loop.
            unsafe { &*job.cast::<T>() }.work(begin as usize);
        }
        // SAFETY: whoever installed the lender vouches for it.
        unsafe { (self.parallel_for)(self.data, workers, body::<T>, std::ptr::from_ref(task).cast_mut().cast()) }
    }
}
