//! Arrays that come and go by DLPack: in capsules, or through a library's table of functions.

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::ptr::null_mut;

use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use rowcl::{Array, Buffer, CudaAllocator, CudaScratch, DType, Family, Layout};

use crate::dlpack::*;
use crate::error::{Result, ensure, error};
use crate::foreign::Object;
use crate::operand::{Operand, shown};
use crate::parameters::Named;

const UNVERSIONED: &CStr = c"dltensor";
const VERSIONED: &CStr = c"dltensor_versioned";

fn expect_version(name: &str, DLPackVersion { major, .. }: DLPackVersion) -> Result<()> {
    ensure!(
        major == DLPACK_MAJOR_VERSION,
        Type(name),
        "{name} comes by DLPack {major}, and rowcl knows {DLPACK_MAJOR_VERSION}"
    );
    Ok(())
}

fn opened<T>(capsule: &Bound<PyCapsule>, label: &CStr) -> PyResult<*const T> {
    Ok(capsule.pointer_checked(Some(label))?.as_ptr().cast())
}

impl DLDataType {
    #[inline]
    fn of(dtype: DType) -> Self {
        let code = match dtype.family() {
            Family::Signed => kDLInt,
            Family::Unsigned => kDLUInt,
            Family::Float if dtype == DType::BF16 => kDLBfloat,
            Family::Float => kDLFloat,
            Family::Complex => kDLComplex,
            Family::Bool => kDLBool,
            Family::Opaque => kDLOpaqueHandle,
        };
        Self { code, bits: (8 * dtype.bytes()) as u8, lanes: 1 }
    }

    /// With `takes_any_type`, one that rowcl does not know is opaque.
    #[inline]
    fn decoded(self, name: &str, takes_any_type: bool) -> Result<DType> {
        let Self { code, bits, lanes } = self;
        let bytes = u32::from(bits) * u32::from(lanes) / 8;
        let known = DType::NAMES.iter().map(|each| each.1).find(|&dtype| Self::of(dtype) == self);
        let dtype = known.or((takes_any_type && bytes > 0).then_some(DType::Opaque(bytes)));
        Ok(dtype.ok_or_else(|| {
            error!(Type(name), "{name} has DLPack's type {code} of {lanes} x {bits} bits, which rowcl does not take")
        })?)
    }
}

impl DLTensor {
    /// With no shape or strides yet.
    fn on_card(data: *mut c_void, card: u32, dtype: DType, rank: usize) -> Self {
        let device = DLDevice { device_type: kDLCUDA, device_id: card as i32 };
        let none = std::ptr::null();
        Self {
            data,
            device,
            ndim: rank as i32,
            dtype: DLDataType::of(dtype),
            shape: none,
            strides: none,
            byte_offset: 0,
        }
    }

    pub fn card(&self) -> Option<u32> {
        [kDLCUDA, kDLCUDAManaged].contains(&self.device.device_type).then_some(self.device.device_id as u32)
    }

    fn is_reachable(&self) -> bool {
        [kDLCPU, kDLCUDAHost, kDLROCMHost].contains(&self.device.device_type) || self.card().is_some()
    }

    /// # Safety
    /// Its lists must be valid, and its memory as `Array::from_raw` or `Array::from_cuda` needs it for `'a`.
    #[inline(always)]
    unsafe fn array<'a>(&self, dtype: DType, stream: Option<*mut c_void>) -> rowcl::Result<Array<'a>> {
        let rank = self.ndim as usize;
        // SAFETY: each list has a number for every axis, unless it is null. The rest is passed on to the caller.
        unsafe {
            let shape = if rank > 0 { std::slice::from_raw_parts(self.shape.cast(), rank) } else { &[] };
            let mut layout = Layout::new(dtype, shape).byte_offset(self.byte_offset as isize);
            if rank > 0 && !self.strides.is_null() {
                layout = layout.strides(std::slice::from_raw_parts(self.strides.cast(), rank));
            }
            match self.card() {
                None => Array::from_raw(self.data, layout),
                card => Array::from_cuda(self.data, layout, card, stream),
            }
        }
    }
}

impl DLPackExchangeAPI {
    pub fn in_capsule(name: &str, capsule: &Bound<PyCapsule>) -> Result<&'static Self> {
        let table = opened::<Self>(capsule, c"dlpack_exchange_api")?;
        // SAFETY: every version starts with its number, and the table lasts as long as the process.
        unsafe { expect_version(name, (*table).header.version).map(|()| &*table) }
    }

    /// For an array of its library that is strided, and on the host or a card. What it describes lasts until
    /// Python code runs.
    #[inline]
    pub fn describe(&self, array: &Object) -> Option<DLTensor> {
        let mut described = MaybeUninit::uninit();
        // SAFETY: on success the struct is filled.
        unsafe {
            if self.dltensor_from_py_object_no_sync?(array.as_ptr().cast(), described.as_mut_ptr()) != 0 {
                PyErr::take(array.py());
                return None;
            }
            Some(described.assume_init()).filter(DLTensor::is_reachable)
        }
    }

    /// With `takes_any_type`, a type that rowcl does not know is opaque, and the caller must name it.
    ///
    /// # Safety
    /// `described` must be what `describe` has just said of `array`, and have its memory.
    #[inline]
    pub unsafe fn operand<'py>(
        &'static self,
        name: &str,
        array: &Object<'py>,
        described: &DLTensor,
        takes_any_type: bool,
    ) -> Result<Operand<'py>> {
        let dtype = described.dtype.decoded(name, takes_any_type)?;
        let mut stream = null_mut();
        // SAFETY: the operand holds the array, whose library frees memory in the order of its stream.
        let mut operand = unsafe {
            if described.card().is_some_and(|card| (self.current_work_stream)(kDLCUDA, card as i32, &mut stream) != 0) {
                return Err(PyErr::fetch(array.py()).into());
            }
            Operand::new(name, described.array(dtype, Some(stream)), array.clone(), true)
        }?;
        operand.note_card(described.card(), Some(self));
        Ok(operand)
    }

    /// Uninitialised memory from its library's allocator, for the library's current stream. The error is the
    /// library's own message. It needs no interpreter.
    fn allocate_managed(
        &self,
        card: u32,
        shape: &[usize],
        dtype: DType,
    ) -> std::result::Result<*mut DLManagedTensorVersioned, String> {
        unsafe extern "C" fn complain(text: *mut c_void, _kind: *const c_char, message: *const c_char) {
            // SAFETY: the text is the one below, and the message is terminated.
            unsafe { *text.cast::<String>() = CStr::from_ptr(message).to_string_lossy().into_owned() };
        }
        let mut wanted =
            DLTensor { shape: shape.as_ptr().cast(), ..DLTensor::on_card(null_mut(), card, dtype, shape.len()) };
        let mut managed = null_mut();
        let mut cause = String::new();
        // SAFETY: the library only reads what is wanted, and sets one of the other two.
        let status =
            unsafe { (self.managed_tensor_allocator)(&mut wanted, &mut managed, (&raw mut cause).cast(), complain) };
        if status == 0 { Ok(managed) } else { Err(cause) }
    }

    /// An uninitialised array of its library.
    pub fn allocate<'py>(
        &'static self,
        py: Python<'py>,
        card: u32,
        shape: &[usize],
        dtype: DType,
    ) -> Result<Operand<'py>> {
        let managed = self.allocate_managed(card, shape, dtype).map_err(|cause| {
            error!(Memory, "there is no room for a result of shape {}, {dtype}: {cause}", shown(shape))
        })?;
        let mut made = null_mut();
        // SAFETY: the library takes over the array that it has just made.
        unsafe {
            (self.managed_tensor_to_py_object_no_sync)(managed, &mut made);
            let array = Bound::from_owned_ptr_or_err(py, made.cast())?;
            let described = self.describe(&array).ok_or_else(|| error!(Type, "a result has no strides"))?;
            self.operand("out", &array, &described, false)
        }
    }
}

// SAFETY: a library orders its memory by its current stream. It is lent only to calls that run on that one.
unsafe impl CudaAllocator for DLPackExchangeAPI {
    fn allocate(&self, bytes: usize, card: u32, _stream: *mut c_void) -> Option<CudaScratch> {
        let managed = self.allocate_managed(card, &[bytes], DType::U8).ok()?;
        // SAFETY: the library has just made it.
        let DLTensor { data, byte_offset, .. } = unsafe { (*managed).dl_tensor };
        Some(CudaScratch { address: data.addr() + byte_offset as usize, tag: managed.expose_provenance() })
    }

    unsafe fn free(&self, scratch: CudaScratch, _bytes: usize, _card: u32, _stream: *mut c_void) {
        let managed = std::ptr::with_exposed_provenance_mut::<DLManagedTensorVersioned>(scratch.tag);
        // SAFETY: `allocate` has given that tag, and it comes back once.
        unsafe {
            if let Some(delete) = (*managed).deleter {
                delete(managed);
            }
        }
    }
}

/// The capsule is left unused, so it frees the array when the operand lets go of it.
pub fn view_of<'py>(name: &str, capsule: &Bound<'py, PyCapsule>) -> Result<Operand<'py>> {
    // SAFETY: the label says what a capsule holds, and every version starts with its number.
    let (tensor, is_writable) = unsafe {
        match opened::<DLManagedTensorVersioned>(capsule, VERSIONED) {
            Ok(managed) => {
                expect_version(name, (*managed).version)?;
                let unwritable = DLPACK_FLAG_BITMASK_READ_ONLY | DLPACK_FLAG_BITMASK_IS_COPIED;
                (&(*managed).dl_tensor, (*managed).flags & unwritable == 0)
            }
            // Before version 1, nothing said whether an array may be changed.
            Err(_) => (&(*opened::<DLManagedTensor>(capsule, UNVERSIONED)?).dl_tensor, false),
        }
    };
    ensure!(tensor.is_reachable(), Value(name), "{name} is neither in host memory nor in CUDA's; move it first");
    let dtype = tensor.dtype.decoded(name, false)?;
    // SAFETY: the operand holds the capsule. A view of a null pointer is refused.
    let operand = unsafe { Operand::new(name, tensor.array(dtype, None), capsule.clone().into_any(), is_writable) };
    ensure!(operand.is_ok() || !tensor.data.is_null(), Type(name), "{name} has no memory");
    let mut operand = operand?;
    operand.note_card(tensor.card(), None);
    Ok(operand)
}

/// An array that another library may take over. It has both forms of the struct, and each leads back to it.
struct Exported {
    versioned: DLManagedTensorVersioned,
    unversioned: DLManagedTensor,
    _shape: Vec<i64>,
    _strides: Vec<i64>,
    _buffer: Buffer,
}

/// A capsule of `array`, whose first element is at `first` in `buffer`, on a card.
pub fn export<'py>(
    py: Python<'py>,
    array: &Array,
    byte_strides: &[isize],
    buffer: &Buffer,
    first: *mut c_void,
    is_versioned: bool,
) -> PyResult<Object<'py>> {
    unsafe extern "C" fn delete(managed: *mut DLManagedTensorVersioned) {
        // SAFETY: its context is the box below, and whoever has taken it over calls this once.
        drop(unsafe { Box::from_raw((*managed).manager_ctx.cast::<Exported>()) });
    }
    unsafe extern "C" fn delete_unversioned(managed: *mut DLManagedTensor) {
        // SAFETY: as above.
        drop(unsafe { Box::from_raw((*managed).manager_ctx.cast::<Exported>()) });
    }
    unsafe extern "C" fn free_unused(capsule: *mut pyo3::ffi::PyObject) {
        // SAFETY: whoever takes the array over renames the capsule. Otherwise its context is still the box.
        unsafe {
            if [VERSIONED, UNVERSIONED].iter().any(|label| pyo3::ffi::PyCapsule_IsValid(capsule, label.as_ptr()) != 0) {
                drop(Box::from_raw(pyo3::ffi::PyCapsule_GetContext(capsule).cast::<Exported>()));
            }
        }
    }
    let dtype = array.dtype();
    let shape: Vec<_> = array.shape().iter().map(|&extent| extent as i64).collect();
    let strides: Vec<_> = byte_strides.iter().map(|&stride| stride as i64 / dtype.bytes() as i64).collect();
    let unshaped = DLTensor::on_card(first, buffer.cuda_card().expect("a buffer on a card"), dtype, shape.len());
    let dl_tensor = DLTensor { shape: shape.as_ptr(), strides: strides.as_ptr(), ..unshaped };
    let version = DLPackVersion { major: DLPACK_MAJOR_VERSION, minor: 0 };
    let exported = Box::into_raw(Box::new(Exported {
        versioned: DLManagedTensorVersioned {
            version,
            manager_ctx: null_mut(),
            deleter: Some(delete),
            flags: 0,
            dl_tensor,
        },
        unversioned: DLManagedTensor { dl_tensor, manager_ctx: null_mut(), deleter: Some(delete_unversioned) },
        _shape: shape,
        _strides: strides,
        _buffer: buffer.clone(),
    }));
    // SAFETY: the box is live, and from here on the capsule or its consumer frees it.
    unsafe {
        (*exported).versioned.manager_ctx = exported.cast();
        (*exported).unversioned.manager_ctx = exported.cast();
        let (shown, label) = match is_versioned {
            true => ((&raw mut (*exported).versioned).cast(), VERSIONED),
            false => ((&raw mut (*exported).unversioned).cast(), UNVERSIONED),
        };
        let made =
            Bound::from_owned_ptr_or_err(py, pyo3::ffi::PyCapsule_New(shown, label.as_ptr(), Some(free_unused)))?;
        pyo3::ffi::PyCapsule_SetContext(made.as_ptr(), exported.cast());
        Ok(made)
    }
}
