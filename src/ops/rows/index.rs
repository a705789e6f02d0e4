//! Checking row indexes on the device, and clustering them by row.

use crate::error::{Error, Result, error};
use crate::kernel::primitive::{Digit, Pass};
use crate::kernel::rows::{CHECK_INDEXES, CheckIndexes, ListEntries, RowIndex, SortEntries};
use crate::kernel::shared::{FAULT_GROUPS, Region, Shares};
use crate::ops::primitive::clusters::{Clusters, entry_layout, has_one_digit, is_small, key_bits};
use crate::ops::primitive::sort::{self, Lists, Radix};
use crate::runtime::call::Call;
use crate::runtime::fault::{Explain, Position};

pub fn out_of_range(position: Position, [value, height, _]: [i64; 3]) -> Error {
    error!(Index("index"), "index{position} is {value}, which is out of range for {height} rows")
        .at(position.coordinates())
}

/// An index of any shape, as one list.
#[derive(Clone, Copy)]
pub struct Indexing<'a> {
    pub index: RowIndex<'a>,
    pub count: i64,
    /// See `Position`.
    pub row_length: i64,
}

pub fn check_indexes(call: &mut Call, indexing: Indexing) -> Result<()> {
    check_indexes_with(call, indexing, out_of_range)
}

#[inline]
pub fn check_indexes_with(call: &mut Call, indexing: Indexing, explain: Explain) -> Result<()> {
    let Indexing { index, count, row_length } = indexing;
    // One index, however often it is repeated, needs one look.
    let shares = Shares::for_check(call.tuning, if index.list.step == 0 { count.min(1) } else { count });
    let checking = CheckIndexes { check: call.check(explain, row_length)?, shares, index };
    call.launch_groups(&call.tuning.only(&CHECK_INDEXES), shares.per_list(), &checking)
}

/// Checks the indexes, and clusters their positions by row.
pub fn cluster_indexes(
    call: &mut Call,
    Indexing { index, count, row_length }: Indexing,
    explain: Explain,
) -> Result<Clusters> {
    let layout = entry_layout(count, index.height, count)?;
    let variant = call.tuning.only(&CHECK_INDEXES);
    let memory = call.scratch(&[count], 8)?;
    let bits = key_bits(layout);
    let check = call.check(explain, row_length)?;
    let shares = Shares::for_check(call.tuning, count);
    let no_pass = Pass {
        shares,
        digit: Digit { shift: 0, values: 0 },
        entries: memory.pointer(),
        counts: Region::UNUSED,
        is_scanned: 0,
    };
    let unsorted = ListEntries {
        checking: CheckIndexes { check, shares, index },
        position_bits: layout.position_bits,
        pass: no_pass,
    };

    // One launch sorts a short list by any keys. That is better than several, but not than one that gives offsets.
    let may_be_short = !has_one_digit(layout) || count <= call.tuning.dialect.group;
    let is_short = may_be_short && sort::is_short(call, count, &bits);
    if !is_short && is_small(call, count) {
        call.launch_groups(&variant, shares.per_list(), &unsorted)?;
        return Clusters::sorted_as_small(call, memory, layout);
    }
    let is_short = is_short || sort::is_short(call, count, &bits);
    if is_short && call.tuning.is_gpu() {
        call.launch_groups(&variant, 1, &SortEntries { listing: unsorted })?;
        return Ok(Clusters { memory, layout, offsets: None });
    }
    if is_short || bits.is_empty() {
        call.launch_groups(&variant, shares.per_list(), &unsorted)?;
        return Clusters::sorted(call, memory, 1, layout);
    }
    let radix = Radix::new(call, Lists { memory: memory.clone(), lists: 1, count, pairs: false }, bits)?;
    let is_counted = radix.first_pass().shares.per_list() <= FAULT_GROUPS as i64;
    let pass = if is_counted { radix.first_pass() } else { no_pass };
    let checking = CheckIndexes { shares: pass.shares, ..unsorted.checking };
    call.launch_groups(&variant, pass.shares.per_list(), &ListEntries { checking, pass, ..unsorted })?;
    Ok(Clusters { memory: radix.sort(call, is_counted)?.memory, layout, offsets: None })
}
