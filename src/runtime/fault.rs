//! Bad data found on the device (fault.cl), and its way back to the caller as an error.

use std::mem::offset_of;
use std::sync::Arc;

use bytemuck::Zeroable;

use super::memory::Allocator;
use crate::array::memory::Memory;
use crate::backend::span::HostSpan;
use crate::error::{Error, Result, collect};
use crate::kernel::shared::{Fault, FaultRecord, FaultSummary, Topic};

/// Words a fault from what its kernel reported: a position in a flat list, then three facts.
pub type Explain = fn(Position, [i64; 3]) -> Error;

/// Prints as a subscript: `[7]`, or `[2, 7]` in a list made of rows.
pub struct Position {
    pub flat: i64,
    /// 0 if the list is not made of rows, and negative if it stands for an array of another rank.
    pub row_length: i64,
}

impl Position {
    /// The `row_length` for an array of this shape.
    pub fn rows_of(shape: &[i64]) -> i64 {
        match *shape {
            [_] => 0,
            [_, length] => length,
            _ => -1,
        }
    }

    /// As `Error::position` gives it.
    pub fn coordinates(&self) -> Vec<i64> {
        match self.row_length {
            ..=0 => vec![self.flat],
            length => vec![self.flat / length, self.flat % length],
        }
    }
}

impl std::fmt::Display for Position {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.row_length {
            ..0 => write!(f, ".flat[{}]", self.flat),
            0 => write!(f, "[{}]", self.flat),
            length => write!(f, "[{}, {}]", self.flat / length, self.flat % length),
        }
    }
}

/// A fault, worded.
pub struct Found {
    operation: &'static str,
    pub error: Error,
}

impl Found {
    /// As it is told to a later call.
    pub fn earlier(self) -> Error {
        self.error.after(format_args!("an earlier {} wrote nothing: ", self.operation))
    }
}

/// A record on the device to which checks report, with what it takes to word their faults.
#[derive(Default)]
pub struct Faults {
    /// It is cleared in place, since a captured graph may go on reporting to it.
    record: Option<Arc<Memory>>,
    /// A check has been launched since the record was last read.
    unread: bool,
    /// A check has been captured, and may run at any time.
    is_in_graph: bool,
    /// One entry for each operation and kind of check, so that memory stays flat without a sync.
    wordings: Vec<(&'static str, Explain)>,
    last_id: u32,
}

const NO_FAULT: FaultSummary = FaultSummary { failed_call: 0, first_check: 0, first_group: u32::MAX, unused: 0 };

impl Faults {
    /// A number for a call or a check; never 0.
    pub(super) fn next_id(&mut self) -> u32 {
        self.last_id = self.last_id.checked_add(1).unwrap_or(1);
        self.last_id
    }

    pub(super) fn topic(&mut self, operation: &'static str, explain: Explain, row_length: i64) -> Topic {
        let same = |known: &(&str, Explain)| std::ptr::fn_addr_eq(known.1, explain) && known.0 == operation;
        let wording = self.wordings.iter().position(same).unwrap_or_else(|| {
            self.wordings.push((operation, explain));
            self.wordings.len() - 1
        });
        Topic { wording: wording as i64, row_length }
    }

    /// Where a call's checks report.
    pub(super) fn record(&mut self, allocator: &Allocator, is_captured: bool) -> Result<&Memory> {
        self.unread = true;
        self.is_in_graph |= is_captured;
        if self.record.is_none() {
            let mut bytes = collect(std::iter::repeat_n(0, size_of::<FaultRecord>()))?;
            bytes[offset_of!(FaultRecord, summary)..][..size_of::<FaultSummary>()]
                .copy_from_slice(bytemuck::bytes_of(&NO_FAULT));
            self.record = Some(allocator.allocate_copy("the record of faults", &bytes)?);
        }
        let record = self.record.as_ref().expect("a record");
        allocator.will_use(record).map(|()| &**record)
    }

    /// The record's first fault, once. Waits for the queue if there can be one.
    pub(super) fn take(&mut self, allocator: &Allocator) -> Result<Option<Found>> {
        let (Some(record), true) = (&self.record, self.unread || self.is_in_graph) else { return Ok(None) };
        let summary: FaultSummary = allocator.read_value(record, offset_of!(FaultRecord, summary))?;
        if summary.first_check == 0 {
            self.unread = false;
            return Ok(None);
        }
        let offset = offset_of!(FaultRecord, by_group) + summary.first_group as usize * size_of::<Fault>();
        let Fault { topic, position, facts } = allocator.read_value(record, offset)?;
        allocator.write(record, offset_of!(FaultRecord, summary), HostSpan::of(&[NO_FAULT]))?;
        self.unread = false;
        let (operation, explain) = self.wordings[topic.wording as usize];
        Ok(Some(Found { operation, error: explain(Position { flat: position, row_length: topic.row_length }, facts) }))
    }

    /// The same for a call that waits only until the device's mark.
    pub(super) fn take_at_mark(&mut self, allocator: &Allocator) -> Result<Option<Found>> {
        let mut summary = [FaultSummary::zeroed()];
        let record = self.record.as_ref().expect("a check's record");
        allocator.read_at_mark(record, offset_of!(FaultRecord, summary), HostSpan::of_mut(&mut summary))?;
        if summary[0].first_check == 0 { Ok(None) } else { self.take(allocator) }
    }

    /// Drops whatever a waiting call that failed for another reason may have left.
    pub(super) fn forget(&mut self) {
        self.record = None;
    }
}
