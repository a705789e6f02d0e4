//! The smallest keys of each list, in order, without sorting the rest.

use std::sync::Arc;

use super::scan;
use super::sort::{Lists, sort};
use crate::array::memory::Memory;
use crate::error::Result;
use crate::kernel::primitive::{
    Bucket, Candidates, ChooseAll, CollectChosen, CountBucket, CountChosen, DIGIT_BITS, Digit, NarrowBucket, SELECT,
};
use crate::kernel::shared::{Grid, Shares};
use crate::layout::grid::bits_for;
use crate::runtime::call::Call;

/// Lists hold fewer keys than this, which kernels count in 32 bits.
pub const LIST_LIMIT: i64 = 1 << 32;

const BUCKET_WORDS: i64 = size_of::<Bucket>() as i64 / 8;

/// Gives lists of (key, position) pairs, each of which opens with the `wanted` smallest of its
/// `count` 64-bit keys in ascending order. Equal keys come in order of position.
pub fn smallest(call: &mut Call, keys: &Memory, lists: i64, count: i64, wanted: i64) -> Result<Lists> {
    let (tuning, variant) = (call.tuning, call.tuning.only(&SELECT));
    // A little slack lets the search stop after two or three digits.
    let capacity = (wanted + wanted / 16 + 16).min(count);
    let chosen = call.scratch(&[lists, capacity], 16)?;
    if capacity == count {
        let grid = Grid::of_matrix(tuning, lists, count, 1);
        call.launch(&variant, grid.tiles, &ChooseAll { grid, keys: keys.pointer(), chosen: chosen.pointer() })?;
    } else {
        let shares = Shares::even(tuning, lists, count);
        let groups = lists * shares.per_list();
        let buckets = find_buckets(call, keys, lists, shares, wanted, capacity)?;
        let counts = scan::allocate(call, groups)?;
        let candidates = Candidates { shares, keys: keys.pointer(), buckets: buckets.pointer() };
        call.launch_groups(&variant, groups, &CountChosen { candidates, counts: counts.pointer() })?;
        scan::scan(call, &counts, groups)?;
        // The places that stay free sort last.
        call.fill(&chosen, 2 * lists * capacity, u64::MAX)?;
        let collecting = CollectChosen { candidates, capacity, counts: counts.pointer(), chosen: chosen.pointer() };
        call.launch_groups(&variant, groups, &collecting)?;
    }
    sort(call, Lists { memory: chosen, lists, count: capacity, pairs: true }, 0..64)
}

fn find_buckets(
    call: &mut Call,
    keys: &Memory,
    lists: i64,
    shares: Shares,
    wanted: i64,
    capacity: i64,
) -> Result<Arc<Memory>> {
    let variant = call.tuning.only(&SELECT);
    let digit_bits = bits_for(shares.count).min(DIGIT_BITS);
    let buckets = call.scratch(&[lists, BUCKET_WORDS], 8)?;
    let counts = call.scratch(&[lists, 1 << digit_bits], 4)?;
    call.fill(&buckets, lists * BUCKET_WORDS, 0)?;
    call.fill(&counts, lists << (digit_bits - 1), 0)?;
    let (candidates, counts) =
        (Candidates { shares, keys: keys.pointer(), buckets: buckets.pointer() }, counts.pointer());
    for top in (1..=64i64).rev().step_by(digit_bits as usize) {
        let shift = (top - digit_bits).max(0);
        let digit = Digit { shift, values: 1 << (top - shift) };
        call.launch_groups(&variant, lists * shares.per_list(), &CountBucket { candidates, digit, counts })?;
        call.launch_groups(
            &variant,
            lists,
            &NarrowBucket { digit, wanted, capacity, buckets: candidates.buckets, counts },
        )?;
    }
    Ok(buckets)
}
