//! Sampling: every draw is a pure function of seed, stream, row and position.

pub mod choice;
pub mod filters;
pub mod in_spans;
pub mod logits;
pub mod penalties;
mod race;
mod setting;
pub mod top_k;
mod uniform;
pub mod weighted;
mod weights;
pub mod window;
