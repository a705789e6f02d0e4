//! Masks, rows, sampling and spans on any GPU, or on the host's own threads.
//!
//! This crate offers the functions, types and constants of `rowcl.h`, `rowcl_cl.h` and `rowcl_cuda.h`,
//! under the same names and rules. Pointers must be NULL or valid as those headers say.

// The hidden modules are public for the Python binding alone. Each imports only from those before it.

#[doc(hidden)]
pub mod error;

#[doc(hidden)]
pub mod kernel;

#[doc(hidden)]
#[allow(unsafe_code)]
pub mod backend;

#[doc(hidden)]
pub mod array;

mod layout;

#[doc(hidden)]
pub mod runtime;

#[doc(hidden)]
pub mod ops;

#[allow(unsafe_code, clippy::missing_safety_doc)] // The crate says once what all its functions ask.
mod ffi;

pub use ffi::*;

#[cfg(test)]
mod testing;
