//! Scratch memory, which a call takes and gives back in the order of its own stream.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::Arc;

use super::api::*;
use crate::error::{Result, error};

/// What a [`CudaAllocator`] has given.
#[derive(Clone, Copy, Debug)]
pub struct CudaScratch {
    /// Where the memory starts on the card. It is a multiple of 16.
    pub address: usize,
    /// Whatever else the allocator needs in order to free it.
    pub tag: usize,
}

/// The program's own allocator of CUDA memory, from which calls take their scratch.
///
/// Both methods are called during a call of rowcl's, on its thread, with the card's primary context current.
/// They must not call rowcl.
///
/// # Safety
/// The memory must be that of `card`, and free for work that is put on `stream` from `allocate` until `free`.
/// That work may still be in the stream when `free` is called.
pub unsafe trait CudaAllocator: Send + Sync {
    /// `None` if there is no room.
    fn allocate(&self, bytes: usize, card: u32, stream: *mut c_void) -> Option<CudaScratch>;

    /// Takes back what `allocate` gave for the same arguments.
    ///
    /// # Safety
    /// Each allocation is freed once.
    unsafe fn free(&self, scratch: CudaScratch, bytes: usize, card: u32, stream: *mut c_void);
}

thread_local! {
    static LENT: Cell<Option<&'static dyn CudaAllocator>> = const { Cell::new(None) };
}

/// From now on, calls that this thread makes on a card take their scratch from `allocator`, whatever their context
/// has. `None` ends the loan. Returns the allocator that was lent before.
pub fn lend_cuda_allocator(allocator: Option<&'static dyn CudaAllocator>) -> Option<&'static dyn CudaAllocator> {
    LENT.replace(allocator)
}

#[derive(Clone)]
pub(super) enum Source {
    Lent(&'static dyn CudaAllocator),
    OfContext(Arc<dyn CudaAllocator>),
    Driver,
}

impl Source {
    pub(super) fn choose(of_context: Option<Arc<dyn CudaAllocator>>) -> Self {
        LENT.get().map(Self::Lent).or(of_context.map(Self::OfContext)).unwrap_or(Self::Driver)
    }

    fn allocator(&self) -> Option<&dyn CudaAllocator> {
        match self {
            Self::Lent(allocator) => Some(*allocator),
            Self::OfContext(allocator) => Some(&**allocator),
            Self::Driver => None,
        }
    }
}

/// It must be dropped before its call ends, while the context is still current.
pub(super) struct Scratch {
    pub given: CudaScratch,
    bytes: usize,
    card: u32,
    stream: Handle,
    source: Source,
}

impl Scratch {
    pub fn new(source: Source, bytes: usize, card: u32, stream: Handle) -> Result<Self> {
        let given = match source.allocator() {
            Some(allocator) => allocator
                .allocate(bytes, card, std::ptr::with_exposed_provenance_mut(stream))
                .ok_or_else(|| error!(Memory, "the program's allocator has no room for {bytes} bytes of scratch"))?,
            // SAFETY: the driver checks the handle, and the result has room.
            None => CudaScratch { address: unsafe { get!(cuMemAllocAsync(bytes, stream)) }? as usize, tag: 0 },
        };
        let scratch = Self { given, bytes, card, stream, source };
        match given.address % 16 {
            0 => Ok(scratch),
            _ => Err(error!(Value, "the program's allocator gave {:#x}, which is no multiple of 16", given.address)),
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let Self { given, bytes, card, stream, .. } = *self;
        // SAFETY: it came from there, and all its uses are already in the stream.
        unsafe {
            match self.source.allocator() {
                Some(allocator) => allocator.free(given, bytes, card, std::ptr::with_exposed_provenance_mut(stream)),
                None => drop(call!(cuMemFreeAsync(given.address as u64, stream))),
            }
        }
    }
}
