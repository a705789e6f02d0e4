//! The operations. Each checks its arguments, chooses its launches and enqueues them.

pub mod group;
pub mod mask;
mod primitive;
pub mod results;
pub mod rows;
pub mod sample;
pub mod scaled;
pub mod scan;
pub mod self_test;
pub mod span;
