//! Every operation against known answers, to catch a driver that computes wrongly.

mod cases;
mod compare;
mod fixture;

pub use compare::self_test;
