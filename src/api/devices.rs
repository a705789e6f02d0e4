//! The devices, and the threads of the built-in one.

use super::layout::signed;
use crate::backend::guest::StandardFloats;
use crate::backend::interface::{Description, DeviceKind};
use crate::error::Result;
use crate::runtime::choice::{self, Settings};

/// A device that rowcl can run on. Two are equal if they are the same device.
///
/// ```
/// use rowcl::{Device, DeviceKind};
///
/// let built_in = Device::get(Some(Device::find(Some("host"))?))?;
/// assert_eq!(built_in.kind, DeviceKind::Cpu);
/// assert_eq!(Device::all()?.last(), Some(&built_in));
/// # Ok::<(), rowcl::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Device {
    identity: usize,
    /// The built-in device is "host", and CUDA's are "cuda", "cuda:1" and so on.
    pub name: String,
    /// Who makes it.
    pub vendor: String,
    /// What runs kernels on it.
    pub platform: String,
    /// The version of that.
    pub driver: String,
    /// What sort of processor it is.
    pub kind: DeviceKind,
    /// Its cores, or a GPU's multiprocessors.
    pub compute_units: u32,
    /// All of its memory.
    pub memory_bytes: u64,
    /// The most that one array, or one piece of scratch memory, can take.
    pub max_allocation_bytes: u64,
    /// Whether it does f64 arithmetic. Any device moves f64 and samples from it.
    pub has_f64: bool,
    /// Whether its f32 arithmetic keeps denormals. If not, its bits may differ from other devices'.
    pub has_denormals: bool,
    /// Whether its f32 division is correctly rounded. If not, a mean's bits may differ.
    pub has_rounded_division: bool,
}

impl Device {
    /// OpenCL's devices, then CUDA's, and last the built-in one. With none, the error says what to install.
    pub fn all() -> Result<Vec<Self>> {
        let _floats = StandardFloats::enter();
        let listed = choice::list(&Settings::from_environment()?)?;
        Ok(listed.iter().map(|each| Self::of(&each.description)).collect())
    }

    /// The index of the best device that `selector` allows: an index, "gpu", "cpu", "host", "cuda:1", or part
    /// of a device's, a vendor's or a platform's name. `None` finds the default device.
    pub fn find(selector: Option<&str>) -> Result<usize> {
        let _floats = StandardFloats::enter();
        let settings = Settings::from_environment()?;
        choice::find(&choice::list(&settings)?, selector, &settings)
    }

    /// The device with this index, or else the default one.
    pub fn get(index: Option<usize>) -> Result<Self> {
        let _floats = StandardFloats::enter();
        Ok(Self::of(&choice::take(index_or_default(index), &Settings::from_environment()?)?.description))
    }

    pub(super) fn of(description: &Description) -> Self {
        Self {
            identity: description.identity,
            name: description.name.clone(),
            vendor: description.vendor.clone(),
            platform: description.platform.clone(),
            driver: description.driver.clone(),
            kind: description.kind,
            compute_units: description.compute_units as u32,
            memory_bytes: description.memory_bytes as u64,
            max_allocation_bytes: description.max_allocation_bytes as u64,
            has_f64: description.has_f64,
            has_denormals: description.has_denormals,
            has_rounded_division: description.rounds_division,
        }
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.identity == other.identity
    }
}

impl Eq for Device {}

/// As the runtime takes it, with -1 for the default.
pub(super) fn index_or_default(index: Option<usize>) -> i32 {
    index.map_or(-1, |index| i32::try_from(index).unwrap_or(i32::MAX))
}

/// Limits the built-in device to `count` threads, the caller's among them, in every context of the process.
///
/// 0 returns to the default: `ROWCL_THREADS`, else `OMP_NUM_THREADS`, else the cores that the calling thread
/// may use.
pub fn set_threads(count: usize) -> Result<()> {
    choice::set_threads(signed("count", count)?)
}

/// The most threads that a call from this thread would use on the built-in device of a new context.
pub fn threads() -> Result<usize> {
    Ok(Settings::from_environment()?.threads.threads() as usize)
}
