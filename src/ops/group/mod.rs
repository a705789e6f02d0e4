//! Groups: reductions over terms with the same id. Once sorted they are spans.

pub mod count;
pub mod reduce;
pub mod running;
pub mod softmax;
pub mod terms;
pub mod top_k;
