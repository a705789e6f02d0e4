//! Exclusive prefix sums of 64-bit integers.

use std::sync::Arc;

use crate::array::memory::Memory;
use crate::error::Result;
use crate::kernel::primitive::{SCAN, Scan, SumShares};
use crate::kernel::shared::Shares;
use crate::runtime::call::Call;

/// Memory for `count` values and their total.
pub fn allocate(call: &mut Call, count: i64) -> Result<Arc<Memory>> {
    call.scratch(&[count + 1], 8)
}

/// Replaces each value by the sum of those before it, and puts the total after the last.
pub fn scan(call: &mut Call, values: &Memory, count: i64) -> Result<()> {
    let variant = call.tuning.only(&SCAN);
    let shares = Shares::even(call.tuning, 1, count);
    let totals = call.scratch(&[shares.per_list()], 8)?;
    let scan = Scan { shares, values: values.pointer(), totals: totals.pointer() };
    // Nothing comes after the last share, so nothing needs its total.
    call.launch_groups(&variant, shares.per_list() - 1, &SumShares { scan })?;
    scan_summed(call, values, shares, &totals)
}

/// The same, where some kernel has left each share's sum in `totals`.
pub fn scan_summed(call: &Call, values: &Memory, shares: Shares, totals: &Memory) -> Result<()> {
    let scan = Scan { shares, values: values.pointer(), totals: totals.pointer() };
    call.launch_groups(&call.tuning.only(&SCAN), shares.per_list(), &scan)
}
