//! How work is shared out: pure functions of shapes and of a device's tuning.

pub mod dense;
pub mod grid;
pub mod path;
pub mod space;
pub mod tuning;
pub mod walk;
