//! What spans reduce: rows of x, perhaps picked by an index, and perhaps weighted or scored.

use super::bounds::Bounds;
use super::sequences::Sequences;
use crate::array::view::{Shape, View};
use crate::error::{Result, ensure, error};
use crate::kernel::dtype::DType;
use crate::kernel::shared::Op;
use crate::kernel::span::{BuildSpanLevels, SpanTerms};
use crate::ops::primitive::tree::{PartialRows, Strips};
use crate::runtime::call::Call;

/// As the caller gives them.
#[derive(Clone, Copy, Default)]
pub struct Pooling<'a> {
    pub index: Option<&'a View<'a>>,
    pub weights: Option<&'a View<'a>>,
    pub scores: Option<&'a View<'a>>,
}

impl<'a> Pooling<'a> {
    pub fn factors(&self) -> Option<&'a View<'a>> {
        self.weights.or(self.scores)
    }

    /// Gives the sequences of terms, and their factors as (..., length, 1).
    pub fn check(&self, of_x: &Sequences, x: &View, op: Op) -> Result<(Sequences, View<'a>)> {
        ensure!(self.weights.is_none() || op == Op::Sum, Value, "op is {op}, and only a sum takes weights");
        ensure!(self.scores.is_none() || op == Op::Mean, Value, "op is {op}, and only a mean takes scores");
        if let Some(index) = self.index {
            index.expect_type(DType::INDEXES)?;
            index.expect_rank(1..=1, "(terms,)")?;
        }
        let sequences = of_x.with_length(self.index.map_or(of_x.length, View::count));
        let Some(factors) = self.factors() else { return Ok((sequences, sequences.absent())) };
        factors.expect_type_of(x)?;
        let (name, own, length) = (factors.name, Shape(&factors.shape), sequences.length);
        ensure!(
            factors.shape.last() == Some(&length),
            Value,
            "{name} has shape {own}; its last axis must have the {length} terms"
        );
        Ok((sequences, factors.broadcast_to(&sequences.batch_with(&[length]))?.with_axis(sequences.batch.len() + 1, 1)))
    }

    /// From the arrays as the device sees them.
    pub fn placed<'b>(&self, [x, index, factors]: [&'b View<'b>; 3], op: Op) -> Terms<'b> {
        Terms { x, index: self.index.and(Some(index)), factors: self.factors().and(Some(factors)), op }
    }
}

/// On the device, as stacks of matrices. A mean's factors are scores, and a sum's are weights.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    pub x: &'a View<'a>,
    pub index: Option<&'a View<'a>>,
    pub factors: Option<&'a View<'a>>,
    pub op: Op,
}

impl<'a> Terms<'a> {
    pub fn plain(x: &'a View<'a>, op: Op) -> Self {
        Self { x, index: None, factors: None, op }
    }

    pub fn scores(&self) -> Option<&'a View<'a>> {
        self.factors.filter(|_| self.op == Op::Mean)
    }

    /// Builds the nodes that the spans need. The strips' second and third views are x and the factors.
    pub fn build_tree<'s>(
        &self,
        call: &Call<'s>,
        strips: &Strips<'s>,
        bounds: &Bounds,
        nodes: &'s PartialRows,
    ) -> Result<SpanTerms<'s>>
    where
        'a: 's,
    {
        let Bounds { length, longest_direct, .. } = *bounds;
        let terms = SpanTerms {
            x: strips.space.operand(1),
            index: View::list_of(self.index),
            factors: strips.space.operand(2),
            has_factors: self.factors.is_some().into(),
            nodes: nodes.partials(),
            length,
            op: self.op,
            longest_direct,
            tier: call.tuning.tier(self.x.count() * self.x.dtype.size(), false),
        };
        let building = |grid, level| BuildSpanLevels { grid, gate: call.gate(), terms, level, marks: bounds.marks() };
        strips.build_aligned_tree(call, length, bounds.longest_in_tree(), building).map(|()| terms)
    }
}

/// The x that a gradient shaped like `like` reads: none for a plain sum or mean.
pub fn gradient_input<'a>(x: Option<&View<'a>>, like: &View, op: Op, of_factors: bool) -> Result<View<'a>> {
    if let Some(x) = x {
        like.expect_type_of(x)?;
        like.expect_shape(&x.shape)?;
    }
    match x {
        _ if matches!(op, Op::Sum | Op::Mean) && !of_factors => {
            Ok(View { dtype: like.dtype, ..View::absent(&like.shape) })
        }
        Some(x) => Ok(x.clone()),
        None => Err(error!(Value, "x is NULL, and this gradient of {op} needs it")),
    }
}
