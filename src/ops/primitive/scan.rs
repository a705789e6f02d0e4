//! Exclusive prefix sums of 64-bit integers.

use std::sync::Arc;

use crate::call::Call;
use crate::error::Result;
use crate::grid::Shares;
use crate::memory::Memory;
use crate::program::{PLAIN, Program, sources};

pub static SCAN: Program = Program { name: "scan", source: sources!("shared/group", "shared/scan"), ..PLAIN };

/// Memory for `count` values and their total.
pub fn allocate(call: &mut Call, count: i64) -> Result<Arc<Memory>> {
    call.scratch(&[count + 1], 8)
}

/// Replaces each value by the sum of those before it, and puts the total after the last.
pub fn scan(call: &mut Call, values: &Arc<Memory>, count: i64) -> Result<()> {
    let (variant, shares) = (SCAN.only(call.tuning), Shares::even(call.tuning, 1, count));
    let totals = call.scratch(&[shares.per_list()], 8)?;
    // Nothing comes after the last share, so nothing needs its total.
    call.launch_groups(variant, "sum_shares", shares.per_list() - 1, &[&shares, values, &totals])?;
    call.launch_groups(variant, "scan_shares", shares.per_list(), &[&shares, values, &totals])
}
