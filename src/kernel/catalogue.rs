//! Every program and every declaration.

use super::declare::Declarations;
use super::program::Program;
use super::{mask, primitive, rows, sample, shared, span};

pub const DECLARATIONS: &[Declarations] = &[
    shared::DECLARATIONS,
    primitive::DECLARATIONS,
    mask::DECLARATIONS,
    rows::DECLARATIONS,
    sample::DECLARATIONS,
    span::DECLARATIONS,
];

/// The generated tables are in this order.
pub fn programs() -> impl Iterator<Item = &'static Program> {
    [primitive::PROGRAMS, mask::PROGRAMS, rows::PROGRAMS, sample::PROGRAMS, span::PROGRAMS]
        .into_iter()
        .flatten()
        .copied()
}
