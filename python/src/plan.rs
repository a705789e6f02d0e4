//! Row plans.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use pyo3::prelude::*;
use pyo3::types::PyDict;
use rowcl::array::view::View;
use rowcl::error::{ensure, error};
use rowcl::ops::results;
use rowcl::ops::rows::{gather, plan};

use crate::call::{Call, Kind, call, is_sequence};
use crate::context::{Context, pickled};
use crate::error::Result;
use crate::masks::common_type;
use crate::operand::Card;
use crate::parameters::{GATHER_OPS, Given, NEGATIVES, Object, SCATTER_OPS, extent, one_of};
use crate::rows::{scaled, terms};

/// An index that is checked, split into runs and uploaded once, then run on many matrices.
///
/// `index` is (n,) rows of one matrix, or (n, 2) pairs of matrix and row. `row_counts` has each
/// matrix's height. `negative` is as in `gather_rows`; pairs do not wrap.
#[pyclass(frozen, weakref, module = "rowcl")]
pub struct RowPlan {
    #[pyo3(get)]
    ctx: Py<Context>,
    plan: plan::RowPlan,
    /// A copy on the host, for pickles.
    index: Py<PyAny>,
}

fn listed<'py>(matrices: &Object<'py>) -> PyResult<Vec<Object<'py>>> {
    if is_sequence(matrices) { matrices.try_iter()?.collect() } else { Ok(vec![matrices.clone()]) }
}

/// For an object that has a context of its own.
pub fn call_on<'py, T>(
    own: &Bound<'py, Context>,
    function: &str,
    ctx: Given<'_, 'py>,
    arrays: &[Given<'_, 'py>],
    body: impl FnOnce(&mut Call<'py>) -> Result<T>,
) -> PyResult<T> {
    call(own.py(), function, Some(own.as_any()), arrays, |call| {
        ensure!(ctx.is_none_or(|ctx| ctx.is(own)), Value, "ctx is not the context that this object was made on");
        body(call)
    })
}

/// As pickles name them.
const KINDS: &[(&str, Kind)] = &[("numpy", Kind::NumPy), ("tensor", Kind::Tensor), ("device", Kind::Device)];

/// The kind of array that an object was made of, and so gives back.
#[derive(Default)]
pub struct Origin {
    /// Its place in `KINDS`.
    kind: AtomicU8,
    card: Option<Card>,
}

impl Origin {
    pub fn of(call: &Call) -> Self {
        Self { kind: (call.kind.min(Kind::Device) as u8).into(), card: call.card }
    }

    pub fn lead(&self, call: &mut Call) {
        (call.kind, call.card) = (call.kind.max(KINDS[usize::from(self.kind.load(Relaxed))].1), self.card);
    }

    pub fn kind_name(&self) -> &'static str {
        KINDS[usize::from(self.kind.load(Relaxed))].0
    }

    pub fn set_kind(&self, kind: &Object) -> Result<()> {
        one_of("the kind", Some(kind), KINDS).map(|kind| self.kind.store(kind as u8, Relaxed))
    }
}

#[pymethods]
impl RowPlan {
    #[new]
    #[pyo3(signature = (index, row_counts, *, negative=None, ctx=None))]
    #[pyo3(text_signature = "(index, row_counts, *, negative='error', ctx=None)")]
    fn new<'py>(
        index: &Object<'py>,
        row_counts: &Object<'py>,
        negative: Given<'_, 'py>,
        ctx: Given<'_, 'py>,
    ) -> PyResult<Self> {
        call(index.py(), "RowPlan", ctx, &[Some(index)], |call| {
            let counts = row_counts.try_iter().map_or_else(|_| Ok(vec![row_counts.clone()]), Iterator::collect)?;
            let height = |(i, count)| extent(&format!("row_counts[{i}]"), count);
            let heights = counts.iter().enumerate().map(height).collect::<Result<Vec<_>>>()?;
            let (index, negative) = (call.indexes("index", index)?, one_of("negative", negative, NEGATIVES)?);
            call.is_long();
            let plan = call.run(|core| plan::RowPlan::new(core, &index, &heights, negative))?;
            call.kind = Kind::NumPy;
            Ok(Self {
                ctx: call.context.clone().unbind(),
                plan,
                index: call.copy(&index, &index.own_type())?.object.unbind(),
            })
        })
    }

    /// `gather_rows` from `srcs`, a list with an array for each entry of `row_counts`.
    #[pyo3(signature = (srcs, *, out=None, op=None, alpha=None, ctx=None))]
    #[pyo3(text_signature = "($self, srcs, *, out=None, op='copy', alpha=1, ctx=None)")]
    fn gather<'py>(
        &self,
        srcs: &Object<'py>,
        out: Given<'_, 'py>,
        op: Given<'_, 'py>,
        alpha: Given<'_, 'py>,
        ctx: Given<'_, 'py>,
    ) -> PyResult<Object<'py>> {
        let (py, srcs) = (srcs.py(), listed(srcs)?);
        let arrays: Vec<_> = srcs.iter().map(Some).chain([out]).collect();
        call_on(self.ctx.bind(py), "RowPlan.gather", ctx, &arrays, |call| {
            let scaled = scaled(op, GATHER_OPS, alpha)?;
            let tables = srcs.iter().map(|src| call.data("srcs", src)).collect::<Result<Vec<_>>>()?;
            let out = call.result(out, || {
                gather::expect_all_written(scaled.op, self.plan.negative)?;
                let unknown = || error!(Value, "without a source the shape of a row is unknown, so out must be given");
                let (first, rest) = tables.split_first().ok_or_else(unknown)?;
                let of =
                    rest.iter().try_fold(first.own_type(), |common, next| common_type(py, common, next.own_type()))?;
                Ok((results::with_extent(first, 0, self.plan.entries)?, of))
            })?;
            let tables = srcs
                .iter()
                .zip(tables)
                .map(|(src, table)| call.beside("srcs", src, table, &out))
                .collect::<Result<Vec<_>>>()?;
            let views: Vec<View> = tables.iter().map(|table| table.view.clone()).collect();
            call.run(|_| self.plan.gather(&views, &out, scaled)).map(|()| out.object)
        })
    }

    /// `scatter_rows` into `dsts`, which may not overlap each other. Returns `dsts`.
    #[pyo3(signature = (dsts, src, *, op=None, alpha=None, ctx=None))]
    #[pyo3(text_signature = "($self, dsts, src, *, op='copy', alpha=1, ctx=None)")]
    fn scatter<'py>(
        &self,
        dsts: &Object<'py>,
        src: &Object<'py>,
        op: Given<'_, 'py>,
        alpha: Given<'_, 'py>,
        ctx: Given<'_, 'py>,
    ) -> PyResult<Object<'py>> {
        let each = listed(dsts)?;
        let arrays: Vec<_> = each.iter().chain([src]).map(Some).collect();
        call_on(self.ctx.bind(src.py()), "RowPlan.scatter", ctx, &arrays, |call| {
            let scaled = scaled(op, SCATTER_OPS, alpha)?;
            let targets = each.iter().map(|dst| call.target("dsts", dst)).collect::<Result<Vec<_>>>()?;
            let src = match targets.first() {
                Some(first) => terms(call, src, scaled.op, first)?,
                None => call.data("src", src)?,
            };
            let views: Vec<View> = targets.iter().map(|target| target.view.clone()).collect();
            call.run(|_| self.plan.scatter(&views, &src, scaled)).map(|()| dsts.clone())
        })
    }

    /// What the planner chose, for a person to read.
    fn describe(&self) -> &str {
        &self.plan.description
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        let arguments = PyDict::new(py);
        arguments.set_item("index", &self.index)?;
        arguments.set_item("row_counts", &self.plan.heights)?;
        arguments.set_item("negative", NEGATIVES[self.plan.negative as usize].0)?;
        pickled("RowPlan", "numpy", &arguments)
    }

    fn __copy__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __deepcopy__(this: Py<Self>, _memo: &Object) -> Py<Self> {
        this
    }
}
