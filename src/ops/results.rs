//! The shapes of results, for a caller that allocates them. Each operation checks its arguments again.

use super::mask::compact::common_shape;
use super::primitive::select::list_length;
use super::rows::along::list_shape;
use super::rows::shapes::indexed_shape;
use super::span::bounds::span_count;
use super::span::sequences::Sequences;
use super::span::widths::Widths;
use crate::array::view::{Dims, Shape, View, dims};
use crate::error::{Result, ensure};
use crate::kernel::reductions::Op;

pub fn of_where(cond: &View, a: &View, b: &View) -> Result<Dims> {
    let shape = common_shape(&a.shape, &b.shape);
    let first = Shape(&a.shape);
    let second = Shape(&b.shape);
    ensure!(b.broadcast_to(&shape).is_ok(), Value, "a has shape {first} and b has {second}, which do not broadcast");
    Ok(common_shape(&shape, &cond.shape))
}

pub fn of_gather(src: &View, index: &View, axis: i64) -> Result<Dims> {
    indexed_shape(src, index, src.axis(axis)?)
}

pub fn of_take_along_axis(x: &View, index: &View, axis: i64) -> Result<Dims> {
    list_shape(x, index, axis).map(|(_, shape)| shape)
}

/// With `count` slices along `axis`.
pub fn with_extent(x: &View, axis: i64, count: i64) -> Result<Dims> {
    let mut shape = x.shape;
    shape[x.axis(axis)?] = count;
    Ok(shape)
}

pub fn of_sample_logits(logits: &View) -> Result<Dims> {
    list_length(logits).map(|_| dims(&logits.shape[..logits.rank() - 1]))
}

pub fn of_span_reduce(x: &View, [starts, ends]: [&View; 2], axis: Option<i64>) -> Result<Dims> {
    let sequences = Sequences::of(x, axis, Op::Sum)?;
    Ok(sequences.shape_with(&[span_count(&sequences, starts, ends)?]))
}

pub fn of_all_spans(x: &View, widths: Widths, axis: Option<i64>) -> Result<Dims> {
    let sequences = Sequences::of(x, axis, Op::Sum)?;
    Ok(sequences.shape_with(&widths.axes(sequences.length)?))
}

/// Of the gradient of weights or scores.
pub fn of_factors(x: &View, index: Option<&View>, axis: Option<i64>) -> Result<Dims> {
    let sequences = Sequences::of(x, axis, Op::Sum)?;
    Ok(sequences.batch_with(&[index.map_or(sequences.length, View::count)]))
}
