//! Masks: choosing between arrays, and packing or unpacking the selected elements.

mod choose;
mod compact;
mod count;

pub use choose::{assign_where, select_where};
pub use compact::{flatnonzero, masked_scatter, masked_select};

use crate::dtype::DType;
use crate::error::Result;
use crate::view::View;

#[cfg(test)]
pub const PROGRAMS: &[&crate::program::Program] =
    &[&choose::BY_ROW, &choose::BY_ELEMENT, &count::COUNT, &compact::ELEMENTS, &compact::POSITIONS, &compact::ROWS];

/// Checks a mask and stretches it to `shape`.
fn stretch_mask(mask: &View, shape: &[i64]) -> Result<View> {
    mask.expect_type(DType::MASKS)?;
    mask.broadcast_to(shape).map_err(|mut error| {
        if mask.rank() == 1 && shape.len() > 1 && mask.shape[0] == shape[0] {
            let ones = ", 1".repeat(shape.len() - 1);
            error.message += &format!("; a mask of rows has shape ({}{ones})", shape[0]);
        }
        error
    })
}
