//! A stable sort of equally long lists, by a range of each entry's key bits.

use std::ops::Range;
use std::sync::Arc;

use super::scan;
use crate::call::Call;
use crate::dtype::DType;
use crate::error::Result;
use crate::grid::{Grid, Shares, bits_for, div_up};
use crate::memory::Memory;
use crate::program::{PLAIN, Program, sources};
use crate::space::Space;
use crate::view::View;

pub static SORT: Program = Program {
    name: "sort",
    source: sources!("shared/grid", "shared/group", "shared/sort"),
    modes: &["WORDS", "PAIRS"],
    ..PLAIN
};

/// The entries that a work-item of the gpu profile moves.
const PER_ITEM: i64 = 8;

#[derive(Clone)]
pub struct Lists {
    pub memory: Arc<Memory>,
    pub lists: i64,
    pub count: i64,
    /// An entry is a 64-bit key and a payload, not just the key.
    pub pairs: bool,
}

/// Key bits above `bits` must be zero. The unsorted lists are used up.
pub fn sort(call: &mut Call, unsorted: Lists, bits: Range<i64>) -> Result<Lists> {
    let Lists { memory: mut from, lists, count, pairs } = unsorted.clone();
    if count < 2 || bits.is_empty() {
        return Ok(unsorted);
    }
    let tuning = call.tuning;
    let variant = SORT.variant(tuning, DType::U64, if pairs { "PAIRS" } else { "WORDS" }, false);
    let mut to = call.scratch(&[lists, count], if pairs { 16 } else { 8 })?;
    if count <= tuning.pick(256, if lists == 1 { 256 } else { 64 }) {
        let grid = Grid::of_pieces(tuning, &Space::batched(&[&View::absent(&[lists, count])]), 1, count);
        call.launch(variant, "rank_entries", grid.tiles, &[&grid, &bits.start, &from, &to])?;
        return Ok(Lists { memory: to, ..unsorted });
    }

    let shares = tuning.pick(Shares::of_size(count, PER_ITEM * tuning.group), Shares::even(tuning, lists, count));
    let groups = lists * shares.per_list();
    // Short lists would spend more on the counts of wide digits than on their entries.
    let passes = div_up(bits.end - bits.start, tuning.pick(8, 11).min(bits_for(count)));
    let digit_bits = div_up(bits.end - bits.start, passes);
    let digits = 1i64 << digit_bits;
    let counts = scan::allocate(call, groups * digits)?;
    for shift in bits.step_by(digit_bits as usize) {
        call.launch_groups(variant, "count_digits", groups, &[&shares, &shift, &digits, &from, &counts])?;
        scan::scan(call, &counts, groups * digits)?;
        call.launch_groups(variant, "move_entries", groups, &[&shares, &shift, &digits, &from, &counts, &to])?;
        std::mem::swap(&mut from, &mut to);
    }
    Ok(Lists { memory: from, ..unsorted })
}
