//! A device's memory: allocating it within the limits, and reusing it as scratch and for buffers. A device with
//! streams has allocators that do both, so nothing is kept or counted for it here.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use bytemuck::Pod;

use crate::array::memory::Memory;
use crate::backend::interface::{Backend, Description, DeviceKind};
use crate::backend::process::{PerProcess, lock};
use crate::backend::span::{HostSpan, Stripes};
use crate::error::{Error, ErrorKind, Result, ensure, error};

/// Between calls, idle memory takes at most this part of the device's, in at most so many pieces.
const KEPT_FRACTION: i64 = 8;
const MOST_KEPT: usize = 256;
/// The host's memory is the program's, and it is soon allocated again.
const MOST_KEPT_HOST_BYTES: i64 = 256_000_000;

/// Checks sizes itself, since some runtimes accept any buffer and abort when it is first used.
pub struct Allocator {
    backend: Arc<dyn Backend>,
    largest: i64,
    capacity: i64,
    has_streams: bool,
    /// For tests: no size is rounded up, so that a checker sees an overrun of one byte.
    is_exact: bool,
    most_kept_bytes: i64,
    in_use: AtomicI64,
    /// The part of that which has been dropped, but which work in the queue may still hold.
    dropped: Arc<AtomicI64>,
    /// Least recently used first. Commands run in order, so a piece is free for its next use as soon
    /// as the last other handle to it is dropped, finished or not.
    scratch: PerProcess<Mutex<Vec<Arc<Memory>>>>,
}

impl Allocator {
    pub fn new(backend: Arc<dyn Backend>, device: &Description, is_exact: bool) -> Self {
        let largest = device.max_allocation_bytes;
        let capacity = device.memory_bytes;
        let is_host = device.shares_host_memory || device.kind == DeviceKind::Cpu;
        let has_streams = backend.has_streams();
        let most_kept_bytes = match () {
            // Not even an empty piece is kept.
            () if has_streams => -1,
            () if is_host => (capacity / KEPT_FRACTION).min(MOST_KEPT_HOST_BYTES),
            () => capacity / KEPT_FRACTION,
        };
        let (dropped, scratch) = Default::default();
        Self { backend, largest, capacity, has_streams, is_exact, most_kept_bytes, in_use: 0.into(), dropped, scratch }
    }

    pub fn largest(&self) -> i64 {
        self.largest
    }

    /// Whether a piece of this size is worth asking for again and again.
    pub fn would_keep(&self, bytes: i64) -> bool {
        bytes <= self.most_kept_bytes
    }

    /// Runs `command`, and if memory is short, again once all that is idle has been given back.
    /// NVIDIA allocates at first use, so any command may be the one to find out.
    pub fn with_room<T>(&self, command: impl Fn() -> Result<T>) -> Result<T> {
        command().or_else(|cause| self.make_room(cause).and_then(|()| command()))
    }

    #[cold]
    fn make_room(&self, cause: Error) -> Result<()> {
        if cause.kind() == ErrorKind::Memory && !self.has_streams { self.free_idle() } else { Err(cause) }
    }

    pub fn free_idle(&self) -> Result<()> {
        lock(&self.scratch).retain_mut(|memory| !is_idle(memory));
        self.settle()
    }

    /// Waits until what has been dropped is really free.
    fn settle(&self) -> Result<()> {
        let dropped = self.dropped.swap(0, Relaxed);
        self.in_use.fetch_sub(dropped, Relaxed);
        self.backend.finish()
    }

    fn expect_fit(&self, purpose: &str, size: i64) -> Result<()> {
        let largest = self.largest;
        ensure!(
            size <= largest,
            Memory,
            "{purpose} needs {size} bytes, and the device's largest allocation is {largest}"
        );
        Ok(())
    }

    /// Uninitialised. `purpose` is for messages.
    pub fn allocate(&self, purpose: &str, size: i64) -> Result<Arc<Memory>> {
        self.expect_fit(purpose, size)?;
        if self.has_streams {
            return Ok(Arc::new(Memory::new(self.backend.allocate(size as usize)?, size)));
        }
        let capacity = self.capacity;
        if size > capacity - self.in_use.load(Relaxed) {
            self.settle()?;
        }
        self.with_room(|| {
            let grown = |in_use| (size <= capacity - in_use).then(|| in_use + size);
            self.in_use.fetch_update(Relaxed, Relaxed, grown).map_err(|in_use| {
                error!(
                    Memory,
                    "{purpose} needs {size} bytes, and {in_use} of the device's memory of {capacity} are in use"
                )
            })?;
            let allocation =
                self.backend.allocate(size as usize).inspect_err(|_| _ = self.in_use.fetch_sub(size, Relaxed))?;
            let mut memory = Memory::new(allocation, size);
            memory.refund = Some(self.dropped.clone());
            Ok(Arc::new(memory))
        })
    }

    pub fn allocate_copy(&self, purpose: &str, contents: &[u8]) -> Result<Arc<Memory>> {
        let size = contents.len() as i64;
        if self.has_streams {
            self.expect_fit(purpose, size)?;
            return Ok(Arc::new(Memory::new(self.backend.allocate_copy(contents)?, size)));
        }
        let memory = self.allocate(purpose, size)?;
        self.write(&memory, 0, HostSpan::of(contents)).map(|()| memory)
    }

    /// Uninitialised memory, until the handle is dropped. Without streams, a warm call allocates none.
    pub fn scratch(&self, purpose: &str, bytes: i64) -> Result<Arc<Memory>> {
        if self.has_streams {
            self.expect_fit(purpose, bytes)?;
            return Ok(Arc::new(Memory::new(self.backend.scratch(bytes as usize)?, bytes)));
        }
        let (memory, _) = self.lend(purpose, bytes)?;
        lock(&self.scratch).push(memory.clone());
        Ok(memory)
    }

    /// Uninitialised memory of at least that size, and whether it has been used before.
    pub fn lend(&self, purpose: &str, bytes: i64) -> Result<(Arc<Memory>, bool)> {
        let size = if self.would_keep(bytes) && !self.is_exact {
            size_class(bytes).min(self.largest).max(bytes)
        } else {
            bytes
        };
        let mut kept = lock(&self.scratch);
        if let Some(index) = kept.iter_mut().rposition(|memory| memory.size == size && is_idle(memory)) {
            return Ok((kept.remove(index), true));
        }
        drop(kept);
        let fresh = match self.allocate(purpose, size) {
            Err(cause) if cause.kind() == ErrorKind::Memory && size > bytes => self.allocate(purpose, bytes),
            fresh => fresh,
        };
        Ok((fresh?, false))
    }

    pub fn take_back(&self, memory: Arc<Memory>) {
        if self.would_keep(memory.size) {
            lock(&self.scratch).push(memory);
            self.trim_scratch();
        }
    }

    pub fn trim_scratch(&self) {
        let mut kept = lock(&self.scratch);
        let mut room = self.most_kept_bytes;
        kept.retain(|memory| self.would_keep(memory.size));
        let fitting = kept.iter().rev().take(MOST_KEPT).take_while(|memory| {
            room -= memory.size;
            room >= 0
        });
        let surplus = kept.len() - fitting.count();
        kept.drain(..surplus);
    }

    /// After all earlier work. Waits.
    pub fn read(&self, from: &Memory, offset: usize, into: HostSpan) -> Result<()> {
        self.receive(from, offset, Stripes::whole(into), true)
    }

    /// Keeps it from being freed before the call's work is done.
    pub(super) fn will_use(&self, memory: &Memory) -> Result<()> {
        if self.has_streams { self.backend.will_use(&memory.allocation, false) } else { Ok(()) }
    }

    pub(super) fn read_at_mark(&self, from: &Memory, offset: usize, into: HostSpan) -> Result<()> {
        self.backend.read_at_mark(&from.allocation, offset, into)
    }

    pub fn read_value<T: Pod>(&self, from: &Memory, offset: usize) -> Result<T> {
        let mut value = [T::zeroed()];
        self.read(from, offset, HostSpan::of_mut(&mut value)).map(|()| value[0])
    }

    pub fn write(&self, into: &Memory, offset: usize, from: HostSpan) -> Result<()> {
        self.send(into, offset, Stripes::whole(from), true)
    }

    /// OpenCL refuses a transfer of nothing.
    pub(super) fn receive(&self, from: &Memory, offset: usize, into: Stripes, waits: bool) -> Result<()> {
        let read = || self.backend.read(&from.allocation, offset, into, waits);
        if into.length == 0 { Ok(()) } else { self.with_room(read) }
    }

    pub(super) fn send(&self, into: &Memory, offset: usize, from: Stripes, waits: bool) -> Result<()> {
        let write = || self.backend.write(&into.allocation, offset, from, waits);
        if from.length == 0 { Ok(()) } else { self.with_room(write) }
    }
}

/// Unlike a look at the count of handles, this is ordered after all that its last user wrote.
fn is_idle(memory: &mut Arc<Memory>) -> bool {
    Arc::get_mut(memory).is_some()
}

/// Rounds up to one of four sizes an octave, so that calls of similar size share memory.
fn size_class(bytes: i64) -> i64 {
    let step = (1 << bytes.max(1).ilog2()) / 4;
    (bytes.max(1) as u64).next_multiple_of(step.max(256)).try_into().unwrap_or(bytes)
}
