//! Gets a call's arrays onto the device, in a state where no kernel can read what it has written.

use std::sync::Arc;

use crate::call::Call;
use crate::cl::{HostSpan, Queue};
use crate::error::{Result, ensure};
use crate::memory::Memory;
use crate::overlap::{bounds, coincide, overlap, overlaps_itself};
use crate::view::{Storage, View};
use crate::{staging, walk};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Each element is read only to compute the output's element at the same position.
    ReadInStep,
    /// Every element is overwritten.
    Write,
    /// Elements are read, or left as they are.
    Update,
    /// Written even by a call that fails on its data.
    Report,
}

impl Access {
    fn writes(self) -> bool {
        !matches!(self, Self::Read | Self::ReadInStep)
    }
}

type Array<'a> = (&'a View, Access);

fn host_scalar(&(view, access): &Array) -> Option<HostSpan> {
    match view.storage {
        Storage::Host(span) if !access.writes() && view.is_scalar => Some(span),
        _ => None,
    }
}

/// Whether the array's memory is in use until the device is done.
pub fn needs_waiting(array: &Array) -> bool {
    matches!(array.0.storage, Storage::Host(_)) && host_scalar(array).is_none()
}

/// Refuses outputs that overlap, and lists the inputs that overlap an output.
pub fn find_clashes(arrays: &[Array]) -> Result<Vec<usize>> {
    for (view, _) in arrays.iter().filter(|(view, access)| access.writes() && bounds(view).is_some()) {
        let name = view.name;
        ensure!(!overlaps_itself(view), Value, "{name} is written, but its strides make some of its elements overlap");
        let writable = view.memory().is_none_or(|memory| memory.writable);
        ensure!(writable, Value, "{name} is written, but its cl_mem is read-only");
    }
    // Sorted by address, only neighbours need comparing: a plan may bring thousands of matrices.
    let mut sorted: Vec<_> = arrays.iter().enumerate().filter_map(|(i, array)| Some((bounds(array.0)?, i))).collect();
    sorted.sort_unstable_by_key(|((space, addresses), _)| (*space, addresses.start));
    let mut clashing = Vec::new();
    for (rank, ((space, addresses), i)) in sorted.iter().enumerate() {
        let near = sorted[rank + 1..].iter().take_while(|(next, _)| next.0 == *space && next.1.start < addresses.end);
        for (_, j) in near {
            let (output, other) = if arrays[*i].1.writes() { (*i, *j) } else { (*j, *i) };
            let ((out, out_access), (view, access)) = (arrays[output], arrays[other]);
            let harmless = !out_access.writes() || access == Access::ReadInStep && coincide(view, out);
            if !harmless && overlap(view, out) {
                let (first, second) = (out.name, view.name);
                ensure!(!access.writes(), Value, "the outputs {first} and {second} overlap each other");
                clashing.push(other);
            }
        }
    }
    clashing.sort_unstable();
    clashing.dedup();
    Ok(clashing)
}

#[derive(Default)]
pub struct Placement {
    /// One for each array, all on the device.
    pub views: Vec<View>,
    /// The host arrays that were given a copy there.
    staged: Vec<usize>,
    /// Buffers over the caller's memory, kept until the call has waited.
    borrowed: Vec<Arc<Memory>>,
}

impl Placement {
    pub fn place(&mut self, call: &mut Call, arrays: &[Array], clashing: &[usize]) -> Result<()> {
        self.views = arrays.iter().map(|array| array.0.clone()).collect();
        call.state.scalars.make_room();
        if !call.waits {
            for (view, array) in self.views.iter_mut().zip(arrays) {
                if let Some(span) = host_scalar(array) {
                    let mut bytes = [0; 16];
                    span.read(0, &mut bytes[..span.len()]);
                    (view.storage, view.offset) = call.scalar(bytes)?;
                }
            }
        }
        if call.tuning.in_place {
            self.borrow_host_memory(call, arrays)?;
        }
        self.stage_host_memory(call, arrays)?;
        for &i in clashing.iter().filter(|i| !self.staged.contains(i)) {
            let copy = staging::packed_twin(call, &self.views[i])?;
            walk::copy(call, &copy.without_broadcasts(), &self.views[i].without_broadcasts())?;
            self.views[i] = copy;
        }
        Ok(())
    }

    fn host_spans(&self) -> Vec<(usize, HostSpan)> {
        let spans = self.views.iter().enumerate().filter_map(|(i, view)| match view.storage {
            Storage::Host(span) => Some((i, span)),
            _ => None,
        });
        spans.collect()
    }

    /// OpenCL leaves buffers over overlapping host memory undefined, so such arrays share one.
    fn borrow_host_memory(&mut self, call: &Call, arrays: &[Array]) -> Result<()> {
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
            if !call.context.allocator.fits_one_buffer(whole.len() as i64) {
                continue;
            }
            let memory = call.context.allocator.borrow(whole, members.iter().any(|&(i, _)| arrays[i].1.writes()))?;
            for &(i, span) in members {
                self.views[i].offset += (span.addresses().start - whole.addresses().start) as i64;
                self.views[i].storage = Storage::Device(memory.clone());
            }
            self.borrowed.push(memory);
        }
        Ok(())
    }

    fn stage_host_memory(&mut self, call: &mut Call, arrays: &[Array]) -> Result<()> {
        let spans = self.host_spans();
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
                staging::upload(&call.context.queue, arrays[i].0, &self.views[i])?;
            }
        }
        for (input, output) in twins {
            self.views[input] = View { dtype: arrays[input].0.dtype, ..self.views[output].clone() };
        }
        Ok(())
    }

    pub fn bring_back(&self, queue: &Queue, arrays: &[Array], succeeded: bool) -> Result<()> {
        let wanted = |&&i: &&usize| arrays[i].1 == Access::Report || succeeded && arrays[i].1.writes();
        self.staged.iter().filter(wanted).try_for_each(|&i| staging::download(queue, &self.views[i], arrays[i].0))
    }
}
