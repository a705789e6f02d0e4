//! `span_softmax` and its gradient.

use super::bounds::{Bounds, Demands, span_count};
use super::forest::Forest;
use super::sequences::Sequences;
use super::terms::{Pooling, Terms};
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::primitive::{FAN, SCALED, SUM};
use crate::kernel::shared::Op;
use crate::kernel::span::{NormaliseRows, SOFTMAX};
use crate::layout::grid::div_up;
use crate::layout::space::Space;
use crate::ops::primitive::reshape::run_reshaped;
use crate::ops::primitive::tree::Strips;
use crate::ops::scaled::expect_result;
use crate::runtime::Access::{Read, Write};
use crate::runtime::context::Context;

/// Gives the softmax of `x`; or given that `softmax`, the gradient for its input, where `x` is that
/// for its result.
pub fn span_softmax(
    context: &Context,
    x: &View,
    softmax: Option<&View>,
    [starts, ends]: [&View; 2],
    out: &View,
    axis: Option<i64>,
) -> Result<()> {
    let work = Pooling::default().work(Op::Mean, x, &[Some(out), softmax])?;
    expect_result(Op::Mean, x, out)?;
    let sequences = Sequences::of(x, axis, Op::Sum)?;
    let count = span_count(&sequences, starts, ends)?;
    for view in [out].into_iter().chain(softmax) {
        view.expect_shape(&x.shape)?;
    }
    let (rows, absent) = (sequences.matrices(&[sequences.length]), View::absent(&x.shape));
    let (operation, mode) = if softmax.is_some() { ("span_softmax_grad", SUM) } else { ("span_softmax", SCALED) };
    let arrays = [
        (out, Write, &*rows),
        (x, Read, &rows),
        (softmax.unwrap_or(&absent), Read, &rows),
        (&*starts.as_indexes()?, Read, &starts.shape),
        (&*ends.as_indexes()?, Read, &ends.shape),
    ];
    run_reshaped(context, operation, arrays, |call, [out, x, factors, starts, ends]| {
        call.expect_work(work, &[x, factors, out])?;
        let demands = Demands { reduced: true, must_ascend: true, ..Demands::default() };
        let bounds = Bounds::checked(call, &sequences, [starts, ends], demands)?;
        if out.is_empty() {
            return Ok(());
        }
        let space = Space::batched(&[out, x, factors, &bounds.views[0], &bounds.views[1]]);
        let strips = Strips::new(call.tuning, &SOFTMAX, (work.dtype, mode), &space, &[0, 1, 2]);
        let forest = Forest::new(call, &strips, &bounds)?;
        let (gate, terms) = (call.gate(), Terms::plain(x, Op::Sum, work).in_kernel(call, &space, bounds.length));
        let (trees, out) = (forest.build(call, &strips, &bounds, terms)?, space.data(0));
        strips.launch(call, div_up(bounds.length, FAN), 4 * FAN, |grid| NormaliseRows {
            grid,
            gate,
            terms,
            trees,
            count,
            out,
        })
    })
}
