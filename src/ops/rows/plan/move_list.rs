//! Finds the runs in a list of row moves. Needs no device.

use std::ops::Range;

use crate::error::{Result, collect, push};
use crate::kernel::rows::{ListedMove, MOVES_PER_HINT, MoveRange};

/// A run's description is as large as four listed moves.
const SHORTEST_RUN: usize = 4;

/// Pairs a row of the flat array (a gather's output, a scatter's source) with a row of a matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Move {
    pub matrix: i64,
    pub row: i64,
    pub flat: i64,
}

impl MoveRange {
    pub fn len(&self) -> i64 {
        self.end - self.begin
    }

    pub fn is_run(&self) -> bool {
        self.listed < 0
    }
}

/// Moves in order of matrix, so that any range of matrices is a range of moves.
#[derive(Clone, Debug, Default)]
pub struct MoveList {
    pub ranges: Vec<MoveRange>,
    pub list: Vec<ListedMove>,
}

impl MoveList {
    /// `moves` are in order of matrix.
    pub fn new(moves: &[Move]) -> Result<Self> {
        let mut move_list = Self::default();
        for mut rest in moves.chunk_by(|a, b| a.matrix == b.matrix) {
            let mut listing = false;
            while let Some(&first) = rest.first() {
                let step = |pair: &[Move]| (pair[1].flat - pair[0].flat, pair[1].row - pair[0].row);
                let steps = rest.windows(2).next().map_or((1, 1), step);
                let length = 1 + rest.windows(2).take_while(|pair| step(pair) == steps).count();
                // A short tail is a run too, unless it can join the list before it.
                listing = length < SHORTEST_RUN && (listing || length < rest.len());
                if listing {
                    move_list.push_listed(first)?;
                } else {
                    move_list.push(first, length as i64, steps, -1)?;
                }
                rest = &rest[if listing { 1 } else { length }..];
            }
        }
        Ok(move_list)
    }

    fn push(
        &mut self,
        Move { matrix, row, flat }: Move,
        length: i64,
        (flat_step, row_step): (i64, i64),
        listed: i64,
    ) -> Result<()> {
        let begin = self.ranges.last().map_or(0, |last| last.end);
        push(&mut self.ranges, MoveRange { begin, end: begin + length, matrix, listed, flat, flat_step, row, row_step })
    }

    fn push_listed(&mut self, next: Move) -> Result<()> {
        match self.ranges.last_mut() {
            Some(last) if !last.is_run() && last.matrix == next.matrix => last.end += 1,
            _ => self.push(next, 1, (0, 0), self.list.len() as i64)?,
        }
        push(&mut self.list, ListedMove { flat: next.flat, row: next.row })
    }

    /// In bytes, which is also roughly what running it costs beyond the data.
    pub fn size(&self) -> usize {
        size_of_val(&*self.ranges) + size_of_val(&*self.list)
    }

    /// The range of every `MOVES_PER_HINT`th move, from which a kernel searches on.
    pub fn search_hints(&self) -> Result<Vec<i64>> {
        let moves = 0..self.ranges.last().map_or(0, |last| last.end);
        collect(moves.step_by(MOVES_PER_HINT).map(|at| self.ranges.partition_point(|range| range.end <= at) as i64))
    }

    pub fn ranges_on(&self, matrices: Range<i64>) -> &[MoveRange] {
        let from = |matrix| self.ranges.partition_point(|range| range.matrix < matrix);
        &self.ranges[from(matrices.start)..from(matrices.end)]
    }
}
