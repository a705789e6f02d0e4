//! Gets a call's arrays onto the device, in a state where no kernel can read what it has written.

use std::sync::Arc;

use super::call::Call;
use super::clashes::{Access, Array};
use super::conversion::{check_fit, convert, converted};
use super::routes::{Reach, Route, Routes};
use super::scalars::{SLOT_BYTES, SLOTS};
use super::staging::{Staged, packed_twin};
use super::walk;
use crate::array::memory::Memory;
use crate::array::types::narrows;
use crate::array::view::{Conversion, Storage, ValueRange, View};
use crate::backend::span::HostSpan;
use crate::error::{Result, collect, push, try_collect};
use crate::kernel::primitive::{PUT, Put};

/// A call's arrays as the device sees them.
#[derive(Clone, Copy)]
pub struct Placed<'p, 'a> {
    arrays: &'a [Array<'a>],
    /// One for each array, or none if all are used as they are.
    views: &'p [View<'a>],
}

impl<'p, 'a> Placed<'p, 'a> {
    pub(super) fn as_given(arrays: &'a [Array<'a>]) -> Self {
        Self { arrays, views: &[] }
    }

    pub fn view(self, number: usize) -> &'p View<'a> {
        self.views.get(number).unwrap_or(self.arrays[number].0)
    }
}

/// What an operation does with its arrays.
pub type Body<'b> = dyn FnMut(&mut Call, Placed) -> Result<()> + 'b;

pub(super) struct Placement<'a> {
    arrays: &'a [Array<'a>],
    /// One for each array.
    views: Vec<View<'a>>,
    /// The host arrays that were given a copy on the device, by ascending number.
    staged: Vec<(usize, Staged<'a>)>,
    /// Buffers over the caller's memory, kept until the call has waited.
    borrowed: Vec<Arc<Memory>>,
    /// The outputs that kernels write in another type, as they were before that.
    unconverted: Vec<(usize, View<'a>)>,
}

/// Whether kernels can use the caller's memory as it is.
fn is_direct(call: &Call) -> bool {
    call.device.in_place && call.device.runs_at_once
}

impl<'a> Placement<'a> {
    pub(super) fn new(arrays: &'a [Array<'a>]) -> Self {
        Self { arrays, views: Vec::new(), staged: Vec::new(), borrowed: Vec::new(), unconverted: Vec::new() }
    }

    /// Whether any array must be lent, copied or converted. `clashing` are the inputs that overlap an output.
    pub(super) fn is_needed(call: &Call, arrays: &[Array], clashing: &[usize]) -> bool {
        !is_direct(call) || !clashing.is_empty() || arrays.iter().any(|(view, _)| view.conversion.is_some())
    }

    /// Places the arrays, and enqueues `body` and all that must follow it before the call waits.
    pub(super) fn run(&mut self, call: &mut Call, clashing: &[usize], body: &mut Body) -> Result<()> {
        let is_direct = is_direct(call);
        let most_lent_bytes = if call.device.in_place { call.device.allocator.largest() } else { 0 };
        let routes = Routes::decide(self.arrays, Reach { is_direct, most_lent_bytes, waits: call.waits() })?;
        self.follow(call, routes)?;
        self.make_copies(call, clashing)?;
        body(call, Placed { arrays: self.arrays, views: &self.views })?;
        self.convert_back(call)?;
        self.fetch_reports(call)
    }

    #[inline(never)]
    fn follow(&mut self, call: &mut Call, Routes { each, loans }: Routes<'a>) -> Result<()> {
        let allocator = &call.device.allocator;
        let backend = &call.device.backend;
        let borrow = |&loan: &HostSpan| {
            Ok(Arc::new(Memory::new(allocator.with_room(|| backend.borrow(loan))?, loan.len() as i64)))
        };
        self.borrowed = try_collect(loans.iter().map(borrow))?;
        self.views = collect(self.arrays.iter().map(|array| array.0.clone()))?;
        call.state.scalars.make_room();
        let mut twins = Vec::new();
        for (i, (route, view)) in each.into_iter().zip(&mut self.views).enumerate() {
            let staged = match route {
                Route::Copied(span, access) => Staged::whole(call, view, span, access)?,
                Route::Rows(span, rows) => Staged::of_rows(call, view, span, self.arrays[i].1, &rows)?,
                Route::Renumbered(span, index) => Staged::replaced(call, view, span, index)?,
                Route::Stays => continue,
                Route::Scalar(span) => {
                    (view.storage, view.offset) = put_scalar(call, span)?;
                    continue;
                }
                Route::Lent(loan) => {
                    view.offset += view.origin().map_or(0, |(_, start)| start - loans[loan].addresses().start as i64);
                    view.storage = Storage::Device(self.borrowed[loan].clone());
                    continue;
                }
                Route::Twin(output) => {
                    twins.push((i, output));
                    continue;
                }
            };
            *view = staged.twin.clone();
            push(&mut self.staged, (i, staged))?;
        }
        for (input, output) in twins {
            let View { storage, offset, strides, .. } = self.views[output].clone();
            self.views[input] = View { storage, offset, strides, ..self.views[input].clone() };
        }
        // All the memory has come first, so that a job too large is refused before anything travels.
        let mut inputs = self.staged.iter_mut().filter(|(_, staged)| staged.access.reads());
        inputs.try_for_each(|(_, staged)| staged.send(allocator))
    }

    /// Of the arrays that need another type, and the inputs that still overlap an output.
    #[inline(never)]
    fn make_copies(&mut self, call: &mut Call, clashing: &[usize]) -> Result<()> {
        // An output that may turn out not to fit fails the call at its end. So every other output
        // goes by a copy too, and is then left as it was.
        let may_fail_late = self.arrays.iter().any(|(view, access)| access.writes() && is_narrowed(view));
        for (i, view) in self.views.iter_mut().enumerate() {
            let access = self.arrays[i].1;
            let must_wait = may_fail_late && access.writes() && access != Access::Report && view.origin().is_some();
            let same = Conversion { dtype: view.dtype, is_swapped: view.is_swapped, range: ValueRange::Any };
            if let Some(conversion) = view.conversion.or(must_wait.then_some(same)) {
                let copy = converted(call, view, conversion, access != Access::Write)?;
                let original = std::mem::replace(view, copy);
                self.unconverted.extend(access.writes().then_some((i, original)));
            } else if clashing.binary_search(&i).is_ok() && self.staged.binary_search_by_key(&i, |each| each.0).is_err()
            {
                let copy = packed_twin(call, view)?;
                walk::copy(call, &copy.without_broadcasts(), &view.without_broadcasts())?;
                *view = copy;
            }
        }
        Ok(())
    }

    /// For after the call's own launches.
    fn convert_back(&self, call: &mut Call) -> Result<()> {
        for (i, original) in self.unconverted.iter().filter(|(_, original)| is_narrowed(original)) {
            check_fit(call, &self.views[*i], original.dtype)?;
        }
        self.unconverted.iter().try_for_each(|(i, original)| convert(call, original, &self.views[*i]))
    }

    /// Has them arrive with the call's own wait.
    fn fetch_reports(&mut self, call: &Call) -> Result<()> {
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

/// Whether kernels write this output in wider integers than its own.
fn is_narrowed(output: &View) -> bool {
    narrows(output.kernel_type(), output.dtype)
}

/// Gives where the device has the value. Neither waits nor holds on to the caller's memory.
fn put_scalar(call: &mut Call, span: HostSpan) -> Result<(Storage<'static>, i64)> {
    let mut value = [0u64; 2];
    HostSpan::of_mut(&mut value).part(0, span.len()).copy_from(span);
    if call.device.has_streams {
        let memory = call.scratch(&[1], SLOT_BYTES)?;
        call.launch(
            &call.tuning.only(&PUT),
            1,
            &Put { scalars: memory.pointer(), slot: 0, low: value[0], high: value[1] },
        )?;
        return Ok((Storage::Device(memory), 0));
    }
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
    Ok((Storage::Device(memory), SLOT_BYTES * slot as i64))
}
