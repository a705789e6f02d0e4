//! Sampling.

use std::mem::MaybeUninit;

use bytemuck::{Pod, Zeroable};

use super::array::{decode, rowcl_array};
use super::context::rowcl_context;
use super::handle::{self, Handle, Home, size, with};
use super::options::{self, Options, expect_reserved};
use super::status::rowcl_status;
use crate::error::ensure;
use crate::{ArrayMut, Choice, Operation, Permutation, Result, Sampler, SamplerDraw, Seed, SpanChoice};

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
        Self { seed: Seed::random().expect("entropy from the system").number(), ..Self::zeroed() }
    }
}

pub(super) fn switch(name: &str, value: u32) -> Result<bool> {
    ensure!(value <= 1, Value, "{name} is {value}; it must be 0 or 1");
    Ok(value == 1)
}

/// # Safety
/// As for `options::read`.
pub(super) unsafe fn read_options(options: *const rowcl_sample_options) -> Result<Seed> {
    if options.is_null() {
        return Seed::random();
    }
    // SAFETY: passed on to the caller.
    let rowcl_sample_options { reserved, seed, stream, start, first_row, .. } = unsafe { options::read(options) }?;
    expect_reserved(reserved)?;
    Ok(Seed::new(seed).stream(stream).start(start).first_row(first_row))
}

/// The draws in each row of `out`. The operation refuses an output without axes.
fn draws_in(out: &ArrayMut) -> usize {
    out.as_array().shape().last().copied().unwrap_or(0)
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
        decode!(p?, mut out);
        // SAFETY: the caller passes NULL or an options struct.
        let seed = unsafe { read_options(options) }?;
        let choice = Choice::new(size("n", n)? as u64, draws_in(out)).replace(switch("replace", replace)?);
        choice.weights(p).seed(seed).run(context, out)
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
        decode!(mut out);
        // SAFETY: the caller passes NULL or an options struct.
        let seed = unsafe { read_options(options) }?;
        Permutation::new(size("n", n)? as u64).count(draws_in(out)).seed(seed).run(context, out)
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
        decode!(starts, ends, p?, mut out);
        // SAFETY: the caller passes NULL or an options struct.
        let seed = unsafe { read_options(options) }?;
        let choice = SpanChoice::new(starts, ends, draws_in(out)).replace(switch("replace", replace)?);
        choice.weights(p).seed(seed).run(context, out)
    })
}

/// Weights that have been checked and summed, with a copy of their own. It never changes.
pub struct rowcl_sampler {
    sampler: Sampler,
    home: Home,
}

impl Handle for rowcl_sampler {
    const NAME: &str = "sampler";
    fn home(&self) -> &Home {
        &self.home
    }
}

/// `p` is as in `rowcl_choice`. Always waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_sampler_create(
    ctx: Option<&rowcl_context>,
    p: Option<&rowcl_array>,
    sampler: Option<&mut MaybeUninit<*mut rowcl_sampler>>,
) -> rowcl_status {
    with("sampler_create", ctx, |ctx, context| {
        handle::create(sampler, || {
            decode!(p);
            Ok(rowcl_sampler { sampler: Sampler::new(context, p)?, home: ctx.0.clone() })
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
    with("sampler_draw", sampler, |handle, context| {
        decode!(mut out);
        // SAFETY: the caller passes NULL or an options struct.
        let seed = unsafe { read_options(options) }?;
        SamplerDraw::new(&handle.sampler, draws_in(out)).seed(seed).run(context, out)
    })
}
