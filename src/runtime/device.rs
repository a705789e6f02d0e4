//! A device that is open: its back end, and all that is kept for it from call to call.

use crate::layout::path::Path;
use std::any::Any;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use super::choice::{Listed, Settings, Way};
use super::fault::Faults;
use super::memory::Allocator;
use super::scalars::Scalars;
use crate::array::memory::Memory;
use crate::backend::cuda::Cuda;
use crate::backend::interface::{Backend, Description};
use crate::backend::opencl::{OpenCl, Queue};
use crate::backend::process::{PerProcess, lock};
use crate::error::{Result, ensure, error};
use crate::kernel::program::Profile;
use crate::layout::tuning::Tuning;

pub struct Device {
    #[allow(clippy::vec_box)] // Each call moves one out and back.
    idle_states: PerProcess<Mutex<Vec<Box<State>>>>,
    pub allocator: Allocator,
    pub backend: Arc<dyn Backend>,
    pub description: Description,
    tuning: Tuning,
    /// The set of paths that calls have taken since it was last asked for.
    paths_taken: AtomicU64,
    /// Kernels work directly on the caller's memory.
    pub in_place: bool,
    /// See `Backend::runs_at_once`.
    pub runs_at_once: bool,
    /// See `Backend::has_streams`.
    pub has_streams: bool,
    /// The faults of calls that only enqueue, which the next sync reports.
    pub kept_faults: PerProcess<Mutex<Faults>>,
}

/// What a call has to itself. Calls on one queue take turns, so a device without streams has only one.
#[derive(Default)]
pub struct State {
    /// For a call that waits for its checks.
    pub faults: Faults,
    pub scalars: Scalars,
    /// Memory that is zero from this word on.
    pub stock: Option<(Arc<Memory>, i64)>,
}

impl Device {
    pub fn open(Listed { way, description }: Listed, settings: &Settings, asynchronous: bool) -> Result<Self> {
        expect_usable(&description)?;
        match way {
            Way::OpenCl(id) => Self::assemble(Queue::new(id)?, description, settings, asynchronous),
            Way::Cuda(card) => Self::on_card(|| Cuda::new(card), description, settings),
            Way::BuiltIn(host) => {
                let fits = settings.profile != Some(Profile::Gpu);
                ensure!(fits, Unsupported, "ROWCL_PROFILE is gpu, and the built-in device has only the cpu profile");
                Self::new(Arc::new(host), Tuning::new(&description, None), description, settings)
            }
        }
    }

    pub fn on_queue(queue: Queue, settings: &Settings, asynchronous: bool) -> Result<Self> {
        let description = queue.device.describe();
        expect_usable(&description)?;
        Self::assemble(queue, description, settings, asynchronous)
    }

    pub fn on_card(open: impl FnOnce() -> Result<Cuda>, description: Description, settings: &Settings) -> Result<Self> {
        expect_usable(&description)?;
        let fits = settings.profile != Some(Profile::Cpu);
        ensure!(fits, Unsupported, "ROWCL_PROFILE is cpu, and a card has only the gpu profile");
        Self::new(Arc::new(open()?), Tuning::new(&description, None), description, settings)
    }

    fn assemble(queue: Queue, description: Description, settings: &Settings, asynchronous: bool) -> Result<Self> {
        let tuning = Tuning::new(&description, settings.profile);
        let backend = OpenCl::new(queue, tuning.dialect, description.rounds_division, asynchronous)?;
        Self::new(Arc::new(backend), tuning, description, settings)
    }

    fn new(
        backend: Arc<dyn Backend>,
        mut tuning: Tuning,
        description: Description,
        settings: &Settings,
    ) -> Result<Self> {
        let in_place = tuning.may_borrow && !settings.copies_host_memory && backend.can_borrow()?;
        let allocator = Allocator::new(backend.clone(), &description, settings.has_exact_sizes);
        let runs_at_once = backend.runs_at_once();
        tuning.paths = settings.paths;
        Ok(Self {
            idle_states: PerProcess::default(),
            paths_taken: 0.into(),
            runs_at_once,
            has_streams: backend.has_streams(),
            kept_faults: PerProcess::default(),
            allocator,
            backend,
            description,
            tuning,
            in_place,
        })
    }

    /// For as many threads as the device has now.
    pub fn tuning(&self) -> Tuning {
        self.backend.threads().map_or(self.tuning, |threads| self.tuning.for_units(threads))
    }

    #[inline]
    pub fn record(&self, path: Path) {
        // Only the first call writes, so threads do not fight over the cache line.
        if self.paths_taken.load(Relaxed) & path.bit() == 0 {
            self.paths_taken.fetch_or(path.bit(), Relaxed);
        }
    }

    pub fn take_paths(&self) -> u64 {
        self.paths_taken.swap(0, Relaxed)
    }

    /// Fails in a forked child, unless it has no driver.
    pub fn check_process(&self) -> Result<()> {
        self.backend.check_process()
    }

    fn driven_by<Kind: Backend>(&self, api: &str) -> Result<&Kind> {
        let (backend, name): (&dyn Any, _) = (&*self.backend, &self.description.name);
        backend
            .downcast_ref()
            .ok_or_else(|| error!(Unsupported, "the context is on {name}, which has no {api} objects"))
    }

    pub fn opencl(&self) -> Result<&OpenCl> {
        self.driven_by("OpenCL")
    }

    pub fn cuda(&self) -> Result<&Cuda> {
        self.driven_by("CUDA")
    }

    pub fn with_state<T>(&self, body: impl FnOnce(&mut State) -> T) -> T {
        let mut state = lock(&self.idle_states).pop().unwrap_or_default();
        let result = body(&mut state);
        lock(&self.idle_states).push(state);
        result
    }
}

fn expect_usable(Description { name, flaw, .. }: &Description) -> Result<()> {
    flaw.as_ref().map_or(Ok(()), |flaw| Err(error!(Unsupported, "rowcl cannot run on {name}: {flaw}")))
}
