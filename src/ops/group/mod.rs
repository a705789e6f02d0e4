//! Groups: reductions over terms with the same id. Once sorted they are spans.

pub mod count;
pub mod reduce;
pub mod softmax;
pub mod terms;
