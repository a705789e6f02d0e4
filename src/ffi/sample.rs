//! Sampling.

use std::mem::MaybeUninit;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::array::{decode, rowcl_array};
use super::context::rowcl_context;
use super::handle::{self, Handle, with};
use super::options::{self, Options, expect_reserved};
use super::status::rowcl_status;
use crate::error::{Result, ensure};
use crate::kernel::sample::Draws;
use crate::ops::sample::choice::choice;
use crate::ops::sample::in_spans::span_choice;
use crate::ops::sample::logits::{Settings, sample_logits};
use crate::ops::sample::top_k::top_k;
use crate::ops::sample::weighted::Sampler;
use crate::runtime::context::Context;

/// A draw is a pure function of seed, stream, row and position: the same on every device and in
/// every release. `seed` defaults to a fresh one from the system, at each `init` and each call with
/// NULL options. All else defaults to 0.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct rowcl_sample_options {
    pub struct_size: u32,
    pub reserved: u32,
    pub seed: u64,
    pub stream: u64,
    /// The position of the output's first draw in each row.
    pub start: u64,
    /// The number of the output's first row.
    pub first_row: u64,
}

impl Options for rowcl_sample_options {
    fn defaults() -> Self {
        Self { seed: getrandom::u64().expect("entropy from the system"), ..Self::zeroed() }
    }
}

fn switch(name: &str, value: u32) -> Result<bool> {
    ensure!(value <= 1, Value, "{name} is {value}; it must be 0 or 1");
    Ok(value == 1)
}

/// # Safety
/// As for `options::read`.
unsafe fn read_options(options: *const rowcl_sample_options) -> Result<Draws> {
    // SAFETY: passed on to the caller.
    let rowcl_sample_options { reserved, seed, stream, start, first_row, .. } = unsafe { options::read(options) }?;
    expect_reserved(reserved)?;
    Ok(Draws { seed, stream, first_row, start })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_sample_options_init(options: *mut rowcl_sample_options, size: usize) -> rowcl_status {
    // SAFETY: the caller has `size` bytes at `options`.
    unsafe { options::init(options, size) }
}

/// Fills `out`, (size,) or (rows, size) of i32 or i64, with draws from [0, n).
///
/// `replace` is 0 or 1. `p` is NULL for equal chances, or weights in any scale: (n,) or (rows, n).
/// A negative, NaN or infinite weight, a row of zeros, and without
/// replacement a window that passes n or the positive weights, are `ROWCL_ERROR_VALUE`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_choice(
    ctx: Option<&rowcl_context>,
    n: i64,
    replace: u32,
    p: Option<&rowcl_array>,
    out: Option<&rowcl_array>,
    options: *const rowcl_sample_options,
) -> rowcl_status {
    with("choice", ctx, |_, context| {
        decode!(context; out; optional p);
        // SAFETY: the caller passes NULL or an options struct.
        choice(context, n, p, out, switch("replace", replace)?, unsafe { read_options(options) }?)
    })
}

/// Fills each row of `out`, (count,) or (rows, count), with a window of a permutation of [0, n).
/// This is `rowcl_choice` without weights or replacement, and takes time in proportion to `out`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_permutation(
    ctx: Option<&rowcl_context>,
    n: i64,
    out: Option<&rowcl_array>,
    options: *const rowcl_sample_options,
) -> rowcl_status {
    with("permutation", ctx, |_, context| {
        decode!(context; out);
        // SAFETY: the caller passes NULL or an options struct.
        choice(context, n, None, out, false, unsafe { read_options(options) }?)
    })
}

/// Fills row i of `out`, (spans, size) of i32 or i64, with positions from [starts[i], ends[i]).
///
/// `starts` and `ends` are (spans,). `p` is NULL, or (length,) with a weight for each
/// position; only those inside a span are read. Row i is `starts[i]` plus row i of `rowcl_choice` on
/// that span, and -1 where the span or its positive weights run out.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_span_choice(
    ctx: Option<&rowcl_context>,
    starts: Option<&rowcl_array>,
    ends: Option<&rowcl_array>,
    replace: u32,
    p: Option<&rowcl_array>,
    out: Option<&rowcl_array>,
    options: *const rowcl_sample_options,
) -> rowcl_status {
    with("span_choice", ctx, |_, context| {
        decode!(context; starts, ends, out; optional p);
        // SAFETY: the caller passes NULL or an options struct.
        span_choice(context, [starts, ends], p, out, switch("replace", replace)?, unsafe { read_options(options) }?)
    })
}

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
        decode!(context; x, index; optional values);
        top_k(context, x, k, switch("largest", largest)?, values, index)
    })
}

/// Draws one token from each row of `logits`, (..., n) of any float type, into `out`, (...) of i32 or
/// i64.
///
/// All that follows `out` may be NULL, and broadcasts to the rows. Each filter applies to what the
/// last has left:
/// - `allowed`, (..., ceil(n / 32)) of i32 or u32, has a bit for each token, lowest first.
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
        decode!(context; logits, out; optional allowed, temperature, top_k, top_p, min_p, seeds, starts);
        let settings = Settings { temperature, top_k, top_p, min_p, seeds, starts };
        // SAFETY: the caller passes NULL or an options struct.
        sample_logits(context, logits, allowed, settings, out, unsafe { read_options(options) }?)
    })
}

/// Weights that have been checked and summed, with a copy of their own. It never changes.
pub struct rowcl_sampler(Sampler);

impl Handle for rowcl_sampler {
    const NAME: &str = "sampler";
    fn context(&self) -> &Arc<Context> {
        &self.0.context
    }
}

/// `p` is as in `rowcl_choice`. Always waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_sampler_create(
    ctx: Option<&rowcl_context>,
    p: Option<&rowcl_array>,
    sampler: Option<&mut MaybeUninit<*mut rowcl_sampler>>,
) -> rowcl_status {
    with("sampler_create", ctx, |_, context| {
        handle::create(sampler, || {
            decode!(context; p);
            Sampler::new(context, p).map(rowcl_sampler)
        })
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_sampler_destroy(sampler: *mut rowcl_sampler) {
    // SAFETY: the caller passes NULL or a live handle, and gives it up.
    unsafe { handle::destroy(sampler) }
}

/// Gives the draws of `rowcl_choice` with these weights and replacement.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_sampler_draw(
    sampler: Option<&rowcl_sampler>,
    out: Option<&rowcl_array>,
    options: *const rowcl_sample_options,
) -> rowcl_status {
    with("sampler_draw", sampler, |sampler, context| {
        decode!(context; out);
        // SAFETY: the caller passes NULL or an options struct.
        sampler.0.draw(out, unsafe { read_options(options) }?)
    })
}
