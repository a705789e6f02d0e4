//! Calls of one context run side by side, unless one writes what another uses, or both need the
//! OpenCL queue. Those take turns.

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
    pub const QUEUE: Self = Self { space: usize::MAX, addresses: 0..1, writes: true };

    pub fn excludes(&self, other: &Self) -> bool {
        let (here, there) = (&self.addresses, &other.addresses);
        (self.writes || other.writes) && self.space == other.space && here.start < there.end && there.start < here.end
    }
}

#[derive(Default)]
struct Ledger {
    /// The claims of each turn in progress. An empty list is free for the next.
    held: Vec<Vec<Claim>>,
    waiting: usize,
}

#[derive(Default)]
pub struct Turns {
    ledger: Mutex<Ledger>,
    released: Condvar,
}

/// Ends when it is dropped.
pub struct Turn<'a> {
    turns: &'a Turns,
    /// `None` if it has claimed nothing.
    number: Option<usize>,
}

impl Turns {
    /// Waits until all the claims can be had at once.
    pub fn take(&self, claims: impl Iterator<Item = Claim> + Clone) -> Turn<'_> {
        let mut ledger = lock(&self.ledger);
        while ledger.held.iter().flatten().any(|held| claims.clone().any(|claim| claim.excludes(held))) {
            ledger.waiting += 1;
            ledger = self.released.wait(ledger).unwrap_or_else(PoisonError::into_inner);
            ledger.waiting -= 1;
        }
        let number = ledger.held.iter().position(Vec::is_empty).unwrap_or_else(|| {
            ledger.held.push(Vec::new());
            ledger.held.len() - 1
        });
        let held = &mut ledger.held[number];
        claims.for_each(|claim| held.push(claim));
        let number = Some(number).filter(|_| !held.is_empty());
        Turn { turns: self, number }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let Some(number) = self.number else { return };
        let mut ledger = lock(&self.turns.ledger);
        ledger.held[number].clear();
        if ledger.waiting > 0 {
            self.turns.released.notify_all();
        }
    }
}
