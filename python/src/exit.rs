//! Keeps daemon threads out of the binding while the interpreter exits.
//!
//! Before Python 3.14, a thread that asks for the interpreter after the exit has begun is ended by a
//! forced unwind. One that crosses Rust's frames aborts the process, and any call of Python code can
//! ask. So once the last `atexit` function has run, the threads that are inside a call get time to
//! finish it, and those that come later wait for good.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicU32, Ordering::SeqCst};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyCFunction};

/// A longer call has released the interpreter, and PyO3 holds its thread when it comes back.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

static CALLS_UNDER_WAY: AtomicIsize = AtomicIsize::new(0);
static EXITING_THREAD: OnceLock<ThreadId> = OnceLock::new();

/// How many forks lie between this process and the one that imported the binding.
pub static FORKS: AtomicU32 = AtomicU32::new(0);

/// Stands for one call, for as long as it lives.
pub struct Admission(());

impl Admission {
    #[inline]
    pub fn new(py: Python) -> Self {
        CALLS_UNDER_WAY.fetch_add(1, SeqCst);
        if EXITING_THREAD.get().is_some_and(|&exiting| exiting != thread::current().id()) {
            CALLS_UNDER_WAY.fetch_sub(1, SeqCst);
            py.detach(|| {
                loop {
                    thread::park();
                }
            })
        }
        Self(())
    }
}

impl Drop for Admission {
    #[inline]
    fn drop(&mut self) {
        CALLS_UNDER_WAY.fetch_sub(1, SeqCst);
    }
}

/// `atexit` calls this with its other functions, and frees it after all of them. Those may still need
/// other threads to make calls, so it acts only when it is freed.
#[pyclass(frozen)]
#[derive(Default)]
struct AtExit {
    is_exiting: AtomicBool,
}

#[pymethods]
impl AtExit {
    fn __call__(&self) {
        self.is_exiting.store(true, SeqCst);
    }
}

impl Drop for AtExit {
    fn drop(&mut self) {
        if !self.is_exiting.load(SeqCst) {
            return;
        }
        EXITING_THREAD.get_or_init(|| thread::current().id());
        std::sync::atomic::fence(SeqCst);
        let began = Instant::now();
        let wait = || {
            while CALLS_UNDER_WAY.load(SeqCst) > 0 && began.elapsed() < LONGEST_WAIT {
                thread::sleep(Duration::from_micros(200));
            }
        };
        Python::attach(|py| py.detach(wait));
    }
}

pub fn watch(py: Python) -> PyResult<()> {
    py.import("atexit")?.call_method1("register", (AtExit::default(),))?;
    // A forked child has none of the threads that were making calls.
    if let Some(register) = py.import("os")?.getattr_opt("register_at_fork")? {
        let forget = PyCFunction::new_closure(py, None, None, |_, _| {
            CALLS_UNDER_WAY.store(0, SeqCst);
            FORKS.fetch_add(1, SeqCst);
        })?;
        register.call((), Some(&[("after_in_child", forget)].into_py_dict(py)?))?;
    }
    Ok(())
}
