//! Scalars that are on the device already, so that using one again costs no command.

use std::sync::Arc;

use super::call::Call;
use crate::array::memory::Memory;
use crate::array::view::Storage;
use crate::backend::span::HostSpan;
use crate::error::Result;
use crate::kernel::primitive::{PUT, Put};

pub const SLOT_BYTES: i64 = 16;
const SLOTS: usize = 256;

#[derive(Default)]
pub struct Scalars {
    memory: Option<Arc<Memory>>,
    /// What its slots hold.
    values: Vec<[u64; 2]>,
}

impl Scalars {
    /// Slots are recycled between calls only, since a call may still need those it has found.
    /// No call that only enqueues has more than a few scalars.
    pub fn make_room(&mut self) {
        if self.values.len() > SLOTS / 2 {
            self.values.clear();
        }
    }
}

/// Gives where the device has the value. Neither waits nor holds on to the caller's memory.
pub fn put(call: &mut Call, span: HostSpan) -> Result<(Storage<'static>, i64)> {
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
    Ok((Storage::Device(memory), SLOT_BYTES * slot as i64))
}
