//! The gradients where each term has one owner at most, a group or a span (pass_grad.cl). Nothing
//! here has a row for each term.

use super::arrange::Arranged;
use super::bounds::Bounds;
use super::dense::{Dense, dense_demands};
use super::dots::{PASS_ON, SUBTRACT, dot_rows, round_into, wide_room, worth_of_means};
use super::gradients::Gradients;
use super::reduce::Reduction;
use super::saved::save_totals;
use super::sequences::Sequences;
use super::spread::Sharing;
use super::terms::Terms;
use super::views::{OUT, X};
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::primitive::FAN;
use crate::kernel::reductions::Op;
use crate::kernel::shared::{Entries, Region};
use crate::kernel::span::{BuildGradLevel, DENSE_GRAD, GradTerms, PassToRows};
use crate::layout::path::Path;
use crate::ops::primitive::tree::{level_count, stored_part};
use crate::ops::rows::groups::Grouping;
use crate::ops::scaled::update;
use crate::runtime::call::Call;

pub struct Owned<'a> {
    pub terms: Terms<'a>,
    /// Of each term, or a negative number.
    pub owners: &'a View<'a>,
    /// The terms as `bounds` count them, if that is another order.
    pub arranged: Option<&'a Arranged<'a>>,
    pub bounds: &'a Bounds<'a>,
}

impl Owned<'_> {
    /// `by_row` groups the terms by their index, if they have one and x's gradient is wanted.
    pub fn pass(&self, call: &mut Call, grad: &View, by_row: Option<&Grouping>, wanted: Gradients) -> Result<()> {
        let Self { terms, owners, arranged, bounds } = *self;
        let work = terms.work;
        let counted = arranged.map_or(terms, |arranged| arranged.terms(terms));
        let sharing =
            Sharing { saved: save_totals(call, counted.deciding(), bounds)?, terms: terms.deciding(), bounds };
        if let Some(arranged) = arranged.filter(|_| terms.op.is_extreme()) {
            arranged.name_winners(call, &sharing.saved.0)?;
        }
        let Some(factors) = terms.factors else {
            return wanted.x.map_or(Ok(()), |of_x| self.launch(call, &sharing, grad, by_row, of_x));
        };
        let summing = |saved| Sharing { saved: (saved, 0), terms: Terms { op: Op::Sum, ..terms }, bounds };
        let shares = (terms.op == Op::Mean).then(|| self.shares(call, &sharing)).transpose()?;
        if let Some(of_factors) = wanted.factors {
            let wide = wide_room(call, work, of_factors)?;
            dot_rows(call, work, [grad, terms.x, &wide], [Some(owners), terms.index])?;
            if let Some(shares) = &shares {
                let by_owner = worth_of_means(call, grad, counted, bounds)?;
                let by_term = terms.matrices(call, [bounds.length, 1])?;
                self.launch(call, &summing(View::absent(&grad.shape)), &by_owner, None, &by_term)?;
                update(call, &wide, &by_term, SUBTRACT)?;
                update(call, &wide, shares, PASS_ON)?;
            }
            round_into(call, of_factors, &wide)?;
        }
        let Some(of_x) = wanted.x else { return Ok(()) };
        shares.iter().zip(terms.weights()).try_for_each(|(shares, weights)| update(call, shares, weights, PASS_ON))?;
        self.launch(call, &summing(shares.unwrap_or_else(|| factors.clone())), grad, by_row, of_x)
    }

    /// What each term of a mean gets of a gradient of 1, but for its own weight.
    fn shares(&self, call: &mut Call, sharing: &Sharing) -> Result<View<'static>> {
        let work = self.terms.work;
        let shares = self.terms.matrices(call, [self.bounds.length, 1])?;
        let word = call.scratch_array(work.dtype, &[2])?;
        call.fill(word.memory().expect("scratch memory"), 1, work.bits(1.0))?;
        self.launch(call, sharing, &word.slice(0, 0).broadcast_to(&shares.shape)?, None, &shares).map(|()| shares)
    }

    fn launch(
        &self,
        call: &mut Call,
        sharing: &Sharing,
        grad: &View,
        by_row: Option<&Grouping>,
        out: &View,
    ) -> Result<()> {
        let op = sharing.terms.op;
        let rows = out.shape[out.rank() - 2];
        let weights = Some(&sharing.saved.0).filter(|saved| !saved.name.is_empty());
        let terms = Terms { index: Some(self.owners), factors: weights, ..Terms::plain(grad, op, self.terms.work) };
        let dense = Dense { programs: &DENSE_GRAD, terms, order: by_row.map(|by_row| &by_row.order) };
        // `Groups` for an index may have fewer groups than x has rows.
        let has_all_rows = by_row.is_none_or(|by_row| by_row.offsets.count() == rows + 1);
        if op == Op::Sum && has_all_rows && call.takes(Path::DenseGrad, dense.fit(call.tuning)) {
            let sequences = Sequences::of(out, None, op)?.with_length(self.owners.count());
            let bounds = match by_row {
                Some(by_row) => {
                    Bounds::of_groups(call, &sequences, by_row, dense_demands(call.tuning, sequences.length))?
                }
                None => Bounds::of_single_terms(&sequences),
            };
            return dense.reduce(call, &bounds, (out, Reduction::plain(op).outcome(terms.work, 0, out)), None);
        }
        let entries = by_row.map_or(Entries::NONE, |by_row| by_row.clusters.entries());
        let offsets = by_row.map_or(Region::UNUSED, |by_row| Region {
            words: by_row.offsets.pointer(),
            first: by_row.offsets.offset / 8,
        });
        let largest = stored_part(by_row.map_or(0, |by_row| by_row.largest));
        let levels = level_count(largest);
        let count = entries.layout.count;
        let tier = call.tuning.tier(by_row.map_or(0, |_| grad.count() * grad.dtype.size()), false) as u16;
        sharing.with_strips(call, op.reducer().backward, [out, grad], |call, strips| {
            let nodes = strips.nodes(call, count, largest)?;
            let terms = GradTerms {
                owners: self.owners.as_list(),
                tier,
                ..sharing.in_kernel(call, strips.space, entries, nodes.partials())
            };
            strips.build_tree(call, count, largest, |grid, level| BuildGradLevel { grid, terms, level })?;
            let out = strips.space.data(OUT);
            let x_rows = strips.space.data(X);
            strips.launch(call, rows, (count / rows.max(1)).clamp(2, FAN), |grid| PassToRows {
                grid,
                terms,
                offsets,
                levels,
                out,
                x_rows,
            })
        })
    }
}
