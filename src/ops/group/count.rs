//! The number of groups, where the caller gives none.

use crate::array::view::{Storage, View};
use crate::backend::span::HostSpan;
use crate::error::{Result, collect, ensure};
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
        (Ids::Listed(list), None) if !list.as_indexes()?.is_empty() => list,
        _ => return Ok(0),
    };
    let (largest, position) = largest_id(context, list)?;
    // Each group takes a word of scratch memory.
    let most = context.device_for(list.memory())?.allocator.largest() / 8;
    ensure!(
        largest < most.into(),
        Index("ids"),
        "ids{position:?} is {largest}, and there is no room for that many groups; number the keys from 0, \
         as the inverse from NumPy's or PyTorch's unique does"
    );
    Ok((largest as i64).max(-1) + 1)
}

/// With its lowest position. The device finds the largest along the last axis.
fn largest_id(context: &Context, ids: &View) -> Result<(i128, Vec<i64>)> {
    let ids = &if ids.rank() == 0 { ids.with_axis(0, 1) } else { ids.clone() };
    let is_unsigned = ids.dtype == DType::U64;
    let rows = &ids.shape[..ids.rank() - 1];
    let zeros = || collect(std::iter::repeat_n(0i64, rows.iter().product::<i64>() as usize));
    let mut largest = zeros()?;
    let mut columns = zeros()?;
    let shape = [rows, &[1]].concat();
    let room = |words, dtype| View::dense("the largest id", Storage::Host(HostSpan::of_mut(words)), dtype, &shape);
    let values = room(&mut largest[..], if is_unsigned { DType::U64 } else { DType::I64 });
    let index = room(&mut columns[..], DType::I64);
    top_k(context, ids, (1, -1), true, Some(&values), &index)?;
    drop((values, index));

    let value = |row: usize| if is_unsigned { i128::from(largest[row] as u64) } else { largest[row].into() };
    let row = (0..largest.len()).rev().max_by_key(|&row| value(row)).expect("an id");
    let coordinate = |axis: usize| row as i64 / rows[axis + 1..].iter().product::<i64>() % rows[axis];
    Ok((value(row), (0..rows.len()).map(coordinate).chain([columns[row]]).collect()))
}
