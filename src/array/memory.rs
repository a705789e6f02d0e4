//! Memory that a device's kernels can use.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use crate::backend::interface::Allocation;
use crate::kernel::declare::Pointer;

/// The address space of the host.
pub const HOST_SPACE: usize = 0;
/// That of all cards.
const CUDA_SPACE: usize = 1;

#[derive(Debug)]
pub struct Memory {
    pub allocation: Allocation,
    pub size: i64,
    pub writable: bool,
    /// The address space that it lies in: the host's, CUDA's, or that of the buffer it is a window of.
    pub space: usize,
    /// Where it starts there.
    pub origin: i64,
    /// For memory that may be freed as soon as the call returns.
    pub loan: Option<Loan>,
    /// Gains the size when the memory is dropped.
    pub refund: Option<Arc<AtomicI64>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Loan {
    /// Where its owner works on it, and so frees it only after the work that is there.
    pub stream: Option<usize>,
}

impl Memory {
    pub fn new(allocation: Allocation, size: i64) -> Self {
        let (space, origin) = match allocation {
            Allocation { address: Some(address), .. } => (HOST_SPACE, address),
            Allocation { card: Some(_), handle, .. } => (CUDA_SPACE, handle),
            Allocation { handle, .. } => (handle, 0),
        };
        Self { allocation, size, writable: true, space, origin: origin as i64, loan: None, refund: None }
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
