//! Owners of contexts, buffers, programs and kernels.

use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};

use cl3::context::CL_CONTEXT_PLATFORM;
use cl3::device::CL_DEVICE_PLATFORM;
use cl3::error_codes::CL_BUILD_PROGRAM_FAILURE;
use cl3::memory::*;
use cl3::program::{CL_PROGRAM_BUILD_LOG, get_program_build_data};

use super::process::keeping_signal_handlers;
use super::{DeviceId, Error, HostSpan, Result, device};

/// Defines the owner of one reference to an OpenCL object.
macro_rules! owner {
    ($name:ident, $release:ident) => {
        #[derive(Debug)]
        pub struct $name(pub(super) *mut std::ffi::c_void);

        // SAFETY: OpenCL objects may be used from any thread. The exception, setting a kernel's
        // arguments, takes `&mut Kernel`.
        unsafe impl Send for $name {}
        // SAFETY: as for Send.
        unsafe impl Sync for $name {}

        impl Drop for $name {
            fn drop(&mut self) {
                // SAFETY: this gives up the one reference that the owner holds.
                let release = || unsafe { call!($release(self.0)) };
                // A failed release leaves nothing to be done about it.
                let _: Result<()> = release();
            }
        }
    };
}
pub(super) use owner;

owner!(Context, clReleaseContext);
owner!(Mem, clReleaseMemObject);
owner!(Program, clReleaseProgram);
owner!(Kernel, clReleaseKernel);

impl Context {
    pub fn new(device: DeviceId) -> Result<Self> {
        // SAFETY: the property list is terminated, and the device list has the stated length.
        keeping_signal_handlers(|| unsafe {
            let platform = property!(isize, clGetDeviceInfo(device.0, CL_DEVICE_PLATFORM))?;
            let properties = [CL_CONTEXT_PLATFORM, platform, 0];
            create!(clCreateContext(properties.as_ptr(), 1, &raw const device.0, None, null_mut())).map(Self)
        })
    }

    pub fn allocate(&self, bytes: usize) -> Result<Mem> {
        // SAFETY: no host memory is involved.
        unsafe { create!(clCreateBuffer(self.0, CL_MEM_READ_WRITE, bytes, null_mut())).map(Mem) }
    }

    pub fn allocate_copy(&self, bytes: &[u8]) -> Result<Mem> {
        let flags = CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR;
        let source = bytes.as_ptr().cast_mut().cast();
        // SAFETY: the bytes are only read, and only before this returns.
        unsafe { create!(clCreateBuffer(self.0, flags, bytes.len(), source)).map(Mem) }
    }

    /// A buffer over the caller's memory. The queue must be finished before the span ends.
    pub fn borrow(&self, span: HostSpan) -> Result<Mem> {
        // Intel's runtime would copy a buffer that is marked read-only.
        let flags = CL_MEM_USE_HOST_PTR | CL_MEM_READ_WRITE;
        // SAFETY: a span is valid for the whole call, and a call on host memory always waits.
        unsafe { create!(clCreateBuffer(self.0, flags, span.len(), span.pointer())).map(Mem) }
    }

    pub fn build(&self, device: DeviceId, source: &str, options: &str) -> Result<Program> {
        let options = c_string(options);
        // SAFETY: the source is passed with its length, and the options are terminated.
        keeping_signal_handlers(|| unsafe {
            let (text, length) = (source.as_ptr().cast(), source.len());
            let program = Program(create!(clCreateProgramWithSource(self.0, 1, &raw const text, &raw const length))?);
            match call!(clBuildProgram(program.0, 1, &raw const device.0, options.as_ptr(), None, null_mut())) {
                Err(Error::Call { code: CL_BUILD_PROGRAM_FAILURE, .. }) => {
                    let log = get_program_build_data(program.0, device.0, CL_PROGRAM_BUILD_LOG);
                    Err(Error::Build(device::text("clGetProgramBuildInfo", log)?))
                }
                built => built.map(|()| program),
            }
        })
    }
}

fn c_string(text: &str) -> CString {
    CString::new(text).expect("kernel names and build options hold no NUL")
}

/// What matters about a buffer that someone else made.
pub struct MemFacts {
    pub size: usize,
    /// The buffer that this one is a window of (or itself), and where in it the window starts.
    pub parent: usize,
    pub offset: usize,
    pub in_context: bool,
    pub is_buffer: bool,
    pub readable: bool,
    pub writable: bool,
}

impl Mem {
    /// # Safety
    /// `raw` must be a live `cl_mem`.
    pub unsafe fn retain(raw: *mut c_void) -> Result<Self> {
        // SAFETY: the caller vouches for the handle.
        unsafe { call!(clRetainMemObject(raw)).map(|()| Self(raw)) }
    }

    pub fn raw(&self) -> *mut c_void {
        self.0
    }

    pub fn facts(&self, context: &Context) -> Result<MemFacts> {
        // SAFETY: each property is read into the type that the specification gives it.
        unsafe {
            let size = |name| property!(usize, clGetMemObjectInfo(self.0, name));
            let flags = property!(u64, clGetMemObjectInfo(self.0, CL_MEM_FLAGS))?;
            let parent = size(CL_MEM_ASSOCIATED_MEMOBJECT)?;
            Ok(MemFacts {
                size: size(CL_MEM_SIZE)?,
                parent: if parent == 0 { self.0.addr() } else { parent },
                offset: size(CL_MEM_OFFSET)?,
                in_context: size(CL_MEM_CONTEXT)? == context.0.addr(),
                is_buffer: property!(u32, clGetMemObjectInfo(self.0, CL_MEM_TYPE))? == CL_MEM_OBJECT_BUFFER,
                readable: flags & CL_MEM_WRITE_ONLY == 0,
                writable: flags & CL_MEM_READ_ONLY == 0,
            })
        }
    }
}

impl Program {
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let name = c_string(name);
        // SAFETY: the name is terminated.
        unsafe { create!(clCreateKernel(self.0, name.as_ptr())).map(Kernel) }
    }
}

impl Kernel {
    pub fn set_value(&mut self, index: u32, bytes: &[u8]) -> Result<()> {
        // SAFETY: the runtime copies the bytes, and checks their size against the parameter.
        unsafe { call!(clSetKernelArg(self.0, index, bytes.len(), bytes.as_ptr().cast())) }
    }

    /// `None` passes a null pointer.
    pub fn set_buffer(&mut self, index: u32, buffer: Option<&Mem>) -> Result<()> {
        let handle = buffer.map_or(null(), |buffer| buffer.0.cast_const());
        // SAFETY: the value is one `cl_mem`, which the runtime copies.
        unsafe { call!(clSetKernelArg(self.0, index, size_of_val(&handle), (&raw const handle).cast())) }
    }
}
