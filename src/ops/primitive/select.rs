//! The smallest keys of each list, in order, without sorting the rest. Equal keys come in order of
//! position. A few are picked as the list is read; more are selected from stored keys.

use std::sync::Arc;

use super::sort::{Lists, sort};
use crate::array::memory::Memory;
use crate::array::view::View;
use crate::error::{Result, ensure};
use crate::kernel::declare::{ParameterBlock, Pointer};
use crate::kernel::dtype::{DType, Family};
use crate::kernel::primitive::{
    Bucket, Candidates, ChooseAll, CollectChosen, CountBucket, CountChosen, DIGIT_BITS, Digit, KeyHalves, MOST_PICKED,
    MergePicks, NarrowBucket, Picking, PositivesCheck, RankedOutput, SELECT, TakeWinners, WINNERS,
};
use crate::kernel::program::Variant;
use crate::kernel::sample::Order;
use crate::kernel::shared::{Divisor, FAULT_GROUPS, Grid, Region, Shares};
use crate::layout::grid::{bits_for, div_up};
use crate::layout::path::{Fit, Path};
use crate::layout::space::Space;
use crate::runtime::call::Call;
use crate::runtime::zeros::Zeros;

/// Lists hold fewer keys than this, which kernels count in 32 bits.
pub const LIST_LIMIT: i64 = 1 << 32;
/// Lists have their keys stored together until those are this many.
const STORED_KEYS: i64 = 1 << 23;
const BUCKET_WORDS: i64 = size_of::<Bucket>() as i64 / 8;

/// Checks that x has an order, and says how its elements become keys.
pub fn order_of(x: &View, largest: bool) -> Result<Order> {
    ensure!(x.dtype.family() <= Family::Float, Type("x"), "x has type {}, which has no order", x.dtype);
    let infinity = x.dtype.infinity().unwrap_or(0);
    let sign = u64::from(x.dtype.family() == Family::Signed) << 63;
    Ok(Order { infinity, is_bool: (x.dtype == DType::Bool).into(), flipped: if largest { !sign } else { sign } })
}

/// Checks an array that is worked on along its last axis, and gives the length of that.
pub fn list_length(x: &View) -> Result<i64> {
    x.expect_rank(1.., "(..., n)")?;
    let n = x.shape[x.rank() - 1];
    ensure!(n < LIST_LIMIT, Value, "{} has {n} elements in a row; the limit is 2^32 - 1", x.name);
    Ok(n)
}

/// Each list as a matrix of one row, so that a stack of them may have any strides.
pub fn as_lists<'a>(view: &View<'a>) -> View<'a> {
    view.with_axis(view.rank() - 1, 1)
}

/// The space's views are `as_lists`: the index, the elements, and perhaps the values. Each list has
/// `count` elements.
pub fn ranked<'a>(space: &Space<'a>, count: i64, skipped: i64, value_size: i64) -> RankedOutput<'a> {
    let grid = Grid::of_elements(space);
    let wanted = skipped + space.column.extent;
    let index = space.indexes(0);
    let x = space.operand(1);
    let values = space.operand(if value_size > 0 { 2 } else { 0 });
    RankedOutput { grid, first: 0, count, skipped, wanted, index, x, values, value_size }
}

pub fn picks(call: &Call, count: i64, wanted: i64) -> bool {
    let [times, longer_than] = call.tuning.figures.picked_list;
    call.takes(Path::PickBest, Fit::of(wanted <= MOST_PICKED, count >= times * wanted && count > longer_than))
}

pub fn check_positives(call: &Call, positives_check: PositivesCheck) -> Result<()> {
    call.launch_groups(&call.tuning.only(&WINNERS), positives_check.shares.per_list(), &positives_check)
}

/// The best of each share of each list (best.cl).
pub struct Picks {
    lists: i64,
    tasks: Shares,
    shares: Shares,
    wanted: i64,
    pairs: Arc<Memory>,
}

impl Picks {
    pub fn new(call: &mut Call, lists: i64, count: i64, wanted: i64) -> Result<Self> {
        // Each share ends with a sort, so a GPU takes only half as many as would fill it.
        let shares = Shares::even(call.tuning, lists << u8::from(call.tuning.is_gpu()), count);
        let tasks = Shares::of_tasks(call.tuning, lists * shares.per_list(), count.min(shares.each));
        Ok(Self { lists, tasks, shares, wanted, pairs: call.scratch(&[tasks.count, wanted], 16)? })
    }

    fn picking(&self) -> Picking<'_> {
        Picking { tasks: self.tasks, shares: self.shares, wanted: self.wanted, pairs: self.pairs.pointer() }
    }

    pub fn pick<'s, Block: ParameterBlock>(
        &'s self,
        call: &Call,
        variant: &Variant,
        block: impl FnOnce(Picking<'s>) -> Block,
    ) -> Result<()> {
        call.launch_groups(variant, self.tasks.per_list(), &block(self.picking()))
    }

    /// Writes out the winners, if there is no positives_check or it is met.
    pub fn finish(&self, call: &Call, ranked: RankedOutput, positives_check: Option<PositivesCheck>) -> Result<()> {
        let saves_a_launch = call.tuning.is_gpu() && self.lists <= FAULT_GROUPS as i64 && positives_check.is_some();
        if self.shares.per_list() == 1 && !saves_a_launch {
            positives_check.map_or(Ok(()), |positives_check| check_positives(call, positives_check))?;
            let keys = KeyHalves { high: Pointer::UNUSED, low: Pointer::UNUSED, wide: 1 };
            let sorted = Lists { memory: self.pairs.clone(), lists: self.lists, count: self.wanted, pairs: true };
            return take_winners(call, &sorted, keys, None, ranked);
        }
        let rows = positives_check.map_or(0, |positives_check| positives_check.shares.count);
        let none = PositivesCheck { check: call.no_check(), shares: self.shares, surveys: Region::UNUSED, needed: 0 };
        let positives_check =
            PositivesCheck { shares: Shares::of_size(rows, rows.max(1)), ..positives_check.unwrap_or(none) };
        let merging = MergePicks { gate: call.gate(), positives_check, picking: self.picking(), ranked };
        call.launch_groups(&call.tuning.only(&WINNERS), self.lists, &merging)
    }
}

/// How much of each key decides.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KeyBits {
    High,
    /// The low half settles ties, of which there are only a few.
    NearlyHigh,
    All,
}

/// `store` launches a kernel that stores the keys of some of the lists, given their range.
pub fn smallest(
    call: &mut Call,
    [lists, count]: [i64; 2],
    bits: KeyBits,
    ranked: RankedOutput,
    store: impl Fn(&Call, std::ops::Range<i64>, KeyHalves) -> Result<()>,
) -> Result<()> {
    let together = div_up(STORED_KEYS, count).min(lists);
    let high = call.scratch(&[together, count], 4)?;
    let low = call.scratch(&[together, count], if bits == KeyBits::High { 0 } else { 4 })?;
    let keys = KeyHalves { high: high.pointer(), low: low.pointer(), wide: (bits == KeyBits::All).into() };
    for first in (0..lists).step_by(together as usize) {
        let batch = together.min(lists - first);
        store(call, first..first + batch, keys)?;
        let chosen = choose(call, keys, batch, count, ranked.wanted)?;
        let sorted = sort(call, chosen, if bits == KeyBits::All { 0..64 } else { 32..64 })?;
        take_winners(
            call,
            &sorted,
            keys,
            (bits == KeyBits::NearlyHigh).then_some(count),
            RankedOutput { first, ..ranked },
        )?;
    }
    Ok(())
}

/// `ties` is the length of the lists, if their low halves are to settle ties.
fn take_winners(call: &Call, sorted: &Lists, keys: KeyHalves, ties: Option<i64>, ranked: RankedOutput) -> Result<()> {
    let shares = Shares::for_check(call.tuning, sorted.lists * sorted.count);
    let taking = TakeWinners {
        gate: call.gate(),
        shares,
        capacity: Divisor::new(sorted.count),
        entries: sorted.memory.pointer(),
        keys,
        settles_ties: ties.is_some().into(),
        count: ties.unwrap_or(0),
        ranked,
    };
    call.launch_groups(&call.tuning.only(&WINNERS), shares.per_list(), &taking)
}

/// Gives lists of entries that hold the `wanted` smallest.
fn choose(call: &mut Call, keys: KeyHalves, lists: i64, count: i64, wanted: i64) -> Result<Lists> {
    let tuning = call.tuning;
    let variant = call.tuning.only(&SELECT);
    let pairs = keys.wide != 0;
    // A little slack lets the search stop after two or three digits.
    let capacity = (wanted + wanted / 16 + 16).min(count);
    let memory = call.scratch(&[lists, capacity], if pairs { 16 } else { 8 })?;
    if capacity == count {
        let grid = Grid::of_matrix(tuning, lists, count, 1);
        call.launch(&variant, grid.tiles, &ChooseAll { grid, keys, chosen: memory.pointer() })?;
        return Ok(Lists { memory, lists, count, pairs });
    }
    let shares = Shares::even(tuning, lists, count);
    let buckets = Zeros::new(call, lists * BUCKET_WORDS)?;
    let candidates = Candidates { shares, keys, buckets: buckets.region() };
    let groups = lists * shares.per_list();
    let digit_bits = bits_for(count).min(DIGIT_BITS);
    let lowest_bit = if pairs { 0 } else { 32 };
    let tallies = Zeros::new(call, lists << (digit_bits - 1))?;
    for top in (lowest_bit + 1..=64).rev().step_by(digit_bits as usize) {
        let shift = (top - digit_bits).max(lowest_bit);
        let counts = tallies.region();
        let digit = Digit { shift, values: 1 << (top - shift) };
        call.launch_groups(&variant, groups, &CountBucket { candidates, digit, counts })?;
        let narrowing = NarrowBucket { digit, wanted, capacity, buckets: candidates.buckets, counts };
        call.launch_groups(&variant, lists, &narrowing)?;
    }
    let counts = call.scratch(&[groups], 8)?;
    if shares.per_list() > 1 {
        call.launch_groups(&variant, groups, &CountChosen { candidates, counts: counts.pointer() })?;
    }
    let collecting = CollectChosen { candidates, capacity, counts: counts.pointer(), chosen: memory.pointer() };
    call.launch_groups(&variant, groups, &collecting)?;
    Ok(Lists { memory, lists, count: capacity, pairs })
}
