//! All that the rest of rowcl asks of a device: allocate, copy, launch and wait.

use std::any::Any;

use super::span::{HostSpan, Stripes};
use crate::error::Result;
use crate::kernel::declare::ParameterBlock;
use crate::kernel::program::Variant;

/// What sort of processor a device is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    /// A graphics processor.
    Gpu,
    /// The host's own processor, through OpenCL or as the built-in device.
    Cpu,
    /// Any other accelerator.
    #[default]
    Other,
}

#[derive(Clone, Debug, Default)]
pub struct Description {
    /// Tells it from the other devices of the process.
    pub identity: usize,
    pub name: String,
    pub vendor: String,
    pub platform: String,
    pub driver: String,
    /// The chip's own name, where the device's is another.
    pub processor: String,
    pub kind: DeviceKind,
    pub is_built_in: bool,
    /// Its number among CUDA's.
    pub card: Option<i32>,
    /// Why rowcl cannot run on it.
    pub flaw: Option<String>,
    pub is_embedded: bool,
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

pub fn card_name(card: i32) -> String {
    if card == 0 { "cuda".into() } else { format!("cuda:{card}") }
}

/// Memory of one back end, which goes when this does.
#[derive(Debug)]
pub struct Allocation {
    /// What a `Pointer` to it holds.
    pub handle: usize,
    /// Its address in host memory, if it lies there.
    pub address: Option<usize>,
    /// The card that it lies on. Its handle is then its address there.
    pub card: Option<i32>,
    pub(super) owner: Box<dyn Any + Send + Sync>,
}

impl Allocation {
    pub(super) fn owner<T: Any>(&self) -> &T {
        self.owner.downcast_ref().expect("memory of this back end")
    }
}

/// How much of a kernel to run.
#[derive(Clone, Copy)]
pub enum Size {
    /// Enough groups for this many work-items.
    Items(i64),
    Groups(i64),
}

#[derive(Clone, Copy)]
pub struct Launch<'a> {
    pub variant: &'a Variant,
    pub size: Size,
    pub block: &'a dyn ParameterBlock,
}

/// Commands run in the order given. One that fails for lack of memory has done nothing.
///
/// That a kernel stays inside its memory rests on the checks that each operation makes of its views.
pub trait Backend: Any + Send + Sync {
    /// Fails in a forked child, if the driver does not survive that.
    fn check_process(&self) -> Result<()>;

    /// Whether each command is done when it returns, and kernels take host addresses.
    fn runs_at_once(&self) -> bool {
        false
    }

    /// The work-items in a group of this variant. Builds it if need be.
    fn group_size(&self, variant: &Variant) -> Result<i64>;

    /// How many share a launch, where that can change from call to call.
    fn threads(&self) -> Option<i64> {
        None
    }

    /// Uninitialised.
    fn allocate(&self, bytes: usize) -> Result<Allocation>;

    /// Whether kernels really work on borrowed memory, and not on a copy.
    fn can_borrow(&self) -> Result<bool>;

    /// Host memory as the device's. The caller must `finish` before the span ends.
    fn borrow(&self, span: HostSpan) -> Result<Allocation>;

    /// Unless it `waits`, the caller must, before it touches the host memory or that ends.
    fn read(&self, from: &Allocation, offset: usize, into: Stripes, waits: bool) -> Result<()>;

    /// Waits as `read` does.
    fn write(&self, into: &Allocation, offset: usize, from: Stripes, waits: bool) -> Result<()>;

    fn launch(&self, launch: Launch) -> Result<()>;

    /// For a device with streams. Until `go_home`, commands go on this one, or else on its own, after
    /// what the `others` hold now.
    fn follow(&self, _stream: Option<usize>, _others: &[usize]) -> Result<()> {
        Ok(())
    }

    fn go_home(&self) {}

    /// Notes this point among the commands.
    fn mark(&self) -> Result<()> {
        Ok(())
    }

    /// Need not wait for the commands after the mark, which must not write these bytes.
    fn read_at_mark(&self, from: &Allocation, offset: usize, into: HostSpan) -> Result<()> {
        self.read(from, offset, Stripes::whole(into), true)
    }

    /// Sees that the commands so far get started, and that all later ones follow them.
    fn flush(&self) -> Result<()>;

    /// Waits for them.
    fn finish(&self) -> Result<()>;

    /// For after a wait. Fails, once, if the device has abandoned a launch.
    fn verify(&self) -> Result<()>;
}
