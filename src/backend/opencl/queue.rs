//! An in-order command queue as a back end.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::{Arc, Mutex, Weak};

use cl3::command_queue::*;
use cl3::context::CL_CONTEXT_PLATFORM;
use cl3::event::{CL_COMPLETE, CL_EVENT_COMMAND_EXECUTION_STATUS};
use cl3::memory::*;

use super::api::{call, check_process, create, failure, property, starting};
use super::devices::DeviceId;
use super::handles::{CommandQueue, Context, Event, Mem};
use super::programs::{Arguments, Built, Compiler};
use crate::backend::interface::{Allocation, Backend, Launch, Size};
use crate::backend::process::lock;
use crate::backend::sources::{self, SOURCES};
use crate::backend::span::{HostSpan, Stripes};
use crate::error::{Error, Result, ensure, error};
use crate::kernel::program::{Dialect, Variant};

/// ROCm and 32-bit devices refuse 2^32 work-items, so a larger launch goes in parts.
const MOST_ITEMS: i64 = 1 << 31;

/// From this many launches without a wait, those that have ended are looked at and let go.
const MOST_UNSEEN: usize = 256;

pub struct Queue {
    queue: Arc<CommandQueue>,
    context: Context,
    pub device: DeviceId,
}

impl Queue {
    pub fn new(device: DeviceId) -> Result<Self> {
        let id = device.raw();
        let platform = device.platform()?;
        let properties = [CL_CONTEXT_PLATFORM, platform as isize, 0];
        // SAFETY: the property list is terminated, and the device list has the stated length.
        starting(|| unsafe {
            let context = Context(create!(clCreateContext(properties.as_ptr(), 1, &raw const id, None, null_mut()))?);
            let queue = Arc::new(CommandQueue(create!(clCreateCommandQueue(context.0, id, 0))?));
            Ok(Self { queue, context, device })
        })
    }

    /// # Safety
    /// `raw` must be a live `cl_command_queue`.
    pub unsafe fn adopt(raw: *mut c_void) -> Result<Self> {
        // SAFETY: the caller vouches for the handle, and each property has the type that it is read as.
        unsafe {
            let queue = call!(clRetainCommandQueue(raw)).map(|()| Arc::new(CommandQueue(raw)))?;
            let properties = property!(u64, clGetCommandQueueInfo(raw, CL_QUEUE_PROPERTIES))?;
            let in_order = properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0;
            ensure!(in_order, Unsupported, "the queue is out of order; rowcl needs an in-order one");
            let device = property!(usize, clGetCommandQueueInfo(raw, CL_QUEUE_DEVICE))?;
            let context = property!(usize, clGetCommandQueueInfo(raw, CL_QUEUE_CONTEXT))? as *mut c_void;
            let context = call!(clRetainContext(context)).map(|()| Context(context))?;
            Ok(Self { queue, context, device: DeviceId(device) })
        }
    }
}

/// The launches whose outcome nobody has looked at. Only its event tells that the driver has killed
/// a kernel: ROCm's `clFinish` succeeds regardless.
#[derive(Default)]
struct Unseen {
    events: VecDeque<(Event, &'static str)>,
    first_failure: Option<Error>,
}

pub struct OpenCl {
    /// Held from a kernel's first argument to its launch.
    built: Mutex<HashMap<(usize, usize), Built>>,
    unseen: Mutex<Unseen>,
    placeholder: Mem,
    compiler: Compiler,
    queue: Queue,
    asynchronous: bool,
}

/// A buffer that someone else made.
pub struct Adopted {
    pub allocation: Allocation,
    pub size: usize,
    /// The buffer that this one is a window of (or itself), and where in it the window starts.
    pub parent: usize,
    pub offset: usize,
    pub writable: bool,
}

fn allocation(mem: Mem, address: Option<usize>) -> Allocation {
    Allocation { handle: mem.0.expose_provenance(), address, card: None, owner: Box::new(mem) }
}

impl OpenCl {
    pub fn new(queue: Queue, dialect: Dialect, rounds_division: bool, asynchronous: bool) -> Result<Self> {
        // SAFETY: no host memory is involved.
        let placeholder = Mem(unsafe { create!(clCreateBuffer(queue.context.0, CL_MEM_READ_WRITE, 128, null_mut())) }?);
        if asynchronous {
            let mut watched = lock(&MAY_HAVE_WORK);
            watched.retain(|queue| queue.strong_count() > 0);
            watched.push(Arc::downgrade(&queue.queue));
        }
        let compiler = Compiler { device: queue.device, dialect, rounds_division };
        Ok(Self { built: Mutex::default(), unseen: Mutex::default(), placeholder, compiler, queue, asynchronous })
    }

    pub fn raw_queue(&self) -> *mut c_void {
        self.queue.queue.0
    }

    /// # Safety
    /// `raw` must be a live `cl_mem`.
    pub unsafe fn adopt(&self, raw: *mut c_void) -> Result<Adopted> {
        // SAFETY: the caller vouches for the handle, and each property has the type that it is read as.
        unsafe {
            let mem = call!(clRetainMemObject(raw)).map(|()| Mem(raw))?;
            let size = |name| property!(usize, clGetMemObjectInfo(raw, name));
            let flags = property!(u64, clGetMemObjectInfo(raw, CL_MEM_FLAGS))?;
            let is_buffer = property!(u32, clGetMemObjectInfo(raw, CL_MEM_TYPE))? == CL_MEM_OBJECT_BUFFER;
            ensure!(is_buffer, Value, "the cl_mem is an image, not a buffer");
            let in_context = size(CL_MEM_CONTEXT)? == self.queue.context.0.addr();
            ensure!(in_context, Value, "the cl_mem belongs to another OpenCL context");
            ensure!(flags & CL_MEM_WRITE_ONLY == 0, Value, "the cl_mem is write-only, and kernels may read any array");
            let address = if flags & CL_MEM_USE_HOST_PTR != 0 { Some(size(CL_MEM_HOST_PTR)?) } else { None };
            Ok(Adopted {
                allocation: allocation(mem, address),
                size: size(CL_MEM_SIZE)?,
                parent: Some(size(CL_MEM_ASSOCIATED_MEMOBJECT)?).filter(|&parent| parent != 0).unwrap_or(raw.addr()),
                offset: size(CL_MEM_OFFSET)?,
                writable: flags & CL_MEM_READ_ONLY == 0,
            })
        }
    }

    fn with_built<T>(&self, variant: &Variant, then: impl FnOnce(&Built) -> Result<T>) -> Result<T> {
        let program = sources::number_of(variant.program);
        match lock(&self.built).entry((program, variant.number)) {
            Entry::Occupied(entry) => then(entry.get()),
            Entry::Vacant(entry) => {
                let built = self.compiler.build(&self.queue.context, &SOURCES[program], variant)?;
                if self.asynchronous {
                    finish_work_at_exit();
                }
                then(entry.insert(built))
            }
        }
    }

    /// Lets go of the launches that have ended, and remembers the first that the driver abandoned.
    fn look_at(unseen: &mut Unseen) -> Result<()> {
        while let Some((event, kernel)) = unseen.events.front() {
            // SAFETY: the property is a cl_int.
            match unsafe { property!(i32, clGetEventInfo(event.0, CL_EVENT_COMMAND_EXECUTION_STATUS)) }? {
                CL_COMPLETE => {}
                1.. => break,
                // Earlier kernels may have written, so this is no plain lack of memory.
                code => _ = unseen.first_failure.get_or_insert(error!(Runtime, "the kernel {}", failure(kernel, code))),
            }
            unseen.events.pop_front();
        }
        Ok(())
    }
}

/// Calls the first function for one stretch, and the second for several.
macro_rules! transfer {
    ($one:ident, $several:ident, $self:ident, $memory:ident, $offset:ident, $stripes:ident, $host:expr, $waits:ident) => {{
        let queue = $self.raw_queue();
        let mem = $memory.owner::<Mem>().0;
        let waits = $waits.into();
        let host = $host.cast();
        let Stripes { length, pitch, .. } = $stripes;
        let origin = [$offset, 0, 0];
        let zero = [0; 3];
        let region = [length, $stripes.count(), 1];
        // SAFETY: the stripes lie in their span, which lasts until someone has waited. The runtime
        // checks the buffer's bounds.
        unsafe {
            match region[1] {
                1 => call!($one(queue, mem, waits, $offset, length, host, 0, null(), null_mut())),
                _ => {
                    let [origin, zero, region] = [&origin, &zero, &region].map(|three| three.as_ptr());
                    call!($several(
                        queue,
                        mem,
                        waits,
                        origin,
                        zero,
                        region,
                        length,
                        0,
                        pitch,
                        0,
                        host,
                        0,
                        null(),
                        null_mut()
                    ))
                }
            }
        }
    }};
}

impl Backend for OpenCl {
    fn check_process(&self) -> Result<()> {
        check_process()
    }

    fn group_size(&self, variant: &Variant) -> Result<i64> {
        self.with_built(variant, |built| Ok(built.group_size))
    }

    fn allocate(&self, bytes: usize) -> Result<Allocation> {
        // SAFETY: no host memory is involved. OpenCL has no empty buffers.
        let mem =
            unsafe { create!(clCreateBuffer(self.queue.context.0, CL_MEM_READ_WRITE, bytes.max(1), null_mut())) }?;
        Ok(allocation(Mem(mem), None))
    }

    /// A driver may keep a copy of borrowed memory, as PoCL does for a remote device. So this has the
    /// device move a word within some, and looks whether it has moved.
    fn can_borrow(&self) -> Result<bool> {
        let mut words = [0u32, 1, 0];
        let borrowed = self.borrow(HostSpan::of_mut(&mut words[1..]))?;
        let mem = borrowed.owner::<Mem>().0;
        // SAFETY: both words lie in the buffer, and the copy has ended before they go.
        unsafe { call!(clEnqueueCopyBuffer(self.raw_queue(), mem, mem, 0, 4, 4, 0, null(), null_mut())) }?;
        // A wait that fails may have left the copy under way.
        self.finish().inspect_err(|_| drop(self.finish()))?;
        // SAFETY: a word of our own, which the driver has written behind the compiler's back.
        Ok(unsafe { (&raw const words[2]).read_volatile() } == 1)
    }

    fn borrow(&self, span: HostSpan) -> Result<Allocation> {
        // Intel's runtime would copy a buffer that is marked read-only.
        let flags = CL_MEM_USE_HOST_PTR | CL_MEM_READ_WRITE;
        let start = span.source().cast_mut().cast();
        // SAFETY: the caller finishes the queue before the span ends.
        let mem = unsafe { create!(clCreateBuffer(self.queue.context.0, flags, span.len(), start)) }?;
        Ok(allocation(Mem(mem), Some(span.addresses().start)))
    }

    fn read(&self, from: &Allocation, offset: usize, into: Stripes, waits: bool) -> Result<()> {
        transfer!(
            clEnqueueReadBuffer,
            clEnqueueReadBufferRect,
            self,
            from,
            offset,
            into,
            into.span.destination(),
            waits
        )
    }

    fn write(&self, into: &Allocation, offset: usize, from: Stripes, waits: bool) -> Result<()> {
        transfer!(clEnqueueWriteBuffer, clEnqueueWriteBufferRect, self, into, offset, from, from.span.source(), waits)
    }

    fn launch(&self, Launch { variant, size, block }: Launch) -> Result<()> {
        let source = &SOURCES[sources::number_of(variant.program)];
        let number = source.kernel_for(block);
        let mut unseen = lock(&self.unseen);
        if unseen.events.len() >= MOST_UNSEEN {
            Self::look_at(&mut unseen)?;
        }
        self.with_built(variant, |Built { kernels, group_size, .. }| {
            let mut arguments = Arguments { kernel: &kernels[number], next: 0, placeholder: &self.placeholder };
            arguments.pass_block(block)?;
            let groups = match size {
                Size::Items(items) => (items + group_size - 1) / group_size,
                Size::Groups(groups) => groups,
            };
            let last_argument = arguments.next;
            let most_groups = MOST_ITEMS / group_size;
            for first in (0..groups).step_by(most_groups as usize) {
                arguments.next = last_argument;
                arguments.pass_block(&first)?;
                let [all, each] = [(groups - first).min(most_groups) * group_size, *group_size].map(|n| n as usize);
                let queue = self.raw_queue();
                let kernel = kernels[number].0;
                let mut event = null_mut();
                // SAFETY: the sizes outlive the call, and the queue keeps the arguments' buffers alive.
                unsafe {
                    call!(clEnqueueNDRangeKernel(queue, kernel, 1, null(), &all, &each, 0, null(), &raw mut event))
                }
                // Once a part has run, the launch must not be tried again.
                .map_err(|cause| if first > 0 { error!(Runtime, "{cause}") } else { cause })?;
                unseen.events.push_back((Event(event), source.kernels[number].1));
            }
            Ok(())
        })
    }

    fn flush(&self) -> Result<()> {
        // SAFETY: the handle is live.
        unsafe { call!(clFlush(self.raw_queue())) }
    }

    fn finish(&self) -> Result<()> {
        finish(&self.queue.queue)
    }

    fn verify(&self) -> Result<()> {
        let mut unseen = lock(&self.unseen);
        Self::look_at(&mut unseen)?;
        unseen.first_failure.take().map_or(Ok(()), Err)
    }
}

fn finish(queue: &CommandQueue) -> Result<()> {
    // SAFETY: the handle is live.
    unsafe { call!(clFinish(queue.0)) }
}

impl Drop for OpenCl {
    fn drop(&mut self) {
        // Nobody is left to hear of a failure.
        let _ = finish(&self.queue.queue);
    }
}

/// The queues of asynchronous contexts. These references keep nothing alive.
static MAY_HAVE_WORK: Mutex<Vec<Weak<CommandQueue>>> = Mutex::new(Vec::new());

/// Has exit wait for work in flight, which would crash once the runtime is torn down.
/// Exit handlers run newest first and runtimes add their own as they compile, so this is called
/// after each build.
fn finish_work_at_exit() {
    extern "C" fn finish_all() {
        if check_process().is_ok() {
            lock(&MAY_HAVE_WORK).iter().filter_map(Weak::upgrade).for_each(|queue| drop(finish(&queue)));
        }
    }
    // SAFETY: the handler is a plain function of this library.
    unsafe { libc::atexit(finish_all) };
}
