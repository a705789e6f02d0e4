//! Spans. x is (..., length, features) or (length,), unless `axis` says where the sequence runs.

use rowcl::{AllSpans, DType, Nan, Negative, Operation, SpanBounds, SpanOrder, SpanReduce, SpanSoftmax};
use rowcl_python_macros::operation;

use crate::arguments::{Data, Indexes, Pending, given};
use crate::error::ensure;
use crate::foreign::Object;
use crate::operand::array_of;
use crate::parameters::{Named, SpanOp};
use crate::terms::{Only, Pair, beside_x, element, factors, pair, write_gradients, write_with_winners};

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    Packed,
    Padded,
}

impl Named for Layout {
    const NAMES: &[(&str, Self)] = &[("packed", Self::Packed), ("padded", Self::Padded)];
}

/// `bags` is for spans that come from offsets: -1 for segments, -2 for the bags of an embedding, or the index that
/// pads such bags.
fn as_bags(spans: SpanReduce, bags: Option<isize>) -> SpanReduce {
    match bags {
        None => spans,
        Some(-1) => spans.order(SpanOrder::Ascending),
        Some(padding) => spans.order(SpanOrder::AscendingFromZero).padding(usize::try_from(padding).ok()),
    }
}

/// Reduces rows [starts[i], ends[i]) of `x`, and scales the result by `alpha`.
///
/// op is "sum", "mean", "max", "min", "prod", "logsumexp", "count", "first", "last", "var" or "std". The last
/// two take `ddof`.
///
/// `nan="skip"` leaves out each NaN element of `x`. With none left a sum or a count is 0, a prod is 1, and
/// any other result is NaN. A result of fewer than `min_count` terms is NaN. `empty` overrides both.
///
/// `starts` and `ends` are (spans,) or (..., spans). With `index`, term j is `x[index[j]]`, and
/// spans count positions in `index`. `negative="skip"` leaves out those whose index is negative.
/// `weights` multiply the terms of a sum or a mean, and `scores` weight a mean's by their softmax in
/// each span; both are (..., terms).
///
/// A span with start >= end gives `empty`: by default 0, but 1 for prod, the type's lowest value for max and
/// logsumexp, and its highest for min. With `accumulate`, results are added to `out` and such a span
/// leaves its row alone. For max and min, `return_index` gives (values, index): the lowest winning
/// position, or -1.
#[operation(
    x, starts, ends, op = "sum", *, axis = None, index = None, weights = None, scores = None, empty = None, ddof = 0,
    nan = "propagate", min_count = 0, negative = "error", out = None, accumulate = False, alpha = 1,
    return_index = False, _bags = None
)]
pub fn span_reduce<'py>(
    call: &mut Call,
    x: Data,
    starts: Indexes,
    ends: Indexes,
    op: SpanOp,
    axis: Option<isize>,
    index: Option<Indexes>,
    weights: Option<Pending>,
    scores: Option<Pending>,
    empty: Option<&Object>,
    ddof: u32,
    nan: Nan,
    min_count: usize,
    negative: Negative,
    out: Option<Pending>,
    accumulate: bool,
    alpha: f64,
    return_index: bool,
    _bags: Option<isize>,
) -> Result<Object<'py>> {
    ensure!(
        !accumulate || out.is_some(),
        Value("accumulate"),
        "accumulate adds to what out holds, so out must be given"
    );
    let weights = factors(call, weights, &x)?;
    let scores = factors(call, scores, &x)?;
    let spans = as_bags(SpanReduce::new(x.array(), starts.array(), ends.array()), _bags)
        .op(op.0)
        .axis(axis)
        .index(array_of(&index))
        .weights(array_of(&weights))
        .scores(array_of(&scores))
        .nan(nan)
        .min_count(min_count)
        .ddof(ddof)
        .negative(negative)
        .accumulate(accumulate)
        .alpha(alpha);
    let out = call.result_of(&spans, given(out), &x)?;
    let empty = element(call, empty, &out)?;
    let spans = spans.empty(array_of(&empty));
    write_with_winners(call, out, return_index, |core, out, winners| spans.run_with_winners(core, out, winners))
}

/// Reduces every span of `min_width` to `max_width` rows.
///
/// "packed" is (..., spans, features) in the order of `span_bounds`. "padded" is
/// (..., length, max_width - min_width + 1, features). A span that passes the end, or its
/// sequence's entry in `lengths`, is empty. op, `scores`, `empty` and `ddof` are as in `span_reduce`.
#[operation(
    x, max_width, op = "sum", *, axis = None, min_width = 1, layout = "packed", lengths = None, scores = None,
    empty = None, ddof = 0, nan = "propagate", min_count = 0, out = None
)]
pub fn all_spans<'py>(
    call: &mut Call,
    x: Data,
    max_width: usize,
    op: SpanOp,
    axis: Option<isize>,
    min_width: usize,
    layout: Layout,
    lengths: Option<Indexes>,
    scores: Option<Pending>,
    empty: Option<&Object>,
    ddof: u32,
    nan: Nan,
    min_count: usize,
    out: Option<Pending>,
) -> Result<Object<'py>> {
    let scores = factors(call, scores, &x)?;
    let spans = AllSpans::new(x.array(), max_width)
        .op(op.0)
        .axis(axis)
        .min_width(min_width)
        .padded(layout == Layout::Padded)
        .lengths(array_of(&lengths))
        .scores(array_of(&scores))
        .nan(nan)
        .min_count(min_count)
        .ddof(ddof);
    let out = call.result_of(&spans, given(out), &x)?;
    let empty = element(call, empty, &out)?;
    let spans = spans.empty(array_of(&empty));
    call.write(out, |core, out| spans.run(core, out))
}

/// The softmax of each feature within each span, in the shape of `x`. Other rows give 0.
///
/// Each start must be at most its end, and each end at most the next start.
#[operation(x, starts, ends, *, axis = None, out = None)]
pub fn span_softmax<'py>(
    call: &mut Call,
    x: Data,
    starts: Indexes,
    ends: Indexes,
    axis: Option<isize>,
    out: Option<Pending>,
) -> Result<Object<'py>> {
    let softmax = SpanSoftmax::new(x.array(), starts.array(), ends.array()).axis(axis);
    let out = call.result_of(&softmax, given(out), &x)?;
    call.write(out, |core, out| softmax.run(core, out))
}

/// (starts, ends) of the packed layout: by width, then by start.
#[operation(length, max_width, *, min_width = 1)]
pub fn span_bounds<'py>(call: &mut Call, length: usize, max_width: usize, min_width: usize) -> Result<Pair<'py>> {
    let bounds = SpanBounds::new(length, max_width).min_width(min_width);
    let shape = [bounds.count()?];
    let starts = call.new_array(&shape, &DType::I64.into())?;
    let ends = call.new_array(&shape, &DType::I64.into())?;
    let for_ends = &mut ends.output();
    pair(call.write(starts, |core, starts| bounds.run(core, starts, for_ends))?, Some(&ends))
}

/// The gradient for `x`, given `grad` for `span_reduce`'s result.
///
/// With `weights` or `scores` it gives a pair, whose second is theirs, with all the batch's axes.
/// For max and min the lowest winning row takes it all.
#[operation(
    grad, x, starts, ends, op = "sum", *, axis = None, index = None, weights = None, scores = None, ddof = 0,
    nan = "propagate", min_count = 0, negative = "error", _only = None, _bags = None
)]
pub fn span_reduce_grad<'py>(
    call: &mut Call,
    grad: Pending,
    x: Data,
    starts: Indexes,
    ends: Indexes,
    op: SpanOp,
    axis: Option<isize>,
    index: Option<Indexes>,
    weights: Option<Pending>,
    scores: Option<Pending>,
    ddof: u32,
    nan: Nan,
    min_count: usize,
    negative: Negative,
    _only: Option<Only>,
    _bags: Option<isize>,
) -> Result<Object<'py>> {
    let grad = beside_x(call, grad, &x)?;
    let weights = factors(call, weights, &x)?;
    let scores = factors(call, scores, &x)?;
    let spans = as_bags(SpanReduce::new(x.array(), starts.array(), ends.array()), _bags)
        .op(op.0)
        .axis(axis)
        .index(array_of(&index))
        .weights(array_of(&weights))
        .scores(array_of(&scores))
        .nan(nan)
        .min_count(min_count)
        .ddof(ddof)
        .negative(negative);
    let grad = grad.array();
    write_gradients(
        call,
        &x,
        weights.as_ref().or(scores.as_ref()),
        _only,
        || spans.factor_gradient_output(),
        |core, x_grad, factor_grad| spans.gradient(core, grad, x_grad, factor_grad),
    )
}

/// The gradient for `x`, given `grad` for `all_spans`'s result; with `scores`, a pair.
#[operation(
    grad, x, max_width, op = "sum", *, axis = None, min_width = 1, layout = "packed", lengths = None, scores = None,
    ddof = 0, nan = "propagate", min_count = 0, _only = None
)]
pub fn all_spans_grad<'py>(
    call: &mut Call,
    grad: Pending,
    x: Data,
    max_width: usize,
    op: SpanOp,
    axis: Option<isize>,
    min_width: usize,
    layout: Layout,
    lengths: Option<Indexes>,
    scores: Option<Pending>,
    ddof: u32,
    nan: Nan,
    min_count: usize,
    _only: Option<Only>,
) -> Result<Object<'py>> {
    let grad = beside_x(call, grad, &x)?;
    let scores = factors(call, scores, &x)?;
    let spans = AllSpans::new(x.array(), max_width)
        .op(op.0)
        .axis(axis)
        .min_width(min_width)
        .padded(layout == Layout::Padded)
        .lengths(array_of(&lengths))
        .scores(array_of(&scores))
        .nan(nan)
        .min_count(min_count)
        .ddof(ddof);
    let grad = grad.array();
    write_gradients(
        call,
        &x,
        scores.as_ref(),
        _only,
        || spans.factor_gradient_output(),
        |core, x_grad, factor_grad| spans.gradient(core, grad, x_grad, factor_grad),
    )
}

/// The gradient for `span_softmax`'s `x`, given its result `softmax`, and `grad` for that.
#[operation(grad, softmax, starts, ends, *, axis = None)]
pub fn span_softmax_grad<'py>(
    call: &mut Call,
    grad: Pending,
    softmax: Data,
    starts: Indexes,
    ends: Indexes,
    axis: Option<isize>,
) -> Result<Object<'py>> {
    let grad = beside_x(call, grad, &softmax)?;
    let out = call.new_array(&softmax.shape(), &softmax.own_type())?;
    let [grad, softmax] = [grad.array(), softmax.array()];
    let spans = SpanSoftmax::new(softmax, starts.array(), ends.array()).axis(axis);
    call.write(out, |core, out| spans.gradient(core, grad, softmax, out))
}
