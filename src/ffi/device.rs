//! The library's version, the devices, and the built-in one's threads.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;

use bytemuck::{Pod, Zeroable};

use super::handle::{copy_text, required, size};
use super::options::write_sized;
use super::status::{guard, rowcl_status};
use crate::error::ensure;
use crate::{Device, DeviceKind, Result, ThreadPool};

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
    pub(super) fn new(device: &Device) -> Self {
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
            memory_bytes: device.memory_bytes as i64,
            max_allocation_bytes: device.max_allocation_bytes as i64,
            kind: match device.kind {
                DeviceKind::Gpu => ROWCL_DEVICE_GPU,
                DeviceKind::Cpu => ROWCL_DEVICE_CPU,
                DeviceKind::Other => ROWCL_DEVICE_OTHER,
            },
            compute_units: device.compute_units,
            has_f64: device.has_f64.into(),
            has_denormals: device.has_denormals.into(),
            has_rounded_division: device.has_rounded_division.into(),
            reserved: 0,
        }
    }
}

/// -1 is the default.
pub(super) fn device_index(index: i32) -> Result<Option<usize>> {
    ensure!(index >= -1, NoDevice, "there is no device {index}");
    Ok(usize::try_from(index).ok())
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
        *count = Device::all()?.len() as i32;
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
        required("index", index)?.write(Device::find(selector.as_deref())? as i32);
        Ok(())
    })
}

/// Describes the device with this index, or the default one for -1. `size` is `sizeof *info`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_device_get_info(index: i32, info: *mut rowcl_device_info, size: usize) -> rowcl_status {
    guard("device_get_info", None, || {
        let device = Device::get(device_index(index)?)?;
        // SAFETY: the caller has `size` bytes at `info`.
        unsafe { write_sized("info", info, [size_of::<rowcl_device_info>(), size], rowcl_device_info::new(&device)) }
    })
}

/// Limits the built-in device to `count` threads, the caller's among them, in every context of the
/// process. 0 returns to the default: ROWCL_THREADS, else OMP_NUM_THREADS, else the cores that the
/// calling thread may use.
#[unsafe(no_mangle)]
pub extern "C" fn rowcl_set_threads(count: i64) -> rowcl_status {
    guard("set_threads", None, || crate::set_threads(size("count", count)?))
}

/// The limit that a new context would have.
#[unsafe(no_mangle)]
pub extern "C" fn rowcl_get_threads(count: Option<&mut MaybeUninit<i64>>) -> rowcl_status {
    guard("get_threads", None, || {
        required("count", count)?.write(crate::threads()? as i64);
        Ok(())
    })
}

/// Does parts [begin, end) of `job`. It needs 64 KiB of stack.
pub type rowcl_loop_body = unsafe extern "C" fn(begin: i64, end: i64, job: *mut c_void);

/// Has `body` do parts [0, count) of `job`, in any ranges and on any threads, and returns when all are
/// done.
pub type rowcl_parallel_for =
    Option<unsafe extern "C" fn(data: *mut c_void, count: i64, body: rowcl_loop_body, job: *mut c_void)>;

const MOST_THREADS: i64 = 1024;

thread_local! {
    /// What this thread has lent: the function, its data, and the count.
    static LOAN: Cell<(rowcl_parallel_for, *mut c_void, usize)> = const { Cell::new((None, std::ptr::null_mut(), 1)) };
}

/// Stands for `LOAN`. rowcl uses a pool only on the thread that has lent it.
struct Lent;

impl ThreadPool for Lent {
    fn threads(&self) -> usize {
        LOAN.get().2
    }

    fn for_each(&self, count: usize, part: &(dyn Fn(usize) + Sync)) {
        unsafe extern "C" fn body(begin: i64, end: i64, job: *mut c_void) {
            // SAFETY: the job is the reference below, which outlives the loop.
            (begin as usize..end as usize).for_each(unsafe { *job.cast::<&(dyn Fn(usize) + Sync)>() });
        }
        if let (Some(parallel_for), data, _) = LOAN.get() {
            // SAFETY: whoever has lent the function vouches that it does as its type says.
            unsafe { parallel_for(data, count as i64, body, (&raw const part).cast_mut().cast()) };
        }
    }
}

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
        LOAN.set((parallel_for, data, count as usize));
        crate::lend_threads(parallel_for.map(|_| &Lent as &dyn ThreadPool));
        Ok(())
    })
}
