//! The number of groups, where the caller gives none.

use crate::array::view::{Storage, View};
use crate::backend::span::HostSpan;
use crate::error::{Result, ensure};
use crate::kernel::dtype::DType;
use crate::ops::rows::groups::{Ids, expect_count};
use crate::ops::sample::top_k::top_k;
use crate::runtime::context::Context;

/// By default the largest id plus one, for which this waits.
pub fn group_count(context: &Context, ids: Ids, given: Option<i64>) -> Result<i64> {
    let list = match (ids, given) {
        (Ids::Grouped(groups), given) => {
            let (own, count) = (groups.count, given.unwrap_or(groups.count));
            ensure!(own == count, Value, "ids has {own} groups, and the result is to have {count}");
            return groups.expect_fit(context, "ids", count).map(|()| count);
        }
        (_, Some(count)) => return expect_count(count).map(|()| count),
        (Ids::Listed(list), None) if !ids.view()?.is_empty() => list,
        _ => return Ok(0),
    };
    let (mut largest, mut position) = ([0i64], [0i64]);
    let [value, index] = [&mut largest, &mut position]
        .map(|room| View::dense("the largest id", Storage::Host(HostSpan::of_mut(room)), DType::I64, &[1]));
    top_k(context, list, (1, -1), true, Some(&value), &index)?;
    drop((value, index));
    // One that is too large for any array is reported with its position.
    Ok(if largest[0] >> 56 == 0 { largest[0] + 1 } else { 0 })
}
