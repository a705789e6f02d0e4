//! Helper threads that are at work within a microsecond of being asked.
//!
//! Rayon's yield their core while they wait, and then lose it to the spinning threads of OpenMP.
//! Right after a PyTorch call that left a second thread with no gain at all.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use once_cell::race::OnceBox;

use super::cores::Place;
use crate::backend::guest::with_signals_blocked;
use crate::backend::process::{PerProcess, lock};

/// How long a helper stays awake for more: the next launch of a call, or the next call of a loop.
const LINGER: Duration = Duration::from_micros(100);

/// Helpers may come to it late or never, so whoever posts it must be able to do it alone.
pub trait Task: Send + Sync {
    /// Worker 0 is the poster.
    fn work(&self, worker: usize);
}

#[derive(Default)]
struct State {
    /// With where its poster works.
    task: Option<(Arc<dyn Task>, Place)>,
    /// How many more helpers it may have.
    vacancies: usize,
    helpers: usize,
    asleep: usize,
}

#[derive(Default)]
pub struct Pool {
    /// Counts the tasks.
    posted: AtomicU64,
    state: Mutex<State>,
    woken: Condvar,
}

impl Pool {
    pub fn of_the_process() -> &'static Self {
        static POOL: OnceBox<PerProcess<Pool>> = OnceBox::new();
        POOL.get_or_init(Box::default)
    }

    /// Offers `task` in place of any earlier one, to `wanted` helpers, or to fewer if the system refuses
    /// threads.
    pub fn post(&'static self, task: Arc<dyn Task>, wanted: usize, place: Place) {
        let mut state = lock(&self.state);
        while state.helpers < wanted && self.start(state.helpers).is_ok() {
            state.helpers += 1;
        }
        (state.task, state.vacancies) = (Some((task, place)), wanted);
        self.posted.fetch_add(1, Relaxed);
        let lacking = wanted.saturating_sub(state.helpers - state.asleep);
        drop(state);
        (0..lacking).for_each(|_| self.woken.notify_one());
    }

    #[cold]
    fn start(&'static self, helper: usize) -> std::io::Result<()> {
        let thread = std::thread::Builder::new().name("rowcl".into()).stack_size(1 << 20);
        with_signals_blocked(|| thread.spawn(move || self.serve(helper)).map(drop))
    }

    fn serve(&self, helper: usize) {
        let mut seen = 0;
        let mut last_place = Place::current();
        let mut worked = Instant::now();
        loop {
            while self.posted.load(Relaxed) == seen && worked.elapsed() < LINGER {
                std::hint::spin_loop();
            }
            let mut state = lock(&self.state);
            state.asleep += 1;
            state = self
                .woken
                .wait_while(state, |_| self.posted.load(Relaxed) == seen)
                .unwrap_or_else(PoisonError::into_inner);
            state.asleep -= 1;
            seen = self.posted.load(Relaxed);
            let Some((task, place)) = state.task.clone().filter(|_| state.vacancies > 0) else { continue };
            state.vacancies -= 1;
            drop(state);
            place.work_beside(&last_place);
            task.work(helper + 1);
            (last_place, worked) = (place, Instant::now());
        }
    }
}
