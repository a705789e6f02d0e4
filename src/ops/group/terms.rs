//! The terms of groups, and how they become those of spans.

use crate::array::view::{Shape, View};
use crate::error::{Result, ensure};
use crate::kernel::dtype::DType;
use crate::kernel::reductions::Op;
use crate::kernel::rows::{Negative, RowIndex};
use crate::kernel::shared::Grid;
use crate::kernel::span::{ARRANGE, MarkKept};
use crate::ops::rows::groups::{Grouping, Ids, skips};
use crate::ops::rows::index::{Indexing, check_indexes};
use crate::ops::span::sequences::Sequences;
use crate::ops::span::terms::{Gaps, Pooling};
use crate::runtime::call::Call;
use crate::runtime::context::Context;

/// As the caller gives them. Weights and scores are (terms,) or (terms, heads).
#[derive(Clone, Copy)]
pub struct Grouped<'a> {
    pub ids: Ids<'a>,
    pub index: Option<Ids<'a>>,
    pub weights: Option<&'a View<'a>>,
    pub scores: Option<&'a View<'a>>,
    pub ddof: u32,
    pub gaps: Gaps,
    pub negative: Negative,
}

/// Makes heads the first axis of a batch, as spans take it.
#[derive(Clone, Copy)]
pub struct Axes {
    pub axis: usize,
    pub has_heads: bool,
    /// The axes before `axis` count as features, so that a factor's gradient is summed over them.
    pub folds: bool,
}

impl Axes {
    pub fn data<'a>(self, view: &View<'a>) -> View<'a> {
        view.moved(self.axis, usize::from(self.folds), 0).moved(self.axis + 1, usize::from(self.has_heads), 0)
    }

    pub fn factors<'a>(self, view: &View<'a>) -> View<'a> {
        let by_head = view.moved(1, usize::from(self.has_heads), 0);
        (0..if self.folds { 0 } else { self.axis }).fold(by_head, |view, _| view.with_axis(view.rank() - 1, 1))
    }

    pub fn sequences(self, x: &View, op: Op) -> Result<Sequences> {
        Sequences::of(
            &self.data(x),
            Some(i64::from(self.has_heads) + if self.folds { 0 } else { self.axis as i64 }),
            op,
        )
    }
}

impl<'a> Grouped<'a> {
    pub fn plain(ids: Ids<'a>, negative: Negative) -> Self {
        Self { ids, index: None, weights: None, scores: None, ddof: 0, gaps: Gaps::default(), negative }
    }

    pub fn factors(&self) -> Option<&'a View<'a>> {
        self.weights.or(self.scores)
    }

    /// Checks all but the count of the ids.
    pub fn axes(&self, context: &Context, x: &View, axis: Option<i64>) -> Result<Axes> {
        let axis = x.axis(axis.unwrap_or(0))?;
        let terms = self.ids.view()?.count();
        skips(self.negative)?;
        let (name, own) =
            self.index.map_or(Ok((x.name, x.shape[axis])), |index| index.view().map(|view| ("index", view.count())))?;
        ensure!(terms == own, Value("ids"), "ids has {terms} terms, and {name} has {own}");
        if let Some(Ids::Grouped(index)) = self.index {
            index.expect_fit(context, "index", x.shape[axis])?;
        }
        if let Some(factors) = self.factors() {
            let name = factors.name;
            let own = Shape(&factors.shape);
            let heads = x.shape.get(axis + 1);
            let fits = *factors.shape == [terms] || heads.is_some_and(|&heads| *factors.shape == [terms, heads]);
            let with_heads = heads.map_or(String::new(), |heads| format!(" or ({terms}, {heads})"));
            ensure!(fits, Value(name), "{name} has shape {own}; it must be ({terms},){with_heads}");
        }
        Ok(Axes { axis, has_heads: self.factors().is_some_and(|factors| factors.rank() == 2), folds: false })
    }

    /// With its index and factors as spans take them.
    pub fn pooling<'b>(&self, index: Option<&'b View<'b>>, factors: Option<&'b View<'b>>) -> Pooling<'b> {
        Pooling {
            index,
            weights: self.weights.and(factors),
            scores: self.scores.and(factors),
            ddof: self.ddof,
            gaps: self.gaps,
            ..Pooling::default()
        }
    }

    /// Checks the ids and the index, as the device sees them, and gives the latter. x has `height` rows.
    pub fn sort<'b>(
        &self,
        call: &mut Call,
        [ids, index]: [&View<'b>; 2],
        count: i64,
        height: i64,
    ) -> Result<(Grouping<'b>, View<'b>)> {
        let negative = self.negative;
        let terms = ids.count();
        if let Some(Ids::Listed(_)) = self.index {
            let index = RowIndex { list: index.as_list(), height, negative };
            check_indexes(call, Indexing { index, count: terms, row_length: 0 })?;
        }
        let index = self.index.map_or(Ok(index.clone()), |given| given.list(call, index))?;
        let grouping = match self.ids {
            _ if self.index.is_some_and(|index| index.may_have_padding(negative)) => {
                let ids = self.ids.list(call, ids)?;
                let owners = call.scratch_array(DType::I64, &[terms])?;
                if matches!(self.ids, Ids::Listed(_)) && negative == Negative::Error {
                    Grouping::of_ids(call, &ids, count, negative)?;
                }
                let grid = Grid::of_matrix(call.tuning, 1, terms, 1);
                let marking = MarkKept {
                    grid,
                    ids: ids.as_list(),
                    index: index.as_list(),
                    height,
                    padding: -1,
                    kept: owners.pointer(),
                };
                call.launch(&call.tuning.only(&ARRANGE), grid.tiles, &marking)?;
                Grouping::of_ids(call, &owners, count, Negative::Skip)
            }
            Ids::Listed(_) => Grouping::of_ids(call, ids, count, negative),
            Ids::Grouped(groups) => groups.on(call),
        };
        Ok((grouping?, index))
    }
}
