//! Sampling. A draw is a pure function of seed, stream, row and position.

use std::fmt;

use super::array::{Array, ArrayMut, optional};
use super::context::Context;
use super::layout::{Shape, signed};
use super::operation::{Operation, Sealed, setters};
use crate::array::view::{Dims, View};
use crate::error::{Result, ensure, error};
use crate::kernel::dtype::DType;
use crate::kernel::sample::Draws;
use crate::kernel::shared::List;
use crate::ops::sample::window::expect_enough;
use crate::ops::sample::{choice, in_spans, weighted};

/// A window of one endless table of draws, which is the same on every device and in every release.
///
/// So the ranks of a job can share one shuffle without talking:
///
/// ```
/// use rowcl::{Context, Operation, Permutation, Seed};
///
/// let ctx = Context::new()?;
/// let whole = Permutation::new(1000).seed(5).to_vec::<usize>(&ctx)?;
/// let part = Permutation::new(1000).seed(Seed::new(5).start(600)).count(50).to_vec::<usize>(&ctx)?;
/// assert_eq!(part, whole[600..650]);
/// # Ok::<(), rowcl::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Seed {
    seed: u64,
    stream: u64,
    start: u64,
    first_row: u64,
    /// It came from the system, so its caller expects other draws each time.
    is_random: bool,
}

impl Seed {
    /// The table of this seed, from its first draw on.
    pub fn new(seed: u64) -> Self {
        Self { seed, stream: 0, start: 0, first_row: 0, is_random: false }
    }

    /// That of a fresh seed from the system. A CUDA graph would repeat it, so a call that is captured refuses it.
    pub fn random() -> Result<Self> {
        let seed = getrandom::u64().map_err(|cause| error!(Runtime, "the system has no entropy: {cause}"))?;
        Ok(Self { is_random: true, ..Self::new(seed) })
    }

    /// The number that it was made of, with which a random one can be repeated.
    pub fn number(self) -> u64 {
        self.seed
    }

    pub(super) fn as_given(self) -> Self {
        Self { is_random: false, ..self }
    }

    setters! {
        /// Picks one of the seed's independent tables. Default 0.
        stream: u64;
        /// The position of the output's first draw in each row. Default 0.
        start: u64;
        /// The number of the output's first row. Default 0.
        first_row: u64;
    }
}

impl From<u64> for Seed {
    fn from(seed: u64) -> Self {
        Self::new(seed)
    }
}

/// For a call that writes its draws to `out`.
pub(super) fn draws(seed: Option<Seed>, ctx: &Context, out: &View) -> Result<Draws<'static>> {
    let Seed { seed, stream, start, first_row, is_random } = seed.map_or_else(Seed::random, Ok)?;
    ensure!(
        !(is_random && ctx.with(|core| core.captures(out))?),
        Unsupported("seed"),
        "the stream is capturing a CUDA graph, each replay of which would repeat one random seed. Pass a seed; \
         `sample_logits` takes an array of seeds or of steps, which may change between replays"
    );
    Ok(Draws { seed, stream, first_row, start, added: List::NONE })
}

fn added_seed<'a>(given: Option<&'a Array<'a>>, ctx: &Context) -> Result<View<'a>> {
    let Some(added) = optional(given, "added_seed", ctx)? else { return Ok(View::absent(&[1])) };
    added.expect_shape(&[1])?;
    added.expect_type(&[DType::I64, DType::U64])?;
    Ok(added.as_type(added.dtype).into_owned())
}

/// (size,) or (rows, size).
fn table_shape(rows: Option<usize>, size: usize) -> Result<Dims> {
    let rows = rows.map(|rows| signed("rows", rows)).transpose()?;
    Ok(rows.into_iter().chain([signed("size", size)?]).collect())
}

/// Where no rows have been asked for, the output may have any number of them.
fn expect_table(out: &View, rows: Option<usize>, size: usize) -> Result<()> {
    out.expect_rank(1..=2, "(size,) or (rows, size)")?;
    out.expect_shape(&table_shape(rows.or((out.rank() == 2).then(|| out.shape[0] as usize)), size)?)
}

/// Draws integers from [0, n), as NumPy's `choice` does. The output has integers of 32 or 64 bits.
///
/// ```
/// use rowcl::{Array, Choice, Context, Operation};
///
/// let p = Array::from(&[0.0, 5.0, 1.0]);
/// let mut drawn = Choice::new(3, 2).weights(&p).replace(false).seed(7).to_vec::<usize>(&Context::new()?)?;
/// drawn.sort();
/// assert_eq!(drawn, [1, 2]);
/// # Ok::<(), rowcl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Choice<'a> {
    n: u64,
    size: usize,
    replace: bool,
    weights: Option<&'a Array<'a>>,
    rows: Option<usize>,
    added_seed: Option<&'a Array<'a>>,
    seed: Option<Seed>,
}

impl<'a> Choice<'a> {
    /// Makes `size` draws from `n` items, with equal chances and with replacement.
    pub fn new(n: u64, size: usize) -> Self {
        Self { n, size, replace: true, weights: None, rows: None, added_seed: None, seed: None }
    }

    setters! {
        /// Without replacement, items come in the order drawn. Default true.
        replace: bool;
        /// The weights `p`, in any scale: (n,), or (rows, n) for as many rows of draws. A negative, NaN or
        /// infinite weight is an error, and so is a row of zeros.
        weights: impl Into<Option<&'a Array<'a>>>;
        /// Makes so many independent rows of draws.
        rows: impl Into<Option<usize>>;
        /// (1,), of `u64` or `i64`: a number that is added to the seed when the work runs on the device. Each replay
        /// of a CUDA graph reads it anew.
        added_seed: impl Into<Option<&'a Array<'a>>>;
    }

    /// Where the draws come from. By default each run takes a fresh seed from the system.
    pub fn seed(self, seed: impl Into<Seed>) -> Self {
        Self { seed: Some(seed.into()), ..self }
    }

    fn items(&self) -> Result<i64> {
        let n = self.n;
        i64::try_from(n).map_err(|_| error!(Value("n"), "n is {n}, which is past the limit of 2^63 - 1"))
    }
}

impl Sealed for Choice<'_> {}

impl Operation for Choice<'_> {
    fn output(&self) -> Result<(Shape, DType)> {
        if !self.replace {
            expect_enough(self.items()?, 0, signed("size", self.size)?)?;
        }
        let rows_of_weights = self.weights.map(Array::shape).filter(|shape| shape.len() == 2).map(|shape| shape[0]);
        Ok((Shape::of_result(&table_shape(self.rows.or(rows_of_weights), self.size)?)?, DType::I64))
    }

    fn run(&self, ctx: &Context, out: &mut ArrayMut) -> Result<()> {
        let p = optional(self.weights, "p", ctx)?;
        let out = out.argument("out", ctx)?;
        expect_table(&out, self.rows, self.size)?;
        ctx.with(|core| {
            choice::choice(
                core,
                self.items()?,
                p.as_ref(),
                &out,
                self.replace,
                (draws(self.seed, ctx, &out)?, &added_seed(self.added_seed, ctx)?),
            )
        })
    }
}

/// A permutation of [0, n), or a window of one. Time and memory follow the window, and not n.
///
/// ```
/// use rowcl::{Context, Operation, Permutation};
///
/// let mut order = Permutation::new(4).seed(7).to_vec::<u32>(&Context::new()?)?;
/// order.sort();
/// assert_eq!(order, [0, 1, 2, 3]);
/// # Ok::<(), rowcl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Permutation {
    n: u64,
    count: Option<usize>,
    rows: Option<usize>,
    seed: Option<Seed>,
}

impl Permutation {
    /// Shuffles `n` items.
    pub fn new(n: u64) -> Self {
        Self { n, count: None, rows: None, seed: None }
    }

    setters! {
        /// The length of the window. By default it is all that follows the seed's start.
        count: impl Into<Option<usize>>;
        /// Makes so many independent permutations.
        rows: impl Into<Option<usize>>;
    }

    /// Where the draws come from. By default each run takes a fresh seed from the system.
    pub fn seed(self, seed: impl Into<Seed>) -> Self {
        Self { seed: Some(seed.into()), ..self }
    }

    fn as_choice(&self) -> Choice<'static> {
        let rest = self.n.saturating_sub(self.seed.map_or(0, |seed| seed.start));
        let size = self.count.unwrap_or(usize::try_from(rest).unwrap_or(usize::MAX));
        Choice { n: self.n, size, replace: false, weights: None, rows: self.rows, added_seed: None, seed: self.seed }
    }
}

impl Sealed for Permutation {}

impl Operation for Permutation {
    fn output(&self) -> Result<(Shape, DType)> {
        self.as_choice().output()
    }

    fn run(&self, ctx: &Context, out: &mut ArrayMut) -> Result<()> {
        self.as_choice().run(ctx, out)
    }
}

/// Draws positions inside each span, such as the neighbours of a graph's nodes. The output is `i32` or `i64`.
///
/// Row i is `starts[i]` plus row i of a [`Choice`] on that span, and -1 where the span or its positive weights
/// run out.
///
/// ```
/// use rowcl::{Array, Context, Operation, SpanChoice};
///
/// let (starts, ends) = (Array::from(&[4, 9]), Array::from(&[5, 9]));
/// let drawn = SpanChoice::new(&starts, &ends, 2).replace(false).to_vec::<i64>(&Context::new()?)?;
/// assert_eq!(drawn, [4, -1, -1, -1]);
/// # Ok::<(), rowcl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct SpanChoice<'a> {
    starts: &'a Array<'a>,
    ends: &'a Array<'a>,
    size: usize,
    replace: bool,
    weights: Option<&'a Array<'a>>,
    added_seed: Option<&'a Array<'a>>,
    seed: Option<Seed>,
}

impl<'a> SpanChoice<'a> {
    /// Makes `size` draws from each span, with equal chances and with replacement.
    pub fn new(starts: &'a Array<'a>, ends: &'a Array<'a>, size: usize) -> Self {
        Self { starts, ends, size, replace: true, weights: None, added_seed: None, seed: None }
    }

    setters! {
        /// Default true.
        replace: bool;
        /// The weights `p`, one for each position. Only those inside a span are read.
        weights: impl Into<Option<&'a Array<'a>>>;
        /// As [`Choice::added_seed`].
        added_seed: impl Into<Option<&'a Array<'a>>>;
    }

    /// Where the draws come from. By default each run takes a fresh seed from the system.
    pub fn seed(self, seed: impl Into<Seed>) -> Self {
        Self { seed: Some(seed.into()), ..self }
    }
}

impl Sealed for SpanChoice<'_> {}

impl Operation for SpanChoice<'_> {
    fn output(&self) -> Result<(Shape, DType)> {
        Ok((Shape::of_result(&table_shape(Some(self.starts.len()), self.size)?)?, DType::I64))
    }

    fn run(&self, ctx: &Context, out: &mut ArrayMut) -> Result<()> {
        let starts = self.starts.argument("starts", ctx)?;
        let ends = self.ends.argument("ends", ctx)?;
        let p = optional(self.weights, "p", ctx)?;
        let out = out.argument("out", ctx)?;
        if out.rank() == 2 {
            out.expect_shape(&[out.shape[0], signed("size", self.size)?])?;
        }
        ctx.with(|core| {
            in_spans::span_choice(
                core,
                [&starts, &ends],
                p.as_ref(),
                &out,
                self.replace,
                (draws(self.seed, ctx, &out)?, &added_seed(self.added_seed, ctx)?),
            )
        })
    }
}

/// Weights that are checked, copied and summed once, for many draws with replacement. It never changes.
///
/// [`SamplerDraw`] has an example.
pub struct Sampler(weighted::Sampler);

impl Sampler {
    /// `p` is as in [`Choice::weights`]. It always waits.
    pub fn new(ctx: &Context, p: &Array) -> Result<Self> {
        let p = p.argument("p", ctx)?;
        ctx.with(|core| weighted::Sampler::new(core, &p)).map(Self)
    }

    /// The shape and type of its copy of the weights.
    pub fn weights(&self) -> (Shape, DType) {
        (Shape::of(&self.0.shape[usize::from(!self.0.batched)..]), self.0.dtype)
    }

    /// Writes that copy to `out`, so that the sampler can be stored.
    pub fn read_weights(&self, ctx: &Context, out: &mut ArrayMut) -> Result<()> {
        ctx.expect_home_of("sampler", &self.0.context)?;
        let out = out.argument("out", ctx)?;
        out.expect_shape(&self.0.shape[usize::from(!self.0.batched)..])?;
        out.expect_type(&[self.0.dtype])?;
        ensure!(out.is_plain(), Value("out"), "out must be aligned, and in the host's byte order");
        ctx.with(|_| self.0.copy_weights(&out.broadcast_to(&self.0.shape)?))
    }
}

impl fmt::Debug for Sampler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sampler").field("weights", &self.weights()).finish_non_exhaustive()
    }
}

/// The draws of a [`Choice`] with a sampler's weights, and with replacement.
///
/// ```
/// use rowcl::{Array, Context, Operation, Sampler, SamplerDraw};
///
/// let ctx = Context::new()?;
/// let sampler = Sampler::new(&ctx, &Array::from(&[0.0f32, 2.0]))?;
/// assert_eq!(SamplerDraw::new(&sampler, 3).seed(1).to_vec::<i64>(&ctx)?, [1, 1, 1]);
/// # Ok::<(), rowcl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct SamplerDraw<'a> {
    sampler: &'a Sampler,
    size: usize,
    seed: Option<Seed>,
}

impl<'a> SamplerDraw<'a> {
    /// Makes `size` draws for each row of weights.
    pub fn new(sampler: &'a Sampler, size: usize) -> Self {
        Self { sampler, size, seed: None }
    }

    /// Where the draws come from. By default each run takes a fresh seed from the system.
    pub fn seed(self, seed: impl Into<Seed>) -> Self {
        Self { seed: Some(seed.into()), ..self }
    }
}

impl Sealed for SamplerDraw<'_> {}

impl Operation for SamplerDraw<'_> {
    fn output(&self) -> Result<(Shape, DType)> {
        let rows = self.sampler.0.batched.then(|| self.sampler.0.shape[0] as usize);
        Ok((Shape::of_result(&table_shape(rows, self.size)?)?, DType::I64))
    }

    fn run(&self, ctx: &Context, out: &mut ArrayMut) -> Result<()> {
        ctx.expect_home_of("sampler", &self.sampler.0.context)?;
        let out = out.argument("out", ctx)?;
        expect_table(&out, None, self.size)?;
        ctx.with(|_| self.sampler.0.draw(&out, draws(self.seed, ctx, &out)?))
    }
}
