//! Large results on the host. The system would hand out fresh pages for each, and their faults cost as
//! much as the work. So they come from the memory that the context keeps for later calls.

use std::ffi::c_void;
use std::sync::{Arc, Mutex};

use pyo3::ffi::PyObject;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use rowcl::runtime::buffer::Buffer;
use rowcl::runtime::context::Context;

/// glibc reuses smaller blocks itself.
pub const FEWEST_BYTES: i64 = 32 << 20;

/// With its address.
#[inline]
pub fn lend(context: &Arc<Context>, bytes: i64) -> Option<(Buffer, usize)> {
    let device = (bytes >= FEWEST_BYTES).then(|| context.built_in()).flatten()?;
    let buffer = Buffer::on(context, device, Some(bytes).filter(|&bytes| device.allocator.would_keep(bytes))?).ok()?;
    let address = buffer.memory.allocation.handle;
    Some((buffer, address))
}

/// NumPy's `PyDataMem_Handler`, for one array. So the array owns its data, as any other does.
#[repr(C)]
struct Handler {
    name: [u8; 127],
    version: u8,
    /// The address of `lent`.
    state: usize,
    malloc: unsafe extern "C" fn(&Lent, usize) -> *mut c_void,
    calloc: unsafe extern "C" fn(&Lent, usize, usize) -> *mut c_void,
    realloc: unsafe extern "C" fn(&Lent, *mut c_void, usize) -> *mut c_void,
    free: unsafe extern "C" fn(&Lent, *mut c_void, usize),
    lent: Box<Lent>,
}

struct Lent {
    address: usize,
    /// Until it is freed or resized.
    buffer: Mutex<Option<Buffer>>,
    is_taken: std::sync::atomic::AtomicBool,
}

impl Lent {
    fn give_back(&self, data: *mut c_void) -> Option<Buffer> {
        self.buffer.lock().ok()?.take_if(|_| data.addr() == self.address)
    }
}

unsafe extern "C" fn malloc(lent: &Lent, bytes: usize) -> *mut c_void {
    match lent.is_taken.swap(true, std::sync::atomic::Ordering::Relaxed) {
        false => std::ptr::with_exposed_provenance_mut(lent.address),
        // SAFETY: any size may be asked for.
        true => unsafe { libc::malloc(bytes) },
    }
}

unsafe extern "C" fn calloc(_: &Lent, count: usize, size: usize) -> *mut c_void {
    // SAFETY: any size may be asked for.
    unsafe { libc::calloc(count, size) }
}

unsafe extern "C" fn realloc(lent: &Lent, data: *mut c_void, bytes: usize) -> *mut c_void {
    let size = lent.buffer.lock().ok().and_then(|buffer| Some(buffer.as_ref()?.size as usize));
    // SAFETY: `data` is the buffer's while that is there, and otherwise the C library's.
    unsafe {
        let Some(size) = size else { return libc::realloc(data, bytes) };
        let moved = libc::malloc(bytes);
        if !moved.is_null() {
            moved.copy_from(data, size.min(bytes));
            lent.give_back(data);
        }
        moved
    }
}

unsafe extern "C" fn free(lent: &Lent, data: *mut c_void, _: usize) {
    if lent.give_back(data).is_none() {
        // SAFETY: all other memory is the C library's.
        unsafe { libc::free(data) }
    }
}

/// The one array that `allocate` makes, with no zeros asked for, gets the buffer.
pub fn as_next_array<T>(py: Python, (buffer, address): (Buffer, usize), allocate: impl FnOnce() -> T) -> PyResult<T> {
    const SET_HANDLER: usize = 304;
    let (lent, mut name) = (Box::new(Lent { address, buffer: Some(buffer).into(), is_taken: false.into() }), [0; 127]);
    name[..5].copy_from_slice(b"rowcl");
    let handler = Handler {
        name,
        version: 1,
        state: (&raw const *lent).expose_provenance(),
        malloc,
        calloc,
        realloc,
        free,
        lent,
    };
    let handler = PyCapsule::new_with_value(py, handler, c"mem_handler")?;
    let table = crate::ndarray::foreign(py, "NUMPY_FUNCTIONS")?.cast_into::<PyCapsule>()?.pointer_checked(None)?;
    // SAFETY: that entry of NumPy's table takes a handler, and gives a new reference to the last one.
    unsafe {
        let set = table.cast::<unsafe extern "C" fn(*mut PyObject) -> *mut PyObject>().add(SET_HANDLER).read();
        let usual = Bound::from_owned_ptr_or_err(py, set(handler.as_ptr()))?;
        let made = allocate();
        Bound::from_owned_ptr_or_err(py, set(usual.as_ptr())).map(|_| made)
    }
}
