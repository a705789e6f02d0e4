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
            let own = groups.count;
            let count = given.unwrap_or(groups.count);
            ensure!(own == count, Value("ids"), "ids has {own} groups, and the result is to have {count}");
            return groups.expect_fit(context, "ids", count).map(|()| count);
        }
        (_, Some(count)) => return expect_count(count).map(|()| count),
        (Ids::Listed(list), None) if !ids.view()?.is_empty() => list,
        _ => return Ok(0),
    };
    let (largest, position) = largest_id(context, list)?;
    // Each group takes a word of scratch memory.
    let most = context.device_for(list.memory())?.allocator.largest() / 8;
    ensure!(
        largest < most.into(),
        Index("ids"),
        "ids[{position}] is {largest}, and there is no room for that many groups; number the keys from 0, \
         as the inverse from NumPy's or PyTorch's unique does"
    );
    Ok((largest as i64).max(-1) + 1)
}

/// With its lowest position.
fn largest_id(context: &Context, ids: &View) -> Result<(i128, i64)> {
    let is_unsigned = ids.dtype == DType::U64;
    let mut largest = [0i64];
    let mut position = [0i64];
    let room = |word, dtype| View::dense("the largest id", Storage::Host(HostSpan::of_mut(word)), dtype, &[1]);
    let value = room(&mut largest, if is_unsigned { DType::U64 } else { DType::I64 });
    let index = room(&mut position, DType::I64);
    top_k(context, ids, (1, -1), true, Some(&value), &index)?;
    drop((value, index));
    Ok((if is_unsigned { (largest[0] as u64).into() } else { largest[0].into() }, position[0]))
}
