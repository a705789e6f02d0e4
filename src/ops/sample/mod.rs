//! Sampling: every draw is a pure function of seed, stream, row and position.

pub mod choice;
pub mod in_spans;
pub mod filters;
pub mod logits;
pub mod penalties;
mod setting;
mod race;
pub mod top_k;
mod uniform;
pub mod weighted;
mod weights;
pub mod window;
