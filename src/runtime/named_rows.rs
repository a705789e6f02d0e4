//! The rows of a host array that a host index names, so that no others need travel.

use crate::array::view::View;
use crate::backend::span::HostSpan;
use crate::error::{Result, collect};

pub struct NamedRows {
    /// Ascending and distinct.
    pub rows: Vec<i64>,
    /// The elements of an index into `rows`. Those that name no row are as they were, for the
    /// device to skip or to report.
    pub index: Vec<u8>,
}

impl NamedRows {
    /// `index` has one axis, and lies in `span`.
    pub fn find(index: &View, span: HostSpan, height: i64, wraps: bool) -> Result<Self> {
        let size = index.dtype.size() as usize;
        let value_at = |i: i64| span.part((index.offset + i * index.strides[0]) as usize, size).integer();
        let row_of = |value: i64| {
            Some(if wraps && value < 0 { value + height } else { value }).filter(|row| (0..height).contains(row))
        };
        let values = collect((0..index.count()).map(value_at))?;
        let mut rows = collect(values.iter().copied().filter_map(row_of))?;
        rows.sort_unstable();
        rows.dedup();
        let renumbered =
            |&value: &i64| row_of(value).map_or(value, |row| rows.partition_point(|&other| other < row) as i64);
        let index = match size {
            4 => collect(values.iter().flat_map(|value| (renumbered(value) as i32).to_ne_bytes())),
            _ => collect(values.iter().flat_map(|value| renumbered(value).to_ne_bytes())),
        }?;
        Ok(Self { rows, index })
    }
}
