//! One call of each operation, in each way that has kernels of its own.

use super::fixture::Fixture;
use crate::array::view::View;
use crate::error::{Error, Result};
use crate::kernel::reductions::Op;
use crate::kernel::rows::Negative;
use crate::kernel::sample::Draws;
use crate::kernel::shared::List;
use crate::ops::group::reduce::{group_reduce, group_reduce_grad};
use crate::ops::group::softmax::group_softmax;
use crate::ops::group::terms::Grouped;
use crate::ops::group::top_k::group_top_k;
use crate::ops::mask::{choose, compact};
use crate::ops::rows::groups::Ids;
use crate::ops::rows::plan::RowPlan;
use crate::ops::rows::{along, gather, scatter};
use crate::ops::sample::choice::choice;
use crate::ops::sample::filters::Settings;
use crate::ops::sample::in_spans::span_choice;
use crate::ops::sample::logits::{Seeding, filter_logits, sample_logits};
use crate::ops::sample::penalties::penalize_logits;
use crate::ops::sample::top_k::top_k;
use crate::ops::sample::weighted::Sampler;
use crate::ops::scaled::Scaled;
use crate::ops::scan::{Runs, Scan, scan};
use crate::ops::span::all::all_spans;
use crate::ops::span::all_grad::all_spans_grad;
use crate::ops::span::all_pooled::AllOf;
use crate::ops::span::given::span_reduce;
use crate::ops::span::gradients::Gradients;
use crate::ops::span::reduce::Reduction;
use crate::ops::span::reduce_grad::span_reduce_grad;
use crate::ops::span::softmax::span_softmax;
use crate::ops::span::terms::{Gaps, Pooling};
use crate::ops::span::top_k::Best;
use crate::ops::span::widths::{Widths, span_bounds};

/// Enough for two levels of the reduction tree, and for more than one pass of a sort.
const ROWS: i64 = 1100;

/// Takes each case's name and result. Its arrays are then used up.
pub type Record<'a> = dyn FnMut(&str, &View) -> Result<()> + 'a;

pub fn all(fixture: &Fixture, width: i64, record: &mut Record) -> Result<()> {
    [masks, rows, elements, draws, choosing, spans, pooling, groups, logits, holes]
        .iter()
        .try_for_each(|family| family(fixture, width, record))
}

fn masks(f: &Fixture, width: i64, record: &mut Record) -> Result<()> {
    let shape = &[ROWS, width];
    for (by, mask_shape) in [("element", shape), ("row", &[ROWS, 1])] {
        let out = f.numbers(shape)?;
        choose::select_where(f.context, &f.mask(mask_shape)?, &f.numbers(shape)?, &f.numbers(shape)?, &out)?;
        record(&format!("where by {by}"), &out)?;
        let dst = f.numbers(shape)?;
        choose::assign_where(f.context, &dst, &f.mask(mask_shape)?, &f.numbers(shape)?)?;
        record(&format!("assign_where by {by}"), &dst)?;
        let dst = f.numbers(shape)?;
        compact::masked_scatter(f.context, &dst, &f.mask(mask_shape)?, &f.numbers(shape)?)?;
        record(&format!("masked_scatter by {by}"), &dst)?;
        let out = f.numbers(&[ROWS * width])?;
        compact::masked_select(f.context, &f.numbers(shape)?, &f.mask(mask_shape)?, Some(&out), None)?;
        record(&format!("masked_select by {by}"), &out)?;
    }
    let out = f.indexes(&[ROWS * width], 0..1)?;
    compact::flatnonzero(f.context, &f.mask(shape)?, Some(&out), None)?;
    record("flatnonzero", &out)
}

fn rows(f: &Fixture, width: i64, record: &mut Record) -> Result<()> {
    let many = &[ROWS, width];
    let few = &[9, width];
    let negative = Negative::Error;
    let plan = || RowPlan::new(f.context, &f.indexes(&[ROWS], 0..9)?, &[9], negative);
    for op in [Op::Copy, Op::Add] {
        let scaled = Scaled { op, alpha: if op == Op::Add { 3.0 } else { 1.0 } };
        let out = f.numbers(many)?;
        gather::gather_rows(f.context, [&f.numbers(few)?, &f.indexes(&[ROWS], 0..9)?, &out], 0, scaled, negative)?;
        record(&format!("gather_rows {op}"), &out)?;
        let dst = f.numbers(many)?;
        gather::copy_rows(f.context, &dst, &f.numbers(&[width])?, scaled)?;
        record(&format!("copy_rows {op}"), &dst)?;
        let out = f.numbers(many)?;
        plan()?.gather(&[f.numbers(few)?], &out, scaled)?;
        record(&format!("row_plan_gather {op}"), &out)?;
        let dst = f.numbers(few)?;
        plan()?.scatter(std::slice::from_ref(&dst), &f.numbers(many)?, scaled)?;
        record(&format!("row_plan_scatter {op}"), &dst)?;
    }
    let dst = f.numbers(many)?;
    gather::copy_rows(f.context, &dst, &f.numbers(&[width])?, Scaled { op: Op::Mul, alpha: 1.0 })?;
    record("copy_rows mul", &dst)?;
    let out = f.numbers(many)?;
    gather::gather_rows(f.context, [&f.small(few)?, &f.indexes(&[ROWS], 0..9)?, &out], 0, Scaled::ADD, negative)?;
    record("gather_rows from u8", &out)?;
    for op in [Op::Copy, Op::Add, Op::Max, Op::Min, Op::Mean].into_iter().filter(|&op| f.computes(op)) {
        let dst = f.numbers(few)?;
        let scaled = Scaled { op, alpha: 1.0 };
        scatter::scatter_rows(f.context, [&dst, &f.indexes(&[ROWS], 0..9)?, &f.numbers(many)?], 0, scaled, negative)?;
        record(&format!("scatter_rows {op}"), &dst)?;
    }
    Ok(())
}

fn elements(f: &Fixture, width: i64, record: &mut Record) -> Result<()> {
    let many = &[ROWS, width];
    let few = &[9, width];
    let out = f.numbers(many)?;
    along::take_along_axis(f.context, &f.numbers(few)?, &f.indexes(many, 0..9)?, 0, &out)?;
    record("take_along_axis", &out)?;
    for op in [Op::Copy, Op::Add] {
        let dst = f.numbers(many)?;
        along::put_along_axis(f.context, [&dst, &f.indexes(&[ROWS, 5], 0..3)?, &f.numbers(&[5])?], 1, op)?;
        record(&format!("put_along_axis {op}"), &dst)?;
    }
    let out = f.numbers(many)?;
    compact::compress(f.context, [&f.mask(&[ROWS])?, &f.numbers(many)?], 0, Some(&out), None)?;
    record("compress", &out)
}

fn choosing(f: &Fixture, width: i64, record: &mut Record) -> Result<()> {
    let absent = View::absent(&[1]);
    let draws = (Draws { seed: 1, stream: 2, first_row: 3, start: 0, added: List::NONE }, &absent);
    let index = f.indexes(&[3, 20 * width], 0..1)?;
    top_k(f.context, &f.numbers(&[3, ROWS])?, (20 * width, -1), true, None, &index)?;
    record("top_k", &index)?;
    for (name, highest_k) in [("sample_logits with top_p", 1), ("sample_logits with top_k", ROWS as u64)] {
        let out = f.indexes(&[width], 0..1)?;
        let top_k = f.indexes(&[width], 0..highest_k)?;
        let top_p = f.fractions(&[width])?;
        let settings = Settings { top_k: Some(&top_k), top_p: Some(&top_p), ..Settings::default() };
        sample_logits(
            f.context,
            &f.weights(&[width, ROWS])?,
            settings,
            Seeding { draws: draws.0, seeds: None, starts: None },
            &out,
            None,
        )?;
        record(name, &out)?;
    }
    for (weighted, replace) in [(false, false), (true, false), (true, true)] {
        let out = f.indexes(&[70, width], 0..1)?;
        let p = f.weights(&[ROWS])?;
        span_choice(
            f.context,
            [&f.indexes(&[70], 0..50)?, &f.indexes(&[70], 30..130)?],
            weighted.then_some(&p),
            &out,
            replace,
            draws,
        )?;
        record(&format!("span_choice, weighted {weighted}, replace {replace}"), &out)?;
    }
    Ok(())
}

fn draws(f: &Fixture, width: i64, record: &mut Record) -> Result<()> {
    let absent = View::absent(&[1]);
    let draws = (Draws { seed: 1, stream: 2, first_row: 3, start: 0, added: List::NONE }, &absent);
    for (name, n, replace) in [("choice", 1000, true), ("permutation", 1000, false), ("permutation of few", 16, false)]
    {
        let out = f.indexes(&[3, width.min(n)], 0..1)?;
        choice(f.context, n, None, &out, replace, draws)?;
        record(name, &out)?;
    }
    for (name, replace) in [("weighted choice", true), ("weighted choice without replacement", false)] {
        let out = f.indexes(&[3, 10 * width], 0..1)?;
        choice(f.context, ROWS, Some(&f.weights(&[3, ROWS])?), &out, replace, draws)?;
        record(name, &out)?;
    }
    let out = f.indexes(&[width], 0..1)?;
    Sampler::new(f.context, &f.weights(&[ROWS])?)?.draw(&out, draws.0)?;
    record("sampler_draw", &out)
}

fn spans(f: &Fixture, width: i64, record: &mut Record) -> Result<()> {
    let long = &[ROWS, width];
    let short = &[50, width];
    let listed = &[70, width];
    let widths = Widths { min: 30, max: 35, padded: false };
    let every = &[widths.span_count(short[0])?, width];
    let bounds = || Ok::<_, Error>([f.indexes(&[70], 0..200)?, f.indexes(&[70], 100..ROWS as u64)?]);
    for op in [Op::Sum, Op::Max, Op::Min, Op::Mean].into_iter().filter(|&op| f.computes(op)) {
        let out = f.numbers(listed)?;
        let plain = Pooling::default();
        let all = AllOf { widths, lengths: None, scores: None, op, ddof: 0, gaps: Gaps::default(), axis: None };
        span_reduce(f.context, &f.numbers(long)?, bounds()?.each_ref(), plain, &out, None, Reduction::plain(op))?;
        record(&format!("span_reduce {op}"), &out)?;
        let out = f.numbers(long)?;
        span_reduce_grad(
            f.context,
            (&f.numbers(listed)?, Some(&f.numbers(long)?)),
            bounds()?.each_ref(),
            plain,
            Gradients::of_x(&out),
            op,
            None,
        )?;
        record(&format!("span_reduce_grad {op}"), &out)?;
        let out = f.numbers(every)?;
        all_spans(f.context, &f.numbers(short)?, all, None, &out)?;
        record(&format!("all_spans {op}"), &out)?;
        let out = f.numbers(short)?;
        all_spans_grad(f.context, &f.numbers(every)?, Some(&f.numbers(short)?), all, Gradients::of_x(&out))?;
        record(&format!("all_spans_grad {op}"), &out)?;
    }
    let out = f.numbers(&[200, width])?;
    let overlapping = [&f.indexes(&[200], 0..70)?, &f.indexes(&[200], 900..ROWS as u64)?];
    span_reduce(f.context, &f.numbers(long)?, overlapping, Pooling::default(), &out, None, Reduction::plain(Op::Sum))?;
    record("span_reduce of sliding sums", &out)?;
    let wide = Widths { min: 128, max: 135, padded: false };
    let longer = &[160, width];
    let all =
        AllOf { widths: wide, lengths: None, scores: None, op: Op::Sum, ddof: 0, gaps: Gaps::default(), axis: None };
    let spans = &[wide.span_count(160)?, width];
    let out = f.numbers(spans)?;
    all_spans(f.context, &f.numbers(longer)?, all, None, &out)?;
    record("all_spans of wide sums", &out)?;
    let out = f.numbers(longer)?;
    all_spans_grad(f.context, &f.numbers(spans)?, None, all, Gradients::of_x(&out))?;
    record("all_spans_grad of wide sums", &out)?;
    let ends = f.indexes(&every[..1], 0..1)?;
    span_bounds(f.context, short[0], widths, &f.indexes(&every[..1], 0..1)?, &ends)?;
    record("span_bounds", &ends)
}

fn pooling(f: &Fixture, width: i64, record: &mut Record) -> Result<()> {
    let table = &[90, width];
    let listed = &[70, width];
    let kinds = [
        ("weighted bag", Op::Sum),
        ("scored mean", Op::Mean),
        ("logsumexp", Op::LogSumExp),
        ("std", Op::Std),
        ("var", Op::Var),
    ];
    for (name, op) in kinds.into_iter().filter(|_| f.dtype.is_float()) {
        for gradient in ["", ", gradient of x", ", gradient of the factors"]
            .into_iter()
            .take(if matches!(op, Op::Sum | Op::Mean) { 3 } else { 2 })
        {
            let x = f.numbers(table)?;
            let index = f.indexes(&[ROWS], 0..90)?;
            let factors = f.numbers(&[ROWS])?;
            let results = f.numbers(listed)?;
            let bounds = [&f.indexes(&[70], 0..100)?, &f.indexes(&[70], 100..ROWS as u64)?];
            let pooling = Pooling {
                index: Some(&index),
                weights: (op == Op::Sum).then_some(&factors),
                scores: (op == Op::Mean).then_some(&factors),
                ..Pooling::default()
            };
            let (out, wanted) = match gradient {
                "" => (&results, None),
                ", gradient of x" => (&x, Some(Gradients::of_x(&x))),
                _ => (&factors, Some(Gradients { x: None, factors: Some(&factors) })),
            };
            match wanted {
                Some(wanted) => span_reduce_grad(f.context, (&results, Some(&x)), bounds, pooling, wanted, op, None),
                None => span_reduce(f.context, &x, bounds, pooling, out, None, Reduction::plain(op)),
            }?;
            record(&format!("span_pool {name}{gradient}"), out)?;
        }
    }
    for name in ["span_softmax", "span_softmax_grad"].into_iter().filter(|_| f.dtype.is_float()) {
        let out = f.numbers(&[ROWS, width])?;
        let softmax = f.numbers(&[ROWS, width])?;
        let bounds = [&f.indexes(&[1], 5..6)?, &f.indexes(&[1], 1090..1091)?];
        span_softmax(
            f.context,
            &f.numbers(&[ROWS, width])?,
            name.ends_with("grad").then_some(&softmax),
            bounds,
            &out,
            None,
        )?;
        record(name, &out)?;
    }
    Ok(())
}

fn groups(f: &Fixture, width: i64, record: &mut Record) -> Result<()> {
    for op in [Op::Sum, Op::Max, Op::Prod] {
        for name in ["group_reduce", "group_reduce_grad"].into_iter().take(if f.dtype.is_float() { 2 } else { 1 }) {
            let x = f.numbers(&[90, width])?;
            let results = f.numbers(&[300, width])?;
            let weights = f.numbers(&[ROWS])?;
            let ids = f.indexes(&[ROWS], 0..300)?;
            let index = f.indexes(&[ROWS], 0..90)?;
            let plain = Grouped::plain(Ids::Listed(&ids), Negative::Skip);
            let weights = (op == Op::Sum).then_some(&weights);
            let grouped = Grouped { index: Some(Ids::Listed(&index)), weights, ..plain };
            let out = match name {
                "group_reduce" => {
                    group_reduce(f.context, &x, grouped, &results, None, Reduction::plain(op)).map(|()| &results)
                }
                _ => group_reduce_grad(f.context, (&results, Some(&x)), grouped, Gradients::of_x(&x), op, None)
                    .map(|()| &x),
            };
            record(&format!("{name} {op}"), out?)?;
        }
    }
    if !f.dtype.is_float() {
        return Ok(());
    }
    let out = f.numbers(&[ROWS, width])?;
    let ids = f.indexes(&[ROWS], 0..9)?;
    let grouped = Grouped::plain(Ids::Listed(&ids), Negative::Error);
    group_softmax(f.context, &f.numbers(&[ROWS, width])?, None, (grouped, None), &out, None)?;
    record("group_softmax", &out)
}

fn logits(f: &Fixture, width: i64, record: &mut Record) -> Result<()> {
    if !f.dtype.is_float() {
        return Ok(());
    }
    let out = f.numbers(&[width, ROWS])?;
    let top_p = f.fractions(&[width])?;
    filter_logits(
        f.context,
        &f.weights(&[width, ROWS])?,
        Settings { top_p: Some(&top_p), ..Settings::default() },
        &out,
    )?;
    record("filter_logits", &out)?;
    let logprobs = f.numbers(&[width])?;
    let tokens = f.indexes(&[width], 0..1)?;
    let seeding = Seeding {
        draws: Draws { seed: 1, stream: 2, first_row: 3, start: 0, added: List::NONE },
        seeds: None,
        starts: None,
    };
    sample_logits(f.context, &f.weights(&[width, ROWS])?, Settings::default(), seeding, &tokens, Some(&logprobs))?;
    record("sample_logprobs", &logprobs)?;
    let logits = f.numbers(&[width, ROWS])?;
    let penalty = f.fractions(&[width])?;
    penalize_logits(f.context, &logits, &f.indexes(&[width, 99], 0..200)?, [None, Some(&penalty), Some(&penalty)])?;
    record("penalize_logits", &logits)
}

fn holes(f: &Fixture, width: i64, record: &mut Record) -> Result<()> {
    let many = &[ROWS, width];
    let gaps = Gaps { skips_nan: true, min_count: 0 };
    for op in [Op::Sum, Op::Last, Op::Var].into_iter().filter(|&op| f.computes(op)) {
        let out = f.numbers(&[9, width])?;
        let ids = f.indexes(&[ROWS], 0..9)?;
        let grouped = Grouped { gaps, ..Grouped::plain(Ids::Listed(&ids), Negative::Error) };
        group_reduce(f.context, &f.numbers_with_gaps(many)?, grouped, &out, None, Reduction::plain(op))?;
        record(&format!("group_reduce {op} with gaps"), &out)?;
    }
    let out = f.numbers(many)?;
    let ids = f.indexes(&[ROWS], 0..2)?;
    let runs = Runs::Groups(Grouped::plain(Ids::Listed(&ids), Negative::Error), Some(2));
    let sums = Scan { op: Op::Sum, is_exclusive: false, is_reversed: true, skips_nan: true, axis: Some(0) };
    scan(f.context, &f.numbers_with_gaps(many)?, runs, sums, &out)?;
    record("group_scan", &out)?;
    let positions = f.indexes(&[9, width], 0..1)?;
    let ids = f.indexes(&[ROWS], 0..9)?;
    let best = Best {
        x: &f.numbers(&[ROWS])?,
        k: width,
        largest: true,
        values: &f.numbers(&[9, width])?,
        positions: &positions,
    };
    group_top_k(f.context, best, Grouped::plain(Ids::Listed(&ids), Negative::Error), None)?;
    record("group_top_k", &positions)
}
