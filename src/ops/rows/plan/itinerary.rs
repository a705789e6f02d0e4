//! Finds the runs in a list of row moves. Needs no device.

use std::ops::Range;

use crate::error::{Result, collect, push};
use crate::kernel::rows::{Leg, ListedMove, MOVES_PER_BOOKMARK};

/// A run's description is as large as four listed moves.
const SHORTEST_RUN: usize = 4;

/// Pairs a row of the flat array (a gather's output, a scatter's source) with a row of a matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Move {
    pub matrix: i64,
    pub row: i64,
    pub flat: i64,
}

impl Leg {
    pub fn len(&self) -> i64 {
        self.end - self.begin
    }

    pub fn is_run(&self) -> bool {
        self.listed < 0
    }
}

/// Moves in order of matrix, so that any range of matrices is a range of moves.
#[derive(Clone, Debug, Default)]
pub struct Itinerary {
    pub legs: Vec<Leg>,
    pub list: Vec<ListedMove>,
}

impl Itinerary {
    /// `moves` are in order of matrix.
    pub fn new(moves: &[Move]) -> Result<Self> {
        let mut itinerary = Self::default();
        for mut rest in moves.chunk_by(|a, b| a.matrix == b.matrix) {
            let mut listing = false;
            while let Some(&first) = rest.first() {
                let step = |pair: &[Move]| (pair[1].flat - pair[0].flat, pair[1].row - pair[0].row);
                let steps = rest.windows(2).next().map_or((1, 1), step);
                let length = 1 + rest.windows(2).take_while(|pair| step(pair) == steps).count();
                // A short tail is a run too, unless it can join the list before it.
                listing = length < SHORTEST_RUN && (listing || length < rest.len());
                if listing {
                    itinerary.push_listed(first)?;
                } else {
                    itinerary.push(first, length as i64, steps, -1)?;
                }
                rest = &rest[if listing { 1 } else { length }..];
            }
        }
        Ok(itinerary)
    }

    fn push(
        &mut self,
        Move { matrix, row, flat }: Move,
        length: i64,
        (flat_step, row_step): (i64, i64),
        listed: i64,
    ) -> Result<()> {
        let begin = self.legs.last().map_or(0, |last| last.end);
        push(&mut self.legs, Leg { begin, end: begin + length, matrix, listed, flat, flat_step, row, row_step })
    }

    fn push_listed(&mut self, next: Move) -> Result<()> {
        match self.legs.last_mut() {
            Some(last) if !last.is_run() && last.matrix == next.matrix => last.end += 1,
            _ => self.push(next, 1, (0, 0), self.list.len() as i64)?,
        }
        push(&mut self.list, ListedMove { flat: next.flat, row: next.row })
    }

    /// In bytes, which is also roughly what running it costs beyond the data.
    pub fn size(&self) -> usize {
        size_of_val(&*self.legs) + size_of_val(&*self.list)
    }

    /// The leg of every `MOVES_PER_BOOKMARK`th move, from which a kernel searches on.
    pub fn bookmarks(&self) -> Result<Vec<i64>> {
        let moves = 0..self.legs.last().map_or(0, |last| last.end);
        collect(moves.step_by(MOVES_PER_BOOKMARK).map(|at| self.legs.partition_point(|leg| leg.end <= at) as i64))
    }

    pub fn legs_on(&self, matrices: Range<i64>) -> &[Leg] {
        let from = |matrix| self.legs.partition_point(|leg| leg.matrix < matrix);
        &self.legs[from(matrices.start)..from(matrices.end)]
    }
}
