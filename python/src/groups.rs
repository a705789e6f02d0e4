//! Groups: terms with the same id, in any order.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyDict;
use rowcl::array::types::reduced;
use rowcl::kernel::dtype::DType;
use rowcl::kernel::shared::Op;
use rowcl::ops::group::count;
use rowcl::ops::group::terms::Grouped;
use rowcl::ops::group::{reduce, softmax};
use rowcl::ops::results;
use rowcl::ops::rows::groups::{self as core, Ids, Part};
use rowcl::ops::span::reduce::Reduction;

use crate::call::{Call, Target, call};
use crate::context::{Context, pickled};
use crate::error::Result;
use crate::operand::{Operand, views};
use crate::parameters::{self, Given, NEGATIVES, Object, SPAN_OPS, extent, flag, one_of};
use crate::plan::{Origin, call_on};
use crate::terms::{Wanted, beside_x, element, factors, freedom, pair};

/// Ids that are checked and sorted once. It stands wherever `ids` or `index` does.
///
/// `count` is by default the largest id plus one. With `negative="skip"`, a negative id is of no group.
#[pyclass(frozen, weakref, module = "rowcl")]
pub struct Groups {
    #[pyo3(get)]
    pub ctx: Py<Context>,
    pub groups: Arc<core::Groups>,
    origin: Origin,
    tensor: PyOnceLock<Py<PyAny>>,
}

impl Groups {
    /// As a new array of the call's kind.
    pub fn list<'py>(&self, call: &mut Call<'py>, part: Part) -> Result<Target<'py>> {
        let out = call.new_array(&[self.groups.length_of(part)], &DType::I64.into())?;
        call.run(|_| self.groups.read(part, &out)).map(|()| out)
    }

    fn read<'py>(&self, py: Python<'py>, part: Part, origin: Option<&Origin>) -> PyResult<Object<'py>> {
        call_on(self.ctx.bind(py), "Groups", None, &[], |call| {
            origin.into_iter().for_each(|origin| origin.lead(call));
            self.list(call, part).map(|list| list.object)
        })
    }
}

#[pymethods]
impl Groups {
    #[new]
    #[pyo3(signature = (ids, count=None, *, negative=None, ctx=None))]
    #[pyo3(text_signature = "(ids, count=None, *, negative='error', ctx=None)")]
    fn new<'py>(
        ids: &Object<'py>,
        count: Given<'_, 'py>,
        negative: Given<'_, 'py>,
        ctx: Given<'_, 'py>,
    ) -> PyResult<Self> {
        call(ids.py(), "Groups", ctx, &[Some(ids)], |call| {
            let (ids, negative) = (call.indexes("ids", ids)?, one_of("negative", negative, NEGATIVES)?);
            let count = count_of(call, Ids::Listed(&ids), count)?;
            call.is_long();
            let groups = Arc::new(call.run(|context| core::Groups::new(context, &ids, count, negative))?);
            Ok(Self { ctx: call.context.clone().unbind(), groups, origin: Origin::of(call), tensor: PyOnceLock::new() })
        })
    }

    #[getter]
    fn count(&self) -> i64 {
        self.groups.count
    }

    /// The stable argsort of the ids, in which terms of no group come last.
    #[getter]
    fn order<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        self.read(py, Part::Order, Some(&self.origin))
    }

    /// Where each group starts in `order`, and then the end.
    #[getter]
    fn offsets<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        self.read(py, Part::Offsets, Some(&self.origin))
    }

    /// Its ids, for an operator. The tensor leads back to a twin, since a cycle through it would never be freed.
    #[getter(_tensor)]
    fn tensor(&self, py: Python) -> PyResult<&Py<PyAny>> {
        self.tensor.get_or_try_init(py, || {
            let (ctx, groups) = (self.ctx.clone_ref(py), self.groups.clone());
            let twin = Self { ctx, groups, origin: Origin::default(), tensor: PyOnceLock::new() };
            Ok(py
                .import("rowcl._torch_hooks")?
                .call_method1("standing_for", (twin, self.read(py, Part::Ids, None)?))?
                .unbind())
        })
    }

    #[getter(_has_padding)]
    fn has_padding(&self) -> bool {
        self.groups.has_padding
    }

    #[setter(_kind)]
    fn set_kind(&self, kind: &Object) -> Result<()> {
        self.origin.set_kind(kind)
    }

    fn __len__(&self) -> usize {
        self.groups.terms as usize
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        let arguments = PyDict::new(py);
        arguments.set_item("ids", self.read(py, Part::Ids, None)?)?;
        arguments.set_item("count", self.groups.count)?;
        arguments.set_item("negative", NEGATIVES[self.groups.negative as usize].0)?;
        pickled("Groups", self.origin.kind_name(), &arguments)
    }

    fn __copy__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __deepcopy__(this: Py<Self>, _memo: &Object) -> Py<Self> {
        this
    }
}

/// Ids or an index.
enum Numbers<'py> {
    Listed(Box<Operand<'py>>),
    Grouped(Bound<'py, Groups>),
}

impl<'py> Numbers<'py> {
    fn of(call: &mut Call<'py>, name: &'static str, value: &Object<'py>) -> Result<Self> {
        let Ok(groups) = value.cast_exact::<Groups>() else {
            return Ok(Self::Listed(call.indexes(name, value)?.into()));
        };
        call.is_long();
        Ok(Self::Grouped(groups.clone()))
    }

    fn ids(&self) -> Ids<'_> {
        match self {
            Self::Listed(list) => Ids::Listed(list),
            Self::Grouped(groups) => Ids::Grouped(&groups.get().groups),
        }
    }
}

fn count_of(call: &Call, ids: Ids, count: Given) -> Result<i64> {
    let given = count.map(|count| extent("count", count)).transpose()?;
    call.run(|context| count::group_count(context, ids, given))
}

/// The largest id plus one.
#[pyfunction]
pub fn group_count<'py>(ids: &Object<'py>, ctx: Given<'_, 'py>) -> PyResult<i64> {
    call(ids.py(), "group_reduce", ctx, &[Some(ids)], |call| {
        let ids = call.indexes("ids", ids)?;
        count_of(call, Ids::Listed(&ids), None)
    })
}

/// The arguments that say what the terms are.
struct Terms<'py> {
    ids: Numbers<'py>,
    index: Option<Numbers<'py>>,
    weights: Option<Operand<'py>>,
    scores: Option<Operand<'py>>,
}

impl<'py> Terms<'py> {
    fn new(
        call: &mut Call<'py>,
        x: &Operand<'py>,
        ids: &Object<'py>,
        [index, weights, scores]: [Given<'_, 'py>; 3],
    ) -> Result<Self> {
        Ok(Self {
            ids: Numbers::of(call, "ids", ids)?,
            index: index.map(|index| Numbers::of(call, "index", index)).transpose()?,
            weights: factors(call, "weights", weights, x)?,
            scores: factors(call, "scores", scores, x)?,
        })
    }

    fn grouped(&self, ddof: Given, negative: Given) -> Result<Grouped<'_>> {
        let ([weights, scores], index) = (views([&self.weights, &self.scores]), self.index.as_ref().map(Numbers::ids));
        let (ddof, negative) = (freedom(ddof)?, one_of("negative", negative, NEGATIVES)?);
        Ok(Grouped { ids: self.ids.ids(), index, weights, scores, ddof, negative })
    }
}

/// Reduces the terms with each id into that row of the result, which has `count` rows.
///
/// Term j is `x[j]`, or with `index`, `x[index[j]]`. `Groups` may stand for `ids` and for `index`.
/// `weights` and `scores` are (terms,), or (terms, heads) for an `x` of (rows, heads, ...).
/// `negative="skip"` leaves out terms whose id or index is negative. The rest is as in `span_reduce`,
/// and the index that comes back is the term's position.
#[pyfunction]
#[pyo3(signature = (x, ids, op=None, *, count=None, axis=None, index=None, weights=None, scores=None, empty=None, ddof=None, negative=None, return_index=None, out=None, ctx=None))]
#[pyo3(
    text_signature = "(x, ids, op='sum', *, count=None, axis=0, index=None, weights=None, scores=None, empty=None, ddof=0, negative='error', return_index=False, out=None, ctx=None)"
)]
pub fn group_reduce<'py>(
    x: &Object<'py>,
    ids: &Object<'py>,
    op: Given<'_, 'py>,
    count: Given<'_, 'py>,
    axis: Given<'_, 'py>,
    index: Given<'_, 'py>,
    weights: Given<'_, 'py>,
    scores: Given<'_, 'py>,
    empty: Given<'_, 'py>,
    ddof: Given<'_, 'py>,
    negative: Given<'_, 'py>,
    return_index: Given<'_, 'py>,
    out: Given<'_, 'py>,
    ctx: Given<'_, 'py>,
) -> PyResult<Object<'py>> {
    call(x.py(), "group_reduce", ctx, &[Some(x), Some(ids), index, weights, scores, out], |call| {
        let (op, axis, x) = (one_of("op", op, SPAN_OPS)?, parameters::axis(axis)?, call.data("x", x)?);
        let terms = Terms::new(call, &x, ids, [index, weights, scores])?;
        let grouped = terms.grouped(ddof, negative)?;
        let is_counted = count.is_some() || out.is_none();
        let shape = is_counted
            .then(|| Result::Ok(results::with_extent(&x, axis.unwrap_or(0), count_of(call, grouped.ids, count)?)?));
        let (shape, dtype) = (shape.transpose()?, reduced(op, x.dtype, grouped.weights.map(|weights| weights.dtype)));
        let out = call.result(out, || Ok((shape.unwrap_or_default(), x.type_like(dtype))))?;
        shape.map_or(Ok(()), |shape| out.expect_shape(&shape))?;
        let winners = flag(return_index, false)?.then(|| call.new_array(&out.shape, &DType::I64.into())).transpose()?;
        let reduction = Reduction { axis, empty: element(call, empty, &out)?, ..Reduction::plain(op) };
        let positions = winners.as_ref().map(|each| &each.view);
        call.run(|context| reduce::group_reduce(context, &x, grouped, &out, positions, reduction))?;
        pair(out.object, winners)
    })
}

/// The gradient for `x`, given `grad` for `group_reduce`'s result; with `weights` or `scores`, a pair.
#[pyfunction]
#[pyo3(signature = (grad, x, ids, op=None, *, axis=None, index=None, weights=None, scores=None, ddof=None, negative=None, ctx=None, _only=None))]
#[pyo3(
    text_signature = "(grad, x, ids, op='sum', *, axis=0, index=None, weights=None, scores=None, ddof=0, negative='error', ctx=None)"
)]
pub fn group_reduce_grad<'py>(
    grad: &Object<'py>,
    x: &Object<'py>,
    ids: &Object<'py>,
    op: Given<'_, 'py>,
    axis: Given<'_, 'py>,
    index: Given<'_, 'py>,
    weights: Given<'_, 'py>,
    scores: Given<'_, 'py>,
    ddof: Given<'_, 'py>,
    negative: Given<'_, 'py>,
    ctx: Given<'_, 'py>,
    _only: Given<'_, 'py>,
) -> PyResult<Object<'py>> {
    call(x.py(), "group_reduce_grad", ctx, &[Some(grad), Some(x), Some(ids), index, weights, scores], |call| {
        let (op, axis, x) = (one_of("op", op, SPAN_OPS)?, parameters::axis(axis)?, call.data("x", x)?);
        let (grad, terms) = (beside_x(call, "grad", grad, &x)?, Terms::new(call, &x, ids, [index, weights, scores])?);
        let factors = terms.weights.as_ref().or(terms.scores.as_ref()).map(|factors| (factors, factors.shape));
        let (wanted, grouped) = (Wanted::new(call, &x, factors, _only)?, terms.grouped(ddof, negative)?);
        call.run(|context| {
            reduce::group_reduce_grad(context, (&grad, Some(&x)), grouped, wanted.gradients(), op, axis)
        })?;
        wanted.into_result()
    })
}

/// The softmax of each feature within each group, in the shape of `x`. Terms of no group give 0.
#[pyfunction]
#[pyo3(signature = (x, ids, *, count=None, axis=None, negative=None, out=None, ctx=None))]
#[pyo3(text_signature = "(x, ids, *, count=None, axis=0, negative='error', out=None, ctx=None)")]
pub fn group_softmax<'py>(
    x: &Object<'py>,
    ids: &Object<'py>,
    count: Given<'_, 'py>,
    axis: Given<'_, 'py>,
    negative: Given<'_, 'py>,
    out: Given<'_, 'py>,
    ctx: Given<'_, 'py>,
) -> PyResult<Object<'py>> {
    call(x.py(), "group_softmax", ctx, &[Some(x), Some(ids), out], |call| {
        let x = call.data("x", x)?;
        let out = call.result(out, || Ok((x.shape, x.type_like(reduced(Op::Mean, x.dtype, None)))))?;
        normalise(call, (&x, None), ids, [count, axis, negative], out)
    })
}

/// The gradient for `group_softmax`'s `x`, given its result `softmax`, and `grad` for that.
#[pyfunction]
#[pyo3(signature = (grad, softmax, ids, *, count=None, axis=None, negative=None, ctx=None))]
#[pyo3(text_signature = "(grad, softmax, ids, *, count=None, axis=0, negative='error', ctx=None)")]
pub fn group_softmax_grad<'py>(
    grad: &Object<'py>,
    softmax: &Object<'py>,
    ids: &Object<'py>,
    count: Given<'_, 'py>,
    axis: Given<'_, 'py>,
    negative: Given<'_, 'py>,
    ctx: Given<'_, 'py>,
) -> PyResult<Object<'py>> {
    call(grad.py(), "group_softmax_grad", ctx, &[Some(grad), Some(softmax), Some(ids)], |call| {
        let shares = call.data("softmax", softmax)?;
        let (grad, out) = (beside_x(call, "grad", grad, &shares)?, call.new_array(&shares.shape, &shares.own_type())?);
        normalise(call, (&grad, Some(&shares)), ids, [count, axis, negative], out)
    })
}

fn normalise<'py>(
    call: &mut Call<'py>,
    (x, shares): (&Operand<'py>, Option<&Operand<'py>>),
    ids: &Object<'py>,
    [count, axis, negative]: [Given<'_, 'py>; 3],
    out: Target<'py>,
) -> Result<Object<'py>> {
    let (ids, axis) = (Numbers::of(call, "ids", ids)?, parameters::axis(axis)?);
    let grouped =
        (Grouped::plain(ids.ids(), one_of("negative", negative, NEGATIVES)?), Some(count_of(call, ids.ids(), count)?));
    call.run(|context| softmax::group_softmax(context, x, shares.map(|shares| &shares.view), grouped, &out, axis))
        .map(|()| out.object)
}
