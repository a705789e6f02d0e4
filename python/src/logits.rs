//! The best of each row, and tokens drawn from logits.

use pyo3::prelude::*;
use rowcl::array::types::{literal_type, reduced};
use rowcl::error::ensure;
use rowcl::kernel::dtype::DType;
use rowcl::kernel::shared::Op;
use rowcl::ops::results;
use rowcl::ops::sample::filters::Settings;
use rowcl::ops::sample::logits::{self, Seeding};
use rowcl::ops::sample::penalties;

use crate::call::{Call, call, is_sequence};
use crate::error::{Failure, Result};
use crate::ndarray::foreign;
use crate::operand::{Operand, views};
use crate::parameters::{self, Given, Object, flag, signed};
use crate::sampling::{has_axes, window};
use crate::terms;

fn pair<'py>(out: Given<'_, 'py>) -> Result<[Option<Object<'py>>; 2]> {
    let Some(out) = out else { return Ok([None, None]) };
    ensure!(is_sequence(out) && out.len()? == 2, Type, "out must be a pair of arrays: (values, indexes)");
    Ok([out.get_item(0)?, out.get_item(1)?].map(|each| Some(each).filter(|each| !each.is_none())))
}

/// (values, indexes) of the `k` largest elements, or smallest, along `axis`, with the best first.
///
/// Ties go to the lowest index, any NaN is larger than all else, and -0 equals +0.
#[pyfunction]
#[pyo3(signature = (x, k, *, axis=None, largest=None, out=None, ctx=None))]
#[pyo3(text_signature = "(x, k, *, axis=-1, largest=True, out=None, ctx=None)")]
pub fn top_k<'py>(
    x: &Object<'py>,
    k: &Object<'py>,
    axis: Given<'_, 'py>,
    largest: Given<'_, 'py>,
    out: Given<'_, 'py>,
    ctx: Given<'_, 'py>,
) -> PyResult<(Object<'py>, Object<'py>)> {
    let [values, index] = pair(out).map_err(|failure: Failure| failure.in_function(x.py(), "top_k", &[]))?;
    call(x.py(), "top_k", ctx, &[Some(x), values.as_ref(), index.as_ref()], |call| {
        let (x, k, largest) =
            (call.data("x", x)?, (signed("k", k)?, parameters::axis(axis)?.unwrap_or(-1)), flag(largest, true)?);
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

/// `allowed`, temperature, top-k, top-p and min-p.
struct Filters<'py>([Option<Operand<'py>>; 5]);

impl<'py> Filters<'py> {
    fn new(call: &mut Call<'py>, [allowed, temperature, top_k, top_p, min_p]: [Given<'_, 'py>; 5]) -> Result<Self> {
        Ok(Self([
            allowed.map(|allowed| call.constant("allowed", allowed)).transpose()?,
            setting(call, "temperature", temperature, DType::F32, 1)?,
            top_k.map(|top_k| call.indexes("top_k", &filled(top_k, 0)?)).transpose()?,
            setting(call, "top_p", top_p, DType::F32, 1)?,
            setting(call, "min_p", min_p, DType::F32, 0)?,
        ]))
    }

    fn settings(&self) -> Settings<'_> {
        let [allowed, temperature, top_k, top_p, min_p] = views(self.0.each_ref());
        Settings { allowed, temperature, top_k, top_p, min_p }
    }
}

/// A list may have None for the rows in which a setting is `off`.
fn filled<'py>(value: &Object<'py>, off: i32) -> PyResult<Object<'py>> {
    if is_sequence(value) { foreign(value.py(), "with_defaults")?.call1((value, off)) } else { Ok(value.clone()) }
}

fn setting<'py>(
    call: &mut Call<'py>,
    name: &'static str,
    value: Given<'_, 'py>,
    dtype: DType,
    off: i32,
) -> Result<Option<Operand<'py>>> {
    value.map(|value| call.source(name, &filled(value, off)?, &dtype.into())).transpose()
}

/// Draws one token from each row, after `allowed`, temperature, top-k, top-p and min-p in turn.
///
/// `allowed` has a boolean for each token, or a bit in 32-bit words. Temperature 0 is the arg-max, and
/// None turns a setting off. The four settings, `seed` and `start` may each have a value for each row.
/// With a seed for each row, a row's token does not depend on the batch that it is in.
///
/// `return_logprob` gives (tokens, logprobs): the logarithm of the chance that each was drawn with.
#[pyfunction]
#[pyo3(signature = (logits, *, temperature=None, top_k=None, top_p=None, min_p=None, allowed=None, seed=None, stream=None, start=None, first_row=None, return_logprob=None, out=None, ctx=None))]
#[pyo3(
    text_signature = "(logits, *, temperature=1, top_k=0, top_p=1, min_p=0, allowed=None, seed=None, stream=0, start=0, first_row=0, return_logprob=False, out=None, ctx=None)"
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
    return_logprob: Given<'_, 'py>,
    out: Given<'_, 'py>,
    ctx: Given<'_, 'py>,
) -> PyResult<Object<'py>> {
    let (py, arrays) = (logits.py(), [Some(logits), temperature, top_k, top_p, min_p, allowed, seed, start, out]);
    call(py, "sample_logits", ctx, &arrays, |call| {
        let (logits, filters) =
            (call.constant("logits", logits)?, Filters::new(call, [allowed, temperature, top_k, top_p, min_p])?);
        let (seeds, starts) = (
            counters(call, "seed", seed.filter(|seed| has_axes(seed)))?,
            counters(call, "start", start.filter(|start| has_axes(start)))?,
        );
        let shape = results::of_sample_logits(&logits)?;
        let out = call.result(out, || Ok((shape, DType::I64.into())))?;
        let logprobs = flag(return_logprob, false)?.then(|| call.new_array(&shape, &DType::F32.into())).transpose()?;
        let draws = window([seed.filter(|_| seeds.is_none()), stream, start.filter(|_| starts.is_none()), first_row])?;
        let (seeding, noted) = (
            Seeding { draws, seeds: seeds.as_deref(), starts: starts.as_deref() },
            logprobs.as_ref().map(|each| &each.view),
        );
        call.run(|core| logits::sample_logits(core, &logits, filters.settings(), seeding, &out, noted))?;
        terms::pair(out.object, logprobs)
    })
}

/// The logits that the filters of `sample_logits` keep, unchanged, and -inf for the rest.
///
/// Sampling from them with the same temperature and seed gives the same tokens. `out` may be `logits`.
#[pyfunction]
#[pyo3(signature = (logits, *, temperature=None, top_k=None, top_p=None, min_p=None, allowed=None, out=None, ctx=None))]
#[pyo3(text_signature = "(logits, *, temperature=1, top_k=0, top_p=1, min_p=0, allowed=None, out=None, ctx=None)")]
pub fn filter_logits<'py>(
    logits: &Object<'py>,
    temperature: Given<'_, 'py>,
    top_k: Given<'_, 'py>,
    top_p: Given<'_, 'py>,
    min_p: Given<'_, 'py>,
    allowed: Given<'_, 'py>,
    out: Given<'_, 'py>,
    ctx: Given<'_, 'py>,
) -> PyResult<Object<'py>> {
    call(logits.py(), "filter_logits", ctx, &[Some(logits), temperature, top_k, top_p, min_p, allowed, out], |call| {
        let (logits, filters) =
            (call.data("logits", logits)?, Filters::new(call, [allowed, temperature, top_k, top_p, min_p])?);
        let out = call.result(out, || Ok((logits.shape, logits.type_like(reduced(Op::Mean, logits.dtype, None)))))?;
        call.run(|core| logits::filter_logits(core, &logits, filters.settings(), &out)).map(|()| out.object)
    })
}

/// Penalises in place the tokens in each row of `history`, whose negative entries are padding.
///
/// For a token seen c times, a positive logit is divided by `repetition` and a negative one multiplied
/// by it; then `presence + c * frequency` is taken off. Each may have a value for each row. Returns
/// `logits`.
#[pyfunction]
#[pyo3(signature = (logits, history, *, repetition=None, presence=None, frequency=None, ctx=None))]
#[pyo3(text_signature = "(logits, history, *, repetition=1, presence=0, frequency=0, ctx=None)")]
pub fn penalize_logits<'py>(
    logits: &Object<'py>,
    history: &Object<'py>,
    repetition: Given<'_, 'py>,
    presence: Given<'_, 'py>,
    frequency: Given<'_, 'py>,
    ctx: Given<'_, 'py>,
) -> PyResult<Object<'py>> {
    call(logits.py(), "penalize_logits", ctx, &[Some(logits), Some(history), repetition, presence, frequency], |call| {
        let (logits, history) = (call.target("logits", logits)?, call.indexes("history", history)?);
        let dtype = literal_type(Op::Mean, reduced(Op::Mean, logits.dtype, None));
        let settings = [
            setting(call, "repetition", repetition, dtype, 1)?,
            setting(call, "presence", presence, dtype, 0)?,
            setting(call, "frequency", frequency, dtype, 0)?,
        ];
        call.run(|core| penalties::penalize_logits(core, &logits, &history, views(settings.each_ref())))
            .map(|()| logits.object)
    })
}
