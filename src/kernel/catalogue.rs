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

const FAMILIES: [&[&Program]; 5] =
    [rows::PROGRAMS, primitive::PROGRAMS, mask::PROGRAMS, sample::PROGRAMS, span::PROGRAMS];

const fn count(families: &[&[&Program]]) -> usize {
    if let [first, rest @ ..] = families { first.len() + count(rest) } else { 0 }
}

/// The generated lists are in this order.
pub static PROGRAMS: [&Program; count(&FAMILIES)] = {
    let (mut all, mut next, mut families) = ([FAMILIES[0][0]; _], 0, FAMILIES.as_slice());
    while let [family, rest @ ..] = families {
        all.split_at_mut(next).1.split_at_mut(family.len()).0.copy_from_slice(family);
        (next, families) = (next + family.len(), rest);
    }
    all
};
