//! Spans: reductions over ranges of rows, and their gradients.

pub mod all;
pub mod all_grad;
mod bounds;
pub mod reduce;
pub mod reduce_grad;
mod sequences;
pub mod widths;
