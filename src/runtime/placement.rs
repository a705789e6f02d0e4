//! Gets a call's arrays onto the device, in a state where no kernel can read what it has written.

use std::sync::Arc;

use super::call::Call;
use super::clashes::{Access, Array};
use super::memory::Allocator;
use super::scalars::{SLOT_BYTES, SLOTS};
use super::{staging, walk};
use crate::array::memory::Memory;
use crate::array::overlap::coincide;
use crate::array::view::{Storage, View};
use crate::backend::span::HostSpan;
use crate::error::{Result, collect};
use crate::kernel::primitive::{PUT, Put};

fn host_scalar<'a>(&(view, access): &Array<'a>) -> Option<HostSpan<'a>> {
    match view.storage {
        Storage::Host(span) if !access.writes() && view.is_scalar => Some(span),
        _ => None,
    }
}

/// Whether the array's memory is in use until the device is done.
pub fn needs_waiting(array: &Array) -> bool {
    matches!(array.0.storage, Storage::Host(_)) && host_scalar(array).is_none()
}

pub struct Placement<'a> {
    arrays: &'a [Array<'a>],
    /// One for each array, or none while all can be used as they are.
    views: Vec<View<'a>>,
    /// The host arrays that were given a copy on the device.
    staged: Vec<usize>,
    /// Buffers over the caller's memory, kept until the call has waited.
    borrowed: Vec<Arc<Memory>>,
}

impl<'a> Placement<'a> {
    pub(super) fn new(arrays: &'a [Array<'a>]) -> Self {
        Self { arrays, views: Vec::new(), staged: Vec::new(), borrowed: Vec::new() }
    }

    /// The array with this number, as the device sees it.
    pub fn view(&self, number: usize) -> &View<'a> {
        self.views.get(number).unwrap_or(self.arrays[number].0)
    }

    /// `clashing` are the inputs that overlap an output.
    pub(super) fn place(&mut self, call: &mut Call, clashing: &[usize]) -> Result<()> {
        let addresses_host_memory = call.device.in_place && call.device.is_built_in();
        if addresses_host_memory && clashing.is_empty() {
            Ok(())
        } else {
            self.replace(call, clashing, addresses_host_memory)
        }
    }

    #[inline(never)]
    fn replace(&mut self, call: &mut Call, clashing: &[usize], addresses_host_memory: bool) -> Result<()> {
        self.views = collect(self.arrays.iter().map(|array| array.0.clone()))?;
        if !call.waits() {
            self.put_scalars(call)?;
        }
        if !addresses_host_memory {
            if call.device.in_place {
                self.borrow_host_memory(call)?;
            }
            self.stage_host_memory(call)?;
        }
        for &i in clashing.iter().filter(|i| self.staged.binary_search(i).is_err()) {
            let copy = staging::packed_twin(call, &self.views[i])?;
            walk::copy(call, &copy.without_broadcasts(), &self.views[i].without_broadcasts())?;
            self.views[i] = copy;
        }
        Ok(())
    }

    /// Without waiting, and without holding on to the caller's memory.
    fn put_scalars(&mut self, call: &mut Call) -> Result<()> {
        call.state.scalars.make_room();
        for (view, array) in self.views.iter_mut().zip(self.arrays) {
            let Some(span) = host_scalar(array) else { continue };
            let mut value = [0u64; 2];
            HostSpan::of_mut(&mut value).part(0, span.len()).copy_from(span);
            let memory = match &call.state.scalars.memory {
                Some(memory) => memory.clone(),
                None => call.device.allocator.allocate("scalars", SLOT_BYTES * SLOTS as i64)?,
            };
            call.state.scalars.memory = Some(memory.clone());
            let known = &call.state.scalars.values;
            let slot = known.iter().position(|known| *known == value).unwrap_or(known.len());
            if slot == known.len() {
                let put = Put { scalars: memory.pointer(), slot: slot as i64, low: value[0], high: value[1] };
                call.launch(&call.tuning.only(&PUT), 1, &put)?;
                call.state.scalars.values.push(value);
            }
            (view.storage, view.offset) = (Storage::Device(memory), SLOT_BYTES * slot as i64);
        }
        Ok(())
    }

    fn host_spans(&self) -> Vec<(usize, HostSpan<'a>)> {
        let spans = self.views.iter().enumerate().filter_map(|(i, view)| match view.storage {
            Storage::Host(span) => Some((i, span)),
            _ => None,
        });
        spans.collect()
    }

    /// OpenCL leaves buffers over overlapping host memory undefined, so such arrays share one.
    fn borrow_host_memory(&mut self, call: &Call) -> Result<()> {
        let mut spans = self.host_spans();
        spans.sort_unstable_by_key(|(_, span)| span.addresses().start);
        let mut rest = &spans[..];
        while let Some(&(_, mut whole)) = rest.first() {
            let joined = rest.iter().take_while(|(_, span)| {
                let touches = span.addresses().start < whole.addresses().end;
                if touches {
                    whole = whole.merged(*span);
                }
                touches
            });
            let members;
            (members, rest) = rest.split_at(joined.count());
            // A narrow window of a huge matrix may still fit as a copy.
            if !call.device.allocator.fits_one_buffer(whole.len() as i64) {
                continue;
            }
            let allocation = call.device.allocator.with_room(|| call.device.backend.borrow(whole))?;
            let memory = Arc::new(Memory::new(allocation, whole.len() as i64));
            for &(i, span) in members {
                self.views[i].offset += (span.addresses().start - whole.addresses().start) as i64;
                self.views[i].storage = Storage::Device(memory.clone());
            }
            self.borrowed.push(memory);
        }
        Ok(())
    }

    fn stage_host_memory(&mut self, call: &mut Call) -> Result<()> {
        let (spans, arrays) = (self.host_spans(), self.arrays);
        // An operation in place stays in place, and its array travels once.
        let twin_output = |i: usize| {
            let is_twin = |j: &usize| arrays[*j].1.writes() && coincide(arrays[i].0, arrays[*j].0);
            (arrays[i].1 == Access::ReadInStep).then(|| spans.iter().map(|&(j, _)| j).find(is_twin))?
        };
        let twins: Vec<_> = spans.iter().filter_map(|&(i, _)| Some((i, twin_output(i)?))).collect();
        // All the memory comes first, so that a job too large is refused before anything travels.
        for &(i, _) in spans.iter().filter(|(i, _)| !twins.iter().any(|twin| twin.0 == *i)) {
            self.views[i] = staging::packed_twin(call, arrays[i].0)?;
            self.staged.push(i);
        }
        for &i in &self.staged {
            if !matches!(arrays[i].1, Access::Write | Access::Report) || twins.iter().any(|twin| twin.1 == i) {
                staging::upload(&call.device.allocator, arrays[i].0, &self.views[i])?;
            }
        }
        for (input, output) in twins {
            self.views[input] = View { dtype: arrays[input].0.dtype, ..self.views[output].clone() };
        }
        Ok(())
    }

    pub(super) fn bring_back(&self, allocator: &Allocator, succeeded: bool) -> Result<()> {
        let wanted = |&&i: &&usize| self.arrays[i].1 == Access::Report || succeeded && self.arrays[i].1.writes();
        self.staged
            .iter()
            .filter(wanted)
            .try_for_each(|&i| staging::download(allocator, &self.views[i], self.arrays[i].0))
    }
}
