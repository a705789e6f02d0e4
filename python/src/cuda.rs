//! Other libraries' CUDA arrays. Those that have only DLPack's capsules go the way of host arrays.

use pyo3::intern;
use pyo3::prelude::*;
use rowcl::backend::cuda::card_of;
use rowcl::runtime::guard::guarded;

use crate::dlpack::Exchange;
use crate::error::Result;
use crate::ndarray::foreign;
use crate::operand::{Card, Operand, Type, host_view, on_card};
use crate::parameters::{Object, extent, several, signed};

/// If `array` is on a card, and says which stream its owner works on.
pub fn view_of<'py>(name: &'static str, array: &Object<'py>) -> Result<Option<Operand<'py>>> {
    let py = array.py();
    if let Some(table) = array.get_type().getattr_opt(intern!(py, "__dlpack_c_exchange_api__"))?
        && let Ok(Ok(exchange)) = table.cast().map(|table| Exchange::in_capsule(name, table))
        && let Some(described) = exchange.describe(array).filter(|described| described.card().is_some())
    {
        // SAFETY: it has just been described.
        return unsafe { exchange.operand(name, array, &described, false) }.map(Some);
    }
    let interface = foreign(py, "cuda_interface")?.call1((name, array))?;
    if interface.is_none() {
        return Ok(None);
    }
    let (address, is_writable, descr, shape, strides, stream): (usize, _, _, Object, Object, _) =
        interface.extract()?;
    let (Type { dtype, descr }, shape) = (Type::of(name, descr)?, several("shape", &shape, extent)?);
    let strides = several("strides", &strides, signed)?;
    let card = if shape.contains(&0) { None } else { Some(guarded(|| card_of(name, address))?) };
    // SAFETY: the operand holds the array, and the protocol says that work on its stream is safe.
    let view = unsafe {
        let axes = shape.iter().copied().zip(strides.iter().copied());
        on_card(host_view(name, dtype, std::ptr::without_provenance_mut(address), axes)?, card.unwrap_or(0), stream)?
    };
    let card = card.map(|number| Card { number, maker: None });
    Ok(Some(Operand { view, descr, owner: array.clone(), is_writable, card }))
}
