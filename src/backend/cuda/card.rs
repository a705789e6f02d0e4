//! Cards, their primary contexts, and what is made in one.

use std::ffi::CStr;
use std::sync::Arc;

use super::api::{self, *};
use crate::backend::interface::{Allocation, Description, DeviceKind, card_name};
use crate::backend::sources::PTX;
use crate::error::{Result, ensure, error};
use crate::kernel::program::CUDA;

/// What the kernels are compiled for.
const OLDEST_CARD: [i32; 2] = [7, 5];

/// Their number.
pub fn all_cards() -> Result<i32> {
    PTX.map_err(|reason| error!(NoDevice, "{reason}"))?;
    // SAFETY: the result has room.
    api::start().and_then(|()| unsafe { get!(cuDeviceGetCount()) })
}

pub fn describe(card: i32) -> Result<Description> {
    let mut model = [0u8; 256];
    // SAFETY: each result has room.
    unsafe {
        let device = get!(cuDeviceGet(card))?;
        let number = |attribute| get!(cuDeviceGetAttribute(attribute, device));
        call!(cuDeviceGetName(model.as_mut_ptr().cast(), model.len() as i32 - 1, device))?;
        let model = CStr::from_bytes_until_nul(&model).unwrap_or_default().to_string_lossy().into_owned();
        let version = get!(cuDriverGetVersion())?;
        let memory_bytes = get!(cuDeviceTotalMem_v2(device))? as i64;
        let [major, minor] = [
            number(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
            number(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        ];
        Ok(Description {
            identity: 1 + card as usize,
            name: card_name(card),
            vendor: "NVIDIA".into(),
            platform: "CUDA".into(),
            driver: format!("{}.{} for {model}", version / 1000, version % 1000 / 10),
            flaw: ([major, minor] < OLDEST_CARD).then(|| format!("{model} is an sm_{major}{minor}, older than sm_75")),
            processor: model,
            kind: DeviceKind::Gpu,
            card: Some(card),
            compute_units: number(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?.into(),
            max_group_size: CUDA.group,
            memory_bytes,
            max_allocation_bytes: memory_bytes,
            cache_bytes: number(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?.into(),
            has_f64: true,
            has_denormals: true,
            rounds_division: true,
            ..Description::default()
        })
    }
}

/// The card that this address, which is `name`'s, lies on.
pub fn card_of(name: &str, address: usize) -> Result<i32> {
    let mut card = 0i32;
    api::start()?;
    // SAFETY: the attribute is an int.
    let code = unsafe {
        (driver()?.cuPointerGetAttribute)((&raw mut card).cast(), CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address as u64)
    };
    ensure!(code != CUDA_ERROR_INVALID_VALUE, Value(name), "{name} is at {address:#x}, which is not in CUDA's memory");
    check("cuPointerGetAttribute", code).map(|()| card)
}

/// Someone else's memory.
///
/// # Safety
/// It must last as long as the work that is given it.
pub unsafe fn lent(card: i32, address: usize) -> Allocation {
    Allocation { handle: address, address: None, card: Some(card), owner: Box::new(()) }
}

/// A card's primary context, which is the one that CUDA's runtime uses.
pub struct Primary {
    pub card: i32,
    device: i32,
    pub context: Handle,
}

impl Primary {
    pub fn retain(card: i32) -> Result<Arc<Self>> {
        // SAFETY: each result has room.
        unsafe {
            let device = get!(cuDeviceGet(card))?;
            Ok(Arc::new(Self { card, device, context: get!(cuDevicePrimaryCtxRetain(device))? }))
        }
    }

    /// Leaves the thread's current context as it was.
    pub fn within<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        // SAFETY: the context is retained.
        unsafe { call!(cuCtxPushCurrent_v2(self.context)) }?;
        let outcome = body();
        // SAFETY: the result has room.
        let popped = unsafe { get!(cuCtxPopCurrent_v2()) };
        outcome.and_then(|value| popped.map(|_| value))
    }

    pub fn make(self: &Arc<Self>, kind: Made, make: impl FnOnce() -> Result<Handle>) -> Result<Owned> {
        self.within(|| Ok(Owned { handle: make()?, kind, primary: self.clone() }))
    }
}

impl Drop for Primary {
    fn drop(&mut self) {
        // SAFETY: it was retained.
        let _ = unsafe { call!(cuDevicePrimaryCtxRelease_v2(self.device)) };
    }
}

#[derive(Clone, Copy)]
pub enum Made {
    Memory,
    Module,
    Stream,
    Event,
}

pub struct Owned {
    pub handle: Handle,
    kind: Made,
    primary: Arc<Primary>,
}

impl Drop for Owned {
    fn drop(&mut self) {
        // Nobody is left to hear of a failure, so each step that others depend on gets a second try.
        let twice = |step: &dyn Fn() -> Result<()>| step().or_else(|_| step());
        // SAFETY: the handle is of that kind, and after the wait no stream has work that uses it.
        unsafe {
            if twice(&|| call!(cuCtxPushCurrent_v2(self.primary.context))).is_err() {
                return;
            }
            let idle = || twice(&|| call!(cuCtxSynchronize()));
            let _ = match self.kind {
                Made::Memory => idle().and(call!(cuMemFree_v2(self.handle as u64))),
                Made::Module => idle().and(call!(cuModuleUnload(self.handle))),
                Made::Stream => call!(cuStreamDestroy_v2(self.handle)),
                Made::Event => call!(cuEventDestroy_v2(self.handle)),
            };
            let _ = get!(cuCtxPopCurrent_v2());
        }
    }
}
