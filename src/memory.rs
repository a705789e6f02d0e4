//! Device memory: allocating it within the device's limits, and reusing it as scratch.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use crate::cl::{self, Description, HostSpan};
use crate::error::{Result, ensure};

#[derive(Debug)]
pub struct Memory {
    pub mem: cl::Mem,
    pub size: i64,
    pub writable: bool,
    parent: usize,
    origin: i64,
    /// The allocator's total, where this memory counts toward it.
    charged_to: Option<Arc<AtomicI64>>,
}

impl Memory {
    /// Identifies the allocation that this memory is, or is a window of.
    pub fn parent(&self) -> usize {
        self.parent
    }

    /// Where this memory starts in its parent; for borrowed host memory, its address.
    pub fn origin(&self) -> i64 {
        self.origin
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if let Some(total) = &self.charged_to {
            total.fetch_sub(self.size, Ordering::Relaxed);
        }
    }
}

/// Checks sizes itself, since some runtimes accept any buffer and abort when it is first used.
pub struct Allocator {
    pub context: cl::Context,
    largest: i64,
    capacity: i64,
    in_use: Arc<AtomicI64>,
}

impl Allocator {
    pub fn new(context: cl::Context, device: &Description) -> Self {
        let (largest, capacity) = (device.max_allocation_bytes, device.memory_bytes);
        Self { context, largest, capacity, in_use: Arc::default() }
    }

    pub fn allocate(&self, purpose: &str, bytes: i64) -> Result<Arc<Memory>> {
        // OpenCL has no empty buffers.
        self.charge(purpose, bytes, || self.context.allocate(bytes.max(1) as usize))
    }

    pub fn allocate_copy(&self, purpose: &str, bytes: &[u8]) -> Result<Arc<Memory>> {
        let contents = if bytes.is_empty() { &[0] } else { bytes };
        self.charge(purpose, bytes.len() as i64, || self.context.allocate_copy(contents))
    }

    fn charge(
        &self,
        purpose: &str,
        size: i64,
        create: impl FnOnce() -> Result<cl::Mem, cl::Error>,
    ) -> Result<Arc<Memory>> {
        let (largest, capacity) = (self.largest, self.capacity);
        ensure!(
            self.fits_one_buffer(size),
            Memory,
            "{purpose} needs {size} bytes, and the device's largest allocation is {largest}"
        );
        let in_use = self.in_use.load(Ordering::Relaxed);
        ensure!(
            size <= capacity - in_use,
            Memory,
            "{purpose} needs {size} bytes, and {in_use} of the device's memory of {capacity} are in use"
        );
        let mem = create()?;
        self.in_use.fetch_add(size, Ordering::Relaxed);
        let (parent, charged_to) = (mem.raw().addr(), Some(self.in_use.clone()));
        Ok(Arc::new(Memory { mem, size, writable: true, parent, origin: 0, charged_to }))
    }

    pub fn fits_one_buffer(&self, bytes: i64) -> bool {
        bytes <= self.largest
    }

    pub fn borrow(&self, span: HostSpan, writable: bool) -> Result<Arc<Memory>> {
        let mem = self.context.borrow(span)?;
        let (size, origin) = (span.len() as i64, span.addresses().start as i64);
        Ok(Arc::new(Memory { parent: mem.raw().addr(), mem, size, writable, origin, charged_to: None }))
    }

    pub fn adopt(&self, mem: cl::Mem) -> Result<Arc<Memory>> {
        let facts = mem.facts(&self.context)?;
        ensure!(facts.is_buffer, Value, "the cl_mem is an image, not a buffer");
        ensure!(facts.in_context, Value, "the cl_mem belongs to another OpenCL context");
        ensure!(facts.readable, Value, "the cl_mem is write-only, and kernels may read any array");
        let (size, origin) = (facts.size as i64, facts.offset as i64);
        Ok(Arc::new(Memory { mem, size, writable: facts.writable, parent: facts.parent, origin, charged_to: None }))
    }
}

/// Scratch memory, kept so that a warm call allocates nothing. The queue is in order, so a buffer
/// is free for the next use as soon as the last handle to it is dropped, finished or not.
#[derive(Default)]
pub struct Pool {
    /// Least recently used first.
    buffers: Vec<Arc<Memory>>,
}

impl Pool {
    /// Between calls the pool holds at most this part of the device's memory.
    const KEPT_FRACTION: i64 = 8;

    pub fn take(&mut self, allocator: &Allocator, purpose: &str, bytes: i64) -> Result<Arc<Memory>> {
        let size = size_class(bytes).min(allocator.largest).max(bytes);
        let reusable = |memory: &Arc<Memory>| memory.size == size && Arc::strong_count(memory) == 1;
        let memory = match self.buffers.iter().rposition(reusable) {
            Some(index) => self.buffers.remove(index),
            None => allocator.allocate(purpose, size).or_else(|_| {
                self.release();
                allocator.allocate(purpose, bytes)
            })?,
        };
        self.buffers.push(memory.clone());
        Ok(memory)
    }

    pub fn trim(&mut self, allocator: &Allocator) {
        let mut room = allocator.capacity / Self::KEPT_FRACTION;
        let kept = self.buffers.iter().rev().take_while(|memory| {
            room -= memory.size;
            room >= 0
        });
        self.buffers.drain(..self.buffers.len() - kept.count());
    }

    /// Gives back every buffer that is not in use.
    pub fn release(&mut self) {
        self.buffers.retain(|memory| Arc::strong_count(memory) > 1);
    }
}

/// Rounds up to one of four sizes an octave, so that calls of similar size share buffers.
fn size_class(bytes: i64) -> i64 {
    let step = (1 << bytes.max(1).ilog2()) / 4;
    (bytes.max(1) as u64).next_multiple_of(step.max(256)).try_into().unwrap_or(bytes)
}
