//! Calling the OpenCL loader.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use cl3::OpenClRuntime;
use cl3::error_codes::{self, CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, CL_SUCCESS};
use once_cell::race::OnceBox;

use super::signals::keeping_signal_handlers;
use crate::backend::process::{PerProcess, generation, lock};
use crate::error::{Error, Result, ensure, error};

/// Calls an OpenCL function that returns a status. The caller supplies the `unsafe`.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        super::api::check(stringify!($function), super::api::raw!($function($($argument),*)))
    };
}

/// Calls an OpenCL function that returns an object, and takes a status pointer last.
macro_rules! create {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let mut status = 0;
        let object = super::api::raw!($function($($argument,)* &raw mut status));
        super::api::check(stringify!($function), status).map(|()| object)
    }};
}

/// Reads one property of known size through a `clGet*Info` function.
macro_rules! property {
    ($type:ty, $function:ident($($argument:expr),*)) => {{
        let mut value: $type = bytemuck::Zeroable::zeroed();
        super::api::call!($function($($argument,)* size_of::<$type>(), (&raw mut value).cast(), std::ptr::null_mut()))
            .map(|()| value)
    }};
}

/// Reads a list of any length through a function that takes its room, its place and where to say
/// how much it needs, in units of `$type`.
macro_rules! list {
    ($type:ty, $function:ident($($argument:expr),*)) => {{
        let mut count = 0;
        super::api::call!($function($($argument,)* 0, std::ptr::null_mut(), &raw mut count)).and_then(|()| {
            let mut items = vec![0 as $type; count as usize];
            if count > 0 {
                super::api::call!($function($($argument,)* count, items.as_mut_ptr().cast(), std::ptr::null_mut()))?;
            }
            Ok(items)
        })
    }};
}

macro_rules! raw {
    ($function:ident($($argument:expr),* $(,)?)) => {
        super::api::functions()?.$function($($argument),*).ok_or_else(|| super::api::missing(stringify!($function)))?
    };
}

pub(super) use {call, create, list, property, raw};

/// A driver's text, without its terminator.
pub fn text(bytes: Vec<u8>) -> String {
    String::from_utf8_lossy(&bytes).trim_matches(['\0', ' ', '\n']).to_owned()
}

const NOBODY: u32 = u32::MAX;

/// The generation of the process that has started the drivers.
static USER: AtomicU32 = AtomicU32::new(NOBODY);

/// Fails in a forked child, where the drivers' threads are gone and any call could hang.
/// Must come before taking a lock, which the parent may have held at the fork.
pub fn check_process() -> Result<()> {
    ensure!(
        [NOBODY, generation()].contains(&USER.load(Relaxed)),
        Forked,
        "this process was forked from one that had used OpenCL, which does not survive a fork; \
         keep to host arrays, or spawn workers (in Python, use multiprocessing's 'spawn' start method)"
    );
    Ok(())
}

const SYSTEM_LOADER: &str = match std::env::consts::OS.as_bytes() {
    b"windows" => "OpenCL.dll",
    b"macos" => "/System/Library/Frameworks/OpenCL.framework/OpenCL",
    _ => "libOpenCL.so.1",
};

/// Loads the loader, which starts the drivers at its first call.
pub fn load() -> Result<&'static OpenClRuntime> {
    static LOADER: OnceBox<Option<OpenClRuntime>> = OnceBox::new();
    check_process()?;
    let loader = LOADER.get_or_init(|| {
        let named = std::env::var("OPENCL_DYLIB_PATH").unwrap_or_default();
        // An empty path would open the program itself.
        let mut paths = named.split(';').filter(|path| !path.is_empty()).chain([SYSTEM_LOADER]);
        // SAFETY: each is an OpenCL loader, whose functions have the types in the table.
        Box::new(paths.find_map(|path| unsafe { OpenClRuntime::load(path) }.ok()))
    });
    let loader = loader.as_ref().ok_or_else(|| error!(NoDevice, "the OpenCL loader (libOpenCL) is not installed"))?;
    USER.store(generation(), Relaxed);
    Ok(loader)
}

/// For calls that may start a driver. Threads that do so together crash it, or see no devices.
pub fn starting<T>(enter_driver: impl FnOnce() -> Result<T>) -> Result<T> {
    static STARTING: OnceBox<PerProcess<Mutex<()>>> = OnceBox::new();
    let _alone = lock(STARTING.get_or_init(Box::default));
    keeping_signal_handlers(enter_driver)
}

/// For a loader that has turned out to have no drivers, and so survives a fork.
pub fn forget_use() {
    USER.store(NOBODY, Relaxed);
}

/// # Safety
/// The table's functions hand raw pointers to the driver, though their signatures do not say so.
pub unsafe fn functions() -> Result<&'static OpenClRuntime> {
    load()
}

pub fn missing(function: &str) -> Error {
    error!(Runtime, "the OpenCL loader has no {function}")
}

pub fn failure(what: &str, code: i32) -> Error {
    let message = format!("{what} failed with {} ({code})", error_codes::error_text(code));
    match code {
        CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY => error!(Memory, "{message}"),
        _ => error!(Runtime, "{message}"),
    }
}

pub fn check(function: &str, code: i32) -> Result<()> {
    if code == CL_SUCCESS { Ok(()) } else { Err(failure(function, code)) }
}
