//! Every program and every declaration.

use super::declare::Declarations;
use super::program::Program;
use super::{dtype, mask, primitive, reductions, rows, sample, shared, span};

pub const DECLARATIONS: &[Declarations] = &[
    dtype::DECLARATIONS,
    reductions::DECLARATIONS,
    shared::DECLARATIONS,
    primitive::DECLARATIONS,
    mask::DECLARATIONS,
    rows::DECLARATIONS,
    sample::DECLARATIONS,
    span::DECLARATIONS,
];

const FAMILIES: [&[&Program]; 6] =
    [rows::PROGRAMS, primitive::PROGRAMS, mask::PROGRAMS, sample::PROGRAMS, reductions::PROGRAMS, span::PROGRAMS];

const fn count(families: &[&[&Program]]) -> usize {
    if let [first, rest @ ..] = families { first.len() + count(rest) } else { 0 }
}

/// The generated lists are in this order.
pub static PROGRAMS: [&Program; count(&FAMILIES)] = {
    let mut all = [FAMILIES[0][0]; _];
    let mut next = 0;
    let mut families = FAMILIES.as_slice();
    while let [family, rest @ ..] = families {
        all.split_at_mut(next).1.split_at_mut(family.len()).0.copy_from_slice(family);
        (next, families) = (next + family.len(), rest);
    }
    all
};
