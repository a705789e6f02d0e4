//! Where each array stands among the views of a reduction's `Space`. Kernels' operands are taken from there.

use super::bounds::Bounds;
use crate::array::view::View;
use crate::layout::space::Space;

pub const OUT: usize = 0;
/// What is summed: x in the forward pass, and the gradients of the results in the backward pass.
pub const TERMS: usize = 1;
/// The weights or scores. In the backward pass, what was saved of each span.
pub const FACTORS: usize = 2;
/// The ends follow them.
pub const STARTS: usize = 3;
/// In the forward pass, where to save each span's total.
pub const SAVED: usize = 5;
/// In the backward pass, the x at which gradients are evaluated.
pub const X: usize = 5;

/// `last` is the view for `SAVED` or `X`.
#[inline]
pub fn space_of<'a>([out, terms, factors]: [&'a View<'a>; 3], bounds: &'a Bounds<'a>, last: &'a View<'a>) -> Space<'a> {
    let [starts, ends] = &bounds.views;
    Space::batched(&[out, terms, factors, starts, ends, last])
}
