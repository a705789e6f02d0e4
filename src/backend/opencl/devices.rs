//! Finding devices and describing them.

use opencl3::device::*;
use opencl3::error_codes::{CL_PLATFORM_NOT_FOUND_KHR, ClError};
use opencl3::platform::{Platform, get_platforms};

use super::api::{self, failure};
use super::signals::keeping_signal_handlers;
use crate::backend::interface::{Description, DeviceKind};
use crate::error::{Result, error};

#[derive(Clone, Copy, Debug)]
pub struct DeviceId(pub(super) Device);

/// In the loader's order. Finding none is an error that says why.
pub fn all_devices() -> Result<Vec<DeviceId>> {
    keeping_signal_handlers(|| {
        api::load()?;
        let mut problem = error!(NoDevice, "no OpenCL driver offers a device");
        let platforms = match get_platforms() {
            Err(ClError(CL_PLATFORM_NOT_FOUND_KHR)) => Vec::new(),
            found => found.map_err(|cause| failure("clGetPlatformIDs", cause.0))?,
        };
        if platforms.is_empty() {
            api::forget_use();
        }
        let mut devices = Vec::new();
        // One broken driver must not hide the devices of the others.
        for platform in platforms {
            match platform.get_devices(CL_DEVICE_TYPE_ALL) {
                Ok(ids) => devices.extend(ids.into_iter().map(|id| DeviceId(Device::new(id)))),
                Err(cause) => problem = failure("clGetDeviceIDs", cause.0),
            }
        }
        if devices.is_empty() { Err(problem) } else { Ok(devices) }
    })
}

impl DeviceId {
    /// One that cannot be described gets a flaw, and so keeps its index.
    pub fn describe(self) -> Description {
        read(self.0).unwrap_or_else(|cause| Description {
            name: "unknown device".into(),
            flaw: Some(format!("it cannot be described: {}", failure("clGetDeviceInfo", cause.0))),
            ..Description::default()
        })
    }
}

fn read(device: Device) -> Result<Description, ClError> {
    let trimmed = |text: String| text.trim().to_owned();
    let (floats, types, extensions) = (device.single_fp_config()?, device.dev_type()?, device.extensions()?);
    let (name, is_embedded) = (trimmed(device.name()?), device.profile()?.contains("EMBEDDED"));
    let (version, needed_floats) = (device.opencl_c_version()?, CL_FP_ROUND_TO_NEAREST | CL_FP_INF_NAN);
    let flaws = [
        (!device.available()?, "it is not available"),
        (!device.compiler_available()?, "it has no compiler"),
        (["OpenCL C 1.0", "OpenCL C 1.1"].iter().any(|old| version.starts_with(old)), "its OpenCL C is older than 1.2"),
        (is_embedded && !extensions.contains("cles_khr_int64"), "it has no 64-bit integers"),
        (floats & needed_floats != needed_floats, "its floats do not round to nearest, or lack infinities"),
        (device.endian_little()? != cfg!(target_endian = "little"), "its byte order is not the host's"),
    ];
    let mut smallest_sub_group = 0;
    if extensions.contains("cl_intel_required_subgroup_size") {
        let sizes = device.get_data(cl3::ext::CL_DEVICE_SUB_GROUP_SIZES_INTEL)?;
        let sizes = sizes.chunks_exact(size_of::<usize>()).map(bytemuck::pod_read_unaligned::<usize>);
        smallest_sub_group = sizes.min().unwrap_or(0) as i64;
    }
    Ok(Description {
        processor: name.clone(),
        name,
        vendor: trimmed(device.vendor()?),
        driver: trimmed(device.driver_version()?),
        platform: trimmed(Platform::new(device.platform()?).name()?),
        kind: match (types & CL_DEVICE_TYPE_GPU, types & CL_DEVICE_TYPE_CPU) {
            (0, 0) => DeviceKind::Other,
            (0, _) => DeviceKind::Cpu,
            _ => DeviceKind::Gpu,
        },
        is_built_in: false,
        flaw: flaws.iter().find(|flaw| flaw.0).map(|flaw| flaw.1.to_owned()),
        is_embedded,
        shares_host_memory: device.host_unified_memory()?,
        compute_units: device.max_compute_units()?.into(),
        max_group_size: device.max_work_group_size()? as i64,
        smallest_sub_group,
        memory_bytes: device.global_mem_size()? as i64,
        max_allocation_bytes: device.max_mem_alloc_size()? as i64,
        cache_bytes: device.global_mem_cache_size()? as i64,
        has_f64: extensions.contains("cl_khr_fp64"),
        has_denormals: floats & CL_FP_DENORM != 0,
        rounds_division: floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0,
    })
}
