//! Checking row indexes on the device, and clustering them by row.

use crate::array::view::View;
use crate::error::{Error, Result, error};
use crate::kernel::declare::Pointer;
use crate::kernel::dtype::DType;
use crate::kernel::rows::{CHECK_INDEXES, CheckIndexes, RowIndex};
use crate::kernel::shared::Shares;
use crate::ops::primitive::clusters::{Clusters, entry_layout};
use crate::runtime::call::Call;
use crate::runtime::fault::Position;

pub fn out_of_range(position: Position, [value, height, _]: [i64; 3]) -> Error {
    error!(Index, "index{position} is {value}, which is out of range for {height} rows")
}

pub fn expect_index(index: &View) -> Result<()> {
    index.expect_type(DType::INDEXES)?;
    index.expect_rank(1..=1, "(n,)")
}

pub fn check_indexes(call: &mut Call, index: RowIndex, count: i64) -> Result<()> {
    // One index, however often it is repeated, needs one look.
    check_into(call, index, if index.list.step == 0 { count.min(1) } else { count }, None)
}

/// Checks the indexes, and clusters their positions by row.
pub fn cluster_indexes(call: &mut Call, index: RowIndex, count: i64) -> Result<Clusters> {
    let layout = entry_layout(count, index.height, count)?;
    let entries = call.scratch(&[count], 8)?;
    check_into(call, index, count, Some((entries.pointer(), layout.position_bits)))?;
    Clusters::sorted(call, entries, 1, layout)
}

#[inline(always)]
fn check_into(call: &mut Call, index: RowIndex, count: i64, kept: Option<(Pointer<u64>, i64)>) -> Result<()> {
    let (check, shares) = (call.check(out_of_range, 0)?, Shares::for_check(call.tuning, count));
    let (entries, position_bits) = kept.unwrap_or((Pointer::UNUSED, 0));
    let checking = CheckIndexes { check, shares, index, keep: kept.is_some().into(), position_bits, entries };
    call.launch_groups(&call.tuning.only(&CHECK_INDEXES), shares.per_list(), &checking)
}
