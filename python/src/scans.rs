//! Scans, and the best few, within spans and groups.

use rowcl::{ArrayMut, DType, GroupScan, GroupTopK, Nan, Negative, Operation, Shape, SpanScan, SpanTopK};
use rowcl_python_macros::operation;

use crate::arguments::{Data, Ids, Indexes, Pending, given};
use crate::call::Call;
use crate::error::Result;
use crate::foreign::Object;
use crate::operand::Operand;
use crate::parameters::ScanOp;
use crate::terms::{Pair, beside_x, pair};

/// Gives each row the reduction of its span's terms up to that row, with the bits of `span_reduce`.
///
/// op is "sum", "prod", "max", "min", "logsumexp", "count" or "last". `exclusive` leaves out the row's own
/// term, and `reverse` scans from the last term to the first. Spans must ascend and not overlap, and a row in
/// none gets what an empty one gives.
#[operation(x, starts, ends, op = "sum", *, axis = None, exclusive = False, reverse = False, nan = "propagate", out = None)]
pub fn span_scan<'py>(
    call: &mut Call,
    x: Data,
    starts: Indexes,
    ends: Indexes,
    op: ScanOp,
    axis: Option<isize>,
    exclusive: bool,
    reverse: bool,
    nan: Nan,
    out: Option<Pending>,
) -> Result<Object<'py>> {
    let scan = SpanScan::new(x.array(), starts.array(), ends.array()).axis(axis);
    let scan = scan.op(op.0).exclusive(exclusive).reverse(reverse).nan(nan);
    let out = call.result_of(&scan, given(out), &x)?;
    call.write(out, |core, out| scan.run(core, out))
}

/// The gradient for `x`, given `grad` for `span_scan`'s result.
#[operation(grad, x, starts, ends, op = "sum", *, axis = None, exclusive = False, reverse = False, nan = "propagate")]
pub fn span_scan_grad<'py>(
    call: &mut Call,
    grad: Pending,
    x: Data,
    starts: Indexes,
    ends: Indexes,
    op: ScanOp,
    axis: Option<isize>,
    exclusive: bool,
    reverse: bool,
    nan: Nan,
) -> Result<Object<'py>> {
    let grad = beside_x(call, grad, &x)?;
    let out = call.new_array(&x.shape(), &x.own_type())?;
    let scan = SpanScan::new(x.array(), starts.array(), ends.array()).axis(axis);
    let scan = scan.op(op.0).exclusive(exclusive).reverse(reverse).nan(nan);
    let grad = grad.array();
    call.write(out, |core, out| scan.gradient(core, grad, out))
}

/// `span_scan` within the terms of each id, which keep their rows.
///
/// With `nan="skip"`, "last" fills each gap with the value before it. An exclusive "count" numbers the terms
/// of each group.
#[operation(
    x, ids, op = "sum", *, count = None, axis = 0, exclusive = False, reverse = False, nan = "propagate",
    negative = "error", out = None
)]
pub fn group_scan<'py>(
    call: &mut Call,
    x: Data,
    ids: Ids,
    op: ScanOp,
    count: Option<usize>,
    axis: isize,
    exclusive: bool,
    reverse: bool,
    nan: Nan,
    negative: Negative,
    out: Option<Pending>,
) -> Result<Object<'py>> {
    let scan = GroupScan::new(x.array(), ids.ids()).count(count).axis(axis).negative(negative);
    let scan = scan.op(op.0).exclusive(exclusive).reverse(reverse).nan(nan);
    let out = call.result_of(&scan, given(out), &x)?;
    call.write(out, |core, out| scan.run(core, out))
}

/// The gradient for `x`, given `grad` for `group_scan`'s result.
#[operation(
    grad, x, ids, op = "sum", *, count = None, axis = 0, exclusive = False, reverse = False, nan = "propagate",
    negative = "error"
)]
pub fn group_scan_grad<'py>(
    call: &mut Call,
    grad: Pending,
    x: Data,
    ids: Ids,
    op: ScanOp,
    count: Option<usize>,
    axis: isize,
    exclusive: bool,
    reverse: bool,
    nan: Nan,
    negative: Negative,
) -> Result<Object<'py>> {
    let grad = beside_x(call, grad, &x)?;
    let out = call.new_array(&x.shape(), &x.own_type())?;
    let scan = GroupScan::new(x.array(), ids.ids()).count(count).axis(axis).negative(negative);
    let scan = scan.op(op.0).exclusive(exclusive).reverse(reverse).nan(nan);
    let grad = grad.array();
    call.write(out, |core, out| scan.gradient(core, grad, out))
}

/// Has `run` write values like those of `x`, and their positions, to new arrays.
fn write_best<'py>(
    call: &mut Call<'py>,
    x: &Operand<'py>,
    shape: Shape,
    run: impl FnOnce(&rowcl::Context, &mut ArrayMut, &mut ArrayMut) -> rowcl::Result<()> + Send,
) -> Result<Pair<'py>> {
    let values = call.new_array(&shape, &x.own_type())?;
    let positions = call.new_array(&shape, &DType::I64.into())?;
    let for_positions = &mut positions.output();
    pair(call.write(values, |core, values| run(core, values, for_positions))?, Some(&positions))
}

/// (values, positions) of the `k` largest terms of each span, or smallest, in the order of `top_k`.
///
/// `x` has one axis, and positions count from its start. A span with fewer terms is filled up with the
/// position -1, and the value of an empty max or min.
#[operation(x, starts, ends, k, *, largest = True)]
pub fn span_top_k<'py>(
    call: &mut Call,
    x: Data,
    starts: Indexes,
    ends: Indexes,
    k: usize,
    largest: bool,
) -> Result<Pair<'py>> {
    let best = SpanTopK::new(x.array(), starts.array(), ends.array(), k).largest(largest);
    write_best(call, &x, best.output()?.0, |core, values, positions| best.run(core, values, positions))
}

/// `span_top_k` within the terms of each id. The results have `count` rows.
#[operation(x, ids, k, *, count = None, largest = True, negative = "error")]
pub fn group_top_k<'py>(
    call: &mut Call,
    x: Data,
    ids: Ids,
    k: usize,
    count: Option<usize>,
    largest: bool,
    negative: Negative,
) -> Result<Pair<'py>> {
    let ids = ids.ids();
    let count = count.map_or_else(|| call.run(|core| ids.count(core)), Ok)?;
    let best = GroupTopK::new(x.array(), ids, k).count(count).largest(largest).negative(negative);
    write_best(call, &x, best.output()?.0, |core, values, positions| best.run(core, values, positions))
}
