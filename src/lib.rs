//! Masks, rows, sampling and spans on any OpenCL device, or on the host's own threads.
//!
//! The C ABI in `ffi` is the only public surface. Each module below imports only from those before
//! it. docs/architecture.md has the tour.

mod error;

#[allow(dead_code)] // Some of it is for the build script.
mod kernel;

#[allow(unsafe_code)]
mod backend;

mod array;

mod layout;

mod runtime;

mod ops;

#[allow(unsafe_code)]
mod ffi;

#[cfg(test)]
mod testing;
