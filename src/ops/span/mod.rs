//! Spans: reductions over ranges of rows, and their gradients.

pub mod all;
pub mod all_grad;
pub mod bounds;
pub mod reduce;
pub mod reduce_grad;
pub mod sequences;
pub mod widths;
