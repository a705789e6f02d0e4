//! Calling the driver. A test holds these declarations against NVIDIA's own.

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use libloading::Library;
use once_cell::race::OnceBox;

use crate::backend::process::generation;
use crate::error::{Result, ensure, error};

/// A context, a stream, an event, a module or a function.
pub type Handle = usize;

pub const CUDA_ERROR_INVALID_VALUE: u32 = 1;
pub const CUDA_ERROR_OUT_OF_MEMORY: u32 = 2;
pub const CUDA_ERROR_UNSUPPORTED_PTX_VERSION: u32 = 222;
pub const CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: u32 = 16;
pub const CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: u32 = 38;
pub const CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: u32 = 75;
pub const CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: u32 = 76;
pub const CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: u32 = 9;
pub const CU_JIT_ERROR_LOG_BUFFER: u32 = 5;
pub const CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES: u32 = 6;
pub const CU_STREAM_DEFAULT: u32 = 0;
pub const CU_STREAM_NON_BLOCKING: u32 = 1;
pub const CU_STREAM_CAPTURE_MODE_RELAXED: u32 = 2;
pub const CU_EVENT_DISABLE_TIMING: u32 = 2;
pub const CU_MEMORYTYPE_HOST: usize = 1;
pub const CU_MEMORYTYPE_DEVICE: usize = 2;
pub const CU_STREAM_PER_THREAD: Handle = 2;
pub const CU_LAUNCH_PARAM_END: usize = 0;
pub const CU_LAUNCH_PARAM_BUFFER_POINTER: usize = 1;
pub const CU_LAUNCH_PARAM_BUFFER_SIZE: usize = 2;

/// One side of a `CUDA_MEMCPY2D`. `kind` is an enum and its padding.
#[repr(C)]
#[derive(Default)]
pub struct Side {
    pub origin: [usize; 2],
    pub kind: usize,
    pub host: usize,
    pub device: u64,
    pub array: Handle,
    pub pitch: usize,
}

#[repr(C)]
pub struct Rectangle {
    pub from: Side,
    pub to: Side,
    pub width: usize,
    pub height: usize,
}

macro_rules! driver {
    ($($function:ident($($parameter:ty),*);)+) => {
        #[allow(non_snake_case)]
        pub struct Driver {
            $(pub $function: unsafe extern "system" fn($($parameter),*) -> u32,)+
            _library: Library,
        }

        /// # Safety
        /// `file` must be NVIDIA's driver.
        unsafe fn open(file: &str) -> std::result::Result<Driver, libloading::Error> {
            // SAFETY: its functions have these types, and it stays loaded.
            unsafe {
                let library = Library::new(file)?;
                Ok(Driver { $($function: *library.get(stringify!($function).as_bytes())?,)+ _library: library })
            }
        }
    };
}

driver! {
    cuInit(u32);
    cuGetErrorName(u32, *mut *const c_char);
    cuDriverGetVersion(*mut i32);
    cuDeviceGetCount(*mut i32);
    cuDeviceGet(*mut i32, i32);
    cuDeviceGetName(*mut c_char, i32, i32);
    cuDeviceGetAttribute(*mut i32, u32, i32);
    cuDeviceTotalMem_v2(*mut usize, i32);
    cuDevicePrimaryCtxRetain(*mut Handle, i32);
    cuDevicePrimaryCtxRelease_v2(i32);
    cuCtxPushCurrent_v2(Handle);
    cuCtxPopCurrent_v2(*mut Handle);
    cuThreadExchangeStreamCaptureMode(*mut u32);
    cuPointerGetAttribute(*mut c_void, u32, u64);
    cuMemAllocAsync(*mut u64, usize, Handle);
    cuMemFreeAsync(u64, Handle);
    cuMemsetD32Async(u64, u32, usize, Handle);
    cuMemcpyHtoDAsync_v2(u64, *const c_void, usize, Handle);
    cuMemcpyDtoHAsync_v2(*mut c_void, u64, usize, Handle);
    cuMemcpy2DAsync_v2(*const Rectangle, Handle);
    cuModuleLoadDataEx(*mut Handle, *const c_void, u32, *mut u32, *mut usize);
    cuModuleUnload(Handle);
    cuModuleGetFunction(*mut Handle, Handle, *const c_char);
    cuLaunchKernel(Handle, u32, u32, u32, u32, u32, u32, u32, Handle, *mut usize, *mut usize);
    cuStreamCreate(*mut Handle, u32);
    cuStreamDestroy_v2(Handle);
    cuStreamGetCtx(Handle, *mut Handle);
    cuStreamIsCapturing(Handle, *mut u32);
    cuStreamSynchronize(Handle);
    cuStreamWaitEvent(Handle, Handle, u32);
    cuEventCreate(*mut Handle, u32);
    cuEventDestroy_v2(Handle);
    cuEventRecord(Handle, Handle);
    cuEventQuery(Handle);
    cuEventSynchronize(Handle);
}

/// The caller supplies the `unsafe`.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        super::api::driver().and_then(|driver| super::api::check(stringify!($function), (driver.$function)($($argument),*)))
    };
}

/// For a function whose first parameter is where its result goes.
macro_rules! get {
    ($function:ident($($argument:expr),*)) => {{
        let mut result = Default::default();
        super::api::call!($function(&raw mut result, $($argument),*)).map(|()| result)
    }};
}

pub(super) use {call, get};

const NOBODY: u32 = u32::MAX;

/// The generation of the process that has started the driver.
static USER: AtomicU32 = AtomicU32::new(NOBODY);

/// Must come before taking a lock, which the parent may have held at the fork.
pub fn check_process() -> Result<()> {
    ensure!(
        [NOBODY, generation()].contains(&USER.load(Relaxed)),
        Forked,
        "this process was forked from one that had used CUDA, which does not survive a fork; \
         keep to host arrays, or spawn workers (in Python, use multiprocessing's 'spawn' start method)"
    );
    Ok(())
}

pub fn driver() -> Result<&'static Driver> {
    static DRIVER: OnceBox<std::result::Result<Driver, libloading::Error>> = OnceBox::new();
    check_process()?;
    // SAFETY: that is the driver's name.
    let loaded =
        DRIVER.get_or_init(|| Box::new(unsafe { open(if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" }) }));
    loaded.as_ref().map_err(|cause| error!(NoDevice, "NVIDIA's driver is not installed, or is too old: {cause}"))
}

pub fn start() -> Result<()> {
    // SAFETY: it takes no pointer, and any thread may call it at any time.
    unsafe { call!(cuInit(0)) }.map(|()| USER.store(generation(), Relaxed))
}

pub fn check(function: &str, code: u32) -> Result<()> {
    if code == 0 {
        return Ok(());
    }
    let mut name = c"an unknown error".as_ptr();
    // SAFETY: the driver gives a static string, or null.
    let name = unsafe {
        (driver()?.cuGetErrorName)(code, &mut name);
        if name.is_null() { c"an unknown error" } else { CStr::from_ptr(name) }
    };
    let message = format!("{function} failed with {} ({code})", name.to_string_lossy());
    Err(match code {
        CUDA_ERROR_OUT_OF_MEMORY => error!(Memory, "the card is out of memory: {message}"),
        CUDA_ERROR_UNSUPPORTED_PTX_VERSION => {
            error!(Unsupported, "NVIDIA's driver is too old for rowcl's kernels: {message}")
        }
        _ => error!(Runtime, "{message}"),
    })
}
