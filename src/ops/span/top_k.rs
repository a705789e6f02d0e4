//! `span_top_k`, which also serves sorted groups (span/top_k.cl).

use super::bounds::{Bounds, Demands, span_count};
use super::sequences::Sequences;
use crate::array::types::value_range;
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::dtype::DType;
use crate::kernel::primitive::FAN;
use crate::kernel::program::{Mode, Variant};
use crate::kernel::sample::{BuildKeyLevel, KeyTree, RANGE_BYTES, RankSpans, Ranking, SPAN_TOP_K};
use crate::kernel::shared::Grid;
use crate::layout::space::Space;
use crate::ops::primitive::select::{list_length, order_of};
use crate::ops::primitive::tree::used_levels;
use crate::runtime::Access::{Read, Write};
use crate::runtime::call::Call;
use crate::runtime::context::Context;

/// The arrays of the best `k` of each span or group.
#[derive(Clone, Copy)]
pub struct Best<'a> {
    pub x: &'a View<'a>,
    pub k: i64,
    pub largest: bool,
    pub values: &'a View<'a>,
    pub positions: &'a View<'a>,
}

/// Checks x, and gives its length.
pub fn ranked_length(x: &View) -> Result<i64> {
    x.expect_rank(1..=1, "(length,)")?;
    order_of(x, true)?;
    list_length(x)
}

impl Best<'_> {
    /// Checks the arrays for that many `rows` of results. `body` gets the `lists` that say which terms each row has.
    pub fn run(
        self,
        context: &Context,
        (operation, rows): (&'static str, i64),
        [first, second]: [&View; 2],
        body: impl FnOnce(&mut Call, [&View; 2], &Variant, Ranking) -> Result<()>,
    ) -> Result<()> {
        let Self { x, k, largest, values, positions } = self;
        let length = ranked_length(x)?;
        let order = order_of(x, largest)?;
        x.expect_assignable_to(values)?;
        [values, positions].into_iter().try_for_each(|view| view.expect_shape(&[rows, k]))?;
        // A row with fewer terms has the position -1.
        positions.expect_type(DType::INDEXES)?;
        let arrays = [
            (&*values.as_type(x.dtype), Write),
            (&*positions.as_room_for(length - 1)?, Write),
            (&*x.as_type(x.dtype), Read),
            (first, Read),
            (second, Read),
        ];
        context.run(operation, arrays, |call, [values, positions, x, first, second]| {
            let space = Space::batched(&[values, positions]);
            let ranking = Ranking {
                gate: call.gate(),
                x: x.as_list(),
                order,
                k,
                empty: value_range(x.dtype)[usize::from(!largest)],
                values: space.operand(0),
                positions: space.indexes(1),
            };
            let variant = call.tuning.variant(&SPAN_TOP_K, DType::word(x.dtype.size()), Mode::PLAIN, true);
            body(call, [first, second], &variant, ranking)
        })
    }
}

pub fn span_top_k(context: &Context, best: Best, [starts, ends]: [&View; 2]) -> Result<()> {
    let sequences = Sequences::of_length(ranked_length(best.x)?);
    let spans = span_count(&sequences, starts, ends)?;
    let lists = [&*starts.as_indexes()?, &*ends.as_indexes()?];
    best.run(context, ("span_top_k", spans), lists, |call, lists, variant, ranking| {
        let bounds = Bounds::checked(call, &sequences, lists, Demands::default())?;
        rank_spans(call, variant, ranking, &bounds, None)
    })
}

/// `terms` has the position in x at each place of the spans, if that is another.
pub fn rank_spans(
    call: &mut Call,
    variant: &Variant,
    ranking: Ranking,
    bounds: &Bounds,
    terms: Option<&View>,
) -> Result<()> {
    if bounds.spans == 0 || ranking.k == 0 {
        return Ok(());
    }
    let length = bounds.length;
    let nodes: i64 = used_levels(length, bounds.longest).sum();
    let keys = call.scratch(&[length + nodes], variant.dtype.size().max(4))?;
    let places = call.scratch(&[nodes], 4)?;
    let heap_room = ranking.k.min(bounds.longest) + 1;
    let heaps = call.scratch(&[bounds.spans, heap_room], RANGE_BYTES)?;
    let tree = KeyTree {
        ranking: Ranking { gate: call.gate(), ..ranking },
        terms: View::list_of(terms),
        length,
        keys: keys.pointer(),
        places: places.pointer(),
    };
    for (level, count) in (0..).zip([length].into_iter().chain(used_levels(length, bounds.longest))) {
        let grid = Grid::of_matrix(call.tuning, 1, count, if level == 0 { 2 } else { FAN });
        call.launch(variant, grid.tiles, &BuildKeyLevel { grid, tree, level })?;
    }
    let cost = ranking.k.saturating_mul(4 * FAN);
    bounds.for_each_row(call, variant, (bounds.spans, cost), |each| RankSpans {
        each,
        tree,
        heaps: heaps.pointer(),
        heap_room,
    })
}
