//! What spans reduce: rows of x, perhaps picked by an index, and perhaps weighted or scored.

use super::sequences::Sequences;
use super::views::{FACTORS, TERMS};
use crate::array::types::Work;
use crate::array::view::{Shape, Taken, View};
use crate::error::{Result, ensure, error};
use crate::kernel::dtype::{DType, Family, STORED_GAPS, STORED_PRESENCE};
use crate::kernel::reductions::{Op, Reducer, Saved};
use crate::kernel::shared::Data;
use crate::kernel::span::SpanTerms;
use crate::layout::space::Space;
use crate::runtime::call::Call;

/// What a reduction makes of missing values.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Gaps {
    pub skips_nan: bool,
    /// With fewer terms than this a result is empty.
    pub min_count: i64,
}

impl Gaps {
    /// A complex number is reduced as two real ones, which could not skip it together.
    pub fn expect_fit_for(self, x: &View) -> Result<()> {
        let is_complex = x.dtype.family() == Family::Complex;
        ensure!(
            !(self.skips_nan && is_complex),
            Type("x"),
            "x has type {}, and only real numbers can skip NaN",
            x.dtype
        );
        Ok(())
    }
}

/// As the caller gives them.
#[derive(Clone, Copy, Default)]
pub struct Pooling<'a> {
    pub index: Option<&'a View<'a>>,
    pub weights: Option<&'a View<'a>>,
    pub scores: Option<&'a View<'a>>,
    pub ddof: u32,
    pub gaps: Gaps,
    /// Terms whose index is negative are left out.
    pub skips: bool,
    /// So are those with this index.
    pub padding: Option<i64>,
    /// The spans come from offsets.
    pub must_ascend: bool,
    /// Those are an embedding bag's, which start at 0.
    pub must_start_at_zero: bool,
}

impl<'a> Pooling<'a> {
    pub fn factors(&self) -> Option<&'a View<'a>> {
        self.weights.or(self.scores)
    }

    /// The index as kernels take it, or a stand-in.
    pub fn index_or(&self, absent: &'a View<'a>) -> Result<Taken<'a, 'a>> {
        self.index.map_or(Ok(Taken::AsGiven(absent)), View::as_indexes)
    }

    /// What a call on `x` computes in. `others` are its results, and any gradients.
    pub fn work(&self, op: Op, x: &View, others: &[Option<&View>]) -> Result<Work> {
        let others = others.iter().copied().chain([self.factors()]).flatten();
        others.clone().try_for_each(View::expect_real)?;
        // Integers that are divided are taken exactly, whatever the result is rounded to.
        let is_exact = op.needs_floats() && !x.dtype.is_float() && self.scores.is_none();
        let of_terms = match op {
            Op::Count => DType::I64,
            _ if is_exact => DType::F64,
            _ => x.dtype,
        };
        Ok(Work::of(op, others.map(|view| view.dtype).chain([of_terms])))
    }

    /// Gives the sequences of terms, and their factors as (..., length, 1).
    pub fn check(&self, of_x: &Sequences, op: Op) -> Result<(Sequences, View<'a>)> {
        let Reducer { is_linear, with_scores, takes_ddof, .. } = *op.reducer();
        ensure!(self.weights.is_none() || is_linear, Value("op"), "op is {op}, and only a sum or a mean takes weights");
        ensure!(
            self.scores.is_none() || with_scores.is_some(),
            Value("op"),
            "op is {op}, and only a mean takes scores"
        );
        ensure!(self.weights.is_none() || self.scores.is_none(), Value, "a mean takes weights or scores, not both");
        ensure!(
            self.scores.is_none() || !self.gaps.skips_nan,
            Value("nan"),
            "a mean with scores cannot skip NaN; give those terms a score of -inf, and a value"
        );
        ensure!(self.ddof == 0 || takes_ddof, Value("op"), "op is {op}, and only var and std take ddof");
        if let Some(index) = self.index {
            index.expect_rank(1..=1, "(terms,)")?;
        }
        let sequences = of_x.with_length(self.index.map_or(of_x.length, View::count));
        let Some(factors) = self.factors() else { return Ok((sequences, sequences.absent())) };
        let name = factors.name;
        let own = Shape(&factors.shape);
        let length = sequences.length;
        ensure!(
            factors.shape.last() == Some(&length),
            Value(name),
            "{name} has shape {own}; its last axis must have the {length} terms"
        );
        Ok((sequences, factors.broadcast_to(&sequences.batch_with(&[length]))?.with_axis(sequences.batch.len() + 1, 1)))
    }

    /// From the arrays as the device sees them.
    pub fn placed<'b>(&self, [x, index, factors]: [&'b View<'b>; 3], op: Op, work: Work) -> Terms<'b> {
        let index = self.index.and(Some(index));
        let factors = self.factors().and(Some(factors));
        Terms {
            x,
            index,
            factors,
            is_scored: self.scores.is_some(),
            op,
            ddof: self.ddof,
            gaps: self.gaps,
            reads_presence: false,
            work,
        }
    }
}

/// On the device, as stacks of matrices.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    pub x: &'a View<'a>,
    pub index: Option<&'a View<'a>>,
    pub factors: Option<&'a View<'a>>,
    /// The factors are scores, and not weights.
    pub is_scored: bool,
    pub op: Op,
    pub ddof: u32,
    pub gaps: Gaps,
    /// Each term is read as 1.
    pub reads_presence: bool,
    pub work: Work,
}

impl<'a> Terms<'a> {
    pub fn plain(x: &'a View<'a>, op: Op, work: Work) -> Self {
        Self {
            x,
            index: None,
            factors: None,
            is_scored: false,
            op,
            ddof: 0,
            gaps: Gaps::default(),
            reads_presence: false,
            work,
        }
    }

    /// Whether some elements of x may be left out.
    pub fn have_gaps(&self) -> bool {
        self.gaps.skips_nan && self.x.dtype.is_float()
    }

    /// Whether a result depends on a count of its terms that the reduction's own kernels do not have.
    pub fn are_counted(&self) -> bool {
        self.have_gaps() || self.gaps.min_count > 1 || self.op == Op::Count
    }

    /// Those whose sum is the count of these, or with weights, the total weight.
    pub fn presence(self) -> Self {
        Self { op: Op::Sum, ddof: 0, reads_presence: true, ..self }
    }

    /// The `stored` code of x, with how it is read.
    #[inline]
    pub fn stored(&self) -> u32 {
        let gaps = if self.have_gaps() { STORED_GAPS } else { 0 };
        self.x.stored() | gaps | if self.reads_presence { STORED_PRESENCE } else { 0 }
    }

    /// The rows of x.
    pub fn height(&self) -> i64 {
        self.x.shape[self.x.rank() - 2]
    }

    pub fn scores(&self) -> Option<&'a View<'a>> {
        self.factors.filter(|_| self.is_scored)
    }

    pub fn weights(&self) -> Option<&'a View<'a>> {
        self.factors.filter(|_| !self.is_scored)
    }

    /// Those that decide how a span's gradient is shared out. Scores do as their own logsumexp would.
    pub fn deciding(self) -> Self {
        self.scores().map_or(self, |scores| Terms::plain(scores, Op::LogSumExp, self.work))
    }

    /// Whether the backward pass must reduce them again.
    pub fn need_totals(&self) -> bool {
        let divides_by_factors = self.op == Op::Mean && self.factors.is_some();
        divides_by_factors || !matches!(self.op.reducer().saved, Saved::Nothing)
    }

    /// Scratch memory for a stack of matrices like x, but with these rows and columns.
    pub fn matrices(&self, call: &mut Call, sides: [i64; 2]) -> Result<View<'static>> {
        let mut shape = self.x.shape;
        shape[self.x.rank() - 2..].copy_from_slice(&sides);
        call.scratch_array(self.work.dtype, &shape)
    }

    pub fn in_kernel<'s>(&self, call: &Call, space: &Space<'s>, length: i64) -> SpanTerms<'s>
    where
        'a: 's,
    {
        let tier = call.tuning.tier(self.x.count() * self.x.dtype.size(), false);
        let x = Data { stored: self.stored().into(), ..space.data(TERMS) };
        let factors = space.data(FACTORS);
        let index = View::list_of(self.index);
        SpanTerms {
            x,
            height: self.height(),
            index,
            factors,
            length,
            op: self.work.op(self.op) as u16,
            ddof: self.ddof,
            tier: tier as u16,
        }
    }
}

/// The x that a gradient shaped like `like` reads. A sum or a mean reads none, unless it `is_needed` for the factors'
/// gradient or to find the gaps.
pub fn gradient_input<'a>(x: Option<&View<'a>>, like: &View, op: Op, is_needed: bool) -> Result<View<'a>> {
    if let Some(x) = x {
        like.expect_shape(&x.shape)?;
    }
    match x {
        _ if op.is_linear() && !is_needed => Ok(View::absent(&like.shape)),
        Some(x) => Ok(x.clone()),
        None => Err(error!(Value("x"), "x is NULL, and this gradient of {op} needs it")),
    }
}
