//! A stable sort of equally long lists, by a range of each entry's key bits.

use crate::layout::path::{Fit, Path};
use std::ops::Range;
use std::sync::Arc;

use crate::array::memory::Memory;
use crate::error::Result;
use crate::kernel::dtype::DType;
use crate::kernel::primitive::{
    Digit, MoveEntries, PAIRS, Pass, RANKS, SORT, SORT_PER_ITEM, ScanCounts, SortShortLists, WORDS,
};
use crate::kernel::program::Variant;
use crate::kernel::shared::{Divisor, Grid, Region, Shares};
use crate::layout::grid::{bits_for, div_up};
use crate::runtime::call::Call;
use crate::runtime::zeros::Zeros;

#[derive(Clone)]
pub struct Lists {
    pub memory: Arc<Memory>,
    pub lists: i64,
    pub count: i64,
    /// An entry is a 64-bit key and a position, not one word that holds both.
    pub pairs: bool,
}

fn variant(call: &Call, lists: &Lists) -> Variant {
    call.tuning.variant(&SORT, DType::U64, if lists.pairs { PAIRS } else { WORDS }, false)
}

/// Whether one launch sorts lists of `count` entries by these bits.
pub fn is_short(call: &Call, count: i64, bits: &Range<i64>) -> bool {
    let figures = call.tuning.figures;
    let longest = figures.short_list[usize::from(bits.end - bits.start > 2 * figures.sort_digit_bits)];
    // The radix sort needs at least one bit, of at least two entries.
    count < 2 || call.takes(Path::ShortSort, Fit::when(count <= longest))
}

/// Key bits above `bits` must be zero, and equal keys in order of position. The unsorted lists are
/// used up.
pub fn sort(call: &mut Call, unsorted: Lists, bits: Range<i64>) -> Result<Lists> {
    let Lists { lists, count, pairs, .. } = unsorted;
    if count < 2 || bits.is_empty() {
        return Ok(unsorted);
    }
    if !is_short(call, count, &bits) {
        return Radix::new(call, unsorted, bits)?.sort(call, false);
    }
    let sorted = call.scratch(&[lists, count], if pairs { 16 } else { 8 })?;
    let grid = Grid::of_lists(call.tuning, lists, count, 4 * bits_for(count));
    let sorting =
        SortShortLists { grid, shift: bits.start, entries: unsorted.memory.pointer(), sorted: sorted.pointer() };
    let groups = if call.tuning.is_gpu() { div_up(lists, RANKS >> bits_for(count)) } else { grid.tiles };
    call.launch_groups(&variant(call, &unsorted), groups, &sorting)?;
    Ok(Lists { memory: sorted, ..unsorted })
}

/// A radix sort that is about to start.
pub struct Radix {
    unsorted: Lists,
    bits: Range<i64>,
    digit_bits: i64,
    shares: Shares,
    is_scanned: bool,
    counts: Arc<Memory>,
}

impl Radix {
    pub fn new(call: &mut Call, unsorted: Lists, bits: Range<i64>) -> Result<Self> {
        let tuning = call.tuning;
        let Lists { lists, count, .. } = &unsorted;
        let shares = match tuning.is_gpu() {
            true => Shares::of_size(*count, SORT_PER_ITEM * call.group_size(&variant(call, &unsorted))?),
            false => Shares::even(tuning, *lists, *count),
        };
        // Short lists would spend more on the counts of wide digits than on their entries.
        let passes = div_up(bits.end - bits.start, tuning.figures.sort_digit_bits.min(bits_for(*count)));
        let digit_bits = div_up(bits.end - bits.start, passes);
        let is_scanned = shares.per_list() << digit_bits > tuning.figures.counts_per_entry * shares.each;
        let counts = call.scratch(&[*lists, (shares.per_list() + i64::from(is_scanned)) << digit_bits], 8)?;
        Ok(Self { unsorted, bits, digit_bits, shares, is_scanned, counts })
    }

    fn digit(&self, shift: i64) -> Digit {
        Digit { shift, values: 1 << (self.bits.end - shift).clamp(1, self.digit_bits) }
    }

    pub fn first_pass(&self) -> Pass<'_> {
        Pass {
            shares: self.shares,
            digit: self.digit(self.bits.start),
            entries: self.unsorted.memory.pointer(),
            counts: Region { words: self.counts.pointer(), first: 0 },
            is_scanned: self.is_scanned.into(),
        }
    }

    /// `is_counted` if whoever made the entries has counted them for the first pass.
    pub fn sort(&self, call: &mut Call, is_counted: bool) -> Result<Lists> {
        let Lists { memory: mut from, lists, count, pairs } = self.unsorted.clone();
        let variant = variant(call, &self.unsorted);
        let first = self.first_pass();
        let mut to = call.scratch(&[lists, count], if pairs { 16 } else { 8 })?;
        let groups = lists * self.shares.per_list();
        let mut counted: Option<Zeros> = None;
        for shift in self.bits.clone().step_by(self.digit_bits as usize) {
            let counts = counted.as_ref().map_or(first.counts, Zeros::region);
            let pass = Pass { digit: self.digit(shift), entries: from.pointer(), counts, ..first };
            if counted.is_none() && !(is_counted && shift == self.bits.start) {
                call.launch_groups(&variant, groups, &pass)?;
            }
            if self.is_scanned {
                // Eight counts fill a cache line.
                let across = call.group_size(&variant)?.min(8).min(pass.digit.values);
                let per_list = Divisor::new(pass.digit.values / across);
                call.launch_groups(&variant, lists * per_list.value, &ScanCounts { pass, across, per_list })?;
            }
            // In a small sort, an atomic for each entry costs less than the launch that it saves.
            let shift = shift + self.digit_bits;
            let words = groups << self.digit_bits;
            let counts_next = !self.is_scanned && shift < self.bits.end && Zeros::are_few(call, words);
            let zeros = counts_next.then(|| Zeros::new(call, words)).transpose()?;
            let next = Pass { digit: self.digit(shift), counts: zeros.as_ref().map_or(counts, Zeros::region), ..pass };
            call.launch_groups(
                &variant,
                groups,
                &MoveEntries { pass, sorted: to.pointer(), counts_next: counts_next.into(), next },
            )?;
            (counted, from, to) = (zeros, to, from);
        }
        Ok(Lists { memory: from, lists, count, pairs })
    }
}
