//! Several matrices as the parameters of one launch (bank.cl).

use crate::array::view::View;
use crate::kernel::declare::Pointer;
use crate::kernel::rows::{BANK, Bank, BankLayout};
use crate::kernel::shared::Layout;

/// Whether two matrices with rows of one shape can share a bank.
pub fn rows_alike(a: &View, b: &View) -> bool {
    a.strides[1..] == b.strides[1..] && a.has_type_of(b) && a.is_unaligned == b.is_unaligned
}

/// `layout` is that of `matrices[0]`, which is number `first`.
pub fn bank<'a>(matrices: &[&'a View], first: usize, layout: Layout) -> Bank<'a> {
    let within_row = Layout { offset: layout.offset - matrices[0].offset, ..layout };
    let layout = BankLayout { first: first as i64, offset: [0; BANK], row: [0; BANK], within_row };
    let mut bank = Bank { data: [Pointer::UNUSED; BANK], layout };
    for (slot, matrix) in matrices.iter().enumerate() {
        (bank.data[slot], bank.layout.offset[slot], bank.layout.row[slot]) =
            (matrix.pointer(), matrix.offset, matrix.strides[0]);
    }
    bank
}

/// Whether the rows of each matrix start on 16-byte boundaries, if those of the first do.
pub fn are_aligned_alike(matrices: &[&View]) -> bool {
    let origin = |matrix: &View| matrix.origin().map_or(0, |(_, origin)| origin);
    matrices[1..]
        .iter()
        .all(|matrix| (origin(matrix) | (matrix.offset - matrices[0].offset) | matrix.strides[0]) % 16 == 0)
}
