//! rowcl's Python binding. It turns arguments into views for the safe Rust API, and allocates results.
//!
//! Each group of modules imports only from itself and those before it.

// What all else needs.
mod dlpack;
mod error;
mod exit;
mod foreign;
mod parameters;

// Other libraries' arrays, as operands.
mod cuda;
mod exchange;
mod ndarray;
mod operand;
mod recycled;
mod torch;

// The life of a call.
mod arguments;
mod call;
mod classes;

// What Python sees.
mod context;
mod device_array;
mod groups;
mod logits;
mod masks;
mod operation;
mod plan;
mod rows;
mod sampling;
mod scans;
mod spans;
mod terms;

#[pyo3::pymodule]
mod _rowcl {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::classes::{Context, DeviceArray, Groups};
    #[pymodule_export]
    use super::context::{devices, get_threads, set_threads};
    #[pymodule_export]
    use super::cuda::with_checked_data;
    #[pymodule_export]
    use super::device_array::to_device;
    #[pymodule_export]
    use super::groups::{group_count, group_reduce, group_reduce_grad, group_softmax, group_softmax_grad};
    #[pymodule_export]
    use super::logits::{filter_logits, penalize_logits, sample_logits, top_k};
    #[pymodule_export]
    use super::masks::{assign_where, compress, flatnonzero, masked_scatter, masked_select, r#where};
    #[pymodule_export]
    use super::operation::Operation;
    #[pymodule_export]
    use super::plan::RowPlan;
    #[pymodule_export]
    use super::rows::{copy_rows, gather_rows, put_along_axis, scatter_rows, take_along_axis};
    #[pymodule_export]
    use super::sampling::{Sampler, choice, permutation, span_choice};
    #[pymodule_export]
    use super::scans::{group_scan, group_scan_grad, group_top_k, span_scan, span_scan_grad, span_top_k};
    #[pymodule_export]
    use super::spans::{
        all_spans, all_spans_grad, span_bounds, span_reduce, span_reduce_grad, span_softmax, span_softmax_grad,
    };
    #[pymodule_export]
    use super::torch::{Fresh, torch_route};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        super::exit::watch(module.py())
    }
}
