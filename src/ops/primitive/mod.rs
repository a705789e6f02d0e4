//! Device algorithms that several families use. Each exists once.

pub mod entries;
pub mod scan;
pub mod select;
pub mod sort;
pub mod tree;

#[cfg(test)]
pub const PROGRAMS: &[&crate::program::Program] = &[&scan::SCAN, &select::SELECT, &sort::SORT];
