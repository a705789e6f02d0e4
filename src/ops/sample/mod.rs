//! Sampling: every draw is a pure function of seed, stream, row and position.

pub mod choice;
mod uniform;
pub mod weighted;
mod weights;
mod window;
