//! The life of a call: its context and device, its turn, its memory, and its faults.

pub mod buffer;
pub mod call;
pub mod choice;
mod clashes;
pub mod context;
pub mod conversion;
pub mod device;
pub mod effect;
pub mod fault;
mod memory;
mod named_rows;
mod placement;
pub mod resident;
mod routes;
mod scalars;
pub mod schedule;
mod staging;
mod turns;
pub mod walk;
pub mod zeros;

pub use clashes::Access;
