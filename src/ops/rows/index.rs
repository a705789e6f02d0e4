//! Checking row indexes on the device, and grouping them by row.

use std::sync::Arc;

use crate::call::{Argument, Arguments, Call};
use crate::dtype::DType;
use crate::error::{Error, Result, error};
use crate::fault::Position;
use crate::grid::Shares;
use crate::memory::Memory;
use crate::ops::primitive::entries::{Entries, EntryLayout};
use crate::program::{PLAIN, Program, sources};
use crate::view::View;

pub static CHECK: Program =
    Program { name: "check_indexes", source: sources!("shared/group", "shared/fault", "rows/check"), ..PLAIN };

/// What a negative index means. Numbered as in the C ABI and the kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Negative {
    Error,
    Wrap,
    Skip,
    Zero,
}

pub fn out_of_range(position: Position, [value, height, _]: [i64; 3]) -> Error {
    error!(Index, "index{position} is {value}, which is out of range for {height} rows")
}

pub fn expect_index(index: &View) -> Result<()> {
    index.expect_type(DType::INDEXES)?;
    index.expect_rank(1..=1, "(n,)")
}

/// Indexes on the device, into an array of `height` rows.
pub struct Index<'a> {
    pub view: &'a View,
    pub height: i64,
    pub negative: Negative,
}

impl Argument for Index<'_> {
    fn pass(&self, to: &mut Arguments) -> Result<()> {
        to.all(&[self.view, &self.view.strides[0], &self.view.dtype.size(), &self.height, &(self.negative as i64)])
    }
}

impl Index<'_> {
    pub fn check(&self, call: &mut Call) -> Result<()> {
        self.check_into(call, None, 0)
    }

    /// Checks the indexes, and groups their positions by row.
    pub fn grouped(&self, call: &mut Call) -> Result<Entries> {
        let layout = EntryLayout::new(self.view.count(), self.height, self.view.count())?;
        let entries = call.scratch(&[layout.count], 8)?;
        self.check_into(call, Some(entries.clone()), layout.position_bits)?;
        Entries::sorted(call, entries, 1, layout)
    }

    fn check_into(&self, call: &mut Call, entries: Option<Arc<Memory>>, position_bits: i64) -> Result<()> {
        let (check, shares) = (call.check(out_of_range, 0)?, Shares::even(call.tuning, 1, self.view.count()));
        let arguments: [&dyn Argument; _] = [&check, &shares, self, &entries.is_some(), &position_bits, &entries];
        call.launch_groups(CHECK.only(call.tuning), "check_indexes", shares.per_list(), &arguments)
    }
}
