//! A context: which device a call goes to, and the steps that every call takes.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use once_cell::sync::OnceCell;

use super::call::Call;
use super::choice::{self, Settings};
use super::clashes::{Access, Array, Clashes};
use super::device::Device;
use super::placement::Placement;
use super::routes::needs_waiting;
use super::turns::{Claim, Turn, Turns};
use crate::array::view::View;
use crate::backend::opencl::{self, Queue};
use crate::backend::process::{PerProcess, lock};
use crate::error::{Error, Result};

pub struct Context {
    /// The built-in device, if the context is automatic: calls on host memory alone go there.
    for_host_arrays: Option<Arc<Device>>,
    /// Where all else goes. An automatic context opens it at first need.
    own: OnceCell<Arc<Device>>,
    /// The caller has the queue, and may have put work on it that touches host arrays.
    queue_is_shared: AtomicBool,
    settings: Settings,
    asynchronous: bool,
    turns: PerProcess<Turns>,
    /// The first fault that the built-in device has found in a call that was only to enqueue.
    kept_fault: PerProcess<Mutex<Option<Error>>>,
    pub last_error: PerProcess<Mutex<String>>,
}

impl Context {
    /// `index` is -1 for the default.
    pub fn new(index: i32, asynchronous: bool) -> Result<Arc<Self>> {
        let settings = Settings::from_environment()?;
        let built_in = choice::built_in(&settings).ok().filter(|_| index == -1 && settings.are_automatic());
        let automatic = built_in.is_some();
        let listed = built_in.map_or_else(|| choice::take(index, &settings), Ok)?;
        Ok(Self::on(Device::open(listed, &settings, asynchronous)?, automatic, settings, asynchronous))
    }

    pub fn on_queue(queue: Queue, asynchronous: bool) -> Result<Arc<Self>> {
        let settings = Settings::from_environment()?;
        Ok(Self::on(Device::on_queue(queue, &settings, asynchronous)?, false, settings, asynchronous))
    }

    fn on(device: Device, automatic: bool, settings: Settings, asynchronous: bool) -> Arc<Self> {
        let device = Arc::new(device);
        let (for_host_arrays, own) = if automatic { (Some(device), OnceCell::new()) } else { (None, device.into()) };
        Arc::new(Self {
            for_host_arrays,
            own,
            queue_is_shared: false.into(),
            settings,
            asynchronous,
            turns: PerProcess::default(),
            kept_fault: PerProcess::default(),
            last_error: PerProcess::default(),
        })
    }

    /// The device that buffers live on.
    pub fn device(&self) -> Result<&Arc<Device>> {
        if let Some(device) = self.own.get() {
            return device.check_process().map(|()| device);
        }
        opencl::check_process()?;
        self.own.get_or_try_init(|| match (choice::take(-1, &self.settings)?, &self.for_host_arrays) {
            (listed, Some(built_in)) if listed.description.is_built_in => Ok(built_in.clone()),
            (listed, _) => Device::open(listed, &self.settings, self.asynchronous).map(Arc::new),
        })
    }

    /// Data is worked on where it lives.
    pub fn device_for(&self, touches_a_buffer: bool) -> Result<&Arc<Device>> {
        self.for_host_arrays.as_ref().filter(|_| !touches_a_buffer).map_or_else(|| self.device(), Ok)
    }

    /// Whether a call on host arrays waits for no queue and no compiler.
    pub fn answers_at_once(&self) -> bool {
        let device = self.for_host_arrays.as_ref().or(self.own.get());
        device.is_some_and(|device| device.is_built_in()) && !self.queue_is_shared.load(Relaxed)
    }

    pub fn share_queue(&self) -> Result<*mut std::ffi::c_void> {
        let queue = self.device()?.opencl()?.raw_queue();
        self.queue_is_shared.store(true, Relaxed);
        Ok(queue)
    }

    pub(super) fn take_turn(&self, device: &Device, claims: impl Iterator<Item = Claim>) -> Turn<'_> {
        self.turns.take(claims.chain((!device.is_built_in()).then_some(Claim::QUEUE)))
    }

    /// Waits for all enqueued work.
    pub fn finish(&self) -> Result<()> {
        self.own.get().map_or(Ok(()), |device| device.backend.finish())
    }

    /// Gives back the memory that its devices keep for later calls.
    pub fn trim(&self) -> Result<()> {
        self.for_host_arrays.iter().chain(self.own.get()).try_for_each(|device| {
            device.check_process()?;
            let _turn = self.take_turn(device, std::iter::empty());
            device.with_state(|state| state.stock = None);
            device.allocator.free_idle()
        })
    }

    /// Also returns the fault that has been kept, once.
    pub fn sync(&self) -> Result<()> {
        if let Some(device) = self.own.get() {
            device.check_process()?;
            let _turn = self.take_turn(device, std::iter::empty());
            device.backend.finish()?;
            device.backend.verify()?;
            if let Some(fault) = device.with_state(|state| state.faults.take(&device.allocator, false))? {
                return Err(fault.earlier());
            }
        }
        lock(&self.kept_fault).take().map_or(Ok(()), Err)
    }

    /// Runs `body` on `arrays` as the device sees them, in the same order.
    pub fn run<const N: usize>(
        &self,
        operation: &'static str,
        arrays: [(&View, Access); N],
        body: impl FnOnce(&mut Call, [&View; N]) -> Result<()>,
    ) -> Result<()> {
        let mut body = Some(body);
        self.run_many(operation, &arrays, &mut |call, placed| {
            body.take().expect("a call runs once")(call, std::array::from_fn(|i| placed.view(i)))
        })
    }

    pub fn run_many(
        &self,
        operation: &'static str,
        arrays: &[Array],
        body: &mut dyn FnMut(&mut Call, &Placement) -> Result<()>,
    ) -> Result<()> {
        let mut clashes = Clashes::default();
        clashes.find(arrays)?;
        let device = self.device_for(arrays.iter().any(|(view, _)| view.memory().is_some()))?;
        if device.is_built_in() && self.queue_is_shared.load(Relaxed) && opencl::check_process().is_ok() {
            self.finish()?;
        }
        let _turn = self.take_turn(device, clashes.claims());
        let only_enqueues = self.asynchronous && !arrays.iter().any(needs_waiting);
        let tuning = device.tuning();
        device.with_state(|state| {
            let mut call = Call::new(device, &tuning, state, operation, only_enqueues);
            let mut placement = Placement::new(arrays);
            let outcome = placement.place(&mut call, &clashes.inputs).and_then(|()| body(&mut call, &placement));
            let outcome = outcome.and_then(|()| placement.convert_back(&mut call));
            let outcome = outcome.and_then(|()| placement.fetch_reports(&call));
            let fault = call.end(outcome)?;
            match fault {
                Some(fault) if call.only_enqueues => _ = lock(&self.kept_fault).get_or_insert(fault.earlier()),
                Some(fault) => return Err(fault.error),
                None => placement.bring_back(&call)?,
            }
            Ok(())
        })
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // In a forked child its parts may be half changed, and no driver would answer.
        if self.own.get().is_some_and(|device| device.check_process().is_err()) {
            std::mem::forget(self.own.take());
        }
    }
}
