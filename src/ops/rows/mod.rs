//! Rows: gathering, scattering and copying along one axis.

pub mod along;
mod bank;
pub mod gather;
pub mod groups;
pub mod index;
pub mod plan;
mod scalars;
pub mod scatter;
pub(super) mod shapes;
