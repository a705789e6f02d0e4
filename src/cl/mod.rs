//! OpenCL 1.2, loaded at run time, behind owners that never panic.

/// Calls an OpenCL function and gives its return value. The caller supplies the `unsafe`.
macro_rules! raw {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::cl::functions()?
            .$function($($argument),*)
            .ok_or($crate::cl::Error::Missing(stringify!($function)))?
    };
}

/// Calls an OpenCL function that returns a status.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::cl::check(stringify!($function), raw!($function($($argument),*)))
    };
}

/// Calls an OpenCL function that returns an object, and takes a status pointer last.
macro_rules! create {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let mut status = 0;
        let object = raw!($function($($argument,)* &raw mut status));
        $crate::cl::check(stringify!($function), status).map(|()| object)
    }};
}

/// Reads one property of known size through a `clGet*Info` function.
macro_rules! property {
    ($type:ty, $function:ident($($argument:expr),*)) => {{
        let mut value: $type = 0;
        let size = size_of::<$type>();
        call!($function($($argument,)* size, (&raw mut value).cast(), std::ptr::null_mut()))
            .map(|()| value)
    }};
}

mod device;
mod handles;
mod host;
mod process;
mod queue;

pub use device::{Description, DeviceId, DeviceKind, all_devices};
pub use handles::{Context, Kernel, Mem, Program};
pub use host::HostSpan;
pub use process::{check_process, on_exit};
pub use queue::Queue;

use cl3::error_codes as codes;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the OpenCL loader (libOpenCL) is not installed")]
    NoLoader,
    #[error("the OpenCL loader has no {0}")]
    Missing(&'static str),
    #[error("{function} failed with {} ({code})", codes::error_text(*.code))]
    Call { function: &'static str, code: i32 },
    #[error("the OpenCL compiler rejected a kernel:\n{0}")]
    Build(String),
    #[error(
        "this process was forked from one that had used OpenCL, which does not survive a fork; \
         spawn workers instead (in Python, use multiprocessing's 'spawn' start method)"
    )]
    Forked,
}

impl Error {
    pub fn is_out_of_memory(&self) -> bool {
        use codes::{CL_MEM_OBJECT_ALLOCATION_FAILURE as DEVICE, CL_OUT_OF_HOST_MEMORY as HOST};
        matches!(self, Self::Call { code: DEVICE | HOST, .. })
    }
}

pub type Result<T> = std::result::Result<T, Error>;

fn api() -> Result<&'static cl3::OpenClRuntime> {
    cl3::load_library().as_ref().map_err(|_| Error::NoLoader)
}

/// # Safety
/// The table's functions hand raw pointers to the driver, though their signatures do not say so.
unsafe fn functions() -> Result<&'static cl3::OpenClRuntime> {
    api()
}

fn check(function: &'static str, code: i32) -> Result<()> {
    if code == codes::CL_SUCCESS { Ok(()) } else { Err(Error::Call { function, code }) }
}
