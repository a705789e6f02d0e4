//! The best of each row, and tokens drawn from logits.

use pyo3::prelude::*;
use rowcl::{DType, Family, FilterLogits, Filters, Operation, PenalizeLogits, SampleLogits, TopK};
use rowcl_python_macros::operation;

use crate::arguments::{Argument, Constant, Data, Indexes, Pending, given, indexes, literal_type};
use crate::call::{Call, Survey, is_sequence};
use crate::error::{Result, ensure};
use crate::foreign::{Object, foreign};
use crate::operand::{Operand, Target, array_of};
use crate::parameters::unsigned;
use crate::sampling::{has_axes, seed_of};
use crate::terms::{Pair, pair};

/// The `out` of `top_k`. Either of the two may be None.
struct Outputs<'py>([Option<Object<'py>>; 2]);

impl<'py> Outputs<'py> {
    fn of(out: &Object<'py>) -> Result<Self> {
        ensure!(is_sequence(out) && out.len()? == 2, Type("out"), "out must be a pair of arrays: (values, indexes)");
        Ok(Self([out.get_item(0)?, out.get_item(1)?].map(|each| Some(each).filter(|each| !each.is_none()))))
    }
}

impl<'py> Argument<'_, 'py> for Outputs<'py> {
    fn survey(survey: &mut Survey<'py>, value: &Object<'py>) -> Result<()> {
        Self::of(value)?.0.iter().flatten().try_for_each(|each| survey.note(each))
    }

    fn extract(_: &mut Call<'py>, _: &'static str, value: &Object<'py>) -> Result<Self> {
        Self::of(value)
    }
}

/// (values, indexes) of the `k` largest elements, or smallest, along `axis`, with the best first.
///
/// Ties go to the lowest index, any NaN is larger than all else, and -0 equals +0.
#[operation(x, k, *, axis = -1, largest = True, out = None)]
pub fn top_k<'py>(
    call: &mut Call,
    x: Data,
    k: usize,
    axis: isize,
    largest: bool,
    out: Option<Outputs>,
) -> Result<Pair<'py>> {
    let best = TopK::new(x.array(), k).axis(axis).largest(largest);
    let (shape, _) = best.output()?;
    let [values, index] = out.map_or([None, None], |out| out.0);
    let values = call.result(values.as_ref(), || Ok((shape, x.own_type())))?;
    let index = call.result(index.as_ref(), || Ok((shape, DType::I64.into())))?;
    let positions = &mut index.output();
    let values = call.write(values, |core, values| best.run(core, Some(values), positions))?;
    pair(values, Some(&index))
}

/// A list may have None for the rows in which a setting is `off`.
fn filled<'py>(value: &Object<'py>, off: i32) -> PyResult<Object<'py>> {
    if is_sequence(value) { foreign(value.py(), "with_defaults")?.call1((value, off)) } else { Ok(value.clone()) }
}

fn setting<'py>(
    call: &mut Call<'py>,
    given: Option<Pending<'_, 'py>>,
    dtype: DType,
    off: i32,
) -> Result<Option<Operand<'py>>> {
    given.map(|given| Pending { value: &filled(given.value, off)?, ..given }.meeting(call, &dtype.into())).transpose()
}

/// The arrays behind `Filters`.
struct Settings<'py> {
    temperature: Option<Operand<'py>>,
    top_k: Option<Operand<'py>>,
    top_p: Option<Operand<'py>>,
    min_p: Option<Operand<'py>>,
}

impl<'py> Settings<'py> {
    fn new(call: &mut Call<'py>, [temperature, top_k, top_p, min_p]: [Option<Pending<'_, 'py>>; 4]) -> Result<Self> {
        Ok(Self {
            temperature: setting(call, temperature, DType::F32, 1)?,
            top_k: top_k.map(|top_k| indexes(call, top_k.name, &filled(top_k.value, 0)?)).transpose()?,
            top_p: setting(call, top_p, DType::F32, 1)?,
            min_p: setting(call, min_p, DType::F32, 0)?,
        })
    }

    fn filters(&self) -> Filters<'_> {
        Filters::new()
            .temperature(array_of(&self.temperature))
            .top_k(array_of(&self.top_k))
            .top_p(array_of(&self.top_p))
            .min_p(array_of(&self.min_p))
    }
}

/// A seed or a start, as an array if it has a value for each row.
fn for_each_row<'py>(call: &mut Call<'py>, given: Option<Pending<'_, 'py>>) -> Result<Option<Operand<'py>>> {
    let Some(Pending { name, value }) = given.filter(|given| has_axes(given.value)) else { return Ok(None) };
    indexes(call, name, &foreign(call.py, "as_counters")?.call1((name, value))?).map(Some)
}

/// Draws one token from each row, after `allowed`, temperature, top-k, top-p and min-p in turn.
///
/// `allowed` has a boolean for each token, or a bit in 32-bit words. Temperature 0 is the arg-max, and
/// None turns a setting off. The four settings, `seed` and `start` may each have a value for each row.
/// With a seed for each row, a row's token does not depend on the batch that it is in.
///
/// `return_logprob` gives (tokens, logprobs): the logarithm of the chance that each was drawn with.
#[operation(
    logits, *, temperature = 1, top_k = 0, top_p = 1, min_p = 0, allowed = None, seed = None, stream = 0, start = 0,
    first_row = 0, return_logprob = False, out = None
)]
pub fn sample_logits<'py>(
    call: &mut Call,
    logits: Constant,
    temperature: Option<Pending>,
    top_k: Option<Pending>,
    top_p: Option<Pending>,
    min_p: Option<Pending>,
    allowed: Option<Constant>,
    seed: Option<Pending>,
    stream: u64,
    start: Option<Pending>,
    first_row: u64,
    return_logprob: bool,
    out: Option<Pending>,
) -> Result<Object<'py>> {
    let settings = Settings::new(call, [temperature, top_k, top_p, min_p])?;
    let seeds = for_each_row(call, seed)?;
    let starts = for_each_row(call, start)?;
    let sampling = SampleLogits::new(logits.array())
        .filters(settings.filters().allowed(array_of(&allowed)))
        .seeds(array_of(&seeds))
        .starts(array_of(&starts));
    let out = call.result_of(&sampling, given(out), &logits)?;
    let logprobs = return_logprob.then(|| call.new_array(&sampling.output()?.0, &DType::F32.into())).transpose()?;
    let start = given(start).filter(|_| starts.is_none()).map_or(Ok(0), |start| unsigned("start", start))?;
    let seed = seed_of(given(seed).filter(|_| seeds.is_none()))?.stream(stream).start(start).first_row(first_row);
    let mut noted = logprobs.as_ref().map(Target::output);
    let tokens = call.write(out, |core, out| sampling.seed(seed).run_with_logprobs(core, out, noted.as_mut()))?;
    pair(tokens, logprobs.as_ref())
}

/// The logits that the filters of `sample_logits` keep, unchanged, and -inf for the rest.
///
/// Sampling from them with the same temperature and seed gives the same tokens. `out` may be `logits`.
#[operation(logits, *, temperature = 1, top_k = 0, top_p = 1, min_p = 0, allowed = None, out = None)]
pub fn filter_logits<'py>(
    call: &mut Call,
    logits: Data,
    temperature: Option<Pending>,
    top_k: Option<Pending>,
    top_p: Option<Pending>,
    min_p: Option<Pending>,
    allowed: Option<Constant>,
    out: Option<Pending>,
) -> Result<Object<'py>> {
    let settings = Settings::new(call, [temperature, top_k, top_p, min_p])?;
    let filtering = FilterLogits::new(logits.array(), settings.filters().allowed(array_of(&allowed)));
    let out = call.result_of(&filtering, given(out), &logits)?;
    call.write(out, |core, out| filtering.run(core, out))
}

/// Penalises in place the tokens in each row of `history`, whose negative entries are padding.
///
/// For a token seen c times, a positive logit is divided by `repetition` and a negative one multiplied
/// by it; then `presence + c * frequency` is taken off. Each may have a value for each row. Returns
/// `logits`.
#[operation(logits, history, *, repetition = 1, presence = 0, frequency = 0)]
pub fn penalize_logits<'py>(
    call: &mut Call,
    logits: Target,
    history: Indexes,
    repetition: Option<Pending>,
    presence: Option<Pending>,
    frequency: Option<Pending>,
) -> Result<Object<'py>> {
    // Logits of any other type are about to be refused.
    let dtype = if logits.dtype().family() == Family::Float { literal_type(logits.dtype()) } else { DType::F64 };
    let repetition = setting(call, repetition, dtype, 1)?;
    let presence = setting(call, presence, dtype, 0)?;
    let frequency = setting(call, frequency, dtype, 0)?;
    let penalties = PenalizeLogits::new(history.array())
        .repetition(array_of(&repetition))
        .presence(array_of(&presence))
        .frequency(array_of(&frequency));
    call.write(logits, |core, logits| penalties.run(core, logits))
}
