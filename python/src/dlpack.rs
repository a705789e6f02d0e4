//! DLPack 1: its structs, and views of what they describe.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr::null_mut;

use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use rowcl::array::view::{Dims, Shape, View, dense_strides, dims};
use rowcl::error::{ensure, error};
use rowcl::kernel::dtype::{DType, Family};

use crate::error::Result;
use crate::operand::{Card, Operand, expect_rank, host_view, on_card};
use crate::parameters::Object;

const MAJOR: u32 = 1;
pub const CPU: i32 = 1;
pub const CUDA: i32 = 2;
/// With managed memory.
const CUDA_DEVICES: [i32; 2] = [CUDA, 13];
/// With memory that CUDA or ROCm has pinned.
const HOST_DEVICES: [i32; 3] = [CPU, 3, 11];
const READ_ONLY_OR_COPIED: u64 = 3;

#[repr(C)]
#[derive(Clone, Copy)]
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
    allocate: unsafe extern "C" fn(*mut Tensor, *mut *mut Managed, *mut String, Complaint) -> c_int,
    share: *const c_void,
    adopt: unsafe extern "C" fn(*mut Managed, *mut *mut pyo3::ffi::PyObject) -> c_int,
    describe: Option<unsafe extern "C" fn(*mut pyo3::ffi::PyObject, *mut Tensor) -> c_int>,
    stream: unsafe extern "C" fn(i32, i32, *mut usize) -> c_int,
}

type Complaint = unsafe extern "C" fn(*mut String, *const c_char, *const c_char);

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

    /// For an array of its library that is strided, and on the host or a card. What it describes lasts until
    /// Python code runs.
    #[inline]
    pub fn describe(&self, array: &Object) -> Option<Tensor> {
        let mut described = MaybeUninit::uninit();
        // SAFETY: on success the struct is filled.
        unsafe {
            if self.describe?(array.as_ptr(), described.as_mut_ptr()) != 0 {
                PyErr::take(array.py());
                return None;
            }
            Some(described.assume_init()).filter(Tensor::is_reachable)
        }
    }

    /// With `takes_any_type`, a type that rowcl does not know is opaque, and the caller must name it.
    ///
    /// # Safety
    /// `described` must be what `describe` has just said of `array`, and have its memory.
    #[inline]
    pub unsafe fn operand<'py>(
        &'static self,
        name: &'static str,
        array: &Object<'py>,
        described: &Tensor,
        takes_any_type: bool,
    ) -> Result<Operand<'py>> {
        let (card, mut stream) = (described.card().map(|number| Card { number, maker: Some(self) }), 0);
        // SAFETY: the operand holds the array, whose library frees memory in the order of its stream.
        let view = unsafe {
            if card.is_some_and(|card| (self.stream)(CUDA, card.number, &mut stream) != 0) {
                return Err(PyErr::fetch(array.py()).into());
            }
            described.view(name, Some(stream), takes_any_type)?
        };
        Ok(Operand { view, descr: None, owner: array.clone(), is_writable: true, card })
    }

    /// Uninitialised, and from its library's allocator.
    pub fn allocate<'py>(
        &'static self,
        py: Python<'py>,
        card: i32,
        shape: &[i64],
        dtype: DType,
    ) -> Result<Operand<'py>> {
        unsafe extern "C" fn complain(text: *mut String, _kind: *const c_char, message: *const c_char) {
            // SAFETY: the text is the one below, and the message is terminated.
            unsafe { *text = CStr::from_ptr(message).to_string_lossy().into_owned() };
        }
        let mut wanted = Tensor { shape: shape.as_ptr(), ..Tensor::new(null_mut(), [CUDA, card], dtype, shape.len()) };
        let (mut managed, mut made, mut cause) = (null_mut(), null_mut(), String::new());
        // SAFETY: the library makes an array, and then takes it over.
        unsafe {
            let failed = (self.allocate)(&mut wanted, &mut managed, &mut cause, complain) != 0;
            ensure!(!failed, Memory, "there is no room for a result of shape {}, {dtype}: {cause}", Shape(shape));
            (self.adopt)(managed, &mut made);
            let array = Bound::from_owned_ptr_or_err(py, made)?;
            self.operand(
                "out",
                &array,
                &self.describe(&array).ok_or_else(|| error!(Type, "a result has no strides"))?,
                false,
            )
        }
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
    /// With no shape or strides yet.
    pub fn new(data: *mut c_void, device: [i32; 2], dtype: DType, rank: usize) -> Self {
        let (code, bits, null) = (code_of(dtype), 8 * dtype.size() as u8, std::ptr::null());
        Self { data, device, rank: rank as i32, code, bits, lanes: 1, shape: null, strides: null, byte_offset: 0 }
    }

    pub fn card(&self) -> Option<i32> {
        CUDA_DEVICES.contains(&self.device[0]).then_some(self.device[1])
    }

    fn is_reachable(&self) -> bool {
        HOST_DEVICES.contains(&self.device[0]) || self.card().is_some()
    }

    /// # Safety
    /// It must describe memory as `host_view` and `on_card` need it.
    #[inline]
    unsafe fn view(&self, name: &'static str, stream: Option<usize>, takes_any_type: bool) -> Result<View<'static>> {
        let (&Self { code, bits, lanes, .. }, rank) = (self, self.rank as usize);
        let is_own = |dtype: &&DType| 8 * dtype.size() == i64::from(bits) && code_of(**dtype) == code && lanes == 1;
        let unknown =
            || error!(Type, "{name} has DLPack's type {code} of {lanes} x {bits} bits, which rowcl does not take");
        let bytes = u32::from(bits) * u32::from(lanes) / 8;
        let opaque = (takes_any_type && bytes > 0).then_some(DType::Opaque(bytes));
        let dtype = DType::NUMBERS.iter().find(is_own).copied().or(opaque).ok_or_else(unknown)?;
        expect_rank(name, rank)?;
        // SAFETY: each list has a number for every axis, unless it is null.
        unsafe {
            let list =
                |first: *const i64| (rank > 0 && !first.is_null()).then(|| std::slice::from_raw_parts(first, rank));
            let shape = list(self.shape).unwrap_or_default();
            let strides = list(self.strides).map_or_else(|| dense_strides(shape, 1), dims);
            let axes = shape.iter().zip(&strides).map(|(&extent, &stride)| (extent, stride.wrapping_mul(dtype.size())));
            let view = host_view(name, dtype, self.data.cast::<u8>().wrapping_add(self.byte_offset as usize), axes)?;
            if let Some(card) = self.card() { on_card(view, card, stream) } else { Ok(view) }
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
    ensure!(tensor.is_reachable(), Value, "{name} is neither in host memory nor in CUDA's; move it first");
    // SAFETY: the operand holds the capsule.
    let view = unsafe { tensor.view(name, None, false) }?;
    ensure!(view.is_empty() || !tensor.data.is_null(), Type, "{name} has no memory");
    let card = tensor.card().map(|number| Card { number, maker: None });
    Ok(Operand { view, descr: None, owner: capsule.clone().into_any(), is_writable, card })
}

/// As it was before version 1.
#[repr(C)]
struct Unversioned {
    tensor: Tensor,
    manager: *mut c_void,
    deleter: unsafe extern "C" fn(*mut Unversioned),
}

#[repr(C)]
struct Owned<Owner> {
    managed: Managed,
    unversioned: Unversioned,
    shape: Dims,
    strides: Dims,
    owner: Owner,
}

/// An array in the memory of `owner`, which is dropped by whoever takes it over. Strides count elements.
pub fn manage<Owner: Send>(owner: Owner, tensor: Tensor, shape: &[i64], strides: Dims) -> *mut Managed {
    unsafe extern "C" fn delete<Owner>(managed: *mut Managed) {
        // SAFETY: it is the first field of the box below.
        drop(unsafe { Box::from_raw(managed.cast::<Owned<Owner>>()) });
    }
    unsafe extern "C" fn delete_unversioned<Owner>(unversioned: *mut Unversioned) {
        // SAFETY: that is the same box.
        unsafe { delete::<Owner>((*unversioned).manager.cast()) };
    }
    let managed =
        Managed { version: [MAJOR, 0], manager: null_mut(), deleter: Some(delete::<Owner>), flags: 0, tensor };
    let unversioned = Unversioned { tensor, manager: null_mut(), deleter: delete_unversioned::<Owner> };
    let owned = Box::leak(Box::new(Owned { managed, unversioned, shape: dims(shape), strides, owner }));
    let tensor = Tensor { shape: owned.shape.as_ptr(), strides: owned.strides.as_ptr(), ..tensor };
    (owned.managed.tensor, owned.unversioned.tensor) = (tensor, tensor);
    owned.unversioned.manager = std::ptr::from_mut(owned).cast();
    owned.unversioned.manager.cast()
}

/// # Safety
/// `managed` must come from `manage`, and not be used again.
pub unsafe fn capsule(py: Python<'_>, managed: *mut Managed, is_versioned: bool) -> PyResult<Object<'_>> {
    const LABELS: [&CStr; 2] = [c"dltensor", c"dltensor_versioned"];
    unsafe extern "C" fn free_unused(capsule: *mut pyo3::ffi::PyObject) {
        // SAFETY: whoever takes the array over renames the capsule. Otherwise its context is that array.
        unsafe {
            if LABELS.iter().any(|label| pyo3::ffi::PyCapsule_IsValid(capsule, label.as_ptr()) != 0) {
                let managed = pyo3::ffi::PyCapsule_GetContext(capsule).cast::<Managed>();
                (*managed).deleter.expect("a deleter")(managed);
            }
        }
    }
    // SAFETY: in an `Owned` the unversioned struct follows the other.
    unsafe {
        let (shown, label) = (managed.add(usize::from(!is_versioned)), LABELS[usize::from(is_versioned)]);
        let made = Bound::from_owned_ptr_or_err(
            py,
            pyo3::ffi::PyCapsule_New(shown.cast(), label.as_ptr(), Some(free_unused)),
        )?;
        pyo3::ffi::PyCapsule_SetContext(made.as_ptr(), managed.cast());
        Ok(made)
    }
}
