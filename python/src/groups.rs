//! Groups: terms with the same id, in any order.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyDict;
use rowcl::{ArrayMut, DType, GroupReduce, GroupSoftmax, Nan, Negative, Operation};
use rowcl_python_macros::{methods, operation};

use crate::arguments::{Data, Ids, Indexes, Pending, given, ids_of};
use crate::call::call_on;
use crate::classes::{Groups, Kind, Origin};
use crate::error::Result;
use crate::foreign::{Object, pickled};
use crate::operand::array_of;
use crate::parameters::{Named, SpanOp};
use crate::terms::{Only, beside_x, element, factors, write_gradients, write_with_winners};

impl Groups {
    /// Has `read` fill a new list, of the kind that the ids came in.
    fn list<'py>(
        &self,
        py: Python<'py>,
        shape: &[usize],
        read: fn(&rowcl::Groups, &rowcl::Context, &mut ArrayMut) -> rowcl::Result<()>,
    ) -> PyResult<Object<'py>> {
        call_on(self.ctx.bind(py), "Groups", |call| {
            call.follow(&self.origin);
            let out = call.new_array(shape, &DType::I64.into())?;
            call.write(out, |core, out| read(&self.groups, core, out))
        })
    }

    /// As a NumPy array.
    fn ids<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        call_on(self.ctx.bind(py), "Groups", |call| Ok(ids_of(call, &self.groups)?.object))
    }
}

#[methods]
impl Groups {
    #[new]
    #[operation(ids, count = None, *, negative = "error")]
    fn new<'py>(call: &mut Call, ids: Indexes, count: Option<usize>, negative: Negative) -> Result<Self> {
        call.is_long();
        let ids = ids.array();
        let groups = Arc::new(call.run(|core| rowcl::Groups::new(core, ids, count, negative))?);
        Ok(Self { ctx: call.context.clone().unbind(), groups, origin: call.origin(), tensor: PyOnceLock::new() })
    }

    #[getter]
    fn count(&self) -> usize {
        self.groups.count()
    }

    /// The stable argsort of the ids, in which terms of no group come last.
    #[getter]
    fn order<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        self.list(py, &[self.groups.terms()], rowcl::Groups::read_order)
    }

    /// Where each group starts in `order`, and then the end.
    #[getter]
    fn offsets<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        self.list(py, &[self.groups.count() + 1], rowcl::Groups::read_offsets)
    }

    /// Its ids, for an operator. The tensor leads back to a twin, since a cycle through it would never be freed.
    #[getter(_tensor)]
    fn tensor(&self, py: Python) -> PyResult<&Py<PyAny>> {
        self.tensor.get_or_try_init(py, || {
            let ctx = self.ctx.clone_ref(py);
            let card = self.origin.card;
            let origin = Origin::new(if card.is_some() { Kind::Device } else { Kind::NumPy }, card);
            let twin = Self { ctx, groups: self.groups.clone(), origin, tensor: PyOnceLock::new() };
            Ok(py.import("rowcl._torch_hooks")?.call_method1("standing_for", (twin,))?.unbind())
        })
    }

    #[getter(_ids)]
    fn own_ids<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        self.list(py, &self.groups.shape(), rowcl::Groups::read_ids)
    }

    /// Whether its ids alone would not serve in its place: they have padding, or are not a list.
    #[getter(_is_special)]
    fn is_special(&self) -> bool {
        self.groups.has_padding() || self.groups.shape().len() != 1
    }

    #[setter(_kind)]
    fn set_kind(&self, kind: &Object) -> Result<()> {
        self.origin.set_kind(kind)
    }

    fn __len__(&self) -> usize {
        self.groups.terms()
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        let arguments = PyDict::new(py);
        arguments.set_item("ids", self.ids(py)?)?;
        arguments.set_item("count", self.groups.count())?;
        arguments.set_item("negative", self.groups.negative().name())?;
        pickled("Groups", self.origin.kind().name(), &arguments)
    }

    fn __copy__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __deepcopy__(this: Py<Self>, _memo: &Object) -> Py<Self> {
        this
    }
}

/// The largest id plus one.
#[operation(ids)]
pub fn group_count<'py>(call: &mut Call, ids: Ids) -> Result<usize> {
    let ids = ids.ids();
    call.run(|core| ids.count(core))
}

fn indexed<'a>(groups: GroupReduce<'a>, index: &'a Option<Ids>) -> GroupReduce<'a> {
    index.as_ref().map_or(groups, |index| groups.index(index.ids()))
}

/// Reduces the terms with each id into that row of the result, which has `count` rows.
///
/// Term j is `x[j]`, or with `index`, `x[index[j]]`. `Groups` may stand for `ids` and for `index`.
/// `weights` and `scores` are (terms,), or (terms, heads) for an `x` of (rows, heads, ...).
/// `negative="skip"` leaves out terms whose id or index is negative. The rest is as in `span_reduce`,
/// and the index that comes back is the term's position.
#[operation(
    x, ids, op = "sum", *, count = None, axis = 0, index = None, weights = None, scores = None, empty = None,
    ddof = 0, nan = "propagate", min_count = 0, negative = "error", return_index = False, out = None
)]
pub fn group_reduce<'py>(
    call: &mut Call,
    x: Data,
    ids: Ids,
    op: SpanOp,
    count: Option<usize>,
    axis: isize,
    index: Option<Ids>,
    weights: Option<Pending>,
    scores: Option<Pending>,
    empty: Option<&Object>,
    ddof: u32,
    nan: Nan,
    min_count: usize,
    negative: Negative,
    return_index: bool,
    out: Option<Pending>,
) -> Result<Object<'py>> {
    let weights = factors(call, weights, &x)?;
    let scores = factors(call, scores, &x)?;
    let ids = ids.ids();
    let count = if count.is_none() && out.is_none() { Some(call.run(|core| ids.count(core))?) } else { count };
    let groups = indexed(GroupReduce::new(x.array(), ids), &index)
        .op(op.0)
        .count(count)
        .axis(axis)
        .weights(array_of(&weights))
        .scores(array_of(&scores))
        .nan(nan)
        .min_count(min_count)
        .ddof(ddof)
        .negative(negative);
    let out = call.result_of(&groups, given(out), &x)?;
    let empty = element(call, empty, &out)?;
    let groups = groups.empty(array_of(&empty));
    write_with_winners(call, out, return_index, |core, out, winners| groups.run_with_winners(core, out, winners))
}

/// The gradient for `x`, given `grad` for `group_reduce`'s result; with `weights` or `scores`, a pair.
#[operation(
    grad, x, ids, op = "sum", *, axis = 0, index = None, weights = None, scores = None, ddof = 0, nan = "propagate",
    min_count = 0, negative = "error", _only = None
)]
pub fn group_reduce_grad<'py>(
    call: &mut Call,
    grad: Pending,
    x: Data,
    ids: Ids,
    op: SpanOp,
    axis: isize,
    index: Option<Ids>,
    weights: Option<Pending>,
    scores: Option<Pending>,
    ddof: u32,
    nan: Nan,
    min_count: usize,
    negative: Negative,
    _only: Option<Only>,
) -> Result<Object<'py>> {
    let grad = beside_x(call, grad, &x)?;
    let weights = factors(call, weights, &x)?;
    let scores = factors(call, scores, &x)?;
    let groups = indexed(GroupReduce::new(x.array(), ids.ids()), &index)
        .op(op.0)
        .axis(axis)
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
        || groups.factor_gradient_output(),
        |core, x_grad, factor_grad| groups.gradient(core, grad, x_grad, factor_grad),
    )
}

/// The softmax of each feature within each group, in the shape of `x`. Terms of no group give 0.
#[operation(x, ids, *, count = None, axis = 0, negative = "error", out = None)]
pub fn group_softmax<'py>(
    call: &mut Call,
    x: Data,
    ids: Ids,
    count: Option<usize>,
    axis: isize,
    negative: Negative,
    out: Option<Pending>,
) -> Result<Object<'py>> {
    let softmax = GroupSoftmax::new(x.array(), ids.ids()).count(count).axis(axis).negative(negative);
    let out = call.result_of(&softmax, given(out), &x)?;
    call.write(out, |core, out| softmax.run(core, out))
}

/// The gradient for `group_softmax`'s `x`, given its result `softmax`, and `grad` for that.
#[operation(grad, softmax, ids, *, count = None, axis = 0, negative = "error")]
pub fn group_softmax_grad<'py>(
    call: &mut Call,
    grad: Pending,
    softmax: Data,
    ids: Ids,
    count: Option<usize>,
    axis: isize,
    negative: Negative,
) -> Result<Object<'py>> {
    let grad = beside_x(call, grad, &softmax)?;
    let out = call.new_array(&softmax.shape(), &softmax.own_type())?;
    let [grad, softmax] = [grad.array(), softmax.array()];
    let groups = GroupSoftmax::new(softmax, ids.ids()).count(count).axis(axis).negative(negative);
    call.write(out, |core, out| groups.gradient(core, grad, softmax, out))
}
