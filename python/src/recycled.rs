//! Large NumPy results. The system would hand out fresh pages for each, and their faults cost as much as the
//! work. So they come from an allocator that keeps the latest blocks for reuse.

use std::ffi::c_void;
use std::sync::Mutex;

use pyo3::ffi::PyObject;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyCapsule;

use crate::foreign::foreign;

/// glibc reuses smaller blocks itself.
pub const FEWEST_BYTES: usize = 32 << 20;
const MOST_KEPT_BYTES: usize = 256 << 20;

struct Block {
    address: usize,
    size: usize,
}

/// The oldest comes first. Nothing waits for this lock, which a fork may have left held.
static KEPT: Mutex<Vec<Block>> = Mutex::new(Vec::new());

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: the memory is the C library's, and no array has it.
        unsafe { libc::free(std::ptr::with_exposed_provenance_mut(self.address)) }
    }
}

/// Gives back the blocks that are kept.
pub fn forget() {
    if let Ok(mut kept) = KEPT.try_lock() {
        kept.clear();
    }
}

/// The size of the block for an array. It is one of eight for each power of two, so that near sizes share blocks.
fn block_size(bytes: usize) -> usize {
    bytes.checked_next_multiple_of(1 << bytes.max(8).ilog2() >> 3).unwrap_or(bytes).max(1)
}

/// Small pages would cost a new result of some megabytes as much in faults as its work does.
pub fn ask_for_huge_pages(start: *mut c_void, bytes: usize) {
    #[cfg(target_os = "linux")]
    if bytes >= 4 << 20 {
        let skipped = start.align_offset(4096);
        // SAFETY: this is only advice, and changes no byte.
        unsafe { libc::madvise(start.wrapping_byte_add(skipped), bytes - skipped, libc::MADV_HUGEPAGE) };
    }
    #[cfg(not(target_os = "linux"))]
    let _ = (start, bytes);
}

extern "C" fn malloc(_: usize, bytes: usize) -> *mut c_void {
    let size = block_size(bytes);
    if let Ok(mut kept) = KEPT.try_lock()
        && let Some(position) = kept.iter().rposition(|block| block.size == size)
    {
        return std::ptr::with_exposed_provenance_mut(std::mem::ManuallyDrop::new(kept.remove(position)).address);
    }
    // SAFETY: any size may be asked for. Rows that start on cache lines are faster to write.
    let start = unsafe {
        #[cfg(unix)]
        let start = libc::aligned_alloc(128, size.max(128));
        #[cfg(not(unix))]
        let start = libc::malloc(size);
        start
    };
    ask_for_huge_pages(start, size);
    start
}

extern "C" fn calloc(_: usize, count: usize, size: usize) -> *mut c_void {
    // SAFETY: any size may be asked for.
    unsafe { libc::calloc(block_size(count.saturating_mul(size)), 1) }
}

unsafe extern "C" fn realloc(_: usize, data: *mut c_void, bytes: usize) -> *mut c_void {
    // SAFETY: NumPy passes memory from these functions, which is the C library's.
    unsafe { libc::realloc(data, block_size(bytes)) }
}

unsafe extern "C" fn free(_: usize, data: *mut c_void, bytes: usize) {
    let block = Block { address: data.expose_provenance(), size: block_size(bytes) };
    if let Ok(mut kept) = KEPT.try_lock()
        && (FEWEST_BYTES..=MOST_KEPT_BYTES).contains(&block.size)
    {
        kept.push(block);
        while kept.iter().map(|block| block.size).sum::<usize>() > MOST_KEPT_BYTES {
            kept.remove(0);
        }
    }
}

/// NumPy's `PyDataMem_Handler`. An array that it has served owns its data, as any other does.
#[repr(C)]
struct Handler {
    name: [u8; 127],
    version: u8,
    state: usize,
    malloc: extern "C" fn(usize, usize) -> *mut c_void,
    calloc: extern "C" fn(usize, usize, usize) -> *mut c_void,
    realloc: unsafe extern "C" fn(usize, *mut c_void, usize) -> *mut c_void,
    free: unsafe extern "C" fn(usize, *mut c_void, usize),
}

/// Runs `allocate` with this allocator as NumPy's.
pub fn with_kept_blocks<T>(py: Python, allocate: impl FnOnce() -> T) -> PyResult<T> {
    const SET_HANDLER: usize = 304;
    static HANDLER: PyOnceLock<Py<PyCapsule>> = PyOnceLock::new();
    let handler = HANDLER.get_or_try_init(py, || {
        let mut name = [0; 127];
        name[..5].copy_from_slice(b"rowcl");
        let handler = Handler { name, version: 1, state: 0, malloc, calloc, realloc, free };
        PyCapsule::new_with_value(py, handler, c"mem_handler").map(Bound::unbind)
    })?;
    let table = foreign(py, "NUMPY_FUNCTIONS")?.cast_into::<PyCapsule>()?.pointer_checked(None)?;
    // SAFETY: that entry of NumPy's table takes a handler, and gives a new reference to the last one.
    unsafe {
        let set = table.cast::<unsafe extern "C" fn(*mut PyObject) -> *mut PyObject>().add(SET_HANDLER).read();
        let usual = Bound::from_owned_ptr_or_err(py, set(handler.as_ptr()))?;
        let made = allocate();
        Bound::from_owned_ptr_or_err(py, set(usual.as_ptr())).map(|_| made)
    }
}
