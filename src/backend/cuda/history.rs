//! The streams on which a context has left work. Each has an event after its last call, which others can wait for
//! even when the program has destroyed the stream.

use std::sync::{Arc, Mutex};

use super::api::*;
use super::card::{Owned, Primary};
use crate::backend::process::lock;
use crate::error::Result;

/// A program may make any number of streams, so the ones that were used longest ago are forgotten.
const MOST_STREAMS: usize = 64;

/// Tells streams apart. The handle of the per-thread stream names another one on each thread.
pub fn identity_of(stream: Handle) -> usize {
    thread_local!(static THREAD: usize = {
        static THREADS: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);
        THREADS.fetch_add(1, std::sync::atomic::Ordering::Relaxed)
    });
    // No other handle is odd, but for the legacy stream's, which is 1.
    if stream == CU_STREAM_PER_THREAD { 2 * THREAD.with(|&number| number) + 3 } else { stream }
}

/// What rowcl keeps for one stream. Calls on a stream take turns, so only one uses it at a time.
pub struct UsedStream {
    identity: usize,
    /// After the last call that has left work there.
    pub last_call: Owned,
    /// After the last check of the call in progress.
    pub last_check: Owned,
    /// For reading the result of that check, past the work that follows it.
    pub aside: Owned,
}

/// The latest comes last.
#[derive(Default)]
pub struct History(Mutex<Vec<Arc<UsedStream>>>);

impl History {
    /// The context must be current.
    pub fn of(&self, primary: &Arc<Primary>, stream: Handle) -> Result<Arc<UsedStream>> {
        let identity = identity_of(stream);
        let mut all = lock(&self.0);
        let used = match all.iter().rposition(|used| used.identity == identity) {
            Some(number) => all.remove(number),
            None => Arc::new(UsedStream {
                identity,
                last_call: primary.new_event()?,
                last_check: primary.new_event()?,
                aside: primary.new_stream(CU_STREAM_NON_BLOCKING)?,
            }),
        };
        all.push(used.clone());
        // A stream is forgotten only once its work is done, so that a wait for all of rowcl's still covers it.
        // SAFETY: the driver checks the handle.
        let is_done = |old: &Arc<UsedStream>| unsafe { call!(cuEventQuery(old.last_call.handle)) }.is_ok();
        if all.len() > MOST_STREAMS {
            let done = all.iter().position(|old| Arc::strong_count(old) == 1 && is_done(old));
            done.map(|number| all.remove(number));
        }
        Ok(used)
    }

    pub fn all(&self) -> Vec<Arc<UsedStream>> {
        lock(&self.0).clone()
    }
}
