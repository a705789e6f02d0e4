//! Other libraries' CUDA arrays. Those that have only DLPack's capsules go the way of host arrays.

use pyo3::intern;
use pyo3::prelude::*;
use rowcl::{Array, CudaAllocator, Layout, lend_cuda_allocator};

use crate::dlpack::DLPackExchangeAPI;
use crate::error::Result;
use crate::foreign::{Object, foreign};
use crate::operand::{Operand, Type};
use crate::parameters::{extent, several, signed};

/// If `array` is on a card, and says which stream its owner works on.
pub fn view_of<'py>(name: &str, array: &Object<'py>) -> Result<Option<Operand<'py>>> {
    let py = array.py();
    if let Some(table) = array.get_type().getattr_opt(intern!(py, "__dlpack_c_exchange_api__"))?
        && let Ok(Ok(exchange)) = table.cast().map(|table| DLPackExchangeAPI::in_capsule(name, table))
        && let Some(described) = exchange.describe(array).filter(|described| described.card().is_some())
    {
        // SAFETY: it has just been described.
        return unsafe { exchange.operand(name, array, &described, false) }.map(Some);
    }
    let interface = foreign(py, "cuda_interface")?.call1((name, array))?;
    if interface.is_none() {
        return Ok(None);
    }
    let (address, is_writable, descr, shape, strides, stream): (usize, _, _, Object, Object, Option<usize>) =
        interface.extract()?;
    let Type { dtype, descr } = Type::of(name, descr)?;
    let shape = several("shape", &shape, extent)?;
    let strides = several("strides", &strides, signed)?;
    let layout = Layout::new(dtype, &shape).byte_strides(&strides);
    let stream = stream.map(std::ptr::with_exposed_provenance_mut);
    // SAFETY: the operand holds the array, and the protocol says that work on its stream is safe.
    let mut operand = unsafe {
        let view = Array::from_cuda(std::ptr::without_provenance(address), layout, None, stream);
        Operand::new(name, view, array.clone(), is_writable)
    }?;
    operand.descr = descr;
    operand.note_card(operand.array().cuda_card(), None);
    Ok(Some(operand))
}

/// Runs `body`, whose calls take their scratch from the library of this `table`.
pub fn with_scratch_from<T>(table: &'static DLPackExchangeAPI, body: impl FnOnce() -> T) -> T {
    struct Restore(Option<&'static dyn CudaAllocator>);
    impl Drop for Restore {
        fn drop(&mut self) {
            lend_cuda_allocator(self.0);
        }
    }
    let _restore = Restore(lend_cuda_allocator(Some(table)));
    body()
}

/// Gives `function(argument)`, whose calls take only indexes and spans that an earlier call has checked. On a CUDA
/// stream they do not wait.
#[pyfunction]
pub fn with_checked_data<'py>(function: &Object<'py>, argument: &Object<'py>) -> PyResult<Object<'py>> {
    rowcl::with_checked_data(|| function.call1((argument,)))
}
