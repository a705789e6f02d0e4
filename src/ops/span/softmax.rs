//! `span_softmax` and its gradient.

use super::bounds::{Bounds, Demands, span_count};
use super::nodes::Nodes;
use super::sequences::Sequences;
use super::terms::{Pooling, Terms};
use super::views::{FACTORS, OUT, TERMS, space_of};
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::dtype::DType;
use crate::kernel::primitive::FAN;
use crate::kernel::program::Mode;
use crate::kernel::reductions::{LOG_SUM_EXP, Op, SUM};
use crate::kernel::span::{BuildSpanLevels, NARROW_SOFTMAX, NormaliseRows, SOFTMAX};
use crate::layout::grid::div_up;
use crate::layout::path::{Fit, Path};
use crate::ops::primitive::reshape::run_reshaped;
use crate::ops::primitive::tree::Strips;
use crate::ops::scaled::expect_result;
use crate::runtime::Access::{Read, Write};
use crate::runtime::call::Call;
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
    let sequences = Sequences::of(x, axis, Op::Sum)?;
    span_count(&sequences, starts, ends)?;
    let operation = if softmax.is_some() { "span_softmax_grad" } else { "span_softmax" };
    let lists = [&*starts.as_indexes()?, &*ends.as_indexes()?];
    Normalising { x, softmax, out, sequences }.run(context, operation, lists, |call, [starts, ends], normalise| {
        let demands = Demands { reduced: true, must_ascend: true, ..Demands::default() };
        Bounds::checked(call, &sequences, [starts, ends], demands).and_then(|bounds| normalise(call, &bounds, None))
    })
}

/// Takes spans, and the row at each of their places if that is another.
type Normalise<'a> = &'a dyn Fn(&mut Call, &Bounds, Option<&View>) -> Result<()>;

/// The arrays of a softmax, or of its gradient.
pub struct Normalising<'a> {
    pub x: &'a View<'a>,
    pub softmax: Option<&'a View<'a>>,
    pub out: &'a View<'a>,
    pub sequences: Sequences,
}

impl Normalising<'_> {
    /// `body` makes spans of the `lists`.
    pub fn run(
        self,
        context: &Context,
        operation: &'static str,
        [first, second]: [&View; 2],
        body: impl FnOnce(&mut Call, [&View; 2], Normalise) -> Result<()>,
    ) -> Result<()> {
        let Self { x, softmax, out, sequences } = self;
        let work = Pooling::default().work(Op::Mean, x, &[Some(out), softmax])?;
        expect_result(Op::Mean, x, out)?;
        [out].into_iter().chain(softmax).try_for_each(|view| view.expect_shape(&x.shape))?;
        let rows = sequences.matrices(&[sequences.length]);
        let absent = View::absent(&x.shape);
        let arrays = [
            (out, Write, &*rows),
            (x, Read, &rows),
            (softmax.unwrap_or(&absent), Read, &rows),
            (first, Read, &first.shape),
            (second, Read, &second.shape),
        ];
        run_reshaped(context, operation, arrays, |call, [out, x, factors, first, second]| {
            call.expect_work(work, &[x, factors, out])?;
            let terms = Terms::plain(x, Op::Sum, work);
            let mode = softmax.map_or(LOG_SUM_EXP, |_| SUM);
            body(call, [first, second], &|call, bounds, index| {
                normalise(call, Terms { index, ..terms }, mode, [out, factors], bounds)
            })
        })
    }
}

fn normalise(call: &mut Call, terms: Terms, mode: Mode, [out, factors]: [&View; 2], bounds: &Bounds) -> Result<()> {
    if out.is_empty() {
        return Ok(());
    }
    let space = space_of([out, terms.x, factors], bounds, out);
    let is_narrow =
        (NARROW_SOFTMAX.cpu_lanes..SOFTMAX.cpu_lanes).contains(&space.column.extent) && space.has_dense_rows(TERMS);
    let fit = Fit::when(is_narrow && !call.tuning.is_gpu() && terms.work.dtype == DType::F32);
    let program = if call.takes(Path::NarrowSoftmax, fit) { &NARROW_SOFTMAX } else { &SOFTMAX };
    let strips = Strips::new(call.tuning, program, (terms.work.dtype, mode), &space, &[OUT, TERMS, FACTORS]);
    let nodes = Nodes::new(call, &strips, bounds)?;
    let gate = call.gate();
    let terms = terms.in_kernel(call, &space, bounds.length);
    let count = bounds.spans;
    let trees = nodes.trees(&strips, bounds);
    nodes.build(call, &strips, bounds, |grid, level| BuildSpanLevels { grid, gate, terms, trees, level })?;
    let out = space.data(OUT);
    // A GPU needs many work-items, though each must join its whole span.
    let stretch = if call.tuning.is_gpu() { (bounds.length / count.max(1) / 2).clamp(2, FAN) } else { FAN };
    strips.launch(call, div_up(bounds.length, stretch), 4 * FAN, |grid| NormaliseRows {
        grid,
        gate,
        terms,
        trees,
        count,
        stretch,
        out,
    })
}
