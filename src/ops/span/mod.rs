//! Spans: reductions over ranges of rows, and their gradients. docs/design/tree.md has the method.
//!
//! A forward pass starts in `given`, or for all spans in `all`. It checks shapes (`sequences`, `terms`), checks
//! the spans on the device (`bounds`), drops any padding (`arrange`), builds the nodes of long ones (`slots`,
//! `nodes`), and then reduces each (`reduce`). `counted` goes around both passes where terms may be missing.
//!
//! A backward pass starts in `reduce_grad`, or in `all_grad`. It finds again what it needs of each span (`saved`),
//! and then hands the gradients to the rows: through blocks where spans may overlap (`spread`), and directly
//! where they do not (`pass`). `pool_grad` chooses, and adds the gradients of weights and scores.

pub mod all;
pub mod all_grad;
pub mod all_pooled;
pub mod arrange;
pub mod bounds;
pub mod complex;
pub mod counted;
pub mod dense;
mod dots;
pub mod given;
pub mod gradients;
mod nodes;
pub mod pass;
mod pool_grad;
pub mod reduce;
pub mod reduce_grad;
mod saved;
pub mod scan;
pub mod sequences;
mod slots;
pub mod softmax;
mod spread;
pub mod terms;
pub mod top_k;
mod views;
pub mod widths;
