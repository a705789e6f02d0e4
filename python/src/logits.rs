//! The best of each row, and tokens drawn from logits. Both work along the last axis.

use pyo3::prelude::*;
use rowcl::error::ensure;
use rowcl::kernel::dtype::DType;
use rowcl::ops::results;
use rowcl::ops::sample::logits::{self, Settings};

use crate::call::{Call, call, is_sequence};
use crate::error::{Failure, Result};
use crate::ndarray::foreign;
use crate::operand::{Operand, views};
use crate::parameters::{Given, Object, flag, signed};
use crate::sampling::{has_axes, window};

fn pair<'py>(out: Given<'_, 'py>) -> Result<[Option<Object<'py>>; 2]> {
    let Some(out) = out else { return Ok([None, None]) };
    ensure!(is_sequence(out) && out.len()? == 2, Type, "out must be a pair of arrays: (values, indexes)");
    Ok([out.get_item(0)?, out.get_item(1)?].map(|each| Some(each).filter(|each| !each.is_none())))
}

/// (values, indexes) of the `k` largest elements, or smallest, with the best first.
///
/// Ties go to the lowest index, any NaN is larger than all else, and -0 equals +0.
#[pyfunction]
#[pyo3(signature = (x, k, *, largest=None, out=None, ctx=None))]
#[pyo3(text_signature = "(x, k, *, largest=True, out=None, ctx=None)")]
pub fn top_k<'py>(
    x: &Object<'py>,
    k: &Object<'py>,
    largest: Given<'_, 'py>,
    out: Given<'_, 'py>,
    ctx: Given<'_, 'py>,
) -> PyResult<(Object<'py>, Object<'py>)> {
    let [values, index] = pair(out).map_err(|failure: Failure| failure.in_function(x.py(), "top_k"))?;
    call(x.py(), "top_k", ctx, &[Some(x), values.as_ref(), index.as_ref()], |call| {
        let (x, k, largest) = (call.data("x", x)?, signed("k", k)?, flag(largest, true)?);
        let shape = results::of_top_k(&x, k)?;
        let values = call.result(values.as_ref(), || Ok((shape, x.own_type())))?;
        let index = call.result(index.as_ref(), || Ok((shape, DType::I64.into())))?;
        call.run(|core| rowcl::ops::sample::top_k::top_k(core, &x, k, largest, Some(&values), &index))?;
        Ok((values.object, index.object))
    })
}

/// `value` has one for each row.
fn counters<'py>(call: &mut Call<'py>, name: &'static str, value: Given<'_, 'py>) -> Result<Option<Operand<'py>>> {
    value.map(|value| call.indexes(name, &foreign(call.py, "as_counters")?.call1((name, value))?)).transpose()
}

/// Draws one token from each row, after `allowed`, temperature, top-k, top-p and min-p in turn.
///
/// `allowed` has a bit for each token, in 32-bit words. Temperature 0 is the arg-max, and top-k 0
/// keeps all. The four settings, `seed` and `start` may each have a value for each row. With a seed
/// for each row, a row's token does not depend on the batch that it is in.
#[pyfunction]
#[pyo3(signature = (logits, *, temperature=None, top_k=None, top_p=None, min_p=None, allowed=None, seed=None, stream=None, start=None, first_row=None, out=None, ctx=None))]
#[pyo3(
    text_signature = "(logits, *, temperature=1, top_k=0, top_p=1, min_p=0, allowed=None, seed=None, stream=0, start=0, first_row=0, out=None, ctx=None)"
)]
pub fn sample_logits<'py>(
    logits: &Object<'py>,
    temperature: Given<'_, 'py>,
    top_k: Given<'_, 'py>,
    top_p: Given<'_, 'py>,
    min_p: Given<'_, 'py>,
    allowed: Given<'_, 'py>,
    seed: Given<'_, 'py>,
    stream: Given<'_, 'py>,
    start: Given<'_, 'py>,
    first_row: Given<'_, 'py>,
    out: Given<'_, 'py>,
    ctx: Given<'_, 'py>,
) -> PyResult<Object<'py>> {
    let (py, arrays) = (logits.py(), [Some(logits), temperature, top_k, top_p, min_p, allowed, seed, start, out]);
    call(py, "sample_logits", ctx, &arrays, |call| {
        let logits = call.constant("logits", logits)?;
        let mut fraction =
            |name, value: Given<'_, 'py>| value.map(|value| call.source(name, value, &DType::F32.into())).transpose();
        let (temperature, top_p, min_p) =
            (fraction("temperature", temperature)?, fraction("top_p", top_p)?, fraction("min_p", min_p)?);
        let (top_k, allowed) =
            (call.any_indexes("top_k", top_k)?, allowed.map(|bits| call.constant("allowed", bits)).transpose()?);
        let (seeds, starts) = (
            counters(call, "seed", seed.filter(|seed| has_axes(seed)))?,
            counters(call, "start", start.filter(|start| has_axes(start)))?,
        );
        let out = call.result(out, || Ok((results::of_sample_logits(&logits)?, DType::I64.into())))?;
        let draws = window([seed.filter(|_| seeds.is_none()), stream, start.filter(|_| starts.is_none()), first_row])?;
        let [temperature, top_k, top_p, min_p, seeds, starts] =
            views([&temperature, &top_k, &top_p, &min_p, &seeds, &starts]);
        let settings = Settings { temperature, top_k, top_p, min_p, seeds, starts };
        call.run(|core| logits::sample_logits(core, &logits, allowed.as_deref(), settings, &out, draws))
            .map(|()| out.object)
    })
}
