//! Contexts.

use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;

use super::devices::{Device, index_or_default};
use crate::backend::cuda::{Cuda, CudaAllocator};
use crate::backend::guest::StandardFloats;
use crate::backend::opencl::Queue;
use crate::error::{Result, ensure};
use crate::kernel::dtype::DType;
use crate::ops::self_test::self_test;
use crate::runtime::context::Context as Core;

/// A device and a queue. Its clones are the same context.
///
/// Threads may share one. Their calls take turns, in order of arrival, if both need a driver's queue or one
/// writes what the other uses, and otherwise run side by side.
#[derive(Clone)]
pub struct Context(Arc<Core>);

/// How to make a [`Context`].
///
/// ```
/// use rowcl::{ContextOptions, Device};
///
/// let ctx = ContextOptions::new().device(Device::find(Some("host"))?).asynchronous(true).build()?;
/// assert_eq!(ctx.device()?.name, "host");
/// # Ok::<(), rowcl::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct ContextOptions {
    device: Option<usize>,
    asynchronous: bool,
}

impl ContextOptions {
    /// Those of [`Context::new`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps the context to the device with this index in [`Device::all`].
    pub fn device(self, index: impl Into<Option<usize>>) -> Self {
        Self { device: index.into(), ..self }
    }

    /// Makes a call whose arrays are all on the device, scalars aside, only enqueue its work. The first bad
    /// data that such calls find is kept for the next [`Context::sync`] or [`Buffer::read`](super::Buffer::read).
    pub fn asynchronous(self, asynchronous: bool) -> Self {
        Self { asynchronous, ..self }
    }

    /// Makes the context.
    pub fn build(self) -> Result<Context> {
        let _floats = StandardFloats::enter();
        Core::new(index_or_default(self.device), self.asynchronous).map(Context)
    }

    /// Makes a context that works on the program's own OpenCL queue, which must be in order.
    ///
    /// # Safety
    /// `queue` must be a live `cl_command_queue`. The context takes a reference of its own.
    pub unsafe fn build_on_cl_queue(self, queue: *mut c_void) -> Result<Context> {
        ensure!(!queue.is_null(), Value("queue"), "queue is NULL");
        self.expect_no_device("queue")?;
        let _floats = StandardFloats::enter();
        // SAFETY: passed on to the caller.
        Core::on_queue(unsafe { Queue::adopt(queue) }?, self.asynchronous).map(Context)
    }

    /// Makes a context that works on the program's own CUDA stream. Unless it is asynchronous, a call on
    /// buffers waits only for the check of its data.
    ///
    /// # Safety
    /// `stream` must be null, or a `CUstream` of that card which outlives the context and all that is made on it.
    pub unsafe fn build_on_cuda_stream(self, card: u32, stream: *mut c_void) -> Result<Context> {
        self.expect_no_device("card")?;
        let _floats = StandardFloats::enter();
        // SAFETY: passed on to the caller.
        let open = || unsafe { Cuda::on_stream(card as i32, stream.expose_provenance()) };
        Core::on_card(card as i32, open, self.asynchronous).map(Context)
    }

    fn expect_no_device(self, decider: &str) -> Result<()> {
        let index = index_or_default(self.device);
        ensure!(index == -1, Value("options"), "options.device is {index}; the {decider} decides the device");
        Ok(())
    }
}

impl Context {
    /// A context on the device that the environment variable `ROWCL_DEVICE` selects.
    ///
    /// If that selects nothing, the context is automatic. A call whose arrays are all in the host's memory then
    /// runs on the built-in device, and buffers are on the best GPU, else on a CPU.
    pub fn new() -> Result<Self> {
        ContextOptions::new().build()
    }

    /// The device that its buffers are on. Asking loads the drivers.
    pub fn device(&self) -> Result<Device> {
        self.with(|core| Ok(Device::of(&core.device()?.description)))
    }

    /// Waits for all enqueued work, and returns the bad data that an asynchronous context has kept, once.
    pub fn sync(&self) -> Result<()> {
        self.with(|core| core.sync())
    }

    /// Gives back the scratch memory and the dropped buffers that it keeps for reuse. Waits for enqueued work.
    pub fn trim(&self) -> Result<()> {
        self.with(|core| core.trim())
    }

    /// Waits for all enqueued work, and leaves any bad data for the next [`sync`](Self::sync).
    pub fn wait(&self) -> Result<()> {
        self.with(|core| core.finish())
    }

    /// The names of the fast paths that its calls have taken since this was last asked. It is for tests and
    /// tuning, and any release may change the names.
    pub fn paths_taken(&self) -> Vec<&'static str> {
        self.0.paths_taken().collect()
    }

    /// Runs every operation on `dtype` against known answers, and names what differs in an error. This builds
    /// the type's kernels, so that no later call has to.
    pub fn self_test(&self, dtype: DType) -> Result<()> {
        self.with(|core| self_test(core, dtype))
    }

    /// Whether a call on host arrays never waits for a driver's queue or compiler. A small one is then over in
    /// microseconds, and need not leave an interpreter or an event loop.
    #[inline]
    pub fn answers_at_once(&self) -> bool {
        self.0.answers_at_once()
    }

    /// Its `cl_command_queue`, for other OpenCL code to share. It lasts as long as the context.
    pub fn cl_queue(&self) -> Result<*mut c_void> {
        self.with(|core| core.share_queue())
    }

    /// Its card and its `CUstream`, for other CUDA code to share. The stream lasts as long as the context.
    pub fn cuda_stream(&self) -> Result<(u32, *mut c_void)> {
        let (card, stream) = self.with(|core| core.share_stream())?;
        Ok((card as u32, std::ptr::with_exposed_provenance_mut(stream)))
    }

    /// Has calls on its card take their scratch from `allocator`. With `None` they take it from the driver's
    /// stream-ordered allocator, as they do at first.
    pub fn set_cuda_allocator(&self, allocator: Option<Arc<dyn CudaAllocator>>) -> Result<()> {
        self.with(|core| core.device()?.cuda().map(|cuda| cuda.set_allocator(allocator)))
    }

    /// All work goes through here, since it needs the standard floating-point mode, which C code may have left.
    #[inline(always)]
    pub(super) fn with<T>(&self, body: impl FnOnce(&Arc<Core>) -> Result<T>) -> Result<T> {
        let _floats = StandardFloats::enter();
        body(&self.0)
    }

    pub(super) fn is(&self, core: &Arc<Core>) -> bool {
        Arc::ptr_eq(&self.0, core)
    }

    /// For a handle that was made on `home`.
    pub(super) fn expect_home_of(&self, name: &str, home: &Arc<Core>) -> Result<()> {
        ensure!(self.is(home), Value(name), "{name} was made on another context");
        Ok(())
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").finish_non_exhaustive()
    }
}
