//! One call of each operation, in each way that has kernels of its own.

use super::bench::Bench;
use crate::array::view::View;
use crate::error::{Error, Result};
use crate::kernel::rows::Negative;
use crate::kernel::sample::Draws;
use crate::kernel::shared::Op;
use crate::ops::mask::{choose, compact};
use crate::ops::rows::plan::RowPlan;
use crate::ops::rows::{gather, scatter};
use crate::ops::sample::choice::choice;
use crate::ops::sample::weighted::Sampler;
use crate::ops::scaled::Scaled;
use crate::ops::span::all::all_spans;
use crate::ops::span::all_grad::all_spans_grad;
use crate::ops::span::reduce::{Reduction, span_reduce};
use crate::ops::span::reduce_grad::span_reduce_grad;
use crate::ops::span::widths::{Widths, span_bounds};

/// Enough for two levels of the reduction tree, and for more than one pass of a sort.
const ROWS: i64 = 1100;

/// Takes each case's name and result. Its arrays are then used up.
pub type Record<'a> = dyn FnMut(&str, &View) -> Result<()> + 'a;

pub fn all(bench: &Bench, width: i64, record: &mut Record) -> Result<()> {
    [masks, rows, draws, spans].iter().try_for_each(|family| family(bench, width, record))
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
    let (many, few, negative) = (&[ROWS, width], &[9, width], Negative::Error);
    let plan = || RowPlan::new(b.context, &b.indexes(&[ROWS], 0..9)?, &[9], negative);
    for op in [Op::Copy, Op::Add] {
        let scaled = Scaled { op, alpha: if op == Op::Add { 3.0 } else { 1.0 } };
        let out = b.numbers(many)?;
        gather::gather_rows(b.context, &b.numbers(few)?, &b.indexes(&[ROWS], 0..9)?, &out, scaled, negative)?;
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
    for op in [Op::Copy, Op::Add, Op::Max] {
        let (dst, scaled) = (b.numbers(few)?, Scaled { op, alpha: 1.0 });
        scatter::scatter_rows(b.context, &dst, &b.indexes(&[ROWS], 0..9)?, &b.numbers(many)?, scaled, negative)?;
        record(&format!("scatter_rows {op}"), &dst)?;
    }
    Ok(())
}

fn draws(b: &Bench, width: i64, record: &mut Record) -> Result<()> {
    let draws = Draws { seed: 1, stream: 2, first_row: 3, start: 0 };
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
    Sampler::new(b.context, &b.weights(&[ROWS])?)?.draw(&out, draws)?;
    record("sampler_draw", &out)
}

fn spans(b: &Bench, width: i64, record: &mut Record) -> Result<()> {
    let (long, short, listed) = (&[ROWS, width], &[50, width], &[70, width]);
    let widths = Widths { min: 30, max: 35, padded: false };
    let every = &[widths.span_count(short[0])?, width];
    let bounds = || Ok::<_, Error>([b.indexes(&[70], 0..200)?, b.indexes(&[70], 100..ROWS as u64)?]);
    let divides = b.dtype.is_float();
    for op in [Op::Sum, Op::Max, Op::Mean].into_iter().filter(|&op| op != Op::Mean || divides) {
        let (out, reduction) =
            (b.numbers(listed)?, Reduction { scaled: Scaled { op, alpha: 1.0 }, accumulate: false, empty: 0 });
        span_reduce(b.context, &b.numbers(long)?, bounds()?.each_ref(), &out, None, reduction)?;
        record(&format!("span_reduce {op}"), &out)?;
        let out = b.numbers(long)?;
        span_reduce_grad(b.context, &b.numbers(listed)?, Some(&b.numbers(long)?), bounds()?.each_ref(), &out, op)?;
        record(&format!("span_reduce_grad {op}"), &out)?;
        let out = b.numbers(every)?;
        all_spans(b.context, &b.numbers(short)?, None, &out, widths, op, 0)?;
        record(&format!("all_spans {op}"), &out)?;
        let out = b.numbers(short)?;
        all_spans_grad(b.context, &b.numbers(every)?, Some(&b.numbers(short)?), None, &out, widths, op)?;
        record(&format!("all_spans_grad {op}"), &out)?;
    }
    let ends = b.indexes(&every[..1], 0..1)?;
    span_bounds(b.context, short[0], widths, &b.indexes(&every[..1], 0..1)?, &ends)?;
    record("span_bounds", &ends)
}
