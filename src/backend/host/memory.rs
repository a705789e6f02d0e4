//! The built-in device's own memory.

use std::alloc::{Layout, alloc, dealloc};
use std::ptr::NonNull;

use crate::backend::span::HostSpan;

/// Enough for any vector.
const ALIGNMENT: usize = 128;

pub struct Block {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: plain bytes. Calls that share any of them take turns.
unsafe impl Send for Block {}
// SAFETY: as for Send.
unsafe impl Sync for Block {}

impl Block {
    pub fn new(bytes: usize) -> Option<Self> {
        let layout = Layout::from_size_align(bytes.max(1), ALIGNMENT).ok()?;
        // SAFETY: the size is not zero.
        let start = NonNull::new(unsafe { alloc(layout) })?;
        #[cfg(target_os = "linux")]
        if bytes >= 4 << 20 {
            let skipped = start.align_offset(4096);
            // SAFETY: this is advice on pages of our own, and changes none of their bytes.
            unsafe { libc::madvise(start.add(skipped).as_ptr().cast(), bytes - skipped, libc::MADV_HUGEPAGE) };
        }
        Some(Self { start, layout })
    }

    pub fn span(&self) -> HostSpan<'_> {
        // SAFETY: the bytes last as long as the block.
        unsafe { HostSpan::new(self.start.as_ptr(), self.layout.size()) }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout.
        unsafe { dealloc(self.start.as_ptr(), self.layout) }
    }
}

/// All that the machine has, in bytes.
pub fn physical_bytes() -> i64 {
    #[cfg(unix)]
    // SAFETY: these only read settings.
    return unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) as i64 * libc::sysconf(libc::_SC_PAGESIZE) as i64 };
    // Windows commits memory as it is allocated, so the allocation itself is the check.
    #[cfg(not(unix))]
    return 1 << 47;
}
