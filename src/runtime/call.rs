//! What an operation may ask of its device: launches, scratch memory and checks.

use std::sync::Arc;

use super::device::{Device, State};
use super::fault::{Explain, Found};
use super::schedule::Ending;
use crate::array::memory::Memory;
use crate::array::types::Work;
use crate::array::view::{Storage, View, checked_count};
use crate::backend::interface::{Launch, Size};
use crate::backend::process::lock;
use crate::error::{Result, ensure};
use crate::kernel::declare::{ParameterBlock, Pointer};
use crate::kernel::dtype::DType;
use crate::kernel::primitive::{Fill, PUT};
use crate::kernel::program::Variant;
use crate::kernel::shared::{Check, Gate, RecordPointer, Shares, Topic};
use crate::layout::path::{Fit, Path};
use crate::layout::tuning::Tuning;

pub struct Call<'a> {
    pub device: &'a Device,
    pub tuning: &'a Tuning,
    pub(super) ending: Ending,
    /// Where the device leaves the count for an `Access::Prefix`, as an i64.
    pub prefix: Option<Arc<Memory>>,
    pub(super) state: &'a mut State,
    operation: &'static str,
    /// Its stream is capturing a graph.
    pub is_captured: bool,
    /// Where its checks report, once there has been one. The state or the device keeps the record alive.
    record: Option<RecordPointer<'a>>,
    gate: Gate<'a>,
    /// The gate's word, if the call has one of its own.
    own_gate: Option<Arc<Memory>>,
    used_scratch: bool,
}

impl<'a> Call<'a> {
    pub(super) fn new(
        device: &'a Device,
        tuning: &'a Tuning,
        state: &'a mut State,
        operation: &'static str,
        (ending, is_captured): (Ending, bool),
    ) -> Self {
        let gate = Gate { failed_call: Pointer::UNUSED, call: 0 };
        Self {
            device,
            tuning,
            ending,
            prefix: None,
            state,
            operation,
            is_captured,
            record: None,
            gate,
            own_gate: None,
            used_scratch: false,
        }
    }

    /// For before its first check.
    pub fn wait_to_the_end(&mut self) -> Result<()> {
        ensure!(!self.is_captured, Unsupported, "the stream is capturing a CUDA graph, which cannot wait for the host");
        self.ending = Ending::Waits;
        Ok(())
    }

    /// On a device with no queue, even a call that only enqueues does.
    pub(super) fn waits(&self) -> bool {
        self.ending == Ending::Waits || self.device.runs_at_once
    }

    /// Whether it waits for its checks anyway, and so may ask what they have seen.
    pub fn sees_checks(&self) -> bool {
        self.waits() || self.ending == Ending::Checks
    }

    /// Whether it has launched a check that it will wait for, or waits to its end.
    pub fn waits_anyway(&self) -> bool {
        self.waits() || self.ending == Ending::Checks && self.record.is_some()
    }

    /// Waits if the call must, and gives the bad data that it has then found.
    pub(super) fn end(&mut self, outcome: Result<()>) -> Result<Option<Found>> {
        let Device { backend, allocator, .. } = self.device;
        let has_checks = self.record.is_some();
        let fault = if self.waits() {
            // Reading the faults waits for the queue as well.
            let take =
                |()| if has_checks { self.state.faults.take(allocator) } else { backend.finish().map(|()| None) };
            outcome.and_then(take).and_then(|fault| backend.verify().map(|()| fault))
        } else {
            let peeks = has_checks && self.ending == Ending::Checks;
            outcome
                .and(backend.flush())
                .and_then(|()| if peeks { self.state.faults.take_at_mark(allocator) } else { Ok(None) })
        };
        if fault.is_err() && self.sees_checks() {
            // Kernels that were launched before the failure may still be using the caller's memory.
            let _ = backend.finish().and_then(|()| backend.verify());
            self.state.faults.forget();
        }
        if self.used_scratch && !self.device.has_streams {
            allocator.trim_scratch();
        }
        fault
    }

    /// Records that the call takes this path, and gives it back.
    #[inline]
    pub fn take(&self, path: Path) -> Path {
        self.device.record(path);
        path
    }

    /// Whether the call takes this path, where the only other is the general one.
    #[inline]
    pub fn takes(&self, path: Path, fit: Fit) -> bool {
        self.take(self.tuning.paths.first_of([(path, fit)])) == path
    }

    /// Launches the kernel that takes `block`, with at least `items` work-items.
    pub fn launch(&self, variant: &Variant, items: i64, block: &dyn ParameterBlock) -> Result<()> {
        self.enqueue(Launch { variant, size: Size::Items(items), block })
    }

    pub fn launch_groups(&self, variant: &Variant, groups: i64, block: &dyn ParameterBlock) -> Result<()> {
        self.enqueue(Launch { variant, size: Size::Groups(groups), block })
    }

    fn enqueue(&self, launch: Launch) -> Result<()> {
        let (Size::Items(count) | Size::Groups(count)) = launch.size;
        if count == 0 {
            return Ok(());
        }
        self.device.allocator.with_room(|| self.device.backend.launch(launch))?;
        let is_awaited = self.ending == Ending::Checks && self.gate.call != 0 && launch.block.reports_faults();
        if is_awaited { self.device.backend.mark() } else { Ok(()) }
    }

    /// The work-items in a group of this variant.
    pub fn group_size(&self, variant: &Variant) -> Result<i64> {
        self.device.backend.group_size(variant)
    }

    /// Fails unless the device can do this work, which `data` need.
    pub fn expect_work(&self, work: Work, data: &[&View]) -> Result<()> {
        let device = &self.device.description;
        let named = data.iter().filter(|view| !view.name.is_empty());
        let types =
            || named.map(|view| format!("{} has type {}", view.name, view.dtype)).collect::<Vec<_>>().join(", ");
        let supported = work.dtype != DType::F64 || device.has_f64;
        ensure!(supported, Unsupported, "{}, and {} has no f64 arithmetic, which that takes", types(), device.name);
        Ok(())
    }

    /// Uninitialised memory for `shape` elements of `element_bytes`, until the handle is dropped.
    pub fn scratch(&mut self, shape: &[i64], element_bytes: i64) -> Result<Arc<Memory>> {
        self.scratch_for("scratch memory", checked_count("scratch memory", shape)?.saturating_mul(element_bytes))
    }

    pub(super) fn scratch_for(&mut self, purpose: &str, bytes: i64) -> Result<Arc<Memory>> {
        self.used_scratch = true;
        self.device.allocator.scratch(purpose, bytes)
    }

    pub fn scratch_array(&mut self, dtype: DType, shape: &[i64]) -> Result<View<'static>> {
        Ok(View::dense("scratch", Storage::Device(self.scratch(shape, dtype.size())?), dtype, shape))
    }

    /// Sets the first `count` 64-bit words of `memory`, whether or not a check has failed.
    pub fn fill(&self, memory: &Memory, count: i64, word: u64) -> Result<()> {
        if count == 0 {
            return Ok(());
        }
        let shares = Shares::even(self.tuning, 1, count);
        self.launch_groups(&self.tuning.only(&PUT), shares.per_list(), &Fill { shares, words: memory.pointer(), word })
    }

    /// For a kernel that looks for bad data. See `Position` for `row_length`.
    pub fn check(&mut self, explain: Explain, row_length: i64) -> Result<Check<'a>> {
        if self.ending == Ending::Asserts {
            // With no record, a check stops the kernel.
            return Ok(Check { call: 1, ..self.no_check() });
        }
        let device = self.device;
        let raises = self.sees_checks();
        // Calls on other streams report to the same record at the same time, and a replay repeats the call's number.
        // Such a call is stopped by a word of its own.
        if self.record.is_none() && !raises && device.has_streams {
            let word = self.scratch(&[1], 8)?;
            device.backend.clear(&word.allocation, 1)?;
            self.own_gate = Some(word);
        }
        let mut kept = (!raises).then(|| lock(&device.kept_faults));
        let faults = kept.as_deref_mut().unwrap_or(&mut self.state.faults);
        if self.record.is_none() {
            let record = faults.record(&device.allocator, self.is_captured)?.allocation.handle;
            // A record starts with the number of the latest call to fail.
            let word = self.own_gate.as_ref().map_or(record, |word| word.allocation.handle);
            self.gate = Gate { failed_call: Pointer::new(word), call: faults.next_id().into() };
            self.record = Some(RecordPointer(Pointer::new(record)));
        }
        let topic = faults.topic(self.operation, explain, row_length);
        let Gate { failed_call, call } = self.gate;
        Ok(Check {
            record: self.record.expect("a record"),
            failed_call,
            call: call as u32,
            id: faults.next_id(),
            topic,
        })
    }

    /// For a kernel that has been given nothing to look at.
    pub fn no_check(&self) -> Check<'a> {
        let topic = Topic { wording: 0, row_length: 0 };
        Check { record: RecordPointer(Pointer::UNUSED), failed_call: Pointer::UNUSED, call: 0, id: 0, topic }
    }

    /// For a kernel that must not run after a failed check.
    pub fn gate(&self) -> Gate<'a> {
        self.gate
    }
}
