//! The smallest keys of each list, in order, without sorting the rest.

use std::sync::Arc;

use super::scan;
use super::sort::{Lists, sort};
use crate::call::Call;
use crate::error::Result;
use crate::grid::{Grid, Shares, bits_for};
use crate::memory::Memory;
use crate::program::{PLAIN, Program, sources};
use crate::space::Space;
use crate::view::View;

pub static SELECT: Program =
    Program { name: "select", source: sources!("shared/grid", "shared/group", "shared/select"), ..PLAIN };

/// Lists hold fewer keys than this, which kernels count in 32 bits.
pub const LIST_LIMIT: i64 = 1 << 32;

const BUCKET_WORDS: i64 = 4;

/// Gives lists of (key, position) pairs, each of which opens with the `wanted` smallest of its
/// `count` 64-bit keys in ascending order. Equal keys come in order of position.
pub fn smallest(call: &mut Call, keys: &Arc<Memory>, lists: i64, count: i64, wanted: i64) -> Result<Lists> {
    let (tuning, variant) = (call.tuning, SELECT.only(call.tuning));
    // A little slack lets the search stop after two or three digits.
    let capacity = (wanted + wanted / 16 + 16).min(count);
    let chosen = call.scratch(&[lists, capacity], 16)?;
    if capacity == count {
        let grid = Grid::of_pieces(tuning, &Space::batched(&[&View::absent(&[lists, count])]), 1, 1);
        call.launch(variant, "choose_all", grid.tiles, &[&grid, keys, &chosen])?;
    } else {
        let shares = Shares::even(tuning, lists, count);
        let groups = lists * shares.per_list();
        let buckets = find_buckets(call, keys, lists, shares, wanted, capacity)?;
        let counts = scan::allocate(call, groups)?;
        call.launch_groups(variant, "count_chosen", groups, &[&shares, keys, &buckets, &counts])?;
        scan::scan(call, &counts, groups)?;
        // The places that stay free sort last.
        call.fill(&chosen, 2 * lists * capacity, true)?;
        call.launch_groups(variant, "collect_chosen", groups, &[&shares, &capacity, keys, &buckets, &counts, &chosen])?;
    }
    sort(call, Lists { memory: chosen, lists, count: capacity, pairs: true }, 0..64)
}

fn find_buckets(
    call: &mut Call,
    keys: &Arc<Memory>,
    lists: i64,
    shares: Shares,
    wanted: i64,
    capacity: i64,
) -> Result<Arc<Memory>> {
    let variant = SELECT.only(call.tuning);
    let digit_bits = bits_for(shares.count).min(11);
    let buckets = call.scratch(&[lists, BUCKET_WORDS], 8)?;
    let counts = call.scratch(&[lists, 1 << digit_bits], 4)?;
    call.fill(&buckets, lists * BUCKET_WORDS, false)?;
    call.fill(&counts, lists << (digit_bits - 1), false)?;
    for top in (1..=64i64).rev().step_by(digit_bits as usize) {
        let shift = (top - digit_bits).max(0);
        let digits = 1i64 << (top - shift);
        call.launch_groups(
            variant,
            "count_bucket",
            lists * shares.per_list(),
            &[&shares, &shift, &digits, keys, &buckets, &counts],
        )?;
        call.launch_groups(variant, "narrow_bucket", lists, &[&shift, &digits, &wanted, &capacity, &buckets, &counts])?;
    }
    Ok(buckets)
}
