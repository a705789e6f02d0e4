//! Memory that outlives a call: that of buffers, plans, groups and samplers.
//!
//! It may be used on any stream, so it remembers where it has been. A call waits for the other streams that have
//! written it, and a call that writes also for those that have read it. It is freed behind all of them, with no wait
//! on the host.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::api::*;
use super::card::{Owned, Primary, is_surely_not_capturing, twice};
use super::history::UsedStream;
use crate::backend::process::lock;
use crate::error::Result;

/// The streams on which a context allocates and frees such memory.
pub struct Heap {
    /// It has nothing else to do, so a wait for it is over at once.
    allocating: Owned,
    freeing: Owned,
    /// The context's own stream, unless the program has brought that.
    pub home: Option<Owned>,
    primary: Arc<Primary>,
}

impl Heap {
    /// The context must be current.
    pub fn new(primary: &Arc<Primary>, home: Option<Owned>) -> Result<Arc<Self>> {
        let allocating = primary.new_stream(CU_STREAM_NON_BLOCKING)?;
        let freeing = primary.new_stream(CU_STREAM_NON_BLOCKING)?;
        Ok(Arc::new(Self { allocating, freeing, home, primary: primary.clone() }))
    }

    /// Memory that any stream may use at once. It starts with `contents`.
    pub fn allocate(self: &Arc<Self>, bytes: usize, contents: &[u8]) -> Result<Lasting> {
        let stream = self.allocating.handle;
        // SAFETY: the result has room, and the contents are copied before the wait ends.
        self.primary.beside_captures(|| unsafe {
            let address = get!(cuMemAllocAsync(bytes.max(contents.len()).max(1), stream))?;
            let memory = Lasting { address, users: Mutex::default(), is_shared: false.into(), heap: self.clone() };
            let copied = match contents {
                [] => Ok(()),
                _ => call!(cuMemcpyHtoDAsync_v2(address, contents.as_ptr().cast(), contents.len(), stream)),
            };
            let wait = || call!(cuStreamSynchronize(stream));
            wait().inspect_err(|_| drop(wait())).and(copied).map(|()| memory)
        })
    }
}

impl Drop for Heap {
    fn drop(&mut self) {
        // SAFETY: the driver checks the handle.
        self.primary.tidy(|| drop(twice(|| unsafe { call!(cuStreamSynchronize(self.freeing.handle)) })));
    }
}

struct User {
    stream: Arc<UsedStream>,
    has_written: bool,
}

pub struct Lasting {
    pub address: u64,
    users: Mutex<Vec<User>>,
    /// Other code has its address.
    is_shared: AtomicBool,
    heap: Arc<Heap>,
}

impl Lasting {
    /// Puts `stream` behind the earlier uses that this one must follow. The context must be current.
    pub fn follow_users(&self, stream: Handle, own: Option<&Arc<UsedStream>>, writes: bool) -> Result<()> {
        let mut users = lock(&self.users);
        let is_own = |user: &User| own.is_some_and(|own| Arc::ptr_eq(own, &user.stream));
        for user in users.iter().filter(|user| !is_own(user) && (writes || user.has_written)) {
            // SAFETY: the driver checks the handles.
            unsafe { call!(cuStreamWaitEvent(stream, user.stream.last_call.handle, 0)) }?;
        }
        match (users.iter_mut().find(|user| is_own(user)), own) {
            (Some(user), _) => user.has_written |= writes,
            (None, Some(own)) => users.push(User { stream: own.clone(), has_written: writes }),
            (None, None) => {}
        }
        Ok(())
    }

    pub fn note_shared(&self) {
        self.is_shared.store(true, Relaxed);
    }
}

impl Drop for Lasting {
    fn drop(&mut self) {
        self.heap.primary.tidy(|| {
            // Other code may have work for it on the context's stream, or on the legacy one, which that follows.
            let home = self.heap.home.as_ref().filter(|_| self.is_shared.load(Relaxed)).map(|home| home.handle);
            let home = home.filter(|&home| is_surely_not_capturing(home));
            let stream = home.unwrap_or(self.heap.freeing.handle);
            if twice(|| self.follow_users(stream, None, true)).is_ok() {
                // SAFETY: the stream is behind all work on the memory.
                let _ = unsafe { call!(cuMemFreeAsync(self.address, stream)) };
            }
        });
    }
}
