//! Scans of checked spans that ascend (scan.cl), and their gradients.

use super::bounds::{Bounds, Demands};
use super::gradients::Gradients;
use super::nodes::Nodes;
use super::pool_grad::spans_grad;
use super::sequences::Sequences;
use super::terms::Terms;
use super::views::{OUT, space_of};
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::primitive::FAN;
use crate::kernel::span::{ARRANGE, BuildSpanLevels, ListPrefixes, MirrorSpans, SCANS, ScanColumns, ScanSpans};
use crate::layout::grid::div_up;
use crate::layout::path::{Fit, Path};
use crate::layout::tuning::Tuning;
use crate::ops::primitive::tree::Strips;
use crate::runtime::call::Call;

/// Where a scan's results go.
#[derive(Clone, Copy)]
pub struct Scanned<'a> {
    pub out: &'a View<'a>,
    /// The bits of the result of no terms, in the work type.
    pub empty: u64,
    pub is_exclusive: bool,
}

/// The same spans for the sequence read backwards.
pub fn mirrored<'a>(
    call: &mut Call,
    sequences: &Sequences,
    given: &Bounds<'a>,
    demands: Demands,
) -> Result<Bounds<'a>> {
    let pairs = given.room_for_pairs(call, sequences, given.spans)?;
    let gate = call.gate();
    given.for_each_span(call, &ARRANGE, |each| MirrorSpans { gate, each, bounds: pairs.pointer() })?;
    given.derived(call, sequences, &pairs, Demands { must_ascend: true, ..demands })
}

/// Whether scan_column.cl takes these terms, if their spans have no nodes.
fn column_fit(tuning: &Tuning, terms: Terms, out: &View) -> Fit {
    let Terms { x, work, .. } = terms;
    let is_plain = |view: &View| view.stored() == work.dtype.stored();
    let is_column = x.shape[x.rank() - 1] == 1 && terms.index.is_none() && !terms.reads_presence;
    Fit::when(!tuning.is_gpu() && is_column && is_plain(x) && is_plain(out))
}

/// What the check is to provide for spans that will be scanned.
pub fn scan_demands(tuning: &Tuning, terms: Terms, out: &View) -> Demands<'static> {
    let is_column = tuning.paths.first_of([(Path::ColumnScan, column_fit(tuning, terms, out))]) == Path::ColumnScan;
    // One thread then takes a whole span. That must take no longer than all threads would take to build nodes.
    let longest_alone = terms.x.count().saturating_mul(tuning.figures.column_advantage) / tuning.threads();
    let demands = Demands::reduced_if(true);
    if is_column { Demands { longest_alone, ..demands } } else { demands }
}

/// The op's own reduction builds the nodes of long spans, and one more launch then writes every row.
pub fn scan_spans(
    call: &mut Call,
    terms: Terms,
    bounds: &Bounds,
    Scanned { out, empty, is_exclusive }: Scanned,
) -> Result<()> {
    let (builder, mode) = terms.op.reducer().scan.expect("an op that scans");
    let program = SCANS.iter().find(|program| program.has_mode(mode)).expect("a program for each scan");
    let absent = View::absent(&out.shape);
    let space = space_of([out, terms.x, &absent], bounds, &absent);
    let stored = [space.stored(OUT), terms.stored().into()];
    let strips = Strips::for_codes(call.tuning, program, (terms.work.dtype, mode), &space, &stored);
    let is_column = bounds.claims.is_none()
        && bounds.spans > 0
        && call.takes(Path::ColumnScan, column_fit(call.tuning, terms, out));
    let building = strips.for_program(call.tuning, builder);
    let nodes = Nodes::new(call, &building, bounds)?;
    let gate = call.gate();
    let terms = terms.in_kernel(call, &space, bounds.length);
    let trees = nodes.trees(&strips, bounds);
    nodes.build(call, &building, bounds, |grid, level| BuildSpanLevels { grid, gate, terms, trees, level })?;
    let is_exclusive = is_exclusive.into();
    let job =
        |grid| ScanSpans { grid, gate, terms, trees, count: bounds.spans, is_exclusive, empty, out: space.data(OUT) };
    if is_column {
        return strips
            .launch(call, bounds.spans, bounds.length / bounds.spans + 1, |grid| ScanColumns { job: job(grid) });
    }
    strips.launch(call, div_up(bounds.length, FAN), FAN, job)
}

/// Each row of a scan is the reduction of a span, so the gradient is that of all those spans.
pub fn prefixes_grad(
    call: &mut Call,
    (grad, terms): (&View, Terms),
    (sequences, bounds): (&Sequences, &Bounds),
    Scanned { out, is_exclusive, .. }: Scanned,
) -> Result<()> {
    let pairs = bounds.room_for_pairs(call, sequences, bounds.length)?;
    let gate = call.gate();
    bounds.for_each_row(call, &call.tuning.only(&ARRANGE), (bounds.length, 32), |each| ListPrefixes {
        gate,
        each,
        count: bounds.spans,
        order: View::list_of(terms.index),
        is_exclusive: is_exclusive.into(),
        bounds: pairs.pointer(),
    })?;
    let prefixes = bounds.derived(call, sequences, &pairs, Demands::reduced_if(true))?;
    spans_grad(call, grad, terms, &prefixes, Gradients::of_x(out))
}
