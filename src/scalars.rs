//! Scalars on the device, for calls that must not wait.

use std::sync::Arc;

use crate::call::Call;
use crate::error::Result;
use crate::memory::Memory;
use crate::program::{PLAIN, Program, sources};
use crate::view::Storage;

pub static PUT: Program = Program { name: "put", source: sources!("shared/put"), ..PLAIN };

/// Scalars that are on the device already, so that using one again costs no command.
#[derive(Default)]
pub struct Scalars {
    memory: Option<Arc<Memory>>,
    values: Vec<[u8; 16]>,
}

impl Scalars {
    const SLOTS: usize = 256;

    /// Slots are recycled between calls only, since a call may still need those it has found.
    pub fn make_room(&mut self) {
        if self.values.len() > Self::SLOTS / 2 {
            self.values.clear();
        }
    }
}

impl Call<'_> {
    /// A place on the device that holds `bytes`, and its offset. Never waits.
    pub fn scalar(&mut self, bytes: [u8; 16]) -> Result<(Storage, i64)> {
        let known = self.state.scalars.values.iter().position(|value| *value == bytes);
        let (memory, slot) = match (self.state.scalars.memory.clone(), known) {
            (Some(memory), Some(slot)) => return Ok((Storage::Device(memory), 16 * slot as i64)),
            _ if self.state.scalars.values.len() == Scalars::SLOTS => (self.scratch(&[], 16)?, None),
            (Some(memory), None) => (memory, Some(self.state.scalars.values.len() as i64)),
            (None, _) => (self.context.allocator.allocate("scalars", 16 * Scalars::SLOTS as i64)?, Some(0)),
        };
        let [low, high]: [u64; 2] = bytemuck::cast(bytes);
        self.launch(PUT.only(self.tuning), "put", 1, &[&memory, &slot.unwrap_or(0), &low, &high])?;
        if slot.is_some() {
            self.state.scalars.memory = Some(memory.clone());
            self.state.scalars.values.push(bytes);
        }
        Ok((Storage::Device(memory), 16 * slot.unwrap_or(0)))
    }
}
