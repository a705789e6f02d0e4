//! What the kernels and the host agree on: programs, their variants, and each kernel's parameters.
//!
//! The build script reads this folder too, and generates the OpenCL side from it. So nothing here
//! may use the rest of the crate.

pub mod catalogue;
pub mod declare;
pub mod dtype;
pub mod mask;
pub mod primitive;
pub mod program;
pub mod reductions;
pub mod rows;
pub mod sample;
pub mod shared;
pub mod span;
