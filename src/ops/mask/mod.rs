//! Masks: choosing between arrays, and packing or unpacking the selected elements.

pub mod choose;
pub mod compact;
mod count;
