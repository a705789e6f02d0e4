//! Masks, rows, sampling and spans on any OpenCL device, or on the host's own threads.
//!
//! The C ABI in `ffi` is the only stable surface. The other modules are public for the Python binding
//! alone. Each imports only from those before it. docs/architecture.md has the tour.

pub mod error;

pub mod kernel;

#[allow(unsafe_code)]
pub mod backend;

pub mod array;

mod layout;

pub mod runtime;

pub mod ops;

#[allow(unsafe_code, clippy::missing_safety_doc)] // The module says once what all its functions ask.
mod ffi;

#[cfg(test)]
mod testing;
