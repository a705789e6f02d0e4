//! Bad data found on the device (fault.cl), and its way back to the caller as an error.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use crate::cl::{HostSpan, Queue};
use crate::error::{Error, Result, error};
use crate::memory::{Allocator, Memory};

/// The most groups that a check kernel may run.
pub const MOST_GROUPS: i64 = 1024;

/// Words a fault from what its kernel reported: a position in a flat list, then three facts.
pub type Explain = fn(Position, [i64; 3]) -> Error;

/// Prints as a subscript: `[7]`, or `[2, 7]` in a list made of rows.
pub struct Position {
    pub flat: i64,
    /// 0 if the list is not made of rows.
    pub row_length: i64,
}

impl std::fmt::Display for Position {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.row_length {
            0 => write!(f, "[{}]", self.flat),
            length => write!(f, "[{}, {}]", self.flat / length, self.flat % length),
        }
    }
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Topic {
    /// Index into `Faults::wordings`.
    wording: i64,
    row_length: i64,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Check {
    call: u32,
    id: u32,
    topic: Topic,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Header {
    failed_call: u32,
    first_check: u32,
    first_group: u32,
    unused: u32,
}

const CLEAR: Header = Header { failed_call: 0, first_check: 0, first_group: u32::MAX, unused: 0 };

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Record {
    topic: Topic,
    position: i64,
    facts: [i64; 3],
}

#[derive(Default)]
struct Board {
    memory: Option<Arc<Memory>>,
    /// A check has been launched since the board was last read.
    unread: bool,
}

#[derive(Default)]
pub struct Faults {
    /// For calls that only enqueue, then for those that wait: a waiting call returns its own
    /// fault, and leaves a kept one for the next sync.
    boards: [Board; 2],
    /// One entry for each operation and kind of check, so that memory stays flat without a sync.
    wordings: Vec<(&'static str, Explain)>,
    last_id: u32,
}

impl Faults {
    /// A number for a call or a check; never 0.
    pub fn next_id(&mut self) -> u32 {
        self.last_id = self.last_id.checked_add(1).unwrap_or(1);
        self.last_id
    }

    pub fn check(&mut self, operation: &'static str, call: u32, explain: Explain, row_length: i64) -> Check {
        let same = |known: &(&str, Explain)| known.0 == operation && std::ptr::fn_addr_eq(known.1, explain);
        let wording = self.wordings.iter().position(same).unwrap_or_else(|| {
            self.wordings.push((operation, explain));
            self.wordings.len() - 1
        });
        Check { call, id: self.next_id(), topic: Topic { wording: wording as i64, row_length } }
    }

    /// Where a call's checks report.
    pub fn board(&mut self, allocator: &Allocator, waits: bool) -> Result<Arc<Memory>> {
        let board = &mut self.boards[usize::from(waits)];
        board.unread = true;
        if let Some(memory) = &board.memory {
            return Ok(memory.clone());
        }
        let mut bytes = bytemuck::bytes_of(&CLEAR).to_vec();
        bytes.resize(size_of::<Header>() + MOST_GROUPS as usize * size_of::<Record>(), 0);
        Ok(board.memory.insert(allocator.allocate_copy("the fault record", &bytes)?).clone())
    }

    /// Returns the board's first fault, once. Waits for the queue if there can be one.
    pub fn take(&mut self, queue: &Queue, waits: bool) -> Result<()> {
        let board = &mut self.boards[usize::from(waits)];
        let (Some(memory), true) = (board.memory.clone(), board.unread) else { return Ok(()) };
        let header: Header = read(queue, &memory, 0)?;
        if header.first_check == 0 {
            board.unread = false;
            return Ok(());
        }
        let offset = size_of::<Header>() + header.first_group as usize * size_of::<Record>();
        let record: Record = read(queue, &memory, offset)?;
        *board = Board::default();
        let (operation, explain) = self.wordings[record.topic.wording as usize];
        let fault = explain(Position { flat: record.position, row_length: record.topic.row_length }, record.facts);
        if waits {
            return Err(fault);
        }
        Err(Error { kind: fault.kind, ..error!(Value, "an earlier {operation} wrote nothing: {fault}") })
    }

    /// Drops whatever a waiting call that failed for another reason may have left.
    pub fn forget_waiting(&mut self) {
        self.boards[1] = Board::default();
    }
}

fn read<T: Pod>(queue: &Queue, memory: &Memory, offset: usize) -> Result<T> {
    let mut value = T::zeroed();
    HostSpan::lend(bytemuck::bytes_of_mut(&mut value), |into| queue.read(&memory.mem, offset, into))?;
    Ok(value)
}
