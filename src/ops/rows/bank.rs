//! Several matrices as the arguments of one launch (bank.cl).

use bytemuck::{Pod, Zeroable};

use crate::call::{Argument, Arguments};
use crate::error::Result;
use crate::space::{Layout, Operand};
use crate::view::View;

/// OpenCL promises a kernel 1,024 bytes of parameters, which this many matrices nearly fill.
pub const BANK: usize = 16;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct BankLayout {
    first: i64,
    offset: [i64; BANK],
    row: [i64; BANK],
}

pub struct Bank<'a> {
    matrices: &'a [&'a View],
    first: usize,
    within_row: Layout,
}

/// Whether two matrices with rows of one shape can share a bank.
pub fn rows_alike(a: &View, b: &View) -> bool {
    a.strides[1..] == b.strides[1..]
}

impl<'a> Bank<'a> {
    /// `layout` is that of `matrices[0]`, which is number `first`.
    pub fn new(matrices: &'a [&'a View], first: usize, layout: Layout) -> Self {
        Self { matrices, first, within_row: Layout { offset: layout.offset - matrices[0].offset, ..layout } }
    }

    pub fn operands(&self) -> Vec<Operand<'a>> {
        let operand = |view: &&'a View| Operand {
            memory: view.memory(),
            layout: Layout { offset: view.offset + self.within_row.offset, row: view.strides[0], ..self.within_row },
        };
        self.matrices.iter().map(operand).collect()
    }
}

impl Argument for Bank<'_> {
    fn pass(&self, to: &mut Arguments) -> Result<()> {
        let mut layout = BankLayout { first: self.first as i64, ..BankLayout::zeroed() };
        for slot in 0..BANK {
            let matrix = self.matrices.get(slot);
            to.buffer(matrix.and_then(|view| view.memory()))?;
            (layout.offset[slot], layout.row[slot]) = matrix.map_or((0, 0), |view| (view.offset, view.strides[0]));
        }
        to.value(&layout)?;
        to.value(&self.within_row)
    }
}
