//! Listing devices and choosing one.

use crate::cl::{self, Description, DeviceId, DeviceKind};
use crate::error::{Result, ensure, error};

const WHAT_TO_INSTALL: &str = "Install your GPU vendor's OpenCL driver, or PoCL to run on the CPU \
    (Debian and Ubuntu: apt install pocl-opencl-icd; elsewhere the package is pocl). If PoCL is \
    installed and the home directory is read-only, point POCL_CACHE_DIR at a writable one";

pub struct Device {
    pub id: DeviceId,
    pub description: Description,
}

/// Every device, in the loader's order. Finding none is an error that says what to install.
pub fn list() -> Result<Vec<Device>> {
    let ids = match cl::all_devices() {
        Err(cause @ cl::Error::NoLoader) => return Err(error!(NoDevice, "{cause}. {WHAT_TO_INSTALL}")),
        found => found?,
    };
    ensure!(!ids.is_empty(), NoDevice, "no OpenCL driver offers a device. {WHAT_TO_INSTALL}");
    ids.into_iter().map(|id| Ok(Device { id, description: id.describe()? })).collect()
}

/// The device with this index, or the default one for -1.
pub fn take(index: i32) -> Result<Device> {
    let mut devices = list()?;
    let index = if index == -1 { find(&devices, None)? as i32 } else { index };
    ensure!((0..devices.len() as i32).contains(&index), NoDevice, "there is no device {index}; {}", on_offer(&devices));
    Ok(devices.swap_remove(index as usize))
}

/// The best device that `selector`, or else `ROWCL_DEVICE`, allows.
pub fn find(devices: &[Device], selector: Option<&str>) -> Result<usize> {
    let from_environment = std::env::var("ROWCL_DEVICE").unwrap_or_default();
    let (origin, selector) = selector.map_or(("ROWCL_DEVICE", &*from_environment), |s| ("device", s));
    best(devices.iter().map(|device| &device.description), selector)
        .ok_or_else(|| error!(NoDevice, "{origin} '{selector}' matches no device; {}", on_offer(devices)))
}

fn on_offer(devices: &[Device]) -> String {
    let named = devices.iter().enumerate().map(|(i, d)| format!("{i}: {}", d.description.name));
    format!("the devices are {}", named.collect::<Vec<_>>().join(", "))
}

fn best<'a>(devices: impl Iterator<Item = &'a Description>, selector: &str) -> Option<usize> {
    let selector = selector.trim().to_lowercase();
    let allowed = |(index, device): &(usize, &Description)| match (selector.parse(), &*selector) {
        (Ok::<usize, _>(wanted), _) => wanted == *index,
        (_, "gpu") => device.kind == DeviceKind::Gpu,
        (_, "cpu") => device.kind == DeviceKind::Cpu,
        _ => {
            [&device.name, &device.vendor, &device.platform].iter().any(|text| text.to_lowercase().contains(&selector))
        }
    };
    // Compute units do not compare across vendors; having memory of its own, and how much, does.
    let merit = |&(index, device): &(usize, &Description)| {
        let gpu = device.kind == DeviceKind::Gpu;
        let own_memory = if gpu && !device.shares_host_memory { device.memory_bytes } else { 0 };
        (gpu, own_memory, device.kind == DeviceKind::Cpu, std::cmp::Reverse(index))
    };
    devices.enumerate().filter(allowed).max_by_key(merit).map(|(index, _)| index)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(selector: &str) -> Option<usize> {
        let device = |name: &str, kind, shares_host_memory, memory_bytes| Description {
            name: name.into(),
            kind,
            shares_host_memory,
            memory_bytes,
            ..Description::default()
        };
        let devices = [
            device("Xeon", DeviceKind::Cpu, true, 64),
            device("Iris Xe", DeviceKind::Gpu, true, 32),
            device("Radeon", DeviceKind::Gpu, false, 16),
            device("Radeon", DeviceKind::Gpu, false, 16),
        ];
        best(devices.iter(), selector)
    }

    #[test]
    fn the_first_discrete_gpu_is_the_default() {
        assert_eq!(choose(""), Some(2));
    }

    #[test]
    fn a_selector_is_an_index_a_kind_or_part_of_a_name() {
        assert_eq!(["3", "CPU", "gpu", "iris"].map(choose), [Some(3), Some(0), Some(2), Some(1)]);
        assert_eq!(["4", "tesla"].map(choose), [None, None]);
    }
}
