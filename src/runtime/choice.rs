//! Listing devices and choosing one, and what the environment has to say.

use crate::backend::cuda;
use crate::backend::host::{Host, Limit, MOST_THREADS};
use crate::backend::interface::{Description, DeviceKind};
use crate::backend::opencl::{self, DeviceId};
use crate::error::{ErrorKind, Result, ensure, error};
use crate::kernel::program::Profile;
use crate::layout::path::Forcing;

const WHAT_TO_INSTALL: &str = "Install your GPU vendor's OpenCL driver, or PoCL to run on the CPU \
    (Debian and Ubuntu: apt install pocl-opencl-icd; elsewhere the package is pocl). If PoCL is \
    installed and the home directory is read-only, point POCL_CACHE_DIR at a writable one";

pub struct Settings {
    /// A selector, or nothing.
    device: String,
    pub profile: Option<Profile>,
    pub copies_host_memory: bool,
    /// For tests: scratch memory has exactly the size that was asked for.
    pub has_exact_sizes: bool,
    pub threads: Limit,
    pub paths: Forcing,
    may_use_avx512: bool,
}

impl Settings {
    pub fn from_environment() -> Result<Self> {
        let count = |text: &str| text.parse().ok().filter(|count| (1..=MOST_THREADS).contains(count));
        let profile =
            |text: &str| [("gpu", Profile::Gpu), ("cpu", Profile::Cpu)].iter().find(|p| p.0 == text).map(|p| p.1);
        let copies = |text: &str| ["copy", "auto"].contains(&text).then_some(text == "copy");
        let widest = |text: &str| ["avx2", "auto"].contains(&text).then_some(text == "auto");
        let exact = |text: &str| ["exact", "auto"].contains(&text).then_some(text == "exact");
        // This one is not rowcl's to refuse. It may list a count for each level of nesting.
        let openmp = || count(std::env::var("OMP_NUM_THREADS").ok()?.split(',').next()?.trim());
        Ok(Self {
            profile: setting("ROWCL_PROFILE", "gpu or cpu", profile)?,
            copies_host_memory: setting("ROWCL_HOST_MEMORY", "copy or auto", copies)?.unwrap_or(false),
            has_exact_sizes: setting("ROWCL_SIZES", "exact or auto", exact)?.unwrap_or(false),
            threads: Limit { from_environment: setting("ROWCL_THREADS", "from 1 to 1024", count)?.or_else(openmp) },
            may_use_avx512: setting("ROWCL_INSTRUCTIONS", "avx2 or auto", widest)?.unwrap_or(true),
            paths: setting("ROWCL_PATH", "a list of paths", Forcing::parse)?.unwrap_or_default(),
            device: std::env::var("ROWCL_DEVICE").unwrap_or_default().trim().to_owned(),
        })
    }

    /// Whether they leave it to rowcl where each call runs.
    pub fn are_automatic(&self) -> bool {
        self.device.is_empty() && self.profile.is_none() && !self.copies_host_memory
    }
}

fn setting<T>(variable: &str, allowed: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
    let value = std::env::var_os(variable).unwrap_or_default();
    let parsed = parse(&value.to_string_lossy().to_lowercase());
    ensure!(parsed.is_some() || value.is_empty(), Value, "{variable} is {value:?}; it must be {allowed}");
    Ok(parsed)
}

/// For every context of the process. 0 returns to the default.
pub fn set_threads(count: i64) -> Result<()> {
    ensure!(
        (0..=MOST_THREADS).contains(&count),
        Value("count"),
        "count is {count}; it must be from 0 to {MOST_THREADS}"
    );
    Limit::set((count > 0).then_some(count));
    Ok(())
}

pub enum Way {
    OpenCl(DeviceId),
    Cuda(i32),
    BuiltIn(Host),
}

pub struct Listed {
    pub way: Way,
    pub description: Description,
}

/// Fails with the reason that there is none.
pub fn built_in(settings: &Settings) -> Result<Listed, &'static str> {
    let host = Host::find(settings.threads, settings.may_use_avx512)?;
    Ok(Listed { way: Way::BuiltIn(host), description: host.describe() })
}

pub fn card(number: i32) -> Result<Listed> {
    let count = cuda::all_cards()?;
    ensure!((0..count).contains(&number), NoDevice, "there is no card {number}; CUDA has {count}");
    Ok(Listed { way: Way::Cuda(number), description: cuda::describe(number)? })
}

/// The number in "cuda" or "cuda:1".
fn card_named(selector: &str) -> Option<i32> {
    let selector = selector.trim().to_lowercase();
    selector
        .strip_prefix("cuda")
        .and_then(|rest| if rest.is_empty() { Some(0) } else { rest.strip_prefix(':')?.parse().ok() })
}

/// OpenCL's devices in the loader's order, then CUDA's, then the built-in one. Finding none is an error
/// that says what to install.
pub fn list(settings: &Settings) -> Result<Vec<Listed>> {
    let ids = opencl::all_devices();
    let cards = cuda::all_cards();
    let built_in = built_in(settings);
    match (ids, cards) {
        (Err(cause), _) | (_, Err(cause)) if cause.kind() == ErrorKind::Forked => Err(cause),
        (Err(cause), Err(_) | Ok(0)) if built_in.is_err() => {
            let reason = built_in.err().unwrap_or_default();
            Err(error!(NoDevice, "{cause}, and rowcl has no built-in device: {reason}. {WHAT_TO_INSTALL}"))
        }
        (ids, cards) => {
            let by_opencl =
                ids.into_iter().flatten().map(|id| Ok(Listed { way: Way::OpenCl(id), description: id.describe() }));
            by_opencl.chain((0..cards.unwrap_or(0)).map(card)).chain(built_in.ok().map(Ok)).collect()
        }
    }
}

/// The device with this index, or the default one for -1.
pub fn take(index: i32, settings: &Settings) -> Result<Listed> {
    // Their indexes depend on OpenCL's devices, but these themselves do not.
    if index == -1 && settings.device.eq_ignore_ascii_case("host") {
        return built_in(settings).map_err(|reason| error!(NoDevice, "rowcl has no built-in device: {reason}"));
    }
    if let Some(number) = card_named(&settings.device).filter(|_| index == -1) {
        return card(number);
    }
    let mut devices = list(settings)?;
    let index = if index == -1 { find(&devices, None, settings)? as i32 } else { index };
    ensure!((0..devices.len() as i32).contains(&index), NoDevice, "there is no device {index}; {}", on_offer(&devices));
    Ok(devices.swap_remove(index as usize))
}

/// The best device that `selector`, or else `ROWCL_DEVICE`, allows.
pub fn find(devices: &[Listed], selector: Option<&str>, settings: &Settings) -> Result<usize> {
    let (origin, selector) = selector.map_or(("ROWCL_DEVICE", &*settings.device), |s| ("device", s));
    best(devices.iter().map(|device| &device.description), selector).ok_or_else(|| {
        let cause = card_named(selector).and_then(|number| card(number).err());
        let cause = cause.map_or_else(|| on_offer(devices), |cause| cause.to_string());
        error!(NoDevice, "{origin} '{selector}' matches no device; {cause}")
    })
}

fn on_offer(devices: &[Listed]) -> String {
    let named = devices.iter().enumerate().map(|(i, d)| format!("{i}: {}", d.description.name));
    format!("the devices are {}", named.collect::<Vec<_>>().join(", "))
}

fn best<'a>(devices: impl Iterator<Item = &'a Description>, selector: &str) -> Option<usize> {
    let selector = selector.trim().to_lowercase();
    let allowed = |(index, device): &(usize, &Description)| match (selector.parse(), &*selector) {
        (Ok::<usize, _>(wanted), _) => wanted == *index,
        (_, "gpu") => device.kind == DeviceKind::Gpu,
        (_, "host") => device.is_built_in,
        _ if card_named(&selector).is_some() => device.card == card_named(&selector),
        (_, "cpu") => device.kind == DeviceKind::Cpu,
        _ => {
            [&device.name, &device.vendor, &device.platform].iter().any(|text| text.to_lowercase().contains(&selector))
        }
    };
    // Compute units do not compare across vendors; having memory of its own, and how much, does.
    let merit = |&(index, device): &(usize, &Description)| {
        let gpu = device.kind == DeviceKind::Gpu;
        let own_memory = if gpu && !device.shares_host_memory { device.memory_bytes } else { 0 };
        let usable = device.flaw.is_none();
        let is_opencl = device.card.is_none();
        (
            usable,
            !device.is_built_in,
            gpu,
            is_opencl,
            own_memory,
            device.kind == DeviceKind::Cpu,
            std::cmp::Reverse(index),
        )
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
            Description { flaw: Some("it has no compiler".into()), ..device("Mali", DeviceKind::Gpu, false, 99) },
            Description { card: Some(0), ..device("cuda", DeviceKind::Gpu, false, 80) },
            Description { is_built_in: true, ..device("host", DeviceKind::Cpu, true, 64) },
        ];
        best(devices.iter(), selector)
    }

    #[test]
    fn the_first_discrete_gpu_that_works_is_the_default() {
        assert_eq!(choose(""), Some(2));
    }

    #[test]
    fn a_selector_is_an_index_a_kind_or_part_of_a_name() {
        assert_eq!(["3", "CPU", "gpu", "iris"].map(choose), [Some(3), Some(0), Some(2), Some(1)]);
        assert_eq!(["host", "7", "tesla"].map(choose), [Some(6), None, None]);
        assert_eq!(["cuda", "cuda:0", "cuda:1"].map(choose), [Some(5), Some(5), None]);
    }
}
