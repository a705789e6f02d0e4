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

pub(super) fn switch(name: &str, value: u32) -> Result<bool> {
    ensure!(value <= 1, Value, "{name} is {value}; it must be 0 or 1");
    Ok(value == 1)
}

/// # Safety
/// As for `options::read`.
pub(super) unsafe fn read_options(options: *const rowcl_sample_options) -> Result<Draws> {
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
