//! One operation's time on the device: its arrays are placed, its kernels launched, and its
//! results and faults brought back.

use std::sync::{Arc, MutexGuard};

use crate::cl;
use crate::context::{Context, State};
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::fault::{Check, Explain};
use crate::memory::Memory;
use crate::placement::{self, Access, Placement};
use crate::program::Variant;
use crate::tuning::Tuning;
use crate::view::{Storage, View, checked_count};

/// Sets a kernel's arguments one after another.
pub struct Arguments<'a> {
    kernel: &'a mut cl::Kernel,
    next: u32,
}

impl Arguments<'_> {
    pub fn value(&mut self, value: &impl bytemuck::NoUninit) -> Result<()> {
        self.next += 1;
        Ok(self.kernel.set_value(self.next - 1, bytemuck::bytes_of(value))?)
    }

    pub fn buffer(&mut self, memory: Option<&Memory>) -> Result<()> {
        self.next += 1;
        Ok(self.kernel.set_buffer(self.next - 1, memory.map(|memory| &memory.mem))?)
    }

    pub fn all(&mut self, arguments: &[&dyn Argument]) -> Result<()> {
        arguments.iter().try_for_each(|argument| argument.pass(self))
    }
}

/// Something that fills one or more of a kernel's parameters.
pub trait Argument {
    fn pass(&self, to: &mut Arguments) -> Result<()>;
}

/// Lets types that kernels declare field for field be passed by value.
macro_rules! by_value {
    ($($type:ty),+) => {$(
        impl $crate::call::Argument for $type {
            fn pass(&self, to: &mut $crate::call::Arguments) -> $crate::error::Result<()> {
                to.value(self)
            }
        }
    )+};
}
pub(crate) use by_value;

by_value!(i64, u64, Check);

/// As a `long`.
impl Argument for bool {
    fn pass(&self, to: &mut Arguments) -> Result<()> {
        to.value(&i64::from(*self))
    }
}

impl Argument for Arc<Memory> {
    fn pass(&self, to: &mut Arguments) -> Result<()> {
        to.buffer(Some(self))
    }
}

impl Argument for Option<Arc<Memory>> {
    fn pass(&self, to: &mut Arguments) -> Result<()> {
        to.buffer(self.as_deref())
    }
}

/// As the start of its buffer, and its offset.
impl Argument for View {
    fn pass(&self, to: &mut Arguments) -> Result<()> {
        to.buffer(self.memory())?;
        to.value(&self.offset)
    }
}

impl Argument for &[&dyn Argument] {
    fn pass(&self, to: &mut Arguments) -> Result<()> {
        to.all(self)
    }
}

impl<A: Argument, B: Argument> Argument for (A, B) {
    fn pass(&self, to: &mut Arguments) -> Result<()> {
        to.all(&[&self.0, &self.1])
    }
}

pub struct Call<'a> {
    pub context: &'a Context,
    pub tuning: &'a Tuning,
    pub state: MutexGuard<'a, State>,
    /// Whether the call returns only when its work is done.
    pub waits: bool,
    operation: &'static str,
    /// Set by the first check: where faults go, and this call's number.
    gate: (Option<Arc<Memory>>, u64),
}

impl Context {
    /// Runs `body` on `arrays` as the device sees them, in the same order.
    pub fn run<const N: usize, T>(
        &self,
        operation: &'static str,
        arrays: [(&View, Access); N],
        body: impl FnOnce(&mut Call, &[View; N]) -> Result<T>,
    ) -> Result<T> {
        self.run_many(operation, &arrays, |call, views| body(call, views.try_into().expect("a view an array")))
    }

    pub fn run_many<T>(
        &self,
        operation: &'static str,
        arrays: &[(&View, Access)],
        body: impl FnOnce(&mut Call, &[View]) -> Result<T>,
    ) -> Result<T> {
        let clashing = placement::find_clashes(arrays)?;
        let waits = !self.asynchronous || arrays.iter().any(placement::needs_waiting);
        let (tuning, state) = (&self.tuning, self.state());
        let mut call = Call { context: self, tuning, state, waits, operation, gate: (None, 0) };
        let mut placement = Placement::default();
        let result = placement
            .place(&mut call, arrays, &clashing)
            .and_then(|()| body(&mut call, &placement.views))
            .and_then(|value| call.complete(arrays, &placement).map(|()| value));
        if result.is_err() && waits {
            // Kernels that were launched before the failure may still be using the caller's memory.
            let _ = self.queue.finish();
            call.state.faults.forget_waiting();
        }
        call.state.pool.trim(&self.allocator);
        result
    }
}

impl Call<'_> {
    fn complete(&mut self, arrays: &[(&View, Access)], placement: &Placement) -> Result<()> {
        let queue = &self.context.queue;
        if !self.waits {
            return Ok(queue.flush()?);
        }
        // Reading the faults waits for the queue as well.
        let verdict = match self.gate.0 {
            Some(_) => self.state.faults.take(queue, true),
            None => Ok(queue.finish()?),
        };
        placement.bring_back(queue, arrays, verdict.is_ok())?;
        verdict
    }

    /// Launches enough groups for `items` work-items.
    pub fn launch(
        &mut self,
        variant: Variant,
        name: &'static str,
        items: i64,
        arguments: &[&dyn Argument],
    ) -> Result<()> {
        self.launch_groups(variant, name, crate::grid::div_up(items, self.tuning.group), arguments)
    }

    pub fn launch_groups(
        &mut self,
        variant: Variant,
        name: &'static str,
        groups: i64,
        arguments: &[&dyn Argument],
    ) -> Result<()> {
        if groups == 0 {
            return Ok(());
        }
        ensure!(groups <= i32::MAX.into(), Value, "the job needs {groups} work-groups; the limit is 2^31 - 1");
        let kernel = self.state.programs.kernel(self.context, variant, name)?;
        Arguments { kernel, next: 0 }.all(arguments)?;
        Ok(self.context.queue.launch(kernel, groups as usize, self.tuning.group as usize)?)
    }

    /// Uninitialised memory for `shape` elements of `element_bytes`, until the handle is dropped.
    pub fn scratch(&mut self, shape: &[i64], element_bytes: i64) -> Result<Arc<Memory>> {
        let bytes = checked_count("scratch memory", shape)?.saturating_mul(element_bytes);
        self.state.pool.take(&self.context.allocator, "scratch memory", bytes)
    }

    pub fn scratch_array(&mut self, dtype: DType, shape: &[i64]) -> Result<View> {
        Ok(View::dense("scratch", Storage::Device(self.scratch(shape, dtype.size())?), dtype, shape))
    }

    /// The `CHECK` parameters of a kernel that looks for bad data. See `Position` for `row_length`.
    pub fn check(&mut self, explain: Explain, row_length: i64) -> Result<(Arc<Memory>, Check)> {
        let faults = &mut self.state.faults;
        let board = faults.board(&self.context.allocator, self.waits)?;
        if self.gate.0.is_none() {
            self.gate = (Some(board.clone()), faults.next_id().into());
        }
        Ok((board, faults.check(self.operation, self.gate.1 as u32, explain, row_length)))
    }

    /// The `GATE` parameters of a kernel that must not run after a failed check.
    pub fn gate(&self) -> (Option<Arc<Memory>>, u64) {
        self.gate.clone()
    }

    /// Runs `launches` whether or not a check has failed.
    pub fn ungated(&mut self, launches: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let gate = std::mem::take(&mut self.gate);
        let result = launches(self);
        self.gate = gate;
        result
    }
}
