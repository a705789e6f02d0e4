//! One call of each operation, in each way that has kernels of its own.

use super::bench::Bench;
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

pub fn all(bench: &Bench, width: i64, record: &mut Record) -> Result<()> {
    [masks, rows, elements, draws, choosing, spans, pooling, groups, logits, holes]
        .iter()
        .try_for_each(|family| family(bench, width, record))
}

fn masks(b: &Bench, width: i64, record: &mut Record) -> Result<()> {
    let shape = &[ROWS, width];
    for (by, mask_shape) in [("element", shape), ("row", &[ROWS, 1])] {
        let out = b.numbers(shape)?;
        choose::select_where(b.context, &b.mask(mask_shape)?, &b.numbers(shape)?, &b.numbers(shape)?, &out)?;
        record(&format!("where by {by}"), &out)?;
        let dst = b.numbers(shape)?;
        choose::assign_where(b.context, &dst, &b.mask(mask_shape)?, &b.numbers(shape)?)?;
        record(&format!("assign_where by {by}"), &dst)?;
        let dst = b.numbers(shape)?;
        compact::masked_scatter(b.context, &dst, &b.mask(mask_shape)?, &b.numbers(shape)?)?;
        record(&format!("masked_scatter by {by}"), &dst)?;
        let out = b.numbers(&[ROWS * width])?;
        compact::masked_select(b.context, &b.numbers(shape)?, &b.mask(mask_shape)?, Some(&out), None)?;
        record(&format!("masked_select by {by}"), &out)?;
    }
    let out = b.indexes(&[ROWS * width], 0..1)?;
    compact::flatnonzero(b.context, &b.mask(shape)?, Some(&out), None)?;
    record("flatnonzero", &out)
}

fn rows(b: &Bench, width: i64, record: &mut Record) -> Result<()> {
    let many = &[ROWS, width];
    let few = &[9, width];
    let negative = Negative::Error;
    let plan = || RowPlan::new(b.context, &b.indexes(&[ROWS], 0..9)?, &[9], negative);
    for op in [Op::Copy, Op::Add] {
        let scaled = Scaled { op, alpha: if op == Op::Add { 3.0 } else { 1.0 } };
        let out = b.numbers(many)?;
        gather::gather_rows(b.context, [&b.numbers(few)?, &b.indexes(&[ROWS], 0..9)?, &out], 0, scaled, negative)?;
        record(&format!("gather_rows {op}"), &out)?;
        let dst = b.numbers(many)?;
        gather::copy_rows(b.context, &dst, &b.numbers(&[width])?, scaled)?;
        record(&format!("copy_rows {op}"), &dst)?;
        let out = b.numbers(many)?;
        plan()?.gather(&[b.numbers(few)?], &out, scaled)?;
        record(&format!("row_plan_gather {op}"), &out)?;
        let dst = b.numbers(few)?;
        plan()?.scatter(std::slice::from_ref(&dst), &b.numbers(many)?, scaled)?;
        record(&format!("row_plan_scatter {op}"), &dst)?;
    }
    let dst = b.numbers(many)?;
    gather::copy_rows(b.context, &dst, &b.numbers(&[width])?, Scaled { op: Op::Mul, alpha: 1.0 })?;
    record("copy_rows mul", &dst)?;
    let out = b.numbers(many)?;
    gather::gather_rows(b.context, [&b.small(few)?, &b.indexes(&[ROWS], 0..9)?, &out], 0, Scaled::ADD, negative)?;
    record("gather_rows from u8", &out)?;
    for op in [Op::Copy, Op::Add, Op::Max, Op::Min, Op::Mean].into_iter().filter(|&op| b.computes(op)) {
        let dst = b.numbers(few)?;
        let scaled = Scaled { op, alpha: 1.0 };
        scatter::scatter_rows(b.context, [&dst, &b.indexes(&[ROWS], 0..9)?, &b.numbers(many)?], 0, scaled, negative)?;
        record(&format!("scatter_rows {op}"), &dst)?;
    }
    Ok(())
}

fn elements(b: &Bench, width: i64, record: &mut Record) -> Result<()> {
    let many = &[ROWS, width];
    let few = &[9, width];
    let out = b.numbers(many)?;
    along::take_along_axis(b.context, &b.numbers(few)?, &b.indexes(many, 0..9)?, 0, &out)?;
    record("take_along_axis", &out)?;
    for op in [Op::Copy, Op::Add] {
        let dst = b.numbers(many)?;
        along::put_along_axis(b.context, [&dst, &b.indexes(&[ROWS, 5], 0..3)?, &b.numbers(&[5])?], 1, op)?;
        record(&format!("put_along_axis {op}"), &dst)?;
    }
    let out = b.numbers(many)?;
    compact::compress(b.context, [&b.mask(&[ROWS])?, &b.numbers(many)?], 0, Some(&out), None)?;
    record("compress", &out)
}

fn choosing(b: &Bench, width: i64, record: &mut Record) -> Result<()> {
    let absent = View::absent(&[1]);
    let draws = (Draws { seed: 1, stream: 2, first_row: 3, start: 0, added: List::NONE }, &absent);
    let index = b.indexes(&[3, 20 * width], 0..1)?;
    top_k(b.context, &b.numbers(&[3, ROWS])?, (20 * width, -1), true, None, &index)?;
    record("top_k", &index)?;
    for (name, highest_k) in [("sample_logits with top_p", 1), ("sample_logits with top_k", ROWS as u64)] {
        let out = b.indexes(&[width], 0..1)?;
        let top_k = b.indexes(&[width], 0..highest_k)?;
        let top_p = b.fractions(&[width])?;
        let settings = Settings { top_k: Some(&top_k), top_p: Some(&top_p), ..Settings::default() };
        sample_logits(
            b.context,
            &b.weights(&[width, ROWS])?,
            settings,
            Seeding { draws: draws.0, seeds: None, starts: None },
            &out,
            None,
        )?;
        record(name, &out)?;
    }
    for (weighted, replace) in [(false, false), (true, false), (true, true)] {
        let out = b.indexes(&[70, width], 0..1)?;
        let p = b.weights(&[ROWS])?;
        span_choice(
            b.context,
            [&b.indexes(&[70], 0..50)?, &b.indexes(&[70], 30..130)?],
            weighted.then_some(&p),
            &out,
            replace,
            draws,
        )?;
        record(&format!("span_choice, weighted {weighted}, replace {replace}"), &out)?;
    }
    Ok(())
}

fn draws(b: &Bench, width: i64, record: &mut Record) -> Result<()> {
    let absent = View::absent(&[1]);
    let draws = (Draws { seed: 1, stream: 2, first_row: 3, start: 0, added: List::NONE }, &absent);
    for (name, n, replace) in [("choice", 1000, true), ("permutation", 1000, false), ("permutation of few", 16, false)]
    {
        let out = b.indexes(&[3, width.min(n)], 0..1)?;
        choice(b.context, n, None, &out, replace, draws)?;
        record(name, &out)?;
    }
    for (name, replace) in [("weighted choice", true), ("weighted choice without replacement", false)] {
        let out = b.indexes(&[3, 10 * width], 0..1)?;
        choice(b.context, ROWS, Some(&b.weights(&[3, ROWS])?), &out, replace, draws)?;
        record(name, &out)?;
    }
    let out = b.indexes(&[width], 0..1)?;
    Sampler::new(b.context, &b.weights(&[ROWS])?)?.draw(&out, draws.0)?;
    record("sampler_draw", &out)
}

fn spans(b: &Bench, width: i64, record: &mut Record) -> Result<()> {
    let long = &[ROWS, width];
    let short = &[50, width];
    let listed = &[70, width];
    let widths = Widths { min: 30, max: 35, padded: false };
    let every = &[widths.span_count(short[0])?, width];
    let bounds = || Ok::<_, Error>([b.indexes(&[70], 0..200)?, b.indexes(&[70], 100..ROWS as u64)?]);
    for op in [Op::Sum, Op::Max, Op::Min, Op::Mean].into_iter().filter(|&op| b.computes(op)) {
        let out = b.numbers(listed)?;
        let plain = Pooling::default();
        let all = AllOf { widths, lengths: None, scores: None, op, ddof: 0, gaps: Gaps::default(), axis: None };
        span_reduce(b.context, &b.numbers(long)?, bounds()?.each_ref(), plain, &out, None, Reduction::plain(op))?;
        record(&format!("span_reduce {op}"), &out)?;
        let out = b.numbers(long)?;
        span_reduce_grad(
            b.context,
            (&b.numbers(listed)?, Some(&b.numbers(long)?)),
            bounds()?.each_ref(),
            plain,
            Gradients::of_x(&out),
            op,
            None,
        )?;
        record(&format!("span_reduce_grad {op}"), &out)?;
        let out = b.numbers(every)?;
        all_spans(b.context, &b.numbers(short)?, all, None, &out)?;
        record(&format!("all_spans {op}"), &out)?;
        let out = b.numbers(short)?;
        all_spans_grad(b.context, &b.numbers(every)?, Some(&b.numbers(short)?), all, Gradients::of_x(&out))?;
        record(&format!("all_spans_grad {op}"), &out)?;
    }
    let out = b.numbers(&[200, width])?;
    let overlapping = [&b.indexes(&[200], 0..70)?, &b.indexes(&[200], 900..ROWS as u64)?];
    span_reduce(b.context, &b.numbers(long)?, overlapping, Pooling::default(), &out, None, Reduction::plain(Op::Sum))?;
    record("span_reduce of sliding sums", &out)?;
    let wide = Widths { min: 128, max: 135, padded: false };
    let longer = &[160, width];
    let all =
        AllOf { widths: wide, lengths: None, scores: None, op: Op::Sum, ddof: 0, gaps: Gaps::default(), axis: None };
    let spans = &[wide.span_count(160)?, width];
    let out = b.numbers(spans)?;
    all_spans(b.context, &b.numbers(longer)?, all, None, &out)?;
    record("all_spans of wide sums", &out)?;
    let out = b.numbers(longer)?;
    all_spans_grad(b.context, &b.numbers(spans)?, None, all, Gradients::of_x(&out))?;
    record("all_spans_grad of wide sums", &out)?;
    let ends = b.indexes(&every[..1], 0..1)?;
    span_bounds(b.context, short[0], widths, &b.indexes(&every[..1], 0..1)?, &ends)?;
    record("span_bounds", &ends)
}

fn pooling(b: &Bench, width: i64, record: &mut Record) -> Result<()> {
    let table = &[90, width];
    let listed = &[70, width];
    let kinds = [
        ("weighted bag", Op::Sum),
        ("scored mean", Op::Mean),
        ("logsumexp", Op::LogSumExp),
        ("std", Op::Std),
        ("var", Op::Var),
    ];
    for (name, op) in kinds.into_iter().filter(|_| b.dtype.is_float()) {
        for gradient in ["", ", gradient of x", ", gradient of the factors"]
            .into_iter()
            .take(if matches!(op, Op::Sum | Op::Mean) { 3 } else { 2 })
        {
            let x = b.numbers(table)?;
            let index = b.indexes(&[ROWS], 0..90)?;
            let factors = b.numbers(&[ROWS])?;
            let results = b.numbers(listed)?;
            let bounds = [&b.indexes(&[70], 0..100)?, &b.indexes(&[70], 100..ROWS as u64)?];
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
                Some(wanted) => span_reduce_grad(b.context, (&results, Some(&x)), bounds, pooling, wanted, op, None),
                None => span_reduce(b.context, &x, bounds, pooling, out, None, Reduction::plain(op)),
            }?;
            record(&format!("span_pool {name}{gradient}"), out)?;
        }
    }
    for name in ["span_softmax", "span_softmax_grad"].into_iter().filter(|_| b.dtype.is_float()) {
        let out = b.numbers(&[ROWS, width])?;
        let softmax = b.numbers(&[ROWS, width])?;
        let bounds = [&b.indexes(&[1], 5..6)?, &b.indexes(&[1], 1090..1091)?];
        span_softmax(
            b.context,
            &b.numbers(&[ROWS, width])?,
            name.ends_with("grad").then_some(&softmax),
            bounds,
            &out,
            None,
        )?;
        record(name, &out)?;
    }
    Ok(())
}

fn groups(b: &Bench, width: i64, record: &mut Record) -> Result<()> {
    for op in [Op::Sum, Op::Max, Op::Prod] {
        for name in ["group_reduce", "group_reduce_grad"].into_iter().take(if b.dtype.is_float() { 2 } else { 1 }) {
            let x = b.numbers(&[90, width])?;
            let results = b.numbers(&[300, width])?;
            let weights = b.numbers(&[ROWS])?;
            let ids = b.indexes(&[ROWS], 0..300)?;
            let index = b.indexes(&[ROWS], 0..90)?;
            let plain = Grouped::plain(Ids::Listed(&ids), Negative::Skip);
            let weights = (op == Op::Sum).then_some(&weights);
            let grouped = Grouped { index: Some(Ids::Listed(&index)), weights, ..plain };
            let out = match name {
                "group_reduce" => {
                    group_reduce(b.context, &x, grouped, &results, None, Reduction::plain(op)).map(|()| &results)
                }
                _ => group_reduce_grad(b.context, (&results, Some(&x)), grouped, Gradients::of_x(&x), op, None)
                    .map(|()| &x),
            };
            record(&format!("{name} {op}"), out?)?;
        }
    }
    if !b.dtype.is_float() {
        return Ok(());
    }
    let out = b.numbers(&[ROWS, width])?;
    let ids = b.indexes(&[ROWS], 0..9)?;
    let grouped = Grouped::plain(Ids::Listed(&ids), Negative::Error);
    group_softmax(b.context, &b.numbers(&[ROWS, width])?, None, (grouped, None), &out, None)?;
    record("group_softmax", &out)
}

fn logits(b: &Bench, width: i64, record: &mut Record) -> Result<()> {
    if !b.dtype.is_float() {
        return Ok(());
    }
    let out = b.numbers(&[width, ROWS])?;
    let top_p = b.fractions(&[width])?;
    filter_logits(
        b.context,
        &b.weights(&[width, ROWS])?,
        Settings { top_p: Some(&top_p), ..Settings::default() },
        &out,
    )?;
    record("filter_logits", &out)?;
    let logprobs = b.numbers(&[width])?;
    let tokens = b.indexes(&[width], 0..1)?;
    let seeding = Seeding {
        draws: Draws { seed: 1, stream: 2, first_row: 3, start: 0, added: List::NONE },
        seeds: None,
        starts: None,
    };
    sample_logits(b.context, &b.weights(&[width, ROWS])?, Settings::default(), seeding, &tokens, Some(&logprobs))?;
    record("sample_logprobs", &logprobs)?;
    let logits = b.numbers(&[width, ROWS])?;
    let penalty = b.fractions(&[width])?;
    penalize_logits(b.context, &logits, &b.indexes(&[width, 99], 0..200)?, [None, Some(&penalty), Some(&penalty)])?;
    record("penalize_logits", &logits)
}

fn holes(b: &Bench, width: i64, record: &mut Record) -> Result<()> {
    let many = &[ROWS, width];
    let gaps = Gaps { skips_nan: true, min_count: 0 };
    for op in [Op::Sum, Op::Last, Op::Var].into_iter().filter(|&op| b.computes(op)) {
        let out = b.numbers(&[9, width])?;
        let ids = b.indexes(&[ROWS], 0..9)?;
        let grouped = Grouped { gaps, ..Grouped::plain(Ids::Listed(&ids), Negative::Error) };
        group_reduce(b.context, &b.numbers_with_gaps(many)?, grouped, &out, None, Reduction::plain(op))?;
        record(&format!("group_reduce {op} with gaps"), &out)?;
    }
    let out = b.numbers(many)?;
    let ids = b.indexes(&[ROWS], 0..2)?;
    let runs = Runs::Groups(Grouped::plain(Ids::Listed(&ids), Negative::Error), Some(2));
    let sums = Scan { op: Op::Sum, is_exclusive: false, is_reversed: true, skips_nan: true, axis: Some(0) };
    scan(b.context, &b.numbers_with_gaps(many)?, runs, sums, &out)?;
    record("group_scan", &out)?;
    let positions = b.indexes(&[9, width], 0..1)?;
    let ids = b.indexes(&[ROWS], 0..9)?;
    let best = Best {
        x: &b.numbers(&[ROWS])?,
        k: width,
        largest: true,
        values: &b.numbers(&[9, width])?,
        positions: &positions,
    };
    group_top_k(b.context, best, Grouped::plain(Ids::Listed(&ids), Negative::Error), None)?;
    record("group_top_k", &positions)
}
