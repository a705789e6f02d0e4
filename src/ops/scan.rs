//! `span_scan`, `group_scan` and their gradients.
//!
//! Groups are sorted into spans, unless a CPU can keep a running state for each. A reversed scan is that of reversed
//! views. The gradient of a sum is a scan in the other direction, and any other is that of all the rows' prefixes.

use super::group::count::group_count;
use super::group::running::Running;
use super::group::terms::Grouped;
use super::primitive::reshape::run_reshaped;
use super::rows::groups::{Grouping, Ids, no_such_group};
use super::rows::index::{Indexing, check_indexes_with};
use super::scaled::{expect_op, expect_result};
use super::span::bounds::{Bounds, Demands, span_count};
use super::span::complex::{is_complex_sum, optional_parts, parts};
use super::span::counted::clear_gaps;
use super::span::gradients::Gradients;
use super::span::reduce::Reduction;
use super::span::scan::{Scanned, mirrored, prefixes_grad, scan_demands, scan_spans};
use super::span::sequences::Sequences;
use super::span::terms::{Gaps, Pooling, Terms, gradient_input};
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::reductions::Op;
use crate::kernel::rows::RowIndex;
use crate::layout::path::Path;
use crate::runtime::Access::{Read, Write};
use crate::runtime::call::Call;
use crate::runtime::context::Context;
use crate::runtime::conversion::clear;

#[derive(Clone, Copy)]
pub struct Scan {
    pub op: Op,
    pub is_exclusive: bool,
    pub is_reversed: bool,
    pub skips_nan: bool,
    pub axis: Option<i64>,
}

/// Which terms are scanned together.
#[derive(Clone, Copy)]
pub enum Runs<'a> {
    Spans([&'a View<'a>; 2]),
    /// With the number of groups, if the caller has given that.
    Groups(Grouped<'a>, Option<i64>),
}

/// The runs on the device, in sequences of this shape.
struct Placed<'a> {
    runs: Runs<'a>,
    /// The starts and the ends, or the ids.
    lists: [&'a View<'a>; 2],
    sequences: &'a Sequences,
}

/// Scans x into `out`.
pub fn scan(context: &Context, x: &View, runs: Runs, scan: Scan, out: &View) -> Result<()> {
    run(context, (None, Some(x)), runs, scan, out)
}

/// Given `grad` for the result, writes the gradient for x to `out`.
pub fn scan_grad(
    context: &Context,
    (grad, x): (&View, Option<&View>),
    runs: Runs,
    scan: Scan,
    out: &View,
) -> Result<()> {
    run(context, (Some(grad), x), runs, scan, out)
}

fn run(context: &Context, (grad, x): (Option<&View>, Option<&View>), runs: Runs, scan: Scan, out: &View) -> Result<()> {
    let op = scan.op;
    let like = x.unwrap_or(out);
    let scans = |op: &Op| *op != Op::Add && op.entry().is_some_and(|entry| entry.scan.is_some());
    if !scans(&op) {
        return expect_op(op, &Op::PUBLIC.iter().copied().filter(scans).collect::<Vec<_>>());
    }
    let sequences = Sequences::of(like, scan.axis, op)?;
    let gaps = Gaps { skips_nan: scan.skips_nan, min_count: 0 };
    gaps.expect_fit_for(like)?;
    if is_complex_sum(op, like) {
        let [grad, x] = [optional_parts(grad)?, optional_parts(x)?];
        return run(context, (grad.as_ref(), x.as_ref()), runs, Scan { axis: sequences.axis(), ..scan }, &parts(out)?);
    }
    [out].into_iter().chain(grad).try_for_each(|view| view.expect_shape(&like.shape))?;
    let pooling = Pooling { gaps, ..Pooling::default() };
    let (x, work) = match grad {
        Some(grad) => {
            let x = gradient_input(x, like, op, scan.skips_nan)?;
            let work = Gradients::of_x(out).work(op, [grad, &x], pooling)?;
            (x, work)
        }
        None => {
            expect_result(op, like, out)?;
            (like.as_candidates_for(op, out).into_owned(), pooling.work(op, like, &[Some(out)])?)
        }
    };
    let empty = Reduction::plain(op).with_gaps(gaps, out)?.outcome(work, 0, out).empty;
    let (runs, [first, second], operations) = match runs {
        Runs::Spans([starts, ends]) => {
            span_count(&sequences, starts, ends)?;
            (
                runs,
                [starts.as_indexes()?.into_owned(), ends.as_indexes()?.into_owned()],
                ["span_scan", "span_scan_grad"],
            )
        }
        Runs::Groups(grouped, count) => {
            grouped.axes(context, like, scan.axis)?;
            let runs = Runs::Groups(grouped, Some(group_count(context, grouped.ids, count)?));
            (runs, [grouped.ids.view()?, sequences.absent()], ["group_scan", "group_scan_grad"])
        }
    };
    let rows = sequences.matrices(&[sequences.length]);
    let absent = View::absent(&like.shape);
    let is_gradient = grad.is_some();
    let arrays = [
        (out, Write, &*rows),
        (&x, Read, &rows),
        (grad.unwrap_or(&absent), Read, &rows),
        (&first, Read, &first.shape),
        (&second, Read, &second.shape),
    ];
    run_reshaped(context, operations[usize::from(is_gradient)], arrays, |call, [out, x, grad, first, second]| {
        call.expect_work(work, &[x, grad, out])?;
        let placed = Placed { runs, lists: [first, second], sequences: &sequences };
        let terms = pooling.placed([x, x, x], op, work);
        let scanned = Scanned { out, empty, is_exclusive: scan.is_exclusive };
        match op {
            Op::Count if !is_gradient => placed.scan(call, terms.presence(), scanned, scan.is_reversed),
            _ if !is_gradient => placed.scan(call, terms, scanned, scan.is_reversed),
            Op::Count => placed.sorted(call, false, Demands::default()).and_then(|_| clear(call, out)),
            Op::Sum => {
                placed.scan(call, Terms::plain(grad, op, work), scanned, !scan.is_reversed)?;
                if terms.have_gaps() { clear_gaps(call, terms, Some(out), out) } else { Ok(()) }
            }
            _ => placed.pass_to_prefixes(call, (grad, terms), scanned, scan.is_reversed),
        }
    })
}

impl<'a> Placed<'a> {
    /// Gives the runs as spans in the order of the scan, and for groups, the row at each of their places.
    fn sorted(
        &self,
        call: &mut Call,
        is_reversed: bool,
        scanned: Demands,
    ) -> Result<(Bounds<'a>, Option<View<'static>>)> {
        let demands = Demands { must_ascend: true, ..if is_reversed { Demands::default() } else { scanned } };
        let (bounds, order) = match self.runs {
            Runs::Spans(_) => (Bounds::checked(call, self.sequences, self.lists, demands)?, None),
            Runs::Groups(grouped, count) => {
                let grouping = match grouped.ids {
                    Ids::Listed(_) => {
                        Grouping::unnumbered(call, self.lists[0], count.expect("a count"), grouped.negative)?
                    }
                    Ids::Grouped(groups) => groups.on(call)?,
                };
                (Bounds::of_groups(call, self.sequences, &grouping, demands)?, Some(grouping.order))
            }
        };
        if !is_reversed {
            return Ok((bounds, order));
        }
        Ok((mirrored(call, self.sequences, &bounds, scanned)?, order.map(|order| order.flipped(0))))
    }

    /// Spans are reversed by flipping the arrays. Groups need only their order flipped.
    fn oriented<'v>(&self, view: &View<'v>, is_reversed: bool) -> View<'v> {
        if is_reversed && matches!(self.runs, Runs::Spans(_)) { view.flipped(view.rank() - 2) } else { view.clone() }
    }

    fn scan(&self, call: &mut Call, terms: Terms, scanned: Scanned, is_reversed: bool) -> Result<()> {
        if self.scan_running(call, terms, scanned, is_reversed)? {
            return Ok(());
        }
        let demands = match self.runs {
            Runs::Spans(_) => scan_demands(call.tuning, terms, scanned.out),
            Runs::Groups(..) => Demands::reduced_if(true),
        };
        let (bounds, order) = self.sorted(call, is_reversed, demands)?;
        if scanned.out.is_empty() {
            return Ok(());
        }
        let [x, out] = &[terms.x, scanned.out].map(|view| self.oriented(view, is_reversed));
        scan_spans(call, Terms { x, index: order.as_ref(), ..terms }, &bounds, Scanned { out, ..scanned })
    }

    /// Gives whether that path has taken the job.
    fn scan_running(&self, call: &mut Call, terms: Terms, scanned: Scanned, is_reversed: bool) -> Result<bool> {
        let Runs::Groups(grouped, Some(count)) = self.runs else { return Ok(false) };
        let listed = grouped.ids.list(call, self.lists[0])?;
        let given = RowIndex { list: listed.as_list(), height: count, negative: grouped.ids.rule(grouped.negative) };
        let axis = self.sequences.batch.len();
        let [x, out, ids] = &[terms.x.moved(axis, 1, 0), scanned.out.moved(axis, 1, 0), listed.clone()]
            .map(|view| if is_reversed { view.flipped(0) } else { view });
        let running = Running { terms: Terms { x, ..terms }, ids: RowIndex { list: ids.as_list(), ..given } };
        if !call.takes(Path::RunningGroups, running.fit(call.tuning)) {
            return Ok(false);
        }
        if matches!(grouped.ids, Ids::Listed(_)) {
            check_indexes_with(call, Indexing { index: given, count: listed.count(), row_length: 0 }, no_such_group)?;
        }
        running.scan(call, Scanned { out, ..scanned }).map(|()| true)
    }

    fn pass_to_prefixes(
        &self,
        call: &mut Call,
        (grad, terms): (&View, Terms),
        scanned: Scanned,
        is_reversed: bool,
    ) -> Result<()> {
        let (bounds, order) = self.sorted(call, is_reversed, Demands::default())?;
        let [grad, x, out] = &[grad, terms.x, scanned.out].map(|view| self.oriented(view, is_reversed));
        let terms = Terms { x, index: order.as_ref(), ..terms };
        prefixes_grad(call, (grad, terms), (self.sequences, &bounds), Scanned { out, ..scanned })
    }
}
