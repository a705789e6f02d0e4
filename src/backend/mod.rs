//! The three ways to run a kernel, behind one interface.

pub mod cuda;
pub mod guest;
pub mod host;
pub mod interface;
pub mod opencl;
pub mod process;
pub mod sources;
pub mod span;
