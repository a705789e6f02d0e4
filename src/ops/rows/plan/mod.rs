//! Plans: an index that is analysed and uploaded once, then run on many matrices.

mod describe;
mod move_list;
mod planner;
mod row_plan;
mod uploaded;

pub use row_plan::RowPlan;
