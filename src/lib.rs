//! Masks, rows, sampling and spans on any OpenCL device.
//!
//! The C ABI in `ffi` is the only public surface. Imports point one way:
//! `ffi` -> `ops` -> the modules beside this file -> `cl`. docs/architecture.md has the tour.

mod buffer;
mod call;
#[allow(unsafe_code)]
mod cl;
mod context;
mod device;
mod dtype;
mod error;
mod fault;
#[allow(unsafe_code)]
mod ffi;
mod grid;
mod memory;
mod ops;
mod overlap;
mod placement;
mod program;
mod scalars;
mod space;
mod staging;
mod tuning;
mod view;
mod walk;

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
