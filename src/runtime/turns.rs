//! Calls of one context run side by side, unless one writes what another uses, or both need one
//! queue or stream. Those take turns, in order of arrival.

use std::ops::Range;
use std::sync::{Condvar, Mutex, PoisonError};

use crate::backend::process::lock;

#[derive(Clone)]
pub struct Claim {
    pub space: usize,
    pub addresses: Range<i64>,
    pub writes: bool,
}

impl Claim {
    /// The queues of each device are a space of their own, which no memory has.
    pub fn on_queue(device: usize, queue: usize) -> Self {
        Self { space: !device, addresses: queue as i64..queue as i64 + 1, writes: true }
    }

    pub fn excludes(&self, other: &Self) -> bool {
        let here = &self.addresses;
        let there = &other.addresses;
        (self.writes || other.writes) && self.space == other.space && here.start < there.end && there.start < here.end
    }
}

/// A turn that is in progress or awaited. One without claims is free for the next.
#[derive(Default)]
struct Entry {
    arrival: u64,
    claims: Vec<Claim>,
}

#[derive(Default)]
struct Queue {
    entries: Vec<Entry>,
    arrivals: u64,
    waiting: usize,
}

impl Queue {
    /// Those that only wait count too, or a stream of readers would keep a writer out for ever.
    fn is_behind_another(&self, number: usize) -> bool {
        let Entry { arrival, claims } = &self.entries[number];
        let earlier = self.entries.iter().filter(|other| other.arrival < *arrival);
        earlier.flat_map(|other| &other.claims).any(|other| claims.iter().any(|claim| claim.excludes(other)))
    }
}

#[derive(Default)]
pub struct Turns {
    queue: Mutex<Queue>,
    released: Condvar,
}

/// Ends when it is dropped.
pub struct Turn<'a> {
    turns: &'a Turns,
    /// `None` if it has claimed nothing.
    number: Option<usize>,
}

impl Turns {
    /// Waits for all earlier turns that exclude any of the claims.
    pub fn take(&self, claims: impl Iterator<Item = Claim>) -> Turn<'_> {
        let mut queue = lock(&self.queue);
        let Queue { entries, arrivals, .. } = &mut *queue;
        let number = entries.iter().position(|entry| entry.claims.is_empty()).unwrap_or_else(|| {
            entries.push(Entry::default());
            entries.len() - 1
        });
        *arrivals += 1;
        entries[number].arrival = *arrivals;
        entries[number].claims.extend(claims);
        let turn = Turn { turns: self, number: Some(number).filter(|_| !entries[number].claims.is_empty()) };
        while queue.is_behind_another(number) {
            queue.waiting += 1;
            queue = self.released.wait(queue).unwrap_or_else(PoisonError::into_inner);
            queue.waiting -= 1;
        }
        turn
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let Some(number) = self.number else { return };
        let mut queue = lock(&self.turns.queue);
        queue.entries[number].claims.clear();
        if queue.waiting > 0 {
            self.turns.released.notify_all();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_waits_behind_an_earlier_writer_but_a_stranger_does_not() {
        let turns = Turns::default();
        let order = Mutex::new(Vec::new());
        let take = |addresses, writes| turns.take([Claim { space: 0, addresses, writes }].into_iter());
        std::thread::scope(|scope| {
            let reading = take(0..8, false);
            for (earlier, writes) in [true, false].into_iter().enumerate() {
                let order = &order;
                let thread = scope.spawn(move || {
                    let _turn = take(0..8, writes);
                    lock(order).push(writes);
                });
                while lock(&turns.queue).waiting == earlier && !thread.is_finished() {
                    std::thread::yield_now();
                }
            }
            drop((take(8..16, true), reading));
        });
        assert_eq!(*lock(&order), [true, false]);
    }
}
