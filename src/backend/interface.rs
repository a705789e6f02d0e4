//! All that the rest of rowcl asks of a device: allocate, copy, launch and wait.

use std::any::Any;

use super::span::{HostSpan, Stripes};
use crate::error::{Error, Result, error};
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

fn no_streams() -> Error {
    error!(Internal, "this device has no streams")
}

/// A call's commands run in the order given. One that fails for lack of memory has done nothing.
///
/// That a kernel stays inside its memory rests on the checks that each operation makes of its views.
pub trait Backend: Any + Send + Sync {
    /// Fails in a forked child, if the driver does not survive that.
    fn check_process(&self) -> Result<()>;

    /// Whether each command is done when it returns, and kernels take host addresses.
    fn runs_at_once(&self) -> bool {
        false
    }

    /// Whether each call may go on another stream. Calls then share no memory that changes, and each takes its
    /// `scratch` from the back end.
    fn has_streams(&self) -> bool {
        false
    }

    /// Tells the queues of one device apart. Calls take turns if they have the same.
    fn queue_of(&self, _stream: Option<usize>) -> usize {
        0
    }

    /// The work-items in a group of this variant. Builds it if need be.
    fn group_size(&self, variant: &Variant) -> Result<i64>;

    /// How many share a launch, where that can change from call to call.
    fn threads(&self) -> Option<i64> {
        None
    }

    /// Uninitialised.
    fn allocate(&self, bytes: usize) -> Result<Allocation>;

    /// With streams: memory that has these contents for every stream, even for one that is capturing.
    fn allocate_copy(&self, _contents: &[u8]) -> Result<Allocation> {
        Err(no_streams())
    }

    /// With streams: uninitialised memory that the call drops before it ends.
    fn scratch(&self, _bytes: usize) -> Result<Allocation> {
        Err(no_streams())
    }

    /// With streams: makes that many 64-bit words zero.
    fn clear(&self, _memory: &Allocation, _words: usize) -> Result<()> {
        Err(no_streams())
    }

    /// Whether kernels really work on borrowed memory, and not on a copy.
    fn can_borrow(&self) -> Result<bool>;

    /// Host memory as the device's. The caller must `finish` before the span ends.
    fn borrow(&self, span: HostSpan) -> Result<Allocation>;

    /// Unless it `waits`, the caller must, before it touches the host memory or that ends.
    fn read(&self, from: &Allocation, offset: usize, into: Stripes, waits: bool) -> Result<()>;

    /// Waits as `read` does.
    fn write(&self, into: &Allocation, offset: usize, from: Stripes, waits: bool) -> Result<()>;

    fn launch(&self, launch: Launch) -> Result<()>;

    /// With streams: until `end`, this thread's commands go on `stream`, or else on the device's own, after what the
    /// `others` hold now. Gives whether that stream is capturing a graph.
    fn begin(&self, _stream: Option<usize>, _others: &[usize]) -> Result<bool> {
        Ok(false)
    }

    fn end(&self) {}

    /// With streams: puts the call behind the earlier uses of this memory on other streams.
    fn will_use(&self, _memory: &Allocation, _writes: bool) -> Result<()> {
        Ok(())
    }

    /// Notes this point among the commands.
    fn mark(&self) -> Result<()> {
        Ok(())
    }

    /// Need not wait for the commands after the mark, which must not write these bytes.
    fn read_at_mark(&self, from: &Allocation, offset: usize, into: HostSpan) -> Result<()> {
        self.read(from, offset, Stripes::whole(into), true)
    }

    /// Sees that the commands so far get started, and that later ones can follow them.
    fn flush(&self) -> Result<()>;

    /// Waits for them. Outside a call, it waits for those of all calls.
    fn finish(&self) -> Result<()>;

    /// For after a wait. Fails, once, if the device has abandoned a launch.
    fn verify(&self) -> Result<()>;
}
