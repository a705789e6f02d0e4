//! `group_softmax` and its gradient.

use super::count::group_count;
use super::terms::Grouped;
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::reductions::Op;
use crate::ops::rows::groups::{Grouping, Ids};
use crate::ops::span::bounds::{Bounds, Demands};
use crate::ops::span::softmax::Normalising;
use crate::runtime::context::Context;

/// As `span_softmax`. Terms that are left out give 0.
pub fn group_softmax(
    context: &Context,
    x: &View,
    softmax: Option<&View>,
    (grouped, count): (Grouped, Option<i64>),
    out: &View,
    axis: Option<i64>,
) -> Result<()> {
    let sequences = grouped.axes(context, x, axis)?.sequences(x, Op::Sum)?;
    let count = group_count(context, grouped.ids, count)?;
    let lists = [&grouped.ids.view()?, &sequences.absent()];
    let operation = if softmax.is_some() { "group_softmax_grad" } else { "group_softmax" };
    Normalising { x, softmax, out, sequences }.run(context, operation, lists, |call, [ids, _], normalise| {
        let grouping = match grouped.ids {
            Ids::Listed(_) => Grouping::unnumbered(call, ids, count, grouped.negative)?,
            Ids::Grouped(groups) => groups.on(call)?,
        };
        Bounds::of_groups(call, &sequences, &grouping, Demands::reduced_if(true))
            .and_then(|bounds| normalise(call, &bounds, Some(&grouping.order)))
    })
}
