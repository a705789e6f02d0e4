//! Calling the OpenCL loader.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use cl3::error_codes::{self, CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, CL_SUCCESS};

use crate::backend::process::generation;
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
        let mut value: $type = 0;
        super::api::call!($function($($argument,)* size_of::<$type>(), (&raw mut value).cast(), std::ptr::null_mut()))
            .map(|()| value)
    }};
}

macro_rules! raw {
    ($function:ident($($argument:expr),* $(,)?)) => {
        super::api::functions()?.$function($($argument),*).ok_or_else(|| super::api::missing(stringify!($function)))?
    };
}

pub(super) use {call, create, property, raw};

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

/// Loads the loader, which starts the drivers at its first call.
pub fn load() -> Result<&'static cl3::OpenClRuntime> {
    check_process()?;
    let loader = cl3::load_library().as_ref();
    let loader = loader.map_err(|_| error!(NoDevice, "the OpenCL loader (libOpenCL) is not installed"))?;
    USER.store(generation(), Relaxed);
    Ok(loader)
}

/// For a loader that has turned out to have no drivers, and so survives a fork.
pub fn forget_use() {
    USER.store(NOBODY, Relaxed);
}

/// # Safety
/// The table's functions hand raw pointers to the driver, though their signatures do not say so.
pub unsafe fn functions() -> Result<&'static cl3::OpenClRuntime> {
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
