//! Spans: reductions over ranges of rows, and their gradients.

pub mod all;
pub mod all_grad;
pub mod all_pooled;
pub mod arrange;
pub mod bounds;
pub mod complex;
mod dots;
mod forest;
pub mod gradients;
pub mod pass;
mod pool_grad;
pub mod reduce;
pub mod reduce_grad;
pub mod sequences;
pub mod softmax;
mod spread;
pub mod terms;
pub mod widths;
