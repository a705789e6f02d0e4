//! Plain values that describe arrays: views, the memory that they lie in, and their overlap.

pub mod memory;
pub mod overlap;
pub mod types;
pub mod view;
