//! Threads that the host program lends. Two pools of spinning threads would fight for the same cores.

use std::cell::Cell;

/// The program's own threads, which [`lend_threads`] lets rowcl use.
pub trait ThreadPool {
    /// How many threads a call may use, the caller's among them.
    fn threads(&self) -> usize;

    /// Calls `part` once with each number below `count`, on any threads, each of which has 64 KiB of stack
    /// to spare.
    fn for_each(&self, count: usize, part: &(dyn Fn(usize) + Sync));
}

thread_local! {
    static LENT: Cell<Option<&'static dyn ThreadPool>> = const { Cell::new(None) };
}

/// From now on, calls that this thread makes on the built-in device share their work among the threads of
/// `pool`, and leave rowcl's asleep. `None` ends the loan. Returns the pool that was lent before.
///
/// ```
/// struct Scoped;
///
/// impl rowcl::ThreadPool for Scoped {
///     fn threads(&self) -> usize {
///         4
///     }
///
///     fn for_each(&self, count: usize, part: &(dyn Fn(usize) + Sync)) {
///         std::thread::scope(|scope| (0..count).for_each(|number| _ = scope.spawn(move || part(number))));
///     }
/// }
///
/// rowcl::lend_threads(Some(&Scoped));
/// assert_eq!(rowcl::threads()?, 4);
/// # Ok::<(), rowcl::Error>(())
/// ```
pub fn lend_threads(pool: Option<&'static dyn ThreadPool>) -> Option<&'static dyn ThreadPool> {
    LENT.replace(pool)
}

pub(super) fn lent() -> Option<&'static dyn ThreadPool> {
    LENT.get()
}
