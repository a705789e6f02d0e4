//! The caller's memory.

use std::ops::Range;

/// Bytes that the caller has lent for the length of one call.
///
/// Never a slice: arguments may alias, and the gaps in a strided view are not ours to touch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HostSpan {
    start: *mut u8,
    len: usize,
}

impl HostSpan {
    /// # Safety
    /// The bytes must stay valid while the span is in use, and be writable if they are written.
    pub unsafe fn new(start: *mut u8, len: usize) -> Self {
        Self { start, len }
    }

    /// Lends `bytes` to the runtime, or to a copy, for the length of `use_span`.
    pub fn lend<T>(bytes: &mut [u8], use_span: impl FnOnce(Self) -> T) -> T {
        use_span(Self { start: bytes.as_mut_ptr(), len: bytes.len() })
    }

    pub fn addresses(self) -> Range<usize> {
        self.start.addr()..self.start.addr() + self.len
    }

    pub fn len(self) -> usize {
        self.len
    }

    pub(super) fn pointer(self) -> *mut std::ffi::c_void {
        self.start.cast()
    }

    /// The span that covers this one and `later`, which must start inside it.
    pub fn merged(self, later: Self) -> Self {
        assert!(self.addresses().contains(&later.start.addr()));
        Self { start: self.start, len: self.len.max(later.addresses().end - self.start.addr()) }
    }

    pub fn read(self, offset: usize, into: &mut [u8]) {
        assert!(offset + into.len() <= self.len);
        // SAFETY: the range lies in the span, and `into` is memory of our own.
        unsafe { self.start.add(offset).copy_to_nonoverlapping(into.as_mut_ptr(), into.len()) }
    }

    pub fn write(self, offset: usize, from: &[u8]) {
        assert!(offset + from.len() <= self.len);
        // SAFETY: the range lies in the span, and `from` is memory of our own.
        unsafe { self.start.add(offset).copy_from_nonoverlapping(from.as_ptr(), from.len()) }
    }
}
