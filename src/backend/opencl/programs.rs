//! Building variants, and passing their kernels a parameter block.

use std::ffi::{CString, c_void};
use std::ptr::null_mut;
use std::sync::{Mutex, MutexGuard};

use cl3::error_codes::{CL_BUILD_PROGRAM_FAILURE, CL_SUCCESS};
use cl3::kernel::CL_KERNEL_WORK_GROUP_SIZE;
use cl3::program::CL_PROGRAM_BUILD_LOG;
use once_cell::race::OnceBox;

use super::api::{self, call, create, list, property, raw};
use super::devices::DeviceId;
use super::handles::{Context, Kernel, Mem, Program};
use super::signals::keeping_signal_handlers;
use crate::backend::process::{PerProcess, lock};
use crate::backend::sources::{Source, decompress};
use crate::error::{Error, Result, error};
use crate::kernel::declare::{ParameterBlock, Type};
use crate::kernel::program::{Dialect, Variant};

pub struct Compiler {
    pub device: DeviceId,
    pub dialect: Dialect,
    pub rounds_division: bool,
}

pub struct Built {
    /// In the order of the source's.
    pub kernels: Vec<Kernel>,
    pub group_size: i64,
    program: Option<Program>,
}

impl Drop for Built {
    fn drop(&mut self) {
        let _alone = lock_compiler();
        self.kernels.clear();
        drop(self.program.take());
    }
}

/// Programs are built and released one at a time, across all contexts. Intel's CPU runtime can
/// otherwise hang in its compiler.
fn lock_compiler() -> MutexGuard<'static, ()> {
    static COMPILER: OnceBox<PerProcess<Mutex<()>>> = OnceBox::new();
    lock(COMPILER.get_or_init(Box::default))
}

fn c_string(text: &str) -> CString {
    CString::new(text).expect("kernel names and build options hold no NUL")
}

impl Compiler {
    /// A kernel that needs many registers may not fit the usual group, as on Mali and Adreno. It is
    /// then built again for a smaller one.
    pub fn build(&self, context: &Context, source: &Source, variant: &Variant) -> Result<Built> {
        let text = decompress(source.text);
        let mut dialect = self.dialect;
        let _alone = lock_compiler();
        loop {
            let program = self.compile(context, &text, [&variant.defines()[..], &dialect.defines()].concat())?;
            let mut kernels = Vec::new();
            let mut largest = dialect.group;
            for (_, name) in source.kernels {
                let name = c_string(name);
                let device = self.device.raw();
                // SAFETY: the name is terminated, and the property is a size_t.
                unsafe {
                    let kernel = Kernel(create!(clCreateKernel(program.0, name.as_ptr()))?);
                    let most = property!(usize, clGetKernelWorkGroupInfo(kernel.0, device, CL_KERNEL_WORK_GROUP_SIZE))?;
                    largest = largest.min(most.max(1) as i64);
                    kernels.push(kernel);
                }
            }
            if largest == dialect.group {
                return Ok(Built { kernels, group_size: largest, program: Some(program) });
            }
            dialect.group = 1 << largest.ilog2();
        }
    }

    fn compile(&self, context: &Context, source: &[u8], defines: Vec<String>) -> Result<Program> {
        let division = if self.rounds_division { " -cl-fp32-correctly-rounded-divide-sqrt" } else { "" };
        let options = c_string(&format!("-cl-std=CL1.2 -w{division} -D{}", defines.join(" -D")));
        let text = source.as_ptr().cast();
        let length = source.len();
        let device = self.device.raw();
        // SAFETY: the source is passed with its length, and the options are terminated.
        keeping_signal_handlers(|| unsafe {
            let program =
                Program(create!(clCreateProgramWithSource(context.0, 1, &raw const text, &raw const length))?);
            let status = raw!(clBuildProgram(program.0, 1, &raw const device, options.as_ptr(), None, null_mut()));
            if status == CL_SUCCESS {
                return Ok(program);
            }
            let log = list!(u8, clGetProgramBuildInfo(program.0, device, CL_PROGRAM_BUILD_LOG)).unwrap_or_default();
            Err(explain_build(status, &api::text(log)))
        })
    }
}

/// Drivers give one status for a bad kernel and for files of their own that they cannot write.
fn explain_build(status: i32, log: &str) -> Error {
    if status != CL_BUILD_PROGRAM_FAILURE {
        return api::failure("clBuildProgram", status).before(format_args!(". The driver says: {log:?}"));
    }
    if log.lines().any(|line| line.contains("error") && line.contains(".cl")) {
        return error!(Runtime, "the OpenCL compiler rejected a kernel:\n{log}");
    }
    error!(
        Runtime,
        "the OpenCL driver failed to build a kernel, and blames no line of it. Its cache may be unwritable \
         or full: POCL_CACHE_DIR, or else XDG_CACHE_HOME, moves that. The driver says: {log:?}"
    )
}

/// Sets a kernel's arguments one after another, in the order of the build script's.
pub struct Arguments<'a> {
    pub kernel: &'a Kernel,
    pub next: u32,
    /// Stands in for unused pointers: some drivers refuse a null buffer, and some crash on one.
    pub placeholder: &'a Mem,
}

impl Arguments<'_> {
    pub fn pass_block(&mut self, block: &dyn ParameterBlock) -> Result<()> {
        // SAFETY: the block is what its type describes.
        unsafe { self.pass(block.kind(), std::ptr::from_ref(block).cast(), size_of_val(block)) }
    }

    /// # Safety
    /// There must be a `kind` of `size` bytes at `value`.
    unsafe fn pass(&mut self, kind: &Type, value: *const u8, size: usize) -> Result<()> {
        // SAFETY: parts lie inside the whole, a pointer is a cl_mem or 0, and the driver copies.
        unsafe {
            if let Some(mut parts) = kind.parts(size) {
                return parts.try_for_each(|(part, offset, size)| self.pass(part, value.add(offset), size));
            }
            self.next += 1;
            if !matches!(kind, Type::Pointer(_)) {
                return call!(clSetKernelArg(self.kernel.0, self.next - 1, size, value.cast()));
            }
            let mem = match value.cast::<u64>().read() {
                0 => self.placeholder.0,
                handle => handle as *mut c_void,
            };
            call!(clSetKernelArg(self.kernel.0, self.next - 1, size_of_val(&mem), (&raw const mem).cast()))
        }
    }
}
