//! The library's version, the devices, and the built-in one's threads.

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;

use bytemuck::{Pod, Zeroable};

use super::handle::{copy_text, required};
use super::options::write_sized;
use super::status::{guard, rowcl_status};
use crate::backend::host::Lender;
use crate::backend::interface::{Description, DeviceKind};
use crate::error::ensure;
use crate::runtime::choice::{self, MOST_THREADS, Settings};

pub const ROWCL_DEVICE_OTHER: u32 = 0;
pub const ROWCL_DEVICE_GPU: u32 = 1;
pub const ROWCL_DEVICE_CPU: u32 = 2;

/// Later releases may add fields at the end.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct rowcl_device_info {
    pub name: [c_char; 128],
    pub vendor: [c_char; 128],
    pub platform: [c_char; 128],
    pub driver: [c_char; 128],
    pub memory_bytes: i64,
    pub max_allocation_bytes: i64,
    /// A `ROWCL_DEVICE_*`.
    pub kind: u32,
    pub compute_units: u32,
    /// 1 if the device does f64 arithmetic. Any device moves f64 and samples from it.
    pub has_f64: u32,
    /// 1 if f32 arithmetic keeps denormals. If not, its bits may differ from other devices'.
    pub has_denormals: u32,
    /// 1 if f32 division is correctly rounded. If not, a mean's bits may differ.
    pub has_rounded_division: u32,
    pub reserved: u32,
}

impl rowcl_device_info {
    pub(super) fn new(device: &Description) -> Self {
        let text = |text: &str| {
            let mut field = [MaybeUninit::new(0); 128];
            copy_text(text, &mut field);
            // SAFETY: every element started out as zero.
            field.map(|byte| unsafe { byte.assume_init() })
        };
        Self {
            name: text(&device.name),
            vendor: text(&device.vendor),
            platform: text(&device.platform),
            driver: text(&device.driver),
            memory_bytes: device.memory_bytes,
            max_allocation_bytes: device.max_allocation_bytes,
            kind: match device.kind {
                DeviceKind::Gpu => ROWCL_DEVICE_GPU,
                DeviceKind::Cpu => ROWCL_DEVICE_CPU,
                DeviceKind::Other => ROWCL_DEVICE_OTHER,
            },
            compute_units: device.compute_units as u32,
            has_f64: device.has_f64.into(),
            has_denormals: device.has_denormals.into(),
            has_rounded_division: device.rounds_division.into(),
            reserved: 0,
        }
    }
}

/// The version of the library that is loaded, as "major.minor.patch".
#[unsafe(no_mangle)]
pub extern "C" fn rowcl_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Counts the devices: OpenCL's, and last the built-in one. With none it gives 0 and
/// `ROWCL_ERROR_NO_DEVICE`, and the message says what to install.
#[unsafe(no_mangle)]
pub extern "C" fn rowcl_device_count(count: Option<&mut MaybeUninit<i32>>) -> rowcl_status {
    guard("device_count", None, || {
        let count = required("count", count)?.write(0);
        *count = choice::list(&Settings::from_environment()?)?.len() as i32;
        Ok(())
    })
}

/// Finds the best device that `selector` allows: an index, "gpu", "cpu", "host", or part of a
/// device's, vendor's or platform's name. NULL finds the default device.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_device_find(
    selector: *const c_char,
    index: Option<&mut MaybeUninit<i32>>,
) -> rowcl_status {
    guard("device_find", None, || {
        // SAFETY: the caller passes NULL or a terminated string.
        let selector = (!selector.is_null()).then(|| unsafe { CStr::from_ptr(selector) }.to_string_lossy());
        let settings = Settings::from_environment()?;
        required("index", index)?
            .write(choice::find(&choice::list(&settings)?, selector.as_deref(), &settings)? as i32);
        Ok(())
    })
}

/// Describes the device with this index, or the default one for -1. `size` is `sizeof *info`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_device_get_info(index: i32, info: *mut rowcl_device_info, size: usize) -> rowcl_status {
    guard("device_get_info", None, || {
        let device = choice::take(index, &Settings::from_environment()?)?;
        // SAFETY: the caller has `size` bytes at `info`.
        unsafe {
            write_sized(
                "info",
                info,
                [size_of::<rowcl_device_info>(), size],
                rowcl_device_info::new(&device.description),
            )
        }
    })
}

/// Limits the built-in device to `count` threads, the caller's among them, in every context of the
/// process. 0 returns to the default: ROWCL_THREADS, else OMP_NUM_THREADS, else the cores that the
/// calling thread may use.
#[unsafe(no_mangle)]
pub extern "C" fn rowcl_set_threads(count: i64) -> rowcl_status {
    guard("set_threads", None, || choice::set_threads(count))
}

/// The limit that a new context would have.
#[unsafe(no_mangle)]
pub extern "C" fn rowcl_get_threads(count: Option<&mut MaybeUninit<i64>>) -> rowcl_status {
    guard("get_threads", None, || {
        required("count", count)?.write(Settings::from_environment()?.threads.threads());
        Ok(())
    })
}

/// Does parts [begin, end) of `job`. It needs 64 KiB of stack.
pub type rowcl_loop_body = unsafe extern "C" fn(begin: i64, end: i64, job: *mut c_void);

/// Has `body` do parts [0, count) of `job`, in any ranges and on any threads, and returns when all are
/// done.
pub type rowcl_parallel_for =
    Option<unsafe extern "C" fn(data: *mut c_void, count: i64, body: rowcl_loop_body, job: *mut c_void)>;

/// From now on, calls that this thread makes on the built-in device share their work among `count`
/// threads of the program's own pool, and leave rowcl's asleep. `data` is passed to `parallel_for`.
/// A NULL `parallel_for` ends the loan.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_lend_threads(
    parallel_for: rowcl_parallel_for,
    data: *mut c_void,
    count: i64,
) -> rowcl_status {
    guard("lend_threads", None, || {
        ensure!(
            parallel_for.is_none() || (1..=MOST_THREADS).contains(&count),
            Value,
            "count is {count}; it must be from 1 to {MOST_THREADS}"
        );
        // SAFETY: the caller's function does as its type says.
        unsafe { Lender::install(parallel_for.map(|parallel_for| Lender { parallel_for, data, threads: count })) };
        Ok(())
    })
}
