//! Every operation against known answers, to catch a driver that computes wrongly.

mod bench;
mod cases;
mod verdict;

pub use verdict::self_test;
