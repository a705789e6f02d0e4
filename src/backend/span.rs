//! The caller's memory.

use std::marker::PhantomData;
use std::ops::Range;

/// Bytes that are lent for `'a`.
///
/// Never a slice: arguments may alias, and the gaps in a strided view are not ours to touch.
#[derive(Clone, Copy, Debug)]
pub struct HostSpan<'a> {
    start: *mut u8,
    len: usize,
    writable: bool,
    lent: PhantomData<&'a [u8]>,
}

impl<'a> HostSpan<'a> {
    /// # Safety
    /// The bytes must stay valid for `'a`, and be writable if they are written.
    pub unsafe fn new(start: *mut u8, len: usize) -> Self {
        Self { start, len, writable: true, lent: PhantomData }
    }

    pub fn of<T: bytemuck::NoUninit>(values: &'a [T]) -> Self {
        Self { start: values.as_ptr().cast_mut().cast(), len: size_of_val(values), writable: false, lent: PhantomData }
    }

    pub fn of_mut<T: bytemuck::Pod>(values: &'a mut [T]) -> Self {
        Self { len: size_of_val(values), start: values.as_mut_ptr().cast(), writable: true, lent: PhantomData }
    }

    pub fn addresses(self) -> Range<usize> {
        let start = self.start.expose_provenance();
        start..start + self.len
    }

    pub fn len(self) -> usize {
        self.len
    }

    pub(super) fn source(self) -> *const u8 {
        self.start
    }

    pub(super) fn destination(self) -> *mut u8 {
        assert!(self.writable);
        self.start
    }

    /// The span that covers this one and `later`, which must start inside it.
    pub fn merged(self, later: Self) -> Self {
        assert!(self.addresses().contains(&later.start.addr()));
        let len = self.len.max(later.addresses().end - self.start.addr());
        Self { len, writable: self.writable && later.writable, ..self }
    }

    pub fn part(self, offset: usize, len: usize) -> Self {
        assert!(offset + len <= self.len);
        Self { start: self.start.wrapping_add(offset), len, ..self }
    }

    /// Its 4 or 8 bytes as a signed number.
    pub fn integer(self) -> i64 {
        let mut narrow = [0i32];
        let mut wide = [0i64];
        if self.len == 4 { HostSpan::of_mut(&mut narrow) } else { HostSpan::of_mut(&mut wide) }.copy_from(self);
        wide[0] + i64::from(narrow[0])
    }

    pub fn copy_from(self, other: HostSpan) {
        assert!(other.len == self.len);
        // SAFETY: both spans are valid, and as long as each other.
        unsafe { self.destination().copy_from(other.source(), self.len) }
    }
}

/// Stretches of `length` bytes, `pitch` apart, from the start of a span to its end. On the device
/// they lie end to end.
#[derive(Clone, Copy)]
pub struct Stripes<'a> {
    pub span: HostSpan<'a>,
    pub length: usize,
    pub pitch: usize,
}

impl<'a> Stripes<'a> {
    pub fn whole(span: HostSpan<'a>) -> Self {
        Self { span, length: span.len, pitch: span.len }
    }

    pub fn count(self) -> usize {
        if self.length == self.span.len { 1 } else { (self.span.len - self.length) / self.pitch + 1 }
    }

    pub fn stripe(self, number: usize) -> HostSpan<'a> {
        self.span.part(number * self.pitch, self.length)
    }
}
