//! Rows: gathering, scattering and copying along one axis.

pub mod accumulate;
pub mod along;
mod bank;
pub mod gather;
pub mod groups;
pub mod index;
pub mod plan;
pub mod scatter;
pub(super) mod shapes;
