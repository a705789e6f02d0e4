//! The best of each row, and the steps from logits to tokens.

use super::array::{decode, rowcl_array};
use super::context::rowcl_context;
use super::handle::{size, with};
use super::sample::{read_options, rowcl_sample_options, switch};
use super::status::rowcl_status;
use crate::{FilterLogits, Filters, Operation, PenalizeLogits, SampleLogits, TopK};

/// Finds the k largest elements along the last axis of `x`, or with `largest` = 0 the smallest.
///
/// `x` is (..., n), of any type but the complex ones. `index` is (..., k), of i32 or i64, and
/// `values` is NULL or (..., k) of `x`'s type. The best comes first, and ties go to the lowest index.
/// Any NaN is larger than all else, and -0 equals +0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_top_k(
    ctx: Option<&rowcl_context>,
    x: Option<&rowcl_array>,
    k: i64,
    largest: u32,
    values: Option<&rowcl_array>,
    index: Option<&rowcl_array>,
) -> rowcl_status {
    with("top_k", ctx, |_, context| {
        decode!(x, mut values?, mut index);
        TopK::new(x, size("k", k)?).largest(switch("largest", largest)?).run(context, values, index)
    })
}

/// `rowcl_top_k` along `axis`, which may count from the end.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_top_k_along(
    ctx: Option<&rowcl_context>,
    x: Option<&rowcl_array>,
    k: i64,
    axis: i64,
    largest: u32,
    values: Option<&rowcl_array>,
    index: Option<&rowcl_array>,
) -> rowcl_status {
    with("top_k_along", ctx, |_, context| {
        decode!(x, mut values?, mut index);
        TopK::new(x, size("k", k)?).axis(axis as isize).largest(switch("largest", largest)?).run(context, values, index)
    })
}

/// Draws one token from each row of `logits`, (..., n) of any float type, into `out`, (...) of i32 or
/// i64.
///
/// All that follows `out` may be NULL, and broadcasts to the rows. Each filter applies to what the
/// last has left:
/// - `allowed`, (..., ceil(n / 32)) of i32 or u32, has a bit for each token, lowest first. Or it
///   is (..., n) of bool.
/// - `temperature`: 0 gives the arg-max. Default 1.
/// - `top_k`: 0, the default, keeps all.
/// - `top_p` keeps the fewest likeliest tokens whose share reaches it. Default 1.
/// - `min_p` keeps those at least this fraction as likely as the likeliest. Default 0.
///
/// `seeds` and `starts` (u64, i64 or i32) replace the options' seed and start. With `seeds` a row's
/// number does not enter its draw, which is then the same in any batch. A bad setting, an allowed NaN
/// or +inf, and a row with nothing to draw are `ROWCL_ERROR_VALUE`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_sample_logits(
    ctx: Option<&rowcl_context>,
    logits: Option<&rowcl_array>,
    out: Option<&rowcl_array>,
    allowed: Option<&rowcl_array>,
    temperature: Option<&rowcl_array>,
    top_k: Option<&rowcl_array>,
    top_p: Option<&rowcl_array>,
    min_p: Option<&rowcl_array>,
    seeds: Option<&rowcl_array>,
    starts: Option<&rowcl_array>,
    options: *const rowcl_sample_options,
) -> rowcl_status {
    with("sample_logits", ctx, |_, context| {
        decode!(logits, mut out, allowed?, temperature?, top_k?, top_p?, min_p?, seeds?, starts?);
        let filters = Filters::new().allowed(allowed).temperature(temperature).top_k(top_k).top_p(top_p).min_p(min_p);
        // SAFETY: the caller passes NULL or an options struct.
        let seed = unsafe { read_options(options) }?;
        SampleLogits::new(logits).filters(filters).seed(seed).seeds(seeds).starts(starts).run(context, out)
    })
}

/// `rowcl_sample_logits`, which also writes to `logprobs`, (...) of floats, the natural logarithm of each
/// token's chance in the distribution that it was drawn from.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_sample_logprobs(
    ctx: Option<&rowcl_context>,
    logits: Option<&rowcl_array>,
    out: Option<&rowcl_array>,
    logprobs: Option<&rowcl_array>,
    allowed: Option<&rowcl_array>,
    temperature: Option<&rowcl_array>,
    top_k: Option<&rowcl_array>,
    top_p: Option<&rowcl_array>,
    min_p: Option<&rowcl_array>,
    seeds: Option<&rowcl_array>,
    starts: Option<&rowcl_array>,
    options: *const rowcl_sample_options,
) -> rowcl_status {
    with("sample_logprobs", ctx, |_, context| {
        decode!(logits, mut out, mut logprobs, allowed?, temperature?, top_k?, top_p?, min_p?, seeds?, starts?);
        let filters = Filters::new().allowed(allowed).temperature(temperature).top_k(top_k).top_p(top_p).min_p(min_p);
        // SAFETY: the caller passes NULL or an options struct.
        let seed = unsafe { read_options(options) }?;
        let sampling = SampleLogits::new(logits).filters(filters).seed(seed).seeds(seeds).starts(starts);
        sampling.run_with_logprobs(context, out, Some(logprobs))
    })
}

/// Copies to `out` the logits that the filters of `rowcl_sample_logits` keep, and writes -inf for the
/// rest. `out` has floats in the shape of `logits`, and may be the same array.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_filter_logits(
    ctx: Option<&rowcl_context>,
    logits: Option<&rowcl_array>,
    out: Option<&rowcl_array>,
    allowed: Option<&rowcl_array>,
    temperature: Option<&rowcl_array>,
    top_k: Option<&rowcl_array>,
    top_p: Option<&rowcl_array>,
    min_p: Option<&rowcl_array>,
) -> rowcl_status {
    with("filter_logits", ctx, |_, context| {
        decode!(logits, mut out, allowed?, temperature?, top_k?, top_p?, min_p?);
        let filters = Filters::new().allowed(allowed).temperature(temperature).top_k(top_k).top_p(top_p).min_p(min_p);
        FilterLogits::new(logits, filters).run(context, out)
    })
}

/// Changes in place the `logits`, (..., n) of floats, of the tokens in `history`, (..., length), whose
/// negative entries are padding.
///
/// For a token seen c times, a positive logit is divided by `repetition` and a negative one multiplied
/// by it; then `presence` + c x `frequency` is taken off. These three broadcast to the rows, and NULL
/// is off. They must be finite, and `repetition` positive.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_penalize_logits(
    ctx: Option<&rowcl_context>,
    logits: Option<&rowcl_array>,
    history: Option<&rowcl_array>,
    repetition: Option<&rowcl_array>,
    presence: Option<&rowcl_array>,
    frequency: Option<&rowcl_array>,
) -> rowcl_status {
    with("penalize_logits", ctx, |_, context| {
        decode!(mut logits, history, repetition?, presence?, frequency?);
        PenalizeLogits::new(history).repetition(repetition).presence(presence).frequency(frequency).run(context, logits)
    })
}
