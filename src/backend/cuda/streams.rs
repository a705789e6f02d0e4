//! A card as a back end. Between `begin` and `end`, a thread's commands go on the stream of its call. Calls on
//! other streams neither wait for it nor share anything with it that changes.

use std::cell::RefCell;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

use super::api::{self, *};
use super::card::{Entered, Primary, is_capturing, is_surely_not_capturing, twice};
use super::history::{History, UsedStream, identity_of};
use super::memory::{Heap, Lasting};
use super::modules::Modules;
use super::scratch::{CudaAllocator, Scratch, Source};
use crate::backend::interface::{Allocation, Backend, Launch, Size};
use crate::backend::process::lock;
use crate::backend::span::{HostSpan, Stripes};
use crate::error::{Result, ensure, error};
use crate::kernel::program::{CUDA, Variant};

const MOST_GROUPS: i64 = i32::MAX as i64;
const MOST_PITCH: usize = i32::MAX as usize;

/// The call that a thread is making.
#[derive(Clone)]
struct Running {
    /// The address of its back end.
    backend: usize,
    stream: Handle,
    /// `None` while the stream captures a graph. Events from outside a capture cannot be waited for in it, nor its
    /// own outside.
    used: Option<Arc<UsedStream>>,
    source: Source,
}

thread_local! {
    static RUNNING: RefCell<Option<(Running, Entered)>> = const { RefCell::new(None) };
}

pub struct Cuda {
    modules: Modules,
    history: History,
    /// The stream of calls that name none.
    home: Handle,
    heap: Arc<Heap>,
    allocator: Mutex<Option<Arc<dyn CudaAllocator>>>,
    primary: Arc<Primary>,
}

impl Cuda {
    pub fn new(card: i32) -> Result<Self> {
        let primary = Primary::retain(card)?;
        primary.beside_captures(|| {
            // It keeps in order with the legacy stream, where work is that no protocol has named a stream for.
            let home = primary.new_stream(CU_STREAM_DEFAULT)?;
            Ok(Self::assemble(&primary, home.handle, Heap::new(&primary, Some(home))?))
        })
    }

    /// # Safety
    /// `stream` must be one, and outlive the result.
    pub unsafe fn on_stream(card: i32, stream: Handle) -> Result<Self> {
        let primary = Primary::retain(card)?;
        primary.beside_captures(|| {
            let mut context = 0;
            // SAFETY: the caller vouches for the stream.
            unsafe { call!(cuStreamGetCtx(stream, &mut context)) }?;
            ensure!(context == primary.context, Value, "the stream is not of the primary context of card {card}");
            Ok(Self::assemble(&primary, stream, Heap::new(&primary, None)?))
        })
    }

    fn assemble(primary: &Arc<Primary>, home: Handle, heap: Arc<Heap>) -> Self {
        let (modules, history, allocator) = Default::default();
        Self { modules, history, home, heap, allocator, primary: primary.clone() }
    }

    pub fn home(&self) -> Handle {
        self.home
    }

    pub fn set_allocator(&self, allocator: Option<Arc<dyn CudaAllocator>>) {
        *lock(&self.allocator) = allocator;
    }

    /// Whether that stream, or else its own, is capturing a graph.
    pub fn captures(&self, stream: Option<Handle>) -> Result<bool> {
        self.primary.within(|| is_capturing(stream.unwrap_or(self.home)))
    }

    /// Lets other code use `memory`, with work on `stream` that follows rowcl's on it. Not for during a call.
    pub fn hand_over(&self, memory: &Allocation, stream: Handle) -> Result<()> {
        let lasting = memory.owner.downcast_ref::<Lasting>();
        lasting.inspect(|lasting| lasting.note_shared());
        self.primary.within(|| match lasting {
            // Nothing in a capture can wait for what is outside it.
            _ if is_capturing(stream)? => Ok(()),
            Some(lasting) => lasting.follow_users(stream, None, true),
            None => self.follow_all_calls(stream),
        })
    }

    /// The call of this back end that the thread is making.
    fn running(&self) -> Option<Running> {
        let is_own = |running: &&Running| running.backend == std::ptr::from_ref(self).addr();
        RUNNING.with_borrow(|running| running.as_ref().map(|(running, _)| running).filter(is_own).cloned())
    }

    fn used_stream(&self) -> Option<Arc<UsedStream>> {
        self.running().and_then(|running| running.used)
    }

    fn follow_all_calls(&self, stream: Handle) -> Result<()> {
        // SAFETY: the driver checks the handles.
        let follow = |used: &Arc<UsedStream>| unsafe { call!(cuStreamWaitEvent(stream, used.last_call.handle, 0)) };
        self.history.all().iter().try_for_each(follow)
    }

    /// Runs `commands` on the call's stream. Outside a call they go on the context's own.
    fn enqueue<T>(&self, commands: impl FnOnce(Handle) -> Result<T>) -> Result<T> {
        match self.running() {
            Some(running) => commands(running.stream),
            None => self.primary.within(|| commands(self.home)),
        }
    }

    /// The same for commands that the host takes part in, which a graph cannot hold. Outside a call they follow all
    /// earlier calls.
    fn enqueue_with_the_host<T>(&self, commands: impl FnOnce(Handle) -> Result<T>) -> Result<T> {
        let refusal = || error!(Unsupported, "the stream is capturing a CUDA graph, which cannot wait for the host");
        match self.running() {
            Some(Running { used: None, .. }) => Err(refusal()),
            Some(running) => commands(running.stream),
            None => self.primary.within(|| match is_capturing(self.home)? {
                true => Err(refusal()),
                false => self.follow_all_calls(self.home).and_then(|()| commands(self.home)),
            }),
        }
    }

    fn lasting(&self, bytes: usize, contents: &[u8]) -> Result<Allocation> {
        let memory = self.heap.allocate(bytes, contents)?;
        let handle = memory.address as usize;
        Ok(Allocation { handle, address: None, card: Some(self.primary.card), owner: Box::new(memory) })
    }

    fn transfer(&self, memory: &Allocation, offset: usize, host: Stripes, is_read: bool, waits: bool) -> Result<()> {
        let Stripes { length, pitch, .. } = host;
        let height = host.count();
        let device = (memory.handle + offset) as u64;
        // SAFETY: the stripes lie in their span, which lasts until someone has waited.
        let copied = self.enqueue_with_the_host(|stream| unsafe {
            if height > 1 && pitch <= MOST_PITCH {
                let start = if is_read { host.span.destination() } else { host.span.source() }.expose_provenance();
                let here = Side { kind: CU_MEMORYTYPE_HOST, host: start, pitch, ..Side::default() };
                let there = Side { kind: CU_MEMORYTYPE_DEVICE, device, pitch: length, ..Side::default() };
                let (from, to) = if is_read { (there, here) } else { (here, there) };
                return call!(cuMemcpy2DAsync_v2(&Rectangle { from, to, width: length, height }, stream));
            }
            (0..height).map(|i| (host.stripe(i), device + (i * length) as u64)).try_for_each(|(here, there)| {
                match is_read {
                    true => call!(cuMemcpyDtoHAsync_v2(here.destination().cast(), there, length, stream)),
                    false => call!(cuMemcpyHtoDAsync_v2(there, here.source().cast(), length, stream)),
                }
            })
        });
        // Whatever has failed, no transfer may outlive its memory.
        if waits { copied.and(self.finish().inspect_err(|_| drop(self.finish()))) } else { copied }
    }
}

impl Drop for Cuda {
    /// Its kernels must be done before their modules go. It waits for its own calls, and not for the card.
    fn drop(&mut self) {
        // SAFETY: the driver checks the handles.
        self.primary.tidy(|| unsafe {
            for used in self.history.all() {
                let _ = twice(|| call!(cuEventSynchronize(used.last_call.handle)));
            }
            if let Some(home) = self.heap.home.as_ref().filter(|home| is_surely_not_capturing(home.handle)) {
                let _ = twice(|| call!(cuStreamSynchronize(home.handle)));
            }
        });
    }
}

impl Backend for Cuda {
    fn check_process(&self) -> Result<()> {
        api::check_process()
    }

    fn has_streams(&self) -> bool {
        true
    }

    fn queue_of(&self, stream: Option<usize>) -> usize {
        identity_of(stream.unwrap_or(self.home))
    }

    fn group_size(&self, _: &Variant) -> Result<i64> {
        Ok(CUDA.group)
    }

    fn allocate(&self, bytes: usize) -> Result<Allocation> {
        self.lasting(bytes, &[])
    }

    fn allocate_copy(&self, contents: &[u8]) -> Result<Allocation> {
        self.lasting(contents.len(), contents)
    }

    fn scratch(&self, bytes: usize) -> Result<Allocation> {
        let Running { stream, source, .. } = self.running().expect("a call");
        let card = self.primary.card;
        let scratch = Scratch::new(source, bytes.max(1), card as u32, stream)?;
        Ok(Allocation { handle: scratch.given.address, address: None, card: Some(card), owner: Box::new(scratch) })
    }

    fn clear(&self, memory: &Allocation, words: usize) -> Result<()> {
        // SAFETY: the caller has that many words there.
        self.enqueue(|stream| unsafe { call!(cuMemsetD32Async(memory.handle as u64, 0, 2 * words, stream)) })
    }

    fn can_borrow(&self) -> Result<bool> {
        Ok(false)
    }

    fn borrow(&self, _: HostSpan) -> Result<Allocation> {
        Err(error!(Internal, "a card cannot borrow host memory"))
    }

    fn read(&self, from: &Allocation, offset: usize, into: Stripes, waits: bool) -> Result<()> {
        self.transfer(from, offset, into, true, waits)
    }

    fn write(&self, into: &Allocation, offset: usize, from: Stripes, waits: bool) -> Result<()> {
        self.transfer(into, offset, from, false, waits)
    }

    fn launch(&self, launch: Launch) -> Result<()> {
        let bytes = size_of_val(launch.block);
        let groups = match launch.size {
            Size::Items(items) => (items + CUDA.group - 1) / CUDA.group,
            Size::Groups(groups) => groups,
        };
        // A kernel's parameters are the fields of its block, and then the number of its first group.
        let mut words = [0i64; 128];
        let size = bytes + 8;
        // SAFETY: a block has no padding, and the build script has checked that it fits.
        unsafe { words.as_mut_ptr().cast::<u8>().copy_from(std::ptr::from_ref(launch.block).cast(), bytes) };
        self.enqueue(|stream| {
            let function = self.modules.function(&self.primary, launch)?;
            (0..groups).step_by(MOST_GROUPS as usize).try_for_each(|first| {
                words[bytes / 8] = first;
                let at = words.as_ptr().expose_provenance();
                let size = (&raw const size).expose_provenance();
                let mut extra =
                    [CU_LAUNCH_PARAM_BUFFER_POINTER, at, CU_LAUNCH_PARAM_BUFFER_SIZE, size, CU_LAUNCH_PARAM_END];
                let count = (groups - first).min(MOST_GROUPS) as u32;
                let each = CUDA.group as u32;
                // SAFETY: the driver copies the parameters, and memory is freed only behind its uses.
                unsafe {
                    call!(cuLaunchKernel(function, count, 1, 1, each, 1, 1, 0, stream, null_mut(), extra.as_mut_ptr()))
                }
                // Once a part has run, the launch must not be tried again.
                .map_err(|cause| if first > 0 { error!(Runtime, "{cause}") } else { cause })
            })
        })
    }

    fn begin(&self, stream: Option<usize>, others: &[usize]) -> Result<bool> {
        let stream = stream.unwrap_or(self.home);
        let mut entered = self.primary.enter()?;
        let captures = is_capturing(stream)?;
        if captures {
            // The call may have to load a module.
            entered.relax()?;
        }
        let used = (!captures).then(|| self.history.of(&self.primary, stream)).transpose()?;
        for &other in others {
            let used = used.as_ref().filter(|_| is_capturing(other).is_ok_and(|captures| !captures));
            let message = "a stream is capturing a CUDA graph, so all the arrays must name that one stream";
            let event = used.ok_or_else(|| error!(Unsupported, "{message}"))?.last_check.handle;
            // SAFETY: the driver checks the handles.
            unsafe { call!(cuEventRecord(event, other)).and_then(|()| call!(cuStreamWaitEvent(stream, event, 0))) }?;
        }
        let source = Source::choose(lock(&self.allocator).clone());
        RUNNING.set(Some((Running { backend: std::ptr::from_ref(self).addr(), stream, used, source }, entered)));
        Ok(captures)
    }

    fn end(&self) {
        RUNNING.take();
    }

    fn will_use(&self, memory: &Allocation, writes: bool) -> Result<()> {
        match (memory.owner.downcast_ref::<Lasting>(), self.running()) {
            (Some(lasting), Some(Running { stream, used: Some(used), .. })) => {
                lasting.follow_users(stream, Some(&used), writes)
            }
            _ => Ok(()),
        }
    }

    fn mark(&self) -> Result<()> {
        let used = self.used_stream().expect("a call that may wait");
        // SAFETY: the driver checks the handles.
        self.enqueue(|stream| unsafe { call!(cuEventRecord(used.last_check.handle, stream)) })
    }

    fn read_at_mark(&self, from: &Allocation, offset: usize, into: HostSpan) -> Result<()> {
        let used = self.used_stream().expect("a call that may wait");
        let aside = used.aside.handle;
        let there = (from.handle + offset) as u64;
        // SAFETY: the copy has ended before the span does.
        unsafe {
            call!(cuStreamWaitEvent(aside, used.last_check.handle, 0))?;
            call!(cuMemcpyDtoHAsync_v2(into.destination().cast(), there, into.len(), aside))?;
            call!(cuStreamSynchronize(aside)).inspect_err(|_| drop(call!(cuStreamSynchronize(aside))))
        }
    }

    fn flush(&self) -> Result<()> {
        let Some(used) = self.used_stream() else { return Ok(()) };
        // SAFETY: the driver checks the handles.
        let recorded = self.enqueue(|stream| unsafe { call!(cuEventRecord(used.last_call.handle, stream)) });
        // With no event, nothing else could keep a free behind this call.
        recorded.inspect_err(|_| drop(self.finish()))
    }

    fn finish(&self) -> Result<()> {
        // SAFETY: the driver checks the handle.
        self.enqueue_with_the_host(|stream| unsafe { call!(cuStreamSynchronize(stream)) })
    }

    /// A kernel that is killed makes every wait fail.
    fn verify(&self) -> Result<()> {
        Ok(())
    }
}
