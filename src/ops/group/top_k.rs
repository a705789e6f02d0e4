//! `group_top_k`.

use super::count::group_count;
use super::terms::Grouped;
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::rows::RowIndex;
use crate::kernel::sample::{RankById, Ranking};
use crate::layout::path::{Fit, Path};
use crate::ops::rows::groups::no_such_group;
use crate::ops::span::bounds::{Bounds, Demands};
use crate::ops::span::sequences::Sequences;
use crate::ops::span::top_k::{Best, rank_spans, ranked_length};
use crate::runtime::context::Context;

/// Without a `count`, the groups are the rows of the results.
pub fn group_top_k(context: &Context, best: Best, grouped: Grouped, count: Option<i64>) -> Result<()> {
    let terms = ranked_length(best.x)?;
    grouped.axes(context, best.x, None)?;
    best.values.expect_rank(2..=2, "(groups, k)")?;
    let count = group_count(context, grouped.ids, count.or(Some(best.values.shape[0])))?;
    let lists = [&grouped.ids.view()?, &View::absent(&[1])];
    best.run(context, ("group_top_k", count), lists, |call, [ids, no_index], variant, ranking| {
        let is_short = best.k <= call.tuning.figures.longest_ranked_list;
        if call.takes(Path::RankedLists, Fit::of(!call.tuning.is_gpu() && best.k > 0, is_short)) {
            let list = grouped.ids.list(call, ids)?;
            let ids = RowIndex { list: list.as_list(), height: count, negative: grouped.ids.rule(grouped.negative) };
            let last_keys = call.scratch(&[count], 8)?;
            let lists = call.scratch(&[count, best.k], 16)?;
            let ranking = Ranking { gate: call.gate(), ..ranking };
            let check = call.check(no_such_group, 0)?;
            let block = RankById { ranking, check, ids, terms, last_keys: last_keys.pointer(), lists: lists.pointer() };
            return call.launch_groups(variant, 1, &block);
        }
        let (grouping, _) = grouped.sort(call, [ids, no_index], count, terms)?;
        let bounds = Bounds::of_groups(call, &Sequences::of_length(terms), &grouping, Demands::default())?;
        rank_spans(call, variant, ranking, &bounds, Some(&grouping.order))
    })
}
