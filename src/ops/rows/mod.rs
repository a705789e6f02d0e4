//! Rows: gathering, scattering and copying everything behind axis 0.

mod bank;
pub mod gather;
mod index;
pub mod plan;
pub mod scatter;
mod shapes;
