//! DLPack 1: its structs, and views of what they describe.

use std::ffi::{CStr, c_int, c_void};

use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use rowcl::array::view::{Dims, View, dense_strides, dims};
use rowcl::backend::host::Block;
use rowcl::error::{ensure, error};
use rowcl::kernel::dtype::{DType, Family};

use crate::error::Result;
use crate::operand::{Operand, expect_rank, host_view};

const MAJOR: u32 = 1;
const CPU: i32 = 1;
/// With memory that CUDA or ROCm has pinned.
const HOST_DEVICES: [i32; 3] = [CPU, 3, 11];
const READ_ONLY_OR_COPIED: u64 = 3;

#[repr(C)]
pub struct Tensor {
    pub data: *mut c_void,
    device: [i32; 2],
    rank: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

#[repr(C)]
pub struct Managed {
    version: [u32; 2],
    manager: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Managed)>,
    flags: u64,
    tensor: Tensor,
}

/// The table behind `__dlpack_c_exchange_api__`.
#[repr(C)]
pub struct Exchange {
    version: [u32; 2],
    earlier: *const Exchange,
    allocate: *const c_void,
    share: *const c_void,
    pub adopt: unsafe extern "C" fn(*mut Managed, *mut *mut pyo3::ffi::PyObject) -> c_int,
    pub describe: unsafe extern "C" fn(*mut pyo3::ffi::PyObject, *mut Tensor) -> c_int,
}

// SAFETY: the table never changes.
unsafe impl Sync for Exchange {}

fn expect_version(name: &str, [major, _]: [u32; 2]) -> Result<()> {
    ensure!(major == MAJOR, Type, "{name} comes by DLPack {major}, and rowcl knows {MAJOR}");
    Ok(())
}

fn opened<T>(capsule: &Bound<PyCapsule>, label: &CStr) -> PyResult<*const T> {
    Ok(capsule.pointer_checked(Some(label))?.as_ptr().cast())
}

impl Exchange {
    pub fn in_capsule(name: &str, capsule: &Bound<PyCapsule>) -> Result<&'static Self> {
        let table = opened::<Self>(capsule, c"dlpack_exchange_api")?;
        // SAFETY: every version starts with its number, and the table lasts as long as the process.
        unsafe { expect_version(name, (*table).version).map(|()| &*table) }
    }
}

fn code_of(dtype: DType) -> u8 {
    match dtype.family() {
        Family::Signed => 0,
        Family::Unsigned => 1,
        Family::Float if dtype == DType::BF16 => 4,
        Family::Float => 2,
        Family::Complex => 5,
        Family::Bool => 6,
        Family::Opaque => 3,
    }
}

impl Tensor {
    pub fn is_on_host(&self) -> bool {
        HOST_DEVICES.contains(&self.device[0])
    }

    /// # Safety
    /// It must describe host memory that stays valid while the view is used.
    #[inline]
    pub unsafe fn view(&self, name: &'static str) -> Result<View<'static>> {
        let (&Self { code, bits, lanes, .. }, rank) = (self, self.rank as usize);
        let is_own = |dtype: &&DType| 8 * dtype.size() == i64::from(bits) && code_of(**dtype) == code && lanes == 1;
        let unknown =
            || error!(Type, "{name} has DLPack's type {code} of {lanes} x {bits} bits, which rowcl does not take");
        let dtype = *DType::NUMBERS.iter().find(is_own).ok_or_else(unknown)?;
        expect_rank(name, rank)?;
        // SAFETY: each list has a number for every axis, unless it is null.
        unsafe {
            let list =
                |first: *const i64| (rank > 0 && !first.is_null()).then(|| std::slice::from_raw_parts(first, rank));
            let shape = list(self.shape).unwrap_or_default();
            let strides = list(self.strides).map_or_else(|| dense_strides(shape, 1), dims);
            let axes = shape.iter().zip(&strides).map(|(&extent, &stride)| (extent, stride.wrapping_mul(dtype.size())));
            host_view(name, dtype, self.data.cast::<u8>().wrapping_add(self.byte_offset as usize), axes)
        }
    }
}

/// The capsule is left unused, so it frees the array when the operand lets go of it.
pub fn view_of<'py>(name: &'static str, capsule: &Bound<'py, PyCapsule>) -> Result<Operand<'py>> {
    // SAFETY: the label says what a capsule holds, and every version starts with its number.
    let (tensor, is_writable) = unsafe {
        match opened::<Managed>(capsule, c"dltensor_versioned") {
            Ok(managed) => {
                expect_version(name, (*managed).version)?;
                (&(*managed).tensor, (*managed).flags & READ_ONLY_OR_COPIED == 0)
            }
            // Before version 1, nothing said whether an array may be changed.
            Err(_) => (&*opened::<Tensor>(capsule, c"dltensor")?, false),
        }
    };
    ensure!(tensor.is_on_host(), Value, "{name} is not in host memory; move it to the CPU first");
    // SAFETY: the operand holds the capsule.
    let view = unsafe { tensor.view(name) }?;
    ensure!(view.is_empty() || !tensor.data.is_null(), Type, "{name} has no memory");
    Ok(Operand { view, descr: None, owner: capsule.clone().into_any(), is_writable })
}

#[repr(C)]
struct Owned {
    managed: Managed,
    shape: Dims,
    strides: Dims,
    block: Block,
}

/// A dense array in `block`, which is freed by whoever takes it over.
pub fn manage(block: Block, dtype: DType, shape: &[i64]) -> (*mut Managed, *mut u8) {
    unsafe extern "C" fn delete(managed: *mut Managed) {
        // SAFETY: it is the first field of the box below.
        drop(unsafe { Box::from_raw(managed.cast::<Owned>()) });
    }
    let (data, null) = (std::ptr::with_exposed_provenance_mut(block.span().addresses().start), std::ptr::null());
    let (rank, code, bits) = (shape.len() as i32, code_of(dtype), 8 * dtype.size() as u8);
    let tensor =
        Tensor { data, device: [CPU, 0], rank, code, bits, lanes: 1, shape: null, strides: null, byte_offset: 0 };
    let managed =
        Managed { version: [MAJOR, 0], manager: std::ptr::null_mut(), deleter: Some(delete), flags: 0, tensor };
    // As PyTorch has them, the strides of an empty array are those of one element an axis.
    let strides = dense_strides(&shape.iter().map(|&extent| extent.max(1)).collect::<Dims>(), 1);
    let owned = Box::leak(Box::new(Owned { managed, shape: dims(shape), strides, block }));
    (owned.managed.tensor.shape, owned.managed.tensor.strides) = (owned.shape.as_ptr(), owned.strides.as_ptr());
    (std::ptr::from_mut(owned).cast(), data.cast())
}
