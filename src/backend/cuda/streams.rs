//! A card as a back end. Each call may go on another stream, and an event makes one queue of them all:
//! scratch memory and the record of faults rely on that.

use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

use super::api::{self, *};
use super::card::{Made, Owned, Primary};
use super::modules::Modules;
use crate::backend::interface::{Allocation, Backend, Launch, Size};
use crate::backend::process::lock;
use crate::backend::span::{HostSpan, Stripes};
use crate::error::{Result, ensure, error};
use crate::kernel::program::{CUDA, Variant};

const MOST_GROUPS: i64 = i32::MAX as i64;
const MOST_PITCH: usize = i32::MAX as usize;

struct Order {
    /// Where commands go now.
    stream: Handle,
    /// It has yet to wait for `done`.
    is_behind: bool,
    /// `done` was last recorded at home.
    ended_at_home: bool,
}

pub struct Cuda {
    modules: Modules,
    order: Mutex<Order>,
    /// The stream of calls that name none.
    home: Handle,
    _own_home: Option<Owned>,
    /// After the last call that left work behind.
    done: Owned,
    mark: Owned,
    /// For looking at the mark, past the work that follows it.
    aside: Owned,
    primary: Arc<Primary>,
}

impl Cuda {
    pub fn new(card: i32) -> Result<Self> {
        let primary = Primary::retain(card)?;
        // It keeps in order with the legacy stream, where work is that no protocol has named a stream for.
        let home = new_stream(&primary, CU_STREAM_DEFAULT)?;
        Self::assemble(primary, home.handle, Some(home))
    }

    /// # Safety
    /// `stream` must be one, and outlive the result.
    pub unsafe fn on_stream(card: i32, stream: Handle) -> Result<Self> {
        let primary = Primary::retain(card)?;
        // SAFETY: the caller vouches for the stream.
        let context = primary.within(|| unsafe {
            let mut context = 0;
            call!(cuStreamGetCtx(stream, &mut context)).map(|()| context)
        })?;
        ensure!(context == primary.context, Value, "the stream is not of the primary context of card {card}");
        Self::assemble(primary, stream, None)
    }

    fn assemble(primary: Arc<Primary>, home: Handle, _own_home: Option<Owned>) -> Result<Self> {
        // SAFETY: the result has room.
        let event = || primary.make(Made::Event, || unsafe { get!(cuEventCreate(CU_EVENT_DISABLE_TIMING)) });
        let done = event()?;
        let mark = event()?;
        let aside = new_stream(&primary, CU_STREAM_NON_BLOCKING)?;
        let order = Mutex::new(Order { stream: home, is_behind: false, ended_at_home: true });
        Ok(Self { modules: Modules::default(), order, home, _own_home, done, mark, aside, primary })
    }

    pub fn home(&self) -> Handle {
        self.home
    }

    /// Has work that comes later on `stream` wait for all of rowcl's so far. Not for during a call.
    pub fn hand_over(&self, stream: Handle) -> Result<()> {
        // SAFETY: the driver checks the handles.
        self.primary.within(|| unsafe { call!(cuStreamWaitEvent(stream, self.done.handle, 0)) })
    }

    /// Runs `commands` on the stream, behind all earlier work.
    fn enqueue<T>(&self, commands: impl FnOnce(Handle) -> Result<T>) -> Result<T> {
        self.primary.within(|| {
            let mut order = lock(&self.order);
            let stream = order.stream;
            // That handle names another stream on each thread.
            if order.is_behind || stream == CU_STREAM_PER_THREAD {
                // SAFETY: the driver checks the handles.
                unsafe { call!(cuStreamWaitEvent(stream, self.done.handle, 0)) }?;
            }
            order.is_behind = false;
            drop(order);
            commands(stream)
        })
    }

    fn transfer(&self, memory: &Allocation, offset: usize, host: Stripes, is_read: bool, waits: bool) -> Result<()> {
        let Stripes { length, pitch, .. } = host;
        let height = host.count();
        let device = (memory.handle + offset) as u64;
        // SAFETY: the stripes lie in their span, which lasts until someone has waited.
        let copied = self.enqueue(|stream| unsafe {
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

fn new_stream(primary: &Arc<Primary>, flags: u32) -> Result<Owned> {
    // SAFETY: the result has room.
    primary.make(Made::Stream, || unsafe { get!(cuStreamCreate(flags)) })
}

impl Backend for Cuda {
    fn check_process(&self) -> Result<()> {
        api::check_process()
    }

    fn group_size(&self, _: &Variant) -> Result<i64> {
        Ok(CUDA.group)
    }

    fn allocate(&self, bytes: usize) -> Result<Allocation> {
        // SAFETY: the result has room.
        let owned =
            self.primary.make(Made::Memory, || unsafe { get!(cuMemAlloc_v2(bytes.max(1))).map(|at| at as usize) })?;
        Ok(Allocation { handle: owned.handle, address: None, card: Some(self.primary.card), owner: Box::new(owned) })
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
        let function = self.modules.function(&self.primary, launch)?;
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
            (0..groups).step_by(MOST_GROUPS as usize).try_for_each(|first| {
                words[bytes / 8] = first;
                let at = words.as_ptr().expose_provenance();
                let size = (&raw const size).expose_provenance();
                let mut extra =
                    [CU_LAUNCH_PARAM_BUFFER_POINTER, at, CU_LAUNCH_PARAM_BUFFER_SIZE, size, CU_LAUNCH_PARAM_END];
                let count = (groups - first).min(MOST_GROUPS) as u32;
                let each = CUDA.group as u32;
                // SAFETY: the driver copies the parameters, and memory is freed only after a wait.
                unsafe {
                    call!(cuLaunchKernel(function, count, 1, 1, each, 1, 1, 0, stream, null_mut(), extra.as_mut_ptr()))
                }
                // Once a part has run, the launch must not be tried again.
                .map_err(|cause| if first > 0 { error!(Runtime, "{cause}") } else { cause })
            })
        })
    }

    fn follow(&self, stream: Option<usize>, others: &[usize]) -> Result<()> {
        let stream = stream.unwrap_or(self.home);
        // SAFETY: the driver checks the handles, and the result has room.
        self.primary.within(|| unsafe {
            for &each in others.iter().chain([&stream]) {
                let mut status = 0;
                call!(cuStreamIsCapturing(each, &mut status))?;
                ensure!(
                    status == 0,
                    Unsupported,
                    "the stream is capturing a CUDA graph, in which rowcl cannot take part"
                );
            }
            others.iter().try_for_each(|&other| {
                call!(cuEventRecord(self.mark.handle, other))?;
                call!(cuStreamWaitEvent(stream, self.mark.handle, 0))
            })
        })?;
        let mut order = lock(&self.order);
        (order.stream, order.is_behind) = (stream, stream != self.home || !order.ended_at_home);
        Ok(())
    }

    fn go_home(&self) {
        let mut order = lock(&self.order);
        (order.stream, order.is_behind) = (self.home, !order.ended_at_home);
    }

    fn mark(&self) -> Result<()> {
        // SAFETY: the driver checks the handles.
        self.enqueue(|stream| unsafe { call!(cuEventRecord(self.mark.handle, stream)) })
    }

    fn read_at_mark(&self, from: &Allocation, offset: usize, into: HostSpan) -> Result<()> {
        let aside = self.aside.handle;
        let there = (from.handle + offset) as u64;
        // SAFETY: the copy has ended before the span does.
        self.primary.within(|| unsafe {
            call!(cuStreamWaitEvent(aside, self.mark.handle, 0))?;
            call!(cuMemcpyDtoHAsync_v2(into.destination().cast(), there, into.len(), aside))?;
            call!(cuStreamSynchronize(aside)).inspect_err(|_| drop(call!(cuStreamSynchronize(aside))))
        })
    }

    fn flush(&self) -> Result<()> {
        // SAFETY: the driver checks the handles.
        let recorded = self.enqueue(|stream| unsafe { call!(cuEventRecord(self.done.handle, stream)) });
        let mut order = lock(&self.order);
        order.ended_at_home = order.stream == self.home;
        drop(order);
        // With no event, nothing else could keep the next call behind this one.
        recorded.inspect_err(|_| drop(self.finish()))
    }

    fn finish(&self) -> Result<()> {
        // SAFETY: the driver checks the handle.
        self.enqueue(|stream| unsafe { call!(cuStreamSynchronize(stream)) })
    }

    /// A kernel that is killed makes every wait fail.
    fn verify(&self) -> Result<()> {
        Ok(())
    }
}
