//! Finding devices and reading their properties.

use std::ffi::c_void;

use cl3::device::*;
use cl3::error_codes::{CL_DEVICE_NOT_FOUND, CL_PLATFORM_NOT_FOUND_KHR};
use cl3::platform::{CL_PLATFORM_NAME, get_platform_data, get_platform_ids};

use super::process::{check_process, keeping_signal_handlers};
use super::{Error, Result, api};

#[derive(Clone, Copy, Debug)]
pub struct DeviceId(pub(super) *mut c_void);

// SAFETY: a device id is an immutable token that any thread may pass to OpenCL.
unsafe impl Send for DeviceId {}
// SAFETY: as for Send.
unsafe impl Sync for DeviceId {}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DeviceKind {
    Gpu,
    Cpu,
    #[default]
    Other,
}

#[derive(Clone, Debug, Default)]
pub struct Description {
    pub name: String,
    pub vendor: String,
    pub platform: String,
    pub driver: String,
    pub kind: DeviceKind,
    pub shares_host_memory: bool,
    pub compute_units: i64,
    pub max_group_size: i64,
    /// 0 unless kernels can choose their sub-group size.
    pub smallest_sub_group: i64,
    pub memory_bytes: i64,
    pub max_allocation_bytes: i64,
    pub cache_bytes: i64,
    pub has_f64: bool,
    pub has_denormals: bool,
    pub rounds_division: bool,
}

pub fn all_devices() -> Result<Vec<DeviceId>> {
    check_process()?;
    keeping_signal_handlers(|| {
        api()?;
        let platforms = match get_platform_ids() {
            Err(CL_PLATFORM_NOT_FOUND_KHR) => Vec::new(),
            found => found.map_err(|code| Error::Call { function: "clGetPlatformIDs", code })?,
        };
        let mut devices = Vec::new();
        let mut failure = None;
        for platform in platforms {
            match get_device_ids(platform, CL_DEVICE_TYPE_ALL) {
                Ok(ids) => devices.extend(ids.into_iter().map(DeviceId)),
                Err(CL_DEVICE_NOT_FOUND) => {}
                Err(code) => failure = Some(Error::Call { function: "clGetDeviceIDs", code }),
            }
        }
        // One broken driver must not hide the devices of the others.
        match failure {
            Some(error) if devices.is_empty() => Err(error),
            _ => Ok(devices),
        }
    })
}

pub(super) fn text(function: &'static str, data: std::result::Result<Vec<u8>, i32>) -> Result<String> {
    let data = data.map_err(|code| Error::Call { function, code })?;
    Ok(String::from_utf8_lossy(&data).trim_matches(['\0', ' ', '\n']).to_owned())
}

impl DeviceId {
    fn smallest_sub_group(self) -> Result<i64> {
        const CL_DEVICE_SUB_GROUP_SIZES_INTEL: u32 = 0x4108;
        let data = get_device_data(self.0, CL_DEVICE_SUB_GROUP_SIZES_INTEL)
            .map_err(|code| Error::Call { function: "clGetDeviceInfo", code })?;
        let sizes = data.chunks_exact(size_of::<usize>()).map(bytemuck::pod_read_unaligned::<usize>);
        Ok(sizes.min().unwrap_or(0) as i64)
    }

    pub fn describe(self) -> Result<Description> {
        let string = |name| text("clGetDeviceInfo", get_device_data(self.0, name));
        // SAFETY: each property is read into the type that the specification gives it.
        unsafe {
            let int = |name| property!(u32, clGetDeviceInfo(self.0, name));
            let long = |name| property!(u64, clGetDeviceInfo(self.0, name));
            let size = |name| property!(usize, clGetDeviceInfo(self.0, name));
            let platform = size(CL_DEVICE_PLATFORM)? as *mut c_void;
            let floats = long(CL_DEVICE_SINGLE_FP_CONFIG)?;
            let types = long(CL_DEVICE_TYPE)?;
            let extensions = string(CL_DEVICE_EXTENSIONS)?;
            Ok(Description {
                name: string(CL_DEVICE_NAME)?,
                vendor: string(CL_DEVICE_VENDOR)?,
                driver: string(CL_DRIVER_VERSION)?,
                platform: text("clGetPlatformInfo", get_platform_data(platform, CL_PLATFORM_NAME))?,
                kind: match (types & CL_DEVICE_TYPE_GPU, types & CL_DEVICE_TYPE_CPU) {
                    (0, 0) => DeviceKind::Other,
                    (0, _) => DeviceKind::Cpu,
                    _ => DeviceKind::Gpu,
                },
                shares_host_memory: int(CL_DEVICE_HOST_UNIFIED_MEMORY)? != 0,
                compute_units: int(CL_DEVICE_MAX_COMPUTE_UNITS)?.into(),
                max_group_size: size(CL_DEVICE_MAX_WORK_GROUP_SIZE)? as i64,
                smallest_sub_group: if extensions.contains("cl_intel_required_subgroup_size") {
                    self.smallest_sub_group()?
                } else {
                    0
                },
                memory_bytes: long(CL_DEVICE_GLOBAL_MEM_SIZE)? as i64,
                max_allocation_bytes: long(CL_DEVICE_MAX_MEM_ALLOC_SIZE)? as i64,
                cache_bytes: long(CL_DEVICE_GLOBAL_MEM_CACHE_SIZE)? as i64,
                has_f64: extensions.contains("cl_khr_fp64"),
                has_denormals: floats & CL_FP_DENORM != 0,
                rounds_division: floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0,
            })
        }
    }
}
