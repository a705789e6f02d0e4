//! A context: which device a call goes to, and the steps that every call takes.

use crate::layout::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use once_cell::sync::OnceCell;

use super::call::Call;
use super::choice::{self, Settings};
use super::clashes::{Access, Array, Clashes};
use super::device::Device;
use super::placement::{Body, Placed, Placement};
use super::schedule::{Ending, Schedule};
use super::turns::{Claim, Turn, Turns};
use crate::array::memory::Memory;
use crate::array::view::View;
use crate::backend::cuda::{self, Cuda};
use crate::backend::interface::card_name;
use crate::backend::opencl::{self, Queue};
use crate::backend::process::{PerProcess, lock};
use crate::error::{Error, Result, ensure};

pub struct Context {
    /// The built-in device, if the context is automatic: calls on host memory alone go there.
    for_host_arrays: Option<Arc<Device>>,
    /// Where all else goes. An automatic context opens it at first need.
    own: OnceCell<Arc<Device>>,
    /// An automatic context also goes to any card that arrays are on.
    cards: OnceCell<Vec<OnceCell<Arc<Device>>>>,
    /// The caller has the queue, and may have put work on it that touches host arrays.
    queue_is_shared: AtomicBool,
    settings: Settings,
    ending: Ending,
    turns: PerProcess<Turns>,
    /// The first fault that the built-in device has found in a call that was only to enqueue.
    kept_fault: PerProcess<Mutex<Option<Error>>>,
}

impl Context {
    /// `index` is -1 for the default.
    pub fn new(index: i32, asynchronous: bool) -> Result<Arc<Self>> {
        let settings = Settings::from_environment()?;
        let built_in = choice::built_in(&settings).ok().filter(|_| index == -1 && settings.are_automatic());
        let automatic = built_in.is_some();
        let listed = built_in.map_or_else(|| choice::take(index, &settings), Ok)?;
        Ok(Self::on(Device::open(listed, &settings, asynchronous)?, automatic, settings, asynchronous, Ending::Waits))
    }

    pub fn on_queue(queue: Queue, asynchronous: bool) -> Result<Arc<Self>> {
        let settings = Settings::from_environment()?;
        Ok(Self::on(Device::on_queue(queue, &settings, asynchronous)?, false, settings, asynchronous, Ending::Waits))
    }

    pub fn on_card(card: i32, open: impl FnOnce() -> Result<Cuda>, asynchronous: bool) -> Result<Arc<Self>> {
        let settings = Settings::from_environment()?;
        let device = Device::on_card(open, choice::card(card)?.description, &settings)?;
        Ok(Self::on(device, false, settings, asynchronous, Ending::Checks))
    }

    fn on(device: Device, automatic: bool, settings: Settings, asynchronous: bool, otherwise: Ending) -> Arc<Self> {
        let device = Arc::new(device);
        let (for_host_arrays, own) = if automatic { (Some(device), OnceCell::new()) } else { (None, device.into()) };
        Arc::new(Self {
            for_host_arrays,
            own,
            cards: OnceCell::new(),
            queue_is_shared: false.into(),
            settings,
            ending: if asynchronous { Ending::Enqueues } else { otherwise },
            turns: PerProcess::default(),
            kept_fault: PerProcess::default(),
        })
    }

    /// The device that buffers live on.
    pub fn device(&self) -> Result<&Arc<Device>> {
        if let Some(device) = self.own.get() {
            return device.check_process().map(|()| device);
        }
        opencl::check_process()?;
        self.own.get_or_try_init(|| {
            let listed = choice::take(-1, &self.settings)?;
            match (listed.description.card, &self.for_host_arrays) {
                (Some(card), _) => self.card(card).cloned(),
                (_, Some(built_in)) if listed.description.is_built_in => Ok(built_in.clone()),
                _ => Device::open(listed, &self.settings, self.ending == Ending::Enqueues).map(Arc::new),
            }
        })
    }

    pub fn card(&self, card: i32) -> Result<&Arc<Device>> {
        if let Some(own) = self.own.get().filter(|_| self.for_host_arrays.is_none()) {
            let name = &own.description.name;
            let is_there = own.description.card == Some(card);
            ensure!(is_there, Value, "an array is on {}, and the context keeps to {name}", card_name(card));
            return self.device();
        }
        let cards =
            self.cards.get_or_try_init(|| cuda::all_cards().map(|count| vec![OnceCell::new(); count as usize]))?;
        ensure!((0..cards.len() as i32).contains(&card), NoDevice, "there is no card {card}; CUDA has {}", cards.len());
        let open = || Device::open(choice::card(card)?, &self.settings, self.ending == Ending::Enqueues).map(Arc::new);
        cards[card as usize].get_or_try_init(open).and_then(|device| device.check_process().map(|()| device))
    }

    /// Data is worked on where it lives. `None` stands for the host's memory.
    pub fn device_for(&self, memory: Option<&Memory>) -> Result<&Arc<Device>> {
        match (memory, &self.for_host_arrays) {
            (None, Some(built_in)) => Ok(built_in),
            _ => memory.and_then(|memory| memory.allocation.card).map_or_else(|| self.device(), |card| self.card(card)),
        }
    }

    /// If that is where it works on host arrays.
    pub fn built_in(&self) -> Option<&Arc<Device>> {
        self.for_host_arrays.as_ref().or(self.own.get()).filter(|device| device.runs_at_once)
    }

    /// Those that buffers can be on. One may come twice.
    fn opened(&self) -> impl Iterator<Item = &Arc<Device>> {
        self.cards.get().into_iter().flatten().chain([&self.own]).filter_map(OnceCell::get)
    }

    /// Those but the general ones that calls have taken since this was last asked.
    pub fn paths_taken(&self) -> impl Iterator<Item = &'static str> {
        let taken = self.for_host_arrays.iter().chain(self.opened()).fold(0, |set, device| set | device.take_paths());
        Path::names_in(taken & !Path::General.bit())
    }

    /// Whether a call on host arrays waits for no queue and no compiler.
    pub fn answers_at_once(&self) -> bool {
        self.built_in().is_some() && !self.queue_is_shared.load(Relaxed)
    }

    pub fn share_queue(&self) -> Result<*mut std::ffi::c_void> {
        let queue = self.device()?.opencl()?.raw_queue();
        self.queue_is_shared.store(true, Relaxed);
        Ok(queue)
    }

    /// With its card.
    pub fn share_stream(&self) -> Result<(i32, usize)> {
        let device = self.device()?;
        let stream = device.cuda()?.home();
        self.queue_is_shared.store(true, Relaxed);
        Ok((device.description.card.expect("a card"), stream))
    }

    /// For work on the device's own queue.
    pub(super) fn take_turn(&self, device: &Device, claims: impl Iterator<Item = Claim>) -> Turn<'_> {
        self.take_turn_on(device, None, claims)
    }

    #[inline]
    fn take_turn_on(&self, device: &Device, stream: Option<usize>, claims: impl Iterator<Item = Claim>) -> Turn<'_> {
        let queue = || Claim::on_queue(device.description.identity, device.backend.queue_of(stream));
        self.turns.take(claims.chain((!device.runs_at_once).then(queue)))
    }

    /// Whether a call that writes `out` would go into a CUDA graph.
    pub fn captures(&self, out: &View) -> Result<bool> {
        let Some(memory) = out.memory().filter(|memory| memory.allocation.card.is_some()) else { return Ok(false) };
        self.device_for(Some(memory))?.cuda()?.captures(memory.loan.and_then(|loan| loan.stream))
    }

    /// Waits for all enqueued work.
    pub fn finish(&self) -> Result<()> {
        self.opened().try_for_each(|device| device.check_process().and_then(|()| device.backend.finish()))
    }

    /// Gives back the memory that its devices keep for later calls.
    pub fn trim(&self) -> Result<()> {
        self.for_host_arrays.iter().chain(self.opened()).try_for_each(|device| {
            device.check_process()?;
            let _turn = self.take_turn(device, std::iter::empty());
            device.with_state(|state| state.stock = None);
            device.allocator.free_idle()
        })
    }

    /// Also returns the fault that has been kept, once.
    pub fn sync(&self) -> Result<()> {
        for device in self.opened() {
            device.check_process()?;
            let _turn = self.take_turn(device, std::iter::empty());
            device.backend.finish()?;
            device.backend.verify()?;
            if let Some(fault) = lock(&device.kept_faults).take(&device.allocator)? {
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

    pub fn run_many(&self, operation: &'static str, arrays: &[Array], body: &mut Body) -> Result<()> {
        let mut clashes = Clashes::default();
        clashes.find(arrays)?;
        let Schedule { memory, stream, other_streams, ending } = Schedule::of(arrays, self.ending)?;
        let device = self.device_for(memory)?;
        if device.runs_at_once && self.queue_is_shared.load(Relaxed) && self.device().is_ok() {
            self.finish()?;
        }
        let _turn = self.take_turn_on(device, stream, clashes.claims());
        let tuning = device.tuning();
        let is_captured = device.has_streams && device.backend.begin(stream, &other_streams)?;
        let _running = Running(device);
        let ending = if device.has_streams { ending.on_stream(is_captured, arrays)? } else { ending };
        for (view, access) in arrays.iter().filter(|_| device.has_streams) {
            view.memory().map_or(Ok(()), |memory| device.backend.will_use(&memory.allocation, access.writes()))?;
        }
        device.with_state(|state| {
            let mut call = Call::new(device, &tuning, state, operation, (ending, is_captured));
            let mut placement = Placement::is_needed(&call, arrays, &clashes.inputs).then(|| Placement::new(arrays));
            let outcome = match &mut placement {
                Some(placement) => placement.run(&mut call, &clashes.inputs, body),
                None => body(&mut call, Placed::as_given(arrays)),
            };
            match call.end(outcome)? {
                Some(fault) if call.ending == Ending::Enqueues => {
                    _ = lock(&self.kept_fault).get_or_insert(fault.earlier())
                }
                Some(fault) => return Err(fault.error),
                None => placement.iter_mut().try_for_each(|placement| placement.bring_back(&call))?,
            }
            Ok(())
        })
    }
}

/// Ends a call on its back end.
struct Running<'a>(&'a Device);

impl Drop for Running<'_> {
    #[inline]
    fn drop(&mut self) {
        // A panic ends the caller's borrows, so no kernel may be left at work on their memory.
        if std::thread::panicking() {
            let _ = self.0.backend.finish();
        }
        if self.0.has_streams {
            self.0.backend.end();
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // In a forked child its parts may be half changed, and no driver would answer.
        if self.opened().any(|device| device.check_process().is_err()) {
            std::mem::forget((self.own.take(), self.cards.take()));
        }
    }
}
