//! Device algorithms that several families use. Each exists once.

pub mod aligned;
pub mod clusters;
pub mod reshape;
pub mod scan;
pub mod select;
pub mod sort;
pub mod tree;
