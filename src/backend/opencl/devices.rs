//! Finding devices and describing them.

use std::ffi::c_void;
use std::ptr::{null_mut, with_exposed_provenance_mut};

use cl3::device::*;
use cl3::error_codes::{CL_DEVICE_NOT_FOUND, CL_PLATFORM_NOT_FOUND_KHR};
use cl3::ext::CL_DEVICE_SUB_GROUP_SIZES_INTEL;
use cl3::platform::CL_PLATFORM_NAME;

use super::api::{self, list, property, raw};
use crate::backend::interface::{Description, DeviceKind};
use crate::error::{Result, error};

/// A `cl_device_id`, which lasts as long as the process.
#[derive(Clone, Copy, Debug)]
pub struct DeviceId(pub(super) usize);

/// In the loader's order. Finding none is an error that says why.
pub fn all_devices() -> Result<Vec<DeviceId>> {
    api::starting(|| {
        let platforms = platforms()?;
        let mut devices = Vec::new();
        if platforms.is_empty() {
            api::forget_use();
        }
        let mut problem = error!(NoDevice, "no OpenCL driver offers a device");
        // One broken driver must not hide the devices of the others.
        for platform in platforms {
            match devices_of(with_exposed_provenance_mut(platform)) {
                Ok(ids) => devices.extend(ids.into_iter().map(DeviceId)),
                Err(cause) => problem = cause,
            }
        }
        if devices.is_empty() { Err(problem) } else { Ok(devices) }
    })
}

fn platforms() -> Result<Vec<usize>> {
    // SAFETY: the list is given with its length, and a handle has the size of a usize.
    unsafe {
        match raw!(clGetPlatformIDs(0, null_mut(), &mut 0)) {
            CL_PLATFORM_NOT_FOUND_KHR => Ok(Vec::new()),
            status => api::check("clGetPlatformIDs", status).and_then(|()| list!(usize, clGetPlatformIDs())),
        }
    }
}

fn devices_of(platform: *mut c_void) -> Result<Vec<usize>> {
    // SAFETY: as in `platforms`.
    unsafe {
        match raw!(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, null_mut(), &mut 0)) {
            CL_DEVICE_NOT_FOUND => Ok(Vec::new()),
            status => api::check("clGetDeviceIDs", status)
                .and_then(|()| list!(usize, clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL))),
        }
    }
}

impl DeviceId {
    pub(super) fn raw(self) -> *mut c_void {
        with_exposed_provenance_mut(self.0)
    }

    /// One that cannot be described gets a flaw, and so keeps its index.
    pub fn describe(self) -> Description {
        self.read().unwrap_or_else(|cause| Description {
            identity: self.0,
            name: "unknown device".into(),
            flaw: Some(format!("it cannot be described: {cause}")),
            ..Description::default()
        })
    }

    pub(super) fn platform(self) -> Result<*mut c_void> {
        self.number(CL_DEVICE_PLATFORM).map(with_exposed_provenance_mut)
    }

    fn bytes(self, key: u32) -> Result<Vec<u8>> {
        // SAFETY: the list is given with its length.
        unsafe { list!(u8, clGetDeviceInfo(self.raw(), key)) }
    }

    fn number<T: bytemuck::Pod>(self, key: u32) -> Result<T> {
        // SAFETY: the value is given with its size, and any bits make one.
        unsafe { property!(T, clGetDeviceInfo(self.raw(), key)) }
    }

    fn read(self) -> Result<Description> {
        let text = |key| self.bytes(key).map(api::text);
        let flag = |key| self.number(key).map(|value: u32| value != 0);
        let size = |key| self.number(key).map(|value: u64| value as i64);
        let floats = self.number::<u64>(CL_DEVICE_SINGLE_FP_CONFIG)?;
        let types = self.number::<u64>(CL_DEVICE_TYPE)?;
        let name = text(CL_DEVICE_NAME)?;
        let extensions = text(CL_DEVICE_EXTENSIONS)?;
        let version = text(CL_DEVICE_OPENCL_C_VERSION)?;
        let is_embedded = text(CL_DEVICE_PROFILE)?.contains("EMBEDDED");
        let is_old = ["OpenCL C 1.0", "OpenCL C 1.1"].iter().any(|old| version.starts_with(old));
        let needed_floats = CL_FP_ROUND_TO_NEAREST | CL_FP_INF_NAN;
        let flaws = [
            (!flag(CL_DEVICE_AVAILABLE)?, "it is not available"),
            (!flag(CL_DEVICE_COMPILER_AVAILABLE)?, "it has no compiler"),
            (is_old, "its OpenCL C is older than 1.2"),
            (is_embedded && !extensions.contains("cles_khr_int64"), "it has no 64-bit integers"),
            (floats & needed_floats != needed_floats, "its floats do not round to nearest, or lack infinities"),
            (flag(CL_DEVICE_ENDIAN_LITTLE)? != cfg!(target_endian = "little"), "its byte order is not the host's"),
        ];
        let mut smallest_sub_group = 0;
        if extensions.contains("cl_intel_required_subgroup_size") {
            let sizes = self.bytes(CL_DEVICE_SUB_GROUP_SIZES_INTEL)?;
            let sizes = sizes.chunks_exact(size_of::<usize>()).map(bytemuck::pod_read_unaligned::<usize>);
            smallest_sub_group = sizes.min().unwrap_or(0) as i64;
        }
        let platform = self.platform()?;
        Ok(Description {
            identity: self.0,
            processor: name.clone(),
            name,
            vendor: text(CL_DEVICE_VENDOR)?,
            driver: text(CL_DRIVER_VERSION)?,
            // SAFETY: the list is given with its length.
            platform: api::text(unsafe { list!(u8, clGetPlatformInfo(platform, CL_PLATFORM_NAME)) }?),
            kind: match (types & CL_DEVICE_TYPE_GPU, types & CL_DEVICE_TYPE_CPU) {
                (0, 0) => DeviceKind::Other,
                (0, _) => DeviceKind::Cpu,
                _ => DeviceKind::Gpu,
            },
            is_built_in: false,
            card: None,
            flaw: flaws.iter().find(|flaw| flaw.0).map(|flaw| flaw.1.to_owned()),
            is_embedded,
            shares_host_memory: flag(CL_DEVICE_HOST_UNIFIED_MEMORY)?,
            compute_units: self.number::<u32>(CL_DEVICE_MAX_COMPUTE_UNITS)?.into(),
            max_group_size: self.number::<usize>(CL_DEVICE_MAX_WORK_GROUP_SIZE)? as i64,
            smallest_sub_group,
            memory_bytes: size(CL_DEVICE_GLOBAL_MEM_SIZE)?,
            max_allocation_bytes: size(CL_DEVICE_MAX_MEM_ALLOC_SIZE)?,
            cache_bytes: size(CL_DEVICE_GLOBAL_MEM_CACHE_SIZE)?,
            has_f64: extensions.contains("cl_khr_fp64"),
            has_denormals: floats & CL_FP_DENORM != 0,
            rounds_division: floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0,
        })
    }
}
