//! Turns an index into the lists of moves of a gather and a scatter. Needs no device.

use super::move_list::{Move, MoveList};
use crate::error::{Result, collect, error, try_collect};
use crate::kernel::rows::{Negative, ZEROS};
use crate::ops::rows::index::out_of_range;
use crate::runtime::fault::Position;

pub struct Schedule {
    pub entries: i64,
    pub skipped: i64,
    pub gather: MoveList,
    /// Keeps only the last of duplicates, as a copy does.
    pub scatter: MoveList,
    /// If some row is named twice: every move, in order of matrix, row and flat row.
    pub with_duplicates: Option<Vec<Move>>,
}

/// `index` holds rows of one matrix, or with `pairs`, matrices and rows by turns.
fn checked_moves(index: &[i64], pairs: bool, heights: &[i64], negative: Negative) -> Result<Vec<Move>> {
    let width = if pairs { 2 } else { 1 };
    let check = |(flat, entry): (i64, &[i64])| {
        let (matrix, row) = if pairs { (entry[0], entry[1]) } else { (0, entry[0]) };
        let position = |column| Position { flat: flat * width + column, row_length: if pairs { 2 } else { 0 } };
        if (matrix < 0 || row < 0) && matches!(negative, Negative::Skip | Negative::Zero) {
            return Ok(Move { matrix: ZEROS, row: 0, flat });
        }
        let count = heights.len() as i64;
        if !(0..count).contains(&matrix) {
            let at = position(0);
            let error = error!(Index("index"), "index{at} is {matrix}, which is out of range for {count} matrices");
            return Err(error.at(at.coordinates()));
        }
        let height = heights[matrix as usize];
        let wrapped = if row < 0 && negative == Negative::Wrap { row + height } else { row };
        if !(0..height).contains(&wrapped) {
            return Err(out_of_range(position(width - 1), [row, height, 0]));
        }
        Ok(Move { matrix, row: wrapped, flat })
    };
    try_collect((0..).zip(index.chunks_exact(width as usize)).map(check))
}

pub fn schedule(index: &[i64], pairs: bool, heights: &[i64], negative: Negative) -> Result<Schedule> {
    let mut moves = checked_moves(index, pairs, heights, negative)?;
    let entries = moves.len() as i64;
    moves.sort_unstable_by_key(|next| (next.matrix, next.flat));
    let skipped = moves.partition_point(|next| next.matrix == ZEROS);
    let gather = MoveList::new(&moves[if negative == Negative::Zero { 0 } else { skipped }..])?;

    moves.drain(..skipped);
    moves.sort_unstable();
    let clusters = moves.chunk_by(|a, b| (a.matrix, a.row) == (b.matrix, b.row));
    let mut last = collect(clusters.map(|cluster| cluster[cluster.len() - 1]))?;
    // The inverse writes in order of address, so it wins unless it breaks up the runs.
    let inverse = MoveList::new(&last)?;
    last.sort_unstable_by_key(|next| (next.matrix, next.flat));
    let scatter = std::cmp::min_by_key(inverse, MoveList::new(&last)?, MoveList::size);
    let with_duplicates = (last.len() < moves.len()).then_some(moves);
    Ok(Schedule { entries, skipped: skipped as i64, gather, scatter, with_duplicates })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;

    /// Finds each move the way plan.cl does.
    fn replay(move_list: &MoveList) -> Vec<Move> {
        let search_hints = move_list.search_hints().unwrap();
        let find = |at: i64| {
            let from = &move_list.ranges[search_hints[at as usize / 16] as usize..];
            let range = from.iter().find(|range| at < range.end).unwrap();
            let i = at - range.begin;
            let [flat, row] = match range.is_run() {
                true => [range.flat + i * range.flat_step, range.row + i * range.row_step],
                false => {
                    [move_list.list[(range.listed + i) as usize].flat, move_list.list[(range.listed + i) as usize].row]
                }
            };
            Move { matrix: range.matrix, row, flat }
        };
        (0..move_list.ranges.last().map_or(0, |last| last.end)).map(find).collect()
    }

    const HEIGHT: i64 = 40;

    /// Stretches of one matrix (or -1) and one step, as real indexes have, down to single entries.
    fn any_pairs() -> impl Strategy<Value = Vec<[i64; 2]>> {
        let stretch = (-1..4i64, 0..HEIGHT, -2..4i64, 1..12i64).prop_map(|(matrix, first, step, length)| {
            (0..length).map(|i| [matrix, (first + i * step).rem_euclid(HEIGHT)]).collect::<Vec<_>>()
        });
        prop::collection::vec(stretch, 0..12).prop_map(|stretches| stretches.concat())
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(2000))]

        #[test]
        fn any_plan_equals_the_naive_loop(pairs in any_pairs(), zero: bool) {
            let negative = if zero { Negative::Zero } else { Negative::Skip };
            let plan = schedule(pairs.as_flattened(), true, &[HEIGHT; 4], negative).unwrap();
            let mut gathered = Vec::new();
            let mut scattered = BTreeMap::<_, Vec<_>>::new();
            for (flat, &[matrix, row]) in (0..).zip(&pairs) {
                if matrix >= 0 {
                    gathered.push((flat, Some((matrix, row))));
                    scattered.entry((matrix, row)).or_default().push(Move { matrix, row, flat });
                } else if zero {
                    gathered.push((flat, None));
                }
            }

            let source = |m: Move| (m.flat, (m.matrix != ZEROS).then_some((m.matrix, m.row)));
            let mut planned: Vec<_> = replay(&plan.gather).into_iter().map(source).collect();
            planned.sort();
            prop_assert_eq!(planned, gathered);

            let mut copied = replay(&plan.scatter);
            copied.sort();
            prop_assert_eq!(&copied, &scattered.values().map(|terms| *terms.last().unwrap()).collect::<Vec<_>>());
            prop_assert_eq!(plan.with_duplicates.unwrap_or(copied), scattered.into_values().flatten().collect::<Vec<_>>());
        }
    }

    #[test]
    fn skipped_ends_are_trimmed_and_a_stride_is_one_run() {
        let plan = schedule(&[-1, -1, 9, 6, 3, 0, -1], false, &[10], Negative::Skip).unwrap();
        let [range] = plan.gather.ranges[..] else { panic!("{:?}", plan.gather) };
        assert_eq!((range.flat, range.len(), range.row, range.row_step, range.is_run()), (2, 4, 9, -3, true));
    }

    #[test]
    fn a_scatter_is_inverted_to_write_in_order() {
        let plan = schedule(&[2, 0, 4, 1, 3], false, &[5], Negative::Error).unwrap();
        assert!(replay(&plan.scatter).iter().map(|next| next.row).eq(0..5));
    }
}
