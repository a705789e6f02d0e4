//! Scalars that are on the device already, so that using one again costs no command. Calls on streams share
//! nothing, and so keep none.

use std::sync::Arc;

use crate::array::memory::Memory;

pub const SLOT_BYTES: i64 = 16;
pub const SLOTS: usize = 256;

#[derive(Default)]
pub struct Scalars {
    pub memory: Option<Arc<Memory>>,
    /// What its slots hold.
    pub values: Vec<[u64; 2]>,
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
