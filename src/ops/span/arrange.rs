//! Terms in the order that spans count them: sorted by group, or with their padding left out.

use super::bounds::{Bounds, Demands};
use super::sequences::Sequences;
use super::terms::{Pooling, Terms};
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::dtype::DType;
use crate::kernel::rows::{Negative, RowIndex};
use crate::kernel::shared::Grid;
use crate::kernel::span::{ARRANGE, MarkKept, NameWinners, PlaceKept, RenumberSpans};
use crate::layout::space::Space;
use crate::ops::primitive::scan;
use crate::ops::rows::gather::gather;
use crate::ops::scaled::Scaled;
use crate::runtime::call::Call;

pub struct Arranged<'a> {
    /// The term at each place.
    order: View<'static>,
    rows: View<'static>,
    factors: Option<View<'a>>,
}

/// `out[..., i, :] = src[..., picks[i], :]`
pub fn pick_terms(call: &Call, out: &View, src: &View, picks: &View) -> Result<()> {
    let [out, src] = [out, src].map(|view| view.moved(view.rank().max(2) - 2, 1, 0));
    let index = RowIndex { list: picks.as_list(), height: src.shape[0], negative: Negative::Error };
    gather(call, [&out, &src, picks], index, Scaled::COPY)
}

fn arranged_factors<'a>(call: &mut Call, factors: &View<'a>, order: &View) -> Result<View<'a>> {
    let axis = factors.rank() - 2;
    let distinct = factors.without_broadcasts();
    if factors.strides[axis] == 0 {
        return Ok(factors.clone());
    }
    let copy = call.scratch_array(factors.dtype, &distinct.moved(axis, 1, 0).shape)?.moved(0, 1, axis);
    pick_terms(call, &copy, &distinct, order).and_then(|()| copy.broadcast_to(&factors.shape))
}

impl<'a> Arranged<'a> {
    pub fn in_order(call: &mut Call, terms: Terms<'a>, order: &View<'static>) -> Result<Self> {
        let mut rows = order.clone();
        if let Some(index) = terms.index {
            rows = call.scratch_array(DType::I64, &order.shape)?;
            pick_terms(call, &rows, index, order)?;
        }
        Self::new(call, terms, order.clone(), rows)
    }

    fn new(call: &mut Call, terms: Terms<'a>, order: View<'static>, rows: View<'static>) -> Result<Self> {
        let factors = terms.factors.map(|factors| arranged_factors(call, factors, &order)).transpose()?;
        Ok(Self { order, rows, factors })
    }

    pub fn terms<'s>(&'s self, given: Terms<'s>) -> Terms<'s> {
        Terms { index: Some(&self.rows), factors: self.factors.as_ref(), ..given }
    }

    /// Turns places into the terms that stand there.
    pub fn name_winners(&self, call: &Call, winners: &View) -> Result<()> {
        let space = Space::elementwise(&[winners], winners.dtype);
        let grid = Grid::of_pieces(call.tuning, &space, 1, 1);
        let gate = call.gate();
        let naming = NameWinners {
            grid,
            gate,
            winners: space.indexes(0),
            order: self.order.as_list(),
            count: self.order.count(),
        };
        call.launch(&call.tuning.only(&ARRANGE), grid.tiles, &naming)
    }
}

/// Given spans, checked, over the terms that count.
pub struct Spanned<'a> {
    pub bounds: Bounds<'a>,
    /// If padding is left out, with the place of each term.
    pub unpadded: Option<(Arranged<'a>, View<'static>)>,
}

impl<'a> Spanned<'a> {
    /// x has `height` rows, of which the device may have only some.
    pub fn new(
        call: &mut Call,
        (sequences, height): (&Sequences, i64),
        spans: [&View<'a>; 2],
        (pooling, terms): (Pooling, Terms<'a>),
        demands: Demands,
    ) -> Result<Self> {
        let length = sequences.length;
        let negative = if pooling.skips { Negative::Skip } else { Negative::Error };
        let index = terms.index.map(|index| (RowIndex { list: index.as_list(), height, negative }, length));
        let demands = Demands {
            index,
            must_ascend: pooling.must_ascend,
            must_start_at_zero: pooling.must_start_at_zero,
            ..demands
        };
        let Some(index) = terms.index.filter(|_| (pooling.skips || pooling.padding.is_some()) && length > 0) else {
            return Ok(Self { bounds: Bounds::checked(call, sequences, spans, demands)?, unpadded: None });
        };
        let given = Bounds::checked(call, sequences, spans, Demands { reduced: false, ..demands })?;
        let kept = scan::allocate(call, length)?;
        let variant = call.tuning.only(&ARRANGE);
        let marks = MarkKept {
            grid: Grid::of_matrix(call.tuning, 1, length, 1),
            ids: View::list_of(None),
            index: index.as_list(),
            height,
            padding: pooling.padding.unwrap_or(-1),
            kept: kept.pointer(),
        };
        call.launch(&variant, marks.grid.tiles, &marks)?;
        scan::scan(call, &kept, length)?;
        let mut list = || call.scratch_array(DType::I64, &[length]);
        let places = list()?;
        let order = list()?;
        let rows = list()?;
        let placing = PlaceKept { marks, places: places.pointer(), order: order.pointer(), rows: rows.pointer() };
        call.launch(&variant, marks.grid.tiles, &placing)?;

        let pairs = given.room_for_pairs(call, sequences, given.spans)?;
        let gate = call.gate();
        given.for_each_span(call, &ARRANGE, |each| RenumberSpans {
            gate,
            each,
            kept: kept.pointer(),
            bounds: pairs.pointer(),
        })?;
        let demands = Demands { reduced: demands.reduced, must_ascend: given.ascend, ..Demands::default() };
        let bounds = given.derived(call, sequences, &pairs, demands)?;
        Ok(Self { bounds, unpadded: Some((Arranged::new(call, terms, order, rows)?, places)) })
    }

    pub fn terms<'s>(&'s self, given: Terms<'s>) -> Terms<'s> {
        self.unpadded.as_ref().map_or(given, |(arranged, _)| arranged.terms(given))
    }
}
