//! A device, its queue, and all that is kept from call to call.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use crate::cl::{self, Description, DeviceId};
use crate::device;
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::fault::Faults;
use crate::memory::{Allocator, Memory, Pool};
use crate::program::Programs;
use crate::scalars::Scalars;
use crate::tuning::Tuning;

pub struct Context {
    /// Held for a whole call: kernel arguments, scratch memory and fault records are shared.
    state: Mutex<State>,
    pub queue: cl::Queue,
    pub allocator: Allocator,
    pub device: DeviceId,
    pub description: Description,
    pub tuning: Tuning,
    pub asynchronous: bool,
    pub last_error: Mutex<String>,
}

#[derive(Default)]
pub struct State {
    pub programs: Programs,
    pub pool: Pool,
    pub scalars: Scalars,
    pub faults: Faults,
}

/// A panic under a lock was reported as a status, and leaves only caches behind.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Context {
    pub fn new(device: i32, asynchronous: bool) -> Result<Arc<Self>> {
        let device = device::take(device)?.id;
        let context = cl::Context::new(device)?;
        let queue = cl::Queue::new(&context, device)?;
        Self::assemble(context, device, queue, asynchronous)
    }

    pub fn on_queue(queue: cl::Queue, asynchronous: bool) -> Result<Arc<Self>> {
        ensure!(queue.is_in_order()?, Unsupported, "the queue is out of order; rowcl needs an in-order one");
        let (context, device) = queue.context_and_device()?;
        Self::assemble(context, device, queue, asynchronous)
    }

    fn assemble(context: cl::Context, device: DeviceId, queue: cl::Queue, asynchronous: bool) -> Result<Arc<Self>> {
        let description = device.describe()?;
        let context = Arc::new(Self {
            state: Mutex::default(),
            queue,
            allocator: Allocator::new(context, &description),
            device,
            tuning: Tuning::from_environment(&description)?,
            description,
            asynchronous,
            last_error: Mutex::default(),
        });
        if asynchronous {
            let mut watched = lock(&MAY_HAVE_WORK);
            watched.retain(|context| context.strong_count() > 0);
            watched.push(Arc::downgrade(&context));
        }
        Ok(context)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Memory that outlives the call. Idle scratch memory gives way to it.
    pub fn allocate(&self, purpose: &str, bytes: i64) -> Result<Arc<Memory>> {
        self.allocator.allocate(purpose, bytes).or_else(|_| {
            self.state().pool.release();
            self.allocator.allocate(purpose, bytes)
        })
    }

    pub fn sync(&self) -> Result<()> {
        self.queue.finish()?;
        self.take_kept_fault()
    }

    pub fn take_kept_fault(&self) -> Result<()> {
        self.state().faults.take(&self.queue, false)
    }

    /// Fails unless the device can do arithmetic on `dtype`, the type of the argument `name`.
    pub fn expect_number(&self, name: &str, dtype: DType) -> Result<()> {
        dtype.expect(name, DType::NUMBERS)?;
        let supported = dtype != DType::F64 || self.description.has_f64;
        ensure!(supported, Unsupported, "{name} has type f64, and {} has no f64 arithmetic", self.description.name);
        Ok(())
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // Nobody is left to hear of a failure.
        let _ = self.queue.finish();
    }
}

/// The asynchronous contexts. These references keep nothing alive.
static MAY_HAVE_WORK: Mutex<Vec<Weak<Context>>> = Mutex::new(Vec::new());

/// Has exit wait for work in flight, which would crash once the runtime is torn down.
/// Exit handlers run newest first and runtimes add their own as they compile, so this is called
/// after each build.
pub fn finish_work_at_exit() {
    extern "C" fn finish_all() {
        if cl::check_process().is_ok() {
            for context in lock(&MAY_HAVE_WORK).iter().filter_map(Weak::upgrade) {
                let _ = context.queue.finish();
            }
        }
    }
    cl::on_exit(finish_all);
}
