//! The operations. Each checks its arguments, chooses its launches and enqueues them.

#[cfg(test)]
mod catalogue;
pub mod mask;
mod op;
mod primitive;
pub mod rows;
pub mod sample;
pub mod span;

pub use op::{Op, Scaled};
