//! The shapes that the operations on spans take.

use super::complex::is_complex_sum;
use crate::array::view::{Dims, Taken, View, dims};
use crate::error::Result;
use crate::kernel::reductions::Op;
use crate::ops::scaled::expect_op;

fn expect_reduction(op: Op) -> Result<()> {
    if op.entry().is_some() {
        return Ok(());
    }
    // Spans know an addition as a sum.
    let known: Vec<_> = Op::PUBLIC.iter().copied().filter(|&op| op.entry().is_some() && op != Op::Add).collect();
    expect_op(op, &known)
}

/// The shape of x: (batch..., length, features...).
#[derive(Clone, Copy)]
pub struct Sequences {
    pub batch: Dims,
    pub length: i64,
    features: Dims,
}

impl Sequences {
    /// With no `axis`, x has one axis of features, or none if it is a single list.
    pub fn of(x: &View, axis: Option<i64>, op: Op) -> Result<Self> {
        x.expect_rank(1.., "(..., length, features) or (length,)")?;
        expect_reduction(op)?;
        if !is_complex_sum(op, x) {
            x.expect_real()?;
        }
        let axis = axis.map_or(Ok(x.rank().max(2) - 2), |axis| x.axis(axis))?;
        Ok(Self { batch: dims(&x.shape[..axis]), length: x.shape[axis], features: dims(&x.shape[axis + 1..]) })
    }

    /// The axis of the sequence, counted from the front.
    pub fn axis(&self) -> Option<i64> {
        Some(self.batch.len() as i64)
    }

    pub fn features(&self) -> i64 {
        self.features.iter().product()
    }

    pub fn of_length(length: i64) -> Self {
        Self { batch: Dims::new(), length, features: Dims::new() }
    }

    pub fn with_length(&self, length: i64) -> Self {
        Self { length, ..*self }
    }

    /// The shape of an array that has `middle` in place of the length.
    pub fn shape_with(&self, middle: &[i64]) -> Dims {
        let mut shape = self.batch_with(middle);
        shape.extend_from_slice(&self.features);
        shape
    }

    pub fn batch_with(&self, last: &[i64]) -> Dims {
        let mut shape = self.batch;
        shape.extend_from_slice(last);
        shape
    }

    /// The same with the features as one axis, which is how kernels take it.
    pub fn matrices(&self, middle: &[i64]) -> Dims {
        let mut shape = self.batch_with(middle);
        shape.push(self.features());
        shape
    }

    /// Gives `views`, which have one axis in place of the length, as stacks of matrices, with no copy.
    /// Where their features do not make one axis, all but the last go before the batch.
    #[inline(always)] // Views are large, and most stay as they are.
    pub fn as_matrices<'v, 'a, const N: usize>(
        &self,
        views: [&'v View<'a>; N],
        room: &'v mut Vec<View<'a>>,
    ) -> (Self, [&'v View<'a>; N]) {
        if self.features.len() == 1 {
            return (*self, views);
        }
        let axis = self.batch.len();
        room.extend(views.iter().map_while(|view| view.reshaped(&self.matrices(&[view.shape[axis]]))));
        let mut sequences = *self;
        if room.len() < N {
            let (leading, last) = self.features.split_at(self.features.len() - 1);
            (sequences.batch, sequences.features) = (leading.iter().chain(&self.batch).copied().collect(), dims(last));
            *room = views.iter().map(|view| view.moved(axis + 1, leading.len(), 0)).collect();
        }
        (sequences, std::array::from_fn(|i| &room[i]))
    }

    /// For a stack of matrices that may lack the batch's first axes.
    pub fn over_batch<'v, 'a>(&self, view: &'v View<'a>) -> Result<Taken<'v, 'a>> {
        if view.rank() == self.batch.len() + 2 {
            return Ok(Taken::AsGiven(view));
        }
        view.broadcast_to(&self.batch_with(&view.shape[view.rank() - 2..])).map(Taken::changed)
    }

    /// Stands in for an array that a kernel does not read.
    #[inline]
    pub fn absent(&self) -> View<'static> {
        View::absent(&self.batch_with(&[1, 1]))
    }
}
