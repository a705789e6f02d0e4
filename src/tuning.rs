//! What differs from device to device, as data. Nothing here changes a result.

use crate::cl::{Description, DeviceKind};
use crate::error::{Result, error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Profile {
    /// Neighbouring work-items take neighbouring 16-byte pieces, and cooperate in local memory.
    Gpu,
    /// A work-item takes a long stretch in 64-byte vectors, and there are no barriers.
    Cpu,
}

#[derive(Clone, Debug)]
pub struct Tuning {
    pub profile: Profile,
    /// Work-items in a group.
    pub group: i64,
    /// The sub-group size that heavy kernels ask for, or 0 to leave it to the compiler.
    pub narrowest: i64,
    /// How many groups it takes to keep the device busy and evenly loaded.
    pub busy_groups: i64,
    /// Outputs larger than this are written past the cache.
    pub streaming_bytes: i64,
    /// The compiler takes Clang's builtins. Never probe for this: a wrong guess kills some runtimes.
    pub builtins: bool,
    /// Kernels work directly on the caller's memory.
    pub in_place: bool,
    pub rounds_division: bool,
}

struct Row {
    kind: DeviceKind,
    /// Part of the platform's name. The first row that matches wins.
    platform: &'static str,
    profile: Profile,
    groups_per_unit: i64,
    /// Known to be built on Clang, and to use host pointers without a copy at any alignment.
    native: bool,
}

#[rustfmt::skip]
const TABLE: &[Row] = &[
    Row { kind: DeviceKind::Cpu, platform: "Portable Computing Language", profile: Profile::Cpu, groups_per_unit: 16, native: true },
    Row { kind: DeviceKind::Cpu, platform: "Intel",                       profile: Profile::Cpu, groups_per_unit: 16, native: true },
    Row { kind: DeviceKind::Cpu, platform: "",                            profile: Profile::Cpu, groups_per_unit: 16, native: false },
];
const ANY_OTHER: Row =
    Row { kind: DeviceKind::Gpu, platform: "", profile: Profile::Gpu, groups_per_unit: 8, native: false };

/// Every GPU vendor offers groups of this size, and the kernels' local memory is laid out for it.
const GPU_GROUP: i64 = 256;

/// The size of output from which it pays to write past the cache.
fn streaming_bytes(device: &Description) -> i64 {
    if !device.name.contains("Xeon") {
        // The inputs need their part of the cache too.
        device.cache_bytes / 4
    } else if host_is_skylake() && device.compute_units <= 8 {
        // One such core fills memory half as fast again through the cache as past it, so streaming
        // pays only with enough cores to saturate the memory itself.
        i64::MAX
    } else {
        // A core of a later Xeon streams to memory faster than it writes to the last-level cache.
        device.cache_bytes / 8
    }
}

/// Device names do not tell: PoCL calls later Xeons Skylake too.
fn host_is_skylake() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx512f") && !is_x86_feature_detected!("avx512vbmi");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

impl Tuning {
    pub fn new(device: &Description, forced: Option<Profile>, copy_host_memory: bool) -> Self {
        let matches = |row: &&Row| row.kind == device.kind && device.platform.contains(row.platform);
        let row = TABLE.iter().find(matches).unwrap_or(&ANY_OTHER);
        let profile = forced.unwrap_or(row.profile);
        Self {
            profile,
            group: match profile {
                Profile::Gpu => 1 << device.max_group_size.clamp(1, GPU_GROUP).ilog2(),
                Profile::Cpu => 1,
            },
            narrowest: if profile == Profile::Gpu { device.smallest_sub_group } else { 0 },
            busy_groups: device.compute_units.max(1) * row.groups_per_unit,
            streaming_bytes: streaming_bytes(device),
            builtins: row.native && profile == Profile::Cpu,
            in_place: row.native && !copy_host_memory,
            rounds_division: device.rounds_division,
        }
    }

    pub fn from_environment(device: &Description) -> Result<Self> {
        let forced = setting("ROWCL_PROFILE", [("gpu", Profile::Gpu), ("cpu", Profile::Cpu)])?;
        let copy = setting("ROWCL_HOST_MEMORY", [("copy", true), ("auto", false)])?;
        Ok(Self::new(device, forced, copy.unwrap_or(false)))
    }

    pub fn is_gpu(&self) -> bool {
        self.profile == Profile::Gpu
    }

    /// Chooses between a figure for the gpu profile and one for the cpu profile.
    pub fn pick<T>(&self, gpu: T, cpu: T) -> T {
        if self.is_gpu() { gpu } else { cpu }
    }

    #[cfg(test)]
    pub fn example(profile: Profile) -> Self {
        let device =
            Description { compute_units: 4, max_group_size: 1024, cache_bytes: 32 << 20, ..Description::default() };
        Self::new(&device, Some(profile), false)
    }
}

fn setting<T: Copy>(variable: &str, choices: [(&str, T); 2]) -> Result<Option<T>> {
    let value = std::env::var_os(variable).unwrap_or_default();
    match choices.iter().find(|(name, _)| value.eq_ignore_ascii_case(name)) {
        None if !value.is_empty() => {
            Err(error!(Value, "{variable} is {value:?}; it must be {} or {}", choices[0].0, choices[1].0))
        }
        found => Ok(found.map(|&(_, choice)| choice)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tuning(kind: DeviceKind, platform: &str, max_group_size: i64) -> Tuning {
        let device = Description { kind, platform: platform.into(), max_group_size, ..Description::default() };
        Tuning::new(&device, None, false)
    }

    #[test]
    fn only_known_cpu_runtimes_get_builtins_and_host_memory() {
        let native = |tuning: Tuning| (tuning.profile, tuning.builtins, tuning.in_place);
        assert_eq!(native(tuning(DeviceKind::Cpu, "Intel(R) OpenCL", 8192)), (Profile::Cpu, true, true));
        assert_eq!(native(tuning(DeviceKind::Cpu, "rusticl", 32)), (Profile::Cpu, false, false));
        assert_eq!(native(tuning(DeviceKind::Gpu, "Intel(R) OpenCL", 512)), (Profile::Gpu, false, false));
    }

    #[test]
    fn a_group_is_a_power_of_two_that_the_device_allows() {
        assert_eq!([1024, 192, 1].map(|most| tuning(DeviceKind::Gpu, "", most).group), [256, 128, 1]);
    }
}
