//! Memory that a device's kernels can use.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use crate::backend::interface::Allocation;
use crate::kernel::declare::Pointer;

/// The address space of the host.
pub const HOST_SPACE: usize = 0;

#[derive(Debug)]
pub struct Memory {
    pub allocation: Allocation,
    pub size: i64,
    pub writable: bool,
    /// The address space that it lies in: the host's, or that of the buffer it is a window of.
    pub space: usize,
    /// Where it starts there.
    pub origin: i64,
    /// Gains the size when the memory is dropped.
    pub refund: Option<Arc<AtomicI64>>,
}

impl Memory {
    pub fn new(allocation: Allocation, size: i64) -> Self {
        let (space, origin) = allocation.address.map_or((allocation.handle, 0), |address| (HOST_SPACE, address as i64));
        Self { allocation, size, writable: true, space, origin, refund: None }
    }

    pub fn pointer<T>(&self) -> Pointer<'_, T> {
        Pointer::new(self.allocation.handle)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if let Some(refund) = &self.refund {
            refund.fetch_add(self.size, Ordering::Relaxed);
        }
    }
}
