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

    /// Makes it the thread's current context, until the result is dropped.
    pub fn enter(&self) -> Result<Entered> {
        // SAFETY: the context is retained.
        unsafe { call!(cuCtxPushCurrent_v2(self.context)) }.map(|()| Entered { earlier_mode: None })
    }

    /// Leaves the thread's current context as it was.
    pub fn within<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        let _entered = self.enter()?;
        body()
    }

    /// The same for steps that touch no stream of the program's, and so can do no harm to a capture.
    pub fn beside_captures<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut entered = self.enter()?;
        entered.relax()?;
        body()
    }

    /// The same for giving something back. Nobody is left to hear of a failure, so each step gets a second try.
    pub fn tidy(&self, body: impl FnOnce()) {
        let Ok(mut entered) = twice(|| self.enter()) else { return };
        let _ = twice(|| entered.relax());
        body();
    }

    pub fn own(self: &Arc<Self>, kind: Made, handle: Handle) -> Owned {
        Owned { handle, kind, primary: self.clone() }
    }

    /// For this and the next, the context must be current.
    pub fn new_stream(self: &Arc<Self>, flags: u32) -> Result<Owned> {
        // SAFETY: the result has room.
        unsafe { get!(cuStreamCreate(flags)) }.map(|stream| self.own(Made::Stream, stream))
    }

    pub fn new_event(self: &Arc<Self>) -> Result<Owned> {
        // SAFETY: the result has room.
        unsafe { get!(cuEventCreate(CU_EVENT_DISABLE_TIMING)) }.map(|event| self.own(Made::Event, event))
    }
}

impl Drop for Primary {
    fn drop(&mut self) {
        // SAFETY: it was retained.
        let _ = unsafe { call!(cuDevicePrimaryCtxRelease_v2(self.device)) };
    }
}

pub fn twice<T>(mut step: impl FnMut() -> Result<T>) -> Result<T> {
    step().or_else(|_| step())
}

/// A context that is current on this thread.
pub struct Entered {
    earlier_mode: Option<u32>,
}

impl Entered {
    /// While a graph is captured, the driver forbids every thread to allocate or to wait, and a call that tries
    /// spoils the capture. This lifts that ban for this thread.
    pub fn relax(&mut self) -> Result<()> {
        let mut mode = CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: it only swaps the mode.
        unsafe { call!(cuThreadExchangeStreamCaptureMode(&mut mode)) }.map(|()| self.earlier_mode = Some(mode))
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        // SAFETY: both only write to the room that they are given.
        unsafe {
            if let Some(mut mode) = self.earlier_mode {
                let _ = twice(|| call!(cuThreadExchangeStreamCaptureMode(&mut mode)));
            }
            let _ = get!(cuCtxPopCurrent_v2());
        }
    }
}

#[derive(Clone, Copy)]
pub enum Made {
    /// Whoever holds one must wait for its kernels before dropping it.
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
        // SAFETY: the handle is of that kind. The driver keeps a stream or an event until its work is done.
        self.primary.tidy(|| unsafe {
            let _ = match self.kind {
                Made::Module => call!(cuModuleUnload(self.handle)),
                Made::Stream => call!(cuStreamDestroy_v2(self.handle)),
                Made::Event => call!(cuEventDestroy_v2(self.handle)),
            };
        });
    }
}

pub fn is_capturing(stream: Handle) -> Result<bool> {
    let mut status = 0;
    // SAFETY: the driver checks the handle, and the result has room.
    unsafe { call!(cuStreamIsCapturing(stream, &mut status)) }.map(|()| status != 0)
}

/// For giving something back, where nobody can hear of a failure. A stream that cannot be asked may be capturing.
pub fn is_surely_not_capturing(stream: Handle) -> bool {
    twice(|| is_capturing(stream)).is_ok_and(|captures| !captures)
}
