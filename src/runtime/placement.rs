//! Gets a call's arrays onto the device, in a state where no kernel can read what it has written.

use std::sync::Arc;

use super::call::Call;
use super::clashes::{Access, Array};
use super::named_rows::NamedRows;
use super::scalars::{SLOT_BYTES, SLOTS};
use super::staging::{Staged, packed_twin};
use super::walk;
use crate::array::memory::Memory;
use crate::array::overlap::coincide;
use crate::array::view::{Storage, View};
use crate::backend::span::HostSpan;
use crate::error::{Result, collect, push};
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
    /// The host arrays that were given a copy on the device, by ascending number.
    staged: Vec<(usize, Staged<'a>)>,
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
        for &i in clashing.iter().filter(|i| self.staged.binary_search_by_key(i, |(number, _)| number).is_err()) {
            let copy = packed_twin(call, &self.views[i])?;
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
        let mut renumbered = None;
        for &(i, span) in spans.iter().filter(|(i, _)| !twins.iter().any(|twin| twin.0 == *i)) {
            let (view, access) = arrays[i];
            let staged = match self.named_rows(view, access)? {
                Some((NamedRows { rows, index }, index_span)) => {
                    renumbered = Some((index, index_span));
                    Staged::of_rows(call, view, span, access, &rows)
                }
                None if i + 1 == arrays.len() && renumbered.is_some() => continue,
                None if twins.iter().any(|twin| twin.1 == i) && access == Access::Write => {
                    Staged::whole(call, view, span, Access::Update)
                }
                None if matches!(access, Access::UpdateRows { .. }) => Staged::whole(call, view, span, Access::Update),
                None => Staged::whole(call, view, span, access),
            };
            push(&mut self.staged, (i, staged?))?;
        }
        if let Some((index, span)) = renumbered {
            let last = arrays.len() - 1;
            self.staged.push((last, Staged::replaced(call, arrays[last].0, span, index)?));
        }
        for (i, staged) in &mut self.staged {
            self.views[*i] = staged.twin.clone();
            if !matches!(staged.access, Access::Write | Access::Prefix | Access::Report) {
                staged.send(&call.device.allocator)?;
            }
        }
        for (input, output) in twins {
            self.views[input] = View { dtype: arrays[input].0.dtype, ..self.views[output].clone() };
        }
        Ok(())
    }

    /// If the call uses fewer rows of `table` than it has, and the host can tell which.
    fn named_rows(&self, table: &View, access: Access) -> Result<Option<(NamedRows, HostSpan<'a>)>> {
        let (Access::ReadRows { wraps } | Access::UpdateRows { wraps }) = access else { return Ok(None) };
        let (index, height) = (self.arrays[self.arrays.len() - 1].0, table.shape[0]);
        match index.storage {
            Storage::Host(span)
                if index.rank() == 1 && index.count() < height.min(1 << 31) && table.strides[0] != 0 =>
            {
                Ok(Some((NamedRows::find(index, span, height, wraps)?, span)))
            }
            _ => Ok(None),
        }
    }

    /// Has them arrive with the call's own wait.
    pub(super) fn fetch_reports(&mut self, call: &Call) -> Result<()> {
        let mut reports = self.staged.iter_mut().filter(|(_, staged)| staged.access == Access::Report);
        reports.try_for_each(|(_, staged)| staged.fetch(&call.device.allocator))
    }

    /// For a call that has succeeded.
    pub(super) fn bring_back(&mut self, call: &Call) -> Result<()> {
        let is_output = |(_, staged): &(usize, Staged)| staged.access.writes() && staged.access != Access::Report;
        if !self.staged.iter().any(is_output) {
            return Ok(());
        }
        let allocator = &call.device.allocator;
        let fetched = self.staged.iter_mut().filter(|each| is_output(each)).try_for_each(|(_, staged)| {
            if let (Access::Prefix, Some(count)) = (staged.access, &call.prefix) {
                staged.shorten(allocator.read_value(count, 0)?);
            }
            staged.fetch(allocator)
        });
        // Whatever has failed, no transfer may outlive its memory.
        let finish = || call.device.backend.finish();
        finish().inspect_err(|_| drop(finish())).and(fetched)?;
        self.staged.iter().for_each(|(_, staged)| staged.unpack());
        Ok(())
    }
}
