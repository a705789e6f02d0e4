//! The best of each row, and the steps from logits to tokens.

use super::array::{Array, ArrayMut, optional, optional_output};
use super::context::Context;
use super::layout::{Shape, signed};
use super::operation::{Operation, Sealed, setters};
use super::sampling::{Seed, draws};
use super::value::Value;
use crate::array::types::{Work, reduced};
use crate::error::Result;
use crate::kernel::dtype::DType;
use crate::kernel::reductions::Op;
use crate::ops::results;
use crate::ops::sample::filters::Settings;
use crate::ops::sample::logits::{self, Seeding};
use crate::ops::sample::{penalties, top_k};

/// The k largest or smallest elements along an axis, with the best first.
///
/// Ties go to the lowest index, any NaN is larger than all else, and -0 equals +0.
///
/// ```
/// use rowcl::{Array, ArrayMut, Context, TopK};
///
/// let (mut values, mut index) = ([0; 2], [0usize; 2]);
/// TopK::new(&Array::from(&[4, 9, 1, 9]), 2).run(
///     &Context::new()?,
///     Some(&mut ArrayMut::from(&mut values)),
///     &mut ArrayMut::from(&mut index),
/// )?;
/// assert_eq!((values, index), ([9, 9], [1, 3]));
/// # Ok::<(), rowcl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct TopK<'a> {
    x: &'a Array<'a>,
    k: usize,
    axis: isize,
    largest: bool,
}

impl<'a> TopK<'a> {
    /// Finds the `k` largest along the last axis of `x`, which may have any type with an order.
    pub fn new(x: &'a Array<'a>, k: usize) -> Self {
        Self { x, k, axis: -1, largest: true }
    }

    setters! {
        /// Default -1.
        axis: isize;
        /// With false, it finds the smallest.
        largest: bool;
    }

    /// The shape of both results, and the type of the values.
    pub fn output(&self) -> Result<(Shape, DType)> {
        let shape = top_k::top_shape(&self.x.named("x"), (signed("k", self.k)?, self.axis as i64))?;
        Ok((Shape::of(&shape), self.x.dtype()))
    }

    /// Writes the positions to `index`, which has integers of 32 or 64 bits, and the elements to `values`.
    pub fn run(&self, ctx: &Context, values: Option<&mut ArrayMut>, index: &mut ArrayMut) -> Result<()> {
        let x = self.x.argument("x", ctx)?;
        let values = optional_output(values, "values", ctx)?;
        let index = index.argument("index", ctx)?;
        let k_and_axis = (signed("k", self.k)?, self.axis as i64);
        ctx.with(|core| top_k::top_k(core, &x, k_and_axis, self.largest, values.as_ref(), &index))
    }
}

/// Which tokens of a row of logits can be drawn. Each step applies to what the last has left, in the order of
/// the methods here. A setting is a number, or an array that broadcasts to the rows.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Filters<'a> {
    allowed: Option<&'a Array<'a>>,
    temperature: Value<'a>,
    top_k: Value<'a>,
    top_p: Value<'a>,
    min_p: Value<'a>,
}

impl<'a> Filters<'a> {
    /// Keeps every token.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// Keeps the tokens that are true in (..., n) booleans, or set in (..., ceil(n / 32)) words of 32 bits,
        /// lowest bit first.
        allowed: impl Into<Option<&'a Array<'a>>>;
        /// Divides the logits. 0 keeps only the arg-max. Default 1.
        temperature: impl Into<Value<'a>>;
        /// Keeps the k likeliest. 0, the default, keeps all.
        top_k: impl Into<Value<'a>>;
        /// Keeps the fewest likeliest whose share reaches p, and at least one. Default 1.
        top_p: impl Into<Value<'a>>;
        /// Keeps those at least this fraction as likely as the likeliest. Default 0.
        min_p: impl Into<Value<'a>>;
    }

    fn with_settings(&self, ctx: &Context, body: impl FnOnce(Settings) -> Result<()>) -> Result<()> {
        let [for_temperature, for_top_k, for_top_p, for_min_p] = &mut [[0]; 4];
        body(Settings {
            allowed: optional(self.allowed, "allowed", ctx)?.as_ref(),
            temperature: self.temperature.argument("temperature", DType::F32, for_temperature, ctx)?.as_ref(),
            top_k: self.top_k.argument("top_k", DType::I64, for_top_k, ctx)?.as_ref(),
            top_p: self.top_p.argument("top_p", DType::F32, for_top_p, ctx)?.as_ref(),
            min_p: self.min_p.argument("min_p", DType::F32, for_min_p, ctx)?.as_ref(),
        })
    }
}

/// Draws one token from each row of logits, along the last axis. The output has integers of 32 or 64 bits.
///
/// -inf is never drawn. An allowed NaN or +inf, a row with nothing to draw and a setting out of range are errors.
///
/// ```
/// use rowcl::{Array, Context, Filters, Operation, SampleLogits};
///
/// let logits = Array::from_slice(&[0.0f32, 9.0, 1.0, 9.0, 0.0, 1.0], [2, 3])?;
/// let filters = Filters::new().temperature(0.8).top_p(0.5);
/// assert_eq!(SampleLogits::new(&logits).filters(filters).seed(3).to_vec::<u32>(&Context::new()?)?, [1, 0]);
/// # Ok::<(), rowcl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct SampleLogits<'a> {
    logits: &'a Array<'a>,
    filters: Filters<'a>,
    seed: Option<Seed>,
    seeds: Option<&'a Array<'a>>,
    starts: Option<&'a Array<'a>>,
}

impl<'a> SampleLogits<'a> {
    /// Draws from the softmax of each row.
    pub fn new(logits: &'a Array<'a>) -> Self {
        Self { logits, filters: Filters::new(), seed: None, seeds: None, starts: None }
    }

    /// Where the draws come from. By default each run takes a fresh seed from the system.
    pub fn seed(self, seed: impl Into<Seed>) -> Self {
        Self { seed: Some(seed.into()), ..self }
    }

    setters! {
        /// By default every token can be drawn.
        filters: Filters<'a>;
        /// A seed for each row, in place of the one. A row's token then does not depend on its batch.
        seeds: impl Into<Option<&'a Array<'a>>>;
        /// A start for each row, such as its step, in place of the seed's.
        starts: impl Into<Option<&'a Array<'a>>>;
    }

    /// Also writes to `logprobs`, which has floats in the output's shape, the natural logarithm of each token's
    /// chance in the distribution that it was drawn from.
    pub fn run_with_logprobs(&self, ctx: &Context, out: &mut ArrayMut, logprobs: Option<&mut ArrayMut>) -> Result<()> {
        let logits = self.logits.argument("logits", ctx)?;
        let seeds = optional(self.seeds, "seeds", ctx)?;
        let starts = optional(self.starts, "starts", ctx)?;
        let out = out.argument("out", ctx)?;
        let logprobs = optional_output(logprobs, "logprobs", ctx)?;
        // An array of seeds takes the place of the seed's own number.
        let seed = if seeds.is_some() { Some(self.seed.map_or(Seed::new(0), Seed::as_given)) } else { self.seed };
        let seeding = Seeding { draws: draws(seed, ctx, &out)?, seeds: seeds.as_ref(), starts: starts.as_ref() };
        ctx.with(|core| {
            self.filters.with_settings(ctx, |settings| {
                logits::sample_logits(core, &logits, settings, seeding, &out, logprobs.as_ref())
            })
        })
    }
}

impl Sealed for SampleLogits<'_> {}

impl Operation for SampleLogits<'_> {
    fn output(&self) -> Result<(Shape, DType)> {
        Ok((Shape::of(&results::of_sample_logits(&self.logits.named("logits"))?), DType::I64))
    }

    fn run(&self, ctx: &Context, out: &mut ArrayMut) -> Result<()> {
        self.run_with_logprobs(ctx, out, None)
    }
}

/// The logits that the filters keep, unchanged, and -inf for the rest.
///
/// Sampling from them with the same temperature and seed gives the same tokens.
///
/// ```
/// use rowcl::{Array, Context, FilterLogits, Filters, Operation};
///
/// let logits = Array::from(&[30.0f32, 0.0, -5.0]);
/// let kept = FilterLogits::new(&logits, Filters::new().top_k(2)).to_vec::<f32>(&Context::new()?)?;
/// assert_eq!(kept, [30.0, 0.0, f32::NEG_INFINITY]);
/// # Ok::<(), rowcl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct FilterLogits<'a> {
    logits: &'a Array<'a>,
    filters: Filters<'a>,
}

impl<'a> FilterLogits<'a> {
    /// Filters each row of `logits`, along the last axis.
    pub fn new(logits: &'a Array<'a>, filters: Filters<'a>) -> Self {
        Self { logits, filters }
    }
}

impl Sealed for FilterLogits<'_> {}

impl Operation for FilterLogits<'_> {
    fn output(&self) -> Result<(Shape, DType)> {
        Ok((self.logits.shape(), reduced(Op::Mean, self.logits.dtype(), None)))
    }

    fn run(&self, ctx: &Context, out: &mut ArrayMut) -> Result<()> {
        let logits = self.logits.argument("logits", ctx)?;
        let out = out.argument("out", ctx)?;
        ctx.with(|core| {
            self.filters.with_settings(ctx, |settings| logits::filter_logits(core, &logits, settings, &out))
        })
    }
}

/// Penalises the tokens in each row's history. It costs the history, and not the vocabulary.
///
/// For a token seen c times, a positive logit is divided by `repetition` and a negative one multiplied by it.
/// Then `presence + c * frequency` is taken off. Each is a number, or an array that broadcasts to the rows.
///
/// ```
/// use rowcl::{Array, ArrayMut, Context, PenalizeLogits};
///
/// let mut logits = [6.0f32, -3.0, 1.0];
/// PenalizeLogits::new(&Array::from(&[0, 0, 1, -1]))
///     .repetition(1.5)
///     .presence(1)
///     .run(&Context::new()?, &mut ArrayMut::from(&mut logits))?;
/// assert_eq!(logits, [3.0, -5.5, 1.0]);
/// # Ok::<(), rowcl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct PenalizeLogits<'a> {
    history: &'a Array<'a>,
    repetition: Value<'a>,
    presence: Value<'a>,
    frequency: Value<'a>,
}

impl<'a> PenalizeLogits<'a> {
    /// `history` is (..., length) of tokens, with negative ones as padding.
    pub fn new(history: &'a Array<'a>) -> Self {
        Self { history, repetition: Value::default(), presence: Value::default(), frequency: Value::default() }
    }

    setters! {
        /// It must be finite and positive. Default 1.
        repetition: impl Into<Value<'a>>;
        /// It must be finite. Default 0.
        presence: impl Into<Value<'a>>;
        /// It must be finite. Default 0.
        frequency: impl Into<Value<'a>>;
    }

    /// Changes `logits`, (..., n) of floats, in place.
    pub fn run(&self, ctx: &Context, logits: &mut ArrayMut) -> Result<()> {
        let logits = logits.argument("logits", ctx)?;
        let history = self.history.argument("history", ctx)?;
        let dtype = Work::of(Op::Mean, [logits.dtype]).dtype;
        ctx.with(|core| {
            let [for_repetition, for_presence, for_frequency] = &mut [[0]; 3];
            let settings = [
                self.repetition.argument("repetition", dtype, for_repetition, ctx)?,
                self.presence.argument("presence", dtype, for_presence, ctx)?,
                self.frequency.argument("frequency", dtype, for_frequency, ctx)?,
            ];
            penalties::penalize_logits(core, &logits, &history, settings.each_ref().map(Option::as_ref))
        })
    }
}
